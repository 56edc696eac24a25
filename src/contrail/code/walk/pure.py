"""The standard functions and methods that only compute a value. Each raises one of `FAILURES` where it cannot."""

import json
import operator
import os
import re
from collections.abc import Callable
from itertools import islice, product
from pathlib import PurePosixPath
from typing import Any, Final

import yaml

from contrail.code import builtins
from contrail.code.unknowns import has_unknown, is_unknown, unknown
from contrail.code.walk.objects import SOME_TIME, Foreign, Moment

FAILURES: Final = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError, yaml.YAMLError, re.error)
PATH_CLASSES: Final = ("Path", "PurePath", "PosixPath", "PurePosixPath", "ObjectStoragePath")

_TEXT_METHODS: Final = frozenset(
    """capitalize casefold count endswith find isdigit partition removeprefix removesuffix rpartition rsplit split
    splitlines startswith title""".split()  # noqa: SIM905
)
_MOMENT_METHODS: Final = frozenset({"strftime", "isoformat", "date", "replace", "split", "lower", "upper"})
_KEEP_THE_MOMENT: Final = frozenset({"add", "subtract", "astimezone", "in_timezone", "in_tz", "start_of", "end_of"})
_MOMENT_FORMS: Final = {"to_date_string": "%Y-%m-%d", "to_datetime_string": "%Y-%m-%d %H:%M:%S"}
_GIVES_A_TIME: Final = re.compile(
    r"(?:datetime\.datetime|pendulum|pandas\.Timestamp|airflow\.[\w.]*timezone)\.(?:now|utcnow|today|yesterday)"
)
_PARSES_A_TIME: Final = ("strptime", "fromisoformat", "parse")


def _known(function: Callable[..., Any]) -> Callable[..., Any]:
    def of_known_values(*args: Any, **kwargs: Any) -> Any:
        if has_unknown([list(args), kwargs]):
            raise ValueError
        return _with_lists(function(*args, **kwargs))

    return of_known_values


def _with_lists(value: Any) -> Any:
    return list(value) if isinstance(value, tuple) else value


def _limited(items: Any) -> list[Any]:
    found = [_with_lists(item) for item in islice(items, builtins.MOST_ITEMS + 1)]
    if len(found) > builtins.MOST_ITEMS:
        found[-1] = unknown("more", per_run=False)
    return found


def items_of(value: Any) -> list[Any]:
    if not isinstance(value, list | dict):
        raise TypeError
    return list(value)


def _length(value: Any) -> int:
    """An unknown item may stand for any number of them."""
    items = [value] if isinstance(value, str) else items_of(value)
    if any(has_unknown(item) for item in items if isinstance(item, str)):
        raise ValueError
    return len(value)


def _zipped(*lists: Any, **_: Any) -> list[Any]:
    rows = _limited(zip(*map(items_of, lists), strict=False))
    is_open = any(is_unknown(item) and type(item) is str for each in lists for item in each)
    return [*rows, unknown("more", per_run=False)] if is_open else rows


def _folder_of(path: str) -> str:
    if is_unknown(path.rpartition("/")[2]) and "/" not in path:
        raise ValueError
    return os.path.dirname(path.rstrip("/"))


def _normal(path: str) -> str:
    return path if "://" in path or has_unknown(path) else os.path.normpath(path)


def _as_uri(path: str) -> str:
    return path if "://" in path else f"file://{path}"


FUNCTIONS: Final[dict[str, Callable[..., Any]]] = {
    **{name: function for name, function in builtins.FUNCTIONS.items() if name != "open"},
    **{each.__name__: _known(each) for each in (abs, bool, float, int, max, min, sorted)},
    **{f"os.path.{name}": _known(getattr(os.path, name)) for name in ("basename", "split", "splitext", "relpath")},
    **dict.fromkeys(("os.path.abspath", "os.path.normpath", "os.path.realpath"), _normal),
    **dict.fromkeys(("set", "frozenset"), lambda items=[]: list(dict.fromkeys(items_of(items)))),
    **dict.fromkeys(("list", "tuple"), lambda items=[]: items_of(items)),
    **dict.fromkeys(("copy.copy", "copy.deepcopy"), lambda value: getattr(value, "copy", lambda: value)()),
    **dict.fromkeys(
        ("yaml.safe_load", "yaml.load", "yaml.full_load"), lambda text, *_, **__: _known(yaml.safe_load)(text)
    ),
    **dict.fromkeys(("json.load", "json.loads"), _known(json.loads)),
    "collections.OrderedDict": dict,
    "dataclasses.field": lambda **options: options["default"],
    "itertools.chain": lambda *lists: _limited(item for each in lists for item in items_of(each)),
    "itertools.product": lambda *lists: _limited(product(*map(items_of, lists))),
    "len": _length,
    "os.path.dirname": _folder_of,
    "range": lambda *bounds: _limited(range(*bounds)),
    "reversed": lambda items: items_of(items)[::-1],
    "zip": _zipped,
}

_METHODS: Final[dict[tuple[type, str], Callable[..., Any]]] = {
    **{key: method for key, method in builtins.METHODS.items() if key not in ((str, "open"), (dict, "get"))},
    **{(str, name): _known(getattr(str, name)) for name in _TEXT_METHODS},
    (dict, "copy"): dict.copy,
    (list, "copy"): list.copy,
    (list, "index"): _known(list.index),
    (str, "as_uri"): _as_uri,
    (str, "resolve"): _normal,
    (str, "with_suffix"): lambda path, suffix: os.path.splitext(path)[0] + suffix,
    (str, "zfill"): _known(lambda text, width: text.zfill(min(width, 100))),
}
_PATH_ATTRIBUTES: Final[dict[str, Callable[[str], Any]]] = {
    "name": _known(os.path.basename),
    "parent": _folder_of,
    "parents": _known(lambda path: [str(each) for each in PurePosixPath(path).parents]),
    "stem": _known(lambda path: PurePosixPath(path).stem),
    "suffix": _known(lambda path: PurePosixPath(path).suffix),
    "value": lambda member: member,  # of an enumeration of strings
}
_ARITHMETIC: Final[dict[str, Callable[[Any, Any], Any]]] = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mult": operator.mul,
    "FloorDiv": operator.floordiv,
    "Mod": operator.mod,
}


def result_of(call: Foreign) -> Any:
    """`call` is named as in `os.path.join()`."""
    name = call.name.removesuffix("()")
    last_name = name.rpartition(".")[2]
    owner = call.owner.owner
    if isinstance(owner, Moment):
        return _of_moment(owner, last_name, call.args)
    if type(owner) in (str, list, dict) and not is_unknown(owner):
        return _METHODS[type(owner), last_name](owner, *call.args, **call.kwargs)
    if type(owner) is str and last_name in ("replace", "lower", "upper", "strip"):
        return _METHODS[str, last_name](owner, *call.args)
    if last_name in PATH_CLASSES:
        return os.path.join(*call.args)
    if _GIVES_A_TIME.fullmatch(name) or (last_name in _PARSES_A_TIME and isinstance(call.argument(0), Moment)):
        return Moment(SOME_TIME.date() if ".date." in name else SOME_TIME)
    if name == "datetime.date.today":
        return Moment(SOME_TIME.date())
    if name == "str" and isinstance(call.argument(0), Moment):
        return Moment(str(call.args[0].sample))
    return FUNCTIONS[name](*call.args, **call.kwargs)


def _of_moment(moment: Moment, method: str, args: list[Any]) -> Any:
    if method in _KEEP_THE_MOMENT or (method == "replace" and not args):
        return moment
    if method in _MOMENT_FORMS:
        return Moment(moment.sample.strftime(_MOMENT_FORMS[method]))
    if method not in _MOMENT_METHODS or has_unknown(args):
        raise ValueError
    result = getattr(moment.sample, method)(*args)
    return [Moment(part) for part in result] if isinstance(result, list) else Moment(result)


def attribute_of(owner: Any, name: str) -> Any:
    if isinstance(owner, Moment) and name in ("year", "month", "day", "hour"):
        return Moment(getattr(owner.sample, name))
    if isinstance(owner, Foreign) and name == "value" and "TriggerRule." in owner.name:
        return owner.last_name.lower()
    if type(owner) is not str or is_unknown(owner):
        raise TypeError
    return _PATH_ATTRIBUTES[name](owner)


def operated(kind: str, left: Any, right: Any) -> Any:
    """Of small numbers, and of a time and a span."""
    if isinstance(left, Moment) and not isinstance(left.sample, str | int) and kind in ("Add", "Sub"):
        return left
    if type(left) is not int or type(right) is not int or max(abs(left), abs(right)) > 10**18:
        raise TypeError
    return _ARITHMETIC[kind](left, right)
