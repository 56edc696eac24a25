"""Probes for the programs and threads that a task starts."""
