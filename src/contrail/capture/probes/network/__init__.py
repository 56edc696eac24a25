"""Probes for connections that no other probe explains."""
