"""Give values to the names that a loop, an assignment or a call binds."""

import ast
from collections.abc import Callable, Mapping
from typing import Any

from contrail.code.module import Function, last_name
from contrail.code.unknowns import is_unknown, unknown, varies

Bound = Mapping[ast.AST, Any]
"""The values of loop variables and parameters, by the node that binds each."""


def bind_target(target: ast.expr, value: Any) -> dict[ast.AST, Any]:
    """The value of each name in a target such as `name, (schema, table)`."""
    if not isinstance(target, ast.Tuple | ast.List):
        return {target: value}
    if isinstance(value, list) and len(value) == len(target.elts):
        items = value
    else:
        items = [unknown(last_name(part), per_run=varies(value)) for part in target.elts]
    bound: dict[ast.AST, Any] = {}
    for part, item in zip(target.elts, items, strict=True):
        bound |= bind_target(part, item)
    return bound


def bind_parameters(
    function: Function, args: list[Any], kwargs: dict[Any, Any], value_of: Callable[[ast.AST], Any]
) -> dict[ast.AST, Any]:
    """The values that a call gives to a function's parameters. `value_of` works out their defaults."""
    positional = [*function.args.posonlyargs, *function.args.args]
    parameters = [*positional, *function.args.kwonlyargs]
    bound = _defaults(function.args, value_of)
    spread = next(filter(is_unknown, kwargs), None)
    if spread:  # `**unknown` may set any of them.
        bound = dict.fromkeys(parameters, spread)
    bound |= zip(positional, args, strict=False)
    for parameter in parameters:
        if parameter.arg in kwargs:
            bound[parameter] = kwargs[parameter.arg]
    return bound


def _defaults(signature: ast.arguments, value_of: Callable[[ast.AST], Any]) -> dict[ast.AST, Any]:
    positional = [*signature.posonlyargs, *signature.args]
    pairs = [
        *zip(reversed(positional), reversed(signature.defaults), strict=False),
        *zip(signature.kwonlyargs, signature.kw_defaults, strict=True),
    ]
    values = {parameter: value_of(default) for parameter, default in pairs if default}
    # Airflow fills a parameter such as `ds=None` from the run's context.
    return {parameter: value for parameter, value in values.items() if value is not None}
