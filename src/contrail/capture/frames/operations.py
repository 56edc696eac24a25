"""Run a frame library's function unchanged, and then let a rule work out the trace of its result.

    def _sorted(op: Operation) -> None:
        keys = ...op.get("by")...
        traces.attach(op.result, traces.of(op.subject).with_rows_from(keys, traces.SORT))

    hook = traced("acme:Frame.sort", _sorted)

Only the outermost call has its rule run, and only if something traced takes part. A rule that meets what it cannot
follow raises `NotFollowed`. The operands then escape, and the result is unknown.
"""

import functools
import inspect
import linecache
import logging
import re
import sys
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from types import FrameType, FunctionType, GeneratorType, MethodType, WrapperDescriptorType
from typing import Any, TypeVar

from contrail.capture import native_types, patching, recorder
from contrail.capture.frames import branches, literals, traces
from contrail.capture.frames.traces import NOTHING, UNKNOWN, merged
from contrail.capture.patching import Function
from contrail.capture.probe import Hook
from contrail.capture.recording import Recording
from contrail.capture.reports import Origins
from contrail.capture.weak_map import WeakMap, key_of
from contrail.privacy.user_code import is_library

MAX_ITEMS = 1_000
"""A longer list is taken for data, unless it begins with something traced."""
MAX_DEPTH = 4

_SEQUENCES = frozenset({list, tuple, set, frozenset})
_LITERALS = frozenset({str, int, float, bytes, complex})
_LATER = frozenset({FunctionType, MethodType, functools.partial, GeneratorType})
"""What may run the user's code in the middle of an operation."""
_SHOWS = re.compile(r"\b(?:print|pprint|debug|info|warning|error|exception|display)\((?!.*\bfile=)")

log = logging.getLogger("contrail")

inside = ContextVar("contrail_inside_operation", default=False)
is_inside = inside.get


class NotFollowed(Exception):
    """A rule has met a use of its function that it does not know."""


class Operation:
    """One call. For a method, the instance is its `subject`."""

    __slots__ = ("args", "caller", "function", "is_understood", "kwargs", "noted", "result")

    def __init__(self, function: Function, args: tuple[Any, ...], kwargs: dict[str, Any], caller: FrameType) -> None:
        self.function = function
        self.args = args
        self.kwargs = kwargs
        self.caller = caller
        self.result: Any = None
        self.noted: Any = None
        """What was noted before the call, for the rule."""
        self.is_understood = False
        """Set before the call if the effect of each function among the arguments is known. Those then run untraced."""

    @property
    def subject(self) -> Any:
        return self.args[0] if self.args else self.get(next(iter(_positions(self.function))))

    def get(self, name: str, default: Any = None) -> Any:
        """An argument, whether it was given by position or by name."""
        if name in self.kwargs:
            return self.kwargs[name]
        position = _positions(self.function).get(name, len(self.args))
        return self.args[position] if position < len(self.args) else default

    def replace(self, name: str, value: object) -> None:
        """Before the call."""
        position = _positions(self.function).get(name, len(self.args))
        if position < len(self.args):
            self.args = (*self.args[:position], value, *self.args[position + 1 :])
        else:
            self.kwargs[name] = value

    def others(self, *but: str) -> list[Any]:
        """The arguments, apart from the subject and those that are named."""
        if not but:
            return [*self.args[1:], *self.kwargs.values()]
        left_out = {0, *map(_positions(self.function).get, but)}
        by_position = [value for position, value in enumerate(self.args) if position not in left_out]
        return by_position + [value for name, value in self.kwargs.items() if name not in but]

    def origins(self, value: object, file: str = "") -> Origins:
        """Of any argument as a whole. `file` is a further one of the user's that may spell it out."""
        return origins_of(value, self.caller, file)


Rule = Callable[[Operation], None]
T = TypeVar("T")


def origins_of(value: object, caller: FrameType, file: str = "", depth: int = MAX_DEPTH) -> Origins:
    kind = type(value)
    if value is None:
        return NOTHING
    if kind is bool:
        return NOTHING if file or literals.is_spelled_flag(caller) else UNKNOWN
    if kind in _LITERALS and not traces.was_given_out(value):
        is_nan = value != value
        if is_nan or literals.is_literal(value, caller) or (file and literals.is_setting(value, file)):
            return NOTHING
    if trace := traces.of(value):
        return trace.values()
    if (kind in _SEQUENCES or isinstance(value, dict)) and depth:
        items = items_of(value)
        return merged(*(origins_of(item, caller, file, depth - 1) for item in items)) if items else UNKNOWN
    return NOTHING if _holds_no_data(value) else UNKNOWN


def _holds_no_data(value: object) -> bool:
    name = type(value).__name__
    return isinstance(value, type) or name.lower().endswith(("dtype", "natype", "nattype", "pattern", "default"))


@functools.cache
def _parameters(function: Function) -> Mapping[str, inspect.Parameter]:
    try:
        return inspect.signature(function).parameters
    except ValueError:  # a native function may have no signature
        return {}


@functools.cache
def _positions(function: Function) -> dict[str, int]:
    parameters = _parameters(function).values()
    return {each.name: at for at, each in enumerate(parameters) if each.kind <= each.POSITIONAL_OR_KEYWORD}


def parameter_names(function: Function) -> Collection[str]:
    return _parameters(function).keys()


def items_of(container: Any) -> list[Any]:
    """Those of a list, a set or a dict that are worth a look."""
    first = next(iter(container.values() if isinstance(container, dict) else container), None)
    if len(container) > MAX_ITEMS and not traces.is_traced(first):
        return []
    return [*container, *container.values()] if isinstance(container, dict) else list(container)


def traced_among(values: Any, depth: int = MAX_DEPTH) -> Iterator[Any]:
    """In any nesting of lists and dicts."""
    for value in values:
        if traces.is_traced(value):
            yield value
        elif depth and (type(value) in _SEQUENCES or issubclass(type(value), dict)):
            yield from traced_among(items_of(value), depth - 1)


def any_traced(values: Any) -> bool:
    for value in values:
        if key_of(value) in traces.entries:
            return True
        kind = type(value)
        if (kind in _SEQUENCES or issubclass(kind, dict)) and value and any(True for _ in traced_among([value])):
            return True
    return False


def escape_all_among(values: Any) -> None:
    for value in traced_among(values):
        traces.escape_all_of(value)


def not_followed(op: Operation) -> None:
    """The rule for whatever gives plain values, and for whatever is not known."""
    escape_all_among((*op.args, *op.kwargs.values()))
    traces.note_given_out(op.result)
    if op.args and op.kwargs.get("inplace"):
        traces.detach(op.args[0])


def not_followed_in_place(op: Operation) -> None:
    not_followed(op)
    traces.detach(op.subject)


def without_effect(op: Operation) -> None:
    """The rule for what only describes a frame, such as its `repr`. The calls that it makes do not count."""


def counted_rows(op: Operation) -> None:
    """`len` tells nothing of the values."""
    trace = traces.of(op.args[0])
    if trace:
        traces.escape(trace.rows)
        if any(column for _, column, _ in trace.rows):
            traces.note_given_out(op.result)


def shown(op: Operation) -> None:
    """A frame's text escapes, unless it only goes to the log."""
    caller = op.caller
    is_logged = caller.f_globals.get("__name__") == "logging"
    if not is_logged and not _SHOWS.search(linecache.getline(caller.f_code.co_filename, caller.f_lineno)):
        not_followed(op)


def on_fault(error: Exception) -> None:
    """The result is unknown, which is safe, so the run stays full."""
    log.debug("Contrail could not follow an operation on a frame (%s).", type(error).__name__)


def tracing(
    rule: Rule,
    before: Rule | None = None,
    *,
    otherwise: Rule = not_followed,
    takes_part: Callable[[Any], bool] = any_traced,
) -> Callable[[Function], Function]:
    """`before` may note things and replace arguments. `otherwise` is the rule for where `rule` cannot follow.

    `takes_part` tells whether anything traced is among the positional arguments.
    """

    def make_wrapper(function: Function) -> Function:
        def call_traced(*args: Any, **kwargs: Any) -> Any:
            if is_inside() or not (takes_part(args) or (kwargs and any_traced(kwargs.values()))):
                return function(*args, **kwargs)
            recording = recorder.active()
            if recording is None:
                return function(*args, **kwargs)
            op = Operation(function, args, kwargs, sys._getframe(1))
            token = inside.set(True)
            try:
                if before:
                    apply(before, op, otherwise)
                if not (op.is_understood or _LATER.isdisjoint(map(type, (*op.args, *kwargs.values())))):
                    _let_callbacks_be_traced(op)
                op.result = function(*op.args, **op.kwargs)
                apply(rule, op, otherwise)
                if recording.latest_escape:
                    _note_branch(op, recording)
                return op.result
            finally:
                inside.reset(token)
                del op.args, op.kwargs  # a callback may hold `op`, and the circle would keep frames alive

        def call_on_subject(subject: Any, /) -> Any:
            return function(subject) if is_inside() else call_traced(subject)

        patching.unseen_by_warnings(call_traced)
        # Libraries ask for lengths all the time, and packing arguments would double what the wrapper costs.
        is_length = getattr(function, "__name__", "") == "__len__"
        return patching.unseen_by_warnings(call_on_subject) if is_length else call_traced

    return make_wrapper


def _note_branch(op: Operation, recording: Recording) -> None:
    escaped, recording.latest_escape = recording.latest_escape, None
    is_plain = not hasattr(type(op.result), "__len__") or not traces.is_traced(op.result)
    if is_plain and not recording.has_branched and any(column for _, column, _ in (escaped or NOTHING) - UNKNOWN):
        with recorder.guarded("following a frame"):
            recording.has_branched = branches.decides_a_branch(op.caller)


def apply(rule: Callable[[T], None], op: T, otherwise: Callable[[T], None]) -> None:
    with recorder.guarded("following a frame"):
        try:
            rule(op)
        except NotFollowed:
            otherwise(op)
        except Exception as error:
            on_fault(error)
            otherwise(op)


@contextmanager
def untraced() -> Iterator[None]:
    """For a reader or a writer. What it does with its frame is no escape, since its own probe accounts for that."""
    token = inside.set(True)
    try:
        yield
    finally:
        inside.reset(token)


def _let_callbacks_be_traced(op: Operation) -> None:
    """The user's function may use other frames, which must not go unseen."""
    op.args = tuple(map(traced_callback, op.args))
    op.kwargs = {name: traced_callback(value) for name, value in op.kwargs.items()}


def call_outside(function: Function, /, *args: Any, **kwargs: Any) -> Any:
    """From within an operation, call code whose own operations are traced."""
    token = inside.set(False)
    try:
        return function(*args, **kwargs)
    finally:
        inside.reset(token)


patching.unseen_by_warnings(call_outside)


def in_place_of(function: Function, wrapper: Function) -> Function:
    """A library may name a result after the function that it was given."""
    return functools.wraps(function)(patching.unseen_by_warnings(wrapper))


def traced_callback(given: Any) -> Any:
    """A function or a generator of the user's, made to run outside of the operation that calls it."""
    if type(given) is GeneratorType:
        return _traced_items(given)
    if type(given) not in _LATER or not is_users_function(given):
        return given

    def call_traced(*args: Any, **kwargs: Any) -> Any:
        result = call_outside(given, *args, **kwargs)
        traces.escape_all_of(result)
        latest[:] = [result]
        return result

    latest: list[Any] = []
    latest_results[call_traced] = latest
    return in_place_of(given, call_traced)


latest_results: WeakMap[list[Any]] = WeakMap()
"""What each `traced_callback` has returned last, for a rule whose argument may be a function of the frame."""


def is_users_function(function: Any) -> bool:
    while type(function) in (functools.partial, MethodType):
        function = function.func if type(function) is functools.partial else function.__func__
    return type(function) is FunctionType and not is_library(function.__code__.co_filename)


def _traced_items(generator: Iterator[Any]) -> Iterator[Any]:
    end = object()
    while (item := call_outside(next, generator, end)) is not end:
        traces.escape_all_of(item)
        yield item


def wrap_member(owner: Any, name: str, make_wrapper: Callable[[Function], Function]) -> None:
    """A function, a method or a property, also of a native class."""
    member = inspect.getattr_static(owner, name)

    def wrap_property(holder: Any, name: str) -> None:
        if isinstance(member, property) and member.fget:
            setattr(holder, name, member.getter(functools.wraps(member.fget)(make_wrapper(member.fget))))
        else:
            setattr(holder, name, property(make_wrapper(member.__get__), doc=member.__doc__))

    def wrap_function(holder: Any, name: str) -> None:
        patching.wrap(holder, name, make_wrapper)

    attach = wrap_property if inspect.isdatadescriptor(member) else wrap_function
    if isinstance(owner, type) and native_types.is_native(owner):
        is_slot = type(member) is WrapperDescriptorType
        (native_types.attach_to_slot if is_slot else native_types.attach_in_place)(owner, name, attach)
    else:
        attach(owner, name)


def traced(target: str, rule: Rule, before: Rule | None = None, *, optional: bool = False) -> Hook:
    """For one function. A library's classes are better given as tables, as in `frames/pandas/tables.py`."""
    return Hook(target, lambda owner, name: wrap_member(owner, name, tracing(rule, before)), optional, in_place=True)
