"""Times, lists and paths as answers put them into words."""

from collections.abc import Sequence

from contrail.answers.replies import NamedGap, Step
from contrail.model.gaps import ANYWHERE, LOCAL_FILES
from contrail.model.times import DAY, HOUR, MINUTE, SECOND, format_time

SAME_FILE = "may be the same file"
IN_FOLDER = "lies in the folder"
HOLDS_FILE = "holds the file"
TO_COUNTERPART = (SAME_FILE, IN_FOLDER, HOLDS_FILE)
"""How a path goes from a dataset to its counterpart, with no job between them."""
ACROSS_GAP = "across a gap"
ACROSS_SILENT_TASK = "across a task that has never reported"


def clock_text(at: int) -> str:
    return format_time(at // SECOND * SECOND).replace("T", " ").replace("Z", " UTC")


def span_text(span: int) -> str:
    """As in `3 hours`: in the largest unit of which there are at least two."""
    units = (("day", DAY), ("hour", HOUR), ("minute", MINUTE))
    name, unit = next(((name, unit) for name, unit in units if abs(span) >= 2 * unit), ("second", SECOND))
    count = round(abs(span) / unit)
    return f"1 {name}" if count == 1 else f"{count:,} {name}s"


def listed(items: Sequence[str], most: int = 6, separator: str = ", ") -> str:
    """The first few, and how many there are besides.

    >>> listed(["a", "b", "c", "d"], 2)
    'a, b, and 2 more'
    """
    shown = list(items[:most])
    if len(items) > most:
        shown.append(f"and {len(items) - most:,} more")
    return separator.join(shown)


def place_text(dataset: str | None, column: str | None) -> str:
    return ".".join(filter(None, [dataset, column]))


def how_text(step: Step) -> str:
    return f"{step['how']}, inferred" if step["inferred"] else step["how"]


def task_text(gap: NamedGap) -> str:
    return gap["task"] or "A task of another DAG"


def scope_text(gap: NamedGap) -> str:
    """What a gap may have reached, as in `may reach local files, s3://lake`."""
    names = ["local files" if entry == LOCAL_FILES else entry for entry in gap["systems"] if entry != ANYWHERE]
    if ANYWHERE in gap["systems"]:
        return f"may reach anything, such as {listed(names)}" if names else "may reach anything"
    return f"may reach {listed(names)}" if names else ""


def path_text(path: Sequence[Step]) -> str:
    """As in `raw.users.email -> [load: masked] -> dim.users.email_hash`."""
    parts = []
    for step in path:
        if step.get("skipped"):
            parts.append(f"({step['skipped']:,} more)")
        if step["job"]:
            parts.append(f"[{step['job']['name']}: {how_text(step)}]")
        elif step["how"] in (*TO_COUNTERPART, ACROSS_SILENT_TASK):
            parts.append(f"({step['how']})")
        if step["name"] is not None:
            parts.append(place_text(step["name"], step["column"]))
    return " -> ".join(parts)
