"""Scrub events, spool them and send them on."""
