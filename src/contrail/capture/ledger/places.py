"""Tell data from code, settings and tools' files, by where a local file lies and whether a task wrote it."""

import os
import re
import sys
import tempfile
from collections.abc import Iterable
from functools import cached_property

from contrail.capture import file_names
from contrail.capture.locations import folders_of
from contrail.privacy import user_code
from contrail.privacy.decisions import Decisions

_PROJECT_MARKS = ("pyproject.toml", "setup.py", "requirements.txt", ".git")
_FOLDERS_OF_CODE = frozenset(
    {"dags", "include", "plugins", "sql", "queries", "templates", "config", "configs", "conf", "settings"}
)
_FOLDERS_OF_DATA = re.compile(
    r"data|(?:dataset|dump|backup|export|input|output|upload|download)s?|out|incoming|inbox|landing", re.IGNORECASE
)
_PROJECTS_SETTINGS = re.compile(r"(?:airflow|config|settings|pyproject)\.\w+")
_TOOL_VARIABLES = (
    *("XDG_CACHE_HOME", "XDG_CONFIG_HOME", "MPLCONFIGDIR", "HF_HOME", "HF_HUB_CACHE", "HF_DATASETS_CACHE"),
    *("TORCH_HOME", "PIP_CACHE_DIR", "UV_CACHE_DIR", "NUMBA_CACHE_DIR", "TLDEXTRACT_CACHE", "NLTK_DATA"),
)


class Places:
    def __init__(self) -> None:
        self._code: set[str] = set()
        """The folders that hold the task's code."""
        self._projects: set[str] = set()
        self._has_looked_at_modules = False
        self._holds: dict[tuple[str, str], bool] = {}
        self._is_tagged: dict[str, bool] = {}
        self._written: set[str] = set()
        self._earlier_tasks = Decisions(is_local=True)
        self._home = os.path.expanduser("~").rstrip("/")
        named = [os.environ.get(variable, "") for variable in _TOOL_VARIABLES]
        self._named_for_tools = tuple(f"{os.path.abspath(folder)}/" for folder in named if folder)

    def add_code(self, folder: str) -> None:
        if folder in self._code:
            return
        self._code.add(folder)
        outer_folders = list(folders_of(folder))
        self._code.update(outer for outer in outer_folders if outer.endswith("/dags"))
        for outer in reversed(outer_folders):
            if outer not in self._shared and any(self._has(outer, mark) for mark in _PROJECT_MARKS):
                self._projects.add(outer)
                break

    def reads_data(self, path: str) -> bool:
        if self._is_a_tools(path):
            return False
        if file_names.is_log(path):
            self._earlier_tasks.note("read log", [path])
        return not (file_names.may_be_code(path) and self.is_code(path))

    def writes_data(self, path: str) -> bool:
        """What a task writes is data even beside the code, and `remember_written` tells its readers."""
        if self._is_a_tools(path):
            return False
        if _may_be_settings(path):
            self._written.add(path)
        return True

    def is_commands_log(self, path: str) -> bool:
        """Whether a command that sends its output here only keeps a log, which no task is known to read."""
        if not file_names.is_log(path) or self._earlier_tasks.knows("read log", path):
            return False
        return "/log/" in path or "/logs/" in path or self._is_beside_code(path)

    def is_code(self, path: str) -> bool:
        """Whether a file that is named like code or settings is that, and not data."""
        if self._is_a_tools(path):
            return True
        if path in self._written or not self._is_beside_code(path):
            return False
        return not self._earlier_tasks.knows("written file", path)

    def is_in_tagged_cache(self, path: str) -> bool:
        """Ask at the end, as a tool may tag its folder after it has filled it."""
        folder = path.rpartition("/")[0]
        if folder not in self._is_tagged:
            tagged = self._folder_with(folder, "CACHEDIR.TAG")
            self._is_tagged[folder] = tagged is not None and not self._holds_code(tagged)
        return self._is_tagged[folder]

    def remember_written(self, paths: Iterable[str]) -> None:
        for path in paths:
            if _may_be_settings(path) and self._is_beside_code(path):
                self._earlier_tasks.note("written file", [path])
        self._earlier_tasks.save()

    def _is_beside_code(self, path: str) -> bool:
        self._look_at_modules()
        folder, _, name = path.rpartition("/")
        if folder in self._code or self._folder_with(folder, "dbt_project.yml"):
            return True
        parents = {os.path.dirname(code) for code in self._code}
        if folder in parents and _PROJECTS_SETTINGS.fullmatch(name):
            return True
        for outer in folders_of(folder):
            below = folder.removeprefix(outer).split("/")[1:]
            is_code = outer in self._code or outer in self._projects
            if is_code and outer not in self._shared and not _leads_to_data(below):
                return True
            is_named_as_code = bool(below) and below[0] in _FOLDERS_OF_CODE
            if (is_code or outer in parents) and is_named_as_code and not _leads_to_data(below):
                return True
        return False

    def _is_a_tools(self, path: str) -> bool:
        """Whether a file is in a tool's folder. People keep tables in such folders too."""
        if path.startswith(f"{self._home}/."):
            hidden = path[len(self._home) + 1 :].partition("/")[0]
            folder = f"{self._home}/{hidden}"
        elif path.startswith(self._named_for_tools):
            folder = max((named for named in self._named_for_tools if path.startswith(named)), key=len).rstrip("/")
        else:
            return False
        return not (file_names.is_table(path) or folder in self._shared or self._holds_code(folder))

    def _holds_code(self, folder: str) -> bool:
        self._look_at_modules()
        return any(f"{code}/".startswith(f"{folder}/") for code in self._code)

    def _look_at_modules(self) -> None:
        """Those that were imported before the recording began. Later ones are reported."""
        if self._has_looked_at_modules:
            return
        self._has_looked_at_modules = True
        for module in list(sys.modules.values()):
            file = vars(module).get("__file__") if type(module) is type(sys) else None
            if isinstance(file, str) and file.endswith(".py") and not user_code.is_library(file):
                self.add_code(os.path.dirname(os.path.abspath(file)))

    @cached_property
    def _shared(self) -> set[str]:
        """Folders that hold all sorts of things, so a script in one says nothing of the folders below."""
        return {"", "/", "/tmp", "/var/tmp", "/opt", "/srv", "/mnt", self._home, tempfile.tempdir or "/tmp"}

    def _folder_with(self, folder: str, name: str) -> str | None:
        """The nearest folder, from this one upward, that holds a file of some name."""
        while folder not in self._shared:
            if self._has(folder, name):
                return folder
            folder = folder.rpartition("/")[0]
        return None

    def _has(self, folder: str, name: str) -> bool:
        if (folder, name) not in self._holds:
            self._holds[folder, name] = os.path.exists(f"{folder}/{name}")
        return self._holds[folder, name]


def _may_be_settings(path: str) -> bool:
    return file_names.may_be_code(path) or user_code.is_settings(path.rpartition("/")[2])


def _leads_to_data(folders: list[str]) -> bool:
    """For the folders from a project down to a file. `include/data` does, and `sql/exports` does not."""
    if not any(_FOLDERS_OF_DATA.fullmatch(folder) for folder in folders):
        return False
    return {"sql", "queries", "templates", "config"}.isdisjoint(folders)
