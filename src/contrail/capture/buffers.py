"""Tell which download a frame's reader is given, and which frame an upload holds.

Between a client and a frame library, bytes pass through calls that cannot be watched, such as `decode` and `BytesIO`.
So they are known again by their length and checksum. Bytes that the program has changed match nothing.
"""

import io
import os
import sys
import zlib
from contextlib import suppress
from typing import Any

from contrail.capture import locations, recorder, reports
from contrail.capture.recording import Checksum, Recording
from contrail.capture.weak_map import WeakMap
from contrail.model.lineage import FileId

MAX_KNOWN = 10_000
"""Of downloads, and of written frames. The oldest is forgotten first."""
MAX_LAYERS = 6
MAX_OPENED = 1_000
"""Of the local files that the program has opened itself."""
MAX_ALIKE = 4
"""How many files of one size are compared with a buffer."""

_PIECE = 1 << 20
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


def note_opened(recording: Recording, file: FileId, state: reports.FileState | None) -> None:
    """The program opens a local file itself: to read it in that state or, without one, to replace it."""
    opened = recording.opened_files
    if len(opened) >= MAX_OPENED:
        report_if_saved_frame(recording, oldest := next(iter(opened)))
        opened.pop(oldest, None)
    opened[file] = state


def _checksum_of_file(file: FileId) -> Checksum | None:
    size, crc = 0, 0
    with suppress(OSError), recorder.paused(), open(file.name, "rb") as stream:
        while piece := stream.read(_PIECE):
            size, crc = size + len(piece), zlib.crc32(piece, crc)
        return size, crc
    return None


def local_source_of(recording: Recording, held: object) -> FileId | None:
    """The one local file whose very bytes the program has read itself."""
    read = {file: state for file, state in list(recording.opened_files.items()) if state}
    checksum = _checksum(held) if read else None
    if checksum is None:
        return None
    alike = [file for file, state in read.items() if state[1] == checksum[0]]
    if len(alike) > MAX_ALIKE or any(locations.state_of(file.name) != read[file] for file in alike):
        return None
    equal = [file for file in alike if _checksum_of_file(file) == checksum]
    return equal[0] if len(equal) == 1 else None


def report_if_saved_frame(recording: Recording, file: FileId) -> None:
    """A program may write a frame's text or buffer to a local file itself."""
    if not recording.buffered_frames or recording.opened_files.get(file, True) is not None:
        return
    del recording.opened_files[file]
    state = locations.state_of(file.name)
    if state and any(size == state[1] for size, _ in list(recording.buffered_frames)):
        frame = recording.buffered_frames.get(_checksum_of_file(file) or (0, 0))
        if frame:
            recording.add(frame._replace(target=file))


def report_saved_frames(recording: Recording) -> None:
    for file in list(recording.opened_files) if recording.buffered_frames else ():
        report_if_saved_frame(recording, file)


def report_if_saved_download(recording: Recording, file: FileId) -> None:
    """A program may write a download to a local file itself, which is then a copy."""
    if not recording.downloads or not file.is_local or not os.path.isfile(file.name):
        return
    size = os.path.getsize(file.name)
    if any(size == known for known, _ in list(recording.downloads)):
        source = recording.downloads.get(_checksum_of_file(file) or (0, 0))
        if source and source != file:
            recording.add(reports.Saved(source, file))


def note_frame(recording: Recording, held: Any, report: reports.FrameWritten) -> None:
    """`held` has nothing but that frame."""
    checksum = _checksum(held)
    if checksum is None:
        return
    if not recording.buffered_frames:
        recording.before_end.append(report_saved_frames)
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
