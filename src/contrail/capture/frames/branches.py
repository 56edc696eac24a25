"""Tell whether the user's code branches on what an operation has just given it.

`if frame.price.isna().any():` may decide what is written later, though no value of `price` goes into it.
"""

import ast
import functools
from collections.abc import Iterator
from types import FrameType

from contrail.capture.frames.literals import syntax_of
from contrail.privacy.user_code import is_library

MAX_CALLERS = 12

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_ONLY_TELL = frozenset({"print", "pprint", "debug", "info", "warn", "warning", "error", "exception", "critical"})


def decides_a_branch(caller: FrameType | None) -> bool:
    """A value that a function returns is followed into its caller."""
    for _ in range(MAX_CALLERS):
        if caller is None:
            break
        use = _use_at(caller.f_code.co_filename, caller.f_lineno)
        if use != "returned":
            return use == "branch"
        caller = caller.f_back
    return False


@functools.lru_cache(maxsize=4_096)
def _use_at(file: str, line: int) -> str:
    if is_library(file):
        return "returned"
    nodes = list(_own_nodes(_function_at(syntax_of(file), line)))
    names = _names_given(nodes, line)
    if any(_holds(test, line, names) for node in nodes for test in _tests_of(node)):
        return "branch"
    returned = (node.value for node in nodes if isinstance(node, ast.Return) and node.value)
    return "returned" if any(_holds(value, line, names) for value in returned) else ""


def _function_at(module: ast.Module, line: int) -> ast.AST:
    around = [node for node in ast.walk(module) if isinstance(node, _FUNCTIONS) and _spans(node, line)]
    return around[-1] if around else module


def _own_nodes(parent: ast.AST) -> Iterator[ast.AST]:
    for node in ast.iter_child_nodes(parent):
        if not isinstance(node, _FUNCTIONS):
            yield node
            yield from _own_nodes(node)


def _spans(node: ast.stmt | ast.expr, line: int) -> bool:
    return node.lineno <= line <= (node.end_lineno or node.lineno)


def _holds(value: ast.expr, line: int, names: set[str]) -> bool:
    """Whether an expression has the operation in it, or a name that has its result."""
    parts = list(ast.walk(value))
    is_the_operation = _spans(value, line) and any(isinstance(part, ast.Call | ast.Attribute) for part in parts)
    return is_the_operation or any(isinstance(part, ast.Name) and part.id in names for part in parts)


def _names_given(nodes: list[ast.AST], line: int) -> set[str]:
    """Not those of a loop over the values. What such a loop makes is of unknown origin anyway."""
    names: set[str] = set()
    for node in nodes:
        if isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign | ast.NamedExpr) and node.value:
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            parts = [part for target in targets for part in getattr(target, "elts", [target])]
            if _holds(node.value, line, names):
                names.update(part.id for part in parts if isinstance(part, ast.Name))
    return names


def _tests_of(node: ast.AST) -> list[ast.expr]:
    if isinstance(node, ast.If):
        return [] if all(map(_only_stops_or_tells, (*node.body, *node.orelse))) else [node.test]
    if isinstance(node, ast.IfExp | ast.While):
        return [node.test]
    if isinstance(node, ast.Match):
        return [node.subject]
    return node.ifs if isinstance(node, ast.comprehension) else []


def _only_stops_or_tells(statement: ast.stmt) -> bool:
    function = getattr(getattr(statement, "value", None), "func", None) if isinstance(statement, ast.Expr) else None
    name = getattr(function, "attr", None) or getattr(function, "id", None)
    return isinstance(statement, ast.Raise | ast.Pass) or name in _ONLY_TELL
