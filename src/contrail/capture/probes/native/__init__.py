"""Native code that opens files or sockets by itself, where no probe can see it."""
