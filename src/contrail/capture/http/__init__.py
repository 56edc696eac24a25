"""What an HTTP request means for lineage, whichever client or program made it."""
