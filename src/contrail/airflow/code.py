"""Identify a task's code without sending it."""

import json
from typing import Any

from contrail.capture import source
from contrail.model.facets import Json


def describe(task: Any) -> Json:
    """The hash covers the operator, its callable and its templates as they are written, so not a run's values."""
    written = task.dag.task_dict.get(task.task_id, task)
    arguments = getattr(written, "partial_kwargs", None) or vars(written)
    # SQL is left to the sql facet, whose fingerprint ignores literals.
    templates = {name: arguments.get(name) for name in task.template_fields if name != "sql"}
    settings = json.dumps([task.task_type, templates], skipkeys=True, default=lambda value: type(value).__name__)
    return source.code_facet(getattr(task, "python_callable", None), settings)
