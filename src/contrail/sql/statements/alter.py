"""ALTER, RENAME, DROP, TRUNCATE and REFRESH."""

from typing import Literal

from contrail.sql import fragments, limits
from contrail.sql.dialect import words
from contrail.sql.namespace import Parts
from contrail.sql.reading import NO_DATASET, Reading
from contrail.sql.relations import Table
from contrail.sql.scope import Scope
from contrail.sql.statements.change import read_delete, read_update
from contrail.sql.statements.create import column_names, is_constraint, read_create
from contrail.sql.statements.links import forget_link
from contrail.sql.statements.select import fill_new_table
from contrail.sql.text.cursor import Cursor, contains, find, split, starts_query
from contrail.sql.text.lexer import Kind, keywords
from contrail.sql.types import ColumnChange, SchemaChange, TableName

_TABLE_MODIFIERS = ("MATERIALIZED", "EXTERNAL", "FOREIGN", "DYNAMIC", "ICEBERG", "TEMPORARY", "SNAPSHOT", "STREAMING")
_NOT_DATABASES = ("LINK", "ROLE", "SCOPED", "AUDIT", "ENCRYPTION")
"""`DROP DATABASE LINK crm` and the like drop no database."""
_NOT_COLUMNS = words(
    "PARTITION PARTITIONS INDEX KEY DEFAULT CLUSTERING ROW SEARCH TAG BRANCH DISTKEY SORTKEY DISTSTYLE PROJECTION TTL"
)


def read_alter(cursor: Cursor, scope: Scope) -> None:
    reading = scope.reading
    cursor.next()
    if cursor.take("SESSION", "SET", "CURRENT_SCHEMA", "="):
        reading.statement.kind = "set"
        reading.names.use_path([reading.name(cursor)])
        return
    if cursor.at("SCHEMA") and cursor.peek(2).key == "TRANSFER":  # ALTER SCHEMA mart TRANSFER raw.orders
        cursor.next()
        schema = reading.name(cursor)
        cursor.take_any("TRANSFER", "OBJECT", "::")
        moved = reading.name(cursor)
        _rename_tables([(moved, (*schema, moved[-1]))], reading)
        return
    if cursor.key in ("SCHEMA", "DATABASE") and contains(cursor.tokens, "RENAME"):
        _read_schema_change(cursor, scope)
        reading.statement.kind = "other"
        return
    kinds = cursor.take_any(*_TABLE_MODIFIERS, "TABLE", "VIEW")
    if not kinds & {"TABLE", "VIEW"}:
        if cursor.at("SERVER"):
            forget_link(cursor, scope)
        reading.statement.kind = "set" if cursor.at("SESSION") else "other"
        return
    if "VIEW" in kinds and starts_query(cursor.tokens, find(cursor.tokens, {"AS"}) + 1):
        read_create(cursor.fork(cursor.tokens), scope)
        return
    _read_alter_table(cursor, scope)


def _read_alter_table(cursor: Cursor, scope: Scope) -> None:
    reading = scope.reading
    cursor.take("IF", "EXISTS")
    cursor.take("ONLY")
    start = cursor.position
    parts = reading.name(cursor)
    written_name = cursor.since(start)
    if cursor.take("ON", "CLUSTER"):
        cursor.skip()
    if cursor.take("UPDATE"):
        reading.statement.kind = "data"
        read_update(cursor.fork([*keywords("UPDATE"), *written_name, *keywords("SET"), *cursor.rest()]), scope)
    elif cursor.take("DELETE"):
        reading.statement.kind = "data"
        read_delete(cursor.fork([*keywords("DELETE FROM"), *written_name, *cursor.rest()]), scope)
    elif cursor.take("SWAP", "WITH"):
        other = reading.name(cursor)
        _rename_tables([(parts, other), (other, parts)], reading)
    elif cursor.take("SET", "SCHEMA"):
        _rename_tables([(parts, (*reading.name(cursor), parts[-1]))], reading)
    elif _renames_table(cursor):
        cursor.take_any("RENAME", "TO", "AS")
        _rename_tables([(parts, _new_name(parts, reading.name(cursor), reading))], reading)
    elif cursor.take("MODIFY", "QUERY"):
        fill_new_table(reading.table(parts), fragments.query(cursor.rest(), scope), scope)
    elif not _read_move(cursor.fork(cursor.tokens[cursor.position :]), parts, reading):
        actions = [cursor.fork(action) for action in split(cursor.rest())]
        renaming = None
        if actions and actions[-1].take("RENAME", "TO"):
            renaming = actions.pop()
        _read_actions(actions, reading.table(parts), reading)
        if renaming:
            _rename_tables([(parts, _new_name(parts, reading.name(renaming), reading))], reading)


def _renames_table(cursor: Cursor) -> bool:
    """`RENAME TO b` and `RENAME b` rename the table, and `RENAME a TO b` a column."""
    if cursor.at("RENAME", "TO") or cursor.at("RENAME", "AS"):
        return True
    return cursor.at("RENAME") and not contains(cursor.tokens[cursor.position :], "TO")


def _new_name(old: Parts, new: Parts, reading: Reading) -> Parts:
    """A renamed table stays in its schema, except where a bare new name means the session's schema."""
    if reading.dialect.renames_into_current_schema and reading.names.search_path:
        return new
    return (*old[: -len(new)], *new)


def _read_move(cursor: Cursor, parts: Parts, reading: Reading) -> bool:
    """Read an action that moves rows between two tables, such as `SWITCH TO archive`. Says whether it is one."""
    action = cursor.next().key
    if action not in ("APPEND", "EXCHANGE", "SWITCH", "ATTACH", "REPLACE", "MOVE"):
        return False
    cursor.take("PARTITION")
    if action != "ATTACH" or reading.dialect.attach_takes_from:
        cursor.until("FROM", "WITH", "TO")
        direction = cursor.next().key
        if not direction or (action == "MOVE" and not cursor.at("TABLE")):
            return False
        cursor.take("TABLE")
    else:
        direction = "FROM"
    target = reading.table(parts)
    source = reading.table_at(cursor)
    if direction == "TO":
        target, source = source, target
    reading.statement.kind = "data"
    reading.write_by_name(target, reading.read(source))
    return True


def _read_actions(actions: list[Cursor], table: Table, reading: Reading) -> None:
    verb = ""
    for action in actions:
        if action.key in ("ADD", "DROP", "RENAME", "CHANGE", "MODIFY", "ALTER", "TRUNCATE", "SET", "OWNER"):
            verb = action.next().key
        elif verb not in ("ADD", "DROP") or reading.dialect.alter_repeats_verb:
            verb = ""  # Only these two carry over a comma, as in `ADD a INT, b INT`.
        says_column = action.take_any("COLUMN", "COLUMNS")
        action.take_any("IF", "NOT", "EXISTS")
        if says_column or not (action.key in _NOT_COLUMNS or is_constraint(action)):
            _read_column_action(verb, action, table, reading)
        elif action.key.startswith("PARTITION") and verb in ("ADD", "DROP", "TRUNCATE"):
            reading.write(table)
            while action.until("LOCATION") and action.take("LOCATION"):
                reading.read(reading.file(action.string()))


def _read_column_action(verb: str, action: Cursor, table: Table, reading: Reading) -> None:
    if verb in ("ADD", "DROP") and action:
        tokens = action.group() or action.rest()
        for name in column_names(action.fork(tokens)):
            _change_column(table, "add" if verb == "ADD" else "drop", name, reading)
            _move_column(table, name, action.fork(tokens[1:]))
    elif verb in ("RENAME", "CHANGE"):
        old = action.column()
        action.take("TO")
        new = action.new_column()
        if old.lower() == new.lower():
            _change_column(table, "retype", old, reading)
        else:
            _change_column(table, "rename", old, reading, new)
    elif verb in ("MODIFY", "ALTER") and action.peek().kind is not Kind.SYMBOL:
        name = action.column()
        if action.key not in ("SET", "DROP", "COMMENT", "ADD") or action.at("SET", "DATA"):
            _change_column(table, "retype", name, reading)


def _move_column(table: Table, name: str, options: Cursor) -> None:
    """Move a new column to where FIRST or AFTER puts it."""
    options.until("FIRST", "AFTER")
    if not options or name not in table.columns:
        return
    columns = [column for column in table.columns if column != name]
    position = 0
    if options.take("AFTER"):
        before = table.spelling(options.column())
        if before in columns:
            position = columns.index(before) + 1
    columns.insert(position, name)
    table.columns = tuple(columns)


def _change_column(
    table: Table,
    action: Literal["add", "drop", "rename", "retype"],
    name: str,
    reading: Reading,
    new_name: str | None = None,
) -> None:
    name = table.spelling(name)
    reading.write(table, "ALTER")
    if isinstance(table.node, TableName) and table.node != NO_DATASET:
        reading.statement.column_changes.append(ColumnChange(table.node, action, name, new_name))
    if len(table.columns) > limits.ALTERED_COLUMNS:
        table.columns = ()
        table.complete = False
    elif action == "add" and name not in table.columns:
        table.columns += (name,)
    elif action == "drop":
        table.columns = tuple(column for column in table.columns if column != name)
    elif action == "rename" and new_name:
        if name not in table.columns and not table.complete:
            table.columns += (name,)
            if table.discover:
                table.discover(name)
        table.columns = tuple(new_name if column == name else column for column in table.columns)
    reading.names.remember(table)


def _rename_tables(pairs: list[tuple[Parts, Parts]], reading: Reading) -> None:
    """Rename tables all at once."""
    step = reading.statement.step
    before = [reading.drop(old) for old, _ in pairs]
    for old, (_, parts) in zip(before, pairs, strict=True):
        new = reading.create(parts, old.temporary)
        if not new.complete:
            new.columns = old.columns
            new.complete = old.complete
            new.discover = old.discover
        if NO_DATASET in (old.node, new.node):
            continue
        step.renames[old.node] = new.node
        step.reads.add(old.node)
        reading.write(new, "RENAME")


def read_rename(cursor: Cursor, scope: Scope) -> None:
    """`RENAME TABLE a TO b, c TO a`, whose parts take effect in order, and `EXCHANGE TABLES a AND b`."""
    reading = scope.reading
    exchange = cursor.next().key == "EXCHANGE"
    if cursor.key in ("USER", "DATABASE"):
        reading.statement.kind = "other"
        return
    cursor.take_any("TABLE", "TABLES", "OBJECT", "DICTIONARY", "DICTIONARIES")
    origins: dict[Parts, Parts] = {}  # For each name, what its table was called before the statement.
    for item in map(cursor.fork, split(cursor.rest())):
        old = reading.name(item)
        item.expect("AND" if exchange else "TO")
        new = reading.name(item)
        if reading.dialect.rename_statement_keeps_schema:
            new = _new_name(old, new, reading)
        origins[new] = origins.pop(old, old)
        if exchange:
            origins[old] = new
    _rename_tables([(old, new) for new, old in origins.items() if old != new], reading)


def _read_schema_change(cursor: Cursor, scope: Scope) -> None:
    """From the word SCHEMA or DATABASE of a DROP, or of an ALTER that renames."""
    reading = scope.reading
    is_database = cursor.next().key == "DATABASE"
    cursor.take("IF", "EXISTS")
    for item in map(cursor.fork, filter(None, split(cursor.rest()))):
        parts = reading.name(item)
        if not contains(item.tokens, "RENAME"):
            reading.statement.schema_changes.append(SchemaChange(parts, is_database))
        elif item.take("RENAME", "TO"):
            reading.statement.schema_changes.append(SchemaChange(parts, is_database, reading.name(item)[-1]))


def read_drop(cursor: Cursor, scope: Scope) -> None:
    reading = scope.reading
    cursor.next()
    is_other_object = cursor.peek(1).key in _NOT_DATABASES and len(cursor.tokens) > 3
    if cursor.at("SCHEMA") or (cursor.at("DATABASE") and not is_other_object):
        _read_schema_change(cursor.fork(cursor.tokens[1:]), scope)
    if cursor.key in ("SERVER", "SYNONYM", "DATABASE", "SCHEMA") or cursor.at("PUBLIC", "SYNONYM"):
        forget_link(cursor, scope)
        return
    kinds = cursor.take_any(*_TABLE_MODIFIERS, "TABLE", "TABLES", "VIEW")
    if not kinds and cursor.dialect.lookup_functions and cursor.take("DICTIONARY"):
        kinds = {"TABLE"}
    if not kinds & {"TABLE", "TABLES", "VIEW"} or cursor.at("FUNCTION") or cursor.at("LOG", "ON"):
        return
    is_guarded = cursor.take("IF", "EXISTS") or reading.statement.nested
    for item in split(cursor.rest()) or [[]]:
        parts = reading.name(cursor.fork(item))
        if "TEMPORARY" in kinds and not reading.table(parts).temporary:
            continue
        table = reading.drop(parts)
        reading.write(table, "DROP")
        if is_guarded and not table.temporary and not table.complete:
            reading.names.guarded_drops[parts] = reading.statement.step, table.node


def read_truncate(cursor: Cursor, scope: Scope) -> None:
    reading = scope.reading
    cursor.next()
    cursor.take("TABLE")
    cursor.take("IF", "EXISTS")
    for item in map(cursor.fork, split(cursor.rest()) or [[]]):
        item.take("ONLY")
        table = reading.table_at(item)
        is_partial = any(token.key in ("PARTITION", "PARTITIONS") for token in item.rest())
        reading.write(table, None if is_partial else "TRUNCATE")


def read_refresh(cursor: Cursor, scope: Scope) -> None:
    reading = scope.reading
    cursor.next()
    if not cursor.take("MATERIALIZED", "VIEW") and not cursor.take("STREAMING", "TABLE"):
        reading.statement.kind = "other"
        return
    cursor.take("CONCURRENTLY")
    reading.write(reading.table_at(cursor))


def read_cache(cursor: Cursor, scope: Scope) -> None:
    """Spark's CACHE TABLE, which with a query makes a temporary view."""
    cursor.until("TABLE")
    if not contains(cursor.tokens, "SELECT", "AS"):
        scope.reading.statement.kind = "other"
    else:
        read_create(cursor.fork([*keywords("CREATE OR REPLACE TEMPORARY"), *cursor.rest()]), scope)
