"""Local files, through Python's audit events: no function is replaced, and no way to open a file is missed.

An event comes before its operation, so each handler checks whether that is going to succeed.
"""

import os
import stat
from collections.abc import Callable
from types import FrameType

from contrail.capture import locations
from contrail.capture.ledger import Ledger
from contrail.capture.locations import FileId
from contrail.privacy.user_code import users_file

# What these modules open is code, configuration or a log, whatever it is called.
_HOUSEKEEPERS = (
    *("importlib", "_frozen_importlib", "zipimport", "runpy", "pkgutil", "linecache", "tokenize", "logging", "ssl"),
    *("configparser", "netrc", "mimetypes", "zoneinfo", "gettext", "platform", "dotenv", "jinja2", "filelock"),
    *("botocore", "google.auth", "google.oauth2", "kubernetes", "airflow.secrets", "matplotlib.font_manager"),
    *("dbt.", "dbt_common.clients.system", "openlineage"),  # dbt loads seeds, which are data, elsewhere
)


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


def _on_open(ledger: Ledger, caller: FrameType | None, path: object, mode: str | None, flags: int) -> None:
    access = flags & os.O_ACCMODE
    if access == os.O_RDONLY and isinstance(path, str | os.PathLike) and (code := users_file(os.fsdecode(path))):
        ledger.opened_code(code)
    file = _data_file(path, written=access != os.O_RDONLY)
    # With no caller, the interpreter is opening its script.
    if not file or not caller or caller.f_globals.get("__name__", "").startswith(_HOUSEKEEPERS):
        return
    status = _status(file)
    if status is None:
        if flags & os.O_CREAT and _can_create(file):
            ledger.wrote(file)
        return
    if not stat.S_ISREG(status.st_mode) or flags & os.O_EXCL:
        return
    if not os.access(file.name, os.R_OK if access == os.O_RDONLY else os.W_OK):
        return
    if access != os.O_WRONLY and not flags & (os.O_TRUNC | os.O_APPEND):
        ledger.read(file, changed=status.st_mtime_ns)
    if access != os.O_RDONLY:
        ledger.wrote(file, unless_still=None if flags & os.O_TRUNC else (status.st_mtime_ns, status.st_size))


def _on_copy(ledger: Ledger, caller: FrameType | None, source_path: object, target_path: object, *_: int) -> None:
    source, target = _data_file(source_path, written=False), _data_file(target_path, written=True)
    if source and target and source != target and os.path.isfile(source.name) and _can_create(target):
        ledger.copied(source, target)


def _on_rename(ledger: Ledger, caller: FrameType | None, source_path: object, target_path: object, *_: int) -> None:
    source, target = _data_file(source_path, written=False), _data_file(target_path, written=True)
    if not target or not _can_create(target):
        return
    if not source:
        if os.path.exists(source_path):  # type: ignore[arg-type]
            ledger.wrote(target)
    # Across devices a rename fails, and shutil copies instead.
    elif (status := _status(source)) and status.st_dev == os.stat(os.path.dirname(target.name)).st_dev:
        ledger.moved(source, target, changed=status.st_mtime_ns, is_folder=stat.S_ISDIR(status.st_mode))


def _on_mkdir(ledger: Ledger, caller: FrameType | None, path: str, *_: int) -> None:
    if (folder := locations.local_file(os.fsdecode(path))) and not _status(folder):
        ledger.made_folder(folder.name)


def _on_sqlite(ledger: Ledger, caller: FrameType | None, connection: object) -> None:
    if not hasattr(type(connection), "_contrail"):
        ledger.gap("opened a SQLite database without sqlite3.connect")


AUDIT_EVENTS: dict[str, Callable[..., None]] = {
    "open": _on_open,
    "shutil.copyfile": _on_copy,
    "os.link": _on_copy,
    "os.rename": _on_rename,
    "sqlite3.connect/handle": _on_sqlite,
    "os.mkdir": _on_mkdir,
}
