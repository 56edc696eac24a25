"""Tell the local files that a task only worked in from those that it was given."""

import os
import re
import tempfile

from contrail.capture.locations import folders_of

MAX_FOLDERS = 60_000

_SCRATCH_NAME = re.compile(r"te?mp|\.part$|/\.[^/]*$|~$", re.IGNORECASE)
_GLOB = re.compile(r"/[^/]*[*?\[].*")


def before_glob(path: str) -> str:
    return _GLOB.sub("", path)


class Scratch:
    """The folders that were made during a recording."""

    def __init__(self) -> None:
        self._folders: set[str] = set()

    def add(self, folder: str) -> None:
        if len(self._folders) < MAX_FOLDERS:
            self._folders.add(folder)

    def explains_missing(self, path: str, *, fresh: bool) -> bool:
        """Whether a file that is gone was scratch. A `fresh` one was made during the recording."""
        looks_temporary = path.startswith(tempfile.gettempdir()) or bool(_SCRATCH_NAME.search(path))
        return (fresh and looks_temporary) or (self.holds(path) and not os.path.exists(before_glob(path)))

    def holds(self, path: str) -> bool:
        return bool(self._folders) and not self._folders.isdisjoint(folders_of(path))
