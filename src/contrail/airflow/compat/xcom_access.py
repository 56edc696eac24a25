"""Where a task pushes and pulls XComs, whichever backend it has."""

import importlib
import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

from contrail.airflow.compat import runtime
from contrail.capture import recorder
from contrail.capture.patching import Function, wrap

Pulled = Callable[[str, str, str, Any], None]
Identify = Callable[..., list[tuple[str, str, str]]]
"""From the arguments of a pull to the DAG, task and key of each XCom that it reads."""


def xcom_owner(method: str) -> Any:
    """The class that gives the XCom backend a method. Airflow 3.4 chooses between methods by which class has each."""
    backend = runtime.module("airflow.models.xcom", "airflow.sdk.execution_time.xcom").XCom
    return next((base for base in backend.__mro__ if method in vars(base)), backend)


def watch_xcom_pulls(pulled: Pulled) -> None:
    """Call `pulled` with the DAG, the task, the key and the value of each XCom that is read."""
    if runtime.IS_AIRFLOW_2:
        task_instance = importlib.import_module("airflow.models.taskinstance").TaskInstance
        wrap(task_instance, "xcom_pull", partial(_watched, pulled, _pulled_by_task))
        return
    for name in ("get_one", "get_all", "aget_one", "aget_all"):
        wrap(xcom_owner(name), name, partial(_watched, pulled, _pulled_from_backend), optional=name != "get_one")
    sequence = importlib.import_module("airflow.sdk.execution_time.lazy_sequence").LazyXComSequence
    wrap(sequence, "__getitem__", partial(_watched, pulled, _pulled_from_sequence))


def _watched(pulled: Pulled, identify: Identify, pull: Function) -> Function:
    def tell(value: Any, args: Any, kwargs: Any) -> Any:
        if not recorder.is_paused() and _is_a_value(value):
            with recorder.guarded("watching XComs"):
                for dag_id, task_id, key in identify(*args, **kwargs):
                    pulled(dag_id, task_id, key, value)
        return value

    def pull_and_tell(*args: Any, **kwargs: Any) -> Any:
        return tell(pull(*args, **kwargs), args, kwargs)

    async def pull_and_tell_async(*args: Any, **kwargs: Any) -> Any:
        return tell(await pull(*args, **kwargs), args, kwargs)

    return pull_and_tell_async if inspect.iscoroutinefunction(pull) else pull_and_tell


def _is_a_value(pulled: object) -> bool:
    return pulled is not None and type(pulled).__name__ != "ArgNotSet"


def _pulled_from_backend(*_: Any, dag_id: str, task_id: str, key: str, **__: Any) -> list[tuple[str, str, str]]:
    return [(dag_id, task_id, key)]


def _pulled_from_sequence(sequence: Any, index: object) -> list[tuple[str, str, str]]:
    source = sequence._xcom_arg
    return [(source.operator.dag_id, source.operator.task_id, source.key)]


def _pulled_by_task(
    task_instance: Any, task_ids: Any = None, dag_id: str | None = None, key: str = "return_value", *_: Any, **__: Any
) -> list[tuple[str, str, str]]:
    tasks = [task_ids] if isinstance(task_ids, str) else task_ids or ()
    return [(dag_id or task_instance.dag_id, task_id, key) for task_id in tasks]
