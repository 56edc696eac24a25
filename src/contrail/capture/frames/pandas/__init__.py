"""The rules of pandas 2 and 3. `tables.py` says which function has which."""
