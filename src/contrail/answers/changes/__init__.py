"""What people tell the store: tags, aliases, the catalog file, and what to hide or purge."""
