"""How a file uses its names: what its functions return, what it changes in place, and what only some branches set."""

import ast
import functools
from typing import Final

from contrail.code.module import Function, Module

_CHANGING_METHODS: Final = frozenset({"append", "extend", "insert", "setdefault", "update"})


def returned(module: Module, function: Function) -> list[ast.expr]:
    return _returns(module).get(function, [])


@functools.lru_cache(maxsize=64)
def _returns(module: Module) -> dict[Function | None, list[ast.expr]]:
    found: dict[Function | None, list[ast.expr]] = {}
    for statement in module.nodes(ast.Return):
        if statement.value:
            found.setdefault(module.function_around(statement), []).append(statement.value)
    return found


@functools.lru_cache(maxsize=64)
def changed_in_place(module: Module) -> set[ast.AST | None]:
    """The bindings of the lists and mappings that get further items."""
    owners = [node.value for node in module.nodes(ast.Subscript) if isinstance(node.ctx, ast.Store)]
    owners += [node.value for node in module.nodes(ast.Attribute) if node.attr in _CHANGING_METHODS]
    bindings = set()
    for owner in owners:
        while isinstance(owner, ast.Subscript):
            owner = owner.value
        if isinstance(owner, ast.Name):
            bindings.add(module.binding(owner))
    return bindings


@functools.lru_cache(maxsize=64)
def assigned_attributes(module: Module) -> set[str]:
    return {node.attr for node in module.nodes(ast.Attribute) if isinstance(node.ctx, ast.Store)}


def is_conditional(module: Module, binding: ast.AST, use: ast.AST) -> bool:
    """Whether a branch that the use is outside of decides on a binding. One that only adds to a value is taken."""
    if isinstance(binding, ast.alias) or isinstance(module.parents[binding], ast.AugAssign):
        return False
    around_use = {use, *module.ancestors(use)}
    child = binding
    for parent in module.ancestors(binding):
        if isinstance(parent, ast.If) and child in parent.orelse:
            return around_use.isdisjoint(parent.orelse)
        if isinstance(parent, ast.If | ast.ExceptHandler | ast.match_case):
            return around_use.isdisjoint(parent.body)
        child = parent
    return False
