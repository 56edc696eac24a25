"""The operations that only a frame or a series with values has."""

from typing import Any

from contrail.capture.frames import conversions, operations, traces
from contrail.capture.frames.named import Named, field_of, named, stacked
from contrail.capture.frames.operations import NotFollowed, Operation, Rule
from contrail.capture.frames.polars import expressions, plans
from contrail.capture.frames.polars.arguments import Input, Step, classes, no_schema
from contrail.capture.frames.polars.scopes import Scope, Use
from contrail.capture.frames.traces import FILTER, TRANSFORMATION, Struct, Trace, derived, merged
from contrail.capture.reports import Origins
from contrail.model.flow import Derivation


def _give_part(result: Any, table: Named) -> None:
    """For a frame or a series that has some of a table's columns under their names."""
    if isinstance(result, classes().eager):
        plans.give(result, table.only(result.columns))  # type: ignore[attr-defined]
    else:
        traces.attach(result, Trace((table.column(result.name),), table.rows))


# Frames


def taken(op: Operation) -> None:
    """One or more columns or parts, as they are."""
    table, result = named(op.subject), op.result
    parts = result.values() if type(result) is dict else result if type(result) is list else [result]
    if not all(isinstance(part, (classes().eager, classes().series)) for part in parts):
        raise NotFollowed
    for part in parts:
        _give_part(part, table)


def taken_in_turn(op: Operation) -> None:
    table = named(op.subject)
    op.result = conversions.each_with(op.result, lambda part: _give_part(part, table))


def each_group(op: Operation) -> None:
    groups = plans.input_of(op.subject)
    if groups is None or groups.keys is None:
        raise NotFollowed
    traces.escape(groups.keys.everything())
    table = groups.table
    op.result = conversions.each_with(iter(op.result.__next__, None), lambda pair: _give_part(pair[1], table))


def trace_groups(op: Operation) -> None:
    """Before `map_groups`: the function gets traced groups, and what it makes of them is noted."""
    function = op.get("function")
    groups = None if type(op.subject).__name__ != "GroupBy" else plans.input_of(op.subject)
    if groups is None or groups.keys is None or not callable(function):
        return
    table = groups.table.with_rows_from(groups.keys.everything(), traces.GROUP_BY)
    made: dict[object, Named | None] = {}

    def give(group: Any) -> None:
        plans.give(group, table)

    def note(result: Any) -> None:
        own = named(result, result.columns)
        made.setdefault((*own.columns.items(), own.rows), own)

    def lose(value: Any) -> None:
        traces.escape_all_of(value)
        made[None] = None

    def call_traced(group: Any) -> Any:
        operations.apply(give, group, lose)
        result = operations.call_outside(function, group)
        operations.apply(note, result, lose)
        return result

    op.replace("function", operations.in_place_of(function, call_traced))
    op.noted, op.is_understood = (table, made), True


def groups_mapped(op: Operation) -> None:
    if op.noted is None:
        raise NotFollowed
    table, made = op.noted
    parts = [each for each in made.values() if each]
    if not parts or None in made:
        traces.escape(merged(*(each.everything() for each in parts)))
        raise NotFollowed
    plans.give(op.result, stacked([*parts, Named({}, table.rows)]))


def partitioned(op: Operation) -> None:
    table = named(op.subject)
    keys = table.of_columns(Scope(Input(table, lambda: op.subject.schema)).names([*op.args[1:], op.kwargs.get("by")]))
    if type(op.result) is dict:
        traces.escape(keys)
    for part in op.result.values() if type(op.result) is dict else op.result:
        _give_part(part, table.with_rows_from(keys, FILTER))


def item(op: Operation) -> None:
    """`frame[...]` and `frame.item(...)`. A text chooses a column, and anything else may choose rows."""
    table, result = named(op.subject), op.result
    keys = op.args[1] if len(op.args) == 2 and type(op.args[1]) is tuple else op.others()
    rows = [each for each in keys if not _is_name(each)]
    bounds = [part for each in rows for part in ((each.start, each.stop, each.step) if type(each) is slice else [each])]
    table = table.with_rows_from(merged(*(op.origins(each) for each in bounds if not _is_name(each))), FILTER)
    if isinstance(result, (classes().eager, classes().series)) and _has_own_name(result, table):
        _give_part(result, table)
        return
    names = list(table.columns)
    column = keys[1] if len(keys) == 2 else 0 if len(names) == 1 else None
    if type(column) not in (str, int):
        raise NotFollowed
    origins = table.column(column if type(column) is str else names[column])  # type: ignore[index]
    conversions.give_column(result, Trace((origins,), table.rows))


def _is_name(key: Any) -> bool:
    return type(key) is str or (type(key) in (list, tuple) and bool(key) and type(key[0]) is str)


def _has_own_name(result: Any, table: Named) -> bool:
    """A cell that holds a list comes as a series without a name."""
    return isinstance(result, classes().eager) or result.name in table.columns


def across(how: Derivation) -> Rule:
    """To one value for each row, or to one for the whole frame."""

    def rule(op: Operation) -> None:
        table = named(op.subject)
        subset = op.get("subset")
        used = table.columns if subset is None else Scope(Input(table, lambda: op.subject.schema)).names(subset)
        conversions.give_column(op.result, Trace((derived(table.of_columns(used), how),), table.rows))

    return rule


def as_struct(op: Operation) -> None:
    table = named(op.subject)
    traces.attach(op.result, Trace((Struct.of(table.columns),), table.rows))


def cell_by_cell(op: Operation) -> None:
    table, other = named(op.subject), op.args[1]
    if isinstance(other, classes().eager):
        given = named(other)
        pairs = zip(table.columns.items(), given.columns.values(), strict=True)
        table = Named({name: merged(own, more) for (name, own), more in pairs}, merged(table.rows, given.rows))
        plans.give(op.result, table.each_derived(TRANSFORMATION))
    else:
        plans.give(op.result, table.each_derived(TRANSFORMATION, op.origins(other) - table.rows))


def note_table(op: Operation) -> None:
    op.noted = named(op.subject)


def column_dropped(op: Operation) -> None:
    _give_part(op.result, op.noted)
    _give_part(op.subject, op.noted)


def column_set(op: Operation) -> None:
    """`insert_column` and `replace_column`, which change the frame in place."""
    column = op.get("column")
    if not isinstance(column, classes().series):
        raise NotFollowed
    _give_part(op.subject, op.noted.with_columns({column.name: op.origins(column) - op.noted.rows}))  # type: ignore[attr-defined]


def cell_set(op: Operation) -> None:
    """`frame[row, name] = value`"""
    _, key, value = op.args
    if type(key) is not tuple or type(key[1]) is not str:
        raise NotFollowed
    table = named(op.subject)
    changed = merged(table.column(key[1]), op.origins(value), derived(op.origins(key[0]), traces.CONDITIONAL))
    _give_part(op.subject, table.with_columns({key[1]: changed}))


def dummies(op: Operation) -> None:
    table, separator = named(op.subject), op.get("separator", "_")
    columns = {}
    for name in op.result.columns:
        own = [old for old in table.columns if name.startswith(old + separator)]
        if name not in table.columns and len(own) != 1:
            raise NotFollowed
        columns[name] = table.columns[name] if name in table.columns else derived(table.column(own[0]), TRANSFORMATION)
    plans.give(op.result, Named(columns, table.rows))


# Series


def as_table(series: Any) -> Named:
    """With one column that has no name."""
    return named(series, [""])


def noting_for_series(rule: expressions.Rule) -> Rule:
    def before(op: Operation) -> None:
        op.is_understood = rule is expressions.mapped
        op.noted = Step(rule, op)

    return before


def as_expression(op: Operation) -> None:
    """For a method of a series that has the rule of an expression."""
    step = op.noted
    if step is None:
        raise NotFollowed
    rows = step.subject.rows
    outputs = step.rule(Use(Scope(Input(Named({}, rows), no_schema)), step, None))
    trace = Trace(tuple(each.origins for each in outputs), merged(rows, *(each.rows for each in outputs)))
    if len(outputs) != 1 or isinstance(op.result, (classes().eager, classes().expression)):
        raise NotFollowed
    conversions.give_column(op.result, trace)


def namespace(op: Operation) -> None:
    """`series.str` and its like stand for their series."""
    traces.attach(op.result, traces.of(op.subject) or traces.unknown(1))


def spread(op: Operation) -> None:
    """A series as several columns: its fields, or its dummies."""
    trace = traces.of(op.subject) or traces.unknown(1)
    plans.give(op.result, Named({name: field_of(trace.columns[0], name) for name in op.result.columns}, trace.rows))


def counted_values(op: Operation) -> None:
    trace = traces.of(op.subject) or traces.unknown(1)
    values = trace.columns[0]
    traces.attach(
        op.result, trace.with_columns([values, derived(values, traces.COUNT)]).with_rows_from(values, traces.GROUP_BY)
    )


# Making them


def series_made(op: Operation) -> None:
    values = op.get("name") if op.get("values") is None else op.get("values")
    trace = traces.of(values)
    if trace and isinstance(values, classes().eager):
        traces.attach(op.subject, Trace((Struct.of(named(values).columns),), trace.rows))
    else:
        traces.attach(
            op.subject, Trace((merged(*trace.columns),), trace.rows) if trace else Trace((op.origins(values),))
        )


def frame_made(op: Operation) -> None:
    """By the constructor, or by a function such as `from_pandas`."""
    is_constructor = op.function.__name__ == "__init__"
    result = op.subject if is_constructor else op.result
    data = op.get("data") if is_constructor else op.subject
    if isinstance(result, classes().lazy):
        raise NotFollowed
    if traces.is_traced(data):
        conversions.give_same(data, result, by_position=op.get("schema") is not None)
        return
    if type(data) is dict:
        given = [data.get(name) for name in result.columns] if data.keys() == set(result.columns) else data.values()
    elif type(data) in (list, tuple) and all(map(conversions.is_column, data)) and op.get("orient") != "row":
        given = data
    else:
        raise NotFollowed
    if len(given) != result.width:
        raise NotFollowed
    rows = merged(*(trace.rows for trace in map(traces.of, given) if trace))
    columns: list[Origins] = [op.origins(each) - rows for each in given]
    traces.attach(result, Trace(tuple(columns), rows))


def lazy_frame_made(op: Operation) -> None:
    """polars makes an eager frame first, and its trace goes to the lazy one."""
    data = op.get("data")
    if not traces.is_traced(data) or op.get("schema") is not None or not conversions.is_frame(data):
        raise NotFollowed
    table = named(data)
    plans.hold_source(op.subject, lambda step: table)
