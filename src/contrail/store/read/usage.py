"""How much jobs have run, and how much datasets are read.

Every DAG's reads count here, whoever asks: a dataset that only another team reads is not unused.
"""

from collections import defaultdict
from collections.abc import Collection
from typing import Any, NamedTuple

from sqlalchemy import func, select

from contrail.store.database import tables as t
from contrail.store.database.db import Db, among
from contrail.store.derive import readership
from contrail.store.derive.readership import IS_DECLARED, IS_USE, IS_WRITE, IS_XCOM
from contrail.store.derive.retention import RUN
from contrail.store.derive.shapes import LINKS_WITH_JOBS, LINKS_WITH_SHAPES, READ
from contrail.store.read import access, definitions

_link, _job, _shape, _pruned = t.links.c, t.jobs.c, t.shapes.c, t.pruned.c


class Usage(NamedTuple):
    """The runs of all time: retired, failed and pruned ones too."""

    subject_id: int
    job_id: int
    runs: int
    duration: int
    """In milliseconds."""
    last_at: int


class TimeSpent(NamedTuple):
    job_id: int
    runs: int
    microseconds: int


class FewReaders(NamedTuple):
    unread: list[int]
    """The ids of datasets, in the order of their names."""
    single: dict[int, int]
    """The datasets that one DAG alone reads, each with a job of that DAG."""


def of_datasets(db: Db, dataset_ids: Collection[int], role: str) -> list[Usage]:
    """For each dataset and job, the runs that read it, or that wrote it."""
    # With the shape's id, `distinct` counts a shape once where it has the dataset under several names.
    kept = (
        select(_link.dataset_id, _shape.job_id, *_totals(t.shapes), _shape.id)
        .select_from(LINKS_WITH_SHAPES)
        .where(among(_link.dataset_id, dataset_ids), _link.role == role)
        .distinct()
    )
    pruned = (
        select(t.names.c.dataset_id, _pruned.job_id, *_totals(t.pruned))
        .join_from(t.names, t.pruned, _pruned.subject_id == t.names.c.id)
        .where(among(t.names.c.dataset_id, dataset_ids), _pruned.role == role)
    )
    return _add_up(db, kept, pruned)


def reads_of(db: Db, dataset_ids: Collection[int]) -> list[Usage]:
    """A read of a view counts for the tables that were behind it."""
    views = definitions.read_through(db, dataset_ids)
    by_dataset = defaultdict(list)
    for use in of_datasets(db, set(dataset_ids).union(*views.values()), READ):
        by_dataset[use.subject_id].append(use)
    reads = [use for key in dataset_ids for use in by_dataset[key]]
    for key, above in views.items():
        for view, until in above.items():
            reads += [use._replace(subject_id=key, last_at=min(use.last_at, until)) for use in by_dataset[view]]
    return reads


def of_jobs(db: Db, job_ids: Collection[int]) -> list[Usage]:
    kept = select(_shape.job_id.label("subject_id"), _shape.job_id, *_totals(t.shapes))
    kept = kept.where(among(_shape.job_id, job_ids))
    pruned = select(_pruned.subject_id, _pruned.job_id, *_totals(t.pruned))
    pruned = pruned.where(_pruned.role == RUN, among(_pruned.subject_id, job_ids))
    return _add_up(db, kept, pruned)


def time_spent(db: Db, job_ids: Collection[int], since: int) -> list[TimeSpent]:
    """For those of the jobs that have run since a time."""
    run = t.runs.c
    query = select(run.job_id, func.count(), func.sum(run.ended_at - run.started_at))
    query = query.where(among(run.job_id), run.last_at >= since).group_by(run.job_id)
    return [TimeSpent(key, runs, max(int(total or 0), 0)) for key, runs, total in db.lookup(query, job_ids)]


def with_few_readers(db: Db, since: int, until: int) -> FewReaders:
    """All datasets that the reader's jobs have written, and that at most one DAG has read in that time."""
    return few_readers_among(db, readership.suspects(db, since, until), since)


def few_readers_among(db: Db, dataset_ids: Collection[int], since: int) -> FewReaders:
    is_of_dataset = _link.dataset_id == t.datasets.c.id
    reader = func.coalesce(_job.dag_id, _job.namespace + "/" + _job.name)
    reader_count = _reads(since, func.count(reader.distinct())).where(is_of_dataset).scalar_subquery()
    writes = select(_link.job_id).select_from(LINKS_WITH_JOBS).where(is_of_dataset, IS_WRITE, access.permitted_job(db))
    query = (
        select(t.datasets.c.id, reader_count, IS_XCOM)
        .where(among(t.datasets.c.id), ~t.datasets.c.hidden, reader_count < 2, writes.exists())
        .order_by(t.datasets.c.namespace, t.datasets.c.name)
    )
    found = db.lookup(query, dataset_ids)
    through_views = _reads_through_views(db, [key for key, _, _ in found], since)
    unread = [key for key, count, _ in found if count == 0 and key not in through_views]
    # An XCom is meant for one DAG.
    read_by_one = [key for key, count, is_xcom in found if count == 1 and not is_xcom and key not in through_views]
    a_reader = _reads(since, _link.dataset_id, func.min(_link.job_id)).group_by(_link.dataset_id)
    a_reader = a_reader.where(among(_link.dataset_id), _job.last_run_id.is_not(None), access.visible_job(db))
    jobs = dict(map(tuple, db.lookup(a_reader, read_by_one)))
    return FewReaders(unread, {key: jobs[key] for key in read_by_one if key in jobs})


def read_by_others(db: Db, dataset_ids: Collection[int], job_ids: Collection[int], since: int) -> set[int]:
    """Those of the datasets that any job but these has read since a time."""
    query = _reads(since, _link.dataset_id, _link.job_id).where(among(_link.dataset_id))
    read = {dataset_id for dataset_id, job_id in db.lookup(query, dataset_ids) if job_id not in job_ids}
    through_views = _reads_through_views(db, dataset_ids, since)
    return read.union(key for key, readers in through_views.items() if not readers.issubset(job_ids))


def _reads_through_views(db: Db, dataset_ids: Collection[int], since: int) -> dict[int, set[int]]:
    """For those of the datasets that were read in that way since a time, the jobs that did so."""
    views = definitions.read_through(db, dataset_ids)
    query = _reads(since, _link.dataset_id, _link.job_id).where(among(_link.dataset_id)).distinct()
    readers = defaultdict(set)
    for view, job_id in db.lookup(query, set().union(*views.values())):
        readers[view].add(job_id)
    found: dict[int, set[int]] = {}
    for key, above in views.items():
        for view, until in above.items():
            if until >= since and view in readers:
                found.setdefault(key, set()).update(readers[view])
    return found


def _reads(since: int, *columns: Any) -> Any:
    """The reads that count within the period, by any DAG."""
    return select(*columns).select_from(LINKS_WITH_JOBS).where(IS_USE, IS_DECLARED | (_shape.last_at >= since))


def _totals(table: Any) -> tuple[Any, ...]:
    return table.c.runs, table.c.duration, table.c.last_at


def _add_up(db: Db, kept: Any, pruned: Any) -> list[Usage]:
    kept = kept.where(_shape.runs > 0, _shape.outcome.not_in(["declared", "undated"]))
    totals: dict[tuple[int, int], Usage] = {}
    for subject_id, job_id, runs, duration, last_at, *_ in (*db.rows(kept), *db.rows(pruned)):
        known = totals.get((subject_id, job_id))
        if known:
            runs += known.runs
            duration += known.duration
            last_at = max(last_at, known.last_at)
        totals[subject_id, job_id] = Usage(subject_id, job_id, runs, duration, last_at)
    return sorted(totals.values())
