"""A parsed Python file, and what each name in it stands for."""

import ast
import bisect
import warnings
from collections import defaultdict
from collections.abc import Iterator
from importlib.util import decode_source
from pathlib import Path
from typing import Any, Final, NamedTuple, Protocol, TypeVar

from contrail.support.errors import ContrailError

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


class ProjectFiles(Protocol):
    """What a module asks of the files around it. `project.Project` answers."""

    def definition(self, dotted: str, importer: Path) -> Definition | str: ...

    def content(self, path: Path) -> bytes | None: ...

    def text_if_readable(self, path: Path) -> str | None: ...


class Module:
    def __init__(self, path: Path, data: bytes, project: ProjectFiles) -> None:
        self.path, self.project = path, project
        self.text, self.tree = _parse(data)
        self.lines = self.text.split("\n")
        self.parents: dict[ast.AST, ast.AST] = {}
        self._scopes: dict[ast.AST, ast.AST] = {}
        self._nodes: dict[type, list[Any]] = defaultdict(list)
        self._bindings: dict[tuple[ast.AST, str], list[ast.AST]] = defaultdict(list)
        self._aliases_followed = 0
        self._index()

    def nodes(self, kind: type[Kind]) -> list[Kind]:
        """In the order of the file."""
        return self._nodes[kind]

    def ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        while node in self.parents:
            node = self.parents[node]
            yield node

    def first_line_of(self, node: Any) -> str:
        """Of an expression's code."""
        if isinstance(node, ast.arg):
            return node.arg
        line: str = self.lines[node.lineno - 1]
        end = node.end_col_offset if node.end_lineno == node.lineno else None
        if line.isascii():
            return line[node.col_offset : end]
        return line.encode()[node.col_offset : end].decode(errors="ignore")  # The offsets count bytes.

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
                count = len(found)
                if is_now and not isinstance(scope, Comprehension):
                    count = bisect.bisect(found, (use.lineno, use.col_offset), key=self._bound_at)
                if count:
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
        if self._aliases_followed >= _MOST_ALIASES:
            return None
        self._aliases_followed += 1
        try:
            return self._resolve(node)
        finally:
            self._aliases_followed -= 1

    def dotted(self, node: ast.AST) -> str:
        """Empty for anything but a library's name."""
        found = self.resolve(node)
        return found if isinstance(found, str) else ""

    def member(self, name: str, scope: ast.AST | None = None) -> Definition | str | None:
        found = self._bindings.get((scope or self.tree, name))
        if not found or self._aliases_followed >= _MOST_ALIASES:
            return None
        self._aliases_followed += 1
        try:
            return self._meaning(found[-1])
        finally:
            self._aliases_followed -= 1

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
                for base in found.node.bases:
                    if isinstance(base, ast.Subscript):  # as in `Base[T]`
                        base = base.value
                    waiting.append(found.module.resolve(base))
            else:
                ancestry.foreign.append(found if isinstance(found, str) else "")
        return ancestry

    def _resolve(self, node: ast.AST) -> Definition | str | None:
        if isinstance(node, ast.Attribute):
            owner = self.resolve(node.value)
            if isinstance(owner, str):
                return self.project.definition(f"{owner}.{node.attr}", self.path)
            if owner and isinstance(owner.node, ast.ClassDef):
                return owner.module.member(node.attr, owner.node)
        if not isinstance(node, ast.Name):
            return None
        binding = self.binding(node)
        if binding is None:
            return self._from_star_import(node.id)
        if any(isinstance(parent, ast.ExceptHandler) for parent in self.ancestors(binding)):
            first = self.bindings(node)[0][0]  # The import that is tried first is the one that is meant.
            if isinstance(first, ast.alias):
                binding = first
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
            found = self.project.definition(package + name, self.path)
            if isinstance(found, Definition):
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
            name = _bound_name(node)
            if name:
                self._bindings[scope, name].append(node)
            inner_scope = scope
            evaluated_outside = []
            if isinstance(node, Function | ast.Lambda | ast.ClassDef | Comprehension):
                inner_scope = node
                evaluated_outside = [*getattr(node, "decorator_list", ()), *getattr(node, "bases", ())]
            for child in reversed(list(ast.iter_child_nodes(node))):
                if not isinstance(child, ast.expr_context):
                    self.parents[child] = node
                    self._scopes[child] = scope if child in evaluated_outside else inner_scope
                    waiting.append((child, self._scopes[child]))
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
    if isinstance(node, ast.Attribute):
        return node.attr
    if isinstance(node, ast.Name):
        return node.id
    return ""


def keyword_node(call: ast.AST, name: str) -> ast.expr | None:
    """The expression that a call gives for a keyword."""
    for keyword in getattr(call, "keywords", ()):
        if keyword.arg == name:
            node: ast.expr = keyword.value
            return node
    return None
