"""Collect the user's code that a function or a class rests on, as it is written. Nothing is imported or run.

So `STARTED = datetime.now()` is the same at every parse, and `KEY = os.environ["KEY"]` holds no secret.
"""

import ast
import copy
import importlib.util
import linecache
import os
import sys
import warnings
from contextlib import suppress
from types import FunctionType
from typing import Any

from contrail.capture.fingerprint import scopes, syntax
from contrail.capture.fingerprint.scopes import Import, Reference, Scope
from contrail.privacy.user_code import is_library


class Definitions:
    def __init__(self) -> None:
        self.digests: set[str] = set()
        self._modules: dict[str, Scope | None] = {}
        self._added: set[ast.AST] = set()
        self._followed: set[tuple[ast.AST, Reference]] = set()

    def has_read(self, path: str) -> bool:
        return os.path.realpath(path) in self._modules

    def module(self, path: str, namespace: dict[str, Any] | None = None) -> Scope | None:
        """None for a library's, and for one that cannot be read. A module in a zip file needs its namespace."""
        if is_library(path):
            return None
        key = os.path.realpath(path)
        if key not in self._modules:
            linecache.checkcache(path)
            tree = parse("".join(linecache.getlines(path, namespace)))
            self._modules[key] = Scope(path, tree) if tree and tree.body else None
        return self._modules[key]

    def add_function(self, function: FunctionType) -> set[str]:
        """Return those of its free variables whose values the code does not give, as with a factory's parameters."""
        code = function.__code__
        module = self.module(code.co_filename, function.__globals__)
        unexplained = set(code.co_freevars)
        is_found = False
        for node, scope in module.definitions(code.co_firstlineno) if module else ():
            if scopes.first_line(node) == code.co_firstlineno and getattr(node, "name", "<lambda>") == code.co_name:
                is_found = True
                self._add(node, scope)
                unexplained = {name for name in unexplained if name not in scope.holder_of(name).bindings}
        if not is_found:
            self.digests.add(code.co_name if is_library(code.co_filename) else repr(code.co_names))
        return unexplained

    def add_class(self, kind: type) -> bool:
        """Return whether it is the user's own."""
        namespace = getattr(sys.modules.get(kind.__module__), "__dict__", {})
        path = namespace.get("__file__")
        module = self.module(path, namespace) if isinstance(path, str) else None
        for node, scope in module.definitions() if module else ():
            if isinstance(node, ast.ClassDef) and node.name == kind.__name__:
                self._add(node, scope)
        return module is not None

    def _add(self, node: ast.AST, scope: Scope) -> None:
        if node in self._added:
            return
        self._added.add(node)
        node = _without_task_decorator(node)
        self.digests.add(syntax.digest(node))
        for reference in scopes.references(node):
            self._follow(reference, scope)
        for inner in ast.walk(node):
            if isinstance(inner, ast.FunctionDef | ast.AsyncFunctionDef):
                self._follow_local_imports(Scope(scope.path, inner, scope), scopes.references_inside(inner))

    def _follow_local_imports(self, scope: Scope, used: set[Reference]) -> None:
        for name, statements in scope.bindings.items():
            # A module that is imported and never used is run for what it does.
            uses = [reference for reference in used if reference[0] == name] or [(name,)]
            for statement in statements:
                if isinstance(statement, Import):
                    for reference in uses:
                        self._follow_import(statement, reference, scope)

    def _follow(self, reference: Reference, inner: Scope) -> None:
        name = reference[0]
        scope = inner.holder_of(name)
        if (scope.node, reference) in self._followed:
            return
        self._followed.add((scope.node, reference))
        for statement in scope.bindings.get(name) or scope.bindings.get("*") or []:
            if isinstance(statement, Import):
                self._follow_import(statement, reference, scope)
            else:
                self._add(statement, scope)

    def _follow_import(self, statement: Import, reference: Reference, scope: Scope) -> None:
        name, *attributes = reference
        for alias in statement.names:
            if scopes.name_imported(alias) not in (name, "*"):
                continue
            if isinstance(statement, ast.Import):
                dotted = alias.name.split(".") if alias.asname else [name]
                level = 0
            else:
                dotted = [*filter(None, (statement.module or "").split(".")), name if alias.name == "*" else alias.name]
                level = statement.level
            if level:
                package = os.path.normpath(os.path.join(scope.path, *[os.pardir] * level))
                self._follow_into(package, [*dotted, *attributes])
            else:
                self._follow_into(_place_of(dotted[0]), [*dotted[1:], *attributes])

    def _follow_into(self, place: str | None, names: list[str]) -> None:
        """`place` is a package's folder, or a module's path without its suffix."""
        if place is None:
            return
        while names and _exists(os.path.join(place, names[0])):
            place = os.path.join(place, names[0])
            names = names[1:]
        package_file = os.path.join(place, "__init__.py")
        module = self.module(package_file if os.path.isfile(package_file) else f"{place}.py")
        if module and names:
            self._follow(tuple(names), module)
        elif module:
            self._add(module.node, module)


def parse(source: str) -> ast.Module | None:
    with suppress(SyntaxError, ValueError), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the import has shown them
        return ast.parse(source)
    return None


def _place_of(top_level_name: str) -> str | None:
    if top_level_name in sys.stdlib_module_names:
        return None
    try:
        spec = importlib.util.find_spec(top_level_name)
    except (ImportError, ValueError):
        return None
    if spec is None:
        return None
    place = next(iter(spec.submodule_search_locations or ()), None) or spec.origin
    return place.removesuffix(".py") if place and not is_library(place) else None


def _exists(place: str) -> bool:
    return os.path.isfile(f"{place}.py") or os.path.isdir(place)


def _without_task_decorator(node: ast.AST) -> ast.AST:
    """Retries, pools and outlets do not change what a function does."""
    if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
        return node
    plain = copy.copy(node)
    plain.decorator_list = [each for each in node.decorator_list if not _is_task_decorator(each)]
    return plain


def _is_task_decorator(decorator: ast.expr) -> bool:
    called = decorator.func if isinstance(decorator, ast.Call) else decorator
    return any("task" in reference[:2] for reference in scopes.references(called))
