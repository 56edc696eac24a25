"""Runs are missing, and nothing else has been heard either. Then the fault is with Airflow, or with its events."""

from collections import defaultdict

from msgspec.structs import replace

from contrail.answers.questions.incidents.findings import Findings
from contrail.answers.wording import clock_text, listed
from contrail.model.times import DAY
from contrail.store.read import incidents
from contrail.store.read.incidents import AIRFLOW, Symptom
from contrail.store.read.rows import JobRow

_ONE_DAG_WAIT = DAY
"""Until then, a single DAG that is missing says nothing of Airflow."""
_LONGEST_QUIET = 35 * DAY
"""This is silence even where nothing was known to be due."""
_MOST_NAMED = 3


def groups(found: Findings) -> list[list[Symptom]]:
    """Each silence with the symptoms that began in it. It is of the whole store, or else of one namespace."""
    heard = found.last_heard
    if heard is None:
        return []
    absences = [each for each in found.symptoms.values() if each.kind in ("missing_run", "late_run", "stale")]
    unheard = [each for each in absences if each.since > heard]
    silence = _silence(found, unheard, heard, None)
    if silence is None and found.at > heard + _LONGEST_QUIET:
        silence = Symptom("silence", AIRFLOW, heard, heard, f"No run has been heard of since {clock_text(heard)}.")
    result = []
    for each in unheard:
        if silence is None and each.kind == "missing_run":
            # If it turns out to be silence, those who were told of this get no second message.
            evidence = f"{each.evidence} Nothing else has been heard since it was due, so Airflow may be down."
            found.symptoms[each.key] = replace(each, evidence=evidence)
    if silence:
        result.append([silence, *unheard])
        absences = [each for each in absences if each.since <= heard]

    by_namespace = defaultdict(list)
    for each in absences:
        if each.kind != "stale":
            job = found.nodes.jobs[each.subject_id]
            by_namespace[job.namespace_id, job.namespace].append(each)
    for (namespace_id, namespace), symptoms in by_namespace.items():
        if len(symptoms) > 1:
            heard_there = incidents.last_heard_in(found.db, namespace_id) or heard
            unheard = [each for each in symptoms if each.since > heard_there]
            silence = _silence(found, unheard, heard_there, namespace)
            if silence:
                result.append([silence, *unheard])
    for group in result:
        found.symptoms[group[0].key] = group[0]
    return result


def _silence(found: Findings, unheard: list[Symptom], heard: int, namespace: str | None) -> Symptom | None:
    missing = sorted((each for each in unheard if each.kind == "missing_run"), key=lambda each: (each.since, each.key))
    due: dict[str | int, JobRow] = {}
    for each in missing:
        job = found.nodes.jobs[each.subject_id]
        due.setdefault(job.dag_id or job.parent_id or job.id, job)
    if not due or (len(due) == 1 and (namespace or found.at < missing[0].since + _ONE_DAG_WAIT)):
        return None
    since = missing[0].since
    jobs = list(due.values())
    names = listed([job.dag_id or job.name for job in jobs], _MOST_NAMED)
    where = f" in the namespace {namespace}" if namespace else ""
    evidence = (
        f"No run{where} has been heard of since {clock_text(heard)}, so Airflow is down or its events do not arrive. "
        f"Due since {clock_text(since)}: {names}."
    )
    named = tuple(job.id for job in jobs[:_MOST_NAMED])
    return Symptom("silence", AIRFLOW, since, since, evidence, named=named, namespace=namespace)
