"""What a query in SQL needs. Where it selects from other `Rows`, a placeholder stands for them in its text."""

import functools
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import contrail.sql
from contrail.capture.databases.bigquery import BUILT_IN_PREFIXES
from contrail.capture.databases.unfollowed import gaps_in
from contrail.model.facets import ONLY_ROWS, OTHER_COLUMNS
from contrail.scan.sources.bi.connections import Connection
from contrail.scan.sources.bi.templates import UNKNOWN, Variant
from contrail.scan.sources.bi.uses import NO_USE, Need, Rows, Table, Unfollowed, Use, merged, of_each, tables_in
from contrail.scan.sources.other_servers import gap_on, whole_name
from contrail.sql.column_uses import ColumnUses
from contrail.sql.types import Problem, RemoteTable, SqlNode, Statement

KNOWN = "contrail_known_value"
"""Stands for an expression whose needs the caller has counted."""
UNREADABLE = "has SQL that could not be read"
UNFOLLOWED = "has SQL whose tables could not all be told"

_PLACEHOLDER = "contrail_rows_"
_LIKELY_DIALECTS = (None, "bigquery", "snowflake", "postgres", "tsql", "mysql")
_UNPARSED = (Problem.SYNTAX, Problem.OVER_LIMIT)
_HIDES_NO_COLUMN = (Problem.AMBIGUOUS_COLUMN, Problem.UNNAMED_COLUMN)
_STRING = re.compile(r"'[^'\n]*'")
_PLAIN_NAME = re.compile(r"[A-Za-z_]\w*")


class _Analysis(NamedTuple):
    statements: list[Statement]
    columns: ColumnUses

    @property
    def problems(self) -> list[contrail.sql.Unresolved]:
        return [problem for statement in self.statements for problem in statement.unresolved]

    @property
    def is_parsed(self) -> bool:
        return not any(problem.kind in _UNPARSED for problem in self.problems)


class Query:
    """One text, with the rows that its placeholders stand for."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._sources: dict[str, Rows] = {}

    def placeholder(self, rows: Rows) -> str:
        name = f"{_PLACEHOLDER}{len(self._sources)}"
        self._sources[name] = rows
        return name

    def rows(self, variants: Sequence[Variant]) -> Rows:
        """A variant that does not parse is one that the template never gives, if its branches all parse in others."""
        analyses = {variant: _analysed(variant.sql, self._connection.dialect) for variant in variants}
        parsed = [variant for variant in variants if analyses[variant].is_parsed]
        found = [self._rows_of(variant.sql, analyses[variant]) for variant in parsed]
        if not parsed or _branches(parsed) != _branches(variants):
            # Without its unknown parts it may parse, and tell some of its tables.
            texts = (each.sql.replace(UNKNOWN, "") for each in variants if not analyses[each].is_parsed)
            found += (self._rows_of(text, _analysed(text, self._connection.dialect)) for text in texts)
            use = merged(rows.use for rows in (*found, *self._sources.values()))
            return Rows(use | of_each(OTHER_COLUMNS, tables_in([use])) | {Unfollowed(UNREADABLE, self._connection)})
        passing = [rows.named for rows in found if rows.passed] or [rows.named for rows in found]
        named = frozenset[str].intersection(*passing)
        return Rows(merged(rows.use for rows in found), named, frozenset().union(*(rows.passed for rows in found)))

    def value(self, variants: Sequence[Variant], sources: Mapping[str, Rows]) -> Use:
        """What an expression needs of the rows that it may use, which are given by their aliases."""
        listed = ", ".join(f"{self.placeholder(rows)} {self.alias(alias)}" for alias, rows in sources.items())
        queries = [Variant(f"SELECT {each.sql.strip() or 'NULL'}\nFROM {listed}", each.branches) for each in variants]
        use = self.rows(queries).every_column()
        if variants and not any(re.search(r"\bselect\b", each.sql, re.IGNORECASE) for each in variants):
            # Without a subquery it names no table, even if it cannot be read.
            use = use - {Unfollowed(UNREADABLE, self._connection)} | merged(rows.use for rows in sources.values())
        return use

    def alias(self, name: str) -> str:
        """It is quoted, since it may be a keyword, and folded as it would be without quotes."""
        if not _PLAIN_NAME.fullmatch(name):
            return ""
        dialect = self._connection.dialect
        folded = name.upper() if dialect in ("snowflake", "oracle") else name.lower()
        return f"`{folded}`" if dialect in ("bigquery", "mysql", "hive", "databricks") else f'"{folded}"'

    def _rows_of(self, sql: str, analysis: _Analysis) -> Rows:
        steps = [statement.step for statement in analysis.statements]
        read = [self._source(node) for step in steps for node in step.reads - step.temporary]
        uses = [rows.use for rows in read]
        uses += (self._named(name, nodes, is_optional=False) for name, nodes in analysis.columns.named)
        uses += (self._named(name, nodes, is_optional=True) for name, nodes in analysis.columns.aliases)
        uses += (self._source(node).every_column() for node in analysis.columns.whole)
        hides_columns = any(problem.kind not in _HIDES_NO_COLUMN for problem in analysis.problems)
        has_unknown_part = UNKNOWN in _STRING.sub("", sql)
        if hides_columns or has_unknown_part or any(step.writes for step in steps):
            uses += (rows.any_column() for rows in read)
        if _hides_tables(analysis):
            uses.append(frozenset([Unfollowed(UNFOLLOWED, self._connection)]))
        if self._connection.database:
            uses.append(frozenset(gaps_in(sql, self._connection.database)))
        uses += (frozenset(map(gap_on, statement.other_systems)) for statement in analysis.statements)

        passed = [self._source(node) for node in analysis.columns.passed]
        named = frozenset(analysis.columns.result).union(*(rows.named for rows in passed))
        return Rows(merged(uses), named, frozenset().union(*(rows.passed for rows in passed)))

    def _named(self, name: str, nodes: Iterable[SqlNode], *, is_optional: bool) -> Use:
        sources = [self._source(node) for node in nodes]
        tables = frozenset[Table]().union(*(rows.passed for rows in sources))
        if UNKNOWN in name.lower():
            return of_each(OTHER_COLUMNS, tables)
        if name.lower() == KNOWN or not tables or any(name.lower() in rows.named for rows in sources):
            return NO_USE
        return frozenset([Need(name, tables, is_optional)])

    def _source(self, node: SqlNode) -> Rows:
        text = str(node).lower()
        if text in self._sources:
            return self._sources[text]
        if any(mark in whole_name(node).lower() for mark in (UNKNOWN, KNOWN, _PLACEHOLDER, "__contrail_")):
            if isinstance(node, RemoteTable):
                return Rows(frozenset([gap_on(node.server.system)]))
            return Rows.unknown(UNFOLLOWED, self._connection)
        tables = frozenset([Table(self._connection, node)])
        return Rows(of_each(ONLY_ROWS, tables), passed=tables)


@functools.lru_cache(maxsize=2048)
def _analysed(sql: str, dialect: str | None) -> _Analysis:
    """Without a dialect, the first that parses it is taken."""
    for candidate in [dialect] if dialect else _LIKELY_DIALECTS:
        session = contrail.sql.Session(candidate)
        columns = session.note_uses()
        analysis = _Analysis(session.read(sql), columns)
        if analysis.is_parsed:
            break
    return analysis


def _branches(variants: Iterable[Variant]) -> frozenset[int]:
    return frozenset[int]().union(*(variant.branches for variant in variants))


def _hides_tables(analysis: _Analysis) -> bool:
    if any(not problem.columns_only and problem.kind not in _UNPARSED for problem in analysis.problems):
        return True
    # Only a function that is named with its schema is surely the user's own.
    called = (name for statement in analysis.statements for name in statement.functions)
    schemas = {name.partition(".")[0].lower() for name in called if "." in name}
    return bool(schemas - BUILT_IN_PREFIXES - {"pg_catalog"})
