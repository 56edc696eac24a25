"""A lazy frame holds the step that made it. Its trace is worked out when its query has run."""

import copy
import functools
import sys
from collections.abc import Callable, Iterator
from typing import Any

from contrail.capture import reports
from contrail.capture.frames import loads, operations, traces
from contrail.capture.frames.named import Named, trace_of
from contrail.capture.frames.operations import NotFollowed, Operation
from contrail.capture.frames.polars.arguments import KEY, Data, Input, Step, classes, no_schema, step_of
from contrail.capture.frames.polars.scopes import may_call_back
from contrail.capture.frames.polars.steps import Rule
from contrail.capture.frames.traces import NOTHING, UNKNOWN, Trace, merged
from contrail.capture.reports import Origins
from contrail.capture.weak_map import key_of

_PLANNED = Trace((UNKNOWN,), UNKNOWN)
"""Makes a lazy frame count as traced."""


def hold(frame: Any, step: Step) -> None:
    vars(frame)[KEY] = step
    traces.attach(frame, _PLANNED)


def hold_source(frame: Any, rule: Rule) -> None:
    """For a lazy frame that is made of no other."""
    hold(frame, Step(rule, Operation(rule, (), {}, sys._getframe())))


def lineage_of(frame: Any) -> reports.Lineage | None:
    """Of a lazy frame that has been written."""
    made = input_of(frame)
    return made and loads.written(list(made.table.columns), Trace(tuple(made.table.columns.values()), made.table.rows))


def is_planned(value: object) -> bool:
    """For a lazy frame, and for a frame that is grouped."""
    return isinstance(value, classes().lazy) or type(value).__name__.endswith("GroupBy")


def not_known(step: Step) -> Named:
    raise NotFollowed


def _arguments(given: Any) -> Iterator[Any]:
    for each in given:
        if type(each) is list:
            yield from _arguments(each)
        else:
            yield each


def _planned_in(step: Step) -> list[Any]:
    return [each for each in _arguments((*step.args, *step.kwargs.values())) if is_planned(each)]


def input_of(frame: Any) -> Input | None:
    """None where not even its columns' names are known. All that went into it has then escaped."""
    known: dict[int, Input | None] = {}
    waiting = [frame]
    while waiting:  # a loop may have made a plan that is too deep for recursion
        latest = waiting[-1]
        step = step_of(latest)
        missing = [each for each in _planned_in(step) if key_of(each) not in known] if step else []
        if missing:
            waiting += missing
        elif key_of(waiting.pop()) not in known:
            known[key_of(latest)] = _worked_out(latest, step, known)
    return known[key_of(frame)]


def _worked_out(frame: Any, step: Step | None, known: dict[int, Input | None]) -> Input | None:
    schema = functools.cache(functools.partial(_schema_of, frame))
    made = run(_with_inputs(step, lambda each: known[key_of(each)]), schema) if step else None
    if made is None:
        try:
            made = Named(dict.fromkeys(schema(), UNKNOWN), UNKNOWN)
        except NotFollowed:
            return None
    return made if isinstance(made, Input) else Input(made, schema)


def _schema_of(frame: Any) -> Any:
    if may_call_back() or not isinstance(frame, classes().lazy):
        return no_schema()
    return frame.collect_schema()  # type: ignore[attr-defined]


class _Lost:
    """Stands for a frame of which nothing is known."""


def _with_inputs(step: Step, input_for: Callable[[Any], Input | None]) -> Step:
    def replaced(given: Any) -> Any:
        if type(given) is list:
            return list(map(replaced, given))
        return (input_for(given) or _Lost) if is_planned(given) else given

    ready = copy.copy(step)
    ready.args = tuple(map(replaced, step.args))
    ready.kwargs = {name: replaced(each) for name, each in step.kwargs.items()}
    return ready


def run(step: Step, schema: Callable[[], Any]) -> Named | Input | None:
    """For a step whose frames are `Input`s. Where its rule cannot follow, its arguments escape."""
    step.result_schema = schema
    try:
        if any(each is _Lost for each in _arguments((*step.args, *step.kwargs.values()))):
            raise NotFollowed
        made: Named | Input = step.rule(step)
    except Exception as error:
        if not isinstance(error, NotFollowed):
            operations.on_fault(error)
        _escape(step)
        return None
    return made


def _escape(step: Step) -> None:
    traces.escape(merged(*map(_origins_in, _arguments((*step.args, *step.kwargs.values())))))


def _origins_in(given: Any) -> Origins:
    if type(given) is Input:
        return merged(given.table.everything(), given.keys.everything() if given.keys else NOTHING)
    if trace := traces.of(given):  # an expression that holds data
        return trace.everything()
    return merged(given.origins, given.rows) if type(given) is Data else NOTHING


def run_now(step: Step, schema: Callable[[], Any]) -> Named | Input | None:
    return run(_with_inputs(step, input_of) if _planned_in(step) else step, schema)


def give(frame: Any, table: Named | Input | None) -> None:
    """For an eager frame. It may be the one that the operation has changed in place."""
    trace = trace_for(frame.columns, table)
    traces.detach(frame) if trace is None else traces.attach(frame, trace)


def trace_for(names: list[str], table: Named | Input | None) -> Trace | None:
    if table is None:
        return None
    table = table.table if isinstance(table, Input) else table
    try:
        return trace_of(table, names)
    except NotFollowed:
        traces.escape(table.everything())
        return None


# The rules of `operations.tracing`


def noting(rule: Rule) -> operations.Rule:
    """Before the call, which may change its frame."""

    def before(op: Operation) -> None:
        op.is_understood = is_planned(op.subject)  # its functions run later, with the query
        op.noted = Step(rule, op)

    return before


def stepped(op: Operation) -> None:
    step, result = op.noted, op.result
    if step is None:
        raise NotFollowed
    if isinstance(result, classes().eager):
        give(result, run_now(step, lambda: op.result.schema))
    elif is_planned(result):
        if result is not op.subject:
            hold(result, step)
    else:
        raise NotFollowed


def not_followed(op: Operation) -> None:
    """A lazy result has done nothing yet, so its operands escape only when it runs."""
    planned = [each for each in operations.traced_among((*op.args, *op.kwargs.values())) if is_planned(each)]
    is_changed = bool(op.args) and op.result is op.args[0]
    operations.not_followed(op)
    if is_planned(op.result) and not is_changed:
        hold(op.result, Step(not_known, Operation(op.function, tuple(planned), {}, op.caller)))
        return
    for frame in planned:
        traces.escape(_origins_in(input_of(frame)))
    if is_changed and not planned:
        traces.detach(op.result)


def collected_all(op: Operation) -> None:
    if type(op.result) is not list:
        raise NotFollowed
    for lazy, eager in zip(op.subject, op.result, strict=True):
        if eager.width:  # a sink gives none
            give(eager, input_of(lazy))
