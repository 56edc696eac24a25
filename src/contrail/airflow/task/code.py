"""Identify a task's code without sending it."""

import functools
import inspect
import linecache
import os
import re
from collections.abc import Iterator
from typing import Any

from contrail.capture.fingerprint.texts import sql_outline
from contrail.capture.source import Fingerprint
from contrail.model.facets import Json

_NAMING_ATTRIBUTES = ("uri", "url", "namespace", "cluster", "database", "schema", "name")
_FILE_NAME = re.compile(r"[\w./-]+\.\w+")


def describe(task: Any) -> Fingerprint:
    """It covers the operator, its callable and its arguments as they are written, so not a run's values."""
    fingerprint = Fingerprint(task.dag.fileloc, _template_files(task))
    fingerprint.add_name(task.task_type)
    called = getattr(task, "python_callable", None)
    fingerprint.place = _place_of(called)
    fingerprint.add_value("python_callable", called)

    written = _written_arguments(task)
    names = set(task.template_fields)
    operator_class = getattr(task, "operator_class", None)
    for own_class in fingerprint.add_class(operator_class if inspect.isclass(operator_class) else type(task)):
        names.update(_parameters_of(own_class))
    for name in sorted(names):
        fingerprint.add_value(name, _argument(name, written.get(name)))

    sides = {side: written.get(side) or () for side in ("inlets", "outlets")}
    fingerprint.declare({side: [_name_of(item) for item in items] for side, items in sides.items()})
    return fingerprint


def written_templates(task: Any) -> dict[str, Any]:
    arguments = _written_arguments(task)
    return {name: arguments.get(name) for name in task.template_fields}


def _written_arguments(task: Any) -> dict[str, Any]:
    written = task.dag.task_dict.get(task.task_id, task)
    arguments: dict[str, Any] = getattr(written, "partial_kwargs", None) or vars(written)
    return arguments


def _argument(name: str, value: Any) -> object:
    if isinstance(value, list | tuple):
        return [_argument(name, each) for each in value]
    if isinstance(value, dict):
        return {key: _argument(name, each) for key, each in value.items()}
    if isinstance(value, str):
        return sql_outline(value) if name == "sql" else value
    if type(value).__name__ == "PlainXComArg":
        return value.operator.task_id
    return value


def _parameters_of(operator_class: type) -> tuple[str, ...]:
    initialiser = inspect.unwrap(vars(operator_class).get("__init__", object.__init__))
    code = getattr(initialiser, "__code__", None)
    return code.co_varnames[1 : code.co_argcount + code.co_kwonlyargcount] if code else ()


def _name_of(item: object) -> object:
    """Of an inlet or an outlet, whichever class it has."""
    if isinstance(item, os.PathLike):
        return os.fspath(item)
    if isinstance(item, str | dict):
        return item
    return [getattr(item, name, None) for name in _NAMING_ATTRIBUTES]


def _template_files(task: Any) -> Iterator[str]:
    """Airflow has put their content in the place of their names, which only the DAG file still has."""
    suffixes = tuple(task.template_ext)
    if not suffixes:
        return
    folders = [os.path.dirname(task.dag.fileloc), *(task.dag.template_searchpath or ())]
    for name in _FILE_NAME.findall("".join(linecache.getlines(task.dag.fileloc))):
        if name.endswith(suffixes):
            yield from (os.path.join(folder, name) for folder in folders)


def _place_of(called: Any) -> Json:
    code = getattr(inspect.unwrap(function_of(called)), "__code__", None)
    return {"file": code.co_filename, "line": code.co_firstlineno} if code else {}


def function_of(called: Any) -> Any:
    """The code of a callable object is its `__call__`, and that of a class its `__init__`."""
    called = inspect.unwrap(called)
    while isinstance(called, functools.partial):
        called = inspect.unwrap(called.func)
    if inspect.isclass(called):
        return called.__init__
    if callable(called) and not inspect.isroutine(called):
        return type(called).__call__
    return called
