"""Gather what is stated about a task: by its extractor or operator, by hooks, by inlets and outlets, by `track`.

The provider takes the first source that has anything. Here each adds to the run, and one that fails costs only itself.
"""

import copy
import functools
import gc
import os
from collections.abc import Callable
from typing import Any

from openlineage.client.serde import Serde

from contrail.airflow import hooks, seams, task_run
from contrail.airflow.declared import add_inlets_and_outlets, add_tracked
from contrail.capture.observation import Side
from contrail.capture.recorder import guarded
from contrail.capture.report import Report
from contrail.delivery import scrub
from contrail.model import facets
from contrail.model.facets import Json
from contrail.time_limit import within

ENTRY_POINT_GROUP = "openlineage.airflow.extractors"
_SHARE_OF_TIMEOUT = 0.6
"""The provider ends an event's whole process at its time-out, so a source has to give up well before."""

_METHODS = {
    "running": ("start",),
    "failed": ("failure", "complete", "start"),
}


def extract(manager: Any, state: str) -> None:
    if (run := task_run.current) is None:
        return
    if os.getpid() != run.pid:
        gc.disable()  # this fork ends with its event, and a collection would copy the task's memory
    task = run.task_instance.task
    run.report = report = _own_report(run, ended=state != "running")
    if task.task_type in manager.extractors or runs_others_code(manager, task):
        _attempt(report, type(task).__name__, lambda part: _add_extracted(part, manager, run, state), _SHARE_OF_TIMEOUT)
    else:
        with guarded("describing an operator"):
            report.run_facets |= seams.unknown_operator_facets(task)


def runs_others_code(manager: Any, task: Any) -> bool:
    """Whether extraction may run code that is neither the provider's nor ours."""
    configured = manager.extractors.get(task.task_type)
    has_custom_extractor = configured is not None and not seams.is_providers(configured)
    return has_custom_extractor or _has_own_methods(task) or bool(seams.entry_points(ENTRY_POINT_GROUP))


def _has_own_methods(task: Any) -> bool:
    return any(hasattr(task, f"get_openlineage_facets_on_{moment}") for moment in _METHODS["failed"])


def from_providers_event(event: Json, run: task_run.TaskRun) -> Report:
    """Where the provider's extraction cannot be replaced, what it found counts as stated."""
    report = _own_report(run, ended=event.get("eventType") != "START")
    sides: tuple[Side, ...] = ("inputs", "outputs")
    for side in sides:
        for dataset in event.get(side, ()):
            if "sql" in event["job"].get("facets", {}):  # its parser's columns are often wrong
                dataset.get("facets", {}).pop("columnLineage", None)
            report.state(side, dataset)
    return report


def _own_report(run: task_run.TaskRun, *, ended: bool) -> Report:
    report = Report(run.observation if ended else None)
    if run.code:
        report.job_facets[facets.CODE] = run.code
    task = run.task_instance.task
    outlets = list(task.outlets)
    with guarded("reading a task's asset events"):
        outlets += seams.assets_added_at_run_time(run.task_instance) if ended else ()
    if task.inlets or outlets:
        _attempt(report, "inlets_and_outlets", lambda part: add_inlets_and_outlets(part, task.inlets, outlets), 0.1)
    if report.observation and report.observation.declared:
        _attempt(report, "track", add_tracked, 0.1)
    return report


def _attempt(report: Report, source: str, add: Callable[[Report], None], share: float) -> None:
    """Only for a source that has something to say, since a thread is slow to start in a fresh fork."""
    # A source that is late goes on running, so it gets a report of its own to write to.
    part = Report(report.observation)
    try:
        within(seams.event_timeout() * share, lambda: add(part))
    except Exception as error:
        report.failed(source, error)
    report.stated += part.stated
    report.errors += part.errors
    report.run_facets |= part.run_facets
    report.job_facets |= part.job_facets


@functools.cache
def registered_extractors() -> tuple[dict[str, Any], dict[str, Exception]]:
    """The extractors of installed packages by operator name, and why others did not load."""
    extractors, errors = {}, {}
    for entry_point in seams.entry_points(ENTRY_POINT_GROUP):
        try:
            extractor = entry_point.load()
            extractors.update(dict.fromkeys(extractor.get_operator_classnames(), extractor))
        except Exception as error:
            errors[entry_point.value] = error
    return extractors, errors


def _add_extracted(report: Report, manager: Any, run: task_run.TaskRun, state: str) -> None:
    task_instance, task = run.task_instance, run.task_instance.task
    extractors, errors = registered_extractors()
    for name, error in errors.items():
        report.failed(name, error)
    configured = manager.extractors.get(task.task_type)
    is_replaceable = not configured or seams.is_providers(configured)
    extractor_class = extractors.get(task.task_type, configured) if is_replaceable else configured
    if extractor_class:
        try:
            _take(report, _from_extractor(extractor_class, run, state))
        except Exception as error:
            report.failed(extractor_class.__name__, error)
    if _has_own_methods(task):
        _take(report, _from_operator(report, task, task_instance, state))
    elif not extractor_class:
        report.run_facets |= seams.unknown_operator_facets(task)


def defines_only_extract(extractor_class: Any) -> bool:
    """As older extractors do, which leaves them abstract."""
    members = vars(extractor_class)
    return members.get("__abstractmethods__") == {"_execute_extraction"} and "extract" in members


def _from_extractor(extractor_class: Any, run: task_run.TaskRun, state: str) -> Any:
    if defines_only_extract(extractor_class):
        extractor_class = type(extractor_class.__name__, (extractor_class,), {"_execute_extraction": lambda self: None})
    extractor = extractor_class(run.task_instance.task)
    # Finding a function's text searches every loaded module, and scrubbing would only drop it again.
    is_wasted = seams.reads_python_source(extractor_class) and "source_code" not in scrub.revealed_if_valid()
    extractor.source_code_enabled = run.policy.source_code and not is_wasted
    if state == "running":
        return extractor.extract()
    on_failure = getattr(extractor, "extract_on_failure", None) if state == "failed" else None
    return (on_failure or extractor.extract_on_complete)(run.task_instance)


def _from_operator(report: Report, task: Any, task_instance: Any, state: str) -> Any:
    on_start = getattr(task, "get_openlineage_facets_on_start", None)
    if getattr(on_start, "__qualname__", "").startswith("BaseSQLOperator."):
        if state == "running":
            return None
        # This would parse the SQL again, less well and with queries of its own. What builds on it, such as the
        # results of checks, gets what was seen instead.
        task = copy.copy(task)
        task.__dict__["get_openlineage_facets_on_start"] = lambda: hooks.sql_operator_lineage(task, report, state)
    for moment in _METHODS.get(state, ("complete", "start")):
        if callable(method := getattr(task, f"get_openlineage_facets_on_{moment}", None)):
            return method() if moment == "start" else method(task_instance)
    return None


def _take(report: Report, lineage: Any) -> None:
    if lineage is None:
        return
    sides: dict[Side, Any] = {"inputs": lineage.inputs, "outputs": lineage.outputs}
    for side, datasets in sides.items():
        for dataset in datasets or ():
            report.state(side, dataset)
    for own, given in ((report.run_facets, lineage.run_facets), (report.job_facets, lineage.job_facets)):
        own.update({name: Serde.to_dict(facet) for name, facet in (given or {}).items() if facet is not None})
