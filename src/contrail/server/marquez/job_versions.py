"""Marquez's versions of a job, which the store need not keep: they are its shapes."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field

from sqlalchemy import select

from contrail.server.marquez.versions import uuid_of
from contrail.store.database import ids
from contrail.store.database import tables as t
from contrail.store.database.db import Db, Row, among
from contrail.store.derive.shapes import READ

_ENDED_SHAPES = select(t.shapes).where(
    among(t.shapes.c.job_id), t.shapes.c.runs > 0, t.shapes.c.outcome.not_in(["running", "undated"])
)
_USES = (
    select(t.links.c.shape_id, t.links.c.role, t.datasets.c.id, t.datasets.c.namespace, t.datasets.c.name)
    .add_columns(t.links.c.schema_id, t.datasets.c.hidden)
    .join_from(t.links, t.datasets, t.datasets.c.id == t.links.c.dataset_id)
    .where(among(t.links.c.shape_id))
)


@dataclass
class Uses:
    """The datasets that the runs of one shape read and write: `id`, `namespace`, `name` and `schema_id` of each."""

    inputs: list[Row] = field(default_factory=list)
    outputs: list[Row] = field(default_factory=list)


def uses(db: Db, shape_ids: Collection[int]) -> dict[int, Uses]:
    found = {shape_id: Uses() for shape_id in shape_ids}
    distinct = {(row.shape_id, row.role, row.id): row for row in db.lookup(_USES, shape_ids) if not row.hidden}
    for row in sorted(distinct.values(), key=lambda row: (row.namespace, row.name)):
        (found[row.shape_id].inputs if row.role == READ else found[row.shape_id].outputs).append(row)
    return found


def id_of(shape: Row, used: Uses) -> str | None:
    """A job has a new version when its code or its datasets change. A run has none until it ends."""
    if shape.outcome == "running":
        return None
    datasets = [[row.id for row in side] for side in (used.inputs, used.outputs)]
    return uuid_of(shape.job_id >> 3, ids.key(shape.code, datasets))


def of_job(db: Db, job_id: int) -> dict[str | None, list[Row]]:
    """The shapes of each version; both newest first."""
    shapes = sorted(db.lookup(_ENDED_SHAPES, [job_id]), key=_recency, reverse=True)
    used = uses(db, [shape.id for shape in shapes])
    found = defaultdict(list)
    for shape in shapes:
        found[id_of(shape, used[shape.id])].append(shape)
    return dict(found)


def current(db: Db, job_ids: Collection[int]) -> dict[int, str | None]:
    last_shapes = {shape.job_id: shape for shape in sorted(db.lookup(_ENDED_SHAPES, job_ids), key=_recency)}
    used = uses(db, [shape.id for shape in last_shapes.values()])
    return {key: id_of(shape, used[shape.id]) for key, shape in last_shapes.items()}


def _recency(shape: Row) -> tuple[int, int]:
    return shape.last_at, shape.id
