"""The `AirflowServices` that `contrail.xcom` needs, from the Airflow that is installed."""

import asyncio
import functools
import importlib
import logging
import re
import time
from typing import Any

from contrail.airflow.compat import xcom
from contrail.airflow.xcom import deployment
from contrail.airflow.xcom.deployment import DEPLOYMENT_VARIABLE
from contrail.storage.connections import Connection
from contrail.xcom import notes
from contrail.xcom.codecs import class_name
from contrail.xcom.config import XComConfig
from contrail.xcom.errors import XComError
from contrail.xcom.locations import owner_mark
from contrail.xcom.values import XComs

log = logging.getLogger(__name__)


class InstalledAirflow:
    def __init__(self) -> None:
        self._owner: str | None = None
        self._next_attempt = 0.0
        self._changes: frozenset[notes.Change] | None = None

    def may_load(self, class_name: str) -> bool:
        return xcom.may_load(class_name)

    def has_serializer(self, kind: type) -> bool:
        return xcom.has_serializer(class_name(kind))

    def is_lazy_sequence(self, kind: type) -> bool:
        return xcom.is_lazy_sequence(kind)

    def serialize(self, value: Any) -> Any:
        return xcom.serde().serialize(value)

    def deserialize(self, stored: Any) -> Any:
        return xcom.serde().deserialize(stored)

    def connection(self, conn_id: str) -> Connection:
        try:
            found = xcom.get_connection(conn_id)
        except Exception as error:  # its class differs with the version and the kind of process
            raise XComError(f"The Airflow connection {conn_id!r} is missing or cannot be read: {error}") from error
        host = found.host or ""
        url = host if "://" in host else f"{found.schema or 'http'}://{host}"
        if found.port:  # it goes after a host that has no port of its own
            url = re.sub(r"(://[^/:]+)(?=/|$)", rf"\1:{found.port}", url, count=1)
        return Connection(conn_id, found.login, found.password, found.extra_dejson, url)

    def filesystem(self, scheme: str, conn_id: str | None) -> Any:
        if xcom.io().has_fs(scheme):
            return xcom.io().get_fs(scheme, conn_id)
        if conn_id:
            provider = {"gs": "google", "abfs": "microsoft-azure"}.get(scheme, "...")
            raise XComError(f"Using connection {conn_id!r} for {scheme}:// needs apache-airflow-providers-{provider}")
        return importlib.import_module("fsspec").filesystem(scheme)

    def s3_client(self, conn_id: str, defaults: Any) -> Any:
        try:
            hooks = importlib.import_module("airflow.providers.amazon.aws.hooks.s3")
        except ImportError as error:
            raise XComError(
                f"The extra fields of connection {conn_id!r} need apache-airflow-providers-amazon"
            ) from error
        stated = hooks.S3Hook(aws_conn_id=conn_id).config
        return hooks.S3Hook(aws_conn_id=conn_id, config=defaults.merge(stated)).get_conn()

    def stock_url(self, base: str) -> str:
        return str(xcom.object_storage_path(base))

    def database_changes(self) -> frozenset[notes.Change]:
        if xcom.IS_AIRFLOW_2:  # its rows are bytes
            return frozenset()
        if self._changes is None and not _is_in_event_loop():
            try:
                dialect = deployment.database_dialect()
            except Exception as error:  # its class differs with the version and the kind of process
                log.debug("The kind of Airflow's database is not known: %s", error)
                dialect = None
            self._changes = notes.CHANGES_BY_DIALECT.get(dialect or "", notes.ANY_CHANGE)
        return notes.ANY_CHANGE if self._changes is None else self._changes

    def owner(self) -> str | None:
        if self._owner is not None or time.monotonic() < self._next_attempt:
            return self._owner
        variables = xcom.variables()
        if not variables:
            return None
        self._next_attempt = time.monotonic() + 60  # so that a failure does not cost every push a request
        try:
            self._owner = mark_of(_deployment_id(variables))
        except Exception as error:  # the value is stored all the same, and only `gc` takes more care with it
            log.warning("XCom objects will carry no owner: Variable %s: %s", DEPLOYMENT_VARIABLE, error)
        return self._owner


def _is_in_event_loop() -> bool:
    """There a request to the supervisor could wait for ever for one that another coroutine has under way."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True


def mark_of(deployment_id: str | None) -> str | None:
    if not deployment_id or not re.fullmatch("[0-9a-f]{12}", deployment_id):
        return None
    return owner_mark(deployment_id, deployment.base_url())


def _deployment_id(variables: Any) -> str | None:
    def read() -> str | None:
        found: str | None = variables.get(DEPLOYMENT_VARIABLE, None)
        return found

    if deployment.has_teams() and xcom.has_database():
        deployment.share_deployment_id()
    # Twice, because Airflow reports a failed request as a missing Variable.
    if found := read() or read():
        return found
    if deployment.has_teams():
        raise XComError("it is missing, or belongs to one team. Restart the scheduler, which sets it for all teams")
    variables.set(DEPLOYMENT_VARIABLE, deployment.new_deployment_id(), description=deployment.DEPLOYMENT_DESCRIPTION)
    if read():
        # Setting is not atomic. Tasks that started together all take the id that was written last.
        time.sleep(1)
    return read()


def configured_xcoms() -> XComs:
    """The backend's engine, with today's settings in `.config`."""
    return _xcoms(XComConfig.load())


@functools.lru_cache(maxsize=1)
def _xcoms(config: XComConfig) -> XComs:
    return XComs(config, InstalledAirflow())
