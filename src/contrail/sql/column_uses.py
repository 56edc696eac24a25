"""Every column that a query needs. That is more than its lineage: a column that no result comes from must exist too."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from contrail.sql.relations import Relation, Star
from contrail.sql.types import SqlNode

_ANY_NAME = "__contrail_any__"

Tables = frozenset[SqlNode]


@dataclass(slots=True)
class ColumnUses:
    """A session without a catalog fills it in. There, all of a table's columns are one star."""

    named: set[tuple[str, Tables]] = field(default_factory=set)
    """Each name, with the tables of which one must have it."""
    aliases: set[tuple[str, Tables]] = field(default_factory=set)
    """The names that were taken for an alias, with the tables whose column of that name might come first."""
    whole: set[SqlNode] = field(default_factory=set)
    """The tables whose rows are used as a whole, as by `SELECT DISTINCT *`."""
    result: set[str] = field(default_factory=set)
    """The names that the result spells out, in lower case."""
    passed: set[SqlNode] = field(default_factory=set)
    """The tables whose columns the result passes on by a star."""

    def add_name(self, name: str, stars: Iterable[Star]) -> None:
        self.named.add((name, _tables(stars)))

    def add_alias(self, name: str, stars: Iterable[Star]) -> None:
        self.aliases.add((name, _tables(stars)))

    def add_whole(self, relation: Relation) -> None:
        self.whole |= _tables(relation.stars)

    def add_result(self, result: Relation) -> None:
        self.result.update(item.name.lower() for item in result.fields)
        self.passed |= _tables(result.stars)


def _tables(stars: Iterable[Star]) -> Tables:
    """The star of a struct leads to that struct's column, and not to a column of the name that is asked for."""
    origins = (origin for star in stars for origin in star.resolve(_ANY_NAME))
    return frozenset(origin.node for origin in origins if origin.column == _ANY_NAME)
