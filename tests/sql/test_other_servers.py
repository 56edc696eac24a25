"""A table on another server gets that server's name, or none. It is never taken for a local one."""

import pytest

from contrail.capture import locations
from contrail.capture.databases.base import Database
from contrail.sql import Problem, Session, analyze
from contrail.sql.servers import server_in
from contrail.sql.types import RemoteTable

SECRET = "Pw77"
PG = "postgres://db:5432"
NAMED = [
    (
        "postgres",
        f"SELECT a FROM dblink('host=db dbname=crm password={SECRET}', 'TABLE s') t (a int)",
        PG,
        "crm.public.s",
    ),
    ("postgres", f"SELECT dblink_exec('postgresql://me:{SECRET}@db/crm', 'DELETE FROM x.s')", PG, "crm.x.s"),
    (
        "postgres",
        "SELECT dblink_connect('c', 'host=db port=6543 dbname=crm'); SELECT dblink_exec('c', 'TRUNCATE s')",
        "postgres://db:6543",
        "crm.public.s",
    ),
    (
        "postgres",
        "CREATE SERVER c FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host 'db', dbname 'crm');"
        "CREATE FOREIGN TABLE x.s (a int) SERVER c",
        PG,
        "crm.x.s",
    ),
    ("clickhouse", f"SELECT a FROM postgresql('db:5432', 'crm', 's', 'me', '{SECRET}')", PG, "crm.public.s"),
    ("clickhouse", f"SELECT a FROM remote('db:9000', crm.s, 'me', '{SECRET}')", "clickhouse://db:8123", "crm.s"),
    (
        "clickhouse",
        f"CREATE DATABASE m ENGINE = MySQL('db:3306', 'crm', 'me', '{SECRET}'); SELECT a FROM m.s",
        "mysql://db:3306",
        "crm.s",
    ),
    (
        "clickhouse",
        "CREATE TABLE q (a UInt8) ENGINE = Kafka('k2:9092,k1:9092', 's', 'g', 'CSV')",
        "kafka://k1:9092",
        "s",
    ),
    ("duckdb", "ATTACH 'host=db dbname=crm' AS c (TYPE postgres, READ_ONLY); SELECT a FROM c.x.s", PG, "crm.x.s"),
    ("duckdb", "ATTACH 'postgres:host=db dbname=crm' AS c; FROM postgres_query('c', 'TABLE s')", PG, "crm.public.s"),
    (
        "redshift",
        "CREATE EXTERNAL SCHEMA c FROM POSTGRES DATABASE 'crm' SCHEMA 'x' URI 'db' IAM_ROLE 'r'; SELECT a FROM c.s",
        PG,
        "crm.x.s",
    ),
    (
        "tsql",
        f"SELECT a FROM OPENROWSET('MSOLEDBSQL', 'Server=db,1444;Database=crm;PWD={SECRET}', 'SELECT a FROM s')",
        "mssql://db:1444",
        "crm.dbo.s",
    ),
    (
        "spark",
        f"CREATE TABLE t (a INT) USING jdbc OPTIONS (url 'jdbc:oracle:thin:me/{SECRET}@//db:1521/crm', dbtable 'x.s')",
        "oracle://db:1521",
        "CRM.X.S",
    ),
    ("spark", "CREATE TABLE t (a INT) USING bigquery OPTIONS (table 'my-shop:x.s')", "bigquery", "my-shop.x.s"),
    (
        "mysql",
        f"CREATE TABLE t (a INT) ENGINE=FEDERATED CONNECTION='mysql://me:{SECRET}@db/crm/s'",
        "mysql://db:3306",
        "crm.s",
    ),
]
UNNAMED = [
    ("postgres", "SELECT dblink_exec('crm', 'DELETE FROM s')", "postgres"),
    ("postgres", "SELECT dblink_exec('dbname=crm', 'DELETE FROM s')", "postgres"),
    ("postgres", "SELECT dblink_exec('host=db user=me', 'DELETE FROM s')", "postgres"),
    ("postgres", "SELECT dblink_exec('host={{ params.host }} dbname=crm', 'DELETE FROM s')", "postgres"),
    ("postgres", "SELECT dblink_exec('host=db dbname=crm', %s)", "postgres"),
    ("postgres", "SELECT dblink_exec('host=db dbname=crm', 'DELETE FROM')", "postgres"),
    (
        "postgres",
        "SELECT dblink_connect('host=db dbname=a'), dblink_connect(%s); SELECT dblink_exec('TABLE s')",
        "postgres",
    ),
    ("clickhouse", "SELECT a FROM cluster('other', crm.s)", "clickhouse"),
    ("clickhouse", "SELECT a FROM remote('db{1..3}', crm.s)", "clickhouse"),
    ("tsql", "SELECT a FROM far.crm.dbo.s", ""),
    ("tsql", "EXEC ('DELETE FROM s') AT far", ""),
    ("tsql", "EXEC far.crm.dbo.reload", ""),
    ("oracle", "DELETE FROM s@far", ""),
    ("bigquery", "SELECT a FROM EXTERNAL_QUERY('eu.crm', 'SELECT a FROM s')", ""),
    ("trino", "SELECT a FROM TABLE(crm.system.query(query => 'SELECT a FROM s'))", ""),
]


def nodes_of(statements):
    return {node for statement in statements for node in statement.step.reads | statement.step.writes}


@pytest.mark.parametrize(("dialect", "sql", "namespace", "name"), NAMED)
def test_a_table_gets_the_name_of_a_server_whose_address_is_given(dialect, sql, namespace, name):
    result = analyze(sql, dialect)
    assert [(each["namespace"], each["name"]) for each in result.to_dict()["remote"]] == [(namespace, name)]
    assert SECRET.lower() not in repr(result).lower()
    assert not any(statement.other_systems for statement in Session(dialect).read(sql))


@pytest.mark.parametrize(("dialect", "sql", "system"), UNNAMED)
def test_any_other_is_a_gap_on_that_kind_of_server(dialect, sql, system):
    statements = Session(dialect).read(sql)
    assert {each for statement in statements for each in statement.other_systems} == {system}
    assert any(not gap.columns_only for statement in statements for gap in statement.unresolved)
    assert all(isinstance(node, RemoteTable) and not node.server.dataset(node.parts) for node in nodes_of(statements))


def test_a_result_lists_such_a_table_and_needs_no_address():
    sql = "DELETE FROM s@far"
    assert [gap.kind for gap in Session("oracle").read(sql)[0].unresolved] == [Problem.UNKNOWN_SERVER]
    result = analyze(sql, "oracle").to_dict()
    assert (result["remote"], result["unresolved"]) == ([{"table": "S@FAR", "namespace": None, "name": None}], [])


def test_the_local_search_path_and_temporary_tables_mean_nothing_there():
    sql = "SET search_path = x; CREATE TEMP TABLE s (a int); SELECT a FROM dblink('c', 'SELECT a FROM s') t (a int)"
    assert analyze(sql, "postgres").to_dict()["inputs"] == ["s"]


def test_a_schema_may_list_such_a_table():
    sql = "CREATE TABLE t AS SELECT * FROM EXTERNAL_QUERY('c', 'SELECT * FROM x.s')"
    (edge,) = analyze(sql, "bigquery", {"x.s": ["a"]}).to_dict()["columns"]
    assert (edge["source"], edge["target"]) == ("x.s.a", "t.a")


@pytest.mark.parametrize(
    "connection",
    [
        "postgresql://me:12/Pw77@db/crm",
        "postgresql://me:12?Pw77@db/crm",
        "postgresql://me:a@Pw77@db/crm",
        "password='a host=Pw77 dbname=Pw77' host=db",
        r"password=a\ host=Pw77 dbname=crm",
        "password='a host=Pw77 dbname=Pw77",
        "jdbc:sqlserver://db;password={a;databaseName=Pw77}",
    ],
)
def test_no_piece_of_a_password_is_taken_for_an_address(connection):
    server = server_in(connection, "postgres")
    assert SECRET not in repr(server)
    assert server.host in ("", "db")


def test_sql_inside_sql_has_a_limit():
    sql = "SELECT 1"
    for level in range(30):
        sql = f"SELECT a FROM dblink('c', $q{level}${sql}$q{level}$) t (a int)"
    assert any("nested more than" in gap.reason for gap in analyze(sql, "postgres").unresolved)


@pytest.mark.parametrize(
    ("namespace", "dialect", "call", "expected"),
    [
        ("postgres://wh:5432", "postgres", "dblink('host=localhost dbname=crm', 'TABLE s') t", "postgres://wh:5432"),
        (
            "duckdb:///data/wh.db",
            "duckdb",
            "postgres_scan('host=localhost dbname=crm', 'x', 's')",
            "postgres://localhost:5432",
        ),
        ("duckdb:///data/wh.db", "duckdb", "sqlite_scan('/data/crm.db', 's')", "sqlite:///data/crm.db"),
    ],
)
def test_an_address_is_as_the_database_sees_it(namespace, dialect, call, expected):
    class InProcess(Database):
        def file_dataset(self, location):
            return locations.locate(location)

    (table,) = nodes_of(Session(dialect).read(f"SELECT 1 FROM {call}"))
    assert InProcess(namespace, dialect).dataset(table).namespace == expected
