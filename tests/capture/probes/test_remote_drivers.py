"""The real clients of Trino, Databricks, SQL Server, Oracle, Redshift and ODBC. The manual names their servers."""

import contextlib
import re
import sys
from functools import partial
from types import SimpleNamespace
from typing import NamedTuple
from urllib.parse import urlsplit

import databricks.sql
import oracledb
import psycopg
import psycopg2
import pymssql
import pytest
import redshift_connector
import sqlalchemy
import trino

from contrail.capture.databases import servers
from contrail.capture.databases.awaited import UNFINISHED
from contrail.capture.databases.triggers import HIDDEN_TRIGGERS
from tests.support import definitions
from tests.support.recording import record
from tests.support.relay import relay
from tests.support.warehouses import oracle, over_http, sql_server
from tests.support.warehouses.engine import WORLD, serving

COPY = "INSERT INTO dst SELECT * FROM src"
COPIED = {"src.id > dst.id", "src.amount > dst.total"}
OTHER = "INSERT INTO other VALUES (1)"


class Client(NamedTuple):
    connect: object
    namespace: str
    schema: str
    engine: object = None


@pytest.fixture
def trino_client():
    engine = over_http.trino_engine()
    with serving(over_http.Trino, engine) as port:
        connect = partial(trino.dbapi.connect, "127.0.0.1", port, "etl", catalog="shop", schema="web")
        yield Client(connect, f"trino://127.0.0.1:{port}", "shop.web", engine)


@pytest.fixture
def databricks_client():
    engine = over_http.databricks_engine()
    with serving(over_http.Databricks, engine) as port:
        host = f"http://127.0.0.1:{port}"
        options = {"_connection_uri": f"{host}/sql", "enable_telemetry": False}
        connect = partial(databricks.sql.connect, host, "sql", "fake", **options)
        yield Client(connect, f"databricks://127.0.0.1:{port}", "shop.web", engine)


@pytest.fixture
def pymssql_client():
    engine = sql_server.engine()
    with serving(sql_server.SqlServer, engine) as port:
        connect = partial(pymssql.connect, "127.0.0.1", "etl", "fake", port=port, as_dict=True, tds_version="7.4")
        yield Client(connect, f"mssql://127.0.0.1:{port}", "shop.dbo", engine)


@pytest.fixture
def mssql_python_client():
    mssql_python = pytest.importorskip("mssql_python", exc_type=ImportError)
    mssql_python.pooling(enabled=False)
    engine = sql_server.engine()
    with serving(sql_server.SqlServer, engine) as port:
        connect = partial(mssql_python.connect, f"Server=tcp:127.0.0.1,{port};Encrypt=no", uid="etl", pwd="fake")
        yield Client(connect, f"mssql://127.0.0.1:{port}", "shop.dbo", engine)


@pytest.fixture
def oracle_client(monkeypatch):
    engine = oracle.engine()
    monkeypatch.setattr(sys.modules["oracledb.thin_impl"], "ThinConnImpl", oracle.connection_class(engine))
    return Client(partial(oracledb.connect, "127.0.0.1/shop", user="hr"), "oracle://127.0.0.1:1521", "SHOP.HR", engine)


@pytest.fixture
def postgres(postgres_url):
    with psycopg.connect(postgres_url) as db:
        db.execute(WORLD)
        db.execute(f"CREATE PROCEDURE fill() LANGUAGE plpgsql AS $$ BEGIN {COPY}; END $$")
        db.execute("CREATE RULE note AS ON INSERT TO watched DO ALSO NOTIFY changes")
    return urlsplit(postgres_url)


@pytest.fixture
def redshift_client(postgres, monkeypatch):
    def with_dots(data):  # PostgreSQL takes the driver's settings for an extension's
        return re.sub(rb"\0(client|driver|os)_(\w*version\0)", lambda name: b"\0%s.%s" % name.groups(), data)

    monkeypatch.setattr(redshift_connector.Connection, "handle_PARAMETER_STATUS", lambda *_: None)
    with relay(postgres.geturl(), change=with_dots) as server:
        port, name = urlsplit(server.url).port, postgres.path[1:]
        connect = partial(redshift_connector.connect, postgres.username, name, "fake", port, "127.0.0.1", ssl=False)
        yield Client(connect, f"redshift://127.0.0.1:{port}", f"{name}.public")


def as_redshift(driver, postgres, monkeypatch):
    with psycopg.connect(postgres.geturl()) as db:
        monkeypatch.setattr(servers, "REDSHIFT_VERSION", db.info.parameter_status("server_version"))
    connect = partial(driver.connect, postgres.geturl())
    return Client(connect, f"redshift://127.0.0.1:{postgres.port}", f"{postgres.path[1:]}.public")


@pytest.fixture
def psycopg_client(postgres, monkeypatch):
    return as_redshift(psycopg, postgres, monkeypatch)


@pytest.fixture
def psycopg2_client(postgres, monkeypatch):
    return as_redshift(psycopg2, postgres, monkeypatch)


@pytest.fixture
def odbc_client(postgres, tmp_path, monkeypatch):
    pyodbc = pytest.importorskip("pyodbc", exc_type=ImportError)
    if "PostgreSQL Unicode" not in pyodbc.drivers():
        pytest.skip("needs Debian's odbc-postgresql")
    pyodbc.pooling = False
    address = f"Driver={{PostgreSQL Unicode}};Server=127.0.0.1;Port={postgres.port}"
    connect = partial(pyodbc.connect, address, database=postgres.path[1:], user=postgres.username)
    return Client(connect, f"postgres://127.0.0.1:{postgres.port}", f"{postgres.path[1:]}.public")


@pytest.fixture
def client(request):
    return request.getfixturevalue(f"{request.param}_client")


def each(*names):
    return pytest.mark.parametrize("client", names, indirect=True)


REDSHIFT = ("redshift", "psycopg", "psycopg2")
SQL_SERVER = ("pymssql", "mssql_python")
WITH_TRANSACTIONS = (*REDSHIFT, *SQL_SERVER, "oracle", "odbc")


@contextlib.contextmanager
def recording(client, **options):
    """Names come in lower case, also from Oracle."""
    result = SimpleNamespace()
    with record(client.schema) as seen, contextlib.closing(client.connect(**options)) as result.db:
        yield result
    result.seen, result.gaps = seen, seen.observation.gaps
    result.flow, result.columns = seen.flow.partition(" !")[0].lower(), {edge.lower() for edge in seen.columns}


@each("trino", "databricks", *WITH_TRANSACTIONS)
def test_a_star_and_a_view_are_traced_and_the_run_is_full(client):
    with recording(client) as run:
        cursor = run.db.cursor()
        cursor.execute(COPY)
        cursor.execute("SELECT * FROM recent")
        assert len(cursor.fetchall()) == 2
        run.db.commit()
    assert (run.flow, run.columns, run.gaps) == ("recent src > dst", COPIED, [])
    [(output, access)] = run.seen.observation.outputs.items()
    assert (output.namespace, access.rows, len(access.columns)) == (client.namespace, 2, 2)
    [view] = definitions.sources(run.seen)
    edges = {edge.lower() for edge in definitions.edges(run.seen, view)}
    assert edges == {"src.id > recent.id", "src.amount > recent.doubled"}


@each("databricks", *SQL_SERVER, "oracle")
def test_the_tasks_session_gets_no_question_and_a_second_connection_asks_nothing(client):
    with recording(client) as run:
        run.db.cursor().execute(COPY)
        asked = len(client.engine.sessions)
        with contextlib.closing(client.connect()) as second:
            second.cursor().execute(COPY)
    own = [sql for sql in client.engine.sessions[0].statements if not re.search("SET | TRAN", sql)]
    assert (own, asked, len(client.engine.sessions)) == ([COPY], 3, 4)


@each(*WITH_TRANSACTIONS)
def test_only_what_is_committed_counts(client):
    with recording(client) as run:
        run.db.cursor().execute(OTHER)
        run.db.rollback()
        run.db.cursor().execute(COPY)
        run.db.commit()
        run.db.cursor().execute(OTHER)
    assert (run.flow, run.gaps) == ("src > dst", [])


@each(*REDSHIFT)
def test_an_error_undoes_the_whole_transaction_on_redshift(client):
    with recording(client) as run:
        run.db.cursor().execute(OTHER)
        with pytest.raises(Exception, match="missing"):
            run.db.cursor().execute("SELECT * FROM missing")
        run.db.commit()
    assert (run.flow, run.gaps) == (">", [])


def test_an_error_that_never_reached_redshift_undoes_nothing(redshift_client):
    with recording(redshift_client) as run:
        run.db.cursor().execute(OTHER)
        with pytest.raises(redshift_connector.InterfaceError):
            run.db.cursor().execute("SELECT %d", [1])
        run.db.commit()
    assert run.flow == "> other"


def test_truncate_commits_on_redshift(psycopg2_client):
    with recording(psycopg2_client) as run:
        run.db.cursor().execute(OTHER)
        run.db.cursor().execute("TRUNCATE dst")
        run.db.rollback()
    assert run.flow == "> dst other"


def test_a_procedure_with_overloads_is_a_gap(psycopg2_client, postgres):
    with psycopg.connect(postgres.geturl()) as db:
        db.execute(f"CREATE PROCEDURE fill(n int) LANGUAGE sql AS $$ {OTHER} $$")
    with recording(psycopg2_client) as run:
        run.db.cursor().execute("CALL fill(1)")
        run.db.commit()
    assert (run.flow, [gap.systems for gap in run.gaps]) == (">", [(psycopg2_client.namespace,)])


@each("trino", "databricks", *SQL_SERVER)
def test_a_statement_that_fails_writes_nothing(client):
    with recording(client) as run:
        with pytest.raises(Exception) as failure:
            run.db.cursor().execute("INSERT INTO dst SELECT * FROM missing")
        run.db.commit()
    assert "Error" in failure.typename
    assert (run.flow, run.gaps) == (">", [])


@pytest.mark.parametrize(
    ("client", "call"),
    [
        ("redshift", lambda cursor: cursor.callproc("fill")),
        ("oracle", lambda cursor: cursor.callproc("fill")),
        ("pymssql", lambda cursor: cursor.execute("EXEC Fill")),
        ("odbc", lambda cursor: cursor.execute("CALL fill()")),
    ],
    indirect=["client"],
)
def test_a_procedure_is_read_from_the_catalog(client, call):
    with recording(client) as run:
        call(run.db.cursor())
        run.db.commit()
    assert (run.flow, run.columns, run.gaps) == ("src > dst", COPIED, [])


@each("pymssql", "oracle", "odbc")
def test_a_trigger_is_a_gap_in_its_database(client):
    with recording(client) as run:
        run.db.cursor().execute("INSERT INTO watched VALUES (1)")
    assert [(gap.reason, gap.systems) for gap in run.gaps] == [(HIDDEN_TRIGGERS, (client.namespace,))]


def test_trinos_transactions(trino_client):
    with recording(trino_client, isolation_level=trino.transaction.IsolationLevel.READ_COMMITTED) as run:
        run.db.cursor().execute(OTHER)
        run.db.rollback()
        run.db.cursor().execute(COPY)
        run.db.commit()
    assert (run.flow, run.gaps) == ("src > dst", [])


def test_a_databricks_statement_in_the_background_counts_once_it_has_succeeded(databricks_client):
    with recording(databricks_client) as run:
        run.db.cursor().execute_async(COPY).get_async_execution_result()
        run.db.cursor().execute_async(OTHER)
    assert (run.flow, run.columns, [gap.reason for gap in run.gaps]) == ("src > dst", COPIED, [UNFINISHED])


def test_switching_autocommit_on_rolls_pymssql_back(pymssql_client):
    with recording(pymssql_client) as run:
        run.db.cursor().execute(OTHER)
        run.db.autocommit(True)
        run.db.cursor().execute(COPY)
    assert (run.flow, run.gaps) == ("src > dst", [])


def test_oracles_current_schema_is_followed(oracle_client):
    with recording(oracle_client) as run:
        run.db.current_schema = "sales"
        run.db.cursor().execute("SELECT id FROM src")
    assert run.flow == "shop.sales.src >"


def test_odbcs_shortcut_and_its_block_that_commits(odbc_client):
    with recording(odbc_client) as run, run.db:
        run.db.execute(COPY)
    assert (run.flow, run.seen.outputs["dst"].rows, run.gaps) == ("src > dst", 2, [])


def test_an_engine_gives_the_same_as_its_driver(trino_client):
    with record(trino_client.schema) as seen:
        engine = sqlalchemy.create_engine(trino_client.namespace.replace("//", "//etl@") + "/shop/web")
        with engine.begin() as connection:
            connection.exec_driver_sql(COPY)
    assert (seen.flow, seen.columns, seen.outputs["dst"].rows) == ("src > dst", COPIED, 2)
