"""Work out the plan of a text that has run: its own statements, and those of the routines and triggers behind them."""

import re
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import contrail.sql
from contrail.capture import reports, signals
from contrail.capture.databases.base import BLANKS, Database, Table, quoted
from contrail.capture.databases.definitions import Definitions
from contrail.capture.databases.effects import Effect, Plan, effect_of, nodes_of
from contrail.capture.databases.plan_cache import PlanCache, PlansBySettings, SharedPlans
from contrail.capture.databases.settings import Settings, has_no_bearing, is_only_settings
from contrail.capture.databases.transaction import Entry
from contrail.capture.databases.triggers import VERB, Triggers, read_changed_row, verbs_of
from contrail.capture.databases.unfollowed import gaps_on_other_servers
from contrail.capture.recording import Recording
from contrail.model.lineage import Step
from contrail.sql.types import Statement, TableName

MAX_UNINTERRUPTED_CHARACTERS = 10_000
"""The task's signal handlers wait for the analysis of a shorter text."""

_CREATE_TABLE = re.compile(rf"{BLANKS}CREATE\s+(?:OR\s+REPLACE\s+)?TABLE\b", re.IGNORECASE)
_IF_NOT_EXISTS = re.compile(r"\bIF\s+NOT\s+EXISTS\b", re.IGNORECASE)
_DROP_IF_EXISTS = re.compile(r"\bDROP\s+(?:\w+\s+){1,2}IF\s+EXISTS\b", re.IGNORECASE)
_REFRESH = re.compile(r"\bREFRESH\s+MATERIALIZED\b", re.IGNORECASE)
_ATTACH_PARTITION = re.compile(r"\bATTACH\s+PARTITION\b", re.IGNORECASE)
_TRUNCATE_CASCADE = re.compile(r"\bTRUNCATE\b[^;]{0,2000}\bCASCADE\b", re.IGNORECASE)
_NOT_FOLLOWED = re.compile(
    r"\b(?:(VACUUM)\s+(?:\w+\s+)?(INTO)|(ALTER)\s+(SCHEMA)\s+\S+\s+(RENAME)|(EXPORT|IMPORT)\s+(DATABASE))\b",
    re.IGNORECASE,
)
_PIVOT = re.compile(r"\bPIVOT(?:_WIDER)?[\s(]", re.IGNORECASE)
_KEY_SWITCH = re.compile(r"\b(?:PRAGMA|SET)\b[^;]{0,200}?\bforeign_key(?:s|_checks)\s*[=(]\s*'?([@\w]+)", re.IGNORECASE)


class Planner:
    """For one connection."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._session: contrail.sql.Session | None = None
        self._settings = Settings()
        self._plans = PlansBySettings()
        self._own_plans = PlanCache()
        """Those that rest on what this connection has learnt since its latest setting."""
        self._is_untouched = True
        """Whether it may still share its plans with other connections."""
        self._definitions = Definitions(database)
        self._built_in: dict[str, bool] = {}
        self.changed_names = False
        """Whether a statement has changed how names resolve, which a rollback may undo."""

    def begin(self, recording: Recording | None) -> dict[str, Entry]:
        """Returns the statements that earlier connections have repeated."""
        login = self._database.login
        if not (recording and login and self._is_untouched):
            self.forget()
            return {}
        self._is_untouched = False
        key = (self._database.namespace, login)
        if key not in recording.shared_plans:
            recording.shared_plans[key] = SharedPlans()
        shared: SharedPlans = recording.shared_plans[key]
        self._plans = shared.for_new_connection()
        return self._plans.repeats

    def known(self, sql: str) -> Plan | None:
        plan = self._own_plans.get(sql) or self._plans[self._settings.key].get(sql)
        if plan is None and has_no_bearing(sql, self._database.dialect):
            return Plan([], [])
        return plan

    def set_again(self, sql: str) -> bool:
        """For a text of settings whose plan is known. Returns whether names may now mean something else."""
        has_changed = self._settings.add_unread(sql)
        if has_changed:
            self._forget_tables()
            self.changed_names = True
        return has_changed

    def end_transaction(self) -> bool:
        """Returns whether names may now mean something else."""
        has_changed = self._settings.end_transaction()
        if has_changed:
            self._forget_tables()
        return has_changed

    def analyse(self, sql: str, recording: Recording) -> Plan:
        """This may put questions to the database."""
        if recording.budget.is_spent():
            return Plan([], ["there were more kinds of statement than there was time to analyse"], may_hide_work=True)
        with recording.budget.spending():
            return self._analyse(sql, recording)

    def define(self, reads: set[TableName], writes: set[TableName], recording: Recording) -> None:
        """Report the definitions of relations that no statement names, but that the database says were used."""
        with recording.budget.spending():
            for name in reads | writes:
                self._database.table(name)
            self._definitions.behind(reads, writes, recording).report(recording)

    def forget(self) -> None:
        self._forget_plans()
        self._database.forget()

    def _forget_plans(self) -> None:
        self.changed_names = self._is_untouched = False
        self._plans = PlansBySettings()
        self._forget_own_plans()

    def _forget_tables(self) -> None:
        self._forget_own_plans()
        self._database.forget()

    def _forget_own_plans(self) -> None:
        self._own_plans.clear()
        self._built_in.clear()
        self._definitions.forget()

    def _analyse(self, sql: str, recording: Recording) -> Plan:
        unread, self._settings.unread = self._settings.unread, {}
        for setting in unread:
            self._read(setting)
            self._switch_keys(setting)
        # The text has run. So if nothing is remembered from before, what analysis learns need not be asked again.
        starts_afresh = self._database.asks_each_time and bool(_CREATE_TABLE.match(sql))
        if starts_afresh:
            self._database.forget()
        statements = self._read(sql, partial(recording.budget.is_spent, time.monotonic()))
        verbs = verbs_of(sql)
        self._definitions.write_through_views(statements, verbs, recording)
        if _REFRESH.search(sql):
            statements += self._refreshes(statements)
        triggers = Triggers(self._database, self._read)
        statements += triggers.set_off_by(sql, statements)
        called = self._add_functions(sql, statements, triggers)
        self._definitions.write_through_triggers(statements, verbs)
        self._definitions.write_through_views([each for each in statements if each.nested], verbs, recording)

        plan = self._plan(sql, statements, recording)
        plan.may_hide_work |= bool(called)
        if called:
            _distrust_results(plan)
        written = triggers.written_tables(statements)
        plan.is_deferred = any(table.has_deferred_triggers for table in written)
        if any(table.has_rules and not table.view_kind for table in written):
            plan.gaps.append("a table's rule may change other tables")
        for gap in gaps_on_other_servers(statements, self._database):
            recording.add(gap)
        if _PIVOT.search(sql):
            recording.add(reports.Pivoted(None))
        uses_data = plan.may_hide_work or any(effect.step.reads or effect.changed() for effect in plan.effects)
        if uses_data:
            recording.add(reports.Query(self._database.text_to_send(sql, statements), self._database.dialect))

        changes_names = any(map(_changes_names, statements)) or bool(_ATTACH_PARTITION.search(sql))
        changes_names |= self._switch_keys(sql)
        plan.is_only_settings = changes_names and not uses_data and is_only_settings(sql)
        if plan.is_only_settings:
            self._plans[self._settings.key].add(sql, plan, statements)
            self._settings.add(sql)
            self._forget_tables()
        elif changes_names:
            self._forget_plans()
            if not starts_afresh:
                self._database.forget()
            recording.shared_plans.clear()
        if changes_names:
            self.changed_names = True
            recording.followed_tables.clear()
        self._describe_tables(statements, recording, ask_again=changes_names)
        self._add_definitions(statements, plan, recording)
        if not changes_names:
            cache = self._own_plans if self._is_for_this_connection(plan) else self._plans[self._settings.key]
            cache.add(sql, plan, statements)
        return plan

    def _switch_keys(self, sql: str) -> bool:
        switches = _KEY_SWITCH.findall(sql)
        if switches:
            self._database.checks_keys = switches[-1].lower() not in ("0", "off", "false", "no")
        return bool(switches)

    def _is_for_this_connection(self, plan: Plan) -> bool:
        without_rollback = self._database.without_rollback
        steps = [effect.step for effect in plan.effects]
        return plan.may_hide_work or any(step.temporary or step.writes & without_rollback for step in steps)

    def _plan(self, sql: str, statements: list[Statement], recording: Recording) -> Plan:
        effects = [effect_of(statement, sql, self._database) for statement in statements]
        gaps = [gap.reason for statement in statements for gap in statement.unresolved if not gap.columns_only]
        plan = Plan(effects, gaps, may_hide_work=bool(gaps) or any(effect.kind == "call" for effect in effects))
        if any(effect.kind != "data" or effect.step.lifecycle for effect in effects):
            _note_unfollowed(sql, plan, self._database, recording)
            _note_conditions(sql, effects)
        _assign_row_count(sql, effects)
        if self._database.commits_before(sql):
            effects.insert(0, Effect("commit"))
        if self._database.commits_after(sql):
            effects.append(Effect("commit"))
        return plan

    def _read(self, sql: str, is_too_late: Callable[[], bool] | None = None) -> list[Statement]:
        if self._session is None:  # this is what loads the analyser
            self._session = contrail.sql.Session(self._database.dialect, self._database, executed=True)
        if len(sql) <= MAX_UNINTERRUPTED_CHARACTERS:
            return self._session.read(sql)
        with signals.interruptible():
            return self._session.read(sql, is_too_late)

    def _add_functions(self, sql: str, statements: list[Statement], triggers: Triggers) -> set[str]:
        """Add the statements of the functions that are set off, and of those that they set off. Returns their names."""
        called: set[str] = set()
        latest = statements
        while functions := self._called_functions(sql, latest) - called:
            called |= functions
            written = triggers.written_tables(latest)
            # A rule and a cascading key have no function.
            latest = [each for name in sorted(functions) if name for each in self._body_of(name, written)]
            latest += triggers.set_off_by(sql, latest)
            statements += latest
        return called

    def _called_functions(self, sql: str, statements: list[Statement]) -> set[str]:
        """The user's own functions that these statements set off, directly or through triggers."""
        named = {function for statement in statements for function in statement.functions}
        for function in named - self._built_in.keys():
            self._built_in[function] = self._database.is_built_in(function)
        called = {function for function in named if not self._built_in[function]}
        verbs = verbs_of(sql)
        for statement in statements:
            for node in statement.step.writes:
                if isinstance(node, TableName) and node in self._database.tables:
                    triggers = self._database.tables[node].triggers
                    called.update(function for function, fired_by in triggers if statement.nested or verbs & fired_by)
        return called

    def _body_of(self, function: str, written: list[Table]) -> list[Statement]:
        body = [replace(inner, nested=True) for inner in self._read(f"CALL {function}()")]
        for table in written:
            if function in dict(table.triggers) and not table.view_kind:
                source = self._database.routine(TableName(tuple(part.strip('"') for part in function.split("."))))
                read_changed_row(source or "", body, TableName(table.parts))
        return body

    def _refreshes(self, statements: list[Statement]) -> list[Statement]:
        """A materialised view is refreshed from the tables that its definition names."""
        views = [view for statement in statements if not statement.step.reads for view in statement.step.writes]
        found = []
        for view in views:
            table = self._database.tables.get(view) if isinstance(view, TableName) else None
            if table and table.view_kind == "MATERIALIZED_VIEW":
                name = ".".join(map(quoted, table.parts))
                found += self._read(f"INSERT INTO {name} {table.query}")
        return found

    def _add_definitions(self, statements: list[Statement], plan: Plan, recording: Recording) -> None:
        reads = {node for statement in statements for node in statement.step.reads}
        named = {node for statement in statements for node in nodes_of(statement)}
        found = self._definitions.behind(reads, named - reads, recording)
        plan.may_hide_work |= found.has_side_effects
        if self.changed_names and not self._database.has_committed():
            for effect in plan.effects:
                effect.definitions = found.definitions
        else:
            found.report(recording)

    def _describe_tables(self, statements: list[Statement], recording: Recording, *, ask_again: bool) -> None:
        named = {node for statement in statements for node in nodes_of(statement) if isinstance(node, TableName)}
        dropped = {node for each in statements for node, change in each.step.lifecycle.items() if change == "DROP"}
        gone = {node for each in statements for node in (*each.step.temporary, *each.step.renames)}
        for name in named - dropped:
            if ask_again:
                self._database.table(name)
            table = self._database.tables.get(name)
            dataset = table and self._database.dataset(name)
            if table and dataset:
                recording.add(reports.Described(dataset, table.columns, kind=table.kind))
            elif not table and name not in gone and self._database.dataset(name):
                self._database.was_not_described(name)


def _distrust_results(plan: Plan) -> None:
    """A function of the user's may give values from tables that the query does not name."""
    for effect in plan.effects:
        if not effect.step.writes:
            effect.result = None


def _changes_names(statement: Statement) -> bool:
    return statement.kind in ("ddl", "set") or bool(statement.defines or statement.step.renames)


def _note_unfollowed(sql: str, plan: Plan, database: Database, recording: Recording) -> None:
    if found := _NOT_FOLLOWED.search(sql):
        keywords = " ".join(word.upper() for word in found.groups() if word)
        recording.add(database.gap(f"ran {keywords}, which is not followed"))
    if _TRUNCATE_CASCADE.search(sql):
        plan.may_hide_work = True
        plan.gaps.append("TRUNCATE ... CASCADE may empty other tables")


def _note_conditions(sql: str, effects: list[Effect]) -> None:
    """A statement with IF NOT EXISTS or IF EXISTS may have done nothing."""
    may_find_it_made = _IF_NOT_EXISTS.search(sql)
    may_find_it_gone = _DROP_IF_EXISTS.search(sql)
    for effect in effects:
        step = effect.step
        changes = set(step.lifecycle.values())
        if step.temporary:
            continue
        if may_find_it_made and effect.kind == "ddl" and not step.reads and changes <= {"ALTER"}:
            effect.ensured = step.writes
            effect.step = replace(step, writes=set(), lifecycle={})
        elif may_find_it_gone and changes == {"DROP"}:
            effect.maybe_dropped = set(step.lifecycle)
            effect.step = Step()


def _assign_row_count(sql: str, effects: list[Effect]) -> None:
    """A driver counts only the last statement's rows, and deleted rows are not rows written."""
    verb = VERB.search(sql)
    if len(effects) == 1 and verb and verb[1].lower() in ("delete", "truncate"):
        return
    for effect in effects:
        if effect.step.writes and not effect.step.renames and (effect.kind == "data" or effect.step.reads):
            effect.rows = "unknown"
    own = [effect for effect in effects if not effect.nested]
    if len(own) == 1 and own[0].rows == "unknown" and len(own[0].step.writes) == 1:
        own[0].rows = "counted"
