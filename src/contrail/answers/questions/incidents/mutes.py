"""A mute is a label on the job or dataset that is an incident's cause. Its value is `MUTED_AT/UNTIL`."""

import contextlib
from collections.abc import Sequence
from typing import NamedTuple

from contrail.model.times import format_time, parse_time
from contrail.store.database.db import Db
from contrail.store.read import labels
from contrail.store.read.incidents import Record
from contrail.support.errors import ContrailError


class Mute(NamedTuple):
    muted_at: int
    until: int | None
    """Without it, only the incidents that were open then are muted."""

    def __str__(self) -> str:
        return f"{format_time(self.muted_at)}/{format_time(self.until) or ''}"

    def covers(self, record: Record, at: int) -> bool:
        if self.until is None:
            return record.since <= self.muted_at <= record.cleared_at
        return self.muted_at <= min(at, record.cleared_at) < self.until


def subjects(record: Record) -> list[int]:
    """Those whose mute covers it. A muted DAG must not hide that all of Airflow has fallen silent since."""
    if record.cause.kind == "silence":
        return [record.cause.subject_id]
    return [record.first_cause.subject_id, record.cause.subject_id]


def of_incidents(db: Db, records: Sequence[Record], at: int) -> dict[int, Mute]:
    """By the id of each that is muted."""
    subject_ids = {key for record in records for key in subjects(record)}
    by_subject: dict[int, list[Mute]] = {}
    for label in (*labels.of_datasets(db, subject_ids), *labels.of_jobs_or_namespaces(db, subject_ids)):
        if label.kind == "mute":
            muted_at, _, until = label.value.partition("/")
            with contextlib.suppress(ContrailError):  # an export may have been edited
                mute = Mute(parse_time(muted_at), parse_time(until) if until else None)
                by_subject.setdefault(label.subject_id, []).append(mute)
    return {
        record.id: mute
        for record in records
        for key in subjects(record)
        for mute in by_subject.get(key, ())
        if mute.covers(record, at)
    }
