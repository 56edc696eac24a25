"""The jobs that another waits for without reading their data."""

from collections import defaultdict

from contrail.answers import run_facts
from contrail.store.database.db import Db
from contrail.store.read import history, jobs, runs
from contrail.store.read.rows import JobRow, RunRow


class Dependencies:
    def __init__(self, db: Db) -> None:
        self.db = db
        self._triggers: dict[str, list[int]] = {}
        self._upstream_tasks: dict[int | None, dict[str, set[str]]] = {}

    def triggers(self, run: RunRow) -> list[int]:
        """The jobs whose runs set off this run's DAG run, as through an Asset."""
        run_id = run.parent_run_id or run.run_id
        if run_id not in self._triggers:
            details = history.run_details(self.db, runs.dag_run_of(self.db, run))
            names = [name for detail in details for name in run_facts.upstream_jobs(detail)]
            self._triggers[run_id] = jobs.ran_since(self.db, names, 0)
        return self._triggers[run_id]

    def holding_up(self, job: JobRow, since: int) -> list[int]:
        """The tasks before this one in its DAG, such as a sensor, that have run again since a time.

        For a job that a task starts, as with Spark and dbt, that task. A DAG, or an application with many jobs, also
        fails for reasons that have nothing to do with this one.
        """
        if not job.parent_id:
            return []
        if not job.task_id:
            task = jobs.starting_task(self.db, job)
            return jobs.ran_since(self.db, [task], since) if task else []
        upstream = self._upstream_in_dag_of(job)
        found = set[str]()
        frontier = {job.task_id}
        while frontier:
            frontier = {name for later in frontier for name in upstream[later]} - found
            found |= frontier
        return jobs.ran_since(self.db, [(job.namespace, f"{job.dag_id}.{name}") for name in found], since)

    def _upstream_in_dag_of(self, job: JobRow) -> dict[str, set[str]]:
        """For each task of the job's DAG, those right before it."""
        if job.parent_id not in self._upstream_tasks:
            upstream = defaultdict[str, set[str]](set)
            tasks = run_facts.dig(jobs.facets_of_dag(self.db, job), dict, "airflow", "tasks") or {}
            for name, task in tasks.items():
                for later in run_facts.dig(task, list, "downstream_task_ids") or ():
                    upstream[str(later)].add(name)
            self._upstream_tasks[job.parent_id] = upstream
        return self._upstream_tasks[job.parent_id]
