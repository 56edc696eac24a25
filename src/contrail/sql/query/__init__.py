"""Column lineage of queries and expressions, from the syntax trees that sqlglot gives."""
