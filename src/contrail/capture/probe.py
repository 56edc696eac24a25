"""What a probe is: the hooks that it needs in a library, and what it explains once they are in place.

    PROBE = Probe(
        hooks=[observe("acme.client:Client.download", _downloaded)],
        connections=["acme"],
    )

A hook's target is `module:attribute`. It is attached when the watched code has imported that module. If the target is
not there, every run of this process is partial, and `contrail doctor` names it.
"""

import inspect
import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from importlib.machinery import PathFinder
from types import FrameType
from typing import Any, NamedTuple

from contrail.capture import native_types, patching, recorder
from contrail.capture.patching import Context, Function, Observer
from contrail.capture.recording import Recording


class Hook(NamedTuple):
    target: str
    attach: Callable[[Any, str], None]
    """Gets the module or class that holds the target, and the target's name in it."""
    optional: bool = False
    """For a public function that some versions lack. Where it is absent, the task cannot call it either."""
    in_place: bool = False
    """For a native class whose objects native code makes, so that a subclass would not hear of them."""

    @property
    def module(self) -> str:
        return self.target.partition(":")[0]


class Probe(NamedTuple):
    hooks: Sequence[Hook] = ()
    reads: Sequence[str] = ()
    """The private attributes that its hooks read, as `module:Class.name`. Without one, that module gets no hook."""
    events: Mapping[str, Callable[..., None]] = {}
    """Python's audit events. A handler gets the recording, the frame that caused the event, and its arguments."""
    connections: Collection[str] = ()
    """The packages whose network connections this probe accounts for. Any other connection is a gap."""
    is_own_connection: Callable[[FrameType | None], bool] | None = None
    """For a package that also calls others' code. It gets the frame that connects."""
    native_packages: Collection[str] = ()
    """The packages whose native code opens no file or socket that this probe misses. Using any other is a gap."""
    own_files: Collection[str] = ()
    """The packages that open only their own settings and caches, which are not data."""
    drivers: Collection[str] = ()
    """The packages whose database connections it watches, so that SQLAlchemy's and the hooks' probes leave them be."""
    airflow_hooks: Collection[str] = ()
    fsspec_protocols: Collection[str] = ()
    """These two name the layers above this library. Their own reports would only repeat this probe's."""
    on_start: Callable[[Recording], None] | None = None
    """Called as a recording begins, to look at what the process did before it."""


attached: list[Probe] = []
"""The probes of the libraries that this process has imported."""


def wrap(target: str, make_wrapper: Callable[[Function], Function], *, optional: bool = False) -> Hook:
    """Replace a function by `make_wrapper(function)`. The wrapper guards its own work."""
    return Hook(target, lambda owner, name: patching.wrap(owner, name, make_wrapper), optional)


def observe(
    target: str, observer: Observer, *, within: Context = nullcontext, optional: bool = False, in_place: bool = False
) -> Hook:
    """Tell `observer`, under a guard, of each call that succeeds."""
    return Hook(target, lambda owner, name: patching.observe(owner, name, observer, within=within), optional, in_place)


def is_within(module: str, packages: Collection[str]) -> bool:
    """Whether a module is one of some packages, or inside one. `logging_utils` is not inside `logging`."""
    while module and module not in packages:
        module = module.rpartition(".")[0]
    return bool(module)


def attach(probe: Probe) -> None:
    attached.append(probe)
    patching.audit_handlers.update(probe.events)
    by_module: dict[str, list[Hook]] = {}
    for hook in probe.hooks:
        by_module.setdefault(hook.module, []).append(hook)
    for target in probe.reads:
        by_module.setdefault(target.partition(":")[0], [])
    for module, hooks in by_module.items():
        reads = [target for target in probe.reads if target.startswith(f"{module}:")]
        patching.when_imported(module, partial(_attach_if_readable, hooks, reads))


def look_for_modules(probe: Probe, package: Any) -> None:
    """A hook waits for its module's import, which never comes if the package has moved that module."""
    prefix = f"{package.__name__}."
    for module in dict.fromkeys(hook.module for hook in probe.hooks if not hook.optional):
        if module.startswith(prefix) and module not in sys.modules:
            folders = package.__path__
            for name in module.removeprefix(prefix).split("."):
                spec = PathFinder.find_spec(name, folders)
                if spec is None:
                    patching.note_missing(module)
                    break
                folders = spec.submodule_search_locations or []


def _attach_if_readable(hooks: list[Hook], reads: list[str], module: Any) -> None:
    """A hook that read a moved attribute would fail the task, or take a default for the truth."""
    moved = [target for target in reads if not _is_used_by_its_class(target, module)]
    for target in moved:
        patching.note_missing(target)
    if not moved:
        _attach_hooks(hooks, module)


def _is_used_by_its_class(target: str, module: Any) -> bool:
    """There is no instance yet to ask, so the class must declare the attribute or have a method that names it."""
    class_name, name = target.partition(":")[2].split(".")
    for base in getattr(getattr(module, class_name, None), "__mro__", ()):
        if name in vars(base):
            return True
        for member in filter(inspect.isfunction, vars(base).values()):
            if name in getattr(inspect.unwrap(member), "__code__", member.__code__).co_names:
                return True
    return False


def _attach_hooks(hooks: list[Hook], module: Any) -> None:
    for hook in hooks:
        is_attached = False
        with recorder.guarded(f"attaching to {hook.target}"):
            is_attached = _attach_hook(hook, module)
        if not is_attached and not hook.optional:
            patching.note_missing(hook.target)


def _attach_hook(hook: Hook, module: Any) -> bool:
    *path, name = hook.target.partition(":")[2].split(".")
    parent = owner = module
    for step in path:
        parent, owner = owner, getattr(owner, step, None)
    if owner is None or inspect.getattr_static(owner, name, None) is None:
        return False
    # A class stands for its constructor.
    if isinstance(inspect.getattr_static(owner, name), type) and not hook.in_place:
        path.append(name)
        parent, owner, name = owner, getattr(owner, name), "__init__"
    if isinstance(owner, type) and native_types.is_native(owner):
        if hook.in_place:
            native_types.attach_in_place(owner, name, hook.attach)
            return True
        owner = patching.make_patchable(parent, path[-1])
    hook.attach(owner, name)
    return True
