"""Derive jobs, runs, datasets and edges from parsed events."""
