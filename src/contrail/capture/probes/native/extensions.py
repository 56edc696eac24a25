"""Make a gap when a task uses native code that could move data. Having imported it is no use."""

import os
import sys
from types import ModuleType
from typing import Any

from contrail.capture import callers, recorder
from contrail.capture.patching import Function
from contrail.capture.probe import Hook, Probe, wrap
from contrail.capture.probes.native import compiled, foreign_functions, use
from contrail.capture.probes.native.holders import Namespace, namespace_of
from contrail.capture.probes.native.survey import Survey
from contrail.capture.recording import Recording

_survey = Survey()


def _before_fork() -> None:
    """The worker that forks each task looks at its modules once for them all."""
    if recorder.current is None:
        with recorder.contained("looking for native code"):
            _survey.modules.look_at_new()


os.register_at_fork(before=_before_fork)


def _begin(recording: Recording) -> None:
    foreign_functions.listen(_survey.again)
    for library in _survey.begin(recording.task):
        recording.add(use.gap_of(library))


def _noting_loads(execute: Function) -> Function:
    def execute_noted(loader: Any, module: Any) -> None:
        execute(loader, module)
        with recorder.guarded("looking at a compiled module"):
            if isinstance(module, ModuleType):
                _note_load(namespace_of(module))

    return execute_noted


def _note_load(namespace: Namespace) -> None:
    library = compiled.library_of(namespace)
    if library is None:
        return
    _survey.add(namespace)
    if recorder.current is None:
        return
    if callers.is_users(namespace):  # its import may be its work
        recorder.current.add(use.gap_of(library))
    elif not use.after_own_import(library.name, sys._getframe(), _survey.again):
        _survey.again()


def _on_symbol(recording: Recording, *_: object) -> None:
    foreign_functions.listen(_survey.again)


PROBE = Probe(
    hooks=[
        wrap("importlib.machinery:ExtensionFileLoader.exec_module", _noting_loads),
        # Some builds of Python have these two built in.
        *(Hook(f"{name}:open", lambda module, _: _note_load(vars(module))) for name in ("_dbm", "_gdbm")),
    ],
    events={"ctypes.dlsym": _on_symbol},
    on_start=_begin,
)
