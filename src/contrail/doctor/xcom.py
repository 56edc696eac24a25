"""The XCom backend's settings."""

from collections.abc import Iterator
from typing import Final

from contrail.doctor.results import Result
from contrail.support import settings
from contrail.xcom.config import DEFAULT_THRESHOLD, PATH_SETTING, XComConfig

OWN_BACKEND: Final = "contrail.airflow.XComBackend"
STOCK_BACKEND: Final = "XComObjectStorageBackend"
_THRESHOLD: Final = "xcom_objectstorage_threshold"


def backend_name() -> str:
    return settings.setting("xcom_backend", "core") or ""


def uses_object_storage() -> bool:
    return backend_name().startswith("contrail.") or backend_name().endswith(STOCK_BACKEND)


def xcom_settings(remote_executor: str | None) -> Iterator[Result]:
    if not uses_object_storage():
        is_default = backend_name().rpartition(".")[2] in ("", "BaseXCom")
        if is_default and settings.setting("xcom_objectstorage_path", "common.io"):
            message = f"{PATH_SETTING} has no effect, since Airflow's default backend keeps every XCom in its database."
            yield Result("warning", message, f"Set [core] xcom_backend = {OWN_BACKEND}.")
        return
    config, is_stock = XComConfig.load(), backend_name().endswith(STOCK_BACKEND)
    remedy = f"Set [common.io] {_THRESHOLD} = {DEFAULT_THRESHOLD}."
    if config.path and config.threshold == 0:
        cost = "Each small value then costs a request, and the UI shows only its address"
        harm = ". The scheduler cannot read a branch's choice there, and may run a branch not chosen" * is_stock
        message = f"An XCom threshold of 0 sends every value to {config.path}. {cost}{harm}."
        yield Result("problem" if is_stock else "warning", message, remedy)
    if is_stock and (settings.setting(_THRESHOLD, "common.io") or "-1").startswith("-"):
        yield Result("warning", "With an XCom threshold of -1 the stock backend never offloads a value.", remedy)
    if config.path and config.path.scheme == "file" and remote_executor:
        message = f"XComs go to the folder {config.path.root}, but tasks run on several machines ({remote_executor})."
        yield Result("warning", message, f"Unless all of them share that folder, set {PATH_SETTING} to a bucket.")
