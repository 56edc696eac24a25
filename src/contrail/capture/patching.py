"""Attach to a library when it is imported, and hear of its calls without changing them."""

import functools
import inspect
import os
import sys
from abc import ABCMeta
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from importlib.machinery import EXTENSION_SUFFIXES, ModuleSpec
from itertools import takewhile
from types import CodeType, ModuleType
from typing import Any, NamedTuple

from contrail.capture import recorder
from contrail.capture.recording import Recording

Function = Callable[..., Any]


class Call(NamedTuple):
    """A call that has returned. For a method, `args[0]` is the instance."""

    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    result: Any

    def argument(self, position: int | None, *names: str) -> Any:
        if position is not None and position < len(self.args):
            return self.args[position]
        return next((self.kwargs[name] for name in names if name in self.kwargs), None)


Observer = Callable[[Recording, Call], None]

Context = Callable[[], AbstractContextManager[Any]]

WRAPPER_SUFFIX = " (a wrapper, like importlib._bootstrap)"
_EXTENSION_SUFFIXES = tuple(EXTENSION_SUFFIXES)
_OWN_FOLDER = os.path.dirname(os.path.dirname(__file__)) + os.sep

audit_handlers: dict[str, Callable[..., None]] = {}
missing_hooks: list[str] = []
"""What should have been wrapped and was not there. Patches last as long as the process, and so does this."""

_replaced: dict[int, tuple[Function, Function]] = {}
_users_namespaces: list[dict[str, Any]] = []
_last_module_noted = ""


def note_missing(target: str) -> None:
    missing_hooks.append(target)
    if recorder.current:
        recorder.current.gap(missing_reason(target))


def missing_reason(target: str) -> str:
    return f"could not watch {target.replace(':', '.')}, which this version of its library has moved or changed"


def unseen_by_warnings(wrapper: Function) -> Function:
    """So that a library's warning names the user's line, as it would without the wrapper.

    Python counts no frame of the import machinery towards a `stacklevel`, and knows those by their file's name.
    """
    wrapper.__code__ = _renamed(wrapper.__code__)
    return wrapper


@functools.cache
def _renamed(code: CodeType) -> CodeType:
    return code.replace(co_filename=code.co_filename + WRAPPER_SUFFIX)


class NativeFunction(functools.partial[Any]):
    """Wraps a native function. Unlike one of Python's, it gets no `self` when a class holds it."""

    __qualname__: str

    def __get__(self, instance: object, owner: type | None = None) -> "NativeFunction":
        return self

    def __reduce__(self) -> str:
        return self.__qualname__


def wrap(owner: Any, name: str, make_wrapper: Callable[[Function], Function], *, optional: bool = False) -> None:
    """Replace a function or method. Unless it is `optional`, its absence makes every run partial.

    The wrapper has the original's name, so it pickles as the original did.
    """
    attribute = inspect.getattr_static(owner, name, None)
    if attribute is None:
        if not optional:
            note_missing(f"{getattr(owner, '__name__', owner)}.{name}")
        return
    is_bound_to_class = isinstance(attribute, classmethod | staticmethod)
    original = attribute.__func__ if is_bound_to_class else attribute
    wrapper = make_wrapper(original)
    if isinstance(owner, ModuleType) and _is_native_function(original):
        wrapper = functools.wraps(original)(NativeFunction(wrapper))
        wrapper.__module__ = wrapper.__module__ or owner.__name__
    else:
        wrapper = functools.wraps(original)(wrapper)
    if isinstance(owner, type):  # the original may be a base class's
        wrapper.__module__, wrapper.__qualname__ = owner.__module__, f"{owner.__qualname__}.{name}"
    setattr(owner, name, type(attribute)(wrapper) if is_bound_to_class else wrapper)
    if isinstance(owner, ModuleType):
        note_replaced(original, wrapper)
        for home in _homes_of(original):
            if getattr(home, "__dict__", {}).get(wrapper.__name__) is original:
                setattr(home, wrapper.__name__, wrapper)


def _homes_of(function: Function) -> Iterator[ModuleType | None]:
    """pandas 3 gives `pandas` as the module of `pandas.io.sql.read_sql`, and Airflow calls it by the longer name."""
    yield sys.modules.get(getattr(function, "__module__", None) or "")
    name = getattr(inspect.unwrap(function), "__globals__", {}).get("__name__", "")
    while name:
        yield sys.modules.get(name)
        name = name.rpartition(".")[0]


def note_replaced(original: Function, replacement: Function) -> None:
    """For `rebind_early_imports`."""
    _replaced[id(original)] = (original, replacement)


def _is_native_function(function: Function) -> bool:
    if isinstance(function, NativeFunction):
        return True
    return hasattr(function, "__qualname__") and not hasattr(type(function), "__get__")


def observe(
    owner: Any, name: str, observer: Observer, *, within: Context = nullcontext, optional: bool = False
) -> None:
    """Tell `observer` of each call that succeeds during a recording. The call itself runs `within` a context."""
    stage = f"watching {name}"

    def tell(call: Call) -> Any:
        if recording := recorder.active():
            with recorder.guarded(stage):
                observer(recording, call)
        return call.result

    def make_wrapper(original: Function) -> Function:
        def observed(*args: Any, **kwargs: Any) -> Any:
            with within():
                result = original(*args, **kwargs)
            return tell(Call(args, kwargs, result))

        async def observed_async(*args: Any, **kwargs: Any) -> Any:
            with within():
                result = await original(*args, **kwargs)
            return tell(Call(args, kwargs, result))

        return unseen_by_warnings(observed_async if inspect.iscoroutinefunction(original) else observed)

    wrap(owner, name, make_wrapper, optional=optional)


def ignore(recording: Recording, call: Call) -> None:
    """The observer of a call that has nothing to report, and only needs to run `within` a context."""


class _StandIn(ABCMeta):
    """A stand-in also owns the objects that native code makes of the class that it stands for.

    It is an `ABCMeta` so that the task can derive a class from both it and an abstract one.
    """

    def __instancecheck__(cls, instance: object) -> bool:
        return cls.__subclasscheck__(type(instance))

    def __subclasscheck__(cls, other: type) -> bool:
        return type.__subclasscheck__(vars(cls).get("_stands_for", cls), other)


def make_patchable(module: Any, name: str) -> type:
    """Put a subclass in the place of a module's native class, whose own methods cannot be replaced."""
    native = getattr(module, name)
    members = {"__module__": module.__name__, "__doc__": native.__doc__, "__slots__": (), "_stands_for": native}
    if native.__init__ is object.__init__:  # which refuses arguments once it is wrapped
        members["__init__"] = lambda *args, **kwargs: None
    stand_in = _StandIn(name, (native,), members)
    for alias in [alias for alias, value in vars(module).items() if value is native]:
        setattr(module, alias, stand_in)
    note_replaced(native, stand_in)
    return stand_in


def stand_in_for_final(native: type, make: Function) -> type:
    """For a native class that allows no subclass. Calling the stand-in calls `make`."""
    members = {"__module__": native.__module__, "__doc__": native.__doc__, "_stands_for": native}
    stand_in = _StandIn(native.__name__, (), members | {"__new__": lambda _, *args, **kwargs: make(*args, **kwargs)})
    note_replaced(native, stand_in)
    return stand_in


def rebind_everywhere(name: str, original: object, replacement: object) -> None:
    """Mend `from library import name` in libraries too. That takes a pass over all modules."""
    for module in list(sys.modules.values()):
        if type(module) is ModuleType and vars(module).get(name) is original:
            setattr(module, name, replacement)


def audit_hook(event: str, args: tuple[Any, ...]) -> None:
    """For `sys.addaudithook`."""
    if event in audit_handlers and (recording := recorder.active()):
        with recorder.guarded(f"watching {event}"):
            audit_handlers[event](recording, sys._getframe().f_back, *args)


def note_users_modules() -> None:
    """Look at the modules that were loaded since the last look.

    Touching thousands of modules costs a fresh fork tens of milliseconds, so its parent looks at most of them for it.
    """
    global _last_module_noted
    names = list(takewhile(_last_module_noted.__ne__, reversed(sys.modules)))  # in C, so no thread can import meanwhile
    _last_module_noted = names[0] if names else _last_module_noted
    for module in map(sys.modules.get, names):
        namespace = module.__dict__ if type(module) is ModuleType else {}
        file = str(namespace.get("__file__") or "")
        # Cython finds another extension's classes by their names, and fails on a stand-in.
        is_python = file and not file.endswith(_EXTENSION_SUFFIXES)
        if is_python and "/lib/python3" not in file and not file.startswith(_OWN_FOLDER):
            _users_namespaces.append(namespace)


def rebind_early_imports() -> None:
    """Mend `from pandas import read_csv` in users' modules that were loaded before the probes attached."""
    note_users_modules()
    for namespace in _users_namespaces:
        for name, value in list(namespace.items()):
            while id(value) in _replaced:  # a wrapper may have been wrapped in turn
                value = namespace[name] = _replaced[id(value)][1]


def when_imported(name: str, attach: Callable[[Any], None]) -> None:
    """Call `attach` with a module as soon as it has been imported, which may be now."""
    module = sys.modules.get(name)
    # Asking the module itself would load one that is lazy.
    spec = inspect.getattr_static(module, "__spec__", None)
    is_half_made = type(spec) in (ModuleSpec, _SpecInImport) and getattr(spec, "_initializing", False)
    if module and not is_half_made:
        _attach(attach, module)
        return
    _finder.waiting.setdefault(name, []).append(attach)
    if _finder not in sys.meta_path:
        sys.meta_path.insert(0, _finder)
    if spec and is_half_made:
        spec.__class__ = _SpecInImport
        if not spec._initializing:  # another thread has just ended the import
            spec._initializing = False


class _SpecInImport(ModuleSpec):
    """Hears of the end of an import that was under way before we came. The import system tells only the spec."""

    def __setattr__(self, name: str, value: object) -> None:
        object.__setattr__(self, name, value)
        if name == "_initializing" and not value:
            object.__setattr__(self, "__class__", ModuleSpec)
            if self.name in sys.modules:  # after a failure, the finder waits for the next attempt
                _attach_waiting(self.name, sys.modules[self.name])


def _attach_waiting(name: str, module: ModuleType) -> None:
    for attach in _finder.waiting.pop(name, ()):
        _attach(attach, module)


def _attach(attach: Callable[[Any], None], module: ModuleType) -> None:
    with recorder.guarded(f"attaching to {module.__name__}"):
        attach(module)


class _Finder:
    def __init__(self) -> None:
        self.waiting: dict[str, list[Callable[[Any], None]]] = {}

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in self.waiting:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            if hasattr(finder, "find_spec") and (spec := finder.find_spec(name, path, target)):
                if hasattr(spec.loader, "exec_module"):
                    spec.loader = _NotifyingLoader(spec.loader)  # type: ignore[assignment]
                return spec
        return None


class _NotifyingLoader:
    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        _attach_waiting(module.__name__, module)


_finder = _Finder()
