"""The values that this process's errors may quote, also where its task fails before or without a recording."""

from typing import Any

from contrail.delivery import scrub
from contrail.privacy import raised

values: set[str] = set()


def add_error(error: BaseException) -> None:
    values.update(raised.values_in(error))
    if isinstance(error, SystemExit) and isinstance(error.code, str):  # no `raise` tells its words from its values
        values.add(error.code)


def add_parameters(task: Any) -> None:
    given = getattr(task, "params", None) or {}
    values.update(scrub.leaves(given.dump() if hasattr(given, "dump") else dict(given)))
