"""The values of a walk, beside constants. Each is also an unknown text, which is all that most code needs of it."""

import ast
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime, timezone
from typing import Any, Final

from contrail.code.module import Function, Module
from contrail.code.unknowns import UNKNOWN_PART, is_unknown, unknown

MOST_OPTIONS: Final = 1000
DATA: Final = ""
"""The package of a value that no library is known to have made, such as a task's argument."""
LOST: Final = "?"
"""The package of a value that may be anything."""

_MOMENT: Final = "moment "


class Opaque(str):
    __slots__ = ()

    def __new__(cls, *args: Any, **_: Any) -> Any:
        return super().__new__(cls, unknown(cls.source_of(*args), per_run=False))

    @classmethod
    def source_of(cls, *args: Any) -> str:
        return cls.__name__

    def __eq__(self, other: object) -> bool:
        return self is other

    def __ne__(self, other: object) -> bool:
        return self is not other

    def __hash__(self) -> int:
        return id(self)

    def __repr__(self) -> str:
        return type(self).__name__


@dataclass(eq=False, repr=False)
class Foreign(Opaque):
    """What a library holds or gives. Its name tells the way there, as in `sqlite3.connect().cursor`."""

    name: str
    owner: Any = None
    """What it is an attribute or the result of."""
    args: list[Any] = field(default_factory=list)
    kwargs: dict[Any, Any] = field(default_factory=dict)

    @classmethod
    def source_of(cls, *args: Any) -> str:
        return str(args[0])

    @property
    def package(self) -> str:
        return self.name.partition(".")[0].partition("(")[0].partition("[")[0]

    @property
    def last_name(self) -> str:
        return self.name.rpartition(".")[2]

    def argument(self, position: int | None, *names: str, default: Any = None) -> Any:
        """Of the call that gave it. Arguments that cannot be seen make it unknown."""
        for name in names:
            if name in self.kwargs:
                return self.kwargs[name]
        if position is not None and position < len(self.args):
            return self.args[position]
        return next(filter(is_unknown, self.kwargs), default)

    def makers(self) -> Iterator["Foreign"]:
        """The calls that led to it, from the last to the first."""
        link: Any = self
        while isinstance(link, Foreign):
            if link.name.endswith("()"):
                yield link
            link = link.owner


@dataclass(eq=False, repr=False)
class Either(Opaque):
    """One of several values."""

    options: list[Any]


@dataclass(eq=False, repr=False)
class Moment(Opaque):
    """A date or a time that each run has another of, or a text made from one. `sample` shows its form."""

    sample: Any

    @classmethod
    def source_of(cls, *args: Any) -> str:
        return f"{_MOMENT}{args[0]}"


SOME_TIME: Final = datetime(2011, 11, 11, 11, 11, 11, tzinfo=timezone.utc)


def with_sample_moments(text: str, *, other: bool = False) -> str:
    """A text as one run may have it, or as an `other` one may."""

    def sample_of(part: Any) -> str:
        if not part["source"].lower().startswith(_MOMENT):
            return str(part[0])
        sample: str = part["source"][len(_MOMENT) :]
        return sample.replace("11", "12") if other else sample

    return UNKNOWN_PART.sub(sample_of, text)


@dataclass(eq=False, repr=False)
class Scope(Opaque):
    """The variables of a module, a class's body or one call of a function."""

    module: Module
    outer: "Scope | None" = None
    names: dict[str, Any] = field(default_factory=dict)
    shared: dict[str, "Scope"] = field(default_factory=dict)
    """Where its `global` and `nonlocal` names live."""
    results: list[Any] = field(default_factory=list)
    yielded: list[Any] | None = None
    method_of: "tuple[Class, Any] | None" = None
    is_class_body: bool = False

    def outward(self) -> Iterator["Scope"]:
        scope: Scope | None = self
        while scope is not None:
            yield scope
            scope = scope.outer


@dataclass(eq=False, repr=False)
class Closure(Opaque):
    node: Function | ast.Lambda
    scope: Scope
    defaults: dict[str, Any]
    kind: str = ""
    """The decorator that changes how it is called, such as `property`."""
    owner: "Class | None" = None
    args: list[Any] = field(default_factory=list)
    """These and `kwargs` are given already, as `self` is."""
    kwargs: dict[Any, Any] = field(default_factory=dict)
    wrapped: Any = None
    """The function whose name and parameters it has taken."""

    @property
    def original(self) -> "Closure":
        return self.wrapped.original if isinstance(self.wrapped, Closure) else self

    @property
    def name(self) -> str:
        return getattr(self.original.node, "name", "<lambda>")

    @property
    def parameters(self) -> list[ast.arg]:
        return [*self.node.args.posonlyargs, *self.node.args.args, *self.node.args.kwonlyargs]


@dataclass(eq=False, repr=False)
class Class(Opaque):
    name: str
    bases: list[Any]
    attributes: dict[str, Any]
    fields: list[str]
    """Those that have annotations, which a dataclass takes as arguments."""

    def lineage(self) -> list[Any]:
        """Itself and all its bases, in the order in which a name is looked up."""
        found: list[Any] = [self]
        for base in self.bases:
            found += base.lineage() if isinstance(base, Class) else [base]
        return list(dict.fromkeys(reversed(found)))[::-1]

    def foreign_bases(self) -> list[Foreign]:
        bases = (base for base in self.lineage() if isinstance(base, Foreign))
        return [base for base in bases if base.package not in ("abc", "typing", "object")]


@dataclass(eq=False, repr=False)
class Instance(Opaque):
    kind: Class
    attributes: dict[str, Any] = field(default_factory=dict)
    base: Any = None
    """What the constructor of its library's class gave."""


@dataclass(eq=False, repr=False)
class Super(Opaque):
    after: Class
    instance: Any


def options_of(value: Any) -> list[Any]:
    return value.options if isinstance(value, Either) else [value]


def either(values: Iterable[Any]) -> Any:
    distinct: dict[object, Any] = {}
    for value in values:
        for option in options_of(value):
            is_constant = not isinstance(option, list | dict)
            distinct.setdefault((type(option), option) if is_constant else id(option), option)
    options = list(distinct.values())
    if len(options) > MOST_OPTIONS:
        return Foreign(LOST)
    if len(options) > 1:
        return Either(options)
    return options[0] if options else None
