"""What is written and never read, and what it costs to write it."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Annotated, Any

from msgspec import Meta
from sqlalchemy import func, select

from contrail.answers import run_facts
from contrail.answers.executions import last_heard
from contrail.answers.nodes import DEFAULT_MAX_NODES, MaxNodes, Nodes, is_consumer, is_partly_seen, is_xcom
from contrail.model import facets as own
from contrail.model.facets import Json
from contrail.model.times import DAY, SECOND, format_time, now
from contrail.store.database import tables as t
from contrail.store.database.db import Db, Row, among, unindexed
from contrail.store.derive import readership
from contrail.store.derive.readership import IS_DECLARED, IS_USE, IS_WRITE, IS_XCOM
from contrail.store.derive.shapes import LINKS_WITH_JOBS
from contrail.store.read import find, history, usage
from contrail.store.read.graph import READ, WRITE, Graph
from contrail.store.read.history import Touched

SMALLEST_XCOM = 1024
"""An offloaded XCom of fewer bytes is an ordinary return value, under a threshold that offloads everything."""

LastWrites = dict[int, tuple[Row, Touched | None]]


def unused(
    db: Db,
    *,
    days: Annotated[float, Meta(gt=0, le=36_500)] = 30,
    max_nodes: MaxNodes = DEFAULT_MAX_NODES,
) -> Json:
    """Datasets unread for `days`, those that one DAG alone reads, and the jobs that feed nothing else."""
    # The period ends with the last run that was heard of: a store that has gone deaf proves nothing unused.
    until = last_heard(db) or now()
    since, nodes = until - int(days * DAY), Nodes(db)
    unread, single = _few_readers(db, readership.suspects(db, since, until), since)
    last_writes = _last_writes(db, unread)
    small = _small_xcoms(nodes, unread, last_writes)
    unread = [key for key in unread if key not in small]
    idle = _idle_jobs(nodes, set(unread), since)
    jobs, upstream = ([job for job in idle if job["indirect"] is wanted] for wanted in (False, True))
    first = (history.span(db) or (until,))[0]
    partly_seen = select(func.count()).where(
        t.jobs.c.coverage.in_(["partial", "none"]), t.jobs.c.last_run_at >= since, ~t.jobs.c.hidden
    )
    return {
        "days": days,
        "since": format_time(since),
        "until": format_time(until),
        "history_days": round(max(until - first, 0) / DAY, 2),
        "datasets": _unread_json(nodes, unread, last_writes, since)[:max_nodes],
        "single_reader": _single_json(nodes, single[:max_nodes]),
        "jobs": jobs[:max_nodes],
        "upstream_jobs": upstream[:max_nodes],
        "totals": {"datasets": len(unread), "single_reader": len(single), "jobs": len(jobs)},
        "run_seconds": round(sum(job["run_seconds"] for job in jobs), 3),
        "notes": _notes(days, until - first, until, db.values(partly_seen.where(find.permitted_job(db)))[0]),
        "truncated": max(len(unread), len(single), len(jobs), len(upstream)) > max_nodes,
    }


def _reads(since: int, *columns: Any) -> Any:
    """The reads that count within the period, by any DAG."""
    return select(*columns).select_from(LINKS_WITH_JOBS).where(IS_USE, IS_DECLARED | (t.shapes.c.last_at >= since))


def _few_readers(db: Db, suspects: Collection[int], since: int) -> tuple[list[int], list[tuple[int, int]]]:
    """The written datasets that have no reader; and those with one, each with a job of that DAG."""
    reader = func.coalesce(t.jobs.c.dag_id, t.jobs.c.namespace + "/" + t.jobs.c.name)
    is_here = t.links.c.dataset_id == t.datasets.c.id
    readers = _reads(since, func.count(reader.distinct())).where(is_here).scalar_subquery()
    is_written = (
        select(t.links.c.job_id).select_from(LINKS_WITH_JOBS).where(is_here, IS_WRITE, find.permitted_job(db)).exists()
    )
    query = select(t.datasets.c.id, readers, IS_XCOM).where(among(t.datasets.c.id), readers < 2, is_written)
    found = db.lookup(query.order_by(t.datasets.c.namespace, t.datasets.c.name), suspects)
    single = [key for key, count, is_handover in found if count == 1 and not is_handover]
    named = _reads(since, t.links.c.dataset_id, func.min(t.links.c.job_id)).where(among(t.links.c.dataset_id))
    named = named.where(t.jobs.c.last_run_id.is_not(None), find.permitted_job(db)).group_by(t.links.c.dataset_id)
    jobs = dict(map(tuple, db.lookup(named, single)))
    return [key for key, count, _ in found if not count], [(key, jobs[key]) for key in single if key in jobs]


def _last_writes(db: Db, dataset_ids: Collection[int]) -> LastWrites:
    last_run = (t.runs.c.job_id == t.shapes.c.job_id) & (t.runs.c.last_at == t.shapes.c.last_at)
    query = select(t.runs, t.links.c.dataset_id).select_from(LINKS_WITH_JOBS.join(t.runs, last_run))
    query = query.where(among(t.links.c.dataset_id), IS_WRITE, find.permitted_job(db))
    query = query.where(unindexed(t.runs.c.shape_id) == t.shapes.c.id)
    runs = {run.dataset_id: run for run in sorted(db.lookup(query, dataset_ids), key=lambda run: run.last_at)}
    details = history.run_details(db, list(runs.values()))
    return {key: (run, detail.outputs.get(key)) for (key, run), detail in zip(runs.items(), details, strict=True)}


def _small_xcoms(nodes: Nodes, dataset_ids: Collection[int], last_writes: LastWrites) -> set[int]:
    def is_large(touched: Touched | None) -> bool:
        return bool(touched and own.XCOM in touched.own_facets and (run_facts.size(touched) or 0) >= SMALLEST_XCOM)

    datasets = nodes.load(datasets=dataset_ids).datasets
    large = {key for key, (_, touched) in last_writes.items() if is_large(touched)}
    return {key for key in dataset_ids if is_xcom(datasets[key]) and key not in large}


def _idle_jobs(nodes: Nodes, unread: set[int], since: int) -> list[Json]:
    """Those whose outputs are unread, and then those whose outputs only such jobs read."""
    db, graph = nodes.db, Graph(nodes.db)
    readers_of = _reads(since, t.links.c.dataset_id, t.links.c.job_id).where(among(t.links.c.dataset_id))
    wasted, frontier = set(unread), set(unread)
    idle: dict[int, set[int]] = {}
    while frontier:
        outputs = defaultdict(set)
        for edge in graph.of_jobs(WRITE, {edge.job_id for edge in graph.of_datasets(WRITE, frontier)} - idle.keys()):
            outputs[edge.job_id].add(edge.dataset_id)
        written = {key for keys in outputs.values() for key in keys}
        datasets = nodes.load(written, outputs).datasets
        unread_xcoms, _ = _few_readers(db, {key for key in written - wasted if is_xcom(datasets[key])}, since)
        trivial = _small_xcoms(nodes, unread_xcoms, _last_writes(db, unread_xcoms))
        kept = {
            job: {key for key in keys - trivial if datasets[key].lifecycle != "DROP"} for job, keys in outputs.items()
        }
        idle |= (found := {job: keys for job, keys in kept.items() if keys <= wasted})
        sources = {edge.dataset_id for edge in graph.of_jobs(READ, found)} - wasted
        sure = {job for job in idle if not is_partly_seen(nodes.jobs[job])}
        frontier = sources - {key for key, job in db.lookup(readers_of, sources) if job not in sure}
        wasted |= frontier
    spent = select(t.runs.c.job_id, func.count(), func.sum(t.runs.c.ended_at - t.runs.c.started_at))
    spent = spent.where(among(t.runs.c.job_id), t.runs.c.last_at >= since).group_by(t.runs.c.job_id)
    owners = nodes.owners_of_jobs(idle)
    jobs = [
        nodes.job(key)
        | {
            "runs": runs,
            "run_seconds": round(max(int(duration or 0), 0) / SECOND, 3),
            "certainty": "possible" if is_partly_seen(nodes.jobs[key]) else "certain",
            "indirect": not (idle[key] and idle[key] <= unread),
            "outputs": sorted(map(nodes.dataset, idle[key]), key=lambda each: each["uri"]),
            "owners": owners[key],
        }
        for key, runs, duration in db.lookup(spent, idle)
    ]
    return sorted(jobs, key=lambda job: (-job["run_seconds"], job["namespace"], job["name"]))


def _unread_json(nodes: Nodes, unread: Sequence[int], last_writes: LastWrites, since: int) -> list[Json]:
    owners = nodes.owners_of_datasets(unread)
    writers = {(key, run.job_id) for key, (run, _) in last_writes.items()}
    reads = sorted(usage.of_datasets(nodes.db, unread, READ), key=lambda use: use.last_at)
    last_read = {use.subject_id: use.last_at for use in reads if use[:2] not in writers}
    nodes.load(jobs=(job_id for _, job_id in writers))
    listed = [
        nodes.dataset(key)
        | {
            "last_written": format_time(run.last_at),
            "still_written": run.last_at >= since,
            "last_read": format_time(last_read.get(key)),
            "writer": nodes.job(run.job_id),
            "rows": run_facts.row_count(touched),
            "size": run_facts.size(touched),
            "owners": owners[key],
        }
        for key in unread
        if key in last_writes
        for run, touched in [last_writes[key]]
    ]
    return sorted(listed, key=lambda each: (not each["still_written"], -(each["size"] or 0), each["uri"]))


def _single_json(nodes: Nodes, single: Sequence[tuple[int, int]]) -> list[Json]:
    writes = Graph(nodes.db).of_datasets(WRITE, [key for key, _ in single])
    jobs = nodes.load((key for key, _ in single), [*(job for _, job in single), *(edge.job_id for edge in writes)]).jobs
    writers = {(edge.dataset_id, jobs[edge.job_id].dag_id) for edge in writes}
    listed = [
        nodes.dataset(key)
        | {
            "reader": jobs[job].dag_id or jobs[job].name,
            "job": nodes.job(job),
            "same_dag": jobs[job].dag_id is not None and (key, jobs[job].dag_id) in writers,
        }
        for key, job in single
        if not is_consumer(jobs[job])
    ]
    return sorted(listed, key=lambda each: (each["same_dag"], each["uri"]))


def _notes(days: float, history_span: int, until: int, partly_seen: int) -> list[str]:
    length = f"{history_span / DAY:,.0f} days" if history_span >= 2 * DAY else "less than two days"
    notes = [
        f"This rests on {length} of history"
        + (f", short of the {days:g} asked for." if history_span < days * DAY else ".")
    ]
    if now() - until > 2 * DAY:
        notes.append(f"No run has been heard of since {str(format_time(until))[:10]}, so the period ends there.")
    notes.append(
        "Readers that send no lineage, such as BI tools and people, are not seen: declare them in the catalog file."
    )
    if partly_seen:
        notes.append(
            f"{partly_seen:,} {'job was' if partly_seen == 1 else 'jobs were'} not fully seen, and may have read more."
        )
    return notes
