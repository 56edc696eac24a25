"""DuckDB: its connections, its module-level functions and its relations."""

import inspect
import os
import re
import sys
import weakref
from collections.abc import Callable
from types import FrameType
from typing import Any

from contrail.capture import recorder
from contrail.capture.databases.base import quoted
from contrail.capture.databases.duckdb import DuckDb, literal
from contrail.capture.databases.watch import Watch
from contrail.capture.ledger import Ledger
from contrail.capture.patching import Call, Function, observe, wrap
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


def attach(duckdb: Any) -> None:
    connection_class, relation_class = duckdb.DuckDBPyConnection, duckdb.DuckDBPyRelation
    plain_cursor, plain_execute = connection_class.cursor, connection_class.execute

    def watch_of(connection: Any) -> Watch:
        watch = _watches.get(connection)
        if watch is None:
            database = DuckDb(connection, plain_cursor, plain_execute, _instances.get(connection) or "")
            watch = _watches[connection] = Watch(database)
        return watch

    def watching(sql_of: SqlOf | None, connection_of: Callable[[Call], Any], *, bound: bool = True) -> Function:
        def make_wrapper(function: Function) -> Function:
            def watched(*args: Any, **kwargs: Any) -> Any:
                caller = sys._getframe(1)
                try:
                    result = _call_from(caller, function, args, kwargs)
                except duckdb.Error as error:
                    tell(Call(args if bound else (None, *args), kwargs, None), caller, error)
                    raise
                tell(Call(args if bound else (None, *args), kwargs, result), caller, None)
                _release_locals(caller)
                return result

            return watched

        def tell(call: Call, caller: FrameType, error: Exception | None) -> None:
            watch, sql, rows = None, None, None
            if recorder.active():
                with recorder.guarded("watching DuckDB"):
                    connection = connection_of(call)
                    if isinstance(call.result, relation_class):
                        _owners[call.result] = weakref.ref(connection)
                    if sql_of and (not error or sql_of is _with_paths):
                        watch, sql = watch_of(connection), sql_of(call)
                    if call.result is connection and sql_of is _with_paths:  # other methods leave an old count
                        rows = connection.rowcount
            if watch and sql and error:
                watch.failed(error, sql, call.args[2:], atomic=False)
            elif watch and sql and isinstance(database := watch.database, DuckDb):
                with database.seen_from(caller, sql):
                    watch.executed(sql, rows, False, call.args[2:])

        return make_wrapper

    def owner(call: Call) -> Any:
        reference = _owners.get(call.args[0])
        return (reference and reference()) or duckdb.default_connection()

    def default(call: Call) -> Any:
        return call.kwargs.get("connection") or duckdb.default_connection()

    for name in (*_CONNECTION_SQL, "from_df", "from_arrow", "values"):
        wrap(connection_class, name, watching(_CONNECTION_SQL.get(name), lambda call: call.args[0]))
        wrap(duckdb, name, watching(_CONNECTION_SQL.get(name), default, bound=False))
    for name, method in list(vars(relation_class).items()):
        if callable(method) and (not name.startswith("_") or name == "__getitem__") and name != "sql_query":
            wrap(relation_class, name, watching(_RELATION_SQL.get(name), owner))
    for name in ("register", "unregister"):
        observe(connection_class, name, lambda ledger, call: _registered(watch_of(call.args[0]), call, 1))
        observe(duckdb, name, lambda ledger, call: _registered(watch_of(default(call)), call, 0))
    observe(duckdb, "connect", _connected)
    for name in ("cursor", "duplicate"):
        observe(connection_class, name, _duplicated)


def _connected(ledger: Ledger, call: Call) -> None:
    if call.argument(0, "database") in (None, "", ":memory:"):
        _instances[call.result] = f"{os.getpid()}-{id(call.result)}"


def _duplicated(ledger: Ledger, call: Call) -> None:
    _instances[call.result] = _instances.get(call.args[0]) or ""


def _registered(watch: Watch, call: Call, first: int) -> None:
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
