"""How often jobs have run, read and written, counting the runs that retention has pruned."""

from collections.abc import Collection
from typing import Any, NamedTuple

from sqlalchemy import select

from contrail.store.database import tables as t
from contrail.store.database.db import Db, among
from contrail.store.derive.shapes import LINKS_WITH_SHAPES

RUN = "run"
"""The role under which `tables.pruned` keeps a job's own totals."""


class Usage(NamedTuple):
    subject_id: int
    job_id: int
    runs: int
    duration: int
    """In milliseconds."""
    last_at: int


def of_datasets(db: Db, dataset_ids: Collection[int], role: str) -> list[Usage]:
    """For each dataset and job, the runs of all time that read it, or wrote it: retired, failed and pruned ones too."""
    shapes = select(t.links.c.dataset_id, t.shapes.c.job_id, *_totals(t.shapes), t.shapes.c.id)
    shapes = shapes.select_from(LINKS_WITH_SHAPES)
    shapes = shapes.where(among(t.links.c.dataset_id, dataset_ids), t.links.c.role == role)
    pruned = select(t.names.c.dataset_id, t.pruned.c.job_id, *_totals(t.pruned))
    pruned = pruned.join_from(t.names, t.pruned, t.pruned.c.subject_id == t.names.c.id)
    return _add_up(
        db, shapes.distinct(), pruned.where(among(t.names.c.dataset_id, dataset_ids), t.pruned.c.role == role)
    )


def of_jobs(db: Db, job_ids: Collection[int]) -> list[Usage]:
    shapes = select(t.shapes.c.job_id.label("subject_id"), t.shapes.c.job_id, *_totals(t.shapes))
    pruned = select(t.pruned.c.subject_id, t.pruned.c.job_id, *_totals(t.pruned)).where(t.pruned.c.role == RUN)
    return _add_up(
        db, shapes.where(among(t.shapes.c.job_id, job_ids)), pruned.where(among(t.pruned.c.subject_id, job_ids))
    )


def _totals(table: Any) -> tuple[Any, ...]:
    return table.c.runs, table.c.duration, table.c.last_at


def _add_up(db: Db, shapes: Any, pruned: Any) -> list[Usage]:
    totals: dict[tuple[int, int], Usage] = {}
    for row in (*db.rows(shapes.where(t.shapes.c.runs > 0, t.shapes.c.outcome != "declared")), *db.rows(pruned)):
        usage = Usage(*row[:5])
        if known := totals.get(usage[:2]):
            usage = Usage(*usage[:2], known.runs + usage.runs, known.duration + usage.duration, max(known[4], usage[4]))
        totals[usage[:2]] = usage
    return sorted(totals.values())
