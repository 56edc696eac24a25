"""The ways in which a line of code is reached: once for each round of its loops and each call of its function."""

import ast
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice, product
from typing import Any, Final

from contrail.code.module import Comprehension, Definition, Function, Module
from contrail.code.roles import callable_of, is_task_function, runs_in_a_task
from contrail.code.unknowns import is_unknown, unknown, varies
from contrail.code.values import Bound, Evaluator, parameters, unpacked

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
    bound: Bound = field(default_factory=dict)
    entry: Entry | None = None


class CallPaths:
    def __init__(self, module: Module) -> None:
        self._module = module
        self._known: dict[ast.AST, list[CallPath]] = {}
        self._depth = 0
        self._calls: dict[ast.AST, list[ast.Call]] = defaultdict(list)
        self.cut_short: list[ast.AST] = []
        """The loops and functions that have more call_paths than were followed."""
        for call in module.nodes(ast.Call):
            if (found := callable_of(module, call) or self._callee(call)) and found.module is module:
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
        if not isinstance(node, Function):
            loops: list[Any] = [node] if isinstance(node, ast.For) else node.generators
            for outer in self.of(node):
                yield from self._rounds(loops, outer)
            return
        is_called = False
        for call in self._calls[node] if self._depth < _MOST_CALL_DEPTH else ():
            for caller in self.of(call):
                is_called = True
                yield from self._called(node, call, caller)
        if not is_called:
            yield from (CallPath(outer.bound, Entry(node)) for outer in self.of(node) or [CallPath()])

    def _rounds(self, loops: list[ast.For | ast.comprehension], outer: CallPath) -> Iterator[CallPath]:
        if not loops:
            yield outer
            return
        items = Evaluator(self._module, outer.bound).value(loops[0].iter)
        if not items or not isinstance(items, list | dict):
            items = [unknown(ast.unparse(loops[0].target), per_run=varies(items))]
        for item in items:
            yield from self._rounds(
                loops[1:], CallPath({**outer.bound, **unpacked(loops[0].target, item)}, outer.entry)
            )

    def _called(self, function: Function, call: ast.Call, caller: CallPath) -> Iterator[CallPath]:
        evaluator = Evaluator(self._module, caller.bound)
        is_callable = callable_of(self._module, call) is not None
        if is_callable:
            given = evaluator.keywords(call)
            args, kwargs, task_id = given.get("op_args", []), given.get("op_kwargs", {}), given.get("task_id")
            variants: Iterable[dict[Any, Any]] = [kwargs if isinstance(kwargs, dict) else {kwargs: None}]
        else:
            args, (variants, task_id) = evaluator.sequence(call.args), _keywords_along(call, evaluator)
        is_task = is_callable or is_task_function(self._module, function)
        for kwargs in variants:
            given = parameters(function, args if isinstance(args, list) else [], kwargs, evaluator)
            if is_task:
                given = {name: _rendered(name, value) for name, value in given.items()}
            starts = is_task or (
                caller.entry is None and function.body and runs_in_a_task(self._module, function.body[0])
            )
            yield CallPath({**caller.bound, **given}, Entry(function, task_id) if starts else caller.entry)

    def _callee(self, call: ast.Call) -> Definition | None:
        """The function at the start of `load(...)` or `load.override(...).expand(...)`, for the last call alone."""
        parent = self._module.parents[call]
        if getattr(parent, "func", None) is call or (
            isinstance(parent, ast.Attribute) and parent.attr in _TASK_METHODS
        ):
            return None
        named: ast.expr = call
        while isinstance(named, ast.Call) or (isinstance(named, ast.Attribute) and named.attr in _TASK_METHODS):
            named = named.func if isinstance(named, ast.Call) else named.value
        found = self._module.resolve(named)
        return found if isinstance(found, Definition) and isinstance(found.node, Function) else None


def _keywords_along(call: ast.expr, evaluator: Evaluator) -> tuple[Iterator[dict[Any, Any]], Any]:
    """The keywords of each mapped instance of a chain of calls, and the task id that it sets."""
    fixed: dict[Any, Any] = {}
    mapped: dict[Any, Any] = {}
    task_id = None
    while isinstance(call, ast.Call):
        method, given = getattr(call.func, "attr", ""), evaluator.keywords(call)
        if method == "override":
            task_id = given.get("task_id")
        else:
            (mapped if method == "expand" else fixed).update(given)
        call = getattr(call.func, "value", call.func)
    return (fixed | chosen for chosen in expansions(mapped)), task_id


def expansions(mapped: dict[Any, Any]) -> Iterator[dict[Any, Any]]:
    """The keywords of each instance that `expand` makes."""
    choices = [values if values and isinstance(values, list) else [values] for values in mapped.values()]
    return (dict(zip(mapped, chosen, strict=True)) for chosen in product(*choices))


def _rendered(parameter: Any, value: Any) -> Any:
    """Airflow renders the templates among a task's arguments."""
    is_template = (
        isinstance(value, str) and not is_unknown(value) and "{{" in value and " " not in value.partition("{{")[0]
    )
    return unknown(parameter.arg, per_run=True) if is_template else value
