"""MySQL's and MariaDB's catalog, read on a short connection of our own.

On the user's it would change what ROW_COUNT(), FOUND_ROWS() and SHOW WARNINGS give, and would clash with
unread results.
"""

import os
import re
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from typing import Any

from contrail.capture import greenlets, locations, recorder
from contrail.capture.databases.base import (
    BLANKS,
    CATALOG_SECONDS,
    GIVE_UP_SECONDS,
    Database,
    ForeignKey,
    Table,
    backticked,
    network_namespace,
)
from contrail.capture.databases.mysql_grants import may_see_triggers
from contrail.capture.databases.mysql_keys import Keys
from contrail.capture.databases.mysql_quotes import Quotes, has_ansi_quotes, with_backticks
from contrail.capture.databases.triggers import MAX_SEARCHED_CHARACTERS
from contrail.capture.databases.unfollowed import note_reach
from contrail.model.gaps import ANYWHERE
from contrail.model.lineage import Column, DatasetId
from contrail.sql.types import TableName

_DEADLOCK = 1213
_REFUSED_AS_A_WHOLE = (1044, 1054, 1064, 1136, 1142, 1146)
"""Errors of syntax, names and privileges, which come before the first row."""
_LISTS_EVERY_TRIGGER = (10, 11)
"""From this version, MariaDB lists a trigger that the user may not read, without its body."""
_ADDRESS = re.compile(r"host|user|passw(or)?d|port|unix_socket|ssl.*|read_default_.*|auth_plugin.*|server_public_key")
_COMMITS = re.compile(r"\s*(?:(?:LOCK|UNLOCK|ANALYZE|OPTIMIZE|REPAIR)\s+TABLES?|GRANT|REVOKE)\b", re.IGNORECASE)
_USE = re.compile(rf"(?:\A|;){BLANKS}USE\s*(?:`((?:[^`]|``)+)`|\b([\w$]+)){BLANKS}(?=;|\Z)", re.IGNORECASE)
_COLUMNS = """
SELECT table_schema, table_name, column_name, column_type, generation_expression
FROM information_schema.columns WHERE table_schema = %(schema)s AND table_name = %(name)s ORDER BY ordinal_position
"""
_TRIGGERS_OR_VIEW = """
SELECT lower(event_manipulation), action_statement, sql_mode FROM information_schema.triggers
WHERE event_object_schema = %(schema)s AND event_object_table = %(name)s
UNION ALL
SELECT 'view', view_definition, '' FROM information_schema.views
WHERE table_schema = %(schema)s AND table_name = %(name)s
"""
_ENGINE = """
SELECT lower(engine), version() FROM information_schema.tables WHERE table_schema = %(schema)s AND table_name = %(name)s
"""
_ENGINES_WITHOUT_ROLLBACK = ("myisam", "aria", "memory", "csv", "archive", "mrg_myisam", "federated", "connect")
_ENGINES_OF_OTHER_TABLES = {
    "mrg_myisam": [],
    "federated": ["mysql://"],
    "spider": ["mysql://"],
    "connect": [ANYWHERE],
    "sphinx": [ANYWHERE],
}
_FUNCTIONS = """
SELECT routine_schema FROM information_schema.routines WHERE routine_type = 'FUNCTION' AND routine_name = %(name)s
"""
_BODY = """
SELECT routine_definition FROM information_schema.routines
WHERE routine_type = %s AND routine_schema = %s AND routine_name = %s
"""
_WRITTEN_TABLE = re.compile(
    rf"{BLANKS}(?:(?:INSERT|REPLACE|UPDATE|DELETE)(?:\s+(?:LOW_PRIORITY|HIGH_PRIORITY|DELAYED|QUICK|IGNORE|INTO|FROM)\b)*"
    r"|LOAD\s+DATA\b[^;]{0,2000}?\bINTO\s+TABLE)\s*((?:`[^`]+`|[\w$]+)(?:\.(?:`[^`]+`|[\w$]+))?)",
    re.IGNORECASE,
)
_DEFINES_ROUTINE = re.compile(r"\bCREATE\b[^;(]{0,200}\b(?:PROCEDURE|FUNCTION)\b", re.IGNORECASE)
_STORED_FUNCTION = re.compile(r"`([^`]+)`\(")
"""The server quotes these in a view's definition, and no built-in function."""


class MySql(Database):
    ddl_commits = True
    cascades_fire_triggers = False

    def __init__(self, connect: Callable[..., Any], options: dict[str, Any]) -> None:
        database = options.get("database") or options.get("db")
        namespace = network_namespace("mysql", options.get("host"), options.get("port"))
        super().__init__(namespace, "mysql", [database.decode() if isinstance(database, bytes) else database])
        self._connect = connect
        self._address = {key: value for key, value in options.items() if _ADDRESS.fullmatch(key)}
        self.login = repr([database, *map(options.get, ("user", "sql_mode", "read_default_file"))])
        self._stored_functions: dict[str, str] = {}
        """Those that have been called, each with its database."""
        self._quotes = Quotes()
        self._lists_every_trigger = False
        self._unreadable_triggers: dict[tuple[str, ...], set[str]] = {}
        """The verbs that fire them, for each table."""
        self._grants: list[str] | None = None
        self._keys = Keys()

    def respelled(self, sql: str) -> str:
        text = self._quotes.respelled(sql, self._servers_mode)
        if text is None and recorder.current:
            recorder.current.add(self.gap("used double quotes under an sql_mode that is not known"))
        return text or sql

    def _servers_mode(self) -> str | None:
        with suppress(Exception):
            return self._ask(["SELECT @@sql_mode"])[0][0][0]
        return None

    def keeps_part_of(self, sql: str, error: BaseException) -> bool:
        written = _WRITTEN_TABLE.match(sql)
        if not written or (error.args and error.args[0] in _REFUSED_AS_A_WHOLE):
            return False
        name = TableName(tuple(part.strip("`") for part in written[1].split(".")))
        return self.table(name) is not None and self.dataset(name) in self.without_rollback

    def ran(self, sql: str) -> None:
        """Our own connection does not follow the task's USE."""
        used = _USE.findall(sql, 0, MAX_SEARCHED_CHARACTERS)
        if used:
            quoted_name, bare_name = used[-1]
            self.defaults = (bare_name or quoted_name.replace("``", "`"),)
            self.forget()
        if _DEFINES_ROUTINE.search(sql, 0, MAX_SEARCHED_CHARACTERS):
            self.routine_sources.add(sql)

    def commits_before(self, sql: str) -> bool:
        return bool(_COMMITS.match(sql))

    def is_rolled_back(self, error: BaseException) -> bool:
        return error.args[:1] == (_DEADLOCK,)

    def find_table(self, parts: tuple[str, ...]) -> Table | None:
        name = self.complete(parts)
        if len(name) != 2:
            return None
        queries = [_COLUMNS, _TRIGGERS_OR_VIEW, _ENGINE]
        rows, code, storage = self._ask(queries, {"schema": name[0], "name": name[1]})
        if not rows or not storage:
            return None
        table = Table(tuple(rows[0][:2]), tuple(Column(*row[2:4]) for row in rows))
        if code and code[0][0] == "view":
            query = code[0][1]  # empty without the SHOW VIEW privilege
            self._stored_functions |= dict.fromkeys(map(str.lower, _STORED_FUNCTION.findall(query)), name[0])
            return table._replace(view_kind="VIEW", query=query or None)

        engine, version = storage[0]
        self._lists_every_trigger = _mariadb_version(version) >= _LISTS_EVERY_TRIGGER
        self._unreadable_triggers[table.parts] = {verb for verb, body, _ in code if not body}
        bodies = tuple((verb, self._trigger_body(body, mode, name[0])) for verb, body, mode in code if body)
        generated = tuple((row[2], generation_expression(row[4])) for row in rows if row[4])
        return self._with_engine(table._replace(trigger_bodies=bodies, generated=generated), engine)

    def _trigger_body(self, body: str, mode: str, database: str) -> str:
        return self._in_database(database, with_backticks(body) if has_ansi_quotes(mode) else body)

    def _in_database(self, database: str, body: str) -> str:
        """The bare names of a trigger or a procedure mean the tables of its own database."""
        current = self.defaults[0]
        if current == database:
            return body
        return f"USE {backticked(database)}; {body}\n; USE {backticked(current or database)}"

    def _with_engine(self, table: Table, engine: str) -> Table:
        dataset = DatasetId(self.namespace, ".".join(table.parts))
        if engine in _ENGINES_WITHOUT_ROLLBACK:
            self.without_rollback.add(dataset)
        else:
            self.without_rollback.discard(dataset)
        if engine in _ENGINES_OF_OTHER_TABLES:
            reason = "used a table whose engine keeps its rows elsewhere"
            return table._replace(gap=self.gap(reason, also_reaches=_ENGINES_OF_OTHER_TABLES[engine]))
        return table

    def may_hide_triggers(self, table: Table, verbs: set[str]) -> bool:
        if table.view_kind:
            return False
        if self._lists_every_trigger:
            return bool(verbs & self._unreadable_triggers.get(table.parts, set()))
        if self._grants is None:
            self._grants = []
            with recorder.guarded("reading a user's privileges"):
                self._grants = [row[0] for row in self._ask(["SHOW GRANTS"])[0]]
        return not may_see_triggers(self._grants, *table.parts)

    def is_built_in(self, function: str) -> bool:
        schema, _, name = function.rpartition(".")
        if name.lower() not in self._stored_functions:
            with recorder.guarded("reading a database's routines"):
                homes = [row[0] for row in self._ask([_FUNCTIONS], {"name": name})[0]]
                wanted = schema or self.defaults[0]
                if homes:  # a routine may call one of its own database, which is not the session's
                    self._stored_functions[name.lower()] = wanted if wanted and wanted in homes else homes[0]
        return name.lower() not in self._stored_functions

    def keys_to(self, table: TableName) -> list[ForeignKey]:
        if not self.checks_keys:
            return []
        schema, name = self.complete(table.parts)
        with recorder.guarded("reading a database's keys"):
            keys, is_complete = self._keys.to(schema, name, self._ask)
            if not is_complete and recorder.current:
                recorder.current.add(self.gap("changed rows that a key in another database may refer to", "limit"))
            return keys
        return []

    def routine(self, name: TableName) -> str | None:
        kind, parts = "PROCEDURE", self.complete(name.parts)
        if schema := self._stored_functions.get(name.parts[-1].lower()):
            kind, parts = "FUNCTION", (schema, *name.parts)[-2:]
        mode, source = "", None
        with suppress(Exception):  # the user may run a routine that they may not read
            mode, source = self._ask([f"SHOW CREATE {kind} {backticked(*parts)}"])[0][0][1:3]
            if source and parts[0] != self.defaults[0]:
                source = self._from_another_database(source, kind, *parts)
        if not source:
            return None
        if has_ansi_quotes(mode):
            source = with_backticks(source)
        self.routine_sources.add(source)
        note_reach(source, self)
        return source

    def _from_another_database(self, source: str, kind: str, database: str, name: str) -> str | None:
        with suppress(Exception):
            body = self._ask([_BODY], (kind, database, name))[0][0][0]
            if source.endswith(body):
                return f"{source.removesuffix(body)} BEGIN {self._in_database(database, body)}; END"
        return None

    def table_dataset(self, parts: tuple[str, ...]) -> DatasetId | None:
        return None if len(parts) > 1 and parts[0] in ("mysql", "sys") else super().table_dataset(parts)

    def file_dataset(self, location: str) -> DatasetId | None:
        return locations.locate(location)

    def _ask(self, queries: list[str], parameters: object = None) -> list[list[list[str]]]:
        return greenlets.uninterrupted(GIVE_UP_SECONDS, partial(self._ask_now, queries, parameters))

    def _ask_now(self, queries: list[str], parameters: object) -> list[list[list[str]]]:
        limits = {"connect_timeout": CATALOG_SECONDS, "read_timeout": CATALOG_SECONDS, "charset": "utf8mb4"}
        with closing(self._connect(**self._address, **limits)) as connection, connection.cursor() as cursor:
            results = []
            for query in queries:
                cursor.execute(query, parameters)
                results.append(
                    [[cell.decode() if isinstance(cell, bytes | bytearray) else cell for cell in row] for row in cursor]
                )
            return results


def _mariadb_version(version: str) -> tuple[int, ...]:
    """Empty for MySQL itself."""
    found = re.search(r"(\d+)\.(\d+)\.\d+-(?:\d+-)?MariaDB", version)
    return (int(found[1]), int(found[2])) if found else ()


def generation_expression(listed: str) -> str:
    """MySQL, unlike MariaDB, puts a backslash before each quote, as in `_utf8mb4\\'@\\'`."""
    first_quote = listed.find("'")
    is_escaped = first_quote > 0 and listed[first_quote - 1] == "\\"
    return re.sub(r"\\(.)", r"\1", listed) if is_escaped else listed


def opening_statements(options: dict[str, Any]) -> list[str]:
    """What a driver runs by itself when it connects with these options."""
    statements = []
    if options.get("sql_mode") is not None:
        statements.append(f"SET sql_mode = '{options['sql_mode']}'")
    if options.get("init_command"):
        statements.append(os.fsdecode(options["init_command"]))
    return statements
