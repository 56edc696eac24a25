"""Find the places where the user's code builds a file's name from data, as in `f"report_{row['name']}.csv"`."""

import ast
import re
from typing import NamedTuple

from contrail.privacy.variables import CALLS_A_READER, Variables, last_name

_PLACEHOLDER = re.compile(r"%[-\d.]*[sd]|\{[^{}]*\}")
_EXTENSION = re.compile(r"(?:\.[a-z][a-z0-9]{0,7})+$")


class Hole(NamedTuple):
    key: str
    value: ast.expr


Piece = str | Hole


class Template(NamedTuple):
    pattern: re.Pattern[str]
    """Has a group for each of `keys`."""
    keys: list[str]
    is_specific: bool
    """Whether it spells out more than a suffix."""


def templates_in(source: str) -> list[Template]:
    if not CALLS_A_READER.search(source):
        return []
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError, RecursionError):
        return []
    variables = Variables(tree)
    found = []
    for node in ast.walk(tree):
        if not isinstance(node, ast.JoinedStr | ast.BinOp | ast.Call):
            continue
        if template := _template(_pieces(node), variables):
            found.append(template)
    return found


def _key(node: ast.expr) -> str:
    """`name` for each of `row.name`, `str(row["name"])` and `name.lower()`."""
    match node:
        case ast.Call(ast.Attribute(_, "get"), [ast.Constant(str(name)), *_]):
            return name
        case ast.Call(ast.Attribute(inner)) | ast.Call(_, [inner, *_]):
            return _key(inner)
    return last_name(node) or "value"


def _pieces(node: ast.expr) -> list[Piece]:
    match node:
        case ast.Constant(str(text)):
            return [text]
        case ast.JoinedStr(values):
            return [piece for value in values for piece in _pieces(value)]
        case ast.FormattedValue(value):
            return _pieces(value)
        case ast.BinOp(left, ast.Add(), right):
            return [*_pieces(left), *_pieces(right)]
        case ast.BinOp(left, ast.Div(), right):
            return [*_pieces(left), "/", *_pieces(right)]
        case ast.BinOp(ast.Constant(str(text)), ast.Mod(), ast.Tuple(values)):
            return _filled(text, values)
        case ast.BinOp(ast.Constant(str(text)), ast.Mod(), value):
            return _filled(text, [value])
        case ast.Call(ast.Attribute(ast.Constant(str(text)), "format"), values, keywords):
            return _filled(text, [*values, *(keyword.value for keyword in keywords)])
        case ast.Call(ast.Attribute(ast.Attribute(_, "path"), "join") | ast.Name("Path"), values):
            return [piece for value in values for piece in ("/", *_pieces(value))][1:]
    return [Hole(_key(node), node)]


def _filled(text: str, values: list[ast.expr]) -> list[Piece]:
    first, *others = _PLACEHOLDER.split(text)
    pieces: list[Piece] = [first]
    for value, following in zip(values, others, strict=False):
        pieces += [*_pieces(value), following]
    return pieces


def _template(pieces: list[Piece], variables: Variables) -> Template | None:
    written = "".join(piece for piece in pieces if isinstance(piece, str))
    has_extension = bool(_EXTENSION.search(written))
    is_specific = bool(re.search(r"[^\W_]{2}", _EXTENSION.sub("", written)))
    if "\n" in written or not (has_extension or (is_specific and "/" in written)):
        return None
    with_data = [piece for piece in pieces if isinstance(piece, Hole) and variables.holds_data(piece.value)]
    if not with_data:
        return None
    pattern = ""
    for piece in pieces:
        if isinstance(piece, Hole):
            pattern += "([^/]+?)" if piece in with_data else "[^/]*?"
        else:
            # A bucket is no part of an object's name.
            pattern += re.escape(re.sub(r"^\w+://[^/]*/?|^(?:\.+/)+", "", piece))
    pattern = pattern.removeprefix("[^/]*?/").strip("/")
    return Template(re.compile(rf"(?<![^/]){pattern}(?![^/])"), [hole.key for hole in with_data], is_specific)
