"""Versions with far more or far fewer rows than usual."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise
from typing import NamedTuple

from contrail.answers import run_facts
from contrail.answers.executions import Execution
from contrail.answers.nodes import Nodes
from contrail.answers.questions.why.causes import Cause, CauseDetails, is_new
from contrail.answers.wording import clock_text
from contrail.store.read.graph import READ
from contrail.store.read.history import Touched
from contrail.store.read.rows import DatasetRow, RunRow

USUAL_VERSIONS = 14
_STEPS_OF_GROWTH = 7
_MOST_NEW_VERSIONS = 48
_MOST_RUNS_COUNTED = 600

_Key = tuple[int, str, int, str]
"""An execution as far as it had come by some time, and a side of its runs."""


class Count(NamedTuple):
    version: Execution
    parts: list[tuple[RunRow, int]]
    """What each map index reported."""

    @property
    def rows(self) -> int:
        return sum(rows for _, rows in self.parts)


class RowCounts:
    """Sorts each execution's reports by dataset once, since every map index may have a source of its own."""

    def __init__(self, nodes: Nodes) -> None:
        self._nodes = nodes
        self._reports: dict[_Key, dict[int, list[tuple[RunRow, Touched]]]] = {}

    def of(self, dataset: DatasetRow, executions: Sequence[Execution], role: str, since: int | None) -> list[Count]:
        """The rows that the last of these executions read or wrote, as far as they said."""
        new = min(sum(is_new(each, since) for each in executions), _MOST_NEW_VERSIONS)
        if not new:
            return []
        most_affordable = max(2, _MOST_RUNS_COUNTED // len(executions[-1].runs))
        *earlier, last = executions[-min(new + USUAL_VERSIONS, most_affordable) :]
        # Most jobs report no counts, and the last execution tells that.
        newest = self._totals(dataset, [last], role)
        if not newest:
            return []
        return self._totals(dataset, earlier, role) + newest

    def _totals(self, dataset: DatasetRow, executions: Sequence[Execution], role: str) -> list[Count]:
        self._load(executions, role)
        totals = []
        for each in executions:
            parts = []
            for run, touched in self._reports[_key(each, role)].get(dataset.id, ()):
                rows = run_facts.row_count(touched)
                if rows is not None:
                    parts.append((run, rows))
            if parts:
                totals.append(Count(each, parts))
        return totals

    def _load(self, executions: Sequence[Execution], role: str) -> None:
        new = [each for each in executions if _key(each, role) not in self._reports]
        details = iter(self._nodes.details([run for each in new for run in each.runs]))
        for each in new:
            reports = self._reports[_key(each, role)] = defaultdict(list)
            for run, detail in zip(each.runs, islice(details, len(each.runs)), strict=True):
                side = detail.inputs if role == READ else detail.outputs
                for dataset_id, touched in side.items():
                    reports[dataset_id].append((run, touched))


def _key(execution: Execution, role: str) -> _Key:
    first = execution.runs[0]
    return first.job_id, first.run_id, execution.ended, role


def sudden_change(dataset: DatasetRow, counts: Sequence[Count], since: int | None) -> Iterator[Cause]:
    totals = [count.rows for count in counts]
    for position in reversed(range(1, len(counts))):
        version = counts[position].version
        rows = totals[position]
        earlier = totals[:position][-USUAL_VERSIONS:]
        if is_new(version, since) and is_sudden(rows, earlier) and not _begins_growth(totals, position):
            is_from_last = len(earlier) == 1 or _growth(earlier) is not None
            usual = earlier[-1] if is_from_last else round(statistics.median(earlier))
            verb = "fell" if rows < usual else "rose"
            basis = f"{usual:,} before" if is_from_last else f"usually {usual:,}"
            evidence = (
                f"The row count of {dataset.name} {verb} to {rows:,} at {clock_text(version.ended)}. It was {basis}."
            )
            details: CauseDetails = {"rows": rows, "usual": usual, "earlier": earlier}
            run = _most_changed(counts[position - 1], counts[position])
            yield Cause("row_count_change", dataset.id, version.ended, evidence, run, details)
            return


def _most_changed(before: Count, after: Count) -> RunRow:
    """Of a mapped task, the index whose count changed most. The cause links to its log."""
    was = {run.map_index: rows for run, rows in before.parts}
    return max(after.parts, key=lambda part: abs(part[1] - was.get(part[0].map_index, 0)))[0]


def is_sudden(rows: int, earlier: Sequence[int]) -> bool:
    """Far from the usual count, and far more so than the count usually strays. Steady growth is not sudden."""
    if rows == 0:
        # One empty version among several does not make empty ones usual.
        return min(earlier) > 0 or (len(earlier) > 2 and sorted(earlier)[1] > 0)
    if _is_far_below_quiet_days(rows, earlier):
        return True
    share = 0.3 if len(earlier) > 2 else 0.45
    steps = _growth(earlier)
    if steps:
        last = earlier[-1]
        noise = _noise(last, share)
        # A table that grows may also stand still for a day, or grow twice as much as it has before.
        return rows < last - noise or rows > last + steps[-1] + max(noise, 1.5 * max(steps))
    usual = statistics.median(earlier)
    deviations = sorted(abs(count - usual) for count in earlier)
    # With enough history, the widest is taken for an outlier.
    widest = deviations[-2] if len(deviations) > 4 else deviations[-1]
    noise = _noise(usual, share)
    is_unusual = abs(rows - usual) > max(noise, 1.5 * widest)
    return is_unusual and abs(rows - earlier[-1]) > noise


def _is_far_below_quiet_days(rows: int, earlier: Sequence[int]) -> bool:
    """Where weekends are quiet, the count strays so far that no fall would stand out otherwise."""
    if len(earlier) < 5:
        return False
    quiet = min(sorted(earlier)[1], earlier[-1])
    return rows < quiet / 4 and quiet - rows > _noise(quiet, 0)


def _noise(rows: float, share: float) -> float:
    return max(rows * share, 2 * math.sqrt(rows), 2)


def _growth(counts: Sequence[int]) -> list[int] | None:
    """The last steps of a count that never shrinks, mostly grows, and has grown by a tenth in them."""
    steps = [later - earlier for earlier, later in pairwise(counts)][-_STEPS_OF_GROWTH:]
    if steps and min(steps) >= 0 and statistics.median_low(steps) > 0 and sum(steps) > counts[-1] / 10:
        return steps
    return None


def _begins_growth(totals: Sequence[int], position: int) -> bool:
    """A table's second version may be twice its first. Only the third tells that it grows like that."""
    if position != 1 or len(totals) < 3:
        return False
    first_step, second_step = totals[1] - totals[0], totals[2] - totals[1]
    return 0 < first_step <= 2 * second_step
