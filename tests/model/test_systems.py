"""For each system, capture and every way of stating a dataset give one name."""

import json
import os
import sqlite3
import subprocess
import sys
from typing import NamedTuple

import duckdb
import pytest
import sqlalchemy

import contrail
from contrail.capture import locations
from contrail.capture.databases.remote import Remote
from contrail.capture.run_lineage import RunLineage
from contrail.model import systems
from contrail.model.names import canonical, uri
from contrail.sql import analyze
from contrail.sql.dialects import GENERIC, find_dialect
from contrail.store import Store
from tests.support.events import ask, change, dataset, load, run
from tests.support.recording import record


class Case(NamedTuple):
    namespace: str
    name: str
    host: str = "DB"
    ports: tuple = ()
    """Each of these means the same as no port."""
    database: str = "shop"
    """The path of a SQLAlchemy URL, and the `schema` of an Airflow connection."""
    stated: str | None = None
    """The name as a user would type it."""


ATHENA = "athena.eu-west-1.amazonaws.com"
CLUSTER = "sales.c9k2.eu-west-1.redshift.amazonaws.com"
SERVERS = {
    "postgres": Case("postgres://db:5432", "shop.public.orders", ports=(5432,)),
    "redshift": Case("redshift://sales.eu-west-1:5439", "shop.public.orders", CLUSTER, (5439,)),
    "mysql": Case("mysql://db:3306", "shop.orders", ports=(3306,)),
    "mssql": Case("mssql://db:1433", "shop.dbo.orders", ports=(1433,), stated="Shop.dbo.Orders"),
    "oracle": Case("oracle://db:1521", "SHOP.HR.ORDERS", ports=(1521,), database="shop/hr", stated="shop.hr.orders"),
    "db2": Case("db2://db:50000", "shop.etl.orders", ports=(50000,), database="shop/etl"),
    "teradata": Case("teradata://db:1025", "shop.orders", ports=(1025,)),
    "vertica": Case("vertica://db:5433", "shop.public.orders", ports=(5433,)),
    "exasol": Case("exasol://db:8563", "shop.orders", ports=(8563,)),
    "snowflake": Case(
        "snowflake://acme", "SHOP.PUBLIC.ORDERS", "acme.snowflakecomputing.com", (443,), stated="shop.public.orders"
    ),
    "bigquery": Case("bigquery", "acme.shop.orders", "acme"),
    "trino": Case("trino://db:8080", "hive.web.orders", ports=(8080,), database="hive/web", stated="hive.Web.ORDERS"),
    "presto": Case("presto://db:8080", "hive.web.orders", ports=(8080,), database="hive/web"),
    "awsathena": Case(
        f"awsathena://{ATHENA}", "awsdatacatalog.shop.orders", ATHENA, (443,), stated="AwsDataCatalog.shop.orders"
    ),
    "databricks": Case("databricks://db", "shop.default.orders", ports=(443,)),
    "hive": Case("hive://db:9083", "shop.orders", ports=(9083, 10000)),
    "clickhouse": Case("clickhouse://db:8123", "shop.orders", ports=(8123, 9000, 8443, 9440)),
    "cassandra": Case("cassandra://db:9042", "shop.orders", ports=(9042,)),
    "mongodb": Case("mongodb://db:27017", "shop.orders", ports=(27017,)),
    "kafka": Case("kafka://db:9092", "orders", ports=(9092,)),
}
PLACES = {
    "s3": Case("s3://lake", "raw/a.csv", "lake"),
    "gs": Case("gs://lake", "raw/a.csv", "lake"),
    "oss": Case("oss://lake", "raw/a.csv", "lake"),
    "r2": Case("r2://lake", "raw/a.csv", "lake"),
    "abfss": Case("abfss://box@acme.dfs.core.windows.net", "raw/a.csv", "box@acme.blob.core.windows.net"),
    "file": Case("file", "/raw/a.csv", "localhost"),
    "hdfs": Case("hdfs://db", "/raw/a.csv", ports=(8020,)),
    "dbfs": Case("dbfs://db", "/raw/a.csv"),
    "ftp": Case("ftp://db", "/raw/a.csv", ports=(21,)),
    "sftp": Case("sftp://db", "/raw/a.csv", ports=(22,)),
    "ftps": Case("ftps://db", "/raw/a.csv"),
    "http": Case("http://db", "/raw/a.csv", ports=(80,)),
    "https": Case("https://db", "/raw/a.csv", ports=(443,)),
}
IN_FILES = ("sqlite", "duckdb")

LOCATE_TABLES = """
import json, sys
from contrail import Table
from contrail.airflow.task.hooks import locate_table

tables = {conn_id: locate_table(Table(name="orders", conn_id=conn_id)) for conn_id in sys.argv[1:]}
print(json.dumps({conn_id: (table.namespace, table.name) for conn_id, table in tables.items()}))
"""


def addresses(case):
    return [case.host, *(f"{case.host}:{port}" for port in case.ports)]


def namespaces(scheme, case):
    if scheme == "bigquery":
        return ["bigquery"]
    aliases = systems.of_scheme(scheme).aliases
    return [f"{each}://{address}" for each in (scheme, *aliases) for address in addresses(case)]


def named(dataset):
    return canonical(*dataset).dataset


def tracked(item):
    """As `track`, an inlet or an outlet gives it to the event. An Asset is given by its URI."""
    with record() as seen:
        contrail.track(outputs=[item])
    report = RunLineage()
    for side, declared in seen.observation.declared:
        report.state(side, declared)
    (output,) = report.datasets("outputs")
    return named((output["namespace"], output["name"]))


@pytest.fixture
def assert_one_node(tmp_path):
    """Events of other producers and entries of the catalog, in each spelling, all come to the wanted dataset."""

    def check(spellings, wanted):
        with Store(f"sqlite:///{tmp_path}/store.db") as store:
            load(store, *(run(f"job{n}", 0, [], [dataset(name, space)]) for n, (space, name) in enumerate(spellings)))
            entries = [{"name": uri(*each), "tags": [f"tag{n}"]} for n, each in enumerate(spellings)]
            change(store, "apply", text=json.dumps({"datasets": entries}))
            assert len(ask(store, "lineage", name=uri(*wanted), up=True)["jobs"]) == len(spellings)
            for n in range(len(spellings)):
                assert [each["uri"] for each in ask(store, "pii", tag=f"tag{n}")["findings"]] == [uri(*wanted)]

    return check


def test_each_system_has_a_case_and_names_of_its_own():
    # An XCom has no address that a user could state.
    assert {system.scheme for system in systems.SYSTEMS} == {*SERVERS, *PLACES, *IN_FILES, "xcom"}
    names = [name for system in systems.SYSTEMS for name in system.names]
    assert len(names) == len(set(names))


def test_each_dialect_is_known_and_folds_names_as_its_system_does():
    for system in systems.SYSTEMS:
        if system.dialect:
            dialect = find_dialect(system.dialect)
            assert dialect is not GENERIC
            if system.case:
                assert dialect.fold_table("Orders") == getattr("Orders", system.case)()


def captured_through(text):
    url = sqlalchemy.make_url(text)
    database = Remote.at(url.get_backend_name(), url.host, url.port, url.database, None, url.query)
    (table,) = analyze("SELECT * FROM orders", database.dialect).inputs
    return named(database.dataset(table))


@pytest.mark.parametrize("scheme", SERVERS)
def test_a_table_has_one_name(scheme, assert_one_node):
    case = SERVERS[scheme]
    wanted, stated = (case.namespace, case.name), case.stated or case.name
    asset_path = stated.removeprefix(f"{case.host}.").replace(".", "/")
    for client in systems.of_scheme(scheme).names:
        for address in addresses(case):
            assert captured_through(f"{client}+driver://me:secret@{address}/{case.database}") == wanted
            assert tracked(f"{client}://{address}/{asset_path}") == wanted
    for namespace in namespaces(scheme, case):
        assert tracked(contrail.Table(namespace=namespace, name=stated)) == wanted
    assert_one_node([(namespace, stated) for namespace in namespaces(scheme, case)], wanted)


@pytest.mark.parametrize(
    ("url", "wanted"),
    [
        (f"postgresql://{CLUSTER}:5439/shop", ("redshift://sales.eu-west-1:5439", "shop.public.orders")),
        (f"awsathena+rest://{ATHENA}:443/shop?catalog_name=lake", (f"awsathena://{ATHENA}", "lake.shop.orders")),
        ("databricks://db?catalog=main", ("databricks://db", "main.default.orders")),
    ],
)
def test_other_parts_of_a_url_count(url, wanted):
    assert captured_through(url) == wanted


def test_an_airflow_connection_gives_the_same_name(tmp_path):
    """Through the provider's hook where that is installed, and else from the connection's fields."""
    connections, wanted = {}, {}
    for scheme, case in SERVERS.items():
        for client in systems.of_scheme(scheme).names:
            for port in (None, *case.ports):
                conn_id = f"{client}_{port}".lower()
                connections[conn_id] = {"conn_type": client, "host": case.host, "port": port, "schema": case.database}
                connections[conn_id]["extra"] = {"region_name": "eu-west-1"}
                wanted[conn_id] = (case.namespace, case.name)
    for scheme, name in {"sqlite": "orders", "duckdb": "shop.main.orders"}.items():
        connections[scheme] = {"conn_type": scheme, "host": "shop.db"}
        wanted[scheme] = (f"{scheme}://{tmp_path}/shop.db", name)

    environment = {f"AIRFLOW_CONN_{key.upper()}": json.dumps(each) for key, each in connections.items()}
    environment |= {"AIRFLOW_HOME": str(tmp_path), "AWS_EC2_METADATA_DISABLED": "true"}
    environment |= {"AWS_ACCESS_KEY_ID": "fake", "AWS_SECRET_ACCESS_KEY": "fake"}
    environment |= {"AWS_ENDPOINT_URL": "http://127.0.0.1:9"}
    command = [sys.executable, "-c", LOCATE_TABLES, *connections]
    done = subprocess.run(command, env=os.environ | environment, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert {key: named(each) for key, each in json.loads(done.stdout.splitlines()[-1]).items()} == wanted


@pytest.mark.parametrize("scheme", PLACES)
def test_a_file_has_one_name(scheme, assert_one_node):
    case = PLACES[scheme]
    wanted = (case.namespace, case.name)
    for client in systems.of_scheme(scheme).names:
        for address in addresses(case):
            url = f"{client}://{address}/raw/a.csv"
            assert named(locations.locate(url)) == tracked(url) == wanted
    if systems.of_scheme(scheme).holds_files:
        assert_one_node([(namespace, "/raw/a.csv") for namespace in namespaces(scheme, case)], wanted)
    else:
        assert {named((namespace, case.name)) for namespace in namespaces(scheme, case)} == {wanted}


def test_an_azure_account_may_be_named_alone_as_airflow_s_operators_do():
    wanted = locations.azure_blob("acme", "box", "a.csv")
    assert named(("wasbs://box@acme", "a.csv")) == tracked("wasbs://box@acme/a.csv") == wanted


@pytest.mark.parametrize(("driver", "name"), [(sqlite3, "orders"), (duckdb, "shop.main.orders")], ids=IN_FILES)
def test_a_table_in_a_file_has_one_name(driver, name, tmp_path, assert_one_node):
    with record() as seen:
        connection = driver.connect(f"{tmp_path}/shop.db")
        connection.execute("CREATE TABLE orders AS SELECT 1 AS id")
        connection.close()
    (captured,) = seen.observation.outputs
    scheme = driver.__name__.removesuffix("3")
    namespace = f"{scheme}://{tmp_path}/shop.db"
    assert captured == (namespace, name) == captured_through(f"{scheme}:///{tmp_path}/shop.db")
    assert captured == tracked(f"{namespace}/{name}") == tracked(contrail.Table(namespace=namespace, name=name))
    assert_one_node([captured], captured)


@pytest.mark.parametrize("driver", ["postgresql+psycopg", "postgresql+pg8000", "mysql+pymysql", "mariadb+mysqldb"])
def test_a_real_driver_gives_the_name_that_is_stated(driver, request):
    is_postgres = driver.startswith("postgres")
    if is_postgres:
        url = sqlalchemy.make_url(request.getfixturevalue("postgres_url")).set(drivername=driver)
    else:
        server = request.getfixturevalue("mariadb_database")
        url = sqlalchemy.URL.create(driver, server["user"], None, server["host"], server["port"], server["database"])
    with record() as seen:
        engine = sqlalchemy.create_engine(url)
        with engine.begin() as connection:
            connection.exec_driver_sql("CREATE TABLE orders AS SELECT 1 AS id")
        engine.dispose()
    path = f"{url.database}/public/orders" if is_postgres else f"{url.database}/orders"
    assert list(seen.observation.outputs) == [tracked(f"{url.get_backend_name()}://{url.host}:{url.port}/{path}")]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (("trino://db", "t"), ("trino://db:8443", "t")),
        (("trino://db", "t"), ("presto://db", "t")),
        (("hive://db", "t"), ("hive://db:10001", "t")),
        (("postgres://db:5439", "t"), ("redshift://db", "t")),
        (("mysql://db", "t"), ("mysql://db", "T")),
        (("oracle://db", "t"), ("oracle://db", '"t"')),
        (("databricks://db", "/Volumes/a"), ("databricks://db", "/Volumes/A")),
        ((f"redshift://{CLUSTER}", "t"), (f"redshift://{CLUSTER.replace('eu-', 'us-')}", "t")),
        (("wasbs://box@acme", "k"), ("abfss://crate@acme", "k")),
        (("wasbs://box@acme", "k"), ("wasbs://box@acme.blob.core.chinacloudapi.cn", "k")),
    ],
)
def test_names_that_may_be_different_data_stay_apart(one, other):
    assert named(one) != named(other)
