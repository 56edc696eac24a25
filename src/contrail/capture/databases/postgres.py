"""Ask PostgreSQL, on the user's own connection, how it resolves names and what a transaction has touched.

Only that connection sees its temporary and uncommitted tables, its search path and its locks. A question comes after a
statement of the user's, so it never opens a transaction. Inside one it runs under a savepoint, so that its failure
aborts nothing. Other servers speak PostgreSQL's protocol and have no savepoints, so each server is tried first, in a
transaction of our own.
"""

import json
import re
import sys
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from contrail.capture import greenlets, locations, recorder
from contrail.capture.databases.base import (
    BLANKS,
    CATALOG_SECONDS,
    GIVE_UP_SECONDS,
    LOST_TRANSACTION,
    Database,
    ForeignKey,
    Harm,
    Table,
    Touched,
    ViewKind,
    network_namespace,
    quoted,
)
from contrail.capture.databases.unfollowed import note_reach
from contrail.model.gaps import ANYWHERE
from contrail.model.lineage import Column, DatasetId, FileId
from contrail.sql.types import TableName

IDLE, ACTIVE, IN_TRANSACTION, IN_ERROR, UNKNOWN = range(5)
"""libpq's transaction states."""

_OLDEST_VERSION = 12
LABEL = " /* contrail */"
"""Tells our statements from the task's in the server's log. It comes last, as drivers look at the first word."""
_TIME_LIMIT = f"SET LOCAL statement_timeout = '{CATALOG_SECONDS}s'"
_WITHOUT_SNAPSHOT = "BEGIN|START|COMMIT|END|ROLLBACK|ABORT|SAVEPOINT|RELEASE|LOCK|SET|RESET|SHOW|LISTEN|UNLISTEN|NOTIFY"
_STATEMENT_WITHOUT_SNAPSHOT = re.compile(rf"{BLANKS}(?:(?:{_WITHOUT_SNAPSHOT})\b[^;]*)?(?:;|\Z)", re.IGNORECASE)
_TRIGGER_VERBS = {4: ("insert", "copy", "merge"), 8: ("delete", "merge"), 16: ("update", "merge"), 32: ("truncate",)}
_INSERT, _UPDATE, _INSTEAD_OF = 4, 16, 64
_KEY_RULES = {"a": "NO ACTION", "r": "RESTRICT", "c": "CASCADE", "n": "SET NULL", "d": "SET DEFAULT"}
_BEHIND_WRAPPERS = {"postgres_fdw": ["postgres://", "redshift://"], "mysql_fdw": ["mysql://"]}
"""Any other may reach anything: even `file_fdw` can run a program."""
_VIEW_KINDS: dict[str, ViewKind] = {"v": "VIEW", "m": "MATERIALIZED_VIEW"}

_TABLE = """
SELECT pg_catalog.json_build_array(pg_catalog.current_schema(), (
    SELECT pg_catalog.json_build_array(n.nspname, c.relname, c.relpersistence = 't',
        c.relhasrules AND EXISTS (SELECT FROM pg_catalog.pg_rewrite WHERE ev_class = c.oid AND ev_type <> '1'),
        (SELECT pg_catalog.json_agg(
            pg_catalog.json_build_array(attname, pg_catalog.format_type(atttypid, atttypmod)) ORDER BY attnum)
         FROM pg_catalog.pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped),
        (SELECT pg_catalog.jsonb_agg(DISTINCT pg_catalog.jsonb_build_array(
            tgfoid::pg_catalog.regproc::text, tgtype, tgdeferrable))
         FROM pg_catalog.pg_trigger WHERE tgenabled <> 'D'
         AND tgrelid IN (SELECT c.oid UNION ALL SELECT inhrelid FROM pg_catalog.pg_inherits WHERE inhparent = c.oid)
         AND (NOT tgisinternal OR tgfoid::pg_catalog.regproc::text ~ 'RI_FKey_(cascade|set)')),
        c.relkind, CASE WHEN c.relkind IN ('v', 'm') AND c.oid >= 16384 THEN pg_catalog.pg_get_viewdef(c.oid) END,
        (SELECT pg_catalog.json_agg(pg_catalog.json_build_array(attname, pg_catalog.pg_get_expr(adbin, adrelid)))
         FROM pg_catalog.pg_attrdef JOIN pg_catalog.pg_attribute ON attrelid = adrelid AND attnum = adnum
         WHERE adrelid = c.oid AND attgenerated <> ''),
        (SELECT pg_catalog.json_agg(
            (SELECT pg_catalog.json_build_array(
                (SELECT nspname FROM pg_catalog.pg_namespace WHERE oid = relnamespace), relname)
             FROM pg_catalog.pg_class WHERE oid = inhparent))
         FROM pg_catalog.pg_inherits WHERE inhrelid = c.oid),
        c.relhassubclass,
        (SELECT fdwname FROM pg_catalog.pg_foreign_table JOIN pg_catalog.pg_foreign_server s ON s.oid = ftserver
         JOIN pg_catalog.pg_foreign_data_wrapper w ON w.oid = s.srvfdw
         WHERE ftrelid = c.oid OR ftrelid IN (SELECT inhrelid FROM pg_catalog.pg_inherits WHERE inhparent = c.oid)
         LIMIT 1),
        (SELECT pg_catalog.json_agg(p.oid::pg_catalog.regproc::text)
         FROM (SELECT tableoid, oid FROM pg_catalog.pg_attrdef WHERE adrelid = c.oid
               UNION ALL SELECT tableoid, oid FROM pg_catalog.pg_constraint WHERE conrelid = c.oid) default_or_check
         JOIN pg_catalog.pg_depend d ON d.classid = default_or_check.tableoid AND d.objid = default_or_check.oid
         JOIN pg_catalog.pg_proc p ON p.tableoid = d.refclassid AND p.oid = d.refobjid
         JOIN pg_catalog.pg_language l ON l.oid = p.prolang
         WHERE p.provolatile <> 'i' AND l.lanname NOT IN ('c', 'internal')),
        (SELECT pg_catalog.json_agg(pg_catalog.pg_get_expr(condition, polrelid))
         FROM pg_catalog.pg_policy, LATERAL (VALUES (polqual), (polwithcheck)) conditions (condition)
         WHERE polrelid = c.oid AND condition IS NOT NULL AND pg_catalog.row_security_active(c.oid)))
    FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
    WHERE c.oid = pg_catalog.to_regclass({name})))
"""
# A table's row type is made with it. So where another transaction made it a partition, it began as a table of its own.
_ATTACHED = """
SELECT pg_catalog.json_agg(pg_catalog.json_build_array(nspname, relname)) FROM (
    SELECT n.nspname, c.relname FROM pg_catalog.pg_inherits i
    JOIN pg_catalog.pg_class c ON c.oid = i.inhrelid JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
    JOIN pg_catalog.pg_type row_type ON row_type.oid = c.reltype
    WHERE i.inhparent = pg_catalog.to_regclass({name}) AND NOT row_type.xmin = i.xmin
    ORDER BY c.oid DESC LIMIT 20) newest
"""
_KEYS = """
SELECT pg_catalog.json_agg(pg_catalog.json_build_array(
    n.nspname, c.relname, own.attname, referred.attname, k.confupdtype, k.confdeltype))
FROM pg_catalog.pg_constraint k CROSS JOIN pg_catalog.generate_subscripts(k.conkey, 1) place
JOIN pg_catalog.pg_class c ON c.oid = k.conrelid JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
JOIN pg_catalog.pg_attribute own ON own.attrelid = k.conrelid AND own.attnum = k.conkey[place]
JOIN pg_catalog.pg_attribute referred ON referred.attrelid = k.confrelid AND referred.attnum = k.confkey[place]
WHERE k.confrelid = pg_catalog.to_regclass({name}) AND (k.conparentid = 0 OR NOT c.relispartition)
"""
_ROUTINES = """
SELECT pg_catalog.json_agg(CASE WHEN n.nspname <> 'pg_catalog' AND l.lanname NOT IN ('c', 'internal')
    THEN pg_catalog.pg_get_functiondef(p.oid) END)
FROM pg_catalog.pg_proc p
JOIN pg_catalog.pg_namespace n ON n.oid = p.pronamespace JOIN pg_catalog.pg_language l ON l.oid = p.prolang
WHERE p.proname = {name}::name AND {visible}
"""
# An exclusive lock is a write only where this transaction changed the table, since LOCK TABLE takes one too.
# A write through a view locks the table behind it as well. The check of a key locks a table as FOR UPDATE does.
_LOCKS = """
WITH held AS (
    SELECT relation, mode FROM pg_catalog.pg_locks
    WHERE pid = pg_catalog.pg_backend_pid() AND locktype = 'relation' AND relation >= 16384
)
SELECT pg_catalog.json_agg(pg_catalog.json_build_array(
    n.nspname, c.relname, held.mode NOT IN ('AccessShareLock', 'RowShareLock'), root_n.nspname, root.relname,
    c.relkind IN ('v', 'm', 'p', 'f') OR EXISTS (SELECT FROM pg_catalog.pg_inherits WHERE inhrelid = c.oid)
        OR EXISTS (SELECT FROM pg_catalog.pg_attribute WHERE attrelid = c.oid AND attgenerated <> ''),
    EXISTS (SELECT FROM pg_catalog.pg_depend d JOIN pg_catalog.pg_rewrite r ON r.oid = d.objid
            WHERE d.classid = 'pg_catalog.pg_rewrite'::pg_catalog.regclass AND d.refobjid = c.oid AND r.ev_type = '1'
            AND r.ev_class <> c.oid AND r.ev_class IN (SELECT relation FROM held WHERE mode = 'AccessShareLock'))
    OR held.mode = 'RowShareLock' AND c.oid NOT IN (SELECT relation FROM held WHERE mode = 'AccessShareLock')
        AND EXISTS (SELECT FROM pg_catalog.pg_constraint WHERE contype = 'f' AND c.oid IN (conrelid, confrelid))))
FROM held JOIN pg_catalog.pg_class c ON c.oid = held.relation JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
LEFT JOIN pg_catalog.pg_class root ON c.relispartition AND root.oid = pg_catalog.pg_partition_root(c.oid)
LEFT JOIN pg_catalog.pg_namespace root_n ON root_n.oid = root.relnamespace
WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND c.relpersistence <> 't' AND (
    held.mode IN ('AccessShareLock', 'RowShareLock') OR held.mode = 'RowExclusiveLock' AND c.relkind <> 'v'
    OR held.mode = 'AccessExclusiveLock' AND pg_catalog.age(c.xmin) <= 0)
"""


class Link(ABC):
    """A driver's connection, without the driver's bookkeeping."""

    def __init__(self, connection: Any, error_class: str) -> None:
        """`error_class` is what the driver raises for a failed transaction, as `module:name`."""
        self.connection: Callable[[], Any] = weakref.ref(connection)
        self._error_class = error_class

    @abstractmethod
    def status(self) -> int: ...

    @abstractmethod
    def run(self, commands: str, query: str | None = None) -> str | None:
        """Run commands and then, in the same transaction, a query whose one value is returned."""

    def error(self, message: str) -> Exception:
        module, _, name = self._error_class.partition(":")
        error: Exception = getattr(sys.modules[module], name)(message)
        return error


_has_savepoints: dict[tuple[str, str], bool] = {}
"""What this process has found of each server and database that it has tried."""


class OnLink(Database):
    """A database behind one of PostgreSQL's drivers, which tells the state of its transaction."""

    link: Link

    def is_idle(self) -> bool:
        return self.link.status() != ACTIVE

    def is_aborted(self, error: BaseException | None = None) -> bool:
        return self.link.status() in (IN_ERROR, UNKNOWN)

    def has_committed(self) -> bool:
        return self.link.status() == IDLE


class Postgres(OnLink):
    asks_each_time = True
    names_columns_by_expression = False

    def __init__(self, link: Link, host: str | None, port: int | str, database: str, version: str) -> None:
        """`version` is as the server states it, such as `15.4 (Debian)`."""
        namespace = network_namespace("postgres", host, port)
        super().__init__(namespace, namespace.partition(":")[0], (database, "public"))
        self.link = link
        self._database = database
        self._is_local = namespace.startswith(("postgres://localhost:", "postgres://127.0.0.1:"))
        # Redshift and other look-alikes claim old versions, and have no savepoints.
        self._answers = int("0" + re.split(r"\D", version)[0]) >= _OLDEST_VERSION
        self.has_catalog = self._answers
        self._server = (namespace, database)
        self._has_snapshot = False
        """A transaction may set its isolation level and take locks before its first query fixes what it sees.
        That first query must not be ours."""

    def is_untried(self) -> bool:
        return self._answers and self._server not in _has_savepoints and self.link.status() == IDLE

    def prepare(self) -> None:
        """Find out whether a question leaves a transaction as it was."""
        if not self.is_untried():
            return
        try:
            with suppress(Exception):
                self._run("BEGIN")
                self._under_savepoint(_as_hex(_TABLE.format(name=_text("pg_class"))))
            works = self.link.status() == IN_TRANSACTION and self.harm is None
        finally:
            self.harm = None
            self._undo("ROLLBACK")
        if self.link.status() == IDLE:  # a lost connection says nothing about the server
            _has_savepoints[self._server] = works

    def ran(self, sql: str) -> None:
        self._has_snapshot = self.link.status() != IDLE and (self._has_snapshot or _takes_snapshot(sql))

    def transaction_ended(self) -> None:
        self._has_snapshot = False

    def find_table(self, parts: tuple[str, ...]) -> Table | None:
        written = ".".join(map(quoted, parts[-2:]))
        current_schema, found = self._ask(_TABLE.format(name=_text(written))) or (None, None)
        self.defaults = (self._database, current_schema or self.defaults[1])
        if not found:
            return None
        schema, name, temporary, has_rules, columns, triggers, kind, query, generated, parents = found[:10]
        has_children, wrapper, row_functions, policies = found[10:]
        triggers = triggers or ()
        fired = [("" if "RI_FKey" in function else function, _verbs(events)) for function, events, _ in triggers]
        # The functions of defaults and checks run for each row, as a trigger's does.
        fired += [(function, _verbs(_INSERT | _UPDATE)) for function in row_functions or ()]
        if has_rules:
            fired.append(("", frozenset({"insert", "update", "delete"})))
        full_name = (self._database, "pg_temp" if temporary else schema, name)
        return Table(
            full_name,
            tuple(Column(*column) for column in columns or ()),
            temporary,
            tuple(fired),
            view_kind=_VIEW_KINDS.get(kind),
            query=query,
            generated=tuple(map(tuple, generated or ())),
            parents=tuple((self._database, *parent) for parent in parents or ()),
            has_children=has_children,
            has_rules=has_rules,
            policies=tuple(policies or ()),
            instead_of=frozenset().union(*(_verbs(events) for _, events, _ in triggers if events & _INSTEAD_OF)),
            has_deferred_triggers=any(is_deferrable for _, _, is_deferrable in triggers),
            gap=wrapper and self.gap("used a foreign table", also_reaches=_BEHIND_WRAPPERS.get(wrapper, [ANYWHERE])),
        )

    def attached_to(self, table: Table) -> list[TableName]:
        written = ".".join(map(quoted, table.parts[-2:]))
        children = self._ask(_ATTACHED.format(name=_text(written))) or ()
        return [TableName((self._database, *child)) for child in children]

    def keys_to(self, table: TableName) -> list[ForeignKey]:
        described = self.tables[table]
        if all(function for function, _ in described.triggers):  # a key that cascades has none
            return []
        written = ".".join(map(quoted, described.parts[-2:]))
        rows = self._ask(_KEYS.format(name=_text(written))) or ()
        return [
            ForeignKey((self._database, schema, name), column, refers_to, _KEY_RULES[on_update], _KEY_RULES[on_delete])
            for schema, name, column, refers_to, on_update, on_delete in rows
        ]

    def routine(self, name: TableName) -> str | None:
        definitions = [definition for definition in self._definitions(name.parts) if definition]
        for definition in definitions:
            note_reach(definition, self)
        self.routine_sources.update(definitions)
        return definitions[0] if len(definitions) == 1 else None

    def is_built_in(self, function: str) -> bool:
        definitions = self._definitions(tuple(function.split(".")))
        return bool(definitions) and not any(definitions)

    def _definitions(self, parts: tuple[str, ...]) -> list[str | None]:
        """The source of each overload; None for one that is built in or compiled."""
        visible = f"n.nspname = {_text(parts[-2])}" if len(parts) > 1 else "pg_catalog.pg_function_is_visible(p.oid)"
        return self._ask(_ROUTINES.format(name=_text(parts[-1]), visible=visible)) or []

    def touched(self) -> Touched | None:
        if not self._may_ask_in_transaction():
            return None
        touched = Touched(set(), set(), set(), {}, {})
        for schema, name, written, root_schema, root, is_defined, behind_view in self._ask(_LOCKS) or ():
            table = DatasetId(self.namespace, f"{self._database}.{schema}.{name}")
            (touched.writes if written else touched.reads).add(table)
            if is_defined:
                touched.defined[table] = TableName((self._database, schema, name))
            if behind_view:
                touched.behind_views.add(table)
            if root:
                touched.parents[table] = DatasetId(self.namespace, f"{self._database}.{root_schema}.{root}")
        return touched

    def file_dataset(self, location: str) -> DatasetId | None:
        if self._is_local or "://" in location:
            return locations.locate(location)
        return FileId(f"file://{self.namespace.partition('://')[2].rpartition(':')[0]}", location)

    def _ask(self, query: str) -> Any:
        if self._answers and self.link.status() == IDLE:
            answer = self._run(_TIME_LIMIT, _as_hex(query))
        elif self._has_snapshot and self._may_ask_in_transaction():
            answer = self._under_savepoint(_as_hex(query))
        else:
            return None
        return json.loads(bytes.fromhex(answer)) if answer else None

    def _may_ask_in_transaction(self) -> bool:
        if not self._answers or self.harm or self.link.status() != IN_TRANSACTION:
            return False
        if _has_savepoints.get(self._server):
            return True
        if recorder.current:
            reason = "used a database that cannot safely be asked about its tables inside a transaction"
            recorder.current.add(self.gap(reason))
        return False

    def _under_savepoint(self, query: str) -> str | None:
        try:
            self._run("SAVEPOINT contrail")
        except Exception as error:
            self._note_harm(error)
            raise
        try:
            return self._run(_TIME_LIMIT, query)
        finally:
            failure = self._undo("ROLLBACK TO SAVEPOINT contrail; RELEASE SAVEPOINT contrail")
            if failure:
                self._note_harm(failure)

    def _undo(self, commands: str) -> Exception | None:
        """The task's own time-out or cancellation may hit these commands, so they get a second try."""
        with suppress(Exception):
            self._run(commands)
            return None
        try:
            self._run(commands)
        except Exception as error:
            return error
        return None

    def _run(self, commands: str, query: str | None = None) -> str | None:
        run = partial(self.link.run, commands + LABEL, query and query + LABEL)
        return greenlets.uninterrupted(GIVE_UP_SECONDS, run)

    def _note_harm(self, cause: Exception) -> None:
        is_over = self.link.status() in (IDLE, UNKNOWN)
        if is_over or self.is_aborted(cause):
            self.harm = Harm(self.link.error(LOST_TRANSACTION), at_commit=not is_over)


def _verbs(trigger_type: int) -> frozenset[str]:
    return frozenset(verb for bit, verbs in _TRIGGER_VERBS.items() if trigger_type & bit for verb in verbs)


def _takes_snapshot(sql: str) -> bool:
    position = 0
    while position < len(sql):
        statement = _STATEMENT_WITHOUT_SNAPSHOT.match(sql, position)
        if statement is None:
            return True
        position = statement.end()
    return False


def _as_hex(query: str) -> str:
    """Hexadecimal text reads the same in every client encoding, and under any type loader of the user's."""
    return f"SELECT pg_catalog.encode(pg_catalog.convert_to(({query})::text, 'UTF8'), 'hex')"


def _text(value: str) -> str:
    """A SQL expression for any text, which needs no quoting rules."""
    return f"pg_catalog.convert_from(pg_catalog.decode('{value.encode().hex()}', 'hex'), 'UTF8')"
