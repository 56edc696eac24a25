"""Datasets that are older than their `fresh_within`."""

from collections.abc import Collection

from contrail.answers.questions.incidents.findings import Findings
from contrail.answers.wording import clock_text
from contrail.model.times import HOUR, parse_span
from contrail.store.read import access, labels, runs
from contrail.store.read.definitions import as_fresh_as
from contrail.store.read.incidents import Symptom
from contrail.support.errors import ContrailError


def check(found: Findings, dataset_ids: Collection[int]) -> None:
    """A write only makes a dataset fresher, so it needs no check before the time that its last check gave."""
    limits: dict[int, str] = {}
    for label in labels.of_datasets(found.db, dataset_ids):
        if label.kind == "fresh_within":
            limits.setdefault(label.subject_id, label.value)
    visible = found.nodes.load(limits).datasets
    # Another team's DAG keeps a dataset fresh, whoever asks.
    db = access.with_every_dag(found.db)
    behind = as_fresh_as(db, limits) if limits else {}
    writes = runs.last_writes(db, set(limits).union(*behind.values()))
    for key in limits.keys() & visible.keys():
        written_at = max((writes[each].last_at for each in (key, *behind.get(key, ())) if each in writes), default=None)
        _check_one(found, key, limits[key], written_at)


def await_naming(found: Findings, name_ids: Collection[int]) -> None:
    """The catalog file may give a limit to a dataset that no event has named yet."""
    for label in labels.of_jobs_or_namespaces(found.db, name_ids):
        if label.kind == "fresh_within":
            found.check_again(label.subject_id, found.at + min(_span(label.value) or HOUR, HOUR))


def _check_one(found: Findings, dataset_id: int, limit: str, written_at: int | None) -> None:
    span = _span(limit)
    if span is None:
        return
    name = found.nodes.datasets[dataset_id].name
    if written_at:
        last = f"It was last written at {clock_text(written_at)}."
    else:
        written_at = found.first_heard or found.at
        last = f"No run has written it since the first event, at {clock_text(written_at)}."
    deadline = written_at + span
    if found.is_past(deadline, dataset_id):
        found.add(Symptom("stale", dataset_id, deadline, deadline, f"{name} should be fresh within {limit}. {last}"))


def _span(text: str) -> int | None:
    """None for what an edited export has brought."""
    try:
        return parse_span(text)
    except ContrailError:
        return None
