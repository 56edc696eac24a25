"""Probes for the clients of message brokers."""
