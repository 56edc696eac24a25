"""One reader for each family of statements.

A statement's outline is read from its tokens, skipping the vendor options that do not bear on lineage. Only the queries
and expressions inside it go to sqlglot. Code that a statement runs, such as a procedure's body, is left on its
`Reading` for the session to read next, so no reader calls back into `dispatch`.
"""
