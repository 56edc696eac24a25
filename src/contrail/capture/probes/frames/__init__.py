"""Probes for the readers and writers of frame libraries."""
