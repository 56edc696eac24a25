"""An index of the written datasets by when two DAGs last read them, so that `unused` never looks at the others.

It counts in whole weeks, so only a job's first run of a week has to touch it. Within a week, the shapes tell.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import Any

import msgspec
from sqlalchemy import exists, false, func, select

from contrail.model import definitions
from contrail.model.times import DAY
from contrail.store.database import ids
from contrail.store.database import tables as t
from contrail.store.database.db import Db, among, unindexed
from contrail.store.derive.shapes import LINKS_WITH_JOBS, READ, SUCCEEDED, WRITE, ShapeChange

_WEEK = 7 * DAY
_NEVER, _FOR_GOOD = -(1 << 30), 1 << 30

Readers = dict[int, int]
"""For each DAG, or job outside any, the last week in which it read a dataset."""

IS_DECLARED = t.shapes.c.outcome == "declared"
IS_DEFINITION = t.jobs.c.integration.is_not_distinct_from(definitions.INTEGRATION)
IS_XCOM = t.datasets.c.namespace.startswith("xcom://")

_output = t.links.alias("output")
_writes = exists().where(_output.c.flow_id == t.links.c.flow_id, _output.c.role == WRITE)
_awaits_a_run = t.jobs.c.last_run_id.is_(None) | t.shapes.c.origin_id.is_not(None)
IS_USE = (
    (t.links.c.role == READ)
    & (t.shapes.c.runs > 0)
    & ~IS_DEFINITION
    & (~IS_DECLARED | ((t.links.c.retired == false()) & ~t.jobs.c.hidden & _awaits_a_run))
    & (_writes.where(_output.c.dataset_id != t.links.c.dataset_id) | ~_writes)
)
"""A link is a run's read, or a consumer's that is still declared. Reading only to write the same again is no use."""

IS_WRITE = (t.links.c.role == WRITE) & among(t.shapes.c.outcome, SUCCEEDED) & (t.shapes.c.runs > 0) & ~t.jobs.c.hidden

# Unfinished runs come and go. Leaving them out only makes a few more datasets suspects.
_USES = (
    select(t.links.c.dataset_id, t.links.c.job_id, t.jobs.c.dag_id, IS_DECLARED, t.shapes.c.last_at)
    .select_from(LINKS_WITH_JOBS)
    .where(IS_USE, t.shapes.c.outcome != "running")
)
_USES_OF_DATASETS = _USES.where(among(t.links.c.dataset_id))
_USES_BY_SHAPES = _USES.where(among(t.links.c.shape_id))
_WRITTEN = select(t.datasets.c.id, IS_XCOM).where(
    among(t.datasets.c.id),
    ~t.datasets.c.hidden,
    func.coalesce(t.datasets.c.lifecycle, "") != "DROP",
    select(t.links.c.job_id)
    .select_from(LINKS_WITH_JOBS)
    .where(t.links.c.dataset_id == t.datasets.c.id, IS_WRITE, ~IS_XCOM | t.links.c.is_offloaded)
    .exists(),
)
_STORED = select(t.readership.c.dataset_id, t.readership.c.is_xcom, t.readership.c.readers).where(
    among(t.readership.c.dataset_id)
)
_OF_JOBS = select(t.links.c.dataset_id).where(among(t.links.c.job_id))
_OF_SHAPES = select(t.links.c.dataset_id).where(among(t.links.c.shape_id))
_UNLISTED_OUTPUTS = _OF_SHAPES.where(
    t.links.c.role == WRITE, ~exists().where(t.readership.c.dataset_id == t.links.c.dataset_id)
)
_decode = msgspec.msgpack.Decoder(Readers).decode


def suspects(db: Db, since: int, until: int) -> set[int]:
    """Every written dataset that fewer than two DAGs have read since then (an offloaded XCom: none), and few others."""
    week = since // _WEEK
    listed = select(t.readership.c.dataset_id)
    if until // _WEEK > week + 1:
        return set(db.values(listed.where(t.readership.c.week <= week)))
    # So recent a week holds most of what is in use. Only a reader that has not run since can have left one unread.
    idle = select(t.shapes.c.id).where(t.shapes.c.idle_since >= week * _WEEK, t.shapes.c.idle_since < since)
    read_by_shapes = _OF_SHAPES.where(t.links.c.role == READ)
    inputs = {row[0] for row in db.lookup(read_by_shapes, db.values(idle))}
    borderline = listed.where(among(t.readership.c.dataset_id, inputs), unindexed(t.readership.c.week) == week)
    return {*db.values(listed.where(t.readership.c.week < week)), *db.values(borderline)}


def follow(
    db: Db, shape_changes: Iterable[ShapeChange], dataset_ids: Collection[int], job_ids: Collection[int]
) -> None:
    """Take in a batch: the shapes that it moved, and the datasets and jobs that it changed in any other way."""
    used_later: list[int] = []
    used_earlier: list[int] = []
    first_successes = []
    jobs = set(job_ids)
    for shape, _, _, last_at_before in shape_changes:
        if shape.outcome == "declared":
            jobs.add(shape.job_id)
            continue
        week = _week(shape.last_at)
        week_before = _week(last_at_before)
        if shape.outcome == "running" or week == week_before:
            continue
        if week > week_before:
            used_later.append(shape.id)
        else:
            used_earlier.append(shape.id)
        if last_at_before is None and shape.outcome in SUCCEEDED:
            first_successes.append(shape.id)
    stale = set(dataset_ids)
    for query, keys in ((_OF_SHAPES, used_earlier), (_UNLISTED_OUTPUTS, first_successes), (_OF_JOBS, jobs)):
        stale.update(row[0] for row in db.lookup(query, keys))
    _advance(db, used_later)
    refresh(db, stale)


def refresh(db: Db, dataset_ids: Collection[int], job_ids: Collection[int] = ()) -> None:
    """Work out the rows of these datasets, and of those of these jobs, from all their links."""
    dataset_ids = {*dataset_ids, *(row[0] for row in db.lookup(_OF_JOBS, job_ids))}
    written = dict(map(tuple, db.lookup(_WRITTEN, dataset_ids)))
    readers = _readers(db.lookup(_USES_OF_DATASETS, written))
    db.delete(t.readership.c.dataset_id, dataset_ids.difference(written))
    db.insert(t.readership, [_row(key, is_xcom, readers[key]) for key, is_xcom in written.items()], replace=True)


def _advance(db: Db, shape_ids: Collection[int]) -> None:
    """A later read only competes with the last two, however many readers a dataset has."""
    added = _readers(db.lookup(_USES_BY_SHAPES, shape_ids))
    rows = []
    for dataset_id, is_xcom, stored in db.lookup(_STORED, added):
        readers = added[dataset_id]
        for reader, week in _decode(stored).items():
            readers[reader] = max(week, readers.get(reader, week))
        row = _row(dataset_id, is_xcom, readers)
        if row[-1] != bytes(stored):
            rows.append(row)
    db.insert(t.readership, rows, replace=True)


def _readers(uses: Iterable[Any]) -> dict[int, Readers]:
    found: dict[int, Readers] = defaultdict(dict)
    for dataset_id, job_id, dag_id, is_declared, last_at in uses:
        readers = found[dataset_id]
        reader = job_id if dag_id is None else ids.key(dag_id)
        week = _FOR_GOOD if is_declared else _week(last_at)
        readers[reader] = max(week, readers.get(reader, _NEVER))
        if is_declared and dag_id is None:
            readers[~job_id] = _FOR_GOOD  # a consumer counts as two, since what it alone reads is no waste
    return found


def _row(dataset_id: int, is_xcom: bool, readers: Readers) -> tuple[int, int, bool, bytes]:
    last_two = sorted(((week, reader) for reader, week in readers.items()), reverse=True)[:2]
    enough = 1 if is_xcom else 2
    week = last_two[enough - 1][0] if len(last_two) >= enough else _NEVER
    return dataset_id, week, bool(is_xcom), msgspec.msgpack.encode({reader: week for week, reader in last_two})


def _week(at: int | None) -> int:
    return _NEVER if at is None else at // _WEEK
