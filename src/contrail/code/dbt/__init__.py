"""Read a dbt project without dbt: its nodes, their Jinja, and its settings."""
