"""Tell whether the code of a task makes labels by hand, or only passes on those that it was given.

A download and a pivot by hand both end as bytes in a file. Only the code between can tell them apart.
"""

import ast
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import PurePath

_SEPARATORS = (",", ";", "\t", "|")
_DEFINED = re.compile(r"\b(?:def|class) (\w+)|^([A-Z]\w*)\s*[:=]|\b(lambda)\b", re.MULTILINE)
_BETWEEN_LABELS = re.compile(r"[,;\t|\r\n]")
_GIVEN_HEADERS = ("description", "fieldnames")
"""What a cursor and a `DictReader` call theirs."""

Definition = tuple[str, str]
"""A file, and the name of a function, a class or a constant in it."""


class RunningCode:
    """The functions that a task began with, those that they name in turn, and the whole of its children's files."""

    def __init__(self, sources: Mapping[str, str], entries: Iterable[Definition], whole_files: Iterable[str]) -> None:
        self._sources = sources
        self._entries = list(entries)
        self._whole_files = list(whole_files)
        self._trees: dict[str, ast.Module] = {}

    @property
    def is_empty(self) -> bool:
        """As that of a provider's operator is."""
        return not self._parts

    @cached_property
    def makes_keys(self) -> bool:
        """As `wide[day][patient] = cost` does."""
        return any(_makes_keys(part) for part in self._parts)

    @cached_property
    def makes_header(self) -> bool:
        """As `writer.writerow(["day", *patients])` does, and `writer.writerow(next(reader))` does not."""
        ends_lines = any(map(_ends_a_line, self._nodes))
        for part in self._parts:
            row = _first_row(part, ends_lines)
            if row and (self.makes_keys or not _is_given(row, self._values)):
                return True
        return False

    @cached_property
    def parses_json(self) -> bool:
        """This lets labels through, so a method of another class that only has the same name does not count."""
        nodes = (node for part in self._reached(with_methods=False) for node in ast.walk(part))
        return any(_called(node) in ("loads", "literal_eval", "json_normalize") for node in nodes)

    def texts(self) -> Iterator[str]:
        """What it spells out and may use as a label."""
        for node in self._nodes:
            match node:
                case ast.Constant(str(text)):
                    yield from (piece.strip('" ') for piece in _BETWEEN_LABELS.split(text))
                case ast.keyword(str(name)) | ast.AnnAssign(ast.Name(name)):
                    yield name

    @cached_property
    def _nodes(self) -> list[ast.AST]:
        return [node for part in self._parts for node in ast.walk(part)]

    @cached_property
    def _values(self) -> dict[str, list[ast.expr | None]]:
        """Each variable's values. None stands for one that cannot be followed."""
        values: dict[str, list[ast.expr | None]] = {}
        for node in self._nodes:
            match node:
                case ast.Assign([ast.Name(name)], value) | ast.AugAssign(ast.Name(name), _, value):
                    values.setdefault(name, []).append(value)
                case ast.Call(ast.Attribute(ast.Name(name), "append" | "extend" | "insert"), [*_, value]):
                    values.setdefault(name, []).append(value)
                case ast.arg(name):
                    values.setdefault(name, []).append(None)
        return values

    @cached_property
    def _parts(self) -> list[ast.AST]:
        return self._reached(with_methods=True)

    def _reached(self, *, with_methods: bool) -> list[ast.AST]:
        parts: list[ast.AST] = [statement for file in self._whole_files for statement in _scopes(self._tree(file))]
        waiting = list(self._entries)
        visited = set()
        while waiting:
            file, name = waiting.pop()
            files = self._files_defining.get(name, [])
            for home in [file] if file in files else files:
                if (home, name) not in visited:
                    visited.add((home, name))
                    for part in _definitions(self._tree(home), name):
                        parts += _scopes(part)
                        waiting += self._named_by(part, home, with_methods)
        return parts

    def _named_by(self, part: ast.AST, file: str, with_methods: bool) -> Iterator[Definition]:
        nodes = list(ast.walk(part))
        own = {node.arg for node in nodes if isinstance(node, ast.arg)}
        own |= {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
        for node in nodes:
            if isinstance(node, ast.Name) and node.id not in own:
                yield file, node.id
            elif isinstance(node, ast.Attribute):
                # `file.read` does not mean the DAG's task `read`.
                homes = [home for home in self._files_defining.get(node.attr, ()) if home != file]
                if not with_methods:
                    homes = [home for home in homes if PurePath(home).stem == getattr(node.value, "id", None)]
                yield from ((home, node.attr) for home in homes)

    @cached_property
    def _files_defining(self) -> dict[str, list[str]]:
        files: dict[str, list[str]] = {}
        for file, source in self._sources.items():
            for name in set(map("".join, _DEFINED.findall(source))):
                files.setdefault(name, []).append(file)
        return files

    def _tree(self, file: str) -> ast.Module:
        if file not in self._trees:
            self._trees[file] = ast.Module([], [])
            with suppress(SyntaxError, ValueError, RecursionError):
                self._trees[file] = ast.parse(self._sources[file])
        return self._trees[file]


def _definitions(tree: ast.Module, wanted: str) -> Iterator[ast.AST]:
    for node in ast.walk(tree):
        match node:
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name) if name == wanted:
                yield node
            case ast.Assign([ast.Name(name)]) | ast.AnnAssign(ast.Name(name)) if name == wanted and name.isupper():
                yield node
            case ast.Lambda() if wanted == "lambda":
                yield node


def _scopes(part: ast.AST) -> list[ast.AST]:
    """The functions of a module or a class, each by itself, and its other statements together."""
    if not isinstance(part, ast.Module | ast.ClassDef):
        return [part]
    functions = [each for each in part.body if isinstance(each, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef)]
    others = ast.Module([each for each in part.body if each not in functions], [])
    return [others, *(scope for function in functions for scope in _scopes(function))]


def _called(node: ast.AST) -> str:
    match node:
        case ast.Call(ast.Name(name) | ast.Attribute(_, name)):
            return name
    return ""


def _ends_a_line(node: ast.AST) -> bool:
    match node:
        case ast.Constant(str(text)):
            return "\n" in text and " " not in text  # and so no query or docstring
        case ast.Attribute(_, "linesep") | ast.keyword("file"):
            return True
    return False


def _first_row(part: ast.AST, ends_lines: bool) -> ast.expr | None:
    rows = [row for node in ast.walk(part) if (row := _row_made_by(node, ends_lines))]
    return min(rows, key=lambda row: (row.lineno, row.col_offset), default=None)


def _row_made_by(node: ast.AST, ends_lines: bool) -> ast.expr | None:
    """Without `ends_lines`, what is joined is a list in a query or a URL."""
    match node:
        case ast.Call(ast.Attribute(_, "writerow" | "writerows"), [row]):
            return row
        case ast.Call(_, arguments, keywords) if _called(node) == "DictWriter":
            given = [*arguments[1:2], *(each.value for each in keywords if each.arg == "fieldnames")]
            return given[0] if given else node
        case ast.Call() if _called(node) == "Workbook":
            return node
        case ast.Call(ast.Attribute(ast.Constant(separator), "join"), [row]) if separator in _SEPARATORS and ends_lines:
            return row
        case ast.Call(ast.Name("print"), _, keywords) if ends_lines and any(each.arg == "sep" for each in keywords):
            return node
        case ast.AugAssign(_, ast.Add(), ast.JoinedStr() | ast.BinOp() as row) if ends_lines:
            if any(isinstance(each, ast.Constant) and each.value in _SEPARATORS for each in ast.walk(row)):
                return row
    return None


def _is_given(row: ast.expr | None, values: Mapping[str, list[ast.expr | None]], seen: Collection[str] = ()) -> bool:
    """Whether it is a reader's header, a cursor's or the keys of a record, with nothing but constants added."""

    def is_given(part: ast.expr | None) -> bool:
        return _is_given(part, values, seen)

    match row:
        case ast.Constant() | ast.Call(ast.Name("next")):
            return True
        case ast.Attribute(_, name):
            return name in _GIVEN_HEADERS
        case ast.Call(ast.Attribute(ast.Subscript(_, ast.Constant(0)), "keys")):
            return True
        case ast.List(parts) | ast.Tuple(parts):
            return all(map(is_given, parts))
        case ast.BinOp(left, _, right):
            return is_given(left) and is_given(right)
        case ast.Starred(inner) | ast.Call(ast.Name("list" | "sorted" | "tuple"), [inner]):
            return is_given(inner)
        case ast.ListComp(_, [loop]) | ast.GeneratorExp(_, [loop]):
            return is_given(loop.iter)
        case ast.Name(name) if name in values and name not in seen:
            return all(_is_given(value, values, {*seen, name}) for value in values[name])
    return False


def _makes_keys(part: ast.AST) -> bool:
    nodes = list(ast.walk(part))
    records = {name for node in nodes if (name := _record_begun_by(node))}
    return any(_adds_a_key(node, records) for node in nodes)


def _record_begun_by(node: ast.AST) -> str | None:
    """The variable of `row = {"day": day}` or of `row = wide.setdefault(day, {})`. An empty dict may be an index."""
    match node:
        case ast.Assign([ast.Name(name)], ast.Dict([_, *_]) | ast.Call(ast.Attribute(_, "setdefault"))):
            return name
    return None


def _adds_a_key(node: ast.AST, records: Collection[str]) -> bool:
    match node:
        case ast.Subscript(_, ast.Constant() | ast.Slice() | ast.Tuple()):
            return False
        case ast.Subscript(ast.Subscript(_, ast.Constant()), _, ast.Store()):
            return False
        case ast.Subscript(ast.Subscript() | ast.Call(ast.Attribute(_, "setdefault")), _, ast.Store()):
            return True
        case ast.Subscript(ast.Name(name), _, ast.Store()):
            return name in records
        case ast.Dict(keys, parts):
            return any(key is None and _is_keyed_by_cells(part) for key, part in zip(keys, parts, strict=True))
        case ast.BinOp(_, ast.BitOr(), part) | ast.ListComp(part) | ast.Call(ast.Attribute(_, "append"), [part]):
            return _is_keyed_by_cells(part)
    return False


def _is_keyed_by_cells(node: ast.expr) -> bool:
    """As `{row["patient"]: row["cost"] for row in rows}` is, and `{k.lower(): v for k, v in row.items()}` is not."""
    match node:
        case ast.DictComp(_, _, [loop, *_]):
            return _called(loop.iter) not in ("items", "keys", "zip")
    return False
