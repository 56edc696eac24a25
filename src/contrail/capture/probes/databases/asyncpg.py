"""asyncpg. Analysis blocks, so a statement that needs the catalog is analysed in a thread while the loop serves it."""

import asyncio
import re
import weakref
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from contrail.capture import recorder
from contrail.capture.databases.base import CATALOG_SECONDS, quoted
from contrail.capture.databases.postgres import IDLE, IN_TRANSACTION, UNKNOWN, Postgres
from contrail.capture.databases.watch import Watch
from contrail.capture.ledger import Ledger
from contrail.capture.patching import Call, Function, observe, wrap
from contrail.capture.probes.network import sockets

_watches: "weakref.WeakKeyDictionary[Any, Watch]" = weakref.WeakKeyDictionary()


class _AsyncPostgres(Postgres):
    def is_aborted(self, error: BaseException | None = None) -> bool:
        # asyncpg does not tell an aborted transaction from an open one, but every error from the server aborts.
        return getattr(error, "severity", None) is not None and self.link.status() != IDLE


class _Link:
    def __init__(self, connection: Any) -> None:
        self._connection = weakref.ref(connection)
        self._loop = asyncio.get_running_loop()

    def status(self) -> int:
        connection = self._connection()
        if connection is None or connection.is_closed():
            return UNKNOWN
        return IN_TRANSACTION if connection.is_in_transaction() else IDLE

    def run(self, commands: str, query: str | None = None) -> str | None:
        if not self._loop.is_running() or asyncio._get_running_loop() is self._loop:
            return None
        return asyncio.run_coroutine_threadsafe(self._run(commands, query), self._loop).result(3 * CATALOG_SECONDS)

    async def _run(self, commands: str, query: str | None) -> str | None:
        connection: Any = self._connection()
        if connection.is_in_transaction() or not query:
            await connection.execute(commands)
        return await connection.fetchval(query, timeout=2 * CATALOG_SECONDS) if query else None


def attach(asyncpg: Any) -> None:
    connection, statement = asyncpg.Connection, asyncpg.prepared_stmt.PreparedStatement
    observe(asyncpg.connect_utils, "_connect", _connected, within=sockets.understood)
    # With arguments, `execute` goes through `_execute`.
    wrap(connection, "execute", _running(lambda self, query, *args, **_: (self, None if args else query)))
    for name in ("_execute", "_executemany"):
        wrap(connection, name, _running(lambda self, query, *_, **__: (self, query)))
    for name in ("_copy_in", "_copy_out"):
        wrap(connection, name, _running(lambda self, copy_stmt, *_, **__: (self, copy_stmt)))
    wrap(connection, "copy_records_to_table", _running(_records_copy))
    for name in ("fetch", "fetchval", "fetchrow", "fetchmany", "executemany"):
        wrap(statement, name, _running(lambda self, *_, **__: (self._connection, self._query)))
    for name in ("_bind", "_bind_exec"):
        wrap(asyncpg.cursor.BaseCursor, name, _running(lambda self, *_, **__: (self._connection, self._query)))


def _connected(ledger: Ledger, call: Call) -> None:
    connection = call.result
    address, version = connection._addr, connection.get_server_version().major * 10_000
    host, port = (None, address.rpartition(".")[2]) if isinstance(address, str) else address
    _watches[connection] = Watch(_AsyncPostgres(_Link(connection), host, port, connection._params.database, version))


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
                with suppress(Exception):  # wrong arguments are for asyncpg to complain of
                    connection, sql = statement_of(*args, **kwargs)
            if not isinstance(sql, str) or (watch := _watches.get(connection)) is None:
                return await run(*args, **kwargs)
            try:
                result = await run(*args, **kwargs)
            except Exception as error:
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
    analysis = asyncio.ensure_future(asyncio.to_thread(watch.executed, sql, rows, transactional, parameters))
    try:
        await asyncio.shield(analysis)
    except asyncio.CancelledError:
        await asyncio.wait([analysis])  # the connection must be as the user left it before they go on
        raise
    except RuntimeError:  # no more threads can start, as at the interpreter's exit
        watch.executed(sql, rows, transactional, parameters)


def _row_count(result: object) -> int:
    """From a command's status, such as `INSERT 0 3`."""
    status = result[1] if type(result) is tuple and len(result) == 3 else result
    text = status.decode("latin-1") if type(status) is bytes else status
    count = re.fullmatch(r"[A-Z]+ (?:0 )?([0-9]+)", text) if type(text) is str else None
    return int(count[1]) if count else -1
