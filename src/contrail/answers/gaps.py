"""Which gaps could change an answer. A task that has one is *blind*.

A blind task may have touched anything in a system that its gap names. As far as the gap's scope allows, it may also
have read what any task before it in its DAG wrote, and have written what the next tasks read. "Next" reaches through
other blind tasks and through tasks that write nothing but XComs, also into other DAGs.
"""

from collections.abc import Callable, Collection, Iterable
from operator import methodcaller
from typing import NamedTuple

from contrail.answers.nodes import Nodes, is_partly_seen, is_xcom
from contrail.answers.replies import Gaps, NamedGap, named
from contrail.answers.task_neighbours import Direction, TaskNeighbours
from contrail.model.gaps import ANYWHERE, LOCAL_FILES, Gap
from contrail.store.database.db import Db
from contrail.store.read import access
from contrail.store.read import gaps as stored_gaps
from contrail.store.read.graph import READ, WRITE, Graph
from contrail.store.read.rows import JobRow

UNWATCHED = Gap("ran without being watched")
NEVER_REPORTED = Gap("is in its DAG, and has never reported")
_NO_REASON = Gap("was not fully seen")
_WITHHELD: NamedGap = {
    "task": None,
    "job": None,
    "reason": "could not be seen into",
    "kind": None,
    "subject": None,
    "systems": [],
}
_EMPTY_OPERATORS = (".EmptyOperator", ".DummyOperator")


class BlindTask(NamedTuple):
    job_id: int
    name: str
    dag_id: str | None
    gaps: tuple[Gap, ...]
    """All its gaps, or in what `may_read` and `may_write` return, those that concern the dataset."""
    job: JobRow | None
    """None if it has never reported."""

    def with_gaps(self, is_wanted: Callable[[Gap], bool]) -> "BlindTask":
        wanted = tuple(filter(is_wanted, self.gaps))
        return self if wanted == self.gaps else self._replace(gaps=wanted)

    def could_reach(self, namespace: str) -> bool:
        return any(gap.could_reach(namespace) for gap in self.gaps)


class GapFinder:
    """It looks into every DAG, whoever asks. Only `reply` is cut to what the reader may see."""

    def __init__(self, db: Db, at: int | None = None, *, with_removed: bool = False) -> None:
        """`with_removed` adds the tasks that have left their DAG."""
        self._dags = db.dags
        self._at = at
        self._with_removed = with_removed or at is not None
        self._nodes = Nodes(access.with_every_dag(db))
        self._graph = Graph(self._nodes.db, at, with_removed=with_removed)
        self._neighbours = TaskNeighbours(self._graph, self._nodes)
        self._blind: dict[int, BlindTask | None] = {}
        self._naming: dict[str, list[BlindTask]] = {}
        self._next: dict[Direction, dict[int, set[int]]] = {"before": {}, "after": {}}
        self._passed_through: dict[int, bool] = {}
        self._known_users: dict[str, dict[int, set[int]]] = {READ: {}, WRITE: {}}

    def of_jobs(self, job_ids: Collection[int]) -> dict[int, BlindTask]:
        """Those of the jobs that are blind."""
        new = set(job_ids).difference(self._blind)
        if new:
            jobs = self._nodes.load(jobs=new).jobs
            stored = stored_gaps.of_jobs(self._nodes.db, new, self._at)
            # Only its DAG tells whether a task without an observation is an empty one.
            self._neighbours.load([key for key in new if key in jobs and jobs[key].coverage is None])
            self._blind |= {key: self._as_blind(key, stored.get(key, [])) for key in new}
        found = {key: self._blind[key] for key in job_ids}
        return {key: task for key, task in found.items() if task}

    def may_read(self, dataset_ids: Collection[int]) -> dict[int, list[BlindTask]]:
        """For each dataset, the tasks that may have read it unseen. Its own writers count only as in `may_pass_on`."""
        writers = self._users(WRITE, dataset_ids)
        readers = self._users(READ, dataset_ids)
        holders = {key: writers[key] | self._in_dags_of(writers[key], readers[key]) for key in dataset_ids}
        unwritten = {key: readers[key] for key in dataset_ids if not writers[key]}
        for key, likely_writers in self._reaching(self._blind_near(unwritten, "before")).items():
            holders[key].update(task.job_id for task in likely_writers)
        # A dataset is still there for every later task of its DAG.
        self._neighbours.load(set[int]().union(*holders.values()))
        near = self._blind_near({key: self._neighbours.with_later(holders[key]) for key in dataset_ids}, "after")
        return self._within_scope({key: near[key] | readers[key] for key in dataset_ids})

    def may_pass_on(self, dataset_ids: Collection[int]) -> dict[int, list[BlindTask]]:
        """For each dataset, its own writers that may have gone on to read it unseen, as by uploading it."""
        found = self._reaching(self._users(WRITE, dataset_ids))
        return {key: [task for task in tasks if UNWATCHED not in task.gaps] for key, tasks in found.items()}

    def may_write(self, dataset_ids: Collection[int]) -> dict[int, list[BlindTask]]:
        """For each dataset, the tasks that may have written it unseen."""
        writers = self._users(WRITE, dataset_ids)
        before_readers = self._blind_near(self._users(READ, dataset_ids), "before")
        after_writers = self._blind_near(writers, "after")
        for key in dataset_ids:
            if not self._is_xcom(key):  # which only its own task can write
                writers[key] |= before_readers[key] | after_writers[key]
        return self._within_scope(writers)

    def known_readers(self, dataset_ids: Collection[int]) -> dict[int, list[BlindTask]]:
        readers = self._users(READ, dataset_ids)
        blind = self.of_jobs(set[int]().union(*readers.values()))
        return {key: [blind[job_id] for job_id in sorted(readers[key]) if job_id in blind] for key in dataset_ids}

    def that_map_their_columns(self, tasks: Iterable[BlindTask]) -> set[int]:
        """The ids of the unwatched tasks among these that sent column lineage for all their outputs."""
        job_ids = {task.job_id for task in tasks if UNWATCHED in task.gaps}
        writes = self._neighbours.edges(WRITE, job_ids)
        return {key for key in job_ids if writes[key] and all(edge.mapping_id for edge in writes[key])}

    def known_outputs(self, job_ids: Collection[int]) -> dict[int, set[int]]:
        writes = self._neighbours.edges(WRITE, job_ids)
        return {key: {edge.dataset_id for edge in writes[key]} for key in job_ids}

    def may_be_written_by(self, tasks: Collection[BlindTask]) -> dict[int, set[int]]:
        """For each task, what its gaps may have written of its outputs, and of the inputs of the tasks after it.

        A gap may also have written anywhere else in a system that it names. That is too much to list.
        """
        job_ids = [task.job_id for task in tasks]
        later = self._near(job_ids, "after")
        reads = self._neighbours.edges(READ, set[int]().union(*later.values()))
        outputs = self.known_outputs(job_ids)
        found = {}
        for task in tasks:
            inputs = {edge.dataset_id for key in later[task.job_id] for edge in reads[key]}
            candidates = outputs[task.job_id] | {key for key in inputs if not self._is_xcom(key)}
            found[task.job_id] = {key for key in candidates if task.could_reach(self._namespace(key))}
        return found

    def may_take_over_from(self, tasks: Collection[BlindTask]) -> dict[int, list[BlindTask]]:
        """For each task, the blind ones after it that may read what it wrote unseen."""
        later = self._blind_near({task.job_id: self._neighbours.with_later([task.job_id]) for task in tasks}, "after")
        found = {}
        for task in tasks:
            others = self.of_jobs(later[task.job_id] - {task.job_id}).values()
            found[task.job_id] = [other for other in others if _may_hand_over(task, other)]
        return found

    def is_visible(self, task: BlindTask) -> bool:
        return self._dags is None or task.dag_id in self._dags

    def reply(self, tasks: Iterable[BlindTask]) -> Gaps:
        """Of other DAGs' gaps, a limited reader learns only that there are some."""
        shown: dict[tuple[str, int, str, Gap], NamedGap] = {}
        withheld = []
        for task in tasks:
            if not self.is_visible(task):
                withheld = [_WITHHELD]
                continue
            for gap in task.gaps:
                key = (task.name, task.job_id, gap.reason, gap)
                if key not in shown:
                    shown[key] = _gap_json(task, gap)
        return {
            "gaps": [shown[key] for key in sorted(shown, key=repr)] + withheld,
            "partly_seen": sorted({name for name, *_ in shown}),
        }

    def _as_blind(self, job_id: int, stored: list[Gap]) -> BlindTask | None:
        job = self._nodes.jobs.get(job_id)
        listed = self._neighbours.tasks.get(job_id)
        is_empty = bool(listed and f".{listed.operator}".endswith(_EMPTY_OPERATORS))
        if job is None:
            if listed is None or is_empty:
                return None
            return BlindTask(job_id, f"{listed.dag_id}.{listed.task_id}", listed.dag_id, (NEVER_REPORTED,), None)
        if job.removed and not self._with_removed:
            return None
        if stored:
            return BlindTask(job_id, job.name, job.dag_id, tuple(stored), job)
        # A task that only a scan knows has the gaps that the scan gave it.
        if job.task_id and job.last_run_id and job.coverage is None and not is_empty:
            return BlindTask(job_id, job.name, job.dag_id, (UNWATCHED,), job)
        if is_partly_seen(job) and self._at is None:
            return BlindTask(job_id, job.name, job.dag_id, (_NO_REASON,), job)
        return None

    def _users(self, role: str, dataset_ids: Collection[int]) -> dict[int, set[int]]:
        """The jobs that read or write each dataset, and the tasks that start those."""
        known = self._known_users[role]
        new = {key for key in dataset_ids if key not in known}
        self._nodes.load(datasets=new)
        edges = self._graph.of_datasets(role, new)
        starters = self._neighbours.starting_tasks({edge.job_id for edge in edges})
        known.update((key, set()) for key in new)
        for edge in edges:
            known[edge.dataset_id] |= {edge.job_id, starters[edge.job_id]}
        return {key: set(known[key]) for key in dataset_ids}

    def _in_dags_of(self, members: set[int], job_ids: set[int]) -> set[int]:
        jobs = self._nodes.jobs
        dags = {jobs[key].dag_id for key in members} - {None}
        return {key for key in job_ids if jobs[key].dag_id in dags}

    def _blind_near(self, users: dict[int, set[int]], direction: Direction) -> dict[int, set[int]]:
        near = self._near(set[int]().union(*users.values()), direction)
        blind = {key: self.of_jobs(others).keys() for key, others in near.items()}
        return {key: {other for job_id in job_ids for other in blind[job_id]} for key, job_ids in users.items()}

    def _within_scope(self, candidates: dict[int, set[int]]) -> dict[int, list[BlindTask]]:
        """For each dataset, the candidates that could reach it, and whichever other tasks name its system."""
        found = self._reaching(candidates)
        for key, tasks in found.items():
            listed = {task.job_id for task in tasks}
            tasks += [task for task in self._that_name(self._namespace(key)) if task.job_id not in listed]
        return found

    def _reaching(self, candidates: dict[int, set[int]]) -> dict[int, list[BlindTask]]:
        blind = self.of_jobs(set[int]().union(*candidates.values()))
        found = {}
        for key, job_ids in candidates.items():
            could_reach = methodcaller("could_reach", self._namespace(key))
            tasks = (blind[job_id].with_gaps(could_reach) for job_id in sorted(job_ids) if job_id in blind)
            found[key] = [task for task in tasks if task.gaps]
        return found

    def _that_name(self, namespace: str) -> list[BlindTask]:
        if namespace not in self._naming:
            job_ids = sorted(stored_gaps.naming(self._nodes.db, [namespace], self._at))
            tasks = self.of_jobs(job_ids).values()
            self._naming[namespace] = [task.with_gaps(methodcaller("names", namespace)) for task in tasks]
        return self._naming[namespace]

    def _near(self, job_ids: Collection[int], direction: Direction) -> dict[int, set[int]]:
        """The tasks before or after each job, as far as the first ones that were seen to write data of their own."""
        steps = self._load_steps(job_ids, direction)
        near = {}
        for start in job_ids:
            found = set(steps[start])
            waiting = list(found)
            while waiting:
                key = waiting.pop()
                if self._passed_through[key]:
                    waiting += steps[key] - found
                    found |= steps[key]
            near[start] = found - {start}
        return near

    def _load_steps(self, job_ids: Collection[int], direction: Direction) -> dict[int, set[int]]:
        """Read the neighbours of all the jobs together, one layer at a time."""
        steps = self._next[direction]
        frontier = set(job_ids).difference(steps)
        while frontier:
            steps |= self._neighbours.of(frontier, direction)
            reached = set[int]().union(*(steps[key] for key in frontier))
            self._judge(reached.difference(self._passed_through))
            frontier = {key for key in reached if self._passed_through[key] and key not in steps}
        return steps

    def _judge(self, job_ids: set[int]) -> None:
        """Note which of these tasks are passed through. An outlet that is only declared may be a mere signal."""
        blind = self.of_jobs(job_ids)
        writes = self._neighbours.edges(WRITE, job_ids)
        for key in job_ids:
            written = (edge.dataset_id for edge in writes[key] if edge.evidence != "declared")
            self._passed_through[key] = key in blind or all(map(self._is_xcom, written))

    def _namespace(self, dataset_id: int) -> str:
        dataset = self._nodes.datasets.get(dataset_id)
        return dataset.namespace if dataset else ""  # it is hidden

    def _is_xcom(self, dataset_id: int) -> bool:
        return dataset_id in self._nodes.datasets and is_xcom(self._nodes.datasets[dataset_id])


def _may_hand_over(earlier: BlindTask, later: BlindTask) -> bool:
    written = {entry for gap in earlier.gaps for entry in gap.systems}
    read = {entry for gap in later.gaps for entry in gap.systems}
    if ANYWHERE in written:
        written.add(LOCAL_FILES)
    return ANYWHERE in read or not written.isdisjoint(read)


def _gap_json(task: BlindTask, gap: Gap) -> NamedGap:
    return {
        "task": task.name,
        "job": named(task.job) if task.job else None,
        "reason": gap.reason,
        "kind": gap.kind,
        "subject": gap.subject,
        "systems": list(gap.systems),
    }
