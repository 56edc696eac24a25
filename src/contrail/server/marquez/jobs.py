"""Jobs and their versions."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Response
from sqlalchemy import bindparam, func, select, true

from contrail.answers.run_facts import dig
from contrail.model.facets import Json
from contrail.model.times import format_time
from contrail.server.marquez import job_versions, lookup, runs, summaries
from contrail.server.marquez.params import ANY_CASE, PREFIX, Name, Page, Source, Window
from contrail.server.replies import JsonReply
from contrail.store.database import ids
from contrail.store.database import tables as t
from contrail.store.database.db import Db, Row, among
from contrail.store.derive.states import last_run_is
from contrail.store.read import history
from contrail.store.read.graph import READ, WRITE, Graph
from contrail.store.read.runs import newest_first
from contrail.store.stated import visibility

reads, writes = APIRouter(prefix=PREFIX), APIRouter(prefix=PREFIX)

State = Annotated[Literal["NEW", "RUNNING", "COMPLETED", "ABORTED", "FAILED", "OTHER"], ANY_CASE]
States = Annotated[list[State] | None, Query(alias="lastRunStates")]

_PATH = "/namespaces/{namespace}/jobs/{job}"
_LATEST_RUNS = newest_first(bindparam("job")).limit(10)
_NAMES_OF_DATASETS = select(t.datasets.c.id, t.datasets.c.namespace, t.datasets.c.name).where(among(t.datasets.c.id))


@reads.get("/jobs")
def list_all_jobs(page: Page, source: Source, states: States = None) -> Response:
    """The jobs of every namespace, most recently active first."""
    with source.read() as db:
        return _list(db, true(), states, page)


@reads.get("/namespaces/{namespace}/jobs")
def list_jobs(namespace: Name, page: Page, source: Source, states: States = None) -> Response:
    """A namespace's jobs, most recently active first."""
    with source.read() as db:
        return _list(db, t.jobs.c.namespace_id == ids.namespace_id(namespace), states, page)


@reads.get(_PATH)
def get_job(namespace: Name, job: Name, source: Source) -> Response:
    """A job, with its current inputs and outputs and its last ten runs."""
    with source.read() as db:
        return JsonReply(describe(db, [lookup.job(db, namespace, job)])[0])


@writes.delete(_PATH)
def delete_job(namespace: Name, job: Name, source: Source) -> Response:
    """Hide a job until it has a new event."""
    with source.write() as db:
        row = lookup.job(db, namespace, job)
        (described,) = describe(db, [row])
        visibility.hide(db, [row.id], until_seen=True)
    return JsonReply(described)


@reads.get(f"{_PATH}/versions")
def list_job_versions(namespace: Name, job: Name, page: Page, source: Source) -> Response:
    """One version for each combination of code and datasets, newest first."""
    with source.read() as db:
        row = lookup.job(db, namespace, job)
        found = page.of(list(job_versions.of_job(db, row.id).items()))
        return JsonReply({"versions": [_describe_version(db, row, *each) for each in found]})


@reads.get(f"{_PATH}/versions/{{version}}")
def get_job_version(namespace: Name, job: Name, version: Name, source: Source) -> Response:
    """One version, with its last run."""
    with source.read() as db:
        row = lookup.job(db, namespace, job)
        shapes = job_versions.of_job(db, row.id).get(version.lower())
        if shapes:
            return JsonReply(_describe_version(db, row, version.lower(), shapes))
    raise lookup.missing("Job version", version)


def describe(db: Db, rows: Sequence[Row]) -> list[Json]:
    keys = [row.id for row in rows]
    recent = [run for key in keys for run in db.rows(_LATEST_RUNS, job=key)]
    latest_runs = defaultdict(list)
    for run, described in zip(recent, runs.describe(db, recent), strict=True):
        latest_runs[run.job_id].append(described)
    current = job_versions.current(db, keys)
    facets = history.job_facets(db, rows)
    summarised, inputs, outputs = summaries.of_jobs(db, keys), _side(db, READ, keys), _side(db, WRITE, keys)
    return [
        summarised[row.id]
        | {
            "inputs": inputs.get(row.id, []),
            "outputs": outputs.get(row.id, []),
            "latestRun": next(iter(latest_runs[row.id]), None),
            "latestRuns": latest_runs[row.id],
            "facets": facets[row.id],
            "currentVersion": current.get(row.id),
            "labels": list(filter(None, (row.type, row.integration))),
        }
        for row in rows
    ]


def _list(db: Db, condition: Any, states: Sequence[str] | None, page: Window) -> Response:
    query = select(t.jobs).where(condition, ~t.jobs.c.hidden)
    if states:
        query = query.where(last_run_is(states))
    rows = page.rows(db, query.order_by(t.jobs.c.last_at.desc(), t.jobs.c.id))
    return JsonReply({"totalCount": lookup.count(db, query), "jobs": describe(db, rows)})


def _side(db: Db, role: str, job_ids: list[int]) -> dict[int, list[Json]]:
    touched = defaultdict(set)
    for edge in Graph(db).of_jobs(role, job_ids):
        touched[edge.job_id].add(edge.dataset_id)
    named = {row.id: row for row in db.lookup(_NAMES_OF_DATASETS, set().union(*touched.values()))}
    return {job_id: _ids(named[key] for key in keys) for job_id, keys in touched.items()}


def _describe_version(db: Db, job: Row, version: str | None, shapes: list[Row]) -> Json:
    newest, *_ = shapes
    (used,) = job_versions.uses(db, [newest.id]).values()
    of_shape = select(t.runs).where(t.runs.c.job_id == job.id, t.runs.c.last_at == newest.last_at)
    last_run = db.rows(of_shape.where(t.runs.c.shape_id == newest.id).limit(1))
    details = history.run_details(db, last_run)
    if details:
        facets = details[0].job_facets
    else:
        facets = history.job_facets(db, [job])[job.id]
    began = min(shape.first_at for shape in shapes)
    first_round = (t.runs.c.round_at == began) & among(t.runs.c.shape_id, [shape.id for shape in shapes])
    return {
        "id": {"namespace": job.namespace, "name": job.name, "version": version},
        "name": job.name,
        "createdAt": format_time(db.values(select(func.min(t.runs.c.ended_at)).where(first_round))[0] or began),
        "version": version,
        "namespace": job.namespace,
        "location": dig(facets, str, summaries.LOCATION, "url"),
        "inputs": _ids(used.inputs),
        "outputs": _ids(used.outputs),
        "latestRun": next(iter(runs.describe(db, last_run, details)), None),
        "facets": facets,
    }


def _ids(datasets: Iterable[Row]) -> list[Json]:
    return [
        {"namespace": namespace, "name": name} for namespace, name in sorted((d.namespace, d.name) for d in datasets)
    ]
