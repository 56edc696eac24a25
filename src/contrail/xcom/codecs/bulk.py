"""What the codecs of columns share. These run no Python code for each item, which is what makes a column quick."""

import collections
import itertools
import operator
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

import msgspec

from contrail.xcom.codecs import COLUMN_SUFFIX, Codec, exactly
from contrail.xcom.codecs.content import Reader, Writer

SHORTEST = 16
"""From this many items on, a container is worth storing as a column."""
LONG = 64
"""Containers with this many items on average gain nothing from being joined into one."""


class Irregular(Exception):
    """A codec cannot store these items as one column. `shapes` may tell, item by item, which belong together."""

    def __init__(self, shapes: Iterable[Hashable] = ()) -> None:
        self.shapes = list(shapes)


def column_of(
    name: str, split: Callable[[list[Any], Writer], list[Any]], join: Callable[[list[Any], Reader], list[Any]]
) -> Codec:
    """The codec for a list of values of one class, each of which the codec called `name` handles."""
    return Codec(name + COLUMN_SUFFIX, exactly(), split, join)


def simple_column_of(name: str, split: Callable[[list[Any]], list[Any]], join: Callable[..., Iterable[Any]]) -> Codec:
    return column_of(name, lambda values, _: split(values), lambda parts, _: list(join(*parts)))


def attribute_of_each(values: Iterable[Any], name: str) -> list[Any]:
    return list(map(operator.attrgetter(name), values))


def is_one_object(values: list[Any]) -> bool:
    return all(map(operator.is_, values, itertools.repeat(values[0])))


def common(shapes: list[Any]) -> Any:
    """The one shape that all the items have."""
    if shapes.count(shapes[0]) < len(shapes):
        raise Irregular(shapes)
    return shapes[0]


def set_on_each(setter: Callable[[Any, Any, Any], object], holders: list[Any], name: str, items: Iterable[Any]) -> None:
    collections.deque(map(setter, holders, itertools.repeat(name), items), maxlen=0)


def flattened(containers: Iterable[Iterable[Any]]) -> list[Any]:
    return list(itertools.chain.from_iterable(containers))


def cut(flat: Any, lengths: Sequence[int]) -> Iterable[Any]:
    """Slices of `flat` with these lengths."""
    ends = list(itertools.accumulate(lengths))
    return map(flat.__getitem__, map(slice, [0, *ends], ends))


def columns_by_position(rows: list[Any]) -> list[list[Any]]:
    """The first item of each row, then the second, and so on."""
    width = len(rows[0])
    flat = flattened(rows)
    return [flat[position::width] for position in range(width)]


def columns_by_key(mappings: list[dict[Any, Any]]) -> dict[str, list[Any]] | None:
    """Each key's values. None unless all the dicts have the same texts as keys, in the same order."""
    names = list(mappings[0])
    if set(map(len, mappings)) != {len(names)}:
        return None
    keys = flattened(mappings)
    if operator.countOf(map(type, keys), str) != len(keys) or keys != names * len(mappings):
        return None
    return {name: list(map(operator.itemgetter(name), mappings)) for name in names}


def pack_typed(values: list[Any]) -> bytes:
    """UUIDs, or dates, durations or times without a zone, which msgspec reads and writes far quicker than Python."""
    return msgspec.msgpack.Encoder(uuid_format="bytes").encode(values)


def unpack_typed(packed: bytes, kind: Any) -> list[Any]:
    values: list[Any] = msgspec.msgpack.decode(packed, type=list[kind])
    return values
