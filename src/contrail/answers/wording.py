"""Times, lists and paths as answers put them into words."""

from collections.abc import Sequence

from contrail.answers.executions import HOUR, MINUTE
from contrail.model.facets import Json
from contrail.model.times import DAY, SECOND, format_time


def clock_text(at: int) -> str:
    return str(format_time(at // SECOND * SECOND)).replace("T", " ").replace("Z", " UTC")


def span_text(span: int) -> str:
    """As in `3 hours`."""
    units = (("day", DAY, 2), ("hour", HOUR, 2), ("minute", MINUTE, 2), ("second", SECOND, 0))
    name, unit = next((name, unit) for name, unit, least in units if abs(span) >= least * unit)
    count = round(abs(span) / unit)
    return f"{count:,} {name}{'s' * (count != 1)}"


def listed(items: Sequence[str], most: int = 6, separator: str = ", ") -> str:
    """The first few, and how many there are besides.

    >>> listed(["a", "b", "c", "d"], 2)
    'a, b, and 2 more'
    """
    return separator.join([*items[:most], *[f"and {len(items) - most:,} more"] * (len(items) > most)])


def place_text(item: Json) -> str:
    """A dataset's name, with the column if the item has one."""
    return ".".join(filter(None, [item["name"], item["column"]]))


def how_text(step: Json) -> str:
    return str(step["how"] + ", inferred" * step["inferred"])


def path_text(path: Sequence[Json]) -> str:
    """As in `raw.users.email -> [load: masked] -> dim.users.email_hash`."""
    parts = []
    for step in path:
        if step.get("skipped"):
            parts.append(f"({step['skipped']:,} more)")
        if step["job"]:
            parts.append(f"[{step['job']['name']}: {how_text(step)}]")
        if step["name"] is not None:
            parts.append(place_text(step))
    return " -> ".join(parts)
