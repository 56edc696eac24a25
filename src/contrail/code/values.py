"""The value of an expression, as far as constants decide it. Sequences become lists, and the rest becomes holes."""

import ast
import functools
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Final

from contrail.code import builtins
from contrail.code.module import Definition, Function, Module, last_name
from contrail.code.project import is_sql_file
from contrail.code.records import Record, is_record_class, make_record
from contrail.code.roles import is_task_function, runs_in_a_task
from contrail.code.unknowns import has_unknown, is_unknown, unknown, varies

Bound = Mapping[ast.AST, Any]
"""The values of loop variables and parameters, by the node that binds each."""

_MOST_STEPS: Final = 20_000
_MOST_DEPTH: Final = 100
_MOST_ITEMS: Final = 10_000
_MUTATORS: Final = frozenset({"append", "extend", "insert", "setdefault", "update"})
_SETTINGS: Final = ("os.environ", "os.getenv", "airflow.configuration.", "airflow.sdk.conf")
_FAILURES: Final = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)


@dataclass(slots=True)
class _Effort:
    steps: int = 0
    depth: int = 0


class Evaluator:
    def __init__(self, module: Module, bound: Bound, effort: _Effort | None = None) -> None:
        self.module, self.bound = module, bound
        self._effort = effort or _Effort()
        self.files: dict[str, Path] = {}
        """The files that the expressions read, by their text."""

    def value(self, node: ast.AST) -> Any:
        effort = self._effort
        effort.steps = effort.steps + 1 if effort.depth else 0
        read: Callable[[Any], Any] | None = getattr(self, f"_read_{type(node).__name__.lower()}", None)
        if not read or effort.steps > _MOST_STEPS or effort.depth > _MOST_DEPTH:
            return self.unknown(node, per_run=False if read else None)
        effort.depth += 1
        try:
            return read(node)
        except _FAILURES:
            return self.unknown(node)
        finally:
            effort.depth -= 1

    def unknown(self, node: ast.AST, per_run: bool | None = None) -> str:
        return unknown(
            _source(self.module, node), per_run=runs_in_a_task(self.module, node) if per_run is None else per_run
        )

    def keywords(self, call: ast.Call) -> dict[Any, Any]:
        keys = [ast.Constant(keyword.arg) if keyword.arg else None for keyword in call.keywords]
        return self._mapping(keys, [keyword.value for keyword in call.keywords])

    def sequence(self, nodes: list[ast.expr]) -> list[Any]:
        items: list[Any] = []
        for node in nodes:
            value = self.value(node.value if isinstance(node, ast.Starred) else node)
            items += value[:_MOST_ITEMS] if isinstance(node, ast.Starred) and isinstance(value, list) else [value]
        return items

    def _mapping(self, keys: Any, values: list[ast.expr]) -> dict[Any, Any]:
        """What is spread from an unknown mapping has a hole for its key."""
        mapping: dict[Any, Any] = {}
        for key, node in zip(keys, values, strict=True):
            value = self.value(node)
            if key:
                mapping[self.value(key)] = value
            else:
                mapping |= value if isinstance(value, dict) else dict.fromkeys([self._like(node, value)])
        return mapping

    def _like(self, node: ast.AST, *parts: Any) -> str:
        """An unknown value that is made from others varies when they do."""
        return self.unknown(node, varies(list(parts)))

    def _within(self, module: Module, bound: Bound) -> "Evaluator":
        inner = Evaluator(module, bound, self._effort)
        inner.files = self.files
        return inner

    def _read_constant(self, node: ast.Constant) -> Any:
        return node.value

    def _read_list(self, node: ast.List) -> Any:
        return self.sequence(node.elts)

    _read_tuple = _read_set = _read_list

    def _read_dict(self, node: ast.Dict) -> Any:
        return self._mapping(node.keys, node.values)

    def _read_joinedstr(self, node: ast.JoinedStr) -> Any:
        return builtins.joined(self.sequence(node.values))

    def _read_formattedvalue(self, node: ast.FormattedValue) -> Any:
        value = self.value(node.value)
        if isinstance(value, list | dict):
            return self._like(node.value, value)
        return f"'{value}'" if node.conversion == ord("r") and isinstance(value, str) else value

    def _read_binop(self, node: ast.BinOp | ast.AugAssign) -> Any:
        if isinstance(node, ast.AugAssign):
            return self._combine(node, self.value(node.target), self.value(node.value))
        chain = [node]  # A sum of a thousand lines of SQL is a thousand levels deep.
        while isinstance(chain[-1].left, ast.BinOp):
            chain.append(chain[-1].left)
        value = self.value(chain[-1].left)
        for link in reversed(chain):
            value = self._combine(link, value, self.value(link.right))
        return value

    _read_augassign = _read_binop

    def _combine(self, node: ast.BinOp | ast.AugAssign, left: Any, right: Any) -> Any:
        kinds = {type(left), type(right)}
        if isinstance(node.op, ast.Add) and list in kinds:
            return [item for side in (left, right) for item in (side if isinstance(side, list) else [side])][
                :_MOST_ITEMS
            ]
        if isinstance(node.op, ast.Add) and kinds == {str}:
            return builtins.joined([left, right])
        if isinstance(node.op, ast.Div) and kinds == {str}:
            return os.path.join(left, right)
        if isinstance(node.op, ast.Mod) and isinstance(left, str) and not is_unknown(left):
            return builtins.percent_formatted(left, right)
        if isinstance(node.op, ast.BitOr) and dict in kinds:
            return (left if isinstance(left, dict) else {left: None}) | (
                right if isinstance(right, dict) else {right: None}
            )
        return self._like(node, left, right)

    def _read_ifexp(self, node: ast.IfExp) -> Any:
        test = self.value(node.test)
        if has_unknown(test):
            return self._like(node, test, self.value(node.body), self.value(node.orelse))
        return self.value(node.body if test else node.orelse)

    def _read_compare(self, node: ast.Compare) -> Any:
        return self._like(node, *self.sequence([node.left, *node.comparators]))

    def _read_boolop(self, node: ast.BoolOp) -> Any:
        values = self.sequence(node.values)
        if isinstance(node.op, ast.And) or has_unknown(values):
            return self._like(node, *values)
        return next(filter(None, values), values[-1])

    def _read_listcomp(self, node: ast.ListComp) -> Any:
        loop = node.generators[0]
        items = self.value(loop.iter)
        if len(node.generators) > 1 or loop.ifs or not isinstance(items, list | dict):
            return self._like(node, items)
        self._effort.steps += len(items)
        rounds = (self._within(self.module, {**self.bound, **unpacked(loop.target, item)}) for item in items)
        return [inner.value(node.elt) for inner in rounds if self._effort.steps <= _MOST_STEPS]

    _read_generatorexp = _read_listcomp

    def _read_subscript(self, node: ast.Subscript) -> Any:
        is_parents = isinstance(node.value, ast.Attribute) and node.value.attr == "parents"
        owner, key = self.value(node.value.value if is_parents else node.value), self.value(node.slice)  # type: ignore[attr-defined]
        if is_unknown(owner) or has_unknown(key) or (isinstance(owner, str) and not is_parents):
            return self._like(node, owner, None if isinstance(node.slice, ast.Slice) else key)
        return str(Path(owner).parents[key]) if is_parents else owner[key]

    def _read_attribute(self, node: ast.Attribute) -> Any:
        found = self.module.resolve(node)
        if node.attr == "output" and not isinstance(found, Definition):  # an operator's XCom
            return self.unknown(node, per_run=True)
        if found:
            return self._defined(found, node)
        if last_name(node.value) in ("self", "cls"):
            return self.unknown(node, per_run=False)
        owner = self.value(node.value)
        if isinstance(owner, Record):
            is_known = node.attr in owner.fields and node.attr not in _assigned_attributes(self.module)
            return owner.fields[node.attr] if is_known else self._like(node, owner)
        if node.attr == "parent" and not is_unknown(owner):
            return os.path.dirname(owner)
        if node.attr == "stem" and not is_unknown(owner):
            return Path(owner).stem
        if node.attr == "value" and not is_unknown(owner):  # a member of an enumeration
            return owner
        return self.unknown(node, varies(owner))

    def _read_name(self, node: ast.Name) -> Any:
        if node.id == "__file__":
            return str(self.module.path)
        found, count = self.module.bindings(node)
        if count > 1 and _is_conditional(self.module, found[count - 1], node):
            return self.unknown(node)
        return self._defined(self.module.resolve(node), node)

    def _defined(self, found: Definition | str | None, use: ast.expr) -> Any:
        if not isinstance(found, Definition):
            return self.unknown(use, per_run=False)
        module, target = found
        if target in self.bound:
            value = self.bound[target]
        else:
            value = (self if module is self.module else self._within(module, {}))._bound_by(target)
        if target in _mutated(module) and isinstance(value, list | dict):
            rest = self.unknown(use, per_run=False)
            return [*value, rest] if isinstance(value, list) else {**value, rest: None}
        return value

    def _bound_by(self, target: ast.AST) -> Any:
        parent = self.module.parents[target]
        if isinstance(parent, ast.AugAssign):
            return self.value(parent)
        if value := self.module.assigned(target):
            return self.value(value)
        if isinstance(parent, ast.Tuple) and (value := self.module.assigned(parent)):
            return unpacked(parent, self.value(value))[target]
        return self.unknown(target, False if isinstance(target, Function | ast.ClassDef) else None)

    def _read_call(self, node: ast.Call) -> Any:
        callee = self.module.resolve(node.func)
        if isinstance(callee, Definition) and isinstance(callee.node, Function):
            return self._returned(callee.module, callee.node, node)
        if isinstance(callee, Definition) and isinstance(kind := callee.node, ast.ClassDef):
            return self._instance(callee.module, kind, node)
        name = callee if isinstance(callee, str) else ""
        if name.startswith(_SETTINGS):
            return self.unknown(node, per_run=False)
        if name.endswith(("Variable.get", "XComArg")):
            return self.unknown(node, per_run=True)
        if function := builtins.FUNCTIONS.get(name):
            return self._apply(function, node)
        if name or not isinstance(node.func, ast.Attribute):
            return self.unknown(node)
        owner, method = self.value(node.func.value), node.func.attr
        if method in ("read", "read_text"):
            return self._file(owner, node)
        if not is_unknown(owner) and (function := builtins.METHODS.get((type(owner), method))):
            return self._apply(functools.partial(function, owner), node)
        return self._like(node, owner, self.sequence(node.args))

    def _instance(self, module: Module, kind: ast.ClassDef, call: ast.Call) -> Any:
        if not is_record_class(module, kind) or ast.Starred in map(type, call.args):
            return self.unknown(call)
        return make_record(kind, self.sequence(call.args), self.keywords(call), self._within(module, {}).value)

    def _apply(self, function: Callable[..., Any], call: ast.Call) -> Any:
        args, kwargs = self.sequence(call.args), self.keywords(call)
        if last_name(call.func) == "get" and has_unknown(args[:1]):
            return self._like(call, args)
        try:
            return function(*args, **kwargs)
        except _FAILURES:
            return self._like(call, args, kwargs)

    def _file(self, name: str, call: ast.Call) -> Any:
        if not has_unknown(name):
            for folder in self.module.path.parents[:3]:
                path = Path(os.path.normpath(folder / name))
                if is_sql_file(path) and (text := self.module.project.text_if_readable(path)):
                    self.files[text] = path
                    return text
        return self._like(call, name)

    def _returned(self, module: Module, function: Function, call: ast.Call) -> Any:
        if is_task_function(module, function):
            return self.unknown(call, per_run=True)
        results = returned(module, function)
        if len(results) != 1:
            return self.unknown(call)
        given = parameters(function, self.sequence(call.args), self.keywords(call), self._within(module, {}))
        value = self._within(module, {**self.bound, **given}).value(results[0])
        # A helper looks like a task's code from the inside, but this call decides when it runs.
        is_settled = varies(value) and not varies(list(given.values())) and not runs_in_a_task(self.module, call)
        return self.unknown(call, per_run=False) if is_settled and "Variable" not in str(value) else value


def returned(module: Module, function: Function) -> list[ast.expr]:
    return _returns(module).get(function, [])


def unpacked(target: ast.expr, value: Any) -> dict[ast.AST, Any]:
    if not isinstance(target, ast.Tuple | ast.List):
        return {target: value}
    fits = isinstance(value, list) and len(value) == len(target.elts)
    values = value if fits else [unknown(last_name(part), per_run=varies(value)) for part in target.elts]
    pairs = zip(target.elts, values, strict=True)
    return {node: item for part, given in pairs for node, item in unpacked(part, given).items()}


def parameters(function: Function, args: list[Any], kwargs: dict[Any, Any], home: Evaluator) -> dict[ast.AST, Any]:
    """The values that a call gives to a function's parameters."""
    spec = function.args
    positional = [*spec.posonlyargs, *spec.args]
    defaults = [
        *zip(reversed(positional), reversed(spec.defaults), strict=False),
        *zip(spec.kwonlyargs, spec.kw_defaults, strict=True),
    ]
    # Airflow fills a parameter such as `ds=None` from the run's context.
    given: dict[ast.AST, Any] = {
        name: value for name, node in defaults if node and (value := home.value(node)) is not None
    }
    if spread := next(filter(is_unknown, kwargs), None):
        given = dict.fromkeys([*positional, *spec.kwonlyargs], spread)
    given |= zip(positional, args, strict=False)
    return given | {name: kwargs[name.arg] for name in (*positional, *spec.kwonlyargs) if name.arg in kwargs}


def _is_conditional(module: Module, binding: ast.AST, use: ast.AST) -> bool:
    """Whether a branch that the use is outside of decides on a binding. One that only adds to a value is taken."""
    if isinstance(binding, ast.alias) or isinstance(module.parents[binding], ast.AugAssign):
        return False
    around_use = {use, *module.ancestors(use)}
    child = binding
    for parent in module.ancestors(binding):
        if isinstance(parent, ast.If | ast.ExceptHandler | ast.match_case):
            branch = parent.orelse if isinstance(parent, ast.If) and child in parent.orelse else parent.body
            return around_use.isdisjoint(branch)
        child = parent
    return False


@functools.lru_cache(maxsize=64)
def _returns(module: Module) -> dict[Function | None, list[ast.expr]]:
    found: dict[Function | None, list[ast.expr]] = {}
    for statement in module.nodes(ast.Return):
        if statement.value:
            found.setdefault(module.function_around(statement), []).append(statement.value)
    return found


@functools.lru_cache(maxsize=64)
def _mutated(module: Module) -> set[ast.AST | None]:
    """The bindings of the lists and mappings that are changed in place."""
    owners = [node.value for node in module.nodes(ast.Subscript) if isinstance(node.ctx, ast.Store)]
    owners += [node.value for node in module.nodes(ast.Attribute) if node.attr in _MUTATORS]
    bindings = set()
    for owner in owners:
        while isinstance(owner, ast.Subscript):
            owner = owner.value
        if isinstance(owner, ast.Name):
            bindings.add(module.binding(owner))
    return bindings


@functools.lru_cache(maxsize=64)
def _assigned_attributes(module: Module) -> set[str]:
    return {node.attr for node in module.nodes(ast.Attribute) if isinstance(node.ctx, ast.Store)}


def _source(module: Module, node: Any) -> str:
    """The first line of an expression's code."""
    if isinstance(node, ast.arg):
        return node.arg
    line: str = module.lines[node.lineno - 1]
    end = node.end_col_offset if node.end_lineno == node.lineno else None
    return (
        line[node.col_offset : end] if line.isascii() else line.encode()[node.col_offset : end].decode(errors="ignore")
    )
