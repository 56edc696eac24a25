"""Views and generated columns in SQLite, DuckDB and MariaDB."""

import contextlib
import json
import sqlite3
import types

import duckdb
import pymysql
import pytest

from contrail.capture.databases.definitions import UNREADABLE
from contrail.capture.run_lineage import RunLineage
from tests.support.definitions import edges, sources
from tests.support.recording import record

WORLD = [
    "CREATE TABLE landing (id INT, email VARCHAR(50))",
    "CREATE TABLE people (id INT, email VARCHAR(50), vip INT)",
    "CREATE VIEW active (id, address) AS SELECT id, email FROM people WHERE vip = 1",
    "CREATE VIEW mailing AS SELECT upper(address) AS mail FROM active JOIN landing ON active.id = landing.id",
]


@pytest.fixture(params=["sqlite", "duckdb", "mariadb"])
def database(request, tmp_path):
    if request.param == "sqlite":
        prefix, connect = "", lambda: sqlite3.connect(tmp_path / "shop.db", isolation_level=None)
    elif request.param == "duckdb":
        prefix, connect = "shop.main", lambda: duckdb.connect(tmp_path / "shop.duckdb")
    else:
        options = request.getfixturevalue("mariadb_database")
        prefix, connect = options["database"], lambda: pymysql.connect(**options, autocommit=True)

    def run(*statements):
        with contextlib.closing(connect()) as db:
            cursor = db.cursor()
            for sql in statements:
                cursor.execute(sql)

    def recorded(*statements):
        with record(prefix) as seen:
            run(*statements)
        return seen

    run(*WORLD)
    return types.SimpleNamespace(run=run, recorded=recorded, kind=request.param)


def only(kind):
    return pytest.mark.parametrize("database", [kind], indirect=True)


def event_text(seen):
    return json.dumps(RunLineage(seen.observation).add_to({"run": {}, "job": {}}, lambda sql, dialect: sql))


def test_nested_views_are_followed_to_the_column(database):
    seen = database.recorded("SELECT * FROM mailing")
    assert (seen.flow, sources(seen)) == ("mailing >", {"mailing": "active landing", "active": "people"})
    assert edges(seen, "active") == {
        "people.id > active.id",
        "people.email > active.address",
        "people.vip FILTER active",
    }
    joined = {"active.id JOIN mailing", "landing.id JOIN mailing"}
    assert edges(seen, "mailing") == {"active.address > mailing.mail", *joined}


def test_generated_columns(database):
    generated = "domain VARCHAR(50) GENERATED ALWAYS AS (substr(email, instr(email, '@') + 1))"
    database.run(f"CREATE TABLE users (id INT DEFAULT 1, {generated}, email VARCHAR(50))")
    columns = "(id, email)" if database.kind == "mariadb" else ""
    seen = database.recorded(f"INSERT INTO users {columns} SELECT * FROM landing")
    assert seen.columns == {"landing.id > users.id", "landing.email > users.email"}
    assert edges(seen, "users") == {"users.email > users.domain"}
    assert [column.name for column in seen.outputs["users"].columns] == ["id", "domain", "email"]


def test_no_literal_of_a_definition_is_sent(database):
    query = "SELECT id, 'zanzibar', replace(email, 'quokka', ''), id * 7741 FROM people WHERE email <> 'wombat'"
    database.run(f"CREATE VIEW inner_view AS {query}", "CREATE VIEW v AS SELECT * FROM inner_view")
    seen = database.recorded("SELECT * FROM v")
    assert {"people.id > inner_view.id", "people.email > inner_view.***"} <= edges(seen, "inner_view")
    assert [word for word in ("zanzibar", "quokka", "7741", "wombat") if word in event_text(seen)] == []


@only("duckdb")
def test_nor_is_a_pivots(database):
    database.run("CREATE VIEW v AS PIVOT people ON email IN ('quokka') USING sum(vip)")
    seen = database.recorded("SELECT * FROM v")
    assert (sources(seen), "quokka" in event_text(seen)) == ({"v": "people"}, False)


@only("duckdb")
def test_a_view_over_files(database, tmp_path):
    (tmp_path / "lake" / "dt=2026-05-12").mkdir(parents=True)
    database.run(
        f"COPY people TO '{tmp_path}/lake/dt=2026-05-12/part-0.parquet'",
        f"CREATE VIEW v AS SELECT email AS mail FROM read_parquet('{tmp_path}/lake/*/*.parquet')",
    )
    seen = database.recorded("SELECT * FROM v")
    assert (seen.flow, edges(seen, "v")) == ("v >", {f"{str(tmp_path)[1:]}/lake.email > v.mail"})


@only("duckdb")
def test_a_view_over_macros(database):
    database.run(
        "CREATE MACRO vips(level) AS TABLE SELECT id FROM people WHERE vip = level",
        "CREATE MACRO mail_of(n) AS (SELECT max(email) FROM landing WHERE id = n)",
        "CREATE VIEW v AS SELECT p.id, mail_of(p.id) AS mail FROM vips(1) AS p",
    )
    seen = database.recorded("SELECT * FROM v")
    assert (seen.flow, sources(seen)) == ("v >", {"v": "landing people"})
    assert {"people.id > v.id", "landing.email > v.mail", "people.vip FILTER v"} <= edges(seen, "v")


@only("duckdb")
def test_a_view_finds_the_tables_of_its_own_schema(database):
    database.run("CREATE SCHEMA s", "USE s", "CREATE TABLE people (id INT)", "CREATE VIEW v AS SELECT * FROM people")
    assert sources(database.recorded("SELECT * FROM s.v")) == {"shop.s.v": "shop.s.people"}


@only("sqlite")
def test_a_view_finds_the_tables_of_its_own_file(database, tmp_path):
    with record() as seen, contextlib.closing(sqlite3.connect(tmp_path / "other.db")) as db:
        db.execute("CREATE TABLE people (id INT)")
        db.execute(f"ATTACH '{tmp_path}/shop.db' AS shop")
        db.execute("SELECT * FROM shop.active")
    (definition,) = seen.observation.definitions
    assert list(definition.inputs) == [(f"sqlite://{tmp_path}/shop.db", "people")]


@only("sqlite")
def test_a_trigger_writes_in_a_views_place(database):
    database.run("CREATE TRIGGER t INSTEAD OF INSERT ON active BEGIN INSERT INTO people (id) VALUES (NEW.id); END")
    assert database.recorded("INSERT INTO active SELECT * FROM landing").flow == "landing > people"


@only("mariadb")
def test_a_write_through_a_view_is_a_write_to_its_table(database):
    seen = database.recorded("INSERT INTO active SELECT * FROM landing")
    assert (seen.flow, seen.columns) == ("landing > people", {"landing.id > people.id", "landing.email > people.email"})


@only("mariadb")
def test_a_view_over_a_stored_function(database):
    database.run(
        "CREATE FUNCTION mail_of(n INT) RETURNS TEXT READS SQL DATA RETURN (SELECT email FROM people WHERE id = n)",
        "CREATE VIEW v AS SELECT mail_of(id) AS mail FROM landing",
    )
    seen = database.recorded("SELECT * FROM v")
    assert (seen.flow, sources(seen)) == ("v >", {"v": "landing people"})


@only("mariadb")
def test_a_definition_that_the_user_may_not_read_is_a_gap_in_that_database(database, mariadb_database):
    name = mariadb_database["database"]
    user = f"reader_{name[-8:]}"
    database.run(f"CREATE USER {user}@localhost", f"GRANT SELECT ON `{name}`.active TO {user}@localhost")
    with record(name) as seen, pymysql.connect(**mariadb_database | {"user": user, "password": ""}) as db:
        db.query("SELECT * FROM active")
    (gap,) = seen.observation.gaps
    assert (gap.reason, gap.systems, sources(seen)) == (UNREADABLE, (next(iter(seen.observation.inputs))[0],), {})
