"""Work out what a function that is given to `map` or `apply` does with its arguments, by reading its code.

So the function runs once, and at full speed. What it passes to code that cannot be read escapes, and what comes back
from there is unknown.
"""

import ast
import builtins
import functools
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from types import BuiltinMethodType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

from contrail.capture.frames import operations, traces
from contrail.capture.frames.function_syntax import definition_of
from contrail.capture.frames.function_values import Known, Record, Value, flat, is_hash, is_pure, joined, package_of
from contrail.capture.frames.operations import NotFollowed, Operation
from contrail.capture.frames.traces import CONDITIONAL, NOTHING, TRANSFORMATION, UNKNOWN, derived, merged
from contrail.capture.reports import Origins

MAX_CALL_DEPTH = 6
MAX_STEPS = 20_000
MAX_UNROLLED = 200

_CONTAINERS = (dict, list, tuple, set, frozenset)
_LOOK_UPS = ("get", "__getitem__", "index", "count", "keys", "values", "items")
_CHANGES = ("append", "extend", "add", "update", "insert", "setdefault", "write", "appendleft")
_COUNTS = ("nunique", "count")
_GIVE_THE_INDEX = ("index", "idxmax", "idxmin", "first_valid_index", "last_valid_index", "items", "to_dict")


class Outcome(NamedTuple):
    result: Origins | Record
    is_understood: bool
    """Whether it is known to use no frame, and to pass its arguments nowhere."""


def follow(op: Operation, function: Any, *arguments: Value, keywords: Mapping[str, Value] | None = None) -> Outcome:
    """If the function cannot be read, all its arguments escape."""
    outcome = read(op, function, *arguments, keywords=keywords)
    if outcome is None:
        traces.escape(merged(*map(flat, arguments), *(each.index for each in arguments if isinstance(each, Record))))
    return outcome or Outcome(UNKNOWN, is_understood=False)


def argument(op: Operation, value: Any) -> Value:
    """For a further argument that is passed on to the function."""
    return Known(value, op.origins(value))


def read(
    op: Operation, function: Any, *arguments: Value, keywords: Mapping[str, Value] | None = None
) -> Outcome | None:
    reading = _Reading(op)
    try:
        result = reading.call(Known(function), arguments, keywords or {})
    except (NotFollowed, RecursionError):
        return None
    if not reading.is_understood:
        traces.escape(merged(reading.touched, *(each for each in arguments if isinstance(each, frozenset))))
    # A column that the function looks at matters, even where nothing of it is seen to reach the result.
    used = {origin[:2] for origin in flat(result)}
    unused = frozenset(origin for origin in reading.touched if origin[:2] not in used)
    conditions = derived(merged(reading.conditions, unused), CONDITIONAL)
    if isinstance(result, Record):
        fields = {key: merged(origins, conditions) for key, origins in result.fields.items()}
        return Outcome(replace(result, fields=fields), reading.is_understood)
    return Outcome(merged(flat(result), conditions), reading.is_understood)


def follow_one(op: Operation, function: Any, value: Origins, *more: Value) -> tuple[Origins, bool]:
    """For a function of one column's values. What it makes of them derives from them, also by way of a branch."""
    outcome = follow(op, function, value, *more)
    result = flat(outcome.result)
    if not any(how.type == "DIRECT" and column is not None for _, column, how in result):
        result = derived(value, TRANSFORMATION)
    return result, outcome.is_understood


def looked_up(table: Origins, key: Origins) -> Origins:
    """A constant table only recodes its key. In a table of data, the key chooses the value."""
    if not table:
        return derived(key, TRANSFORMATION)
    if table >= UNKNOWN:
        traces.escape(key)  # the table may be a constant after all
    return merged(table, derived(key, traces.JOIN))


@dataclass(slots=True)
class _Scope:
    function: FunctionType
    names: dict[str, Value]
    returned: list[Value] = field(default_factory=list)
    branches: int = 0
    """Inside a branch, an assignment adds to what a name held."""


class _Reading:
    def __init__(self, op: Operation) -> None:
        self._op = op
        self._scopes: list[_Scope] = []
        self._steps = 0
        self.is_understood = True
        self.touched = NOTHING
        self.conditions = NOTHING

    # Calls

    def call(self, callee: Value, arguments: Sequence[Value], keywords: Mapping[str, Value]) -> Value:
        function = callee.value if isinstance(callee, Known) else None
        if type(function) is functools.partial:
            given = {name: self._known(value) for name, value in function.keywords.items()}
            return self.call(
                Known(function.func), [*map(self._known, function.args), *arguments], {**given, **keywords}
            )
        if type(function) is MethodType and operations.is_users_function(function):
            return self.call(Known(function.__func__), [self._known(function.__self__), *arguments], keywords)
        if type(function) is FunctionType and operations.is_users_function(function):
            return self._call_users(function, arguments, keywords)
        owner = getattr(function, "__self__", None) if type(function) in (BuiltinMethodType, MethodType) else None
        if owner is not None and not isinstance(owner, ModuleType | type):
            return self._call_method(self._known(owner), function.__name__, arguments, keywords)  # type: ignore[union-attr]
        if function is None or not is_pure(function):
            return self._call_unknown(arguments, keywords)
        name = getattr(function, "__name__", "")
        if len(arguments) == 1 and isinstance(arguments[0], Record) and not keywords:
            if name in ("Series", "dict", "tuple", "list") and arguments[0].kind is None:
                return arguments[0]
            if name == "len":
                return arguments[0].index
        if name == "where" and len(arguments) == 3:
            return merged(derived(self._whole(arguments[0]), CONDITIONAL), self._made_of(arguments[1:]))
        made = self._made_of([*arguments, *keywords.values()])
        return derived(made, traces.HASH) if is_hash(name, package_of(function)) else made

    def _call_users(self, function: FunctionType, arguments: Sequence[Value], keywords: Mapping[str, Value]) -> Value:
        definition = definition_of(function.__code__)
        if definition is None or len(self._scopes) >= MAX_CALL_DEPTH or definition.args.vararg or definition.args.kwarg:
            raise NotFollowed
        scope = _Scope(function, {})
        self._scopes.append(scope)
        parameters = function.__code__.co_varnames[: function.__code__.co_argcount]
        defaults = dict(zip(reversed(parameters), reversed(function.__defaults__ or ()), strict=False))
        defaults |= function.__kwdefaults__ or {}
        scope.names = {name: self._known(value) for name, value in defaults.items()}
        scope.names |= dict(zip(parameters, arguments, strict=False)) | dict(keywords)
        if isinstance(definition, ast.Lambda):
            scope.returned.append(self._value(definition.body))
        else:
            self._run(definition.body)
        self._scopes.pop()
        results = [each for each in scope.returned if not (isinstance(each, Known) and each.value is None)]
        return functools.reduce(joined, results) if results else NOTHING

    def _call_method(self, owner: Value, name: str, arguments: Sequence[Value], keywords: Mapping[str, Value]) -> Value:
        if isinstance(owner, Record) and name == "get" and arguments:
            return merged(flat(self._item(owner, arguments[0])), *map(self._whole, arguments[1:]))
        if isinstance(owner, Record) and name in ("copy", "to_dict") and not owner.is_group:
            return replace(owner, fields=dict(owner.fields))
        if isinstance(owner, Record) and owner.is_group:
            raise NotFollowed
        given = [*arguments, *keywords.values()]
        if isinstance(owner, Known) and isinstance(owner.value, _CONTAINERS):
            if name not in _LOOK_UPS:
                return self._call_unknown(arguments, keywords)
            return merged(looked_up(owner.origins, self._made_of(given[:1])), self._made_of(given[1:]))
        if isinstance(owner, Known) and (name in _CHANGES or not is_pure(type(owner.value))):
            return self._call_unknown(arguments, keywords)
        if name in _GIVE_THE_INDEX or name.startswith(("to_csv", "to_parquet", "to_sql", "to_excel")):
            raise NotFollowed
        made = self._made_of([owner, *given])
        if is_hash(name):
            return derived(made, traces.HASH)
        return derived(made, traces.COUNT) if name in _COUNTS and not given else made

    def _call_unknown(self, arguments: Sequence[Value], keywords: Mapping[str, Value]) -> Value:
        self._made_of([*arguments, *keywords.values()])
        self.is_understood = False
        return UNKNOWN

    def _made_of(self, values: Sequence[Value]) -> Origins:
        return derived(merged(*map(self._whole, values)), TRANSFORMATION)

    def _whole(self, value: Value) -> Origins:
        """Of a value that is used as one."""
        if isinstance(value, Record):
            self.touched = merged(self.touched, flat(value))
        if isinstance(value, Known) and callable(value.value) and not is_pure(value.value):  # as `key=` or in `map`
            return flat(self.call(value, [NOTHING], {}))
        return flat(value)

    def _known(self, value: Any) -> Value:
        """For an object from outside the function."""
        if isinstance(value, ModuleType) or callable(value):
            return Known(value)
        if any(hasattr(each, "shape") and each.shape for each in operations.traced_among([value])):
            self.is_understood = False  # what it takes of that frame is seen as it runs
            return UNKNOWN
        file = self._scopes[-1].function.__code__.co_filename if self._scopes else ""
        return Known(value, self._op.origins(value, file))

    # Statements

    def _run(self, statements: Sequence[ast.stmt]) -> None:
        scope = self._scopes[-1]
        for node in statements:
            match node:
                case ast.Return(value) if value:
                    scope.returned.append(self._value(value))
                case ast.Assign(targets, value):
                    result = self._value(value)
                    for target in targets:
                        self._assign(target, result)
                case ast.AnnAssign(target, _, value) if value:
                    self._assign(target, self._value(value))
                case ast.AugAssign(target, _, value):
                    self._assign(target, self._made_of([self._value(target), self._value(value)]))
                case ast.Expr(value) | ast.Assert(value):
                    self._value(value)
                case ast.If(test, body, orelse) | ast.While(test, body, orelse):
                    for _ in range(1 if isinstance(node, ast.If) else 3):  # a loop may feed itself
                        self.conditions = merged(self.conditions, self._whole(self._value(test)))
                        self._run_branch([*body, *orelse])
                case ast.For(target, items, body, orelse):
                    for item in self._each(items):
                        self._assign(target, item, adds=False)
                        self._run_branch([*body, *orelse])
                case ast.Try(body, handlers, orelse, finalbody):
                    scope.names |= {handler.name: NOTHING for handler in handlers if handler.name}
                    self._run_branch([*body, *(each for handler in handlers for each in handler.body), *orelse])
                    self._run(finalbody)
                case ast.Import() | ast.ImportFrom():
                    scope.names |= {name: Known(value) for name, value in _imported(node).items()}
                case ast.Return() | ast.AnnAssign() | ast.Pass() | ast.Break() | ast.Continue() | ast.Raise():
                    pass
                case _:
                    raise NotFollowed

    def _run_branch(self, statements: Sequence[ast.stmt]) -> None:
        self._scopes[-1].branches += 1
        self._run(statements)
        self._scopes[-1].branches -= 1

    def _each(self, node: ast.expr) -> list[Value]:
        """The values that a loop's variable takes. A list of labels is gone through, so that each names its column."""
        items = self._value(node)
        if isinstance(items, Known) and type(items.value) in (list, tuple) and 0 < len(items.value) <= MAX_UNROLLED:
            return [Known(item, items.origins) for item in items.value * 2]  # twice, as a loop may feed itself
        return [self._whole(items)] * 3

    def _assign(self, target: ast.expr, value: Value, *, adds: bool | None = None) -> None:
        scope = self._scopes[-1]
        match target:
            case ast.Name(name):
                adds = bool(scope.branches) if adds is None else adds
                scope.names[name] = joined(scope.names[name], value) if adds and name in scope.names else value
            case ast.Tuple(parts) | ast.List(parts):
                fits = isinstance(value, Record) and len(value.fields) == len(parts)
                given = value.fields.values() if fits else [flat(value)] * len(parts)  # type: ignore[union-attr]
                self._whole(value)
                for part, each in zip(parts, given, strict=True):
                    self._assign(part, each)
            case ast.Subscript(owner, key):
                self._store(owner, self._value(key), self._whole(value))
            case ast.Attribute(owner, name):
                self._store(owner, Known(name), self._whole(value))
            case _:
                raise NotFollowed

    def _store(self, owner: ast.expr, key: Value, value: Origins) -> None:
        """Into a part of some value."""
        held = self._value(owner)
        if isinstance(held, Record) and isinstance(key, Known):
            earlier = held.fields.get(key.value, NOTHING) if self._scopes[-1].branches else NOTHING
            held.fields[key.value] = merged(earlier, value)
        elif isinstance(held, Known) or not (isinstance(owner, ast.Name) and owner.id in self._scopes[-1].names):
            raise NotFollowed
        else:
            self._assign(owner, merged(value, flat(key)), adds=True)

    # Expressions

    def _value(self, node: ast.expr) -> Value:
        self._steps += 1
        if self._steps > MAX_STEPS:
            raise NotFollowed
        match node:
            case ast.Constant(value):
                return Known(value)
            case ast.Name(name):
                return self._named(name)
            case ast.Attribute(owner, name):
                return self._attribute(self._value(owner), name)
            case ast.Subscript(owner, key):
                return self._item(self._value(owner), self._value(key))
            case ast.Call():
                return self._called(node)
            case ast.IfExp(test, body, orelse):
                condition = derived(self._whole(self._value(test)), CONDITIONAL)
                result = joined(self._value(body), self._value(orelse))
                if isinstance(result, Record):
                    self.conditions = merged(self.conditions, condition)
                    return result
                return merged(derived(flat(result), TRANSFORMATION), condition)
            case ast.List(parts) | ast.Tuple(parts) if not any(isinstance(part, ast.Starred) for part in parts):
                values = [self._value(part) for part in parts]
                if parts and all(isinstance(part, ast.Constant) for part in parts):
                    return Known(ast.literal_eval(node))
                return Record(dict(enumerate(map(self._whole, values)))) if parts else NOTHING
            case ast.Dict(keys, values) if all(isinstance(key, ast.Constant) for key in keys):
                labels = [key.value for key in keys if isinstance(key, ast.Constant)]
                return Record(
                    {label: self._whole(self._value(each)) for label, each in zip(labels, values, strict=True)}
                )
            case ast.ListComp() | ast.SetComp() | ast.GeneratorExp():
                return self._comprehension([node.elt], node.generators)
            case ast.DictComp():
                return self._comprehension([node.key, node.value], node.generators)
            case ast.NamedExpr(target, value):
                self._assign(target, self._value(value), adds=True)
                return self._value(target)
            case ast.Lambda(parameters, body):
                for parameter in parameters.args:
                    self._scopes[-1].names.setdefault(parameter.arg, NOTHING)
                return self._whole(self._value(body))
            case ast.Await() | ast.Yield() | ast.YieldFrom():
                raise NotFollowed
        return self._made_of([self._value(part) for part in ast.iter_child_nodes(node) if isinstance(part, ast.expr)])

    def _named(self, name: str) -> Value:
        scope = self._scopes[-1]
        function = scope.function
        if name in scope.names:
            return scope.names[name]
        if name in function.__code__.co_varnames:  # which a later step of a loop assigns
            return NOTHING
        try:
            if name in function.__code__.co_freevars and function.__closure__:
                return self._known(function.__closure__[function.__code__.co_freevars.index(name)].cell_contents)
            return self._known(function.__globals__[name] if name in function.__globals__ else vars(builtins)[name])
        except (KeyError, ValueError):
            raise NotFollowed from None

    def _attribute(self, owner: Value, name: str) -> Value:
        if isinstance(owner, Known):
            # Only what is stored is looked at, so that no property runs.
            members = vars(owner.value) if isinstance(owner.value, ModuleType) else {}
            if name in members:
                return self._known(members[name])
            if isinstance(owner.value, type) and is_pure(owner.value):
                return Known(getattr(owner.value, name, None))
            if not is_pure(type(owner.value)) or isinstance(owner.value, ModuleType):
                return self._call_unknown([], {})
        if isinstance(owner, Record):
            if name in owner.fields and not hasattr(owner.kind, name):
                return self._item(owner, Known(name))
            if name in ("name", "index", "shape", "size", "empty"):
                return owner.index
            if owner.is_group or name in ("iloc", "loc", "at", "iat"):
                raise NotFollowed
        elif name == "index":
            raise NotFollowed
        return self._made_of([owner])

    def _item(self, owner: Value, key: Value) -> Value:
        if isinstance(owner, Known):
            if not isinstance(owner.value, (*_CONTAINERS, str, bytes)):
                return self._call_unknown([key], {})
            return looked_up(owner.origins, self._whole(key))
        if not isinstance(owner, Record):
            return self._made_of([owner, key]) if not flat(key) else looked_up(owner, self._whole(key))
        if isinstance(key, Known) and type(key.value) is list:
            return replace(owner, fields={label: flat(self._item(owner, Known(label))) for label in key.value})
        if isinstance(key, Known) and key.value in owner.fields:
            self.touched = merged(self.touched, owner.fields[key.value])
            return owner.fields[key.value]
        if owner.kind is None:
            return looked_up(flat(owner), self._whole(key))
        if owner.is_group and isinstance(key, frozenset):  # some of its rows
            chosen = derived(key, CONDITIONAL)
            return replace(owner, fields={label: merged(each, chosen) for label, each in owner.fields.items()})
        raise NotFollowed

    def _called(self, node: ast.Call) -> Value:
        arguments = [self._value(each) for each in node.args]
        keywords = {each.arg or "": self._value(each.value) for each in node.keywords}
        if "" in keywords or any(isinstance(each, ast.Starred) for each in node.args):
            raise NotFollowed
        if not isinstance(node.func, ast.Attribute):
            return self.call(self._value(node.func), arguments, keywords)
        owner, name = self._value(node.func.value), node.func.attr
        if isinstance(owner, Known) and isinstance(owner.value, ModuleType | type):
            return self.call(self._attribute(owner, name), arguments, keywords)
        if name in _CHANGES and not isinstance(owner, Known):
            self._store(node.func.value, NOTHING, self._made_of([*arguments, *keywords.values()]))
        return self._call_method(owner, name, arguments, keywords)

    def _comprehension(self, parts: Sequence[ast.expr], loops: Sequence[ast.comprehension]) -> Origins:
        if not loops:
            return self._made_of([self._value(part) for part in parts])
        scope = self._scopes[-1]
        items, outer = self._each(loops[0].iter), dict(scope.names)
        found = []
        for item in items:
            self._assign(loops[0].target, item, adds=False)
            found += [derived(self._whole(self._value(test)), CONDITIONAL) for test in loops[0].ifs]
            found.append(self._comprehension(parts, loops[1:]))
        scope.names |= outer
        return merged(*found)


def _imported(node: ast.Import | ast.ImportFrom) -> dict[str, Any]:
    """A module that is not loaded yet is not loaded for this."""
    found: dict[str, Any] = {}
    for alias in node.names:
        if isinstance(node, ast.ImportFrom):
            module = None if node.level else sys.modules.get(node.module or "")
            value = vars(module).get(alias.name) if module else None
        else:
            value = sys.modules.get(alias.name if alias.asname else alias.name.partition(".")[0])
        if not (callable(value) or isinstance(value, ModuleType)):
            raise NotFollowed
        found[alias.asname or alias.name.partition(".")[0]] = value
    return found
