"""Tell whether an expression is computed from the code's own constants, as `prefix[:3] + letter` may be."""

import ast
from collections.abc import Mapping, Sequence

from contrail.privacy.words import word_set

MAX_DEPTH = 10

_PURE = word_set(
    """
    calendar chr combinations dict enumerate format hashlib hex int itertools len list max min ord permutations product
    range reversed sorted str string tuple zip
    """
)
"""Functions and modules that give only what they were given."""
_MUTATORS = word_set("add append appendleft extend insert setdefault update")


class Constants:
    def __init__(self, nodes: Sequence[ast.AST], assigned: Mapping[str, Sequence[ast.expr]]) -> None:
        """`assigned` has each variable's values, from plain assignments and loops."""
        self._assigned = assigned
        self._changed = {name for node in nodes for name in _changed_by(node)}
        self._verdicts: dict[str, bool] = {}

    def hold(self, node: ast.expr, depth: int = MAX_DEPTH) -> bool:
        names = {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}
        return all(self._is_constant(name, depth) for name in names)

    def _is_constant(self, name: str, depth: int) -> bool:
        if name in self._changed or not depth:
            return False
        if name not in self._assigned:
            return name in _PURE
        if name not in self._verdicts:
            self._verdicts[name] = False  # for a variable that depends on itself
            self._verdicts[name] = all(self.hold(value, depth - 1) for value in self._assigned[name])
        return self._verdicts[name]


def _changed_by(node: ast.AST) -> list[str]:
    """The variables that may get a value here in any other way than those that `assigned` follows."""
    match node:
        case ast.arg(name) | ast.MatchAs(_, str(name)) | ast.ExceptHandler(_, str(name)):
            return [name]
        case ast.AugAssign(target) | ast.AnnAssign(target) | ast.NamedExpr(target) | ast.AsyncFor(target):
            return _names_in(target)
        case ast.withitem(_, ast.expr() as target):
            return _names_in(target)
        case ast.Assign(targets) if len(targets) > 1:
            return [name for target in targets for name in _names_in(target)]
        case ast.Call(ast.Attribute(owner, method)) if method in _MUTATORS:
            return _names_in(owner)
    return []


def _names_in(node: ast.expr) -> list[str]:
    return [each.id for each in ast.walk(node) if isinstance(each, ast.Name)]
