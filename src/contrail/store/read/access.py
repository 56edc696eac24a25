"""The one rule for what a reader sees: nothing that is hidden, and only the DAGs in `db.dags`."""

from collections.abc import Callable
from typing import Any

from sqlalchemy import exists, true

from contrail.store.database import tables as t
from contrail.store.database.db import Db, among


def visible_job(db: Db) -> Any:
    """A condition on `tables.jobs`."""
    return ~t.jobs.c.hidden & permitted_job(db)


def visible_dataset(db: Db) -> Any:
    """A condition on `tables.datasets`."""
    return ~t.datasets.c.hidden & permitted_dataset(db)


def permitted_job(db: Db) -> Any:
    """A condition on `tables.jobs`, which hidden jobs meet too."""
    if db.dags is None:
        return true()
    return among(t.jobs.c.dag_id, db.dags)


def permitted_dataset(db: Db) -> Any:
    """A condition on `tables.datasets`, which hidden datasets meet too: a job of the reader's DAGs has used it."""
    if db.dags is None:
        return true()
    link, job = t.links.alias(), t.jobs.alias()
    return exists().where(link.c.dataset_id == t.datasets.c.id, job.c.id == link.c.job_id, among(job.c.dag_id, db.dags))


def of_visible_jobs(query: Any) -> Callable[[Db], Any]:
    """`query.where(visible_job(db))` for a query that runs often. Building a statement costs more than running it."""
    return _for_each_reader(query.where(~t.jobs.c.hidden), permitted_job)


def of_visible_datasets(query: Any) -> Callable[[Db], Any]:
    """The same for `visible_dataset`."""
    return _for_each_reader(query.where(~t.datasets.c.hidden), permitted_dataset)


def _for_each_reader(query: Any, permitted: Callable[[Db], Any]) -> Callable[[Db], Any]:
    def for_reader(db: Db) -> Any:
        return query if db.dags is None else query.where(permitted(db))

    return for_reader


def with_every_dag(db: Db) -> Db:
    """The same snapshot for a walk that must cross other teams' DAGs. The reply must still be read through `db`."""
    return Db(db.connection)
