"""An array of `date` objects, as a frame gets from a database's DATE column, is stored as the days' numbers.

Such a column has few distinct days, so each of them is made once, and numpy puts it in its places.
"""

import datetime as dt
from typing import Any

import numpy as np

from contrail.xcom import codecs
from contrail.xcom.codecs import Codec, bulk, exactly
from contrail.xcom.codecs.columns import SCALARS, Column
from contrail.xcom.codecs.content import Reader, Writer

_DAY = np.dtype("<i4")
_SAMPLE = 256  # items that are looked at first, so that other arrays cost almost nothing
_NO_DAY = 0  # the first day's number is 1


def split(array: Any, out: Writer) -> Column | None:
    """None unless the flat array of objects holds dates, and otherwise only what can stand for a missing one."""
    if len(array) < bulk.SHORTEST or dt.date not in map(type, array[:_SAMPLE]):
        return None
    items = array.tolist()
    kinds = list(map(type, items))
    if len(set(kinds)) == 1:
        days, gaps = _day_numbers(items), []
    else:
        is_date = np.fromiter(kinds, object, len(kinds)) == dt.date
        gaps = array[~is_date].tolist()
        if not all(kind in SCALARS or codecs.is_missing_value(kind) for kind in set(map(type, gaps))):
            return None
        days = np.full(len(array), _NO_DAY, _DAY)
        days[is_date] = _day_numbers(array[is_date].tolist())
    return Column(codecs.NUMPY, CODEC.name, [out.attach([days], _DAY.itemsize), gaps])


def _day_numbers(dates: list[dt.date]) -> Any:
    return np.fromiter(map(dt.date.toordinal, dates), _DAY, len(dates))


def _join(parts: list[Any], source: Reader) -> Any:
    span, gaps = parts
    days = np.frombuffer(source.view(span), _DAY)
    is_gap = days == _NO_DAY
    used, choices = _distinct(np.where(is_gap, days.max(), days))
    array = np.fromiter(map(dt.date.fromordinal, used.tolist()), object, len(used))[choices]
    array[is_gap] = np.fromiter(gaps, object, len(gaps))
    return array


def _distinct(days: Any) -> tuple[Any, Any]:
    """The distinct days, and each day's position among them."""
    first = days.min()
    if days.max() - first > 4 * len(days):  # too far apart to count, which is otherwise quicker than sorting
        return np.unique(days, return_inverse=True)
    offsets = days - first
    is_used = np.bincount(offsets) > 0
    return np.flatnonzero(is_used) + first, (np.cumsum(is_used) - 1)[offsets]


CODEC = Codec("dates", exactly(), lambda parts, _: parts, _join)
