"""asyncpg. Analysis blocks, so a statement that needs the catalog is analysed in a thread while the loop serves it.

That thread is our own. The loop's executor is the task's, and may be full of work that waits for this statement.
"""

import asyncio
import contextvars
import re
import threading
from collections.abc import Callable
from concurrent import futures
from contextlib import suppress
from functools import partial
from typing import Any

from contrail.capture import busy, callers, recorder
from contrail.capture.databases.base import ANSWER_SECONDS, CATALOG_SECONDS, quoted
from contrail.capture.databases.postgres import IDLE, IN_TRANSACTION, UNKNOWN, Link, Postgres
from contrail.capture.databases.watch import Watch
from contrail.capture.patching import Function, missing_reason
from contrail.capture.probe import Probe, wrap
from contrail.capture.probes.databases import connections
from contrail.capture.weak_map import WeakMap

_watches: WeakMap[Watch] = WeakMap()


class _AsyncPostgres(Postgres):
    def is_aborted(self, error: BaseException | None = None) -> bool:
        # asyncpg does not tell an aborted transaction from an open one, but every error from the server aborts.
        return getattr(error, "severity", None) is not None and self.link.status() != IDLE


class _Link(Link):
    def __init__(self, connection: Any) -> None:
        super().__init__(connection, "asyncpg:TransactionRollbackError")
        self._loop = asyncio.get_running_loop()
        self.analysis: asyncio.Future[None] | None = None
        """While this is not done, our thread may use the connection."""

    def status(self) -> int:
        connection = self.connection()
        if connection is None or connection.is_closed():
            return UNKNOWN
        return IN_TRANSACTION if connection.is_in_transaction() else IDLE

    def run(self, commands: str, query: str | None = None) -> str | None:
        if not self._loop.is_running() or asyncio._get_running_loop() is self._loop:
            return None
        answer = asyncio.run_coroutine_threadsafe(self._run(commands, query), self._loop)
        # No time limit here: other coroutines may block the loop, and a command must not be sent after we gave up.
        with busy.waiting_for_another_thread():
            while not answer.done() and not self._loop.is_closed():
                futures.wait([answer], CATALOG_SECONDS)
        return answer.result(0)

    async def _run(self, commands: str, query: str | None) -> str | None:
        connection: Any = self.connection()
        if connection.is_in_transaction() or not query:
            await _within_limit(connection, connection.execute(commands))
        if not query:
            return None
        answer: str | None = await _within_limit(connection, connection.fetchval(query, timeout=ANSWER_SECONDS))
        return answer


async def _within_limit(connection: Any, command: Any) -> Any:
    """Past the limit, nobody knows whether the command ran. Closing the connection makes that loud."""
    running = asyncio.ensure_future(command)
    # Twice, since a loop that was blocked reaches the first limit before it has read the answer.
    for _ in range(2):
        await asyncio.wait([running], timeout=ANSWER_SECONDS)
        if running.done():
            return running.result()
    connection.terminate()
    return await running


def _connecting(connect: Function) -> Function:
    async def connect_watched(*args: Any, **kwargs: Any) -> Any:
        with callers.understood():
            connection = await connect(*args, **kwargs)
        connections.opened(connection)
        database = None
        if not recorder.is_paused():
            with recorder.guarded("watching asyncpg"):
                database = _database(connection)
                _watches[connection] = Watch(database)
        if database and database.is_untried():
            try:
                await _in_thread(database, partial(_try_savepoints, database))
            except BaseException:  # the task will never get this connection, and so cannot close it
                connection.terminate()
                raise
        return connection

    return connect_watched


def _database(connection: Any) -> _AsyncPostgres:
    address, version = connection._addr, str(connection.get_server_version().major)
    host, port = (None, address.rpartition(".")[2]) if isinstance(address, str) else address
    given = connection._params
    database = _AsyncPostgres(_Link(connection), host, port, given.database, version)
    database.login = (given.user, given.database, repr(given.server_settings))
    return database


def _try_savepoints(database: Postgres) -> None:
    with recorder.guarded("watching asyncpg"):
        database.prepare()


def _records_copy(connection: Any, table_name: str, *, columns: Any = None, schema_name: Any = None, **_: Any) -> Any:
    table = ".".join(map(quoted, filter(None, [schema_name, table_name])))
    listed = f"({', '.join(map(quoted, columns))})" if isinstance(columns, list | tuple) and columns else ""
    return connection, f"COPY {table} {listed} FROM STDIN"


def _running(statement_of: Callable[..., tuple[Any, str | None]]) -> Callable[[Function], Function]:
    def make_wrapper(run: Function) -> Function:
        async def run_watched(*args: Any, **kwargs: Any) -> Any:
            connection: Any = None
            sql = None
            if recorder.active():
                try:
                    connection, sql = statement_of(*args, **kwargs)
                except (TypeError, AttributeError):
                    # Wrong arguments are for asyncpg to complain of. If it takes them, its method has changed.
                    result = await run(*args, **kwargs)
                    recorder.gap(missing_reason(f"asyncpg:{run.__name__}"), "fault", "asyncpg", ["postgres://"])
                    return result
            if not isinstance(sql, str):
                return await run(*args, **kwargs)
            watch = _watches.get(connection)
            if watch is None:
                if connections.is_the_tasks(connection):
                    recorder.gap(connections.OPENED_EARLY, "connection", "asyncpg", ["postgres://"])
                return await run(*args, **kwargs)
            await _until_free(watch.database)
            try:
                result = await run(*args, **kwargs)
            except BaseException as error:
                watch.failed(error, sql, args[1:])
                raise
            await _tell(watch, sql, _row_count(result), connection.is_in_transaction(), args[1:])
            return result

        return run_watched

    return make_wrapper


async def _tell(watch: Watch, sql: str, rows: int, transactional: bool, parameters: object) -> None:
    if watch.repeated(sql, rows, transactional):
        return
    if not watch.needs_the_database(sql):
        watch.executed(sql, rows, transactional, parameters)
        return
    await _in_thread(watch.database, partial(watch.executed, sql, rows, transactional, parameters))


async def _in_thread(database: Any, work: Callable[[], None]) -> None:
    outcome: futures.Future[None] = futures.Future()

    def run() -> None:
        try:
            work()
        except BaseException as error:
            outcome.set_exception(error)
        else:
            outcome.set_result(None)

    try:
        threading.Thread(target=contextvars.copy_context().run, args=(run,), name="contrail", daemon=True).start()
    except RuntimeError:  # no more threads can start, as at the interpreter's exit
        work()
        return
    database.link.analysis = asyncio.wrap_future(outcome)
    try:
        await _until_free(database)
    except asyncio.CancelledError:
        while not outcome.done():  # the connection must be as the task left it before it goes on
            with suppress(asyncio.CancelledError):
                await _until_free(database)
        raise
    outcome.result()


async def _until_free(database: Any) -> None:
    """Without Contrail the connection would be free by now, so another coroutine may count on that."""
    analysis = database.link.analysis
    if analysis is not None and not analysis.done():
        await asyncio.wait([analysis])
        analysis.exception()  # raised by the statement's own coroutine, so asyncio need not log it


def _row_count(result: object) -> int:
    """From a command's status, such as `INSERT 0 3`."""
    status = result[1] if type(result) is tuple and len(result) == 3 else result
    text = status.decode("latin-1") if type(status) is bytes else status
    count = re.fullmatch(r"[A-Z]+ (?:0 )?([0-9]+)", text) if type(text) is str else None
    return int(count[1]) if count else -1


def _plain_text(connection: Any, query: str, *args: Any, **_: Any) -> tuple[Any, str | None]:
    return connection, None if args else query  # with arguments, it goes through `_execute`


def _query(connection: Any, query: str, *_: Any, **__: Any) -> tuple[Any, str]:
    return connection, query


def _copy(connection: Any, copy_stmt: str, *_: Any, **__: Any) -> tuple[Any, str]:
    return connection, copy_stmt


def _prepared(statement: Any, *_: Any, **__: Any) -> tuple[Any, str]:
    return statement._connection, statement._query


PROBE = Probe(
    hooks=[
        wrap("asyncpg.connect_utils:_connect", _connecting),
        wrap("asyncpg:Connection.execute", _running(_plain_text)),
        wrap("asyncpg:Connection._execute", _running(_query)),
        wrap("asyncpg:Connection._executemany", _running(_query)),
        wrap("asyncpg:Connection._copy_in", _running(_copy)),
        wrap("asyncpg:Connection._copy_out", _running(_copy)),
        wrap("asyncpg:Connection.copy_records_to_table", _running(_records_copy)),
        wrap("asyncpg.prepared_stmt:PreparedStatement.fetch", _running(_prepared)),
        wrap("asyncpg.prepared_stmt:PreparedStatement.fetchval", _running(_prepared)),
        wrap("asyncpg.prepared_stmt:PreparedStatement.fetchrow", _running(_prepared)),
        wrap("asyncpg.prepared_stmt:PreparedStatement.fetchmany", _running(_prepared), optional=True),
        wrap("asyncpg.prepared_stmt:PreparedStatement.executemany", _running(_prepared)),
        wrap("asyncpg.cursor:BaseCursor._bind", _running(_prepared)),
        wrap("asyncpg.cursor:BaseCursor._bind_exec", _running(_prepared)),
    ],
    reads=[
        "asyncpg.prepared_stmt:PreparedStatement._connection",
        "asyncpg.prepared_stmt:PreparedStatement._query",
        "asyncpg.cursor:BaseCursor._connection",
        "asyncpg.cursor:BaseCursor._query",
    ],
    connections=["asyncpg"],  # it opens one more to cancel a statement
    drivers=["asyncpg"],
)
