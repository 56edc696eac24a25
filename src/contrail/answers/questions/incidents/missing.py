"""Runs that did not come. A schedule speaks of a whole DAG, and a pace is guessed only for a job that has none."""

import statistics
from collections.abc import Container, Sequence

from contrail.answers import run_facts
from contrail.answers.executions import LEAST_DELAY, Cadence
from contrail.answers.questions.incidents.findings import Findings, is_dag
from contrail.answers.questions.incidents.schedules import Cron, Interval, OnAssets, Schedule, schedule_in
from contrail.answers.questions.why import timing
from contrail.answers.wording import clock_text
from contrail.model import facets as own
from contrail.model.times import DAY, HOUR
from contrail.store.read import history, links
from contrail.store.read.dag_links import DagLinks
from contrail.store.read.incidents import Symptom
from contrail.store.read.rows import JobRow

_LONGEST_GRACE = HOUR
_ASSET_GRACE = HOUR
_OVERRUN = DAY
"""A DAG may start no run while another lasts. One that is said to last longer than this may have lost its end."""
_DELAYS_COMPARED = 5


def check(found: Findings, members: Sequence[JobRow], chosen: Container[int]) -> None:
    """`members` are a DAG's own job and its tasks, or one job of no DAG. All have run."""
    latest = max(members, key=lambda job: (job.last_run_at, job.id))
    speaker = speaker_of(members)
    schedule = schedule_of(found, latest) or schedule_of(found, speaker)
    pause = _Pause(found, speaker)
    if pause.lasts:
        return
    if schedule is None:
        for job in members:
            if job.id in chosen:
                _by_pace(found, job, pause.ended_at)
        return

    last_active = max(latest.last_run_at or 0, pause.ended_at)
    if "RUNNING" in (speaker.state, latest.state) and not found.is_past(last_active + _OVERRUN, speaker.id):
        return
    if isinstance(schedule, Cron | Interval):
        _by_times(found, speaker, schedule, last_active)
    elif isinstance(schedule, OnAssets):
        task = next((job for job in members if job.task_id), None)
        if task:
            _by_assets(found, speaker, task, schedule, last_active)


def speaker_of(members: Sequence[JobRow]) -> JobRow:
    """The job that stands for a DAG: its own, or its oldest task where only tasks send events."""
    return min(members, key=lambda job: (not is_dag(job), job.first_at, job.name))


def schedule_of(found: Findings, job: JobRow) -> Schedule | None:
    executions = found.executions(job) if job.dag_id else []
    return schedule_in(found.detail(executions[-1].runs[0]).facets) if executions else None


class _Pause:
    """What the scheduler last said of a DAG."""

    def __init__(self, found: Findings, speaker: JobRow) -> None:
        self.lasts = False
        self.ended_at = 0
        if not is_dag(speaker) or not history.has_job_facet(speaker, own.DAG):
            return
        facets = history.job_facets(found.db, [speaker])[speaker.id]
        said_at = run_facts.time(facets, own.DAG, "at") or 0
        if not run_facts.dig(facets, bool, own.DAG, "paused"):
            self.ended_at = said_at
            return
        # The word that it was unpaused may have been lost. A run by its schedule says so too.
        last = found.executions(speaker)[-1]
        run_type = run_facts.dig(found.detail(last.runs[0]).facets, str, "airflowDagRun", "dagRun", "run_type")
        self.lasts = last.began <= said_at or run_type in ("manual", "backfill")


def _by_times(found: Findings, job: JobRow, schedule: Cron | Interval, last_active: int) -> None:
    due = schedule.next_after(last_active)
    period = schedule.next_after(due) - due
    recent = found.executions(job)[-_DELAYS_COMPARED:]
    usual_delay = statistics.median_low(schedule.delay_of(each.began) for each in recent) if recent else 0
    if len(recent) < 3:
        usual_delay = min(usual_delay, _LONGEST_GRACE)  # a first run begins whenever the DAG is switched on
    grace = max(min(period // 4, _LONGEST_GRACE), LEAST_DELAY)
    if found.is_past(due + usual_delay + grace, job.id):
        _add(found, job, due, f"runs {schedule}, and did not when it was due at {clock_text(due)}.")


def _by_assets(found: Findings, job: JobRow, task: JobRow, schedule: OnAssets, last_active: int) -> None:
    before = DagLinks(found.db, [task]).before(task)
    producer_ids = {link.task.job_id for link in before if link.how == "asset"}
    producers = found.nodes.load(jobs=producer_ids).jobs
    updates = {}
    for key in producer_ids:
        for execution in found.executions(producers[key]):
            # A task that was skipped also ends well, but has no outputs and updates no Asset.
            is_new = execution.succeeded and execution.ended > last_active
            if is_new and key not in updates and links.shapes_with_outputs(found.db, execution.shape_ids):
                updates[key] = execution.ended
    if not updates or (schedule.needs_all and len(updates) < max(schedule.count, len(producer_ids))):
        return
    choose = max if schedule.needs_all else min
    key = choose(updates, key=updates.__getitem__)
    due = updates[key]
    if found.is_past(due + _ASSET_GRACE, job.id):
        evidence = f"did not run after {producers[key].name} updated its Asset at {clock_text(due)}."
        _add(found, job, due, evidence, (key,))


def _by_pace(found: Findings, job: JobRow, resumed_at: int) -> None:
    executions = found.executions(job)
    cadence = Cadence.of(executions)
    if cadence is None or executions[-1].is_running:
        return
    newest = max(executions, key=lambda each: each.began)
    deadline = cadence.deadline(newest) + max(resumed_at - newest.began, 0) + 1
    if found.is_past(deadline, job.id):
        cause = timing.overdue(job, executions, found.at)
        if cause and not found.is_forgotten(cause.at):
            found.add(Symptom("missing_run", job.id, cause.at, cause.at, cause.evidence, job.id))


def _add(found: Findings, job: JobRow, due: int, what: str, named: tuple[int, ...] = ()) -> None:
    if not found.is_forgotten(due):
        evidence = f"The DAG {job.dag_id} {what} Its last run before was at {clock_text(job.last_run_at or 0)}."
        found.add(Symptom("missing_run", job.id, due, due, evidence, job.id, named=named, is_of_dag=True))
