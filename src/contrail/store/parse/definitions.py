"""The job events that a run's event stands for, one for each definition that it lists. See `model/definitions.py`."""

from contextlib import suppress

import msgspec

from contrail.model import definitions, facets
from contrail.model.events import InvalidEventError
from contrail.store.parse.entries import Entry, read_entry
from contrail.store.parse.naming import Naming

_LIST = f'"{facets.DEFINITIONS}"'.encode()
_SEEN_BY = f'"{facets.SEEN_BY}"'.encode()


class _Job(msgspec.Struct):
    facets: dict[str, msgspec.Raw] | None = None


class _Event(msgspec.Struct):
    job: _Job | None = None
    run: dict[str, msgspec.Raw] | None = None


def listed_in(body: bytes, naming: Naming) -> list[Entry]:
    """One that makes no valid event is left out, as any facet is that does not fit its schema."""
    if _LIST not in body:
        return []
    found = []
    with suppress(msgspec.DecodeError):  # it holds a number that no float does
        for event in definitions.job_events(msgspec.json.decode(body)):
            with suppress(InvalidEventError):
                found.append(read_entry(event, naming))
    return found


def repeats_a_run(body: bytes) -> bool:
    """Whether this is such a job event. The run's event gives it again wherever that goes."""
    if _SEEN_BY not in body:
        return False
    event = msgspec.json.decode(body, type=_Event)
    return event.run is None and event.job is not None and facets.SEEN_BY in (event.job.facets or {})
