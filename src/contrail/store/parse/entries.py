"""Read from one event all that the fold needs. This is the only step that can refuse an event, and it does no I/O."""

import re
from typing import Any

import msgspec
from msgspec import Raw, Struct

from contrail.model import events
from contrail.model import facet_types as f
from contrail.model.events import Facets, InvalidEventError, check_name
from contrail.model.times import parse_time
from contrail.store.database import ids
from contrail.store.database.db import storable
from contrail.store.database.documents import Document
from contrail.store.parse import code, mentions, observations, query_jobs
from contrail.store.parse.mentions import Mentions
from contrail.store.parse.naming import Naming
from contrail.store.parse.summaries import Summary
from contrail.support.errors import ContrailError

# What a run says about its job is kept like a facet of the job, under a name that no producer uses.
PARENT_JOB = f.Facet("\0parent", tuple[str, str])
AIRFLOW_IDS = f.Facet("\0airflow", tuple[str | None, str | None])
COVERAGE = f.Facet("\0coverage", f.Observation)
NEIGHBOURS = f.Facet("\0neighbours", tuple[f.AirflowTask, Raw])
"""What orders a task among others, with its DAG's timetable."""

Stamp = tuple[int, int, int]
"""An event's time, the rank of its type, and its digest: of any two events, one is the later."""

_NOT_MAPPED = -1
_BITS_OF_BODY = (1 << 40) - 1
_RANKS = {event_type: rank for rank, event_type in enumerate(events.EVENT_TYPES)}
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_encode = msgspec.json.encode


class RunFacts(Struct, gc=False):
    run_id: str
    parent_run_id: str | None = None
    map_index: int | None = None
    try_number: int | None = None
    nominal_start: int | None = None
    nominal_end: int | None = None


class Scanned(Struct, gc=False):
    """The scan facet of an event."""

    content: f.Scan
    text: bytes


class Entry(Struct, gc=False):
    """A checked event, ready to be appended."""

    body: bytes
    at: int
    event_type: str
    stamp: Stamp
    job: events.Job | None
    """Its facets include what the run says about it."""
    run: RunFacts | None
    summary: Summary
    summary_id: int
    mentions: Mentions
    gaps: Document | None
    parts: Document | None
    received_at: int | None = None
    """Only where its own time cannot be right. See `derive.undated`."""
    scanned: Scanned | None = None

    @property
    def first_at(self) -> int:
        """Its time, as the first mention of something. This stays the same when an undated event's time comes."""
        return self.at if self.received_at is None else max(self.at, self.received_at)

    @property
    def position(self) -> tuple[int, int]:
        return self.at, self.stamp[2]

    def facets_of(self, subject_id: int) -> Facets:
        """Those of its job, or of one of the names that it mentions."""
        if self.job and subject_id == self.summary.job_id:
            return self.job.facets or {}
        return self.mentions.facets[subject_id]


def read_entry(sent: bytes | dict[str, Any], naming: Naming) -> Entry:
    body, event = events.check_event(sent)
    try:
        at = parse_time(event.event_time)
    except ContrailError as error:
        raise InvalidEventError(f"`eventTime`: {error}") from None
    if b"\\" in body and b'"\\u0000' in body:
        _drop_reserved_facets(event)
    job = event.job
    subject = job or event.dataset
    assert subject
    sent_name = subject.name
    if job:
        check_name(job.namespace, "the job's namespace")
        check_name(job.name, "the job's name")
    scanned = None if event.run else _take_scan_facet(subject)
    found = mentions.of_event(event, naming)
    run = None
    gaps = None
    parts = None
    if job:
        facets = job.facets = job.facets or {}
        job.name = query_jobs.lasting_name(job)
        summary = _read_job(job, facets, found, has_run=event.run is not None)
        parts = code.parts(facets)
        summary.parts_id = parts.id if parts else None
        if event.run:
            run = _read_run(event.run, facets)
            gaps = _read_coverage(event.run, summary, facets)
        elif scanned:
            gaps = _read_scanned_job(scanned.content, summary, facets)
    else:
        # The dataset stands in for a job, so that its schemas get a history like those that runs write.
        name_id = next(iter(found.writes))
        summary = Summary(name_id, False, {}, found.writes, symlinks=found.symlinks, digest=found.digest)
    if scanned:
        summary.origin_id = ids.origin_id(scanned.content.origin)
        summary.tasks_id = None  # Only a run can tell that a task has left its DAG.
    event_type = event.event_type or "OTHER"
    # The digest begins with what the event is about, so that its layout has no say in the order within an instant.
    about = ids.key(subject.namespace, sent_name, run and run.run_id, event_type)
    digest = (about & ~_BITS_OF_BODY) | (ids.digest(body) & _BITS_OF_BODY)
    stamp = (at, _RANKS[event_type], digest)
    return Entry(body, at, event_type, stamp, job, run, summary, summary.id, found, gaps, parts, scanned=scanned)


def canonical_run_id(text: str) -> str:
    if not text.islower() and _UUID.fullmatch(text):
        return text.lower()
    return text


def _drop_reserved_facets(event: events.Event) -> None:
    """The log keeps them, but they must not pass for the store's own."""
    for holder in (event.job, event.dataset, *(event.inputs or ()), *(event.outputs or ())):
        if holder and holder.facets:
            holder.facets = {name: value for name, value in holder.facets.items() if not name.startswith("\0")}


def _take_scan_facet(subject: events.Job | events.Dataset) -> Scanned | None:
    """Each origin has its own say, so this facet is not kept with those of which only the latest counts."""
    content = f.SCAN.read(subject.facets)
    if content is None or subject.facets is None:
        return None
    return Scanned(content, bytes(subject.facets.pop(f.SCAN.name)))


def _read_scanned_job(scan: f.Scan, summary: Summary, job_facets: Facets) -> Document | None:
    """A scan says of a job what only a run's facets could. Return its gaps."""
    if scan.dag:
        job_facets[AIRFLOW_IDS.name] = Raw(_encode((scan.dag, scan.task)))
    if scan.parent:
        job_facets[PARENT_JOB.name] = Raw(_encode(scan.parent))
    seen = observations.of_run(job_facets)
    job_facets.pop(f.OBSERVATION.name, None)
    if seen is None or seen.gaps is None:
        return None
    summary.gaps_id = seen.gaps.id
    return seen.gaps


def _read_job(job: events.Job, facets: Facets, found: Mentions, *, has_run: bool) -> Summary:
    job_type = f.JOB_TYPE.read(facets)
    return Summary(
        ids.job_id(job.namespace, job.name),
        has_run,
        found.reads,
        found.writes,
        found.implied,
        code.source_hash(facets),
        code.sql_hash(facets),
        streaming=job_type is not None and (job_type.processing_type or "").upper() in ("STREAMING", "SERVICE"),
        tasks_id=found.tasks_id,
        symlinks=found.symlinks,
        digest=found.digest,
    )


def _read_run(run: events.Run, job_facets: Facets) -> RunFacts:
    check_name(run.run_id, "`runId`", events.MAX_RUN_ID_LENGTH)
    facts = RunFacts(canonical_run_id(run.run_id))
    parent = f.PARENT.read(run.facets)
    if parent:
        parent_run_id = canonical_run_id(parent.run.run_id)[: events.MAX_RUN_ID_LENGTH]
        facts.parent_run_id = storable(parent_run_id) or None
        job_facets[PARENT_JOB.name] = Raw(_encode((parent.job.namespace, parent.job.name)))
    airflow = f.AIRFLOW_TASK_RUN.read(run.facets) or f.AIRFLOW_DAG_RUN.read(run.facets)
    if airflow:
        dag_id = airflow.dag and airflow.dag.dag_id
        task_id = airflow.task and airflow.task.task_id
        job_facets[AIRFLOW_IDS.name] = Raw(_encode((dag_id, task_id)))
        task = airflow.task
        if task and task != f.AirflowTask(task.task_id):
            job_facets[NEIGHBOURS.name] = Raw(_encode((task, airflow.dag and airflow.dag.timetable)))
        instance = airflow.task_instance
        if instance:
            if instance.map_index != _NOT_MAPPED:
                facts.map_index = instance.map_index
            facts.try_number = instance.try_number
    nominal = f.NOMINAL_TIME.read(run.facets)
    if nominal:
        facts.nominal_start = _optional_time(nominal.nominal_start_time)
        facts.nominal_end = _optional_time(nominal.nominal_end_time)
    return facts


def _read_coverage(run: events.Run, summary: Summary, job_facets: Facets) -> Document | None:
    """Return the run's gaps."""
    seen = observations.of_run(run.facets)
    if seen is None:
        return None
    summary.coverage = seen.coverage
    if seen.summary:
        job_facets[COVERAGE.name] = seen.summary
    if seen.gaps:
        summary.gaps_id = seen.gaps.id
    return seen.gaps


def _optional_time(text: str | None) -> int | None:
    if not text:
        return None
    try:
        return parse_time(text)
    except ContrailError:
        return None
