"""Metabase, through its REST API."""
