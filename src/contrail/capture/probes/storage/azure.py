"""Azure's blob and Data Lake clients, blocking and asynchronous. Both name a file as `abfss://` does."""

from typing import Any
from urllib.parse import unquote, urlsplit

from contrail.capture import locations
from contrail.capture.ledger import Ledger
from contrail.capture.locations import FileId
from contrail.capture.patching import Call, Observer, observe
from contrail.capture.probes.network import sockets


def attach(blob: Any) -> None:
    writers = ("upload_blob", "commit_block_list", "append_block", "create_append_blob")
    copiers = ("start_copy_from_url", "upload_blob_from_url")
    observers: dict[str, Observer] = {
        **dict.fromkeys(("download_blob", "query_blob"), _read),
        **dict.fromkeys(writers, _written),
        **dict.fromkeys(copiers, lambda ledger, call: ledger.copied(_at(call.argument(1, "source_url")), _own(call))),
        "delete_blob": _deleted,
    }
    for name, observer in observers.items():
        observe(blob.BlobClient, name, observer, within=sockets.understood)


def attach_data_lake(lake: Any) -> None:
    observers: dict[str, Observer] = {
        "download_file": _read,
        "upload_data": _written,
        "flush_data": _written,
        "delete_file": _deleted,
        "rename_file": lambda ledger, call: ledger.moved(_own(call), _file(call.result)),
    }
    for name, observer in observers.items():
        observe(lake.DataLakeFileClient, name, observer, within=sockets.understood)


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


def _read(ledger: Ledger, call: Call) -> None:
    ledger.read(_own(call))


def _written(ledger: Ledger, call: Call) -> None:
    data = call.argument(1, "data")
    ledger.copied(locations.locate(data) if hasattr(data, "read") else None, _own(call))


def _deleted(ledger: Ledger, call: Call) -> None:
    ledger.removed(_own(call))
