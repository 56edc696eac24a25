"""Follow the program's frames into DuckDB's queries, and their results back into frames."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

from contrail.capture import patching, recorder
from contrail.capture.databases import passed_rows
from contrail.capture.databases.duckdb import DuckDb
from contrail.capture.databases.duckdb_frames import Frame, Relation, frame_of, query_of, relations
from contrail.capture.databases.watch import Watch
from contrail.capture.frames import inspection, loads, results, traces
from contrail.capture.frames.results import Fetched
from contrail.capture.frames.traces import NOTHING, merged
from contrail.capture.patching import Call, Function
from contrail.capture.probes.frames import sql
from contrail.capture.recording import Recording
from contrail.capture.reports import Origins
from contrail.capture.weak_map import WeakMap, key_of

APPENDED = "df_appended"
"""Our name for a frame that a function is given as an argument."""
FETCHES = (
    *("df", "fetchdf", "fetch_df", "fetch_df_chunk", "pl", "arrow", "fetch_arrow_table", "to_arrow_table"),
    *("fetch_record_batch", "to_arrow_reader", "fetchall", "fetchone", "fetchmany", "fetchnumpy", "torch", "tf"),
)
"""All ways to the result of a connection's latest query."""

_FRAME_NAME = re.compile(r"\b__duckdb_source\w+")
_FRAME_OF_VARIABLE = re.compile(
    r'(\w+|"[^"]+") AS (?:NOT MATERIALIZED )?\(\s*SELECT \* FROM "(__duckdb_source\w+)"\s*\)'
)

_unfetched: WeakMap[Fetched | None] = WeakMap()


class Run:
    """One call that has succeeded. Without a `caller`, its statements name no variable."""

    def __init__(
        self, call: Call, connection: Any, caller: FrameType | None, watch: Watch | None, statements: list[str]
    ) -> None:
        self._call, self._connection, self._caller, self._statements = call, connection, caller, statements
        self._database = watch.database if watch and isinstance(watch.database, DuckDb) else None
        given = (*call.args, *call.kwargs.values())
        self._operands = [relation for relation in map(relations.get, given) if relation]
        self._frames = {name: frame for operand in self._operands for name, frame in operand.frames.items()}
        self._given = next((each for each in given if inspection.is_tabular(each) and not relations.get(each)), None)
        self._fetched: Fetched | None = None

    def frame_named(self, name: str) -> Frame | None:
        if name not in self._frames and (frame := self._look_up(name)):
            self._frames[name] = frame
        return self._frames.get(name)

    def _look_up(self, name: str) -> Frame | None:
        if name == APPENDED and self._given is not None:
            return frame_of(self._given)
        if self._database and (registered := self._database.registered(name)):
            return registered
        scopes = (self._caller.f_locals, self._caller.f_globals) if self._caller else ()
        value = next((scope[key] for scope in scopes for key in scope if key.lower() == name), None)
        if relation := relations.get(value):  # before version 2, its SQL becomes part of the new one
            self._frames |= {own: frame for own, frame in relation.frames.items() if _FRAME_NAME.match(own)}
        return frame_of(value) if inspection.is_tabular(value) else None

    @contextmanager
    def taking_result(self) -> Iterator[None]:
        """A reader such as `read_sql` may be waiting for it already."""
        if results.taker.get():
            yield
            return
        is_spelled_out = len(self._operands) == 1 and self._operands[0].is_spelled_out and self._caller is None
        with results.taking(is_spelled_out=is_spelled_out) as taker:
            yield
        self._fetched = taker.take()

    def finish(self) -> None:
        result, fetched, recording = self._call.result, self._fetched, recorder.current
        sources = merged(*(each.sources for each in self._operands), fetched.trace.values() if fetched else NOTHING)
        if type(result).__name__ == "DuckDBPyRelation":
            self._note_relation(result, sources)
        elif result is self._connection and self._statements:
            _unfetched[result] = fetched
        elif recording and fetched and inspection.is_tabular(result):
            sql.give(recording, result, fetched)
        elif result is not None or not self._statements:  # or else a statement has taken the rows
            traces.escape(sources)

    def _note_relation(self, relation: Any, sources: Origins) -> None:
        if known := relations.get(relation):  # a call within this one has made it
            sources = merged(sources, known.sources)
            self._frames = known.frames | self._frames
        if self._statements or not self._operands:
            self._name_frames(query_of(relation))
        is_spelled_out = bool(self._statements) and results.is_spelled_out(self._statements[-1])
        relations[relation] = Relation(self._frames, self._fetched, sources, is_spelled_out)

    def _name_frames(self, query: str) -> None:
        """A relation's SQL has its own name for each frame."""
        for variable, name in _FRAME_OF_VARIABLE.findall(query):
            if name not in self._frames and (frame := self.frame_named(variable.strip('"').lower())):
                self._frames[name] = frame
        if self._given is not None and not self._operands and not self._statements:
            frame = frame_of(self._given)
            if len(names := set(_FRAME_NAME.findall(query))) == 1:
                self._frames[names.pop()] = frame
            loads.let_escape(frame.lineage)


def _fetched(recording: Recording, connection: Any, result: Any) -> None:
    fetched = _unfetched.get(connection)
    if fetched is None or type(result).__name__ == "DuckDBPyRelation":  # as `duckdb.df(frame)` gives
        return
    if inspection.is_tabular(result):
        sql.give(recording, result, fetched)
        return
    fetched.escape()
    passed_rows.note_rows(recording, result if type(result) is list else None, fetched)
    _unfetched.entries.pop(key_of(connection), None)  # so that a loop over its rows costs nothing


def fetching(connection_of: Callable[[Call], Any]) -> Callable[[Function], Function]:
    def make_wrapper(fetch: Function) -> Function:
        def fetch_watched(*args: Any, **kwargs: Any) -> Any:
            result = fetch(*args, **kwargs)
            if _unfetched.entries and (recording := recorder.active()):
                with recorder.guarded("watching DuckDB"):
                    _fetched(recording, connection_of(Call(args, kwargs, None)), result)
            return result

        return patching.unseen_by_warnings(fetch_watched)

    return make_wrapper
