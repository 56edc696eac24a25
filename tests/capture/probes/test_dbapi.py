"""The shared DB-API probe: a driver that has a row, and one that only a hook or an engine hands out."""

import contextlib
import gc
import inspect
import os
import re
import subprocess
import sys
import weakref
from types import SimpleNamespace
from urllib.parse import urlsplit

import mysql.connector
import psycopg
import pymysql
import pytest
import redshift_connector
import sqlalchemy
from packaging.version import Version

from contrail.capture import probes
from contrail.capture.databases.watch import NO_CATALOG
from contrail.capture.probes.databases.dbapi import UNKNOWN_COMMIT
from tests.support.recording import record
from tests.support.relay import relay

COPY = "INSERT INTO dst (id) SELECT id FROM src"
OTHER = "INSERT INTO other VALUES (1)"
TABLES = [f"CREATE TABLE {name} (id int)" for name in ("src", "dst", "other")]


@pytest.fixture
def options(mariadb_database):
    with pymysql.connect(**mariadb_database, autocommit=True) as db:
        for sql in (*TABLES, "INSERT INTO src VALUES (1), (2)", f"CREATE PROCEDURE fill(n INT) BEGIN {COPY}; END"):
            db.query(sql)
    return mariadb_database


class Rewriting(mysql.connector.cursor.MySQLCursor):
    def execute(self, operation):
        super().execute(operation.format(table="dst"))


@pytest.mark.parametrize(
    ("work", "rows"),
    [
        (lambda db: db.cursor().execute("INSERT INTO dst SELECT * FROM src"), 2),
        (lambda db: db.cursor(dictionary=True, buffered=True).execute(operation=COPY), 2),
        (lambda db: db.cursor(prepared=True).execute(f"{COPY} WHERE id > ?", [1]), 1),
        (lambda db: db.cursor().executemany(f"{COPY} WHERE id = %s", [[1], [2], [3]]), 2),
        (lambda db: db.cursor().callproc("fill", [1]), None),
        (lambda db: db.cmd_query(COPY), None),
        (lambda db: mysql.connector.cursor.MySQLCursor(db).execute(COPY), 2),
        (lambda db: Rewriting(db).execute("INSERT INTO {table} SELECT * FROM src"), 2),
    ],
)
def test_a_row_of_the_table_sees_each_way_to_send_sql(options, work, rows):
    with record(options["database"]) as seen, mysql.connector.connect(**options, use_pure=True) as db:
        db.cursor().execute(OTHER)
        db.rollback()
        work(db)
        db.commit()
        db.cursor().execute(OTHER)
    assert (seen.flow, seen.columns, seen.outputs["dst"].rows) == ("src > dst", {"src.id > dst.id"}, rows)
    assert {name.namespace for name in seen.observation.inputs} == {f"mysql://127.0.0.1:{options['port']}"}


def test_a_pool_autocommit_and_a_change_of_database(options):
    address = {key: value for key, value in options.items() if key != "database"}
    with record(options["database"]) as seen:
        pool = mysql.connector.pooling.MySQLConnectionPool(pool_size=1, **address)
        with pool.get_connection() as db:
            db.cmd_init_db(options["database"])
            db.cursor().execute(OTHER)
        with pool.get_connection() as db:
            db.cmd_init_db(options["database"])
            db.cursor().execute("SET autocommit = 1")
            db.cursor().execute(COPY)
    assert seen.flow == "src > dst"


def test_a_batch_that_fails_is_a_gap(options):
    with record(options["database"]) as seen, mysql.connector.connect(**options) as db:
        with pytest.raises(mysql.connector.Error):
            db.cursor().executemany(f"{COPY} WHERE id = %s", [[1], []])
        db.commit()
    assert seen.observation.reasons == ["executemany failed, and may have written some of its rows"]


@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_the_task_has_the_drivers_own_objects_and_can_let_go_of_them(options):
    gc.disable()
    try:
        with record():
            db = mysql.connector.connect(**options, use_pure=True)
            cursor = db.cursor()
            cursor.execute("SELECT id FROM src")
            assert (type(db), type(cursor)) == (mysql.connector.MySQLConnection, mysql.connector.cursor.MySQLCursor)
            assert cursor.fetchall() == [(1,), (2,)]
            alive = weakref.ref(db)
            del db, cursor
            assert alive() is None
    finally:
        gc.enable()


@pytest.fixture
def redshift(postgres_url, monkeypatch):
    """The options of Redshift's driver. PostgreSQL takes its settings for an extension's."""

    def with_dots(data):
        return re.sub(rb"\0(client|driver|os)_(\w*version\0)", lambda name: b"\0%s.%s" % name.groups(), data)

    without_distribution = SimpleNamespace(parse=lambda version: Version(version.split()[0]))
    monkeypatch.setattr(redshift_connector.core, "version", without_distribution)
    with psycopg.connect(postgres_url) as db:
        db.execute("; ".join(TABLES))
    url = urlsplit(postgres_url)
    with relay(postgres_url, change=with_dots) as server:
        address = {"host": url.hostname, "port": urlsplit(server.url).port, "database": url.path[1:]}
        yield address | {"user": url.username, "password": "fake", "ssl": False}


@pytest.fixture
def engine(postgres_url, redshift):
    """Its driver is Redshift's, opened in a way that its row does not see, and so stands for one that has no row."""

    def connect():
        connection = object.__new__(redshift_connector.Connection)
        inspect.unwrap(redshift_connector.Connection.__init__)(connection, **redshift)
        return connection

    engine = sqlalchemy.create_engine(postgres_url.replace(":", "+pg8000:", 1), creator=connect)
    probes.install()
    engine.connect().close()  # as at the top of a DAG file
    yield engine
    engine.dispose()


def flow_of(seen, engine):
    """Without the one gap of a database that is asked nothing."""
    namespace = f"postgres://127.0.0.1:{engine.url.port}"
    assert seen.observation.gaps == [(NO_CATALOG, "statement", "postgres", (namespace,))]
    assert {name.namespace for name in seen.observation.outputs} == {namespace}
    return seen.flow.partition(" !")[0]


def test_a_driver_without_a_row_is_seen_through_its_engine(engine):
    with record(f"{engine.url.database}.public") as seen:
        with engine.begin() as connection:
            connection.exec_driver_sql(COPY)
            with contextlib.suppress(ZeroDivisionError), connection.begin_nested():
                connection.exec_driver_sql(OTHER)
                raise ZeroDivisionError
        with engine.connect() as connection:
            connection.exec_driver_sql(OTHER)
    assert (flow_of(seen, engine), seen.columns) == ("src > dst", {"src.id > dst.id"})


def test_autocommit_needs_no_commit(engine):
    autocommitting = engine.execution_options(isolation_level="AUTOCOMMIT")
    with record(f"{engine.url.database}.public") as seen, autocommitting.connect() as connection:
        connection.exec_driver_sql(OTHER)
    assert (flow_of(seen, engine), seen.outputs["other"].rows) == ("> other", 1)


def test_an_engines_raw_connections_are_seen(engine):
    with record(f"{engine.url.database}.public") as seen:
        with contextlib.closing(engine.raw_connection()) as raw:
            raw.cursor().execute(OTHER)
        with engine.connect() as connection:
            redshift_connector.Cursor(connection.connection.dbapi_connection).execute(COPY)
            connection.connection.commit()
    assert flow_of(seen, engine) == "src > dst"


HOOK = f"""
import redshift_connector.core
from contrail.airflow.task import watching
from contrail.capture import process

watching.prepare()
from airflow.providers.amazon.aws.hooks.redshift_sql import RedshiftSQLHook

redshift_connector.Connection.handle_PARAMETER_STATUS = lambda *_: None  # it cannot parse Debian's version
hook = RedshiftSQLHook()
process.start()
hook.run("INSERT INTO src VALUES (1), (2)")
try:
    hook.run(["{OTHER}", "SELECT 1 / 0"])
except redshift_connector.Error:
    pass
db = hook.get_conn()
db.cursor().execute("{COPY}")
db.commit()
seen = process.stop()
print(sorted((table.name.partition(".")[2], access.rows) for table, access in seen.outputs.items()), seen.reasons)
"""


def test_a_hooks_run_counts_once_it_commits_and_its_get_conn_is_seen(redshift):
    uri = "redshift://{user}:{password}@{host}:{port}/{database}?__extra__=%7B%22ssl%22%3Afalse%7D".format(**redshift)
    settings = os.environ | {"AIRFLOW_CONN_REDSHIFT_DEFAULT": uri}
    printed = subprocess.check_output([sys.executable, "-c", HOOK], env=settings, text=True)
    assert printed.splitlines()[-1] == f"{[('public.dst', 2), ('public.src', 2)]} []"


NATIVE = """
import _sqlite3
from contrail.capture import process, recorder
from contrail.capture.databases.remote import Remote
from contrail.capture.databases.watch import Watch
from contrail.capture.probes.databases import dbapi, sessions

process.start()
db = _sqlite3.connect(":memory:")
db.execute("CREATE TABLE dst (id)")
with recorder.guarded("a test"):
    dbapi.watch(db, Watch(Remote.at("mssql", "db", None, "shop", None)))
sessions.find(db).holds_writes = {holds_writes}
db.cursor().execute("INSERT INTO dst VALUES (1)")
{end}
seen = process.stop()
print([table.name for table in seen.outputs], seen.reasons[1:])
"""


@pytest.mark.parametrize(
    ("holds_writes", "end", "outputs", "reasons"),
    [
        (True, "db.rollback()", [], []),
        (True, "db.rollback(); db.execute('DELETE FROM dst'); db.commit()", ["shop.dbo.dst"], []),
        (True, "with db: pass", ["shop.dbo.dst"], []),
        (None, "db.close()", ["shop.dbo.dst"], [UNKNOWN_COMMIT]),
    ],
)
def test_native_classes_that_allow_no_weak_reference(holds_writes, end, outputs, reasons):
    """As pyodbc's are. SQLite's stand in for them, in a process that never imports `sqlite3` and so its probe."""
    program = NATIVE.format(holds_writes=holds_writes, end=end)
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == f"{outputs} {reasons}\n"
