"""The files behind descriptors, and those that were open already when a recording began."""

import fcntl
import os
import stat
import sys
from contextlib import suppress
from typing import NamedTuple

from contrail.capture import file_names, locations, reports
from contrail.capture.recording import Recording
from contrail.model.lineage import FileId

_DATABASE_PARTS = ("-wal", "-shm", "-journal", ".wal")

_hosts_files: set[str] = set()


def path_of(descriptor: int) -> str | None:
    """None for what has no path, as a pipe or a deleted file, and for a descriptor that is not open."""
    try:
        if sys.platform == "darwin":
            path = os.fsdecode(fcntl.fcntl(descriptor, fcntl.F_GETPATH, bytes(1024)).rstrip(b"\0"))
        else:
            path = os.readlink(f"/proc/self/fd/{descriptor}")
        has_name = os.fstat(descriptor).st_nlink > 0
    except (OSError, ValueError):
        return None
    return path if has_name and path.startswith("/") else None


def is_writable(descriptor: int) -> bool:
    return fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE != os.O_RDONLY


def _open_descriptors() -> list[int]:
    try:
        return [int(name) for name in os.listdir("/dev/fd")]
    except OSError:
        return []


def leave_to_host() -> None:
    """The files that are open before any of the user's code has run are Airflow's own, as its scheduler's output is."""
    _hosts_files.update(filter(None, map(path_of, _open_descriptors())))


class _OpenFile(NamedTuple):
    descriptor: int
    file: FileId
    flags: int
    position: int
    state: reports.FileState


class OpenBefore:
    """A DAG file may open a file as it is imported, and a shell may hand one to a script. No event tells of those."""

    def __init__(self) -> None:
        self._files: list[_OpenFile] = []
        for descriptor in _open_descriptors():
            with suppress(OSError):  # the listing's own descriptor is closed by now
                self._note(descriptor)

    def _note(self, descriptor: int) -> None:
        status = os.fstat(descriptor)
        path = path_of(descriptor) if stat.S_ISREG(status.st_mode) else None
        if path is None or path in _hosts_files or file_names.is_never_data(path) or locations.is_ignored(path):
            return
        flags = fcntl.fcntl(descriptor, fcntl.F_GETFL)
        is_readable = flags & os.O_ACCMODE != os.O_WRONLY
        if _is_log(path) or (is_writable(descriptor) and file_names.is_log(path)):
            return
        if path.endswith(_DATABASE_PARTS) or (is_readable and _is_database(descriptor)):
            return
        position = os.lseek(descriptor, 0, os.SEEK_CUR)
        state = (status.st_mtime_ns, status.st_size)
        self._files.append(_OpenFile(descriptor, FileId("file", path), flags, position, state))

    def report(self, recording: Recording) -> None:
        """At the end of the recording, which shows what has happened to each."""
        for opened in self._files:
            if not recording.ignores(opened.file.name):
                _report_use(recording, opened)


def _report_use(recording: Recording, opened: _OpenFile) -> None:
    descriptor, file, flags, position, state = opened
    is_still_open = path_of(descriptor) == file.name
    has_moved = not is_still_open or os.lseek(descriptor, 0, os.SEEK_CUR) != position
    access = flags & os.O_ACCMODE
    if is_still_open and access == os.O_RDWR and _is_database(descriptor):  # it was empty at first
        return
    if access != os.O_WRONLY and not flags & os.O_APPEND and state[1] > 0:
        if has_moved:
            recording.add(reports.Read(file))
        elif descriptor != 0:  # a buffer, a memory map or `pread` may have served the task
            recording.add(reports.Suspected("inputs", file, state))
    if access == os.O_RDWR or (access == os.O_WRONLY and has_moved):
        recording.add(reports.Suspected("outputs", file, state))


def _is_log(path: str) -> bool:
    """Where logging or the standard streams go. Standard output counts as data if it is named like data."""
    if path == path_of(1) and (file_names.is_table(path) or path.endswith((".json", ".xml", ".sql", ".gz"))):
        return False
    handlers = [reference() for reference in getattr(sys.modules.get("logging"), "_handlerList", ())]
    logged_to = {os.path.realpath(file) for handler in handlers if (file := getattr(handler, "baseFilename", None))}
    return path in logged_to or path in (path_of(1), path_of(2))


def _is_database(descriptor: int) -> bool:
    """Its driver's probe tells which of its tables are used."""
    header = os.pread(descriptor, 16, 0)
    return header.startswith(b"SQLite format 3") or header[8:12] == b"DUCK"
