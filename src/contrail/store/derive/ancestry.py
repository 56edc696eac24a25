"""What a job takes from its ancestors: the DAG that it belongs to, and whether its task is still in that DAG."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import NamedTuple

from sqlalchemy import select

from contrail.store.database import documents
from contrail.store.database import tables as t
from contrail.store.database.db import Db, Row, among

_MOST_GENERATIONS = 32
_COLUMNS = ("id", "name", "parent_id", "own_dag_id", "dag_id", "task_id", "removed", "last_at", "last_run_at")
_JOBS = select(*(t.jobs.c[name] for name in _COLUMNS))
_BY_ID = _JOBS.where(among(t.jobs.c.id))
_CHILDREN = _JOBS.where(among(t.jobs.c.parent_id))
SHAPES_WITH_TASK_LISTS = select(t.shapes).where(
    among(t.shapes.c.job_id), t.shapes.c.tasks_id.is_not(None), t.shapes.c.runs > 0
)


class TaskList(NamedTuple):
    """The tasks that a run of a DAG said it had."""

    dag_job_id: int
    at: int
    tasks_id: int


class Ancestry:
    """Some jobs, with all their ancestors."""

    def __init__(self, db: Db, job_ids: Collection[int], known: Iterable[Row] = ()) -> None:
        self.db = db
        self.jobs = {job.id: job for job in known}
        wanted = {*job_ids, *(job.parent_id for job in self.jobs.values())}
        for _ in range(_MOST_GENERATIONS):
            found = db.lookup(_BY_ID, wanted.difference(self.jobs, [None]))
            self.jobs |= {job.id: job for job in found}
            wanted = {job.parent_id for job in found}
        self.parent_ids = {job.parent_id for job in self.jobs.values()}.intersection(self.jobs)

    def dag_id(self, job_id: int) -> str | None:
        return next((job.own_dag_id for job in self._upwards_from(job_id) if job.own_dag_id), None)

    def removed(self, last_seen: Mapping[int, int], task_lists: Iterable[TaskList]) -> set[int]:
        """Those of the jobs whose task a later run of its DAG did not list."""
        newest = {each.dag_job_id: each for each in sorted(task_lists)}
        tasks = documents.task_lists(self.db, {each.tasks_id for each in newest.values()})
        removed = set()
        for job_id, seen_at in last_seen.items():
            for job in self._upwards_from(job_id):
                if job.own_dag_id == job.name:
                    break  # a DAG outlives the task that triggered it
                listed = newest.get(job.parent_id)
                if listed is None:
                    continue
                prefix = f"{self.jobs[job.parent_id].name}."
                if not job.name.startswith(prefix):
                    continue
                task_id = job.task_id or job.name.removeprefix(prefix)
                if listed.at > seen_at and task_id not in tasks[listed.tasks_id]:
                    removed.add(job_id)
                break
        return removed

    def _upwards_from(self, job_id: int) -> Iterator[Row]:
        """The job, its parent, and so on. The limit ends a circle, which any producer could send."""
        for _ in range(_MOST_GENERATIONS):
            if job_id not in self.jobs:
                return
            yield self.jobs[job_id]
            job_id = self.jobs[job_id].parent_id


def refresh(db: Db, job_ids: Collection[int]) -> set[int]:
    """Bring these jobs and their descendants up to date, and return those that have moved to another DAG."""
    if not job_ids:
        return set()
    jobs = _with_descendants(db, job_ids)
    ancestry = Ancestry(db, (), jobs.values())
    shapes = db.lookup(SHAPES_WITH_TASK_LISTS, ancestry.parent_ids)
    task_lists = [TaskList(shape.job_id, shape.round_at, shape.tasks_id) for shape in shapes]
    removed = ancestry.removed({job.id: job.last_run_at or job.last_at for job in jobs.values()}, task_lists)
    updates = []
    moved = set()
    for job in jobs.values():
        dag_id = ancestry.dag_id(job.id)
        is_removed = job.id in removed
        if (dag_id, is_removed) != (job.dag_id, job.removed):
            updates.append((dag_id, is_removed, job.id))
        if dag_id != job.dag_id:
            moved.add(job.id)
    db.update(t.jobs, ("dag_id", "removed"), updates)
    return moved


def _with_descendants(db: Db, job_ids: Collection[int]) -> dict[int, Row]:
    jobs = {job.id: job for job in db.lookup(_BY_ID, job_ids)}
    generation = set(jobs)
    while generation:
        children = {job.id: job for job in db.lookup(_CHILDREN, generation) if job.id not in jobs}
        jobs |= children
        # The tasks of a triggered DAG take nothing from the task that triggered it.
        generation = {job.id for job in children.values() if job.own_dag_id != job.name}
    return jobs
