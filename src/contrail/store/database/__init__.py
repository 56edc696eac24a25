"""The tables, their ids, and the connection to SQLite or PostgreSQL."""
