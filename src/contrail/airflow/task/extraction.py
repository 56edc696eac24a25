"""Gather what is stated about a task: by its extractor or operator, by hooks, by inlets and outlets, by `track`.

The provider takes the first source that has anything. Here each adds to the run, and one that fails costs only itself.
"""

import copy
import functools
import gc
import os
import time
from collections.abc import Callable
from typing import Any

from openlineage.client.serde import Serde

from contrail.airflow.compat import provider, runtime, supervisor
from contrail.airflow.programs import cosmos
from contrail.airflow.task import concealed, declared, hooks, task_run
from contrail.capture.recorder import contained
from contrail.capture.run_lineage import RunLineage
from contrail.delivery import scrub
from contrail.model import facets
from contrail.model.facets import Json
from contrail.model.lineage import Side
from contrail.model.names import holds_files

ENTRY_POINT_GROUP = "openlineage.airflow.extractors"
_SHARE_OF_TIMEOUT = 0.6
"""The provider ends an event's whole process at its time-out, so the sources have to give up well before."""
_LEAST_SHARE = 0.1
"""What a source still gets when those before it have used up the time."""

_FILE_TRANSFERS = ("airflow.providers.sftp.operators.sftp", "airflow.providers.ftp.operators.ftp")
"""These would list the files that capture has seen a second time, each under the IP address of its machine."""

_SNOWFLAKE_COPY = "airflow.providers.snowflake.transfers.copy_into_snowflake"
"""It names its table by the connection's host and default schema, which can make a second dataset of the one seen."""

Source = tuple[str, Callable[[RunLineage], None]]

_METHODS = {
    "running": ("start",),
    "failed": ("failure", "complete", "start"),
}


def extract(manager: Any, state: str) -> None:
    run = task_run.current
    if run.task_instance is None:
        return
    if os.getpid() != run.pid:
        gc.disable()  # this fork ends with its event, and a collection would copy the task's memory
    task = run.task
    ended = state != "running"
    lineage = run.lineage = _seen(run, ended=ended)

    def add_extracted(part: RunLineage) -> None:
        _add_extracted(part, manager, run, state)

    def add_operators_own(part: RunLineage) -> None:
        _take(part, name, _from_operator(part, task, run.task_instance, state))
        cosmos.correct(part, task)
        _leave_out_athenas_results(part, task)

    name = type(task).__name__
    sources = _declarations(lineage, run, ended=ended)
    if task.task_type in manager.extractors or runtime.entry_points(ENTRY_POINT_GROUP):
        sources.append((name, add_extracted))
    elif not _has_own_methods(task):
        with contained("describing an operator"):
            lineage.run_facets |= provider.unknown_operator_facets(task)
    if _has_own_methods(task):
        sources.append((name, add_operators_own))
    _gather(lineage, sources)


def _leave_out_athenas_results(lineage: RunLineage, task: Any) -> None:
    """The operator states the folder of all queries' result files as an output."""
    if any(cls.__name__ == "AthenaOperator" for cls in type(task).__mro__):
        lineage.stated = [(side, each) for side, each in lineage.stated if not holds_files(each["namespace"])]


def runs_others_code(manager: Any, task: Any) -> bool:
    """Whether extraction may run code that is neither the provider's nor ours."""
    configured = manager.extractors.get(task.task_type)
    has_custom_extractor = configured is not None and not provider.is_providers(configured)
    return has_custom_extractor or _has_own_methods(task) or bool(runtime.entry_points(ENTRY_POINT_GROUP))


def _has_own_methods(task: Any) -> bool:
    return any(hasattr(task, f"get_openlineage_facets_on_{moment}") for moment in _METHODS["failed"])


def from_providers_event(event: Json, run: task_run.TaskRun) -> RunLineage:
    """Where the provider's extraction cannot be replaced, what it found counts as stated."""
    ended = event.get("eventType") != "START"
    lineage = seen_and_declared(run, ended=ended)
    sides: tuple[Side, ...] = ("inputs",) if run.is_skipped else ("inputs", "outputs")
    for side in sides:
        for dataset in event.get(side, ()):
            if "{{" in dataset["namespace"] + dataset["name"]:  # an inlet or outlet, which is added as it is rendered
                continue
            if "sql" in event["job"].get("facets", {}):  # its parser's columns are often wrong
                dataset.get("facets", {}).pop("columnLineage", None)
            lineage.state(side, dataset)
    return lineage


def seen_and_declared(run: task_run.TaskRun, *, ended: bool) -> RunLineage:
    """The run's lineage without what an extractor or the operator would add."""
    lineage = _seen(run, ended=ended)
    _gather(lineage, _declarations(lineage, run, ended=ended))
    return lineage


def _seen(run: task_run.TaskRun, *, ended: bool) -> RunLineage:
    lineage = RunLineage(run.observation if ended else None)
    if run.code:
        with contained("reading a task's scripts"):
            lineage.job_facets[facets.CODE] = run.code.facet(lineage.observation)
    return lineage


def _declarations(lineage: RunLineage, run: task_run.TaskRun, *, ended: bool) -> list[Source]:
    """Only those that have something to say, since a thread is slow to start in a fresh fork."""
    sources: list[Source] = []
    items = declared.inlets_and_outlets(run, ended=ended)
    if run.is_skipped:
        items = [(side, item) for side, item in items if side == "inputs"]
    if items:
        sources.append(("inlets_and_outlets", lambda part: declared.add_inlets_and_outlets(part, items)))
    if lineage.observation and lineage.observation.declared:
        sources.append(("track", declared.add_tracked))
    return sources


def _gather(lineage: RunLineage, sources: list[Source]) -> None:
    timeout = provider.event_timeout()
    deadline = time.monotonic() + timeout * _SHARE_OF_TIMEOUT
    for source, add in sources:
        # A source that is late goes on running, so it gets an object of its own to write to.
        part = RunLineage(lineage.observation)
        seconds = max(deadline - time.monotonic(), timeout * _LEAST_SHARE)
        try:
            supervisor.within(round(seconds, 1), functools.partial(add, part))
        except Exception as error:
            _fail(lineage, source, error)
        lineage.stated += part.stated
        lineage.errors += part.errors
        lineage.run_facets |= part.run_facets
        lineage.job_facets |= part.job_facets


def _fail(lineage: RunLineage, source: str, error: Exception) -> None:
    with contained("reading an extractor's error"):
        concealed.add_error(error)
        lineage.failed(source, error)


@functools.cache
def registered_extractors() -> tuple[dict[str, Any], dict[str, Exception]]:
    """The extractors of installed packages by operator name, and why others did not load."""
    extractors, errors = {}, {}
    for entry_point in runtime.entry_points(ENTRY_POINT_GROUP):
        try:
            extractor = entry_point.load()
            extractors.update(dict.fromkeys(extractor.get_operator_classnames(), extractor))
        except Exception as error:
            errors[entry_point.value] = error
    return extractors, errors


def _add_extracted(lineage: RunLineage, manager: Any, run: task_run.TaskRun, state: str) -> None:
    task = run.task
    extractors, errors = registered_extractors()
    for name, error in errors.items():
        lineage.failed(name, error)
    extractor_class = manager.extractors.get(task.task_type)
    if not extractor_class or provider.is_providers(extractor_class):  # one that the user has configured comes first
        extractor_class = extractors.get(task.task_type, extractor_class)
    if extractor_class:
        try:
            _take(lineage, extractor_class.__name__, _from_extractor(extractor_class, run, state))
        except Exception as error:
            _fail(lineage, extractor_class.__name__, error)
    elif not _has_own_methods(task):
        lineage.run_facets |= provider.unknown_operator_facets(task)


def defines_only_extract(extractor_class: Any) -> bool:
    """As older extractors do, which leaves them abstract."""
    members = vars(extractor_class)
    return members.get("__abstractmethods__") == {"_execute_extraction"} and "extract" in members


def _from_extractor(extractor_class: Any, run: task_run.TaskRun, state: str) -> Any:
    if defines_only_extract(extractor_class):
        extractor_class = type(extractor_class.__name__, (extractor_class,), {"_execute_extraction": lambda self: None})
    extractor = extractor_class(run.task)
    # Finding a function's text searches every loaded module, and scrubbing would only drop it again.
    is_wasted = provider.reads_python_source(extractor_class) and "source_code" not in scrub.revealed_if_valid()
    extractor.source_code_enabled = run.policy.source_code and not is_wasted
    if state == "running":
        return extractor.extract()
    if state == "failed" and getattr(extractor, "extract_on_failure", None):
        return extractor.extract_on_failure(run.task_instance)
    return extractor.extract_on_complete(run.task_instance)


def _from_operator(lineage: RunLineage, task: Any, task_instance: Any, state: str) -> Any:
    on_start = getattr(task, "get_openlineage_facets_on_start", None)
    if getattr(on_start, "__module__", None) in _FILE_TRANSFERS and not getattr(task, "deferrable", False):
        return None
    if getattr(on_start, "__qualname__", "").startswith("BaseSQLOperator."):
        if state == "running":
            return None
        # This would parse the SQL again, less well and with queries of its own. What builds on it, such as the
        # results of checks, gets what was seen instead.
        task = copy.copy(task)
        task.__dict__["get_openlineage_facets_on_start"] = lambda: hooks.sql_operator_lineage(task, lineage, state)
    for moment in _METHODS.get(state, ("complete", "start")):
        method = getattr(task, f"get_openlineage_facets_on_{moment}", None)
        if not callable(method):
            continue
        given = method() if moment == "start" else method(task_instance)
        if getattr(method, "__module__", None) == _SNOWFLAKE_COPY and lineage.observation:
            given.outputs = []
        return given
    return None


def _take(lineage: RunLineage, source: str, given: Any) -> None:
    if given is None:
        return
    sides: dict[Side, Any] = {"inputs": given.inputs}
    if not task_run.current.is_skipped:
        sides["outputs"] = given.outputs
    for side, datasets in sides.items():
        for dataset in datasets or ():
            try:
                lineage.state(side, dataset)
            except Exception as error:
                lineage.failed(source, error)
    for own, stated in ((lineage.run_facets, given.run_facets), (lineage.job_facets, given.job_facets)):
        for name, facet in (stated or {}).items():
            try:
                if facet is not None:
                    own[name] = Serde.to_dict(facet)
            except Exception as error:
                lineage.failed(source, error)
