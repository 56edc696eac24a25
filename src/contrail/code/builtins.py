"""The functions and methods with which DAGs build SQL, settings and paths. A path is a string here."""

import ast
import os
import re
import string
import textwrap
from collections.abc import Callable
from typing import Any, Final

from contrail.code.unknowns import UNKNOWN_PART, has_unknown, is_unknown
from contrail.shell.programs import SPARK_LISTENER

LONGEST_TEXT: Final = 20_000_000
MOST_ITEMS: Final = 10_000
_MOST_NUMBERS: Final = 1000
_PERCENT_FIELD: Final = re.compile(r"%(?:\((\w+)\))?([-#0 +]*\d{0,3}(?:\.\d{1,3})?[a-z%])")
_LARGE_NUMBER: Final = re.compile(r"\d{4}")


def joined(parts: list[Any], separator: str = "") -> str:
    if any(isinstance(part, list | dict) for part in parts):
        raise TypeError
    pieces = [str(part) for part in parts]
    if sum(map(len, pieces)) + len(separator) * len(pieces) > LONGEST_TEXT:
        raise ValueError
    return separator.join(pieces)


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _as_mapping(value: Any) -> dict[Any, Any]:
    """An unknown mapping becomes an unknown key."""
    return value if isinstance(value, dict) else {value: None}


def operated(operator: ast.operator, left: Any, right: Any) -> Any:
    """The result of `+`, `/`, `%` or `|`, or None where it cannot be worked out."""
    kinds = {str if isinstance(each, str) else type(each) for each in (left, right)}
    if isinstance(operator, ast.Add) and list in kinds:
        return (as_list(left) + as_list(right))[:MOST_ITEMS]
    if isinstance(operator, ast.Add) and kinds == {str}:
        return joined([left, right])
    if isinstance(operator, ast.Div) and kinds == {str}:
        return os.path.join(left, right)
    if isinstance(operator, ast.Mod) and isinstance(left, str) and not is_unknown(left):
        return _percent_formatted(left, right)
    if isinstance(operator, ast.BitOr) and dict in kinds:
        return _as_mapping(left) | _as_mapping(right)
    return None


def _percent_formatted(template: str, given: Any) -> str:
    positional = list(as_list(given))
    parts: list[Any] = []
    copied_to = 0
    for field in _PERCENT_FIELD.finditer(template):
        name, conversion = field.groups()
        parts.append(template[copied_to : field.start()])
        copied_to = field.end()
        if conversion == "%":
            parts.append("%")
        elif is_unknown(given):
            parts.append(given)
        elif name:
            parts.append(_converted(given[name], conversion))
        else:
            parts.append(_converted(positional.pop(0), conversion))
    return joined([*parts, template[copied_to:]])


def _converted(value: Any, conversion: str) -> Any:
    if type(value) in (int, float):
        return f"%{conversion}" % value
    return value


def with_format(value: Any, spec: str | None) -> Any:
    """
    >>> with_format(7, "02d")
    '07'
    """
    if not spec or has_unknown(value) or isinstance(value, list | dict):
        return value
    if _LARGE_NUMBER.search(spec):
        raise ValueError
    return format(value, spec)


def _formatted(template: str, /, *args: Any, **kwargs: Any) -> str:
    parts = []
    position = 0
    for literal, field, spec, _ in string.Formatter().parse(template):
        parts.append(literal)
        if field == "":
            parts.append(with_format(args[position], spec))
            position += 1
        elif field is not None:
            parts.append(with_format(_named_field(field, args, kwargs), spec))
    return joined(parts)


def _named_field(field: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    name = re.split(r"[.\[]", field)[0]
    # Keywords that were spread from an unknown mapping have an unknown name.
    spread = next(filter(is_unknown, kwargs), None)
    value = args[int(name)] if name.isdigit() else kwargs.get(name, spread)
    if value is None or (name != field and not is_unknown(value)):
        raise KeyError(name)
    return value


def _change_known_parts(change: Callable[[str], str], text: str) -> str:
    parts = []
    copied_to = 0
    for found in UNKNOWN_PART.finditer(text):
        parts += [change(text[copied_to : found.start()]), found[0]]
        copied_to = found.end()
    return joined([*parts, change(text[copied_to:])])


def _replaced(text: str, old: str, new: str) -> str:
    return _change_known_parts(lambda known: joined(known.split(old), new), text)


def _same(value: Any, *_: Any, **__: Any) -> Any:
    return value


def _items(value: Any) -> list[Any]:
    if not isinstance(value, list | dict):
        raise TypeError
    return list(value)


def _numbers(*bounds: int) -> list[int]:
    return list(range(*bounds)[:_MOST_NUMBERS])


_PARAMS: Final = ("airflow.sdk.Param", "airflow.models.Param", "airflow.models.param.Param")
FUNCTIONS: Final[dict[str, Callable[..., Any]]] = {
    "contrail.airflow.spark_conf": lambda *_, **__: {"spark.extraListeners": SPARK_LISTENER},
    **dict.fromkeys(_PARAMS, lambda default, *_, **__: default),
    "dict": dict,
    "enumerate": lambda items, start=0: [list(pair) for pair in enumerate(_items(items), start)],
    "os.path.dirname": os.path.dirname,
    "os.path.join": os.path.join,
    "pathlib.Path": os.path.join,
    "range": _numbers,
    "str": lambda value: joined([value]),
    "textwrap.dedent": textwrap.dedent,
    "typing.cast": lambda _, value: value,
    "zip": lambda *lists, **_: [list(row) for row in zip(*map(_items, lists), strict=False)],
    **dict.fromkeys(("list", "set", "sorted", "tuple"), _items),
    **dict.fromkeys(("copy.copy", "copy.deepcopy", "inspect.cleandoc", "open", "os.fspath"), _same),
    **dict.fromkeys(("os.path.abspath", "os.path.normpath", "os.path.realpath"), _same),
    **dict.fromkeys(("sqlalchemy.text", "sqlalchemy.sql.text", "sqlalchemy.sql.expression.text"), _same),
    **{f"{driver}.sql.SQL": _same for driver in ("psycopg", "psycopg2")},
    **{f"{driver}.sql.Identifier": lambda *parts: joined(list(parts), ".") for driver in ("psycopg", "psycopg2")},
}

METHODS: Final[dict[tuple[type, str], Callable[..., Any]]] = {
    (dict, "copy"): _same,
    (dict, "get"): dict.get,
    (dict, "items"): lambda mapping: [list(pair) for pair in mapping.items()],
    (dict, "keys"): list,
    (dict, "values"): lambda mapping: list(mapping.values()),
    (str, "format"): _formatted,
    (str, "join"): lambda separator, parts: joined(_items(parts), separator),
    (str, "joinpath"): os.path.join,
    (str, "lower"): lambda text: _change_known_parts(str.lower, text),
    (str, "replace"): _replaced,
    (str, "split"): lambda text, separator: text.split(separator),
    (str, "upper"): lambda text: _change_known_parts(str.upper, text),
    (str, "with_name"): lambda path, name: os.path.join(os.path.dirname(path), name),
    **{(str, name): getattr(str, name) for name in ("lstrip", "rstrip", "strip")},
    **{(str, name): _same for name in ("absolute", "as_posix", "bindparams", "open", "resolve")},
}
