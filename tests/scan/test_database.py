"""The catalogs of the databases that can run here."""

import json
import sqlite3
from contextlib import closing

import duckdb
import psycopg
import pymysql
import pytest

from contrail.scan.facts import Column, Note
from contrail.scan.sources.database import target
from contrail.store import Store
from contrail.support.errors import ContrailError
from tests.support.events import ask, flows
from tests.support.programs import free_port
from tests.support.recording import record
from tests.support.scanned_databases import Found, all_text, load_as_task, nodes, scan_database
from tests.support.server import contrail_command, run_server

SHOP = [
    "CREATE TABLE users (id int, email varchar(80), twice int GENERATED ALWAYS AS (id * 2) {stored})",
    "CREATE TABLE orders (id int, user_id int, amount int)",
    "CREATE TABLE totals (email varchar(80), total int)",
    "CREATE VIEW spending AS SELECT u.email, sum(o.amount) AS total FROM users u JOIN orders o ON o.user_id = u.id "
    "WHERE u.email <> 'LEAK_literal' GROUP BY u.email",
    "CREATE VIEW everything AS SELECT * FROM spending",
    "INSERT INTO users (id, email) VALUES (1, 'LEAK_row')",
]


@pytest.fixture
def store(tmp_path):
    with Store(f"sqlite:///{tmp_path}/store.db") as store:
        yield store


class Shop:
    def __init__(self, kind, request, folder):
        self.kind = kind
        if kind == "postgres":
            self.url = request.getfixturevalue("postgres_url")
            self.connect = lambda: psycopg.connect(self.url)
        elif kind == "mariadb":
            options = request.getfixturevalue("mariadb_database")
            self.url = "mariadb://root@{host}:{port}/{database}".format(**options)
            self.connect = lambda: pymysql.connect(**options)
        else:
            self.file = folder / f"shop.{kind}"
            self.url = f"{kind}:///{self.file}"
            self.connect = lambda: {"sqlite": sqlite3, "duckdb": duckdb}[kind].connect(str(self.file))
        self.run(*(sql.format(stored="" if kind == "duckdb" else "STORED") for sql in SHOP))

    def run(self, *statements):
        with closing(self.connect()) as connection:
            cursor = connection.cursor()
            for sql in statements:
                cursor.execute(sql)
            connection.commit()


@pytest.fixture(params=["postgres", "mariadb", "sqlite", "duckdb"])
def shop(request, tmp_path):
    return Shop(request.param, request, tmp_path)


def only(*kinds):
    return pytest.mark.parametrize("shop", kinds, indirect=True)


def test_tables_views_and_generated_columns_are_found_with_their_lineage(store, shop):
    found = Found(store, shop.url)
    kinds = {name: dataset.kind for name, dataset in found.datasets.items()}
    tables = {"users": "GENERATED_COLUMNS", "orders": "TABLE", "totals": "TABLE"}
    assert kinds == tables | {"spending": "VIEW", "everything": "VIEW"}
    assert [column.name for column in found.datasets["users"].columns] == ["id", "email", "twice"]
    assert found.edges("users") == {"users.id > twice"}
    assert found.edges("spending") == {"users.email > email", "orders.amount > total"}
    assert found.edges("everything") == {"spending.email > email", "spending.total > total"}
    assert all(each.is_traced and not each.gaps for each in found.definitions.values())


def test_a_task_after_a_scan_adds_no_node_and_no_second_edge(store, shop):
    scan_database(store, shop.url)
    scanned, edges = nodes(store), flows(store)
    with record() as seen:
        shop.run("INSERT INTO totals SELECT * FROM everything")
    load_as_task(store, seen)
    outcome = scan_database(store, shop.url)

    assert (outcome.new, outcome.changed, outcome.withdrawn) == (0, 0, [])
    assert nodes(store) == scanned
    assert [job for _, job, _ in flows(store) - edges] == ["load"]
    reached = ask(store, "impact", name="orders", column="amount")["datasets"]
    assert [each["name"].rpartition(".")[2] for each in reached] == ["spending", "everything", "totals"]
    assert "LEAK" not in all_text(store)
    assert "SECRET" not in all_text(store)


def test_what_is_dropped_or_changed_is_withdrawn(store, shop):
    scan_database(store, shop.url)
    shop.run("DROP VIEW everything", "DROP VIEW spending", "CREATE VIEW spending AS SELECT total FROM totals")
    outcome = scan_database(store, shop.url)
    assert sorted(name.rpartition("everything")[2] for name in outcome.withdrawn) == ["", " (definition)"]
    pairs = {(source.rpartition(".")[2], target.rpartition(".")[2]) for source, _, target in flows(store)}
    assert pairs == {("users", "users"), ("totals", "spending")}


@only("postgres", "mariadb", "duckdb")
def test_comments_are_found(store, shop):
    if shop.kind == "mariadb":
        shop.run("ALTER TABLE orders COMMENT 'Each sale', MODIFY amount int COMMENT 'In øre, 100%'")
    else:
        shop.run("CREATE TABLE sales (amount int)", "COMMENT ON TABLE sales IS 'Each sale'")
        shop.run("COMMENT ON COLUMN sales.amount IS 'In øre, 100%'")
    found = Found(store, shop.url).datasets
    dataset = found.get("sales", found["orders"])
    assert (dataset.description, dataset.columns[-1].description) == ("Each sale", "In øre, 100%")
    assert found["spending"].description is None


@only("mariadb", "sqlite", "duckdb")
def test_a_column_that_is_named_after_a_literal_is_withheld(store, shop):
    shop.run("CREATE VIEW unnamed AS SELECT id, coalesce(email, 'LEAK_name') FROM users")
    shop.run("CREATE VIEW above AS SELECT * FROM unnamed")
    assert Found(store, shop.url).datasets["unnamed"].columns[1] == Column("***")
    scan_database(store, shop.url)
    assert "leak" not in all_text(store).lower()


@only("sqlite", "duckdb")
def test_a_file_is_not_changed_and_a_missing_one_is_not_made(store, shop):
    before = shop.file.read_bytes()
    scan_database(store, shop.url)
    assert shop.file.read_bytes() == before
    with pytest.raises(ContrailError, match="there is no file"):
        scan_database(store, shop.url + "x")
    shop.file.write_text("no database " * 999)
    with pytest.raises(ContrailError, match=r"not a (valid DuckDB )?database"):
        scan_database(store, shop.url)
    assert len(flows(store)) == 4


@only("sqlite")
def test_any_other_database_is_inspected_by_sqlalchemy(store, shop, monkeypatch):
    scan_database(store, shop.url)
    scanned = nodes(store), flows(store)
    monkeypatch.delitem(target._OWN_FILES, "sqlite")
    found = Found(store, shop.url)
    assert found.edges("spending") == {"users.email > email", "orders.amount > total"}
    assert found.datasets["orders"].columns[0] == Column("id", "INTEGER")
    scan_database(store, shop.url)
    assert (nodes(store), flows(store)) == scanned


@only("mariadb")
def test_a_view_that_may_not_be_read_is_a_gap(store, shop):
    database = shop.url.rpartition("/")[2]
    shop.run(f"CREATE USER '{database}'@'localhost'", f"GRANT SELECT ON {database}.* TO '{database}'@'localhost'")
    outcome = scan_database(store, shop.url.replace("root", database))
    assert "These views have gaps" in outcome.notes[0]
    assert len(ask(store, "impact", name="orders")["gaps"]) == 2


@only("postgres")
def test_postgres_needs_no_privilege_and_tells_odd_names_partitions_and_functions(store, shop):
    database = shop.url.rpartition("/")[2]
    shop.run(
        f"CREATE ROLE {database} LOGIN",
        'CREATE SCHEMA "Odd %s"; CREATE TABLE "Odd %s"."Orders" ("A b" int); CREATE TABLE "Odd %s".orders (c int)',
        'CREATE MATERIALIZED VIEW odd AS SELECT "A b" AS x FROM "Odd %s"."Orders"',
        "CREATE TABLE log (day int) PARTITION BY LIST (day); CREATE TABLE log_1 PARTITION OF log FOR VALUES IN (1)",
        "CREATE FUNCTION most() RETURNS int LANGUAGE sql AS 'SELECT max(total) FROM totals'",
        "CREATE VIEW called AS SELECT most() AS most",
    )
    Store(shop.url).close()
    found = Found(store, shop.url.replace("tester", database))
    assert found.edges("odd") == {"Orders.A b > x"}
    assert found.definitions["log_1"].kind == "PARTITION"
    assert [name.name for name in found.definitions["called"].step.reads] == [f"{database}.public.totals"]
    assert not [name for name in found.datasets if name.startswith("contrail_")]
    assert "pg_stat_statements" in found.of(Note)[0].message


@only("postgres")
def test_scans_of_different_schemas_leave_each_other_alone(store, shop):
    shop.run("CREATE SCHEMA mart; CREATE VIEW mart.copy AS SELECT * FROM orders")
    assert scan_database(store, shop.url, schemas=["MART"]).found["datasets"] == 1
    assert scan_database(store, shop.url, schemas=["public"]).withdrawn == []
    assert len(flows(store)) == 5
    with pytest.raises(ContrailError, match="the schema 'mrat' does not exist"):
        scan_database(store, shop.url, schemas=["mrat"])


@only("postgres")
def test_a_locked_view_cuts_the_scan_short_and_withdraws_nothing(store, shop):
    scan_database(store, shop.url)
    before = flows(store)
    with shop.connect() as other:
        other.execute("LOCK TABLE ONLY orders")
        outcome = scan_database(store, shop.url)
    assert [problem.rpartition("public.")[2] for problem in outcome.problems] == [
        "spending could not be read: it is locked."
    ]
    assert flows(store) == before


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://me:LEAK_pw@127.0.0.1:{port}/shop",
        "postgresql://me@127.0.0.1:{port}/shop?password=LEAK_pw&wrong=1",
        "postgresql://me:a@LEAK_pw@127.0.0.1:{port}/shop",
        "postgresql://me:LEAK_pw",
        "mysql://me:LEAK_pw@127.0.0.1:{port}/shop",
        "nosuch://me:LEAK_pw@127.0.0.1:{port}/shop",
        "host=127.0.0.1 password=LEAK_pw",
    ],
)
def test_no_error_holds_the_password(store, url):
    with pytest.raises(ContrailError) as caught:
        scan_database(store, url.format(port=free_port()))
    assert "LEAK" not in str(caught.value)
    assert caught.value.__cause__ is None


@only("postgres")
def test_the_command_works_against_a_server_and_a_dry_run_makes_no_store(shop, tmp_path):
    def command(store, *more):
        status, printed = contrail_command(store, "scan", *more)
        assert status == 0, printed
        return printed

    printed = command(f"sqlite:///{tmp_path}/new.db", "database", shop.url, "--dry-run")
    assert "Found 5 datasets, 3 definitions in database:postgres://127.0.0.1:" in printed
    assert "Dry run: 8 new, 0 changed, 0 withdrawn." in printed
    assert not (tmp_path / "new.db").exists()

    with run_server(f"sqlite:///{tmp_path}/served.db", tmp_path) as server:
        outcome = json.loads(command(server.url, "database", shop.url, "--json"))
        assert outcome["new"] == 8
        assert "with 8 facts" in command(server.url, "forget", outcome["origin"])
