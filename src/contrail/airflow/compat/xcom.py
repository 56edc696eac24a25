"""Every difference between Airflow's versions, and every private name of Airflow's, that the XCom backend touches."""

import contextlib
import functools
import importlib
import json
import os
import sys
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import airflow

IS_AIRFLOW_2 = airflow.__version__.startswith("2.")

if TYPE_CHECKING:
    BaseXCom: Any
elif IS_AIRFLOW_2:
    from airflow.models.xcom import BaseXCom
else:
    from airflow.sdk.bases.xcom import BaseXCom

_LAZY_SEQUENCES = {"LazyXComSequence", "LazyXComSelectSequence", "_MapResult", "_ZipResult", "_ConcatResult"}


def _module(airflow_3: str, airflow_2: str) -> Any:
    return importlib.import_module(airflow_2 if IS_AIRFLOW_2 else airflow_3)


@functools.cache
def serde() -> Any:
    try:
        return _module("airflow.sdk.serde", "airflow.serialization.serde")
    except ModuleNotFoundError:  # it moved into the SDK in 3.2
        return importlib.import_module("airflow.serialization.serde")


def may_load(class_name: str) -> bool:
    return bool(serde()._match(class_name) or class_name in serde()._extra_allowed)


def has_serializer(class_name: str) -> bool:
    return class_name in serde()._serializers and class_name in serde()._deserializers


def is_lazy_sequence(kind: type) -> bool:
    return kind.__module__.startswith("airflow.") and kind.__name__ in _LAZY_SEQUENCES


def io() -> Any:
    return _module("airflow.sdk.io", "airflow.io")


def object_storage_path(url: str) -> Any:
    return _module("airflow.sdk", "airflow.io.path").ObjectStoragePath(url)


def get_connection(conn_id: str) -> Any:
    return _module("airflow.sdk.bases.hook", "airflow.hooks.base").BaseHook.get_connection(conn_id)


def variables() -> Any:
    """The Variable class that works in this process, or None where none does."""
    if IS_AIRFLOW_2:
        return _variable_model()
    if _supervisor():
        return importlib.import_module("airflow.sdk").Variable
    if os.environ.get("_AIRFLOW_PROCESS_CONTEXT") == "server":
        return _variable_model()
    return None


def _variable_model() -> Any:
    return importlib.import_module("airflow.models.variable").Variable


def dag_and_task() -> tuple[Any, Any]:
    return _module("airflow.sdk", "airflow").DAG, _module("airflow.sdk", "airflow.decorators").task


def base_url_setting() -> tuple[str, str]:
    section = "webserver" if IS_AIRFLOW_2 else "api"
    return "base_url", section


def api_hides_earlier_tries(version: str) -> bool:
    """Since 3.4 Airflow keeps the XComs of earlier tries, and leaves them out of its API's listings."""
    return tuple(map(int, version.split(".")[:2])) >= (3, 4)


def link_keys() -> set[str]:
    """The XCom keys of the running task's operator links."""
    module = "airflow.models.taskinstance" if IS_AIRFLOW_2 else "airflow.sdk.definitions._internal.contextmanager"
    contexts = getattr(sys.modules.get(module), "_CURRENT_CONTEXT", None)
    if not contexts:
        return set()
    task = contexts[-1].get("task")
    keys = set()
    for link in getattr(task, "operator_extra_links", ()):
        for name in ("key", "xcom_key"):
            key = getattr(link, name, None)
            if isinstance(key, str):
                keys.add(key)
    return keys


def to_row(stored: Any) -> Any:
    """Airflow 2 keeps a row's JSON as bytes."""
    return json.dumps(stored).encode() if IS_AIRFLOW_2 else stored


def from_row(value: Any) -> Any:
    """The row's JSON. What Airflow 2 pickled stays bytes."""
    if isinstance(value, bytes | memoryview):
        with contextlib.suppress(ValueError):
            return json.loads(bytes(value))
        return bytes(value)
    return value


def row_of_purged(xcom: Any, session: Any) -> Any:
    """Airflow 2 hands `purge` a model whose value it has already turned into text for its pages."""
    if not IS_AIRFLOW_2 or session is None:
        return from_row(xcom.value)
    key = {name: getattr(xcom, name) for name in ("dag_run_id", "task_id", "map_index", "key")}
    return from_row(session.query(BaseXCom.value).filter_by(**key).scalar())


def replace_lazy_iteration(iterate: Callable[[Any, Any], Iterator[Any] | None]) -> None:
    """Offer each loop over a mapped task's results to `iterate`, with the backend in use. None leaves it to Airflow."""
    sequence = importlib.import_module("airflow.sdk.execution_time.lazy_sequence").LazyXComSequence
    one_by_one = sequence.__iter__

    def __iter__(self: Any) -> Any:
        backend = importlib.import_module("airflow.sdk.execution_time.xcom").XCom
        return iterate(self, backend) or one_by_one(self)

    sequence.__iter__ = __iter__


def _supervisor() -> Any:
    return getattr(sys.modules.get("airflow.sdk.execution_time.task_runner"), "SUPERVISOR_COMMS", None)


def act_as_airflow_command() -> None:
    """Let this process find the connections and variables in the database, as Airflow's own commands do."""
    os.environ["_AIRFLOW_PROCESS_CONTEXT"] = "server"


def is_in_task() -> bool:
    """Whether a supervisor of Airflow 3's answers this process."""
    return _supervisor() is not None


def has_database() -> bool:
    """Whether this process is one of Airflow 3's own, which `airflow dags test` also runs its tasks in."""
    if _supervisor():
        return type(_supervisor()).__name__ == "InProcessSupervisorComms"
    return os.environ.get("_AIRFLOW_PROCESS_CONTEXT") == "server"


def is_service(component: Any) -> bool:
    """Whether what a listener is told of is Airflow 3's scheduler, DAG processor or triggerer."""
    return not IS_AIRFLOW_2 and type(component).__name__ == "Job"


def share_variable(key: str, value: str, description: str, *, replace: bool = True) -> None:
    """Set a Variable that belongs to no team, and that all can therefore read."""
    from sqlalchemy.exc import IntegrityError
    from sqlalchemy.orm import Session

    model = _variable_model()
    # Another service that starts at the same moment may be first to add it.
    with contextlib.suppress(IntegrityError), Session(database_engine()) as session, session.begin():
        variable = session.query(model).filter_by(key=key).first()
        if variable is None:
            session.add(model(key=key, val=value, description=description))
            return
        variable.team_name = None
        if replace:
            variable.val = value


def database_engine() -> Any:
    return importlib.import_module("airflow.settings").engine


def stored_variable(session: Any, key: str) -> str | None:
    """A Variable in this very database, whatever the environment or a secrets backend holds."""
    variable = session.query(_variable_model()).filter_by(key=key).first()
    return str(variable.val) if variable else None
