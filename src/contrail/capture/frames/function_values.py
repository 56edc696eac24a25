"""The values that reading a user's function deals in, and what is known of the functions that it may call."""

from collections.abc import Hashable
from dataclasses import dataclass
from types import ModuleType
from typing import Any, NamedTuple

from contrail.capture.frames.traces import NOTHING, merged
from contrail.capture.reports import Origins

_HASHING_MODULES = frozenset({"hashlib", "hmac", "blake2", "sha3", "xxhash", "mmh3", "bcrypt"})
_HASHING_NAMES = frozenset({"hash", "crc32", "adler32", "uuid3", "uuid5", "hexdigest", "digest", "hash_pandas_object"})
_PURE_MODULES = _HASHING_MODULES | frozenset(
    """builtins base64 binascii bisect calendar cmath codecs collections copy datetime decimal difflib fractions
    functools html ipaddress itertools json math operator posixpath random re statistics string struct textwrap
    time unicodedata uuid zlib zoneinfo ast numpy pandas scipy dateutil pendulum pytz slugify unidecode
    phonenumbers""".split()  # noqa: SIM905
)
_WITH_EFFECTS = ("open", "print", "exec", "eval", "setattr", "getattr", "globals", "locals", "vars", "dump", "load")
_READ_OR_WRITE = ("read_", "save", "to_pickle", "fromfile", "loadtxt", "genfromtxt")


class Known(NamedTuple):
    """An object that exists before the function runs, such as a constant, a module or a global."""

    value: Any
    origins: Origins = NOTHING


@dataclass(slots=True)
class Record:
    """A value with parts: a row, a group of rows, or a dict or tuple that the function makes."""

    fields: dict[Hashable, Origins]
    kind: type | None = None
    """The class of a row or a group, whose own attributes go before its columns."""
    index: Origins = NOTHING
    is_group: bool = False


Value = Origins | Known | Record


def flat(value: Value) -> Origins:
    if isinstance(value, Known):
        return value.origins
    if isinstance(value, Record):
        return merged(*value.fields.values())
    return value


def joined(first: Value, second: Value) -> Value:
    """What a name holds after two branches."""
    if first is second:
        return first
    if isinstance(first, Record) and isinstance(second, Record):
        keys = {**first.fields, **second.fields}
        fields = {key: merged(first.fields.get(key, NOTHING), second.fields.get(key, NOTHING)) for key in keys}
        return Record(fields, first.kind, first.index, first.is_group)
    return merged(flat(first), flat(second))


def package_of(thing: Any) -> str:
    """For a module, a class, a function or a built-in method."""
    if isinstance(thing, ModuleType):
        module = thing.__name__
    else:
        owner = getattr(thing, "__objclass__", None) or type(thing)
        module = getattr(thing, "__module__", None) or owner.__module__
    return "re" if module == "urllib.parse" else module.partition(".")[0].lstrip("_")


def is_pure(function: Any) -> bool:
    """Whether its result comes from its arguments alone, and it passes them nowhere else."""
    name = getattr(function, "__name__", "")
    return package_of(function) in _PURE_MODULES and name not in _WITH_EFFECTS and not name.startswith(_READ_OR_WRITE)


def is_hash(name: str, package: str = "") -> bool:
    return name in _HASHING_NAMES or package in _HASHING_MODULES
