"""Note a call's arguments when it is made, since an expression or a lazy frame is worked out later.

A constant, an expression, a lazy frame and a function stay as they are. No frame or series is held.
"""

import copy
import functools
import operator
import sys
import weakref
from collections.abc import Callable, Iterator
from types import GeneratorType
from typing import Any, NamedTuple

from contrail.capture import patching
from contrail.capture.frames import operations, traces
from contrail.capture.frames.named import Named, named
from contrail.capture.frames.operations import NotFollowed, Operation
from contrail.capture.frames.traces import NOTHING, either
from contrail.capture.patching import Function
from contrail.capture.reports import Origins

KEY = "_contrail_step"
"""Where an expression or a lazy frame holds its `Step`. polars pickles neither object's attributes."""

_SEQUENCES = (list, tuple, set, frozenset)
_MAY_HOLD_NAMES = (str, int, bool, list, tuple, dict)


class Data(NamedTuple):
    """An argument that is no constant."""

    origins: Origins
    rows: Origins = NOTHING
    name: str = "literal"
    value: Any = None
    """For a text, a list or a dict, which may name columns."""


class Input(NamedTuple):
    """A frame as an argument."""

    table: Named
    schema: Callable[[], Any]
    keys: Named | None = None
    """Where it is grouped."""


class Classes(NamedTuple):
    expression: type
    eager: type
    lazy: type
    series: type
    data_type: type


@functools.cache
def classes() -> Classes:
    polars = sys.modules["polars"]
    return Classes(polars.Expr, polars.DataFrame, polars.LazyFrame, polars.Series, polars.DataType)


class Step(Operation):
    """A call with its arguments as `noted` gives them."""

    __slots__ = ("result_schema", "rule")

    def __init__(self, rule: Callable[..., Any], op: Operation) -> None:
        self.rule = rule
        self.function = op.function
        self.args = tuple([noted(op, each) for each in op.args])
        self.kwargs = {name: noted(op, each) for name, each in op.kwargs.items()} if op.kwargs else {}
        self.caller = None  # type: ignore[assignment]
        self.result_schema: Callable[[], Any] = no_schema

    def option(self, name: str, default: Any = None) -> Any:
        """An argument that names columns or chooses a mode."""
        return plain(self.get(name, default))

    def result_names(self) -> list[str]:
        return list(self.result_schema())


def step_of(value: object) -> Step | None:
    step: Step | None = getattr(value, "__dict__", {}).get(KEY)
    return step


def noted(op: Operation, value: Any) -> Any:
    known = classes()
    if value is None or isinstance(value, (known.expression, known.lazy, known.data_type)):
        return value
    kind = type(value)
    if kind is str:
        origins = op.origins(value)
        return Data(origins, value=value) if origins else value
    if isinstance(value, known.eager):
        return Input(named(value, value.columns), functools.partial(_schema_of, weakref.ref(value)))  # type: ignore[attr-defined]
    if kind in _SEQUENCES and value and not _is_bulk(value):
        return [noted(op, each) for each in value]
    if callable(value) or step_of(value) or (kind in _SEQUENCES and not value):
        return value
    if trace := traces.of(value):
        name = value.name if isinstance(value, known.series) else "literal"  # type: ignore[attr-defined]
        return Data(either(*trace.columns), trace.rows, name)
    origins = op.origins(value)
    if isinstance(value, known.series):
        return Data(origins, origins, value.name)  # type: ignore[attr-defined]
    if kind not in _MAY_HOLD_NAMES:
        return Data(origins) if origins else value
    return Data(origins, value=copy.copy(value))


def _is_bulk(values: Any) -> bool:
    return len(values) > operations.MAX_ITEMS and not type(next(iter(values))).__module__.startswith("polars")


def plain(given: Any) -> Any:
    if type(given) is list:
        return [plain(each) for each in given]
    return given.value if type(given) is Data else given


def flattened(given: Any) -> Iterator[Any]:
    """The items of an argument that may be one thing or several."""
    if type(given) is Data and type(given.value) in (list, tuple):
        given = [Data(given.origins, value=each) for each in given.value]
    if type(given) in _SEQUENCES:
        for each in given:
            yield from flattened(each)
    elif given is not None:
        yield given


def no_schema() -> Any:
    raise NotFollowed


def _schema_of(reference: "weakref.ref[Any]") -> Any:
    frame = reference()
    return no_schema() if frame is None else frame.schema


class Callback:
    """Stands for a function of the user's that a query calls. It pickles as that function."""

    def __init__(self, function: Function) -> None:
        self.function = function

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """polars takes the result where no hook sees it, and it may be made of other frames."""
        result = operations.call_outside(self.function, *args, **kwargs)
        traces.escape_all_of(result)
        return operations.traced_callback(result) if type(result) is GeneratorType else result

    def __reduce__(self) -> tuple[Any, ...]:
        return operator.getitem, ([self.function], 0)


class Renaming(Callback):
    """Remembers the new names, so that nobody needs to call the function again."""

    def __init__(self, function: Function) -> None:
        self.function = function
        self._names: dict[str, str] = {}

    def __call__(self, name: str) -> Any:
        self._names[name] = self.function(name)
        return self._names[name]

    def given_to(self, name: str) -> str:
        if name not in self._names:
            raise NotFollowed
        return self._names[name]


def standing_in(kind: type[Callback], parameter: str) -> Callable[[Function], Function]:
    """For a function of polars that is given one of the user's."""

    def make_wrapper(function: Function) -> Function:
        def call_with_stand_in(*args: Any, **kwargs: Any) -> Any:
            if operations.inside.get():
                return function(*args, **kwargs)
            op = Operation(function, args, kwargs, sys._getframe(1))
            if callable(given := op.get(parameter)):
                op.replace(parameter, kind(given))
            return function(*op.args, **op.kwargs)

        return patching.unseen_by_warnings(call_with_stand_in)

    return make_wrapper
