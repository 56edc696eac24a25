"""The operations of polars: expressions, eager and lazy frames, series and SQL."""
