"""The connections that the DB-API probe watches, and how their drivers behave."""

import gc
import inspect
import sys
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from contrail.capture import callers, recorder, reports
from contrail.capture.databases.watch import NO_CATALOG, Watch
from contrail.capture.patching import Call
from contrail.capture.probe import attached, is_within
from contrail.capture.probes.databases import connections
from contrail.model.gaps import ANYWHERE

SqlOf = Callable[[Call], object]


def given_sql(call: Call) -> object:
    """The first argument. Drivers do not agree on its name."""
    return call.argument(1, "operation", "query", "sql", "statement", "statements", "command")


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
    rows_in_result: Callable[[Any], object] = lambda result: None
    """Gets what one of the connection's statements has returned, and gives the number of rows that it wrote."""
    resets: Sequence[str] = ()
    """The connection's further methods that undo its transaction."""
    exit_commits: bool = True
    """Whether a native class commits at the end of a `with` block. One written in Python calls `commit` to do so."""
    scope: str = ANYWHERE
    """What a connection that has no watch may lead to."""


PLAIN = Habits()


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


of_connections: connections.Notes[Session] = connections.Notes()
of_cursors: connections.Notes[Session] = connections.Notes()


def is_watched(connection: Any, wrappers: int = 3) -> bool:
    """Also where it only wraps a connection that is, as a pool's does."""
    if of_connections.get(connection) or has_own_probe(connection):
        return True
    wrapped = [each for each in _attributes(connection) if hasattr(type(each), "cursor")]
    return wrappers > 0 and any(is_watched(each, wrappers - 1) for each in wrapped)


def note_handed_out(connection: Any) -> None:
    """A driver that has no row may have ways to move data that PEP 249 does not know, such as a bulk load."""
    session = of_connections.get(connection)
    if session:  # the user's own function may have opened it
        explain_connections(type(connection))
    if session and recorder.current and not session.watch.database.has_catalog:
        recorder.current.add(session.watch.database.gap(NO_CATALOG))


def has_own_probe(thing: object) -> bool:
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


def find(owner: Any) -> Session | None:
    """Of a connection or a cursor. A cursor that was made by calling its class is asked for its connection."""
    session = of_connections.get(owner) or of_cursors.get(owner)
    if session is None and hasattr(type(owner), "fetchone"):
        session = next(filter(None, map(of_connections.get, _attributes(owner))), None)
    return session


def holds_writes(session: Session, owner: Any) -> bool | None:
    """None where nobody tells."""
    if not session.watch.database.has_transactions:
        return False
    connection = _connection_of(owner, session)
    told = None if connection is None else session.habits.in_transaction(connection)
    return session.holds_writes if told is None else told


def _connection_of(owner: Any, session: Session) -> Any:
    if of_connections.get(owner):
        return owner
    if session.connection:
        return session.connection()
    return getattr(owner, "connection", None)


def explain_connections(cls: type) -> None:
    """A driver that speaks HTTP connects again while its rows are fetched."""
    recording = recorder.current
    if recording and cls not in recording.explained_classes:
        recording.explained_classes.add(cls)
        for base in cls.__mro__:
            if is_installed(base.__module__):
                recording.add(reports.Explained(base.__module__))


def is_installed(module: str) -> bool:
    """Whether a module is a library's, and not the user's own."""
    file = getattr(sys.modules.get(module), "__file__", None)
    return file is not None and callers.is_installed(module, file)
