"""What a query yields: named fields, each with the table columns that it comes from."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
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

    computed: frozenset[str] = frozenset()
    """The columns that an insert without a column list passes over."""

    _spellings: tuple[object, dict[str, str], frozenset[str]] = (None, {}, frozenset())

    def insertable(self) -> list[str]:
        """The columns that an insert without a column list fills. Empty where they are not all known."""
        return [name for name in self.columns if name not in self.computed] if self.complete else []

    def spelling(self, name: str) -> str:
        """A column's name as this table has it."""
        if self._spellings[0] is not self.columns:
            alike = {column.lower(): column for column in reversed(self.columns)}
            self._spellings = self.columns, alike, frozenset(self.columns)
        _, alike, exact = self._spellings
        return name if name in exact else alike.get(name.lower(), name)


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
        if not alike and name[:1] == "$" and name[1:].isdigit():
            # Snowflake names a column by its position.
            leading = self.items[: int(name[1:])]
            alike = self.fields[: len(leading)][-1:] if all(isinstance(item, Field) for item in leading) else None
        return next((item for item in alike if item.name == name), alike[0]) if alike else None

    def stars_with(self, name: str) -> list[Star]:
        return [star for star in self.stars if name.lower() not in star.excluded]

    def with_items(self, items: list[Item]) -> "Relation":
        return Relation(items, self.rows, self.table, self.cte_depth)


def without(items: Iterable[Item], names: Iterable[str]) -> list[Item]:
    lowered = frozenset(name.lower() for name in names)
    return [
        item._replace(excluded=item.excluded | lowered) if isinstance(item, Star) else item
        for item in items
        if isinstance(item, Star) or item.name.lower() not in lowered
    ]


def either(value: Field, other: Field) -> Field:
    """One of two values. The members of records are matched by name."""
    members = value.members or other.members
    if value.members and (others := other.members):
        members = Relation([_or_member(item, others) for item in value.members.items])
    return Field(value.name, value.lineage | other.lineage, members)


def _or_member(item: Item, others: Relation) -> Item:
    other = others.named(item.name) if isinstance(item, Field) else None
    return either(item, other) if other and isinstance(item, Field) else item


def swapped(items: list[Item], name: str, value: Field) -> list[Item]:
    if Relation(items).named(name):
        return [value if isinstance(item, Field) and item.name.lower() == name.lower() else item for item in items]
    return [*without(items, [name]), value]
