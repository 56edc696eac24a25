"""Work out the text of dynamic SQL, where it is built from constants."""

import re
from typing import Final

from contrail.sql.reading import Reading
from contrail.sql.text.cursor import Cursor, closing, split
from contrail.sql.text.lexer import Kind, Tokens, unquote

_FORMAT_FIELD: Final = re.compile(r"%(?:(\d+)\$)?([sILd%])")
_LONGEST: Final = 1_000_000
_DEEPEST: Final = 20


def constant_text(tokens: Tokens, reading: Reading, depth: int = 0) -> str | None:
    """The value of a string expression, or None where any part of it is only known when the SQL runs."""
    if not tokens or depth > _DEEPEST:
        return None
    operands = split(tokens, "+" if reading.dialect.name == "tsql" else "||")
    if len(operands) > 1:
        return _joined([constant_text(operand, reading, depth + 1) for operand in operands])
    if all(token.kind is Kind.STRING for token in tokens):
        return _joined([unquote(token, reading.dialect) for token in tokens])
    if len(tokens) == 1:
        variable = reading.variable(tokens[0].text)
        return variable.text if variable else None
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
    return _formatted(arguments[0], arguments[1:]) if function == "FORMAT" and arguments[0] is not None else None


def _joined(parts: list[str | None]) -> str | None:
    known = [part for part in parts if part is not None]
    return "".join(known) if len(known) == len(parts) and sum(map(len, known)) <= _LONGEST else None


def _quoted(name: str | None) -> str | None:
    return None if name is None else '"' + name.replace('"', '""') + '"'


def _formatted(template: str, arguments: list[str | None]) -> str | None:
    parts: list[str | None] = []
    copied = position = 0
    for match in _FORMAT_FIELD.finditer(template):
        parts.append(template[copied : match.start()])
        copied = match.end()
        if match[2] == "%":
            parts.append("%")
            continue
        position = int(match[1][:4]) if match[1] else position + 1
        argument = arguments[position - 1] if 0 < position <= len(arguments) else None
        # A quoted literal or a number cannot change which tables and columns the statement uses.
        parts.append("NULL" if match[2] in "Ld" else _quoted(argument) if match[2] == "I" else argument)
    return _joined([*parts, template[copied:]])
