"""A remote database whose catalog can be asked, but where each question costs money and time.

No question goes through the task's session, so none can change it or end its transaction. All the tables of a text
are asked about at once, and each answer serves every connection of the task until a statement changes that table.

A subclass gives `describe`. `sql_catalog.py` has the one for catalogs that are read with SQL.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

import contrail.sql
from contrail.capture import recorder
from contrail.capture.databases.base import BLANKS, GIVE_UP_SECONDS, MAX_CATALOG_FAILURES, Table
from contrail.capture.databases.effects import nodes_of
from contrail.capture.databases.remote import Remote
from contrail.capture.recording import Budget
from contrail.model.gaps import ANYWHERE
from contrail.model.systems import System
from contrail.sql.types import Statement, TableName
from contrail.support import time_limit

UNDESCRIBED = "used a table or a view that its database did not describe"
MAX_NAMES_PER_QUESTION = 200

_MAY_CHANGE_NAMES = re.compile(
    rf"(?:\A|;|\n){BLANKS}(?:USE|SET\s+(?![\w.\"`\[\]]+\s*=)|SET\s+search_path|RESET)\b"
    r"|\b(?:CREATE|ALTER|DROP|RENAME|EXCHANGE|REPLACE\s+TABLE|BEGIN)\b|(?<!INSERT\s)(?<!MERGE\s)\bINTO\b",
    re.IGNORECASE,
)

Name = tuple[str, ...]
T = TypeVar("T")


@dataclass
class Answers:
    """What one task has heard from one server."""

    tables: dict[Name, Table | None] = field(default_factory=dict)
    others: dict[object, object] = field(default_factory=dict)
    budget: Budget = field(default_factory=Budget)
    failures: int = 0


class Warehouse(Remote):
    seen_at_driver = True
    has_catalog = True
    views_search_their_schema = True

    def __init__(self, system: System, namespace: str, database: str | None, schema: str | None) -> None:
        super().__init__(system, namespace, database, schema)
        self._scout: contrail.sql.Session | None = None
        """Reads texts without a catalog, to learn which tables to ask about. It also follows USE."""
        self._unscouted: str | None = None
        self._wanted: list[Name] = []
        self._unread_views: list[Table] = []
        self._made: set[Name] = set()
        """Those that this connection has defined, so that analysis knows them without the catalog."""
        self._unseen: set[Name] = set()
        """Temporary tables, and those that an open transaction has changed. Another session sees them wrongly."""
        self._temporary: set[Name] = set()

    def describe(self, names: Sequence[Name]) -> Iterable[Table]:
        """Ask about full names that are all in one database. It may leave out some, give others too, or raise.

        It runs unrecorded in a thread of its own, and must not use the task's session.
        """
        raise NotImplementedError

    def full_names(self, parts: Name) -> list[Name]:
        """What a name may mean, in the order that the database tries."""
        return [self.complete(each.parts) for each in self._session().candidates(TableName(parts))]

    def asked(self, question: Callable[[], T]) -> T | None:
        """The answer, or None if there is no time left or the question fails."""
        answers = self.answers()
        if recorder.current is None or answers.failures >= MAX_CATALOG_FAILURES or answers.budget.is_spent():
            return None
        with answers.budget.spending(), recorder.current.budget.not_spending():
            try:
                return time_limit.within(GIVE_UP_SECONDS, question)
            except TimeoutError:
                answers.failures = MAX_CATALOG_FAILURES
            except Exception as error:
                recorder.log.debug("A catalog question to %s raised %s", self.namespace, type(error).__name__)
                answers.failures += 1
        return None

    def answers(self) -> Answers:
        by_server = recorder.current.catalog_answers if recorder.current else {}
        if self.namespace not in by_server:
            by_server[self.namespace] = Answers()
        found: Answers = by_server[self.namespace]
        return found

    def ran(self, sql: str) -> None:
        self._wanted = []
        self._unscouted = sql
        if not self.in_transaction:
            self.transaction_ended()
        if _MAY_CHANGE_NAMES.search(sql):
            self._scout_ahead()

    def transaction_ended(self) -> None:
        for name in self._unseen - self._temporary:
            self.answers().tables.pop(name, None)  # another connection may have asked meanwhile
        self._unseen = set(self._temporary)

    def find_table(self, parts: Name) -> Table | None:
        known = self.answers().tables
        candidates = self.full_names(parts)
        for name in candidates:
            if name in self._unseen:
                return None
            if name not in known:
                self._ask_about(candidates)
            if known.get(name):
                return known[name]
        return None

    def was_not_described(self, name: TableName) -> None:
        if recorder.current is None:
            return
        if self._is_linked(name.parts):
            recorder.current.add(self.gap("used a table through a link to another server", also_reaches=[ANYWHERE]))
        elif self._made.isdisjoint(self.full_names(name.parts)):
            recorder.current.add(self.gap(UNDESCRIBED))

    def _is_linked(self, parts: Name) -> bool:
        """As in `server.shop.dbo.orders` and `orders@server`."""
        return len(parts) > len(self.defaults) + 1 or "@" in parts[-1][1:]

    def is_built_in(self, function: str) -> bool:
        return "." not in function

    def _session(self) -> "contrail.sql.Session":
        if self._scout is None:
            self._scout = contrail.sql.Session(self.dialect, executed=True)
        return self._scout

    def _scout_ahead(self) -> None:
        sql, self._unscouted = self._unscouted, None
        if sql is None or recorder.current is None or recorder.current.budget.is_spent():
            return
        with recorder.current.budget.spending():
            statements = self._session().read(sql)
        is_open = self.in_transaction
        for statement in statements:
            if statement.kind in ("begin", "commit", "rollback"):
                is_open = statement.kind == "begin"
            if statement.kind in ("commit", "rollback"):
                self.transaction_ended()
            self._note_changes(statement, is_pending=is_open and self.has_transactions and not self.ddl_commits)
            for table in _tables_of(statement):
                self._wanted += self.full_names(table.parts)

    def _note_changes(self, statement: Statement, *, is_pending: bool) -> None:
        step = statement.step
        dropped = {node for node, change in step.lifecycle.items() if change == "DROP"}
        changed = {node for node, change in step.lifecycle.items() if change in ("CREATE", "ALTER")} | dropped
        changed |= {*statement.defines, *step.renames, *step.renames.values()}
        changed |= {change.table for change in statement.column_changes}
        for table in _tables_of(statement) & changed:
            name = self.full_names(table.parts)[0]
            if table in step.temporary:
                self._note_temporary(name, is_dropped=table in dropped)
                continue
            self.answers().tables.pop(name, None)
            self._made.add(name)
            self.forget()
            if is_pending:
                self._unseen.add(name)
            elif table in dropped or (table in step.renames and table not in step.renames.values()):
                self.answers().tables[name] = None

    def _note_temporary(self, name: Name, *, is_dropped: bool) -> None:
        if is_dropped:
            self._temporary.discard(name)
            self._unseen.discard(name)
        else:
            self._temporary.add(name)
            self._unseen.add(name)

    def _ask_about(self, needed: list[Name]) -> None:
        """Together with all else that the text, and the views that were just described, are going to need."""
        self._scout_ahead()
        known = self.answers().tables
        wanted, self._wanted = [*needed, *self._wanted, *self._behind_views()], []
        by_database: dict[Name, list[Name]] = {}
        for name in dict.fromkeys(wanted):
            if name not in known and name not in self._unseen:
                by_database.setdefault(name[:-2], []).append(name)
        for names in by_database.values():
            self._ask_in_one_database(names[:MAX_NAMES_PER_QUESTION])

    def _ask_in_one_database(self, names: list[Name]) -> None:
        known = self.answers().tables
        known.update(dict.fromkeys(names))
        whole_names = [name for name in names if len(name) > len(self.defaults) and not self._is_linked(name)]
        if not whole_names:
            return
        tables = self.asked(lambda: list(self.describe(whole_names))) or []
        exact = {table.parts: table for table in tables}
        in_any_case = {_lower(table.parts): table for table in tables}
        for name in names:
            table = known[name] = exact.get(name) or in_any_case.get(_lower(name))
            if table:
                known[table.parts] = table
            if table and table.query:
                self._unread_views.append(table)

    def _behind_views(self) -> list[Name]:
        views, self._unread_views = self._unread_views, []
        names = []
        for view in views:
            for statement in contrail.sql.Session(self.dialect).read(view.query or ""):
                sources = _tables_of(statement) & statement.step.reads
                names += [(*view.parts[: -len(source.parts)], *source.parts) for source in sources]
        return names


def _tables_of(statement: Statement) -> set[TableName]:
    return {node for node in nodes_of(statement) if isinstance(node, TableName)}


def _lower(name: Name) -> Name:
    return tuple(part.lower() for part in name)
