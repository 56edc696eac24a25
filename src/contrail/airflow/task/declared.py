"""Name the datasets that a task declares: as inlets and outlets, through `track`, or through its hooks' assets."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from contrail.airflow.compat import provider, runtime, supervisor
from contrail.airflow.task import hooks, task_run, templates
from contrail.capture import stated_tables
from contrail.capture.patching import Call
from contrail.capture.recorder import contained
from contrail.capture.recording import Recording
from contrail.capture.run_lineage import RunLineage
from contrail.model.lineage import Side
from contrail.model.table import Table

_PLAIN_LOCATIONS = ("s3:", "file:", "gs:", "postgres", "duckdb:", "sqlite:")

Declared = tuple[Side, Any]


def attach() -> None:
    """Only the newest providers tell which Assets a task added to an alias."""
    runtime.when_added_to_alias(_added_to_alias)


def _added_to_alias(recording: Recording, call: Call) -> None:
    task_run.current.added_to_aliases.append(call.argument(1, runtime.ASSET))


def add_tracked(lineage: RunLineage) -> None:
    if lineage.observation:
        _state_all(lineage, lineage.observation.declared, "track")


def add_inlets_and_outlets(lineage: RunLineage, declared: Iterable[Declared]) -> None:
    _state_all(lineage, declared, "inlets_and_outlets")


def inlets_and_outlets(run: task_run.TaskRun, *, ended: bool) -> list[Declared]:
    """Before the task has run, only those that can be named without holding it up."""
    outlets = [*run.task.outlets, *run.added_to_aliases]
    with contained("reading a task's asset events"):
        if ended:
            outlets += provider.assets_added_at_run_time(run.task_instance)
    items: list[Declared] = [("inputs", item) for item in run.task.inlets if _is_inlet(item)]
    items += [("outputs", item) for item in outlets if _stands_for_data(item)]
    if ended:
        return items
    return [(side, item) for side, item in items if not _is_named_afterwards(item)]


def ask_ahead(run: task_run.TaskRun, tracked: Iterable[Declared]) -> None:
    """Make the requests in the task's own process. Under `airflow dags test`, those of a fork get no answer."""
    written = list(filter(_is_named_afterwards, [*run.task.inlets, *filter(_stands_for_data, run.task.outlets)]))
    given = [*run.added_to_aliases, *(item for _, item in tracked)]
    wanted = [*written, *dict.fromkeys(filter(_needs_request, given))]
    if not wanted:
        return
    answers = run.looked_up
    too_slow = TimeoutError("Airflow was too slow to name a connection or an Asset")
    answers.update(dict.fromkeys(map(repr, wanted), too_slow))

    def ask() -> None:
        for position, item in enumerate(wanted):
            # What the task gives at run time may come from data, so it is never run as a template.
            is_written = position < len(written)
            try:
                items = _stood_for(item, run.task_instance) if is_written else [item]
                answers[repr(item)] = [_named(each) for each in items]
            except Exception as error:
                answers[repr(item)] = error

    with suppress(TimeoutError):
        supervisor.within(hooks.LOOKUP_SECONDS, ask)


def needs_converter(item: Any) -> bool:
    """Whether naming this takes a provider's converter. Loading the converters is slow."""
    uri = getattr(item, "uri", None)
    if isinstance(uri, str):
        return ":" in uri and not uri.startswith(_PLAIN_LOCATIONS)
    return hasattr(item, "cluster")


def _stands_for_data(item: Any) -> bool:
    """As a task id does not."""
    return runtime.refers_to_asset_by_name(item) or any(
        hasattr(item, name) for name in ("namespace", "url", "cluster", "uri")
    )


def _is_inlet(item: Any) -> bool:
    """As an outlet, an alias stands only for the Assets that the task adds to it."""
    return _stands_for_data(item) or runtime.is_asset_alias(item)


def _is_named_afterwards(item: Any) -> bool:
    """A template may make requests too. A URL in a file needs the tables that the task was seen to use."""
    is_in_a_file = stated_tables.is_in_a_file(str(getattr(item, "uri", "")))
    return is_in_a_file or _needs_request(item) or runtime.is_asset_alias(item) or templates.has_template(item)


def _stood_for(item: Any, task_instance: Any) -> list[Any]:
    if runtime.is_asset_alias(item):
        return runtime.assets_behind(item, task_instance)
    if templates.has_template(item):
        return [templates.rendered(item, task_instance)]
    return [item]


def _needs_request(item: Any) -> bool:
    return bool(item.conn_id) if isinstance(item, Table) else runtime.refers_to_asset_by_name(item)


def _state_all(lineage: RunLineage, declared: Iterable[Declared], source: str) -> None:
    answers = task_run.current.looked_up
    for side, item in declared:
        try:
            answer = answers.get(repr(item)) if _is_named_afterwards(item) else None
            if isinstance(answer, Exception):
                raise answer
            for named in [_named(item)] if answer is None else answer:
                if named is not None:
                    lineage.state(side, named)
        except Exception as error:
            lineage.failed(source, error)


def _named(item: Any) -> Any:
    if isinstance(item, hooks.HookAsset):
        return item.dataset()
    if isinstance(item, Table):
        return hooks.locate_table(item) if item.conn_id else item
    if runtime.refers_to_asset_by_name(item):
        item = runtime.asset_named(item.name)
    converted = provider.convert_to_dataset(item) if needs_converter(item) else None
    uri = getattr(item, "uri", None)
    if isinstance(uri, str):
        # An Asset that is only a name is a signal, and the provider links the runs that it joins.
        names_data = "://" in uri or uri.startswith("/")
        return converted or (uri if names_data else None)
    return converted or getattr(item, "url", item)
