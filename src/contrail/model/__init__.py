"""Value types and names that every layer shares. Nothing here does I/O."""
