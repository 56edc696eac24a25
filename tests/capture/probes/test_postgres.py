import asyncio
import gc
import io
import threading
import uuid
import weakref

import asyncpg
import pg8000
import pg8000.dbapi
import pg8000.native
import psycopg
import psycopg.sql
import psycopg2
import psycopg2.extras
import psycopg2.sql
import pytest
import sqlalchemy

from contrail.capture.databases import postgres as catalog
from contrail.capture.databases.two_phase import UNKNOWN_OUTCOME
from contrail.capture.databases.watch import CUT_OFF
from tests.support.recording import record

COPY = "INSERT INTO mart.dst SELECT * FROM raw.src"
COPIED = {"raw.src.id > mart.dst.id", "raw.src.amount > mart.dst.total"}
WORLD = """
CREATE SCHEMA raw; CREATE SCHEMA mart;
CREATE TABLE raw.src (id int, amount numeric(9, 2)); INSERT INTO raw.src VALUES (1, 2), (3, 4);
CREATE TABLE mart.dst (id int, total numeric); CREATE TABLE mart.audit (id int); CREATE TABLE plain (id int UNIQUE);
CREATE VIEW raw.recent AS SELECT id FROM raw.src;
CREATE PROCEDURE mart.load(also_audit bool) LANGUAGE plpgsql AS $$ BEGIN
    INSERT INTO mart.dst SELECT * FROM raw.src;
    IF also_audit THEN INSERT INTO mart.audit VALUES (1); END IF;
END $$;
CREATE FUNCTION mart.fill(target text) RETURNS void LANGUAGE plpgsql AS $$ BEGIN
    EXECUTE format('INSERT INTO mart.%I (id) SELECT id FROM raw.recent', target);
END $$;
CREATE MATERIALIZED VIEW mart.totals AS SELECT sum(amount) FROM raw.src;
CREATE TABLE parent (id int PRIMARY KEY); CREATE TABLE child (id int REFERENCES parent ON DELETE CASCADE);
INSERT INTO parent VALUES (1); INSERT INTO child VALUES (1);
CREATE TABLE mart.watched (id int);
CREATE FUNCTION mart.note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    INSERT INTO mart.audit VALUES (NEW.id); RETURN NEW;
END $$;
CREATE TRIGGER note AFTER INSERT ON mart.watched FOR EACH ROW EXECUTE FUNCTION mart.note();
"""


@pytest.fixture
def url(postgres_url):
    with psycopg.connect(postgres_url) as db:
        db.execute(WORLD)
    return postgres_url


@pytest.fixture
def recorded(url):
    return lambda: record(url.rpartition("/")[2])


@pytest.fixture(params=[psycopg2, psycopg], ids=["psycopg2", "psycopg3"])
def driver(request):
    return request.param


def run(driver, url, *steps, autocommit=False):
    """A step in lower case is a method of the connection, and one that starts with `!` is SQL that fails."""
    db = driver.connect(url)
    db.autocommit = autocommit
    for step in steps:
        if step.startswith("!"):
            with pytest.raises(driver.Error):
                db.cursor().execute(step[1:])
        else:
            getattr(db, step)() if step.islower() else db.cursor().execute(step)
    db.close()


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
        (["INSERT INTO mart.watched VALUES (1)", "commit"], "> mart.audit mart.watched"),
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
        (["INSERT INTO mart.watched VALUES (1)"], "> mart.audit mart.watched"),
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


def test_our_questions_leave_the_transaction_as_it_was(driver, url, recorded):
    with recorded():
        db = driver.connect(url)
        cursor = db.cursor()
        cursor.execute("SET TRANSACTION ISOLATION LEVEL SERIALIZABLE, READ ONLY")
        cursor.execute("SELECT id FROM raw.src ORDER BY id")
        assert (cursor.rowcount, cursor.fetchall()) == (2, [(1,), (3,)])
        cursor.execute("SELECT current_setting('statement_timeout'), txid_current_if_assigned()")
        assert cursor.fetchone() == ("0", None)
        db.commit()
        assert db.info.transaction_status == catalog.IDLE
        db.close()


@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_a_dropped_connection_closes_without_the_garbage_collector(driver, url, recorded):
    gc.disable()
    try:
        with recorded():
            db = driver.connect(url)
            db.cursor().execute(COPY)
            alive = weakref.ref(db)
            del db
            assert alive() is None
    finally:
        gc.enable()


def test_a_question_that_fails_aborts_nothing(driver, url, recorded, monkeypatch):
    monkeypatch.setattr(catalog, "_TABLE", "SELECT 1 / 0")
    with recorded() as seen:
        run(driver, url, COPY, COPY, "commit")
    assert sorted(seen.outputs) == ["mart.dst"] and "catalog" in seen.observation.reasons[0]
    with psycopg.connect(url) as db:
        assert db.execute("SELECT count(*) FROM mart.dst").fetchone() == (4,)


def test_threads_that_share_a_connection_lose_no_write(driver, url, recorded):
    def work(thread):
        for number in range(20):
            db.cursor().execute(f"INSERT INTO mart.audit SELECT id FROM raw.src AS alias_{thread}_{number} LIMIT 1")
            db.cursor().execute("SET work_mem = 9000")

    with recorded() as seen, driver.connect(url) as db:
        threads = [threading.Thread(target=work, args=[number]) for number in range(4)]
        [thread.start() for thread in threads]
        [thread.join() for thread in threads]
    with psycopg.connect(url) as db:
        assert db.execute("SELECT count(*) FROM mart.audit").fetchone() == (80,)
    assert (seen.flow, seen.outputs["mart.audit"].rows) == ("raw.src > mart.audit", 80)


def test_a_loop_loses_no_write_to_a_thread_that_joins_it(url, recorded):
    def ask(db):
        for number in range(10):
            db.cursor().execute(f"SELECT id FROM raw.src AS alias_{number}; SET work_mem = 9000")

    written = 0
    with recorded() as seen:
        for _ in range(10):
            with psycopg2.connect(url) as db:
                other, cursor = threading.Timer(0.05, ask, [db]), db.cursor()
                other.start()
                while other.is_alive():
                    cursor.execute("INSERT INTO mart.audit VALUES (%s)", [1])
                    written += 1
    with psycopg.connect(url) as db:
        assert db.execute("SELECT count(*) FROM mart.audit").fetchone() == (written,)
    assert (seen.flow, seen.outputs["mart.audit"].rows) == ("raw.src > mart.audit", written)


def test_composed_sql_server_cursors_and_executemany(driver, url, recorded):
    with recorded() as seen, driver.connect(url) as db:
        named = db.cursor("streaming")
        named.execute(driver.sql.SQL("SELECT id FROM {}").format(driver.sql.Identifier("raw", "src")))
        db.cursor().executemany("INSERT INTO plain VALUES (%s)", named.fetchall())
        db.cursor().executemany("INSERT INTO mart.audit VALUES (%s)", [])
        named.close()
    assert (seen.flow, seen.outputs["public.plain"].rows) == ("raw.src > public.plain", 2)


def test_psycopg2_keeps_its_types_and_extras(url, recorded):
    with recorded() as seen, psycopg2.connect(url, connection_factory=psycopg2.extras.RealDictConnection) as db:
        psycopg2.extras.register_uuid(conn_or_curs=db)
        cursor = db.cursor()
        assert isinstance(db, psycopg2.extras.RealDictConnection) and isinstance(cursor, psycopg2.extras.RealDictCursor)
        cursor.execute("SELECT id, %s AS key FROM raw.src LIMIT 1", [key := uuid.uuid4()])
        assert cursor.fetchall() == [{"id": 1, "key": key}]
        psycopg2.extras.execute_values(cursor, "INSERT INTO plain VALUES %s", [[n] for n in range(250)])
        psycopg2.extras.execute_batch(cursor, "INSERT INTO mart.audit VALUES (%s)", [[1], [2]])
    assert (seen.flow, seen.outputs["public.plain"].rows) == ("raw.src > mart.audit public.plain", 250)


def test_psycopg2_copies_and_procedures(url, recorded):
    with recorded() as seen, psycopg2.connect(url) as db, db.cursor() as cursor:
        cursor.copy_from(io.StringIO("7\n"), "plain", columns=["id"])
        cursor.copy_expert("COPY (SELECT * FROM raw.src) TO STDOUT", io.StringIO())
        cursor.callproc("mart.fill", ["audit"])
    assert seen.flow == "raw.recent raw.src > mart.audit public.plain"


def test_psycopg3_blocks_copies_streams_and_pipelines(url, recorded):
    with recorded() as seen, psycopg.connect(url, autocommit=True, cursor_factory=psycopg.ClientCursor) as db:
        with db.transaction():
            with db.cursor().copy("COPY plain FROM STDIN") as copy:
                copy.write_row([1])
            with db.transaction():
                db.execute("INSERT INTO mart.watched VALUES (1)")
                raise psycopg.Rollback
        assert len(list(db.cursor().stream("SELECT * FROM raw.recent"))) == 2
        db.execute("SET search_path = mart, raw")
        with db.pipeline():
            db.execute("INSERT INTO dst SELECT * FROM src")
        with pytest.raises(psycopg.errors.DivisionByZero), db.pipeline():
            db.execute("INSERT INTO audit VALUES (1)")
            db.execute("SELECT 1 / 0")
    assert (seen.flow, seen.columns) == ("raw.recent raw.src > mart.dst public.plain", COPIED)


def test_psycopg3_async(url, recorded):
    async def main():
        async with await psycopg.AsyncConnection.connect(url) as db:
            await db.execute(COPY)
            await db.cursor().executemany("INSERT INTO mart.audit VALUES (%s)", [[1], [2]])
            async with db.cursor().copy("COPY plain FROM STDIN") as copy:
                await copy.write_row([1])

    with recorded() as seen:
        asyncio.run(main())
    assert (seen.flow, seen.columns) == ("raw.src > mart.audit mart.dst public.plain", COPIED)


def test_asyncpg(url, recorded):
    async def main():
        async with asyncpg.create_pool(url, min_size=1, max_size=1) as pool, pool.acquire() as db:
            await db.execute(COPY)
            async with db.transaction():
                assert [row["id"] async for row in db.cursor("SELECT id FROM raw.recent")] == [1, 3]
                await db.copy_records_to_table("plain", records=[[1], [2]], columns=["id"])
                await (await db.prepare("SELECT mart.fill($1)")).fetchval("audit")
            with pytest.raises(asyncpg.DivisionByZeroError):
                async with db.transaction():
                    await db.executemany("INSERT INTO mart.watched VALUES ($1)", [[1]])
                    await db.fetchval("SELECT 1 / $1", 0)

    with recorded() as seen:
        asyncio.run(main())
    assert (seen.flow, seen.columns) == ("raw.recent raw.src > mart.audit mart.dst public.plain", COPIED)
    assert (seen.outputs["mart.dst"].rows, seen.outputs["public.plain"].rows) == (2, 2)


@pytest.mark.parametrize("name", ["psycopg2", "psycopg"])
def test_sqlalchemy_and_pandas(url, recorded, name):
    import pandas as pd

    with recorded() as seen:
        engine = sqlalchemy.create_engine(url.replace("postgresql:", f"postgresql+{name}:"))
        frame = pd.read_sql("SELECT id, amount * 2 AS total FROM raw.src", engine)
        frame.to_sql("dst", engine, schema="mart", if_exists="replace", index=False)
        engine.dispose()
    assert (seen.flow, seen.columns) == ("raw.src > mart.dst", {edge.replace(">", "~") for edge in COPIED})


def test_a_batch_that_fails_in_autocommit_is_a_gap(url, recorded):
    with recorded() as seen:
        db = psycopg2.connect(url)
        db.autocommit = True
        with pytest.raises(psycopg2.IntegrityError):
            db.cursor().executemany("INSERT INTO plain VALUES (%s)", [[1], [1]])
        db.close()
    assert seen.observation.reasons == ["executemany failed in autocommit, and may have written some of its rows"]


def pg8000_options(url):
    parts = sqlalchemy.make_url(url)
    return {"user": parts.username, "host": parts.host, "port": parts.port, "database": parts.database}


@pytest.mark.parametrize("interface", [pg8000, pg8000.dbapi], ids=["legacy", "dbapi"])
def test_pg8000_is_seen_as_deep_as_the_others(interface, url, recorded):
    with recorded() as seen, interface.connect(**pg8000_options(url)) as db:
        cursor = db.cursor()
        cursor.execute("INSERT INTO plain VALUES (%s)", [1])
        db.rollback()
        cursor.execute(COPY)
        cursor.execute("INSERT INTO mart.watched VALUES (%s)", [1])
        db.commit()
        cursor.execute("INSERT INTO plain VALUES (2)")
        with pytest.raises(pg8000.Error):
            cursor.execute("SELECT 1 / 0")
        with pytest.raises(pg8000.Error):
            db.commit()
    assert (seen.flow, seen.outputs["mart.dst"].rows) == ("raw.src > mart.audit mart.dst mart.watched", 2)
    assert seen.columns >= COPIED


def test_pg8000s_native_interface_and_engine(url, recorded):
    with recorded() as seen:
        with pg8000.native.Connection(**pg8000_options(url)) as db:
            db.prepare("INSERT INTO plain VALUES (:id)").run(id=1)
        engine = sqlalchemy.create_engine(url.replace(":", "+pg8000:", 1), poolclass=sqlalchemy.NullPool)
        with engine.begin() as connection:
            connection.exec_driver_sql(COPY)
    assert (seen.flow, seen.outputs["mart.dst"].rows) == ("raw.src > mart.dst public.plain", 2)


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
