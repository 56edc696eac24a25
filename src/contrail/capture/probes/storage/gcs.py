"""Google Cloud Storage's client."""

from typing import Any

from contrail.capture import buffers, locations, reports
from contrail.capture.patching import Call
from contrail.capture.probe import Probe, observe
from contrail.capture.recording import Recording
from contrail.model.lineage import FileId


def _blob(blob: Any) -> FileId:
    return locations.bucket_object("gs", blob.bucket.name, blob.name)


def _own(call: Call) -> FileId:
    return _blob(call.args[0])


def _local(call: Call) -> Any:
    return call.argument(1, "filename", "file_obj")


def _downloaded(recording: Recording, call: Call) -> None:
    buffers.report_download(recording, _own(call), call.result if isinstance(call.result, bytes) else _local(call))


def _uploaded(recording: Recording, call: Call) -> None:
    recording.add(reports.Wrote(_own(call), size=call.args[0].size, replaces=True))
    buffers.sent(recording, _own(call), call.argument(1, "data"))


def _opened(recording: Recording, call: Call) -> None:
    if "w" in (call.argument(1, "mode") or "r"):  # a reader downloads through the methods above
        recording.add(reports.Wrote(_own(call), replaces=True))
    else:
        buffers.received(recording, _own(call), call.result)


def _composed(recording: Recording, call: Call) -> None:
    for source in call.argument(1, "sources"):
        recording.add(reports.Copied(_blob(source), _own(call)))


def _deleted(recording: Recording, call: Call) -> None:
    recording.add(reports.Removed(locations.bucket_object("gs", call.args[0].name, call.argument(1, "blob_name"))))


def _downloaded_by_client(recording: Recording, call: Call) -> None:
    source = call.argument(1, "blob_or_uri")
    file = locations.locate(source) if isinstance(source, str) else _blob(source)
    buffers.report_download(recording, file, call.argument(2, "file_obj"))


def _uploaded_file(recording: Recording, call: Call) -> None:
    buffers.report_upload(recording, _local(call), _own(call))


def _rewritten(recording: Recording, call: Call) -> None:
    recording.add(reports.Copied(_blob(call.argument(1, "source")), _own(call)))


def _copied(recording: Recording, call: Call) -> None:
    recording.add(reports.Copied(_blob(call.argument(1, "blob")), _blob(call.result)))


def _moved(recording: Recording, call: Call) -> None:
    recording.add(reports.Moved(_blob(call.argument(1, "blob")), _blob(call.result)))


def _downloaded_in_chunks(recording: Recording, call: Call) -> None:
    recording.add(reports.Copied(_blob(call.argument(0, "blob")), locations.locate(call.argument(1, "filename"))))


def _uploaded_in_chunks(recording: Recording, call: Call) -> None:
    recording.add(reports.Copied(locations.locate(call.argument(0, "filename")), _blob(call.argument(1, "blob"))))


def _downloaded_many(recording: Recording, call: Call) -> None:
    pairs = call.argument(0, "blob_file_pairs")
    # Files that were there already get no result, so then it is not known which download failed.
    errors = call.result if len(call.result) == len(pairs) else [None] * len(pairs)
    for (blob, file), error in zip(pairs, errors, strict=True):
        if error is None:
            buffers.report_download(recording, _blob(blob), file)


def _uploaded_many(recording: Recording, call: Call) -> None:
    for (file, blob), error in zip(call.argument(0, "file_blob_pairs"), call.result, strict=False):
        if error is None:
            buffers.report_upload(recording, file, _blob(blob))


_TRANSFERS = {
    "download_many": _downloaded_many,
    "upload_many": _uploaded_many,
    "download_chunks_concurrently": _downloaded_in_chunks,
    "upload_chunks_concurrently": _uploaded_in_chunks,
}
_OBSERVERS = {
    "Blob.download_as_bytes": _downloaded,
    "Blob.download_to_file": _downloaded,
    "Blob.download_to_filename": _downloaded,
    "Blob.upload_from_file": _uploaded_file,
    "Blob.upload_from_filename": _uploaded_file,
    "Blob.upload_from_string": _uploaded,
    "Blob.open": _opened,
    "Blob.rewrite": _rewritten,
    "Blob.compose": _composed,
    "Bucket.copy_blob": _copied,
    "Bucket.delete_blob": _deleted,
    "Client.download_blob_to_file": _downloaded_by_client,
}

PROBE = Probe(
    hooks=[
        *(observe(f"google.cloud.storage:{name}", observer) for name, observer in _OBSERVERS.items()),
        observe("google.cloud.storage:Bucket.move_blob", _moved, optional=True),
        *(
            observe(f"google.cloud.storage.transfer_manager:{name}", observer, optional=True)
            for name, observer in _TRANSFERS.items()
        ),
    ],
    connections=["google.cloud.storage", "google.resumable_media"],
    airflow_hooks=["GCSHook"],
)
