"""Identify a task's code without sending it."""

import functools
import inspect
import json
from typing import Any

from contrail.capture import source
from contrail.model.facets import Json


def describe(task: Any) -> Json:
    """The hash covers the operator, its callable and its templates as they are written, so not a run's values."""
    # SQL is left to the sql facet, whose fingerprint ignores literals.
    templates = {name: template for name, template in written_templates(task).items() if name != "sql"}
    settings = json.dumps([task.task_type, templates], skipkeys=True, default=lambda value: type(value).__name__)
    return source.code_facet(function_of(getattr(task, "python_callable", None)), settings)


def written_templates(task: Any) -> dict[str, Any]:
    written = task.dag.task_dict.get(task.task_id, task)
    arguments = getattr(written, "partial_kwargs", None) or vars(written)
    return {name: arguments.get(name) for name in task.template_fields}


def function_of(called: Any) -> Any:
    """The code of a callable object is its `__call__`, and that of a class its `__init__`."""
    while isinstance(called := inspect.unwrap(called), functools.partial):
        called = called.func
    if inspect.isclass(called):
        return called.__init__
    return type(called).__call__ if callable(called) and not inspect.isroutine(called) else called
