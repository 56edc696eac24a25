"""Name the datasets that a task declares: as inlets and outlets, through `track`, or through its hooks' assets."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from contrail.airflow.compat import provider, runtime, supervisor
from contrail.airflow.task import hooks, task_run
from contrail.capture.recorder import contained
from contrail.capture.run_lineage import RunLineage
from contrail.model.lineage import Side
from contrail.model.table import Table

_PLAIN_LOCATIONS = ("s3:", "file:", "gs:", "postgres")

Declared = tuple[Side, Any]


def add_tracked(lineage: RunLineage) -> None:
    if lineage.observation:
        _state_all(lineage, lineage.observation.declared, "track")


def add_inlets_and_outlets(lineage: RunLineage, declared: Iterable[Declared]) -> None:
    _state_all(lineage, declared, "inlets_and_outlets")


def inlets_and_outlets(task_instance: Any, *, ended: bool) -> list[Declared]:
    """Before the task has run, only those that need no request, which would hold it up."""
    task = task_instance.task
    outlets = list(task.outlets)
    with contained("reading a task's asset events"):
        if ended:
            outlets += provider.assets_added_at_run_time(task_instance)
    items: list[Declared] = [("inputs", item) for item in task.inlets]
    items += [("outputs", item) for item in outlets]
    items = [(side, item) for side, item in items if _stands_for_data(item)]
    if ended:
        return items
    return [(side, item) for side, item in items if not _needs_request(item)]


def ask_ahead(task: Any, tracked: Iterable[Declared]) -> None:
    """Make the requests in the task's own process. Under `airflow dags test`, those of a fork get no answer."""
    items = [*task.inlets, *task.outlets, *(item for _, item in tracked)]
    wanted = list(dict.fromkeys(filter(_needs_request, items)))
    if not wanted:
        return
    answers = task_run.current.looked_up
    answers.update(dict.fromkeys(wanted, TimeoutError("Airflow was too slow to name a connection or an Asset")))

    def ask() -> None:
        for item in wanted:
            try:
                answers[item] = _named(item)
            except Exception as error:
                answers[item] = error

    with suppress(TimeoutError):
        supervisor.within(hooks.LOOKUP_SECONDS, ask)


def needs_converter(item: Any) -> bool:
    """Whether naming this takes a provider's converter. Loading the converters is slow."""
    uri = getattr(item, "uri", None)
    if isinstance(uri, str):
        return ":" in uri and not uri.startswith(_PLAIN_LOCATIONS)
    return hasattr(item, "cluster")


def _stands_for_data(item: Any) -> bool:
    """As an alias or a task id does not."""
    return runtime.refers_to_asset_by_name(item) or any(
        hasattr(item, name) for name in ("namespace", "url", "cluster", "uri")
    )


def _needs_request(item: Any) -> bool:
    return bool(item.conn_id) if isinstance(item, Table) else runtime.refers_to_asset_by_name(item)


def _state_all(lineage: RunLineage, declared: Iterable[Declared], source: str) -> None:
    answers = task_run.current.looked_up
    for side, item in declared:
        try:
            named = answers[item] if _needs_request(item) and item in answers else _named(item)
            if isinstance(named, Exception):
                lineage.failed(source, named)
            elif named is not None:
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
