"""The two ends of a trace: give one to a frame that was read, and report that of a frame that was written."""

import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from contrail.capture import recorder, reports
from contrail.capture.frames import conversions, inspection, traces
from contrail.capture.frames.traces import IDENTITY, NOTHING, UNKNOWN, Trace, merged
from contrail.capture.recording import Recording
from contrail.model.facets import WITHHELD
from contrail.model.lineage import DatasetId

EARLIER = DatasetId("loaded:", "")
EARLIER_VALUES: reports.Origins = frozenset({(EARLIER, "value", IDENTITY)})
"""As `UNKNOWN`, but only if something had left the traced world when `reports.Steered` came."""


def is_load(node: DatasetId) -> bool:
    return node.namespace.startswith("loaded:")


def load_of(dataset: DatasetId) -> DatasetId:
    """Stands for what was read of a dataset. It outlasts a scratch file, and is the same in all processes.

    A local file that is filled again gives another load, so that its earlier and its later frames stay apart.
    """
    version = ""
    if dataset.namespace == "file" and os.path.isfile(dataset.name):
        status = os.stat(dataset.name)
        version = f"{status.st_ino}-{status.st_mtime_ns}-{status.st_size}"
    return DatasetId(f"loaded:{version}:{dataset.namespace}", dataset.name)


def loaded(recording: Recording, datasets: Iterable[DatasetId], labels: Sequence[object]) -> Trace:
    """The trace of columns that were just read, under these labels, from one or more datasets."""
    names = [label if isinstance(label, str) else WITHHELD for label in labels]
    loads = []
    for dataset in datasets:
        loads.append(load_of(dataset))
        recording.add(reports.Loaded(dataset, loads[-1], list(dict.fromkeys(names))))
    columns = tuple(frozenset((load, name, IDENTITY) for load in loads) for name in names)
    return Trace(columns, frozenset((load, None, IDENTITY) for load in loads))


def _filter_keys(recording: Recording, datasets: Sequence[DatasetId], filters: Any) -> reports.Origins:
    """The columns in a reader's `filters`, which are lists of `(column, operator, value)` or an Arrow expression."""
    if type(filters) is tuple and isinstance(filters[0], str):
        return merged(*loaded(recording, datasets, filters[:1]).columns, UNKNOWN)
    if type(filters) in (list, tuple):
        return merged(*(_filter_keys(recording, datasets, each) for each in filters))
    return merged(*loaded(recording, datasets, [WITHHELD]).columns, UNKNOWN)


def written(labels: Sequence[object], trace: Trace, level_names: Sequence[object] = ()) -> reports.Lineage:
    """For `FrameWritten` and `Filled`. A level of the index counts if it has a name, or holds more than row numbers."""
    levels = [(name, each) for name, each in zip(level_names, trace.levels, strict=False) if name or each - UNKNOWN]
    columns: dict[str, list[reports.Origins]] = {}
    for label, origins in (*levels, *zip(labels, trace.columns, strict=True)):
        columns.setdefault(label if isinstance(label, str) else WITHHELD, []).append(origins)
    rows = merged(trace.rows, UNKNOWN) if recorder.current and recorder.current.has_branched else trace.rows
    return reports.Lineage({name: frozenset(merged(*each)) for name, each in columns.items()}, rows)


def load_into(
    recording: Recording,
    datasets: Sequence[DatasetId],
    frame: Any,
    *,
    are_names_known: bool = True,
    filters: Any = None,
) -> None:
    """Trace a frame of any library that has just been read. Its labels are taken for its columns' names there."""
    levels, labels = inspection.labels_of(frame)
    named = [name for name in levels if name is not None]
    trace = loaded(recording, datasets, [name if are_names_known else WITHHELD for name in (*named, *labels)])
    if filters is not None:
        trace = trace.with_rows_from(_filter_keys(recording, datasets, filters), traces.FILTER)
    own = iter(trace.columns)
    index = tuple(NOTHING if name is None else next(own) for name in levels)
    conversions.give_frame(frame, Trace(tuple(own), trace.rows, index or (NOTHING,)))


def give_by_name(frame: Any, lineage: reports.Lineage) -> None:
    """For a frame that was read back from a buffer, all of whose values have escaped."""
    levels, labels = inspection.labels_of(frame)
    known = {name: origins for name, origins in lineage.columns.items() if name != WITHHELD}
    unnamed = UNKNOWN if WITHHELD in lineage.columns or _has_own_index(frame) else NOTHING
    index = tuple(unnamed if name is None else known.get(name, UNKNOWN) for name in levels)
    columns = tuple(known.get(label, UNKNOWN) for label in labels)
    conversions.give_frame(frame, Trace(columns, lineage.rows, index or (NOTHING,)))


def _has_own_index(frame: Any) -> bool:
    return hasattr(type(frame), "iloc") and type(frame.index).__name__ != "RangeIndex"


def lineage_of(
    frame: Any, each_column: Callable[[reports.Origins], reports.Origins] = frozenset
) -> reports.Lineage | None:
    """Of a frame of any library that is written whole. None where it is not traced."""
    trace = traces.of(frame)
    if trace is None or not inspection.is_tabular(frame) or inspection.is_lazy(frame):
        return None
    levels, labels = inspection.labels_of(frame)
    if len(labels) != len(trace.columns):
        traces.escape(trace.everything())
        return None
    return written(labels, trace._replace(columns=tuple(map(each_column, trace.columns))), levels)


def lineage_of_all(frames: Sequence[Any]) -> reports.Lineage | None:
    """Of frames that are written as one dataset. A name that stands for columns of different origins is unknown."""
    lineages = [each for each in map(lineage_of, frames) if each]
    if len(lineages) < len(frames):
        for frame in frames:
            traces.escape_all_of(frame)
        return None
    variants: dict[str, set[reports.Origins]] = {}
    for lineage in lineages:
        for name, origins in lineage.columns.items():
            variants.setdefault(name, set()).add(origins)
    columns = {}
    for name, several in variants.items():
        columns[name] = merged(*several)
        if len(several) > 1:
            traces.escape(columns[name])
            columns[name] = UNKNOWN
    return reports.Lineage(columns, merged(*(each.rows for each in lineages)))


def let_escape(lineage: reports.Lineage | None) -> None:
    """For a frame whose target is not known."""
    if lineage:
        traces.escape(merged(*lineage.columns.values(), lineage.rows))
