"""Operations that move values between columns, rows and labels."""

from collections.abc import Hashable
from typing import Any

from contrail.capture.frames import traces
from contrail.capture.frames.operations import NotFollowed, Operation
from contrail.capture.frames.pandas.computing import COUNTS, nested
from contrail.capture.frames.pandas.selecting import kept
from contrail.capture.frames.pandas.shapes import Shape, give, is_label, kind_of, listed, shape_of
from contrail.capture.frames.traces import CONDITIONAL, GROUP_BY, NOTHING, TRANSFORMATION, Trace, derived, merged
from contrail.capture.reports import Origins


def _as_labels(keys: Origins) -> Origins:
    """These cells become column labels, which any code may read. They choose the column that a value lands in."""
    traces.escape(keys)
    return derived(keys, CONDITIONAL)


def _from_labels(columns: tuple[Origins, ...]) -> Origins:
    """Labels that become cells are constants, unless a pivot may have made them of cells."""
    is_pivoted = any(how.subtype == "CONDITIONAL" for origins in columns for _, _, how in origins)
    return traces.UNKNOWN if is_pivoted else NOTHING


def _keys(op: Operation, shape: Shape, given: Any) -> tuple[Origins, ...]:
    several = given if type(given) in (list, tuple) else [] if given is None else [given]
    return tuple(
        shape.column(getattr(key, "key", key)) if kind_of(key) == "other" else op.origins(key) for key in several
    )


def pivoted(op: Operation) -> None:
    """`pivot` and `pivot_table`."""
    shape, result = shape_of(op.subject), op.result
    index, spread = op.get("index"), op.get("columns")
    levels = _keys(op, shape, index) if kind_of(index) != "other" or type(index) is not object else ()
    spread_keys = merged(*_keys(op, shape, spread))
    how = traces.IDENTITY
    names = nested(op.get("aggfunc", "mean"))
    if op.function.__name__ == "pivot_table":
        if not levels or not all(isinstance(name, str) or not _is_users(name) for name in names):
            raise NotFollowed
        how = traces.COUNT if all(name in COUNTS for name in names) else traces.AGGREGATION
    values = op.get("values")
    chosen = _as_labels(spread_keys)
    columns = []
    for label in result.columns:
        if names == ["size"]:
            origins = NOTHING
        elif values is not None and is_label(values):
            origins = shape.column(values)
        else:
            origins = shape.column(_value_label(shape, label, first=type(op.get("aggfunc")) is list))
        columns.append(merged(derived(origins, how), chosen))
    trace = Trace(tuple(columns), shape.trace.rows, levels or shape.trace.levels)
    give(result, trace.with_rows_from(merged(*trace.levels), GROUP_BY))


def _is_users(function: Any) -> bool:
    return not (getattr(function, "__module__", None) or "").startswith(("numpy", "builtins"))


def _value_label(shape: Shape, label: Any, *, first: bool) -> Hashable:
    """With `first`, a function's name comes before it."""
    found: Hashable = label[first] if type(label) is tuple else label
    return found


def crossed(op: Operation) -> None:
    def keys(given: Any) -> list[Origins]:
        return [op.origins(each) for each in (given if type(given) is list else [given])]

    result, levels = op.result, keys(op.get("index"))
    values = derived(op.origins(op.get("values")), traces.AGGREGATION)
    column = merged(values, _as_labels(merged(*keys(op.get("columns")))))
    trace = Trace((column,) * len(result.columns), NOTHING, tuple(levels))
    give(result, trace.with_rows_from(merged(*levels), GROUP_BY))


def unstacked(op: Operation) -> None:
    shape, result = shape_of(op.subject), op.result
    names = list(shape.axis.names)
    if len(names) == 1:
        raise NotFollowed
    moved = {names.index(each) if each in names else each % len(names) for each in listed(op.get("level", -1))}
    trace = shape.trace
    chosen = merged(_as_labels(merged(*(trace.levels[at] for at in moved))), op.origins(op.get("fill_value")))
    if shape.labels is None:
        columns = list(trace.columns) * len(result.columns)
    else:
        depth = shape.labels.nlevels
        columns = [shape.column(label[0] if depth == 1 else label[:depth]) for label in result.columns]
    levels = tuple(origins for at, origins in enumerate(trace.levels) if at not in moved)
    give(result, Trace(tuple(merged(each, chosen) for each in columns), trace.rows, levels))


def stacked(op: Operation) -> None:
    trace = shape_of(op.subject).trace
    if kind_of(op.result) != "series":
        raise NotFollowed
    added = (_from_labels(trace.columns),) * (op.result.index.nlevels - len(trace.levels))
    give(op.result, Trace((merged(*trace.columns),), trace.rows, trace.levels + added))


def melted(op: Operation) -> None:
    shape, result = shape_of(op.subject), op.result
    fixed = listed(op.get("id_vars"))
    labels = listed(op.get("value_vars")) or [label for label in shape.labels if label not in fixed]
    values = tuple(map(shape.column, labels))
    variables = [_from_labels(values)] * (len(result.columns) - len(fixed) - 1)
    levels = (NOTHING,) if op.get("ignore_index", True) else shape.trace.levels
    give(result, Trace((*map(shape.column, fixed), *variables, merged(*values)), shape.trace.rows, levels))


def exploded(op: Operation) -> None:
    shape = shape_of(op.subject)
    if op.get("ignore_index"):
        shape = shape._replace(trace=shape.trace._replace(levels=(NOTHING,)))
    trace = kept(shape, op.result)
    labels = listed(op.get("column"))
    positions = {0} if shape.labels is None else {at for label in labels for at in shape.positions(label)}
    columns = (derived(each, TRANSFORMATION) if at in positions else each for at, each in enumerate(trace.columns))
    lengths = merged(*(trace.columns[at] for at in positions))
    give(op.result, trace.with_columns(columns).with_rows_from(lengths, traces.FILTER))


def normalized(op: Operation) -> None:
    """`json_normalize` of a series of records."""
    if kind_of(op.subject) != "series" or kind_of(op.result) != "frame":
        raise NotFollowed
    trace = shape_of(op.subject).trace
    levels = trace.levels if op.result.index.equals(op.subject.index) else (NOTHING,)
    give(op.result, Trace((derived(trace.columns[0], TRANSFORMATION),) * len(op.result.columns), trace.rows, levels))


def dummies(op: Operation) -> None:
    data, result = op.subject, op.result
    if kind_of(data) not in ("frame", "series"):
        raise NotFollowed
    shape = shape_of(data)
    if shape.labels is None:
        sources = list(shape.trace.columns) * len(result.columns)
        left = 0
    else:
        own = shape.by_label()
        left = next((at for at, label in enumerate(result.columns) if label not in own), len(result.columns))
        encoded = [label for label in own if label not in result.columns[:left]]
        prefixes = _prefixes(op.get("prefix"), listed(op.get("columns")) or encoded)
        sources = [own[label] for label in result.columns[:left]]
        sources += [own[_longest_prefix(prefixes, label)] for label in result.columns[left:]]
    traces.escape(merged(*sources[left:]))  # as labels
    columns = sources[:left] + [derived(origins, TRANSFORMATION) for origins in sources[left:]]
    give(result, shape.trace.with_columns(columns))


def _prefixes(given: Any, encoded: list[Any]) -> dict[str, Hashable]:
    if type(given) is dict:
        given = [given[label] for label in encoded]
    prefixes = encoded if given is None else listed(given)
    if len(set(prefixes)) != len(encoded):
        raise NotFollowed
    return dict(zip(map(str, prefixes), encoded, strict=True))


def _longest_prefix(prefixes: dict[str, Hashable], label: str) -> Hashable:
    return prefixes[max((prefix for prefix in prefixes if label.startswith(prefix)), key=len)]
