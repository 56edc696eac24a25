"""Look at some jobs and datasets for symptoms. The work depends on them alone, and not on the size of the store."""

from collections import defaultdict
from collections.abc import Collection

from contrail.answers.questions.incidents import dropped_columns, failures, freshness, missing, quality
from contrail.answers.questions.incidents.findings import Findings, is_dag, is_started_by_a_task
from contrail.answers.questions.incidents.personal_data import PersonalData
from contrail.store.read import incidents
from contrail.store.read.dag_links import DagLinks
from contrail.store.read.graph import WRITE
from contrail.store.read.incidents import Write
from contrail.store.read.rows import JobRow


def examine(found: Findings, subject_ids: Collection[int]) -> None:
    """The ids are of jobs, datasets or datasets' names."""
    found.examined.update(subject_ids)
    dataset_ids = incidents.dataset_ids(found.db, subject_ids)
    found.examined.update(dataset_ids.values())
    others = set(subject_ids) - dataset_ids.keys()
    visible = found.nodes.load(jobs=others).jobs
    freshness.check(found, set(dataset_ids.values()))
    freshness.await_naming(found, others - visible.keys())

    jobs = [visible[key] for key in sorted(others) if key in visible and not visible[key].removed]
    dags = _with_their_dags(found, [job for job in jobs if job.last_run_at and not is_started_by_a_task(job)])
    chosen = {job.id: job for job in jobs} | {job.id: job for job in map(missing.speaker_of, dags)}
    found.examined.update(chosen)
    have_run = [job for job in chosen.values() if job.last_run_at]
    found.nodes.details([each.runs[0] for job in have_run for each in found.executions(job)[-1:]])
    for job in have_run:
        _examine_runs(found, job)
    for members in dags:
        missing.check(found, members, chosen.keys())
    _examine_outputs(found, chosen, set(dataset_ids.values()))


def _examine_runs(found: Findings, job: JobRow) -> None:
    if found.is_forgotten(job.last_run_at or 0):
        return
    executions = failures.settled(found, job)
    if not is_started_by_a_task(job):
        failures.failure(found, job, executions)
        failures.lateness(found, job)
    if executions:
        quality.failed_checks(found, job, executions[-1])
        quality.collapses(found, job, executions)
    if len(executions) < len(found.executions(job)):
        _keep_until_decided(found, job)


def _keep_until_decided(found: Findings, job: JobRow) -> None:
    """A task that is cleared runs again in place of its failure, which is no recovery yet."""
    for symptom in found.known_by_job.get(job.id, ()):
        is_visible = found.nodes.load_either(symptom.mentions).has_all(symptom.mentions)
        if symptom.kind in ("failed_run", "failed_check", "late_run") and is_visible:
            found.add(symptom)


def _with_their_dags(found: Findings, jobs: list[JobRow]) -> list[list[JobRow]]:
    """For each DAG of these jobs, or that they start through an Asset, its own job and its tasks. Others are alone."""
    dag_ids = {job.id for job in jobs if is_dag(job)}
    tasks = [job for job in jobs if job.task_id and job.parent_id]
    links = DagLinks(found.db, tasks)
    started = {link.task.job_id for task in tasks for link in links.after(task) if link.how == "asset"}
    known = found.nodes.load(jobs=started).jobs
    dag_ids.update(job.parent_id for job in (*tasks, *filter(None, map(known.get, started))) if job.parent_id)

    members = defaultdict(list)
    known = found.nodes.load(jobs=dag_ids).jobs
    for key in dag_ids & known.keys():
        members[key].append(known[key])
    for task in incidents.tasks_of(found.db, dag_ids):
        members[task.parent_id or 0].append(task)
        known.setdefault(task.id, task)
    alone = [[job] for job in jobs if not is_dag(job) and not (job.task_id and job.parent_id)]
    with_runs = ([job for job in group if job.last_run_at] for group in members.values())
    return [*filter(None, with_runs), *alone]


def _examine_outputs(found: Findings, jobs: dict[int, JobRow], dataset_ids: set[int]) -> None:
    outputs = {(edge.job_id, edge.dataset_id) for edge in found.graph.of_jobs(WRITE, jobs)}
    visible = found.nodes.load({*dataset_ids, *(key for _, key in outputs)}).datasets
    outputs |= {(key, key) for key in dataset_ids if key in visible}
    writes: dict[int, list[Write]] = defaultdict(list)
    for write in incidents.writes(found.db, {key for _, key in outputs}):
        writes[write.dataset_id].append(write)
    scans = incidents.scanned_columns(found.db, {key for _, key in outputs if key in visible})
    personal_data = PersonalData(found)
    for subject_id, dataset_id in sorted(outputs):
        dropped_columns.check(found, subject_id, dataset_id, writes[dataset_id], scans.get(dataset_id))
        if writes[dataset_id] and subject_id in jobs and jobs[subject_id].last_run_at:
            personal_data.check(jobs[subject_id], writes[dataset_id])
