"""What a job takes from its ancestors: the DAG that it belongs to, and whether its task is still in that DAG."""

from collections.abc import Collection, Iterable, Iterator, Mapping

from sqlalchemy import select

from contrail.store.database import documents
from contrail.store.database import tables as t
from contrail.store.database.db import Db, Row, among

_MOST_GENERATIONS = 32
_COLUMNS = ("id", "name", "parent_id", "own_dag_id", "dag_id", "task_id", "removed", "last_at")
_JOBS = select(*(t.jobs.c[name] for name in _COLUMNS))
_BY_ID = _JOBS.where(among(t.jobs.c.id))
_CHILDREN = _JOBS.where(among(t.jobs.c.parent_id))
LISTING_SHAPES = select(t.shapes).where(among(t.shapes.c.job_id), t.shapes.c.tasks_id.is_not(None), t.shapes.c.runs > 0)


class Family:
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
        return next((job.own_dag_id for job in self._line(job_id) if job.own_dag_id), None)

    def removed(self, last_seen: Mapping[int, int], listings: Iterable[tuple[int, int, int]]) -> set[int]:
        """Those of the jobs whose task a later run of its DAG did not list.

        Each listing is a DAG job's id, a time, and the id of the tasks that it had then.
        """
        newest = {dag: (at, tasks_id) for dag, at, tasks_id in sorted(listings)}
        tasks = documents.task_lists(self.db, {tasks_id for _, tasks_id in newest.values()})
        removed = set()
        for job_id, seen_at in last_seen.items():
            for job in self._line(job_id):
                if job.own_dag_id == job.name:
                    break  # a DAG outlives the task that triggered it
                if job.parent_id in newest and job.name.startswith(prefix := f"{self.jobs[job.parent_id].name}."):
                    listed_at, tasks_id = newest[job.parent_id]
                    if listed_at > seen_at and (job.task_id or job.name.removeprefix(prefix)) not in tasks[tasks_id]:
                        removed.add(job_id)
                    break
        return removed

    def _line(self, job_id: int) -> Iterator[Row]:
        for _ in range(_MOST_GENERATIONS):
            if job_id not in self.jobs:
                return
            yield self.jobs[job_id]
            job_id = self.jobs[job_id].parent_id


def refresh(db: Db, job_ids: Collection[int]) -> set[int]:
    """Bring these jobs and their descendants up to date, and return those that are now in another DAG."""
    if not job_ids:
        return set()
    jobs = {job.id: job for job in db.lookup(_BY_ID, job_ids)}
    generation = set(jobs)
    while generation:
        children = {job.id: job for job in db.lookup(_CHILDREN, generation) if job.id not in jobs}
        jobs |= children
        generation = {job.id for job in children.values() if job.own_dag_id != job.name}
    family = Family(db, (), jobs.values())
    listings = [(row.job_id, row.round_at, row.tasks_id) for row in db.lookup(LISTING_SHAPES, family.parent_ids)]
    removed = family.removed({job.id: job.last_at for job in jobs.values()}, listings)
    wanted = {job.id: (family.dag_id(job.id), job.id in removed) for job in jobs.values()}
    changed = [(*wanted[job.id], job.id) for job in jobs.values() if wanted[job.id] != (job.dag_id, job.removed)]
    db.update(t.jobs, ("dag_id", "removed"), changed)
    return {key for dag_id, _, key in changed if dag_id != jobs[key].dag_id}
