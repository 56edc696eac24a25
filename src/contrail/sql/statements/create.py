"""CREATE TABLE and CREATE VIEW."""

from dataclasses import dataclass, field
from typing import Final

from contrail.model.lineage import Lifecycle
from contrail.sql import fragments
from contrail.sql.dialects import words
from contrail.sql.namespace import Parts
from contrail.sql.relations import Field, Relation, Table
from contrail.sql.scope import Scope
from contrail.sql.statements.data import read_data
from contrail.sql.statements.files import read_copy
from contrail.sql.statements.select import fill_new_table
from contrail.sql.text.cursor import Cursor, split, top_level
from contrail.sql.text.lexer import Kind, Token, Tokens, keywords, unquote, with_commas
from contrail.sql.types import Problem, Unreadable

_TEMPORARY: Final = frozenset({"TEMP", "TEMPORARY", "VOLATILE"})
_OTHER_OBJECTS: Final = words(
    """INDEX SCHEMA DATABASE SEQUENCE TYPE ROLE USER EXTENSION STAGE STREAM PIPE FORMAT WAREHOUSE POLICY SECRET SYNONYM
    DOMAIN SERVER PUBLICATION SUBSCRIPTION STATISTICS RULE TABLESPACE CATALOG VOLUME INTEGRATION TAG MODEL DICTIONARY
    LOGIN GROUP LINK DIRECTORY NAMESPACE SHARE AGGREGATE OPERATOR CAST COLLATION CREDENTIAL KEY SOURCE LOG"""
)
_CONSTRAINTS: Final = frozenset(
    {"CONSTRAINT", "PRIMARY", "FOREIGN", "UNIQUE", "CHECK", "EXCLUDE", "FULLTEXT", "SPATIAL"}
)
_COMPUTED: Final = {
    "tsql": ("IDENTITY", "AS", "ROWVERSION"),
    "clickhouse": ("MATERIALIZED", "ALIAS", "EPHEMERAL"),
    "sqlite": ("AS",),
    "duckdb": ("AS",),
}
_LOCATION_KEYS: Final = frozenset({"location", "external_location", "path", "uris"})
_TRAILERS: Final = frozenset(
    {
        *(("WITH", word) for word in ("DATA", "NO", "CHECK", "READ", "LOCAL", "CASCADED")),
        ("DISTRIBUTED", "BY"),
        ("DISTRIBUTED", "RANDOMLY"),
        ("ON", "COMMIT"),
        ("DEFINITION", "ONLY"),
        ("PRIMARY", "INDEX"),
    }
)


@dataclass(slots=True)
class _Definition:
    columns: list[str] = field(default_factory=list)
    computed: list[str] = field(default_factory=list)
    partition_columns: list[str] = field(default_factory=list)
    likes: list[Table] = field(default_factory=list)
    clone: Table | None = None
    locations: list[str] = field(default_factory=list)
    destination: Parts | None = None
    """The table that a ClickHouse materialized view writes to."""
    query: Tokens = field(default_factory=list)
    with_data: bool = True


def read_create(cursor: Cursor, scope: Scope) -> None:
    reading = scope.reading
    modifiers = set()
    while cursor and cursor.key not in ("TABLE", "VIEW") and cursor.key not in _OTHER_OBJECTS:
        modifiers.add(cursor.next().key)
    kind = cursor.next().key
    if kind not in ("TABLE", "VIEW") or cursor.at("LOG", "ON"):
        _read_other_object(cursor, kind, scope)
        return
    if_missing = cursor.take("IF", "NOT", "EXISTS")
    location = reading.path_table(cursor)
    parts = () if location else reading.name(cursor)
    definition = _read_definition(cursor, scope)
    if "RECURSIVE" in modifiers:
        definition.query = _as_recursive_cte(parts[-1], definition)
    # Oracle keeps the definition of a global temporary table, but its rows are as private as any other's.
    temporary = bool(modifiers & _TEMPORARY)
    with reading.names.before_creating(parts if temporary else ()):
        relation = _read_contents(definition, kind, cursor, scope)
    if definition.destination and relation:
        reading.write_by_name(reading.table(definition.destination), relation)
        return
    existing = reading.names.find(parts) if if_missing and parts and not temporary else None
    table = reading.file(location) if location else reading.create(parts, temporary)
    if existing and existing.complete:
        table.columns, table.complete = existing.columns, True
    replaces = bool(modifiers & {"REPLACE", "ALTER", "REFRESH"})
    lifecycle: Lifecycle | None = "OVERWRITE" if replaces else None if if_missing else "CREATE"
    reading.write(table, lifecycle)
    reading.defines(table)
    if relation is None:
        _declare_columns(table, definition, scope)
    else:
        reading.statement.kind = "data" if kind == "TABLE" and definition.with_data else "ddl"
        fill_new_table(table, relation, scope)


def _as_recursive_cte(name: str, definition: _Definition) -> Tokens:
    own_name, *columns = (Token(Kind.QUOTED, f'"{text}"', "") for text in (name, *definition.columns))
    listed = with_commas([column] for column in columns)
    head = [*keywords("WITH RECURSIVE"), own_name, *keywords("("), *listed, *keywords(") AS (")]
    return [*head, *definition.query, *keywords(") SELECT * FROM"), own_name]


def _read_other_object(cursor: Cursor, kind: str, scope: Scope) -> None:
    reading = scope.reading
    if not kind:
        raise Unreadable("the statement does not parse: it does not say what it creates")
    if kind == "PIPE":
        cursor.until("COPY")
        read_copy(cursor, scope)
    elif kind == "STREAM" and reading.dialect.name == "snowflake":
        cursor.take("IF", "NOT", "EXISTS")
        name = reading.name(cursor)
        cursor.until("ON")
        if cursor.take("ON") and cursor.take_any("TABLE", "VIEW", "EXTERNAL", "DYNAMIC"):
            source = reading.read(reading.table(reading.name(cursor)))
            fill_new_table(reading.create(name), source, scope)
    elif kind == "RULE" and reading.dialect.name == "postgres" and not reading.names.executed:
        reading.note(Problem.UNTRACED_ROWS, "what a rule does is not traced")
    elif kind == "MODEL":
        cursor.until("AS")
        if cursor.take("AS") and cursor.at_query():
            fragments.query(cursor.rest(), scope)
    else:
        reading.statement.kind = "ddl" if kind in ("INDEX", "SCHEMA", "SEQUENCE", "TYPE") else "other"


def _read_definition(cursor: Cursor, scope: Scope) -> _Definition:
    reading = scope.reading
    definition = _Definition()
    if cursor.take("ON", "CLUSTER"):
        cursor.skip()
    cursor.take("COPY", "GRANTS")
    if cursor.take("TO"):
        definition.destination = reading.name(cursor)
    if cursor.at("(") and not cursor.at_query():
        _read_columns(cursor.fork(cursor.group()), definition, scope)
    while cursor:
        if cursor.at("AS") and cursor.peek(1).key in ("WITH", "EXECUTE"):
            cursor.next()
            break
        opens_cte = cursor.at("WITH") and (cursor.peek(2).key, cursor.peek(3).key) == ("AS", "(")
        if (opens_cte or cursor.key in ("SELECT", "(") or cursor.peek(-1).key == "AS") and cursor.at_query():
            break
        _read_option(cursor, definition, scope)
    tokens = cursor.rest()
    keys = [*(token.key for token in tokens), ""]
    end = next((index for index in top_level(tokens) if index and _is_trailer(tokens, keys, index)), len(tokens))
    definition.query, definition.with_data = tokens[:end], keys[end : end + 3] != ["WITH", "NO", "DATA"]
    return definition


def _is_trailer(tokens: Tokens, keys: list[str], index: int) -> bool:
    is_comment = keys[index] == "COMMENT" and index == len(tokens) - 2 and tokens[-1].kind is Kind.STRING
    return is_comment or (keys[index], keys[index + 1]) in _TRAILERS


def _read_option(cursor: Cursor, definition: _Definition, scope: Scope) -> None:
    reading = scope.reading
    is_clickhouse = reading.dialect.name == "clickhouse"
    if cursor.take("LIKE"):
        definition.likes.append(reading.table(reading.name(cursor)))
    elif cursor.take("PARTITION", "OF"):
        parent = reading.table(reading.name(cursor))
        definition.columns = list(parent.columns) if parent.complete else []
    elif cursor.take("CLONE") or (cursor.peek(1).key != "GRANTS" and cursor.take("COPY")):
        cursor.take("AS")
        location = reading.path_table(cursor)
        definition.clone = reading.file(location) if location else reading.table(reading.name(cursor))
    elif cursor.take("INHERITS"):
        definition.likes += [reading.table(reading.name(cursor.fork(name))) for name in split(cursor.group())]
    elif cursor.take("PARTITIONED", "BY"):
        items = [item for item in split(cursor.group()) if len(item) > 1 and item[1].kind is Kind.WORD]
        definition.partition_columns = [cursor.fork(item).column() for item in items]
    elif is_clickhouse and cursor.take("TO"):
        definition.destination = reading.name(cursor)
    elif is_clickhouse and cursor.at("AS") and cursor.peek(1).key not in ("SELECT", "(") and cursor.peek(2).key != "(":
        cursor.next()
        definition.likes.append(reading.table(reading.name(cursor)))
    elif is_clickhouse and cursor.take("EMPTY"):
        definition.with_data = False
    elif cursor.take("LOCATION"):
        cursor.take("=")
        definition.locations += _locations(cursor.group() or [cursor.next()], cursor)
    elif cursor.peek(1).key == "(" and cursor.take_any("WITH", "OPTIONS"):
        for option in split(cursor.group()):
            if unquote(option[0], cursor.dialect).lower() in _LOCATION_KEYS:
                definition.locations += _locations(option[1:], cursor)
    else:
        cursor.skip()


def _locations(tokens: Tokens, cursor: Cursor) -> list[str]:
    return [unquote(token, cursor.dialect) for token in tokens if token.kind in (Kind.STRING, Kind.STAGE)]


def _read_columns(cursor: Cursor, definition: _Definition, scope: Scope) -> None:
    for item in map(cursor.fork, _split_definitions(cursor.tokens)):
        if item.take("LIKE"):
            definition.likes.append(like := scope.reading.table(scope.reading.name(item)))
            definition.columns += like.columns
        elif not is_constraint(item):
            definition.columns.append(cursor.dialect.alias(*item.name()[-1]))
            item.until(*_COMPUTED.get(cursor.dialect.name, ()))
            definition.computed += definition.columns[-1:] if item else []


def column_names(cursor: Cursor) -> list[str]:
    """The names in a list of column definitions."""
    items = map(cursor.fork, _split_definitions(cursor.tokens))
    return [cursor.dialect.alias(*item.name()[-1]) for item in items if not is_constraint(item)]


def _split_definitions(tokens: Tokens) -> list[Tokens]:
    """Split at commas, but not at those inside a type such as `MAP<STRING, INT>`."""
    items: list[Tokens] = []
    depth = 0
    for item in split(tokens):
        if depth <= 0:
            items.append(item)
            depth = 0
        for index in top_level(item):
            if item[index].key in ("<", "<>") and item[index - 1].key in ("MAP", "STRUCT", "ARRAY", "UNIONTYPE"):
                depth += item[index].key == "<"
            elif item[index].key == ">" and depth:
                depth -= 1
    return items


def is_constraint(item: Cursor) -> bool:
    if item.key in _CONSTRAINTS or item.at("PERIOD", "FOR"):
        return True
    if item.key not in ("KEY", "INDEX", "PROJECTION") or item.dialect.name not in ("mysql", "tsql", "clickhouse"):
        return False
    # `key VARCHAR(10)` is a column, and `KEY by_name (name)` is an index.
    return item.dialect.name != "clickhouse" or (item.key != "KEY" and len(item.tokens) > 3)


def _read_contents(definition: _Definition, kind: str, cursor: Cursor, scope: Scope) -> Relation | None:
    reading = scope.reading
    if definition.clone:
        return reading.read(definition.clone)
    if not definition.query:
        return None
    query = cursor.fork(definition.query)
    if query.take("EXECUTE"):
        prepared = reading.names.prepared.get(query.column().lower())
        if prepared is None:
            raise Unreadable("the prepared statement is not known", Problem.UNKNOWN_PREPARED)
        query = cursor.fork(prepared.tokens)
    relation = read_data(query, scope) or Relation()
    if kind == "TABLE" and not definition.with_data:  # A materialized view's query fills it at each refresh.
        relation = Relation([Field(item.name) if isinstance(item, Field) else item for item in relation.items])
    if reading.dialect.name == "clickhouse" or (reading.dialect.name == "mysql" and kind == "TABLE"):
        # Here declared columns are matched to the query's by name.
        declared = [relation.named(name) or Field(name) for name in definition.columns]
        if reading.dialect.name == "mysql":
            return relation.with_items([*(item for item in declared if not relation.named(item.name)), *relation.items])
        if all(relation.named(name) for name in definition.columns) and declared:
            return relation.with_items(list(declared))
    return reading.rename(relation, definition.columns)


def _declare_columns(table: Table, definition: _Definition, scope: Scope) -> None:
    reading = scope.reading
    inherited = [name for like in definition.likes for name in like.columns]
    own = [*definition.columns, *definition.partition_columns]
    names = tuple(dict.fromkeys(own if set(inherited) <= set(own) else [*inherited, *own]))
    if not table.complete:
        table.columns = names
        table.complete = bool(names) and all(like.complete for like in definition.likes)
    table.computed = frozenset(definition.computed)
    for name in table.columns:
        reading.write_column(table, name)
    if not table.temporary:
        for like in definition.likes:
            reading.read(like)
    for location in definition.locations:
        file = reading.read(reading.file(location))
        if not table.columns:
            reading.write_by_name(table, file)
