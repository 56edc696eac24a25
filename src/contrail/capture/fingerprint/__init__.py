"""What goes into the hash of a task's code. `capture/source.py` puts it together."""
