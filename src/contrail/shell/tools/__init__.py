"""What the arguments of a known program mean. Each function here takes a `Call` and gives a `Use`."""
