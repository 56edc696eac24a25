"""A parsed Python file, and what each name in it stands for."""

import ast
import bisect
import warnings
from collections import defaultdict
from collections.abc import Iterator
from importlib.util import decode_source
from pathlib import Path
from typing import TYPE_CHECKING, Any, Final, NamedTuple, TypeVar

from contrail.support.errors import ContrailError

if TYPE_CHECKING:
    from contrail.code.project import Project

Function = ast.FunctionDef | ast.AsyncFunctionDef
Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
Kind = TypeVar("Kind", bound=ast.AST)

_MOST_ALIASES: Final = 30
_MOST_ANCESTORS: Final = 50


class UnreadableFileError(ContrailError):
    def __init__(self, reason: str, line: int = 1) -> None:
        super().__init__(reason)
        self.line = line


class Definition(NamedTuple):
    module: "Module"
    node: ast.AST
    """A function, a class, a parameter or the target of an assignment."""


class Ancestry(NamedTuple):
    own: list[tuple["Module", ast.ClassDef]]
    """A class and those of its bases that the project defines, nearest first."""
    foreign: list[str]
    """The dotted names of the others."""


class Module:
    def __init__(self, path: Path, data: bytes, project: "Project") -> None:
        self.path, self.project = path, project
        self.text, self.tree = _parse(data)
        self.lines = self.text.split("\n")
        self.parents: dict[ast.AST, ast.AST] = {}
        self._scopes: dict[ast.AST, ast.AST] = {}
        self._nodes: dict[type, list[Any]] = defaultdict(list)
        self._bindings: dict[tuple[ast.AST, str], list[ast.AST]] = defaultdict(list)
        self._following = 0
        self._index()

    def nodes(self, kind: type[Kind]) -> list[Kind]:
        """In the order of the file."""
        return self._nodes[kind]

    def ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        while node in self.parents:
            node = self.parents[node]
            yield node

    def function_around(self, node: ast.AST) -> Function | None:
        """The function whose body holds a node. Decorators are outside it."""
        while node in self._scopes:
            node = self._scopes[node]
            if isinstance(node, Function):
                return node
        return None

    def bindings(self, use: ast.Name) -> tuple[list[ast.AST], int]:
        """All that bind a name in the scope that it comes from, and how many of them precede its use."""
        scope: ast.AST | None = self._scopes[use]
        is_now = True  # A function's body runs later, when the scopes around it are complete.
        while scope:
            found = self._bindings.get((scope, use.id))
            if found and (is_now or not isinstance(scope, ast.ClassDef)):
                is_ordered = is_now and not isinstance(scope, Comprehension)
                position = (use.lineno, use.col_offset)
                if count := bisect.bisect(found, position, key=self._bound_at) if is_ordered else len(found):
                    return found, count
            is_now = is_now and not isinstance(scope, Function | ast.Lambda)
            scope = self._scopes.get(scope)
        return [], 0

    def binding(self, use: ast.Name) -> ast.AST | None:
        found, count = self.bindings(use)
        return found[count - 1] if count else None

    def assigned(self, target: ast.AST) -> ast.expr | None:
        """The value of a plain assignment, or the context manager of a `with`."""
        parent = self.parents.get(target)
        if isinstance(parent, ast.Assign | ast.AnnAssign | ast.NamedExpr):
            return parent.value
        return parent.context_expr if isinstance(parent, ast.withitem) else None

    def resolve(self, node: ast.AST) -> Definition | str | None:
        """Where the project defines what an expression names, or else its dotted name as a library spells it."""
        if self._following >= _MOST_ALIASES:
            return None
        self._following += 1
        try:
            return self._resolve(node)
        finally:
            self._following -= 1

    def dotted(self, node: ast.AST) -> str:
        """Empty for anything but a library's name."""
        found = self.resolve(node)
        return found if isinstance(found, str) else ""

    def member(self, name: str, scope: ast.AST | None = None) -> Definition | str | None:
        found = self._bindings.get((scope or self.tree, name))
        if not found or self._following >= _MOST_ALIASES:
            return None
        self._following += 1
        try:
            return self._meaning(found[-1])
        finally:
            self._following -= 1

    def imported_name(self, alias: ast.alias) -> str:
        statement = self.parents[alias]
        if isinstance(statement, ast.ImportFrom):
            return "." * statement.level + ".".join(filter(None, [statement.module, alias.name]))
        return alias.name

    def ancestry(self, node: ast.AST) -> Ancestry:
        """Of a class statement, or of the class that an expression names."""
        ancestry = Ancestry([], [])
        waiting = [Definition(self, node) if isinstance(node, ast.ClassDef) else self.resolve(node)]
        while waiting and len(ancestry.own) < _MOST_ANCESTORS:
            found = waiting.pop(0)
            if isinstance(found, Definition) and isinstance(found.node, ast.ClassDef):
                ancestry.own.append((found.module, found.node))
                bases = (base.value if isinstance(base, ast.Subscript) else base for base in found.node.bases)
                waiting += map(found.module.resolve, bases)
            else:
                ancestry.foreign.append(found if isinstance(found, str) else "")
        return ancestry

    def _resolve(self, node: ast.AST) -> Definition | str | None:
        if isinstance(node, ast.Attribute):
            owner = self.resolve(node.value)
            if isinstance(owner, str):
                return self.project.definition(f"{owner}.{node.attr}", self.path)
            is_class = owner and isinstance(owner.node, ast.ClassDef)
            return owner.module.member(node.attr, owner.node) if owner and is_class else None
        if not isinstance(node, ast.Name):
            return None
        if (binding := self.binding(node)) is None:
            return self._from_star_import(node.id)
        if any(isinstance(parent, ast.ExceptHandler) for parent in self.ancestors(binding)):
            first = self.bindings(node)[0][0]  # The import that is tried first is the one that is meant.
            binding = first if isinstance(first, ast.alias) else binding
        return self._meaning(binding)

    def _meaning(self, binding: ast.AST) -> Definition | str | None:
        if isinstance(binding, ast.alias):
            name = self.imported_name(binding)
            if isinstance(self.parents[binding], ast.Import):
                return name if binding.asname else name.partition(".")[0]
            return self.project.definition(name, self.path)
        value = self.assigned(binding)
        if isinstance(value, ast.Name | ast.Attribute) and isinstance(self.parents[binding], ast.Assign):
            found = self.resolve(value)
            if isinstance(found, str) or (found and isinstance(found.node, Function | ast.ClassDef)):
                return found
        return Definition(self, binding)

    def _from_star_import(self, name: str) -> Definition | str:
        for alias in self._bindings.get((self.tree, "*"), ()):
            package = self.imported_name(alias).removesuffix("*")  # type: ignore[arg-type]
            if isinstance(found := self.project.definition(package + name, self.path), Definition):
                return found
        return name

    def _bound_at(self, binding: Any) -> tuple[int, int]:
        """An assignment takes effect at its end, so that `sql = sql + ...` reads the earlier value."""
        statement: Any = self.parents[binding]
        if isinstance(statement, ast.Tuple):
            statement = self.parents[statement]
        if isinstance(statement, ast.Assign | ast.AnnAssign | ast.AugAssign | ast.NamedExpr):
            return statement.end_lineno or 0, statement.end_col_offset or 0
        return binding.lineno, binding.col_offset

    def _index(self) -> None:
        waiting: list[tuple[ast.AST, ast.AST]] = [(self.tree, self.tree)]
        while waiting:
            node, scope = waiting.pop()
            self._nodes[type(node)].append(node)
            if name := _bound_name(node):
                self._bindings[scope, name].append(node)
            opens_scope = isinstance(node, Function | ast.Lambda | ast.ClassDef | Comprehension)
            outside = [*getattr(node, "decorator_list", ()), *getattr(node, "bases", ())] if opens_scope else ()
            for child in reversed(list(ast.iter_child_nodes(node))):
                if not isinstance(child, ast.expr_context):
                    self.parents[child] = node
                    inner = self._scopes[child] = node if opens_scope and child not in outside else scope
                    waiting.append((child, inner))
        for found in self._bindings.values():
            found.sort(key=self._bound_at)


def _bound_name(node: ast.AST) -> str | None:
    if isinstance(node, ast.Name):
        return node.id if isinstance(node.ctx, ast.Store) else None
    if isinstance(node, ast.alias):
        return node.asname or node.name.partition(".")[0]
    if isinstance(node, ast.arg):
        return node.arg
    return node.name if isinstance(node, Function | ast.ClassDef) else None


def _parse(data: bytes) -> tuple[str, ast.Module]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # such as for an invalid escape in a string
            tree = ast.parse(data)
        return decode_source(data), tree
    except SyntaxError as error:
        raise UnreadableFileError(f"it is not valid Python ({error.msg})", error.lineno or 1) from None
    except ValueError:
        raise UnreadableFileError("it is not UTF-8 text") from None
    except (RecursionError, MemoryError):
        raise UnreadableFileError("it is nested too deeply for Python's parser") from None


def last_name(node: ast.AST) -> str:
    """`c` of `a.b.c`."""
    return node.attr if isinstance(node, ast.Attribute) else node.id if isinstance(node, ast.Name) else ""
