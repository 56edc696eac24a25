"""Fill in a Jinja template as far as constants go, and mark the rest as unknown. No line moves."""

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
        set_name, loop_names, expression = local[1], local[2], local[3].strip()
        for name in re.findall(r"\w+", set_name or loop_names):
            value = _constant(expression, names) if set_name else None
            if value is None:
                value = unknown(name, per_run=_varies(expression, names))
            names[name] = value
    return _EXPRESSION.sub(lambda found: _filled(found[1].strip(), names) + "\n" * found[0].count("\n"), text)


def sole_include(text: str, constants: Mapping[str, Any]) -> str | None:
    """The name of the file that is all of a template."""
    found = _INCLUDE.fullmatch(text.strip())
    return _included_name(found, constants) if found else None


def _included_name(include_tag: re.Match[str], constants: Mapping[str, Any]) -> str | None:
    name = _constant(include_tag[1], constants)
    return name if isinstance(name, str) else None


def _with_includes(text: str, constants: Mapping[str, Any], include: Callable[[str], str | None]) -> str:
    for _ in range(_MOST_INCLUDES):
        found = _INCLUDE.search(text)
        if not found:
            break
        name = _included_name(found, constants)
        included = None if name is None else include(name)
        if included is None:
            inner = unknown(found[1], per_run=False)
        else:
            # On one line, so that no later line moves. A comment would then swallow the rest.
            inner = _SQL_COMMENT.sub("", included).replace("\n", " ")
        text = text[: found.start()] + inner + text[found.end() :]
    return text


def _filled(expression: str, names: Mapping[str, Any]) -> str:
    value = _constant(expression, names)
    if value is not None and not isinstance(value, list | dict):
        return str(value).replace("\n", " ")
    if expression.startswith("config("):
        return ""
    dbt_table = _DBT_TABLE.fullmatch(expression)
    if dbt_table:
        parts = [part for _, part in _QUOTED.findall(expression)]
        return ".".join(parts if dbt_table[1] == "source" else parts[-1:])
    first = re.split(r"\W", expression)[0]
    is_given = (first in names and first != "params") or _SETTLED.match(expression)
    # A macro call may give any SQL, but the same each time unless it is handed something of the run.
    is_macro = expression.startswith(f"{first}(") or re.match(r"\w+\.\w+\(", expression)
    is_settled = (is_given or is_macro or value is not None) and not _varies(expression, names)
    return unknown(shown(expression), per_run=not is_settled)


def _varies(expression: str, names: Mapping[str, Any]) -> bool:
    code = _QUOTED.sub("", expression)
    paths = _PATH.findall(code)
    value = _constant(paths[0], names) if paths else None
    if value is not None:
        return varies(value) or _RUN_CONTEXT.search(code.replace(paths[0], "", 1)) is not None
    return _RUN_CONTEXT.search(code) is not None or any(varies(names.get(name)) for name in re.findall(r"\w+", code))


def _constant(expression: str, names: Mapping[str, Any]) -> Any:
    quoted = _QUOTED.fullmatch(expression)
    if quoted:
        return quoted[2]
    if not _PATH.fullmatch(expression):
        return None
    value: Any = names
    for key in re.findall(r"\w+", expression):
        if is_unknown(value):
            return unknown(expression, per_run=varies(value))
        if not isinstance(value, dict):
            return None
        spread = next(filter(is_unknown, value), None)  # A mapping that was spread into this one may have the key.
        value = value.get(key, spread)
    return value
