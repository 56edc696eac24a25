"""Work out the text of dynamic SQL, where it is built from constants."""

import re
from typing import Final, Protocol

from contrail.sql.dialect import Dialect
from contrail.sql.text.cursor import Cursor, closing, split
from contrail.sql.text.lexer import Kind, Tokens, unquote

_FORMAT_FIELD: Final = re.compile(r"%(?:(\d+)\$)?([sILd%])")
_LONGEST: Final = 1_000_000
_DEEPEST: Final = 20


class _Context(Protocol):
    dialect: Dialect

    def text_of(self, name: str) -> str | None: ...


def constant_text(tokens: Tokens, reading: _Context, depth: int = 0) -> str | None:
    """The value of a string expression, or None where any part of it is only known when the SQL runs.

    `'DROP TABLE ' || quote_ident('orders')` gives `DROP TABLE "orders"`.
    """
    if not tokens or depth > _DEEPEST:
        return None
    operands = split(tokens, reading.dialect.concatenation)
    if len(operands) > 1:
        return _joined([constant_text(operand, reading, depth + 1) for operand in operands])
    if all(token.kind is Kind.STRING for token in tokens):
        return _joined([unquote(token, reading.dialect) for token in tokens])
    if len(tokens) == 1:
        return reading.text_of(tokens[0].text)
    if tokens[0].key == "(" and closing(tokens, 0) == len(tokens) - 1:
        return constant_text(tokens[1:-1], reading, depth + 1)
    cursor = Cursor(tokens, reading.dialect)
    function = cursor.next().key
    arguments = [constant_text(argument, reading, depth + 1) for argument in split(cursor.group())]
    if cursor or not arguments:
        return None
    if function == "CONCAT":
        return _joined(arguments)
    if function in ("QUOTE_LITERAL", "QUOTE_NULLABLE"):
        return "NULL"
    if function in ("QUOTE_IDENT", "QUOTENAME"):
        return _quoted(arguments[0])
    if function == "FORMAT" and arguments[0] is not None:
        return _formatted(arguments[0], arguments[1:])
    return None


def _joined(parts: list[str | None]) -> str | None:
    known = [part for part in parts if part is not None]
    if len(known) < len(parts) or sum(map(len, known)) > _LONGEST:
        return None
    return "".join(known)


def _quoted(name: str | None) -> str | None:
    if name is None:
        return None
    return '"' + name.replace('"', '""') + '"'


def _formatted(template: str, arguments: list[str | None]) -> str | None:
    parts: list[str | None] = []
    copied = position = 0
    for match in _FORMAT_FIELD.finditer(template):
        parts.append(template[copied : match.start()])
        copied = match.end()
        number, letter = match.groups()  # As in `%2$I`.
        if letter == "%":
            parts.append("%")
            continue
        position = int(number[:4]) if number else position + 1
        argument = arguments[position - 1] if 0 < position <= len(arguments) else None
        if letter in "Ld":
            # A quoted literal or a number cannot change which tables and columns the statement uses.
            parts.append("NULL")
        elif letter == "I":
            parts.append(_quoted(argument))
        else:
            parts.append(argument)
    return _joined([*parts, template[copied:]])
