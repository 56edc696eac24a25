"""Cut a reply to a size that an assistant can read, and say how to get each part that is left out."""

from dataclasses import dataclass, field
from typing import Any, TypedDict

import msgspec

from contrail.model.facets import Json
from contrail.support.errors import ContrailError

MOST_BYTES = 12_000
_LIST_LENGTHS = (100, 50, 20, 10, 5, 3, 2, 1)
_FEWEST_GAPS = 5
_FEWEST_INNER_ITEMS = 5
_LONGEST_TEXT = 1000
_LONGEST_TEXT_ALONE = 8000
_CAVEATS = ("gaps", "limited", "truncated")
"""Every part of a reply comes with these, since they say how far it can be trusted."""


class More(TypedDict):
    """`part` and `start` are the arguments that get the rest of a list or a text."""

    part: str
    start: int
    total: int


def shortened(reply: Json, part: str | None, start: int) -> Json:
    """The reply, or one `part` of it from `start` on. `more` lists whatever was cut."""
    for length in _LIST_LENGTHS:
        cutter = _Cutter(length)
        if part is None:
            short = {key: cutter.cut(value, _escaped(key)) for key, value in reply.items()}
        else:
            short = {key: cutter.cut(reply[key], key) for key in _CAVEATS if key in reply and key != part}
            short |= {"part": part, "start": start, "value": cutter.cut(_find(reply, part), part, start, is_asked=True)}
        short["more"] = cutter.more
        if len(msgspec.json.encode(short)) <= MOST_BYTES:
            break
    return short


@dataclass
class _Cutter:
    length: int
    more: list[More] = field(default_factory=list)

    def cut(self, value: Any, part: str, start: int = 0, *, is_asked: bool = False) -> Any:
        if isinstance(value, dict):
            return {key: self.cut(each, f"{part}/{_escaped(key)}") for key, each in value.items()}
        if isinstance(value, str):
            return self._slice(value, part, start, _LONGEST_TEXT_ALONE if is_asked else _LONGEST_TEXT)
        if isinstance(value, list):
            items = self._slice(value, part, start, self._length_of(part, is_asked))
            return [self.cut(each, f"{part}/{position}") for position, each in enumerate(items, start)]
        return value

    def _length_of(self, part: str, is_asked: bool) -> int:
        if part == "gaps":
            return max(self.length, _FEWEST_GAPS)
        if "/" in part and not is_asked:
            return max(self.length, _FEWEST_INNER_ITEMS)
        return self.length

    def _slice(self, whole: Any, part: str, start: int, length: int) -> Any:
        end = start + length
        if end < len(whole):
            self.more.append({"part": part, "start": end, "total": len(whole)})
        return whole[start:end]


def _escaped(key: str) -> str:
    """As in a JSON Pointer."""
    return key.replace("~", "~0").replace("/", "~1")


def _find(reply: Json, part: str) -> Any:
    value: Any = reply
    for step in part.split("/"):
        if isinstance(value, dict):
            children = {_escaped(key): each for key, each in value.items()}
        elif isinstance(value, list):
            children = {str(position): each for position, each in enumerate(value)}
        else:
            children = {}
        if step not in children:
            raise ContrailError(f"the reply has no part {part!r}. Its parts are {', '.join(reply)}")
        value = children[step]
    return value
