"""One interface over a store or a server."""
