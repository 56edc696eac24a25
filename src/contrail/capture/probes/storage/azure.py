"""Azure's blob and Data Lake clients, blocking and asynchronous. Both name a file as `abfss://` does."""

from typing import Any
from urllib.parse import unquote, urlsplit

from contrail.capture import buffers, callers, locations, reports
from contrail.capture.patching import Call, Observer
from contrail.capture.probe import Hook, Probe, observe
from contrail.capture.recording import Recording
from contrail.model.lineage import FileId


def _file(client: Any) -> FileId:
    if hasattr(client, "blob_name"):
        return locations.azure_blob(client.account_name, client.container_name, client.blob_name)
    return locations.azure_blob(client.account_name, client.file_system_name, client.path_name)


def _own(call: Call) -> FileId:
    return _file(call.args[0])


def _at(url: str) -> FileId:
    parts = urlsplit(url)
    path = unquote(parts.path).lstrip("/")
    if ".core." in (parts.hostname or ""):  # elsewhere, as on an emulator, the account is already first in the path
        path = f"{parts.netloc.partition('.')[0]}/{path}"
    return locations.azure_blob(*path.split("/", 2))


def _read(recording: Recording, call: Call) -> None:
    recording.add(reports.Read(_own(call)))
    if call.argument(1, "offset", "query_expression") is None:
        buffers.received(recording, _own(call), call.result)


def _written(recording: Recording, call: Call) -> None:
    data = call.argument(1, "data")
    recording.add(reports.Copied(locations.locate(data) if hasattr(data, "read") else None, _own(call)))
    buffers.sent(recording, _own(call), data)


def _added(recording: Recording, call: Call) -> None:
    data = call.argument(1, "data")
    source = locations.locate(data) if hasattr(data, "read") else None
    if source:
        recording.add(reports.Read(source))
    recording.add(reports.Wrote(_own(call)))


def _added_from_url(recording: Recording, call: Call) -> None:
    recording.add(reports.Read(_at(call.argument(1, "source_url", "copy_source_url"))))
    recording.add(reports.Wrote(_own(call)))


def _deleted(recording: Recording, call: Call) -> None:
    recording.add(reports.Removed(_own(call)))


def _copied(recording: Recording, call: Call) -> None:
    recording.add(reports.Copied(_at(call.argument(1, "source_url", "copy_source_url")), _own(call)))


def _block_staged(recording: Recording, call: Call) -> None:
    recording.add(reports.Read(_at(call.argument(2, "source_url"))))


def _renamed(recording: Recording, call: Call) -> None:
    recording.add(reports.Moved(_own(call), _file(call.result)))


def _hooks(package: str, client: str, observers: dict[str, Observer]) -> list[Hook]:
    return [
        observe(f"{module}:{client}.{name}", observer, within=callers.understood, optional=name == "query_blob")
        for module in (package, f"{package}.aio")
        for name, observer in observers.items()
    ]


_BLOB: dict[str, Observer] = {
    "download_blob": _read,
    "query_blob": _read,
    "upload_blob": _written,
    "commit_block_list": _added,
    "append_block": _added,
    "create_append_blob": _written,
    "upload_page": _added,
    "append_block_from_url": _added_from_url,
    "upload_pages_from_url": _added_from_url,
    "start_copy_from_url": _copied,
    "upload_blob_from_url": _copied,
    "stage_block_from_url": _block_staged,
    "delete_blob": _deleted,
}
_DATA_LAKE: dict[str, Observer] = {
    "download_file": _read,
    "upload_data": _written,
    "flush_data": _added,
    "rename_file": _renamed,
    "delete_file": _deleted,
}

PROBE = Probe(
    hooks=[
        *_hooks("azure.storage.blob", "BlobClient", _BLOB),
        *_hooks("azure.storage.filedatalake", "DataLakeFileClient", _DATA_LAKE),
    ],
    connections=["azure.storage.blob", "azure.storage.filedatalake"],
    airflow_hooks=["WasbHook"],
    fsspec_protocols=["abfs", "abfss", "az"],
)
