"""Carry what a polars query will read and write from one lazy frame to the next, until a frame is run.

polars cannot be asked: describing a plan resolves it, which calls the user's functions again.
"""

import sys
from collections.abc import Callable, Iterable, Iterator
from types import FrameType
from typing import Any

from contrail.capture import recorder
from contrail.capture.ledger import Ledger
from contrail.capture.patching import Function, wrap

Report = Callable[[Ledger], None]

_KEY = "_contrail"

_carriers: tuple[type, ...] = ()
_any_held = False


def attach(polars: Any) -> None:
    """Every derived frame is made in one of two places, so no public method needs a wrapper."""
    global _carriers
    group_by = polars.lazyframe.group_by.LazyGroupBy
    _carriers = (polars.LazyFrame, group_by)
    wrap(polars.LazyFrame, "_from_pyldf", _inheriting)
    wrap(group_by, "__init__", _inheriting)


def held_by(frame: object) -> tuple[Report, ...]:
    return vars(frame).get(_KEY, ()) if isinstance(frame, _carriers) else ()


def hold(frame: object, reports: Iterable[Report]) -> None:
    global _any_held
    if held := tuple(dict.fromkeys((*held_by(frame), *reports))):
        vars(frame)[_KEY], _any_held = held, True


def run(ledger: Ledger, reports: Iterable[Report]) -> None:
    for report in reports:
        with recorder.guarded("watching a polars query"):
            report(ledger)


def _inheriting(make: Function) -> Function:
    def make_inheriting(owner: Any, *args: Any, **kwargs: Any) -> Any:
        made = make(owner, *args, **kwargs)
        if _any_held:
            with recorder.guarded("watching a polars query"):
                reports = [report for operand in _operands(sys._getframe(1)) for report in held_by(operand)]
                hold(owner if made is None else made, reports)
        return made

    return make_inheriting


def _operands(caller: FrameType | None) -> Iterator[object]:
    """What the operation that is making a frame was given, which its running functions still hold."""
    while caller:
        for value in list(caller.f_locals.values()):
            is_several = type(value) in (list, tuple) and value and isinstance(value[0], _carriers)
            yield from value if is_several else [value]
        caller = caller.f_back
        if caller and not caller.f_globals.get("__name__", "").startswith("polars."):
            return
