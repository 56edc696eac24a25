"""The datasets, jobs and dashboards that a symptom reaches."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

from contrail.answers.downstream import DownstreamWalk, Effect, Path
from contrail.answers.gap_crossings import GapCrossings
from contrail.answers.gaps import GapFinder
from contrail.answers.nodes import DEFAULT_MAX_NODES, is_xcom
from contrail.answers.questions import impact, pii
from contrail.answers.questions.incidents.findings import Findings, is_dag
from contrail.answers.replies import is_consumer
from contrail.store.read import incidents, jobs, task_order
from contrail.store.read.dag_links import DagLinks
from contrail.store.read.graph import WRITE
from contrail.store.read.incidents import Reach, Symptom
from contrail.store.read.rows import JobRow

_MOST_DAGS_IN_A_ROW = 10


class Reached(NamedTuple):
    shown: Reach
    surely: set[int]
    """The jobs and datasets whose own symptoms it can explain."""


class Reaches:
    def __init__(self, found: Findings) -> None:
        self._found = found
        self._gaps = GapFinder(found.db)
        self._known: dict[tuple[int, ...], Reached] = {}

    def of(self, symptoms: Sequence[Symptom]) -> Reached:
        key = tuple(each.key for each in symptoms)
        if key not in self._known:
            self._known[key] = self._follow(symptoms)
        return self._known[key]

    def _follow(self, symptoms: Sequence[Symptom]) -> Reached:
        found = self._found
        held_up = self._held_up([each for each in symptoms if each.kind.endswith("_run")])
        outputs = found.graph.of_jobs(WRITE, held_up)
        subject_ids = {each.subject_id for each in symptoms}
        own_first = sorted(outputs, key=lambda edge: (edge.job_id not in subject_ids, edge.dataset_id))
        places: list[tuple[int, str | None]] = list(dict.fromkeys((edge.dataset_id, None) for edge in own_first))
        for each in symptoms:
            if each.subject_id in found.nodes.datasets:
                places += [(each.subject_id, column) for column in each.columns or [None]]

        gaps = GapCrossings(self._gaps, found.nodes)
        if [each.kind for each in symptoms] == ["personal_data"]:
            certain, walk = pii.CERTAIN, DownstreamWalk(found.steps, pii.effects, DEFAULT_MAX_NODES, pii.doubted, gaps)
        else:
            rule = functools.partial(impact.effects, by_column=any(column for _, column in places))
            certain, walk = impact.CERTAIN, DownstreamWalk(found.steps, rule, DEFAULT_MAX_NODES, impact.doubted, gaps)
        walk.follow(Path(key, Effect(column, certain, "changed")) for key, column in places)

        nodes = found.nodes.load(walk.datasets, walk.jobs)
        datasets = [key for key in walk.datasets if key in nodes.datasets and not is_xcom(nodes.datasets[key])]
        consumers = [key for key in walk.jobs if key in nodes.jobs and is_consumer(nodes.jobs[key])]
        surely = held_up | {key for key, path in walk.jobs.items() if path.effect.strength > impact.POSSIBLE}
        for key, paths in walk.datasets.items():
            if any(path.effect.strength > impact.POSSIBLE for path in paths.values()):
                surely.add(key)
        has_gaps = bool(gaps.reply()["gaps"] or self._gaps.of_jobs(held_up))
        return Reached(Reach(tuple(datasets), tuple(consumers), has_gaps, walk.truncated), surely)

    def _held_up(self, symptoms: Sequence[Symptom]) -> set[int]:
        """These jobs, the tasks that wait for them in any DAG, and the jobs that all those start."""
        nodes = self._found.nodes
        frontier = [nodes.jobs[each.subject_id] for each in symptoms]
        held_up = {job.id for job in frontier}
        whole_dags = [job.id for job in frontier if is_dag(job)]
        for each in symptoms:
            job = nodes.jobs[each.subject_id]
            if each.is_of_dag and job.task_id and job.parent_id:
                whole_dags.append(job.parent_id)
        frontier += incidents.tasks_of(nodes.db, whole_dags)
        for _ in range(_MOST_DAGS_IN_A_ROW):
            held_up.update(job.id for job in frontier)
            waiting = self._waiting_for(frontier) - held_up
            visible = nodes.load(jobs=waiting).jobs
            frontier = [visible[key] for key in waiting if key in visible]
            if not frontier:
                break
        return set(jobs.started_by(nodes.db, held_up))

    def _waiting_for(self, tasks: Sequence[JobRow]) -> set[int]:
        db = self._found.db
        orders = task_order.of_tasks(db, tasks)
        links = DagLinks(db, tasks)
        waiting: set[int] = set()
        for task in tasks:
            if task.id in orders and task.task_id:
                if task.id not in waiting:  # or else all that is after it has been found
                    waiting.update(each.job_id for each in orders[task.id].downstream(task.task_id, all_the_way=True))
                waiting.update(link.task.job_id for link in links.after(task))
        return waiting
