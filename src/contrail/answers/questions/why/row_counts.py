"""Versions with far more or far fewer rows than usual."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from contrail.answers import run_facts
from contrail.answers.executions import Round
from contrail.answers.nodes import Nodes
from contrail.answers.questions.why.causes import Cause, is_new
from contrail.answers.wording import clock_text
from contrail.store.database.db import Row
from contrail.store.read.graph import READ
from contrail.store.read.history import Touched

_USUAL_VERSIONS = 14
_MOST_NEW_VERSIONS = 48
_MOST_RUNS_COUNTED = 600

_Key = tuple[int, str, int, str]
"""A round as far as it had come by some time, and a side of its runs."""


class Count(NamedTuple):
    version: Round
    parts: list[tuple[Row, int]]
    """What each map index reported."""

    @property
    def rows(self) -> int:
        return sum(rows for _, rows in self.parts)


class RowCounts:
    """Sorts each round's reports by dataset once, since every map index may have a source of its own."""

    def __init__(self, nodes: Nodes) -> None:
        self._nodes = nodes
        self._reports: dict[_Key, dict[int, list[tuple[Row, Touched]]]] = {}

    def of(self, dataset: Row, rounds: Sequence[Round], role: str, since: int | None) -> list[Count]:
        """The rows that the last of these rounds read or wrote, as far as they said."""
        new = min(sum(is_new(each, since) for each in rounds), _MOST_NEW_VERSIONS)
        if not new:
            return []
        rounds = rounds[-(new + _USUAL_VERSIONS) :][-max(2, _MOST_RUNS_COUNTED // len(rounds[-1].runs)) :]
        newest = self._totals(dataset, rounds[-1:], role)
        return self._totals(dataset, rounds[:-1], role) + newest if newest else []

    def _totals(self, dataset: Row, rounds: Sequence[Round], role: str) -> list[Count]:
        new = {key: each for each in rounds if (key := _key(each, role)) not in self._reports}
        details = iter(self._nodes.details([run for each in new.values() for run in each.runs]))
        for key, each in new.items():
            reports = self._reports[key] = defaultdict(list)
            for run, detail in zip(each.runs, islice(details, len(each.runs)), strict=True):
                for dataset_id, touched in (detail.inputs if role == READ else detail.outputs).items():
                    reports[dataset_id].append((run, touched))
        totals = []
        for each in rounds:
            reported = self._reports[_key(each, role)].get(dataset.id, ())
            parts = [(run, rows) for run, touched in reported if (rows := run_facts.row_count(touched)) is not None]
            totals += [Count(each, parts)] if parts else []
        return totals


def _key(of: Round, role: str) -> _Key:
    return of.runs[0].job_id, of.runs[0].run_id, of.ended, role


def sudden_change(dataset: Row, counts: Sequence[Count], since: int | None) -> Iterator[Cause]:
    totals = [count.rows for count in counts]
    for position in reversed(range(1, len(counts))):
        version, rows = counts[position].version, totals[position]
        earlier = totals[:position][-_USUAL_VERSIONS:]
        if is_new(version, since) and is_sudden(rows, earlier):
            usual = round(statistics.median(earlier))
            verb, basis = "fell" if rows < usual else "rose", "before" if len(earlier) == 1 else "usually"
            evidence = (
                f"The row count of {dataset.name} {verb} to {rows:,} at {clock_text(version.ended)}. "
                f"It was {basis} {usual:,}."
            )
            details = {"rows": rows, "usual": usual, "earlier": earlier}
            run = _most_changed(counts[position - 1], counts[position])
            yield Cause("row_count_change", dataset.id, version.ended, evidence, run, details)
            return


def _most_changed(before: Count, after: Count) -> Row:
    was = {run.map_index: rows for run, rows in before.parts}
    return max(after.parts, key=lambda part: abs(part[1] - was.get(part[0].map_index, 0)))[0]


def is_sudden(rows: int, earlier: Sequence[int]) -> bool:
    """Far from the usual count, and far more so than the count usually strays. Steady growth is not sudden."""
    usual = statistics.median(earlier)
    strays = sorted(abs(count - usual) for count in earlier)
    if rows == 0:
        return min(earlier) > 0 or (len(earlier) > 2 and sorted(earlier)[1] > 0)
    noise = max(usual * (0.3 if len(earlier) > 2 else 0.45), 2 * math.sqrt(usual), 2)
    return (
        abs(rows - usual) > max(noise, 1.5 * strays[-2 if len(strays) > 4 else -1]) and abs(rows - earlier[-1]) > noise
    )
