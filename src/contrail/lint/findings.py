"""What the linter reports, and where."""

import ast
from pathlib import Path
from typing import Any, Final, Literal, NamedTuple

from contrail.code.module import Module

Severity = Literal["error", "warning", "advice"]
SEVERITIES: Final[tuple[Severity, ...]] = ("error", "warning", "advice")


class Place(NamedTuple):
    path: Path
    line: int
    around: str = ""
    """The code in which a comment silences what is found here."""


class Remark(NamedTuple):
    """What a rule says: what is lost, and how to mend it."""

    place: Place
    loss: str
    remedy: str


class Finding(NamedTuple):
    file: str
    line: int
    rule: str
    severity: Severity
    loss: str
    remedy: str

    @property
    def message(self) -> str:
        return f"{self.loss} {self.remedy}"


def place_of(module: Module, node: Any) -> Place:
    """A comment counts on any line of a node, or on the lines just above it. A body's lines are not its header's."""
    first = min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))
    has_body = isinstance(node, ast.stmt) and hasattr(node, "body")
    last = max(node.lineno, node.body[0].lineno - 1) if has_body else node.end_lineno
    while first > 1 and module.lines[first - 2].lstrip().startswith("#"):
        first -= 1
    return Place(module.path, node.lineno, "\n".join(module.lines[first - 1 : last]))
