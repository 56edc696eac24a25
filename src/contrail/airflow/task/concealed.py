"""What scrubbing must know of this process's task, also where that fails before or without a recording."""

import re
from typing import Any

from contrail.airflow.compat import provider_patches, runtime
from contrail.airflow.task import code, task_run
from contrail.capture import recorder, reports
from contrail.capture.patching import Call, Function, observe, wrap
from contrail.capture.recording import Recording
from contrail.delivery import scrub
from contrail.model import addresses
from contrail.model.gaps import ANYWHERE, LOCAL_FILES
from contrail.privacy.decisions import Decisions
from contrail.privacy.user_code import UserCode

_FROM_SETTINGS = re.compile(r"\b(?:var|conn)\.")
_CLOUDS = {"aws": ["s3://"], "google_cloud_platform": ["gs://", "bigquery://"], "fs": [LOCAL_FILES]}
"""The types of connection that name no system of their own."""
_FROM_DATA = re.compile(r"(?i)xcom|\bconf\b|\bparams\b")


def attach() -> None:
    observe(runtime.module("airflow.models", "airflow.sdk").Variable, "get", _variable_read)
    connection = runtime.module("airflow.models", "airflow.sdk").Connection
    for name in ("get", "get_connection_from_secrets"):  # which one depends on Airflow's version
        wrap(connection, name, _noting_connections, optional=True)


def _noting_connections(get: Function) -> Function:
    def get_noted(*args: Any, **kwargs: Any) -> Any:
        connection = get(*args, **kwargs)
        if not recorder.is_paused():
            with recorder.guarded("noting a connection"):
                if recorder.current:
                    _report_connection(recorder.current, connection)
                else:
                    task_run.current.early_connections[connection.conn_id] = connection
        return connection

    return get_noted


def report_early_connections(recording: Recording) -> None:
    """As in `psql -h {{ conn.shop.host }}`, which is rendered before any listener hears that the task runs."""
    for connection in task_run.current.early_connections.values():
        _report_connection(recording, connection)


def _report_connection(recording: Recording, connection: Any) -> None:
    """A connection may hold a bucket or a folder."""
    recording.add(reports.Names([connection.host, connection.schema, connection.extra]))
    recording.add(reports.Reachable(_systems_of(connection)))


def _systems_of(connection: Any) -> list[str]:
    """As entries of a gap's scope."""
    if connection.conn_type in _CLOUDS:
        return _CLOUDS[connection.conn_type]
    host = connection.host or ""
    url = host if "://" in host else f"{connection.conn_type or ''}://{host}"
    if connection.port:
        url = re.sub(r"(://[^/:]+)(?=/|$)", rf"\1:{connection.port}", url, count=1)
    return [entry for entry in addresses.of_url(url) if entry != ANYWHERE]


def _variable_read(recording: Recording, call: Call) -> None:
    """A Variable that holds a JSON object is a piece of settings, which may name columns."""
    value = call.result
    if isinstance(value, dict) or (isinstance(value, str) and value.startswith("{")):
        recording.add(reports.Settings(value))
    recording.add(reports.Names(value))


def report_names(recording: Recording, task_instance: Any) -> None:
    """An endpoint is named as the recording ends, which is before its event is scrubbed."""
    recording.add(reports.Names(_names_of(task_instance, code.written_templates(task_instance.task))))


def report_entries(recording: Recording, task: Any) -> None:
    for operator in type(task).__mro__:
        recording.add(reports.Entered("", operator.__name__))
    function = getattr(code.function_of(getattr(task, "python_callable", None)), "__code__", None)
    if function:
        recording.add(reports.Entered(function.co_filename, function.co_name.strip("<>")))


def add_error(error: BaseException) -> None:
    task_run.current.errors.append(error)
    if isinstance(error, SystemExit) and isinstance(error.code, str):  # no `raise` tells its words from its values
        task_run.current.concealed.add(error.code)


def add_parameters(task: Any) -> None:
    task_run.current.concealed.update(scrub.leaves(_parameters_of(task)))


def scrubber(run: task_run.TaskRun) -> scrub.Scrubber:
    values = run.concealed.union(run.observation.concealed if run.observation else ())
    return scrub.Scrubber(
        provider_patches.secret_patterns(),
        values,
        scrub.revealed_if_valid(),
        code=_code_of(run),
        decisions=_decisions_of(run),
        errors=run.errors,
        parameters=_parameters_of(run.task),
        conf=runtime.run_conf(run.task_instance),  # which the events of Spark, dbt and a pausing task do not tell
    )


def _decisions_of(run: task_run.TaskRun) -> Decisions:
    if run.task_instance is None:  # a service, which lives long
        return Decisions()
    if run.observation and not run.is_recording:
        return run.observation.decisions
    return run.decisions


def _parameters_of(task: Any) -> dict[str, Any]:
    given = getattr(task, "params", None) or {}
    return dict(given.dump() if hasattr(given, "dump") else given)


def _code_of(run: task_run.TaskRun) -> UserCode | None:
    """None in the scheduler, which runs no task."""
    if run.observation and not run.is_recording:
        users_code = run.observation.code
    elif run.task is None and not run.errors:
        return None
    else:
        users_code = UserCode()
    if run.task is not None:
        written = code.written_templates(run.task)
        users_code.add_settings(written)
        users_code.add_names(_names_of(run.task_instance, written))
    return users_code


def _names_of(task_instance: Any, written: dict[str, Any]) -> list[object]:
    """The run's id, the task's Assets, and what its templates took from Variables and connections."""
    task = task_instance.task
    names: list[object] = [task_instance.run_id, str(getattr(task_instance, "map_index", ""))]
    names += [getattr(asset, "uri", None) for asset in (*(task.inlets or ()), *(task.outlets or ()))]
    for field, template in written.items():
        text = repr(template)
        if _FROM_SETTINGS.search(text) and not _FROM_DATA.search(text):
            names.append(getattr(task, field, None))
    return names
