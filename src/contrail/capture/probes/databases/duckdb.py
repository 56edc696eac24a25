"""DuckDB: its connections, its module-level functions and its relations."""

import inspect
import os
import re
import sys
import weakref
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

from contrail.capture import patching, recorder
from contrail.capture.databases.base import quoted
from contrail.capture.databases.duckdb import DuckDb, literal
from contrail.capture.databases.watch import Watch
from contrail.capture.patching import Call, Function
from contrail.capture.probe import Hook, Probe, observe, wrap
from contrail.capture.recording import Recording
from contrail.capture.weak_map import WeakMap

_APPENDED = "df_appended"
_CALL = compile("_contrail_function(*_contrail_args, **_contrail_kwargs)", "<contrail>", "eval")
_PARAMETER_AS_PATH = re.compile(r"(?:\bread_\w+|_scan|\bglob)\s*\(\s*\[?\s*[?$]|\b(?:TO|FROM)\s+[?$]", re.IGNORECASE)
_PARAMETER = re.compile(r"'[^']*'|\"[^\"]*\"|(\?|\$\w+)")

_watches: WeakMap[Watch] = WeakMap()
_instances: WeakMap[str] = WeakMap()
"""The connections to a database in memory that is not shared by name."""
_owners: "WeakMap[weakref.ref[Any]]" = WeakMap()
"""The connection of each relation."""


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
    return f"SELECT * FROM ({call.args[0].sql_query()})"


def _rows_appended(call: Call) -> str:
    values = ", ".join(f"{_APPENDED}.{quoted(str(name))}" for name in call.argument(2, "df").columns)
    by_name = "BY NAME" if call.kwargs.get("by_name") else ""
    return f"INSERT INTO {call.argument(1, 'table_name')} {by_name} SELECT {values} FROM {_APPENDED}"


def _result(call: Call) -> str:
    return str(call.result.sql_query())


def _file_written(call: Call) -> str:
    return f"COPY ({_rows(call)}) TO {literal(call.argument(1, 'file_name'))}"


def _table_created(call: Call) -> str:
    return f"CREATE TABLE {call.argument(1, 'table_name')} AS {_rows(call)}"


def _view_created(call: Call) -> str:
    return f"CREATE OR REPLACE VIEW {quoted(call.argument(1, 'view_name'))} AS {_rows(call)}"


def _table_of(call: Call) -> str:
    return re.sub(r"(?is)^SELECT \* FROM (.*?)(?: AS \S+)?$", r"\1", call.args[0].sql_query().strip())


SqlOf = Callable[[Call], str]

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
    "update": lambda call: f"UPDATE {_table_of(call)} SET {quoted(next(iter(call.argument(1, 'set'))))} = ?",
}


def _watch_of(connection: Any) -> Watch:
    watch = _watches.get(connection)
    if watch is None:
        connection_class = sys.modules["duckdb"].DuckDBPyConnection
        cursor, execute = inspect.unwrap(connection_class.cursor), inspect.unwrap(connection_class.execute)
        watch = _watches[connection] = Watch(DuckDb(connection, cursor, execute, _instances.get(connection) or ""))
    return watch


def _watching(sql_of: SqlOf | None, connection_of: Callable[[Call], Any], *, bound: bool = True) -> Function:
    """A module's function is told of as if it were a method, so that its arguments have the same positions."""
    unbound = () if bound else (None,)

    def make_wrapper(function: Function) -> Function:
        duckdb_error = sys.modules["duckdb"].Error

        def watched(*args: Any, **kwargs: Any) -> Any:
            caller = sys._getframe(1)
            try:
                result = _call_from(caller, function, args, kwargs)
            except duckdb_error as error:
                tell(Call((*unbound, *args), kwargs, None), caller, error)
                raise
            tell(Call((*unbound, *args), kwargs, result), caller, None)
            _release_locals(caller)
            return result

        return watched

    def tell(call: Call, caller: FrameType, error: Exception | None) -> None:
        watch, sql, rows = None, None, None
        if recorder.active():
            with recorder.guarded("watching DuckDB"):
                connection = connection_of(call)
                if isinstance(call.result, sys.modules["duckdb"].DuckDBPyRelation):
                    _owners[call.result] = weakref.ref(connection)
                if sql_of and (not error or sql_of is _with_paths):
                    watch, sql = _watch_of(connection), sql_of(call)
                if call.result is connection and sql_of is _with_paths:  # other methods leave an old count
                    rows = connection.rowcount
        if watch and sql and error:
            watch.failed(error, sql, call.args[2:], atomic=False)
        elif watch and sql and isinstance(database := watch.database, DuckDb):
            with database.seen_from(caller, sql):
                watch.executed(sql, rows, False, call.args[2:])

    return make_wrapper


def _own_connection(call: Call) -> Any:
    return call.args[0]


def _relations_connection(call: Call) -> Any:
    reference = _owners.get(call.args[0])
    return (reference and reference()) or sys.modules["duckdb"].default_connection()


def _default_connection(call: Call) -> Any:
    return call.kwargs.get("connection") or sys.modules["duckdb"].default_connection()


def _wrap_relations(relation_class: Any, name: str) -> None:
    """Any method may give a new relation, which belongs to the same connection."""
    for other, method in list(vars(relation_class).items()):
        is_public = not other.startswith("_") or other == "__getitem__"
        if callable(method) and is_public and other != name:
            patching.wrap(relation_class, other, _watching(_RELATION_SQL.get(other), _relations_connection))


def _connected(recording: Recording, call: Call) -> None:
    if call.argument(0, "database") in (None, "", ":memory:"):
        _instances[call.result] = f"{os.getpid()}-{id(call.result)}"


def _duplicated(recording: Recording, call: Call) -> None:
    _instances[call.result] = _instances.get(call.args[0]) or ""


def _registered(connection: Any, call: Call, first: int) -> None:
    watch = _watch_of(connection)
    if isinstance(watch.database, DuckDb):
        watch.database.register(call.argument(first, "view_name"), call.argument(first + 1, "python_object"))
        watch.forget()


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
    for name in ("register", "unregister"):
        yield observe(f"duckdb:DuckDBPyConnection.{name}", lambda _, call: _registered(call.args[0], call, 1))
        yield observe(f"duckdb:{name}", lambda _, call: _registered(_default_connection(call), call, 0))
    yield observe("duckdb:connect", _connected)
    yield observe("duckdb:DuckDBPyConnection.cursor", _duplicated)
    yield observe("duckdb:DuckDBPyConnection.duplicate", _duplicated, optional=True)
    yield Hook("duckdb:DuckDBPyRelation.sql_query", _wrap_relations)


PROBE = Probe(list(_hooks()), sqlalchemy_drivers=["duckdb_engine"])
