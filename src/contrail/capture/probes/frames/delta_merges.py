"""The column lineage of a merge into a Delta table, from the clauses that it was built of."""

import re
from dataclasses import dataclass, field
from typing import Any

from contrail.capture import reports
from contrail.capture.databases.base import quoted
from contrail.capture.frames import queries
from contrail.capture.frames.named import Named, stacked
from contrail.capture.frames.operations import NotFollowed
from contrail.capture.frames.traces import IDENTITY
from contrail.capture.patching import Call
from contrail.model.lineage import ColumnEdge, DatasetId

_TARGET = DatasetId("merged", "")
"""The table's own columns. As in SQL, they give edges but do not make it an input."""


@dataclass
class Merge:
    table: Any
    options: Call
    """The call of `DeltaTable.merge`."""
    source: reports.Lineage | None
    clauses: list[tuple[str, Call]] = field(default_factory=list)

    def lineage(self, columns: list[str]) -> reports.Lineage | None:
        """`columns` are the table's. None where the merge cannot be followed."""
        before = Named({name: frozenset({(_TARGET, name, IDENTITY)}) for name in columns})
        try:
            both = stacked([self._clause(name, call, before) for name, call in self.clauses])
        except NotFollowed:
            return None
        return reports.Lineage(both.columns, both.rows)

    def _clause(self, name: str, call: Call, before: Named) -> Named:
        if self.source is None:
            raise NotFollowed
        source = quoted(self.options.argument(3, "source_alias") or "source")
        target = quoted(self.options.argument(4, "target_alias") or "target")
        has_updates = name.endswith(("_update", "_insert"))
        updates = call.argument(1, "updates") if has_updates else {}
        if name.endswith("_all"):
            copied = self.source.columns.keys() - set(call.argument(2, "except_cols") or ())
            updates = {column: f"{source}.{quoted(column)}" for column in before.columns if column in copied}
        values = [_as_duckdb(text) for text in updates.values()] or ["1"]
        names = [key.rpartition(".")[2].strip('`"') for key in updates] or [""]
        sql = (
            f"SELECT {', '.join(f'{text} AS c{at}' for at, text in enumerate(values))} FROM given AS {source} "
            f"JOIN changed AS {target} ON {_as_duckdb(self.options.argument(2, 'predicate'))} "
            f"WHERE {_as_duckdb(call.argument(2 if has_updates else 1, 'predicate') or 'true')}"
        )
        frames = {"given": Named(*self.source), "changed": before}
        result = queries.result_of(sql, frames, lambda: [f"c{at}" for at in range(len(values))])
        return Named(dict(zip(names, result.columns.values(), strict=True)), result.rows).without([""])


def from_source(lineage: reports.Lineage) -> reports.Lineage:
    def others(origins: reports.Origins) -> reports.Origins:
        return frozenset(each for each in origins if each[0] != _TARGET)

    return reports.Lineage({name: others(each) for name, each in lineage.columns.items()}, others(lineage.rows))


def own_edges(lineage: reports.Lineage, table: DatasetId) -> set[ColumnEdge[DatasetId]]:
    return {
        ColumnEdge(table, column, table, name, how.type, *how)
        for name, origins in (*lineage.columns.items(), (None, lineage.rows))
        for source, column, how in origins
        if source == _TARGET and column is not None
    }


def _as_duckdb(text: str) -> str:
    """deltalake also quotes a name with backticks."""
    return re.sub(r"('[^']*')|`([^`]*)`", lambda match: match[1] or quoted(match[2]), text)
