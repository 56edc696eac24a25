"""The jobs that another waits for without reading their data."""

from contrail.answers import run_facts
from contrail.answers.executions import LEAST_DELAY
from contrail.answers.nodes import Nodes
from contrail.store.read import jobs, runs, task_order
from contrail.store.read.dag_links import DagLinks
from contrail.store.read.rows import JobRow, RunRow
from contrail.store.read.task_order import DagOrder


class Dependencies:
    def __init__(self, nodes: Nodes) -> None:
        self.db = nodes.db
        self._nodes = nodes
        self._starters: dict[str, list[int]] = {}
        self._long_runs: dict[str, set[int]] = {}
        self._orders: dict[tuple[str, str | None], DagOrder] = {}

    def starters(self, job: JobRow, run: RunRow) -> list[int]:
        """The jobs in other DAGs that set off a run's DAG run, through an Asset or a TriggerDagRunOperator."""
        run_id = run.parent_run_id or run.run_id
        if run_id not in self._starters:
            dag_runs = runs.dag_run_of(self.db, run)
            details = self._nodes.details(dag_runs)
            names = [name for detail in details for name in run_facts.upstream_jobs(detail)]
            self._starters[run_id] = jobs.ran_since(self.db, names, 0) + self._triggers(job, dag_runs)
        return self._starters[run_id]

    def sensed_by(self, job: JobRow) -> list[int]:
        """The tasks that an ExternalTaskSensor waits for."""
        links = DagLinks(self.db, [job]).before(job)
        return [link.task.job_id for link in links if link.how == "sensor" and link.task.has_reported]

    def started_by(self, job: JobRow, since: int) -> list[int]:
        """The tasks that have run since a time in the DAG that a TriggerDagRunOperator starts, and may wait for."""
        links = DagLinks(self.db, [job]).after(job)
        return self._ran_since([link.task for link in links if link.how == "trigger"], since)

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
        return self._ran_since(self._before(job), since)

    def long_before(self, job: JobRow, run: RunRow) -> list[int]:
        """The tasks before this one that took long enough, in the same DAG run, to have made it late."""
        if not job.task_id or not run.parent_run_id:
            return []
        if run.parent_run_id not in self._long_runs:
            self._long_runs[run.parent_run_id] = runs.jobs_with_long_runs(self.db, run.parent_run_id, LEAST_DELAY)
        long = self._long_runs[run.parent_run_id]
        if not long:
            return []
        return [task.job_id for task in self._before(job) if task.job_id in long]

    def _triggers(self, job: JobRow, dag_runs: list[RunRow]) -> list[int]:
        """Several tasks may start one DAG. Airflow 3 tells which of them did."""
        triggers = [link.task.job_id for link in DagLinks(self.db, [job]).before(job) if link.how == "trigger"]
        if len(triggers) < 2:
            return triggers
        parents = {parent.job_id for run in dag_runs for parent in runs.dag_run_of(self.db, run)}
        return [key for key in triggers if key in parents] or triggers

    def _before(self, job: JobRow) -> list[task_order.Task]:
        if not job.task_id or not job.dag_id:
            return []
        dag = (job.namespace, job.dag_id)
        if dag not in self._orders:
            self._orders[dag] = task_order.of_tasks(self.db, [job])[job.id]
        return self._orders[dag].upstream(job.task_id, all_the_way=True)

    def _ran_since(self, tasks: list[task_order.Task], since: int) -> list[int]:
        return jobs.ran_since(self.db, [(task.namespace, f"{task.dag_id}.{task.task_id}") for task in tasks], since)
