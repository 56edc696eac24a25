"""COPY, LOAD, UNLOAD and their kin, which move rows between tables and files."""

import re
from typing import Final

from contrail.sql import fragments
from contrail.sql.dialect import Dialect
from contrail.sql.relations import Field, Relation, Table
from contrail.sql.scope import Scope, Source
from contrail.sql.statements.data import read_data
from contrail.sql.text.cursor import Cursor, is_templated, split
from contrail.sql.text.lexer import Kind, Token, Tokens, tokenize, unquote
from contrail.sql.types import Problem, Unreadable

_STREAMS: Final = frozenset({"STDIN", "STDOUT", "PSTDIN", "PSTDOUT"})
_STREAM_PATHS: Final = re.compile(r"/dev/std(in|out|err)")
_FILE_KINDS: Final = (Kind.STRING, Kind.STAGE)
_UNNAMED: Final = "the statement copies tables or files that it does not name"


def read_copy(cursor: Cursor, scope: Scope) -> Relation | None:
    """`COPY orders FROM 'file'`, `COPY (query) TO 'file'`, and COPY INTO a table or a stage."""
    reading = scope.reading
    cursor.next()
    if cursor.take("FROM", "DATABASE") or cursor.take("FILES", "INTO"):
        reading.note(Problem.UNKNOWN_TABLES, _UNNAMED)
        return None
    if cursor.take("INTO") and cursor.peek().kind in _FILE_KINDS:
        file = _file(cursor, scope)
        cursor.expect("FROM")
        _unload(_rows(cursor, scope), file, scope)
        return None
    cursor.take("BINARY")
    if cursor.at("("):
        relation = _rows(cursor, scope)
    else:
        table = reading.table_or_path_at(cursor)
        names = cursor.columns()
        cursor.until("FROM", "TO")
        if cursor.take("FROM"):
            for source in _one_per_listed_file(cursor.rest(), cursor.dialect):
                _copy_in(cursor.fork(source), table, names, scope)
            return None
        relation = reading.read(table)
        if names:
            relation = Relation([scope.member(relation, name) or Field(name) for name in names])
    cursor.expect("TO")
    file = _file(cursor, scope)
    if file is None:
        return relation  # The rows go to the client.
    _unload(relation, file, scope)
    return None


def _one_per_listed_file(source: Tokens, dialect: Dialect) -> list[Tokens]:
    """`@lake/in/ FILES = ('a', 'b')` reads `@lake/in/a` and `@lake/in/b`, and not the whole folder."""
    options = Cursor(source, dialect)
    options.until("FILES")
    if not options.take("FILES", "="):
        return [source]
    listed = [token for token in options.group() if token.key != ","]
    folder_at = _position_of_folder(source)
    if folder_at is None or not listed or any(token.kind is not Kind.STRING for token in listed):
        return [source]
    files = [unquote(token, dialect) for token in listed]
    if any(map(is_templated, files)):
        return [source]

    folder = unquote(source[folder_at], dialect)
    # Snowflake puts no slash after a path, which may thus be the start of a file's name.
    if dialect.copy_selects_from_path or "/" not in folder:
        folder = folder.rstrip("/") + "/"
    if folder.endswith("/"):
        files = [file.lstrip("/") for file in files]
    paths = [Token(Kind.STRING, _as_string(folder + file), "") for file in files]
    return [[*source[:folder_at], path, *source[folder_at + 1 :]] for path in paths]


def _position_of_folder(source: Tokens) -> int | None:
    """It comes first, or after the FROM of a query."""
    for position, token in enumerate(source):
        if token.kind in _FILE_KINDS and (position == 0 or source[position - 1].key == "FROM"):
            return position
    return None


def _as_string(text: str) -> str:
    return "'" + text.replace("\\", "\\\\").replace("'", "''") + "'"


def _copy_in(cursor: Cursor, table: Table, names: list[str], scope: Scope) -> None:
    reading = scope.reading
    if cursor.at("("):
        relation = _rows(cursor, scope)
        if reading.dialect.copy_selects_from_path:
            reading.write_by_name(table, relation)
        else:
            reading.write_by_position(table, names or table.insertable(), relation)
        return
    files = [_file(cursor, scope)]
    while cursor.take(","):
        files.append(_file(cursor, scope))
    cursor.until("MATCH_BY_COLUMN_NAME")
    is_by_name = cursor.take("MATCH_BY_COLUMN_NAME", "=") and cursor.peek().text.strip("'").upper() != "NONE"
    for file in files:
        if file and is_by_name and table.complete:
            reading.write_by_name(table, reading.read(file))
        else:
            _load(table, names, file, scope)


def read_unload(cursor: Cursor, scope: Scope) -> None:
    cursor.next()
    query = cursor.fork(cursor.group())
    if query.peek().kind is Kind.STRING:
        line = query.peek().line
        tokens = tokenize(query.string() or "", cursor.dialect, line)
        query = cursor.fork([token for token in tokens if token.key != ";"])
    relation = read_data(query, scope) if query else None
    cursor.expect("TO")
    _unload(relation or Relation(), _file(cursor, scope), scope)


def read_export(cursor: Cursor, scope: Scope) -> None:
    """BigQuery's EXPORT DATA, and Hive's EXPORT TABLE."""
    reading = scope.reading
    cursor.next()
    if cursor.take("TABLE"):
        relation = reading.read(reading.table_at(cursor))
        cursor.until("TO")
        cursor.expect("TO")
        _unload(relation, _file(cursor, scope), scope)
    elif cursor.take("DATA"):
        cursor.until("OPTIONS")
        cursor.expect("OPTIONS")
        files = _option_files(cursor, scope)
        cursor.take("AS")
        relation = read_data(cursor.fork(cursor.rest()), scope) or Relation()
        if files:
            _unload(relation, files[0], scope)
    else:
        reading.note(Problem.UNKNOWN_TABLES, _UNNAMED)


def read_import(cursor: Cursor, scope: Scope) -> None:
    """Hive's IMPORT TABLE, and T-SQL's BULK INSERT."""
    reading = scope.reading
    cursor.next()
    if not cursor.take_any("EXTERNAL", "TABLE", "INSERT"):
        reading.note(Problem.UNKNOWN_TABLES, _UNNAMED)
        return
    table = reading.table_at(cursor)
    cursor.until("FROM")
    cursor.expect("FROM")
    _load(table, [], _file(cursor, scope), scope)


def read_load(cursor: Cursor, scope: Scope) -> None:
    reading = scope.reading
    cursor.next()
    if not cursor.take_any("DATA", "XML"):
        reading.statement.kind = "set"  # It loads an extension.
        return
    files: list[Table | None] = []
    if cursor.key not in ("INTO", "OVERWRITE"):
        cursor.until("INFILE", "INPATH", "S3")
        cursor.next()
        cursor.take_any("FILE", "PREFIX", "MANIFEST")
        files.append(_file(cursor, scope))
    modifiers = cursor.take_any("REPLACE", "IGNORE", "OVERWRITE", "INTO", "TEMP", "TEMPORARY", "TABLE")
    parts = reading.name(cursor)
    if modifiers & {"TEMP", "TEMPORARY"}:
        table = reading.create(parts, temporary=True)
    else:
        table = reading.table(parts)
    names: list[str] = []
    while cursor:
        if cursor.take("FROM", "FILES"):
            files += _option_files(cursor, scope)
        elif cursor.take_any("PARTITION", "PARTITIONS", "OPTIONS"):
            modifiers.discard("OVERWRITE")
            cursor.group()
        elif cursor.at("(") and not names:
            names = [name for name in cursor.columns() if not name.startswith("@")]
        elif cursor.peek(-1).key != "CHARACTER" and cursor.take("SET"):
            names += [cursor.fork(item).column() for item in split(cursor.rest())]
        else:
            cursor.skip()
    reading.write(table, "OVERWRITE" if "OVERWRITE" in modifiers else None)
    for file in files:
        _load(table, names, file, scope)


def read_transfer(cursor: Cursor, scope: Scope) -> None:
    """Snowflake's PUT and GET, which copy a file to a stage and back."""
    cursor.next()
    if cursor.peek().kind not in _FILE_KINDS:
        scope.reading.statement.kind = "other"
        return
    source = _file(cursor, scope)
    target = _file(cursor, scope)
    if source and target:
        scope.reading.read(source)
        scope.reading.write(target)


def _rows(cursor: Cursor, scope: Scope) -> Relation:
    """A bracketed query, or a whole table."""
    reading = scope.reading
    if not cursor.at("("):
        return reading.read(reading.table_at(cursor))
    query = cursor.fork(cursor.group())
    if reading.dialect.copy_selects_from_path and query.take("SELECT"):
        selected = query.until("FROM")
        query.expect("FROM")
        inner = scope.child()
        inner.add(Source((), reading.read(reading.file(query.string()))))
        return fragments.values(selected, inner)
    return read_data(query, scope) or Relation()


def _file(cursor: Cursor, scope: Scope) -> Table | None:
    """The file at the cursor, or None for a stream."""
    token = cursor.next()
    if token.key in _STREAMS:
        return None
    if token.key == "PROGRAM":
        scope.reading.note(Problem.UNKNOWN_TABLES, "what a program reads or writes is not known")
        return None
    if token.kind is Kind.SYMBOL and token.key != "(":
        raise Unreadable("the statement does not parse: a file is missing")
    if token.kind not in (*_FILE_KINDS, Kind.QUOTED):
        return scope.reading.file(None)
    location = unquote(token, cursor.dialect)
    if _STREAM_PATHS.fullmatch(location):
        return None
    return scope.reading.file(location)


def _option_files(cursor: Cursor, scope: Scope) -> list[Table]:
    files: list[Table] = []
    for option in split(cursor.group()):
        if option[0].key in ("URI", "URIS"):
            values = [token for token in option[2:] if token.key not in ("[", "]", ",")]
            if all(token.kind is Kind.STRING for token in values):
                files += [scope.reading.file(unquote(token, cursor.dialect)) for token in values]
            else:
                files.append(scope.reading.file(None))
    return files


def _load(table: Table, names: list[str], file: Table | None, scope: Scope) -> None:
    reading = scope.reading
    names = names or table.insertable()
    relation = reading.read(file) if file else Relation()
    reading.write(table)
    if len(relation.fields) == len(names) and not relation.stars:
        reading.write_by_position(table, names, relation)
        return
    for name in names:
        reading.write_column(table, name)


def _unload(relation: Relation, file: Table | None, scope: Scope) -> None:
    if file:
        # What the file held before says nothing of its new columns.
        scope.reading.write_by_name(Table(file.node), relation)
