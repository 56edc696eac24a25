"""Airflow's XCom rows, as the upkeep commands see them."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple, Protocol

from contrail.xcom.locations import Origin

ACTIVE_RUN_STATES = ("queued", "running")
ACTIVE_TASK_STATES = ("queued", "running", "restarting", "deferred", "up_for_reschedule")

Run = tuple[str, str]
"""A DAG's id and a run's."""


@dataclass(frozen=True)
class Row:
    origin: Origin
    map_index: int
    key: str
    stored: Any
    written: datetime
    handle: Any = field(default=None, compare=False, repr=False)  # how its source finds it again

    def __str__(self) -> str:
        index = f"[{self.map_index}]" if self.map_index >= 0 else ""
        return f"{self.origin.dag_id} {self.origin.run_id} {self.origin.task_id}{index} {self.key}"


class Identity(NamedTuple):
    """Who is asking. `owner` is the mark on this deployment's objects, and `database` a hash of its address."""

    owner: str | None
    database: str | None


@dataclass
class RowSnapshot:
    """Active runs are read before rows: a run that has ended by then has written all of its rows."""

    active: set[Run]
    rows: Iterable[Row]
    covered: set[Run] | None = None  # the runs whose rows are all listed; None for every run
    last_activity: datetime | None = None  # the latest time that the database has recorded


class RowSource(Protocol):
    def identity(self) -> Identity: ...

    def snapshot(self, runs: set[Run]) -> RowSnapshot:
        """At least the rows of these runs. Raises an error sooner than leave one out."""


class RowTable(RowSource, Protocol):
    def rows(self, dag_id: str | None = None) -> Iterable[Row]: ...

    def active_runs(self) -> set[Run]: ...

    def replace(self, row: Row, stored: Any) -> bool:
        """Commit the row's new content, unless it has been changed or deleted since it was read."""
