"""How to read the catalog and the query history of each kind of database. Each file has a function `opened`."""
