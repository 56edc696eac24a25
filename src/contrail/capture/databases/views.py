"""Analyse the SQL that a catalog keeps: a view's query, generated columns, and the conditions of row security."""

import re
from dataclasses import dataclass, field, replace

import contrail.sql
from contrail.capture.databases.base import Database, Table, quoted
from contrail.capture.databases.unfollowed import gaps_on_other_servers
from contrail.model.gaps import Gap
from contrail.model.lineage import ColumnEdge
from contrail.sql.types import FileRef, SqlNode, Statement, TableInfo, TableName

_SUBJECT = "contrail_subject"
"""Stands for the relation in the statements that are made here, so that its name needs no quoting."""
_CREATE = re.compile(r"\s*CREATE\b", re.IGNORECASE)


@dataclass(slots=True)
class Derived:
    """What one relation is made of."""

    sources: set[SqlNode] = field(default_factory=set)
    columns: set[ColumnEdge[SqlNode]] = field(default_factory=set)
    is_complete: bool = True
    """Whether these are all its sources."""
    is_traced: bool = True
    """Whether these are all its column edges."""
    has_side_effects: bool = False
    """Whether reading it runs a function that writes."""
    gaps: list[Gap] = field(default_factory=list)
    """For its sources on other servers that have no name."""


class _SeenFrom:
    """The catalog as a relation's own definition sees it."""

    def __init__(self, database: Database, subject: Table) -> None:
        self._database = database
        self._subject = subject

    def table(self, name: TableName) -> TableInfo | None:
        if name.parts == (_SUBJECT,):
            return self._database.table(TableName(self._subject.parts))
        if self._database.views_search_their_schema:
            missing = max(len(self._subject.parts) - len(name.parts), 0)
            beside = self._database.table(TableName((*self._subject.parts[:missing], *name.parts)))
            if beside:
                return beside
        return self._database.table(name)

    def file(self, ref: FileRef) -> tuple[str, ...] | None:
        return self._database.file(ref)

    def routine(self, name: TableName) -> str | None:
        return self._database.routine(name)


def of_relation(table: Table, database: Database) -> Derived:
    if table.view_kind:
        return of_view(table, database)
    if table.generated:
        return of_generated_columns(table, database)
    return Derived()


def of_view(view: Table, database: Database) -> Derived:
    if not view.query:
        return Derived(is_complete=False)
    sql = view.query
    if not _CREATE.match(sql):
        sql = f"CREATE VIEW {_SUBJECT} AS {sql}"
    statements = _read(sql, view, database)
    own, *in_functions = statements
    name = TableName(view.parts)

    derived = Derived(is_complete=names_every_table(statements, database))
    derived.sources = {node for statement in statements for node in statement.step.reads} - {name}
    derived.has_side_effects = any(statement.step.writes for statement in in_functions)
    derived.gaps = gaps_on_other_servers(statements, database)
    derived.columns = {replace(edge, target=name) for edge in own.step.columns}
    derived.is_traced = derived.is_complete and not own.unresolved
    return derived


def of_generated_columns(table: Table, database: Database) -> Derived:
    name = TableName(table.parts)
    expressions = ", ".join(f"({expression})" for _, expression in table.generated)
    query = _read(f"SELECT {expressions} FROM {_SUBJECT}", table, database)[0]
    if len(query.result) != len(table.generated):
        return Derived({name}, is_complete=False, is_traced=False)
    derived = Derived({name})
    for (column, _), result in zip(table.generated, query.result, strict=True):
        for source in result.sources:
            if source.node == name:
                how = (source.type, source.subtype, source.masking)
                derived.columns.add(ColumnEdge(name, source.column, name, column, *how))
    return derived


def of_policies(table: Table, database: Database) -> Derived:
    """The other tables that decide which of its rows the user may use."""
    conditions = " AND ".join(f"({condition})" for condition in table.policies)
    statements = _read(f"SELECT 1 FROM {_SUBJECT} AS {quoted(table.parts[-1])} WHERE {conditions}", table, database)
    sources = {node for statement in statements for node in statement.step.reads} - {TableName(table.parts)}
    return Derived(sources, is_complete=names_every_table(statements, database))


def _read(sql: str, subject: Table, database: Database) -> list[Statement]:
    """In a session of its own, which knows nothing of the task's temporary tables and variables."""
    return contrail.sql.Session(database.dialect, _SeenFrom(database, subject), executed=True).read(sql)


def names_every_table(statements: list[Statement], database: Database) -> bool:
    if not all(problem.columns_only for statement in statements for problem in statement.unresolved):
        return False
    functions = {function for statement in statements for function in statement.functions}
    own_functions = (function for function in functions if not database.is_built_in(function))
    return all(database.routine(TableName(tuple(function.split(".")))) for function in own_functions)
