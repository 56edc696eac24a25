"""Fold events into runs. Each step takes a minimum, a maximum or a union, so order and repetition do not matter."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import astuple
from sqlalchemy import func, select

from contrail.store import pieces
from contrail.store import tables as t
from contrail.store.db import Db, among, unindexed
from contrail.store.entries import Entry, RunFacts
from contrail.store.pieces import Piece
from contrail.store.shapes import Outcome, Share, Tally

RunKey = tuple[str, int]
"""A run's id and its job's; or, for the runs that count together, their parent run's id and their job's."""

_ENDINGS = {"COMPLETE": "COMPLETED", "ABORT": "ABORTED", "FAIL": "FAILED"}
_FACTS = RunFacts.__struct_fields__[1:]
_SEVERITY = {"COMPLETED": 0, "ABORTED": 1, "FAILED": 2}
_decode_pieces = msgspec.msgpack.Decoder(dict[int, tuple[int, int]]).decode

_BY_ID = select(t.runs).where(among(t.runs.c.run_id))
_PIECES = select(t.pieces.c.id, t.pieces.c.body).where(among(t.pieces.c.id))
_ROUNDS = (
    select(t.runs.c.parent_run_id, t.runs.c.job_id, func.min(t.runs.c.first_at))
    .where(among(t.runs.c.parent_run_id))
    .group_by(t.runs.c.parent_run_id, t.runs.c.job_id)
)


class Run(Struct, kw_only=True, gc=False):
    """A row of `tables.runs`."""

    shape_id: int = 0
    round_at: int = 0
    first_at: int
    last_at: int
    named_at: int | None = None
    started_at: int | None = None
    ended_at: int | None = None
    nominal_start: int | None = None
    nominal_end: int | None = None
    map_index: int | None = None
    try_number: int | None = None
    run_id: str
    job_id: int
    parent_run_id: str | None = None
    state: str = "NEW"
    ever_failed: bool = False
    coverage: str | None = None
    pieces: dict[int, tuple[int, int]] = {}
    """For each piece, the time and rank of the last event that brought it."""

    @classmethod
    def of_row(cls, row: Sequence[Any]) -> "Run":
        values: tuple[Any, ...] = (*row[:-1], _decode_pieces(row[-1]))
        return cls(**dict(zip(cls.__struct_fields__, values, strict=True)))

    def to_row(self) -> tuple[Any, ...]:
        return (*astuple(self)[:-1], pieces.encode(pieces.in_order(self.pieces)))

    def share(self) -> Share:
        duration = 0 if self.started_at is None or self.ended_at is None else self.ended_at - self.started_at
        return Share(self.shape_id, self.round_at, self.last_at, min(max(duration, 0) // 1000, 1 << 32))

    def absorb(self, entry: Entry, facts: RunFacts) -> None:
        at, piece = entry.at, entry.piece
        self.first_at, self.last_at = min(self.first_at, at), max(self.last_at, at)
        self.pieces[entry.piece_id] = max(self.pieces.get(entry.piece_id, entry.stamp[:2]), entry.stamp[:2])
        if piece.reads or piece.writes or piece.tasks_id:
            self.named_at = _least(self.named_at, at)
        if entry.event_type == "START":
            self.started_at = _least(self.started_at, at)
        if state := _ENDINGS.get(entry.event_type):
            self.ever_failed |= state != "COMPLETED"
            if self.ended_at is None or (at, _SEVERITY[state]) > (self.ended_at, _SEVERITY[self.state]):
                self.ended_at, self.state = at, state
        elif self.state == "NEW" and entry.event_type != "OTHER":
            self.state = "RUNNING"
        for name in _FACTS:
            if (fact := getattr(facts, name)) is not None:
                known = getattr(self, name)
                setattr(self, name, fact if known is None else max(known, fact))

    def is_sound(self) -> bool:
        return not self.ever_failed and self.coverage in (None, "full")


class RunFold:
    """Brings the runs of one batch up to date, and tells the tally which shape each now has."""

    def __init__(self, db: Db, tally: Tally) -> None:
        self.db = db
        self.tally = tally
        self.runs: dict[RunKey, Run] = {}
        self._stored: dict[RunKey, tuple[Sequence[Any], Share]] = {}
        self._pieces: dict[int, Piece] = {}
        self._combined: dict[tuple[int, ...], Piece] = {}

    def apply(self, entries: Sequence[Entry]) -> None:
        wanted = {(entry.run.run_id, entry.piece.job_id) for entry in entries if entry.run}
        rows = self.db.lookup(_BY_ID, {run_id for run_id, _ in wanted})
        self._remember(row for row in rows if (row.run_id, row.job_id) in wanted)
        parents = {key: run.parent_run_id for key, run in self.runs.items()}
        for entry in entries:
            if facts := entry.run:
                key = (facts.run_id, entry.piece.job_id)
                if key not in self.runs:
                    self.runs[key] = Run(run_id=key[0], job_id=key[1], first_at=entry.at, last_at=entry.at)
                self.runs[key].absorb(entry, facts)
                self._pieces[entry.piece_id] = entry.piece
        left = {
            (parent, key[1]) for key, parent in parents.items() if parent and parent != self.runs[key].parent_run_id
        }
        rounds = self._gather_rounds(left)
        needed = {piece_id for run in self.runs.values() for piece_id in run.pieces}.difference(self._pieces)
        self._pieces |= {piece_id: pieces.decode(body) for piece_id, body in self.db.lookup(_PIECES, needed)}
        for round_at, members in rounds:
            self._shape(round_at, members)
        self._save()

    def _remember(self, rows: Iterable[Sequence[Any]]) -> None:
        for row in rows:
            run = Run.of_row(row)
            if (key := (run.run_id, run.job_id)) not in self.runs:
                self.runs[key] = run
                self._stored[key] = (tuple(row), run.share())

    def _gather_rounds(self, left: set[RunKey]) -> list[tuple[int, list[Run]]]:
        """The runs that count together, with the time when they began. Stored ones are read only if they may change."""
        groups = self._by_parent()
        began = {(row[0], row[1]): row[2] for row in self.db.lookup(_ROUNDS, {parent for parent, _ in groups})}
        unsettled = left | {
            key
            for key, members in groups.items()
            if key in began and any(run.first_at < began[key] or run.map_index is not None for run in members)
        }
        if unsettled:
            parents, jobs = zip(*unsettled, strict=True)
            query = select(t.runs).where(
                among(t.runs.c.parent_run_id, set(parents)), among(unindexed(t.runs.c.job_id), set(jobs))
            )
            self._remember(row for row in self.db.rows(query) if (row.parent_run_id, row.job_id) in unsettled)
            groups = self._by_parent()
        rounds = [(run.first_at, [run]) for run in self.runs.values() if not run.parent_run_id]
        for key, members in groups.items():
            is_whole = key in unsettled or key not in began
            rounds.append((min(run.first_at for run in members) if is_whole else began[key], members))
        return rounds

    def _by_parent(self) -> dict[RunKey, list[Run]]:
        groups = defaultdict(list)
        for run in self.runs.values():
            if run.parent_run_id:
                groups[run.parent_run_id, run.job_id].append(run)
        return groups

    def _shape(self, round_at: int, members: list[Run]) -> None:
        contents = [(run, self._content(run)) for run in members]
        for run, content in contents:
            run.round_at, run.coverage = round_at, content.coverage
        every_index_sound = len(members) == 1 or _every_index_sound(members)
        for run, content in contents:
            outcome = _outcome(run, content, every_index_sound or run.map_index is None)
            run.shape_id = self.tally.define(content, outcome)

    def _content(self, run: Run) -> Piece:
        order = tuple(sorted(sorted(run.pieces), key=run.pieces.__getitem__))
        if order not in self._combined:
            self._combined[order] = pieces.combine([self._pieces[piece_id] for piece_id in order])
        return self._combined[order]

    def _save(self) -> None:
        changed = []
        for key, run in self.runs.items():
            row = run.to_row()
            stored_row, stored_share = self._stored.get(key, (None, None))
            if row != stored_row:
                changed.append(row)
                self.tally.move(stored_share, run.share())
        self.db.insert(t.runs, changed, replace=True)


def _every_index_sound(members: list[Run]) -> bool:
    """Whether the last try of each map index succeeded, and was seen in full."""
    mapped = [run for run in members if run.map_index is not None]
    mapped.sort(key=lambda run: (run.try_number or 0, run.first_at, run.run_id))
    return all(run.state == "COMPLETED" and run.is_sound() for run in {run.map_index: run for run in mapped}.values())


def _outcome(run: Run, content: Piece, siblings_sound: bool) -> Outcome:
    if run.state in ("FAILED", "ABORTED"):
        return "failed"
    if run.state != "COMPLETED" and not content.streaming:
        return "running"
    # Other producers send a run without inputs whenever they could not work them out.
    is_empty = not content.reads and not (content.writes and content.coverage == "full")
    return "settled" if run.is_sound() and siblings_sound and not is_empty else "completed"


def _least(known: int | None, other: int) -> int:
    return other if known is None or other < known else known
