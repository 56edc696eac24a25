"""Work out the columns that an expression gives on one frame."""

import sys
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from contrail.capture import recorder
from contrail.capture.frames import traces
from contrail.capture.frames.operations import NotFollowed
from contrail.capture.frames.polars.arguments import Data, Input, Step, classes, flattened, plain, step_of
from contrail.capture.frames.traces import NOTHING, UNKNOWN, merged
from contrail.capture.reports import Origins
from contrail.capture.weak_map import key_of


class Output(NamedTuple):
    """One column that an expression gives."""

    name: str
    origins: Origins
    rows: Origins = NOTHING
    """What decides its length, where that is not the frame's."""

    def values(self) -> Origins:
        return merged(self.origins, self.rows) if self.rows else self.origins


def values_of(outputs: Iterable[Output]) -> Origins:
    return merged(*(each.values() for each in outputs))


def may_call_back() -> bool:
    """Whether asking polars for a name or a schema may call a function of the user's."""
    return recorder.current is None or recorder.current.lazy_schemas_call_back


class Scope:
    def __init__(self, frame: Input, fields: Mapping[str, Origins] | None = None) -> None:
        self.frame = frame
        self.table = frame.table
        self.fields = fields
        """Within `struct.with_fields`, those that `polars.field` names."""
        self._known: dict[int, list[Output]] = {}

    def outputs(self, given: Any, by_name: Mapping[str, Any] | None = None) -> list[Output]:
        """For the arguments of `select` and its like, where a text names a column."""
        outputs = [each for item in flattened(given) for each in self._named_as_by_polars(item)]
        for name, item in (by_name or {}).items():
            own = self.evaluate(item, lambda text: True)
            if len(own) != 1:
                raise NotFollowed
            outputs.append(Output(name, own[0].origins, own[0].rows))
        return outputs

    def names(self, given: Any) -> list[str]:
        """For an argument that only chooses columns. Some functions allow a name that the frame lacks."""
        items = list(flattened(given))
        return [name for item in items for name in self._names_in(plain(item))]

    def _names_in(self, item: Any) -> list[str]:
        if type(item) is str and not _is_pattern(item):
            return [item]
        is_expression = isinstance(item, classes().expression)
        return self._expanded(item if is_expression else sys.modules["polars"].col(item))

    def _named_as_by_polars(self, item: Any) -> list[Output]:
        outputs = self.evaluate(item, lambda text: True)
        if len(outputs) == 1 and step_of(item) and not may_call_back():
            name = item.meta.output_name(raise_if_undetermined=False)
            if name is not None and name != outputs[0].name and not _is_pattern(name) and not self._is_struct(name):
                return [outputs[0]._replace(name=name)]
        return outputs

    def _is_struct(self, name: str) -> bool:
        """polars 1 gives the name of a struct for that of its field."""
        return isinstance(self.table.columns.get(name), traces.Struct)

    def evaluate(self, given: Any, is_column: Callable[[str], bool]) -> list[Output]:
        """For one argument. A list counts as one value."""
        kind = type(given)
        if kind is Data and type(given.value) is str and is_column(given.value):
            given, kind = given.value, str
        if kind is str and is_column(given):
            return self._columns(self._names_in(given))
        if kind is Data:
            return [Output(given.name, given.origins, given.rows - self.table.rows)]
        if kind is list:
            return [Output("literal", values_of(each for item in given for each in self.evaluate(item, is_column)))]
        if kind is Input:
            raise NotFollowed
        if step_of(given) or isinstance(given, classes().expression):
            return self._expression(given)
        return [Output("literal", NOTHING)]

    def _expression(self, expression: Any) -> list[Output]:
        # A sum of a thousand columns is nested as deeply, so the chain of first operands takes no recursion.
        chain = []
        first = expression
        while key_of(first) not in self._known and (step := step_of(first)):
            chain.append((first, step))
            first = step.args[0] if step.args else None
        for link, step in reversed(chain):
            self._known[key_of(link)] = step.rule(Use(self, step, link))
        known = self._known.get(key_of(expression))
        return self._without_step(expression) if known is None else known

    def _without_step(self, expression: Any) -> list[Output]:
        """It chooses columns, or it was made where no hook saw it."""
        meta = expression.meta
        if meta.is_column():
            return self._columns(self._names_in(meta.output_name()))
        if meta.is_column_selection():
            return self._columns(self._expanded(expression))
        if meta.has_multiple_outputs() or may_call_back():
            raise NotFollowed
        used = meta.root_names()
        traces.escape(self.table.of_columns(used) if used else self.table.everything())
        return [Output(meta.output_name(), UNKNOWN, UNKNOWN)]

    def _columns(self, names: Iterable[str]) -> list[Output]:
        return [Output(name, self.table.column(name)) for name in names]

    def _expanded(self, selection: Any) -> list[str]:
        polars = sys.modules["polars"]
        if selection.meta.eq(polars.all()):
            names = list(self.table.columns)
        else:
            names = polars.LazyFrame(schema=self.frame.schema()).select(selection).collect_schema().names()
        keys = self.frame.keys.columns if self.frame.keys else ()
        return [name for name in names if name not in keys]


def _is_pattern(name: str) -> bool:
    return name == "*" or (name.startswith("^") and name.endswith("$"))


class Use:
    """One step of an expression, on one frame."""

    __slots__ = ("_made", "scope", "step")

    def __init__(self, scope: Scope, step: Step, made: Any) -> None:
        self.scope = scope
        self.step = step
        self._made = made

    def of(self, given: Any) -> list[Output]:
        return self.scope.evaluate(given, self._is_column)

    def _is_column(self, text: str) -> bool:
        """polars takes a text for a column in some places and for a value in others. It tells which it has used."""
        if text not in self.scope.table.columns:
            return False
        return not isinstance(self._made, classes().expression) or text in self._made.meta.root_names()  # type: ignore[attr-defined]

    def subject(self) -> list[Output]:
        return self.of(self.step.args[0])

    def further(self, *but: str) -> Origins:
        """Of all arguments but the subject."""
        return values_of(each for given in self.step.others(*but) for each in self.of(given))
