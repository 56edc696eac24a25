"""What the probes of FTP and SFTP share: a file is named by its server and its absolute path."""

import os
import posixpath

from contrail.capture import locations, reports
from contrail.capture.recording import Recording
from contrail.model.gaps import ANYWHERE
from contrail.model.lineage import FileId
from contrail.model.names import standard_namespace

RemotePath = str | bytes | os.PathLike[str]


class Session:
    def __init__(self, scheme: str, host: str, port: int) -> None:
        if ":" in host:
            host = f"[{host}]"
        self.namespace = standard_namespace(f"{scheme}://{host}:{port}")
        self.folder: str | None = None
        """Where relative paths begin. None until the server has been asked."""
        self._entered: set[str] = set()
        """The names of the folders that the task has changed into, which may be data."""
        self._filled_folders: set[str] = set()

    def changed_folder(self, path: RemotePath | None) -> None:
        self.folder = None
        self._entered.update(os.fsdecode(path or "").split("/"))

    def learn_folder(self, recording: Recording, folder: str) -> None:
        """What the server adds to a path, such as a home folder, is no data."""
        self.folder = folder
        recording.add(reports.Names([name for name in folder.split("/") if name not in self._entered]))

    def needs_folder(self, *paths: object) -> bool:
        texts = [os.fsdecode(path) for path in paths if isinstance(path, str | bytes | os.PathLike)]
        return self.folder is None and not all(text.startswith("/") for text in texts)

    def file(self, path: RemotePath) -> FileId:
        absolute = posixpath.join("/", self.folder or "", os.fsdecode(path))
        return FileId(self.namespace, "/" + posixpath.normpath(absolute).lstrip("/"))

    def opened(self, recording: Recording, path: RemotePath, mode: str) -> None:
        """With a mode as `open` takes it."""
        file = self.file(path)
        if "r" in mode or ("a" in mode and "+" in mode):
            recording.add(reports.Read(file))
        if any(letter in mode for letter in "wxa+"):
            recording.add(reports.Wrote(file, replaces="w" in mode or "x" in mode))
            self._filled_folders.update(locations.folders_of(posixpath.dirname(file.name)))

    def renamed(self, recording: Recording, old: RemotePath, new: RemotePath) -> None:
        source = self.file(old)
        recording.add(reports.Moved(source, self.file(new), is_folder=source.name in self._filled_folders))

    def removed(self, recording: Recording, path: RemotePath) -> None:
        recording.add(reports.Removed(self.file(path)))


def report_remote_command(recording: Recording, library: str) -> None:
    recording.gap("ran a command on another machine over SSH", "elsewhere", library, [ANYWHERE, "sftp://"])


def report_tunnel(recording: Recording, library: str) -> None:
    recording.gap("passed a connection through SSH", "connection", library, [ANYWHERE])
