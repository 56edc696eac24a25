"""Who stated a fact, and whose word counts where two disagree.

An origin is any short text, such as `catalog`. Three are taken, and make no declarations: `user` for what was stated
by hand, `facet` for what events said, and `scan` for what scans found.
"""

from collections.abc import Iterable
from typing import Annotated, Final

from msgspec import Meta

from contrail.store.database.db import Row

USER: Final = "user"
CATALOG: Final = "catalog"
FACET: Final = "facet"
SCAN: Final = "scan"
DERIVED: Final = (FACET, SCAN)
"""Their labels come from the log, so a rebuild makes them again."""

Origin = Annotated[str, Meta(min_length=1, max_length=200, pattern=r"^[^\x00]*$")]

_RANKS: dict[str, int] = {USER: 0, CATALOG: 1, FACET: 3, SCAN: 4}
_OTHERS = 2
_DESCRIPTIONS: dict[str, str] = {
    USER: "a user",
    CATALOG: "the catalog file",
    FACET: "its producer's tags facet",
    SCAN: "a scan",
}


def rank(origin: str) -> tuple[int, str]:
    """The lowest wins. Time plays no part, so that the order in which origins declare changes no answer."""
    return _RANKS.get(origin, _OTHERS), origin


def aliases_in_force(rows: Iterable[Row]) -> dict[int, Row]:
    """A name has one target, so of its rows in `tables.aliases` only one counts. By the name's id."""
    in_force: dict[int, Row] = {}
    for row in sorted(rows, key=lambda row: rank(row.origin)):
        in_force.setdefault(row.name_id, row)
    return in_force


def describe(origin: str) -> str:
    """As it stands in a sentence."""
    return _DESCRIPTIONS.get(origin, repr(origin))
