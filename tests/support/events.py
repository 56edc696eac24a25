"""Build OpenLineage events in a line or two, and read a store's graph back as plain names."""

import uuid
from datetime import datetime, timedelta, timezone

from sqlalchemy import select

from contrail import answers
from contrail.capture.observed_facets import observation_facet
from contrail.model import facets as own
from contrail.model.times import parse_time
from contrail.store.database import tables as t
from contrail.store.read.graph import READ, WRITE, Graph

WAREHOUSE = "postgres://db:5432"
MONDAY = datetime(2026, 5, 11, tzinfo=timezone.utc)


def when(day, minute=0):
    return (MONDAY + timedelta(days=day, minutes=minute)).isoformat()


def run_id(*parts):
    return str(uuid.uuid5(uuid.NAMESPACE_OID, repr(parts)))


def dataset(name, namespace=WAREHOUSE, *, own_facets=None, **facets):
    """`own_facets` become its `inputFacets` or `outputFacets`."""
    return {"namespace": namespace, "name": name, "facets": facets, "own": own_facets or {}}


def schema(*columns, **typed):
    return {
        "fields": [*({"name": name} for name in columns), *({"name": n, "type": kind} for n, kind in typed.items())]
    }


def column_lineage(namespace=WAREHOUSE, **fields):
    """Each keyword is a target column, and its value a list of `(dataset name, column)`."""
    return {
        "fields": {
            target: {"inputFields": [{"namespace": namespace, "name": name, "field": field} for name, field in sources]}
            for target, sources in fields.items()
        }
    }


def event(kind, job, at, run=None, inputs=(), outputs=(), *, job_facets=None, run_facets=None, namespace="etl"):
    """Without `run`, a job event. A dataset may be given as the name of a table."""
    return {
        "eventTime": at,
        "producer": "urn:tests",
        "schemaURL": "https://openlineage.io/spec/2-0-2/OpenLineage.json",
        **({"eventType": kind, "run": {"runId": run, "facets": run_facets or {}}} if run else {}),
        "job": {"namespace": namespace, "name": job, "facets": job_facets or {}},
        "inputs": [_sent(each, "inputFacets") for each in inputs],
        "outputs": [_sent(each, "outputFacets") for each in outputs],
    }


def run(job, day, inputs=(), outputs=(), *, minute=0, end="COMPLETE", sql=None, code=None, coverage=None, **options):
    """A START without datasets and, unless `end` is None, the event that ends the run a minute later."""
    job_facets, run_facets = dict(options.pop("job_facets", {})), dict(options.pop("run_facets", {}))
    if sql:
        job_facets["sql"] = {"query": sql}
    parts = options.pop("parts", None)
    if code:
        job_facets[own.CODE] = {"hash": code, "parts": parts}
    gaps = options.pop("gaps", None)
    identity = run_id(job, day, minute)
    events = [event("START", job, when(day, minute), identity, job_facets=job_facets, run_facets=run_facets, **options)]
    if coverage:
        run_facets = run_facets | {
            own.OBSERVATION: {"coverage": coverage, "reasons": ["a test"] * (coverage != "full")}
        }
    if gaps:
        run_facets = run_facets | {own.OBSERVATION: observation_facet(gaps, saw_data=True)}
    facets = {"job_facets": job_facets, "run_facets": run_facets}
    return [*events, event(end, job, when(day, minute + 1), identity, inputs, outputs, **facets, **options)][
        : 1 + bool(end)
    ]


def task(dag, name, day, inputs=(), outputs=(), *, map_index=None, try_number=1, dag_run=None, **options):
    """A run of an Airflow task, in the DAG run of that day or of the day `dag_run`."""
    instance = {"map_index": map_index, "try_number": try_number}
    neighbours = {f"{side}_task_ids": str(options.pop(side)) for side in ("upstream", "downstream") if side in options}
    neighbours |= options.pop("fields", {})
    dag_fields = {"dag_id": dag, "timetable": options.pop("timetable", None)}
    parent_run = run_id(dag, day if dag_run is None else dag_run, -1)
    options["run_facets"] = {
        "parent": {"run": {"runId": parent_run}, "job": {"namespace": "etl", "name": dag}},
        "airflow": {"dag": dag_fields, "task": {"task_id": name} | neighbours, "taskInstance": instance},
    } | options.get("run_facets", {})
    return run(f"{dag}.{name}", day, inputs, outputs, **options)


def dag_run(dag, day, tasks, **downstream):
    facets = {
        "jobType": {"integration": "AIRFLOW", "jobType": "DAG", "processingType": "BATCH"},
        "airflow": {"tasks": {name: {"downstream_task_ids": downstream.get(name, [])} for name in tasks}},
    }
    return run(dag, day, minute=-1, job_facets=facets)


def load(store, *runs):
    """Commit each list of events by itself."""
    for events in runs:
        assert store.ingest(events).refused == []


def flows(store, at=None, dags=None, **options):
    """Every `(input, job, output)` by name, with None for a side that is empty."""
    with store.read(dags) as db:
        jobs, names = (dict(map(tuple, db.rows(select(table.c.id, table.c.name)))) for table in (t.jobs, t.datasets))
        graph = Graph(db, at and parse_time(at), **options)
        reads, writes = graph.of_jobs(READ, jobs), graph.of_jobs(WRITE, jobs)

    def side(edges, flow):
        return {names[edge.dataset_id] for edge in edges if edge.flow_id == flow} or {None}

    return {
        (source, jobs[job], target)
        for job, flow in {edge[:2] for edge in reads + writes}
        for source in side(reads, flow)
        for target in side(writes, flow)
    }


def rows(store, table, *columns):
    """The set of a table's rows, or of some of their columns."""
    with store.read() as db:
        found = db.rows(select(*(table.c[name] for name in columns)) if columns else select(table))
    return {row[0] if len(columns) == 1 else tuple(row) for row in found}


def ask(store, question, **arguments):
    return answers.ask(store, question, arguments)


def change(store, action, **arguments):
    return answers.change(store, action, arguments)


def _sent(given, own_key):
    sent = dataset(given) if isinstance(given, str) else dict(given)
    sent[own_key] = sent.pop("own")
    return sent
