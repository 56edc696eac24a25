"""Local files, through Python's audit events, so that no way to open a file is missed.

An event comes before its operation, so each handler checks whether that is going to succeed.
"""

import os
import stat
from types import FrameType

from contrail.capture import locations, reports
from contrail.capture.frames import inspection
from contrail.capture.patching import Call
from contrail.capture.probe import Probe, attached, is_within, observe
from contrail.capture.recording import Recording
from contrail.model.lineage import FileId
from contrail.privacy.user_code import users_file

# What these packages open is code, configuration or a log, whatever it is called.
_OPEN_NO_DATA = frozenset(
    {
        *("importlib", "_frozen_importlib", "_frozen_importlib_external", "importlib_metadata", "importlib_resources"),
        *("zipimport", "runpy", "pkgutil", "linecache", "tokenize", "logging", "ssl", "configparser", "netrc"),
        *("mimetypes", "zoneinfo", "gettext", "platform", "platformdirs", "dotenv", "jinja2", "filelock"),
        *("google.auth", "google.oauth2", "kubernetes", "kubernetes_asyncio", "airflow.secrets"),
        *("matplotlib.font_manager", "openlineage"),
        *("dbt", "dbt_common.clients.system"),  # dbt loads seeds, which are data, elsewhere
    }
)


def _opens_no_data(caller: FrameType) -> bool:
    module = str(caller.f_globals.get("__name__"))
    if is_within(module, _OPEN_NO_DATA):
        return True
    return any(is_within(module, probe.own_files) for probe in attached if probe.own_files)


def _data_file(path: object, *, written: bool) -> FileId | None:
    if not isinstance(path, str | bytes | os.PathLike):
        return None
    file = locations.local_file(os.fsdecode(path))
    return file if file and locations.looks_like_data(file.name, written=written) else None


def _status(file: FileId) -> os.stat_result | None:
    try:
        return os.stat(file.name)
    except (OSError, ValueError):
        return None


def _can_create(file: FileId) -> bool:
    return os.access(os.path.dirname(file.name), os.W_OK)


def _on_open(recording: Recording, caller: FrameType | None, path: object, mode: str | None, flags: int) -> None:
    access = flags & os.O_ACCMODE
    if access == os.O_RDONLY and isinstance(path, str | os.PathLike) and (code := users_file(os.fsdecode(path))):
        recording.add(reports.OpenedCode(code))
    file = _data_file(path, written=access != os.O_RDONLY)
    # With no caller, the interpreter is opening its script.
    if not file or not caller or _opens_no_data(caller):
        return
    status = _status(file)
    if status is None:
        if flags & os.O_CREAT and _can_create(file):
            recording.add(reports.Wrote(file))
        return
    if not stat.S_ISREG(status.st_mode) or flags & os.O_EXCL:
        return
    if not os.access(file.name, os.R_OK if access == os.O_RDONLY else os.W_OK):
        return
    if access != os.O_WRONLY and not flags & (os.O_TRUNC | os.O_APPEND):
        recording.add(reports.Read(file, changed=status.st_mtime_ns))
    if access != os.O_RDONLY:
        state = None if flags & os.O_TRUNC else (status.st_mtime_ns, status.st_size)
        recording.add(reports.Wrote(file, unless_still=state))


def _on_copy(recording: Recording, caller: FrameType | None, source_path: object, target_path: object, *_: int) -> None:
    source, target = _data_file(source_path, written=False), _data_file(target_path, written=True)
    if source and target and source != target and os.path.isfile(source.name) and _can_create(target):
        recording.add(reports.Copied(source, target))


def _on_rename(
    recording: Recording, caller: FrameType | None, source_path: object, target_path: object, *_: int
) -> None:
    source, target = _data_file(source_path, written=False), _data_file(target_path, written=True)
    if not target or not _can_create(target):
        return
    if not source:
        if os.path.exists(source_path):  # type: ignore[arg-type]
            recording.add(reports.Wrote(target))
    # Across devices a rename fails, and shutil copies instead.
    elif (status := _status(source)) and status.st_dev == os.stat(os.path.dirname(target.name)).st_dev:
        recording.add(reports.Moved(source, target, changed=status.st_mtime_ns, is_folder=stat.S_ISDIR(status.st_mode)))


def _on_list(recording: Recording, caller: FrameType | None, path: object) -> None:
    folder = _data_file("." if path is None else path, written=False)
    if folder and caller and not _is_importing(caller):
        recording.add(reports.Listed(folder.name))


def _is_importing(caller: FrameType) -> bool:
    return "importlib" in str(caller.f_globals.get("__name__"))


def _on_mkdir(recording: Recording, caller: FrameType | None, path: str, *_: int) -> None:
    if (folder := locations.local_file(os.fsdecode(path))) and not _status(folder):
        recording.add(reports.MadeFolder(folder.name))


def _member_read(recording: Recording, call: Call) -> None:
    """An archive's member keeps its name when it is unpacked."""
    if call.args[0].mode == "r" and call.result is not None:
        recording.add(reports.Names(call.result.name))


def _writer_made(recording: Recording, call: Call) -> None:
    if not inspection.inside_library_call() and (file := locations.locate(call.args[0])):
        recording.add(reports.WroteRows(file))


PROBE = Probe(
    hooks=[
        observe("zipfile:ZipFile.open", _member_read),
        observe("tarfile:TarFile.next", _member_read),
        observe("csv:writer", _writer_made),
    ],
    events={
        "open": _on_open,
        "shutil.copyfile": _on_copy,
        "os.link": _on_copy,
        "os.rename": _on_rename,
        "os.mkdir": _on_mkdir,
        "os.listdir": _on_list,
        "os.scandir": _on_list,
    },
    fsspec_protocols=["file", "local"],
)
