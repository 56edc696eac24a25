"""`contrail scan database`. `source.py` joins the parts, and `systems/` has a file for each kind of database."""
