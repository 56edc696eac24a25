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
