"""Read from one event all that the fold needs. This is the only step that can refuse an event, and it does no I/O."""

import contextlib
import re
from typing import Any

import msgspec
from msgspec import Raw, Struct

from contrail.errors import ContrailError
from contrail.model import events
from contrail.model import facet_types as f
from contrail.model.events import Facets, InvalidEventError, check_name
from contrail.model.lineage import DatasetId
from contrail.model.times import parse_time
from contrail.store import code, ids, pieces
from contrail.store.db import storable
from contrail.store.documents import Document
from contrail.store.mentions import Mentions
from contrail.store.naming import Naming
from contrail.store.pieces import Piece

# What a run says about its job is kept like a facet of the job, under a name that no producer uses.
PARENT_JOB = f.Facet("\0parent", tuple[str, str])
AIRFLOW_IDS = f.Facet("\0airflow", tuple[str | None, str | None])
COVERAGE = f.Facet("\0coverage", f.Observation)

Stamp = tuple[int, int, int]
"""An event's time, the rank of its type, and its digest: of any two events, one is the later."""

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


class Entry(Struct, gc=False):
    """A checked event, ready to be appended."""

    body: bytes
    at: int
    event_type: str
    stamp: Stamp
    job: DatasetId | None
    run: RunFacts | None
    piece: Piece
    piece_id: int
    mentions: Mentions
    """Its `facets` hold the job's too."""


def read_entry(event: bytes | dict[str, Any], naming: Naming) -> Entry:
    return read_canonical(events.canonical_json(event), naming)


def read_canonical(body: bytes, naming: Naming) -> Entry:
    event = events.open_event(body)
    try:
        at = parse_time(event.event_time)
    except ContrailError as error:
        raise InvalidEventError(f"`eventTime`: {error}") from None
    if b"\\" in body and b'"\\u0000' in body:
        _drop_reserved_facets(event)
    mentions = Mentions(naming)
    job = run = None
    if event.job:
        job = DatasetId(event.job.namespace, event.job.name)
        check_name(job.namespace, "the job's namespace")
        check_name(job.name, "the job's name")
        piece = _read_job(event, event.job, mentions)
        if event.run:
            run = _read_run(event.run, piece, mentions.facets[piece.job_id])
    else:
        assert event.dataset
        # The dataset stands in for a job, so that its schemas get a history like those that runs write.
        piece = Piece(mentions.add_output(event.dataset), False, {}, mentions.writes)
    if mentions.symlinks:
        piece.symlinks = tuple(sorted(set(mentions.symlinks)))
    event_type = event.event_type or "OTHER"
    stamp = (at, _RANKS[event_type], ids.digest(body))
    return Entry(body, at, event_type, stamp, job, run, piece, ids.digest(pieces.encode(piece)), mentions)


def canonical_run_id(text: str) -> str:
    return text.lower() if not text.islower() and _UUID.fullmatch(text) else text


def _drop_reserved_facets(event: events.Event) -> None:
    """The log keeps them, but they must not pass for the store's own."""
    for holder in (event.job, event.dataset, *(event.inputs or ()), *(event.outputs or ())):
        if holder and holder.facets:
            holder.facets = {name: value for name, value in holder.facets.items() if not name.startswith("\0")}


def _read_job(event: events.Event, job: events.Job, mentions: Mentions) -> Piece:
    facets = job.facets or {}
    for dataset in event.inputs or ():
        mentions.add_input(dataset)
    for dataset in event.outputs or ():
        mentions.add_output(dataset)
    if stated := f.JOB_LINEAGE.read(facets):
        mentions.add_stated_lineage(stated)
    piece = Piece(
        ids.job_id(job.namespace, job.name),
        event.run is not None,
        pieces.in_order(mentions.reads),
        pieces.in_order(mentions.writes),
        tuple(sorted(set(mentions.implied))) if mentions.implied else (),
        code.source_hash(facets),
        code.sql_hash(facets),
    )
    if job_type := f.JOB_TYPE.read(facets):
        piece.streaming = (job_type.processing_type or "").upper() in ("STREAMING", "SERVICE")
    if (dag := f.AIRFLOW_DAG.read(facets)) and dag.tasks:
        piece.tasks_id = mentions.add_document(Document.of(list(dag.tasks)))
    mentions.facets[piece.job_id] = facets
    return piece


def _read_run(run: events.Run, piece: Piece, job_facets: Facets) -> RunFacts:
    check_name(run.run_id, "`runId`", events.MAX_RUN_ID_LENGTH)
    facts = RunFacts(canonical_run_id(run.run_id))
    if parent := f.PARENT.read(run.facets):
        facts.parent_run_id = storable(canonical_run_id(parent.run.run_id)[: events.MAX_RUN_ID_LENGTH]) or None
        job_facets[PARENT_JOB.name] = Raw(_encode((parent.job.namespace, parent.job.name)))
    if airflow := f.AIRFLOW_TASK_RUN.read(run.facets) or f.AIRFLOW_DAG_RUN.read(run.facets):
        dag_id, task_id = airflow.dag and airflow.dag.dag_id, airflow.task and airflow.task.task_id
        job_facets[AIRFLOW_IDS.name] = Raw(_encode((dag_id, task_id)))
        if instance := airflow.task_instance:
            facts.map_index = None if instance.map_index == -1 else instance.map_index
            facts.try_number = instance.try_number
    if nominal := f.NOMINAL_TIME.read(run.facets):
        facts.nominal_start = _optional_time(nominal.nominal_start_time)
        facts.nominal_end = _optional_time(nominal.nominal_end_time)
    if observation := f.OBSERVATION.read(run.facets):
        piece.coverage = observation.coverage
        job_facets[COVERAGE.name] = Raw(_encode(observation))
    elif (errors := f.EXTRACTION_ERROR.read(run.facets)) and errors.failed_tasks:
        piece.coverage = "partial"
    return facts


def _optional_time(text: str | None) -> int | None:
    with contextlib.suppress(ContrailError):
        return parse_time(text) if text else None
    return None
