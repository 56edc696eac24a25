"""Follow one connection: a probe tells what the driver did, and the ledger hears of what took effect."""

import re
import threading
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import islice

from contrail.capture import recorder
from contrail.capture.databases.base import BLANKS, Database, Touched
from contrail.capture.databases.plans import MAX_CACHED_CHARACTERS, Effect, Plan, Planner, budget
from contrail.capture.databases.transaction import Entry, Transaction, report, report_rows
from contrail.capture.ledger import Ledger
from contrail.capture.locations import FileId
from contrail.capture.weak_map import WeakMap
from contrail.model.lineage import Step

MAX_LOOKS = 20
"""How often a statement that may hide work is followed by a look at the locks. One more look comes before a commit."""
MAX_REPEATS = 1_000
MAX_BACKLOG = 10_000
FAILED_SCRIPT = "a SQL script failed part of the way through"

_STRING_LITERAL = re.compile(r"'([^']{4,200})'")
_CALL = re.compile(r"\s*(?:CALL|DO)\b", re.IGNORECASE)
_ROLLBACK = re.compile(rf"{BLANKS}(?:ROLLBACK|ABORT)\b", re.IGNORECASE)
_SCRIPT = re.compile(r";\s*\w")

driver_dialects: set[str] = set()
"""The dialects that probes have seen SQL in. A hook that reports such SQL would only repeat them."""

_watches: WeakMap[None] = WeakMap()
_behind: "set[Watch]" = set()
"""Keeps a watch with a backlog alive, should its connection go first."""

Rows = int | Callable[[], int] | None


class Watch:
    """It holds no strong reference to its connection, which must close the moment that its user lets go of it."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self.lock = threading.RLock()
        self._planner = Planner(database)
        self._transaction = Transaction()
        self._ledger: Ledger | None = None
        self.uncommitted: dict[str, Entry] = {}
        """The open transaction's statements that repeat. A probe may add to their rows itself, to save a call."""
        self._autocommitted: dict[str, Entry] = {}
        self._backlog: list[Callable[[], None]] = []
        self._unlooked: Plan | None = None
        self._transactional = False
        _watches[self] = None

    def repeated(self, sql: object, rows: int, transactional: bool) -> bool:
        """Count a statement that has run before in this state, which spares a loop all other work."""
        if type(sql) is not str or self._ledger is not recorder.ledger or self._ledger is None:
            return False
        if transactional or self._transaction.begun:
            if entry := self.uncommitted.get(sql):
                entry.add(rows)
        elif entry := self._autocommitted.get(sql):
            report_rows(entry.effect, rows, self._ledger)
        return entry is not None

    def executed(self, sql: str, rows: Rows, transactional: bool, parameters: object = None) -> None:
        """A text has run. `transactional` tells whether the driver holds its writes back until a commit."""
        if self.database.harm:  # in an aborted transaction, only a commit or a rollback succeeds
            self._after_harm(commits=not _ROLLBACK.match(sql))
        self._in_turn(partial(self._executed, sql, rows, transactional, parameters))

    def needs_the_database(self, sql: str) -> bool:
        """Whether `executed` may put questions to the database."""
        plan = self._planner.known(sql)
        return plan is None or plan.may_hide_work or self._ledger is not recorder.ledger

    def failed(
        self, error: BaseException, sql: object = None, parameters: object = None, *, atomic: bool = True
    ) -> None:
        """A statement raised. Where a script is not `atomic`, the statements before that one may have taken effect."""
        if ledger := recorder.active():
            with recorder.guarded("watching a failed statement"), self.lock:
                _conceal(sql, parameters, ledger)
                self._forget_repeats()
                if not self.database.is_idle():
                    self._backlog.append(self._transaction.abort)
                elif self.database.is_aborted(error) and (self._transaction.begun or self._transactional):
                    self._transaction.abort()
                elif self.database.has_committed():
                    self._transaction.clear()
                if not atomic and isinstance(sql, str) and _SCRIPT.search(sql):
                    ledger.gap(FAILED_SCRIPT)
                elif isinstance(sql, str) and _CALL.match(sql) and self.database.has_committed():
                    ledger.gap("a procedure failed, and may have committed part of its work")

    def before_commit(self) -> None:
        if self._unlooked or self._backlog:
            self._in_turn(self._look_again)

    def committed(self) -> None:
        self.control(Effect("commit"))

    def rolled_back(self) -> None:
        self.control(Effect("rollback"))

    def control(self, effect: Effect) -> None:
        """The driver began a transaction or handled a savepoint by itself."""
        if self.database.harm:
            self._after_harm(commits=effect.kind == "commit")
        self._in_turn(partial(self._control, effect))

    def _after_harm(self, *, commits: bool) -> None:
        """PostgreSQL answers the commit of an aborted transaction with a rollback, and with no error."""
        harm, self.database.harm = self.database.harm, None
        if harm and commits:
            self.rolled_back()
            raise harm.error

    def renamed_defaults(self, *defaults: str) -> None:
        self.database.defaults = defaults
        self._planner = Planner(self.database)
        self.forget()

    def forget(self) -> None:
        """A name may now mean something else."""
        self._planner.forget()
        self._forget_repeats()

    def settle(self) -> None:
        """Take in what waited for a busy connection, and a commit that the driver made without a word."""
        if ledger := self._current_ledger():
            self._catch_up()
            self._forget_repeats()
            if self.database.has_committed():
                self._control(Effect("commit"), ledger)

    def _current_ledger(self) -> Ledger | None:
        if recorder.ledger is not self._ledger:  # a pooled connection outlives a task, and a fork inherits one
            self._ledger = recorder.ledger
            self._transaction.clear()
            self._backlog.clear()
            self.forget()
        return self._ledger

    def _in_turn(self, action: Callable[[Ledger], None]) -> None:
        if recorder.active() is None:
            return
        with recorder.guarded("watching SQL"), self.lock:
            if ledger := self._current_ledger():
                self._backlog.append(partial(action, ledger))
                if self.database.is_idle() or len(self._backlog) > MAX_BACKLOG:
                    self._catch_up()
                else:
                    _behind.add(self)
        harm = self.database.harm
        if harm and not harm.at_commit:
            self._after_harm(commits=True)

    def _catch_up(self) -> None:
        _behind.discard(self)
        waiting, self._backlog = self._backlog, []
        for action in waiting:
            action()

    def _executed(self, sql: str, count: Rows, transactional: bool, parameters: object, ledger: Ledger) -> None:
        rows, self._transactional = count() if callable(count) else count, transactional
        self.database.ran(sql)
        known = self._planner.known(sql)
        if known is None:
            driver_dialects.update([self.database.dialect] if self.database.seen_at_driver else ())
            _conceal(sql, parameters, ledger)
        plan = known or self._planner.analyse(sql, ledger)
        if not any(effect.kind == "rollback" for effect in plan.effects):
            self._commit_unless_open(ledger)
        touched = self._look(plan, ledger) if plan.may_hide_work else None
        entries = [
            self._apply(effect, rows, transactional, ledger)
            for effect in plan.effects
            if not effect.nested or (self._unlooked is not plan and self._has_run(effect, touched))
        ]
        if touched:
            self._add_hidden(touched, ledger)
        self._commit_unless_open(ledger)

        entry = entries[0] if len(plan.effects) == 1 and not plan.may_hide_work else None
        if entry is None or entry.effect.step.lifecycle or entry.effect.kind != "data":
            self._forget_repeats()
        elif known and len(sql) <= MAX_CACHED_CHARACTERS:
            repeats = self.uncommitted if transactional or self._transaction.begun else self._autocommitted
            if len(repeats) < MAX_REPEATS:
                repeats[sql] = entry

    def _forget_repeats(self) -> None:
        self.uncommitted.clear()
        self._autocommitted.clear()

    def _commit_unless_open(self, ledger: Ledger) -> None:
        if not self._transactional and not self._transaction.begun:
            self._transaction.commit(ledger)
            self.uncommitted.clear()

    def _apply(self, effect: Effect, rows: int | None, transactional: bool, ledger: Ledger) -> Entry | None:
        step = effect.step
        if effect.kind in ("begin", "commit", "rollback", "savepoint", "rollback_to", "release"):
            self._control(effect, ledger)
            return None
        self._transaction.reads |= step.reads
        entry = Entry(effect)
        writes_tables = any(not isinstance(node, FileId) for node in effect.changed())
        is_ddl = (effect.kind == "ddl" or step.lifecycle) and not step.temporary & {*step.writes, *step.lifecycle}
        if self.database.ddl_commits and is_ddl:
            self._control(Effect("commit"), ledger)
        elif writes_tables and (transactional or self._transaction.begun):
            # What was read counts even if the write is rolled back.
            ledger.consulted(step.reads - effect.changed() - step.temporary - self._transaction.writes)
            entry = self._transaction.add(effect)
            entry.add(rows)
            return entry
        elif not step.writes and step.reads & self._transaction.writes:
            return self._transaction.add(effect)  # a read of uncommitted rows keeps its place behind their write
        entry.add(rows)
        report(entry, ledger)
        return entry

    def _control(self, effect: Effect, ledger: Ledger) -> None:
        transaction = self._transaction
        self._forget_repeats()
        if effect.kind in ("commit", "rollback"):
            self.database.transaction_ended()
        if effect.kind == "begin":
            if self.database.ddl_commits:
                transaction.commit(ledger)
            transaction.begun = True
        elif effect.kind == "commit":
            transaction.commit(ledger)
            self._unlooked = None
        elif effect.kind == "savepoint":
            transaction.savepoint(effect.savepoint)
        elif effect.kind == "release":
            transaction.release(effect.savepoint)
        else:
            if effect.kind == "rollback_to":
                transaction.roll_back_to(effect.savepoint)
            else:
                transaction.clear()
                self._unlooked = None
            if self._planner.changed_names:
                self._planner.forget()

    def _look(self, plan: Plan, ledger: Ledger) -> Touched | None:
        """Ask the database what the statement touched. Without an answer, what analysis missed is a gap."""
        if plan.looks >= MAX_LOOKS and not self.database.has_committed() and not budget.is_spent():
            self._unlooked = plan
            return None
        touched = self._touched()
        plan.looks += touched is not None
        for reason in plan.gaps if touched is None else ():
            ledger.gap(f"ran SQL that could not be followed: {reason}")
        return touched

    def _look_again(self, ledger: Ledger) -> None:
        plan, self._unlooked = self._unlooked, None
        if plan and (touched := self._touched()):
            self._add_hidden(touched, ledger)
            for effect in plan.effects:
                if effect.nested and self._has_run(effect, touched):
                    self._apply(effect, None, True, ledger)

    def _touched(self) -> Touched | None:
        with budget.spending():
            return None if budget.is_spent() else self.database.touched()

    def _has_run(self, effect: Effect, touched: Touched | None) -> bool:
        """Whether a statement of a procedure's body ran. The locks show a branch that was not taken."""
        if touched is None:
            return True
        existing = {self.database.dataset(name) for name, table in self.database.tables.items() if not table.temporary}
        step = effect.step
        return step.writes & existing <= touched.writes and step.reads & existing <= touched.reads | touched.writes

    def _add_hidden(self, touched: Touched, ledger: Ledger) -> None:
        known_reads, known_writes = self._transaction.reads, self._transaction.writes
        writes = {touched.parents.get(table, table) for table in touched.writes - known_writes} - known_writes
        unexplained = touched.reads - touched.behind_views - touched.writes - known_reads - known_writes
        reads = {touched.parents.get(table, table) for table in unexplained} - known_reads - known_writes
        if reads or writes:
            self._apply(Effect("data", Step(reads=reads, writes=writes), rows=None), None, True, ledger)


def settle_all() -> None:
    for watch in _watches.owners():
        if watch.lock.acquire(blocking=False):  # a thread that the task left running must not hold up its end
            try:
                watch.settle()
            finally:
                watch.lock.release()


def renew_locks() -> None:
    """In a forked child, where a thread that held one is gone."""
    for watch in _watches.owners():
        watch.lock = threading.RLock()


def _conceal(sql: object, parameters: object, ledger: Ledger) -> None:
    literals = islice(_STRING_LITERAL.finditer(sql), 200) if isinstance(sql, str) else ()
    ledger.conceal([*(match[1] for match in literals), *islice(_texts(parameters, depth=3), 500)])


def _texts(value: object, depth: int) -> Iterator[str]:
    if isinstance(value, str | int | float):
        yield str(value)[:200]
    elif isinstance(value, list | tuple | Mapping) and depth:
        for item in islice(value.values() if isinstance(value, Mapping) else value, 500):
            yield from _texts(item, depth - 1)
