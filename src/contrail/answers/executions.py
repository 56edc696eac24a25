"""A job's history in executions: the tries and map indexes of one DAG run count as one."""

import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from contrail.model.times import DAY, HOUR, MINUTE
from contrail.store.database.db import Db
from contrail.store.read import runs as read_runs
from contrail.store.read.rows import SUCCEEDED, ShapedRun

USUAL_EXECUTIONS = 20
"""So many say what is usual for a job."""

LEAST_DELAY = 10 * MINUTE
"""A run that loses less time than this is not late."""

_RUNS_READ = (64, 4096)
"""The first is enough for most jobs. A mapped task needs the second."""


@dataclass(frozen=True, slots=True)
class Execution:
    runs: list[ShapedRun]
    """The last try of each map index."""
    began: int
    """When its first try did."""
    started: int
    ended: int
    failed: list[ShapedRun]
    is_running: bool
    by_shape: dict[int, ShapedRun]
    """The first of the runs of each shape."""

    @classmethod
    def of(cls, tries: Sequence[ShapedRun]) -> "Execution":
        ordered = sorted(tries, key=lambda run: (run.first_at, run.try_number or 0, run.run_id))
        runs = list({run.map_index: run for run in ordered}.values())
        return cls(
            runs=runs,
            began=runs[0].round_at,
            started=min(run.first_at for run in runs),
            ended=max(run.last_at for run in runs),
            failed=[run for run in runs if run.outcome == "failed"],
            is_running=any(run.outcome == "running" for run in runs),
            by_shape={run.shape_id: run for run in reversed(runs)},
        )

    @property
    def succeeded(self) -> bool:
        return not self.failed and not self.is_running

    @property
    def is_fully_seen(self) -> bool:
        return all(run.coverage in (None, "full") for run in self.runs)

    @property
    def shape_ids(self) -> frozenset[int]:
        return frozenset(self.by_shape)

    @property
    def slowest(self) -> ShapedRun:
        """The map index that it waited for, or still does."""
        return max(self.runs, key=lambda run: (run.outcome == "running", run.last_at))

    @property
    def good_runs(self) -> list[ShapedRun]:
        return [run for run in self.runs if run.outcome in SUCCEEDED]


class Cadence(NamedTuple):
    """How often a job runs, learnt from its history, since most producers send no schedule."""

    usual: int
    longest: int
    """The longest pause that is normal, as over a weekend."""
    duration: int

    @classmethod
    def of(cls, executions: Sequence[Execution]) -> "Cadence | None":
        """None where there are too few executions, or they come at no steady pace."""
        executions = executions[-USUAL_EXECUTIONS:]
        beginnings = sorted(each.began for each in executions)
        pauses = sorted(later - earlier for earlier, later in pairwise(beginnings))
        if len(pauses) < 2:
            return None
        usual = statistics.median_high(pauses)
        near_usual = sum(abs(pause - usual) <= usual / 5 for pause in pauses)
        if usual < MINUTE or near_usual <= len(pauses) / 2:
            return None
        # One long pause was an outage, unless the history is too short to have seen a second weekend.
        is_daily = 0.9 * DAY < usual < 1.1 * DAY
        is_first_weekend = len(pauses) <= 10 and is_daily and 2.5 * DAY < pauses[-1] < 3.5 * DAY
        longest = pauses[-1] if is_first_weekend else pauses[-2]
        return cls(usual, max(usual, longest), usual_duration(executions) or 0)

    @property
    def grace(self) -> int:
        return max(min(self.usual // 4, 6 * HOUR), 5 * MINUTE)

    def deadline(self, last: Execution) -> int:
        return last.began + self.longest + self.duration + self.grace

    def is_overdue(self, last: Execution, at: int) -> bool:
        return at > self.deadline(last)


def executions_of(db: Db, job_id: int, until: int, since: int | None = None) -> list[Execution]:
    """A job's last ones up to a time, oldest first: those after `since`, and enough before to say what is usual."""
    for limit in _RUNS_READ:
        runs = read_runs.with_shapes(db, job_id, until, limit)
        grouped: dict[tuple[str, int], list[ShapedRun]] = defaultdict(list)
        for run in runs:
            grouped[run.parent_run_id or run.run_id, run.round_at].append(run)
        executions = sorted(map(Execution.of, grouped.values()), key=lambda each: (each.ended, each.runs[0].run_id))
        if len(runs) < limit:
            return executions
        executions = executions[1:] or executions  # the limit may have cut the oldest one short
        if sum(since is None or each.ended <= since for each in executions) >= USUAL_EXECUTIONS:
            break
    return executions


def same_index(runs: Sequence[ShapedRun], like: ShapedRun) -> ShapedRun:
    """The run that has the map index of one from another execution, or else the first."""
    return next((run for run in runs if run.map_index == like.map_index), runs[0])


def usual_duration(executions: Sequence[Execution]) -> int | None:
    durations = [each.ended - each.started for each in executions[-USUAL_EXECUTIONS:] if each.succeeded]
    return statistics.median_high(durations) if durations else None


def is_slow(taken: int, usual: int | None) -> bool:
    return usual is not None and taken > slow_after(usual)


def slow_after(usual: int) -> int:
    return max(3 * usual, usual + LEAST_DELAY)
