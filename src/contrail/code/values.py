"""The value of an expression, as far as constants decide it. Sequences become lists, and the rest is unknown."""

import ast
import functools
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Final

from contrail.code import builtins, usage
from contrail.code.binding import Bound, bind_parameters, bind_target
from contrail.code.literals import Literals
from contrail.code.module import Definition, Function, Module, last_name
from contrail.code.project import is_sql_file
from contrail.code.records import Record, is_record_class, make_record
from contrail.code.roles import is_task_function, runs_in_a_task
from contrail.code.unknowns import has_unknown, is_unknown, unknown, varies

_MOST_STEPS: Final = 20_000
_MOST_DEPTH: Final = 100
_SETTINGS: Final = ("os.environ", "os.getenv", "airflow.configuration.", "airflow.sdk.conf")
_FAILURES: Final = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)


@dataclass(slots=True)
class _Budget:
    """What one expression has used up, so that no file keeps the reader busy."""

    steps: int = 0
    depth: int = 0


class Evaluator(Literals):
    """Has a method `_read_<kind>` for each kind of node that it can work out."""

    def __init__(self, module: Module, bound: Bound, budget: _Budget | None = None) -> None:
        self.module, self.bound = module, bound
        self._budget = budget or _Budget()
        self.files: dict[str, Path] = {}
        """The files that the expressions read, by their text."""

    def value(self, node: ast.AST) -> Any:
        budget = self._budget
        if budget.depth:
            budget.steps += 1
        else:
            budget.steps = 0
        read: Callable[[Any], Any] | None = getattr(self, f"_read_{type(node).__name__.lower()}", None)
        if read is None:
            return self.unknown(node)
        if budget.steps > _MOST_STEPS or budget.depth > _MOST_DEPTH:
            return self.unknown(node, per_run=False)
        budget.depth += 1
        try:
            return read(node)
        except _FAILURES:
            return self.unknown(node)
        finally:
            budget.depth -= 1

    def unknown(self, node: ast.AST, per_run: bool | None = None) -> str:
        """By default, what a task's code works out may differ in each run."""
        if per_run is None:
            per_run = runs_in_a_task(self.module, node)
        return unknown(self.module.first_line_of(node), per_run=per_run)

    def _within(self, module: Module, bound: Bound) -> "Evaluator":
        inner = Evaluator(module, bound, self._budget)
        inner.files = self.files
        return inner

    def _read_formattedvalue(self, node: ast.FormattedValue) -> Any:
        value = self.value(node.value)
        if isinstance(value, list | dict):
            return self._unknown_from(node.value, value)
        if node.conversion == ord("r") and isinstance(value, str):
            return f"'{value}'"
        return value

    def _read_ifexp(self, node: ast.IfExp) -> Any:
        test = self.value(node.test)
        if has_unknown(test):
            return self._unknown_from(node, test, self.value(node.body), self.value(node.orelse))
        return self.value(node.body if test else node.orelse)

    def _read_compare(self, node: ast.Compare) -> Any:
        return self._unknown_from(node, *self.sequence([node.left, *node.comparators]))

    def _read_boolop(self, node: ast.BoolOp) -> Any:
        values = self.sequence(node.values)
        if isinstance(node.op, ast.And) or has_unknown(values):
            return self._unknown_from(node, *values)
        return next(filter(None, values), values[-1])

    def _read_listcomp(self, node: ast.ListComp) -> Any:
        loop = node.generators[0]
        items = self.value(loop.iter)
        if len(node.generators) > 1 or loop.ifs or not isinstance(items, list | dict):
            return self._unknown_from(node, items)
        self._budget.steps += len(items)
        values = []
        for item in items:
            if self._budget.steps > _MOST_STEPS:
                break
            inner = self._within(self.module, {**self.bound, **bind_target(loop.target, item)})
            values.append(inner.value(node.elt))
        return values

    _read_generatorexp = _read_listcomp

    def _read_subscript(self, node: ast.Subscript) -> Any:
        if isinstance(node.value, ast.Attribute) and node.value.attr == "parents":  # of a path
            path = self.value(node.value.value)
            level = self.value(node.slice)
            if is_unknown(path) or has_unknown(level):
                return self._unknown_item(node, path, level)
            return str(Path(path).parents[level])
        owner = self.value(node.value)
        key = self.value(node.slice)
        if isinstance(owner, str) or has_unknown(key):
            return self._unknown_item(node, owner, key)
        return owner[key]

    def _unknown_item(self, node: ast.Subscript, owner: Any, key: Any) -> str:
        if isinstance(node.slice, ast.Slice):  # Its bounds are not read, so they do not make it vary.
            return self._unknown_from(node, owner)
        return self._unknown_from(node, owner, key)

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
            if node.attr in owner.fields and node.attr not in usage.assigned_attributes(self.module):
                return owner.fields[node.attr]
            return self._unknown_from(node, owner)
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
        if count > 1 and usage.is_conditional(self.module, found[count - 1], node):
            return self.unknown(node)
        return self._defined(self.module.resolve(node), node)

    def _defined(self, found: Definition | str | None, use: ast.expr) -> Any:
        if not isinstance(found, Definition):
            return self.unknown(use, per_run=False)
        module, target = found
        if target in self.bound:
            value = self.bound[target]
        elif module is self.module:
            value = self._bound_by(target)
        else:
            value = self._within(module, {})._bound_by(target)
        if target in usage.changed_in_place(module):  # It may have more items than it started with.
            if isinstance(value, list):
                return [*value, self.unknown(use, per_run=False)]
            if isinstance(value, dict):
                return {**value, self.unknown(use, per_run=False): None}
        return value

    def _bound_by(self, target: ast.AST) -> Any:
        parent = self.module.parents[target]
        if isinstance(parent, ast.AugAssign):
            return self.value(parent)
        assigned = self.module.assigned(target)
        if assigned:
            return self.value(assigned)
        assigned_to_all = self.module.assigned(parent)
        if isinstance(parent, ast.Tuple) and assigned_to_all:
            return bind_target(parent, self.value(assigned_to_all))[target]
        if isinstance(target, Function | ast.ClassDef):
            return self.unknown(target, per_run=False)
        return self.unknown(target)

    def _read_call(self, node: ast.Call) -> Any:
        callee = self.module.resolve(node.func)
        if isinstance(callee, str) and callee:
            return self._library_call(callee, node)
        if isinstance(callee, Definition) and isinstance(callee.node, Function):
            return self._result_of(callee.module, callee.node, node)
        if isinstance(callee, Definition) and isinstance(callee.node, ast.ClassDef):
            return self._instance(callee.module, callee.node, node)
        if isinstance(node.func, ast.Attribute):
            return self._method_call(self.value(node.func.value), node.func.attr, node)
        return self.unknown(node)

    def _library_call(self, name: str, call: ast.Call) -> Any:
        if name.startswith(_SETTINGS):
            return self.unknown(call, per_run=False)
        if name.endswith(("Variable.get", "XComArg")):
            return self.unknown(call, per_run=True)
        if name in builtins.FUNCTIONS:
            return self._apply(builtins.FUNCTIONS[name], call)
        return self.unknown(call)

    def _method_call(self, owner: Any, name: str, call: ast.Call) -> Any:
        if name in ("read", "read_text"):
            return self._file_text(owner, call)
        method = builtins.METHODS.get((type(owner), name))
        if method and not is_unknown(owner):
            return self._apply(functools.partial(method, owner), call)
        return self._unknown_from(call, owner, self.sequence(call.args))

    def _instance(self, module: Module, kind: ast.ClassDef, call: ast.Call) -> Any:
        if not is_record_class(module, kind) or ast.Starred in map(type, call.args):
            return self.unknown(call)
        return make_record(kind, self.sequence(call.args), self.keywords(call), self._within(module, {}).value)

    def _apply(self, function: Callable[..., Any], call: ast.Call) -> Any:
        args, kwargs = self.sequence(call.args), self.keywords(call)
        if last_name(call.func) == "get" and has_unknown(args[:1]):
            return self._unknown_from(call, args)
        try:
            return function(*args, **kwargs)
        except _FAILURES:
            return self._unknown_from(call, args, kwargs)

    def _file_text(self, name: str, call: ast.Call) -> Any:
        if has_unknown(name):
            return self._unknown_from(call, name)
        for folder in self.module.path.parents[:3]:
            path = Path(os.path.normpath(folder / name))
            if not is_sql_file(path):
                continue
            text = self.module.project.text_if_readable(path)
            if text:
                self.files[text] = path
                return text
        return self._unknown_from(call, name)

    def _result_of(self, module: Module, function: Function, call: ast.Call) -> Any:
        if is_task_function(module, function):
            return self.unknown(call, per_run=True)
        results = usage.returned(module, function)
        if len(results) != 1:
            return self.unknown(call)
        home = self._within(module, {})
        given = bind_parameters(function, self.sequence(call.args), self.keywords(call), home.value)
        value = self._within(module, {**self.bound, **given}).value(results[0])
        # A helper looks like a task's code from the inside, but this call decides when it runs.
        is_settled = varies(value) and not varies(list(given.values())) and not runs_in_a_task(self.module, call)
        if is_settled and "Variable" not in str(value):
            return self.unknown(call, per_run=False)
        return value
