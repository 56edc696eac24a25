"""The state of a walk: its variables, its budget, and the branches that it is in."""

import ast
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Final

from contrail.code.literals import Literals
from contrail.code.unknowns import unknown
from contrail.code.walk.objects import Scope, either

_MISSING: Final = object()

Changes = dict[tuple[int, Any], tuple[dict[Any, Any], Any]]
"""For each entry of a mapping, the mapping and a value."""


class TooMuchCode(Exception):
    """The walk has used up its steps."""


class Jump(Exception):
    """A `return`, a `raise`, a `break` or a `continue`."""

    def __init__(self, kind: type[ast.stmt]) -> None:
        self.kind = kind


class Frames(Literals):
    def __init__(self, scope: Scope, most_steps: int) -> None:
        self.scope = scope
        self.steps_left = most_steps
        self.unsettled: dict[int, Any] = {}
        self.open_loops = 0
        """How many loops around this line have an unknown number of rounds."""
        self._earlier: list[Changes] = []
        """For each open branch, the values that it has replaced."""
        self._lasting: Changes | None = None

    @property
    def branch_depth(self) -> int:
        return len(self._earlier)

    def unsettle(self, value: Any) -> None:
        """A list or a mapping may lack some of the items that it is taken to have, or have them in another order."""
        if isinstance(value, list | dict):
            self.unsettled[id(value)] = value

    def is_unsettled(self, value: Any) -> bool:
        return id(value) in self.unsettled

    def unknown(self, node: ast.AST, per_run: bool | None = None) -> str:
        return unknown(type(node).__name__, per_run=False)

    def spend(self, steps: int = 1) -> None:
        self.steps_left -= steps
        if self.steps_left < 0:
            raise TooMuchCode

    @contextmanager
    def inside(self, scope: Scope) -> Iterator[None]:
        outer, self.scope = self.scope, scope
        try:
            yield
        finally:
            self.scope = outer

    def store(self, mapping: dict[Any, Any], key: Any, value: Any) -> None:
        """Every change to a variable, an attribute or an entry goes through here, so that a branch can be undone."""
        for changes in (*self._earlier[-1:], self._lasting):
            if changes is not None:
                changes.setdefault((id(mapping), key), (mapping, mapping.get(key, _MISSING)))
        mapping[key] = value

    def assign_name(self, name: str, value: Any) -> None:
        self.store(self.scope.shared.get(name, self.scope).names, name, value)

    def branches(self, ways: Sequence[Callable[[], Any]]) -> Any:
        """Take each way from the same state. Afterwards, a variable has either of the values that they left."""
        results, jumps = [], []
        outcomes: list[Changes] = []
        for way in ways:
            self._earlier.append({})
            has_raised = False
            try:
                results.append(way())
            except Jump as jump:
                jumps.append(jump)
                has_raised = jump.kind is ast.Raise
            finally:
                changes = _undo(self._earlier.pop())
            if not has_raised:
                outcomes.append(changes)
        self._join(outcomes)
        if jumps and not results:
            raise _mildest(jumps)
        return either(results)

    @contextmanager
    def undone(self) -> Iterator[None]:
        """The changes to what was there before are taken back at the end."""
        existing: Changes = {}
        self._lasting, self._earlier = existing, []
        try:
            yield
        finally:
            self._lasting = None
            _undo(existing)

    def maybe(self, way: Callable[[], Any]) -> Any:
        return self.branches([way, lambda: None])

    def _join(self, outcomes: list[Changes]) -> None:
        changed = {entry: mapping for changes in outcomes for entry, (mapping, _) in changes.items()}
        self.spend(len(changed) * len(outcomes) // 10)
        for entry, mapping in changed.items():
            key = entry[1]
            unchanged = (mapping, mapping.get(key, _MISSING))
            values = [changes.get(entry, unchanged)[1] for changes in outcomes]
            if any(value is _MISSING for value in values):
                self.unsettle(mapping)
            self.store(mapping, key, either(value for value in values if value is not _MISSING))


def _undo(earlier: Changes) -> Changes:
    """Put the earlier values back, and return the later ones."""
    later: Changes = {}
    for entry, (mapping, value) in earlier.items():
        key = entry[1]
        later[entry] = (mapping, mapping.get(key, _MISSING))
        if value is _MISSING:
            mapping.pop(key, None)
        else:
            mapping[key] = value
    return later


def _mildest(jumps: list[Jump]) -> Jump:
    """The one after which most of the code still runs."""
    order = [ast.Continue, ast.Break, ast.Return, ast.Raise]
    return min(jumps, key=lambda jump: order.index(jump.kind))
