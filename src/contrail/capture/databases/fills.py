"""The traced values that the program gives to a statement, as the lineage of the columns that it fills.

with fills.giving(Given(lineage, table="orders")):
    frame.to_sql("orders", connection)
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from contrail.capture import recorder
from contrail.capture.frames import traces
from contrail.capture.frames.traces import UNKNOWN, merged
from contrail.capture.reports import Lineage, Origins
from contrail.model.lineage import DatasetId


@dataclass
class Given:
    lineage: Lineage
    """By the names of the table's columns."""
    cells: Sequence[Origins] | None = None
    """In the place of names: by position in the statement's list of values."""
    table: str | None = None
    """Its bare name, where other tables may be written meanwhile."""
    was_used: bool = False

    def lineage_for(self, dataset: DatasetId, names: Sequence[str]) -> Lineage | None:
        if self.table and not f".{dataset.name}".casefold().endswith(f".{self.table}".casefold()):
            return None
        if self.cells is not None:
            if len(self.cells) != len(names):
                return None
            self.was_used = True
            return Lineage(dict(zip(names, self.cells, strict=True)), self.lineage.rows)
        own = self.lineage.columns
        folded = {name.casefold(): name for name in own}
        matches = {name: name if name in own else folded.get(name.casefold()) for name in names}
        if not any(matches.values()):
            return None
        self.was_used |= own.keys() <= set(matches.values())
        return Lineage({name: own[match] if match else UNKNOWN for name, match in matches.items()}, self.lineage.rows)

    def escape_unless_used(self) -> None:
        if not self.was_used:
            traces.escape(merged(*self.lineage.columns.values(), *(self.cells or ()), self.lineage.rows))


given: ContextVar[Given | None] = ContextVar("contrail_given", default=None)


@contextmanager
def giving(values: Given | None) -> Iterator[None]:
    """What no statement is seen to take escapes."""
    token = given.set(values)
    try:
        yield
    finally:
        given.reset(token)
        if values:
            with recorder.guarded("watching a write"):
                values.escape_unless_used()
