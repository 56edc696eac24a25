"""Name the datasets that a task declares: as inlets and outlets, through `track`, or through its hooks' assets."""

from typing import Any

from contrail.airflow import hooks, seams
from contrail.capture.observation import Side
from contrail.capture.report import Report
from contrail.declare import Table

_PLAIN_LOCATIONS = ("s3:", "file:", "gs:", "postgres")


def add_tracked(report: Report) -> None:
    for side, item in report.observation.declared if report.observation else ():
        _state(report, side, item, "track")


def add_inlets_and_outlets(report: Report, inlets: list[Any], outlets: list[Any]) -> None:
    sides: dict[Side, list[Any]] = {"inputs": inlets, "outputs": outlets}
    for side, items in sides.items():
        for item in items:
            # An alias, a reference or a task id stands for no data by itself.
            if isinstance(item, Table) or any(hasattr(item, name) for name in ("namespace", "url", "cluster", "extra")):
                _state(report, side, item, "inlets_and_outlets")


def needs_look_up(item: Any) -> bool:
    """Whether naming this takes a connection or a provider's converter. Loading the converters is slow."""
    if isinstance(item, Table):
        return bool(item.conn_id)
    if isinstance(uri := getattr(item, "uri", None), str):
        return ":" in uri and not uri.startswith(_PLAIN_LOCATIONS)
    return hasattr(item, "cluster")


def _state(report: Report, side: Side, item: Any, source: str) -> None:
    try:
        if (named := _named(item)) is not None:
            report.state(side, named)
    except Exception as error:
        report.failed(source, error)


def _named(item: Any) -> Any:
    if isinstance(item, hooks.HookAsset):
        return item.dataset()
    if isinstance(item, Table):
        return hooks.locate_table(item) if item.conn_id else item
    converted = seams.convert_to_dataset(item) if needs_look_up(item) else None
    if isinstance(uri := getattr(item, "uri", None), str):
        # An Asset that is only a name is a signal, and the provider links the runs that it joins.
        return converted or (uri if "://" in uri or uri.startswith("/") else None)
    return converted or getattr(item, "url", item)
