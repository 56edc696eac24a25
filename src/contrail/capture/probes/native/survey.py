"""Find each name that holds native code, and listen for its look-up.

Native code can be entered only through one of its objects, and Python code gets those by looking up a name in a module.
A survey runs when a recording begins, and after an import that has brought in or bound native code.
"""

import atexit
import functools
import sys
import types
from collections.abc import Collection, Iterable
from types import FrameType

from contrail.capture import callers, recorder
from contrail.capture.patching import NativeFunction
from contrail.capture.probe import is_within
from contrail.capture.probes.native import compiled, lookups, packages, use
from contrail.capture.probes.native.holders import Holders, Namespace
from contrail.capture.probes.native.modules import Modules, is_users_package
from contrail.capture.probes.native.packages import ACCOUNTED_FOR, CFFI, Library
from contrail.support.garbage_collection import collector_paused

_NATIVE_METHODS = (types.MethodDescriptorType, types.WrapperDescriptorType)


class Survey:
    def __init__(self) -> None:
        self.modules = Modules()
        self._natives: list[tuple[object, Library]] = []
        self._by_package: dict[str, Library] = {}
        self._keys: dict[int, lookups.Key] = {}
        self._is_outdated = True
        """Native objects can get into a new place only after a look-up or a load."""
        atexit.register(self._silence)  # as the interpreter ends, it takes apart the modules that a listener needs

    def add(self, namespace: Namespace) -> None:
        self.modules.add(namespace)
        self._is_outdated = True

    def begin(self, task: object) -> Collection[Library]:
        """Returns the libraries that the task itself holds, and so can use without a look-up."""
        if self._is_outdated:
            self._silence()
            self._run()
        self._is_outdated = False
        if task is None or not self._natives:
            return ()
        holders = self._new_holders()
        holders.explore([task])
        # `airflow dags test` imports a DAG file twice, and runs the tasks of the module that it has dropped.
        for identity, namespace in holders.namespaces_met.items():
            if identity not in self.modules.suspects and callers.is_users(namespace):
                self.add(namespace)
        if self._is_outdated:
            self._run()
        self._is_outdated = bool(holders.of(task))
        return holders.of(task)

    def again(self) -> None:
        if recorder.current:
            with recorder.guarded("looking for native code"):
                self._run()

    def _run(self) -> None:
        self.modules.look_at_new()
        explored = dict(self.modules.compiled)
        self._find_natives(explored.values())
        if not self._natives:
            return
        holders = self._new_holders()
        if self.modules.use_cffi or any(library is not CFFI for _, library in self._natives):
            with collector_paused():
                explored = _explore(dict(self.modules.suspects), holders)
        for namespace in explored.values():
            for name, value in _entries_of(namespace):
                if libraries := holders.of(value):
                    self._listen(namespace, name, libraries)

    def _find_natives(self, namespaces: Iterable[Namespace]) -> None:
        natives = []
        for namespace in namespaces:
            if library := compiled.library_of(namespace):  # unless a probe has attached to it since
                self._by_package[packages.package_of(namespace["__name__"])] = library
                natives += [(value, library) for value in compiled.objects_of(namespace)]
        self._natives = natives

    def _new_holders(self) -> Holders:
        return Holders({id(value): library for value, library in self._natives}, self._judge_class)

    def _judge_class(self, kind: type) -> Library | bool:
        if kind is NativeFunction:
            return True
        module = str(getattr(kind, "__module__", ""))
        package = module.partition(".")[0]
        if packages.scope_of(module) == ACCOUNTED_FOR and not is_users_package(package):
            # Through a logger or a DAG, each object would lead to all others.
            return package in sys.stdlib_module_names and not is_within(module, ["logging", "typing"])
        library = self._by_package.get(packages.package_of(module))
        if library and any(type(member) in _NATIVE_METHODS for member in list(vars(kind).values())):
            return library
        return True

    def _listen(self, namespace: Namespace, name: str, libraries: Collection[Library]) -> None:
        key = lookups.key_in(namespace, name)
        sensor = use.Sensor(libraries, key.silence, self.again)
        follows_binding = functools.partial(self._follows_binding, libraries)

        def looked_up(frame: FrameType | None) -> None:
            self._is_outdated = True
            sensor.reached(frame, follows_binding)

        key.listen(looked_up)
        self._keys[id(key)] = key

    def _follows_binding(self, libraries: Collection[Library], frame: FrameType) -> bool:
        """`from cv2 import imread` at the top of a module is no use, but gives one more name to listen at."""
        alias = use.bound_name(frame)
        if alias is None:
            return use.only_touches_name(frame)
        frame.f_globals.setdefault(alias, None)
        name = next(name for name in list(frame.f_globals) if name == alias)
        self._listen(frame.f_globals, name, libraries)
        return True

    def _silence(self) -> None:
        while self._keys:
            self._keys.popitem()[1].silence()


def _entries_of(namespace: Namespace) -> list[tuple[str, object]]:
    return [(name, value) for name, value in list(namespace.items()) if not _is_special(name)]


def _is_special(name: object) -> bool:
    return not isinstance(name, str) or (name.startswith("__") and name.endswith("__"))


def _explore(namespaces: dict[int, Namespace], holders: Holders) -> dict[int, Namespace]:
    """Returns the namespaces whose values `holders` can then tell of."""
    explored: dict[int, Namespace] = {}
    while due := _next_to_explore(namespaces, explored, holders):
        explored |= due
        holders.explore(value for namespace in due.values() for _, value in _entries_of(namespace))
    return explored


def _next_to_explore(
    namespaces: dict[int, Namespace], explored: dict[int, Namespace], holders: Holders
) -> dict[int, Namespace]:
    """The user's modules, and a library's if it has imported native code or a module that has."""
    leads = holders.ids()
    modules = (sys.modules.get(str(namespace.get("__name__"))) for namespace in explored.values())
    leads.update(id(module) for module in modules if module is not None)
    due = {}
    for identity, namespace in (namespaces | holders.namespaces_met).items():
        if identity in explored:
            continue
        has_no_file = namespace.get("__spec__") is None and "__file__" not in namespace
        may_use_native_code = identity in namespaces or has_no_file
        has_lead = may_use_native_code and not leads.isdisjoint(map(id, namespace.values()))
        if has_lead or callers.is_users(namespace):
            due[identity] = namespace
    return due
