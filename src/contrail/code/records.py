"""Instances of the project's dataclasses and named tuples, in which DAGs often keep their tables."""

import ast
from collections.abc import Callable
from typing import Any

from contrail.code.module import Function, Module

_CHANGE_FIELDS = ("__init__", "__new__", "__post_init__")


class Record(list[Any]):
    """A list, so that it unpacks as a named tuple does."""

    def __init__(self, fields: dict[str, Any]) -> None:
        super().__init__(fields.values())
        self.fields = fields


def is_record_class(module: Module, kind: ast.ClassDef) -> bool:
    """Whether an instance holds just what it was given."""
    marks = [module.dotted(getattr(each, "func", each)) for each in (*kind.bases, *kind.decorator_list)]
    has_code = any(isinstance(each, Function) and each.name in _CHANGE_FIELDS for each in kind.body)
    return marks in (["typing.NamedTuple"], ["dataclasses.dataclass"]) and not has_code


def make_record(
    kind: ast.ClassDef, args: list[Any], kwargs: dict[Any, Any], value_of: Callable[[ast.AST], Any]
) -> Record:
    """Raises a LookupError where some arguments cannot be seen."""
    defaults = {}
    for statement in kind.body:
        if isinstance(statement, ast.AnnAssign) and isinstance(statement.target, ast.Name):
            annotation = ast.unparse(statement.annotation)
            if "ClassVar" not in annotation and "KW_ONLY" not in annotation:
                defaults[statement.target.id] = statement.value
    given = dict(zip(defaults, args, strict=False)) | kwargs
    fields = {name: value_of(node) for name, node in defaults.items() if node and name not in given} | given
    if fields.keys() != defaults.keys():
        raise LookupError(kind.name)
    return Record({name: fields[name] for name in defaults})
