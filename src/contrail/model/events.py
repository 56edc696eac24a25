"""Check an OpenLineage event and open its envelope. Facets stay JSON text until someone asks for one."""

from typing import Any, Final

import msgspec
from msgspec import Raw, Struct

from contrail.support.errors import ContrailError

MAX_EVENT_BYTES: Final = 16 << 20
MAX_NESTING: Final = 200
MAX_NAME_LENGTH: Final = 8192
MAX_RUN_ID_LENGTH: Final = 256
MAX_DATASETS: Final = 50_000

EVENT_TYPES: Final = ("OTHER", "START", "RUNNING", "COMPLETE", "ABORT", "FAIL")
"""Of two events at the same instant, the one whose type stands later here counts as the later."""

Facets = dict[str, Raw]


class InvalidEventError(ContrailError):
    """An event that can never be stored, however often it is sent."""


class Dataset(Struct, rename="camel", gc=False):
    namespace: str
    name: str
    facets: Facets | None = None
    input_facets: Facets | None = None
    output_facets: Facets | None = None


class Job(Struct, gc=False):
    namespace: str
    name: str
    facets: Facets | None = None


class Run(Struct, rename="camel", gc=False):
    run_id: str
    facets: Facets | None = None


class Event(Struct, rename="camel", gc=False):
    """A run event, a job event (which has no run) or a dataset event (which has no job)."""

    event_time: str
    event_type: str | None = None
    run: Run | None = None
    job: Job | None = None
    dataset: Dataset | None = None
    inputs: list[Dataset] | None = None
    outputs: list[Dataset] | None = None


_EVENT = msgspec.json.Decoder(Event)
_SORTED = msgspec.json.Encoder(order="sorted")
_BRACKETS = bytes.maketrans(b"{}", b"[]")
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))
_JSON_ERRORS = (RecursionError, ValueError, TypeError, msgspec.MsgspecError)
_TOO_DEEP = f"the event is nested more than {MAX_NESTING} levels deep"


def canonical_json(event: bytes | dict[str, Any]) -> bytes:
    """The event on one line with sorted keys, so that equal events are equal bytes."""
    if isinstance(event, bytes):
        _check_size(event)
    try:
        body = _SORTED.encode(msgspec.json.decode(event) if isinstance(event, bytes) else event)
    except _JSON_ERRORS as error:
        raise _refusal(error) from None
    _check_size(body)
    _check_nesting(body)
    return body


def check_event(event: bytes | dict[str, Any]) -> tuple[bytes, Event]:
    """The event on one line, and opened. It keeps its layout: decoding all of it would cost more than the rest."""
    try:
        body = event if isinstance(event, bytes) else msgspec.json.encode(event)
        _check_size(body)
        if not body.isascii():
            body.decode()  # the decoder does not look into the strings that it passes over
        if b"\n" in body or b"\r" in body:
            body = msgspec.json.format(body, indent=-1)
        opened = open_event(body)
    except InvalidEventError:
        canonical_json(event)  # a fault of the JSON itself is the better one to name
        raise
    except _JSON_ERRORS as error:
        raise _refusal(error) from None
    _check_nesting(body)
    return body, opened


def open_event(body: bytes) -> Event:
    try:
        event = _EVENT.decode(body)
    except msgspec.ValidationError as error:
        raise InvalidEventError(f"not an OpenLineage event: {error}") from None
    if event.job is None and (event.run or event.dataset is None):
        raise InvalidEventError("not an OpenLineage event: it needs a `job`, or a `dataset` and no `run`")
    event.event_type = (event.event_type or "OTHER").upper()
    if event.event_type not in EVENT_TYPES:
        raise InvalidEventError(f"`eventType` must be one of {', '.join(EVENT_TYPES)}")
    if len(event.inputs or ()) + len(event.outputs or ()) > MAX_DATASETS:
        raise InvalidEventError(f"the event names more than {MAX_DATASETS:,} datasets")
    return event


def check_name(text: str, what: str, limit: int = MAX_NAME_LENGTH) -> None:
    if not text:
        raise InvalidEventError(f"{what} is empty")
    if len(text) > limit:
        raise InvalidEventError(f"{what} is longer than {limit:,} characters")
    if "\0" in text:
        raise InvalidEventError(f"{what} holds a NUL character")


def _refusal(error: Exception) -> InvalidEventError:
    if isinstance(error, RecursionError):
        return InvalidEventError(_TOO_DEEP)
    if isinstance(error, UnicodeError):
        return InvalidEventError("the event is not valid UTF-8")
    return InvalidEventError(f"the event is not valid JSON: {error}")


def _check_size(body: bytes) -> None:
    if len(body) > MAX_EVENT_BYTES:
        raise InvalidEventError(f"the event is larger than {MAX_EVENT_BYTES >> 20} MB")


def _check_nesting(body: bytes) -> None:
    """Reduce the text to its brackets outside strings, and peel off one level at a time."""
    if len(body) - len(body.replace(b"{", b"").replace(b"[", b"")) <= MAX_NESTING:  # faster than `count`
        return
    if b"\\" in body:
        body = body.replace(b"\\\\", b"").replace(b'\\"', b"")
    structure = body.translate(_BRACKETS, _NOT_STRUCTURE)
    brackets = b"".join(structure.replace(b'""', b"").split(b'"')[::2])
    for _ in range(MAX_NESTING):
        brackets = brackets.replace(b"[]", b"")
        if not brackets:
            return
    raise InvalidEventError(_TOO_DEEP)
