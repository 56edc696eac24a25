"""Find a view's literals in the names of its columns.

SQLite, DuckDB and MySQL name a column that has no alias by the text of its expression, as in `'Dr. ' || name`.
"""

import re

from contrail.capture.databases.base import Table

_HOLDS_LITERAL = re.compile(r"""(['"]).*\1|^(?=.*[^\w ]).*(?<!\w)\d|^\d\w*$""", re.DOTALL)
_STRING = re.compile(r"'((?:[^']|'')+)'")
_PIVOT = re.compile(r"\bPIVOT\b", re.IGNORECASE)


def named_after_literals(view: Table) -> list[str]:
    query = view.query or ""
    strings = set(_STRING.findall(query))
    is_pivot = bool(_PIVOT.search(query))

    def is_literal(name: str) -> bool:
        if _HOLDS_LITERAL.search(name):
            return True
        if is_pivot:
            return any(re.search(rf"(?:^|_){re.escape(text)}(?:_|$)", name) for text in strings)
        return f"'{name}' AS `{name}`" in query  # MySQL names a bare string by its content

    return [column.name for column in view.columns if is_literal(column.name)]
