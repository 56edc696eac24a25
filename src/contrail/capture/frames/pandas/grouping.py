"""`groupby`, `resample` and windows, and what is computed over them."""

from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

from contrail.capture.frames import functions, operations, traces
from contrail.capture.frames.function_values import Record, flat
from contrail.capture.frames.operations import NotFollowed, Operation, Rule
from contrail.capture.frames.pandas.computing import COUNTS, nested
from contrail.capture.frames.pandas.selecting import kept
from contrail.capture.frames.pandas.shapes import Shape, give, is_label, kind_of, listed, shape_of
from contrail.capture.frames.traces import (
    AGGREGATION,
    GROUP_BY,
    NOTHING,
    TRANSFORMATION,
    WINDOW,
    Trace,
    derived,
    merged,
)
from contrail.capture.reports import Origins
from contrail.capture.weak_map import WeakMap
from contrail.model.flow import Derivation

_NUMBER_ROWS = ("size", "cumcount", "ngroup")


class Groups(NamedTuple):
    data: Any
    """The frame or series, which may still gain columns. Whatever has this note holds it too."""
    keys: tuple[Origins, ...] = ()
    chosen: tuple[Hashable, ...] | None = None
    """The labels in `groups[...]`."""
    is_one_column: bool = False
    window: Origins | None = None
    """For a window over the rows: what places a row in it."""

    def shape(self) -> Shape:
        """Of the columns that are computed on."""
        shape = shape_of(self.data)
        if self.is_one_column and self.chosen:
            return Shape(shape.trace.with_columns([shape.column(self.chosen[0])]), None, shape.axis)
        return shape

    def all_keys(self) -> Origins:
        return merged(*self.keys, self.window or NOTHING)


_groups: WeakMap[Groups] = WeakMap()


def _note(holder: object, groups: Groups) -> None:
    _groups[holder] = groups
    trace = groups.shape().trace
    # This is what escapes, should a method not be followed.
    traces.attach(holder, Trace(trace.columns, trace.rows, (*trace.levels, groups.all_keys())))


groups_in = _groups.get


def _groups_of(op: Operation) -> Groups:
    if kind_of(op.subject) != "other":
        return Groups(op.subject)
    groups = _groups.get(op.subject)
    if groups is None:
        raise NotFollowed
    return groups


def not_followed(op: Operation) -> None:
    operations.not_followed(op)
    if groups := _groups.get(op.subject):
        traces.escape(groups.shape().trace.everything())


def grouped(op: Operation) -> None:
    shape, by = shape_of(op.subject), op.get("by")
    if op.get("axis") in (1, "columns"):
        raise NotFollowed
    if by is None:
        keys = list(map(shape.level, listed(op.get("level"))))
    else:
        keys = [_key(op, shape, each) for each in (by if type(by) is list else [by])]
    _note(op.result, Groups(op.subject, tuple(keys)))


def _key(op: Operation, shape: Shape, by: Any) -> Origins:
    if type(by).__name__.endswith("Grouper"):
        key = _time_key(shape, by.key, by.level)
        return derived(key, TRANSFORMATION) if by.freq else key
    if callable(by) or type(by) is dict:
        raise NotFollowed
    return shape.column(by) if is_label(by) else op.origins(by) - shape.trace.rows


def _time_key(shape: Shape, column: Any, level: Any) -> Origins:
    if column is not None:
        return shape.column(column)
    return shape.index_origins() if level is None else shape.level(level)


def resampled(op: Operation) -> None:
    groups = _groups_of(op)
    time = _time_key(shape_of(groups.data), op.kwargs.get("on"), op.kwargs.get("level"))
    _note(op.result, groups._replace(keys=(*groups.keys, derived(time, TRANSFORMATION))))


def windowed(op: Operation) -> None:
    """`rolling`, `expanding` and `ewm`."""
    groups = _groups_of(op)
    shape = shape_of(groups.data)
    size = op.args[1] if len(op.args) > 1 else op.kwargs.get("window")
    is_timed = op.function.__name__ == "rolling" and not isinstance(size, int)
    placing = _time_key(shape, op.kwargs.get("on"), None) if is_timed else NOTHING
    _note(op.result, groups._replace(window=merged(placing, op.origins(op.kwargs.get("times")) - shape.trace.rows)))


def chosen(op: Operation) -> None:
    key = op.args[1]
    groups = _groups_of(op)
    if kind_of(groups.data) == "series":
        _note(op.result, groups)
    else:
        _note(op.result, groups._replace(chosen=tuple(listed(key)), is_one_column=isinstance(key, str | int)))


# One row for each group


def aggregated(op: Operation) -> None:
    _give_computed(op, _groups_of(op), op.function.__name__)


def read_functions(op: Operation) -> None:
    """Before `agg` and `transform`."""
    groups = _groups_of(op)
    shape = groups.shape()
    given = op.get("func")
    columns = shape.trace.columns if groups.chosen is None or shape.labels is None else map(shape.column, groups.chosen)
    named = _named_columns(given, op.kwargs) if shape.labels is not None else []
    wanted = [(shape.column(label), each) for label, listing in named for each in nested(listing)]
    wanted = wanted or [
        (origins, each) for origins in columns for each in nested(op.kwargs if given is None else given)
    ]
    outcomes = {
        (origins, id(each)): functions.follow_one(op, each, origins) for origins, each in wanted if callable(each)
    }
    op.noted = {key: result for key, (result, _) in outcomes.items()}
    op.is_understood = True
    if not all(is_understood for _, is_understood in outcomes.values()):
        operations.inside.set(False)  # so that whatever those functions use is seen


def _named_columns(given: Any, keywords: dict[str, Any]) -> list[tuple[Hashable, Any]]:
    if given is None:
        return [_column_and_function(each) for each in keywords.values()]
    return list(given.items()) if type(given) is dict else []


def _column_and_function(named: Any) -> tuple[Hashable, Any]:
    return named if type(named) is tuple else (named.column, named.aggfunc)


def aggregated_by(op: Operation) -> None:
    _give_computed(op, _groups_of(op), op.get("func"))


def _give_computed(op: Operation, groups: Groups, given: Any) -> None:
    result, shape = op.result, groups.shape()
    keys = groups.all_keys()
    labels = list(result.columns) if kind_of(result) == "frame" else [None]
    if groups.window is not None:
        columns = [merged(each, derived(keys, WINDOW)) for each in _values(op, shape, given, labels)]
        own_levels = shape.trace.levels
        front = groups.keys[: result.index.nlevels - len(own_levels)]
        give(result, Trace(tuple(columns), shape.trace.rows, front + own_levels))
        return
    if getattr(op.subject, "as_index", True):
        front, levels = (), groups.keys + (NOTHING,) * (result.index.nlevels - len(groups.keys))
    else:
        front, levels = groups.keys, (NOTHING,)
    columns = [*front, *_values(op, shape, given, labels[len(front) :])]
    give(result, Trace(tuple(columns), shape.trace.rows, levels).with_rows_from(keys, GROUP_BY))


def _values(op: Operation, shape: Shape, given: Any, labels: list[Any]) -> list[Origins]:
    """Of the result's columns, which `given` has computed."""
    if given is None and shape.labels is not None:
        named = (_column_and_function(op.kwargs[label]) for label in labels)
        return [_computed(op, shape, shape.column(column), function) for column, function in named]
    if shape.labels is None:
        every = nested(op.kwargs if given is None else _without_names(given))
        every = every * len(labels) if len(every) == 1 else every
        return [_computed(op, shape, shape.trace.columns[0], function) for function in every]
    if isinstance(given, str) and given in _NUMBER_ROWS:
        return [NOTHING] * len(labels)
    found = []
    seen: dict[Hashable, int] = {}
    for label in labels:
        column = label if label in shape.labels else label[0]
        every = nested(_without_names(given[column] if type(given) is dict else given))
        seen[column] = seen.get(column, -1) + 1
        found.append(_computed(op, shape, shape.column(column), every[seen[column] % len(every)]))
    return found


def _without_names(given: Any) -> Any:
    """A list may give each function a name, as in `[("total", "sum")]`."""
    return [each[1] if type(each) is tuple else each for each in given] if type(given) is list else given


def _computed(op: Operation, shape: Shape, origins: Origins, function: Any) -> Origins:
    if callable(function):
        return derived(op.noted[origins, id(function)], AGGREGATION)
    if function in _NUMBER_ROWS:
        return NOTHING
    if function in ("idxmax", "idxmin"):
        return merged(shape.index_origins(), derived(origins, traces.SORT))
    return derived(origins, traces.COUNT if function in COUNTS else AGGREGATION)


def counted_values(op: Operation) -> None:
    """`value_counts`, of groups or of a whole frame or series."""
    groups, result = _groups_of(op), op.result
    shape = groups.shape()
    if shape.labels is None:
        keys = groups.keys + shape.trace.columns
    else:
        names = list(result.index.names if kind_of(result) == "series" else result.columns[:-1])
        keys = groups.keys + tuple(map(shape.column, names[len(groups.keys) :]))
    if kind_of(result) == "series":
        trace = Trace((NOTHING,), shape.trace.rows, keys)
    else:
        trace = Trace((*keys, NOTHING), shape.trace.rows)
    give(result, trace.with_rows_from(merged(*keys), GROUP_BY))


# One row for each row


def within_groups(how: Derivation) -> Rule:
    """Such as `cumsum` and `shift`."""

    def rule(op: Operation) -> None:
        groups = _groups_of(op)
        shape = groups.shape()
        if op.function.__name__ in _NUMBER_ROWS:
            columns: tuple[Origins, ...] = (NOTHING,)
        else:
            columns = kept(shape, op.result).columns
        filled = op.origins(op.get("fill_value"))
        _give_beside_rows(op, groups, [derived(merged(each, filled), how) for each in columns])

    return rule


def transformed(op: Operation) -> None:
    groups = _groups_of(op)
    labels = list(op.result.columns) if kind_of(op.result) == "frame" else [None]
    _give_beside_rows(op, groups, _values(op, groups.shape(), op.get("func"), labels))


def _give_beside_rows(op: Operation, groups: Groups, columns: list[Origins]) -> None:
    window = derived(groups.all_keys(), WINDOW)
    trace = groups.shape().trace
    if type(op.subject).__name__.endswith(("Resampler", "ResamplerGroupby")) and len(op.result) != len(groups.data):
        trace = Trace((), trace.rows, groups.keys).with_rows_from(groups.all_keys(), GROUP_BY)
    give(op.result, trace.with_columns(merged(each, window) for each in columns))


def some_rows(op: Operation) -> None:
    """Such as `head` and `get_group`."""
    groups, result = _groups_of(op), op.result
    shape = groups.shape()
    keys = merged(groups.all_keys(), *map(op.origins, op.others()))
    if op.function.__name__ in ("nlargest", "nsmallest"):
        keys = merged(keys, *shape.trace.columns)
    levels = groups.keys[: result.index.nlevels - len(shape.trace.levels)] + shape.trace.levels
    columns = shape.trace.columns if shape.labels is None else shape.under(result.columns)
    give(result, Trace(columns, shape.trace.rows, levels).with_rows_from(keys, traces.FILTER))


def selector_made(op: Operation) -> None:
    """`groups.nth`, which is then called or indexed."""
    _note(op.result, _groups_of(op))


def each_group(op: Operation) -> None:
    groups = _groups_of(op)
    traces.escape(groups.all_keys())
    op.result = _traced_groups(op.result, groups)


def _traced_groups(pairs: Iterator[Any], groups: Groups) -> Iterator[Any]:
    while True:
        with operations.untraced():
            pair = next(pairs, None)
            if pair is None:
                return
            _give_group(pair[1] if type(pair) is tuple else pair, groups)
        yield pair


def _give_group(part: Any, groups: Groups) -> None:
    def rule(groups: Groups) -> None:
        give(part, kept(groups.shape(), part).with_rows_from(groups.all_keys(), traces.FILTER))

    operations.apply(rule, groups, lambda groups: traces.escape_all_of(groups.data))


# A function of each group


def read_group_function(op: Operation) -> None:
    """Before `apply` and `filter`. A function that cannot be read is followed as it runs, on traced groups."""
    groups = _groups_of(op)
    shape, function = groups.shape(), op.get("func")
    if not callable(function):
        return
    op.is_understood = True
    given = (
        shape.trace.columns[0] if shape.labels is None else Record(shape.by_label(), type(groups.data), is_group=True)
    )
    outcome = functions.read(op, function, given)
    if outcome and outcome.is_understood and not (isinstance(outcome.result, Record) and outcome.result.kind):
        op.noted = outcome.result
        return
    op.noted = results = []

    def on_traced_group(part: Any, *args: Any, **kwargs: Any) -> Any:
        if kind_of(part) in ("frame", "series"):
            _give_group(part, groups._replace(keys=()))
        else:
            traces.escape(shape.trace.values())
        result = operations.call_outside(function, part, *args, **kwargs)
        results.append(_shape_or_origins(op, result))
        return result

    op.replace("func", operations.in_place_of(function, on_traced_group))
    traces.escape(groups.all_keys())  # as the group's `name`


def _shape_or_origins(op: Operation, result: Any) -> Record | Origins:
    """Holds no data, so that the groups' results may go."""
    kind = kind_of(result)
    if kind not in ("frame", "series"):
        return op.origins(result)
    shape = shape_of(result)
    fields = shape.by_label() if kind == "frame" else shape.trace.items or {None: shape.trace.columns[0]}
    return Record(dict(fields), index=merged(shape.trace.rows, derived(shape.index_origins(), traces.SORT)))


def applied(op: Operation) -> None:
    groups, result = _groups_of(op), op.result
    if not callable(op.get("func")):
        aggregated_by(op)
        return
    shape = groups.shape()
    each = op.noted if type(op.noted) is list else [op.noted]
    rows = merged(shape.trace.rows, *(made.index for made in each if isinstance(made, Record)))
    if op.function.__name__ == "filter":
        chosen = merged(groups.all_keys(), *map(flat, each))
        give(result, kept(shape, result).with_rows_from(chosen, traces.FILTER))
        return
    labels = list(result.columns) if kind_of(result) == "frame" else []
    front = () if getattr(op.subject, "as_index", True) or len(result) == len(groups.data) else groups.keys
    columns = [merged(*(_field(made, label) for made in each)) for label in labels[len(front) :]]
    columns = columns or [merged(*map(flat, each))]
    keys = groups.all_keys()
    if groups.window is not None or result.index.nlevels != len(groups.keys) or result.index.equals(shape.axis):
        levels = groups.keys[: result.index.nlevels - len(shape.trace.levels)] + shape.trace.levels
        window = derived(keys, WINDOW)
        trace = Trace(tuple(merged(origins, window) for origins in (*front, *columns)), rows, levels)
    else:
        is_by_key = all(not isinstance(made, Record) or made.kind is None for made in each)
        levels = (NOTHING,) if front else groups.keys if is_by_key else shape.trace.levels
        trace = Trace((*front, *(derived(origins, AGGREGATION) for origins in columns)), rows, levels)
        trace = trace.with_rows_from(keys, GROUP_BY)
    give(result, trace)


def _field(made: Record | Origins, label: Hashable) -> Origins:
    if not isinstance(made, Record) or label not in made.fields:
        traces.escape(flat(made))
        return traces.UNKNOWN if flat(made) else NOTHING
    return made.fields[label]
