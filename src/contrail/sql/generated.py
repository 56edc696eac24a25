"""The generated columns of a table, for databases whose catalog keeps only its CREATE TABLE statement."""

from contrail.sql.dialects import find_dialect
from contrail.sql.text.cursor import Cursor, split
from contrail.sql.text.lexer import tokenize


def generated_columns(create_table: str, dialect: str) -> tuple[tuple[str, str], ...]:
    """Each with its expression.

    >>> generated_columns("CREATE TABLE t (a INT, b INT GENERATED ALWAYS AS (a * 2) STORED, CHECK (a > 0))", "sqlite")
    (('b', 'a * 2'),)
    """
    found_dialect = find_dialect(dialect)
    statement = Cursor(tokenize(create_table, found_dialect), found_dialect)
    while statement and not statement.at("("):
        statement.next()
    found = []
    for item in map(statement.fork, split(statement.group())):
        name = item.fork(item.until("AS"))
        expression = item.group() if item.take("AS") else []
        if expression:
            end = expression[-1].start + len(expression[-1].text)
            found.append((name.new_column(), create_table[expression[0].start : end]))
    return tuple(found)
