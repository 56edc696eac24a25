"""What a query yields: named fields, each with the table columns that it comes from."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import Final, NamedTuple

from contrail.model.flow import Derivation
from contrail.sql.types import SqlNode

IDENTITY: Final = Derivation()
TRANSFORMATION: Final = Derivation("TRANSFORMATION")
AGGREGATION: Final = Derivation("AGGREGATION")
FILTER: Final = Derivation("FILTER")
JOIN: Final = Derivation("JOIN")
GROUP_BY: Final = Derivation("GROUP_BY")
SORT: Final = Derivation("SORT")
WINDOW: Final = Derivation("WINDOW")
CONDITIONAL: Final = Derivation("CONDITIONAL")


class Origin(NamedTuple):
    node: SqlNode
    column: str
    how: Derivation = IDENTITY


Lineage = frozenset[Origin]
NOTHING: Final[Lineage] = frozenset()


def derive(lineage: Lineage, how: Derivation) -> Lineage:
    if how is IDENTITY or not lineage:
        return lineage
    return frozenset(Origin(node, column, earlier.then(how)) for node, column, earlier in lineage)


def merge(lineages: Iterable[Lineage]) -> Lineage:
    return NOTHING.union(*lineages)


class ImpliedName(str):
    """The name that a value takes from a function or a variable, as `sum(a)` is called `sum` in PostgreSQL."""

    __slots__ = ()


class Field(NamedTuple):
    name: str
    lineage: Lineage = NOTHING
    members: "Relation | None" = None
    """The parts of a struct or a row, or of each element of an array of them, where the query built it."""


class Star(NamedTuple):
    """Any number of fields whose names are not known, such as those of a table without a schema."""

    label: str
    """What has no schema, for messages."""
    resolve: Callable[[str], Lineage]
    excluded: frozenset[str] = frozenset()
    """Names, in lower case, that are certainly not among them."""
    tables: frozenset[SqlNode] = frozenset()
    """Set where they are just the columns of a table, unchanged. A UNION has a table for each branch."""
    is_in_order: bool = True
    """Whether they stand in the table's order, with no other field between them."""


Item = Field | Star


@dataclass(slots=True)
class Table:
    """A table, a view or a file, with what is known of it."""

    node: SqlNode
    columns: tuple[str, ...] = ()
    temporary: bool = False
    complete: bool = False
    """Whether `columns` is all of them."""
    discover: Callable[[str], None] | None = None
    """For a table filled by `SELECT *` without a schema: told each column name that later statements reveal."""
    copied_star: Star | None = None
    """That star, while nothing else has changed the table."""
    behind: "Relation | None" = None
    """For a table that keeps no rows of its own, such as a foreign table: those that it stands for."""
    leading: int = 0
    """How many of `columns` come before those that are not known."""

    computed: frozenset[str] = frozenset()
    """The columns that an insert without a column list passes over."""

    _indexed: tuple[str, ...] | None = None
    """The columns that the next two were made from."""
    _exact: frozenset[str] = frozenset()
    _by_lower_case: dict[str, str] = field(default_factory=dict)

    def insertable(self) -> list[str]:
        """The columns that an insert without a column list fills. Empty where they are not all known."""
        if not self.complete:
            return []
        return [name for name in self.columns if name not in self.computed]

    def spelling(self, name: str) -> str:
        """A column's name as this table has it."""
        if self._indexed is not self.columns:
            self._indexed = self.columns
            self._exact = frozenset(self.columns)
            self._by_lower_case = {column.lower(): column for column in reversed(self.columns)}
        if name in self._exact:
            return name
        return self._by_lower_case.get(name.lower(), name)


@dataclass(slots=True)
class Relation:
    """Its items must not change once it has been looked into."""

    items: list[Item] = field(default_factory=list)
    rows: Lineage = NOTHING
    """The columns that decide which rows there are, and in what order."""
    table: Table | None = None
    """The table that a change to these rows would change."""
    cte_depth: int = 0
    _index: dict[str, list[Field]] | None = None
    _stars: list[Star] | None = None

    @property
    def fields(self) -> list[Field]:
        return [item for item in self.items if isinstance(item, Field)]

    @property
    def stars(self) -> list[Star]:
        if self._stars is None:
            self._stars = [item for item in self.items if isinstance(item, Star)]
        return self._stars

    def lineage(self) -> Lineage:
        return merge(item.lineage for item in self.fields)

    def named(self, name: str) -> Field | None:
        """The field of this name. An exact match beats one in another letter case."""
        if self._index is None:
            self._index = {}
            for item in self.fields:
                self._index.setdefault(item.name.lower(), []).append(item)
        if not self._index:
            return None
        alike = self._index.get(name.lower())
        if alike:
            return next((item for item in alike if item.name == name), alike[0])
        if name[:1] == "$" and name[1:].isdigit():
            return self._at_position(int(name[1:]))
        return None

    def _at_position(self, number: int) -> Field | None:
        """The column that `$2` names, unless a star before it hides its position."""
        leading = self.items[:number]
        if not leading or any(isinstance(item, Star) for item in leading):
            return None
        return self.fields[len(leading) - 1]

    def stars_with(self, name: str) -> list[Star]:
        return [star for star in self.stars if name.lower() not in star.excluded]

    def with_items(self, items: list[Item]) -> "Relation":
        return Relation(items, self.rows, self.table, self.cte_depth)


def without(items: Iterable[Item], names: Iterable[str]) -> list[Item]:
    """What `* EXCEPT (names)` gives."""
    lowered = frozenset(name.lower() for name in names)
    kept: list[Item] = []
    for item in items:
        if isinstance(item, Star):
            kept.append(item._replace(excluded=item.excluded | lowered))
        elif item.name.lower() not in lowered:
            kept.append(item)
    return kept


def map_fields(items: Iterable[Item], change: Callable[[Field], Field]) -> list[Item]:
    """The items with each field changed, and each star as it was."""
    return [change(item) if isinstance(item, Field) else item for item in items]


def altered(items: Iterable[Item]) -> list[Item]:
    """For items whose stars no longer give all of a table's columns as they are."""
    return [item._replace(tables=frozenset()) if isinstance(item, Star) else item for item in items]


def out_of_order(items: Iterable[Item]) -> list[Item]:
    return [item._replace(is_in_order=False) if isinstance(item, Star) else item for item in items]


def either(value: Field, other: Field) -> Field:
    """One of two values. The members of records are matched by name."""
    members = value.members or other.members
    if value.members and other.members:
        members = Relation(map_fields(value.members.items, partial(_or_namesake, other.members)))
    return Field(value.name, value.lineage | other.lineage, members)


def _or_namesake(others: Relation, member: Field) -> Field:
    other = others.named(member.name)
    return either(member, other) if other else member


def with_replaced(items: list[Item], name: str, value: Field) -> list[Item]:
    """What `* REPLACE (value AS name)` gives. Where the name is inside a star, its position is not known."""
    if not Relation(items).named(name):
        return [*without(out_of_order(items), [name]), value]
    return map_fields(items, lambda item: value if item.name.lower() == name.lower() else item)
