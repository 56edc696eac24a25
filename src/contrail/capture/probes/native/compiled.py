"""The compiled modules that could move data unseen, and the objects that they define."""

import builtins
import functools
import sys
from collections.abc import Iterator
from importlib.machinery import EXTENSION_SUFFIXES
from types import ModuleType
from typing import Any

from contrail.capture import callers
from contrail.capture.probes.native import binaries, packages
from contrail.capture.probes.native.holders import Namespace, namespace_of
from contrail.capture.probes.native.packages import ACCOUNTED_FOR, CFFI, UNKNOWN, Library

_SUFFIXES = tuple(EXTENSION_SUFFIXES)


def library_of(namespace: Namespace) -> Library | None:
    """For a compiled module that could move data unseen."""
    name, file = namespace.get("__name__"), namespace.get("__file__")
    if not isinstance(name, str):
        return None
    if file is None and name in sys.builtin_module_names and packages.scope_of(name) != ACCOUNTED_FOR:
        return Library(packages.package_of(name), packages.scope_of(name))
    if isinstance(file, str) and file.endswith(_SUFFIXES):
        library = _library_at(getattr(namespace.get("__spec__"), "name", name), file)
        return None if library is None or packages.is_probed(library.name) else library
    return None


@functools.cache
def _library_at(module: str, file: str) -> Library | None:
    if module == "_cffi_backend":
        return CFFI
    scope = packages.scope_of(module) if callers.is_installed(module, file) else UNKNOWN
    if scope == ACCOUNTED_FOR or not binaries.may_move_data(file):
        return None
    return Library(packages.package_of(module), scope)


def objects_of(namespace: Namespace) -> Iterator[object]:
    """What a compiled module defines, without what it has imported. It may have submodules with no file."""
    waiting, visited = [namespace], set()
    while waiting:
        current = waiting.pop()
        visited.add(id(current))
        for name, value in list(current.items()):
            if issubclass(type(value), ModuleType):
                inner = namespace_of(value)
                if inner.get("__spec__") is None and id(inner) not in visited:
                    waiting.append(inner)
            elif not str(name).startswith("__") and _is_defined_by(namespace["__name__"], value):
                yield value


def _is_defined_by(module: str, value: Any) -> bool:
    if issubclass(type(value), type) and issubclass(value, BaseException):
        return False
    defined = value if callable(value) else type(value)
    home = getattr(defined, "__module__", None)
    if home == "builtins":  # also where a native class names no module
        return callable(value) and vars(builtins).get(getattr(value, "__name__", "")) is not value
    if isinstance(home, str) and home in sys.modules and home != module:
        is_in_package = packages.package_of(home) in (packages.package_of(module), "cffi_backend")
        return is_in_package and packages.scope_of(home) != ACCOUNTED_FOR
    return True
