"""Analyse each kind of statement once per connection, and keep the result as a plan."""

import re
import time
from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from contrail.capture import signals
from contrail.capture.databases.base import Database, quoted
from contrail.capture.databases.triggers import VERB, Triggers, verbs_of
from contrail.capture.ledger import Ledger
from contrail.model.flow import Derivation
from contrail.model.lineage import ColumnEdge, DatasetId, Step
from contrail.sql.types import SqlNode, Statement, StatementKind, TableName

if TYPE_CHECKING:
    from contrail.sql import Session

MAX_CACHED_PLANS = 2_000
MAX_CACHED_CHARACTERS = 20_000
MAX_UNINTERRUPTED_CHARACTERS = 10_000
"""The task's signal handlers wait for the analysis of a shorter text."""
FREE_ANALYSIS_SECONDS = 10
ANALYSIS_SHARE = 0.05
"""Past its free seconds, analysis may take this share of a recording's time."""

_BULK_INSERT = re.compile(r"\s*(?:INSERT|REPLACE)\b[^;]{0,5000}?\bVALUES\s*\(", re.IGNORECASE)
_MORE_THAN_VALUES = re.compile(r"select|;\s*\S", re.IGNORECASE)
_LITERAL = re.compile(r"""("[^"]*"|`[^`]*`|--[^\n]*|/\*.*?\*/)|'[^']*(?:''[^']*)*'|(?<![\w$.:?])\d[\w.]*""", re.DOTALL)
_LITERAL_LIST = re.compile(r"\?(?:\s*,\s*\?)+")
_IF_NOT_EXISTS = re.compile(r"\bIF\s+NOT\s+EXISTS\b", re.IGNORECASE)
_DROP_IF_EXISTS = re.compile(r"\bDROP\s+(?:\w+\s+){1,2}IF\s+EXISTS\b", re.IGNORECASE)
_REFRESH = re.compile(r"\bREFRESH\s+MATERIALIZED\b", re.IGNORECASE)
_TRUNCATE_CASCADE = re.compile(r"\bTRUNCATE\b[^;]{0,2000}\bCASCADE\b", re.IGNORECASE)
_NOT_FOLLOWED = re.compile(
    r"\b(?:(VACUUM)\s+(?:\w+\s+)?(INTO)|(ALTER)\s+(SCHEMA)\s+\S+\s+(RENAME)|(EXPORT|IMPORT)\s+(DATABASE))\b",
    re.IGNORECASE,
)
_QUOTED_TEXT = re.compile(r"""--[^\n]*|/\*[\s\S]*?\*/|'[^']*'|"([^"]*(?:""[^"]*)*)["]""")
_PIVOT = re.compile(r"\bPIVOT(?:_WIDER)?[\s(]", re.IGNORECASE)
_KEY_SWITCH = re.compile(r"\b(?:PRAGMA|SET)\b[^;]{0,200}?\bforeign_key(?:s|_checks)\s*[=(]\s*'?([@\w]+)", re.IGNORECASE)
_COMMITS_IN_MYSQL = re.compile(
    r"\s*(?:(?:LOCK|UNLOCK|ANALYZE|OPTIMIZE|REPAIR)\s+TABLES?|GRANT|REVOKE)\b", re.IGNORECASE
)


@dataclass(slots=True)
class Effect:
    """One statement, in terms of datasets."""

    kind: StatementKind
    step: Step[DatasetId] = field(default_factory=Step)
    savepoint: str | None = None
    from_memory: dict[DatasetId, list[str]] = field(default_factory=dict)
    """Columns whose values came from the program, and not from a table."""
    frames: dict[DatasetId, list[str]] = field(default_factory=dict)
    """The program's frames that the statement reads as tables, with their columns."""
    ensured: set[DatasetId] = field(default_factory=set)
    """Tables that were made or altered only if they needed it."""
    maybe_dropped: set[DatasetId] = field(default_factory=set)
    renamed_columns: list[tuple[DatasetId, str, str | None]] = field(default_factory=list)
    """A column that gets no new name is dropped."""
    nested: bool = False
    rows: bool | None = False
    """Whether the driver's row count is the number of rows that this adds; None where it adds an unknown number."""

    def changed(self) -> set[DatasetId]:
        step = self.step
        return {*step.writes, *step.lifecycle, *step.renames, *self.ensured, *self.maybe_dropped}

    def reorders(self) -> bool:
        """Whether it makes, drops or renames a table, so that what runs before it and after it must stay apart."""
        return bool(self.step.lifecycle or self.step.renames or self.maybe_dropped)

    def key(self) -> Hashable:
        step = self.step
        parts: list[Iterable[Hashable]] = [step.reads, step.writes, step.columns]
        parts += [step.lifecycle.items(), step.renames.items(), self.ensured, self.maybe_dropped, self.renamed_columns]
        return (*map(frozenset, parts), self.rows, *(name for names in self.from_memory.values() for name in names))


@dataclass(slots=True)
class Plan:
    effects: list[Effect]
    gaps: list[str]
    """What analysis could not tell, and only the database can."""
    may_hide_work: bool = False
    looks: int = 0


@dataclass
class Budget:
    started: float = field(default_factory=time.monotonic)
    spent: float = 0

    def renew(self) -> None:
        self.started, self.spent = time.monotonic(), 0

    def is_spent(self) -> bool:
        return self.spent > FREE_ANALYSIS_SECONDS + ANALYSIS_SHARE * (time.monotonic() - self.started)

    @contextmanager
    def spending(self) -> Iterator[None]:
        start = time.monotonic()
        try:
            yield
        finally:
            self.spent += time.monotonic() - start


budget = Budget()


class Planner:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._session: Session | None = None
        self._plans: dict[str, Plan] = {}
        self._built_in: dict[str, bool] = {}
        self.changed_names = False
        """Whether a statement has changed how names resolve, which a rollback may undo."""

    def known(self, sql: str) -> Plan | None:
        return self._plans.get(sql) or self._plans.get(_shape(sql))

    def analyse(self, sql: str, ledger: Ledger) -> Plan:
        """The plan of a statement that has just run. This may put questions to the database."""
        if budget.is_spent():
            return Plan([], ["there were more kinds of statement than there was time to analyse"], may_hide_work=True)
        with budget.spending():
            return self._analyse(sql, ledger)

    def _analyse(self, sql: str, ledger: Ledger) -> Plan:
        statements = self._read(sql)
        called = self._called_functions(sql, statements)
        statements += [replace(inner, nested=True) for name in called if name for inner in self._read(f"CALL {name}()")]
        statements += [inner for statement in statements for inner in self._refreshes(sql, statement)]
        statements += Triggers(self._database, self._read).set_off_by(sql, statements)
        plan = Plan(
            effects=[self._effect(statement, ledger) for statement in statements],
            gaps=[gap.reason for statement in statements for gap in statement.unresolved if not gap.columns_only],
        )
        plan.may_hide_work = bool(called or plan.gaps) or any(effect.kind == "call" for effect in plan.effects)
        if any(effect.kind != "data" or effect.step.lifecycle for effect in plan.effects):
            _read_what_analysis_leaves_out(sql, plan, ledger)
        _assign_row_count(sql, plan.effects)
        if _PIVOT.search(sql):
            ledger.pivoted(None)
        if self._database.dialect == "mysql" and _COMMITS_IN_MYSQL.match(sql):
            plan.effects.insert(0, Effect("commit"))
        if plan.may_hide_work or any(effect.step.reads or effect.changed() for effect in plan.effects):
            is_sqlite = self._database.dialect == "sqlite"
            ledger.query(_with_plain_strings(sql, statements) if is_sqlite else sql, self._database.dialect)

        changes_names = any(
            statement.kind in ("ddl", "set") or statement.defines or statement.step.renames for statement in statements
        )
        if switches := _KEY_SWITCH.findall(sql):
            self._database.checks_keys, changes_names = switches[-1].lower() not in ("0", "off", "false", "no"), True
        if changes_names:
            self.forget()
            self.changed_names = True
        tables = {node for statement in statements for node in _nodes(statement) if isinstance(node, TableName)}
        self._describe(tables, statements, ledger, ask=changes_names)
        if not changes_names:
            self._remember(sql, plan, statements)
        return plan

    def forget(self) -> None:
        self.changed_names = False
        self._plans.clear()
        self._built_in.clear()
        self._database.forget()

    def _read(self, sql: str) -> list[Statement]:
        if self._session is None:
            from contrail.sql import Session

            self._session = Session(self._database.dialect, self._database, executed=True)
        if len(sql) <= MAX_UNINTERRUPTED_CHARACTERS:
            return self._session.read(sql)
        with signals.interruptible():
            return self._session.read(sql)

    def _called_functions(self, sql: str, statements: list[Statement]) -> list[str]:
        """The user's own functions that these statements set off, directly or through triggers."""
        named = {function for statement in statements for function in statement.functions}
        for function in named - self._built_in.keys():
            self._built_in[function] = self._database.is_built_in(function)
        called = {function for function in named if not self._built_in[function]}
        verbs = verbs_of(sql)
        for statement in statements:
            for node in statement.step.writes:
                table = self._database.tables.get(node) if isinstance(node, TableName) else None
                triggers = table.triggers if table else ()
                called.update(function for function, fired_by in triggers if statement.nested or verbs & fired_by)
        return sorted(called)

    def _refreshes(self, sql: str, statement: Statement) -> list[Statement]:
        """A materialised view is refreshed from the tables that its definition names."""
        views = statement.step.writes if not statement.step.reads and _REFRESH.search(sql) else ()
        names = [".".join(map(quoted, view.parts)) for view in views if isinstance(view, TableName)]
        queries = [(name, self._database.view_definition(name)) for name in names]
        return [inner for name, query in queries if query for inner in self._read(f"INSERT INTO {name} {query}")]

    def _effect(self, statement: Statement, ledger: Ledger) -> Effect:
        database, step = self._database, statement.step
        name = {node: dataset for node in _nodes(statement) if (dataset := database.dataset(node))}
        temporary = step.temporary | {
            node for node in name if isinstance(node, TableName) and database.is_temporary(node)
        }
        named = Step(
            reads={name[node] for node in step.reads if node in name},
            writes={name[node] for node in step.writes if node in name},
            columns={
                ColumnEdge(
                    name[e.source], e.source_column, name[e.target], e.target_column, e.type, e.subtype, e.masking
                )
                for e in step.columns
                if e.source in name and e.target in name
            },
            lifecycle={name[node]: change for node, change in step.lifecycle.items() if node in name},
            temporary={name[node] for node in temporary if node in name},
            renames={name[old]: name[new] for old, new in step.renames.items() if old in name and new in name},
        )
        ledger.loaded(
            [
                (column.name, (name[source.node], source.column, Derivation(source.subtype, source.masking)))
                for column in statement.result
                for source in column.sources
                if source.node in name
            ]
        )
        effect = Effect(statement.kind, named, statement.savepoint, nested=statement.nested)
        if statement.kind == "data" and not step.reads and not statement.nested:
            effect.from_memory = {
                name[node]: names for node, names in statement.written_columns.items() if node in name
            }
        effect.renamed_columns = [
            (name[change.table], change.column, change.new_name)
            for change in statement.column_changes
            if change.action in ("rename", "drop") and change.table in name
        ]
        for node in step.reads:
            if isinstance(node, TableName) and (table := database.tables.get(node)) and table.in_memory:
                used = {edge.source_column for edge in step.columns if edge.source == node}
                effect.frames[name[node]] = sorted(used)
        return effect

    def _describe(self, tables: set[TableName], statements: list[Statement], ledger: Ledger, *, ask: bool) -> None:
        dropped = {node for each in statements for node, change in each.step.lifecycle.items() if change == "DROP"}
        for name in tables - dropped:
            if ask:
                self._database.table(name)
            if (table := self._database.tables.get(name)) and (dataset := self._database.dataset(name)):
                ledger.describe(dataset, table.columns)

    def _remember(self, sql: str, plan: Plan, statements: list[Statement]) -> None:
        if len(self._plans) >= MAX_CACHED_PLANS:
            self._plans.clear()
        if len(sql) <= MAX_CACHED_CHARACTERS:
            self._plans[sql] = plan
        # Statements that differ only in their literals share a plan, unless a literal names a file or holds code.
        shape = _shape(sql)
        names = [
            part.lower()
            for statement in statements
            for node in _nodes(statement)
            for part in (node.parts if isinstance(node, TableName) else [node.location])
        ]
        if len(shape) <= MAX_CACHED_CHARACTERS and all(each.kind == "data" and not each.nested for each in statements):
            text, kept = sql.lower(), shape.lower()
            if not plan.gaps and all(name in kept or name not in text for name in names):
                self._plans[shape] = plan


def _with_plain_strings(sql: str, statements: list[Statement]) -> str:
    """Only the catalog tells SQLite's strings in double quotes from names, and masking has none."""
    unknown = {name for statement in statements for name in statement.unknown_names}

    def respelled(quoted_text: re.Match[str]) -> str:
        text = (quoted_text[1] or "").replace('""', '"')
        return "'" + text.replace("'", "''") + "'" if text and text.lower() in unknown else quoted_text[0]

    return _QUOTED_TEXT.sub(respelled, sql) if unknown else sql


def _shape(sql: str) -> str:
    if (head := _BULK_INSERT.match(sql)) and not _MORE_THAN_VALUES.search(sql, head.end()):
        return head[0]
    return _LITERAL_LIST.sub("?", _LITERAL.sub(lambda match: match[1] or "?", sql))


def _nodes(statement: Statement) -> Iterable[SqlNode]:
    step = statement.step
    sources = (edge.source for edge in step.columns)
    return {*step.reads, *step.writes, *step.lifecycle, *step.renames, *step.renames.values(), *sources}


def _read_what_analysis_leaves_out(sql: str, plan: Plan, ledger: Ledger) -> None:
    if found := _NOT_FOLLOWED.search(sql):
        ledger.gap(f"ran {' '.join(word.upper() for word in found.groups() if word)}, which is not followed")
    if _TRUNCATE_CASCADE.search(sql):
        plan.may_hide_work = True
        plan.gaps.append("TRUNCATE ... CASCADE may empty other tables")
    for effect in plan.effects if _IF_NOT_EXISTS.search(sql) else ():
        step = effect.step
        if effect.kind == "ddl" and not step.reads and not step.temporary and set(step.lifecycle.values()) <= {"ALTER"}:
            effect.ensured, effect.step = step.writes, replace(step, writes=set(), lifecycle={})
    for effect in plan.effects if _DROP_IF_EXISTS.search(sql) else ():
        if set(effect.step.lifecycle.values()) == {"DROP"} and not effect.step.temporary:
            effect.maybe_dropped, effect.step = set(effect.step.lifecycle), Step()


def _assign_row_count(sql: str, effects: list[Effect]) -> None:
    """A driver counts only the last statement's rows, and deleted rows are not rows written."""
    verb = VERB.search(sql)
    if len(effects) == 1 and verb and verb[1].lower() in ("delete", "truncate"):
        return
    for effect in effects:
        if effect.step.writes and (effect.kind == "data" or effect.step.reads):
            effect.rows = None
    own = [effect for effect in effects if not effect.nested]
    if len(own) == 1 and own[0].rows is None and len(own[0].step.writes) == 1:
        own[0].rows = True
