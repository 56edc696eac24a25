"""One module for each source. It yields the facts of `scan/facts.py`."""
