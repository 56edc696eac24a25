"""The database behind an Airflow connection, for `contrail scan database --conn-id`."""

import contextlib
import importlib.util
from collections.abc import Iterator

from sqlalchemy.engine import URL

from contrail.model import systems
from contrail.scan.sources.database.target import SECRET_OPTION, Target
from contrail.support.errors import ContrailError

_SCHEMES = {"google_cloud_platform": "bigquery"}
"""The types of connection that serve more than a database."""


def target_of(conn_id: str) -> Target:
    if importlib.util.find_spec("airflow") is None:
        raise ContrailError("--conn-id needs Airflow in this Python environment: give a URL instead")
    from contrail.airflow.compat import runtime, xcom

    if not xcom.is_in_task():
        xcom.act_as_airflow_command()
    try:
        connection = runtime.connection(conn_id)
    except Exception as error:  # its class differs with Airflow's version, and its text may hold the connection's
        problem = "does not exist" if "NotFound" in type(error).__name__ else f"cannot be read ({type(error).__name__})"
        raise ContrailError(f"the Airflow connection {conn_id!r} {problem}") from None

    scheme = _SCHEMES.get(connection.conn_type) or systems.of_client(connection.conn_type or "").scheme
    if systems.of_scheme(scheme).address == "path":  # it is opened read-only, as no hook would
        return Target(URL.create(scheme, database=connection.host or connection.schema))
    url = URL.create(scheme, connection.login, connection.password, connection.host, connection.port, connection.schema)
    target = Target(url, more_secrets=list(_secrets_in(connection.extra_dejson)))
    with contextlib.suppress(Exception):  # without its provider, the connection's fields serve as a URL
        if scheme == "bigquery":
            target.hook = importlib.import_module("airflow.providers.google.cloud.hooks.bigquery").BigQueryHook(conn_id)
        else:
            target.hook = connection.get_hook()
    if target.hook is None and (connection.extra_dejson or scheme == "bigquery"):
        raise ContrailError(
            f"the Airflow connection {conn_id!r} needs the provider for its type, {connection.conn_type}"
        )
    return target


def _secrets_in(extra: object, is_secret: bool = False) -> Iterator[str]:
    if isinstance(extra, dict):
        for key, value in extra.items():
            yield from _secrets_in(value, is_secret or bool(SECRET_OPTION.search(key)))
    elif is_secret and isinstance(extra, str):
        yield extra
