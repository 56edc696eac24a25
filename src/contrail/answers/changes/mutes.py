"""Keep an incident from being sent to anyone."""

from collections.abc import Callable
from typing import TypedDict

from contrail.answers.nodes import Nodes
from contrail.answers.questions.incidents.answer import current, describe, public_id
from contrail.answers.questions.incidents.mutes import Mute, subjects
from contrail.model import times
from contrail.store.database.db import Db
from contrail.store.read import find
from contrail.store.read import incidents as stored
from contrail.store.read.incidents import AIRFLOW, Record
from contrail.store.stated import labels
from contrail.support.errors import ContrailError


class MuteReply(TypedDict):
    """`name` is that of the job or dataset that is the cause."""

    name: str
    muted: bool
    until: str | None


def mute(db: Db, *, name: str, duration: str | None = None, job: bool = False) -> MuteReply:
    """Send nothing about an incident, named by its id or its cause, for as long as it is open.

    With a `duration` such as `4h`, it is muted for that long, and so is any other incident with that cause.
    """
    now = times.now()
    until = None if duration is None else now + times.parse_span(duration)
    subject_ids, shown = _causes(db, name, job)
    if until is None and not _open_incident(db, lambda each: subject_ids[0] in subjects(each)):
        raise ContrailError(f"{shown!r} is the cause of no open incident. To mute those to come, say for how long")
    for key in subject_ids:
        labels.remove(db, key, "mute")
    labels.add(db, [labels.Label(subject_ids[0], "mute", str(Mute(now, until)))])
    return {"name": shown, "muted": True, "until": times.format_time(until)}


def unmute(db: Db, *, name: str, job: bool = False) -> MuteReply:
    """Send alerts about an incident again. It is named by its id or its cause."""
    subject_ids, shown = _causes(db, name, job)
    if not sum(labels.remove(db, key, "mute") for key in subject_ids):
        raise ContrailError(f"{shown!r} is not muted")
    return {"name": shown, "muted": False, "until": None}


def _causes(db: Db, name: str, is_job: bool) -> tuple[list[int], str]:
    wanted = name.strip().lower()
    if len(wanted) == len(public_id(0)) and not wanted.strip("0123456789abcdef"):
        record = _open_incident(db, lambda each: public_id(each.id) == wanted)
        nodes = Nodes(db)
        if record and nodes.load_either(record.cause.mentions).has_all(record.cause.mentions):
            return subjects(record), describe(nodes, [record], times.now())[0]["name"]
    try:
        row = find.dataset_or_job(db, name, is_job=is_job)
    except find.NotFoundError as error:
        if wanted == "airflow":
            return [AIRFLOW], "Airflow"
        raise find.NotFoundError(f"{error}, and no open incident has that id") from None
    return [row.id], row.name


def _open_incident(db: Db, fits: Callable[[Record], bool]) -> Record | None:
    """Looking afresh holds up the store's writers, so the recorded ones come first."""
    return next(filter(fits, stored.open_records(db)), None) or next(filter(fits, current(db)[1]), None)
