"""The connections that Contrail's settings and the DAGs name."""

from collections.abc import Iterator

from contrail.airflow.compat import xcom
from contrail.doctor.results import Result, Status, cause
from contrail.doctor.xcom import uses_object_storage
from contrail.support import settings
from contrail.xcom.config import PATH_SETTING, XComConfig
from contrail.xcom.errors import XComError


def connections(named_in_dags: dict[str, str]) -> Iterator[Result]:
    in_settings = _named_in_settings()
    named = named_in_dags | in_settings
    missing = {conn_id: reason for conn_id in named if (reason := why_missing(conn_id))}
    for conn_id, reason in missing.items():
        remedy = f"Add it with `airflow connections add`, or as AIRFLOW_CONN_{conn_id.upper()}."
        # A DAG's connection may be defined on its workers alone.
        status: Status = "problem" if conn_id in in_settings else "warning"
        yield Result(status, f"The connection {conn_id!r}, named in {named[conn_id]}, {reason}.", remedy)
    if named and not missing:
        yield Result("ok", f"Every connection that the settings and the DAGs name exists ({len(named):,}).")


def why_missing(conn_id: str) -> str | None:
    try:
        xcom.get_connection(conn_id)
    except Exception as error:  # its class differs with Airflow's version
        return "is missing" if "NotFound" in type(error).__name__ else f"cannot be read ({cause(error)})"
    return None


def _named_in_settings() -> dict[str, str]:
    named = {settings.setting("config_conn_id", "openlineage"): "[openlineage] config_conn_id"}
    try:
        config = XComConfig.load() if uses_object_storage() else XComConfig()
    except XComError:  # the test of the XCom settings reports it
        config = XComConfig()
    named |= {path.conn_id: "[contrail] xcom_earlier_paths" for path in config.earlier_paths}
    named |= {
        config.key_conn_id: "[contrail] xcom_key_conn_id",
        config.path.conn_id if config.path else None: PATH_SETTING,
    }
    return {conn_id: where for conn_id, where in named.items() if conn_id}
