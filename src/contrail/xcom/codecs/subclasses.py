"""Subclasses of built-in types whose class no task may load, or that cannot be rebuilt.

Airflow's default backend stores these as the built-in value, so failing on one would break a DAG that worked.
"""

import enum
import functools
import logging
import sys
from collections.abc import Callable
from typing import Any

from contrail.xcom.codecs import Codec, class_name, exactly, simple

log = logging.getLogger(__name__)

# As the default backend does, a container is asked for its items, which a lazy one may make only then.
_CONVERTERS: dict[type, Callable[[Any], Any]] = {
    str: str.__str__,
    int: int.__int__,
    float: float.__float__,
    bytes: lambda value: bytes(memoryview(value)),
    dict: lambda value: dict(value.items()),
    list: list,
    tuple: tuple,
    set: set,
    frozenset: frozenset,
}
_JSON_TYPES = (str, int, float, dict, list)
AS_NEW_ROW = "a named tuple of a class made anew"


@functools.lru_cache(maxsize=1024)
def extends_builtin(kind: type) -> bool:
    return issubclass(kind, tuple(_CONVERTERS)) and kind not in _CONVERTERS and kind is not bool


def as_builtin(value: Any) -> Any:
    base = next(base for base in _CONVERTERS if isinstance(value, base))
    if isinstance(value, enum.Enum) and type(value.value) is base:
        return value.value
    return _CONVERTERS[base](value)


def as_builtins(value: Any, depth: int) -> Any:
    """The value with JSON's own types in place of their subclasses, for a reader that knows no others."""
    kind: type = type(value)
    if isinstance(value, _JSON_TYPES) and extends_builtin(kind) and kind.__module__ != "collections":
        value = as_builtin(value)
    if depth and type(value) is list:
        return [as_builtins(item, depth - 1) for item in value]
    if depth and type(value) is dict:
        return {as_builtins(key, 0): as_builtins(item, depth - 1) for key, item in value.items()}
    return value


def has_fields(value: Any) -> bool:
    """Whether it is a named tuple that can be made anew."""
    fields = getattr(type(value), "_fields", None)
    if not isinstance(value, tuple) or not isinstance(fields, tuple):
        return False
    return len(fields) == len(value) and type(value).__name__.isidentifier()


@functools.lru_cache(maxsize=1024)
def warn_once(kind: type, outcome: str, reason: str) -> None:
    log.warning("A %s in an XCom comes back as %s, because %s", class_name(kind), outcome, reason)


def _split_member(member: enum.Enum) -> list[Any]:
    return [type(member).__module__, type(member).__qualname__, as_builtin(member)]


def _join_member(module: str, name: str, value: Any) -> Any:
    """The member, if this process has its class already. Nothing is imported, and no code of the class runs."""
    kind: Any = sys.modules.get(module)
    for part in name.split("."):
        kind = getattr(kind, "__dict__", {}).get(part)
    if not isinstance(kind, enum.EnumMeta) or not issubclass(kind, type(value)):
        return value
    member: Any
    for member in kind.__members__.values():
        if as_builtin(member) == value:
            return member
    # A combination of flags is made by the enum module alone.
    is_flags = issubclass(kind, enum.Flag) and kind._missing_.__module__ == "enum"
    return kind(value) if is_flags else value


CODECS: list[Codec] = [simple("member", exactly(), _split_member, _join_member)]
