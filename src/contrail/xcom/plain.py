"""Tell the values that need no help from a codec."""

import gc
import math
import re
from typing import Any

import ormsgpack

from contrail.xcom.locations import looks_like_stock_url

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

_MAX_JSON_DEPTH = 32
_KEYS_THAT_AIRFLOW_READS = frozenset({"__classname__", "__id__", "__type"})
_NOT_IN_JSONB = re.compile("[\0\ud800-\udfff]")


def pack_native(value: Any, max_depth: int) -> bytes | None:
    """The value in MessagePack, if that gives it back exactly. Runs no Python code per item."""
    try:
        packed = ormsgpack.packb(value, option=PACK_OPTIONS)
    except ormsgpack.MsgpackEncodeError:
        return None
    # ormsgpack still flattens bytearrays and the types of keys, so look at every type, a level at a time.
    level = [value]
    for _ in range(max_depth + 1):
        kinds = set(map(type, level))
        if kinds <= _LEAF_TYPES:
            return packed if len(packed) <= MAX_PACKED_SIZE else None
        if not kinds <= _NATIVE_TYPES:
            return None
        level = gc.get_referents(*level)
    return None


def is_plain_json(value: Any) -> bool:
    """Whether the value, put in a row as it is, passes through Airflow and each of its databases unchanged."""
    return not (type(value) is str and looks_like_stock_url(value)) and _is_json(value, _MAX_JSON_DEPTH)


def _is_json(value: Any, depth: int) -> bool:
    kind = type(value)
    if kind is str:
        return not _NOT_IN_JSONB.search(value)
    if kind is int:
        return bool(-(2**63) <= value < 2**63)
    if kind is float:
        # PostgreSQL drops the sign of zero, and prints 1e16 as an integer.
        return bool(abs(value) < 1e16 and (value != 0 or math.copysign(1, value) > 0))
    if kind is list:
        return depth > 0 and all(_is_json(item, depth - 1) for item in value)
    if kind is dict:
        return (
            depth > 0
            and _KEYS_THAT_AIRFLOW_READS.isdisjoint(value)
            and all(type(key) is str and _is_json(key, 0) and _is_json(item, depth - 1) for key, item in value.items())
        )
    return value is None or kind is bool
