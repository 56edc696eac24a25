"""Where the reader gets the scripts that a command names."""

import os
import shutil
from typing import Protocol

from contrail.support.text_files import decode_in_task


class Scripts(Protocol):
    def read(self, path: str, most_bytes: int) -> bytes | None:
        """The start of a file, or None where it cannot be read."""

    def find_program(self, name: str) -> str | None:
        """The file that a name without a folder stands for."""


class ScriptsOnDisk:
    """For a command that is about to run on this machine."""

    def __init__(self, search_path: str | None = None) -> None:
        self._search_path = search_path
        self.texts: list[str] = []
        """Those of the scripts that were read."""
        self.paths: list[str] = []
        self._kept: dict[tuple[str, int], bytes] = {}

    def read(self, path: str, most_bytes: int) -> bytes | None:
        """A file is read once, since a script may be gone by the time that it has run."""
        if (path, most_bytes) in self._kept:
            return self._kept[path, most_bytes]
        # Reading a pipe would take its content from the command, and /dev/stdin is not the command's own.
        if not os.path.isfile(path) or path.startswith(("/dev/std", "/dev/fd/", "/proc/")):
            return None
        try:
            with open(path, "rb") as file:
                content = file.read(most_bytes)
        except OSError:
            return None
        if b"\0" not in content:  # a compiled program has every word
            self.texts.append(decode_in_task(content))
            self.paths.append(path)
        self._kept[path, most_bytes] = content
        return content

    def find_program(self, name: str) -> str | None:
        return shutil.which(name, path=self._search_path)
