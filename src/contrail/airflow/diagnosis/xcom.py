"""Write an XCom's object, read it and delete it. No row is made in Airflow's database."""

import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from pkgutil import resolve_name
from types import SimpleNamespace
from typing import Any, Final, NamedTuple

from contrail.airflow.compat import xcom
from contrail.airflow.diagnosis.connections import why_missing
from contrail.airflow.xcom.installed import InstalledAirflow
from contrail.doctor.results import Result, cause
from contrail.doctor.xcom import OWN_BACKEND, STOCK_BACKEND, backend_name
from contrail.xcom.config import PATH_SETTING, XComConfig
from contrail.xcom.errors import XComError
from contrail.xcom.keys import Keyring
from contrail.xcom.locations import Origin
from contrail.xcom.values import XComs

_ORIGIN: Final = Origin("contrail_doctor", "test", "round_trip")
_LARGEST_VALUE: Final = 16 << 20


class _Steps(NamedTuple):
    write: Callable[[str], Any]
    read: Callable[[Any], Any]
    delete: Callable[[Any], None]


class _UnmarkedAirflow(InstalledAirflow):
    def owner(self) -> None:
        """The mark would have to be stored as a Variable."""


def load_failure() -> list[Result]:
    try:
        _backend()
    except Exception as error:
        remedy = f"Correct [core] xcom_backend. Contrail's is {OWN_BACKEND}."
        return [Result("problem", f"The XCom backend {backend_name()} does not load ({cause(error)}).", remedy)]
    return []


def _backend() -> Any:
    return resolve_name(":".join(backend_name().rsplit(".", 1))) if backend_name() else xcom.BaseXCom


def round_trip() -> Iterator[Result]:
    backend = _backend()
    is_own = any(each.__module__.startswith("contrail.") for each in backend.__mro__)
    if not is_own and not backend_name().endswith(STOCK_BACKEND):
        yield Result("skipped", f"XComs go through {backend.__name__}. Only object storage backends are tested.")
        return
    try:
        config = XComConfig.load()
    except XComError:  # the test of the XCom settings reports it
        return
    if config.path and config.path.conn_id and why_missing(config.path.conn_id):
        yield Result("skipped", "No XCom was written, since its connection is missing.")
    elif is_own:
        if faults := list(_key_faults(config)):
            yield from faults
            config = replace(config, key_conn_id=None, key_function=None)  # the storage can still be tested
        xcoms = XComs(replace(config, threshold=0), _UnmarkedAirflow())
        yield _try(_Steps(lambda value: xcoms.push(value, _ORIGIN), xcoms.pull, xcoms.purge), config, 1024)
    else:
        yield _try(_stock_steps(backend), config, min(config.threshold, _LARGEST_VALUE))


def _key_faults(config: XComConfig) -> Iterator[Result]:
    airflow, conn_id = InstalledAirflow(), config.key_conn_id
    if conn_id and why_missing(conn_id):
        yield Result("skipped", "Encryption was not tested, since its connection is missing.")
    elif conn_id and not (found := airflow.connection(conn_id)).password and found.extra.get("dag_secrets"):
        message = f"Connection {conn_id!r} has keys only for the DAGs in dag_secrets. Any other cannot push an XCom."
        yield Result("warning", message, "For those, put a key in its password.")
    elif config.encrypts:
        try:
            Keyring(config, airflow).key(_ORIGIN.dag_id)
        except XComError as error:
            remedy = f"Correct the connection {conn_id!r}." if conn_id else "Correct [contrail] xcom_key_function."
            yield Result("problem", f"XComs cannot be encrypted: {cause(error)}", remedy)


def _stock_steps(backend: Any) -> _Steps:
    return _Steps(
        lambda value: backend.serialize_value(value, key="return_value", map_index=-1, **_ORIGIN._asdict()),
        lambda stored: backend.deserialize_value(SimpleNamespace(value=stored)),
        lambda stored: backend.purge(SimpleNamespace(value=xcom.from_row(stored)), None),
    )


def _try(steps: _Steps, config: XComConfig, size: int) -> Result:
    value, where = os.urandom(size // 2 + 1).hex(), config.path or "Airflow's database"
    step, stored = "written", None
    try:
        stored = steps.write(value)
        step = "read"
        try:
            if steps.read(stored) != value:
                raise XComError("another value came back")
        except Exception:
            steps.delete(stored)
            raise
        step = "deleted"
        steps.delete(stored)
    except Exception as error:
        remedy = f"See that {PATH_SETTING} exists, and that its connection may write, read and delete there."
        return Result("problem", f"An XCom could not be {step} in {where}: {cause(error)}", remedy)
    if not config.path:
        return Result("ok", f"An XCom was encoded and read back. Without {PATH_SETTING}, all stay in the database.")
    if xcom.from_row(stored) == value:
        return Result("skipped", f"The test's XCom stayed below the threshold, so {where} was not tested.")
    return Result("ok", f"An XCom was written, read and deleted in {where}.")
