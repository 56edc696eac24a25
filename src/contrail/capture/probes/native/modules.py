"""The loaded modules that might use native code unseen, and those of them that are compiled."""

import functools
import sys
from itertools import takewhile
from types import ModuleType
from typing import Any

from contrail.capture import callers
from contrail.capture.probes.native import compiled, packages
from contrail.capture.probes.native.holders import Namespace, namespace_of
from contrail.capture.probes.native.packages import ACCOUNTED_FOR


class Modules:
    """Each is looked at once. Touching thousands of modules costs a fresh fork tens of milliseconds."""

    def __init__(self) -> None:
        self.suspects: dict[int, Namespace] = {}
        self.compiled: dict[int, Namespace] = {}
        """Both are by id. Not every compiled module stays in `sys.modules`."""
        self.use_cffi = False
        """`cryptography` loads cffi's backend into most of Airflow's processes, where nothing else uses it."""
        self._last: tuple[str, object] = ("", None)

    def add(self, namespace: Namespace) -> None:
        self.suspects[id(namespace)] = namespace
        if compiled.library_of(namespace):
            self.compiled[id(namespace)] = namespace
        if "ffi" in namespace or namespace.get("__name__") == "cffi":
            self.use_cffi = True

    def look_at_new(self) -> None:
        is_users = functools.cache(is_users_package)
        for name in reversed(self._new_names()):
            module: Any = sys.modules.get(name)
            if not issubclass(type(module), ModuleType):
                continue
            namespace = namespace_of(module)
            if not getattr(namespace.get("__spec__"), "_initializing", False):  # or else it will move to the end
                self._last = (name, module)
            if packages.scope_of(name) != ACCOUNTED_FOR or is_users(name.partition(".")[0]):
                self.add(namespace)
                self._add_compiled_inside(namespace)

    def _new_names(self) -> list[str]:
        """The latest comes first."""
        name, module = self._last
        if sys.modules.get(name) is not module:
            name = ""
        return list(takewhile(name.__ne__, reversed(sys.modules)))  # in C, so no thread can import meanwhile

    def _add_compiled_inside(self, package: Namespace) -> None:
        """cv2 takes its compiled module out of `sys.modules`."""
        if "__path__" not in package:
            return
        for value in list(package.values()):
            if type(value) is ModuleType and compiled.library_of(vars(value)):
                self.add(vars(value))


def is_users_package(name: str) -> bool:
    package: Any = sys.modules.get(name)
    return issubclass(type(package), ModuleType) and callers.is_users(namespace_of(package))
