"""Send a finished event to the spool and to the user's own transport."""

import time
from collections.abc import Callable
from typing import Any

import attr
from openlineage.client import event_v2
from openlineage.client.generated.base import StaticDataset

from contrail.airflow.events import routes
from contrail.capture.recorder import contained
from contrail.delivery import fitting
from contrail.delivery.dispatch import dispatch
from contrail.model import definitions
from contrail.model.facets import Json

Emit = Callable[[Any], object]


def to_spool(event: Json) -> None:
    with contained("spooling an event"):
        if routes.can_spool():
            dispatch(event, on_worker=bool(routes.remote_executor()))


def to_transport(emit: Emit, event: Json, original: Any, deadline: float) -> None:
    """A large event that is refused is offered again as smaller ones, since its size may be the reason.

    `original` is the object that the client was given. From `deadline` on, the large facets of datasets are left out.
    """
    size = len(fitting.encode(event))
    limits = [fitting.STORE_BYTES, *(limit for limit in fitting.SMALLER_BYTES if limit < size)]
    for limit in limits:
        try:
            _emit_parts(emit, event, original, limit, deadline)
            break
        except Exception:
            if limit == limits[-1]:
                raise
    with contained("sending the definitions of views"):
        _emit_definitions(emit, event, deadline)


def _emit_definitions(emit: Emit, event: Json, deadline: float) -> None:
    """Other backends do not know the facet that lists them. A store of ours needs only that."""
    for job_event in definitions.job_events(event):
        if time.monotonic() >= deadline:
            return
        job = _build(event_v2.Job, job_event["job"])
        heading = event_v2.JobEvent(eventTime=job_event["eventTime"], producer=job_event["producer"], job=job)
        emit(as_object(job_event, heading))


def _emit_parts(emit: Emit, event: Json, original: Any, max_bytes: int, deadline: float) -> None:
    if time.monotonic() < deadline:
        for part in fitting.fit(event, max_bytes=max_bytes):
            if time.monotonic() >= deadline:
                break
            emit(as_object(part, original))
        else:
            return
    for part in fitting.fit(event, max_bytes=max_bytes, detail_bytes=0):
        emit(as_object(part, original))


def as_object(event: Json, original: Any = None) -> Any:
    """The event in the client's own classes."""
    fields: Json = {}
    for name, kind in (("run", event_v2.Run), ("job", event_v2.Job), ("dataset", StaticDataset)):
        if name in event:
            fields[name] = _build(kind, event[name])
    fields["inputs"] = [_build(event_v2.InputDataset, dataset) for dataset in event.get("inputs", ())]
    fields["outputs"] = [_build(event_v2.OutputDataset, dataset) for dataset in event.get("outputs", ())]
    if "eventType" in event:
        fields["eventType"] = event_v2.RunState(event["eventType"])
    if original is None:
        return event_v2.RunEvent(eventTime=event["eventTime"], producer=event["producer"], **fields)
    known = attr.fields_dict(type(original))
    return attr.evolve(original, **{name: value for name, value in fields.items() if name in known})


class _Fields(dict[str, Any]):
    """A facet as JSON that also has attributes, for transports and transformers that expect the client's classes."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return self.get(name)

    __setattr__ = dict.__setitem__


def _build(kind: type, fields: Json) -> Any:
    known = {field.name for field in attr.fields(kind) if field.init}
    return kind(**{name: _with_attributes(value) for name, value in fields.items() if name in known})


def _with_attributes(value: Any) -> Any:
    if isinstance(value, dict):
        return _Fields({key: _with_attributes(item) for key, item in value.items()})
    if isinstance(value, list):
        return [_with_attributes(item) for item in value]
    return value
