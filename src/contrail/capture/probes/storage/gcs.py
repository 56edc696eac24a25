"""Google Cloud Storage's client."""

from typing import Any

from contrail.capture import locations
from contrail.capture.ledger import Ledger
from contrail.capture.locations import FileId
from contrail.capture.patching import Call, observe


def attach(storage: Any) -> None:
    for name in ("download_as_bytes", "download_to_file", "download_to_filename"):
        observe(storage.Blob, name, _downloaded)
    for name in ("upload_from_file", "upload_from_filename"):
        observe(storage.Blob, name, lambda ledger, call: ledger.copied(_local(call), _own(call)))
    observe(storage.Blob, "upload_from_string", _uploaded)
    observe(storage.Blob, "open", _opened)
    observe(storage.Blob, "rewrite", lambda ledger, call: ledger.copied(_blob(call.argument(1, "source")), _own(call)))
    observe(storage.Blob, "compose", _composed)
    observe(
        storage.Bucket,
        "copy_blob",
        lambda ledger, call: ledger.copied(_blob(call.argument(1, "blob")), _blob(call.result)),
    )
    observe(storage.Bucket, "delete_blob", _deleted)
    observe(storage.Client, "download_blob_to_file", _downloaded_by_client)


def _blob(blob: Any) -> FileId:
    return locations.bucket_object("gs", blob.bucket.name, blob.name)


def _own(call: Call) -> FileId:
    return _blob(call.args[0])


def _local(call: Call) -> FileId | None:
    return locations.locate(call.argument(1, "filename", "file_obj"))


def _downloaded(ledger: Ledger, call: Call) -> None:
    ledger.copied(_own(call), None if isinstance(call.result, bytes) else _local(call))


def _uploaded(ledger: Ledger, call: Call) -> None:
    ledger.wrote(_own(call), size=call.args[0].size)


def _opened(ledger: Ledger, call: Call) -> None:
    if "w" in (call.argument(1, "mode") or "r"):  # a reader downloads through the methods above
        ledger.wrote(_own(call))


def _composed(ledger: Ledger, call: Call) -> None:
    for source in call.argument(1, "sources"):
        ledger.copied(_blob(source), _own(call))


def _deleted(ledger: Ledger, call: Call) -> None:
    ledger.removed(locations.bucket_object("gs", call.args[0].name, call.argument(1, "blob_name")))


def _downloaded_by_client(ledger: Ledger, call: Call) -> None:
    source = call.argument(1, "blob_or_uri")
    file = locations.locate(source) if isinstance(source, str) else _blob(source)
    ledger.copied(file, locations.locate(call.argument(2, "file_obj")))
