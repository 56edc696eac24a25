"""One table has one name through its hook, its driver, SQLAlchemy, Spark and dbt.

The wanted names are those of https://openlineage.io/docs/spec/naming. What others send is as the source of Airflow's
providers and of OpenLineage's dbt integration builds it, and for Spark as that page and its JDBC URLs give it.
"""

import json
import os
import subprocess
import sys
from typing import NamedTuple
from urllib.parse import quote_plus

import pytest

from contrail.capture.databases import odbc
from tests.model.test_systems import LOCATE_TABLES, captured_through, named

ATHENA = "athena.eu-west-1.amazonaws.com"
CLUSTER = "sales.c9k2.eu-west-1.redshift.amazonaws.com"
WORKGROUP = "sales.123456789012.eu-west-1.redshift-serverless.amazonaws.com"
ODBC = "Driver={ODBC Driver 18 for SQL Server};Server=tcp:DB,1444;Database=Shop;PWD={a;Server=b}"


class Case(NamedTuple):
    wanted: tuple
    urls: list = ()
    connections: list = ()
    sent: list = ()


def connection(conn_type, host, schema=None, port=None, login=None, **extra):
    return {"conn_type": conn_type, "host": host, "schema": schema, "port": port, "login": login, "extra": extra}


CASES = {
    "oracle": Case(
        ("oracle://db:1521", "SHOP.HR.ORDERS"),
        ["oracle+oracledb://db/hr?service_name=shop", "oracle+oracledb://db:1521/shop/hr"],
        [
            connection("oracle", "db", "hr", service_name="shop"),
            connection("oracle", "db", login="hr", service_name="shop"),
            connection("oracle", "db", login="hr", sid="shop"),
        ],
        [("oracle://db:1521", "shop.HR.ORDERS"), ("oracle://db", "shop.hr.orders")],
    ),
    "athena": Case(
        (f"awsathena://{ATHENA}", "lake.shop.orders"),
        [f"awsathena+rest://{ATHENA}:443/shop?catalog_name=Lake"],
        [connection("athena", None, "shop", region_name="eu-west-1", catalog="lake")],
        [(f"awsathena://{ATHENA}", "Lake.shop.orders")],
    ),
    "databricks": Case(
        ("databricks://db", "main.web.orders"),
        ["databricks://token:secret@db?http_path=sql&catalog=main&schema=web"],
        [connection("databricks", "db", "web", catalog="main")],
        [("databricks://db", "main.web.orders"), ("unitycatalog://db", "main.web.orders")],
    ),
    "trino": Case(
        ("trino://db:8080", "hive.web.orders"),
        ["trino://db/hive/web"],
        [connection("trino", "db", "web", catalog="hive")],
        [("trino://db:8080", "hive.web.orders")],
    ),
    "sql_server": Case(
        ("mssql://db:1444", "shop.dbo.orders"),
        ["mssql+pymssql://db:1444/Shop", f"mssql+pyodbc:///?odbc_connect={quote_plus(ODBC)}"],
        [
            connection("mssql", "db", "Shop", 1444),
            connection("odbc", "db,1444", "Shop", driver="ODBC Driver 18 for SQL Server"),
        ],
        [("mssql://db:1444", "Shop.dbo.Orders"), ("sqlserver://db:1444", "shop.dbo.orders")],
    ),
    "redshift": Case(
        ("redshift://sales.eu-west-1:5439", "shop.public.orders"),
        [f"redshift+redshift_connector://{CLUSTER}/shop", f"postgresql://{WORKGROUP}:5439/shop"],
        [connection("redshift", CLUSTER, "shop"), connection("postgres", CLUSTER, "shop", 5439)],
        [(f"redshift://{host}:5439", "shop.public.orders") for host in (CLUSTER, WORKGROUP, "sales.eu-west-1")],
    ),
    "clickhouse": Case(
        ("clickhouse://db:8123", "shop.orders"),
        ["clickhousedb://db:8443/shop", "clickhouse+native://db:9440/shop"],
        sent=[("clickhouse://db:9000", "shop.orders")],
    ),
    "azure": Case(
        ("abfss://box@acme.dfs.core.windows.net", "raw/a.csv"),
        sent=[
            (f"{scheme}://box@acme{suffix}", "/raw/a.csv")
            for scheme in ("abfss", "wasbs", "az", "adl")
            for suffix in ("", ".dfs.core.windows.net", ".blob.core.windows.net")
        ],
    ),
}


@pytest.fixture(scope="module")
def located(tmp_path_factory):
    """Through the provider's hook where that is installed, and else from the connection's fields."""
    connections = {f"{name}_{n}": each for name, case in CASES.items() for n, each in enumerate(case.connections)}
    environment = {f"AIRFLOW_CONN_{key.upper()}": json.dumps(each) for key, each in connections.items()}
    environment |= {"AIRFLOW_HOME": str(tmp_path_factory.mktemp("home")), "AWS_EC2_METADATA_DISABLED": "true"}
    environment |= {"AWS_ACCESS_KEY_ID": "fake", "AWS_SECRET_ACCESS_KEY": "fake"}
    environment |= {"AWS_ENDPOINT_URL": "http://127.0.0.1:9"}
    command = [sys.executable, "-c", LOCATE_TABLES, *connections]
    return json.loads(subprocess.check_output(command, env=os.environ | environment, text=True).splitlines()[-1])


@pytest.mark.parametrize("name", CASES)
def test_every_way_gives_one_name(name, located):
    case = CASES[name]
    found = {url: captured_through(url) for url in case.urls}
    found |= {n: named(located[f"{name}_{n}"]) for n in range(len(case.connections))}
    found |= {sent: named(sent) for sent in case.sent}
    assert found == dict.fromkeys(found, case.wanted)


def test_an_odbc_data_source_is_looked_up(tmp_path, monkeypatch):
    (tmp_path / "odbc.ini").write_bytes(b"[Sales]\r\nDriver = FreeTDS\r\nServer = db\r\nDatabase = shop\r\n")
    monkeypatch.setenv("ODBCINI", str(tmp_path / "odbc.ini"))
    system, *address = odbc.address_of(odbc.settings_of("DSN=sales;Database=other"))
    assert (system.scheme, *address) == ("mssql", "db", None, "other", None)


def test_two_instances_of_sql_server_stay_apart():
    assert captured_through(r"mssql+pymssql://db\sales/shop") != captured_through("mssql+pymssql://db/shop")
