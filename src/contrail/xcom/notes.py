"""Notes that keep plain JSON exact in a database that would change it.

PostgreSQL and MySQL sort a dict's keys, and MySQL reads the last digit of a long float wrongly. Such a dict gets one
more key, which says how it was. So its row still holds the value for whatever reads it without this backend:

    {"name": "a", "id": 1}  is stored as  {"id": 1, "name": "a", "__contrail_order__": "1 0"}
"""

import enum
import functools
import math
from typing import Any

ORDER_KEY = "__contrail_order__"
"""For each key in turn, its place among the sorted keys."""
FLOATS_KEY = "__contrail_floats__"
"""The digits of each float in the dict and in its lists, in order. Dicts inside have notes of their own."""
KEYS = frozenset({ORDER_KEY, FLOATS_KEY})
MAX_DEPTH = 32

_CONTAINERS = (dict, list)


class Change(enum.IntEnum):
    SORTS_KEYS = enum.auto()
    ROUNDS_FLOATS = enum.auto()


ANY_CHANGE = frozenset(Change)
CHANGES_BY_DIALECT: dict[str, frozenset[Change]] = {
    "sqlite": frozenset(),
    "postgresql": frozenset({Change.SORTS_KEYS}),
    "mysql": ANY_CHANGE,
}


@functools.lru_cache(maxsize=32)  # records repeat their keys
def order_note(keys: tuple[str, ...]) -> str | None:
    """None if the keys are in the order of both databases, which put shorter ones first, counting bytes."""
    ranks = [(len(encoded), encoded) for encoded in map(str.encode, keys)]
    if ranks == sorted(ranks):
        return None
    places = {key: place for place, key in enumerate(sorted(keys))}
    return " ".join([str(places[key]) for key in keys])


def is_read_exactly(number: float) -> bool:
    """MySQL divides the digits by a power of ten, which is exact only if a float can hold each of the two."""
    text = repr(abs(number))
    if len(text) <= 16 and "e" not in text:
        return True
    digits, _, exponent = text.partition("e")
    whole, _, fraction = digits.partition(".")
    return int(whole + fraction) < 2**53 and len(fraction) - int(exponent or 0) <= 22


def can_hold_notes(value: Any, changes: frozenset[Change]) -> bool:
    """A float outside every dict has no place for its note."""
    return Change.ROUNDS_FLOATS not in changes or all(map(is_read_exactly, _floats_in(value)))


def with_notes(value: Any, changes: frozenset[Change]) -> Any:
    """A copy of the plain JSON value, from which `without_notes` can undo the changes."""
    if type(value) is list:
        return [with_notes(item, changes) for item in value]
    if type(value) is not dict:
        return value
    noted = dict(value)
    for key, item in value.items():
        if type(item) in _CONTAINERS:
            noted[key] = with_notes(item, changes)
    if Change.SORTS_KEYS in changes:
        order = order_note(tuple(value))
        if order:
            noted[ORDER_KEY] = order
    if Change.ROUNDS_FLOATS in changes:
        floats = _floats_in(list(value.values()))
        if not all(map(is_read_exactly, floats)):
            noted[FLOATS_KEY] = " ".join(map(repr, floats))
    return noted


def without_notes(stored: Any, depth: int = MAX_DEPTH) -> Any:
    """The value as it was pushed. A note that no longer fits, since somebody has edited the row, is dropped."""
    if depth and type(stored) is list:
        return [without_notes(item, depth - 1) for item in stored]
    if not depth or type(stored) is not dict:
        return stored
    keys = _own_keys(tuple(stored), str(stored.get(ORDER_KEY, "")))
    value = {}
    for key in keys:
        item = stored[key]
        value[key] = without_notes(item, depth - 1) if type(item) in _CONTAINERS else item
    if FLOATS_KEY in stored:
        items = _with_exact_floats(list(value.values()), str(stored[FLOATS_KEY]).split())
        return dict(zip(keys, items, strict=True))
    return value


@functools.lru_cache(maxsize=32)
def _own_keys(stored: tuple[str, ...], order: str) -> list[str]:
    keys = [key for key in stored if key not in KEYS]
    places = order.split()
    if not places:
        return keys
    by_place = {str(place): key for place, key in enumerate(sorted(keys))}
    if by_place.keys() != set(places) or len(places) != len(keys):
        return keys
    return [by_place[place] for place in places]


def _with_exact_floats(items: list[Any], texts: list[str]) -> list[Any]:
    try:
        remaining = iter(list(map(float, texts)))
    except ValueError:
        return items

    def restore(item: Any) -> Any:
        if type(item) is list:
            return list(map(restore, item))
        if type(item) is not float:
            return item
        exact = next(remaining, item)
        # The database is off by a last digit. A larger difference is somebody's edit.
        return exact if abs(exact - item) <= 8 * math.ulp(item) else item

    return list(map(restore, items))


def _floats_in(value: Any) -> list[float]:
    """Those outside every dict."""
    if type(value) is list:
        return [number for item in value for number in _floats_in(item)]
    return [value] if type(value) is float else []
