"""Join the symptoms that have one cause, and carry on the incidents that are open."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import get_args

from msgspec.structs import replace

from contrail.answers.questions.incidents import silence
from contrail.answers.questions.incidents.findings import Findings
from contrail.answers.questions.incidents.reach import Reaches
from contrail.model.times import HOUR
from contrail.store.read import incidents
from contrail.store.read.incidents import Kind, Record, Symptom

_KINDS = get_args(Kind)
_ABSENCES = ("stale", "missing_run", "late_run")
"""Whatever holds data up causes these."""
_TIME_TO_CATCH_UP = 26 * HOUR
"""What a cause has left behind stays in its incident for so long, since most of it mends with the next run."""

Group = list[Symptom]
"""The cause comes first."""


def open_incidents(found: Findings, stored: Sequence[Record]) -> list[Record]:
    """`stored` are those that were open at the last round. A symptom stays in the one that it was first put in."""
    reaches = Reaches(found)
    groups = _groups(found, reaches)
    causes = {group[0].key for group in groups}
    owners = {each.key: record for record in stored for each in _still_part(found, record)}

    members: dict[int, Group] = defaultdict(list)
    records = []
    for group in groups:
        owner = next((owners[each.key] for each in group if each.key in owners), None)
        if owner is None:
            cause = group[0]
            reach = _reach(reaches, group)
            records.append(Record(incidents.new_id(cause), cause.since, group, reach, cause, reach))
        else:
            for each in group:
                members[owners.get(each.key, owner).id].append(each)

    for old in stored:
        if old.id in members:
            group = sorted(members[old.id], key=lambda each: (each.key not in causes, *_order(each)))
            record = replace(old, symptoms=group, reach=_reach(reaches, group), cause_gone_at=None)
            has_cause = any(each.key == old.first_cause.key for each in group)
            if not has_cause and group[0].kind != "silence":
                record.cause_gone_at = old.cause_gone_at or found.at
            records.append(record)
    return records


def _still_part(found: Findings, record: Record) -> Iterator[Symptom]:
    """Once its cause is gone, what fails anew or does not catch up has a cause of its own."""
    gone_at = record.cause_gone_at
    for old in record.symptoms:
        now = found.symptoms.get(old.key)
        if now and (gone_at is None or (now.at <= gone_at and found.at < gone_at + _TIME_TO_CATCH_UP)):
            yield now


def _groups(found: Findings, reaches: Reaches) -> list[Group]:
    groups = silence.groups(found)
    in_silence = {each.key for group in groups for each in group}
    for symptom in sorted(found.symptoms.values(), key=_order):
        if symptom.key in in_silence:
            continue
        group = next((each for each in groups if _explains(found, reaches, each, symptom)), None)
        if group:
            group.append(symptom)
            continue
        own = [symptom]
        explained = [each for each in groups if _explains(found, reaches, own, each[0])]
        groups = [each for each in groups if each not in explained]
        groups.append([symptom, *(each for group in explained for each in group)])
    return groups


def _order(symptom: Symptom) -> tuple[bool, bool, int, int, int]:
    """The likeliest causes first, since each symptom that one explains is spared a walk of its own."""
    return symptom.kind != "silence", symptom.kind in _ABSENCES, symptom.since, _KINDS.index(symptom.kind), symptom.key


def _explains(found: Findings, reaches: Reaches, group: Group, other: Symptom) -> bool:
    cause = group[0]
    if "personal_data" in (cause.kind, other.kind):
        is_copied_on = cause.kind == other.kind and cause.since <= other.since
        return is_copied_on and other.subject_id in reaches.of([cause]).surely
    if other.kind == "silence" or other.is_of_dag:
        return False  # a DAG starts by its schedule, whatever has become of its inputs
    if cause.kind == "silence":
        due = [each for each in group if each.kind.endswith("_run")]
        return other.kind == "stale" and other.subject_id in reaches.of(due).surely
    if cause.kind == "failed_check" and other.kind == "failed_run" and cause.job_id == other.job_id:
        return True
    if cause.kind == other.kind and _is_of_same_run(found, cause, other):
        return True
    if other.kind in _ABSENCES:
        can_cause = cause.kind != "row_collapse" and (other.kind == "stale" or cause.kind != "stale")
    else:
        can_cause = cause.kind != "stale" and cause.since <= other.since
    return can_cause and other.subject_id in reaches.of([cause]).surely


def _is_of_same_run(found: Findings, cause: Symptom, other: Symptom) -> bool:
    """Checks that one job made, a job that failed or hangs with its child, or jobs that one parent did not start."""
    if cause.kind == "failed_check":
        return cause.job_id == other.job_id
    if not cause.kind.endswith("_run"):
        return False
    job, other_job = (found.nodes.jobs[each.subject_id] for each in (cause, other))
    if cause.kind == "missing_run" and job.parent_id and job.parent_id == other_job.parent_id:
        return True
    return job.parent_id == other_job.id


def _reach(reaches: Reaches, group: Group) -> incidents.Reach:
    """That of its cause, and of whatever belongs to it and lies outside that."""
    if group[0].kind == "silence":
        return reaches.of(group).shown
    first = reaches.of(group[:1])
    outside = [each for each in group[1:] if each.subject_id not in first.surely]
    return reaches.of([group[0], *outside]).shown
