"""The rules that eager and lazy frames share. Each gets a step whose frames are `Input`s."""

from collections.abc import Callable
from typing import Any

from contrail.capture.frames import traces
from contrail.capture.frames.named import Named, field_of, joined, stacked
from contrail.capture.frames.operations import NotFollowed, parameter_names
from contrail.capture.frames.polars.arguments import Input, Renaming, Step, flattened, plain
from contrail.capture.frames.polars.scopes import Output, Scope, values_of
from contrail.capture.frames.traces import (
    AGGREGATION,
    FILTER,
    GROUP_BY,
    NOTHING,
    TRANSFORMATION,
    UNKNOWN,
    Struct,
    derived,
    merged,
)
from contrail.capture.reports import Origins
from contrail.model.flow import Derivation

Rule = Callable[[Step], Named | Input]
"""One that groups a frame gives an `Input` with keys."""


def _table(step: Step) -> Named:
    table: Named = step.subject.table
    return table


def _outputs(step: Step, *names: str) -> list[Output]:
    """Of the positional arguments, of the named ones, and of the keywords that are no parameters."""
    if not step.kwargs:
        return Scope(step.subject).outputs(list(step.args[1:]))
    own = parameter_names(step.function)
    by_name = {name: value for name, value in step.kwargs.items() if name not in own}
    given = [*step.args[1:], *(step.kwargs[name] for name in names if name in step.kwargs)]
    return Scope(step.subject).outputs(given, by_name)


def _values(step: Step, *but: str) -> Origins:
    """Of the arguments in which a text is a value."""
    scope = Scope(step.subject)
    return values_of(each for given in step.others(*but) for each in scope.evaluate(given, lambda text: False))


def _chosen(step: Step, *names: str) -> list[str]:
    """The columns that the positional arguments or the named ones choose."""
    return Scope(step.subject).names([*step.args[1:], *map(step.kwargs.get, names)])


def _subset(step: Step) -> Origins:
    table, subset = _table(step), step.get("subset")
    return merged(*table.columns.values()) if subset is None else values_of(Scope(step.subject).outputs(subset))


def _field_by_field(origins: Origins, how: Derivation) -> Origins:
    if isinstance(origins, Struct):
        return Struct.of({name: derived(each, how) for name, each in origins.fields.items()})
    return derived(origins, how)


# Columns


def same(step: Step) -> Named:
    return _table(step)


def selected(step: Step) -> Named:
    outputs = _outputs(step)
    rows = merged(_table(step).rows, *(each.rows for each in outputs))
    return Named({each.name: each.origins for each in outputs}, rows)


def with_columns(step: Step) -> Named:
    return _table(step).with_columns({each.name: each.values() for each in _outputs(step)})


def dropped(step: Step) -> Named:
    return _table(step).without(_chosen(step))


def renamed(step: Step) -> Named:
    table, mapping = _table(step), step.option("mapping")
    new_name = mapping.given_to if isinstance(mapping, Renaming) else lambda name: mapping.get(name, name)
    return Named({new_name(name): origins for name, origins in table.columns.items()}, table.rows)


def cast(step: Step) -> Named:
    table, types = _table(step), step.option("dtypes")
    names = Scope(step.subject).names(list(types)) if type(types) is dict else table.columns
    changed = table.only(name for name in names if name in table.columns)
    return table.with_columns(changed.each_derived(TRANSFORMATION).columns)


def each_column(how: Derivation) -> Rule:
    """Such as `sum` and `fill_null`. A further value may reach only the columns of its type, so it escapes."""

    def rule(step: Step) -> Named:
        further = _values(step)
        traces.escape(further - UNKNOWN)
        return _table(step).each_derived(how, UNKNOWN if further else NOTHING)

    return rule


def with_row_index(step: Step) -> Named:
    table = _table(step)
    return Named({step.option("name", "index"): _values(step, "name"), **table.columns}, table.rows)


def exploded(step: Step) -> Named:
    table = _table(step)
    lists = table.only(_chosen(step, "columns"))
    items = {name: _field_by_field(origins, TRANSFORMATION) for name, origins in lists.columns.items()}
    # The length of a list of structs comes from its group, and from no field.
    lengths = merged(*(origins for origins in lists.columns.values() if not isinstance(origins, Struct)))
    return table.with_columns(items).with_rows_from(lengths, FILTER)


def unnested(step: Step) -> Named:
    table, separator = _table(step), step.option("separator")
    structs = _chosen(step, "columns")
    if not structs:
        structs = [name for name, kind in step.subject.schema().items() if hasattr(kind, "fields")]
    columns = {}
    for name, origins in table.columns.items():
        if name not in structs:
            columns[name] = origins
            continue
        known = origins.fields if isinstance(origins, Struct) else None
        for field in known or [each.name for each in step.subject.schema()[name].fields]:
            columns[field if separator is None else name + separator + field] = field_of(origins, field)
    return Named(columns, table.rows)


# Rows


def picked(step: Step) -> Named:
    return _table(step).with_rows_from(_values(step), FILTER)


def filtered(step: Step) -> Named:
    """A keyword compares the column of its name with a value."""
    table, scope = _table(step), Scope(step.subject)
    tests = scope.outputs(list(step.args[1:]))
    tests += [each for value in step.kwargs.values() for each in scope.evaluate(value, lambda text: False)]
    return table.with_rows_from(merged(values_of(tests), table.of_columns(step.kwargs)), FILTER)


def ordered(step: Step) -> Named:
    return _table(step).with_rows_from(values_of(_outputs(step, "by")), traces.SORT)


def topmost(step: Step) -> Named:
    keys = values_of(Scope(step.subject).outputs(step.get("by")))
    return _table(step).with_rows_from(keys, traces.SORT).with_rows_from(_values(step, "by"), FILTER)


def by_subset(how: Derivation) -> Rule:
    return lambda step: _table(step).with_rows_from(_subset(step), how)


# Groups


def _grouped(step: Step, keys: list[Output], windows: Origins = NOTHING) -> Input:
    table = _table(step).with_rows_from(merged(values_of(keys), windows), GROUP_BY)
    return Input(table, step.subject.schema, Named({each.name: each.values() for each in keys}))


def grouped(step: Step) -> Input:
    return _grouped(step, _outputs(step))


def grouped_by_time(step: Step) -> Input:
    scope = Scope(step.subject)
    (time,) = scope.outputs(step.get("index_column"))
    start = time if step.function.__name__ == "rolling" else Output(time.name, derived(time.origins, TRANSFORMATION))
    bounds = ("_lower_boundary", "_upper_boundary") if step.option("include_boundaries") else ()
    keys = [*scope.outputs(step.get("group_by")), *(start._replace(name=name) for name in bounds), start]
    return _grouped(step, keys, _values(step, "index_column", "group_by"))


def _keys(step: Step) -> Named:
    keys: Named | None = step.subject.keys
    if keys is None:
        raise NotFollowed
    return keys


def aggregated(step: Step) -> Named:
    """A column that is not reduced becomes a list."""
    made = {each.name: _field_by_field(each.values(), AGGREGATION) for each in _outputs(step)}
    return Named(_keys(step).columns | made, _table(step).rows)


def having(step: Step) -> Input:
    groups: Input = step.subject
    return groups._replace(table=groups.table.with_rows_from(values_of(_outputs(step)), FILTER))


def ends_of_groups(step: Step) -> Named:
    return picked(step).with_columns(_keys(step).columns)


# Reshaping


def unpivoted(step: Step) -> Named:
    table, scope = _table(step), Scope(step.subject)
    index = table.only(scope.names(step.get("index")))
    names = scope.names(step.get("on")) or table.without(index.columns).columns
    values = traces.either(*map(table.column, names))
    label, value = step.option("variable_name") or "variable", step.option("value_name") or "value"
    return index.with_columns({label: NOTHING, value: values})


def pivoted(step: Step) -> Named:
    table, scope = _table(step), Scope(step.subject)
    on, index, values = (scope.names(step.get(name)) for name in ("on", "index", "values"))
    index = index or list(table.without(on + values).columns)
    values = values or list(table.without(on + index).columns)
    function = step.option("aggregate_function")
    if function is not None and type(function) is not str:
        further = values_of(scope.outputs(function))
    else:
        further = NOTHING
    how = traces.IDENTITY if function is None else AGGREGATION
    separator = step.option("separator", "_")
    cells = {}
    for name in step.result_names()[len(index) :]:
        own = [value for value in values if len(values) == 1 or name.startswith(value + separator)]
        if len(own) != 1:
            raise NotFollowed
        cells[name] = NOTHING if _is_text(function, "len") else derived(merged(table.column(own[0]), further), how)
    return table.only(index).with_columns(cells).with_rows_from(table.of_columns(on + index), GROUP_BY)


def _is_text(given: Any, text: str) -> bool:
    return type(given) is str and given == text


# Several frames


def _key_pairs(step: Step, both: str, left: str, right: str) -> tuple[list[Output], list[Output]]:
    shared = step.get(both)
    return (
        Scope(step.subject).outputs(step.get(left) if shared is None else shared),
        Scope(step.get("other")).outputs(step.get(right) if shared is None else shared),
    )


def _are_columns(step: Step, *names: str) -> bool:
    """Only keys that are plain columns are merged into one."""
    given = plain(list(flattened([step.get(name) for name in names])))
    return all(type(each) is str or each.meta.is_column_selection() for each in given)


def join(step: Step) -> Named:
    left, right, how = _table(step), step.get("other").table, step.option("how", "inner")
    left_keys, right_keys = _key_pairs(step, "on", "left_on", "right_on")
    keys = values_of(left_keys + right_keys)
    coalesces = step.option("coalesce")
    coalesces = (how != "full" if coalesces is None else coalesces) and _are_columns(step, "on", "left_on", "right_on")
    if how in ("semi", "anti"):
        right = right.only(())
    elif coalesces and how == "right":
        left = left.without(each.name for each in left_keys)
    elif coalesces:
        right = right.without(each.name for each in right_keys)
    if coalesces and how == "full":
        pairs = zip(left_keys, right_keys, strict=True)
        left = left.with_columns({own.name: traces.either(own.origins, other.origins) for own, other in pairs})
    return joined(left, right, keys, ("", step.option("suffix", "_right")))


def join_asof(step: Step) -> Named:
    (left_time,), (right_time,) = _key_pairs(step, "on", "left_on", "right_on")
    left_keys, right_keys = _key_pairs(step, "by", "by_left", "by_right")
    right = step.get("other").table.without(each.name for each in right_keys)
    if step.option("coalesce", True) and left_time.name == right_time.name:
        right = right.without([right_time.name])
    keys = values_of([left_time, right_time, *left_keys, *right_keys])
    return joined(_table(step), right, keys, ("", step.option("suffix", "_right")))


def join_where(step: Step) -> Named:
    both = joined(_table(step), step.get("other").table, NOTHING, ("", step.option("suffix", "_right")))
    tests = Scope(Input(both, step.result_schema)).outputs(list(step.args[2:]))
    return both.with_rows_from(values_of(tests), traces.JOIN)


def updated(step: Step) -> Named:
    left, right = _table(step), step.get("other").table
    left_keys, right_keys = _key_pairs(step, "on", "left_on", "right_on")
    new = right.without(each.name for each in right_keys).columns
    if step.option("how") == "full":
        new |= {own.name: other.origins for own, other in zip(left_keys, right_keys, strict=True)}
    columns = {name: traces.either(origins, new.get(name, NOTHING)) for name, origins in left.columns.items()}
    return Named(columns, merged(left.rows, right.rows)).with_rows_from(values_of(left_keys + right_keys), traces.JOIN)


def _tables_among(given: Any) -> list[Named]:
    items = flattened(given)
    return [each.table if type(each) is Input else Named({each.name: each.origins}, each.rows) for each in items]


def with_other(step: Step) -> Named:
    """`vstack`, `hstack` and their like."""
    return stacked(_tables_among([step.subject, step.get("other"), step.get("columns"), step.get("column")]))


def merged_sorted(step: Step) -> Named:
    both = with_other(step)
    return both.with_rows_from(both.of_columns(Scope(step.subject).names(step.get("key"))), traces.SORT)


def concatenated(step: Step) -> Named:
    tables = _tables_among(step.subject)
    both = stacked(tables)
    if not step.option("how", "vertical").startswith("align"):
        return both
    shared = [name for name in both.columns if all(name in table.columns for table in tables)]
    return both.with_rows_from(both.of_columns(shared), traces.JOIN)
