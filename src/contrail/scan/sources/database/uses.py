"""What the statements of a query history, and those of known jobs, do to the tables of a catalog."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field

import contrail.sql
from contrail.capture.databases.base import BLANKS, Table
from contrail.capture.databases.effects import named_step, nodes_of
from contrail.capture.databases.unfollowed import gaps_in, gaps_on_other_servers
from contrail.model.gaps import Gap
from contrail.model.lineage import DatasetId, Step
from contrail.scan.sources.database.listing import Listing
from contrail.scan.sources.database.server import History, Name, PastStatement
from contrail.sql.types import Problem, RemoteTable, SqlNode, Statement, TableName

UNFOLLOWED = "ran SQL whose tables could not all be told"

_ANY_COLUMN = "*"
_PREPARE = re.compile(rf"\A{BLANKS}PREPARE\s+\S+?\s*(?:\(.*?\))?\s+AS\b", re.IGNORECASE | re.DOTALL)
_MAY_USE_ROWS = re.compile(r"\b(?:SELECT|INSERT|UPDATE|DELETE|MERGE|COPY|UNLOAD|CALL|DO|EXECUTE)\b", re.IGNORECASE)
_WORD = re.compile(r'"([^"]+)"|([\w$]+)')
_NAMES_ITS_TABLES = (Problem.SYNTAX, Problem.OVER_LIMIT, Problem.JINJA_STATEMENT)
"""Such a statement could not be read, but its tables are among its words."""
_HAS_ITS_OWN_ENTRY = (Problem.UNKNOWN_PREPARED, Problem.DYNAMIC_FILE)
_NESTED = (Problem.UNKNOWN_PROCEDURE, Problem.DYNAMIC_SQL, Problem.OTHER_LANGUAGE)


@dataclass(slots=True)
class Use:
    """What one text does to lasting tables."""

    reads: dict[DatasetId, set[str]] = field(default_factory=lambda: defaultdict(set))
    """The columns that go to whoever asked, or into a scratch table."""
    steps: list[Step[DatasetId]] = field(default_factory=list)
    untraced: set[DatasetId] = field(default_factory=set)
    """The outputs with columns that no edge accounts for."""
    gaps: set[Gap] = field(default_factory=set)
    tables: set[Name] = field(default_factory=set)
    """All the listed ones that it uses."""
    fingerprint: str | None = None
    """Only where it has gaps and no tables, so that nothing else tells it from other texts."""

    def columns_read(self) -> dict[DatasetId, set[str]]:
        """With none, it may use any."""
        return {name: set() if _ANY_COLUMN in columns else columns for name, columns in self.reads.items()}

    def key(self) -> Hashable:
        """Equal for one statement as a driver was given it and as a database has rewritten it."""
        if self.fingerprint:
            return self.fingerprint
        reads = frozenset((name, frozenset(columns)) for name, columns in self.reads.items())
        return reads, frozenset((frozenset(step.reads), frozenset(step.writes)) for step in self.steps)


class Uses:
    def __init__(self, listing: Listing, history: History) -> None:
        self._listing = listing
        self._history = history
        self._databases = {name[:-2] for name in listing.listed}

    def of(self, past: PastStatement) -> Use:
        sql = _PREPARE.sub("", past.sql)
        use = Use()
        statements = self._read(sql, past.search_path)
        for statement in statements:
            self._add(statement, use)
        is_of_this_database = any(schema[:-1] in self._databases for schema in past.search_path)
        if is_of_this_database and not self._history.knows_search_paths:
            self._add_off_the_path(statements, use)
        if use.reads or use.steps:
            use.gaps.update(gaps_in(sql, self._listing))

        problems = {problem.kind for statement in statements for problem in statement.unresolved}
        if not problems.isdisjoint(_NAMES_ITS_TABLES) and _MAY_USE_ROWS.search(sql):
            for name in past.tables or [table.parts for table in self.named_in(sql)]:
                self._add_any_column(name, use)
        if use.gaps and not use.tables:
            use.fingerprint = contrail.sql.fingerprint(sql, self._listing.dialect)
        return use

    def of_each(self, script: str, search_path: Sequence[Name]) -> Iterator[Use]:
        """One for each of a job's statements, with all that it calls."""
        use = Use()
        for statement in self._read(script, search_path):
            if not statement.nested:
                yield use
                use = Use()
            self._add(statement, use)
        yield use

    def named_in(self, text: str) -> list[Table]:
        words = {(quoted or bare).lower() for quoted, bare in _WORD.findall(text)}
        return [table for word in words for table in self._listing.namesakes.get(word, ())]

    def maybe_meant(self, sql: str, use: Use) -> Iterator[Name]:
        """The namesakes of the tables that a text names without their schema."""
        for name in use.tables:
            others = self._listing.namesakes[name[-1].lower()]
            if len(others) > 1 and _is_bare(name[-1], sql):
                yield from (table.parts for table in others)

    def _read(self, sql: str, search_path: Sequence[Name]) -> list[Statement]:
        self._listing.search_path = search_path
        try:
            return contrail.sql.Session(self._listing.dialect, self._listing, executed=True).read(sql)
        finally:
            self._listing.search_path = ()

    def _add(self, statement: Statement, use: Use) -> None:
        if self._hides_tables(statement):
            use.gaps.add(self._listing.gap(UNFOLLOWED))
        use.gaps.update(gaps_on_other_servers([statement], self._listing))
        if statement.kind == "ddl":  # making a view reads no row
            return
        step = statement.step
        names = {node: name for node in nodes_of(statement) - step.temporary if (name := self._lasting(node))}
        use.tables.update(node.parts for node in names if isinstance(node, TableName) and self._is_listed(node))
        named = named_step(step, names)
        if named.writes:
            use.steps.append(named)
            traced = {(edge.target, edge.target_column) for edge in named.columns}
            for node in step.writes & names.keys():
                is_traced = all((names[node], column) in traced for column in statement.written_columns.get(node, ()))
                if statement.unresolved or not is_traced:
                    use.untraced.add(names[node])
            return

        columns = {(source.node, source.column) for column in statement.result for source in column.sources}
        columns |= {(source.node, source.column) for source in statement.result_rows}
        columns |= {(edge.source, edge.source_column) for edge in step.columns}
        for node in step.reads & names.keys():
            own = {column for source, column in columns if source == node}
            use.reads[names[node]] |= own if own and not statement.unresolved else {_ANY_COLUMN}

    def _hides_tables(self, statement: Statement) -> bool:
        harmless = (*_NAMES_ITS_TABLES, *_HAS_ITS_OWN_ENTRY, *(_NESTED if self._history.lists_nested else ()))
        if any(not problem.columns_only and problem.kind not in harmless for problem in statement.unresolved):
            return True
        own = (function for function in statement.functions if not self._listing.is_built_in(function))
        return not all(self._listing.routine(TableName(tuple(function.split(".")))) for function in own)

    def _add_off_the_path(self, statements: Sequence[Statement], use: Use) -> None:
        """A bare name that the usual search path does not lead to was found on another."""
        for statement in statements:
            for node in nodes_of(statement) - statement.step.temporary:
                if statement.kind != "ddl" and isinstance(node, TableName) and len(node.parts) == 1:
                    for table in self._listing.namesakes.get(node.parts[0].lower(), ()):
                        self._add_any_column(table.parts, use)

    def _add_any_column(self, name: Name, use: Use) -> None:
        dataset = self._lasting(TableName(name))
        if dataset:
            use.reads[dataset].add(_ANY_COLUMN)
        if name in self._listing.listed:
            use.tables.add(name)

    def _is_listed(self, name: TableName) -> bool:
        return name.parts in self._listing.listed

    def _lasting(self, node: SqlNode) -> DatasetId | None:
        """A table that is gone was scratch, or is of no interest. A file's path may hold data."""
        if isinstance(node, RemoteTable):
            return self._listing.dataset(node)
        if not isinstance(node, TableName):
            return None
        is_elsewhere = len(node.parts) == 3 and node.parts[:-2] not in self._databases
        if self._is_listed(node) or (is_elsewhere and self._listing.dialect in ("snowflake", "bigquery", "redshift")):
            return self._listing.dataset(node)
        return None


def _is_bare(name: str, sql: str) -> bool:
    return bool(re.search(rf'(?<![\w."]) *"?{re.escape(name)}\b"?(?!\.)', sql, re.IGNORECASE))
