"""The rules of polars' expressions. A series has the same ones."""

from collections.abc import Callable, Sequence
from typing import Any

from contrail.capture.frames import functions, traces
from contrail.capture.frames.function_values import Record, flat
from contrail.capture.frames.named import field_of
from contrail.capture.frames.operations import NotFollowed, parameter_names
from contrail.capture.frames.polars.arguments import Callback, Data, flattened, plain
from contrail.capture.frames.polars.scopes import Output, Scope, Use, values_of
from contrail.capture.frames.traces import (
    AGGREGATION,
    CONDITIONAL,
    NOTHING,
    TRANSFORMATION,
    UNKNOWN,
    Struct,
    derived,
    merged,
)
from contrail.capture.reports import Origins
from contrail.model.flow import Derivation

Rule = Callable[[Use], list[Output]]


def _side_by_side(operands: Sequence[list[Output]]) -> list[tuple[Output, ...]]:
    """A selector stands for several columns, and the expression is made once for each."""
    count = max(map(len, operands)) if all(operands) else 0
    if any(len(each) not in (0, 1, count) for each in operands) and count:
        raise NotFollowed
    return [tuple(each[at if len(each) > 1 else 0] for each in operands) for at in range(count)]


def _combined(operands: Sequence[list[Output]], how: Derivation) -> list[Output]:
    return [
        Output(first.name, derived(merged(first.origins, values_of(others)), how), first.rows)
        for first, *others in _side_by_side(operands)
    ]


def _operands(use: Use) -> list[list[Output]]:
    given = (*use.step.args, *use.step.kwargs.values())
    return [use.of(each) for each in given if each is not None] or [[Output("literal", NOTHING)]]


def made(how: Derivation) -> Rule:
    """Of all operands."""
    return lambda use: _combined(_operands(use), how)


computed = made(TRANSFORMATION)


def reflected(use: Use) -> list[Output]:
    """As in `1 + column`, which is named after its left side."""
    return _combined(_operands(use)[::-1], TRANSFORMATION)


def ufunc(use: Use) -> list[Output]:
    _, function, method, *inputs = use.step.args
    if plain(method) != "__call__" or function.signature:
        raise NotFollowed
    return _combined([use.of(each) for each in inputs], TRANSFORMATION)


def reduced(how: Derivation) -> Rule:
    return lambda use: [Output(each.name, each.values()) for each in _combined(_operands(use), how)]


def length(use: Use) -> list[Output]:
    return [Output(each.name, each.rows) for each in use.subject()]


def same(use: Use) -> list[Output]:
    return use.subject()


def literal(use: Use) -> list[Output]:
    return use.scope.evaluate(use.step.subject, lambda text: False)


def constant(name: str) -> Rule:
    return lambda use: [Output(name, NOTHING)]


def not_known(use: Use) -> list[Output]:
    given = list(flattened([*use.step.args, *use.step.kwargs.values()]))
    operands = [use.of(each) for each in given] or [[Output("literal", NOTHING)]]
    traces.escape(merged(*map(values_of, operands), use.scope.table.rows))
    return [Output(each.name, UNKNOWN) for each in operands[0]]


# Names


def aliased(use: Use) -> list[Output]:
    name = use.step.option("name")
    return [Output(name, each.origins, each.rows) for each in use.subject()]


def renamed(new_name: Callable[..., str]) -> Rule:
    """`new_name` gets the old one and the call's arguments."""
    return lambda use: [each._replace(name=new_name(each.name, *plain(use.step.others()))) for each in use.subject()]


def unknown_names(use: Use) -> list[Output]:
    raise NotFollowed


# Rows


def _keys(use: Use, *names: str) -> Origins:
    """Of the further positional arguments and of the named ones, in which a text is a column."""
    kwargs = use.step.kwargs
    return values_of(use.scope.outputs([*use.step.args[1:], *(kwargs[name] for name in names if name in kwargs)]))


def _with_rows(outputs: list[Output], keys: Origins | None, how: Derivation) -> list[Output]:
    """Without `keys`, each column decides its own rows."""
    return [
        each._replace(rows=merged(each.rows, derived(each.origins if keys is None else keys, how))) for each in outputs
    ]


def picked(use: Use) -> list[Output]:
    return _with_rows(use.subject(), use.further(), traces.FILTER)


def filtered(use: Use) -> list[Output]:
    constrained = [name for name in use.step.kwargs if name != "predicate"]
    return _with_rows(use.subject(), merged(use.further(), use.scope.table.of_columns(constrained)), traces.FILTER)


def by_itself(how: Derivation, then: Derivation = traces.IDENTITY) -> Rule:
    """Such as `unique`, whose rows depend on its own values."""

    def rule(use: Use) -> list[Output]:
        outputs = _with_rows(picked(use), None, how)
        return outputs if then is traces.IDENTITY else _combined([outputs], then)

    return rule


def keyed(how: Derivation, then: Derivation = traces.IDENTITY) -> Rule:
    """Such as `sort_by`, whose further arguments only arrange the values."""

    def rule(use: Use) -> list[Output]:
        keys = derived(use.further(), how)
        return [Output(each.name, merged(derived(each.origins, then), keys), each.rows) for each in use.subject()]

    return rule


def over(use: Use) -> list[Output]:
    keys = derived(_keys(use, "partition_by", "order_by"), traces.WINDOW)
    if use.step.option("mapping_strategy") == "explode":
        return _with_rows(use.subject(), keys, traces.WINDOW)
    return [Output(each.name, frozenset(merged(each.values(), keys))) for each in use.subject()]


def sorted_by(use: Use) -> list[Output]:
    keys = derived(_keys(use, "by"), traces.SORT)
    return [each._replace(origins=merged(each.origins, keys)) for each in use.subject()]


def appended(use: Use) -> list[Output]:
    parts = [use.of(each) for each in flattened([use.step.subject, use.step.get("other")])]
    return [
        Output(row[0].name, traces.either(*(each.origins for each in row)), merged(*(each.rows for each in row)))
        for row in _side_by_side(parts)
    ]


# Several columns


def across(use: Use) -> list[Output]:
    """Such as `sum_horizontal`, which makes one column of all that it is given."""
    given = flattened([*use.step.args, *use.step.kwargs.values()])
    parts = [each for item in given for each in use.of(item)]
    return [Output(parts[0].name if parts else "literal", derived(values_of(parts), TRANSFORMATION))]


class _Items(frozenset[Any]):
    """The origins of a list that was made of several columns. Those may be lists too, so no item has a known place."""


def listed(use: Use) -> list[Output]:
    return [each._replace(origins=_Items(each.origins)) for each in across(use)]


def some_items(use: Use) -> list[Output]:
    is_mixed = any(isinstance(each.origins, _Items) for each in use.subject())
    return not_known(use) if is_mixed else computed(use)


def _conditions(use: Use, given: Sequence[Any]) -> list[list[Output]]:
    operands = [use.scope.outputs(each) for each in flattened(list(given))]
    operands += [use.scope.outputs(name) + use.of(value) for name, value in use.step.kwargs.items()]
    if use.step.kwargs:
        operands = [[Output("", values_of(each))] for each in operands]
    return [[Output("", derived(each.values(), CONDITIONAL)) for each in operand] for operand in operands]


def when(use: Use) -> list[Output]:
    """It has no name until its first `then`."""
    return _combined(_conditions(use, use.step.args), traces.IDENTITY)


def next_when(use: Use) -> list[Output]:
    return _combined([use.subject(), *_conditions(use, use.step.args[1:])], traces.IDENTITY)


def then(use: Use) -> list[Output]:
    value = use.scope.evaluate(use.step.get("statement"), lambda text: True)
    return [
        Output(earlier.name or own.name, merged(earlier.origins, derived(own.values(), TRANSFORMATION)))
        for earlier, own in _side_by_side([use.subject(), value])
    ]


def chosen_by(condition: str) -> Rule:
    def rule(use: Use) -> list[Output]:
        test = derived(values_of(use.of(use.step.get(condition))), CONDITIONAL)
        return _combined([use.subject(), [Output("", merged(test, use.further(condition)))]], TRANSFORMATION)

    return rule


def looked_up(use: Use) -> list[Output]:
    step = use.step
    is_pair = any(True for _ in flattened(step.get("new"))) and type(step.get("old")) is Data
    keys = derived(values_of(use.of(step.get("old"))), traces.JOIN) if is_pair else NOTHING
    table = use.further("default", "old") if is_pair else use.further("default")
    default = derived(values_of(use.of(step.get("default"))), TRANSFORMATION)
    return [
        each._replace(origins=merged(functions.looked_up(table, each.origins), keys, default)) for each in use.subject()
    ]


# Structs


def _fields_among(use: Use, scope: Scope, given: Sequence[Any]) -> dict[str, Origins]:
    own = parameter_names(use.step.function)
    by_name = {name: value for name, value in use.step.kwargs.items() if name not in own}
    return {each.name: each.values() for each in scope.outputs(list(given), by_name)}


def struct(use: Use) -> list[Output]:
    fields = _fields_among(use, use.scope, use.step.args)
    if use.step.kwargs.get("schema") is not None or not fields:
        raise NotFollowed
    return [Output(next(iter(fields)), Struct.of(fields))]


def _known_fields(output: Output) -> dict[str, Origins]:
    if not isinstance(output.origins, Struct):
        raise NotFollowed
    return dict(output.origins.fields)


def fields_of(use: Use) -> list[Output]:
    """`struct.field`, and `struct.unnest`, which takes them all."""
    names = plain(list(flattened(use.step.others()))) or ["*"]
    if any(name.startswith("^") for name in names):
        raise NotFollowed
    return [
        Output(name, field_of(each.origins, name), each.rows)
        for each in use.subject()
        for given in names
        for name in (_known_fields(each) if given == "*" else [given])
    ]


def own_field(use: Use) -> list[Output]:
    """Of the struct that is being changed. Where its fields are not known, the whole of it counts anyway."""
    fields = use.scope.fields
    names = plain(list(flattened(use.step.subject)))
    return [Output(name, NOTHING if fields is None else field_of(Struct.of(fields), name)) for name in names]


def with_fields(use: Use) -> list[Output]:
    outputs = []
    for each in use.subject():
        fields = each.origins.fields if isinstance(each.origins, Struct) else None
        new = _fields_among(use, Scope(use.scope.frame, fields), use.step.args[1:])
        whole = derived(merged(each.origins, *new.values()), TRANSFORMATION)
        outputs.append(each._replace(origins=whole if fields is None else Struct.of({**fields, **new})))
    return outputs


def with_field_names(use: Use) -> list[Output]:
    names = use.step.option("names")
    return [
        each._replace(origins=Struct.of(dict(zip(names, each.origins.fields.values(), strict=False))))
        if isinstance(each.origins, Struct)
        else each
        for each in use.subject()
    ]


# Functions of the user's


def mapped(use: Use) -> list[Output]:
    function = use.step.get("function")
    function = function.function if isinstance(function, Callback) else function
    return [each._replace(origins=_through(use, function, each.origins)) for each in use.subject()]


def _through(use: Use, function: Any, origins: Origins) -> Origins:
    if isinstance(origins, Struct) and use.step.function.__name__ == "map_elements":
        return flat(functions.follow(use.step, function, Record(dict(origins.fields.items()))).result)
    return functions.follow_one(use.step, function, frozenset(origins))[0]


def folded(use: Use) -> list[Output]:
    parts = use.scope.outputs(use.step.get("exprs"))
    start = values_of(use.scope.outputs(use.step.get("acc")))
    origins = merged(start, values_of(parts))
    return [Output(parts[0].name, functions.follow_one(use.step, use.step.get("function"), origins, origins)[0])]


aggregated = reduced(AGGREGATION)
