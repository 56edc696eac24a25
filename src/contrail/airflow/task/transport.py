"""The last stop of each of the provider's events: add the task's lineage, scrub it, and send it to everyone."""

import logging
from collections.abc import Callable
from datetime import datetime, timezone
from functools import partial
from typing import Any

import attr
from openlineage.client import OpenLineageClient, event_v2
from openlineage.client.serde import Serde
from openlineage.client.transport import Config, Transport

from contrail.airflow.compat import provider, provider_patches
from contrail.airflow.events import routes, running_tasks
from contrail.airflow.task import concealed, declared, extraction, task_run
from contrail.capture.recorder import guarded
from contrail.capture.report import RunLineage, observation_facet
from contrail.delivery import scrub
from contrail.delivery.dispatch import dispatch
from contrail.model import facets
from contrail.model.facets import Json
from contrail.support.time_limit import within

log = logging.getLogger("contrail")

PROGRESS_SECONDS = 5

Emit = Callable[[Any], object]


class ContrailTransport(Transport):
    """Stands in where the user has no transport, and in front of theirs where the client cannot be replaced."""

    kind = "contrail"

    class config_class(Config):
        @classmethod
        def from_dict(cls, params: dict[str, Any]) -> Any:
            return params.get("users")

    def __init__(self, users: Json | None = None) -> None:
        config = {"transport": users} if users else None
        self._users_emit = None if users is None else OpenLineageClient(config=config).transport.emit

    def emit(self, event: Any) -> None:
        _deliver(self._users_emit, event)


def make_client(make_users_client: Callable[[], OpenLineageClient]) -> OpenLineageClient:
    if provider.has_transport():
        try:
            client = make_users_client()
        except Exception as error:
            log.warning("The OpenLineage transport could not be set up (%s), and gets no events.", type(error).__name__)
        else:
            # The transport itself stays in place, since the provider hands its settings on to Spark.
            client.transport.emit = partial(_deliver, client.transport.emit)  # type: ignore[method-assign]
            return client
    return OpenLineageClient(transport=ContrailTransport())


def send_progress(run: task_run.TaskRun, report: RunLineage) -> None:
    job_name, run_id = provider.run_identity(run.task_instance)
    event = event_v2.RunEvent(
        eventType=event_v2.RunState.RUNNING,
        eventTime=datetime.now(timezone.utc).isoformat(),
        run=event_v2.Run(runId=run_id),
        job=event_v2.Job(namespace=provider.job_namespace(), name=job_name),
    )

    def send() -> None:
        declared.add_tracked(report)
        run.lineage = report
        provider.listener().adapter.emit(event)

    within(PROGRESS_SECONDS, send)


def _deliver(emit: Emit | None, original: Any) -> None:
    run = task_run.current
    if provider_patches.muted.get() or not run.policy.emit:
        return
    as_given = Serde.to_dict(original)
    is_own = run.task_instance is not None and as_given.get("job", {}).get("name") == run.job_name
    event = _finished(as_given, run, is_own)
    if not (run.record and is_own and event.get("eventType") == "START"):
        _send(emit, event, original)
        return
    with guarded("preparing for a task's death"):
        run.record.write(event)
    try:
        _send(emit, event, original)
    finally:  # afterwards, since a slow transport may use up this event's time
        with guarded("ending killed tasks' runs"):
            running_tasks.end_killed(partial(_send_failure, emit))


def _send_failure(emit: Emit | None, failure: Json) -> None:
    """Tried once, as every event is. A transport that refuses it would otherwise hold up each later task."""
    with guarded("telling the OpenLineage transport of a killed task"):
        _send(emit, failure, None)


def _send(emit: Emit | None, event: Json, original: Any) -> None:
    with guarded("spooling an event"):
        if routes.can_spool():
            dispatch(event, on_worker=bool(routes.remote_executor()))
    if emit:
        emit(_as_object(event, original))


def _finished(event: Json, run: task_run.TaskRun, is_own: bool) -> Json:
    """The event as it is sent. If it cannot be scrubbed, only its bare facts are."""
    with guarded("scrubbing an event"):
        scrubber = concealed.scrubber(run)
        if is_own and not run.lineage and not run.is_recording and not provider_patches.has("extraction"):
            run.lineage = extraction.from_providers_event(event, run)
        if is_own and (report := run.lineage):
            run.lineage = None
            event = _with_report(event, report, scrubber)
        elif (
            run.job_name
            and not run.is_recording
            and event.get("job", {}).get("name", "").startswith(f"{run.job_name}.query")
        ):
            event = event | {"inputs": [], "outputs": []}  # a job per query: the task's own run has its edges
        return scrubber.event(event)
    bare = _unobserved(event | {"run": {"runId": event["run"]["runId"]}}, "Contrail failed to scrub the event")
    return bare | {"job": {key: event["job"][key] for key in ("namespace", "name")}, "inputs": [], "outputs": []}


def _with_report(event: Json, report: RunLineage, scrubber: scrub.Scrubber) -> Json:
    with guarded("adding lineage to an event"):
        return report.add_to(event, scrubber.sql)
    return _unobserved(event, "Contrail failed to write down what it saw")


def _unobserved(event: Json, reason: str) -> Json:
    run_facets = event["run"].get("facets", {}) | {facets.OBSERVATION: observation_facet([reason], saw_data=False)}
    return event | {"run": event["run"] | {"facets": run_facets}}


class _Fields(dict[str, Any]):
    """A facet as JSON that also has attributes, for transports and transformers that expect the client's classes."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return self.get(name)

    __setattr__ = dict.__setitem__


def _readable(value: Any) -> Any:
    if isinstance(value, dict):
        return _Fields({key: _readable(item) for key, item in value.items()})
    return [_readable(item) for item in value] if isinstance(value, list) else value


def _as_object(event: Json, original: Any) -> Any:
    def build(kind: type, fields: Json) -> Any:
        known = {field.name for field in attr.fields(kind) if field.init}
        return kind(**{name: _readable(value) for name, value in fields.items() if name in known})

    kinds = {"run": event_v2.Run, "job": event_v2.Job, "dataset": event_v2.StaticDataset}
    parts = {name: build(kind, event[name]) for name, kind in kinds.items() if name in event}
    for side, kind in (("inputs", event_v2.InputDataset), ("outputs", event_v2.OutputDataset)):
        if side in event:
            parts[side] = [build(kind, dataset) for dataset in event[side]]
    if original is not None:
        return attr.evolve(original, **parts)
    state = event_v2.RunState(event["eventType"])
    return event_v2.RunEvent(eventType=state, eventTime=event["eventTime"], producer=event["producer"], **parts)


def end_killed_tasks() -> None:
    adapter = provider.listener().adapter
    running_tasks.end_killed(lambda failure: adapter.emit(_as_object(failure, None)))
