"""Airflow, as `contrail.xcom` needs it."""

import functools
import importlib
import logging
import re
import secrets
import time
from typing import Any

from contrail.airflow.compat import xcom
from contrail.storage.connections import Connection
from contrail.support.settings import setting
from contrail.xcom.codecs import class_name
from contrail.xcom.config import XComConfig
from contrail.xcom.errors import XComError
from contrail.xcom.locations import owner_mark
from contrail.xcom.values import XComs

DEPLOYMENT_VARIABLE = "contrail_xcom_deployment"

log = logging.getLogger(__name__)


class AirflowHost:
    def __init__(self) -> None:
        self._owner: str | None = None
        self._next_attempt = 0.0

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
        url = re.sub(r"(://[^/:]+)(?=/|$)", rf"\1:{found.port}", url, count=1) if found.port else url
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

    def owner(self) -> str | None:
        if self._owner is None and time.monotonic() >= self._next_attempt and (variables := xcom.variables()):
            self._next_attempt = time.monotonic() + 60
            try:
                self._owner = mark_of(_deployment_id(variables))
            except Exception as error:  # the value is stored all the same, and only `gc` takes more care with it
                log.warning("XCom objects will carry no owner: Variable %s: %s", DEPLOYMENT_VARIABLE, error)
        return self._owner


def mark_of(deployment_id: str | None) -> str | None:
    if not deployment_id or not re.fullmatch("[0-9a-f]{12}", deployment_id):
        return None
    return owner_mark(deployment_id, setting(*xcom.base_url_setting()) or "")


def _deployment_id(variables: Any) -> str | None:
    def read() -> str | None:
        found: str | None = variables.get(DEPLOYMENT_VARIABLE, None)
        return found

    # Twice, because Airflow reports a failed request as a missing Variable.
    if found := read() or read():
        return found
    description = "Marks the XCom objects of this Airflow. Do not copy it to another."
    # It starts with a letter, since Airflow's API rewrites a value that reads as a number, such as 4e6918863567.
    variables.set(DEPLOYMENT_VARIABLE, "c" + secrets.token_hex(6)[1:], description=description)
    if read():
        # Setting is not atomic. Tasks that started together all take the id that was written last.
        time.sleep(1)
    return read()


def configured_xcoms() -> XComs:
    """The backend's engine, with today's settings in `.config`."""
    return _xcoms(XComConfig.load())


@functools.lru_cache(maxsize=1)
def _xcoms(config: XComConfig) -> XComs:
    return XComs(config, AirflowHost())
