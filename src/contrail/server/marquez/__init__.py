"""Marquez's API, answered from Contrail's store."""
