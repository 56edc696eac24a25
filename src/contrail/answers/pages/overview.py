"""What failed or is late, and what that reaches."""

import functools
from collections.abc import Iterator
from itertools import chain, islice
from typing import Literal, TypedDict

from contrail.answers import run_facts
from contrail.answers.downstream import DownstreamWalk, Effect, Path
from contrail.answers.executions import executions_of
from contrail.answers.job_steps import JobSteps
from contrail.answers.nodes import Nodes, is_xcom
from contrail.answers.questions.impact import CERTAIN, effects
from contrail.answers.questions.why.timing import overdue
from contrail.answers.replies import Dataset, Job, Owned, is_consumer, job_json
from contrail.model.times import DAY, MINUTE, format_time
from contrail.store.database.db import Db
from contrail.store.read import consumers, history, jobs, runs
from contrail.store.read.graph import WRITE, Graph
from contrail.store.read.rows import SUCCEEDED, JobRow

_MOST_TROUBLES = 25
_MOST_DUE = 200
_MOST_REACHED = 200
_MOST_LISTED = 12
_RECENT_JOBS = 100
_RECENT_WRITES = 300
_FORGOTTEN_AFTER = 45 * DAY


class Symptom(TypedDict):
    trouble: Literal["failed", "late"]
    evidence: str | None
    log_url: str | None


class Reach(TypedDict):
    datasets: list[Dataset]
    reached: int
    truncated: bool
    consumers: list[Job]


class Trouble(Job, Symptom, Owned, Reach):
    """A job that failed or is late, with the first of the datasets that this reaches, and their number."""


class WrittenDataset(Dataset):
    last_written: str


class OverviewReply(TypedDict):
    is_empty: bool
    last_heard: str | None
    troubles: list[Trouble]
    more_troubles: bool
    consumers: list[Job]
    dags: list[Job]
    datasets: list[WrittenDataset]


def overview(db: Db) -> OverviewReply:
    """The jobs whose last run failed or that are late, each with what it reaches; and some places to start from."""
    last_heard = history.last_heard(db)
    nodes = Nodes(db)
    failed = list(_failed(db))
    late = _late(db, last_heard, {job.id for job, _ in failed}) if last_heard else ()
    # Judging a job takes a query, so no more are judged than can be shown.
    found = list(islice(chain(failed, late), _MOST_TROUBLES + 1))
    listed = found[:_MOST_TROUBLES]
    steps = JobSteps(Graph(db), nodes)
    owners = nodes.owners_of_jobs([job.id for job, _ in listed])
    troubles: list[Trouble] = [
        {**job_json(job), **symptom, "owners": owners[job.id], **_reach(steps, job)} for job, symptom in listed
    ]

    has_runs = last_heard is not None
    active = jobs.recently_active(db, _RECENT_JOBS, with_runs=has_runs)
    dag_ids = [job.id for job in active if job.type == "DAG"][:_MOST_LISTED]
    nodes.load(jobs=dag_ids)
    return {
        "is_empty": history.is_empty(db),
        "last_heard": format_time(last_heard),
        "troubles": sorted(troubles, key=lambda each: not each["consumers"]),
        "more_troubles": len(found) > len(listed),
        "consumers": [job_json(job) for job in jobs.in_namespace(db, consumers.NAMESPACE, _MOST_LISTED)],
        "dags": [nodes.job(key) for key in dag_ids],
        "datasets": _recently_written(nodes, [job.id for job in active], has_runs=has_runs),
    }


def _failed(db: Db) -> Iterator[tuple[JobRow, Symptom]]:
    for job in jobs.failed(db, _MOST_TROUBLES + 1):
        (last,) = runs.of_job(db, job, limit=1)
        (detail,) = history.run_details(db, [runs.deciding_run(db, last)])
        error = run_facts.error(detail)
        evidence = error and error.splitlines()[0]
        yield job, {"trouble": "failed", "evidence": evidence, "log_url": run_facts.log_url(detail)}


def _late(db: Db, at: int, failed: set[int]) -> Iterator[tuple[JobRow, Symptom]]:
    for job in jobs.due_between(db, at - _FORGOTTEN_AFTER, at - 5 * MINUTE, _MOST_DUE):
        if job.id in failed:
            continue
        cause = overdue(job, executions_of(db, job.id, at), at)
        if cause:
            yield job, {"trouble": "late", "evidence": cause.evidence, "log_url": None}


def _reach(steps: JobSteps, job: JobRow) -> Reach:
    outputs = {edge.dataset_id for edge in steps.graph.of_jobs(WRITE, [job.id], _MOST_REACHED)}
    starts = [Path(key, Effect(None, CERTAIN, "written")) for key in sorted(outputs)]
    walk = DownstreamWalk(steps, functools.partial(effects, by_column=False), _MOST_REACHED).follow(starts)
    nodes = steps.nodes.load(walk.datasets)
    lasting = [key for key in walk.datasets if not is_xcom(nodes.datasets[key])]
    return {
        "datasets": [nodes.dataset(key) for key in lasting[:_MOST_LISTED]],
        "reached": len(lasting),
        "truncated": walk.truncated,
        "consumers": [nodes.job(key) for key in walk.jobs if is_consumer(nodes.jobs[key])],
    }


def _recently_written(nodes: Nodes, job_ids: list[int], *, has_runs: bool) -> list[WrittenDataset]:
    """What these jobs wrote, the latest first. Before any run, what they declare."""
    written: dict[int, int] = {}
    for edge in sorted(Graph(nodes.db).of_jobs(WRITE, job_ids, _RECENT_WRITES), key=lambda edge: -edge.last_at):
        if edge.outcome in SUCCEEDED or not has_runs:
            written.setdefault(edge.dataset_id, edge.last_at)
    latest = list(written)[:_RECENT_JOBS]
    nodes.load(latest)
    lasting = [key for key in latest if not is_xcom(nodes.datasets[key])]
    return [{**nodes.dataset(key), "last_written": format_time(written[key])} for key in lasting[:_MOST_LISTED]]
