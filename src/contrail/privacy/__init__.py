"""Tell names from data values. Text that may have come from data is sent only where something vouches for it."""
