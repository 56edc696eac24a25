"""The functions and methods with which DAGs build SQL, settings and paths. A path is a string here."""

import os
import re
import string
import textwrap
from collections.abc import Callable
from typing import Any, Final

from contrail.code.unknowns import UNKNOWN_PART, is_unknown
from contrail.shell.programs import SPARK_LISTENER

LONGEST_TEXT: Final = 20_000_000
_MOST_NUMBERS: Final = 1000
_PERCENT_FIELD: Final = re.compile(r"%(?:\((\w+)\))?[-#0 +]*\d*(?:\.\d+)?([a-z%])")


def joined(parts: list[Any], separator: str = "") -> str:
    if any(isinstance(part, list | dict) for part in parts):
        raise TypeError
    pieces = [str(part) for part in parts]
    if sum(map(len, pieces)) + len(separator) * len(pieces) > LONGEST_TEXT:
        raise ValueError
    return separator.join(pieces)


def percent_formatted(template: str, given: Any) -> str:
    values = list(given) if isinstance(given, list) else [given]
    parts, copied = [], 0
    for field in _PERCENT_FIELD.finditer(template):
        value = (
            "%" if field[2] == "%" else given if is_unknown(given) else given[field[1]] if field[1] else values.pop(0)
        )
        parts += [template[copied : field.start()], value]
        copied = field.end()
    return joined([*parts, template[copied:]])


def _formatted(template: str, /, *args: Any, **kwargs: Any) -> str:
    parts, position = [], 0
    for literal, field, _, _ in string.Formatter().parse(template):
        parts.append(literal)
        if field == "":
            parts.append(args[position])
            position += 1
        elif field is not None:
            name = re.split(r"[.\[]", field)[0]
            # Keywords that were spread from an unknown mapping have a hole for their name.
            value = args[int(name)] if name.isdigit() else kwargs.get(name, next(filter(is_unknown, kwargs), None))
            if value is None or (name != field and not is_unknown(value)):
                raise KeyError(name)
            parts.append(value)
    return joined(parts)


def _change_known_parts(change: Callable[[str], str], text: str) -> str:
    holes = [found[0] for found in UNKNOWN_PART.finditer(text)]
    known = UNKNOWN_PART.split(text)[:: UNKNOWN_PART.groups + 1]
    return joined([part for pair in zip(map(change, known), [*holes, ""], strict=True) for part in pair])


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


FUNCTIONS: Final[dict[str, Callable[..., Any]]] = {
    "contrail.airflow.spark_conf": lambda *_, **__: {"spark.extraListeners": SPARK_LISTENER},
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
