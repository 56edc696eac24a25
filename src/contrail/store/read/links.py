"""What runs of one shape read and wrote, whether or not that is still an edge of the graph.

A shape stands for the runs of one job that share their datasets, schemas, column lineage, code and outcome.
"""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import bindparam, false, select, true

from contrail.store.database import tables as t
from contrail.store.database.db import Db, among
from contrail.store.derive.shapes import LINKS_WITH_JOBS, LINKS_WITH_SHAPES, SUCCEEDED, WRITE, Outcome
from contrail.store.read import access
from contrail.store.read.rows import DatasetRow


class Link(NamedTuple):
    job_id: int
    flow_id: int
    role: str
    dataset_id: int
    """It may be hidden. Then `datasets.by_id` does not find it."""
    mapping_id: int | None


class ShapeUse(NamedTuple):
    """The runs of one shape, as they read or wrote one dataset."""

    shape_id: int
    schema_id: int | None
    outcome: Outcome
    first_at: int


class LastWriter(NamedTuple):
    job_id: int
    last_at: int


_link, _shape = t.links.c, t.shapes.c

ANY_RETIREMENT = _link.retired.in_([false(), true()])
"""Always true, and completes an index: without it all links of the job, or of the dataset, are read."""

_OF_SHAPES = select(*(_link[name] for name in Link._fields)).where(among(_link.shape_id))
_WITH_OUTPUTS = select(_link.shape_id).where(among(_link.shape_id), _link.role == WRITE).distinct()
_USES = (
    select(_link.shape_id, _link.schema_id, _shape.outcome, _shape.first_at)
    .select_from(LINKS_WITH_SHAPES)
    .where(_link.dataset_id == bindparam("dataset"), _link.role == bindparam("role"))
    .where(_link.job_id == bindparam("job"), _shape.runs > 0, ANY_RETIREMENT)
)
_LAST_WRITER = access.of_visible_jobs(
    select(_shape.job_id, _shape.last_at)
    .select_from(LINKS_WITH_JOBS)
    .where(_link.dataset_id == bindparam("dataset"), _link.role == WRITE)
    .where(among(_shape.outcome, SUCCEEDED), _shape.runs > 0, _shape.first_at <= bindparam("until"))
    .order_by(_shape.last_at.desc())
)


def of_shapes(db: Db, shape_ids: Collection[int]) -> list[Link]:
    return [Link(*row) for row in db.lookup(_OF_SHAPES, shape_ids)]


def shapes_with_outputs(db: Db, shape_ids: Collection[int]) -> set[int]:
    return {row.shape_id for row in db.lookup(_WITH_OUTPUTS, shape_ids)}


def uses(db: Db, job_id: int, role: str, dataset: DatasetRow) -> list[ShapeUse]:
    """The shapes in which a job has read a dataset, or written it."""
    return [ShapeUse(*row) for row in db.rows(_USES, job=job_id, dataset=dataset.id, role=role)]


def last_writer(db: Db, dataset: DatasetRow, until: int) -> LastWriter | None:
    """Of the jobs that had written it with success by a time, the one that did so last, even if that was later."""
    row = db.first(_LAST_WRITER(db), dataset=dataset.id, until=until)
    return LastWriter(*row) if row else None
