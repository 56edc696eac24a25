"""Which names a piece of Python refers to, and which statements give those names their values."""

import ast
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property

from contrail.privacy.words import word_set

Reference = tuple[str, ...]
"""A name, with the attributes that are taken of it."""
Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
Import = ast.Import | ast.ImportFrom

_Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
_MUTATORS = word_set("add append extend insert pop remove setdefault update")


class Scope:
    """A module, or a function in it."""

    def __init__(self, path: str, node: ast.Module | Function, outer: "Scope | None" = None) -> None:
        self.path = path
        self.node = node
        self.outer = outer

    @cached_property
    def bindings(self) -> dict[str, list[ast.AST]]:
        """Without parameters and the variables of loops, whose values differ from task to task."""
        found: dict[str, list[ast.AST]] = defaultdict(list)
        for node in _statements(self.node):
            for name in _bound_by(node):
                found[name].append(node)
        return dict(found)

    @cached_property
    def _own_names(self) -> set[str]:
        return set() if isinstance(self.node, ast.Module) else _local_names(self.node)

    def holder_of(self, name: str) -> "Scope":
        """The scope in which a name is looked up."""
        scope = self
        while scope.outer and name not in scope._own_names:
            scope = scope.outer
        return scope

    def definitions(self, line: int | None = None) -> Iterator[tuple[Function | ast.ClassDef, "Scope"]]:
        """The functions and classes at any depth, or those around a line, each with the scope that it is in."""
        pending = [(child, self) for child in ast.iter_child_nodes(self.node)]
        while pending:
            node, scope = pending.pop()
            if line and isinstance(node, ast.stmt) and not first_line(node) <= line <= (node.end_lineno or line):
                continue
            if isinstance(node, Function | ast.ClassDef):
                yield node, scope
            if isinstance(node, Function):
                scope = Scope(self.path, node, scope)
            pending += [(child, scope) for child in ast.iter_child_nodes(node)]


def first_line(node: ast.stmt | ast.expr) -> int:
    return min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))


def references(root: ast.AST) -> set[Reference]:
    """Those that it takes from the scopes around it.

    >>> sorted(references(ast.parse("def f(a, b=LIMIT): return steps.run(a, b)")))
    [('LIMIT',), ('steps', 'run')]
    """
    return _references([root])


def references_inside(function: Function) -> set[Reference]:
    """Those of its body, also to its own variables."""
    return _references(function.body if isinstance(function.body, list) else [function.body])


def name_imported(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]


def _references(nodes: Iterable[ast.AST]) -> set[Reference]:
    found = set()
    pending = list(nodes)
    while pending:
        node = pending.pop()
        reference = _dotted(node)
        if reference:
            found.add(reference)
        elif isinstance(node, Function):
            own = _local_names(node)
            found.update(each for each in references_inside(node) if each[0] not in own)
            pending += [node.args, *getattr(node, "decorator_list", ())]
        elif isinstance(node, _Comprehension):
            own = {name for loop in node.generators for name in _stored_in(loop.target)}
            found.update(each for each in _references(ast.iter_child_nodes(node)) if each[0] not in own)
        else:
            pending.extend(ast.iter_child_nodes(node))
    return found


def _dotted(node: ast.AST) -> Reference | None:
    attributes = []
    while isinstance(node, ast.Attribute):
        attributes.append(node.attr)
        node = node.value
    if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
        return (node.id, *reversed(attributes))
    return None


def _local_names(function: Function) -> set[str]:
    names = {node.arg for node in ast.walk(function.args) if isinstance(node, ast.arg)}
    shared = set()
    for node in _statements(function):
        match node:
            case ast.Global(declared) | ast.Nonlocal(declared):
                shared.update(declared)
            case ast.For(target) | ast.AsyncFor(target):
                names.update(_stored_in(target))
            case ast.ExceptHandler(_, str(name)):
                names.add(name)
            case _:
                names.update(_defined_by(node))
    return names - shared


def _statements(scope: ast.AST) -> Iterator[ast.AST]:
    """Also those inside `if`, `with` and the like, with the items of a `with`."""
    pending = list(ast.iter_child_nodes(scope))
    while pending:
        node = pending.pop()
        if isinstance(node, ast.stmt | ast.withitem | ast.ExceptHandler | ast.match_case):
            yield node
            if not isinstance(node, Function | ast.ClassDef):
                pending.extend(ast.iter_child_nodes(node))


def _defined_by(node: ast.AST) -> list[str]:
    match node:
        case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
            return [name]
        case ast.Import(names) | ast.ImportFrom(_, names):
            return [name_imported(alias) for alias in names]
        case ast.Assign(targets):
            return [name for target in targets for name in _stored_in(target)]
        case ast.AugAssign(target) | ast.AnnAssign(target) | ast.withitem(_, ast.expr() as target):
            return _stored_in(target)
    return []


def _bound_by(node: ast.AST) -> list[str]:
    """The names that a statement defines, or whose value it changes in place."""
    match node:
        case ast.Assign([ast.Subscript(owner) | ast.Attribute(owner)]):
            return _root_of(owner)
        case ast.Expr(ast.Call(ast.Attribute(owner, method))) if method in _MUTATORS:
            return _root_of(owner)
    return _defined_by(node)


def _root_of(node: ast.expr) -> list[str]:
    while isinstance(node, ast.Subscript | ast.Attribute):
        node = node.value
    return [node.id] if isinstance(node, ast.Name) else []


def _stored_in(target: ast.expr) -> list[str]:
    return [node.id for node in ast.walk(target) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)]
