"""Where a task pushes and pulls XComs, whichever backend it has."""

import importlib
import inspect
from collections.abc import Callable
from typing import Any

from contrail.airflow.compat import runtime
from contrail.capture import recorder
from contrail.capture.patching import Function, wrap


def xcom_owner(method: str) -> Any:
    """The class that gives the XCom backend a method. Airflow 3.4 chooses between methods by which class has each."""
    backend = importlib.import_module(
        "airflow.models.xcom" if runtime.IS_AIRFLOW_2 else "airflow.sdk.execution_time.xcom"
    ).XCom
    return next((base for base in backend.__mro__ if method in vars(base)), backend)


def watch_xcom_pulls(pulled: Callable[[str, str, str, Any], None]) -> None:
    """Call `pulled` with the DAG, the task, the key and the value of each XCom that is read."""

    def telling(identify: Callable[..., list[tuple[str, str, str]]]) -> Callable[[Function], Function]:
        def make_wrapper(pull: Function) -> Function:
            def tell(value: Any, args: Any, kwargs: Any) -> Any:
                is_users = not recorder.is_paused()
                with recorder.guarded("watching XComs"):
                    for dag_id, task_id, key in identify(*args, **kwargs) if is_users and _is_a_value(value) else ():
                        pulled(dag_id, task_id, key, value)
                return value

            async def pull_async(*args: Any, **kwargs: Any) -> Any:
                return tell(await pull(*args, **kwargs), args, kwargs)

            is_async = inspect.iscoroutinefunction(pull)
            return pull_async if is_async else lambda *args, **kwargs: tell(pull(*args, **kwargs), args, kwargs)

        return make_wrapper

    if runtime.IS_AIRFLOW_2:
        wrap(importlib.import_module("airflow.models.taskinstance").TaskInstance, "xcom_pull", telling(_pulled_by_task))
        return
    for name in ("get_one", "get_all", "aget_one", "aget_all"):
        wrap(xcom_owner(name), name, telling(lambda *_, dag_id, task_id, key, **__: [(dag_id, task_id, key)]))
    sequence = importlib.import_module("airflow.sdk.execution_time.lazy_sequence").LazyXComSequence
    wrap(sequence, "__getitem__", telling(lambda values, _: [_source_of(values._xcom_arg)]))


def _is_a_value(pulled: object) -> bool:
    return pulled is not None and type(pulled).__name__ != "ArgNotSet"


def _source_of(xcom_arg: Any) -> tuple[str, str, str]:
    return xcom_arg.operator.dag_id, xcom_arg.operator.task_id, xcom_arg.key


def _pulled_by_task(
    task_instance: Any, task_ids: Any = None, dag_id: str | None = None, key: str = "return_value", *_: Any, **__: Any
) -> list[tuple[str, str, str]]:
    tasks = [task_ids] if isinstance(task_ids, str) else task_ids or ()
    return [(dag_id or task_instance.dag_id, task_id, key) for task_id in tasks]
