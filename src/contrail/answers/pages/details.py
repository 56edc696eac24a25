"""All that is known of one dataset, or of one job."""

from sqlalchemy import select

from contrail.answers import consumers, run_facts
from contrail.answers.nodes import Nodes, is_consumer, visible_jobs
from contrail.answers.pages.neighbours import neighbours
from contrail.answers.pages.schema_history import schema_history
from contrail.answers.pages.subjects import by_id_as, labels_json
from contrail.model import facets as own
from contrail.model.facets import Json
from contrail.model.names import uri
from contrail.model.times import SECOND, format_time
from contrail.store.database import ids
from contrail.store.database import tables as t
from contrail.store.database.db import Db, Row
from contrail.store.read import history, usage
from contrail.store.read.graph import READ, WRITE, Graph
from contrail.store.stated import labels

_MOST_NEIGHBOURS = 50
_MOST_RUNS = 40
_MOST_PARTITIONS = 100
_MOST_TASKS = 500


def dataset(db: Db, *, id: str) -> Json:
    """A dataset's columns, their history, its producers and consumers, and its last versions with their partitions."""
    row = by_id_as(db, id, is_job=False)
    stated = labels.of_datasets(db, [row.id])
    columns = db.rows(select(t.columns).where(t.columns.c.dataset_id == row.id).order_by(t.columns.c.position))
    known = {column.name.casefold() for column in columns}
    labelled = {each.column.casefold(): each.column for each in stated if each.column}
    listed = [(column.name, column.type, column.description) for column in columns]
    listed += [(name, None, None) for key, name in labelled.items() if key not in known]
    runs = history.versions(db, row.id, limit=_MOST_RUNS)
    touched = [detail.outputs.get(row.id) for detail in history.run_details(db, runs)]
    partitions = {
        name: run.last_at
        for run, each in zip(runs[::-1], touched[::-1], strict=True)
        if each
        for name in each.partitions
    }
    names = db.rows(
        select(t.names).where(t.names.c.dataset_id == row.id, t.names.c.id != row.id).limit(_MOST_NEIGHBOURS)
    )
    return {
        "columns": [
            {"name": name, "type": kind, "tags": own_labels["tags"], "description": own_labels["description"] or text}
            for name, kind, text in listed
            for own_labels in [labels_json(stated, name)]
        ],
        "schemas": schema_history(db, row.id),
        "producers": _linked(db, "datasets", WRITE, row.id),
        "consumers": _linked(db, "datasets", READ, row.id),
        "versions": [
            {"at": format_time(run.last_at), "rows": run_facts.row_count(each), "size": run_facts.size(each)}
            for run, each in zip(runs, touched, strict=True)
        ],
        "partitions": [
            {"name": name, "at": format_time(at)}
            for name, at in sorted(partitions.items(), reverse=True)[:_MOST_PARTITIONS]
        ],
        "other_names": sorted(uri(name.namespace, name.name) for name in names),
    }


def job(db: Db, *, id: str) -> Json:
    """A job's SQL and code, its inputs and outputs, and its last runs with their errors. For a DAG, its tasks."""
    row = by_id_as(db, id, is_job=True)
    facets = history.job_facets(db, [row]).get(row.id, {})
    runs = history.runs_of_job(db, row.id, limit=_MOST_RUNS)
    tasks = visible_jobs(db).where(t.jobs.c.parent_id == row.id, ~t.jobs.c.removed)
    children = db.rows(tasks.order_by(t.jobs.c.name).limit(_MOST_TASKS))
    nodes = Nodes(db).load(jobs=(child.id for child in children))
    used = consumers.columns_used(db, [row] if is_consumer(row) else [])
    return {
        "sql": run_facts.dig(facets, str, "sql", "query"),
        "code": {
            "text": run_facts.dig(facets, str, "sourceCode", "sourceCode"),
            "language": run_facts.dig(facets, str, "sourceCode", "language"),
            "file": run_facts.dig(facets, str, own.CODE, "file")
            or run_facts.dig(facets, str, "sourceCodeLocation", "path"),
            "line": run_facts.dig(facets, int, own.CODE, "line"),
            "url": run_facts.web_address(run_facts.dig(facets, str, "sourceCodeLocation", "url")),
        },
        "inputs": _linked(db, "jobs", READ, row.id),
        "outputs": _linked(db, "jobs", WRITE, row.id),
        "uses": [{"id": ids.public(key), "columns": columns} for (_, key), columns in used.items()],
        "tasks": [nodes.job(child.id) for child in children],
        "total_runs": sum(total.runs for total in usage.of_jobs(db, [row.id])),
        "runs": [_run(run, detail) for run, detail in zip(runs, history.run_details(db, runs), strict=True)],
    }


def _linked(db: Db, by: str, role: str, key: int) -> Json:
    found = neighbours(Graph(db), by, role, [key], _MOST_NEIGHBOURS + 1)
    keys = list(found)[:_MOST_NEIGHBOURS]
    describe = Nodes(db).load(jobs=keys).job if by == "datasets" else Nodes(db).load(keys).dataset
    items = (
        describe(each) | {"evidence": found[each].evidence, "at": format_time(found[each].last_at)} for each in keys
    )
    return {"items": sorted(items, key=lambda item: item["name"]), "more": len(found) > len(keys)}


def _run(run: Row, detail: history.RunDetail) -> Json:
    is_timed = run.started_at is not None and run.ended_at is not None
    return {
        "id": run.run_id,
        "state": run.state,
        "at": format_time(run.first_at),
        "seconds": max(run.ended_at - run.started_at, 0) / SECOND if is_timed else None,
        "map_index": run.map_index,
        "try_number": run.try_number,
        "error": run_facts.error(detail),
        "log_url": run_facts.log_url(detail),
    }
