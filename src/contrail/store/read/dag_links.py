"""The order of tasks across DAGs: through Assets, TriggerDagRunOperator, ExternalTaskSensor and ExternalTaskMarker.

A link is known from the latest event of the task that makes it. Only tasks that the reader may see are returned.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import Literal, NamedTuple

from sqlalchemy import select

from contrail.store.database import tables as t
from contrail.store.database.db import Db, among
from contrail.store.derive.task_order import External, Statement, asset_key, dag_key, decode
from contrail.store.read import jobs, task_order
from contrail.store.read.rows import JobRow
from contrail.store.read.task_order import DagId, Task

How = Literal["asset", "trigger", "sensor"]

_STATEMENTS = select(t.task_orders).where(among(t.task_orders.c.job_id))
_NAMING = select(t.dag_links).where(among(t.dag_links.c.link_key))


class DagLink(NamedTuple):
    how: How
    """An Asset or a trigger starts a DAG, and so comes before all of its tasks."""
    task: Task


class _Stating(NamedTuple):
    task: Task
    statement: Statement


class DagLinks:
    """The links of some jobs, read at once. A job that is no Airflow task has none."""

    def __init__(self, db: Db, of_jobs: Collection[JobRow]) -> None:
        tasks = [job for job in of_jobs if job.task_id and job.dag_id]
        self._own = _statements(db, [job.id for job in tasks])
        keys = {dag_key(job.dag_id or "") for job in tasks}
        for statement in self._own.values():
            keys.update(map(asset_key, [*statement.outlets, *statement.schedule]))
        links = db.lookup(_NAMING, keys)
        others = {key: job for key, job in jobs.by_id(db, {link.job_id for link in links}).items() if not job.removed}
        statements = _statements(db, others)

        self._by_key: dict[int, list[_Stating]] = defaultdict(list)
        dags: set[DagId] = set()
        for key, job_id in links:
            job = others.get(job_id)
            if job and job.dag_id and job.task_id:
                task = Task(job.id, job.namespace, job.dag_id, job.task_id, True, None)
                self._by_key[key].append(_Stating(task, statements[job_id]))
                if any(asset_key(asset) == key for asset in statements[job_id].schedule):
                    dags.add(DagId(job.namespace, job.dag_id))
        for job in tasks:
            own = self._own.get(job.id, Statement())
            dags.update(DagId(job.namespace, each.dag_id) for each in (own.triggers, own.senses, own.marks) if each)
        self._orders = task_order.of_dags(db, dags)

    def before(self, job: JobRow) -> list[DagLink]:
        """The tasks that start this one's DAG, and those that it senses."""
        own = self._own.get(job.id, Statement())
        links = set(self._links("sensor", job, own.senses))
        for task, statement in self._naming_dag_of(job):
            if _includes(statement.triggers, job):
                links.add(DagLink("trigger", task))
            if _includes(statement.marks, job):
                links.add(DagLink("sensor", task))
        for asset in own.schedule:
            stating = self._by_key[asset_key(asset)]
            links.update(DagLink("asset", task) for task, statement in stating if asset in statement.outlets)
        return _in_order(links, job)

    def after(self, job: JobRow) -> list[DagLink]:
        """All tasks of the DAGs that this one starts, and the sensors that wait for it."""
        own = self._own.get(job.id, Statement())
        links = {*self._links("trigger", job, own.triggers), *self._links("sensor", job, own.marks)}
        for task, statement in self._naming_dag_of(job):
            if _includes(statement.senses, job):
                links.add(DagLink("sensor", task))
        started = set()
        for asset in own.outlets:
            stating = self._by_key[asset_key(asset)]
            started |= {
                DagId(task.namespace, task.dag_id) for task, statement in stating if asset in statement.schedule
            }
        for dag in started:
            links.update(DagLink("asset", task) for task in self._orders[dag].tasks.values())
        return _in_order(links, job)

    def _naming_dag_of(self, job: JobRow) -> list[_Stating]:
        return [each for each in self._by_key[dag_key(job.dag_id or "")] if each.task.namespace == job.namespace]

    def _links(self, how: How, job: JobRow, external: External | None) -> Iterator[DagLink]:
        order = self._orders.get(DagId(job.namespace, external.dag_id)) if external else None
        if external and order:
            yield from (DagLink(how, task) for task in order.tasks.values() if external.includes(task.task_id))


def _statements(db: Db, job_ids: Collection[int]) -> dict[int, Statement]:
    return {job_id: decode(body) for job_id, body in db.lookup(_STATEMENTS, job_ids)}


def _includes(external: External | None, job: JobRow) -> bool:
    return external is not None and external.dag_id == job.dag_id and external.includes(job.task_id or "")


def _in_order(links: Collection[DagLink], job: JobRow) -> list[DagLink]:
    others = (link for link in links if link.task.job_id != job.id)
    return sorted(others, key=lambda link: (link.task.dag_id, link.task.task_id, link.how))
