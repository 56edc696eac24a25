"""The tasks that a Python file defines, with their arguments."""

import ast
import functools
import os
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, Final

from contrail.code import unknowns
from contrail.code.call_paths import MAX_CALL_PATHS, CallPath, CallPaths, expansions
from contrail.code.module import Ancestry, Definition, Function, Module, last_name
from contrail.code.roles import callable_of, functions, operator_class, task_decorator
from contrail.code.values import Evaluator

_LEVELS_UP: Final = 4


@dataclass(slots=True, eq=False)
class Task:
    module: Module
    node: ast.Call | Function
    kinds: set[str]
    """Airflow's operator class that it is or derives from, or its decorator, as in `@task.bash`."""
    ancestry: Ancestry
    evaluator: Evaluator
    arguments: dict[Any, Any]
    """With the DAG's `default_args`. A key that is a hole stands for arguments that cannot be seen."""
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
            if isinstance(params := owner.get("params"), dict) and "openlineage_disabled" in params:
                return str(params["openlineage_disabled"]).lower() in ("true", "1")
        return False

    @property
    def nearby_folders(self) -> list[Path]:
        """The DAG's folder, and a few above it."""
        return list(self.module.path.parents)[:_LEVELS_UP]

    def argument_node(self, name: str) -> ast.AST:
        keywords = self.node.keywords if isinstance(self.node, ast.Call) else []
        return next((keyword.value for keyword in keywords if keyword.arg == name), self.node)

    def template(self, name: str) -> tuple[Path, str] | None:
        """A template file, from the DAG's folder or its `template_searchpath`."""
        given = self.dag.get("template_searchpath") or []
        nearby = self.nearby_folders
        folders = [nearby[0]]
        for entry in unknowns.texts(given):
            # The deployed path, such as /opt/airflow/include/sql, ends as the one in the checkout does.
            parts = Path(unknowns.UNKNOWN_PART.split(entry)[-1].lstrip("/")).parts
            folders += [nearby[0] / entry, *(up.joinpath(*parts[cut:]) for cut in range(len(parts)) for up in nearby)]
        for folder in dict.fromkeys([*folders, *nearby]):
            path = Path(os.path.normpath(folder / name.lstrip("/")))
            if (text := self.module.project.text_if_readable(path)) is not None:
                return path, text
        return None


def find_tasks(module: Module, call_paths: CallPaths) -> Iterator[Task]:
    for call in module.nodes(ast.Call):
        if named := operator_class(module, call):
            ancestry = module.ancestry(named)
            kinds = {name.rpartition(".")[2] for name in ancestry.foreign if _is_airflows(name)}
            for call_path in call_paths.of(call):
                evaluator, function = Evaluator(module, call_path.bound), callable_of(module, call)
                dag = _dag_arguments(module, call, call_path)
                given = _defaults(module, call, dag, evaluator) | evaluator.keywords(call)
                for mapped in islice(expansions(_mapped(module, call, evaluator)), MAX_CALL_PATHS):
                    yield Task(module, call, kinds, ancestry, evaluator, given | mapped, dag, function)
    for definition in functions(module):
        if found := task_decorator(module, definition):
            flavour, decorator = found
            for call_path in call_paths.of(definition):
                evaluator, dag = Evaluator(module, call_path.bound), _dag_arguments(module, definition, call_path)
                given = _defaults(module, definition, dag, evaluator)
                given |= evaluator.keywords(decorator) if isinstance(decorator, ast.Call) else {}
                kinds, function = {f"@task.{flavour}"}, Definition(module, definition)
                yield Task(module, definition, kinds, Ancestry([], []), evaluator, given, dag, function)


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
    calls = [*reversed(list(_enclosing_calls(module, node))), *([node] if isinstance(node, ast.Call) else [])]
    given += [evaluator.value(each.value) for call in calls for each in call.keywords if each.arg == "default_args"]
    return {
        key: value
        for each in given
        if isinstance(each, dict)
        for key, value in each.items()
        if not unknowns.is_unknown(key)
    }


def _enclosing_calls(module: Module, node: ast.AST) -> Iterator[ast.Call]:
    for parent in module.ancestors(node):
        around = [item.context_expr for item in parent.items] if isinstance(parent, ast.With) else []
        yield from (each for each in (*around, *getattr(parent, "decorator_list", ())) if isinstance(each, ast.Call))


def _dag_arguments(module: Module, node: ast.AST, call_path: CallPath) -> dict[Any, Any]:
    for parent in module.ancestors(node):
        if isinstance(parent, Function) and "dag" in map(last_name, parent.decorator_list):
            return {"dag_id": parent.name}
    dags = _dags(module)
    named = next((each.value for each in getattr(node, "keywords", ()) if each.arg == "dag"), None)
    binding = module.binding(named) if isinstance(named, ast.Name) else None
    candidates = [binding and module.assigned(binding), *_enclosing_calls(module, node)]
    call = next((each for each in candidates if each in dags), next(iter(dags)) if len(dags) == 1 else None)
    if not isinstance(call, ast.Call):
        return {}
    evaluator = Evaluator(module, call_path.bound)
    wanted = ("dag_id", "default_args", "params", "template_searchpath", "user_defined_macros")
    name = evaluator.value(call.args[0]) if call.args else getattr(module.parents[call], "name", None)
    return {"dag_id": name} | {each.arg: evaluator.value(each.value) for each in call.keywords if each.arg in wanted}


@functools.lru_cache(maxsize=64)
def _dags(module: Module) -> set[ast.AST]:
    calls = module.nodes(ast.Call)
    return {call for call in calls if module.dotted(call.func).rpartition(".")[2] in ("DAG", "dag")}
