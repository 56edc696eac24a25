"""Get a task's events to the spool and to the user's transport, also when the task was killed."""
