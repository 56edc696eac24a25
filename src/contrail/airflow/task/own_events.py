"""The events that Contrail makes itself, where the provider sends none or fails to.

The provider makes a task's last event in a fork, which it kills at its time limit, and Airflow soon kills the task's
process too. So the run's end is first written to the task's record, with as much as is quick to tell. It is sent from
there unless the provider's event gets through.
"""

import time
from datetime import datetime, timezone

from contrail.airflow.compat import provider, supervisor
from contrail.airflow.events import sending
from contrail.airflow.task import declared, extraction, finishing, transport
from contrail.airflow.task.task_run import TaskRun
from contrail.capture.run_lineage import RunLineage
from contrail.model import facets
from contrail.model.facets import Json

PROGRESS_SECONDS = 5
RESERVE_SECONDS = 5
UNFINISHED = "its full lineage could not be sent"

_SHARE_FOR_DETAILS = 0.7
_RUN_EVENT = "https://openlineage.io/spec/2-0-2/OpenLineage.json#/$defs/RunEvent"


def note_start(run: TaskRun) -> None:
    """A task that resumes after a pause gets no START event from the provider, and may be killed all the same."""
    if run.record and run.record.last_event() is None:
        run.record.write(_event(run, "START"))


def reserve_end(run: TaskRun, event_type: str) -> None:
    """Note how the task ended, before anything slow is done."""
    if run.record:
        start = run.record.last_event() or _event(run, "START")
        if not run.is_skipped:
            run.announced_outputs = start.get("outputs") or []
        end = start | {"eventType": event_type, "eventTime": _now(), "inputs": [], "outputs": run.announced_outputs}
        run.record.write(finishing.unobserved(end, UNFINISHED))


def reserve_datasets(run: TaskRun, lineage: RunLineage) -> None:
    end = run.record and run.record.last_event()
    if run.record and end and end["eventType"] != "START" and lineage.has_datasets():
        named = finishing.with_names(end, run, lineage, UNFINISHED)
        run.record.write(finishing.with_announced_outputs(named, run))


def start_clock(run: TaskRun) -> None:
    run.deadline = time.monotonic() + provider.event_timeout() * _SHARE_FOR_DETAILS


def send_reserved_end(run: TaskRun) -> None:
    """Does nothing where the full event was sent."""
    end = run.record and run.record.last_event()
    if end:
        supervisor.within(RESERVE_SECONDS, lambda: transport.send_finished(end))


def send_progress(run: TaskRun) -> None:
    """What a task has done before it is deferred or rescheduled."""
    lineage = RunLineage(run.observation)

    def send() -> None:
        declared.add_tracked(lineage)
        _send(run, "RUNNING", lineage)

    try:
        supervisor.within(PROGRESS_SECONDS, send)
    except TimeoutError:
        names = finishing.with_names(_event(run, "RUNNING"), run, lineage, UNFINISHED)
        supervisor.within(RESERVE_SECONDS, lambda: transport.send_finished(names))


def send_end(run: TaskRun, event_type: str) -> None:
    """For an end that the provider does not hear of, such as a skip before Airflow 3.2."""

    def send() -> None:
        _send(run, event_type, extraction.seen_and_declared(run, ended=True))

    supervisor.within(provider.event_timeout(), send)


def _send(run: TaskRun, event_type: str, lineage: RunLineage) -> None:
    run.lineage = lineage
    provider.listener().adapter.emit(sending.as_object(_event(run, event_type)))


def _event(run: TaskRun, event_type: str) -> Json:
    job_name, run_id = provider.run_identity(run.task_instance)
    return {
        "eventType": event_type,
        "eventTime": _now(),
        "producer": facets.PRODUCER,
        "schemaURL": _RUN_EVENT,
        "run": {"runId": run_id},
        "job": {"namespace": provider.job_namespace(), "name": job_name},
    }


def _now() -> str:
    return datetime.now(timezone.utc).isoformat()
