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
from contrail.capture.databases.triggers import MAX_SEARCHED_CHARACTERS
from contrail.model.lineage import Column, DatasetId
from contrail.sql.types import TableName

_DEADLOCK = 1213
_ADDRESS = re.compile(r"host|user|passw(or)?d|port|unix_socket|ssl.*|read_default_.*|auth_plugin.*|server_public_key")
_COMMITS = re.compile(r"\s*(?:(?:LOCK|UNLOCK|ANALYZE|OPTIMIZE|REPAIR)\s+TABLES?|GRANT|REVOKE)\b", re.IGNORECASE)
_USE = re.compile(rf"(?:\A|;){BLANKS}USE\s*(?:`((?:[^`]|``)+)`|\b([\w$]+)){BLANKS}(?=;|\Z)", re.IGNORECASE)
_COLUMNS = """
SELECT table_schema, table_name, column_name, column_type, generation_expression
FROM information_schema.columns WHERE table_schema = %(schema)s AND table_name = %(name)s ORDER BY ordinal_position
"""
_TRIGGERS_OR_VIEW = """
SELECT lower(event_manipulation), action_statement FROM information_schema.triggers
WHERE event_object_schema = %(schema)s AND event_object_table = %(name)s AND action_statement IS NOT NULL
UNION ALL
SELECT 'view', view_definition FROM information_schema.views WHERE table_schema = %(schema)s AND table_name = %(name)s
"""
_STORED_FUNCTION = re.compile(r"`([^`]+)`\(")
"""The server quotes these in a view's definition, and no built-in function."""
# Looking in other databases too would make MariaDB open every table that it has.
_KEYS = """
SELECT k.table_name, k.column_name, k.referenced_column_name, r.update_rule, r.delete_rule
FROM information_schema.referential_constraints r JOIN information_schema.key_column_usage k
ON k.constraint_name = r.constraint_name AND k.table_name = r.table_name
WHERE r.constraint_schema = %s AND k.table_schema = %s
AND k.referenced_table_schema = %s AND k.referenced_table_name = %s
"""


class MySql(Database):
    ddl_commits = True
    cascades_fire_triggers = False

    def __init__(self, connect: Callable[..., Any], options: dict[str, Any]) -> None:
        database = options.get("database") or options.get("db")
        namespace = network_namespace("mysql", options.get("host"), options.get("port"))
        super().__init__(namespace, "mysql", [database.decode() if isinstance(database, bytes) else database])
        self._connect = connect
        self._address = {key: value for key, value in options.items() if _ADDRESS.fullmatch(key)}
        self._stored_functions: dict[str, str] = {}
        """Those that views call, each with its view's database."""

    def ran(self, sql: str) -> None:
        """Our own connection does not follow the task's USE."""
        used = _USE.findall(sql, 0, MAX_SEARCHED_CHARACTERS)
        if used:
            quoted_name, bare_name = used[-1]
            self.defaults = (bare_name or quoted_name.replace("``", "`"),)
            self.forget()

    def commits_before(self, sql: str) -> bool:
        return bool(_COMMITS.match(sql))

    def is_rolled_back(self, error: BaseException) -> bool:
        return error.args[:1] == (_DEADLOCK,)

    def find_table(self, parts: tuple[str, ...]) -> Table | None:
        name = self.complete(parts)
        if len(name) != 2:
            return None
        rows, code = self._ask([_COLUMNS, _TRIGGERS_OR_VIEW], {"schema": name[0], "name": name[1]})
        if not rows:
            return None
        table = Table(tuple(rows[0][:2]), tuple(Column(*row[2:4]) for row in rows))
        if code and code[0][0] == "view":
            query = code[0][1]  # empty without the SHOW VIEW privilege
            self._stored_functions |= dict.fromkeys(map(str.lower, _STORED_FUNCTION.findall(query)), name[0])
            return table._replace(view_kind="VIEW", query=query or None)
        # A body's bare names mean the tables of its own database.
        bodies = tuple((verb, body) for verb, body in code if name[0] == self.defaults[0])
        generated = tuple((row[2], _expression(row[4])) for row in rows if row[4])
        return table._replace(trigger_bodies=bodies, generated=generated)

    def is_built_in(self, function: str) -> bool:
        return function.rpartition(".")[2].lower() not in self._stored_functions

    def keys_to(self, table: TableName) -> list[ForeignKey]:
        schema, name = self.complete(table.parts)
        with recorder.guarded("reading a database's keys"):
            rows = self._ask([_KEYS], (schema, schema, schema, name))[0] if self.checks_keys else []
            return [ForeignKey((schema, child), *rest) for child, *rest in rows]
        return []

    def routine(self, name: TableName) -> str | None:
        routine = f"PROCEDURE {backticked(*self.complete(name.parts))}"
        if schema := self._stored_functions.get(name.parts[-1].lower()):
            routine = f"FUNCTION {backticked(*(schema, *name.parts)[-2:])}"
        with suppress(Exception):  # the user may run a routine that they may not read
            return self._ask([f"SHOW CREATE {routine}"])[0][0][2] or None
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


def _expression(listed: str) -> str:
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
