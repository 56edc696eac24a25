"""The result of a query over frames, for the engines that are no database."""

from collections.abc import Callable, Mapping

import contrail.sql
from contrail.capture.frames import results
from contrail.capture.frames.named import Named, hiding_fields
from contrail.capture.frames.operations import NotFollowed
from contrail.capture.frames.traces import Trace, derived, merged
from contrail.capture.reports import Origins
from contrail.model.lineage import DatasetId
from contrail.sql.types import FileRef, TableInfo, TableName


class _Frames:
    """A catalog. Analysis folds names as DuckDB does, whose SQL is the closest to that of polars."""

    def __init__(self, frames: Mapping[str, Named]) -> None:
        self.frames = {name.lower(): frame for name, frame in frames.items()}
        if len(self.frames) != len(frames):
            raise NotFollowed

    def table(self, name: TableName) -> TableInfo | None:
        frame = self.frames.get(name.parts[-1].lower())
        return None if frame is None else TableInfo(name, tuple(frame.columns))

    def file(self, ref: FileRef) -> None:
        return None

    def routine(self, name: TableName) -> None:
        return None


def result_of(sql: str, frames: Mapping[str, Named], names_of: Callable[[], list[str]]) -> Named:
    """`names_of` gives the real result's names, since an engine makes some of them up."""
    catalog = _Frames(frames)
    statement, *others = contrail.sql.Session("duckdb", catalog).read(sql)
    tables = [node for node in statement.step.reads if isinstance(node, TableName) and catalog.table(node)]
    result = results.result_of(statement, sql, {node: DatasetId("", node.parts[-1].lower()) for node in tables})
    if others or result is None or len(tables) != len(statement.step.reads):
        raise NotFollowed

    def through_frames(origins: Origins) -> Origins:
        parts = []
        for table, column, how in origins:
            if table.namespace:  # the mark of an unknown origin
                parts.append(frozenset({(table, column, how)}))
            else:
                frame = catalog.frames[table.name]
                parts.append(frame.rows if column is None else derived(_column(frame, column), how))
        return merged(*parts)

    names = names_of()
    if not results.Fetched(result.names, Trace(())).has_labels(names):
        raise NotFollowed
    return Named(dict(zip(names, map(through_frames, result.columns), strict=True)), through_frames(result.rows))


def _column(frame: Named, name: str) -> Origins:
    matches = [own for own in frame.columns if own.lower() == name.lower()]
    if len(matches) != 1:
        raise NotFollowed
    return hiding_fields(frame.columns[matches[0]])
