"""All that is known of one dataset, or of one job."""

from collections.abc import Iterable
from itertools import zip_longest

from sqlalchemy import select

from contrail.answers import consumers, run_facts
from contrail.answers.nodes import Nodes, is_consumer, visible_jobs
from contrail.answers.pages.neighbours import neighbours
from contrail.answers.pages.subjects import by_id, labels_json
from contrail.answers.schema_changes import compare_schemas
from contrail.model import facets as own
from contrail.model.facets import Json
from contrail.model.names import uri
from contrail.model.times import SECOND, format_time
from contrail.store import documents, find, history, ids, labels, usage
from contrail.store import tables as t
from contrail.store.db import Db, Row
from contrail.store.graph import READ, WRITE, Graph

_MOST_NEIGHBOURS = 50
_MOST_RUNS = 40
_MOST_SCHEMAS = 20
_MOST_PARTITIONS = 100
_MOST_TASKS = 500


def dataset(db: Db, *, id: str) -> Json:
    """A dataset's columns, their history, its producers and consumers, and its last versions with their partitions."""
    row = _expect(db, id, is_job=False)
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
        "schemas": _schemas(db, row.id),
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
    row = _expect(db, id, is_job=True)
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


def _expect(db: Db, text: str, *, is_job: bool) -> Row:
    found_job, row = by_id(db, text)
    if found_job != is_job:
        raise find.NotFoundError(f"this is not the id of a {'job' if is_job else 'dataset'}")
    return row


def _linked(db: Db, by: str, role: str, key: int) -> Json:
    found = neighbours(Graph(db), by, role, [key], _MOST_NEIGHBOURS + 1)
    keys = list(found)[:_MOST_NEIGHBOURS]
    describe = Nodes(db).load(jobs=keys).job if by == "datasets" else Nodes(db).load(keys).dataset
    items = (
        describe(each) | {"evidence": found[each].evidence, "at": format_time(found[each].last_at)} for each in keys
    )
    return {"items": sorted(items, key=lambda item: item["name"]), "more": len(found) > len(keys)}


def _schemas(db: Db, dataset_id: int) -> list[Json]:
    """Newest first. A reader may see only some columns, so its schemas count only where no writer reports one."""
    written = select(t.links.c.schema_id).where(t.links.c.dataset_id == dataset_id, t.links.c.role == WRITE)
    of_writers = set(db.values(written.distinct())) - {None}
    uses = [use for use in history.schemas(db, dataset_id) if not of_writers or use.schema_id in of_writers]
    schemas = documents.schemas(db, [use.schema_id for use in uses[: _MOST_SCHEMAS + 1]])
    steps: Iterable[Json] = (
        {
            "from": format_time(use.first_at),
            "columns": len(schemas[use.schema_id]),
            "change": older and compare_schemas(schemas[older.schema_id], schemas[use.schema_id]),
        }
        for use, older in zip_longest(uses[:_MOST_SCHEMAS], uses[1 : _MOST_SCHEMAS + 1])
    )
    return [step for step in steps if step["change"] is None or any(step["change"].values())]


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
