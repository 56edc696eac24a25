"""The script files that a command runs."""

import os
import re
from collections.abc import Sequence

from contrail.privacy.user_code import is_library
from contrail.shell.scripts import ScriptsOnDisk

_MOST_CHARACTERS = 100_000
_SUFFIXES = (".sh", ".bash", ".py", ".sql", ".hql", ".r", ".rb", ".pl", ".js", ".ts", ".jl", ".scala", ".awk")
_WORD = re.compile(r"[\w./-]+")
_CHANGE_OF_FOLDER = re.compile(r"""\bcd +["']?([\w./-]+)""")


def of_command(words: Sequence[str], folder: str, scripts: ScriptsOnDisk) -> set[str]:
    """Those that the reader of commands has opened, and those that are given to a program, as in `psql -f load.sql`."""
    found = {path for path in scripts.paths if not _is_installed(path)}
    text = "\n".join([*words, *scripts.texts])[:_MOST_CHARACTERS]
    names = {word for word in _WORD.findall(text) if word.lower().endswith(_SUFFIXES)}
    for place in (".", *_CHANGE_OF_FOLDER.findall(text)):
        found.update(os.path.join(folder, place, name) for name in names)
    return {os.path.abspath(path) for path in found if os.path.isfile(path) and not is_library(path)}


def _is_installed(path: str) -> bool:
    """An upgrade of a tool is no change of the task."""
    folder = os.path.dirname(path)
    is_in_environment = os.path.basename(folder) == "bin" and os.path.exists(os.path.join(folder, "python"))
    return is_in_environment or path.startswith(("/usr/", "/bin/", "/sbin/"))
