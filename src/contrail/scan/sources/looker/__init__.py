"""Looker, from a folder of LookML."""
