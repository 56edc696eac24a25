"""What is written and never read, and what it costs to write it."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Annotated, NamedTuple, TypedDict

from msgspec import Meta

from contrail.answers import run_facts
from contrail.answers.nodes import DEFAULT_MAX_NODES, MaxNodes, Nodes, is_xcom
from contrail.answers.questions.unused_gaps import Judged, UnseenUse
from contrail.answers.questions.unused_scans import Scans, SearchedReaders, UntouchedDataset
from contrail.answers.replies import Dataset, Gaps, Job, Owned, is_consumer
from contrail.answers.wording import listed as listed_text
from contrail.model import facets as own
from contrail.model.endpoints import is_endpoint
from contrail.model.lineage import DatasetId
from contrail.model.times import DAY, SECOND, format_time, now
from contrail.store.database.db import Db
from contrail.store.read import access, history, runs, usage
from contrail.store.read.counterparts import Counterparts
from contrail.store.read.graph import READ, WRITE, Graph
from contrail.store.read.history import Touched
from contrail.store.read.rows import RunRow

SMALLEST_XCOM = 1024
"""An offloaded XCom of fewer bytes is an ordinary return value, under a threshold that offloads everything."""


class UnreadDataset(Dataset, Owned, Judged):
    last_written: str
    still_written: bool
    last_read: str | None
    writer: Job
    rows: int | None
    size: int | None


class SingleReaderDataset(Dataset, Judged):
    reader: str
    job: Job
    same_dag: bool


class IdleJob(Job, Owned, Judged):
    """A job whose outputs nobody reads; or, if `indirect`, only other such jobs."""

    runs: int
    run_seconds: float
    indirect: bool
    outputs: list[Dataset]


class UnusedTotals(TypedDict):
    datasets: int
    single_reader: int
    jobs: int
    upstream_jobs: int


class UnusedReply(Gaps):
    """`run_seconds` is the time of `jobs`. With `upstream_run_seconds`, it is all the time that could be saved."""

    days: float
    since: str
    until: str
    history_days: float
    datasets: list[UnreadDataset]
    single_reader: list[SingleReaderDataset]
    jobs: list[IdleJob]
    upstream_jobs: list[IdleJob]
    untouched: list[UntouchedDataset]
    totals: UnusedTotals
    total_untouched: int
    looked_for: list[SearchedReaders]
    run_seconds: float
    upstream_run_seconds: float
    notes: list[str]
    truncated: bool


class _Write(NamedTuple):
    run: RunRow
    touched: Touched | None


def unused(
    db: Db,
    *,
    days: Annotated[float, Meta(gt=0, le=36_500)] = 30,
    max_nodes: MaxNodes = DEFAULT_MAX_NODES,
) -> UnusedReply:
    """Datasets unread or untouched for `days`, those that one DAG alone reads, and the jobs that feed nothing else."""
    # The period ends with the last run that was heard of: a store that gets no events proves nothing unused.
    until = history.last_heard(db) or now()
    since = until - int(days * DAY)
    history_length = until - (history.first_heard(db) or until)

    nodes = Nodes(db)
    unread, single = usage.with_few_readers(db, since, until)
    sent_out = _sent_outside(db, [*unread, *single], since)
    unread = [key for key in unread if key not in sent_out]
    single = {key: job_id for key, job_id in single.items() if key not in sent_out}
    counterparts = Counterparts(db)
    maybe_read = _read_by_another_name(db, counterparts.with_unseen([*unread, *single]), (), since)
    left_out = [key for key in unread if key in maybe_read]
    unread = [key for key in unread if key not in maybe_read]
    single = {key: job_id for key, job_id in single.items() if key not in maybe_read}
    last_writes = _last_writes(db, unread)
    small = _small_xcoms(nodes, unread, last_writes)
    unread = [key for key in unread if key not in small]

    scans = Scans(db, since, until)
    unseen = UnseenUse(db, since, scans.maybe_used())
    untouched, total_untouched = scans.untouched(nodes, unseen, max_nodes)
    outputs = _idle_jobs(nodes, counterparts, unseen, set(unread), since)
    idle = _idle_json(nodes, unseen, outputs, set(unread), since)
    direct = [job for job in idle if not job["indirect"]]
    indirect = [job for job in idle if job["indirect"]]
    return {
        "days": days,
        "since": format_time(since),
        "until": format_time(until),
        "history_days": round(max(history_length, 0) / DAY, 2),
        "datasets": _unread_json(nodes, unseen, unread, last_writes, since)[:max_nodes],
        "single_reader": _single_json(nodes, unseen, dict(list(single.items())[:max_nodes])),
        "jobs": direct[:max_nodes],
        "upstream_jobs": indirect[:max_nodes],
        "totals": {
            "datasets": len(unread),
            "single_reader": len(single),
            "jobs": len(direct),
            "upstream_jobs": len(indirect),
        },
        "untouched": untouched,
        "total_untouched": total_untouched,
        "looked_for": scans.looked_for(),
        "run_seconds": round(sum(job["run_seconds"] for job in direct), 3),
        "upstream_run_seconds": round(sum(job["run_seconds"] for job in indirect), 3),
        "notes": _notes(days, history_length, until) + scans.notes() + _left_out_notes(nodes, left_out),
        **unseen.reply(),
        "truncated": max(len(unread), len(single), len(direct), len(indirect), total_untouched) > max_nodes,
    }


def _sent_outside(db: Db, dataset_ids: Collection[int], since: int) -> set[int]:
    """The endpoints among some datasets, whose readers nobody sees, and those that their own writer sends to one."""
    nodes = Nodes(access.with_every_dag(db))
    graph = Graph(nodes.db)
    reads = graph.of_datasets(READ, dataset_ids)
    writes = graph.of_jobs(WRITE, {edge.job_id for edge in reads})
    nodes.load([*dataset_ids, *(edge.dataset_id for edge in writes)], [edge.job_id for edge in writes])
    endpoints = {key for key, row in nodes.datasets.items() if is_endpoint(DatasetId(row.namespace, row.name))}
    senders = {edge.job_id for edge in writes if edge.dataset_id in endpoints}
    recent = {job_id for job_id in senders if nodes.jobs[job_id].last_at >= since}
    written = {(edge.job_id, edge.dataset_id) for edge in writes if edge.job_id in recent}
    return endpoints | {edge.dataset_id for edge in reads if (edge.job_id, edge.dataset_id) in written}


def _read_by_another_name(
    db: Db, counterparts: Mapping[int, set[int]], idle_jobs: Collection[int], since: int
) -> set[int]:
    """The datasets with a counterpart that any job but the idle ones has read."""
    read = usage.read_by_others(db, {key for others in counterparts.values() for key in others}, idle_jobs, since)
    return {key for key, others in counterparts.items() if others & read}


def _left_out_notes(nodes: Nodes, dataset_ids: Sequence[int]) -> list[str]:
    if not dataset_ids:
        return []
    nodes.load(datasets=dataset_ids)
    names = listed_text([nodes.dataset(key)["uri"] for key in dataset_ids])
    return [f"Not listed, since what may be the same file is read under another name: {names}."]


def _last_writes(db: Db, dataset_ids: Collection[int]) -> dict[int, _Write]:
    last = runs.last_writes(db, dataset_ids)
    details = history.run_details(db, list(last.values()))
    return {key: _Write(run, detail.outputs.get(key)) for (key, run), detail in zip(last.items(), details, strict=True)}


def _small_xcoms(nodes: Nodes, dataset_ids: Collection[int], last_writes: Mapping[int, _Write]) -> set[int]:
    def is_large(touched: Touched | None) -> bool:
        is_offloaded = touched is not None and own.XCOM in touched.own_facets
        return is_offloaded and (run_facts.size(touched) or 0) >= SMALLEST_XCOM

    datasets = nodes.load(datasets=dataset_ids).datasets
    large = {key for key, write in last_writes.items() if is_large(write.touched)}
    return {key for key in dataset_ids if is_xcom(datasets[key]) and key not in large}


def _idle_jobs(
    nodes: Nodes, counterparts: Counterparts, unseen: UnseenUse, unread: set[int], since: int
) -> dict[int, set[int]]:
    """The jobs whose outputs are unread, and then those whose outputs only such jobs read, each with its outputs."""
    graph = Graph(nodes.db)
    wasted = set(unread)
    frontier = set(unread)
    idle: dict[int, set[int]] = {}
    surely_idle: set[int] = set()
    while frontier:
        writers = {edge.job_id for edge in graph.of_datasets(WRITE, frontier)} - idle.keys()
        outputs = _outputs_that_count(nodes, writers, wasted, since)
        newly_idle = {job: keys for job, keys in outputs.items() if keys <= wasted}
        idle |= newly_idle
        sources = {edge.dataset_id for edge in graph.of_jobs(READ, newly_idle)} - wasted
        # Behind a gap, a job may make something useful of what it reads.
        surely_idle.update(job for job, tasks in unseen.of_jobs(newly_idle).items() if not tasks)
        frontier = sources - usage.read_by_others(nodes.db, sources, surely_idle, since)
        frontier -= _read_by_another_name(nodes.db, counterparts.with_unseen(frontier), surely_idle, since)
        frontier -= _sent_outside(nodes.db, frontier, since)
        wasted |= frontier
    return idle


def _outputs_that_count(nodes: Nodes, job_ids: set[int], wasted: set[int], since: int) -> dict[int, set[int]]:
    """A dropped table, or a small return value that nobody reads, is no reason to keep a job."""
    outputs = defaultdict(set)
    for edge in Graph(nodes.db).of_jobs(WRITE, job_ids):
        outputs[edge.job_id].add(edge.dataset_id)
    written = {key for keys in outputs.values() for key in keys}
    datasets = nodes.load(written, outputs).datasets
    xcoms = {key for key in written - wasted if is_xcom(datasets[key])}
    unread_xcoms = usage.few_readers_among(nodes.db, xcoms, since).unread
    ignored = _small_xcoms(nodes, unread_xcoms, _last_writes(nodes.db, unread_xcoms))
    ignored.update(key for key in written if datasets[key].lifecycle == "DROP")
    return {job: keys - ignored for job, keys in outputs.items()}


def _idle_json(
    nodes: Nodes, unseen: UnseenUse, idle: Mapping[int, set[int]], unread: set[int], since: int
) -> list[IdleJob]:
    owners = nodes.owners_of_jobs(idle)
    blind = unseen.of_jobs(idle)
    listed: list[IdleJob] = [
        {
            **nodes.job(key),
            "runs": run_count,
            "run_seconds": round(microseconds / SECOND, 3),
            **unseen.judged(blind[key], *(nodes.datasets[output] for output in idle[key])),
            "indirect": not (idle[key] and idle[key] <= unread),
            "outputs": sorted(map(nodes.dataset, idle[key]), key=lambda each: each["uri"]),
            "owners": owners[key],
        }
        for key, run_count, microseconds in usage.time_spent(nodes.db, idle, since)
    ]
    return sorted(listed, key=lambda job: (-job["run_seconds"], job["namespace"], job["name"]))


def _unread_json(
    nodes: Nodes, unseen: UnseenUse, unread: Sequence[int], writes: Mapping[int, _Write], since: int
) -> list[UnreadDataset]:
    owners = nodes.owners_of_datasets(unread)
    writers = {(key, write.run.job_id) for key, write in writes.items()}
    nodes.load(jobs=(job_id for _, job_id in writers))
    reads = sorted(usage.reads_of(nodes.db, unread), key=lambda use: use.last_at)
    # A job that reads its own output, as to append to it, is no reader.
    last_read = {use.subject_id: use.last_at for use in reads if (use.subject_id, use.job_id) not in writers}
    blind = unseen.readers(unread)
    listed: list[UnreadDataset] = []
    for key in unread:
        if key not in writes:
            continue
        run, touched = writes[key]
        listed.append(
            {
                **nodes.dataset(key),
                "last_written": format_time(run.last_at),
                "still_written": run.last_at >= since,
                "last_read": format_time(last_read.get(key)),
                "writer": nodes.job(run.job_id),
                "rows": run_facts.row_count(touched),
                "size": run_facts.size(touched),
                **unseen.judged(blind[key], nodes.datasets[key]),
                "owners": owners[key],
            }
        )
    return sorted(listed, key=lambda each: (not each["still_written"], -(each["size"] or 0), each["uri"]))


def _single_json(nodes: Nodes, unseen: UnseenUse, readers: Mapping[int, int]) -> list[SingleReaderDataset]:
    writes = Graph(nodes.db).of_datasets(WRITE, readers)
    nodes.load(datasets=readers, jobs=[*readers.values(), *(edge.job_id for edge in writes)])
    writing_dags = {(edge.dataset_id, nodes.jobs[edge.job_id].dag_id) for edge in writes}
    blind = unseen.readers(readers)
    listed: list[SingleReaderDataset] = []
    for key, job_id in readers.items():
        job = nodes.jobs[job_id]
        if not is_consumer(job):
            reader = job.dag_id or job.name
            same_dag = job.dag_id is not None and (key, job.dag_id) in writing_dags
            others = [task for task in blind[key] if (task.dag_id or task.name) != reader]
            listed.append(
                {
                    **nodes.dataset(key),
                    **unseen.judged(others),
                    "reader": reader,
                    "job": nodes.job(job_id),
                    "same_dag": same_dag,
                }
            )
    return sorted(listed, key=lambda each: (each["same_dag"], each["uri"]))


def _notes(days: float, history_length: int, until: int) -> list[str]:
    length = f"{history_length / DAY:,.0f} days" if history_length >= 2 * DAY else "less than two days"
    shortfall = f", short of the {days:g} asked for" if history_length < days * DAY else ""
    notes = [f"This rests on {length} of history{shortfall}."]
    if now() - until > 2 * DAY:
        notes.append(f"No run has been heard of since {format_time(until)[:10]}, so the period ends there.")
    return notes
