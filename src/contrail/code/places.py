"""Where something stands in a file."""

import ast
from pathlib import Path
from typing import Any, NamedTuple

from contrail.code.module import Module


class Place(NamedTuple):
    path: Path
    line: int
    around: str = ""
    """The code in which a comment silences what is found here."""


def place_of(module: Module, node: Any) -> Place:
    """A comment counts on any line of a node, or on the lines just above it. A body's lines are not its header's."""
    decorators = getattr(node, "decorator_list", ())
    first = min(each.lineno for each in (node, *decorators))
    while first > 1 and module.lines[first - 2].lstrip().startswith("#"):
        first -= 1
    last = node.end_lineno
    if isinstance(node, ast.stmt) and hasattr(node, "body"):
        last = max(node.lineno, node.body[0].lineno - 1)
    return Place(module.path, node.lineno, "\n".join(module.lines[first - 1 : last]))
