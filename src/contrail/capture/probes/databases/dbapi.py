"""Watch any DB-API driver: its cursors' statements, and its connections' commits and rollbacks.

A driver's methods are wrapped in its own classes, so the task keeps the very objects that the driver made. A connection
comes here from its driver's row in `drivers.py`, or else from the hook or the SQLAlchemy engine that handed it out.
"""

import inspect
import weakref
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from typing import Any

from contrail.capture import callers, recorder
from contrail.capture.databases import passed_rows
from contrail.capture.databases.triggers import MAX_SEARCHED_CHARACTERS, VERB
from contrail.capture.databases.watch import FAILED_SCRIPT, Watch
from contrail.capture.native_types import is_native, wrap_method
from contrail.capture.patching import Call, Function
from contrail.capture.probes.databases import connections, sessions
from contrail.capture.probes.databases.sessions import PLAIN, Habits, Session, SqlOf, given_sql
from contrail.capture.weak_map import WeakMap

UNKNOWN_COMMIT = "wrote through a driver that does not tell whether it commits by itself"


def _called_procedure(call: Call) -> str:
    return f"CALL {call.argument(1, 'procname', 'name')}()"


_CURSOR_STATEMENTS: dict[str, SqlOf] = {"execute": given_sql, "executemany": given_sql, "callproc": _called_procedure}


@dataclass
class _Running:
    """The statement method that this thread is in."""

    session: Session
    owner: object
    method: str
    is_on_cursor: bool
    was_passed_on: bool = False


_wrapped_classes: WeakMap[bool] = WeakMap()
_running: ContextVar[_Running | None] = ContextVar("contrail_running", default=None)


def watch(connection: Any, watch: Watch, habits: Habits = PLAIN) -> None:
    """Call this under a guard."""
    reference = weakref.ref(connection) if type(connection).__weakrefoffset__ else None
    sessions.of_connections[connection] = Session(watch, habits, reference)
    connections.unwatched.discard(connection)
    wrap_classes(type(connection), habits)


def wrap_classes(cls: type, habits: Habits) -> None:
    """For a class of connections or of cursors, with its bases."""
    for base in cls.__mro__:
        if _wrapped_classes.get(base) or base.__module__ in ("builtins", "abc", "contextlib", "typing"):
            continue
        _wrapped_classes[base] = True
        wrappers = _cursor_wrappers(habits) if hasattr(cls, "fetchone") else _connection_wrappers(habits)
        if is_native(base):  # whose shortcuts do not go through the methods that are wrapped
            wrappers.setdefault(
                "execute", partial(_running_statement, "execute", given_sql, habits, is_on_cursor=False)
            )
            if habits.exit_commits:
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
    wrappers |= dict.fromkeys(("fetchall", "fetchmany"), passed_rows.fetching)
    wrappers |= {"commit": _committing, "rollback": _rolling_back}  # some drivers have them on the cursor too
    for name, sql_of in (_CURSOR_STATEMENTS | dict(habits.cursor_statements)).items():
        wrappers[name] = partial(_running_statement, name, sql_of, habits, is_on_cursor=True)
    return wrappers


def _is_blocking_method(member: Any) -> bool:
    is_method = callable(member) and hasattr(member, "__get__") and not isinstance(member, staticmethod)
    return is_method and not inspect.iscoroutinefunction(member)


def _making_cursor(make: Function) -> Function:
    def cursor(connection: Any, /, *args: Any, **kwargs: Any) -> Any:
        made = make(connection, *args, **kwargs)
        with recorder.guarded("watching a cursor"):
            _watch_cursor(made, connection)
        return made

    return cursor


def _watch_cursor(cursor: Any, connection: Any) -> None:
    sessions.of_cursors.discard(cursor)
    connections.unwatched.discard(cursor)
    session = sessions.of_connections.get(connection)
    if session and (_wrapped_classes.get(type(cursor)) or not sessions.has_own_probe(cursor)):
        sessions.of_cursors[cursor] = session
        wrap_classes(type(cursor), session.habits)
    elif connections.unwatched.get(connection):
        connections.unwatched[cursor] = True


def _running_statement(method: str, sql_of: SqlOf, habits: Habits, run: Function, *, is_on_cursor: bool) -> Function:
    def run_watched(owner: Any, /, *args: Any, **kwargs: Any) -> Any:
        if recorder.is_paused():
            return run(owner, *args, **kwargs)
        session = sessions.find(owner)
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

    return passed_rows.inserting(run_watched) if method == "executemany" else run_watched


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
            rows = getattr(call.result, "rowcount", None)
        elif running.is_on_cursor:
            rows = getattr(owner, "rowcount", None)
        else:
            rows = session.habits.rows_in_result(call.result)
        sessions.explain_connections(type(owner))
        holds_writes = sessions.holds_writes(session, owner)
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


def _committing(commit: Function) -> Function:
    def commit_watched(owner: Any, /, *args: Any, **kwargs: Any) -> Any:
        session = sessions.find(owner)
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
        if session := sessions.find(owner):
            _rolled_back(session)
        return result

    return roll_back_watched


def _resetting(reset: Function) -> Function:
    """What the driver runs in the fresh session must not be taken for the end of the last transaction."""
    return _rolling_back(recorder.paused()(reset))


def _leaving_block(leave: Function) -> Function:
    def leave_watched(owner: Any, error_class: type | None, /, *args: Any) -> Any:
        result = leave(owner, error_class, *args)
        session = sessions.find(owner)
        if session and error_class is None:
            _committed(session)
        return result

    return leave_watched


def _closing(close: Function) -> Function:
    def close_watched(connection: Any, /, *args: Any, **kwargs: Any) -> Any:
        with callers.understood():
            result = close(connection, *args, **kwargs)
        if session := sessions.of_connections.get(connection):
            _rolled_back(session)
        sessions.of_connections.discard(connection)
        connections.unwatched.discard(connection)
        return result

    return close_watched


def _in_a_script(next_result: Function) -> Function:
    """A later statement's error comes only with its result, when the whole script has been counted."""

    def next_result_watched(cursor: Any, /, *args: Any, **kwargs: Any) -> Any:
        try:
            return next_result(cursor, *args, **kwargs)
        except Exception:
            if session := sessions.find(cursor):
                session.watch.missed(FAILED_SCRIPT)
            raise

    return next_result_watched
