"""The one rule for what a reader sees: nothing that is hidden, and only the DAGs in `db.dags`."""

import functools
from collections.abc import Callable
from typing import Any

from sqlalchemy import exists, select, true

from contrail.model import definitions
from contrail.store.database import tables as t
from contrail.store.database.db import Db, among
from contrail.store.derive.shapes import READ, WRITE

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


def permitted_dataset_ids(db: Db) -> Any:
    """A query for those that meet `permitted_dataset`, for a reader who is limited. It starts from their jobs."""
    return select(t.links.c.dataset_id).where(t.links.c.job_id.in_(select(t.jobs.c.id).where(permitted_job(db))))


def of_visible_jobs(query: Any) -> Callable[[Db], Any]:
    """`query.where(visible_job(db))`, for a query that runs often."""
    return _for_each_reader(query.where(~t.jobs.c.hidden), _job_is_of)


def of_visible_datasets(query: Any) -> Callable[[Db], Any]:
    """The same for `visible_dataset`."""
    return _for_each_reader(query.where(~t.datasets.c.hidden), _dataset_is_of)


def with_every_dag(db: Db) -> Db:
    """The same snapshot for a walk that must cross other teams' DAGs. The reply must still be read through `db`."""
    return Db(db.connection)


def _job_is_of(dags: _Dags, job: Any = t.jobs) -> Any:
    if dags is None:
        return true()
    is_definition = job.c.integration.is_not_distinct_from(definitions.INTEGRATION)
    return among(job.c.dag_id, dags) | (is_definition & job.c.id.in_(_definitions_behind(dags)))


@functools.lru_cache(maxsize=_READERS_REMEMBERED)
def _definitions_behind(dags: frozenset[str]) -> Any:
    """A definition is of no DAG. It is seen with the view that it defines, and so are the definitions behind it."""
    definition, output, use, user = t.jobs.alias(), t.links.alias(), t.links.alias(), t.jobs.alias()
    is_definition = definition.c.integration == definitions.INTEGRATION
    writes_output = (output.c.job_id == definition.c.id) & (output.c.role == WRITE)
    is_used = exists().where(use.c.dataset_id == output.c.dataset_id, user.c.id == use.c.job_id)
    is_used = is_used.where(among(user.c.dag_id, dags))
    # It has no state since it never runs, and the index on that spares a look at every task.
    first = select(definition.c.id).where(definition.c.state.is_(None), is_definition, writes_output, is_used)
    found = first.cte(recursive=True)

    source = t.links.alias()
    is_source = (source.c.job_id == found.c.id) & (source.c.role == READ) & (source.c.dataset_id == output.c.dataset_id)
    return select(found.union(select(definition.c.id).where(is_source, writes_output, is_definition)).c.id)


@functools.lru_cache(maxsize=_READERS_REMEMBERED)
def _dataset_is_of(dags: _Dags) -> Any:
    if dags is None:
        return true()
    link, job = t.links.alias(), t.jobs.alias()
    return exists().where(link.c.dataset_id == t.datasets.c.id, job.c.id == link.c.job_id, _job_is_of(dags, job))


def _for_each_reader(query: Any, is_of: Callable[[_Dags], Any]) -> Callable[[Db], Any]:
    @functools.lru_cache(maxsize=_READERS_REMEMBERED)
    def within(dags: _Dags) -> Any:
        return query if dags is None else query.where(is_of(dags))

    return lambda db: within(db.dags)
