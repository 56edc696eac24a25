"""What PostgreSQL's statements, routines and transactions are seen to do."""

import asyncio

import asyncpg
import psycopg
import psycopg2
import pytest

from contrail.capture.databases.two_phase import UNKNOWN_OUTCOME
from contrail.capture.databases.watch import CUT_OFF
from tests.support.postgres_world import COPIED, COPY, run


def test_names_schemas_and_rows(driver, url, recorded, postgres):
    with recorded() as seen:
        run(driver, url, COPY, "commit")
    assert (seen.flow, seen.columns, seen.outputs["mart.dst"].rows) == ("raw.src > mart.dst", COPIED, 2)
    assert seen.inputs["raw.src"].columns == (("id", "integer"), ("amount", "numeric(9,2)"))
    assert {name.namespace for name in seen.observation.inputs} == {f"postgres://127.0.0.1:{postgres.port}"}


@pytest.mark.parametrize(
    ("steps", "flow"),
    [
        ([COPY, "rollback"], "raw.src >"),
        ([COPY], "raw.src >"),
        ([COPY, "!SELECT 1 / 0", "commit"], "raw.src >"),
        ([COPY, "SAVEPOINT a", "!SELECT 1 / 0", "ROLLBACK TO a", "commit"], "raw.src > mart.dst"),
        (
            ["SAVEPOINT a", COPY, "ROLLBACK TO SAVEPOINT a", "INSERT INTO plain VALUES (1)", "COMMIT"],
            "raw.src > public.plain",
        ),
        (["!SELECT 1 / 0", "rollback", COPY, "commit"], "raw.src > mart.dst"),
        (["SET search_path = raw, mart", "INSERT INTO dst SELECT * FROM src", "commit"], "raw.src > mart.dst"),
        (["SELECT set_config('search_path', 'raw', false)", "SELECT * FROM src"], "raw.src >"),
        (["SELECT * FROM pg_class JOIN information_schema.tables ON true LIMIT 1", "SELECT version()"], ">"),
        (["SELECT * FROM raw.recent"], "raw.recent >"),
        (["DELETE FROM mart.dst", "UPDATE plain SET id = id + 1", "commit"], "> mart.dst public.plain"),
        (
            [
                "CREATE TEMP TABLE plain AS SELECT id FROM raw.src",
                "INSERT INTO mart.audit SELECT * FROM plain",
                "commit",
            ],
            "raw.src > mart.audit",
        ),
        (
            ["CREATE TABLE s AS TABLE raw.src", "INSERT INTO mart.dst SELECT * FROM s", "DROP TABLE s", "commit"],
            "raw.src > mart.dst",
        ),
        (["CALL mart.load(false)", "commit"], "raw.src > mart.dst"),
        (["CALL mart.load(true)", "commit"], "raw.src > mart.audit mart.dst"),
        (["CALL mart.load(true)", "rollback"], "raw.src >"),
        (["SELECT mart.fill('audit')", "commit"], "raw.recent > mart.audit"),
        (["DO $$ BEGIN EXECUTE 'TRUNCATE ' || 'plain'; END $$", "commit"], "> public.plain"),
        (["LOCK plain", "SELECT mart.fill('audit')", "commit"], "raw.recent > mart.audit"),
        (["INSERT INTO mart.watched VALUES (1)", "commit"], "mart.watched > mart.audit mart.watched"),
        (["DELETE FROM mart.watched", "commit"], "> mart.watched"),
        (["CREATE TABLE IF NOT EXISTS raw.src (id int)", "SELECT * FROM raw.src", "commit"], "raw.src >"),
        (["ALTER TABLE raw.src ADD IF NOT EXISTS id int", COPY, "commit"], "raw.src > mart.dst"),
        (["DROP VIEW IF EXISTS never_made", "commit"], ">"),
        (["DROP TABLE plain", "commit"], "> public.plain"),
        (
            ["DROP TABLE IF EXISTS s", "CREATE TABLE s AS TABLE raw.src", "DROP TABLE IF EXISTS s", "commit"],
            "raw.src >",
        ),
        (
            [
                "CREATE TABLE n AS TABLE raw.src",
                "ALTER TABLE plain RENAME TO o",
                "ALTER TABLE n RENAME TO plain",
                "DROP TABLE IF EXISTS o",
                "commit",
            ],
            "raw.src > public.plain",
        ),
        (["CREATE TABLE IF NOT EXISTS made (id int)", "commit"], "> public.made"),
        (["CREATE TABLE IF NOT EXISTS s (id int)", "INSERT INTO s VALUES (1)", "DROP TABLE s", "commit"], ">"),
        (
            [
                "CREATE TABLE n AS TABLE mart.dst",
                "DROP TABLE mart.dst",
                "ALTER TABLE n RENAME TO dst",
                "ALTER TABLE dst SET SCHEMA mart",
                "commit",
            ],
            "mart.dst > mart.dst",
        ),
        (["REFRESH MATERIALIZED VIEW mart.totals", "commit"], "raw.src > mart.totals"),
        (["TRUNCATE parent CASCADE", "commit"], "> public.child public.parent"),
        (["DELETE FROM parent", "commit"], "> public.child public.parent"),
        (["ALTER SCHEMA raw RENAME TO landed", "commit"], "> !['ran ALTER SCHEMA RENAME, which is not followed']"),
    ],
)
def test_what_takes_effect_in_a_transaction(driver, url, recorded, steps, flow):
    with recorded() as seen:
        run(driver, url, *steps)
    assert seen.flow == flow


@pytest.mark.parametrize(
    ("steps", "flow"),
    [
        ([COPY], "raw.src > mart.dst"),
        (["!SELECT 1 / 0", COPY], "raw.src > mart.dst"),
        (["BEGIN", COPY, "ROLLBACK"], "raw.src >"),
        ([f"BEGIN; {COPY}; ROLLBACK; INSERT INTO plain VALUES (1)"], "raw.src > public.plain"),
        (["INSERT INTO mart.watched VALUES (1)"], "mart.watched > mart.audit mart.watched"),
        (["CALL mart.load(true)"], "raw.src > mart.audit mart.dst"),
        (
            ["!DO $$ BEGIN COMMIT; RAISE 'x'; END $$"],
            "> !['a procedure failed, and may have committed part of its work']",
        ),
    ],
)
def test_what_takes_effect_in_autocommit(driver, url, recorded, steps, flow):
    with recorded() as seen:
        run(driver, url, *steps, autocommit=True)
    assert seen.flow == flow


BEHIND_TABLES = """
CREATE TABLE "Grand Child" (id int REFERENCES plain (id) ON UPDATE CASCADE ON DELETE SET NULL);
INSERT INTO plain VALUES (1); INSERT INTO "Grand Child" VALUES (1);
CREATE FUNCTION pass_on() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    INSERT INTO mart.watched VALUES (1); RETURN NULL;
END $$;
CREATE TRIGGER pass_on AFTER DELETE ON child FOR EACH ROW EXECUTE FUNCTION pass_on();
CREATE TABLE parted (id int) PARTITION BY LIST (id); CREATE TABLE part PARTITION OF parted DEFAULT;
CREATE TRIGGER note AFTER INSERT ON part FOR EACH ROW EXECUTE FUNCTION mart.note();
CREATE FUNCTION top() RETURNS int LANGUAGE plpgsql STABLE AS 'BEGIN RETURN (SELECT max(id) FROM raw.src); END';
CREATE TABLE defaulted (id int, top int DEFAULT top()); CREATE TABLE checked (id int CHECK (id < top()));
CREATE TABLE deferring (id int);
CREATE CONSTRAINT TRIGGER note AFTER INSERT ON deferring INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION mart.note();
CREATE FUNCTION claim() RETURNS void LANGUAGE plpgsql AS 'BEGIN PERFORM id FROM raw.src FOR UPDATE; END';
"""


@pytest.mark.parametrize("autocommit", [False, True])
@pytest.mark.parametrize(
    ("sql", "flow"),
    [
        ("DELETE FROM parent", "mart.watched > mart.audit mart.watched public.child public.parent"),
        ("DELETE FROM plain", "> public.Grand Child public.plain"),
        ("UPDATE plain SET id = 2", "> public.Grand Child public.plain"),
        ("INSERT INTO plain VALUES (2)", "> public.plain"),
        ("INSERT INTO parted VALUES (1)", "public.parted > mart.audit public.parted"),
        ("INSERT INTO deferring VALUES (1)", "public.deferring > mart.audit public.deferring"),
        ("SELECT claim()", "raw.src >"),
        ("INSERT INTO child VALUES (top() - 2)", "raw.src > public.child"),
        ("INSERT INTO defaulted (id) VALUES (1)", "raw.src > public.defaulted"),
        ("INSERT INTO checked VALUES (1)", "raw.src > public.checked"),
    ],
)
def test_what_a_table_sets_off_by_itself(url, recorded, sql, flow, autocommit):
    run(psycopg, url, BEHIND_TABLES, "commit")
    with recorded() as seen:
        run(psycopg, url, sql, "commit", autocommit=autocommit)
    assert seen.flow == flow


def test_what_a_trigger_takes_from_the_changed_row_is_no_constant(url, recorded):
    with recorded() as seen:
        run(psycopg, url, "INSERT INTO mart.watched SELECT id FROM raw.src", "commit")
    assert seen.outputs["mart.audit"].origins.unknown == {"id"}


def test_a_rule_is_seen_in_a_transaction_and_is_a_gap_in_autocommit(url, recorded):
    run(psycopg, url, "CREATE RULE r AS ON INSERT TO plain DO ALSO INSERT INTO mart.audit VALUES (NEW.id)", "commit")
    with recorded() as seen:
        run(psycopg, url, "INSERT INTO plain VALUES (1)", "commit")
    assert seen.flow == "> mart.audit public.plain"
    with recorded() as seen:
        run(psycopg, url, "INSERT INTO plain VALUES (2)", autocommit=True)
    assert seen.observation.reasons == ["ran SQL that could not be followed: a table's rule may change other tables"]


@pytest.mark.parametrize(
    ("role", "flow"), [("pg_monitor", "public.plain raw.src > mart.dst"), ("NONE", "raw.src > mart.dst")]
)
def test_the_tables_of_a_row_security_policy_are_read_by_those_whom_it_binds(url, recorded, role, flow):
    setup = """
    ALTER TABLE raw.src ENABLE ROW LEVEL SECURITY;
    CREATE POLICY own ON raw.src USING (EXISTS (SELECT FROM plain WHERE plain.id = src.id));
    GRANT USAGE ON SCHEMA raw, mart TO PUBLIC; GRANT ALL ON raw.src, plain, mart.dst TO PUBLIC"""
    run(psycopg, url, setup, "commit")
    with recorded() as seen:
        run(psycopg, url, f"SET ROLE {role}", COPY, "commit")
    assert seen.flow == flow


def test_dynamic_sql_in_autocommit_is_a_gap_in_that_server_alone(driver, url, recorded, postgres):
    with recorded() as seen:
        run(driver, url, "SELECT mart.fill('audit')", autocommit=True)
    (gap,) = seen.observation.gaps
    assert "could not be followed" in gap.reason
    assert gap[1:] == ("statement", "postgres", (f"postgres://127.0.0.1:{postgres.port}",))


def test_a_long_loop_of_calls_is_looked_at_before_its_commit(driver, url, recorded):
    with recorded() as seen, driver.connect(url) as db:
        for target in ["audit"] * 30 + ["dst"]:
            db.cursor().execute("SELECT mart.fill(%s)", [target])
    assert seen.flow == "raw.recent > mart.audit mart.dst"


def test_a_long_loop_of_calls_never_takes_a_branch_that_did_not_run(driver, url, recorded):
    with recorded() as seen, driver.connect(url) as db:
        for _ in range(30):
            db.cursor().execute("CALL mart.load(%s)", [False])
    assert (seen.flow, seen.columns) == ("raw.src > mart.dst", COPIED)


def test_a_batch_that_fails_in_autocommit_is_a_gap(url, recorded):
    with recorded() as seen:
        db = psycopg2.connect(url)
        db.autocommit = True
        with pytest.raises(psycopg2.IntegrityError):
            db.cursor().executemany("INSERT INTO plain VALUES (%s)", [[1], [1]])
        db.close()
    assert seen.observation.reasons == ["executemany failed in autocommit, and may have written some of its rows"]


@pytest.mark.parametrize(
    ("ending", "written"), [("tpc_commit", True), ("tpc_rollback", False), ("elsewhere", True), ("by text", False)]
)
def test_a_prepared_transaction_counts_once_it_is_committed(driver, url, recorded, ending, written):
    with recorded() as seen:
        db, other = driver.connect(url), driver.connect(url)
        db.tpc_begin("first")
        db.cursor().execute(COPY)
        db.tpc_prepare()
        if ending == "elsewhere":
            other.tpc_commit("first")
        elif ending == "by text":
            run(driver, url, "ROLLBACK PREPARED 'first'", autocommit=True)
        else:
            getattr(db, ending)()
    assert seen.flow == ("raw.src > mart.dst" if written else "raw.src >")
    assert psycopg.connect(url).execute("SELECT count(*) > 0 FROM mart.dst").fetchone() == (written,)


def test_a_transaction_that_is_left_prepared_marks_the_run(driver, url, recorded):
    with recorded() as seen:
        run(driver, url, "BEGIN", COPY, "PREPARE TRANSACTION 'left'", autocommit=True)
    with recorded() as later:
        run(driver, url, "COMMIT PREPARED 'left'", autocommit=True)
    assert (seen.flow, later.flow) == (f"raw.src > mart.dst !{[UNKNOWN_OUTCOME]}", f"> !{[UNKNOWN_OUTCOME]}")


def test_a_statement_that_is_cut_off_marks_the_run(url, recorded):
    async def work():
        db = await asyncpg.connect(url)
        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(db.execute("INSERT INTO plain SELECT 1 FROM pg_sleep(60)"), 0.2)
        await db.close()

    with recorded() as seen:
        asyncio.run(work())
    assert seen.observation.reasons == [CUT_OFF]
