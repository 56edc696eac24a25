"""Add what users stated to the events of an export, and say what cannot be added."""

from collections.abc import Callable, Iterable, Iterator

from contrail.client.backend import Backend
from contrail.model.events import MAX_EVENT_BYTES
from contrail.store import StoreUnavailableError
from contrail.store.parse import stated_facet
from contrail.support.errors import ContrailError

_LEFT_OUT = "Tags, aliases, hidden names and the catalog are not in this export"


def with_stated(backend: Backend, events: Iterable[bytes], warn: Callable[[str], None]) -> Iterator[bytes]:
    """The last event carries it, so that it is loaded after all that it speaks of."""
    last = None
    for event in events:
        if last:
            yield last
        last = event
    carrier = _attached(backend, last, warn)
    if carrier:
        yield carrier


def _attached(backend: Backend, event: bytes | None, warn: Callable[[str], None]) -> bytes | None:
    try:
        offer = backend.offer_stated()
    except StoreUnavailableError:
        raise
    except ContrailError as error:
        warn(f"{_LEFT_OUT}: {error}")
        return event
    if offer.left_behind:
        warn(f"An export does not hold {' or '.join(offer.left_behind)}.")
    if not offer.stated:
        return event
    if event is None:
        warn(f"{_LEFT_OUT}, since it has no event to carry them.")
        return None
    carrier = stated_facet.attach(event, offer.stated)
    if len(carrier) > MAX_EVENT_BYTES:
        warn(f"{_LEFT_OUT}, since they and its last event are larger than {MAX_EVENT_BYTES >> 20} MB together.")
        return event
    return carrier
