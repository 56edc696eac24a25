"""Probes for local files and object stores."""
