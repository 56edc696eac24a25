"""Settings that Airflow runs on without, so that a mistake in one shows only in some log."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Final

from contrail.delivery import scrub
from contrail.doctor.results import Result, Status, cause
from contrail.support import settings
from contrail.support.errors import ContrailError

_SETTINGS: Final[list[tuple[Callable[[], object], Status, str]]] = [
    (partial(settings.switch, "spark_listener"), "problem", "Spark's jobs get no listener"),
    (partial(settings.switch, "containers"), "problem", "containers are not watched"),
    (partial(settings.switch, "ui"), "warning", "Airflow has no Lineage page"),
    (scrub.revealed, "warning", "events reveal nothing"),
]


def mistyped_settings() -> Iterator[Result]:
    for read, status, loss in _SETTINGS:
        try:
            read()
        except ContrailError as error:
            yield Result(status, f"{cause(error)}, so {loss}.", "Correct it, and restart Airflow.")
