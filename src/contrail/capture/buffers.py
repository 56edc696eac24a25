"""Tell which download a frame's reader is given, and which frame an upload holds.

Between a client and a frame library, bytes pass through calls that cannot be watched, such as `decode` and `BytesIO`.
So they are known again by their length and checksum. Bytes that the program has changed match nothing.
"""

import io
import os
import sys
import zlib
from pathlib import Path
from typing import Any

from contrail.capture import locations, reports
from contrail.capture.recording import Checksum, Recording
from contrail.capture.weak_map import WeakMap
from contrail.model.lineage import FileId

MAX_KNOWN = 10_000
"""Of downloads, and of written frames. The oldest is forgotten first."""
MAX_LAYERS = 6

_LIBRARIES = ("pandas", "polars", "pyarrow")
_CONTENTS = (bytes, bytearray, memoryview, str, io.BytesIO, io.StringIO)
_INNER_STREAM = {
    "TextIOWrapper": "buffer",
    "BufferedReader": "raw",
    "GzipFile": "fileobj",
    "ZipExtFile": "_fileobj",
    "_SharedFile": "_file",
    "Response": "raw",
    "HTTPResponse": "_original_response",
}
"""The attribute that has the stream below, by the class's name."""

streams: WeakMap[FileId] = WeakMap()
"""What each response or remote file gives."""


def is_content(held: object) -> bool:
    return isinstance(held, _CONTENTS) or type(held).__name__ in ("Buffer", "BufferReader")


def _checksum(held: Any) -> Checksum | None:
    if not is_content(held) or getattr(held, "closed", False):
        return None
    if isinstance(held, io.BytesIO | io.StringIO):
        held = held.getvalue()
    elif hasattr(held, "read_at"):
        held = held.read_at(held.size(), 0)
    content = memoryview(held.encode(errors="replace") if isinstance(held, str) else held)
    return (content.nbytes, zlib.crc32(content)) if content.nbytes and content.c_contiguous else None


def _remember(known: dict[Checksum, Any], checksum: Checksum, what: object) -> None:
    """Equal bytes from two places could be either's, and so count as neither's."""
    if len(known) >= MAX_KNOWN:
        known.pop(next(iter(known)), None)
    if known.setdefault(checksum, what) != what:
        known[checksum] = None


def frames_may_follow() -> bool:
    return any(name in sys.modules for name in _LIBRARIES)


def received(recording: Recording, source: FileId | None, held: object) -> None:
    """The program has got all of a dataset, as bytes, in a buffer or as a stream."""
    if source is None or held is None or not frames_may_follow():
        return
    if checksum := _checksum(held):
        _remember(recording.downloads, checksum, source)
    elif not is_content(held) and type(held).__weakrefoffset__:
        streams[held] = source


def source_of(recording: Recording, held: Any) -> FileId | None:
    """Of bytes, a buffer or a stream, also through layers that decode or unpack it."""
    for _ in range(MAX_LAYERS):
        if is_content(held):
            checksum = _checksum(held) if recording.downloads else None
            return recording.downloads.get(checksum) if checksum else None
        if source := streams.get(held) or locations.locate(held):
            return source
        if type(held).__name__ not in _INNER_STREAM:
            break
        held = getattr(held, _INNER_STREAM[type(held).__name__], None)
    return None


def report_if_saved_download(recording: Recording, file: FileId) -> None:
    """A program may write a download to a local file itself, which is then a copy."""
    if not recording.downloads or not file.is_local or not os.path.isfile(file.name):
        return
    size = os.path.getsize(file.name)
    if any(size == known for known, _ in list(recording.downloads)):
        source = recording.downloads.get(_checksum(Path(file.name).read_bytes()) or (0, 0))
        if source and source != file:
            recording.add(reports.Saved(source, file))


def note_frame(recording: Recording, held: Any, report: reports.FrameWritten) -> None:
    """`held` has nothing but that frame."""
    checksum = _checksum(held)
    if checksum is None:
        return
    _remember(recording.buffered_frames, checksum, report)


def frame_in(recording: Recording, held: object) -> reports.FrameWritten | None:
    checksum = _checksum(held) if recording.buffered_frames else None
    return recording.buffered_frames.get(checksum) if checksum else None


def sent(recording: Recording, target: FileId | None, held: object) -> None:
    """After the report that the program has replaced a dataset with these bytes."""
    if target and (frame := frame_in(recording, held)):
        recording.add(frame._replace(target=target))


def report_download(recording: Recording, source: FileId | None, held: object) -> None:
    """Into a path, an open file or a buffer, or as bytes or a stream."""
    local = locations.locate(held)
    recording.add(reports.Copied(source, local))
    if local is None:
        received(recording, source, held)


def report_upload(recording: Recording, held: object, target: FileId | None) -> None:
    """From a path, an open file, a buffer or bytes."""
    recording.add(reports.Copied(locations.locate(held), target))
    sent(recording, target, held)
