"""Find the places where the user's code builds a file's name from data, as in `f"report_{row['name']}.csv"`.

A variable holds data if it is assigned from a reader's result, or from another such variable of the same file.
"""

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

_READER = (
    r"read_(?!text|bytes)\w+|scan_\w+|fetch\w*|get_(?:records|first|pandas_df|df)|execute|DictReader|reader|readlines?"
    r"|json|loads?|groupby|group_by|partition_by|iterrows|itertuples|iter_rows|unique|to_pylist|xcom_pull|open"
)
_CALLS_A_READER = re.compile(rf"\b(?:{_READER})\(")
_LISTS_FILES = re.compile(r"listdir|scandir|iterdir|r?i?glob|walk|ls|list_\w+|namelist|mkdtemp|TemporaryDirectory")
_PLACEHOLDER = re.compile(r"%[-\d.]*[sd]|\{[^{}]*\}")
_EXTENSION = re.compile(r"(?:\.[a-z][a-z0-9]{0,7})+$")
_MAX_ROUNDS = 6


class Hole(NamedTuple):
    key: str
    holds_data: bool


Piece = str | Hole


class Template(NamedTuple):
    pattern: re.Pattern[str]
    """Has a group for each of `keys`."""
    keys: list[str]
    is_specific: bool
    """Whether it spells out more than a suffix."""


def templates_in(source: str) -> list[Template]:
    if not _CALLS_A_READER.search(source):
        return []
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError, RecursionError):
        return []
    data = _variables_with_data(nodes)
    found = []
    for node in nodes:
        if isinstance(node, ast.JoinedStr | ast.BinOp | ast.Call) and (template := _template(_pieces(node, data))):
            found.append(template)
    return found


def _variables_with_data(nodes: list[ast.AST]) -> set[str]:
    functions = {node.name: node for node in nodes if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)}
    bindings = [binding for node in nodes for binding in _bindings(node, functions)]
    data: set[str] = set()
    for _ in range(_MAX_ROUNDS):
        more = {name for name, value in bindings if name not in data and _holds_data(value, data)}
        if not more:
            break
        data |= more
    return data


def _bindings(
    node: ast.AST, functions: dict[str, ast.FunctionDef | ast.AsyncFunctionDef]
) -> Iterator[tuple[str, ast.expr]]:
    """Each name that a node binds, with its value. A function's name stands for its result."""
    match node:
        case ast.Assign(targets, value):
            yield from ((name, value) for target in targets for name in _names(target))
        case ast.For(target, value) | ast.comprehension(target, value) | ast.NamedExpr(target, value):
            yield from ((name, value) for name in _names(target))
        case ast.AnnAssign(target, _, ast.expr() as value) | ast.withitem(value, ast.expr() as target):
            yield from ((name, value) for name in _names(target))
        case ast.FunctionDef(name):
            returns = (inner.value for inner in ast.walk(node) if isinstance(inner, ast.Return | ast.Yield))
            yield from ((name, value) for value in returns if value)
        case ast.Call(function, arguments, keywords):
            called = _last_name(function)
            if called in functions:
                yield from zip((parameter.arg for parameter in functions[called].args.args), arguments, strict=False)
            if called in functions or called == "expand":
                yield from ((keyword.arg, keyword.value) for keyword in keywords if keyword.arg)


def _names(target: ast.expr) -> list[str]:
    return [node.id for node in ast.walk(target) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)]


def _holds_data(value: ast.expr, data: set[str]) -> bool:
    nodes = list(ast.walk(value))
    called = [_last_name(node.func) for node in nodes if isinstance(node, ast.Call)]
    if any(map(_LISTS_FILES.fullmatch, called)):
        return False
    if any(re.fullmatch(_READER, name) for name in called):
        return True
    return any(isinstance(node, ast.Name) and node.id in data for node in nodes)


def _last_name(node: ast.expr) -> str:
    match node:
        case ast.Name(name) | ast.Attribute(_, name) | ast.Subscript(_, ast.Constant(str(name))):
            return name
        case ast.Subscript(inner):
            return _last_name(inner)
    return ""


def _key(node: ast.expr) -> str:
    """`name` for each of `row.name`, `str(row["name"])` and `name.lower()`."""
    match node:
        case ast.Call(ast.Attribute(_, "get"), [ast.Constant(str(name)), *_]):
            return name
        case ast.Call(ast.Attribute(inner)) | ast.Call(_, [inner, *_]):
            return _key(inner)
    return _last_name(node) or "value"


def _pieces(node: ast.expr, data: set[str]) -> list[Piece]:
    match node:
        case ast.Constant(str(text)):
            return [text]
        case ast.JoinedStr(values):
            return [piece for value in values for piece in _pieces(value, data)]
        case ast.FormattedValue(value):
            return _pieces(value, data)
        case ast.BinOp(left, ast.Add(), right):
            return [*_pieces(left, data), *_pieces(right, data)]
        case ast.BinOp(left, ast.Div(), right):
            return [*_pieces(left, data), "/", *_pieces(right, data)]
        case ast.BinOp(ast.Constant(str(text)), ast.Mod(), ast.Tuple(values)):
            return _filled(text, values, data)
        case ast.BinOp(ast.Constant(str(text)), ast.Mod(), value):
            return _filled(text, [value], data)
        case ast.Call(ast.Attribute(ast.Constant(str(text)), "format"), values, keywords):
            return _filled(text, [*values, *(keyword.value for keyword in keywords)], data)
        case ast.Call(ast.Attribute(ast.Attribute(_, "path"), "join") | ast.Name("Path"), values):
            return [piece for value in values for piece in ("/", *_pieces(value, data))][1:]
    return [Hole(_key(node), _holds_data(node, data))]


def _filled(text: str, values: list[ast.expr], data: set[str]) -> list[Piece]:
    first, *others = _PLACEHOLDER.split(text)
    pieces: list[Piece] = [first]
    for value, following in zip(values, others, strict=False):
        pieces += [*_pieces(value, data), following]
    return pieces


def _template(pieces: list[Piece]) -> Template | None:
    keys = [piece.key for piece in pieces if isinstance(piece, Hole) and piece.holds_data]
    written = "".join(piece for piece in pieces if isinstance(piece, str))
    has_extension = bool(_EXTENSION.search(written))
    is_specific = bool(re.search(r"[^\W_]{2}", _EXTENSION.sub("", written)))
    if not keys or "\n" in written or not (has_extension or (is_specific and "/" in written)):
        return None
    pattern = ""
    for piece in pieces:
        if isinstance(piece, Hole):
            pattern += "([^/]+?)" if piece.holds_data else "[^/]*?"
        else:
            # A bucket is no part of an object's name.
            pattern += re.escape(re.sub(r"^\w+://[^/]*/?|^(?:\.+/)+", "", piece))
    pattern = pattern.removeprefix("[^/]*?/").strip("/")
    return Template(re.compile(rf"(?<![^/]){pattern}(?![^/])"), keys, is_specific)
