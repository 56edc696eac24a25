"""Tell the names of columns from labels that hold data."""
