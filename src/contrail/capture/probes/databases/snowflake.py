"""Snowflake's connector: version 4, in Python, and version 5, around a core in Rust.

Its commits, `execute_string`, Snowpark, SQLAlchemy and Airflow's hook all send their SQL through its cursors.
"""

import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial, wraps
from typing import Any

from contrail.capture import recorder
from contrail.capture.databases import snowflake_text
from contrail.capture.databases.base import ANSWER_SECONDS
from contrail.capture.databases.snowflake import Rows, account_of
from contrail.capture.databases.snowflake_session import SnowflakeWatch, Text
from contrail.capture.databases.snowflake_stages import Listing, listing
from contrail.capture.patching import Call, Function
from contrail.capture.probe import Hook, Probe, observe, wrap
from contrail.capture.probes.frames import sql as frame_sql
from contrail.capture.recording import Recording
from contrail.capture.weak_map import WeakMap
from contrail.model.gaps import LOCAL_FILES

_COMPILATION_ERRORS = (2003, 2043, 3001)
"""An object does not exist, or the role may not see it."""
_SCOPE = ("snowflake://", LOCAL_FILES, "s3://", "gs://", "abfss://")

_watches: WeakMap[SnowflakeWatch] = WeakMap()
_is_inside_call = ContextVar("contrail_inside_snowflake_call", default=False)
_is_writing_frame = ContextVar("contrail_writing_frame", default=False)


# The connection


def _watch_of(connection: Any, recording: Recording) -> SnowflakeWatch:
    watch = _watches.get(connection)
    if watch is None or watch.recording is not recording:
        reference = weakref.ref(connection)
        autocommit = str(connection._session_parameters.get("AUTOCOMMIT")).lower() != "false"
        ask, outcome_of = partial(_ask, reference), partial(_outcome_of, reference)
        watch = _watches[connection] = SnowflakeWatch(account_of(connection), ask, outcome_of, autocommit, recording)
    return watch


def _ask(reference: Callable[[], Any], question: str) -> Rows:
    connection = reference()
    messages = len(connection.messages)
    cursor = connection.cursor()
    try:
        cursor.execute(question, timeout=ANSWER_SECONDS)
        names = [column.name for column in cursor.description]
        return [dict(zip(names, row, strict=True)) for row in cursor.fetchall()]
    except Exception as error:
        if getattr(error, "errno", None) in _COMPILATION_ERRORS:
            return []
        raise
    finally:
        cursor.close()
        del connection.messages[messages:]


def _outcome_of(reference: Callable[[], Any], query_id: str) -> bool | None:
    return _outcome(reference().get_query_status(query_id))


def _outcome(status: Any) -> bool | None:
    if status.name in ("FAILED_WITH_ERROR", "FAILED_WITH_INCIDENT", "ABORTED"):
        return False
    return True if status.name == "SUCCESS" else None


def _heard_status(recording: Recording, call: Call) -> None:
    status = call.result[0] if isinstance(call.result, tuple) else call.result
    if watch := _watches.get(call.args[0]):
        with watch.lock:
            watch.ended(call.argument(1, "sf_qid"), _outcome(status))


def _fetches_by_id(recording: Recording, call: Call) -> None:
    watch = _watch_of(call.args[0].connection, recording)
    if not _is_inside_call.get() and call.argument(1, "sfqid") not in watch.query_ids:
        recording.add(watch.database.gap("fetched the result of a query that ran elsewhere"))


def _closing(close: Function) -> Function:
    def close_watched(connection: Any, /, *args: Any, **kwargs: Any) -> Any:
        watch = _watches.get(connection)
        if watch and recorder.active():
            with recorder.guarded("watching Snowflake"), watch.lock:
                watch.settle()
        return close(connection, *args, **kwargs)

    return close_watched


# Statements


class _Statement:
    """One call of a cursor's method, from before it is sent."""

    def __init__(self, method: str, call: Call, recording: Recording) -> None:
        self._cursor = call.args[0]
        self._options = call.kwargs
        self._is_async = method == "execute_async" or bool(call.kwargs.get("_exec_async"))
        connection = self._cursor.connection
        self.watch = _watch_of(connection, recording)

        sql = call.argument(1, "command", "operation") or ""
        parameters = call.argument(2, "params", "parameters", "seqparams", "seq_of_parameters")
        if method != "executemany":
            sql = snowflake_text.with_bound_names(sql, parameters)
        elif isinstance(parameters, list | tuple) and not parameters:
            sql = ""
        if _is_writing_frame.get():
            sql = snowflake_text.as_insert(sql)
        self._transfer = snowflake_text.TRANSFER.match(sql)
        self._files_before: Listing = set()
        if self._transfer:
            sql = ""
            if self._transfer[1].upper() == "GET":
                self._files_before = listing(snowflake_text.unquoted(self._transfer[3]))
        with self.watch.lock:
            self._text: Text = self.watch.before(sql, parameters, (connection.database, connection.schema))

    def failed(self, error: BaseException) -> None:
        self.watch.refused(self._text, error)

    def returned(self) -> None:
        if self._transfer:
            self._transferred(*map(snowflake_text.unquoted, self._transfer.groups()))
            return
        self.watch.sent(self._text)
        self.watch.query_ids.append(self._cursor.sfqid)
        if self._is_async:
            self.watch.running[self._cursor.sfqid] = self._text
        else:
            self.watch.succeeded(self._text, self._cursor.rowcount)

    def _transferred(self, verb: str, source: str, target: str) -> None:
        if verb.upper() == "GET":
            self.watch.stages.got(source, listing(target) - self._files_before)
        elif not _is_writing_frame.get():
            self.watch.stages.put(source if self._options.get("file_stream") is None else None, target)


def _tasks_recording() -> Recording | None:
    if _is_inside_call.get():
        return None
    # `write_pandas` runs paused, but for its statements. Our own questions are put from inside one of those.
    return recorder.current if _is_writing_frame.get() else recorder.active()


@contextmanager
def _setting(variable: ContextVar[bool]) -> Iterator[None]:
    token = variable.set(True)
    try:
        yield
    finally:
        variable.reset(token)


def _running(method: str, run: Function) -> Function:
    def run_watched(*args: Any, **kwargs: Any) -> Any:
        recording = _tasks_recording()
        if recording is None or kwargs.get("_describe_only"):
            return run(*args, **kwargs)
        with _setting(_is_inside_call):
            statement = None
            with recorder.guarded("watching Snowflake"):
                statement = _Statement(method, Call(args, kwargs, None), recording)
                args, kwargs = _renumbered(args, kwargs, statement.watch)
            if statement is None:
                return run(*args, **kwargs)
            statement.watch.statements_sent += 1
            try:
                result = run(*args, **kwargs)
            except BaseException as error:
                with recorder.guarded("watching Snowflake"), statement.watch.lock:
                    statement.failed(error)
                raise
            with recorder.guarded("watching Snowflake"), statement.watch.lock:
                statement.returned()
            return result

    return run_watched


def _renumbered(args: tuple[Any, ...], kwargs: dict[str, Any], watch: SnowflakeWatch) -> tuple[Any, Any]:
    def change(sql: Any) -> Any:
        if isinstance(sql, str) and snowflake_text.EARLIER_QUERY.search(sql):
            return snowflake_text.renumbered(sql, watch.renumber)
        return sql

    given_by_name = {name: change(kwargs[name]) for name in kwargs.keys() & {"command", "operation"}}
    return (args[0], *map(change, args[1:2]), *args[2:]), kwargs | given_by_name


# Frames, and the transfers that Snowpark makes without SQL


def _writing_frame(write: Function) -> Function:
    """The files and the stage that carry the rows are the connector's own."""

    def write_watched(*args: Any, **kwargs: Any) -> Any:
        if recorder.active() is None:
            return write(*args, **kwargs)
        with recorder.paused(), _setting(_is_writing_frame):
            return write(*args, **kwargs)

    watched = wraps(write)(write_watched)
    return frame_sql.writing_table(lambda op: frame_sql.given_whole(op.get("df"), None), 1)(watched)


def _uploaded(recording: Recording, call: Call) -> None:
    if _is_inside_call.get():  # as `executemany` stages its rows
        return
    source = call.argument(1, "local_file_name", "input_stream")
    url = snowflake_text.unquoted(source) if isinstance(source, str) else None
    location = snowflake_text.unquoted(call.argument(2, "stage_location"))
    _watch_of(call.args[0].connection, recording).stages.put(url, location)


def _downloaded(recording: Recording, call: Call) -> None:
    location = snowflake_text.unquoted(call.argument(1, "stage_location"))
    _watch_of(call.args[0].connection, recording).stages.got(location, set())
    if call.result is None:
        recording.gap("downloaded files from a stage without SQL", "library", "snowflake", [LOCAL_FILES])


def _used_asyncio(recording: Recording, call: Call) -> None:
    recording.gap("used the asyncio interface of Snowflake's connector", "library", "snowflake", _SCOPE)


def _on_cursors(hook: Hook) -> Hook:
    """Put a hook on the class that has the method. Connector 3 has no base class for its cursors."""

    def attach(cursor_class: type, name: str) -> None:
        hook.attach(next(cls for cls in cursor_class.__mro__ if name in vars(cls)), name)

    return hook._replace(target=f"snowflake.connector:cursor.SnowflakeCursor.{hook.target}", attach=attach)


_CONNECTION = "snowflake.connector:SnowflakeConnection"

PROBE = Probe(
    hooks=[
        *(_on_cursors(wrap(name, partial(_running, name))) for name in ("execute", "executemany", "execute_async")),
        _on_cursors(observe("get_results_from_sfqid", _fetches_by_id)),
        *(_on_cursors(observe(name, _uploaded, optional=True)) for name in ("_upload", "_upload_stream")),
        *(_on_cursors(observe(name, _downloaded, optional=True)) for name in ("_download", "download_stream")),
        *(_on_cursors(wrap(name, frame_sql.fetching_frame)) for name in ("fetch_pandas_all", "fetch_arrow_all")),
        wrap(f"{_CONNECTION}.close", _closing),
        observe(f"{_CONNECTION}.get_query_status", _heard_status),
        # Each version has one of these, through which a wait for a result goes.
        observe(f"{_CONNECTION}._get_query_status", _heard_status, optional=True),
        observe(f"{_CONNECTION}._get_query_status_with_response", _heard_status, optional=True),
        wrap("snowflake.connector.pandas_tools:write_pandas", _writing_frame),
        observe("snowflake.connector.aio:SnowflakeConnection.cursor", _used_asyncio, optional=True),
    ],
    connections=["snowflake.connector"],
    native_packages=["snowflake"],
    own_files=["snowflake.connector"],
    drivers=["snowflake.connector"],
)
