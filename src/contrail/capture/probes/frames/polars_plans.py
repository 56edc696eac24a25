"""Carry what a polars query will read and write from one lazy frame to the next, until a frame is run.

polars cannot be asked: describing a plan resolves it, which calls the user's functions again.
"""

import functools
import sys
from collections.abc import Callable, Iterable, Iterator
from types import FrameType
from typing import Any

from contrail.capture import patching, recorder
from contrail.capture.frames import inspection
from contrail.capture.patching import Function
from contrail.capture.probe import wrap
from contrail.capture.recording import Recording
from contrail.capture.weak_map import WeakMap

Action = Callable[[Recording], None]
"""Reports one scan or sink, once its query has run."""

_held: WeakMap[tuple[Action, ...]] = WeakMap()
"""While it is empty, as in a task that has only eager frames, no frame needs a look."""


@functools.cache
def _carriers() -> tuple[type, ...]:
    polars = sys.modules["polars"]
    return polars.LazyFrame, polars.lazyframe.group_by.LazyGroupBy


def held_by(frame: object) -> tuple[Action, ...]:
    return _held.get(frame) or ()


def hold(frame: object, actions: Iterable[Action]) -> None:
    if held := tuple(dict.fromkeys((*held_by(frame), *actions))):
        _held[frame] = held


def once_run(recording: Recording, result: object, actions: Iterable[Action]) -> None:
    """A call that gives a lazy frame has done nothing yet."""
    if inspection.is_lazy(result):
        hold(result, actions)
    else:
        run(recording, actions)


def running(run_query: Function) -> Function:
    """For a method of a lazy frame, such as `collect`. Each operation on an eager frame calls one too."""

    def run_and_report(frame: Any, /, *args: Any, **kwargs: Any) -> Any:
        result = run_query(frame, *args, **kwargs)
        if _held.entries and (recording := recorder.active()):
            with recorder.guarded("watching a polars query"):
                once_run(recording, result, held_by(frame))
        return result

    return patching.unseen_by_warnings(run_and_report)


def run(recording: Recording, actions: Iterable[Action]) -> None:
    for action in actions:
        with recorder.guarded("watching a polars query"):
            action(recording)


def _inheriting(make: Function) -> Function:
    def make_inheriting(owner: Any, *args: Any, **kwargs: Any) -> Any:
        made = make(owner, *args, **kwargs)
        if _held.entries:
            with recorder.guarded("watching a polars query"):
                actions = [action for operand in _operands(sys._getframe(1)) for action in held_by(operand)]
                hold(owner if made is None else made, actions)
        return made

    return make_inheriting


def _operands(caller: FrameType | None) -> Iterator[object]:
    """What the operation that is making a frame was given, which its running functions still hold."""
    while caller:
        for value in list(caller.f_locals.values()):
            is_several = type(value) in (list, tuple) and value and isinstance(value[0], _carriers())
            yield from value if is_several else [value]
        caller = caller.f_back
        if caller and not caller.f_globals.get("__name__", "").startswith("polars."):
            return


# Every derived frame is made in one of two places, so no public method needs a wrapper.
HOOKS = [
    wrap("polars:LazyFrame._from_pyldf", _inheriting),
    wrap("polars:lazyframe.group_by.LazyGroupBy.__init__", _inheriting),
]
