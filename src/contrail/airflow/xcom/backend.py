"""The class that `[core] xcom_backend` names."""

import contextlib
import contextvars
import itertools
import logging
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

from contrail.airflow.compat import xcom as compat
from contrail.airflow.compat.xcom import BaseXCom
from contrail.airflow.xcom.installed import configured_xcoms
from contrail.support.errors import ContrailError
from contrail.xcom.batching import batches
from contrail.xcom.locations import Origin

log = logging.getLogger(__name__)

# Airflow 3 does not tell `purge` whose XCom it is purging.
_deleting: contextvars.ContextVar[Origin | None] = contextvars.ContextVar("deleting", default=None)
# Set while Airflow fetches several rows for us to decode together.
_wants_rows = contextvars.ContextVar("wants_rows", default=False)

_PAGE = 250
_SMALL_ROW = 2**17


class XComBackend(BaseXCom):  # type: ignore[misc]
    """Returns exactly what was pushed, and keeps large values in object storage."""

    @staticmethod
    def serialize_value(
        value: Any,
        *,
        key: str | None = None,
        task_id: str | None = None,
        dag_id: str | None = None,
        run_id: str | None = None,
        map_index: int | None = None,
    ) -> Any:
        xcoms = configured_xcoms()
        origin = Origin(dag_id or "NO_DAG_ID", run_id or "NO_RUN_ID", task_id or "NO_TASK_ID")
        keep_readable = key is not None and (xcoms.must_stay_readable(key) or key in compat.link_keys())
        return compat.to_row(xcoms.push(value, origin, keep_readable=keep_readable))

    @staticmethod
    def deserialize_value(result: Any) -> Any:
        if _wants_rows.get():
            return result.value
        stored = compat.from_row(result.value)
        if isinstance(stored, bytes):
            # Pickled by Airflow 2, which reads it only while `enable_xcom_pickling` is on.
            return BaseXCom.deserialize_value(result)
        return configured_xcoms().pull(stored)

    @staticmethod
    def deserialize_many(rows: list[Any]) -> list[Any]:
        return configured_xcoms().pull_many(rows)

    @classmethod
    def store_value(cls, coordinate: Any, key: str, value: Any) -> Any:
        """Airflow 3.4's hook. Each object has a name of its own, so a loop's iterations cannot collide."""
        ids = {"dag_id": coordinate.dag_id, "run_id": coordinate.run_id, "task_id": coordinate.task_id}
        return cls.serialize_value(value=value, key=key, map_index=coordinate.region_index, **ids)

    @classmethod
    def load_value(cls, stored: Any) -> Any:
        return cls.deserialize_value(SimpleNamespace(value=stored))

    @classmethod
    def purge(cls, xcom: Any, session: Any = None) -> None:
        has_ids = all(hasattr(xcom, name) for name in Origin._fields)
        origin = Origin(xcom.dag_id, xcom.run_id, xcom.task_id) if has_ids else _deleting.get()
        try:
            configured_xcoms().purge(compat.row_of_purged(xcom, session), origin)
        except ContrailError as error:
            # Airflow purges before each try, so failing here would keep the task from ever running again.
            log.warning("An old XCom object is left for `contrail xcom gc`: %s", error)

    if not compat.IS_AIRFLOW_2:

        @classmethod
        def delete(cls, key: str, task_id: str, dag_id: str, run_id: str, map_index: int | None = None) -> None:
            with _setting(_deleting, Origin(dag_id, run_id, task_id)):
                super().delete(key, task_id, dag_id, run_id, map_index)

        @classmethod
        def get_all(cls, **coordinates: Any) -> Any:
            if cls is not XComBackend:  # a subclass may have a `deserialize_value` of its own
                return super().get_all(**coordinates)
            with _setting(_wants_rows, True):
                rows = super().get_all(**coordinates)
            return rows and cls.deserialize_many(rows)


def _iterate_in_pages(results: Any, backend: Any) -> Iterator[Any] | None:
    """Airflow asks its API server, and then the storage, for each of a mapped task's results in turn."""

    def iterate() -> Iterator[Any]:
        for start in itertools.count(0, _PAGE):
            with _setting(_wants_rows, True):
                rows = results[start : start + _PAGE]
            for batch in batches(rows):
                yield from XComBackend.deserialize_many(batch)
            if len(rows) < _PAGE:
                return

    config = configured_xcoms().config
    # A page of rows is in memory at once, which is safe only where large values are offloaded.
    has_small_rows = config.path and config.threshold <= _SMALL_ROW
    return iterate() if backend is XComBackend and has_small_rows else None


@contextlib.contextmanager
def _setting(variable: contextvars.ContextVar[Any], value: Any) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


if not compat.IS_AIRFLOW_2:
    compat.replace_lazy_iteration(_iterate_in_pages)
