"""The values that this process's errors may quote, also where its task fails before or without a recording."""

from typing import Any

from contrail.airflow.task import task_run
from contrail.delivery import scrub
from contrail.privacy import raised


def add_error(error: BaseException) -> None:
    task_run.current.concealed.update(raised.values_in(error))
    if isinstance(error, SystemExit) and isinstance(error.code, str):  # no `raise` tells its words from its values
        task_run.current.concealed.add(error.code)


def add_parameters(task: Any) -> None:
    given = getattr(task, "params", None) or {}
    task_run.current.concealed.update(scrub.leaves(given.dump() if hasattr(given, "dump") else dict(given)))
