"""Lineage that is stated by hand, for what capture cannot see."""

import os
from collections.abc import Iterable


def track(*, inputs: Iterable[object] | object = (), outputs: Iterable[object] | object = ()) -> None:
    """Add datasets to the lineage of the running task. Where nothing is being recorded, this does nothing.

    Each is a path or a URL, a `Table`, an Airflow Asset or an OpenLineage dataset.
    """
    from contrail.capture import recorder, reports

    if recording := recorder.active():
        with recorder.guarded("contrail.track"):
            for item in _each(inputs):
                recording.add(reports.Stated("inputs", item))
            for item in _each(outputs):
                recording.add(reports.Stated("outputs", item))


def _each(items: object) -> Iterable[object]:
    return items if isinstance(items, Iterable) and not isinstance(items, str | os.PathLike | dict) else [items]
