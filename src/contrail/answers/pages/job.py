"""All that is known of one job."""

from typing import TypedDict

from contrail.answers import run_facts
from contrail.answers.nodes import MOST_NODES
from contrail.answers.pages.neighbours import LinkedDatasets, linked_datasets
from contrail.answers.pages.subjects import job_by_id
from contrail.answers.replies import Job, is_consumer, job_json
from contrail.answers.run_facts import dig
from contrail.model import facets as own
from contrail.model.facets import Json
from contrail.model.times import SECOND, format_time
from contrail.store.database.db import Db
from contrail.store.read import consumers, history, jobs, runs, usage
from contrail.store.read.graph import READ, WRITE
from contrail.store.read.rows import RunRow, RunState, public_id

_MOST_RUNS = 40


class Code(TypedDict):
    text: str | None
    language: str | None
    file: str | None
    line: int | None
    url: str | None


class UsedColumns(TypedDict):
    """The columns of one dataset that a consumer was declared to use."""

    id: str
    columns: list[str]


class Run(TypedDict):
    id: str
    state: RunState
    at: str
    seconds: float | None
    map_index: int | None
    try_number: int | None
    error: str | None
    log_url: str | None


class JobReply(TypedDict):
    """`sql` is the last that was sent, and `sql_run` the id of the one among `runs` that sent it, if any did."""

    sql: str | None
    sql_run: str | None
    code: Code
    inputs: LinkedDatasets
    outputs: LinkedDatasets
    uses: list[UsedColumns]
    tasks: list[Job]
    total_runs: int
    runs: list[Run]


def job(db: Db, *, id: str) -> JobReply:
    """A job's SQL and code, its inputs and outputs, and its last runs with their errors. For a DAG, its tasks."""
    row = job_by_id(db, id)
    facets = history.job_facets(db, [row]).get(row.id, {})
    last_runs = runs.of_job(db, row, limit=_MOST_RUNS)
    details = history.run_details(db, last_runs)
    used = consumers.columns_used(db, [row]) if is_consumer(row) else {}
    sent = {run.run_id: _sql(detail.job_facets) for run, detail in zip(last_runs, details, strict=True)}
    sql_run = next((run_id for run_id, sql in sent.items() if sql), None)
    return {
        "sql": sent[sql_run] if sql_run else _sql(facets),
        "sql_run": sql_run,
        "code": _code_json(facets),
        "inputs": linked_datasets(db, row, READ),
        "outputs": linked_datasets(db, row, WRITE),
        "uses": [{"id": public_id(dataset_id), "columns": columns} for (_, dataset_id), columns in used.items()],
        "tasks": [job_json(task) for task in jobs.children(db, row, MOST_NODES)],
        "total_runs": sum(total.runs for total in usage.of_jobs(db, [row.id])),
        "runs": [_run_json(run, detail) for run, detail in zip(last_runs, details, strict=True)],
    }


def _sql(facets: Json) -> str | None:
    return dig(facets, str, "sql", "query")


def _code_json(facets: Json) -> Code:
    return {
        "text": dig(facets, str, "sourceCode", "sourceCode"),
        "language": dig(facets, str, "sourceCode", "language"),
        "file": dig(facets, str, own.CODE, "file") or dig(facets, str, "sourceCodeLocation", "path"),
        "line": dig(facets, int, own.CODE, "line"),
        "url": run_facts.web_address(dig(facets, str, "sourceCodeLocation", "url")),
    }


def _run_json(run: RunRow, detail: history.RunDetail) -> Run:
    seconds = None
    if run.started_at is not None and run.ended_at is not None:
        seconds = max(run.ended_at - run.started_at, 0) / SECOND
    return {
        "id": run.run_id,
        "state": run.state,
        "at": format_time(run.first_at),
        "seconds": seconds,
        "map_index": run.map_index,
        "try_number": run.try_number,
        "error": run_facts.error(detail),
        "log_url": run_facts.log_url(detail),
    }
