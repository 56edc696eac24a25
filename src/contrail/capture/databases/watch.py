"""Follow one connection: a probe tells what the driver did, and the recording hears of what took effect."""

import os
import re
import threading
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from contrail.capture import recorder, reports
from contrail.capture.databases import fills, two_phase
from contrail.capture.databases.base import BLANKS, Database, Touched
from contrail.capture.databases.concealing import conceal
from contrail.capture.databases.effects import CONTROL, Effect, Plan, only_reads
from contrail.capture.databases.handing_over import hand_over
from contrail.capture.databases.plan_cache import MAX_CACHED_CHARACTERS
from contrail.capture.databases.planner import Planner
from contrail.capture.databases.scripts import without_repeats
from contrail.capture.databases.transaction import Entry, Transaction, report, report_rows
from contrail.capture.databases.unfollowed import note_reach
from contrail.capture.frames import results
from contrail.capture.recording import Recording
from contrail.capture.weak_map import WeakMap
from contrail.model.lineage import FileId, Step

MAX_LOCK_CHECKS = 20
"""How often the locks are read after a statement that may hide work. They are read once more before a commit."""
MAX_REPEATS = 1_000
MAX_BACKLOG = 10_000
MAX_EARLIER_STATEMENTS = 100
CUT_OFF = "a statement was cut off, and may have taken effect"
FAILED_SCRIPT = "a SQL script failed part of the way through"
NO_CATALOG = "used a database that was not asked about its views, routines and triggers"
FAILED_WITHOUT_ROLLBACK = "a statement failed on a table without transactions, and may have left some rows"
FAILED_PROCEDURE = "a procedure failed, and may have committed part of its work"

_CALL = re.compile(r"\s*(?:CALL|DO)\b", re.IGNORECASE)
_ROLLBACK = re.compile(rf"{BLANKS}(?:ROLLBACK|ABORT)\b", re.IGNORECASE)
_CHANGES_SESSION = re.compile(
    rf"{BLANKS}(?:USE|SET|ALTER\s+SESSION|CREATE\s+(?:OR\s+REPLACE\s+)?TEMP\w*)\b[^;]*;?\s*", re.IGNORECASE
)
_CREATE_ROUTINE = re.compile(rf"{BLANKS}CREATE\s+(?:OR\s+REPLACE\s+)?(?:FUNCTION|PROCEDURE)\b", re.IGNORECASE)
_SCRIPT = re.compile(r";\s*\w")

_watches: WeakMap[None] = WeakMap()
"""Connections outlive recordings, so this belongs to the process."""

Rows = int | Callable[[], int] | None


class Exchange(NamedTuple):
    """What the calling code gives to one run of a text, and wants from it."""

    given: fills.Given | None = None
    taker: results.Taker | None = None

    def allows_repeats(self) -> bool:
        """Rows that are passed on may take one statement each, and all have the same lineage."""
        return self.taker is None and (self.given is None or self.given.cells is not None)


class Watch:
    """It holds no strong reference to its connection, which must close the moment that its user lets go of it."""

    def __init__(self, database: Database, opening_statements: Iterable[str] = ()) -> None:
        """`opening_statements` are those that the driver ran by itself when it connected."""
        self.database = database
        self.lock = threading.RLock()
        self._planner = Planner(database)
        self._transaction = Transaction()
        self._recording: Recording | None = None
        self.uncommitted: dict[str, Entry] = {}
        """The open transaction's statements that repeat. A probe may add to their rows itself, to save a call."""
        self._reported: dict[str, Entry] = {}
        """Those that repeat and have been committed."""
        self._backlog: list[Callable[[], None]] = []
        self._unchecked: Plan | None = None
        self._transactional = False
        self._earlier_statements = deque(opening_statements, maxlen=MAX_EARLIER_STATEMENTS)
        """Those from before the recording that may change what later ones mean, as a USE at the top of a DAG file."""
        _watches[self] = None
        if database.login:
            self._current_recording()

    def repeated(self, sql: object, rows: int, transactional: bool) -> bool:
        """Count a statement that has run before in this state, which spares a loop all other work."""
        if type(sql) is not str or self._recording is not recorder.current or self._recording is None:
            return False
        if not (transactional or self._transaction.begun):
            entry = None if self._transaction.writes else self._reported.get(sql)
            if entry:
                report_rows(entry.effect, rows, self._recording)
            return entry is not None
        entry = self.uncommitted.get(sql)
        if entry is None:
            if sql not in self._reported or self._backlog:
                return False
            entry = self.uncommitted[sql] = self._transaction.add_repeat(sql, self._reported[sql])
            self._transactional = transactional
        entry.add(rows)
        return True

    def executed(self, sql: str, rows: Rows, transactional: bool, parameters: object = None) -> None:
        """A text has run. `transactional` tells whether the driver holds its writes back until a commit."""
        if recorder.current is None and len(sql) <= MAX_CACHED_CHARACTERS and _CHANGES_SESSION.fullmatch(sql):
            self._earlier_statements.append(sql)
        if self.database.harm:  # in an aborted transaction, only a commit or a rollback succeeds
            self._after_harm(commits=not _ROLLBACK.match(sql))
        exchange = Exchange(fills.given.get(), results.taker.get())
        self._in_turn(partial(self._executed, sql, rows, transactional, parameters, exchange))

    def needs_the_database(self, sql: str) -> bool:
        """Whether `executed` may put questions to the database."""
        plan = self._planner.known(sql)
        return plan is None or plan.may_hide_work or self._recording is not recorder.current

    def failed(
        self, error: BaseException, sql: object = None, parameters: object = None, *, atomic: bool = True
    ) -> None:
        """A statement raised. Where a script is not `atomic`, the statements before that one may have taken effect."""
        if recording := recorder.active():
            with recorder.guarded("watching a failed statement"), self.lock:
                conceal(sql, parameters, recording)
                self._forget_repeats()
                if not self.database.is_idle():
                    self._backlog.append(self._transaction.abort)
                elif self.database.is_aborted(error) and (self._transaction.begun or self._transactional):
                    self._transaction.abort()
                elif self.database.has_committed() or self.database.is_rolled_back(error):
                    self._transaction.clear()
                    self.database.harm = None  # the task has heard that its transaction is over
                if _was_cut_off(error):
                    recording.add(self.database.gap(CUT_OFF))
                elif not atomic and isinstance(sql, str) and _SCRIPT.search(sql):
                    recording.add(self.database.gap(FAILED_SCRIPT))
                elif isinstance(sql, str) and _CALL.match(sql) and self.database.has_committed():
                    recording.add(self.database.gap(FAILED_PROCEDURE))
                elif isinstance(sql, str) and self.database.keeps_part_of(sql, error):
                    recording.add(self.database.gap(FAILED_WITHOUT_ROLLBACK))

    def missed(self, reason: str, also_reaches: Sequence[str] = ()) -> None:
        """The driver did something in this database that cannot be followed."""
        if recording := recorder.active():
            with recorder.guarded("marking a run"):
                recording.add(self.database.gap(reason, also_reaches=also_reaches))

    def before_commit(self) -> None:
        if self._unchecked or self._backlog:
            self._in_turn(self._check_locks_before_commit)

    def committed(self) -> None:
        self.control(Effect("commit"))

    def rolled_back(self) -> None:
        self.control(Effect("rollback"))

    def control(self, effect: Effect) -> None:
        """The driver began a transaction or handled a savepoint by itself."""
        if self.database.harm:
            self._after_harm(commits=effect.kind == "commit")
        self._in_turn(partial(self._control, effect))

    def prepared(self) -> None:
        """The first phase of a two-phase commit has succeeded."""
        self._after_harm(commits=True)
        self._in_turn(self._prepared)

    def finished_prepared(self, *, commits: bool) -> None:
        self._in_turn(partial(two_phase.finish, self.database, commits=commits))

    def _prepared(self, recording: Recording) -> None:
        two_phase.prepare(self.database, self._transaction, recording)
        self._transaction = Transaction()
        self._control(Effect("commit"), recording)  # of nothing, so that the connection is free for the next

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
        if recording := self._current_recording():
            self._catch_up(recording)
            self._forget_repeats()
            if self.database.has_committed():
                self._control(Effect("commit"), recording)

    def _current_recording(self) -> Recording | None:
        if recorder.current is not self._recording:  # a pooled connection outlives a task, and a fork inherits one
            self._recording = recorder.current
            self._transaction.clear()
            self._backlog.clear()
            self._forget_repeats()
            repeats = self._planner.begin(self._recording)
            self._reported = {} if self._earlier_statements else repeats
        return self._recording

    def _in_turn(self, action: Callable[[Recording], None]) -> None:
        if recorder.active() is None:
            return
        with recorder.guarded("watching SQL"), self.lock:
            if recording := self._current_recording():
                while self._earlier_statements:
                    sql = self._earlier_statements.popleft()
                    self._backlog.append(partial(self._executed, sql, None, False, None, Exchange(), recording))
                self._backlog.append(partial(action, recording))
                if self.database.is_idle() or len(self._backlog) > MAX_BACKLOG:
                    self._catch_up(recording)
                else:
                    recording.waiting_watches.add(self)
        harm = self.database.harm
        if harm and not harm.at_commit:
            self._after_harm(commits=True)

    def _catch_up(self, recording: Recording) -> None:
        recording.waiting_watches.discard(self)
        waiting, self._backlog = self._backlog, []
        for action in waiting:
            action()

    def _executed(
        self, sql: str, count: Rows, transactional: bool, parameters: object, exchange: Exchange, recording: Recording
    ) -> None:
        if phase := two_phase.STATEMENT.match(sql):
            self._ran_phase((phase[1] or phase[2]).upper(), recording)
            return
        rows = count() if callable(count) else count
        self._transactional = transactional
        self.database.in_transaction = transactional or self._transaction.begun
        self.database.ran(sql)
        text = without_repeats(self.database.respelled(sql))
        known = self._planner.known(text)
        plan = known or self._analyse(text, parameters, recording)
        changes_names = plan.is_only_settings and (not known or self._planner.set_again(text))
        if not any(effect.kind == "rollback" for effect in plan.effects):
            self._commit_unless_open(recording)  # the driver may have committed before this statement

        touched = self._check_locks(plan, recording) if plan.may_hide_work else None
        entries: list[Entry | None] = []
        for effect in plan.effects:
            # Whether a routine's statement has run is settled when the locks are read.
            if not effect.nested or (self._unchecked is not plan and self._has_run(effect, touched)):
                entries.append(self._apply(self._with_lineages(effect, exchange.given), rows, transactional, recording))
        hand_over(sql, plan, entries, exchange.taker, recording)
        if touched:
            self._add_hidden(touched, recording)
        self._commit_unless_open(recording)

        if plan.effects and all(effect.kind in CONTROL for effect in plan.effects):
            return
        has_no_effect = not changes_names and (plan.is_only_settings or not plan.effects) and not plan.may_hide_work
        entry = Entry(Effect("set")) if has_no_effect else next(reversed(entries), None)
        # A query that ran before a new kind of write must be reported again, since it may now give other sources' rows.
        if entry is None or not (has_no_effect or _may_repeat(plan)) or (not known and entry.effect.step.writes):
            self._forget_repeats()
        elif known and len(sql) <= MAX_CACHED_CHARACTERS and exchange.allows_repeats() and not entry.effect.frames:
            repeats = self.uncommitted if transactional or self._transaction.begun else self._reported
            if len(repeats) < MAX_REPEATS:
                repeats[sql] = entry

    def _with_lineages(self, effect: Effect, given: fills.Given | None) -> Effect:
        found = {frame: self.database.lineage_of_frame(frame) for frame in effect.frames}
        if given:
            found |= {table: given.lineage_for(table, names) for table, names in effect.from_memory.items()}
        lineages = {dataset: lineage for dataset, lineage in found.items() if lineage}
        return replace(effect, lineages=lineages) if lineages else effect

    def _ran_phase(self, verb: str, recording: Recording) -> None:
        if verb == "PREPARE":
            self._prepared(recording)
        else:
            two_phase.finish(self.database, recording, commits=verb == "COMMIT")

    def _analyse(self, sql: str, parameters: object, recording: Recording) -> Plan:
        if self.database.seen_at_driver:
            recording.driver_dialects.add(self.database.dialect)
        conceal(sql, parameters, recording)
        plan = self._planner.analyse(sql, recording)
        if not _only_defines(sql, plan):
            note_reach(sql, self.database)
        if not self.database.has_catalog and any(effect.step.reads or effect.changed() for effect in plan.effects):
            recording.add(self.database.gap(NO_CATALOG))
        return plan

    def _forget_repeats(self) -> None:
        self.uncommitted.clear()
        self._reported.clear()
        self._reported = {}  # other connections may have the old one, and other settings

    def _commit_unless_open(self, recording: Recording) -> None:
        if not self._transactional and not self._transaction.begun:
            self._transaction.commit(recording)
            self.uncommitted.clear()

    def _apply(self, effect: Effect, rows: int | None, transactional: bool, recording: Recording) -> Entry | None:
        step = effect.step
        if effect.kind in CONTROL:
            self._control(effect, recording)
            return None
        self._transaction.reads |= step.reads
        entry = Entry(effect)
        writes_tables = any(not isinstance(node, FileId) for node in effect.changed())
        is_ddl = (effect.kind == "ddl" or step.lifecycle) and not step.temporary & {*step.writes, *step.lifecycle}
        if self.database.ddl_commits and is_ddl:
            self._control(Effect("commit"), recording)
        elif not step.writes.isdisjoint(self.database.without_rollback):
            entry.add(rows)
            report(entry, recording)
            if entry.fetched:
                entry.fetched.escape()
            return None  # it is reported already, so a repeat must not add to it
        elif writes_tables and (transactional or self._transaction.begun):
            # What was read counts even if the write is rolled back.
            recording.add(reports.Consulted(step.reads - effect.changed() - step.temporary - self._transaction.writes))
            entry = self._transaction.add(effect)
            entry.add(rows)
            return entry
        elif not step.writes and step.reads & self._transaction.writes:
            return self._transaction.add(effect)  # a read of uncommitted rows keeps its place behind their write
        entry.add(rows)
        report(entry, recording)
        return entry

    def _control(self, effect: Effect, recording: Recording) -> None:
        transaction = self._transaction
        if effect.kind == "commit" and not transaction.aborted and len(self._reported) < MAX_REPEATS:
            self._reported |= self.uncommitted
        self.uncommitted.clear()
        match effect.kind:
            case "begin":
                if self.database.ddl_commits:
                    transaction.commit(recording)
                transaction.begun = True
            case "commit":
                transaction.commit(recording)
            case "rollback":
                transaction.clear()
            case "savepoint":
                transaction.savepoint(effect.savepoint)
            case "release":
                transaction.release(effect.savepoint)
            case "rollback_to":
                transaction.roll_back_to(effect.savepoint)
        if effect.kind in ("commit", "rollback"):
            self._unchecked = None
            self.database.transaction_ended()
            if self._planner.end_transaction():
                self._forget_repeats()
        if effect.kind in ("rollback", "rollback_to") and self._planner.changed_names:
            self.forget()

    def _check_locks(self, plan: Plan, recording: Recording) -> Touched | None:
        """Ask the database what the statement touched. Without an answer, what analysis missed is a gap."""
        can_wait = not self.database.has_committed() and not recording.budget.is_spent()
        if plan.lock_checks >= MAX_LOCK_CHECKS and can_wait:
            self._unchecked = plan
            return None
        touched = None if plan.is_deferred else self._touched(recording)
        if touched is None:
            for reason in plan.gaps:
                recording.add(self.database.gap(f"ran SQL that could not be followed: {reason}"))
        else:
            plan.lock_checks += 1
        return touched

    def _check_locks_before_commit(self, recording: Recording) -> None:
        plan, self._unchecked = self._unchecked, None
        if plan and (touched := self._touched(recording)):
            self._add_hidden(touched, recording)
            for effect in plan.effects:
                if effect.nested and self._has_run(effect, touched):
                    self._apply(effect, None, True, recording)

    def _touched(self, recording: Recording) -> Touched | None:
        with recording.budget.spending():
            return None if recording.budget.is_spent() else self.database.touched()

    def _has_run(self, effect: Effect, touched: Touched | None) -> bool:
        """Whether a statement of a procedure's body ran. The locks show a branch that was not taken."""
        if touched is None:
            return True
        existing = {self.database.dataset(name) for name, table in self.database.tables.items() if not table.temporary}
        step = effect.step
        return step.writes & existing <= touched.writes and step.reads & existing <= touched.reads | touched.writes

    def _add_hidden(self, touched: Touched, recording: Recording) -> None:
        known_reads, known_writes = self._transaction.reads, self._transaction.writes
        writes = {touched.parents.get(table, table) for table in touched.writes - known_writes} - known_writes
        unexplained = touched.reads - touched.behind_views - touched.writes - known_reads - known_writes
        reads = {touched.parents.get(table, table) for table in unexplained} - known_reads - known_writes
        if reads or writes:
            defined_reads = {name for table, name in touched.defined.items() if table in reads}
            defined_writes = {name for table, name in touched.defined.items() if table in writes}
            self._planner.define(defined_reads, defined_writes, recording)
            self._apply(Effect("data", Step(reads=reads, writes=writes), rows="unknown"), None, True, recording)


def _was_cut_off(error: BaseException) -> bool:
    """Whether the task stopped waiting, as after a time-out or a cancellation, and not the database that refused."""
    causes = (error, error.__cause__ or error)
    return any(not isinstance(cause, Exception) or "Timeout" in type(cause).__name__ for cause in causes)


def _only_defines(sql: str, plan: Plan) -> bool:
    """Whether the text is one routine's definition, which does not run yet."""
    return len(plan.effects) == 1 and bool(_CREATE_ROUTINE.match(sql))


def _may_repeat(plan: Plan) -> bool:
    """Whether running it again can only add rows."""
    if len(plan.effects) != 1 or plan.may_hide_work:
        return False
    return plan.effects[0].kind == "data" and not plan.effects[0].step.lifecycle


def _settle_all(recording: Recording) -> None:
    for watch in _watches.owners():
        if watch.lock.acquire(blocking=False):  # a thread that the task left running must not hold up its end
            try:
                watch.settle()
            finally:
                watch.lock.release()
    two_phase.settle(recording)


recorder.settlers.append(_settle_all)


def forget_all_repeats() -> None:
    """Before statements whose values are traced, since a repeat is only counted."""
    for watch in _watches.owners():
        watch._forget_repeats()


def repeated_results() -> list[results.Fetched | None]:
    """Of the queries that are only counted when they run again."""
    repeats = [each for watch in _watches.owners() for each in (watch.uncommitted, watch._reported)]
    entries = [entry for each in repeats for entry in list(each.values())]
    return [entry.fetched for entry in entries if entry.effect.result or only_reads(entry.effect)]


def _renew_locks() -> None:
    """In a forked child, where a thread that held one is gone."""
    for watch in _watches.owners():
        watch.lock = threading.RLock()


os.register_at_fork(after_in_child=_renew_locks)
