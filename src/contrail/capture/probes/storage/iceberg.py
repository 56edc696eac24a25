"""PyIceberg, and so the Iceberg tables of pandas and polars. A table is named by its folder."""

from typing import Any

from contrail.capture import locations, recorder, reports
from contrail.capture.patching import Call, ignore
from contrail.capture.probe import Probe, observe
from contrail.capture.recording import Recording
from contrail.model.lineage import Column, FileId

_SQL_CATALOG_METHODS = (
    *("__init__", "register_table", "load_table", "drop_table", "rename_table", "commit_table", "list_tables"),
    *("create_namespace", "drop_namespace", "list_namespaces", "load_namespace_properties"),
    *("update_namespace_properties", "namespace_exists"),
)


def _folder_of(table: Any) -> FileId | None:
    return locations.locate(table.location())


def _transaction_begun(recording: Recording, call: Call) -> None:
    if folder := _folder_of(call.argument(1, "table")):
        recording.add(reports.Root(folder, is_whole=True))


def _columns(table: Any) -> list[Column]:
    return [Column(field.name, str(field.field_type)) for field in table.schema().fields]


def _report(recording: Recording, table: Any, *, written: bool) -> None:
    folder = _folder_of(table)
    if folder is None:
        return
    recording.add(reports.Root(folder, is_whole=True))
    if written:
        recording.add(reports.Wrote(folder))
    else:
        recording.add(reports.FrameRead(folder, _columns(table), None, whole=True))


def _scanned(recording: Recording, call: Call) -> None:
    _report(recording, call.args[0], written=False)


def _returned_changed(recording: Recording, call: Call) -> None:
    _report(recording, call.result, written=True)


PROBE = Probe(
    hooks=[
        observe("pyiceberg.table:Transaction", _transaction_begun),
        observe("pyiceberg.table:Table.scan", _scanned),
        observe("pyiceberg.table:Transaction.commit_transaction", _returned_changed),
        observe("pyiceberg.table:CreateTableTransaction.commit_transaction", _returned_changed),
        # A catalog's own tables are not data, and would join every Iceberg table to every other.
        observe("pyiceberg.catalog.sql:SqlCatalog.create_table", _returned_changed, within=recorder.paused),
        *(
            observe(f"pyiceberg.catalog.sql:SqlCatalog.{name}", ignore, within=recorder.paused, optional=True)
            for name in _SQL_CATALOG_METHODS
        ),
    ],
    connections=["pyiceberg.catalog"],
    native_packages=["pyiceberg"],
)
