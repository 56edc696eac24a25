"""`SELECT *` over a join."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Final

from contrail.code.source import Source
from contrail.lint.findings import Remark
from contrail.lint.settings import Settings
from contrail.sql.dialects import Dialect, find_dialect, words
from contrail.sql.text.lexer import Kind, Token, tokenize, unquote

_ENDS_FROM: Final = words(
    "WHERE GROUP HAVING ORDER LIMIT QUALIFY WINDOW UNION INTERSECT EXCEPT MINUS RETURNING SET FETCH OPTION SETTINGS "
    "CLUSTER DISTRIBUTE SORT CONNECT CONFLICT DUPLICATE LATERAL INSERT UPDATE DELETE MERGE CREATE DECLARE FOR INTO ;"
)
_ADDS_NO_TABLE: Final = words("UNNEST LATERAL TABLE FLATTEN")
_BEFORE_A_STAR: Final = words("SELECT DISTINCT ALL ,")
_LOSS: Final = (
    "SELECT * over a join: without the tables' schemas no column can be traced to its table, "
    "and a new column in any of them changes the result."
)


@dataclass(slots=True)
class _Select:
    """The query that is open at one depth of brackets."""

    clause: str = ""
    stars: list[Token] = field(default_factory=list)
    qualified: list[Token] = field(default_factory=list)
    is_test: bool = False
    """It stands in EXISTS, where its columns do not matter."""


def check(source: Source, settings: Settings) -> Iterator[Remark]:
    for script in source.scripts():
        if "*" in script.text:
            for line in _stars_over_joins(script.sql, find_dialect(script.dialect)):
                yield Remark(script.place_of(line), _LOSS, "List the columns, each with its table.")


def _stars_over_joins(sql: str, dialect: Dialect, body_line: int | None = None) -> Iterator[int]:
    """`body_line` is where the SQL starts, if it is the quoted body of a procedure."""
    tokens = tokenize(sql, dialect, body_line or 1)
    keys = ["", *(token.key for token in tokens), "", ""]
    open_selects = [_Select()]
    for at, token in enumerate(tokens):
        before, key, after, select = keys[at], token.key, keys[at + 2], open_selects[-1]
        if token.kind is Kind.STRING and token.text.startswith("$") and not body_line:
            yield from _stars_over_joins(unquote(token, dialect), dialect, token.line)
        elif key == "(":
            open_selects.append(_Select(is_test=before == "EXISTS"))
        elif key == ")" and len(open_selects) > 1:
            open_selects.pop()
        elif key == "SELECT":
            open_selects[-1] = _Select("list", is_test=select.is_test)
        elif select.clause == "list" and key == "FROM":
            select.clause = "from"
        elif select.clause == "list" and key == "*":
            if before == ".":
                select.qualified.append(token)
            elif before in _BEFORE_A_STAR or after in ("FROM", ","):
                select.stars.append(token)
        elif select.clause == "from" and key in ("JOIN", ","):
            is_function = after != "(" and keys[at + 3] == "("
            is_filter = before in ("SEMI", "ANTI", "ARRAY") or after in _ADDS_NO_TABLE or is_function
            stars = select.stars or select.qualified[1:]
            if stars and not is_filter and not select.is_test:
                select.clause = ""
                yield stars[0].line
        elif select.clause == "from" and key in _ENDS_FROM and before not in ("JOIN", ",", "."):
            select.clause = ""
