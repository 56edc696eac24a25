"""The class that `[core] xcom_backend` names."""

import contextvars
import logging
from types import SimpleNamespace
from typing import Any

from contrail.airflow.xcom import compat
from contrail.airflow.xcom.compat import BaseXCom
from contrail.airflow.xcom.host import configured_xcoms
from contrail.xcom.errors import XComError
from contrail.xcom.locations import Origin

log = logging.getLogger(__name__)

# Airflow 3 does not tell `purge` whose XCom it is purging.
_deleting: contextvars.ContextVar[Origin | None] = contextvars.ContextVar("deleting", default=None)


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
        stored = compat.from_row(result.value)
        if isinstance(stored, bytes):
            # Pickled by Airflow 2, which reads it only while `enable_xcom_pickling` is on.
            return BaseXCom.deserialize_value(result)
        return configured_xcoms().pull(stored)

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
        except XComError as error:
            # Airflow purges before each try, so failing here would keep the task from ever running again.
            log.warning("An old XCom object is left for `contrail xcom gc`: %s", error)

    if not compat.IS_AIRFLOW_2:

        @classmethod
        def delete(cls, key: str, task_id: str, dag_id: str, run_id: str, map_index: int | None = None) -> None:
            token = _deleting.set(Origin(dag_id, run_id, task_id))
            try:
                super().delete(key, task_id, dag_id, run_id, map_index)
            finally:
                _deleting.reset(token)

        @classmethod
        def get_all(
            cls, *, key: str, dag_id: str, task_id: str, run_id: str, include_prior_dates: bool = False
        ) -> list[Any] | None:
            ids = {"dag_id": dag_id, "run_id": run_id, "task_id": task_id}
            rows = compat.stored_sequence(key=key, include_prior_dates=include_prior_dates, **ids)
            if cls.deserialize_value is not XComBackend.deserialize_value:  # a subclass has its own
                return [cls.deserialize_value(SimpleNamespace(value=stored)) for stored in rows] or None
            return configured_xcoms().pull_many(rows) or None
