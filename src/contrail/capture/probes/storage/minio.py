"""MinIO's client. Objects have the names that boto3 gives them."""

from typing import Any

from contrail.capture import buffers, locations, reports
from contrail.capture.patching import Call
from contrail.capture.probe import Probe, observe
from contrail.capture.recording import Recording
from contrail.model.lineage import FileId

_UNPACKS = "X-Amz-Meta-Snowball-Auto-Extract"


def _object(bucket: str, key: str) -> FileId | None:
    return None if key.endswith("/") else locations.bucket_object("s3", bucket, key)  # a folder's marker is no data


def _own(call: Call) -> FileId | None:
    return _object(call.argument(1, "bucket_name"), call.argument(2, "object_name"))


def _source(source: Any) -> FileId | None:
    return _object(source.bucket_name, source.object_name)


def _read(recording: Recording, call: Call) -> None:
    recording.add(reports.Copied(_own(call), None))


def _got(recording: Recording, call: Call) -> None:
    is_part = call.argument(3, "offset") or call.argument(4, "length")
    buffers.report_download(recording, _own(call), None if is_part else call.result)


def _downloaded(recording: Recording, call: Call) -> None:
    recording.add(reports.Copied(_own(call), locations.locate(call.argument(3, "file_path"))))


def _uploaded(recording: Recording, call: Call) -> None:
    """`fput_object` comes here too, with its open file."""
    if _UNPACKS in (call.argument(6, "metadata") or ()):
        bucket = f"s3://{call.argument(1, 'bucket_name')}"
        recording.gap("uploaded an archive that the server unpacks", "library", "minio", [bucket])
    else:
        buffers.report_upload(recording, call.argument(3, "data"), _own(call))


def _appended(recording: Recording, call: Call) -> None:
    if target := _own(call):
        recording.add(reports.Wrote(target))


def _copied(recording: Recording, call: Call) -> None:
    recording.add(reports.Copied(_source(call.argument(3, "source")), _own(call)))


def _composed(recording: Recording, call: Call) -> None:
    for source in call.argument(3, "sources"):
        recording.add(reports.Copied(_source(source), _own(call)))


def _removed(recording: Recording, call: Call) -> None:
    if target := _own(call):
        recording.add(reports.Removed(target))


def _removed_several(recording: Recording, call: Call) -> None:
    kept = {error.name for error in call.result.error_list}
    for item in call.argument(2, "delete_object_list"):
        target = _object(call.argument(1, "bucket_name"), item.name)
        if target and item.name not in kept:
            recording.add(reports.Removed(target))


PROBE = Probe(
    hooks=[
        observe("minio.api:Minio.get_object", _got),
        observe("minio.api:Minio.select_object_content", _read),
        observe("minio.api:Minio.prompt_object", _read, optional=True),
        observe("minio.api:Minio.fget_object", _downloaded),
        observe("minio.api:Minio.put_object", _uploaded),
        observe("minio.api:Minio.append_object", _appended, optional=True),
        observe("minio.api:Minio.copy_object", _copied),
        observe("minio.api:Minio.compose_object", _composed),
        observe("minio.api:Minio.remove_object", _removed),
        # `remove_objects` is a generator, which removes nothing until the task runs through it.
        observe("minio.api:Minio._delete_objects", _removed_several),
    ],
    connections=["minio.api", "minio.credentials"],
    own_files=["minio.credentials"],
)
