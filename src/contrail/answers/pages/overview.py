"""What failed or is late, and what that reaches."""

import functools
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

from sqlalchemy import func, select

from contrail.answers import consumers, run_facts
from contrail.answers.downstream import Move, Spread, Trail
from contrail.answers.executions import MINUTE, last_heard, rounds_of
from contrail.answers.job_steps import Hops
from contrail.answers.nodes import Nodes, is_consumer, is_xcom, visible_jobs
from contrail.answers.questions.impact import CERTAIN, moves
from contrail.answers.questions.why.timing import standstill
from contrail.model.facets import Json
from contrail.model.times import DAY, format_time
from contrail.store.database import tables as t
from contrail.store.database.db import Db, Row
from contrail.store.derive import states
from contrail.store.derive.shapes import SUCCEEDED
from contrail.store.read import history
from contrail.store.read.graph import WRITE, Graph

_MOST_TROUBLES = 25
_MOST_SUSPECTS = 200
_MOST_REACHED = 200
_MOST_LISTED = 12
_RECENT_EVENTS = 500
_RECENT_JOBS = 100
_RECENT_WRITES = 300
_FORGOTTEN_AFTER = 45 * DAY


def overview(db: Db) -> Json:
    """The jobs whose last run failed or that are late, each with what it reaches; and some places to start from."""
    clock, nodes = last_heard(db), Nodes(db)
    failed = list(_failed(db))
    late = _late(db, clock, {job.id for job, _ in failed}) if clock else ()
    troubles = list(islice(chain(failed, late), _MOST_TROUBLES + 1))
    listed = troubles[:_MOST_TROUBLES]
    hops, owners = Hops(Graph(db), nodes), nodes.owners_of_jobs([job.id for job, _ in listed])
    described = [nodes.job(job.id) | what | {"owners": owners[job.id]} | _reach(hops, job) for job, what in listed]
    declared = visible_jobs(db).where(t.jobs.c.namespace_id == consumers.NAMESPACE_ID)
    boards = [job.id for job in db.rows(declared.order_by(t.jobs.c.name).limit(_MOST_LISTED))]
    dag_ids, written = _recent(nodes, has_runs=clock is not None)
    nodes.load(jobs=[*boards, *dag_ids])
    return {
        "is_empty": history.span(db) is None,
        "last_heard": format_time(clock),
        "troubles": sorted(described, key=lambda each: not each["consumers"]),
        "more_troubles": len(troubles) > len(listed),
        "consumers": list(map(nodes.job, boards)),
        "dags": list(map(nodes.job, dag_ids)),
        "datasets": [nodes.dataset(key) | {"last_written": format_time(at)} for key, at in written.items()],
    }


def _tasks(db: Db) -> Any:
    """A DAG's own job is left out: the task that is at fault says more."""
    return visible_jobs(db).where(~t.jobs.c.removed, func.coalesce(t.jobs.c.type, "") != "DAG")


def _failed(db: Db) -> Iterator[tuple[Row, Json]]:
    query = _tasks(db).where(t.jobs.c.state.in_(["FAILED", "ABORTED"])).order_by(t.jobs.c.last_run_at.desc())
    for job in db.rows(query.limit(_MOST_TROUBLES + 1)):
        (last,) = history.runs_of_job(db, job.id, limit=1)
        (detail,) = history.run_details(db, [states.deciding_run(db, last)])
        error = run_facts.error(detail)
        evidence = error and error.splitlines()[0]
        yield job, {"trouble": "failed", "evidence": evidence, "log_url": run_facts.log_url(detail)}


def _late(db: Db, clock: int, failed: set[int]) -> Iterator[tuple[Row, Json]]:
    query = _tasks(db).where(t.jobs.c.due_at.between(clock - _FORGOTTEN_AFTER, clock - 5 * MINUTE))
    query = query.order_by(t.jobs.c.due_at)
    for job in db.rows(query.limit(_MOST_SUSPECTS)):
        if job.id not in failed and (cause := standstill(job, rounds_of(db, job.id, clock), clock)):
            yield job, {"trouble": "late", "evidence": cause.evidence, "log_url": None}


def _reach(hops: Hops, job: Row) -> Json:
    outputs = {edge.dataset_id for edge in hops.graph.of_jobs(WRITE, [job.id], _MOST_REACHED)}
    starts = [Trail(key, Move(None, CERTAIN, "written")) for key in sorted(outputs)]
    spread = Spread(hops, functools.partial(moves, by_column=False), _MOST_REACHED).follow(starts)
    nodes = hops.nodes.load(spread.places)
    lasting = [key for key in spread.places if not is_xcom(nodes.datasets[key])]
    return {
        "datasets": [nodes.dataset(key) for key in lasting[:_MOST_LISTED]],
        "reached": len(lasting),
        "truncated": spread.truncated,
        "consumers": [nodes.job(key) for key in spread.jobs if is_consumer(nodes.jobs[key])],
    }


def _recent(nodes: Nodes, *, has_runs: bool) -> tuple[list[int], dict[int, int]]:
    """The DAGs and the written datasets of the latest events. Before any run, the datasets that jobs declare."""
    db, job = nodes.db, t.jobs.c
    latest = select(t.events.c.job_id).order_by(t.events.c.at.desc()).limit(_RECENT_EVENTS)
    active = visible_jobs(db).with_only_columns(job.id, job.type)
    # A limited reader's DAGs may be missing from the latest events of all.
    active = active.where(job.id.in_(latest)) if db.dags is None else active
    active = active.where(job.last_run_at.is_not(None)) if has_runs else active
    jobs = db.rows(active.order_by(job.last_at.desc()).limit(_RECENT_JOBS))
    edges = Graph(db).of_jobs(WRITE, [each.id for each in jobs], _RECENT_WRITES)
    written: dict[int, int] = {}
    for edge in sorted(edges, key=lambda edge: -edge.last_at):
        if edge.outcome in SUCCEEDED or not has_runs:
            written.setdefault(edge.dataset_id, edge.last_at)
    datasets = nodes.load(islice(written, _RECENT_JOBS)).datasets
    lasting = [key for key in islice(written, _RECENT_JOBS) if not is_xcom(datasets[key])]
    dag_ids = [each.id for each in jobs if each.type == "DAG"]
    return dag_ids[:_MOST_LISTED], {key: written[key] for key in lasting[:_MOST_LISTED]}
