"""A job's history in rounds: the map indexes and retries of one DAG run count as one."""

import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from sqlalchemy import bindparam, select

from contrail.model.times import DAY, SECOND, now
from contrail.store.database import tables as t
from contrail.store.database.db import Db, Row
from contrail.store.derive.shapes import SUCCEEDED

MINUTE = 60 * SECOND
HOUR = 60 * MINUTE

_PAGES = (64, 4096)
USUAL_ROUNDS = 20
_RUNS = (
    select(t.runs, t.shapes.c.outcome, t.shapes.c.code)
    .join_from(t.runs, t.shapes, t.shapes.c.id == t.runs.c.shape_id)
    .where(t.runs.c.job_id == bindparam("job"), t.runs.c.last_at <= bindparam("until"))
    .order_by(t.runs.c.last_at.desc())
)
_LAST_HEARD = select(t.events.c.at).where(t.events.c.run_id.concat("") != "").order_by(t.events.c.at.desc())


@dataclass(frozen=True, slots=True)
class Round:
    runs: list[Row]
    """The last try of each map index: rows of `tables.runs`, with their shape's `outcome` and `code`."""
    began: int
    """When its first try did."""
    started: int
    ended: int
    failed: list[Row]
    is_running: bool
    by_shape: dict[int, Row]
    """The first of the runs of each shape."""

    @classmethod
    def of(cls, tries: Sequence[Row]) -> "Round":
        ordered = sorted(tries, key=lambda run: (run.first_at, run.try_number or 0, run.run_id))
        runs = list({run.map_index: run for run in ordered}.values())
        failed = [run for run in runs if run.outcome == "failed"]
        is_running = any(run.outcome == "running" for run in runs)
        by_shape = {run.shape_id: run for run in reversed(runs)}
        started, ended = min(run.first_at for run in runs), max(run.last_at for run in runs)
        return cls(runs, runs[0].round_at, started, ended, failed, is_running, by_shape)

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
    def slowest(self) -> Row:
        """The map index that the round waited for, or still does."""
        return max(self.runs, key=lambda run: (run.outcome == "running", run.last_at))

    @property
    def good_runs(self) -> list[Row]:
        return [run for run in self.runs if run.outcome in SUCCEEDED]


class Cadence(NamedTuple):
    """How often a job runs, learnt from its history, since most producers send no schedule."""

    usual: int
    longest: int
    """The longest pause that is normal, as over a weekend."""
    duration: int

    @classmethod
    def of(cls, rounds: Sequence[Round]) -> "Cadence | None":
        """None where there are too few rounds, or they come at no steady pace."""
        rounds = rounds[-USUAL_ROUNDS:]
        gaps = sorted(later - earlier for earlier, later in pairwise(sorted(each.began for each in rounds)))
        if len(gaps) < 2 or (usual := statistics.median_high(gaps)) < MINUTE:
            return None
        if sum(abs(gap - usual) <= usual / 5 for gap in gaps) <= len(gaps) / 2:
            return None
        # One long pause was an outage, unless the history is too short to have seen a second weekend.
        is_outage = len(gaps) > 10 or not (0.9 * DAY < usual < 1.1 * DAY and 2.5 * DAY < gaps[-1] < 3.5 * DAY)
        return cls(usual, max(usual, gaps[-2 if is_outage else -1]), usual_duration(rounds) or 0)

    @property
    def grace(self) -> int:
        return max(min(self.usual // 4, 6 * HOUR), 5 * MINUTE)

    def is_overdue(self, last: Round, at: int) -> bool:
        return at > last.began + self.longest + self.duration + self.grace


def rounds_of(db: Db, job_id: int, until: int, since: int | None = None) -> list[Round]:
    """The job's last rounds up to a time, oldest first: those after `since`, and enough before to say what is usual."""
    for limit in _PAGES:
        runs = db.rows(_RUNS.limit(limit), job=job_id, until=until)
        grouped: dict[tuple[str, int], list[Row]] = defaultdict(list)
        for run in runs:
            grouped[run.parent_run_id or run.run_id, run.round_at].append(run)
        rounds = sorted(map(Round.of, grouped.values()), key=lambda each: (each.ended, each.runs[0].run_id))
        if len(runs) < limit:
            return rounds
        rounds = rounds[1:] or rounds  # the page may have cut the oldest one short
        if sum(since is None or each.ended <= since for each in rounds) >= USUAL_ROUNDS:
            break
    return rounds


def same_index(runs: Sequence[Row], like: Row) -> Row:
    """The run that has the map index of one from another round, or else the first."""
    return next((run for run in runs if run.map_index == like.map_index), runs[0])


def usual_duration(rounds: Sequence[Round]) -> int | None:
    durations = [each.ended - each.started for each in rounds[-USUAL_ROUNDS:] if each.succeeded]
    return statistics.median_high(durations) if durations else None


def is_slow(taken: int, usual: int | None) -> bool:
    return usual is not None and taken > max(3 * usual, usual + 10 * MINUTE)


def last_heard(db: Db) -> int | None:
    """The time of the last run event. Past it the store cannot tell a job that did not run from one that it missed."""
    row = db.first(_LAST_HEARD.where(t.events.c.at <= now() + DAY))
    return None if row is None else int(row.at)
