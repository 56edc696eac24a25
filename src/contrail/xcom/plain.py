"""Tell the values that need no help from a codec."""

import gc
import math
import re
from collections.abc import Iterable
from typing import Any

import ormsgpack

from contrail.xcom import notes
from contrail.xcom.locations import looks_like_stock_url
from contrail.xcom.notes import Change

# With these, ormsgpack refuses most of what it would otherwise flatten.
PACK_OPTIONS = (
    ormsgpack.OPT_NON_STR_KEYS
    | ormsgpack.OPT_PASSTHROUGH_BIG_INT
    | ormsgpack.OPT_PASSTHROUGH_DATACLASS
    | ormsgpack.OPT_PASSTHROUGH_DATETIME
    | ormsgpack.OPT_PASSTHROUGH_ENUM
    | ormsgpack.OPT_PASSTHROUGH_SUBCLASS
    | ormsgpack.OPT_PASSTHROUGH_TUPLE
    | ormsgpack.OPT_PASSTHROUGH_UUID
)
_LEAF_TYPES = frozenset({str, bytes, int, float, bool, type(None)})
_NATIVE_TYPES = _LEAF_TYPES | {dict, list}
MAX_PACKED_SIZE = 2**32 - 1
_CHECKED_AT_ONCE = 1024  # so that what they hold is still in the processor's cache when its turn comes

_RESERVED_KEYS = notes.KEYS | {"__classname__", "__id__", "__type"}  # these three are Airflow's
_NOT_IN_JSONB = re.compile("[\0\ud800-\udfff]")


def pack_native(value: Any, max_depth: int) -> bytes | None:
    """The value in MessagePack, if that gives it back exactly. Runs no Python code per item."""
    try:
        packed = ormsgpack.packb(value, option=PACK_OPTIONS)
    except ormsgpack.MsgpackEncodeError:
        return None
    # ormsgpack still flattens bytearrays and the types of keys, so every type needs a look.
    return packed if len(packed) <= MAX_PACKED_SIZE and _has_native_types(value, max_depth) else None


def _has_native_types(value: Any, max_depth: int) -> bool:
    pending = [([value], 0, max_depth)]  # items of one level, how many of them are done, and the levels left
    while pending:
        items, start, depth = pending.pop()
        end = start + _CHECKED_AT_ONCE
        if end < len(items):
            pending.append((items, end, depth))
        batch = items[start:end]
        kinds = set(map(type, batch))
        if kinds <= _LEAF_TYPES:
            continue
        if depth <= 0 or not kinds <= _NATIVE_TYPES:
            return False
        is_one_list = len(batch) == 1 and list in kinds
        pending.append((batch[0] if is_one_list else gc.get_referents(*batch), 0, depth - 1))
    return True


def is_plain_json(value: Any) -> bool:
    """Whether a row can hold the value as it is, with `notes` where its database needs them."""
    return _is_plain(value, None)


def possible_changes(value: Any) -> set[Change] | None:
    """What some database would change in the plain JSON value. None if it is not plain JSON."""
    changes: set[Change] = set()
    return changes if _is_plain(value, changes) else None


def _is_plain(value: Any, changes: set[Change] | None) -> bool:
    if type(value) is str and looks_like_stock_url(value):
        return False
    return _are_json((value,), notes.MAX_DEPTH, changes)


def _are_json(items: Iterable[Any], depth: int, changes: set[Change] | None) -> bool:
    for item in items:
        kind = type(item)
        if kind is str:
            is_json = not _NOT_IN_JSONB.search(item)
        elif kind is int:
            is_json = -(2**63) <= item < 2**63
        elif kind is float:
            is_json = _is_json_float(item, changes)
        elif kind is list:
            is_json = depth > 0 and _are_json(item, depth - 1, changes)
        elif kind is dict:
            is_json = depth > 0 and _has_json_keys(item, changes) and _are_json(item.values(), depth - 1, changes)
        else:
            is_json = item is None or kind is bool
        if not is_json:
            return False
    return True


def _is_json_float(number: float, changes: set[Change] | None) -> bool:
    # PostgreSQL drops the sign of zero, and prints 1e16 as an integer.
    if not abs(number) < 1e16 or (number == 0 and math.copysign(1, number) < 0):
        return False
    if changes is not None and Change.ROUNDS_FLOATS not in changes and not notes.is_read_exactly(number):
        changes.add(Change.ROUNDS_FLOATS)
    return True


def _has_json_keys(mapping: dict[Any, Any], changes: set[Change] | None) -> bool:
    if set(map(type, mapping)) - {str} or not _RESERVED_KEYS.isdisjoint(mapping):
        return False
    if _NOT_IN_JSONB.search("".join(mapping)):
        return False
    if changes is not None and Change.SORTS_KEYS not in changes and notes.order_note(tuple(mapping)):
        changes.add(Change.SORTS_KEYS)
    return True
