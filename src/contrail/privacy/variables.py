"""Tell which expressions of one Python file hold data: a reader's result, and whatever is assigned from one."""

import ast
import re
from typing import NamedTuple

MAX_DEPTH = 30

_READER = re.compile(
    r"read_(?!text|bytes)\w+|scan_\w+|fetch\w*|get_(?:records|first|pandas_df|df)|execute|DictReader|reader|readlines?"
    r"|json|loads?|groupby|group_by|partition_by|iterrows|itertuples|iter_rows|unique|to_pylist|xcom_pull|open"
)
CALLS_A_READER = re.compile(rf"\b(?:{_READER.pattern})\(")
_GIVES_PATHS = re.compile(r"listdir|scandir|iterdir|r?i?glob|walk|ls|list_\w+|namelist|mkdtemp|\w*Temporary\w+")

Function = ast.FunctionDef | ast.AsyncFunctionDef
Scope = tuple[ast.AST, ...]
"""The functions and comprehensions around a node."""

_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


class _Binding(NamedTuple):
    line: int
    """0 for a parameter and a function's result, all of whose values count."""
    value: ast.expr


class Variables:
    def __init__(self, tree: ast.Module) -> None:
        self._functions = {node.name: node for node in ast.walk(tree) if isinstance(node, Function)}
        self._scopes: dict[ast.AST, Scope] = {tree: (tree,)}
        self._bindings: dict[tuple[ast.AST, str], list[_Binding]] = {}
        self._verdicts: dict[ast.expr, bool] = {}
        for node in ast.walk(tree):  # which comes to a node before its children
            scope = self._scopes[node]
            inner = (*scope, node) if isinstance(node, _SCOPES) else scope
            self._scopes.update(dict.fromkeys(ast.iter_child_nodes(node), inner))
            self._bind(node, scope)

    def holds_data(self, value: ast.expr, depth: int = 0) -> bool:
        if value not in self._verdicts and depth < MAX_DEPTH:
            self._verdicts[value] = False  # for a value that is made of itself
            self._verdicts[value] = self._judge(value, depth)
        return self._verdicts.get(value, False)

    def _judge(self, value: ast.expr, depth: int) -> bool:
        nodes = list(ast.walk(value))
        called = [last_name(node.func) for node in nodes if isinstance(node, ast.Call)]
        if any(map(_GIVES_PATHS.fullmatch, called)):
            return False
        if any(map(_READER.fullmatch, called)):
            return True
        names = (node for node in nodes if isinstance(node, ast.Name))
        return any(self.holds_data(each, depth + 1) for name in names for each in self._values_of(name))

    def _values_of(self, name: ast.Name) -> list[ast.expr]:
        """The one that was assigned last above it, or else all."""
        for scope in reversed(self._scopes[name]):
            if bindings := self._bindings.get((scope, name.id)):
                above = [binding for binding in bindings if 0 < binding.line <= name.lineno]
                above = [binding for binding in above if name not in ast.walk(binding.value)]
                if above:
                    return [max(above, key=lambda binding: binding.line).value]
                return [binding.value for binding in bindings]
        return []

    def _bind(self, node: ast.AST, scope: Scope) -> None:
        match node:
            case ast.Assign(targets, value):
                for target in targets:
                    self._assign(scope[-1], target, value)
            case ast.For(target, value) | ast.comprehension(target, value) | ast.NamedExpr(target, value):
                self._assign(scope[-1], target, value)
            case ast.AnnAssign(target, _, ast.expr() as value) | ast.withitem(value, ast.expr() as target):
                self._assign(scope[-1], target, value)
            case ast.Return(ast.expr() as value) | ast.Yield(ast.expr() as value) if isinstance(scope[-1], Function):
                self._add(scope[-2], scope[-1].name, _Binding(0, value))
            case ast.Call():
                self._pass_arguments(node)

    def _assign(self, scope: ast.AST, target: ast.expr, value: ast.expr) -> None:
        for node in ast.walk(target):
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                self._add(scope, node.id, _Binding(node.lineno, value))

    def _pass_arguments(self, call: ast.Call) -> None:
        called = call.func
        if isinstance(called, ast.Attribute) and called.attr == "expand":  # a mapped task
            called = called.value
        function = self._functions.get(last_name(called))
        if function is None:
            return
        parameters = [parameter.arg for parameter in function.args.args if parameter.arg != "self"]
        by_name = [(keyword.arg, keyword.value) for keyword in call.keywords if keyword.arg]
        for name, value in (*zip(parameters, call.args, strict=False), *by_name):
            self._add(function, name, _Binding(0, value))

    def _add(self, scope: ast.AST, name: str, binding: _Binding) -> None:
        self._bindings.setdefault((scope, name), []).append(binding)


def last_name(node: ast.expr) -> str:
    match node:
        case ast.Name(name) | ast.Attribute(_, name) | ast.Subscript(_, ast.Constant(str(name))):
            return name
        case ast.Subscript(inner):
            return last_name(inner)
    return ""
