"""The one rule for what a reader sees: nothing that is hidden, and only the DAGs in `db.dags`."""

import functools
from collections.abc import Callable
from typing import Any

from sqlalchemy import exists, true

from contrail.store.database import tables as t
from contrail.store.database.db import Db, among

_Dags = frozenset[str] | None

_READERS_REMEMBERED = 32
"""Building a statement costs more than running it, so each is kept for the last few sets of DAGs."""


def visible_job(db: Db) -> Any:
    """A condition on `tables.jobs`."""
    return ~t.jobs.c.hidden & permitted_job(db)


def visible_dataset(db: Db) -> Any:
    """A condition on `tables.datasets`."""
    return ~t.datasets.c.hidden & permitted_dataset(db)


def permitted_job(db: Db) -> Any:
    """A condition on `tables.jobs`, which hidden jobs meet too."""
    return _job_is_of(db.dags)


def permitted_dataset(db: Db) -> Any:
    """A condition on `tables.datasets`, which hidden datasets meet too: a job of the reader's DAGs has used it."""
    return _dataset_is_of(db.dags)


def of_visible_jobs(query: Any) -> Callable[[Db], Any]:
    """`query.where(visible_job(db))`, for a query that runs often."""
    return _for_each_reader(query.where(~t.jobs.c.hidden), _job_is_of)


def of_visible_datasets(query: Any) -> Callable[[Db], Any]:
    """The same for `visible_dataset`."""
    return _for_each_reader(query.where(~t.datasets.c.hidden), _dataset_is_of)


def with_every_dag(db: Db) -> Db:
    """The same snapshot for a walk that must cross other teams' DAGs. The reply must still be read through `db`."""
    return Db(db.connection)


def _job_is_of(dags: _Dags) -> Any:
    return true() if dags is None else among(t.jobs.c.dag_id, dags)


@functools.lru_cache(maxsize=_READERS_REMEMBERED)
def _dataset_is_of(dags: _Dags) -> Any:
    if dags is None:
        return true()
    link, job = t.links.alias(), t.jobs.alias()
    return exists().where(link.c.dataset_id == t.datasets.c.id, job.c.id == link.c.job_id, among(job.c.dag_id, dags))


def _for_each_reader(query: Any, is_of: Callable[[_Dags], Any]) -> Callable[[Db], Any]:
    @functools.lru_cache(maxsize=_READERS_REMEMBERED)
    def within(dags: _Dags) -> Any:
        return query if dags is None else query.where(is_of(dags))

    return lambda db: within(db.dags)
