"""The last stop of each of the provider's events: add the task's lineage, scrub it, and send it to everyone."""

import logging
import math
from collections.abc import Callable
from contextvars import ContextVar
from functools import partial
from typing import Any

from openlineage.client import OpenLineageClient
from openlineage.client.serde import Serde
from openlineage.client.transport import Config, Transport

from contrail.airflow.compat import provider, provider_patches
from contrail.airflow.events import running_tasks, sending
from contrail.airflow.task import finishing, task_run
from contrail.capture.recorder import contained
from contrail.delivery import fitting
from contrail.model.facets import Json

log = logging.getLogger("contrail")

_finished_event: ContextVar[Json | None] = ContextVar("contrail_finished_event", default=None)
"""What to send in place of the event that comes through the provider's client."""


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


def send_finished(event: Json) -> None:
    """Send an event that is scrubbed already. Its heading passes the provider's client, whose filters apply."""
    heading = fitting.heading(event) | {"eventType": event["eventType"]}
    token = _finished_event.set(event)
    try:
        provider.listener().adapter.emit(sending.as_object(heading))
    finally:
        _finished_event.reset(token)


def end_killed_tasks() -> None:
    """Each is tried once, as every event is. A transport that refuses it would otherwise hold up each later task."""
    running_tasks.end_killed(send_finished)


def _deliver(emit: sending.Emit | None, original: Any) -> None:
    finished = _finished_event.get()
    if finished:
        sending.to_spool(finished)
        _to_transport(emit, finished, original)
        return
    run = task_run.current
    if provider_patches.muted.get() or not run.policy.emit:
        return
    given = Serde.to_dict(original)
    event = finishing.finish(given, run)
    kind = event.get("eventType") if run.owns(given) else None
    if kind == "START":
        _deliver_start(emit, event, original, run)
    elif kind in ("COMPLETE", "FAIL", "ABORT"):
        _deliver_end(emit, finishing.with_announced_outputs(event, run), original, run)
    else:
        sending.to_spool(event)
        _to_transport(emit, event, original)


def _deliver_start(emit: sending.Emit | None, event: Json, original: Any, run: task_run.TaskRun) -> None:
    with contained("preparing for a task's death"):
        if run.record:
            run.record.write(event)
    # A run's outputs add up over its events, so one that is sent now could not be taken back after a skip.
    event = event | {"outputs": []}
    sending.to_spool(event)
    try:
        _to_transport(emit, event, original)
    finally:  # afterwards, since a slow transport may use up this event's time
        with contained("ending killed tasks' runs"):
            end_killed_tasks()


def _deliver_end(emit: sending.Emit | None, event: Json, original: Any, run: task_run.TaskRun) -> None:
    sending.to_spool(event)
    # A transport that is too slow for a small event is not waited for again. With a large one, size may be to blame.
    if emit is None or len(fitting.encode(event)) <= min(fitting.SMALLER_BYTES):
        _mark_as_ended(run)
    _to_transport(emit, event, original, run.deadline)
    _mark_as_ended(run)


def _mark_as_ended(run: task_run.TaskRun) -> None:
    with contained("noting that a task has ended"):
        if run.record:
            run.record.clear()


def _to_transport(emit: sending.Emit | None, event: Json, original: Any, deadline: float = math.inf) -> None:
    if emit:
        sending.to_transport(emit, event, original, deadline)
