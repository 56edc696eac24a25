"""The sizes past which the answer is `unresolved`. docs/sql.md states the main ones."""

from typing import Final

SCRIPT_CHARACTERS: Final = 32_000_000
QUERY_TOKENS: Final = 500_000
"""In one query, after its rows of VALUES and its lists of constants are set aside."""
NESTING: Final = 120
"""Of brackets, CASE expressions, types, casts and paths, and joins that still await their condition."""
CALL_DEPTH: Final = 8
"""Of procedures, blocks and EXECUTE strings inside one another."""
CALLED_TOKENS: Final = 3_000_000
"""In all the bodies that one script calls, counted once for each call."""
INLINED_TOKENS: Final = 100_000
"""In the functions that one statement, with the code it runs, reads as views, once for each call."""
SELECTS: Final = 150_000
"""In one statement, counted again for each pass over a recursive CTE and each use of a table function."""
SOURCES: Final = 2000
"""In one FROM clause."""
COLUMNS: Final = 20_000
"""In one query's result."""
ALTERED_COLUMNS: Final = 2000
"""ALTER makes a session forget the columns of a table that has more, since each change copies them."""
REMEMBERED_NAMES: Final = 100_000
"""The tables that a session keeps in mind. Past it, the oldest lasting ones are forgotten."""
