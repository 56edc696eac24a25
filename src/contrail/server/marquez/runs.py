"""Runs, their facets, and the runs upstream of one."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Response
from sqlalchemy import select

from contrail.answers.nodes import DEFAULT_MAX_NODES
from contrail.model.facets import Json
from contrail.model.times import format_time
from contrail.server.marquez import job_versions, lookup, summaries, versions
from contrail.server.marquez.params import ANY_CASE, PREFIX, Count, Name, Page, Source
from contrail.server.marquez.versions import Timelines, Version
from contrail.server.replies import JsonReply
from contrail.store.database import tables as t
from contrail.store.database.db import Db, Row, among
from contrail.store.read import history
from contrail.store.read.runs import newest_first

reads = APIRouter(prefix=PREFIX)

_SHAPES = (
    select(t.shapes, t.jobs.c.namespace, t.jobs.c.name)
    .join_from(t.shapes, t.jobs, t.jobs.c.id == t.shapes.c.job_id)
    .where(among(t.shapes.c.id))
)


@reads.get("/namespaces/{namespace}/jobs/{job}/runs")
def list_runs(namespace: Name, job: Name, page: Page, source: Source) -> Response:
    """A job's runs, newest first."""
    with source.read() as db:
        query = newest_first(lookup.job(db, namespace, job).id)
        rows = page.rows(db, query)
        return JsonReply({"runs": describe(db, rows), "totalCount": lookup.count(db, query)})


@reads.get("/jobs/runs/{id}")
def get_run(id: Name, source: Source) -> Response:
    """A run, with the versions of the datasets that it read and wrote."""
    with source.read() as db:
        return JsonReply(describe(db, [lookup.run(db, id)])[0])


@reads.get("/jobs/runs/{id}/facets")
def get_run_facets(id: Name, type: Annotated[Literal["RUN", "JOB"], ANY_CASE], source: Source) -> Response:
    """The run's own facets, or those of its job as this run sent them."""
    with source.read() as db:
        run = lookup.run(db, id)
        (detail,) = history.run_details(db, [run])
    return JsonReply({"runId": run.run_id, "facets": detail.facets if type == "RUN" else detail.job_facets})


@reads.get("/runlineage/upstream")
def get_upstream_runs(run_id: Annotated[str, Query(alias="runId")], source: Source, depth: Count = 20) -> Response:
    """A run, the runs that wrote what it read, and so on."""
    with source.read() as db:
        frontier = [lookup.run(db, run_id)]
        seen = {(run.run_id, run.job_id) for run in frontier}
        found: list[Json] = []
        for _ in range(depth + 1):
            if not frontier:
                break
            if len(found) + len(frontier) > DEFAULT_MAX_NODES:
                return JsonReply({"runs": found, "truncated": True})
            context = _Context(db, frontier)
            producers: dict[tuple[str, int], Row] = {}
            for run in frontier:
                inputs = context.inputs(run)
                found.append(_upstream_json(run, context.job_version(run), inputs))
                producers |= {(each.run.run_id, each.run.job_id): each.run for _, each in inputs if each.run}
            frontier = [run for key, run in producers.items() if key not in seen]
            seen.update(producers)
        return JsonReply({"runs": found})


def describe(db: Db, runs: Sequence[Row], details: Sequence[history.RunDetail] | None = None) -> list[Json]:
    context = _Context(db, runs)
    if details is None:
        details = history.run_details(db, runs)
    described = []
    for run, detail in zip(runs, details, strict=True):
        job_version = context.job_version(run)
        described.append(
            summaries.of_run(run)
            | {
                "args": _arguments(run, detail.facets),
                "jobVersion": job_version if job_version["version"] else None,
                "inputDatasetVersions": [_use_json(*each, detail.inputs) for each in context.inputs(run)],
                "outputDatasetVersions": [_use_json(*each, detail.outputs) for each in context.outputs(run)],
                "facets": detail.facets,
            }
        )
    return described


class _Context:
    """The jobs and datasets of some runs."""

    def __init__(self, db: Db, runs: Sequence[Row]) -> None:
        self._shapes = {shape.id: shape for shape in db.lookup(_SHAPES, {run.shape_id for run in runs})}
        self._uses = job_versions.uses(db, self._shapes)
        self._timelines = Timelines(db, {row.id for used in self._uses.values() for row in used.inputs})

    def job_version(self, run: Row) -> Json:
        shape = self._shapes[run.shape_id]
        version = job_versions.id_of(shape, self._uses[shape.id])
        return {"namespace": shape.namespace, "name": shape.name, "version": version}

    def inputs(self, run: Row) -> list[tuple[Row, Version]]:
        return [(row, self._timelines.read_by(run, row.id)) for row in self._uses[run.shape_id].inputs]

    def outputs(self, run: Row) -> list[tuple[Row, Version]]:
        return [(row, versions.written_by(run, row.id)) for row in self._uses[run.shape_id].outputs]


def _version_id(dataset: Row, version: Version) -> Json:
    return {"namespace": dataset.namespace, "name": dataset.name, "version": version.id}


def _use_json(dataset: Row, version: Version, touched: dict[int, history.Touched]) -> Json:
    facets = touched[dataset.id].own_facets if dataset.id in touched else {}
    return {"datasetVersionId": _version_id(dataset, version), "facets": facets}


def _upstream_json(run: Row, job_version: Json, inputs: list[tuple[Row, Version]]) -> Json:
    span = {"start": format_time(run.started_at), "end": format_time(run.ended_at)}
    return {
        "job": job_version,
        "run": {"id": run.run_id, **span, "status": run.state},
        "inputs": [_version_id(row, each) | {"producedByRunId": each.run and each.run.run_id} for row, each in inputs],
    }


def _arguments(run: Row, facets: Json) -> Json:
    """Marquez repeats the nominal times and the parent here."""
    arguments: dict[str, Any] = {
        "nominal_start_time": format_time(run.nominal_start),
        "nominal_end_time": format_time(run.nominal_end),
        "run_id": run.parent_run_id,
    }
    match facets.get("parent"):
        case {"job": {"namespace": str(namespace), "name": str(name)}}:
            arguments |= {"namespace": namespace, "name": name}
    return {key: value for key, value in arguments.items() if value}
