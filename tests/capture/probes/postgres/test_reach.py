"""Work that leaves the tables of one PostgreSQL database, and servers that cannot be asked, mark the run."""

import psycopg
import pytest

from contrail.capture.databases import postgres as catalog
from contrail.capture.databases.watch import NO_CATALOG
from tests.support.postgres_world import COPY, run

ELSEWHERE = """
CREATE EXTENSION dblink; CREATE EXTENSION postgres_fdw;
CREATE SERVER itself FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '127.0.0.1', port '{port}', dbname '{name}');
CREATE USER MAPPING FOR CURRENT_USER SERVER itself OPTIONS (user 'tester');
CREATE FOREIGN TABLE far (id int) SERVER itself OPTIONS (schema_name 'raw', table_name 'src');
CREATE VIEW over_far AS SELECT id FROM far;
CREATE VIEW linked AS SELECT id FROM dblink('itself', 'SELECT 1') AS t (id int);
CREATE TABLE spread (id int) PARTITION BY LIST (id);
CREATE FOREIGN TABLE part PARTITION OF spread DEFAULT SERVER itself OPTIONS (table_name 'plain');
CREATE FUNCTION run_it(query text) RETURNS void LANGUAGE plpgsql AS $$ BEGIN EXECUTE query; END $$;
CREATE FUNCTION push() RETURNS void LANGUAGE plpgsql AS $$ BEGIN
    EXECUTE 'SELECT dblink_exec(''itself'', ''DELETE FROM plain'')';
END $$;
"""
OTHER_SERVER, LAKE = "postgres://crm:5432", "s3://lake"


@pytest.mark.parametrize(
    ("sql", "reason", "reaches"),
    [
        ("SELECT * FROM far", "used a foreign table", [OTHER_SERVER]),
        ("SELECT * FROM over_far", "used a foreign table", [OTHER_SERVER]),
        ("SELECT * FROM spread", "used a foreign table", [OTHER_SERVER]),
        ("SELECT run_it('TABLE f' || 'ar')", "used a foreign table", [OTHER_SERVER]),
        ("SELECT * FROM dblink('itself', 'SELECT 1') AS t (id int)", "used dblink", [OTHER_SERVER]),
        ("SELECT * FROM linked", "used dblink", [OTHER_SERVER]),
        ("SELECT push()", "used dblink", [OTHER_SERVER]),
        ("SELECT lo_from_bytea(0, 'x')", "used a large object", []),
        ("SELECT query_to_xml('TABLE plain', true, true, '')", "gave a query to a function as text", []),
        ("COPY plain FROM PROGRAM 'echo 1'", "ran a program on the database server", [OTHER_SERVER, LAKE]),
    ],
)
def test_what_reaches_further_is_a_gap_as_wide_as_its_reach(url, recorded, postgres, sql, reason, reaches):
    with psycopg.connect(url) as db:
        db.execute(ELSEWHERE.format(port=postgres.port, name=url.rpartition("/")[2]))
    with recorded() as seen:
        run(psycopg, url, sql, "commit")
    (gap,) = [gap for gap in seen.observation.gaps if gap.reason == reason]
    assert [namespace for namespace in (OTHER_SERVER, LAKE) if gap.could_reach(namespace)] == reaches


def test_an_old_server_gives_its_tables_and_a_gap(url, recorded, monkeypatch):
    monkeypatch.setattr(catalog, "_OLDEST_VERSION", 99)
    with recorded() as seen:
        run(psycopg, url, COPY, "commit")
    assert seen.flow == f"raw.src > mart.dst !{[NO_CATALOG]}"


def test_a_table_behind_dblink_has_its_own_servers_name(url, recorded, postgres):
    """The other database has a table of the same name as this one's."""
    far = f"far_{url.rpartition('/')[2]}"
    with psycopg.connect(url, autocommit=True) as db:
        db.execute(f"CREATE DATABASE {far}")
        db.execute("CREATE EXTENSION dblink")
        user = db.info.user
    with psycopg.connect(url, dbname=far) as db:
        db.execute("CREATE SCHEMA raw; CREATE TABLE raw.src (code int)")
    link = f"host=127.0.0.1 port={postgres.port} dbname={far} user={user} password=Pw77"
    sql = f"INSERT INTO mart.dst (id) SELECT n FROM dblink('{link}', 'SELECT code FROM raw.src') AS t (n int)"
    with recorded() as seen:
        run(psycopg, url, sql, "commit")
    (edge,) = [edge for edge in seen.observation.columns if edge.source_column == "code"]
    assert edge.source == (edge.target.namespace, f"{far}.raw.src")
    assert set(seen.observation.inputs) == {edge.source}
    assert "Pw77" not in repr([edge, seen.observation.gaps])


def test_a_table_behind_a_link_of_unknown_address_is_a_gap_and_no_local_table(url, recorded, postgres):
    with psycopg.connect(url) as db:
        db.execute(ELSEWHERE.format(port=postgres.port, name=url.rpartition("/")[2]))
    sql = "INSERT INTO mart.dst (id) SELECT id FROM dblink('itself', 'SELECT id FROM raw.src') AS t (id int)"
    with recorded() as seen:
        run(psycopg, url, sql, "commit")
    assert set(seen.observation.inputs) == set()
    (gap,) = [gap for gap in seen.observation.gaps if "another server" in gap.reason]
    assert gap.could_reach(OTHER_SERVER)
