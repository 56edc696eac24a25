"""CREATE TABLE and CREATE VIEW."""

from dataclasses import dataclass, field
from typing import Final

from contrail.model.lineage import Lifecycle
from contrail.sql import fragments
from contrail.sql.arguments import WrittenArguments
from contrail.sql.dialect import words
from contrail.sql.namespace import Parts
from contrail.sql.reading import Reading
from contrail.sql.references import Reference
from contrail.sql.relations import Field, Item, Relation, Table, map_fields
from contrail.sql.scope import Scope
from contrail.sql.statements import links
from contrail.sql.statements.change import read_apply_changes
from contrail.sql.statements.data import read_data
from contrail.sql.statements.files import read_copy
from contrail.sql.statements.select import fill_new_table
from contrail.sql.statements.table_options import TableOptions
from contrail.sql.text.cursor import Cursor, is_templated, split, token_at, top_level
from contrail.sql.text.lexer import Kind, Token, Tokens, as_text, keywords, unquote, with_commas
from contrail.sql.types import Problem, Unreadable

_TEMPORARY: Final = frozenset({"TEMP", "TEMPORARY", "VOLATILE"})
_OTHER_OBJECTS: Final = words(
    """INDEX SCHEMA DATABASE SEQUENCE TYPE ROLE USER EXTENSION STAGE STREAM PIPE FORMAT WAREHOUSE POLICY SECRET SYNONYM
    DOMAIN SERVER PUBLICATION SUBSCRIPTION STATISTICS RULE TABLESPACE CATALOG VOLUME INTEGRATION TAG MODEL DICTIONARY
    LOGIN GROUP LINK DIRECTORY NAMESPACE SHARE AGGREGATE OPERATOR CAST COLLATION CREDENTIAL KEY SOURCE LOG
    ALERT APPLICATION ASSEMBLY ASSIGNMENT CERTIFICATE COLLECTION CONFIGURATION CONNECTION CONVERSION FLOW LANGUAGE
    LOCATION METHOD MONITOR NOTEBOOK POOL PROFILE QUEUE QUOTA RECIPIENT REPOSITORY RESERVATION SCHEME SERVICE STREAMLIT
    WIDGET WRAPPER"""
)
_CONSTRAINTS: Final = frozenset(
    {"CONSTRAINT", "PRIMARY", "FOREIGN", "UNIQUE", "CHECK", "EXCLUDE", "FULLTEXT", "SPATIAL"}
)
_LOCATION_KEYS: Final = frozenset({"location", "external_location", "path", "uris"})
_LINKS: Final = {
    "SERVER": links.read_server,
    "SYNONYM": links.read_synonym,
    "SCHEMA": links.read_database,
    "DATABASE": links.read_database,
}
_OPTIONS_WITH_AS: Final = frozenset({"STORED", "DEFINED", "STORE", "EXECUTE", "CLONE"})
_WORDS_AFTER_AS: Final = frozenset({"NODE", "EDGE", "FILETABLE", "CLONE", "OF", "REPLICA", "COPY"})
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
    options: TableOptions
    columns: list[str] = field(default_factory=list)
    computed: list[str] = field(default_factory=list)
    foreign_names: dict[str, str] = field(default_factory=dict)
    """For a foreign table's columns that have another name on their server."""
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
    if kind == "DICTIONARY" and reading.dialect.lookup_functions:
        kind = "TABLE"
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

    if location:
        table = reading.file(location)
    elif if_missing and not temporary:
        table = _create_if_missing(parts, reading)
    else:
        table = reading.create(parts, temporary)
    reading.write(table, _lifecycle(modifiers, if_missing))
    reading.defines(table)
    reference = definition.options.reference(parts) if parts else None
    if temporary and definition.locations and not reference:
        reference = Reference(files=tuple(definition.locations))
    if reference:
        definition.locations.clear()
    if relation is None:
        _declare_columns(table, definition, scope)
    if reference:
        _stand_for(table, reference, definition, scope)
    if relation is None:
        return
    takes_rows = kind == "TABLE" and definition.with_data
    reading.statement.kind = "data" if takes_rows else "ddl"
    fill_new_table(table, relation, scope)


def _stand_for(table: Table, reference: Reference, definition: _Definition, scope: Scope) -> None:
    """Make a table show other rows, by the names of its columns. With a query, it only writes to them."""
    reading = scope.reading
    rows = fragments.referenced(reference, f"the definition of {table.node}", reading)
    if definition.query and rows.table:
        reading.unread(rows.table)
    elif table.complete:
        if reference.sql and not rows.stars and not all(map(rows.named, table.columns)):
            rows = reading.rename(rows, table.columns)
        own = [name for name in table.columns if name not in table.computed]
        found = [scope.member(rows, definition.foreign_names.get(name, name)) or Field(name) for name in own]
        rows = rows.with_items([item._replace(name=name) for item, name in zip(found, own, strict=True)])
        reading.write_by_name(table, rows)
    else:
        fill_new_table(table, rows, scope)
    table.behind = rows


def _create_if_missing(parts: Parts, reading: Reading) -> Table:
    """A table that is there already keeps its columns."""
    existing = reading.names.find(parts)
    table = reading.create(parts)
    if existing.complete:
        table.columns = existing.columns
        table.complete = True
    return table


def _lifecycle(modifiers: set[str], if_missing: bool) -> Lifecycle | None:
    if modifiers & {"REPLACE", "ALTER", "REFRESH"}:
        return "OVERWRITE"
    if if_missing:
        return None
    return "CREATE"


def _as_recursive_cte(name: str, definition: _Definition) -> Tokens:
    """`CREATE RECURSIVE VIEW v (a) AS query` is short for `WITH RECURSIVE v (a) AS (query) SELECT * FROM v`."""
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
    elif kind == "STREAM" and reading.dialect.has_streams:
        cursor.take("IF", "NOT", "EXISTS")
        name = reading.name(cursor)
        cursor.until("ON")
        if cursor.take("ON") and cursor.take_any("TABLE", "VIEW", "EXTERNAL", "DYNAMIC"):
            source = reading.read(reading.table_at(cursor))
            fill_new_table(reading.create(name), source, scope)
    elif kind == "RULE" and reading.dialect.has_rules and not reading.names.executed:
        reading.note(Problem.UNTRACED_ROWS, "what a rule does is not traced")
    elif kind == "FLOW":
        cursor.until("INSERT", "AUTO", "APPLY")
        if cursor.at("INSERT"):
            reading.run(cursor.rest())
        else:
            read_apply_changes(cursor, scope)
    elif kind == "ALERT" and not reading.names.executed:
        cursor.take("IF", "NOT", "EXISTS")
        cursor.until("IF")
        reading.run(cursor.rest(), is_block=True)
    elif kind in ("MODEL", "SERVICE"):
        cursor.until("AS")
        if cursor.take("AS") and cursor.at_query():
            fragments.query(cursor.rest(), scope)
    else:
        reading.statement.kind = "ddl" if kind in ("INDEX", "SCHEMA", "SEQUENCE", "TYPE") else "other"
        if kind in _LINKS:
            _LINKS[kind](cursor, scope)


def _read_definition(cursor: Cursor, scope: Scope) -> _Definition:
    reading = scope.reading
    definition = _Definition(TableOptions(reading))
    if cursor.take("ON", "CLUSTER"):
        definition.options.values.add_options(cursor.fork([cursor.peek(-1), cursor.next()]))
    cursor.take("COPY", "GRANTS")
    if cursor.take("TO"):
        definition.destination = reading.name(cursor)
    if cursor.at("(") and not cursor.at_query():
        _read_columns(cursor.fork(cursor.group()), definition, scope)
    while cursor:
        if cursor.at("AS") and cursor.peek(1).key in ("WITH", "EXECUTE"):
            cursor.next()
            break
        if _is_at_contents(cursor):
            break
        _read_option(cursor, definition, scope)
    tokens = cursor.rest()
    end = _query_end(tokens)
    definition.query = tokens[:end]
    definition.with_data = not cursor.fork(tokens[end:]).at("WITH", "NO", "DATA")
    return definition


def _is_at_contents(cursor: Cursor) -> bool:
    """Whether the query starts here. With no AS before it, a word such as WITH or VALUES may start an option."""
    opens_cte = cursor.at("WITH") and (cursor.peek(2).key, cursor.peek(3).key) == ("AS", "(")
    may_start = opens_cte or cursor.key in ("SELECT", "(") or cursor.peek(-1).key == "AS"
    return may_start and cursor.at_query()


def _query_end(tokens: Tokens) -> int:
    """Where options such as `WITH NO DATA` follow the query."""
    for index in top_level(tokens):
        key = tokens[index].key
        is_comment = key == "COMMENT" and index == len(tokens) - 2 and tokens[-1].kind is Kind.STRING
        if index and (is_comment or (key, token_at(tokens, index + 1).key) in _TRAILERS):
            return index
    return len(tokens)


def _read_option(cursor: Cursor, definition: _Definition, scope: Scope) -> None:
    reading = scope.reading
    dialect = reading.dialect
    if cursor.take("LIKE"):
        definition.likes.append(reading.table_at(cursor))
    elif cursor.take("PARTITION", "OF"):
        parent = reading.table_at(cursor)
        definition.columns = list(parent.columns) if parent.complete else []
    elif cursor.take("CLONE") or (cursor.peek(1).key != "GRANTS" and cursor.take("COPY")):
        cursor.take("AS")
        definition.clone = reading.table_or_path_at(cursor)
    elif cursor.take("REPLICA", "OF"):
        definition.clone = reading.table_at(cursor)
    elif cursor.take("INHERITS"):
        definition.likes += [reading.table_at(cursor.fork(name)) for name in split(cursor.group())]
    elif cursor.take("PARTITIONED", "BY"):
        # An item with a type declares one more column. Any other names a column that is declared already.
        items = [item for item in split(cursor.group()) if len(item) > 1 and item[1].kind is Kind.WORD]
        definition.partition_columns = [cursor.fork(item).column() for item in items]
    elif dialect.views_write_to_tables and cursor.take("TO"):
        definition.destination = reading.name(cursor)
    elif dialect.create_as_takes_table and _is_at_model_table(cursor):
        cursor.next()
        definition.likes.append(reading.table_at(cursor))
    elif dialect.create_takes_empty and cursor.take("EMPTY"):
        definition.with_data = False
    elif cursor.take("LOCATION"):
        cursor.take("=")
        definition.locations += _locations(cursor.group() or [cursor.next()], cursor)
    elif cursor.peek(1).key == "(" and cursor.take_any("WITH", "OPTIONS"):
        options = cursor.group()
        definition.options.values.add_options(cursor.fork(options))
        for option in split(options):
            if unquote(option[0], cursor.dialect).lower() in _LOCATION_KEYS:
                definition.locations += _locations(option[1:], cursor)
    elif _is_at_unknown_query(cursor):
        cursor.next()
        is_template = is_templated(as_text(cursor.rest()))
        reading.note(Problem.DYNAMIC_SQL if is_template else Problem.SYNTAX, "what follows AS is not a query")
    elif not definition.options.take(cursor):
        cursor.skip()


def _is_at_unknown_query(cursor: Cursor) -> bool:
    """As in `AS {{ query }}`. Some options have an AS too, such as `STORED AS PARQUET` and T-SQL's `AS NODE`."""
    if not cursor.at("AS") or cursor.peek(-1).key in _OPTIONS_WITH_AS:
        return False
    rest = cursor.fork(cursor.tokens[cursor.position + 1 :])
    is_table_function = rest.peek().kind is Kind.WORD and rest.peek(1).key == "("
    return not (rest.at_query() or is_table_function or rest.key in _WORDS_AFTER_AS)


def _is_at_model_table(cursor: Cursor) -> bool:
    """`AS orders`, and not `AS SELECT ...` or `AS numbers(10)`."""
    return cursor.at("AS") and cursor.peek(1).key not in ("SELECT", "(") and cursor.peek(2).key != "("


def _locations(tokens: Tokens, cursor: Cursor) -> list[str]:
    return [unquote(token, cursor.dialect) for token in tokens if token.kind in (Kind.STRING, Kind.STAGE)]


def _read_columns(cursor: Cursor, definition: _Definition, scope: Scope) -> None:
    for item in map(cursor.fork, _split_definitions(cursor.tokens)):
        if item.take("LIKE"):
            like = scope.reading.table_at(item)
            definition.likes.append(like)
            definition.columns += like.columns
        elif not is_constraint(item):
            name = item.new_column()
            definition.columns.append(name)
            item.until("OPTIONS", *cursor.dialect.computed_column_words)
            if item.take("OPTIONS"):
                options = WrittenArguments(scope.reading)
                options.add_options(item.fork(item.group()))
                definition.foreign_names[name] = options.text("column_name") or name
            elif item:
                definition.computed.append(name)


def column_names(cursor: Cursor) -> list[str]:
    """The names in a list of column definitions."""
    items = map(cursor.fork, _split_definitions(cursor.tokens))
    return [item.new_column() for item in items if not is_constraint(item)]


def _split_definitions(tokens: Tokens) -> list[Tokens]:
    """Split at commas, but not at those inside a type such as `MAP<STRING, INT>`."""
    items: list[Tokens] = []
    depth = 0
    for item in split(tokens):
        if depth <= 0:
            items.append(item)
            depth = 0
        for index in top_level(item):
            if item[index].key == "<" and item[index - 1].key in ("MAP", "STRUCT", "ARRAY", "UNIONTYPE"):
                depth += 1
            elif item[index].key == ">" and depth:
                depth -= 1
    return items


def is_constraint(item: Cursor) -> bool:
    if item.key in _CONSTRAINTS or item.at("PERIOD", "FOR"):
        return True
    if item.key not in item.dialect.index_words:
        return False
    # `index UInt8` is a column, and `INDEX by_name name TYPE minmax` is an index.
    return not item.dialect.index_words_may_be_columns or len(item.tokens) > 3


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
        relation = Relation(map_fields(relation.items, lambda item: Field(item.name)))
    return _with_declared_columns(relation, definition.columns, kind, reading)


def _with_declared_columns(relation: Relation, names: list[str], kind: str, reading: Reading) -> Relation:
    matching = reading.dialect.declared_columns
    if matching == "added" and kind == "TABLE":
        added = [Field(name) for name in names if not relation.named(name)]
        return relation.with_items([*added, *relation.items])
    if matching == "by name" and names:
        found: list[Item] = list(filter(None, map(relation.named, names)))
        if len(found) == len(names):
            return relation.with_items(found)
    return reading.rename(relation, names)


def _declare_columns(table: Table, definition: _Definition, scope: Scope) -> None:
    reading = scope.reading
    inherited = [name for like in definition.likes for name in like.columns]
    names = [*definition.columns, *definition.partition_columns]
    # A LIKE among the columns has put its own in their place already.
    if not set(inherited) <= set(names):
        names = [*inherited, *names]
    if not table.complete:
        table.columns = tuple(dict.fromkeys(names))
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
