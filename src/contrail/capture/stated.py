"""Lineage that is stated by hand, for what capture cannot see."""

import os
from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Table:
    """A database table, as a task's inlet or outlet or as an argument of `track`.

    `conn_id` names the Airflow connection that reaches it. Outside Airflow, give its OpenLineage `namespace`
    instead, such as `postgres://db:5432`. A missing `database` is the connection's own.
    """

    name: str
    schema: str | None = None
    database: str | None = None
    conn_id: str | None = None
    namespace: str | None = None

    @property
    def qualified_name(self) -> str:
        return ".".join(part for part in (self.database, self.schema, self.name) if part)


def track(*, inputs: Iterable[object] | object = (), outputs: Iterable[object] | object = ()) -> None:
    """Add datasets to the lineage of the running task. Where nothing is being recorded, this does nothing.

    Each is a path or a URL, a `Table`, an Airflow Asset or an OpenLineage dataset.
    """
    from contrail.capture import recorder

    if ledger := recorder.active():
        with recorder.guarded("contrail.track"):
            for item in _each(inputs):
                ledger.declare("inputs", item)
            for item in _each(outputs):
                ledger.declare("outputs", item)


def _each(items: object) -> Iterable[object]:
    return items if isinstance(items, Iterable) and not isinstance(items, str | os.PathLike | dict) else [items]
