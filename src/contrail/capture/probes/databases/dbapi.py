"""Watch any DB-API driver: its cursors' statements, and its connections' commits and rollbacks.

A driver's methods are wrapped in its own classes, so the task keeps the very objects that the driver made. A connection
comes here from its driver's row in `drivers.py`, or else from the hook or the SQLAlchemy engine that handed it out.
"""

import gc
import inspect
import sys
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from contrail.capture import callers, recorder, reports
from contrail.capture.databases.triggers import MAX_SEARCHED_CHARACTERS, VERB
from contrail.capture.databases.watch import FAILED_SCRIPT, NO_CATALOG, Watch
from contrail.capture.native_types import is_native, wrap_method
from contrail.capture.patching import Call, Function
from contrail.capture.probe import attached, is_within
from contrail.capture.probes.databases import connections
from contrail.capture.weak_map import WeakMap
from contrail.model.gaps import ANYWHERE

UNKNOWN_COMMIT = "wrote through a driver that does not tell whether it commits by itself"

SqlOf = Callable[[Call], object]


def given_sql(call: Call) -> object:
    """The first argument. Drivers do not agree on its name."""
    return call.argument(1, "operation", "query", "sql", "statement", "statements", "command")


def _called_procedure(call: Call) -> str:
    return f"CALL {call.argument(1, 'procname', 'name')}()"


def unless_autocommit(connection: Any) -> bool | None:
    """A property is never read, since it may run a query."""
    attribute = inspect.getattr_static(connection, "autocommit", None)
    if inspect.isgetsetdescriptor(attribute) or inspect.ismemberdescriptor(attribute):
        attribute = getattr(connection, "autocommit", None)
    return not attribute if isinstance(attribute, bool) else None


class Habits(NamedTuple):
    """Where a driver adds to PEP 249, or departs from it."""

    in_transaction: Callable[[Any], bool | None] = unless_autocommit
    """Gets the connection after a statement, and tells whether writes wait for a commit. It must not send anything."""
    connection_statements: Mapping[str, SqlOf] = {}
    cursor_statements: Mapping[str, SqlOf] = {}
    """The further methods that send SQL, each with what gives the text of a call."""
    resets: Sequence[str] = ()
    """The connection's further methods that undo its transaction."""
    exit_commits: bool = True
    """Whether a native class commits at the end of a `with` block. One written in Python calls `commit` to do so."""
    scope: str = ANYWHERE
    """What a connection that has no watch may lead to."""


PLAIN = Habits()
_CURSOR_STATEMENTS: dict[str, SqlOf] = {"execute": given_sql, "executemany": given_sql, "callproc": _called_procedure}


@dataclass
class Session:
    """One connection. It is not held here, since it must close the moment that its user lets go of it."""

    watch: Watch
    habits: Habits
    connection: Callable[[], Any] | None
    """A weak reference, where the connection allows one."""
    holds_writes: bool | None = None
    """Whether writes wait for a commit, as the layer above says. The connection's own word counts for more."""
    has_unsure_writes: bool = False
    """Writes that were counted at once, although they may have been waiting for a commit."""


@dataclass
class _Running:
    """The statement method that this thread is in."""

    session: Session
    owner: object
    method: str
    is_on_cursor: bool
    was_passed_on: bool = False


_sessions: connections.Notes[Session] = connections.Notes()
_sessions_of_cursors: connections.Notes[Session] = connections.Notes()
_wrapped_classes: WeakMap[bool] = WeakMap()
_running: ContextVar[_Running | None] = ContextVar("contrail_running", default=None)


def is_watched(connection: Any) -> bool:
    """Also where it only wraps a connection that is."""
    if _sessions.get(connection) or _has_own_probe(connection):
        return True
    wrapped = [each for each in _attributes(connection) if hasattr(type(each), "cursor")]
    return any(_sessions.get(each) or _has_own_probe(each) for each in wrapped)


def session_of(connection: Any) -> Session | None:
    return _sessions.get(connection)


def watch(connection: Any, watch: Watch, habits: Habits = PLAIN) -> None:
    """Call this under a guard."""
    reference = weakref.ref(connection) if type(connection).__weakrefoffset__ else None
    _sessions[connection] = Session(watch, habits, reference)
    connections.unwatched.discard(connection)
    wrap_classes(type(connection), habits)


def note_handed_out(connection: Any) -> None:
    """A driver that has no row may have ways to move data that PEP 249 does not know, such as a bulk load."""
    session = _sessions.get(connection)
    if session:  # the user's own function may have opened it
        _explain_connections(type(connection))
    if session and recorder.current and not session.watch.database.has_catalog:
        recorder.current.add(session.watch.database.gap(NO_CATALOG))


def wrap_classes(cls: type, habits: Habits) -> None:
    """For a class of connections or of cursors, with its bases."""
    for base in cls.__mro__:
        if _wrapped_classes.get(base) or base.__module__ in ("builtins", "abc", "contextlib", "typing"):
            continue
        _wrapped_classes[base] = True
        wrappers = _cursor_wrappers(habits) if hasattr(cls, "fetchone") else _connection_wrappers(habits)
        if is_native(base) and habits.exit_commits:
            wrappers["__exit__"] = _leaving_block
        for name, make_wrapper in wrappers.items():
            if _is_blocking_method(vars(base).get(name)):
                wrap_method(base, name, make_wrapper)


def _connection_wrappers(habits: Habits) -> dict[str, Callable[[Function], Function]]:
    wrappers: dict[str, Callable[[Function], Function]] = dict.fromkeys(habits.resets, _resetting)
    wrappers |= {"commit": _committing, "rollback": _rolling_back, "close": _closing, "cursor": _making_cursor}
    for name, sql_of in habits.connection_statements.items():
        wrappers[name] = partial(_running_statement, name, sql_of, habits, is_on_cursor=False)
    return wrappers


def _cursor_wrappers(habits: Habits) -> dict[str, Callable[[Function], Function]]:
    wrappers: dict[str, Callable[[Function], Function]] = {"nextset": _in_a_script}
    wrappers |= {"commit": _committing, "rollback": _rolling_back}  # some drivers have them on the cursor too
    for name, sql_of in (_CURSOR_STATEMENTS | dict(habits.cursor_statements)).items():
        wrappers[name] = partial(_running_statement, name, sql_of, habits, is_on_cursor=True)
    return wrappers


def _is_blocking_method(member: Any) -> bool:
    is_method = callable(member) and hasattr(member, "__get__") and not isinstance(member, staticmethod)
    return is_method and not inspect.iscoroutinefunction(member)


def _has_own_probe(thing: object) -> bool:
    packages = [package for probe in attached for package in probe.drivers]
    return any(is_within(cls.__module__, packages) for cls in type(thing).__mro__)


def _attributes(thing: object) -> Iterator[Any]:
    """What an object refers to, found without running any code of its own."""
    for value in gc.get_referents(thing):
        for each in value.values() if type(value) is dict else [value]:
            if type(each) in weakref.ProxyTypes:
                with suppress(ReferenceError):
                    yield each.__repr__.__self__
            elif not isinstance(each, type):
                yield each


def _session(owner: Any) -> Session | None:
    """Of a connection or a cursor. A cursor that was made by calling its class is asked for its connection."""
    session = _sessions.get(owner) or _sessions_of_cursors.get(owner)
    if session is None and hasattr(type(owner), "fetchone"):
        session = next(filter(None, map(_sessions.get, _attributes(owner))), None)
    return session


def _making_cursor(make: Function) -> Function:
    def cursor(connection: Any, /, *args: Any, **kwargs: Any) -> Any:
        made = make(connection, *args, **kwargs)
        with recorder.guarded("watching a cursor"):
            _watch_cursor(made, connection)
        return made

    return cursor


def _watch_cursor(cursor: Any, connection: Any) -> None:
    _sessions_of_cursors.discard(cursor)
    connections.unwatched.discard(cursor)
    session = _sessions.get(connection)
    if session and (_wrapped_classes.get(type(cursor)) or not _has_own_probe(cursor)):
        _sessions_of_cursors[cursor] = session
        wrap_classes(type(cursor), session.habits)
    elif connections.unwatched.get(connection):
        connections.unwatched[cursor] = True


def _running_statement(method: str, sql_of: SqlOf, habits: Habits, run: Function, *, is_on_cursor: bool) -> Function:
    def run_watched(owner: Any, /, *args: Any, **kwargs: Any) -> Any:
        if recorder.is_paused():
            return run(owner, *args, **kwargs)
        session = _session(owner)
        if session is None:
            _note_unwatched(owner, habits)
            return run(owner, *args, **kwargs)
        running = _Running(session, owner, method, is_on_cursor)
        if _is_part_of(running, _running.get()):
            return run(owner, *args, **kwargs)

        token = _running.set(running)
        try:
            with callers.understood():
                result = run(owner, *args, **kwargs)
        except BaseException as error:
            _failed(running, error, sql_of, Call((owner, *args), kwargs, None))
            raise
        finally:
            _running.reset(token)
        _succeeded(running, sql_of, Call((owner, *args), kwargs, result))
        return result

    return run_watched


def _is_part_of(inner: _Running, outer: _Running | None) -> bool:
    """Whether a driver is only carrying out the outer call, as when `executemany` calls `execute`.

    Where a subclass passes a call on to the same method, the inner call is the one that counts.
    """
    if outer is None or outer.session is not inner.session:
        return False
    if inner.owner is not outer.owner:
        return not (inner.is_on_cursor and outer.is_on_cursor)
    if inner.method != outer.method:
        return True
    outer.was_passed_on = True
    return False


def _note_unwatched(owner: Any, habits: Habits) -> None:
    if recorder.active() and connections.is_the_tasks(owner):
        driver = type(owner).__module__.partition(".")[0]
        recorder.gap(f"used a connection of {driver} that could not be watched", "connection", driver, [habits.scope])


def _failed(running: _Running, error: BaseException, sql_of: SqlOf, call: Call) -> None:
    if running.was_passed_on:
        return
    sql = None
    with recorder.guarded("watching a statement"):
        sql = _text(sql_of(call))
    running.session.watch.failed(error, sql, (call.args[2:], call.kwargs), atomic=False)
    if running.method == "executemany":
        running.session.watch.missed("executemany failed, and may have written some of its rows")


def _succeeded(running: _Running, sql_of: SqlOf, call: Call) -> None:
    if running.was_passed_on or (running.method == "executemany" and _has_no_rows(call)):
        return
    session, owner = running.session, running.owner
    sql, rows, holds_writes = None, None, None
    with recorder.guarded("watching a statement"):
        if not running.is_on_cursor and hasattr(type(call.result), "fetchone"):
            _watch_cursor(call.result, owner)
        if running.is_on_cursor:
            rows = getattr(owner, "rowcount", None)
        _explain_connections(type(owner))
        holds_writes = _holds_writes(session, owner)
        sql = _text(sql_of(call))
        if sql and recorder.current:
            recorder.current.latest_sql.append(sql)
    if sql is None:
        session.watch.missed("ran a statement whose text is not known")
        return

    if holds_writes is None and VERB.search(sql, 0, MAX_SEARCHED_CHARACTERS):
        session.has_unsure_writes = True
    rows = rows if type(rows) is int else -1
    if not session.watch.repeated(sql, rows, bool(holds_writes)):
        session.watch.executed(sql, rows, bool(holds_writes), (call.args[2:], call.kwargs))


def _has_no_rows(call: Call) -> bool:
    rows = call.argument(2)
    return isinstance(rows, list | tuple) and not rows


def _text(sql: object) -> str | None:
    if isinstance(sql, bytes | bytearray):
        return sql.decode(errors="replace")
    return sql if isinstance(sql, str) else None


def _explain_connections(cls: type) -> None:
    """A driver that speaks HTTP connects again while its rows are fetched."""
    recording = recorder.current
    if recording and cls not in recording.explained_classes:
        recording.explained_classes.add(cls)
        for base in cls.__mro__:
            if is_installed(base.__module__):
                recording.add(reports.Explained(base.__module__))


def is_installed(module: str) -> bool:
    """Whether a module is a library's, and not the user's own."""
    return "-packages/" in (getattr(sys.modules.get(module), "__file__", None) or "")


def _holds_writes(session: Session, owner: Any) -> bool | None:
    """None where nobody tells."""
    if not session.watch.database.has_transactions:
        return False
    connection = _connection_of(owner, session)
    told = None if connection is None else session.habits.in_transaction(connection)
    return session.holds_writes if told is None else told


def _connection_of(owner: Any, session: Session) -> Any:
    if _sessions.get(owner):
        return owner
    if session.connection:
        return session.connection()
    return getattr(owner, "connection", None)


def _committing(commit: Function) -> Function:
    def commit_watched(owner: Any, /, *args: Any, **kwargs: Any) -> Any:
        session = _session(owner)
        if session is None:
            return commit(owner, *args, **kwargs)
        try:
            with callers.understood():
                result = commit(owner, *args, **kwargs)
        except BaseException as error:
            session.watch.failed(error)
            session.watch.rolled_back()
            raise
        _committed(session)
        return result

    return commit_watched


def _committed(session: Session) -> None:
    session.has_unsure_writes = False
    session.watch.committed()


def _rolled_back(session: Session) -> None:
    if session.has_unsure_writes:
        session.has_unsure_writes = False
        session.watch.missed(UNKNOWN_COMMIT)
    session.watch.rolled_back()


def _rolling_back(roll_back: Function) -> Function:
    def roll_back_watched(owner: Any, /, *args: Any, **kwargs: Any) -> Any:
        with callers.understood():
            result = roll_back(owner, *args, **kwargs)
        if session := _session(owner):
            _rolled_back(session)
        return result

    return roll_back_watched


def _resetting(reset: Function) -> Function:
    """What the driver runs in the fresh session must not be taken for the end of the last transaction."""
    return _rolling_back(recorder.paused()(reset))


def _leaving_block(leave: Function) -> Function:
    def leave_watched(owner: Any, error_class: type | None, /, *args: Any) -> Any:
        result = leave(owner, error_class, *args)
        session = _session(owner)
        if session and error_class is None:
            _committed(session)
        return result

    return leave_watched


def _closing(close: Function) -> Function:
    def close_watched(connection: Any, /, *args: Any, **kwargs: Any) -> Any:
        with callers.understood():
            result = close(connection, *args, **kwargs)
        if session := _sessions.get(connection):
            _rolled_back(session)
        _sessions.discard(connection)
        connections.unwatched.discard(connection)
        return result

    return close_watched


def _in_a_script(next_result: Function) -> Function:
    """A later statement's error comes only with its result, when the whole script has been counted."""

    def next_result_watched(cursor: Any, /, *args: Any, **kwargs: Any) -> Any:
        try:
            return next_result(cursor, *args, **kwargs)
        except Exception:
            if session := _session(cursor):
                session.watch.missed(FAILED_SCRIPT)
            raise

    return next_result_watched
