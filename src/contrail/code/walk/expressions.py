"""The value of each kind of expression, but for calls."""

import ast
import operator
from abc import abstractmethod
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, Final

from contrail.code import builtins
from contrail.code.module import Comprehension
from contrail.code.unknowns import UNKNOWN_PART, has_unknown, is_unknown
from contrail.code.walk import pure
from contrail.code.walk.frames import Frames, Jump
from contrail.code.walk.objects import DATA, Either, Foreign, Instance, Moment, Opaque, Scope, either, options_of

_COMPARISONS: Final[dict[type, Callable[[Any, Any], Any]]] = {
    **dict.fromkeys((ast.Eq, ast.Is), operator.eq),
    **dict.fromkeys((ast.NotEq, ast.IsNot), operator.ne),
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.In: lambda item, among: item in among,
    ast.NotIn: lambda item, among: item not in among,
}
_LONGEST_NAME: Final = 300


def derived(owner: Any, way: str) -> Foreign:
    """What is reached from a value by an attribute, a call or a key."""
    name = owner.name if isinstance(owner, Foreign) else DATA
    if len(name) > _LONGEST_NAME:
        name = owner.package
    return Foreign(name + way, owner)


class Expressions(Frames):
    """Has a method `_read_<kind>` for each kind of node that it can work out."""

    @abstractmethod
    def attribute(self, owner: Any, name: str) -> Any: ...

    def value(self, node: ast.AST) -> Any:
        self.spend()
        read: Callable[[Any], Any] | None = getattr(self, f"_read_{type(node).__name__.lower()}", None)
        if read:
            return read(node)
        for child in ast.iter_child_nodes(node):  # which may hold a call
            if isinstance(child, ast.expr):
                self.value(child)
        return self.unknown(node)

    def truth_of(self, value: Any) -> bool | None:
        """None where it is not known."""
        if isinstance(value, Either):
            truths = set(map(self.truth_of, value.options))
            return truths.pop() if len(truths) == 1 else None
        if isinstance(value, Opaque):
            return None if type(value) is Foreign else True
        if isinstance(value, str) and has_unknown(value):
            return True if UNKNOWN_PART.sub("", value) else None
        if isinstance(value, list | dict) and (self.is_unsettled(value) or (value and all(map(is_unknown, value)))):
            return None
        return bool(value)

    def for_each_option(self, value: Any, action: Callable[[Any], Any]) -> Any:
        if not isinstance(value, Either):
            return action(value)
        self.spend(len(value.options))
        options = [option for option in value.options if option is not None]
        return self.branches([partial(action, option) for option in options])

    def choose(self, test: Any, then: Callable[[], Any], otherwise: Callable[[], Any]) -> Any:
        truth = self.truth_of(test)
        if truth is None:
            return self.branches([then, otherwise])
        return then() if truth else otherwise()

    def loop(self, items: Any, target: ast.expr, body: Callable[[], Any]) -> None:
        if isinstance(items, Either):
            self.for_each_option(items, lambda option: self.loop(option, target, body))
            return
        is_known = isinstance(items, list | dict)
        for item in list(items) if is_known else [derived(items, "[]")]:
            one_round = partial(self._round, target, item, body)
            stands_for_many = not is_known or (type(item) is str and is_unknown(item))
            if stands_for_many:
                self.repeat(one_round)
            elif not one_round():
                break

    def repeat(self, one_round: Callable[[], Any]) -> None:
        """Any number of rounds. The second has the values that the first may have left."""
        self.open_loops += 1
        try:
            for _ in range(2 if self.open_loops == 1 else 1):
                self.maybe(one_round)
        finally:
            self.open_loops -= 1

    def _round(self, target: ast.expr | None, item: Any, body: Callable[[], Any]) -> bool:
        """Whether the loop goes on."""
        if target:
            self.assign(target, item)
        try:
            body()
        except Jump as jump:
            if jump.kind not in (ast.Break, ast.Continue):
                raise
            return jump.kind is ast.Continue
        return True

    def assign(self, target: ast.expr, value: Any) -> None:
        match target:
            case ast.Name():
                self.assign_name(target.id, value)
            case ast.Tuple() | ast.List():
                for part, item in zip(target.elts, self._unpacked(target.elts, value), strict=True):
                    self.assign(part, item)
            case ast.Starred():
                self.assign(target.value, value)
            case ast.Attribute():
                self.for_each_option(
                    self.value(target.value), lambda each: self.set_attribute(each, target.attr, value)
                )
            case ast.Subscript():
                owner, key = self.value(target.value), self.value(target.slice)
                self.for_each_option(owner, lambda each: self._set_item(each, key, value))

    def set_attribute(self, owner: Any, name: str, value: Any) -> None:
        if isinstance(owner, Scope):
            self.store(owner.names, name, value)
        elif hasattr(owner, "attributes"):
            self.store(owner.attributes, name, value)

    def _set_item(self, owner: Any, key: Any, value: Any) -> None:
        if isinstance(owner, dict) and not isinstance(key, list | dict):
            self.store(owner, key, value)
        elif isinstance(owner, list):
            owner[:] = [either([item, value]) for item in owner]

    def _unpacked(self, targets: list[ast.expr], value: Any) -> list[Any]:
        if isinstance(value, Either):
            rows = [self._unpacked(targets, option) for option in value.options]
            return [either(column) for column in zip(*rows, strict=True)]
        if isinstance(value, Instance):
            value = [value.attributes.get(name) for name in value.kind.fields]
        if isinstance(value, list) and len(value) == len(targets) and ast.Starred not in map(type, targets):
            return value
        return [derived(value, "[]") for _ in targets]

    def _mapping(self, keys: Any, values: list[ast.expr]) -> dict[Any, Any]:
        try:
            return super()._mapping(keys, values)
        except TypeError:  # a tuple as a key
            return {self.unknown(values[0]): None}

    def _read_name(self, node: ast.Name) -> Any:
        for scope in self.scope.outward():
            if node.id in scope.names and (scope is self.scope or not scope.is_class_body):
                return scope.names[node.id]
        return Foreign(node.id)

    def _read_namedexpr(self, node: ast.NamedExpr) -> Any:
        value = self.value(node.value)
        self.assign(node.target, value)
        return value

    def _read_attribute(self, node: ast.Attribute) -> Any:
        return self.for_each_option(self.value(node.value), lambda owner: self.attribute(owner, node.attr))

    def _read_await(self, node: ast.Await) -> Any:
        return self.value(node.value)

    def _read_yield(self, node: ast.Yield | ast.YieldFrom) -> Any:
        value = self.value(node.value) if node.value else None
        items = builtins.as_list(value) if isinstance(node, ast.YieldFrom) else [value]
        self.scope.yielded = [*(self.scope.yielded or ()), *items]
        return self.unknown(node)

    _read_yieldfrom = _read_yield

    def _read_joinedstr(self, node: ast.JoinedStr) -> Any:
        parts = self.sequence(node.values)
        choices = [part for part in parts if isinstance(part, Either)]
        try:
            if len(set(choices)) == 1 and not any(isinstance(each, list | dict) for each in choices[0].options):
                self.spend(len(choices[0].options))
                texts = ([each if part is choices[0] else part for part in parts] for each in choices[0].options)
                return either(map(self._joined, texts))
            return self._joined(parts)
        except pure.FAILURES:
            return self.unknown(node)

    def _joined(self, parts: list[Any]) -> str:
        text = builtins.joined(parts)
        self.spend(len(text) // 1000)
        return text

    def _read_formattedvalue(self, node: ast.FormattedValue) -> Any:
        value = self.value(node.value)
        spec = self.value(node.format_spec) if node.format_spec else ""
        if isinstance(value, list | dict) or has_unknown(spec):
            return self.unknown(node)
        if node.conversion == ord("r") and isinstance(value, str):
            return f"'{value}'"
        try:
            if isinstance(value, Moment):
                return Moment(builtins.with_format(value.sample, spec))
            return builtins.with_format(value, spec)
        except pure.FAILURES:
            return self.unknown(node)

    def _combine(self, node: ast.BinOp | ast.AugAssign, left: Any, right: Any) -> Any:
        pairs = [(one, other) for one in options_of(left)[:33] for other in options_of(right)[:33]]
        if len(pairs) > 32:
            return self.unknown(node)
        return either(self._combine_two(node, *pair) for pair in pairs)

    def _combine_two(self, node: ast.BinOp | ast.AugAssign, left: Any, right: Any) -> Any:
        with suppress(*pure.FAILURES):
            return pure.operated(type(node.op).__name__, left, right)
        try:
            result = super()._combine(node, left, right)
        except pure.FAILURES:
            return self.unknown(node)
        self.spend(len(result) // 1000)
        if isinstance(result, list) and len(result) == builtins.MOST_ITEMS:
            result.append(self.unknown(node))
        return result

    def _read_unaryop(self, node: ast.UnaryOp) -> Any:
        value = self.value(node.operand)
        if isinstance(node.op, ast.Not) and self.truth_of(value) is not None:
            return not self.truth_of(value)
        if isinstance(node.op, ast.USub) and isinstance(value, int):
            return -value
        return self.unknown(node)

    def _read_ifexp(self, node: ast.IfExp) -> Any:
        return self.choose(self.value(node.test), partial(self.value, node.body), partial(self.value, node.orelse))

    def _read_boolop(self, node: ast.BoolOp, start: int = 0) -> Any:
        value = self.value(node.values[start])
        if start == len(node.values) - 1:
            return value
        rest = partial(self._read_boolop, node, start + 1)
        if isinstance(node.op, ast.And):
            return self.choose(value, rest, lambda: value)
        return self.choose(value, lambda: value, rest)

    def _read_compare(self, node: ast.Compare) -> Any:
        left, *others = self.sequence([node.left, *node.comparators])
        if len(others) > 1:
            return self.unknown(node)
        right, compare = others[0], _COMPARISONS[type(node.ops[0])]
        if right is None and self.truth_of(left):
            return compare(True, None) if isinstance(node.ops[0], ast.Is | ast.IsNot) else self.unknown(node)
        if self.is_unsettled(left) or self.is_unsettled(right):
            return self.unknown(node)
        with suppress(*pure.FAILURES):
            if not has_unknown([left, list(right) if isinstance(right, dict) else right]):
                return compare(left, right)
        return self.unknown(node)

    def _read_subscript(self, node: ast.Subscript) -> Any:
        owner = self.value(node.value)
        if isinstance(node.slice, ast.Slice):
            bounds = [each and self.value(each) for each in (node.slice.lower, node.slice.upper, node.slice.step)]
            return self.for_each_option(owner, lambda each: _part_of(each, bounds))
        key = self.value(node.slice)
        return self.for_each_option(owner, lambda each: self.item(each, key))

    def item(self, owner: Any, key: Any, default: Any = None) -> Any:
        if not isinstance(owner, list | dict) or isinstance(key, list | dict):
            return derived(owner, "[]")
        if isinstance(key, Either):
            return either(self.item(owner, option, default) for option in key.options)
        values = list(owner.values()) if isinstance(owner, dict) and has_unknown(key) else owner
        if has_unknown(key):
            return either([*values, default]) if values else derived(owner, "[]")
        if isinstance(owner, list) and self.is_unsettled(owner):
            return either([*owner, derived(owner, "[]")])
        with suppress(*pure.FAILURES):
            return either([owner[key], default]) if self.is_unsettled(owner) else owner[key]
        if isinstance(owner, dict) and not has_unknown(list(owner)):
            return default
        unknown_entries = [value for name, value in owner.items() if has_unknown(name)] if type(owner) is dict else []
        return either([*filter(None, unknown_entries), derived(owner, "[]")])

    def _read_listcomp(self, node: Comprehension) -> Any:
        made: list[Any] = []

        def add() -> None:
            parts = [node.key, node.value] if isinstance(node, ast.DictComp) else [node.elt]
            made.append(self.sequence(parts))
            branch_depths.add(self.branch_depth)
            if self.open_loops > loops_outside:
                made.append([self.unknown(node)] * len(parts))

        loops_outside = self.open_loops
        branch_depths = {self.branch_depth}
        with self.inside(Scope(self.scope.module, self.scope, method_of=self.scope.method_of)):
            self._generate(node.generators, add)
        result: Any = [row[0] for row in made]
        if isinstance(node, ast.DictComp):
            result = {self.unknown(node) if isinstance(key, list | dict) else key: value for key, value in made}
        if len(branch_depths) > 1:
            self.unsettle(result)
        return result

    _read_generatorexp = _read_setcomp = _read_dictcomp = _read_listcomp

    def _generate(self, loops: list[ast.comprehension], add: Callable[[], None]) -> None:
        def body() -> None:
            truths = [self.truth_of(self.value(test)) for test in loops[0].ifs]
            if all(truths):
                self._generate(loops[1:], add)
            elif False not in truths:
                self.maybe(partial(self._generate, loops[1:], add))

        if loops:
            self.loop(self.value(loops[0].iter), loops[0].target, body)
        else:
            add()


def _part_of(owner: Any, bounds: list[Any]) -> Any:
    with suppress(*pure.FAILURES):
        if isinstance(owner, Moment):
            return Moment(owner.sample[slice(*bounds)])
        if isinstance(owner, list) or not has_unknown(owner):
            return owner[slice(*bounds)]
    return derived(owner, "[]")
