"""Fill in a Jinja template as far as constants go, and leave holes for the rest. No line moves."""

import re
from collections.abc import Callable, Mapping
from typing import Any, Final

from contrail.code.unknowns import is_unknown, shown, unknown, varies

_MOST_INCLUDES: Final = 50
_EXPRESSION: Final = re.compile(r"\{\{[-+]?(?=\s*[A-Za-z_('\"])((?:[^{}]|\{[^{}]{0,200}\}){1,2000}?)-?\}\}")
_INCLUDE: Final = re.compile(r"\{%[-+]?\s*include\s+('[^'\n]+'|\"[^\"\n]+\"|[\w.]+)[^%]{0,100}%\}")
_LOCAL: Final = re.compile(r"\{%[-+]?\s*(?:set\s+(\w+)\s*=|for\s+([\w, ]{1,100}?)\s+in\b)([^%]{0,2000}?)-?%\}")
_PATH: Final = re.compile(r"\w+(?:\.\w+|\[['\"]\w+['\"]\])*")
_QUOTED: Final = re.compile(r"(['\"])([^'\"]*)\1")
_DBT_TABLE: Final = re.compile(r"(ref|source)\(\s*(?:['\"]\w+['\"]\s*,?\s*){1,2}\)")
_RUN_CONTEXT: Final = re.compile(
    r"\b(?:ds|ts|ti|(?:ds|ts|data_interval|prev|next|triggering|inlet)_\w+|dag_run|task_instance|run_id|params|var"
    r"|macros|logical_date|execution_date|map_index)\b(?!\()"
)
_SETTLED: Final = re.compile(r"(?:this|target|conf|conn|dag|task)\b|(?:var|env_var)\(")
_SQL_COMMENT: Final = re.compile(r"^[ \t]*--.*$|\s--\s[^'\n]*$", re.MULTILINE)


def render(text: str, constants: Mapping[str, Any], include: Callable[[str], str | None]) -> str:
    """`constants` has the names that the DAG settles, such as `params`. `include` gives another template's text."""
    if "{" not in text:
        return text
    text = _with_includes(text, constants, include)
    names = dict(constants)
    for local in _LOCAL.finditer(text):
        expression = local[3].strip()
        for name in re.findall(r"\w+", local[1] or local[2]):
            is_known = local[1] and (value := _constant(expression, names)) is not None
            names[name] = value if is_known else unknown(name, per_run=_varies(expression, names))
    return _EXPRESSION.sub(lambda found: _filled(found[1].strip(), names) + "\n" * found[0].count("\n"), text)


def sole_include(text: str, constants: Mapping[str, Any]) -> str | None:
    """The name of the file that is all of a template."""
    found = _INCLUDE.fullmatch(text.strip())
    return name if found and isinstance(name := _constant(found[1], constants), str) else None


def _with_includes(text: str, constants: Mapping[str, Any], include: Callable[[str], str | None]) -> str:
    for _ in range(_MOST_INCLUDES):
        if not (found := _INCLUDE.search(text)):
            break
        included = include(name) if isinstance(name := _constant(found[1], constants), str) else None
        inner = (
            unknown(found[1], per_run=False) if included is None else _SQL_COMMENT.sub("", included).replace("\n", " ")
        )
        text = text[: found.start()] + inner + text[found.end() :]
    return text


def _filled(expression: str, names: Mapping[str, Any]) -> str:
    value = _constant(expression, names)
    if value is not None and not isinstance(value, list | dict):
        return str(value).replace("\n", " ")
    if expression.startswith("config("):
        return ""
    if found := _DBT_TABLE.fullmatch(expression):
        parts = [part for _, part in _QUOTED.findall(expression)]
        return ".".join(parts if found[1] == "source" else parts[-1:])
    first = re.split(r"\W", expression)[0]
    is_given = (first in names and first != "params") or _SETTLED.match(expression)
    # A macro call may give any SQL, but the same each time unless it is handed something of the run.
    is_macro = expression.startswith(f"{first}(") or re.match(r"\w+\.\w+\(", expression)
    is_settled = (is_given or is_macro or value is not None) and not _varies(expression, names)
    return unknown(shown(expression), per_run=not is_settled)


def _varies(expression: str, names: Mapping[str, Any]) -> bool:
    code = _QUOTED.sub("", expression)
    if (paths := _PATH.findall(code)) and (value := _constant(paths[0], names)) is not None:
        return varies(value) or _RUN_CONTEXT.search(code.replace(paths[0], "", 1)) is not None
    return _RUN_CONTEXT.search(code) is not None or any(varies(names.get(name)) for name in re.findall(r"\w+", code))


def _constant(expression: str, names: Mapping[str, Any]) -> Any:
    if quoted := _QUOTED.fullmatch(expression):
        return quoted[2]
    value: Any = names if _PATH.fullmatch(expression) else None
    for key in re.findall(r"\w+", expression):
        if is_unknown(value):
            return unknown(expression, per_run=varies(value))
        value = value.get(key, next(filter(is_unknown, value), None)) if isinstance(value, dict) else None
    return value
