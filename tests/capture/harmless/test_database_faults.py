"""A fault at each point where Contrail talks to the task's database. The task's commit holds, or it fails loudly."""

import asyncio
import contextlib
import itertools
import signal
import socket
import sqlite3
import threading
from urllib.parse import urlsplit

import asyncpg
import duckdb
import pg8000
import psycopg
import psycopg2
import pymysql
import pytest

from contrail.capture.databases.base import LOST_TRANSACTION
from contrail.capture.databases.duckdb import DuckDb
from contrail.capture.probes.databases import psycopg as psycopg_probe
from tests.support.recording import record

OURS = b"/* contrail */"
DRIVER_ERRORS = (pg8000.Error, psycopg2.Error, psycopg.Error, asyncpg.PostgresError, asyncpg.InterfaceError)
STATEMENTS = ["INSERT INTO t VALUES (1)", "SELECT add_row()"]
WORLD = """
CREATE TABLE t (n int);
CREATE FUNCTION add_row() RETURNS void LANGUAGE sql AS 'INSERT INTO t VALUES (2)';
"""


@contextlib.contextmanager
def relay(port, change):
    """A port that leads to a server. `change` gets what a client sends, and its connection's number; None hangs up."""

    def pump(source, target, change):
        with contextlib.suppress(OSError):
            while (data := source.recv(65536)) and (data := change(data)) is not None:
                target.sendall(data)
        for end in (source, target):
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
        source.close()

    def serve():
        with contextlib.suppress(OSError):
            for number in itertools.count():
                client, server = listener.accept()[0], socket.socket()
                server.connect(("127.0.0.1", port))
                for end in (client, server):
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                towards_server = (client, server, lambda data, number=number: change(data, number))
                for ends in (towards_server, (server, client, bytes)):
                    threading.Thread(target=pump, args=ends, daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        yield listener.getsockname()[1]
        listener.shutdown(socket.SHUT_RDWR)


def through(port, url):
    return f"postgresql://tester@127.0.0.1:{port}/{url.rpartition('/')[2]}?sslmode=disable"


def refused(data):
    return data.replace(OURS, b"?" * len(OURS))


class Fault:
    """Hits Contrail's statement number `first`."""

    def __init__(self, kind, first):
        self.kind, self.first = kind, first
        self.sent, self.hit = 0, None

    def __call__(self, data, connection):
        if OURS not in data:
            return data
        self.sent += 1
        if self.sent == self.first:
            self.hit = data
            return None if self.kind == "hangs up" else refused(data)
        return refused(data) if self.hit and self.kind == "refuses from then on" else data


def by_method(driver):
    def work(url):
        with contextlib.closing(driver.connect(url)) as db:
            for sql in STATEMENTS:
                db.cursor().execute(sql)
            db.commit()

    return work


def by_text(url):
    with contextlib.closing(psycopg2.connect(url)) as db:
        db.autocommit = True
        for sql in ("BEGIN", *STATEMENTS, "/* the end */ END"):
            db.cursor().execute(sql)


def by_block(url):
    with psycopg.connect(url, autocommit=True) as db, db.transaction():
        for sql in STATEMENTS:
            db.execute(sql)


def with_asyncpg(url):
    async def work():
        db = await asyncpg.connect(url)
        try:
            async with db.transaction():
                for sql in STATEMENTS:
                    await db.execute(sql)
        finally:
            db.terminate()

    asyncio.run(work())


def with_pg8000(url):
    parts = urlsplit(url)
    db = pg8000.connect(parts.username, parts.hostname, parts.path[1:], parts.port, ssl_context=False)
    try:
        for sql in STATEMENTS:
            db.cursor().execute(sql)
        db.commit()
    finally:
        with contextlib.suppress(pg8000.Error):
            db.close()


WAYS = {
    "pg8000": with_pg8000,
    "psycopg2": by_method(psycopg2),
    "psycopg3": by_method(psycopg),
    "text": by_text,
    "block": by_block,
    "asyncpg": with_asyncpg,
}


@pytest.fixture
def take_rows(postgres_url):
    with psycopg.connect(postgres_url, autocommit=True) as db:
        db.execute(WORLD)
        yield lambda: sorted(n for (n,) in db.execute("DELETE FROM t RETURNING n"))


@pytest.mark.parametrize("way", WAYS)
def test_a_server_without_savepoints_is_asked_nothing_in_a_transaction(way, postgres, postgres_url, take_rows):
    with relay(postgres.port, lambda data, _: data.replace(b"SAVEPOINT", b"?" * 9)) as port, record() as seen:
        WAYS[way](through(port, postgres_url))
    assert take_rows() == [1, 2]
    assert [name.rpartition(".")[2] for name in seen.outputs] == ["t"]
    assert (
        "used a database that cannot safely be asked about its tables inside a transaction" in seen.observation.reasons
    )


@pytest.mark.parametrize("kind", ["refuses once", "refuses from then on", "hangs up"])
@pytest.mark.parametrize("way", WAYS)
def test_postgres_commits_or_fails_loudly(way, kind, postgres, postgres_url, take_rows):
    errors = []
    for first in itertools.count(1):
        fault, error = Fault(kind, first), None
        with relay(postgres.port, fault) as port, record() as seen:
            try:
                WAYS[way](through(port, postgres_url))
            except DRIVER_ERRORS as raised:
                error = raised
        assert take_rows() == ([] if error else [1, 2]), fault.hit
        assert bool(seen.outputs) == (error is None), fault.hit
        if kind == "refuses once" and error:
            assert fault.hit[5:].startswith(b"SAVEPOINT"), "only the savepoint itself has nothing to fall back on"
        errors.append(str(error))
        if not fault.hit:
            break
    assert first > 10
    assert LOST_TRANSACTION in errors or way in ("asyncpg", "pg8000")  # which raise errors of their own first


def test_a_time_out_fires_while_our_question_waits_for_a_frozen_server(postgres, postgres_url, take_rows):
    def time_out(number, frame):
        raise TimeoutError

    def freeze(data, connection):
        if b"pg_locks" not in data:
            return data
        signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)
        return b""

    before = signal.signal(signal.SIGUSR1, time_out)
    with relay(postgres.port, freeze) as port, record(), pytest.raises(TimeoutError):
        WAYS["psycopg3"](through(port, postgres_url))
    signal.signal(signal.SIGUSR1, before)


def test_an_event_loop_goes_on_when_our_question_gets_no_answer(postgres, postgres_url, take_rows, monkeypatch):
    monkeypatch.setattr(psycopg_probe, "ANSWER_SECONDS", 1)
    monkeypatch.setattr(psycopg_probe, "GIVE_UP_SECONDS", 1.5)

    async def work(url):
        async with await psycopg.AsyncConnection.connect(url) as db:
            for sql in STATEMENTS:
                await db.execute(sql)

    freezing = relay(postgres.port, lambda data, _: b"" if b"pg_locks" in data else data)
    with freezing as port, record(), pytest.raises(psycopg.OperationalError, match=LOST_TRANSACTION):
        asyncio.run(work(through(port, postgres_url)))
    assert take_rows() == []


def test_sqlite_commits_whichever_question_is_refused(tmp_path):
    sqlite3.connect(tmp_path / "a.db").execute("CREATE TABLE t (n)")
    for first in itertools.count(1):
        questions = itertools.count(1)

        def authorize(action, *_, questions=questions, first=first):
            is_ours = action in (sqlite3.SQLITE_PRAGMA, sqlite3.SQLITE_SELECT)
            return sqlite3.SQLITE_DENY if is_ours and next(questions) == first else sqlite3.SQLITE_OK

        with record(), sqlite3.connect(tmp_path / "a.db") as db:
            db.set_authorizer(authorize)
            db.execute("INSERT INTO t VALUES (1)")
        assert sqlite3.connect(tmp_path / "a.db").execute("SELECT count(*) FROM t").fetchone() == (first,)
        if next(questions) <= first:
            break
    assert first > 4


def test_mysql_commits_wherever_our_own_connection_breaks(mariadb_database):
    with pymysql.connect(**mariadb_database, autocommit=True) as direct:
        direct.query("CREATE TABLE t (n int)")
        for first in itertools.count(1):
            packets = itertools.count(1)

            def cut(data, connection, packets=packets, first=first):
                return None if connection and next(packets) == first else data

            with relay(mariadb_database["port"], cut) as port, record():
                db = pymysql.connect(**mariadb_database | {"port": port})
                db.query("INSERT INTO t VALUES (1)")
                db.commit()
                db.close()
            assert direct.query("DELETE FROM t") == 1
            if next(packets) <= first:
                break
    assert first > 4


def test_duckdb_commits_whichever_question_fails(tmp_path, monkeypatch):
    ask = DuckDb._ask
    for first in itertools.count(1):
        questions = itertools.count(1)

        def ask_badly(database, sql, parameters=None, questions=questions, first=first):
            return (
                ask(database, "SELECT error('refused')") if next(questions) == first else ask(database, sql, parameters)
            )

        monkeypatch.setattr(DuckDb, "_ask", ask_badly)
        with record():
            db = duckdb.connect(tmp_path / f"{first}.duckdb")
            db.execute("BEGIN").execute("CREATE TABLE t AS SELECT 1 AS n").commit()
        assert db.execute("FROM t").fetchall() == [(1,)]
        if next(questions) <= first:
            break
    assert first > 2
