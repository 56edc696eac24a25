"""Spare a loop the rules of the operations that it repeats.

A frame's *form* is all that a rule can see of it: its class, its trace and its labels. For some functions, the forms of
the operands settle the form of the result. The first such call runs its rule, and later ones only attach what it gave.
"""

import re
import sys
from collections.abc import Callable, Hashable, Iterable
from functools import partial
from types import FrameType
from typing import Any, NamedTuple
from weakref import ref

from contrail.capture import patching, recorder
from contrail.capture.frames import operations, traces
from contrail.capture.frames.operations import NotFollowed, inside, is_inside
from contrail.capture.frames.traces import Struct, Trace
from contrail.capture.patching import Function
from contrail.capture.recording import Recording
from contrail.capture.weak_map import key_of

MAX_KNOWN = 2_000
"""Of forms, and of calls."""
MAX_COLUMNS = 200
"""For a wider frame, finding the form costs more than most rules."""
MAX_ITEMS = 50
MAX_CHARACTERS = 200

_PLAIN = frozenset({str, int, float, bool})
_CONTAINERS = frozenset({list, tuple, dict})
_OPERATOR = re.compile(r"__r?(?:add|sub|mul|truediv|floordiv|mod|pow|and|or|eq|ne|[lg][te])__")


class Library(NamedTuple):
    labels_of: Callable[[Any], Hashable]
    """For a traced value. It raises `NotFollowed` unless that is a plain frame or column."""
    describe: Callable[[Any], Hashable]
    """For an argument that has no form yet. It gives that, or what stands for one, or raises `NotFollowed`."""
    has_indexes: bool = False


class _Outcome(NamedTuple):
    kind: type
    trace: Trace
    form: object
    of_index: Trace | None


_forms: dict[object, object] = {}
_entries: dict[int, Any] = traces.entries
"""A value's form is a third item of its entry, and so is gone once it gets another trace."""
_forget = _entries.pop


def form_of(value: object, library: Library) -> object:
    entry = _entries.get(key_of(value))
    if entry is None:
        raise NotFollowed
    if len(entry) == 2:
        trace: Trace = entry[1]
        if trace.items is not None or len(trace.columns) > MAX_COLUMNS or has_structs(trace.columns):
            raise NotFollowed
        described = (type(value), trace, library.labels_of(value))
        if len(_forms) >= MAX_KNOWN:
            _forms.clear()
        entry = _entries[key_of(value)] = (*entry, _forms.setdefault(described, object()))
    return entry[2]


def forget_form(value: object) -> None:
    """Its labels have changed, and its trace has not."""
    if entry := _entries.get(key_of(value)):
        _entries[key_of(value)] = entry[:2]


def has_structs(columns: Iterable[object]) -> bool:
    """Two are equal even if their fields differ."""
    return Struct in map(type, columns)


def _described(values: Iterable[Any], library: Library, caller: FrameType, *, is_operator: bool) -> list[Hashable]:
    """An operator's rule does not look at a number, only at where it came from."""
    described: list[Hashable] = []
    for value in values:
        kind = type(value)
        if kind in _PLAIN and (kind is not str or len(value) <= MAX_CHARACTERS):
            origins = operations.origins_of(value, caller)
            described.append(origins if is_operator else (value, origins))
        elif len(entry := _entries.get(key_of(value), ())) > 2:
            described.append(entry[2])
        elif kind in _CONTAINERS:
            if len(value) > MAX_ITEMS:
                raise NotFollowed
            items = value.items() if kind is dict else value
            described.append((kind, *_described(items, library, caller, is_operator=False)))
        else:
            described.append(value if value is None or kind is type else _asked(library.describe, value))
    return described


def _asked(question: Callable[[Any], Hashable], value: object) -> Hashable:
    token = inside.set(True)
    try:
        with recorder.guarded("following a frame"):
            try:
                answer = question(value)
                hash(answer)
                return answer
            except Exception:  # the call then runs its rule, which deals with whatever this is
                pass
    finally:
        inside.reset(token)
    raise NotFollowed


def remembering(library: Library, *, changes: Callable[[Any], Any] | None = None) -> Callable[[Function], Function]:
    """For a function that has its rule already. One that works in place `changes` a value that its subject leads to."""

    def make_wrapper(traced: Function) -> Function:
        function = traced.__wrapped__  # type: ignore[attr-defined]
        is_operator = bool(_OPERATOR.fullmatch(function.__name__))

        def call_remembered(*args: Any, **kwargs: Any) -> Any:
            if is_inside():
                return function(*args, **kwargs)
            recording = recorder.active()
            if recording is None or not args or not (changes or key_of(args[0]) in _entries):
                return traced(*args, **kwargs)
            given = (*args, *kwargs.values()) if kwargs else args
            try:
                call = (function, *kwargs, *_described(given, library, sys._getframe(1), is_operator=is_operator))
            except NotFollowed:
                call = None
            outcome = recording.outcomes.get(call)
            if outcome is None:
                result = traced(*args, **kwargs)
                # An operator that is given a frame may unite its labels with a series' index.
                if call and call not in recording.outcomes and (not is_operator or type(result) is type(args[0])):
                    _remember(recording, call, changes(args[0]) if changes else result, library)
                return result

            token = inside.set(True)
            try:
                result = function(*args, **kwargs)
                made = changes(args[0]) if changes else result
                if type(made) is outcome.kind:
                    _attach(made, outcome)
                else:
                    operations.escape_all_among(given)
                    traces.detach(made)
                return result
            finally:
                inside.reset(token)

        return patching.unseen_by_warnings(call_remembered)

    return make_wrapper


def _attach(made: Any, outcome: _Outcome) -> None:
    _, trace, form, of_index = outcome
    key = key_of(made)
    _entries[key] = (ref(made, partial(_forget, key)), trace, form)
    if of_index is None:
        return
    index = made.index
    key = key_of(index)
    if key not in _entries:
        _entries[key] = (ref(index, partial(_forget, key)), of_index)
    elif _entries[key][1] != of_index:
        traces.attach_to_index(index, trace.levels, trace.rows)


def _remember(recording: Recording, call: Hashable, made: object, library: Library) -> None:
    if len(recording.outcomes) >= MAX_KNOWN:
        recording.outcomes.clear()
    try:
        form = _asked(partial(form_of, library=library), made)
    except NotFollowed:
        recording.outcomes[call] = None
    else:
        trace = _entries[key_of(made)][1]
        of_index = Trace(trace.levels, trace.rows, trace.levels) if library.has_indexes else None
        recording.outcomes[call] = _Outcome(type(made), trace, form, of_index)
