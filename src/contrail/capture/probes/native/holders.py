"""Find the names through which Python code can get at native functions, classes and objects."""

import gc
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any

from contrail.capture.probes.native.packages import Library

Namespace = dict[str, Any]

_HOLD_NOTHING = frozenset({str, bytes, int, float, bool, type(None), CodeType, FrameType})


class Holders:
    """An object holds a library if it leads to one of its objects without a look-up in any module.

    So `{"h5": save}`, `partial(save)`, a subclass and a client that was made at import all hold theirs.
    """

    def __init__(self, natives: dict[int, Library], judge_class: Callable[[type], Library | bool]) -> None:
        """`natives` is by id. `judge_class` gives a class's library, or whether to look into its instances."""
        self._judge_class = judge_class
        alone = {library: frozenset([library]) for library in set(natives.values())}
        self._held: dict[int, frozenset[Library]] = {identity: alone[library] for identity, library in natives.items()}
        self._referrers: dict[int, list[int]] = defaultdict(list)
        self._visited: dict[int, object] = {}
        self._verdicts: dict[int, Library | bool] = {}
        self.namespaces_met: dict[int, Namespace] = {}
        """Those of the functions and modules on the way."""

    def of(self, value: object) -> frozenset[Library]:
        return self._held.get(id(value), frozenset())

    def ids(self) -> set[int]:
        return set(self._held)

    def explore(self, values: Iterable[object]) -> None:
        """Each object is visited once, however many lead to it."""
        waiting = [value for value in values if type(value) not in _HOLD_NOTHING]
        while waiting:
            value = waiting.pop()
            if id(value) in self._visited or id(value) in self._held:
                continue
            self._visited[id(value)] = value
            for part in self._parts(value):
                if type(part) not in _HOLD_NOTHING:
                    self._referrers[id(part)].append(id(value))
                    waiting.append(part)
        self._pass_on()

    def _parts(self, value: Any) -> Iterator[object]:
        """No attribute of an unknown object is read, since a proxy would run its code for that."""
        kind = type(value)
        if issubclass(kind, ModuleType):
            namespace = namespace_of(value)
            self.namespaces_met[id(namespace)] = namespace
        elif kind is FunctionType:
            self.namespaces_met[id(value.__globals__)] = value.__globals__
            yield from _parts_of_function(value)
        elif issubclass(kind, type):
            verdict = self._verdict(value)
            if isinstance(verdict, Library):
                self._held[id(value)] = frozenset([verdict])
            elif verdict:
                yield from gc.get_referents(value)
        elif kind is dict and "__builtins__" in value:
            self.namespaces_met[id(value)] = value
        else:
            yield kind
            if self._verdict(kind):
                yield from gc.get_referents(value)

    def _verdict(self, kind: type) -> Library | bool:
        if id(kind) not in self._verdicts:
            self._verdicts[id(kind)] = self._judge_class(kind)
        return self._verdicts[id(kind)]

    def _pass_on(self) -> None:
        waiting = list(self._held)
        while waiting:
            identity = waiting.pop()
            libraries = self._held[identity]
            for referrer in self._referrers.get(identity, ()):
                known = self._held.get(referrer, frozenset())
                if not libraries <= known:
                    self._held[referrer] = known | libraries
                    waiting.append(referrer)


def namespace_of(module: ModuleType) -> Namespace:
    """`vars` would load a lazy module."""
    namespace: Namespace = object.__getattribute__(module, "__dict__")
    return namespace


def _parts_of_function(function: FunctionType) -> Iterator[object]:
    """Without its annotations, which a call does not use."""
    yield from function.__defaults__ or ()
    yield from (function.__kwdefaults__ or {}).values()
    yield from function.__closure__ or ()
    yield from list(vars(function).values())
