"""A trace by its columns' names, for the libraries that have no index."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from contrail.capture.frames import inspection, traces
from contrail.capture.frames.operations import NotFollowed
from contrail.capture.frames.traces import NOTHING, Struct, Trace, derived, either, merged
from contrail.capture.reports import Origins
from contrail.model.flow import Derivation


class Named(NamedTuple):
    columns: dict[str, Origins]
    rows: Origins = NOTHING

    def column(self, name: str) -> Origins:
        if name not in self.columns:
            raise NotFollowed
        return self.columns[name]

    def of_columns(self, names: Iterable[str]) -> Origins:
        return merged(*map(self.column, names))

    def everything(self) -> Origins:
        return merged(*self.columns.values(), self.rows)

    def with_columns(self, columns: Mapping[str, Origins]) -> "Named":
        """Adds or replaces them."""
        return Named({**self.columns, **columns}, self.rows)

    def only(self, names: Iterable[str]) -> "Named":
        return Named({name: self.column(name) for name in names}, self.rows)

    def without(self, names: Iterable[str]) -> "Named":
        dropped = set(names)
        return Named({name: each for name, each in self.columns.items() if name not in dropped}, self.rows)

    def with_rows_from(self, origins: Origins, how: Derivation) -> "Named":
        return Named(self.columns, merged(self.rows, derived(origins - self.rows, how)))

    def each_derived(self, how: Derivation, further: Origins = NOTHING) -> "Named":
        return Named({name: derived(merged(each, further), how) for name, each in self.columns.items()}, self.rows)


def field_of(origins: Origins, name: str) -> Origins:
    if not isinstance(origins, Struct):
        return derived(origins, traces.TRANSFORMATION)
    if name not in origins.fields:
        raise NotFollowed
    return origins.fields[name]


def hiding_fields(origins: Origins) -> Origins:
    """For SQL, whose analysis takes a struct as a whole. Each field would get the sources of the others."""
    if isinstance(origins, Struct) and len(set(origins.fields.values())) > 1:
        traces.escape(origins)
        return traces.UNKNOWN
    return origins


def named(frame: Any, names: Sequence[str] | None = None) -> Named:
    """Of a frame that holds its values."""
    names = inspection.labels_of(frame)[1] if names is None else names
    trace = traces.of(frame) or traces.unknown(len(names))
    columns = dict(zip(names, trace.columns, strict=False))
    if not len(columns) == len(names) == len(trace.columns):
        raise NotFollowed
    return Named(columns, trace.rows)


def trace_of(table: Named, names: Sequence[str]) -> Trace:
    """`names` are those of the real result, so a rule that has misjudged them gives no wrong edge."""
    if len(names) != len(table.columns):
        raise NotFollowed
    return Trace(tuple(map(table.column, names)), table.rows)


def stacked(tables: Sequence[Named]) -> Named:
    """One below the other. Tables that share no name come to lie side by side."""
    parts: dict[str, list[Origins]] = {}
    for table in tables:
        for name, origins in table.columns.items():
            parts.setdefault(name, []).append(origins)
    return Named({name: either(*several) for name, several in parts.items()}, merged(*(each.rows for each in tables)))


def joined(left: Named, right: Named, keys: Origins, suffixes: tuple[str, str]) -> Named:
    """A name that both sides have gets their suffixes."""
    shared = left.columns.keys() & right.columns.keys()
    columns = {
        name + suffix if name in shared else name: origins
        for side, suffix in zip((left, right), suffixes, strict=True)
        for name, origins in side.columns.items()
    }
    return Named(columns, merged(left.rows, right.rows)).with_rows_from(keys, traces.JOIN)
