"""Follow a program that the task starts. `launches` leads from its start to its end, and calls on the others."""
