"""Scan a real Superset over a real PostgreSQL. Superset itself judges what a chart uses, by running it."""

import json
import os
import subprocess
from contextlib import closing
from pathlib import Path

import httpx
import psycopg
import pytest

from contrail.scan.sources.superset.source import source
from contrail.support.errors import ContrailError
from tests.support.bi_tools import PASSWORD, SHOP, Found, only_on_sqlite
from tests.support.environments import python_with
from tests.support.events import ask
from tests.support.programs import free_port, running
from tests.support.scanned_databases import all_text, nodes, scan_database
from tests.support.scans import scan
from tests.support.server import contrail_command

pytestmark = only_on_sqlite

CONFIG = """
SECRET_KEY = "only for this test, and long enough for it"
SQLALCHEMY_DATABASE_URI = {metadata!r}
FEATURE_FLAGS = {{"ENABLE_TEMPLATE_PROCESSING": True}}
RATELIMIT_ENABLED = True
RATELIMIT_APPLICATION = "50 per second"
AUTH_RATE_LIMITED = False
"""
VIRTUAL = """
SELECT o.*, c.country FROM orders o JOIN customers c ON c.id = o.customer_id
WHERE true {% if filter_values('status') %} AND status IN {{ filter_values('status') | where_in }}
{% else %} AND status <> '' {% endif %}
"""


class Superset:
    def __init__(self, url, warehouse, metadata):
        self.url, self.warehouse, self.metadata = url, warehouse, metadata
        self.client = httpx.Client(base_url=f"{url}/api/v1/", timeout=60)
        login = {"username": "ada", "password": PASSWORD, "provider": "db"}
        self.token = self.call("POST", "security/login", **login)["access_token"]
        self.client.headers["Authorization"] = f"Bearer {self.token}"
        self.client.headers["X-CSRFToken"] = self.call("GET", "security/csrf_token/")["result"]
        self.queries = {}

    def call(self, method, path, **body):
        response = self.client.request(method, path, json=body or None)
        if response.status_code == 429:
            return self.call(method, path, **body)
        assert response.is_success, response.text
        return response.json()

    def add(self, kind, **body):
        return self.call("POST", f"{kind}/", **body)["id"]

    def chart(self, name, dataset, viz_type, form, query, on=()):
        """`query` is what the browser makes of `form`."""
        self.queries[name] = {"datasource": {"id": dataset, "type": "table"}, "queries": [query], "force": True}
        params = json.dumps({"viz_type": viz_type, "datasource": f"{dataset}__table", **form})
        details = {"datasource_id": dataset, "datasource_type": "table", "dashboards": list(on)}
        return self.add("chart", slice_name=name, viz_type=viz_type, params=params, **details)

    def runs(self, name):
        while (response := self.client.post("chart/data", json=self.queries[name])).status_code == 429:
            pass
        return response.is_success

    def fill(self):
        database = self.add("database", database_name="Shop", sqlalchemy_uri=self.warehouse)
        orders, customers = (
            self.add("dataset", database=database, schema="public", table_name=each) for each in list(SHOP)[:2]
        )
        virtual = self.add("dataset", database=database, schema="public", table_name="paid", sql=VIRTUAL)
        nested = f"SELECT upper(country) AS place FROM {{{{ dataset({virtual}, columns=['country']) }}}}"
        nested = self.add("dataset", database=database, schema="public", table_name="nested", sql=nested)
        columns = [
            {"id": each["id"], "column_name": each["column_name"]}
            for each in self.call("GET", f"dataset/{orders}")["result"]["columns"]
        ]
        columns.append({"column_name": "gross", "expression": "amount + tax"})
        metrics = [
            {"metric_name": "revenue", "expression": "SUM(amount)"},
            {"metric_name": "twice", "expression": "2 * {{ metric('revenue') }}"},
        ]
        self.call("PUT", f"dataset/{orders}", columns=columns, metrics=metrics)

        target = {"datasetId": customers, "column": {"name": "email"}}
        metadata = {"native_filter_configuration": [{"id": "NATIVE_FILTER-1", "name": "Who", "targets": [target]}]}
        board = self.add("dashboard", dashboard_title="Sales", json_metadata=json.dumps(metadata), published=True)
        self.chart(
            "On the board",
            orders,
            "pie",
            {"groupby": ["status"], "metric": "revenue"},
            {"columns": ["status"], "metrics": ["revenue"]},
            [board],
        )
        del self.queries["On the board"]

        most = {"expressionType": "SIMPLE", "aggregate": "MAX", "column": {"column_name": "gross"}, "label": "most"}
        ids = {"expressionType": "SQL", "sqlExpression": "COUNT(DISTINCT id)", "label": "ids"}
        where = {"expressionType": "SQL", "clause": "WHERE", "sqlExpression": "customer_id > 0"}
        self.chart(
            "Ad hoc",
            orders,
            "table",
            {"query_mode": "aggregate", "metrics": [most, ids], "adhoc_filters": [where]},
            {"metrics": [most, ids], "extras": {"where": "customer_id > 0"}},
        )
        self.chart("Macro", orders, "big_number_total", {"metric": "twice"}, {"metrics": ["twice"]})
        self.chart("Count", customers, "big_number_total", {"metric": "count"}, {"metrics": ["count"]})
        self.chart(
            "Virtual",
            virtual,
            "pie",
            {"groupby": ["tax"], "metric": "count"},
            {"columns": ["tax"], "metrics": ["count"]},
        )
        self.chart("Nested", nested, "table", {"query_mode": "raw", "all_columns": ["place"]}, {"columns": ["place"]})
        for number in range(110):  # more than one page, and more requests than the rate limit lets through
            self.add("dashboard", dashboard_title=f"Empty {number}")


@pytest.fixture(scope="module")
def superset(postgres, tmp_path_factory):
    # This release needs cachetools, and does not say so.
    python = python_with("superset", ["apache-superset==6.1.0", "psycopg2-binary", "cachetools"], as_of="2026-06-01")
    program, folder, port = str(Path(python).with_name("superset")), tmp_path_factory.mktemp("superset"), free_port()
    warehouse, metadata = postgres.create_database(), postgres.create_database()
    with psycopg.connect(warehouse) as connection:
        for table, columns in SHOP.items():
            types = (f"{name} {'int' if name.endswith(('id', 'amount', 'tax')) else 'text'}" for name in columns)
            connection.execute(f"CREATE TABLE {table} ({', '.join(types)})")
    (folder / "superset_config.py").write_text(CONFIG.format(metadata=metadata))
    env = os.environ | {"SUPERSET_CONFIG_PATH": str(folder / "superset_config.py"), "SUPERSET_HOME": str(folder)}
    commands = [["db", "upgrade"], ["init"]]
    for name, role in [("ada", "Admin"), ("bo", "Alpha")]:
        person = ["--username", name, "--firstname", name, "--lastname", "X", "--email", f"{name}@example.com"]
        commands.append(["fab", "create-user", "--role", role, *person, "--password", PASSWORD])
    for command in commands:
        result = subprocess.run([program, *command], env=env, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
    with running([program, "run", "-h", "127.0.0.1", "-p", str(port)], folder / "log", port=port, env=env):
        server = Superset(f"http://127.0.0.1:{port}", warehouse, metadata)
        with closing(server.client):
            server.fill()
            yield server


@pytest.fixture(autouse=True)
def as_admin(monkeypatch):
    monkeypatch.setenv("SUPERSET_USERNAME", "ada")
    monkeypatch.setenv("SUPERSET_PASSWORD", PASSWORD)


def test_a_chart_uses_just_the_columns_without_which_it_fails(store, superset):
    scan_database(store, superset.warehouse, history_days=0)
    found = Found(store, source(superset.url))
    assert all(map(superset.runs, superset.queries))

    breaking = {name: [] for name in superset.queries}
    with psycopg.connect(superset.warehouse, autocommit=True) as connection:
        for table, column in sorted((name, each) for name in SHOP for each in SHOP[name]):
            connection.execute(f"ALTER TABLE {table} RENAME {column} TO moved")
            for name in breaking:
                breaking[name] += [] if superset.runs(name) else [f"{table}.{column}"]
            connection.execute(f"ALTER TABLE {table} RENAME moved TO {column}")
    assert {name: found.reads(name) for name in breaking} == {
        name: " ".join(columns) or "customers.-" for name, columns in breaking.items()
    }


@pytest.mark.parametrize("database_first", [True, False])
def test_the_dashboard_lands_on_the_databases_nodes(store, store_url, superset, database_first):
    if database_first:
        scan_database(store, superset.warehouse, history_days=0)
    code, output = contrail_command(store_url, "scan", "superset", superset.url)
    assert (code, "Found 116 readers" in output) == (0, True), output
    scan_database(store, superset.warehouse, history_days=0)

    assert sorted(name.rpartition(".")[2] for _, name in nodes(store)) == sorted(SHOP)
    [board] = ask(store, "impact", name="customers", column="email")["consumers"]
    assert (board["name"], board["owners"]) == ("Sales", ["ada@example.com"])
    assert board["url"] == f"{superset.url}/superset/dashboard/1/"
    assert ask(store, "impact", name="orders", column="note")["consumers"] == []
    assert [each["name"].rpartition(".")[2] for each in ask(store, "unused")["untouched"]] == ["refunds"]
    assert "SECRET" not in all_text(store)


def test_other_credentials(store, superset, monkeypatch):
    scan_database(store, superset.warehouse, history_days=0)
    monkeypatch.setenv("SUPERSET_USERNAME", "bo")
    found = Found(store, source(superset.url))
    assert ["lacks the role Admin" in problem for problem in found.problems] == [True]
    assert found.reads("Macro") == "orders.amount"

    monkeypatch.setenv("SUPERSET_PASSWORD", "wrong")
    with pytest.raises(ContrailError, match="did not accept the user and password"):
        scan(store, source(superset.url))
    monkeypatch.delenv("SUPERSET_PASSWORD")
    monkeypatch.setenv("SUPERSET_TOKEN", "wrong")
    with pytest.raises(ContrailError, match="did not accept the credentials"):
        scan(store, source(superset.url))
    monkeypatch.setenv("SUPERSET_TOKEN", superset.token)
    assert scan(store, source(superset.url)).problems == []


def test_lists_that_are_open_to_the_public_are_whole_or_said_not_to_be(store, superset, monkeypatch):
    grant = """
        INSERT INTO ab_permission_view_role (id, permission_view_id, role_id)
        SELECT 100000 + pv.id, pv.id, (SELECT id FROM ab_role WHERE name = 'Public') FROM ab_permission_view pv
        JOIN ab_permission p ON p.id = pv.permission_id JOIN ab_view_menu v ON v.id = pv.view_menu_id
        WHERE p.name = 'can_read' AND v.name IN ('Dashboard', 'Chart', 'Dataset')
    """
    with psycopg.connect(superset.metadata, autocommit=True) as connection:
        connection.execute(grant)
        try:
            found = Found(store, source(superset.url))
            monkeypatch.delenv("SUPERSET_PASSWORD")
            monkeypatch.setenv("SUPERSET_TOKEN", superset.token)
            assert "lists only what is public" in Found(store, source(superset.url)).problems[0]
        finally:
            connection.execute("DELETE FROM ab_permission_view_role WHERE id > 100000")
    assert (len(found.readers), found.problems) == (116, [])
