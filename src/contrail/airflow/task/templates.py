"""Render the templates in an inlet or an outlet, which Airflow 3 leaves as they are written."""

import copy
from typing import Any

_NAMING_FIELDS = ("namespace", "conn_id", "cluster", "database", "schema", "name", "url")


def has_template(item: Any) -> bool:
    return bool(_templates_of(item))


def rendered(item: Any, task_instance: Any) -> Any:
    """A copy, since the task's own object is Airflow's."""
    context = task_instance.get_template_context()
    result = copy.copy(item)
    for field, template in _templates_of(item).items():
        # In brackets, it is neither taken for a file's name nor turned into a number.
        text = task_instance.task.render_template(f"<{template}>", context)
        object.__setattr__(result, field, text[1:-1])  # the class may be frozen
    return result


def _templates_of(item: Any) -> dict[str, str]:
    # An Asset's name is only its label, and Airflow looks it up as it is written.
    fields = ("uri",) if hasattr(item, "uri") else _NAMING_FIELDS
    texts = {field: getattr(item, field, None) for field in fields}
    return {field: text for field, text in texts.items() if isinstance(text, str) and ("{{" in text or "{%" in text)}
