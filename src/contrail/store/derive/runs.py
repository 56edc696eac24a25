"""Fold events into runs. Each step takes a minimum, a maximum or a union, so order and repetition do not matter."""

from collections.abc import Collection, Iterable, Sequence
from operator import attrgetter
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import astuple
from sqlalchemy import select

from contrail.store.database import tables as t
from contrail.store.database.db import Db, among
from contrail.store.derive import executions
from contrail.store.derive.executions import ExecutionKey, ExecutionStart
from contrail.store.derive.shapes import SUCCEEDED, Outcome, RunTimes, ShapeChange, Tally
from contrail.store.parse import summaries
from contrail.store.parse.entries import Entry, RunFacts
from contrail.store.parse.summaries import Summary

RunKey = tuple[str, int]
"""A run's id and its job's."""

_ENDINGS = {"COMPLETE": "COMPLETED", "ABORT": "ABORTED", "FAIL": "FAILED"}
_FACTS = RunFacts.__struct_fields__
_SEVERITY = {"COMPLETED": 0, "ABORTED": 1, "FAILED": 2}
_decode_summaries = msgspec.msgpack.Decoder(dict[int, tuple[int, int]]).decode

_BY_ID = select(t.runs).where(among(t.runs.c.run_id))
_SUMMARIES = select(t.pieces.c.id, t.pieces.c.body).where(among(t.pieces.c.id))


class Run(Struct, gc=False):
    """A row of `tables.runs`."""

    shape_id: int = 0
    round_at: int = 0
    first_at: int = 0
    last_at: int = 0
    named_at: int | None = None
    started_at: int | None = None
    ended_at: int | None = None
    nominal_start: int | None = None
    nominal_end: int | None = None
    map_index: int | None = None
    try_number: int | None = None
    settled_id: int | None = None
    run_id: str = ""
    job_id: int = 0
    parent_run_id: str | None = None
    state: str = "NEW"
    ever_failed: bool = False
    coverage: str | None = None
    summaries: dict[int, tuple[int, int]] = {}
    """For each summary, the time and rank of the last event that brought it."""

    @classmethod
    def of_row(cls, row: Sequence[Any]) -> "Run":
        run = cls(*row)
        run.summaries = _decode_summaries(row[-1])
        return run

    def to_row(self) -> tuple[Any, ...]:
        return (*astuple(self)[:-1], summaries.encode(summaries.in_order(self.summaries)))

    def times(self) -> RunTimes:
        duration = 0 if self.started_at is None or self.ended_at is None else self.ended_at - self.started_at
        milliseconds = min(max(duration, 0) // 1000, 1 << 32)  # bounded, so that no sum overflows
        return RunTimes(self.shape_id, self.round_at, self.last_at, milliseconds)

    def absorb(self, entry: Entry, facts: RunFacts) -> None:
        at = entry.at
        summary = entry.summary
        brought = entry.stamp[:2]
        if at < self.first_at:
            self.first_at = at
        elif at > self.last_at:
            self.last_at = at
        if self.summaries.setdefault(entry.summary_id, brought) < brought:
            self.summaries[entry.summary_id] = brought
        if summary.reads or summary.writes or summary.tasks_id:
            self.named_at = _least(self.named_at, at)
        if entry.event_type == "START":
            self.started_at = _least(self.started_at, at)
        if state := _ENDINGS.get(entry.event_type):
            self.ever_failed |= state != "COMPLETED"
            if self.ended_at is None or (at, _SEVERITY[state]) > (self.ended_at, _SEVERITY[self.state]):
                self.ended_at = at
                self.state = state
        elif self.state == "NEW" and entry.event_type != "OTHER":
            self.state = "RUNNING"
        for name, fact in zip(_FACTS, astuple(facts), strict=True):
            if fact is not None:
                known = getattr(self, name)
                if known is None or known < fact:
                    setattr(self, name, fact)


class RunFold:
    """Brings the runs of one batch up to date, and tells the tally which shape each now has."""

    def __init__(self, db: Db, tally: Tally) -> None:
        self.db = db
        self.tally = tally
        self.runs: dict[RunKey, Run] = {}
        self._stored_times: dict[RunKey, RunTimes] = {}
        self._summaries: dict[int, Summary] = {}
        self._combined: dict[tuple[int, ...], Summary] = {}
        self._mapped_jobs: set[int] = set()
        self._were_unfinished: set[ExecutionStart] = set()

    def apply(self, entries: Sequence[Entry]) -> None:
        self._remember(load(self.db, {(entry.run.run_id, entry.summary.job_id) for entry in entries if entry.run}))
        former_parents = [(run, run.parent_run_id) for run in self.runs.values()]
        self._absorb(entries)
        # A later event may name another parent, and then the run leaves its execution.
        left = {(parent, run.job_id) for run, parent in former_parents if parent and parent != run.parent_run_id}
        self._join_executions(left)

        indexes = [run for run in self.runs.values() if run.map_index is not None]
        mapped = {(run.parent_run_id, run.job_id) for run in indexes if run.parent_run_id} | left
        self._mapped_jobs = {job_id for _, job_id in mapped}
        self._were_unfinished = executions.unfinished(self.db, self._mapped_jobs)
        self._save(self.runs.values())

        # Which map index takes the settled shape depends on all of them, so it is decided once they are stored.
        is_settled = executions.settle(self.db, mapped)
        if is_settled:
            self._remember(load(self.db, is_settled.keys() - self.runs.keys()))
            self._save([self.runs[key] for key in is_settled], settled={key for key in is_settled if is_settled[key]})
        for key, run in self.runs.items():
            self.tally.move(self._stored_times.get(key), run.times())

    def _absorb(self, entries: Sequence[Entry]) -> None:
        for entry in entries:
            facts = entry.run
            if not facts:
                continue
            key = (facts.run_id, entry.summary.job_id)
            if key not in self.runs:
                self.runs[key] = Run(run_id=key[0], job_id=key[1], first_at=entry.at, last_at=entry.at)
            self.runs[key].absorb(entry, facts)
            self._summaries[entry.summary_id] = entry.summary

    def unfinished_executions(self) -> set[ExecutionStart]:
        """Once the tally is saved: those of the batch's mapped tasks."""
        return executions.unfinished(self.db, self._mapped_jobs)

    def mapped_executions(self) -> dict[int, set[int]]:
        """For each mapped task, when the executions began that the batch's runs are in, or were."""
        starts: dict[int, set[int]] = {job_id: set() for job_id in self._mapped_jobs}
        for key, run in self.runs.items() if starts else ():
            if run.job_id in starts:
                starts[run.job_id].update((run.round_at, self._stored_times.get(key, run).round_at))
        return starts

    def waiting_shapes(self, unfinished: set[ExecutionStart]) -> set[int]:
        """The settled shapes of map indexes whose execution is unfinished."""
        if not unfinished:
            return set()
        waiting = (run for run in self.runs.values() if (run.job_id, run.round_at) in unfinished)
        return {run.settled_id for run in waiting if run.settled_id}

    def jobs_affected_by_executions(self, changes: Sequence[ShapeChange], unfinished: set[ExecutionStart]) -> set[int]:
        """The jobs where an execution began or finished, or a settled shape is in an unfinished one."""
        if not self._mapped_jobs:
            return set()
        with_settled_shape = set()
        for shape, _, before, _ in changes:
            # One that only moves on into an unfinished execution stays settled as it was.
            if shape.outcome == "settled" and before is not None:
                with_settled_shape.add((shape.job_id, before))
                with_settled_shape.add((shape.job_id, min(before, shape.round_at or before)))
        began_or_finished = unfinished ^ self._were_unfinished
        return {job_id for job_id, _ in began_or_finished | (unfinished & with_settled_shape)}

    def _remember(self, runs: Iterable[Run]) -> None:
        for run in runs:
            key = (run.run_id, run.job_id)
            if key not in self.runs:
                self.runs[key] = run
                self._stored_times[key] = run.times()

    def _join_executions(self, left: set[ExecutionKey]) -> None:
        """Tell each run when its execution began. Its other runs are read only if that time may have moved."""
        earliest = self._earliest()
        began = executions.beginnings(self.db, earliest)
        moved = left.union(key for key, at in began.items() if earliest[key] < at)
        if moved:
            self._remember(map(Run.of_row, executions.members(self.db, moved)))
            earliest = self._earliest()
        earliest |= {key: at for key, at in began.items() if key not in moved}
        for run in self.runs.values():
            run.round_at = earliest[run.parent_run_id, run.job_id] if run.parent_run_id else run.first_at

    def _earliest(self) -> dict[ExecutionKey, int]:
        latest_first = sorted(self.runs.values(), key=attrgetter("first_at"), reverse=True)
        return {(run.parent_run_id, run.job_id): run.first_at for run in latest_first if run.parent_run_id}

    def _save(self, runs: Collection[Run], settled: Collection[RunKey] = ()) -> None:
        """Give the runs their shapes, and write them. Of the map indexes, only those named take a settled one."""
        needed = {summary_id for run in runs for summary_id in run.summaries}.difference(self._summaries)
        self._summaries |= {
            summary_id: summaries.decode(body) for summary_id, body in self.db.lookup(_SUMMARIES, needed)
        }
        for run in runs:
            content = self._content(run)
            run.coverage = content.coverage
            run.settled_id = None
            outcome = _outcome(run, content)
            is_sound = outcome in SUCCEEDED and not run.ever_failed
            if outcome == "settled" and run.parent_run_id and run.map_index is not None:
                if content.source_hash or content.sql_hash:  # without code it could retire nothing
                    run.settled_id = self.tally.define(content, outcome, is_sound=True, stands_in=True)
                outcome = "completed"
            if run.settled_id and (run.run_id, run.job_id) in settled:
                run.shape_id = run.settled_id
            else:
                run.shape_id = self.tally.define(content, outcome, is_sound=is_sound)
        self.db.insert(t.runs, [run.to_row() for run in runs], replace=True)

    def _content(self, run: Run) -> Summary:
        order = tuple(run.summaries)
        if len(order) > 1:
            # By time, and among events of one time by id, so that the order of arrival does not count.
            order = tuple(sorted(sorted(order), key=run.summaries.__getitem__))
        if order not in self._combined:
            self._combined[order] = summaries.combine([self._summaries[summary_id] for summary_id in order])
        return self._combined[order]


def load(db: Db, keys: Collection[RunKey]) -> list[Run]:
    rows = db.lookup(_BY_ID, {run_id for run_id, _ in keys})
    return [run for run in map(Run.of_row, rows) if (run.run_id, run.job_id) in keys]


def _outcome(run: Run, content: Summary) -> Outcome:
    if run.state in ("FAILED", "ABORTED"):
        return "failed"
    if run.state != "COMPLETED" and not content.streaming:
        return "running"
    # Other producers send a run without inputs whenever they could not work them out.
    is_empty = not content.reads and not (content.writes and content.coverage)
    return "completed" if run.ever_failed or is_empty else "settled"


def _least(known: int | None, other: int) -> int:
    return other if known is None or other < known else known
