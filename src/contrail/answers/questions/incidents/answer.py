"""The reply to `incidents`."""

from collections.abc import Sequence
from typing import Annotated, TypedDict

import msgspec

from contrail.answers import run_facts
from contrail.answers.nodes import Nodes
from contrail.answers.questions.incidents import grouping, mutes
from contrail.answers.questions.incidents.examination import examine
from contrail.answers.questions.incidents.findings import Findings
from contrail.answers.replies import Dataset, Job, Named, Owned, SubjectKind, named
from contrail.model import times
from contrail.model.times import format_time
from contrail.store.database.db import Db
from contrail.store.read import consumers
from contrail.store.read import incidents as stored
from contrail.store.read.incidents import OPEN, Kind, Record, Symptom

MOST_LISTED = 100
_PAST_PER_READ = 200

_TITLES: dict[Kind, str] = {
    "silence": "Nothing is heard from {}",
    "dropped_column": "{} lost a column that is read",
    "row_collapse": "The rows of {} collapsed",
    "failed_check": "{} failed a check",
    "failed_run": "{} failed",
    "missing_run": "{} did not run",
    "late_run": "{} is late",
    "stale": "{} is stale",
    "personal_data": "Personal data reached {}",
}


class IncidentSubject(Named):
    kind: SubjectKind


class IncidentSymptom(TypedDict):
    """Silence has no subject."""

    kind: Kind
    subject: IncidentSubject | None
    name: str
    evidence: str
    since: str
    log_url: str | None


class ReachedByIncident(Dataset, Owned):
    pass


class ConsumerInIncident(Job, Owned):
    url: str | None


class Incident(IncidentSymptom, Owned):
    """A cause, the `symptoms` that follow from it, and what it reaches. `owners` are those of all of these.

    `reached` counts the datasets, of which the nearest are listed. With `has_gaps`, it may reach more than is known.
    """

    id: str
    title: str
    cleared_at: str | None
    muted: bool
    muted_until: str | None
    symptoms: list[IncidentSymptom]
    datasets: list[ReachedByIncident]
    reached: int
    consumers: list[ConsumerInIncident]
    has_gaps: bool
    truncated: bool


class IncidentsReply(TypedDict):
    """`open` counts the open incidents, also those past the limit."""

    incidents: list[Incident]
    open: int
    past: list[Incident]
    at: str
    last_heard: str | None
    limited: bool
    truncated: bool


def incidents(
    db: Db, *, past: bool = False, limit: Annotated[int, msgspec.Meta(ge=1, le=1000)] = 100
) -> IncidentsReply:
    """What is wrong now, the newest first: each root cause, with the datasets, dashboards and owners that it reaches.

    `past` adds the incidents that have cleared, as far as rounds of alerts have recorded them.
    """
    found, records = current(db)
    records.sort(key=lambda record: (-record.since, record.id))
    cleared = _cleared(found, limit + 1) if past else []
    return {
        "incidents": describe(found.nodes, records[:limit], found.at),
        "open": len(records),
        "past": describe(found.nodes, cleared[:limit], found.at),
        "at": format_time(found.at),
        "last_heard": format_time(found.last_heard),
        "limited": db.dags is not None,
        "truncated": max(len(records), len(cleared)) > limit,
    }


def current(db: Db) -> tuple[Findings, list[Record]]:
    """It examines what the next round would, so it is right whether or not rounds are made."""
    recorded = stored.open_records(db)
    found = Findings(db, times.now(), recorded)
    examine(found, {*stored.changed(db), *stored.to_check(db, found.at)})
    return found, grouping.open_incidents(found, recorded)


def public_id(incident_id: int) -> str:
    return f"{incident_id:010x}"


def describe(nodes: Nodes, records: Sequence[Record], at: int, most: int | None = MOST_LISTED) -> list[Incident]:
    """The reader must be able to see each one's cause. Whatever else they may not see is left out."""
    muted = mutes.of_incidents(nodes.db, records, at)
    return [_incident_json(nodes, record, muted.get(record.id), most) for record in records]


def _cleared(found: Findings, limit: int) -> list[Record]:
    visible: list[Record] = []
    before = OPEN
    while len(visible) < limit and (records := stored.cleared(found.db, _PAST_PER_READ, before)):
        found.nodes.load_either({key for record in records for key in record.cause.mentions})
        visible += [record for record in records if found.nodes.has_all(record.cause.mentions)]
        before = records[-1].cleared_at
    return visible


def _incident_json(nodes: Nodes, record: Record, mute: mutes.Mute | None, most: int | None) -> Incident:
    nodes.load_either({key for each in record.symptoms for key in each.mentions})
    nodes.load(record.reach.datasets, record.reach.consumers)
    symptoms = [each for each in record.symptoms if nodes.has_all(each.mentions)]
    dataset_ids = [key for key in record.reach.datasets if key in nodes.datasets]
    consumer_ids = [key for key in record.reach.consumers if key in nodes.jobs]
    subject_ids = {key for each in symptoms for key in (each.subject_id, each.job_id) if key}
    owners = nodes.owners_of_datasets({*dataset_ids, *(subject_ids & nodes.datasets.keys())})
    owners |= nodes.owners_of_jobs({*consumer_ids, *(subject_ids & nodes.jobs.keys())})
    declared = consumers.logged(nodes.db, [nodes.jobs[key] for key in consumer_ids])
    urls = {key: run_facts.web_address(consumer.url) for key, consumer in declared.items()}

    cause = _symptom_json(nodes, record.cause)
    return {
        "id": public_id(record.id),
        "title": _title(nodes, record),
        **cause,
        "since": format_time(record.since),
        "cleared_at": None if record.cleared_at == OPEN else format_time(record.cleared_at),
        "muted": mute is not None,
        "muted_until": format_time(mute.until) if mute else None,
        "owners": sorted({owner for each in owners.values() for owner in each}),
        "symptoms": [_symptom_json(nodes, each) for each in symptoms[1:][:most]],
        "datasets": [{**nodes.dataset(key), "owners": owners[key]} for key in dataset_ids[:most]],
        "reached": len(dataset_ids),
        "consumers": [{**nodes.job(key), "owners": owners[key], "url": urls.get(key)} for key in consumer_ids],
        "has_gaps": record.reach.has_gaps,
        "truncated": record.reach.truncated,
    }


def _title(nodes: Nodes, record: Record) -> str:
    """Where symptoms have outlasted the cause, people still know the incident by that cause."""
    title = _title_of(nodes, record.cause)
    first = record.first_cause
    is_outlasted = record.cause_gone_at is not None and record.cause.key != first.key
    if is_outlasted and nodes.load_either(first.mentions).has_all(first.mentions):
        return f"{title} (left over from: {_title_of(nodes, first)})"
    return title


def _title_of(nodes: Nodes, symptom: Symptom) -> str:
    return _TITLES[symptom.kind].format(_symptom_json(nodes, symptom)["name"])


def _symptom_json(nodes: Nodes, symptom: Symptom) -> IncidentSymptom:
    subject: IncidentSubject | None = None
    if symptom.subject_id in nodes.jobs:
        subject = {**named(nodes.jobs[symptom.subject_id]), "kind": "job"}
    elif symptom.subject_id in nodes.datasets:
        subject = {**named(nodes.datasets[symptom.subject_id]), "kind": "dataset"}
    return {
        "kind": symptom.kind,
        "subject": subject,
        "name": subject["name"] if subject else "Airflow",
        "evidence": symptom.evidence,
        "since": format_time(symptom.since),
        "log_url": symptom.log_url,
    }
