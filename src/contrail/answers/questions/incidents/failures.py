"""Runs that have failed for good, and runs that do not end."""

from collections.abc import Sequence
from itertools import takewhile

from contrail.answers import run_facts
from contrail.answers.executions import USUAL_EXECUTIONS, Execution, slow_after, usual_duration
from contrail.answers.questions.incidents.findings import CLOCK_TOLERANCE, Findings, is_dag
from contrail.answers.questions.why import timing
from contrail.answers.questions.why.causes import Reading
from contrail.delivery.masks import Masks
from contrail.model.times import DAY, HOUR, MINUTE
from contrail.store.read import incidents, runs
from contrail.store.read.incidents import Symptom
from contrail.store.read.rows import SUCCEEDED, JobRow, ShapedRun

_RETRY_WAIT = 2 * HOUR
_RETRY_WAIT_IN_RUNNING_DAG = DAY
"""Events do not tell a task's `retry_delay`. While its DAG run goes on, Airflow still means to retry it."""
_TASK_EVENT_WAIT = 2 * MINUTE
"""A DAG's failure may be heard of before that of its task."""
_LEAST_DAG_STALL = HOUR
_TRIES_READ = 200


def settled(found: Findings, job: JobRow) -> list[Execution]:
    """Its executions, without those at the end that are still running or will be retried."""
    executions = list(found.executions(job))
    while executions and (_is_undecided(executions[-1]) or _awaits_retry(found, job, executions[-1])):
        executions.pop()
    return executions


def failure(found: Findings, job: JobRow, executions: Sequence[Execution]) -> None:
    """`executions` are the settled ones."""
    if not executions or not executions[-1].failed:
        return
    if is_dag(job) and not _failed_by_itself(found, job, executions[-1]):
        return
    version = next((each for each in reversed(executions) if each.succeeded), None)
    failed = timing.failure(job, version, executions, executions, Reading(None, found.at, found.at))
    if failed is None or failed.cause.run is None:
        return
    *_, first = takewhile(lambda each: each.failed, reversed(executions))
    run = failed.cause.run
    evidence = failed.cause.evidence
    error = run_facts.error(found.detail(run))
    if error:
        # Other producers' errors are stored as they were sent, and this text goes on to chats and mailboxes.
        evidence += run_facts.error_sentence(Masks().known_values(error))
    found.add(Symptom("failed_run", job.id, first.ended, run.last_at, evidence, job.id, log_url=found.log_url(run)))


def lateness(found: Findings, job: JobRow) -> None:
    """The job has been running for far longer than usual, and for longer than it lately ever has."""
    executions = found.executions(job)
    durations = [each.ended - each.started for each in executions[-USUAL_EXECUTIONS:] if each.succeeded]
    if len(durations) < 3 or not executions[-1].is_running:
        return
    last = executions[-1]
    allowed = max(slow_after(usual_duration(executions) or 0), max(durations) * 3 // 2)
    deadline = last.started + allowed + 1
    if is_dag(job):
        tasks = [task for task in incidents.tasks_of(found.db, [job.id]) if (task.last_run_at or 0) >= last.started]
        if any(task.state != "COMPLETED" for task in tasks):
            return  # that task is late, has failed or will be retried
        last_event = max([last.ended, *(task.last_run_at or 0 for task in tasks)])
        deadline = max(deadline, last_event + _LEAST_DAG_STALL)
    if not found.is_past(deadline, job.id):
        return
    cause = timing.overdue(job, executions, found.at)
    if cause:
        log_url = found.log_url(cause.run)
        found.add(Symptom("late_run", job.id, deadline, deadline, cause.evidence, job.id, log_url=log_url))


def _is_undecided(execution: Execution) -> bool:
    return execution.is_running and not execution.failed


def _awaits_retry(found: Findings, job: JobRow, execution: Execution) -> bool:
    if not execution.failed or not all(_has_tries_left(found, run) for run in execution.failed):
        return False
    run = max(execution.failed, key=lambda each: each.last_at)
    dag_runs = runs.dag_run_of(found.db, run) if run.parent_run_id else []
    if any(each.ended_at and each.ended_at >= run.first_at for each in dag_runs):
        return False  # as after an AirflowFailException
    wait = _RETRY_WAIT_IN_RUNNING_DAG if dag_runs else _RETRY_WAIT
    if found.is_past(run.last_at + wait, job.id):
        return False
    found.check_again(job.id, found.at + 1)  # the end of its DAG run is no event of this job's
    return True


def _has_tries_left(found: Findings, run: ShapedRun) -> bool:
    retries = run_facts.dig(found.detail(run).facets, int, "airflow", "task", "retries") or 0
    if retries < 1 or not run.try_number:
        return False
    if run.try_number <= retries:
        return True
    # Clearing a task gives it all its retries again, and its tries count on.
    tries = runs.with_shapes(found.db, run.job_id, found.at + CLOCK_TOLERANCE, _TRIES_READ)
    own = [each for each in tries if (each.parent_run_id, each.map_index) == (run.parent_run_id, run.map_index)]
    last_success = max((each.try_number or 0 for each in own if each.outcome in SUCCEEDED), default=0)
    return (run.try_number - last_success) % (retries + 1) != 0


def _failed_by_itself(found: Findings, dag: JobRow, execution: Execution) -> bool:
    """As when it timed out, or a task failed before it could start. Otherwise its task says more."""
    if incidents.has_failed_child(found.db, execution.failed[0].run_id):
        return False
    tasks = incidents.tasks_of(found.db, [dag.id])
    if any((task.last_run_at or 0) > execution.ended for task in tasks):
        return False  # it has been taken up again
    return found.is_past(execution.ended + _TASK_EVENT_WAIT, dag.id)
