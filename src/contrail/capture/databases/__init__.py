"""Follow the statements and transactions of a database connection, whichever driver it belongs to."""
