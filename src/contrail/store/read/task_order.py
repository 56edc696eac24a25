"""Which tasks come before and after a task in its DAG, including those that have never sent an event."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import NamedTuple

from sqlalchemy import select

from contrail.model import facet_types as f
from contrail.store.database import ids
from contrail.store.database import tables as t
from contrail.store.database.db import Db, Row, among, storable
from contrail.store.derive import latest, registry, task_order
from contrail.store.parse.entries import NEIGHBOURS
from contrail.store.read.rows import JobRow

_job = t.jobs.c
_JOBS = select(_job.id, _job.parent_id, _job.task_id, _job.removed, _job.facets, t.task_orders.c.body).outerjoin_from(
    t.jobs, t.task_orders, t.task_orders.c.job_id == _job.id
)
_DAGS = _JOBS.where(among(_job.id))
_TASKS = _JOBS.where(among(_job.parent_id), _job.task_id.is_not(None))


class DagId(NamedTuple):
    namespace: str
    dag_id: str


class Task(NamedTuple):
    job_id: int
    """That of its job, or the one that its job will have."""
    namespace: str
    dag_id: str
    task_id: str
    has_reported: bool
    operator: str | None
    """The full name of its class, where its DAG has listed it."""


class DagOrder:
    """The tasks of one DAG. A hidden task is passed through, and never returned."""

    def __init__(self, dag: DagId, rows: Iterable[Row]) -> None:
        self._before: dict[str, set[str]] = defaultdict(set)
        self._after: dict[str, set[str]] = defaultdict(set)
        self._operators: dict[str, str | None] = {}
        rows = list(rows)
        for row in sorted((row for row in rows if row.body), key=_stated_at):
            self._apply(row.task_id, task_order.decode(row.body))

        reported = {row.task_id: row.id for row in rows if row.task_id}
        current = {row.task_id for row in rows if row.task_id and not row.removed}
        self.tasks: dict[str, Task] = {}
        """By task id."""
        for name in sorted({*current, *self._operators, *self._before, *self._after}):
            job_id = reported.get(name) or ids.job_id(dag.namespace, storable(f"{dag.dag_id}.{name}"))
            self.tasks[name] = Task(job_id, *dag, name, name in reported, self._operators.get(name))

    def upstream(self, task_id: str, *, all_the_way: bool = False) -> list[Task]:
        return self._walk(self._before, task_id, all_the_way)

    def downstream(self, task_id: str, *, all_the_way: bool = False) -> list[Task]:
        return self._walk(self._after, task_id, all_the_way)

    def _walk(self, steps: dict[str, set[str]], start: str, all_the_way: bool) -> list[Task]:
        found = {start}
        frontier = {start}
        while frontier:
            reached = {other for name in frontier for other in steps.get(name, ())} - found
            found |= reached
            frontier = {name for name in reached if all_the_way or name not in self.tasks}
        return [self.tasks[name] for name in sorted(found - {start}) if name in self.tasks]

    def _apply(self, task_id: str | None, statement: task_order.Statement) -> None:
        """A later statement replaces what earlier ones said of the same tasks."""
        if statement.tasks is not None:
            self._before.clear()
            self._after.clear()
            self._operators = {name: task.operator for name, task in statement.tasks.items()}
            for name, task in statement.tasks.items():
                _join(name, task.downstream_task_ids, self._after, self._before)
        if task_id and statement.upstream is not None:
            _join(task_id, statement.upstream, self._before, self._after)
        if task_id and statement.downstream is not None:
            _join(task_id, statement.downstream, self._after, self._before)


def of_tasks(db: Db, jobs: Collection[JobRow]) -> dict[int, DagOrder]:
    """For each of these jobs that is an Airflow task, the order of its DAG. Each DAG is read once."""
    dags = {job.id: DagId(job.namespace, job.dag_id) for job in jobs if job.task_id and job.dag_id}
    orders = of_dags(db, set(dags.values()))
    return {job_id: orders[dag] for job_id, dag in dags.items()}


def of_dags(db: Db, dags: Collection[DagId]) -> dict[DagId, DagOrder]:
    """One that is unknown, or that the reader may not see, has no tasks."""
    permitted = [dag for dag in dags if db.dags is None or dag.dag_id in db.dags]
    by_job = {ids.job_id(dag.namespace, storable(dag.dag_id)): dag for dag in permitted}
    rows = defaultdict(list)
    for row in db.lookup(_DAGS, by_job):
        rows[by_job[row.id]].append(row)
    for row in db.lookup(_TASKS, by_job):
        rows[by_job[row.parent_id]].append(row)

    orders = {dag: DagOrder(dag, rows[dag]) for dag in dags}
    hidden = registry.hidden_among(db, [task.job_id for order in orders.values() for task in order.tasks.values()])
    for order in orders.values():
        order.tasks = {name: task for name, task in order.tasks.items() if task.job_id not in hidden}
    return orders


def _join(name: str, others: Iterable[str], forward: dict[str, set[str]], backward: dict[str, set[str]]) -> None:
    for former in forward[name]:
        backward[former].discard(name)
    forward[name] = set(others)
    for other in forward[name]:
        backward[other].add(name)


def _stated_at(row: Row) -> latest.Pointer:
    pointers = latest.decode(row.facets)
    return pointers.get(f.AIRFLOW_DAG.name) or pointers[NEIGHBOURS.name]
