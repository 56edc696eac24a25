"""A ready-made DAG that runs `contrail xcom gc`."""

import contextlib
from collections.abc import Iterator
from datetime import datetime, timedelta, timezone
from typing import Any

from contrail.airflow.compat import xcom
from contrail.airflow.xcom.installed import configured_xcoms
from contrail.xcom.collect import DEFAULT_MIN_AGE, collect
from contrail.xcom.errors import XComError
from contrail.xcom.rows import RowSource


def cleanup_dag(
    dag_id: str = "contrail_xcom_cleanup",
    *,
    conn_id: str = "airflow_api",
    delete: bool = False,
    adopt: bool = False,
    min_age: timedelta = DEFAULT_MIN_AGE,
    **dag_options: Any,
) -> Any:
    """A daily DAG, which only reports unless `delete` is set. `dag_options` are passed to `DAG`.

    A task of Airflow 3 cannot reach the database, so it lists XComs through the API server that `conn_id` names.
    """
    dag_class, task = xcom.dag_and_task()
    defaults = {
        "schedule": "@daily",
        "start_date": datetime(2025, 1, 1, tzinfo=timezone.utc),
        "catchup": False,
        "max_active_runs": 1,
        "description": "Delete the XCom objects that no row refers to, and those that have expired.",
    }

    def collect_garbage() -> dict[str, dict[str, int]]:
        with row_source(None if xcom.IS_AIRFLOW_2 else conn_id) as source:
            reports = collect(configured_xcoms(), source, delete=delete, adopt=adopt, min_age=min_age)
        for report in reports:
            for verdict, entries in report.entries.items():
                print(f"{report.path}: {len(entries)} objects: {verdict.value}")
            print(f"{report.path}: deleted {report.deleted} objects")
        if refusals := [
            f"Nothing was deleted in {report.path}: {report.objection}" for report in reports if report.objection
        ]:
            raise XComError("\n".join(refusals))
        return {report.path: {"garbage": len(report.garbage), "deleted": report.deleted} for report in reports}

    with dag_class(dag_id, **defaults | dag_options) as dag:
        task(collect_garbage, multiple_outputs=False)()
    return dag


@contextlib.contextmanager
def row_source(conn_id: str | None) -> Iterator[RowSource]:
    """The API server that the connection names, or with none, the database."""
    if not conn_id:
        from contrail.airflow.xcom.database import DatabaseRows

        yield DatabaseRows()
    else:
        from contrail.airflow.xcom.api import ApiRows

        with contextlib.closing(ApiRows(configured_xcoms().airflow.connection(conn_id))) as source:
            yield source
