"""Jobs, datasets and runs as far as a graph's nodes show them. Their own routes add to this."""

from collections.abc import Collection, Sequence
from datetime import datetime, timedelta, timezone

import msgspec

from contrail.answers.run_facts import dig
from contrail.model.facets import Json
from contrail.server.marquez import outlines, versions
from contrail.server.marquez.labelling import NO_LABELS, Labels, labels_by_subject
from contrail.store.database.db import Db, Row
from contrail.store.database.documents import SchemaColumn
from contrail.store.derive import latest
from contrail.store.read import labels

DEFAULT_SOURCE = "default"
LOCATION = "sourceCodeLocation"

_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)
_MICROSECOND = timedelta(microseconds=1)
_STREAMS = ("TOPIC", "STREAM")
_JOB_TYPES = {"STREAMING": "STREAM", "SERVICE": "SERVICE"}
_decode_schema = msgspec.json.Decoder(list[SchemaColumn]).decode


def of_datasets(db: Db, dataset_ids: Collection[int]) -> dict[int, Json]:
    found = outlines.of_datasets(db, dataset_ids)
    labelled = labels_by_subject(labels.of_datasets(db, [each.id for each in found if each.has_labels]))
    summaries = {}
    for key, namespace, name, kind, source_name, lifecycle, schema, first_at, used_at, written_at, _ in found:
        own = labelled.get(key, NO_LABELS)
        summaries[key] = {
            "id": {"namespace": namespace, "name": name},
            "type": "STREAM" if kind in _STREAMS else "DB_TABLE",
            "name": name,
            "physicalName": name,
            "createdAt": _moment(first_at or 0),
            "updatedAt": _moment(used_at or first_at or 0),
            "namespace": namespace,
            "sourceName": source_name or DEFAULT_SOURCE,
            "fields": fields(_decode_schema(schema), own) if schema else [],
            "tags": own.tags,
            "lastModifiedAt": _moment(written_at),
            "lastLifecycleState": lifecycle or "",
            "description": own.description,
        }
    return summaries


def of_jobs(db: Db, job_ids: Collection[int]) -> dict[int, Json]:
    """`inputs` and `outputs` are left for the caller to fill."""
    found = outlines.of_jobs(db, job_ids)
    labelled = labels_by_subject(labels.of_jobs_or_namespaces(db, [each.id for each in found if each.has_labels]))
    locations = _locations(db, found)
    summaries = {}
    for key, namespace, name, processing_type, first_at, last_at, _, parent_id, parent, _, last_run in found:
        own = labelled.get(key, NO_LABELS)
        summaries[key] = {
            "id": {"namespace": namespace, "name": name},
            "type": _JOB_TYPES.get((processing_type or "").upper(), "BATCH"),
            "name": name,
            "simpleName": name.removeprefix(f"{parent}.") if parent else name,
            "parentJobName": parent,
            "parentJobUuid": parent and parent_id and versions.uuid_of(0, parent_id),
            "createdAt": _moment(first_at),
            "updatedAt": _moment(last_at),
            "namespace": namespace,
            "inputs": [],
            "outputs": [],
            "location": locations.get(key),
            "description": own.description,
            "tags": own.tags,
            "latestRun": last_run and of_run(last_run),
        }
    return summaries


def of_run(run: Row) -> Json:
    """From a row of `tables.runs`, or an outline of one."""
    started_at, ended_at = run.started_at, run.ended_at
    milliseconds = None
    if started_at is not None and ended_at is not None:
        milliseconds = max(ended_at // 1000 - started_at // 1000, 0)
    return {
        "id": run.run_id,
        "createdAt": _moment(run.first_at),
        "updatedAt": _moment(run.last_at),
        "nominalStartTime": _moment(run.nominal_start),
        "nominalEndTime": _moment(run.nominal_end),
        "state": run.state,
        "startedAt": _moment(started_at),
        "endedAt": _moment(ended_at),
        "durationMs": milliseconds,
    }


def fields(schema: Sequence[SchemaColumn], own: Labels) -> list[Json]:
    listed: list[Json] = [{"name": name, "type": kind, "tags": (), "description": text} for name, kind, text in schema]
    if not own.columns:
        return listed
    for field in listed:
        stated = own.columns.get(field["name"].casefold())
        if stated:
            field |= {"tags": stated.tags, "description": stated.description or field["description"]}
    return listed


def _moment(at: int | None) -> datetime | None:
    """A reply spells this as `format_time` would, in a third of the time. A graph has five times for each node."""
    return None if at is None else _EPOCH + at * _MICROSECOND


def _locations(db: Db, jobs: Sequence[outlines.JobOutline]) -> dict[int, str | None]:
    wanted = frozenset([LOCATION])
    holders = {}
    for job in jobs:
        held = latest.holders([(job.id, job.facets)], wanted)
        if held:
            holders[job.id] = held
    sent = latest.sent_for_jobs(db, holders)
    return {key: dig(msgspec.json.decode(facets[LOCATION]), str, "url") for key, facets in sent.items() if facets}
