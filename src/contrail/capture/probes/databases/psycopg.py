"""psycopg 3, whose blocking and asynchronous classes share generators that do the protocol's work.

Those generators run under the connection's own lock, so one wrapper of each serves both kinds, and serves threads.
"""

import contextlib
import inspect
import select
import sys
from collections.abc import AsyncIterator, Callable, Generator, Iterator
from functools import partial
from typing import Any

from contrail.capture import patching, recorder, signals
from contrail.capture.databases import passed_rows, servers
from contrail.capture.databases.base import ANSWER_SECONDS, GIVE_UP_SECONDS, network_namespace
from contrail.capture.databases.effects import Effect
from contrail.capture.databases.postgres import ACTIVE, IDLE, UNKNOWN, Link
from contrail.capture.databases.watch import Rows, Watch
from contrail.capture.native_types import wrap_method
from contrail.capture.patching import Call, Function
from contrail.capture.probe import Hook, Probe, wrap
from contrail.capture.probes.databases.python_drivers import on_connect, watch_at_first_use, watch_of
from contrail.capture.recording import Recording

Steps = Generator[Any, Any, Any]

_COMMAND_OK, _TUPLES_OK = 1, 2
_LIBPQ_STATEMENTS = ("exec_", "exec_params", "prepare", "send_query", "send_query_params", "send_prepare")
"""Those that take a text. Running a prepared statement is left out, since that is what loops do."""


class _Link(Link):
    """Speaks to libpq directly, past psycopg's implicit BEGIN and its prepared statements."""

    def status(self) -> int:
        connection = self.connection()
        if connection is None or connection.closed:
            return UNKNOWN
        return ACTIVE if connection.pgconn.pipeline_status else int(connection.pgconn.transaction_status)

    def run(self, commands: str, query: str | None = None) -> str | None:
        connection: Any = self.connection()
        connection.pgconn.send_query(f"{commands}; {query or ''}".encode())
        *_, result = _results(connection)
        if result.status not in (_COMMAND_OK, _TUPLES_OK):
            raise RuntimeError("the catalog query failed")
        value = result.get_value(0, 0) if query else None
        return bytes(value).decode() if value else None


def _results(connection: Any) -> Iterator[Any]:
    pgconn = connection.pgconn
    while pgconn.flush():
        _wait(connection, select.POLLOUT)
    while True:
        while pgconn.is_busy():
            _wait(connection, select.POLLIN)
            pgconn.consume_input()
        result = pgconn.get_result()
        if result is None:
            return
        yield result


def _wait(connection: Any, event: int) -> None:
    """A server that is silent past its own time limit may be frozen, and the task's time-out must still fire."""
    poll = select.poll()
    poll.register(connection.pgconn.socket, event)
    if poll.poll(1000 * ANSWER_SECONDS):
        return
    # An event loop's time-outs stand still while we wait. Closing the connection lets it go on, and is loud.
    is_async = hasattr(connection, "__aenter__")
    with signals.interruptible():
        is_ready = poll.poll(1000 * (GIVE_UP_SECONDS - ANSWER_SECONDS) if is_async else None)
    if not is_ready:
        connection.pgconn.finish()
        raise TimeoutError("the server did not answer")


def _in_base(target: str, make_wrapper: Callable[[Function], Function]) -> Hook:
    """Wrap a method in the private base class that the blocking and the asynchronous class share."""

    def attach(public_class: type, name: str) -> None:
        patching.wrap(_base_with(public_class, name), name, make_wrapper)

    return Hook(f"psycopg:{target}", attach)


def _base_with(public_class: type, method: str) -> type:
    return next(base for base in public_class.__mro__ if method in vars(base))


def _new_watch(connection: Any) -> Watch:
    info = connection.info
    connect = partial(sys.modules["psycopg"].connect, info.dsn, password=info.password or None)
    return Watch(servers.behind_postgres_driver(_Link(connection, "psycopg:OperationalError"), info, connect))


def _watch_of_cursor(cursor: Any) -> Watch | None:
    return watch_at_first_use(cursor.connection, _new_watch)


def _tell(cursor: Any, watch: Watch, query: Any, parameters: Any, rows: Rows) -> None:
    connection = cursor.connection
    # A pipeline holds its writes back as a transaction does, and what it has run is known only at its end.
    in_pipeline = connection._pipeline is not None
    transactional = in_pipeline or connection.pgconn.transaction_status != IDLE
    if not in_pipeline and watch.repeated(query, rows, transactional):  # type: ignore[arg-type]
        return
    sql = _text(cursor, query) if recorder.active() else None
    if sql is not None:
        watch.executed(sql, rows, transactional, parameters)


def _text(cursor: Any, query: Any) -> str | None:
    if isinstance(query, str):
        return query
    with recorder.guarded("watching psycopg"):
        # Composed SQL and template strings have been turned into bytes by now.
        sent: bytes = query if isinstance(query, bytes) else cursor._query.query
        return sent.decode(cursor.connection.info.encoding)
    return None


def _executing(execute: Function) -> Function:
    def execute_watched(cursor: Any, query: Any, params: Any = None, *args: Any, **kwargs: Any) -> Steps:
        watch = _watch_of_cursor(cursor)
        with _telling_failure(cursor, query, params):
            yield from execute(cursor, query, params, *args, **kwargs)
        if watch:
            _tell(cursor, watch, query, params, cursor.rowcount)

    return execute_watched


def _executing_in_loops(execute: Function) -> Function:
    """As `_executing`, for the method that loops call: it packs no arguments, and counts a repeat by itself."""

    def execute_watched(
        cursor: Any, query: Any, params: Any = None, *, prepare: Any = None, binary: Any = None
    ) -> Steps:
        connection = cursor._conn
        watch = getattr(connection, "_contrail", None) or _watch_of_cursor(cursor)
        try:
            yield from execute(cursor, query, params, prepare=prepare, binary=binary)
        except BaseException as error:
            _failed(cursor, error, query, params)
            raise
        if watch:
            if type(query) is str and not connection._pipeline and (entry := watch.uncommitted.get(query)):
                entry.rows += cursor._rowcount
            else:
                _tell(cursor, watch, query, params, cursor.rowcount)

    is_as_expected = tuple(inspect.signature(execute).parameters) == ("self", "query", "params", "prepare", "binary")
    return execute_watched if is_as_expected else _executing(execute)


def _failed(cursor: Any, error: BaseException, query: Any, params: Any) -> None:
    if watch := watch_of(cursor.connection):
        watch.failed(error, query, params)


@contextlib.contextmanager
def _telling_failure(cursor: Any, query: Any, params: Any) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        _failed(cursor, error, query, params)
        raise


def _executing_many(execute: Function) -> Function:
    def execute_watched(cursor: Any, query: Any, params_seq: Any, *args: Any, **kwargs: Any) -> Steps:
        connection, watch = cursor.connection, _watch_of_cursor(cursor)
        with _telling_failure(cursor, query, params_seq):
            result = yield from execute(cursor, query, params_seq, *args, **kwargs)
        if watch and cursor._query:
            # The count is known once the pipeline ends, unless that is the user's own and the cursor is used again.
            is_own_pipeline = getattr(connection._pipeline, "_lock", connection.lock) is not connection.lock
            _tell(cursor, watch, query, params_seq, (lambda: cursor.rowcount) if is_own_pipeline else -1)
        return result

    return execute_watched


def _copying(copy: Function) -> Function:
    @contextlib.contextmanager
    def copy_watched(cursor: Any, statement: Any, params: Any = None, **kwargs: Any) -> Iterator[Any]:
        with _telling_failure(cursor, statement, params), copy(cursor, statement, params, **kwargs) as operation:
            yield operation
        with cursor.connection.lock:
            if watch := _watch_of_cursor(cursor):
                _tell(cursor, watch, statement, params, cursor.rowcount)

    return copy_watched


def _copying_async(copy: Function) -> Function:
    @contextlib.asynccontextmanager
    async def copy_watched(cursor: Any, statement: Any, params: Any = None, **kwargs: Any) -> AsyncIterator[Any]:
        with _telling_failure(cursor, statement, params):
            async with copy(cursor, statement, params, **kwargs) as operation:
                yield operation
        async with cursor.connection.lock:
            if watch := _watch_of_cursor(cursor):
                _tell(cursor, watch, statement, params, cursor.rowcount)

    return copy_watched


def _ending(*, commits: bool) -> Callable[[Function], Function]:
    """For a connection's transaction, and for a transaction block, which may be only a savepoint."""

    def make_wrapper(end: Function) -> Function:
        def end_watched(owner: Any, *args: Any) -> Steps:
            watch = watch_of(owner.connection)
            if watch is None:
                return (yield from end(owner, *args))
            savepoint = None if getattr(owner, "_outer_transaction", True) else owner.savepoint_name
            if commits and not savepoint:
                watch.before_commit()
            try:
                result = yield from end(owner, *args)
            except BaseException as error:
                watch.failed(error)
                raise
            if savepoint:  # psycopg releases it after a rollback too
                if not commits:
                    watch.control(Effect("rollback_to", savepoint=savepoint))
                watch.control(Effect("release", savepoint=savepoint))
            elif commits:
                watch.committed()
            else:
                watch.rolled_back()
            return result

        return end_watched

    return make_wrapper


def _preparing(prepare: Function) -> Function:
    def prepare_watched(connection: Any) -> Steps:
        watch = watch_of(connection)
        if watch:
            watch.before_commit()
        yield from prepare(connection)
        if watch:
            watch.prepared()

    return prepare_watched


def _finishing_prepared(finish: Function) -> Function:
    def finish_watched(connection: Any, action: str, xid: Any) -> Steps:
        is_prepared = not connection._tpc or connection._tpc[1]  # or else it ends as any other transaction
        yield from finish(connection, action, xid)
        if is_prepared and (watch := watch_of(connection)):
            watch.finished_prepared(commits=action.upper() == "COMMIT")

    return finish_watched


def _entering_block(enter: Function) -> Function:
    def enter_watched(block: Any) -> Steps:
        yield from enter(block)
        if not block._outer_transaction and (watch := watch_of(block.connection)):
            watch.control(Effect("savepoint", savepoint=block.savepoint_name))

    return enter_watched


def _ending_pipeline(end: Function) -> Function:
    def end_watched(pipeline: Any) -> Steps:
        try:
            yield from end(pipeline)
        except BaseException as error:
            if watch := watch_of(pipeline._conn):
                watch.failed(error)
            raise

    return end_watched


def _left_pipeline(recording: Recording, call: Call) -> None:
    pipeline = call.args[0]
    if pipeline.level == 0 and (watch := watch_of(pipeline._conn)):
        watch.settle()


def _observe_leaving(pipeline_class: type, name: str) -> None:
    patching.observe(_base_with(pipeline_class, name), name, _left_pipeline)


def _watch_libpq(psycopg: Any, name: str) -> None:
    for method in _LIBPQ_STATEMENTS:
        wrap_method(psycopg.pq.PGconn, method, _sending_directly)


def _sending_directly(send: Function) -> Function:
    def send_watched(pgconn: Any, *args: Any, **kwargs: Any) -> Any:
        if not sys._getframe(1).f_globals.get("__name__", "").startswith("psycopg.") and recorder.active():
            _note_direct_statement(pgconn)
        return send(pgconn, *args, **kwargs)

    return send_watched


def _note_direct_statement(pgconn: Any) -> None:
    scope = "postgres://"
    with contextlib.suppress(Exception):  # a closed connection is for psycopg to complain of
        scope = network_namespace("postgres", pgconn.host.decode(), pgconn.port.decode())
    recorder.gap("sent a statement through psycopg's pgconn", "statement", "postgres", [scope])


PROBE = Probe(
    hooks=[
        on_connect("psycopg:BaseConnection.__init__", lambda call: _new_watch(call.args[0])),
        Hook("psycopg:connect", _watch_libpq),
        wrap("psycopg:BaseConnection._commit_gen", _ending(commits=True)),
        wrap("psycopg:BaseConnection._rollback_gen", _ending(commits=False)),
        wrap("psycopg:BaseConnection._tpc_prepare_gen", _preparing),
        wrap("psycopg:BaseConnection._tpc_finish_gen", _finishing_prepared),
        wrap("psycopg:Cursor.fetchall", passed_rows.fetching),
        wrap("psycopg:Cursor.fetchmany", passed_rows.fetching),
        wrap("psycopg:Cursor.executemany", passed_rows.inserting),
        wrap("psycopg:Cursor.copy", _copying),
        wrap("psycopg:AsyncCursor.copy", _copying_async),
        _in_base("Cursor._execute_gen", _executing_in_loops),
        _in_base("Cursor._executemany_gen_no_pipeline", _executing),
        _in_base("Cursor._executemany_gen_pipeline", _executing_many),
        _in_base("Cursor._stream_send_gen", _executing),
        _in_base("ServerCursor._declare_gen", _executing),
        _in_base("Transaction._enter_gen", _entering_block),
        _in_base("Transaction._commit_gen", _ending(commits=True)),
        _in_base("Transaction._rollback_gen", _ending(commits=False)),
        _in_base("Pipeline._exit_gen", _ending_pipeline),
        Hook("psycopg:Pipeline._exit", _observe_leaving),
    ],
    reads=[
        *(f"psycopg:Cursor.{name}" for name in ("_conn", "_query", "_rowcount")),
        *(f"psycopg:BaseConnection.{name}" for name in ("_pipeline", "_tpc")),
        "psycopg:Transaction._outer_transaction",
        "psycopg:Pipeline._conn",
    ],
    drivers=["psycopg"],
)
