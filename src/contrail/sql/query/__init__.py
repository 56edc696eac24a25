"""Column lineage of queries and expressions, from the syntax trees that sqlglot gives.

A query holds FROM items, which hold expressions, which hold queries. The modules import each other in that order, and
the way back is the three abstract methods of `ExpressionResolver`, which `queries.Resolver` fills in.
"""
