"""Probes for database drivers."""
