"""Read shell commands without running them."""
