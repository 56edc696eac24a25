"""The drivers that `dbapi.py` watches wherever they are used. A further one is a row of `DRIVERS`."""

import inspect
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from operator import attrgetter
from typing import Any, NamedTuple

from contrail.capture import recorder
from contrail.capture.databases.base import backticked, quoted
from contrail.capture.databases.mysql import MySql, opening_statements
from contrail.capture.databases.watch import Watch
from contrail.capture.patching import Call, Function
from contrail.capture.probe import Hook, Probe, observe, wrap
from contrail.capture.probes.databases import connections, dbapi, sessions
from contrail.capture.probes.databases.sessions import Habits, given_sql
from contrail.capture.recording import Recording


class Driver(NamedTuple):
    package: str
    opener: str
    """What opens a connection, as `module:name`: a function that returns it, or a method of the connection."""
    watch_for: Callable[[Any, Call], Watch]
    """Gets the open connection, and the call that opened it."""
    classes: Sequence[str] = ()
    """The package's base classes of connections and cursors. A task may make one of these without the opener."""
    habits: Habits = sessions.PLAIN
    native_packages: Sequence[str] = ()


def arguments_of(cls: type, call: Call) -> dict[str, Any]:
    """Those of a constructor's call by their names, without the new object."""
    names = list(inspect.signature(cls).parameters)
    return dict(zip(names, call.args[1:], strict=False)) | call.kwargs


def insert_into(table: str, columns: Iterable[str] | None = None) -> str:
    """A bulk load, as SQL."""
    names = [] if columns is None else [quoted(str(column)) for column in columns]
    if not names:
        return f"INSERT INTO {table} VALUES (?)"
    return f"INSERT INTO {table} ({', '.join(names)}) VALUES ({', '.join('?' * len(names))})"


def not_followed(target: str, what: str, scope: str) -> Hook:
    package = target.partition(".")[0]

    def mark(recording: Recording, call: Call) -> None:
        recording.gap(f"used {what} of {package}, which is not followed", "library", package, [scope])

    return observe(target, mark, optional=True)


def _watch_mysql_connector(connection: Any, call: Call) -> Watch:
    own_class = next(cls for cls in type(connection).__mro__ if cls.__module__.startswith("mysql.connector."))

    def connect(read_timeout: int, **options: Any) -> Any:
        if hasattr(own_class, "read_timeout"):  # until then, the limit on connecting also bounds each read
            options["read_timeout"] = read_timeout
        return own_class(**options)

    # A pool and `reconnect` give no arguments, so most come from the connection.
    options = call.kwargs | {
        "host": connection.server_host,
        "port": connection.server_port,
        "unix_socket": connection.unix_socket,
        "user": connection.user,
        "password": connection._password,
        "database": connection._database,
        "sql_mode": connection._sql_mode,
    }
    return Watch(MySql(connect, options), opening_statements(options))


def _use(position: int) -> sessions.SqlOf:
    def sql(call: Call) -> str:
        database = call.argument(position, "database")
        return f"USE {backticked(database)}" if database else ""

    return sql


DRIVERS = [
    Driver(
        "mysql.connector",
        opener="mysql.connector.abstracts:MySQLConnectionAbstract.connect",
        watch_for=_watch_mysql_connector,
        classes=["abstracts.MySQLConnectionAbstract", "abstracts.MySQLCursorAbstract"],
        habits=Habits(
            in_transaction=attrgetter("in_transaction"),
            connection_statements={
                **dict.fromkeys(("cmd_query", "cmd_query_iter", "info_query"), given_sql),
                "cmd_init_db": _use(1),
                "cmd_stmt_execute": lambda call: None,
                "cmd_change_user": lambda call: f"ROLLBACK; {_use(3)(call)}",
            },
            resets=["cmd_reset_connection"],
            scope="mysql://",
        ),
        native_packages=["_mysql_connector"],
    ),
]


def _opening(driver: Driver, open_connection: Function) -> Function:
    def open_watched(*args: Any, **kwargs: Any) -> Any:
        with recorder.paused():  # its sockets, settings and first statements are the driver's own
            result = open_connection(*args, **kwargs)
        connection = args[0] if result is None else result
        connections.opened(connection)
        if not recorder.is_paused():
            with recorder.guarded(f"watching {driver.package}"):
                dbapi.watch(connection, driver.watch_for(connection, Call(args, kwargs, result)), driver.habits)
        return result

    return open_watched


def _wrap_classes(driver: Driver, package: Any, name: str) -> None:
    waiting = [attrgetter(path)(package) for path in driver.classes]
    while waiting:
        cls = waiting.pop()
        dbapi.wrap_classes(cls, driver.habits)
        waiting += cls.__subclasses__()


def hooks_of(driver: Driver) -> Iterator[Hook]:
    yield wrap(driver.opener, partial(_opening, driver))
    yield Hook(f"{driver.package}:__name__", partial(_wrap_classes, driver))  # which every module has


PROBE = Probe(
    hooks=[hook for driver in DRIVERS for hook in hooks_of(driver)],
    native_packages=[package for driver in DRIVERS for package in driver.native_packages],
)
