"""The columns of the frames that a task holds."""
