"""XComs as datasets between tasks, with any backend."""

import inspect
import linecache
import re
import weakref
from functools import partial
from itertools import takewhile
from typing import Any

from contrail.airflow.compat import provider, xcom_access
from contrail.airflow.task import task_run
from contrail.capture import recorder, reports
from contrail.capture.frames import inspection, loads, operations
from contrail.capture.labels import samples
from contrail.capture.observation import within_limit
from contrail.capture.patching import Call, ignore, observe
from contrail.capture.recording import Recording
from contrail.model import facets
from contrail.model.lineage import Column, DatasetId, Step
from contrail.xcom.reference import describe_stored

_CONTROL_KEYS = frozenset(
    {
        *("skipmixin_key", "trigger_run_id", "trigger_execution_date_iso", "pod_name", "pod_namespace"),
        *("pipeline_inlets", "pipeline_outlets"),
    }
)
_STEERING_OPERATORS = frozenset({"BranchMixIn", "BaseBranchOperator", "ShortCircuitOperator"})


def attach() -> None:
    # Each runs paused, since a backend's own storage is not the task's data.
    observers = {"serialize_value": _serialized, "store_value": _stored}
    for name in (*observers, "deserialize_value", "deserialize_many", "load_value", "purge"):
        is_optional = name not in ("serialize_value", "deserialize_value")  # the others depend on Airflow's version
        owner = xcom_access.xcom_owner(name)
        observe(owner, name, observers.get(name, ignore), within=recorder.paused, optional=is_optional)
    xcom_access.watch_xcom_pulls(_pulled)


def report_early_pulls(recording: Recording) -> None:
    """A task's arguments and templates are resolved before any listener hears that it runs."""
    for report in task_run.current.early_pulls:
        report(recording)


def _dataset(dag_id: str, task_id: str, key: str) -> DatasetId | None:
    if key in _CONTROL_KEYS or key.startswith("_link_"):
        return None
    return DatasetId(f"xcom://{provider.job_namespace()}", f"{dag_id}.{task_id}.{key if _is_in_code(key) else '*'}")


def _is_in_code(key: str) -> bool:
    """A key that the DAG's code does not spell out was made from data, as those of a returned dict may be."""
    if key == "return_value":
        return True
    dag = task_run.current.task.dag
    functions = (inspect.unwrap(getattr(task, "python_callable", None)) for task in dag.tasks)  # type: ignore[arg-type]
    files = {dag.fileloc, *(each.__code__.co_filename for each in functions if hasattr(each, "__code__"))}
    word = re.compile(rf"(?<!\w){re.escape(key)}(?!\w)")
    return any(word.search("".join(linecache.getlines(file))) for file in files)


def _steers(key: str) -> bool:
    task = task_run.current.task
    if key == "return_value":
        return any(base.__name__ in _STEERING_OPERATORS for base in type(task).__mro__)
    return any(key == getattr(link, "xcom_key", None) for link in task.operator_extra_links)


def _serialized(recording: Recording, call: Call) -> None:
    if call.kwargs.get("key") is not None:
        given = call.kwargs
        _pushed(recording, given["dag_id"], given["task_id"], given["key"], given["value"], stored=call.result)


def _stored(recording: Recording, call: Call) -> None:
    place = call.argument(1, "coordinate")
    _pushed(
        recording, place.dag_id, place.task_id, call.argument(2, "key"), call.argument(3, "value"), stored=call.result
    )


def _pushed(recording: Recording, dag_id: str, task_id: str, key: str, value: Any, *, stored: Any) -> None:
    if task_run.current.task is None or _is_empty(value) or _steers(key):
        return
    if dataset := _dataset(dag_id, task_id, key):
        recording.add(reports.Work(Step(writes={dataset})))
        if inspection.is_tabular(value):
            columns, rows = inspection.columns_of(value), inspection.rows_of(value)
            recording.add(reports.FrameWritten(dataset, columns, rows, append=False, lineage=loads.lineage_of(value)))
        elif frames := _frames_in(value):
            lineage = loads.lineage_of_all(frames)
            recording.add(reports.FrameWritten(dataset, _columns_of(frames), None, append=False, lineage=lineage))
        else:
            operations.escape_all_among([value])
            if labels := samples.labels_in(value):
                recording.add(reports.WroteValue(dataset, labels))
        if place := describe_stored(stored):
            recording.add(
                reports.Described(
                    dataset, (), {facets.XCOM: facets.facet(facets.XCOM, location=place[0], size=place[1])}
                )
            )


def _is_empty(value: Any) -> bool:
    """As the results of SQL statements that return no rows are."""
    return value is None or (type(value) in (str, list) and all(item is None for item in value))


def _pulled(dag_id: str, task_id: str, key: str, value: Any) -> None:
    values = _frames_in(value) or (value if type(value) is list and value else [value])  # one for each map index
    columns = _columns_of(list(takewhile(inspection.is_tabular, values)))
    frames = [weakref.ref(each) for each in values] if columns and all(map(_holds_columns, values)) else []
    report = partial(_report_pull, dag_id, task_id, key, columns, frames)
    if recorder.current and task_run.current.is_recording:  # and not the one that watches the DAG file's import
        report(recorder.current)
    else:
        task_run.current.early_pulls.append(report)


def _frames_in(value: Any) -> list[Any]:
    """Of a list, a tuple or a dict that holds nothing else."""
    if type(value) not in (list, tuple, dict):
        return []
    members = value.values() if type(value) is dict else value
    return list(members) if all(map(_holds_columns, members)) else []


def _columns_of(frames: list[Any]) -> tuple[Column, ...]:
    by_name = {column.name: column for frame in frames for column in inspection.columns_of(frame)}
    return within_limit(tuple(by_name.values()))


def _holds_columns(value: Any) -> bool:
    return inspection.is_tabular(value) and not inspection.is_lazy(value)


def _report_pull(
    dag_id: str,
    task_id: str,
    key: str,
    columns: tuple[Column, ...],
    references: list["weakref.ref[Any]"],
    recording: Recording,
) -> None:
    task, dataset = task_run.current.task, _dataset(dag_id, task_id, key)
    if dataset is None:
        return
    frames = [reference() for reference in references]
    is_followed = bool(frames) and not any(frame is None for frame in frames)  # a template may have used it up
    if (task.dag_id, task.task_id) != (dag_id, task_id):
        read = reports.FrameRead(dataset, columns, None, whole=True, is_followed=is_followed)
        recording.add(read if columns else reports.Work(Step(reads={dataset})))
    for frame in frames if is_followed else ():
        loads.load_into(recording, [dataset], frame)
