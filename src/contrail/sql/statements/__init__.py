"""One reader for each family of statements.

A statement's outline is read from its tokens, skipping the vendor options that do not bear on lineage. Only the queries
and expressions inside it go to sqlglot.
"""
