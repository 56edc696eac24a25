"""Follow symbolic links, so that a file's reader meets its writer whichever name each of them used."""

import os
from typing import TypeVar

from contrail.capture import locations
from contrail.model.lineage import DatasetId, FileId

MAX_HOPS = 40

Node = TypeVar("Node", bound=DatasetId)


class Links:
    def __init__(self) -> None:
        self.made: dict[str, str] = {}
        """The links that the task has made, with their targets. They may be gone before the disk is asked."""
        self.kept: set[str] = set()
        """Those of them that became datasets of their own."""
        self._real_folders: dict[str, str] = {}

    def follow_made(self, file: Node) -> Node:
        if not self.made or file.namespace != "file":
            return file
        path = file.name
        for _ in range(MAX_HOPS):
            link = next((folder for folder in locations.folders_of(path) if folder in self.made), None)
            if link is None:
                break
            path = self.made[link] + path.removeprefix(link)
        return type(file)(file.namespace, path)

    def other_name(self, file: FileId) -> FileId | None:
        """Where a file really lies, if its path leads through a link."""
        if file.name in self.kept:
            return None
        folder, _, name = file.name.rpartition("/")
        if os.path.islink(file.name):
            real = os.path.realpath(file.name)
        else:
            if folder not in self._real_folders:
                self._real_folders[folder] = os.path.realpath(folder or "/").rstrip("/")
            real = f"{self._real_folders[folder]}/{name}"
        if real == file.name:
            return None
        # A link such as /data or /tmp is how this machine mounts its disks, and everything goes through it.
        top = next(locations.folders_of(file.name))
        real_top = os.path.realpath(top)
        if real.startswith(f"{real_top}/"):
            real = top + real.removeprefix(real_top)
        return None if real == file.name else locations.local_file(real)
