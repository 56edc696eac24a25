"""What a scan asks of a database. The files in `systems/` answer."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple, cast

from contrail.capture.databases.base import Database, Table, ViewKind
from contrail.model import lineage
from contrail.scan.facts import Column

Name = tuple[str, ...]
Rows = Sequence[Sequence[Any]]
Track = Callable[[Sequence[Any], str], Iterable[Any]]

MOST_STATEMENTS = 100_000
"""Different ones, in a query history."""

_VIEW_KINDS: dict[str, ViewKind] = {"VIEW": "VIEW", "MATERIALIZED VIEW": "MATERIALIZED_VIEW"}


class Relation(NamedTuple):
    table: Table
    columns: Sequence[Column] = ()
    """With their comments."""
    comment: str | None = None


class PastStatement(NamedTuple):
    user: str
    sql: str
    search_path: tuple[Name, ...] = ()
    """The schemas in which its bare names were looked up, each with its database. Empty where that is not known."""
    is_airflows: bool = False
    """Whether the history itself says so."""
    tables: tuple[Name, ...] = ()
    """Those that the database says it read."""


@dataclass
class History:
    name: str
    """As users know it, such as `pg_stat_statements`."""
    statements: list[PastStatement]
    since: datetime | None
    is_whole: bool = True
    lists_nested: bool = True
    """Whether a procedure's statements have entries of their own."""
    knows_search_paths: bool = True
    side_effects: dict[Name, list[str]] = field(default_factory=dict)
    """For a table, texts that name others which a statement may use along with it, as a trigger's code does."""


class NoHistoryError(Exception):
    """The database has a query history, and this says why it cannot be read."""


class Server(ABC):
    naming: Database
    """Gives tables the names that capture gives them."""
    scope: str = ""
    """The part of the namespace that this connection is for, such as one of PostgreSQL's databases."""
    login: str | None = None
    views_search_their_schema = True
    names_columns_by_expression = False
    hides_tables = True
    """Whether its catalog leaves out the tables that the user may not use."""

    def __init__(self) -> None:
        self.unread: dict[Name, str] = {}
        """The tables and schemas that could not be read this time, each with the reason."""

    @abstractmethod
    def relations(self, schemas: Collection[str], track: Track) -> list[Relation]:
        """All tables and views. Where that is slow, it may leave out those of other `schemas`, if any are given."""

    def is_in_scope(self, name: Name) -> bool:
        return True

    def routines(self) -> Iterable[tuple[Name, str | None]]:
        """The user's functions and procedures, with the CREATE statement of those that may be read."""
        return ()

    def history(self, since: datetime) -> History | None:
        """None where this kind of database keeps none."""
        return None


def rows_of(connection: Any, query: str) -> Rows:
    with closing(connection.cursor()) as cursor:
        cursor.execute(query)
        rows: Rows = cursor.fetchall()
    if rows and isinstance(rows[0], Mapping):  # an Airflow connection may ask for such cursors
        return [list(row.values()) for row in cast(Sequence[Mapping[str, Any]], rows)]
    return rows


def is_among(schema: str, schemas: Collection[str]) -> bool:
    return not schemas or schema.casefold() in map(str.casefold, schemas)


def relation(name: Name, columns: Sequence[Column], comment: str | None = None, **details: Any) -> Relation:
    """`details` are further fields of its `Table`."""
    table = Table(name, tuple(lineage.Column(column.name, column.type) for column in columns), **details)
    return Relation(table, columns, comment or None)


def relations_from(tables: Rows, columns: Rows) -> list[Relation]:
    """Both kinds of row begin with the parts of a table's name.

    A table's row goes on with its kind, its comment and a view's query. A column's goes on with its name, type and
    comment, and the expression of a generated one.
    """
    described: dict[Name, list[Column]] = defaultdict(list)
    generated: dict[Name, list[tuple[str, str]]] = defaultdict(list)
    for *parts, column, column_type, comment, expression in columns:
        name = tuple(parts)
        described[name].append(Column(column, column_type or None, comment or None))
        if expression:
            generated[name].append((column, expression))
    found = []
    for *parts, kind, comment, query in tables:
        name = tuple(parts)
        details = {"view_kind": _VIEW_KINDS.get(kind), "query": query or None, "generated": tuple(generated[name])}
        found.append(relation(name, described[name], comment, **details))
    return found
