"""The tasks that a Python file defines, with their arguments."""

import ast
import functools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any, Final

from contrail.code import checkout, unknowns
from contrail.code.call_paths import MAX_CALL_PATHS, CallPath, CallPaths, expansions
from contrail.code.module import Ancestry, Definition, Function, Module, keyword_node, last_name
from contrail.code.roles import callable_of, functions, operator_class, task_decorator
from contrail.code.values import Evaluator

_DAG_ARGUMENTS: Final = ("dag_id", "default_args", "params", "template_searchpath", "user_defined_macros")


@dataclass(slots=True, eq=False)
class Task:
    module: Module
    node: ast.Call | Function
    kinds: set[str]
    """Airflow's operator class that it is or derives from, or its decorator, as in `@task.bash`."""
    ancestry: Ancestry
    evaluator: Evaluator
    arguments: dict[Any, Any]
    """With the DAG's `default_args`. An unknown key stands for arguments that cannot be seen."""
    dag: dict[Any, Any]
    function: Definition | None

    @property
    def task_id(self) -> str:
        named = self.arguments.get("task_id")
        return named if isinstance(named, str) else getattr(self.node, "name", "")

    @property
    def label(self) -> str:
        return f"Task {unknowns.shown(self.task_id)!r}" if self.task_id else "This task"

    @property
    def is_empty(self) -> bool:
        return not self.kinds.isdisjoint({"EmptyOperator", "DummyOperator"})

    @property
    def connections(self) -> list[Any]:
        return [value for key, value in self.arguments.items() if str(key).endswith("conn_id")]

    @property
    def has_inlets_or_outlets(self) -> bool:
        return bool(self.arguments.get("inlets") or self.arguments.get("outlets"))

    @property
    def has_unseen_arguments(self) -> bool:
        return any(unknowns.is_unknown(key) for key in self.arguments)

    @property
    def is_opted_out(self) -> bool:
        for owner in (self.arguments, self.dag):
            params = owner.get("params")
            if isinstance(params, dict) and "openlineage_disabled" in params:
                return str(params["openlineage_disabled"]).lower() in ("true", "1")
        return False

    def with_default_params(self) -> "Task":
        """As in a scheduled run, where the DAG's `params` are as constant as the task's own."""
        of_dag = self.dag.get("params")
        own = self.arguments.get("params") or {}
        if not isinstance(of_dag, dict) or not isinstance(own, dict):
            return self
        return replace(self, arguments=self.arguments | {"params": of_dag | own}, dag=self.dag | {"params": {}})

    def argument_node(self, name: str) -> ast.AST:
        return keyword_node(self.node, name) or self.node

    def template(self, name: str) -> tuple[Path, str] | None:
        """A template file, from the DAG's folder or its `template_searchpath`."""
        return checkout.template(self.module, self.dag.get("template_searchpath"), name)


def find_tasks(module: Module, call_paths: CallPaths) -> Iterator[Task]:
    for call in module.nodes(ast.Call):
        yield from _operator_tasks(module, call, call_paths)
    for function in functions(module):
        yield from _decorated_tasks(module, function, call_paths)


def _operator_tasks(module: Module, call: ast.Call, call_paths: CallPaths) -> Iterator[Task]:
    named = operator_class(module, call)
    if named is None:
        return
    ancestry = module.ancestry(named)
    kinds = {name.rpartition(".")[2] for name in ancestry.foreign if _is_airflows(name)}
    function = callable_of(module, call)
    for call_path in call_paths.of(call):
        evaluator = Evaluator(module, call_path.bound)
        dag = _dag_arguments(module, call, call_path)
        given = _defaults(module, call, dag, evaluator) | evaluator.keywords(call)
        for mapped in islice(expansions(_mapped(module, call, evaluator)), MAX_CALL_PATHS):
            yield Task(module, call, kinds, ancestry, evaluator, given | mapped, dag, function)


def _decorated_tasks(module: Module, function: Function, call_paths: CallPaths) -> Iterator[Task]:
    found = task_decorator(module, function)
    if found is None:
        return
    flavour, decorator = found
    for call_path in call_paths.of(function):
        evaluator = Evaluator(module, call_path.bound)
        dag = _dag_arguments(module, function, call_path)
        given = _defaults(module, function, dag, evaluator)
        if isinstance(decorator, ast.Call):
            given |= evaluator.keywords(decorator)
        kinds = {f"@task.{flavour}"}
        yield Task(module, function, kinds, Ancestry([], []), evaluator, given, dag, Definition(module, function))


def _is_airflows(dotted: str) -> bool:
    """A bare name has come from a star import."""
    return "." not in dotted or dotted.startswith(("airflow.", "astronomer."))


def _mapped(module: Module, call: ast.Call, evaluator: Evaluator) -> dict[Any, Any]:
    method = module.parents[call]
    outer = module.parents.get(method)
    if not isinstance(outer, ast.Call) or last_name(method) not in ("expand", "expand_kwargs"):
        return {}
    return evaluator.keywords(outer) | {evaluator.unknown(each, per_run=False): None for each in outer.args}


def _defaults(module: Module, node: ast.AST, dag: dict[Any, Any], evaluator: Evaluator) -> dict[Any, Any]:
    """The `default_args` of the DAG, of the task groups and of the task itself."""
    given = [dag.get("default_args")]
    for call in [*reversed(_enclosing_calls(module, node)), node]:  # The innermost wins.
        argument = keyword_node(call, "default_args")
        if argument:
            given.append(evaluator.value(argument))
    defaults: dict[Any, Any] = {}
    for each in given:
        if isinstance(each, dict):
            defaults |= each
    return {key: value for key, value in defaults.items() if not unknowns.is_unknown(key)}


def _enclosing_calls(module: Module, node: ast.AST) -> list[ast.Call]:
    """The calls in the `with` statements and decorators around a node, from the inside out."""
    around = []
    for parent in module.ancestors(node):
        if isinstance(parent, ast.With):
            around += [item.context_expr for item in parent.items]
        around += getattr(parent, "decorator_list", ())
    return [each for each in around if isinstance(each, ast.Call)]


def _dag_arguments(module: Module, node: ast.AST, call_path: CallPath) -> dict[Any, Any]:
    for parent in module.ancestors(node):
        if isinstance(parent, Function) and "dag" in map(last_name, parent.decorator_list):
            return {"dag_id": parent.name}
    call = _dag_of(module, node)
    if not isinstance(call, ast.Call):
        return {}
    evaluator = Evaluator(module, call_path.bound)
    arguments = {"dag_id": getattr(module.parents[call], "name", None)}  # `@dag()` takes its function's name.
    if call.args:
        arguments["dag_id"] = evaluator.value(call.args[0])
    for keyword in call.keywords:
        if keyword.arg in _DAG_ARGUMENTS:
            arguments[keyword.arg] = evaluator.value(keyword.value)
    return arguments


def _dag_of(module: Module, task: ast.AST) -> ast.AST | None:
    """The DAG that a task names, or else stands in, or else the file's only one."""
    dags = _dags(module)
    named = keyword_node(task, "dag")
    binding = module.binding(named) if isinstance(named, ast.Name) else None
    if binding and module.assigned(binding) in dags:
        return module.assigned(binding)
    for call in _enclosing_calls(module, task):
        if call in dags:
            return call
    return next(iter(dags)) if len(dags) == 1 else None


@functools.lru_cache(maxsize=64)
def _dags(module: Module) -> set[ast.AST]:
    calls = module.nodes(ast.Call)
    return {call for call in calls if module.dotted(call.func).rpartition(".")[2] in ("DAG", "dag")}
