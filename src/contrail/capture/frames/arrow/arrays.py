"""The rules of Arrow's arrays and compute functions."""

from collections.abc import Iterable
from typing import Any

from contrail.capture.frames import conversions, operations, traces
from contrail.capture.frames.arrow import tabular
from contrail.capture.frames.named import field_of, named
from contrail.capture.frames.operations import NotFollowed, Operation, Rule
from contrail.capture.frames.traces import NOTHING, TRANSFORMATION, Trace, derived, merged
from contrail.capture.reports import Origins
from contrail.model.flow import Derivation

_SETTINGS = ("memory_pool", "options", "target_type", "type", "safe")


def _rows(op: Operation) -> Origins:
    """Of the first operand that is an array. What decided the others' rows becomes part of the values."""
    given = map(traces.of, operations.traced_among((*op.args, *op.kwargs.values())))
    return next((trace.rows for trace in given if trace), NOTHING)


def _origins(op: Operation, values: Iterable[Any]) -> Origins:
    return merged(*(op.origins(each) for each in values if not type(each).__name__.endswith(("Type", "Options"))))


def _give(op: Operation, origins: Origins, rows: Origins) -> None:
    if conversions.is_frame(op.result) or not conversions.is_column(op.result):
        raise NotFollowed
    conversions.give_column(op.result, Trace((origins,), rows))


def made(how: Derivation) -> Rule:
    def rule(op: Operation) -> None:
        rows = _rows(op)
        _give(op, derived(_origins(op, [op.subject, *op.others(*_SETTINGS)]) - rows, how), rows)

    return rule


computed = made(TRANSFORMATION)


def chosen(op: Operation) -> None:
    """The first operand chooses among the others."""
    rows = _rows(op)
    values = derived(_origins(op, op.others(*_SETTINGS)) - rows, TRANSFORMATION)
    _give(op, merged(values, derived(op.origins(op.subject) - rows, traces.CONDITIONAL)), rows)


def by_itself(how: Derivation, then: Derivation = traces.IDENTITY) -> Rule:
    """Such as `unique`, whose rows depend on its own values."""

    def rule(op: Operation) -> None:
        trace = traces.of(op.subject) or traces.unknown(1)
        values = merged(*trace.columns)
        trace = trace.with_columns(derived(each, then) for each in trace.columns)
        conversions.give_trace(op.result, trace.with_rows_from(values, how))

    return rule


def sorted_positions(op: Operation) -> None:
    rows = _rows(op)
    if conversions.is_frame(op.subject):
        keys = tabular.sort_keys(named(op.subject), op.get("sort_keys")) or op.origins(op.subject)
    else:
        keys = op.origins(op.subject)
    _give(op, derived(keys - rows, traces.SORT), rows)


def struct(op: Operation) -> None:
    rows = _rows(op)
    fields = {field.name: op.origins(each) - rows for field, each in zip(op.result.type, op.args, strict=True)}
    _give(op, traces.Struct.of(fields), rows)


def field(op: Operation) -> None:
    trace, (key, *_) = traces.of(op.subject), op.others() or [None]
    if trace is None or type(key) not in (str, int):
        raise NotFollowed
    _give(op, field_of(trace.columns[0], op.subject.type.field(key).name), trace.rows)


def same(op: Operation) -> None:
    for part in op.result if type(op.result) is list else [op.result]:
        conversions.give_same(op.subject, part)


def gathered(op: Operation) -> None:
    """One array of another library's, or of several."""
    rows = _rows(op)
    mask = derived(op.origins(op.get("mask")) - rows, traces.CONDITIONAL)
    _give(op, merged(op.origins(op.subject) - rows, mask), rows)
