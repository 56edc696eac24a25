"""The ways in which a line of code is reached: once for each round of its loops and each call of its function."""

import ast
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice, product
from typing import Any, Final, NamedTuple, TypeGuard

from contrail.code.binding import Bound, bind_parameters, bind_target
from contrail.code.module import Comprehension, Definition, Function, Module
from contrail.code.roles import callable_of, function_named, is_task_function, runs_in_a_task
from contrail.code.unknowns import is_unknown, unknown, varies
from contrail.code.values import Evaluator

MAX_CALL_PATHS: Final = 200
_MOST_CALL_DEPTH: Final = 10
_TASK_METHODS: Final = ("expand", "expand_kwargs", "override", "partial")


@dataclass(frozen=True, slots=True, eq=False)
class Entry:
    """One start of a function that is a task, or that nothing in the file calls."""

    function: Function
    task_id: str | None = None


@dataclass(frozen=True, slots=True)
class CallPath:
    """One way to a line: the values of its loop variables and parameters, and the task that it starts from."""

    bound: Bound = field(default_factory=dict)
    entry: Entry | None = None


class CallPaths:
    def __init__(self, module: Module) -> None:
        self._module = module
        self._known: dict[ast.AST, list[CallPath]] = {}
        self._depth = 0
        self._calls: dict[ast.AST, list[ast.Call]] = defaultdict(list)
        self.cut_short: list[ast.AST] = []
        """The loops and functions that have more call paths than were followed."""
        for call in module.nodes(ast.Call):
            found = callable_of(module, call) or self._callee(call)
            if found and found.module is module:
                self._calls[found.node].append(call)

    def of(self, node: ast.AST) -> list[CallPath]:
        child = node
        for parent in self._module.ancestors(node):
            if isinstance(parent, ast.For | Function) and child in parent.body:
                return self._inside(parent)
            if isinstance(parent, Comprehension) and child not in parent.generators:
                return self._inside(parent)
            child = parent
        return [CallPath()]

    def _inside(self, node: ast.For | Function | Comprehension) -> list[CallPath]:
        if node not in self._known:
            self._known[node] = []  # A function that calls itself adds no way in.
            self._depth += 1
            found = list(islice(self._ways_into(node), MAX_CALL_PATHS + 1))
            self._depth -= 1
            if len(found) > MAX_CALL_PATHS:
                self.cut_short.append(node)
            self._known[node] = found[:MAX_CALL_PATHS]
        return self._known[node]

    def _ways_into(self, node: ast.For | Function | Comprehension) -> Iterator[CallPath]:
        if isinstance(node, Function):
            yield from self._calls_of(node)
            return
        loops: list[Any] = [node] if isinstance(node, ast.For) else node.generators
        for outer in self.of(node):
            yield from self._iterations(loops, outer)

    def _calls_of(self, function: Function) -> Iterator[CallPath]:
        is_called = False
        if self._depth < _MOST_CALL_DEPTH:
            for call in self._calls[function]:
                for caller in self.of(call):
                    is_called = True
                    yield from self._called(function, call, caller)
        if not is_called:
            for outer in self.of(function) or [CallPath()]:
                yield CallPath(outer.bound, Entry(function))

    def _iterations(self, loops: list[ast.For | ast.comprehension], outer: CallPath) -> Iterator[CallPath]:
        if not loops:
            yield outer
            return
        loop, *inner_loops = loops
        items = Evaluator(self._module, outer.bound).value(loop.iter)
        if not items or not isinstance(items, list | dict):
            items = [unknown(ast.unparse(loop.target), per_run=varies(items))]
        for item in items:
            bound = {**outer.bound, **bind_target(loop.target, item)}
            yield from self._iterations(inner_loops, CallPath(bound, outer.entry))

    def _called(self, function: Function, call: ast.Call, caller: CallPath) -> Iterator[CallPath]:
        evaluator = Evaluator(self._module, caller.bound)
        if callable_of(self._module, call):
            arguments = _operator_arguments(call, evaluator)
            is_task = True
        else:
            arguments = _direct_arguments(call, evaluator)
            is_task = is_task_function(self._module, function)
        is_entry = is_task or (caller.entry is None and runs_in_a_task(self._module, function.body[0]))
        for keywords in arguments.keywords:
            given = bind_parameters(function, arguments.positional, keywords, evaluator.value)
            if is_task:
                given = {name: _rendered(name, value) for name, value in given.items()}
            entry = Entry(function, arguments.task_id) if is_entry else caller.entry
            yield CallPath({**caller.bound, **given}, entry)

    def _callee(self, call: ast.Call) -> Definition | None:
        """The function at the start of `load(...)` or `load.override(...).expand(...)`, for the last call alone."""
        parent = self._module.parents[call]
        if getattr(parent, "func", None) is call or _is_task_method(parent):
            return None
        named: ast.expr = call
        while isinstance(named, ast.Call) or _is_task_method(named):
            named = named.func if isinstance(named, ast.Call) else named.value
        return function_named(self._module, named)


def _is_task_method(node: ast.AST) -> TypeGuard[ast.Attribute]:
    return isinstance(node, ast.Attribute) and node.attr in _TASK_METHODS


class _Arguments(NamedTuple):
    positional: list[Any]
    keywords: Iterable[dict[Any, Any]]
    """Those of each mapped instance."""
    task_id: Any


def _operator_arguments(call: ast.Call, evaluator: Evaluator) -> _Arguments:
    """What an operator gives its `python_callable`."""
    given = evaluator.keywords(call)
    positional = given.get("op_args")
    if not isinstance(positional, list):
        positional = []
    keywords = given.get("op_kwargs", {})
    if not isinstance(keywords, dict):
        keywords = {keywords: None}
    return _Arguments(positional, [keywords], given.get("task_id"))


def _direct_arguments(call: ast.Call, evaluator: Evaluator) -> _Arguments:
    """What a call gives, or a chain such as `load.override(...).partial(...).expand(...)`."""
    positional = evaluator.sequence(call.args)
    fixed: dict[Any, Any] = {}
    mapped: dict[Any, Any] = {}
    task_id = None
    link: ast.expr = call
    while isinstance(link, ast.Call):
        method = getattr(link.func, "attr", "")
        given = evaluator.keywords(link)
        if method == "override":
            task_id = given.get("task_id")
        elif method == "expand":
            mapped.update(given)
        else:
            fixed.update(given)
        link = getattr(link.func, "value", link.func)
    return _Arguments(positional, (fixed | chosen for chosen in expansions(mapped)), task_id)


def expansions(mapped: dict[Any, Any]) -> Iterator[dict[Any, Any]]:
    """The keywords of each instance that `expand` makes."""
    choices = [values if values and isinstance(values, list) else [values] for values in mapped.values()]
    return (dict(zip(mapped, chosen, strict=True)) for chosen in product(*choices))


def _rendered(parameter: Any, value: Any) -> Any:
    """Airflow renders the templates among a task's arguments."""
    if not isinstance(value, str) or is_unknown(value) or "{{" not in value:
        return value
    if " " in value.partition("{{")[0]:  # text such as a query, of which the rest is still known
        return value
    return unknown(parameter.arg, per_run=True)
