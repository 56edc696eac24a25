"""The operations of Arrow: tables, arrays, datasets and compute functions."""
