"""Delta tables, which deltalake reads and writes from Rust. A table is one dataset, named by its folder."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from contrail.capture import locations, reports
from contrail.capture.frames import inspection, loads, operations, traces
from contrail.capture.patching import Call, Function, Observer, unseen_by_warnings
from contrail.capture.probe import Hook, Probe, observe
from contrail.capture.probes.frames.delta_merges import Merge, from_source, own_edges
from contrail.capture.probes.frames.tabular import STORAGE, observe_outermost
from contrail.capture.recording import Recording
from contrail.capture.weak_map import WeakMap
from contrail.model.lineage import Column, FileId, Step

_QUERY = re.compile(r"[\s(]*(?:select|with|values|describe|show)\b", re.IGNORECASE)

_CLAUSES = (
    *("when_matched_update", "when_matched_update_all", "when_matched_delete"),
    *("when_not_matched_insert", "when_not_matched_insert_all"),
    *("when_not_matched_by_source_update", "when_not_matched_by_source_delete"),
)

_frames_being_written: list[None] = []
merges: WeakMap[Merge] = WeakMap()
"""By their builders. Their sources have escaped, so one that cannot be followed is of unknown origin."""


def _folder_of(recording: Recording, table: Any, options: Mapping[str, Any] | None = None) -> FileId | None:
    """For a `DeltaTable`, or for its path or URL with the storage options."""
    folder = locations.locate(table, options)
    if folder and folder.namespace.startswith("uc:"):
        recording.gap("used a Delta table by its name in Unity Catalog", "library", "deltalake", STORAGE)
        return None
    if folder:
        recording.add(reports.Root(folder, is_whole=True))
    return folder


def _columns_of(table: Any) -> list[Column]:
    return [Column(field.name, field.type.type) for field in table.schema().fields]


def report_frame_written(
    recording: Recording, target: Any, frame: Any, lineage: reports.Lineage | None, options: Mapping[str, Any]
) -> None:
    """`options` are those of `write_deltalake`."""
    if options.get("mode") == "ignore" and hasattr(target, "table_uri"):  # so the table is there, and stays as it is
        return
    folder = _folder_of(recording, target, options.get("storage_options"))
    if folder is None or lineage is None:
        operations.escape_all_among([frame])
    if folder is None:
        loads.let_escape(lineage)
        return
    if options.get("mode") == "overwrite" and options.get("predicate") is None:
        recording.add(reports.Emptied(folder))
    rows = inspection.rows_of(frame)
    if isinstance(frame, Sequence):  # of batches
        frame = frame[0]
    recording.add(reports.FrameWritten(folder, inspection.columns_of(frame), rows, append=True, lineage=lineage))


def _report_changed(
    recording: Recording,
    table: Any,
    filled: Sequence[str] = (),
    *,
    emptied: bool = False,
    lineage: reports.Lineage | None = None,
) -> None:
    """`filled` are the columns that got new values."""
    folder = _folder_of(recording, table)
    if folder is None:
        return
    columns = _columns_of(table)
    if emptied:
        recording.add(reports.Emptied(folder))
    recording.add(reports.Wrote(folder, is_followed=lineage is not None))
    recording.add(reports.RowsAdded(folder, None))
    recording.add(reports.LabelsFromSql([column.name for column in columns]))
    recording.add(reports.Described(folder, columns))
    recording.add(reports.Filled(folder, filled, lineage))


def _report_read(recording: Recording, table: Any, *, is_followed: bool = False) -> FileId | None:
    if folder := _folder_of(recording, table):
        recording.add(reports.FrameRead(folder, _columns_of(table), None, whole=True, is_followed=is_followed))
    return folder


def _opened(recording: Recording, call: Call) -> None:
    """That reads no rows. But the table's files are the table, should the task read them in another way."""
    _folder_of(recording, call.args[0])


def _read(recording: Recording, call: Call) -> None:
    _report_read(recording, call.args[0])


def _frame_read(recording: Recording, call: Call) -> None:
    """Its other options choose rows."""
    if folder := _report_read(recording, call.args[0], is_followed=True):
        given = [*call.args[1:], *map(call.kwargs.get, ("partitions", "filters"))]
        filters = [each for each in given if each is not None and not _are_names(each)]
        loads.load_into(recording, [folder], call.result, filters=filters)


def _are_names(given: Any) -> bool:
    return type(given) is list and all(type(each) is str for each in given)


def _registered(recording: Recording, call: Call) -> None:
    _report_read(recording, call.argument(2, "delta_table"))


def _queried(recording: Recording, call: Call) -> None:
    if not _QUERY.match(call.argument(1, "sql")):
        recording.gap("gave deltalake a statement that is no query", "statement", "deltalake", STORAGE)


def _written(recording: Recording, call: Call) -> None:
    frame = call.argument(1, "data")
    report_frame_written(recording, call.argument(0, "table_or_uri"), frame, loads.lineage_of(frame), call.kwargs)


def _created(recording: Recording, call: Call) -> None:
    mode = call.argument(3, "mode")
    if mode != "ignore":
        _report_changed(recording, call.result, emptied=mode == "overwrite")
    elif folder := _folder_of(recording, call.result):
        recording.add(reports.Ensured(folder))


def writing_for_a_frame(write: Function) -> Function:
    """polars writes a table's files itself, and commits them from another thread."""

    def write_watched(*args: Any, **kwargs: Any) -> Any:
        _frames_being_written.append(None)
        try:
            return write(*args, **kwargs)
        finally:
            _frames_being_written.pop()

    return unseen_by_warnings(write_watched)


def _made_from_files(recording: Recording, call: Call) -> None:
    if folder := _folder_of(recording, call.argument(0, "uri", "table_uri"), call.kwargs.get("storage_options")):
        recording.add(reports.Wrote(folder, is_followed=bool(_frames_being_written)))


def _files_committed(recording: Recording, call: Call) -> None:
    is_whole = call.argument(2, "mode") == "overwrite" and call.argument(5, "partition_filters") is None
    lineage = reports.Lineage({}, traces.NOTHING) if _frames_being_written else None
    _report_changed(recording, call.args[0], emptied=is_whole, lineage=lineage)


def _merged(recording: Recording, call: Call) -> None:
    merge = merges.get(call.args[0])
    if merge is None:
        recording.gap("ran a Delta merge that was built before the task", "library", "deltalake", STORAGE)
        return
    names = [column.name for column in _columns_of(merge.table)]
    lineage = merge.lineage(names)
    if lineage is None:
        _report_changed(recording, merge.table, names)
        return
    _report_changed(recording, merge.table, list(lineage.columns), lineage=from_source(lineage))
    if folder := _folder_of(recording, merge.table):
        recording.add(reports.Work(Step(writes={folder}, columns=own_edges(lineage, folder)), is_followed=True))


def _merge_begun(recording: Recording, call: Call) -> None:
    source = loads.lineage_of(call.argument(1, "source"))
    options = Call((None, None, *call.args[2:]), {**call.kwargs, "source": None}, None)  # which holds no frame
    merges[call.result] = Merge(call.args[0], options, source)


def _clause_added(name: str, recording: Recording, call: Call) -> None:
    if merge := merges.get(call.args[0]):
        merge.clauses.append((name, Call((None, *call.args[1:]), call.kwargs, None)))


def _updated(recording: Recording, call: Call) -> None:
    changes = call.argument(1, "updates") or call.argument(2, "new_values")
    _report_changed(recording, call.args[0], [name.strip('`"') for name in changes])


def _deleted(recording: Recording, call: Call) -> None:
    _report_changed(recording, call.args[0], emptied=call.argument(1, "predicate") is None)


def _restored(recording: Recording, call: Call) -> None:
    _report_changed(recording, call.args[0])


def _maintained(recording: Recording, call: Call) -> None:
    _report_changed(recording, call.args[0].table)


def _storage_opened(recording: Recording, call: Call) -> None:
    recording.gap("used deltalake's own file system", "library", "deltalake", STORAGE)


_OBSERVERS: dict[str, Observer] = {
    "deltalake:write_deltalake": _written,
    "deltalake.writer:write_deltalake": _written,
    "deltalake:convert_to_deltalake": _made_from_files,
    "deltalake:DeltaTable.create": _created,
    "deltalake:DeltaTable.to_pyarrow_dataset": _frame_read,
    "deltalake:DeltaTable.to_pyarrow_table": _frame_read,
    "deltalake:DeltaTable.to_pandas": _frame_read,
    "deltalake:DeltaTable.load_cdf": _read,
    "deltalake:DeltaTable.update": _updated,
    "deltalake:DeltaTable.delete": _deleted,
    "deltalake:DeltaTable.restore": _restored,
    "deltalake.table:TableMerger.execute": _merged,
    "deltalake.table:TableOptimizer.compact": _maintained,
    "deltalake.table:TableOptimizer.z_order": _maintained,
    "deltalake.table:TableAlterer.add_columns": _maintained,
    "deltalake.fs:DeltaStorageHandler": _storage_opened,
}
_IN_SOME_VERSIONS: dict[str, Observer] = {
    "deltalake:DeltaTable.scan": _read,
    "deltalake:DeltaTable.count": _read,
    "deltalake:DeltaTable.get_add_actions": _read,
    "deltalake:DeltaTable.__datafusion_table_provider__": _read,
    "deltalake:DeltaTable.create_write_transaction": _files_committed,
    "deltalake:QueryBuilder.register": _registered,
    "deltalake:QueryBuilder.execute": _queried,
    "deltalake.transaction:create_table_with_add_actions": _made_from_files,
}


def _hooks() -> Iterator[Hook]:
    yield observe("deltalake:DeltaTable", _opened)
    yield observe("deltalake:DeltaTable.merge", _merge_begun)
    for name in _CLAUSES:
        yield observe(f"deltalake.table:TableMerger.{name}", partial(_clause_added, name))
    for target, observer in _OBSERVERS.items():
        yield observe_outermost(target, observer)
    for target, observer in _IN_SOME_VERSIONS.items():
        yield observe_outermost(target, observer, optional=True)


PROBE = Probe(list(_hooks()), native_packages=["deltalake"])
