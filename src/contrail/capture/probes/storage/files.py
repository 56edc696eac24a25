"""Local files, through Python's audit events, so that no way to open a file is missed.

An event comes before its operation, so each handler checks whether that is going to succeed.
"""

import os
import shutil
import stat
from contextvars import ContextVar
from types import FrameType
from typing import Any

from contrail.capture import buffers, file_names, locations, patching, reports
from contrail.capture.frames import inspection
from contrail.capture.patching import Call, Function
from contrail.capture.probe import Hook, Probe, is_within, observe
from contrail.capture.probes.storage import descriptors, openers
from contrail.capture.recording import Recording
from contrail.model.lineage import FileId
from contrail.privacy.user_code import users_file

_NO_FOLDER = -1
"""What an event gives for a `dir_fd` that was left out."""
_MMAP_SHARED_ACCESS = (0, 2)
"""`mmap.ACCESS_DEFAULT` and `mmap.ACCESS_WRITE`."""

_open_folder = ContextVar("contrail_dir_fd", default=_NO_FOLDER)


class _OsOpen:
    """Stands in for `os.open`, whose event leaves `dir_fd` out. Like the built-in, it never becomes a method."""

    def __init__(self, original: Function) -> None:
        self._original = original

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        folder = kwargs.get("dir_fd")
        if not isinstance(folder, int):
            return self._original(*args, **kwargs)
        token = _open_folder.set(folder)
        try:
            return self._original(*args, **kwargs)
        finally:
            _open_folder.reset(token)

    def __reduce__(self) -> str:
        return "open"


def _wrap_os_open(module: Any, name: str) -> None:
    original = getattr(module, name)
    patching.wrap(module, name, _OsOpen)
    if original in os.supports_dir_fd:
        os.supports_dir_fd.add(getattr(module, name))


def _full_path(given: object, folder: int = _NO_FOLDER) -> str | None:
    """For a path as the `os` functions take it: a descriptor, or relative to a folder's descriptor."""
    if isinstance(given, int):
        return descriptors.path_of(given)
    if not isinstance(given, str | bytes | os.PathLike):
        return None
    path = os.fsdecode(given)
    if folder < 0 or os.path.isabs(path):
        return os.path.abspath(path)
    base = descriptors.path_of(folder)
    return base and os.path.normpath(os.path.join(base, path))


def _data_file(path: str | None) -> FileId | None:
    if path is None or locations.is_ignored(path) or file_names.is_never_data(path):
        return None
    return FileId("file", path)


def _status(path: str) -> os.stat_result | None:
    try:
        return os.stat(path)
    except (OSError, ValueError):
        return None


def _state(status: os.stat_result) -> reports.FileState:
    return status.st_mtime_ns, status.st_size


def _can_create(path: str) -> bool:
    return os.access(os.path.dirname(path), os.W_OK)


def _on_open(recording: Recording, caller: FrameType | None, given: object, mode: str | None, flags: int) -> None:
    # A descriptor's file was reported when it was opened.
    path = None if isinstance(given, int) else _full_path(given, _open_folder.get())
    if path is None:
        return
    if flags & os.O_ACCMODE == os.O_RDONLY:
        _report_code(recording, caller, path)
    file = _data_file(path)
    # With no caller, the interpreter is opening its script.
    if file and caller and not openers.keeps_no_data(caller):
        _report_open(recording, file, flags, is_followed=caller.f_code is shutil.copyfile.__code__)


def _report_code(recording: Recording, caller: FrameType | None, path: str) -> None:
    code = users_file(path)
    if code is None:
        return
    recording.add(reports.OpenedCode(code))
    if code.endswith(".py") and (caller is None or _is_importing(caller)):
        recording.add(reports.CodeFolder(os.path.dirname(code)))
        recording.add(reports.UsedCode(code))


def _report_open(recording: Recording, file: FileId, flags: int, *, is_followed: bool = False) -> None:
    """`is_followed` is for a copy, whose values the program never holds."""
    access = flags & os.O_ACCMODE
    status = _status(file.name)
    is_plain = not is_followed and not inspection.inside_library_call()
    if access == os.O_RDONLY:
        buffers.report_if_saved_frame(recording, file)
    if is_plain and access == os.O_RDONLY and status:
        buffers.note_opened(recording, file, _state(status))
    elif is_plain and (flags & os.O_TRUNC or (flags & os.O_CREAT and not status)):
        buffers.note_opened(recording, file, None)
    elif access != os.O_RDONLY:
        recording.opened_files.pop(file, None)
    if status is None:
        if flags & os.O_CREAT and _can_create(file.name):
            recording.add(reports.Wrote(file, replaces=True, is_followed=is_followed))
        return
    if not stat.S_ISREG(status.st_mode) or flags & os.O_EXCL:
        return
    if not os.access(file.name, os.R_OK if access == os.O_RDONLY else os.W_OK):
        return
    if access != os.O_WRONLY and not flags & (os.O_TRUNC | os.O_APPEND):
        recording.add(reports.Read(file, changed=status.st_mtime_ns, is_followed=is_followed))
    if flags & os.O_TRUNC:
        recording.add(reports.Wrote(file, replaces=True, is_followed=is_followed))
    elif access != os.O_RDONLY:
        recording.add(reports.Wrote(file, unless_still=_state(status)))


def _on_copy(recording: Recording, caller: FrameType | None, source_path: object, target_path: object) -> None:
    _on_link(recording, caller, source_path, target_path, _NO_FOLDER, _NO_FOLDER)


def _on_link(
    recording: Recording, caller: FrameType | None, old: object, new: object, old_folder: int, new_folder: int
) -> None:
    source = _data_file(_full_path(old, old_folder))
    target = _data_file(_full_path(new, new_folder))
    if not source or not target or source == target or openers.keeps_no_data(caller):
        return
    if os.path.isfile(source.name) and _can_create(target.name):
        recording.add(reports.Copied(source, target))


def _on_rename(
    recording: Recording, caller: FrameType | None, old: object, new: object, old_folder: int, new_folder: int
) -> None:
    old_path = _full_path(old, old_folder)
    target = _data_file(_full_path(new, new_folder))
    if not old_path or not target or not _can_create(target.name) or openers.keeps_no_data(caller):
        return
    if os.path.islink(old_path):
        recording.add(reports.Linked(old_path, None))
        _report_symlink(recording, os.readlink(old_path), target.name)
        return
    status = _status(old_path)
    if status is None:
        return
    source = _data_file(old_path)
    if source is None:
        recording.add(reports.Wrote(target, replaces=True))
    # Across devices a rename fails, and shutil copies instead.
    elif status.st_dev == os.stat(os.path.dirname(target.name)).st_dev:
        buffers.report_if_saved_frame(recording, source)
        recording.opened_files.pop(target, None)
        recording.add(reports.Moved(source, target, changed=status.st_mtime_ns, is_folder=stat.S_ISDIR(status.st_mode)))


def _on_symlink(recording: Recording, caller: FrameType | None, points_at: str, given: object, folder: int) -> None:
    link = _data_file(_full_path(given, folder))
    if link and _can_create(link.name) and not os.path.lexists(link.name) and not openers.keeps_no_data(caller):
        _report_symlink(recording, os.fsdecode(points_at), link.name)


def _report_symlink(recording: Recording, points_at: str, link: str) -> None:
    target = os.path.normpath(os.path.join(os.path.dirname(link), points_at))
    if _data_file(target):
        recording.add(reports.Linked(link, target))


def _on_remove(recording: Recording, caller: FrameType | None, given: object, folder: int) -> None:
    path = _full_path(given, folder)
    if path and os.path.islink(path):
        recording.add(reports.Linked(path, None))


def _on_truncate(recording: Recording, caller: FrameType | None, given: object, length: int) -> None:
    # A descriptor's file was reported when it was opened.
    file = None if isinstance(given, int) else _data_file(_full_path(given))
    status = _status(file.name) if file else None
    if file and status and not openers.keeps_no_data(caller):
        recording.add(reports.Wrote(file, unless_still=_state(status)))


def _on_mmap(recording: Recording, caller: FrameType | None, descriptor: int, size: int, access: int, _: int) -> None:
    """A write through a map changes its file's time, and so is seen, except in a file system that lives in memory."""
    file = _data_file(descriptors.path_of(descriptor))
    if not file or not file.name.startswith("/dev/shm/") or access not in _MMAP_SHARED_ACCESS:
        return
    if descriptors.is_writable(descriptor):
        recording.add(reports.Wrote(file))


def _on_list(recording: Recording, caller: FrameType | None, given: object) -> None:
    folder = _data_file(_full_path("." if given is None else given))
    if folder and caller and not _is_importing(caller):
        recording.add(reports.Listed(folder.name))


def _is_importing(caller: FrameType) -> bool:
    return is_within(str(caller.f_globals.get("__name__")), openers.IMPORTERS)


def _on_mkdir(recording: Recording, caller: FrameType | None, given: object, mode: int, folder: int) -> None:
    path = _full_path(given, folder)
    if path and not locations.is_ignored(path) and not _status(path):
        recording.add(reports.MadeFolder(path))


def _member_read(recording: Recording, call: Call) -> None:
    """An archive's member keeps its name when it is unpacked."""
    if call.args[0].mode == "r" and call.result is not None:
        recording.add(reports.Names(call.result.name))


def _writer_made(recording: Recording, call: Call) -> None:
    if not inspection.inside_library_call() and (file := locations.locate(call.args[0])):
        recording.add(reports.WroteRows(file))


PROBE = Probe(
    hooks=[
        Hook("os:open", _wrap_os_open),
        observe("zipfile:ZipFile.open", _member_read),
        observe("tarfile:TarFile.next", _member_read),
        observe("csv:writer", _writer_made),
    ],
    events={
        "open": _on_open,
        "shutil.copyfile": _on_copy,
        "os.link": _on_link,
        "os.symlink": _on_symlink,
        "os.remove": _on_remove,
        "os.rename": _on_rename,
        "os.truncate": _on_truncate,
        "mmap.__new__": _on_mmap,
        "os.mkdir": _on_mkdir,
        "os.listdir": _on_list,
        "os.scandir": _on_list,
    },
    fsspec_protocols=["file", "local"],
)
