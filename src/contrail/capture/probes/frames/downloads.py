"""The calls that give a program all the bytes of a response or a remote file, which it may then read as a frame."""

from typing import Any

from contrail.capture import buffers, patching, recorder
from contrail.capture.patching import Call
from contrail.capture.probe import Hook, Probe, observe
from contrail.capture.recording import Recording

_READS = (
    "http.client:HTTPResponse.read",
    "urllib3.response:HTTPResponse.read",
    *(f"{client}:Response.{name}" for client in ("httpx", "httpx2") for name in ("read", "aread")),
    "aiohttp:ClientResponse.read",
    "botocore.response:StreamingBody.read",
    "aiobotocore.response:StreamingBody.read",
    "fsspec.spec:AbstractBufferedFile.read",
    "paramiko:BufferedFile.read",
    *(
        f"azure.storage.{package}:StorageStreamDownloader.{name}"
        for package in ("blob", "blob.aio", "filedatalake", "filedatalake.aio")
        for name in ("read", "readall")
    ),
)


def _was_read(recording: Recording, call: Call) -> None:
    if call.argument(1, "amt", "size", "length") in (None, -1):
        buffers.received(recording, buffers.source_of(recording, call.args[0]), call.result)


def _unpacked(recording: Recording, call: Call) -> None:
    buffers.received(recording, buffers.source_of(recording, call.argument(0, "data")), call.result)


def _was_read_into(recording: Recording, call: Call) -> None:
    buffers.received(recording, buffers.streams.get(call.args[0]), call.argument(1, "stream"))


def _watch_content(response_class: Any, name: str) -> None:
    """requests reads a reply in pieces, and joins them in a property."""
    original = vars(response_class)[name]

    def content(response: Any) -> Any:
        was_read = getattr(response, "_content_consumed", True)
        result = original.fget(response)
        if not was_read and (recording := recorder.active()):
            with recorder.guarded("watching a download"):
                buffers.received(recording, buffers.source_of(recording, response), result)
        return result

    setattr(response_class, name, property(patching.unseen_by_warnings(content), doc=original.__doc__))


# Where one of these is missing, the frame's columns are of unknown origin.
PROBE = Probe(
    [
        *(observe(target, _was_read, optional=True) for target in _READS),
        *(observe(f"{module}:decompress", _unpacked) for module in ("gzip", "bz2", "lzma")),
        observe("azure.storage.blob:StorageStreamDownloader.readinto", _was_read_into, optional=True),
        Hook("requests.models:Response.content", _watch_content, optional=True),
    ]
)
