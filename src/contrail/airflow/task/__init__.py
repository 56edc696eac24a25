"""Record the task that this process runs, and gather the lineage that it states."""
