"""What the user's modules read as they are imported, as in `RATES = pandas.read_csv(...)` at the top of a DAG file.

That happens before any task's recording begins. It is an input of each task whose code may use what was loaded.
"""

import dis
import logging
import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from types import CodeType, FunctionType, ModuleType

from contrail.capture import file_names, probes, recorder, reports
from contrail.capture.recording import Recording
from contrail.model.lineage import DatasetId
from contrail.privacy.user_code import is_library

MAX_DATASETS = 60_000
UNWATCHED_IMPORT = reports.Gap("used what its DAG file loaded before Contrail began to watch")

_LOADING = re.compile(r"(?:read|scan)_(?!text|bytes)\w+|DictReader|fetchall|get_records|get_(?:pandas_)?df|urlopen")
_HOLD_NO_DATA = (ModuleType, type, type(None), bool, os.PathLike, logging.Logger)
_SCALARS = (str, int, float)


class ImportReads:
    def __init__(self) -> None:
        self._datasets: dict[DatasetId, None] = {}
        self._gaps: dict[reports.Gap | reports.Connected, None] = {}
        self._has_listened = False
        self._importing: set[CodeType] = set()
        """The top-level code that was running during a read."""
        self._names: list[reports.Names] = []
        """Such as the Variable that holds an API's address."""

    def listen(self, ignored_paths: Iterable[str] = ()) -> None:
        probes.listen()
        self._has_listened = True
        recorder.current = Recording(self, ignored_paths=ignored_paths)
        # Airflow 2 imports the DAG file, and then forks for the task.
        os.register_at_fork(after_in_parent=self.stop)

    def stop(self) -> None:
        if recorder.current and recorder.current.destination is self:
            recorder.current = None

    def add(self, report: reports.Report) -> None:
        match report:
            case reports.Read(DatasetId() as source) | reports.FrameRead(DatasetId() as source):
                self._note([source])
            case reports.Copied(DatasetId() as source):
                self._note([source])
            case reports.Work(step) if not step.writes:
                self._note(sorted(step.reads))
            case reports.Gap() | reports.Connected():
                self._note([], report)
            case reports.Names() if len(self._names) < MAX_DATASETS:
                self._names.append(report)

    def _note(self, datasets: list[DatasetId], *gaps: reports.Gap | reports.Connected) -> None:
        importing = set(_users_top_level_code())
        if importing and len(self._datasets) + len(self._gaps) < MAX_DATASETS:
            self._importing |= importing
            self._datasets.update(dict.fromkeys(datasets))
            self._gaps.update(dict.fromkeys(gaps))

    def report(self, recording: Recording, code: Iterable[object], arguments: object) -> None:
        """For a task that runs some functions or classes, with `arguments` in any nesting of lists and dicts."""
        for names in self._names:
            recording.add(names)
        found: list[reports.Report] = [*map(reports.Read, self._datasets), *self._gaps]
        if self._has_listened and not found:
            return
        used = list(_values_used_by(code))
        importing = self._importing
        if not self._has_listened:
            importing = set(filter(_may_load_data, _top_level_code_of(used)))
            found = [UNWATCHED_IMPORT] if importing else []
        literals = {value for each in importing for value in _assigned_literals(each)}
        given = [value for value in _leaves(arguments) if not isinstance(value, _SCALARS)]
        if any(_may_be_loaded(value, literals) for value in (*used, *given)):
            for report in found:
                recording.add(report)


def _top_level_code_of(values: list[object]) -> list[CodeType]:
    """Of the user's modules that hold these functions. Python keeps none of it after the import."""
    functions = [value for value in values if type(value) is FunctionType and _is_users(value.__code__)]
    found = []
    for file in {function.__code__.co_filename for function in functions}:
        with recorder.paused(), suppress(OSError, SyntaxError):
            found.append(compile(Path(file).read_bytes(), file, "exec", dont_inherit=True))
    return found


def _may_load_data(top_level: CodeType) -> bool:
    """A function that is merely defined or imported there has not run."""
    instructions = dis.get_instructions(top_level)
    names = (each.argval for each in instructions if each.opname in ("LOAD_NAME", "LOAD_ATTR", "LOAD_METHOD"))
    own = {constant.co_name for constant in top_level.co_consts if isinstance(constant, CodeType)}
    texts = [constant for constant in top_level.co_consts if isinstance(constant, str)]
    opens_table = "open" in top_level.co_names and any(map(file_names.is_table, texts))
    return opens_table or any(_LOADING.fullmatch(name) and name not in own for name in names)


def _users_top_level_code() -> Iterator[CodeType]:
    frame = sys._getframe().f_back
    while frame:
        if frame.f_code.co_name == "<module>" and _is_users(frame.f_code):
            yield frame.f_code
        frame = frame.f_back


def _is_users(code: CodeType) -> bool:
    return code.co_filename.endswith(".py") and not is_library(code.co_filename)


def _assigned_literals(code: CodeType) -> Iterator[object]:
    """Such as the text in `BUCKET = "lake"`."""
    for load, store in pairwise(dis.get_instructions(code)):
        is_literal = load.opname in ("LOAD_CONST", "LOAD_SMALL_INT") and type(load.argval) in _SCALARS
        if is_literal and store.opname == "STORE_NAME":
            yield load.argval


def _may_be_loaded(value: object, literals: set[object]) -> bool:
    kind = type(value)  # `isinstance` would run a proxy's own code
    if kind in _SCALARS:
        return value not in literals
    is_airflows = kind.__module__.partition(".")[0] == "airflow"
    return not (issubclass(kind, _HOLD_NO_DATA) or callable(value) or is_airflows)


def _values_used_by(code: Iterable[object]) -> Iterator[object]:
    """The globals, closed-over values and defaults of the user's functions, and of those that they name in turn."""
    waiting = list(code)
    visited = set()
    while waiting:
        value = waiting.pop()
        if id(value) in visited:
            continue
        visited.add(id(value))
        yield value
        if type(value) is FunctionType and _is_users(value.__code__):
            waiting += _named_by(value)
        elif issubclass(type(value), type):
            waiting += [member for member in vars(value).values() if type(member) is FunctionType]


def _named_by(function: FunctionType) -> list[object]:
    names = set(_names_in(function.__code__))
    found = [function.__globals__[name] for name in names if name in function.__globals__]
    for module in [value for value in found if type(value) is ModuleType]:
        members = vars(module)
        if not is_library(members.get("__file__") or "<frozen"):
            found += [members[name] for name in names if name in members]
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # it is still empty
            found.append(cell.cell_contents)
    return [*found, *(function.__defaults__ or ())]


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


def _leaves(value: object) -> Iterator[object]:
    if type(value) is dict:
        value = list(value.values())
    if type(value) is list or type(value) is tuple:
        for item in value:
            yield from _leaves(item)
    else:
        yield value
