"""Read lineage from databases, repositories and BI tools, before anything has run. Start at `facts.py`."""
