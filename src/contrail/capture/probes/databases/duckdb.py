"""DuckDB: its connections, its module-level functions and its relations."""

import inspect
import os
import re
import sys
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from types import FrameType
from typing import Any

from contrail.capture import patching, recorder
from contrail.capture.databases import passed_rows
from contrail.capture.databases.base import quoted
from contrail.capture.databases.duckdb import DuckDb, Instance, literal
from contrail.capture.databases.duckdb_frames import query_of
from contrail.capture.databases.watch import Watch
from contrail.capture.patching import Call, Function
from contrail.capture.probe import Hook, Probe, is_within, observe, wrap
from contrail.capture.probes.databases import duckdb_results
from contrail.capture.probes.databases.duckdb_results import APPENDED, Run
from contrail.capture.recording import Recording
from contrail.capture.weak_map import WeakMap
from contrail.model.gaps import LOCAL_FILES

_CALL = compile("_contrail_function(*_contrail_args, **_contrail_kwargs)", "<contrail>", "eval")
_PARAMETER_AS_PATH = re.compile(r"(?:\bread_\w+|_scan|\bglob)\s*\(\s*\[?\s*[?$]|\b(?:TO|FROM)\s+[?$]", re.IGNORECASE)
_SUBQUERY = re.compile(r"\b(?:SELECT|FROM)\b", re.IGNORECASE)
_PARAMETER = re.compile(r"'[^']*'|\"[^\"]*\"|(\?|\$\w+)")

_watches: WeakMap[Watch] = WeakMap()
_instances: WeakMap[Instance] = WeakMap()
_owners: "WeakMap[weakref.ref[Any]]" = WeakMap()
"""The connection of each relation."""
_counted_in: "WeakMap[weakref.ref[Recording]]" = WeakMap()
"""The recording that has heard what a relation reads. One from the top of a DAG file counts only once it is used."""


def _with_paths(call: Call) -> str:
    """The statement's text. A parameter may name a file, and is then written into it."""
    query, parameters = call.argument(1, "query"), call.argument(2, "parameters", "params")
    sql = query if isinstance(query, str) else query.query
    if not parameters or not _PARAMETER_AS_PATH.search(sql):
        return str(sql)
    positions = iter(range(1, len(sql)))

    def written(match: re.Match[str]) -> str:
        if not match[1]:
            return match[0]
        key = str(next(positions)) if match[1] == "?" else match[1][1:]
        value = parameters.get(key) if isinstance(parameters, dict) else parameters[int(key) - 1]
        return literal(value) or "?"

    return _PARAMETER.sub(written, sql)


def _rows(call: Call) -> str:
    return f"SELECT * FROM ({query_of(call.args[0])})"


def _rows_of_frame(frame: Any) -> str:
    values = ", ".join(f"{APPENDED}.{quoted(str(name))}" for name in frame.columns)
    return f"SELECT {values} FROM {APPENDED}"


def _rows_appended(call: Call) -> str:
    by_name = "BY NAME" if call.kwargs.get("by_name") else ""
    return f"INSERT INTO {call.argument(1, 'table_name')} {by_name} {_rows_of_frame(call.argument(2, 'df'))}"


def _over(name: str, rows: str, sql: str) -> list[str]:
    """A statement that knows some rows by a name of its own."""
    return [f"CREATE TEMP TABLE {quoted(name)} AS {rows}", sql, f"DROP TABLE {quoted(name)}"]


def _query_over_relation(call: Call) -> list[str]:
    return _over(call.argument(1, "virtual_table_name"), _rows(call), call.argument(2, "sql_query"))


def _query_over_frame(call: Call) -> list[str]:
    rows = _rows_of_frame(call.argument(1, "df"))
    return _over(call.argument(2, "virtual_table_name"), rows, call.argument(3, "sql_query"))


def _frame_written(call: Call) -> str:
    return f"COPY ({_rows_of_frame(call.argument(1, 'df'))}) TO {literal(call.argument(2, 'filename', 'file_name'))}"


def _table_updated(call: Call) -> str:
    """Of its expressions only the subqueries are kept, since the rest may be values."""
    changes = {quoted(name): _subquery(value) or "?" for name, value in call.argument(1, "set").items()}
    assignments = ", ".join(f"{name} = {value}" for name, value in changes.items())
    condition = _subquery(call.kwargs.get("condition")) or "true"
    return f"UPDATE {_table_of(call)} SET {assignments} WHERE {condition}"


def _subquery(expression: object) -> str | None:
    """The text of an argument that holds one."""
    if isinstance(expression, str | sys.modules["duckdb"].Expression) and _SUBQUERY.search(str(expression)):
        return str(expression)
    return None


def _result(call: Call) -> str:
    return query_of(call.result)


def _file_written(call: Call) -> str:
    return f"COPY ({_rows(call)}) TO {literal(call.argument(1, 'file_name'))}"


def _table_created(call: Call) -> str:
    return f"CREATE TABLE {call.argument(1, 'table_name')} AS {_rows(call)}"


def _view_created(call: Call) -> str:
    return f"CREATE OR REPLACE VIEW {quoted(call.argument(1, 'view_name'))} AS {_rows(call)}"


def _table_of(call: Call) -> str:
    return re.sub(r"(?is)^SELECT \* FROM (.*?)(?: AS \S+)?$", r"\1", call.args[0].sql_query().strip())


SqlOf = Callable[[Call], str | list[str]]

_CONNECTION_SQL: dict[str, SqlOf] = {
    **dict.fromkeys(("execute", "executemany", "sql", "query", "from_query"), _with_paths),
    **dict.fromkeys(("table", "view", "table_function", "read_csv", "read_json", "read_parquet"), _result),
    **dict.fromkeys(("from_csv_auto", "from_parquet"), _result),
    "append": _rows_appended,
    "appender": lambda call: f"INSERT INTO {call.argument(1, 'table')} VALUES (?)",
    "begin": lambda call: "BEGIN",
    "commit": lambda call: "COMMIT",
    "rollback": lambda call: "ROLLBACK",
}
_RELATION_SQL: dict[str, SqlOf] = {
    **dict.fromkeys(("to_parquet", "write_parquet", "to_csv", "write_csv"), _file_written),
    **dict.fromkeys(("create", "to_table"), _table_created),
    **dict.fromkeys(("create_view", "to_view"), _view_created),
    **dict.fromkeys(("df", "to_df", "fetchdf", "pl", "arrow", "to_arrow_table", "fetch_arrow_table"), _rows),
    "insert_into": lambda call: f"INSERT INTO {call.argument(1, 'table_name')} {_rows(call)}",
    "insert": lambda call: f"INSERT INTO {_table_of(call)} VALUES (?)",
    "update": _table_updated,
    "query": _query_over_relation,
}
_FRAME_SQL: dict[str, SqlOf] = {"query_df": _query_over_frame, "write_csv": _frame_written}
_NAME_VARIABLES = (_with_paths, _query_over_relation, _query_over_frame, None)
"""The calls whose text is the user's, and may name a frame by its variable."""
_FRAME_RELATIONS = ("aggregate", "alias", "arrow", "df", "distinct", "filter", "limit", "order", "project")
"""The module's further functions that make a relation of a frame."""
_READING_PROTOCOLS = ("__getitem__", "__len__", "__arrow_c_stream__")


def _watch_of(connection: Any) -> Watch:
    watch = _watches.get(connection)
    if watch is None:
        connection_class = sys.modules["duckdb"].DuckDBPyConnection
        cursor, execute = inspect.unwrap(connection_class.cursor), inspect.unwrap(connection_class.execute)
        watch = _watches[connection] = Watch(DuckDb(connection, cursor, execute, _instance_of(connection)))
    return watch


def _instance_of(connection: Any) -> Instance:
    instance = _instances.get(connection)
    if instance is None:
        instance = _instances[connection] = Instance()
    return instance


def _watching(sql_of: SqlOf | None, connection_of: Callable[[Call], Any], *, bound: bool = True) -> Function:
    """A module's function is told of as if it were a method, so that its arguments have the same positions."""
    unbound = () if bound else (None,)
    # From version 2, these go on to call a relation's method, which must not count again.
    context = recorder.paused if sql_of in _FRAME_SQL.values() else nullcontext

    def make_wrapper(function: Function) -> Function:
        duckdb_error = sys.modules["duckdb"].Error

        def watched(*args: Any, **kwargs: Any) -> Any:
            caller = sys._getframe(1)
            try:
                with context():
                    result = _call_from(caller, function, args, kwargs)
            except duckdb_error as error:
                if sql_of is _with_paths:
                    _failed(Call((*unbound, *args), kwargs, None), connection_of, error)
                raise
            _succeeded(Call((*unbound, *args), kwargs, result), sql_of, connection_of, caller)
            _release_locals(caller)
            return result

        return watched

    return make_wrapper


def _failed(call: Call, connection_of: Callable[[Call], Any], error: Exception) -> None:
    watch, sql = None, None
    if recorder.active():
        with recorder.guarded("watching DuckDB"):
            watch, sql = _watch_of(connection_of(call)), _with_paths(call)
    if watch and sql:
        watch.failed(error, sql, call.args[2:], atomic=False)


def _succeeded(call: Call, sql_of: SqlOf | None, connection_of: Callable[[Call], Any], caller: FrameType) -> None:
    if recorder.is_paused():
        return
    watch, rows, run = None, None, None
    statements: list[str] = []
    earlier: list[tuple[Any, str]] = []
    with recorder.guarded("watching DuckDB"):
        connection = connection_of(call)
        if not is_within(caller.f_globals.get("__name__", ""), ["duckdb"]):
            earlier = [(each, f"SELECT 1 FROM ({query_of(each)})") for each in _take_uncounted(call.args)]
        if _is_relation(call.result):
            _owners[call.result] = weakref.ref(connection)
            _take_uncounted([call.result])
        if sql_of:
            own = sql_of(call)
            statements += [own] if isinstance(own, str) else own
        elif _is_relation(call.result) and any(map(_subquery, (*call.args, *call.kwargs.values()))):
            statements.append(_result(call))
        if statements or earlier:
            watch = _watch_of(connection)
        if watch and sql_of is _with_paths and watch.needs_the_database(statements[-1]):
            earlier += [(each, query_of(each)) for each in _take_uncounted(_variables_in(statements[-1], caller))]
        if call.result is connection and sql_of is _with_paths:  # other methods leave an old count
            rows = connection.rowcount
        run = Run(call, connection, caller if sql_of in _NAME_VARIABLES else None, watch, statements)
    if run is None:
        return
    if watch and isinstance(watch.database, DuckDb):
        for _, sql in earlier:
            with watch.database.seen_from(run.frame_named, sql):
                watch.executed(sql, None, False)
        with run.taking_result():
            for sql in statements:
                with watch.database.seen_from(run.frame_named, sql):
                    _forget_other_frames(watch, watch.database)
                    watch.executed(sql, rows, False, call.args[2:])
    with recorder.guarded("watching DuckDB"):
        run.finish()


def _forget_other_frames(watch: Watch, database: DuckDb) -> None:
    with recorder.guarded("watching DuckDB"):
        if database.names_another_frame():
            watch.forget()


def _is_relation(value: object) -> bool:
    return type(value) is sys.modules["duckdb"].DuckDBPyRelation


def _take_uncounted(values: Iterable[Any]) -> list[Any]:
    """The relations among these whose tables and files the recording has yet to hear of."""
    recording = recorder.current
    uncounted = []
    for value in values:
        if recording and _is_relation(value):
            counted_in = _counted_in.get(value)
            if counted_in is None or counted_in() is not recording:
                _counted_in[value] = weakref.ref(recording)
                uncounted.append(value)
    return uncounted


def _variables_in(sql: str, caller: FrameType) -> list[Any]:
    scopes = (caller.f_locals, caller.f_globals)
    return [scope[word] for word in set(re.findall(r"\w+", sql)) for scope in scopes if word in scope]


def _own_connection(call: Call) -> Any:
    return call.args[0]


def _relations_connection(call: Call) -> Any:
    relation = call.args[0]
    if hasattr(type(relation), "_con"):  # from version 2, where it is written in Python
        return relation._con
    reference = _owners.get(relation)
    return (reference and reference()) or _modules_connection()


def _modules_connection() -> Any:
    default = sys.modules["duckdb"].default_connection
    return default() if callable(default) else default  # a function from version 1.2


def _default_connection(call: Call) -> Any:
    return call.kwargs.get("connection") or _modules_connection()


def _wrap_relations(relation_class: Any, name: str) -> None:
    """Any method may give a new relation, which belongs to the same connection."""
    for other, method in list(vars(relation_class).items()):
        is_public = not other.startswith("_") or other in _READING_PROTOCOLS
        if callable(method) and is_public and other != name:
            patching.wrap(relation_class, other, _watching(_RELATION_SQL.get(other), _relations_connection))


def _noting(note: Callable[[Call], None]) -> Function:
    """For calls that matter to a task even where they come before it, as at the top of a DAG file."""

    def make_wrapper(function: Function) -> Function:
        def noted(*args: Any, **kwargs: Any) -> Any:
            result = function(*args, **kwargs)
            if not recorder.is_paused():
                with recorder.guarded("watching DuckDB"):
                    note(Call(args, kwargs, result))
            return result

        return noted

    return make_wrapper


def _connected(call: Call) -> None:
    if call.argument(0, "database") in (None, "", ":memory:"):
        _instances[call.result] = Instance(f"{os.getpid()}-{id(call.result)}")


def _duplicated(call: Call) -> None:
    _instances[call.result] = _instance_of(call.args[0])


def _registered(connection: Any, call: Call, first: int) -> None:
    watch = _watch_of(connection)
    if isinstance(watch.database, DuckDb):
        watch.database.register(call.argument(first, "view_name"), call.argument(first + 1, "python_object"))
        watch.forget()


def _appending_by_query(recording: Recording, call: Call) -> None:
    recording.gap("appended rows through a query", "statement", "duckdb", ["duckdb://", LOCAL_FILES])


def _call_from(caller: FrameType, function: Function, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Call as if from the caller's frame, which is where DuckDB looks for the `df` of `SELECT * FROM df`."""
    names = {"_contrail_function": function, "_contrail_args": args, "_contrail_kwargs": kwargs}
    own = caller.f_locals
    return eval(_CALL, caller.f_globals, names if own is caller.f_globals else {**own, **names})


def _release_locals(frame: FrameType) -> None:
    """Before Python 3.13, reading a function's locals leaves a copy on its frame, which would outlive `del df`."""
    if sys.version_info < (3, 13) and frame.f_code.co_flags & inspect.CO_OPTIMIZED and frame.f_trace is None:
        snapshot = frame.f_locals
        is_ours_alone = sys.getrefcount(snapshot) == 3  # the frame's reference, this name's and the argument's
        if is_ours_alone:
            for name in frame.f_code.co_varnames:
                snapshot.pop(name, None)


def _hooks() -> Iterator[Hook]:
    for name in (*_CONNECTION_SQL, "from_df", "from_arrow", "values"):
        sql_of = _CONNECTION_SQL.get(name)
        is_optional = name not in ("execute", "executemany", "sql", "commit", "rollback")
        yield wrap(f"duckdb:DuckDBPyConnection.{name}", _watching(sql_of, _own_connection), optional=is_optional)
        yield wrap(f"duckdb:{name}", _watching(sql_of, _default_connection, bound=False), optional=is_optional)
    for name in (*_FRAME_SQL, *_FRAME_RELATIONS):
        yield wrap(f"duckdb:{name}", _watching(_FRAME_SQL.get(name), _default_connection, bound=False), optional=True)
    for name in duckdb_results.FETCHES:
        yield wrap(f"duckdb:DuckDBPyConnection.{name}", duckdb_results.fetching(_own_connection), optional=True)
        yield wrap(f"duckdb:{name}", duckdb_results.fetching(_default_connection), optional=True)
    for name in ("register", "unregister"):
        yield wrap(f"duckdb:DuckDBPyConnection.{name}", _noting(lambda call: _registered(call.args[0], call, 1)))
        yield wrap(f"duckdb:{name}", _noting(lambda call: _registered(_default_connection(call), call, 0)))
    yield wrap("duckdb:DuckDBPyConnection.executemany", passed_rows.inserting)
    yield observe("duckdb:DuckDBPyConnection.query_appender", _appending_by_query, optional=True)
    yield observe("duckdb:query_appender", _appending_by_query, optional=True)
    yield wrap("duckdb:connect", _noting(_connected))
    yield wrap("duckdb:DuckDBPyConnection.cursor", _noting(_duplicated))
    yield wrap("duckdb:DuckDBPyConnection.duplicate", _noting(_duplicated), optional=True)
    yield Hook("duckdb:DuckDBPyRelation.sql_query", _wrap_relations)


PROBE = Probe(list(_hooks()), drivers=["duckdb", "_duckdb"])
