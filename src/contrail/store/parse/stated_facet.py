"""The facet in which an export carries what users stated.

It rides on an event that the export holds anyway. An event of its own would be a new run, job or dataset version in
another backend. The log neither takes this facet in nor gives it out, so that no producer can plant one.
"""

import contextlib
from typing import Any, NamedTuple

import msgspec
from msgspec import Raw

from contrail.model import facets
from contrail.model.facets import Json

NAME = "contrail_stated"

_NULL = Raw(b"null")
_FORMER = "facets_were"
"""Says that the event had no object of facets, so that taking this facet off gives the same event again."""
# Values stay text, since an event may hold a number that no float does.
_decode = msgspec.json.Decoder(dict[str, Raw]).decode
_encode = msgspec.json.Encoder(order="sorted").encode


class Detached(NamedTuple):
    event: bytes
    facet: Json | None


def attach(event: bytes, content: Json) -> bytes:
    envelope = _decode(event)
    place = _place(envelope)
    holder: dict[str, Any] = _decode(envelope[place])
    facet = facets.facet(NAME, **content)
    if holder.get("facets", _NULL) == _NULL:
        facet[_FORMER] = "null" if "facets" in holder else "missing"
        holder["facets"] = {NAME: facet}
    else:
        holder["facets"] = _decode(holder["facets"]) | {NAME: facet}
    return _encode(envelope | {place: holder})


def detach(event: bytes) -> Detached:
    """Any text may be given. What does not carry the facet comes back as it is."""
    if NAME.encode() in event:
        with contextlib.suppress(KeyError, ValueError, RecursionError, msgspec.MsgspecError):
            return _detach(event)
    return Detached(event, None)


def _detach(event: bytes) -> Detached:
    envelope = _decode(event)
    place = _place(envelope)
    holder: dict[str, Any] = _decode(envelope[place])
    others = _decode(holder["facets"])
    facet = msgspec.json.decode(others.pop(NAME), type=Json)
    former = facet.get(_FORMER)
    holder["facets"] = others
    if not others and former == "null":
        holder["facets"] = None
    elif not others and former == "missing":
        del holder["facets"]
    return Detached(_encode(envelope | {place: holder}), facet)


def _place(envelope: dict[str, Raw]) -> str:
    for place in ("run", "job"):
        if envelope.get(place, _NULL) != _NULL:
            return place
    return "dataset"
