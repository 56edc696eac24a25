"""Store a long list as a column: its items are taken apart all at once, and each part is a list again.

So a list of dataclasses becomes a list for each field. Every codec here is given a list, and gives that list back.
"""

import dataclasses
import datetime as dt
import enum
import functools
import itertools
import operator
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

from contrail.xcom import codecs
from contrail.xcom.codecs import Codec, bulk, exactly, simple, subclasses
from contrail.xcom.codecs.bulk import LONG, Irregular
from contrail.xcom.codecs.content import Reader, Span, Writer
from contrail.xcom.errors import UnloadableClass, UnstorableValue

SCALARS = frozenset({str, int, float, bool, type(None)})

_BATCH = 4096  # few enough to stay in the processor's cache, and to bound the work on a value that contains itself
_MAX_GROUPS = 32
_COLLECTIONS: dict[str, type] = {kind.__name__: kind for kind in (list, tuple, set, frozenset)}


@dataclasses.dataclass(frozen=True)
class Column:
    """Items that have been taken apart, and the codec that joins them. A codec may give one as a part."""

    family: int
    codec_name: str
    parts: list[Any]


def split(items: list[Any], out: Writer) -> Column | None:
    """None if the items are better stored one by one."""
    if len(items) > _BATCH:
        return _own("batches", *_attach_batches(items, out))
    kinds = list(map(type, items))
    if len(set(kinds)) > 1:
        return _in_groups(items, kinds)
    try:
        return _split_alike(items, kinds[0], out)
    except Irregular as irregular:
        return _in_groups(items, irregular.shapes)


def split_dict(mapping: dict[Any, Any], _: Writer) -> Column:
    """Unlike the others, this one gives a dict back."""
    return _own("keys and values", list(mapping), list(mapping.values()))


def _own(name: str, *parts: Any) -> Column:
    return Column(codecs.COLUMNS, name, list(parts))


def _attach_batches(items: list[Any], out: Writer) -> Iterable[Span]:
    for start in range(0, len(items), _BATCH):
        yield out.attach([out.pack_items(items[start : start + _BATCH], lambda _: "")])


def _join_batches(spans: list[Span], source: Reader) -> list[Any]:
    items = []
    for span in spans:
        items += source.unpack(source.view(span))
    return items


def _in_groups(items: list[Any], shapes: Sequence[Hashable]) -> Column | None:
    """A list for each shape, and which of the lists each item is in."""
    numbers = {shape: number for number, shape in enumerate(dict.fromkeys(shapes))}
    if not 1 < len(numbers) <= min(_MAX_GROUPS, 2 * len(items) // bulk.SHORTEST):
        return None
    choices = bytes(operator.itemgetter(*shapes)(numbers))
    groups = [list(itertools.compress(items, choices.translate(_only(number)))) for number in numbers.values()]
    return _own("groups", choices, *groups)


@functools.cache
def _only(number: int) -> bytes:
    """A table for `bytes.translate` that turns this number into 1, and every other into 0."""
    return bytes(other == number for other in range(256))


def _join_groups(choices: bytes, *groups: list[Any]) -> list[Any]:
    remaining = list(map(iter, groups))
    return list(map(next, operator.itemgetter(*choices)(remaining)))


def _split_alike(items: list[Any], kind: type, out: Writer) -> Column | None:
    if kind in SCALARS or kind in (bytes, Column):
        return None
    if kind is dict:
        return _split_dicts(items)
    if kind in _COLLECTIONS.values():
        return _split_collections(items, kind)
    if _can_be_shared(items[0]) and (column := _split_repeats(items)):
        return column
    if not subclasses.extends_builtin(kind):
        return _split_by_codec(items, kind, out)
    try:
        return _split_by_codec(items, kind, out)
    except UnloadableClass as error:
        return _split_as_rows(items, kind, error.reason, out)
    except UnstorableValue:
        return None  # each is given a stand-in


def _split_by_codec(items: list[Any], kind: type, out: Writer) -> Column | None:
    family, codec = codecs.for_type(kind, out.airflow)
    if column_codec := codecs.column_codec(family, codec.name):
        return Column(family, column_codec.name, column_codec.split(items, out))
    if family in (codecs.CLASSES, codecs.AIRFLOW):  # a user's own `serialize` is called in the order of the items
        return None
    return _own("parts", family, codec.name, [tuple(codec.split(item, out)) for item in items])


def _join_parts(parts: list[Any], source: Reader) -> list[Any]:
    family, name, rows = parts
    return list(map(codecs.by_name(family, name).join, map(list, rows), itertools.repeat(source)))


def _split_as_rows(items: list[Any], kind: type, reason: str, out: Writer) -> Column | None:
    """Named tuples whose class no task may load."""
    if not subclasses.has_fields(items[0]):
        return None
    codec = codecs.by_name(codecs.CLASSES, "row" + codecs.COLUMN_SUFFIX)
    parts = codec.split(items, out)
    subclasses.warn_once(kind, subclasses.AS_NEW_ROW, reason)
    return Column(codecs.CLASSES, codec.name, parts)


def _can_be_shared(value: Any) -> bool:
    """Whether it never changes, and is likely to be the very same object in many items."""
    if isinstance(value, enum.Enum | dt.tzinfo):
        return True
    kind: type = type(value)
    return kind.__module__ == "pandas._libs.tslibs.offsets" or codecs.is_missing_value(kind)


def _split_repeats(items: list[Any]) -> Column | None:
    if bulk.is_one_object(items):
        return _own("repeats", items[:1], bytes(len(items)))
    ids = list(map(id, items))
    distinct = dict(zip(ids, items, strict=True))
    if len(distinct) > len(items) // 2:
        return None
    numbers = dict(zip(distinct, itertools.count()))
    return _own("repeats", list(distinct.values()), list(map(numbers.__getitem__, ids)))


def _short_lengths(containers: list[Any]) -> list[int]:
    lengths = list(map(len, containers))
    if sum(lengths) >= LONG * len(containers):
        raise Irregular(length >= LONG for length in lengths)
    return lengths


def _split_collections(collections: list[Any], kind: type) -> Column:
    if kind is tuple and len(set(map(len, collections))) == 1 and 0 < len(collections[0]) <= len(collections):
        return _own("tuples", *bulk.columns_by_position(collections))
    return _own("collections", kind.__name__, _short_lengths(collections), bulk.flattened(collections))


def _join_collections(name: str, lengths: list[int], flat: list[Any]) -> list[Any]:
    lists = bulk.cut(flat, lengths)
    return list(lists if name == "list" else map(_COLLECTIONS[name], lists))


def _split_dicts(mappings: list[dict[Any, Any]]) -> Column:
    columns = bulk.columns_by_key(mappings) if len(mappings[0]) <= len(mappings) else None
    if columns is not None:
        return _own("records", len(mappings), list(columns), *columns.values())
    lengths = _short_lengths(mappings)
    return _own("dicts", lengths, bulk.flattened(mappings), bulk.flattened(map(dict.values, mappings)))


def _join_records(count: int, names: list[str], *columns: list[Any]) -> list[Any]:
    records = list(map(dict.copy, itertools.repeat(dict.fromkeys(names), count)))
    for name, column in zip(names, columns, strict=True):
        bulk.set_on_each(operator.setitem, records, name, column)
    return records


def _join_dicts(lengths: list[int], keys: list[Any], values: list[Any]) -> list[Any]:
    pairs = zip(keys, values, strict=True)
    return list(map(dict, map(itertools.islice, itertools.repeat(pairs), lengths)))


def _joiner(name: str, join: Callable[..., Any]) -> Codec:
    return simple(name, exactly(), list, join)


# These only join. `split` above does the rest, since it chooses between them as it takes the items apart.
CODECS = [
    Codec("batches", exactly(), lambda items, _: items, _join_batches),
    Codec("parts", exactly(), lambda items, _: items, _join_parts),
    _joiner("groups", _join_groups),
    _joiner("repeats", lambda distinct, choices: list(map(distinct.__getitem__, choices))),
    _joiner("tuples", lambda *columns: list(zip(*columns, strict=True))),
    _joiner("collections", _join_collections),
    _joiner("records", _join_records),
    _joiner("dicts", _join_dicts),
    _joiner("keys and values", lambda keys, values: dict(zip(keys, values, strict=True))),
]
