"""Find the places where the user's code builds a file's name, as in `f"report_{row['name']}.csv"`.

A task that is handed a file cannot know how its name was made. But its DAG's code often holds the writer too.
"""

import ast
import re
from typing import Literal, NamedTuple

from contrail.privacy.constants import Constants
from contrail.privacy.vocabulary import DATASET_WORDS, NAMING_WORDS
from contrail.privacy.words import last_word, word_set

_PLACEHOLDER = re.compile(r"%[-\d.]*[sd]|\{[^{}]*\}")
_EXTENSION = re.compile(r"(?:\.[a-z][a-z0-9]{0,7})+$")
_BUCKET_OR_DOTS = re.compile(r"^\w+://[^/]*/?|^(?:\.+/)+")  # no part of an object's or a file's name
_GIVES_NAMES = re.compile(
    r"listdir|scandir|iterdir|glob\(|walk\(|list_|namelist|basename|splitext|\.stem\b|strftime|\brange\("
    r"|information_schema|sqlite_master|pg_tables|table_names"
)
_TIME_WORDS = word_set("date day ds dt month nodash now stamp timestamp today ts week year")

Filling = Literal["dataset", "name", "data"]
"""What fills a hole: what tells datasets apart or is computed, a file name or a time, or anything else."""

Piece = str | ast.expr


class Template(NamedTuple):
    pattern: re.Pattern[str]
    """Has a group for each of `fillings`."""
    fillings: list[Filling]
    length: int
    """Of the text that it spells out."""
    is_specific: bool
    """Whether that is more than a suffix."""


def templates_in(source: str) -> list[Template]:
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError, RecursionError):
        return []
    assigned = _assignments(nodes)
    constants = Constants(nodes, assigned)
    built = (node for node in nodes if isinstance(node, ast.JoinedStr | ast.BinOp | ast.Call))
    found = (_template(_pieces(node), assigned, constants) for node in built)
    return [template for template in found if template]


def _assignments(nodes: list[ast.AST]) -> dict[str, list[ast.expr]]:
    """Each variable's values, in whichever function."""
    assigned: dict[str, list[ast.expr]] = {}
    for node in nodes:
        match node:
            case ast.Assign([target], value) | ast.For(target, value) | ast.comprehension(target, value):
                for variable in _variables_in(target):
                    assigned.setdefault(variable, []).append(value)
    return assigned


def _variables_in(node: ast.expr) -> list[str]:
    return [each.id for each in ast.walk(node) if isinstance(each, ast.Name)]


def _filling(hole: ast.expr, assigned: dict[str, list[ast.expr]], constants: Constants) -> Filling:
    word = last_word(_key(hole))
    if word in DATASET_WORDS or constants.hold(hole):
        return "dataset"
    if word in NAMING_WORDS or word in _TIME_WORDS:
        return "name"
    values = [value for variable in _variables_in(hole) for value in assigned.get(variable, ())]
    for value in (hole, *values):
        if last_word(_key(value)) in ("tables", "files", "paths") or _GIVES_NAMES.search(ast.unparse(value)):
            return "name"
    return "data"


def _key(node: ast.expr) -> str:
    """`name` for each of `row.name`, `str(row["name"])` and `name.lower()`."""
    match node:
        case ast.Call(ast.Attribute(_, "get"), [ast.Constant(str(name)), *_]):
            return name
        case ast.Name(name) | ast.Attribute(_, name) | ast.Subscript(_, ast.Constant(str(name))):
            return name
        case ast.Call(ast.Attribute(inner)) | ast.Call(_, [inner, *_]) | ast.Subscript(inner):
            return _key(inner)
    return ""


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
    return [node]


def _filled(text: str, values: list[ast.expr]) -> list[Piece]:
    first, *others = _PLACEHOLDER.split(text)
    pieces: list[Piece] = [first]
    for value, following in zip(values, others, strict=False):
        pieces += [*_pieces(value), following]
    return pieces


def _template(pieces: list[Piece], assigned: dict[str, list[ast.expr]], constants: Constants) -> Template | None:
    pieces = [_BUCKET_OR_DOTS.sub("", piece) if isinstance(piece, str) else piece for piece in pieces]
    pieces = [piece for piece in pieces if piece != ""]
    written = "".join(piece for piece in pieces if isinstance(piece, str))
    holes = [piece for piece in pieces if not isinstance(piece, str)]
    is_specific = any(map(str.isalnum, _EXTENSION.sub("", written)))
    is_a_path = _EXTENSION.search(written) or (is_specific and "/" in written)
    if not holes or "\n" in written or not is_a_path:
        return None
    pattern = ""
    for piece in pieces:
        if isinstance(piece, str):
            pattern += re.escape(piece)
        else:
            pattern += "([^/]+?)"
    if pattern.startswith("([^/]+?)/"):  # a folder of any depth, or none
        pattern = pattern.removeprefix("([^/]+?)/")
        holes = holes[1:]
    fillings = [_filling(hole, assigned, constants) for hole in holes]
    return Template(
        re.compile(rf"(?<![^/]){pattern.strip('/')}(?![^/])"), fillings, len(written.replace("/", "")), is_specific
    )
