"""Marquez's versions of a dataset, which the store need not keep: they are its writes."""

import uuid
from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import bindparam, func, select

from contrail.model.times import parse_time
from contrail.store.database import ids
from contrail.store.database import tables as t
from contrail.store.database.db import Db, Row, among
from contrail.store.derive.shapes import LINKS_WITH_SHAPES, SUCCEEDED, WRITE
from contrail.store.read.runs import versions

_YEAR_ONE = parse_time("0001-01-01")
_FOREVER = 1 << 62
_UUID_VERSION = 8
_UUID_VARIANT = 2
_LOW_BITS = (1 << 62) - 1

_WROTE_AT = func.coalesce(t.runs.c.ended_at, t.runs.c.named_at)
_LAST_WRITE = (
    select(t.runs)
    .where(t.runs.c.shape_id == bindparam("shape"), t.runs.c.round_at <= bindparam("at"))
    .where(bindparam("at") >= _WROTE_AT, t.runs.c.run_id != bindparam("reader"))
    .order_by(t.runs.c.round_at.desc(), _WROTE_AT.desc(), t.runs.c.run_id.desc())
    .limit(1)
)
_WRITING_SHAPES = (
    select(t.links.c.dataset_id, t.links.c.schema_id, t.shapes, t.jobs.c.hidden)
    .select_from(LINKS_WITH_SHAPES)
    .outerjoin(t.jobs, t.jobs.c.id == t.links.c.job_id)
    .where(among(t.links.c.dataset_id), t.links.c.role == WRITE, t.shapes.c.runs > 0)
)
_FIRST_NAMED = (
    select(t.names.c.dataset_id, func.min(t.names.c.first_at))
    .where(among(t.names.c.dataset_id))
    .group_by(t.names.c.dataset_id)
)


class Version(NamedTuple):
    """A dataset as a run left it. Without a run: as it was first seen, or as a dataset event described it."""

    dataset_id: int
    at: int
    run: Row | None = None
    schema_id: int | None = None

    @property
    def id(self) -> str:
        """It holds the time, by which the log finds the run again."""
        return uuid_of(self.at - _YEAR_ONE, ids.key(self.dataset_id, self.run and self.run.run_id))


def written_by(run: Row, dataset_id: int, schema_id: int | None = None) -> Version:
    return Version(dataset_id, run.named_at if run.ended_at is None else run.ended_at, run, schema_id)


class Timelines:
    """The versions of some datasets. A failed run makes none that counts."""

    def __init__(self, db: Db, dataset_ids: Collection[int]) -> None:
        self._db = db
        self._first: dict[int, int | None] = dict(map(tuple, db.lookup(_FIRST_NAMED, dataset_ids)))
        self._shapes: dict[int, dict[int, Row]] = defaultdict(dict)
        self._stated: dict[int, list[Version]] = defaultdict(list)
        for shape in sorted(db.lookup(_WRITING_SHAPES, dataset_ids), key=lambda shape: (-shape.last_at, shape.id)):
            if shape.hidden is None:  # a dataset event has no job
                self._stated[shape.dataset_id].append(Version(shape.dataset_id, shape.first_at, None, shape.schema_id))
            elif shape.outcome in SUCCEEDED and not shape.hidden:
                self._shapes[shape.dataset_id][shape.id] = shape

    def at(self, dataset_id: int, at: int | None = None, reader: str = "") -> Version:
        """The version that stood at a time, or stands now, apart from any that the run `reader` made itself."""
        at = _FOREVER if at is None else at
        stated = [version for version in self._stated[dataset_id] if version.at <= at]
        written: Version | None = None
        for shape in self._shapes[dataset_id].values():
            if written and shape.last_at < written.at:
                break
            if shape.first_at <= at:
                for run in self._db.rows(_LAST_WRITE, shape=shape.id, at=at, reader=reader):
                    version = written_by(run, dataset_id, shape.schema_id)
                    if written is None or version.at > written.at:
                        written = version
        # Describing a dataset does not change its data, so a write outranks a later description.
        return written or max(stated, key=_time, default=self._original(dataset_id))

    def read_by(self, run: Row, dataset_id: int) -> Version:
        """What stood when the run began; or, if nothing had been written by then, when it named its datasets."""
        version = self.at(dataset_id, run.first_at, run.run_id)
        if version.run or run.named_at == run.first_at:
            return version
        return self.at(dataset_id, run.named_at, run.run_id)

    def newest(self, dataset_id: int, limit: int) -> list[Version]:
        runs = versions(self._db, dataset_id, limit=limit) if limit else []
        written = [written_by(run, dataset_id, self._shapes[dataset_id][run.shape_id].schema_id) for run in runs]
        return sorted([*written, *self._without_run(dataset_id)], key=_time, reverse=True)[:limit]

    def count(self, dataset_id: int) -> int:
        return sum(shape.runs for shape in self._shapes[dataset_id].values()) + len(self._without_run(dataset_id))

    def find(self, dataset_id: int, version_id: str) -> Version | None:
        try:
            wanted = uuid.UUID(version_id)
        except ValueError:
            return None
        at = _high_bits(wanted) + _YEAR_ONE
        writers = (
            select(t.runs, t.links.c.schema_id)
            .join_from(t.runs, t.links, t.links.c.shape_id == t.runs.c.shape_id)
            .join(t.jobs, t.jobs.c.id == t.runs.c.job_id)
            .where(t.runs.c.run_id.in_(select(t.events.c.run_id).where(t.events.c.at == at)), ~t.jobs.c.hidden)
            .where(t.links.c.dataset_id == dataset_id, t.links.c.role == WRITE)
        )
        written = [Version(dataset_id, at, run, run.schema_id) for run in self._db.rows(writers)]
        candidates = (*written, *self._stated[dataset_id], self._original(dataset_id))
        return next((version for version in candidates if version.id == str(wanted)), None)

    def _original(self, dataset_id: int) -> Version:
        return Version(dataset_id, self._first.get(dataset_id) or 0)

    def _without_run(self, dataset_id: int) -> list[Version]:
        original = self._original(dataset_id)
        stated = self._stated[dataset_id]
        later = [*(each.at for each in stated), *(shape.first_at for shape in self._shapes[dataset_id].values())]
        if original.at < min(later, default=_FOREVER):
            return [*stated, original]
        return stated


def uuid_of(high: int, low: int) -> str:
    """A UUID of version 8, from 60 and 62 bits."""
    first_half = (high >> 12) << 16 | _UUID_VERSION << 12 | (high & 0xFFF)
    second_half = _UUID_VARIANT << 62 | (low & _LOW_BITS)
    return str(uuid.UUID(int=first_half << 64 | second_half))


def _high_bits(made: uuid.UUID) -> int:
    """The `high` that `uuid_of` was given."""
    first_half = made.int >> 64
    return (first_half >> 16) << 12 | (first_half & 0xFFF)


def _time(version: Version) -> int:
    return version.at
