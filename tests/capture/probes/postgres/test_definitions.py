"""Views, generated columns and partitions in PostgreSQL."""

import asyncio
import subprocess
import sys

import asyncpg
import pg8000.native
import psycopg
import pytest
import sqlalchemy

from contrail.capture.databases import postgres as catalog
from contrail.capture.databases.definitions import UNKNOWN_TARGET, UNREADABLE
from tests.support.definitions import edges, sources
from tests.support.postgres_world import run
from tests.support.recording import record

WORLD = """
CREATE TABLE landing (id int, email text);
CREATE TABLE people (id int PRIMARY KEY, email text, vip bool);
CREATE TABLE orders (person int, total numeric);
CREATE VIEW active (id, address) AS SELECT id, email FROM people WHERE vip;
CREATE SCHEMA mart;
CREATE VIEW mart.spent AS SELECT address, sum(total) FROM active JOIN orders ON person = id GROUP BY 1;
"""
SPENT = {"mart.spent": "public.active public.orders", "public.active": "public.people"}


@pytest.fixture
def after(postgres_url):
    """Change the database unwatched, and then record some statements."""
    run(psycopg, postgres_url, WORLD, "commit")

    def recorded(setup, *steps, autocommit=False):
        run(psycopg, postgres_url, setup or "SELECT 1", "commit")
        with record(postgres_url.rpartition("/")[2]) as seen:
            run(psycopg, postgres_url, *steps, autocommit=autocommit)
        return seen

    return recorded


def test_nested_views_are_followed_to_the_column(after):
    seen = after("", "SELECT * FROM mart.spent")
    assert (seen.flow, sources(seen)) == ("mart.spent >", SPENT)
    assert edges(seen, "public.active") == {
        "public.people.id > public.active.id",
        "public.people.email > public.active.address",
        "public.people.vip FILTER public.active",
    }
    assert edges(seen, "mart.spent") == {
        "public.active.address > mart.spent.address",
        "public.orders.total > mart.spent.sum",
        "public.active.id JOIN mart.spent",
        "public.orders.person JOIN mart.spent",
        "public.active.address GROUP_BY mart.spent",
    }


def with_asyncpg(url, sql):
    async def read():
        db = await asyncpg.connect(url)
        await db.fetch(sql)
        await db.close()

    asyncio.run(read())


def with_pg8000(url, sql):
    parts = sqlalchemy.make_url(url)
    with pg8000.native.Connection(parts.username, parts.host, parts.database, parts.port, parts.password) as db:
        db.run(sql)


def with_sqlalchemy_and_psycopg2(url, sql):
    engine = sqlalchemy.create_engine(sqlalchemy.make_url(url).set(drivername="postgresql+psycopg2"))
    with engine.connect() as db:
        db.exec_driver_sql(sql)
    engine.dispose()


def in_a_child(url, sql):
    subprocess.run([sys.executable, "-c", f"import psycopg2; psycopg2.connect({url!r}).cursor().execute({sql!r})"])


@pytest.mark.parametrize("read", [with_asyncpg, with_pg8000, with_sqlalchemy_and_psycopg2, in_a_child])
def test_every_driver(after, postgres_url, read):
    with record(postgres_url.rpartition("/")[2]) as seen:
        read(postgres_url, "SELECT * FROM mart.spent")
    assert (seen.flow, sources(seen)) == ("mart.spent >", SPENT)


@pytest.mark.parametrize(
    ("setup", "steps", "expected"),
    [
        ("", ["SELECT * FROM people"], {}),
        ("", ["SET search_path = mart", "SELECT * FROM spent"], SPENT),
        ("", ["CREATE TEMP TABLE people (id int)", "SELECT * FROM mart.spent", "commit"], SPENT),
        ("", ["CREATE TEMP VIEW mine AS SELECT * FROM mart.spent", "SELECT * FROM mine", "commit"], SPENT),
        ("", ["INSERT INTO landing SELECT 1, address FROM mart.spent", "rollback"], SPENT),
        ("", ["DO $$ BEGIN EXECUTE 'SELECT * FROM mart.' || lower('SPENT'); END $$", "commit"], SPENT),
        ("", ["CREATE OR REPLACE VIEW active (id, address) AS TABLE landing", "TABLE active", "rollback"], {}),
        (
            "",
            ["TABLE active", "CREATE OR REPLACE VIEW active (id, address) AS TABLE landing", "commit"],
            {"public.active": "public.landing"},
        ),
        ("", ["TABLE active", "DROP VIEW active CASCADE", "CREATE TABLE active (id int)", "commit"], {}),
        ("CREATE MATERIALIZED VIEW kept AS TABLE mart.spent", ["TABLE kept"], SPENT | {"public.kept": "mart.spent"}),
        ("CREATE VIEW one AS SELECT 1 AS n", ["TABLE one"], {"public.one": ""}),
    ],
)
def test_which_definitions_count(after, setup, steps, expected):
    seen = after(setup, *steps)
    assert (sources(seen), seen.observation.reasons) == (expected, [])


def test_a_view_over_a_function_of_one_query(after):
    function = "CREATE FUNCTION emails() RETURNS TABLE (e text) LANGUAGE sql AS 'SELECT email FROM people'"
    seen = after(f"{function}; CREATE VIEW v AS SELECT e FROM emails()", "TABLE v")
    assert (seen.flow, edges(seen, "public.v")) == ("public.v >", {"public.people.email > public.v.e"})


@pytest.mark.parametrize(
    ("returns", "body", "query"),
    [
        ("text", "DECLARE e text; BEGIN SELECT email INTO e FROM people; RETURN e; END", "SELECT id, f() FROM people"),
        ("SETOF people", "BEGIN PERFORM 1; RETURN QUERY SELECT * FROM people; END", "SELECT id, email AS f FROM f()"),
    ],
)
def test_a_value_that_is_not_traced_is_of_unknown_origin(after, returns, body, query):
    function = f"CREATE FUNCTION f() RETURNS {returns} LANGUAGE plpgsql AS '{body}'"
    seen = after(f"{function}; CREATE VIEW v AS {query}", "TABLE v")
    assert (seen.flow, sources(seen)) == ("public.v >", {"public.v": "public.people"})
    (definition,) = seen.observation.definitions
    assert "f" in definition.outputs[definition.dataset].origins.unknown


def test_a_definition_that_cannot_be_followed_is_a_gap_in_that_database(after, postgres):
    body = "BEGIN RETURN QUERY EXECUTE 'SELECT id FROM ' || current_schema() || '.people'; END"
    function = f"CREATE FUNCTION f() RETURNS SETOF int LANGUAGE plpgsql AS $$ {body} $$"
    seen = after(f"{function}; CREATE VIEW v AS SELECT * FROM f()", "TABLE v")
    (gap,) = seen.observation.gaps
    assert (gap.reason, gap.kind, gap.systems) == (UNREADABLE, "statement", (f"postgres://127.0.0.1:{postgres.port}",))


@pytest.mark.parametrize("autocommit", [False, True])
@pytest.mark.parametrize(
    ("sql", "flow", "columns"),
    [
        (
            "INSERT INTO outer_view (mail, id) SELECT email, id FROM landing",
            "public.landing > public.people",
            {"public.landing.id > public.people.id", "public.landing.email > public.people.email"},
        ),
        ("UPDATE active SET address = id::text", "> public.people", {"public.people.id > public.people.email"}),
        ("DELETE FROM active", "> public.people", set()),
    ],
)
def test_a_write_through_a_view_is_a_write_to_its_table(after, sql, flow, columns, autocommit):
    setup = "CREATE VIEW outer_view AS SELECT id, address AS mail FROM active"
    seen = after(setup, sql, "commit", autocommit=autocommit)
    assert (seen.flow, seen.columns) == (flow, columns)


@pytest.mark.parametrize("autocommit", [False, True])
@pytest.mark.parametrize("sql", ["INSERT INTO active TABLE landing", "CALL p()"])
def test_a_trigger_writes_in_a_views_place(after, sql, autocommit):
    setup = """
    CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO orders VALUES (NEW.id); RETURN NEW; END';
    CREATE TRIGGER t INSTEAD OF INSERT ON active FOR EACH ROW EXECUTE FUNCTION f();
    CREATE PROCEDURE p() LANGUAGE sql AS 'INSERT INTO active TABLE landing';
    INSERT INTO landing VALUES (1)"""
    seen = after(setup, sql, "commit", autocommit=autocommit)
    assert seen.flow == "public.landing > public.orders"


def test_a_rule_on_a_view_is_a_gap(after):
    setup = "CREATE RULE r AS ON INSERT TO active DO INSTEAD INSERT INTO orders VALUES (NEW.id)"
    seen = after(setup, "INSERT INTO active TABLE landing", autocommit=True)
    assert seen.observation.reasons == [UNKNOWN_TARGET]


def test_generated_columns(after):
    setup = "ALTER TABLE landing ADD domain text GENERATED ALWAYS AS (split_part(email, '@', 2)) STORED"
    seen = after(setup, "INSERT INTO landing VALUES (1, 'a@b')", "commit")
    assert seen.flow == "> public.landing"
    assert edges(seen, "public.landing") == {"public.landing.email > public.landing.domain"}


PARTITIONS = """
CREATE TABLE events (id int) PARTITION BY LIST (id);
CREATE TABLE year PARTITION OF events FOR VALUES IN (1, 2) PARTITION BY LIST (id);
CREATE TABLE month PARTITION OF year FOR VALUES IN (1);
CREATE TABLE loaded (id int);
CREATE TABLE heir (extra int) INHERITS (landing);
"""
ATTACH = "ALTER TABLE events ATTACH PARTITION loaded FOR VALUES IN (3)"


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        (["INSERT INTO month VALUES (1)"], {"public.month": "public.year", "public.year": "public.events"}),
        (["TABLE heir"], {"public.heir": "public.landing"}),
        (["TABLE events"], {}),
        (["INSERT INTO loaded VALUES (3)", ATTACH], {"public.loaded": "public.events"}),
    ],
)
def test_a_partition_is_joined_to_its_table(after, steps, expected):
    assert sources(after(PARTITIONS, *steps, "commit")) == expected


def test_a_reader_finds_a_partition_that_was_attached_unseen(after):
    after(PARTITIONS)
    seen = after(ATTACH, "TABLE events")
    expected = {"public.loaded.id > public.events.id", "public.events.id > public.loaded.id"}
    assert edges(seen, "public.loaded") == expected


def test_the_tables_behind_a_view_are_asked_about_once_in_a_task(after, postgres_url, monkeypatch):
    asked = []
    find_table = catalog.Postgres.find_table
    monkeypatch.setattr(catalog.Postgres, "find_table", lambda *args: asked.append(args[1][-1]) or find_table(*args))
    with record():
        for _ in range(3):
            run(psycopg, postgres_url, "TABLE mart.spent", "SELECT address FROM mart.spent")
    assert sorted(asked) == ["active", "orders", "people", "spent", "spent", "spent"]
