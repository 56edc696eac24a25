"""Tell the code that builds a DAG from the code that a task runs."""

import ast
import functools
from typing import Final

from contrail.code.module import Definition, Function, Module, keyword_node, last_name

OPERATOR_ENDINGS: Final = ("Operator", "Sensor", "OperatorAsync", "GenericTransfer")
_BUILDERS: Final = ("dag", "task_group")


def operator_class(module: Module, call: ast.Call) -> ast.expr | None:
    """The class in `Operator(...)` or `Operator.partial(...)`."""
    named = call.func
    if isinstance(named, ast.Attribute) and named.attr == "partial" and module.dotted(named) != "functools.partial":
        named = named.value
    found = module.resolve(named)
    if isinstance(found, str):
        name = found.rpartition(".")[2]
    elif found and isinstance(found.node, ast.ClassDef):
        name = found.node.name
    else:
        return None
    has_task_id = keyword_node(call, "task_id") is not None
    if name.endswith(OPERATOR_ENDINGS) or (has_task_id and name[:1].isupper()):
        return named
    return None


def task_decorator(module: Module, function: Function) -> tuple[str, ast.expr] | None:
    """The flavour, such as `bash` of `@task.bash`, and the decorator. A plain `@task` is `python`."""
    for decorator in function.decorator_list:
        named = _without_call(decorator)
        parts = module.dotted(named).split(".")
        if parts == [""]:  # not a library's name, so go by how it is spelled
            parts = [last_name(getattr(named, "value", named)), last_name(named)]
        if len(parts) > 2 and parts[0] != "airflow":  # another library's, such as Celery's
            continue
        if parts[-1] in ("task", "asset"):
            return "python", decorator
        if parts[-2:-1] == ["task"] and parts[-1] not in ("run_if", "skip_if"):
            return parts[-1], decorator
    return None


def is_task_function(module: Module, function: Function) -> bool:
    return task_decorator(module, function) is not None


def callable_of(module: Module, call: ast.Call) -> Definition | None:
    """The function that is an operator's `python_callable`."""
    named = keyword_node(call, "python_callable")
    return function_named(module, named) if named else None


def function_named(module: Module, node: ast.AST) -> Definition | None:
    """The project's own function that an expression names."""
    found = module.resolve(node)
    if isinstance(found, Definition) and isinstance(found.node, Function):
        return found
    return None


def runs_in_a_task(module: Module, node: ast.AST) -> bool:
    function = module.function_around(node)
    return function is not None and function not in _dag_builders(module)


@functools.lru_cache(maxsize=64)
def _dag_builders(module: Module) -> set[Function | None]:
    builders = {module.function_around(call) for call in module.nodes(ast.Call) if operator_class(module, call)}
    for function in functions(module):
        names = (last_name(_without_call(each)) for each in function.decorator_list)
        if any(name in _BUILDERS for name in names):
            builders.add(function)
        if is_task_function(module, function):
            builders.add(module.function_around(function))
    return {function for function in builders if function and not is_task_function(module, function)}


def _without_call(decorator: ast.expr) -> ast.expr:
    return decorator.func if isinstance(decorator, ast.Call) else decorator


def functions(module: Module) -> list[Function]:
    return [*module.nodes(ast.FunctionDef), *module.nodes(ast.AsyncFunctionDef)]
