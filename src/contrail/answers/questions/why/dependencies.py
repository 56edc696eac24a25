"""The jobs that another waits for without reading their data."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from sqlalchemy import select

from contrail.answers import run_facts
from contrail.store.database import ids
from contrail.store.database import tables as t
from contrail.store.database.db import Db, Row, among, storable
from contrail.store.read import find, history

_MOST_GENERATIONS = 4


class Dependencies:
    def __init__(self, db: Db) -> None:
        self.db = db
        self._triggers: dict[str, list[int]] = {}
        self._orders: dict[int, dict[str, set[str]]] = {}

    def triggers(self, run: Row) -> list[int]:
        """The jobs whose runs set off this run's DAG run, as through an Asset."""
        run_id = run.parent_run_id or run.run_id
        if run_id not in self._triggers:
            details = history.run_details(self.db, self.db.rows(select(t.runs).where(t.runs.c.run_id == run_id)))
            self._triggers[run_id] = self._active((job for each in details for job in run_facts.upstream_jobs(each)), 0)
        return self._triggers[run_id]

    def holding_up(self, job: Row, since: int) -> list[int]:
        """The tasks before this one in its DAG, such as a sensor, that have run again since a time.

        For a job that a task starts, as with Spark and dbt, that task.
        """
        if not job.parent_id:
            return []
        if not job.task_id:
            return self._active(self._starters(job), since)
        before = self._order(job.parent_id)
        found, frontier = set[str](), {job.task_id}
        while frontier := {name for later in frontier for name in before[later]} - found:
            found |= frontier
        return self._active(((job.namespace, f"{job.dag_id}.{name}") for name in found), since)

    def _starters(self, job: Row) -> Iterator[tuple[str, str]]:
        for _ in range(_MOST_GENERATIONS):
            job = self.db.first(select(t.jobs).where(t.jobs.c.id == job.parent_id))
            if job is None:
                return
            # A DAG, or an application with many jobs, also fails for reasons that have nothing to do with this one.
            if job.task_id:
                yield job.namespace, job.name
                return

    def _order(self, dag_id: int) -> dict[str, set[str]]:
        """For each task of a DAG, those right before it."""
        if dag_id not in self._orders:
            self._orders[dag_id] = before = defaultdict[str, set[str]](set)
            facets = history.job_facets(self.db, self.db.rows(select(t.jobs).where(t.jobs.c.id == dag_id)))
            for name, task in (run_facts.dig(facets.get(dag_id), dict, "airflow", "tasks") or {}).items():
                for later in run_facts.dig(task, list, "downstream_task_ids") or ():
                    before[str(later)].add(name)
        return self._orders[dag_id]

    def _active(self, names: Iterable[tuple[str, str]], since: int) -> list[int]:
        query = select(t.jobs.c.id).where(among(t.jobs.c.id), t.jobs.c.last_run_at > since, ~t.jobs.c.hidden)
        job_ids = {ids.job_id(storable(namespace), storable(name)) for namespace, name in names}
        return sorted(row.id for row in self.db.lookup(query.where(find.permitted_job(self.db)), job_ids))
