"""The tasks that come right before and after a task: in its DAG, through an XCom, or across DAGs."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import Literal

from contrail.answers.nodes import Nodes, is_xcom
from contrail.store.read import jobs as read_jobs
from contrail.store.read import task_order
from contrail.store.read.dag_links import DagLinks
from contrail.store.read.graph import READ, WRITE, Edge, Graph
from contrail.store.read.task_order import DagId, DagOrder, Task

Direction = Literal["before", "after"]

_MOST_GENERATIONS = 4


class TaskNeighbours:
    """A task is known by the id of its job, even if it has never reported and so has none yet."""

    def __init__(self, graph: Graph, nodes: Nodes) -> None:
        self._graph = graph
        self._nodes = nodes
        self.tasks: dict[int, Task] = {}
        """Those of the DAGs that have been looked at."""
        self._orders: dict[int, DagOrder] = {}
        self._edges: dict[str, dict[int, list[Edge]]] = {READ: {}, WRITE: {}}

    def of(self, job_ids: Collection[int], direction: Direction) -> dict[int, set[int]]:
        self.load(job_ids)
        jobs = [self._nodes.jobs[key] for key in job_ids if key in self._nodes.jobs]
        found = self._through_xcoms([job.id for job in jobs if job.task_id], direction)
        for key in filter(self._orders.__contains__, job_ids):
            order = self._orders[key]
            step = order.upstream if direction == "before" else order.downstream
            found[key].update(task.job_id for task in step(self.tasks[key].task_id))
        links = DagLinks(self._nodes.db, jobs)
        for job in jobs:
            linked = links.before(job) if direction == "before" else links.after(job)
            found[job.id].update(link.task.job_id for link in linked)
            self._load_dags_of([link.task for link in linked])
        return {key: found[key] for key in job_ids}

    def with_later(self, job_ids: Collection[int]) -> set[int]:
        """These jobs, and all tasks that come after them in their DAGs."""
        self.load(job_ids)
        found = set(job_ids)
        for key in filter(self._orders.__contains__, job_ids):
            later = self._orders[key].downstream(self.tasks[key].task_id, all_the_way=True)
            found.update(task.job_id for task in later)
        return found

    def load(self, job_ids: Collection[int]) -> None:
        """Read the DAGs of those that are tasks."""
        jobs = self._nodes.load(jobs=job_ids).jobs
        new = [jobs[key] for key in job_ids if key in jobs and key not in self._orders]
        if new:
            self._add(set(task_order.of_tasks(self._nodes.db, new).values()))

    def _load_dags_of(self, tasks: Iterable[Task]) -> None:
        new = {DagId(task.namespace, task.dag_id) for task in tasks if task.job_id not in self._orders}
        if new:
            self._add(task_order.of_dags(self._nodes.db, new).values())

    def _add(self, orders: Iterable[DagOrder]) -> None:
        for order in orders:
            for task in order.tasks.values():
                self.tasks[task.job_id] = task
                self._orders[task.job_id] = order

    def starting_tasks(self, job_ids: Collection[int]) -> dict[int, int]:
        """For each job, the task that starts it, as with Spark's and dbt's jobs. Otherwise the job itself."""
        found = {key: key for key in job_ids}
        ancestors = dict(found)
        for _ in range(_MOST_GENERATIONS + 1):
            jobs = self._nodes.load(jobs=ancestors.values()).jobs
            parents = {}
            for key, ancestor_id in ancestors.items():
                ancestor = jobs.get(ancestor_id)
                if ancestor and ancestor.task_id:
                    found[key] = ancestor.id
                elif ancestor and ancestor.parent_id:
                    parents[key] = ancestor.parent_id
            ancestors = parents
        return found

    def edges(self, role: str, job_ids: Collection[int]) -> dict[int, list[Edge]]:
        """What each job reads or writes, together with the jobs that it starts. The datasets are then in `nodes`."""
        known = self._edges[role]
        new = set(job_ids).difference(known)
        if new:
            known |= {key: [] for key in new}
            owners = read_jobs.started_by(self._nodes.db, new)
            edges = self._graph.of_jobs(role, owners)
            self._nodes.load(datasets=(edge.dataset_id for edge in edges))
            for edge in edges:
                for owner in owners[edge.job_id]:
                    known[owner].append(edge)
        return known

    def _through_xcoms(self, job_ids: Collection[int], direction: Direction) -> dict[int, set[int]]:
        own_role, other_role = (READ, WRITE) if direction == "before" else (WRITE, READ)
        edges = self.edges(own_role, job_ids)
        users = defaultdict(set)
        for key in job_ids:
            for edge in edges[key]:
                if is_xcom(self._nodes.datasets[edge.dataset_id]):
                    users[edge.dataset_id].add(key)
        found = defaultdict(set)
        for edge in self._graph.of_datasets(other_role, users):
            for key in users[edge.dataset_id]:
                found[key].add(edge.job_id)
        return found
