"""Decide whether reaching for native code is a use of it, and report that."""

import functools
import opcode
import time
from collections.abc import Callable, Collection
from importlib.machinery import ModuleSpec
from types import FrameType
from typing import Any

from contrail.capture import callers, recorder, reports
from contrail.capture.probe import is_within
from contrail.capture.probes.native import packages
from contrail.capture.probes.native.packages import ACCOUNTED_FOR, CFFI, CTYPES, Library
from contrail.capture.recording import Recording
from contrail.model.gaps import USED_NATIVE_CODE, Gap
from contrail.model.systems import SYSTEMS

# Native code that is reached so often, and explained each time, works on rows and opens nothing.
_BUSY_COUNT = 100
_BUSY_SECONDS = 0.05
_DATABASES = frozenset(f"{system.scheme}://" for system in SYSTEMS if system.kind == "database")
_LOADERS = ("cffi", "importlib", "_frozen_importlib", "_frozen_importlib_external", "contrail.capture.probes.native")
_SEEN_BY_PROBES = ("polars.io", "s3transfer", "boto3")
"""They hand a probed read or write to a native library, and may do so after the probed call has returned."""


class Sensor:
    """Listens at one way into native code, until it has nothing more to tell."""

    def __init__(self, libraries: Collection[Library], silence: Callable[[], None], survey: Callable[[], None]) -> None:
        """`survey` puts sensors on what an import has newly bound."""
        self.libraries = libraries
        self._silence = silence
        self._survey = survey
        self._count = 0
        self._counted_since = 0.0

    def reached(self, frame: FrameType | None, is_binding: Callable[[FrameType], bool] | None = None) -> None:
        if recorder.current is None:
            self._silence()
            return
        recording = recorder.active()
        if recording is None or (frame and is_accounted_for(frame.f_globals)):
            return
        with recorder.guarded("watching native code"):
            if frame and is_binding and is_binding(frame):
                return
            are_told = [self._report(recording, library, frame) for library in self.libraries]
            if all(are_told):
                self._silence()

    def _report(self, recording: Recording, library: Library, frame: FrameType | None) -> bool:
        """Returns whether any later use would tell nothing new."""
        is_shared = library is CFFI and bool(frame and is_within(callers.module_of(frame), ["cffi"]))
        if library in (CTYPES, CFFI):
            library = _behind(library, frame)
        if library.scope == ACCOUNTED_FOR or packages.is_probed(library.name):
            return not is_shared
        if after_own_import(library.name, frame, self._survey):
            return False
        modules = callers.unexplained(frame)
        if modules is None or any(is_within(module, _SEEN_BY_PROBES) for module in modules):
            return self._is_busy()
        if _may_be_explained_later(library, frame):
            recording.add(reports.Connected(gap_of(library), frozenset(modules)))
            return self._is_busy()
        recording.add(gap_of(library))
        return not is_shared or self._is_busy()

    def _is_busy(self) -> bool:
        now = time.monotonic()
        if now - self._counted_since > _BUSY_SECONDS:
            self._count, self._counted_since = 0, now
        self._count += 1
        return self._count > _BUSY_COUNT


def gap_of(library: Library) -> Gap:
    return Gap(f"{USED_NATIVE_CODE} {library.name}", "library", library.name, library.scope)


def is_accounted_for(namespace: dict[str, Any]) -> bool:
    """Whether a module is a library's that moves no data unseen, whichever native code it calls itself."""
    name = namespace.get("__name__")
    return isinstance(name, str) and _is_trusted(name) and not callers.is_users(namespace)


@functools.cache
def _is_trusted(module: str) -> bool:
    return packages.scope_of(module) == ACCOUNTED_FOR and not packages.calls_anything(module)


def _behind(caller_of_libraries: Library, frame: FrameType | None) -> Library:
    for caller in callers.frames_from(frame):
        module = callers.module_of(caller)
        if callers.is_users(caller.f_globals):
            break
        if is_within(module, _LOADERS):
            continue
        if packages.calls_anything(module):
            break
        return Library(packages.package_of(module), packages.scope_of(module))
    return caller_of_libraries


def _may_be_explained_later(library: Library, frame: FrameType | None) -> bool:
    """A driver's or a hook's SQL, and fsspec's files, are reported only once the work is done."""
    if library.scope[0] in _DATABASES:
        return True
    parts = {part for caller in callers.frames_from(frame) for part in callers.module_of(caller).split(".")}
    return "hooks" in parts or "fsspec" in parts


def after_own_import(package: str, frame: FrameType | None, action: Callable[[], None]) -> bool:
    """If an installed package is being imported in this frame, run `action` when that has ended."""
    outermost = None
    for caller in callers.frames_from(frame):
        if caller.f_code.co_name != "<module>" or packages.package_of(callers.module_of(caller)) != package:
            continue
        spec = caller.f_globals.get("__spec__")
        if getattr(spec, "_initializing", False) and not callers.is_users(caller.f_globals):
            outermost = spec
    if type(outermost) is ModuleSpec:
        vars(outermost)["_contrail"] = action
        outermost.__class__ = _Importing
    return type(outermost) is _Importing


class _Importing(ModuleSpec):
    """Python tells of the end of an import only by this attribute."""

    def __setattr__(self, name: str, value: object) -> None:
        super().__setattr__(name, value)
        if name == "_initializing" and not value:
            self.__class__ = ModuleSpec  # type: ignore[assignment]
            vars(self).pop("_contrail")()


def bound_name(frame: FrameType) -> str | None:
    """The global that a module's `from ... import` is about to bind, if that is what this frame is doing."""
    code = frame.f_code.co_code
    if opcode.opname[code[frame.f_lasti]] != "IMPORT_FROM":
        return None
    index = 0
    for position in range(frame.f_lasti + 2, len(code), 2):
        operation = opcode.opname[code[position]]
        index = index << 8 | code[position + 1]
        if operation == "STORE_NAME" and frame.f_locals is frame.f_globals:
            return frame.f_code.co_names[index]
        if operation != "EXTENDED_ARG":
            break
    return None


def only_touches_name(frame: FrameType) -> bool:
    """Such a look-up gives the code no value: it assigns one, or checks for one before an import takes it."""
    if frame.f_code.co_name == "_handle_fromlist":
        return True
    return opcode.opname[frame.f_code.co_code[frame.f_lasti]] == "STORE_NAME"
