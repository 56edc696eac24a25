"""Each PostgreSQL driver's own ways to send SQL."""

import abc
import asyncio
import contextlib
import io
import uuid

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
from sqlalchemy.ext.asyncio import create_async_engine

from contrail.capture import probes
from tests.support.postgres_world import COPIED, COPY


def test_composed_sql_server_cursors_and_executemany(driver, url, recorded):
    with recorded() as seen, driver.connect(url) as db:
        named = db.cursor("streaming")
        named.execute(driver.sql.SQL("SELECT id FROM {}").format(driver.sql.Identifier("raw", "src")))
        db.cursor().executemany("INSERT INTO plain VALUES (%s)", named.fetchall())
        db.cursor().executemany("INSERT INTO mart.audit VALUES (%s)", [])
        named.close()
    assert (seen.flow, seen.outputs["public.plain"].rows) == ("raw.src > public.plain", 2)


def test_rows_that_are_passed_on_keep_their_columns(driver, url, recorded):
    with recorded() as seen, driver.connect(url) as db:
        cursor = db.cursor()
        cursor.execute("SELECT id, amount FROM raw.src")
        cursor.executemany("INSERT INTO mart.dst (id, total) VALUES (%s, %s)", cursor.fetchall())
    assert seen.columns == COPIED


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
    assert (seen.flow, seen.columns) == ("raw.src > mart.dst", COPIED)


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
    assert (seen.flow, seen.outputs["mart.dst"].rows) == ("mart.watched raw.src > mart.audit mart.dst mart.watched", 2)
    assert seen.columns >= COPIED


def test_pg8000s_native_interface_and_engine(url, recorded):
    with recorded() as seen:
        with pg8000.native.Connection(**pg8000_options(url)) as db:
            db.prepare("INSERT INTO plain VALUES (:id)").run(id=1)
        engine = sqlalchemy.create_engine(url.replace(":", "+pg8000:", 1), poolclass=sqlalchemy.NullPool)
        with engine.begin() as connection:
            connection.exec_driver_sql(COPY)
    assert (seen.flow, seen.outputs["mart.dst"].rows) == ("raw.src > mart.dst public.plain", 2)


class OwnCursor(psycopg2.extensions.cursor):
    def execute(self, query):
        super().execute(query.strip())


class OwnConnection(psycopg2.extensions.connection, abc.ABC):
    pass


@pytest.mark.parametrize(
    ("connect", "make_cursor"),
    [
        (psycopg2.connect, psycopg2.extras.DictCursor),
        (psycopg2.extras.RealDictConnection, lambda db: db.cursor()),
        (psycopg2.extensions.connection, psycopg2.extensions.cursor),
        (OwnConnection, OwnCursor),
        (lambda url: psycopg2.connect(url, connection_factory=lambda dsn: OwnConnection(dsn)), OwnCursor),
        (lambda url: psycopg.Connection(psycopg.pq.PGconn.connect(url.encode())), psycopg.ClientCursor),
        (lambda url: pg8000.dbapi.Connection(**pg8000_options(url)), pg8000.dbapi.Cursor),
    ],
)
def test_what_is_made_by_calling_a_class_is_seen(url, recorded, connect, make_cursor):
    with recorded() as seen, contextlib.closing(connect(url)) as db:
        make_cursor(db).execute("INSERT INTO plain VALUES (1)")
        db.rollback()
        make_cursor(db).execute(COPY)
        db.commit()
    assert (seen.flow, seen.columns) == ("raw.src > mart.dst", COPIED)


def test_a_block_on_a_connection_made_by_its_class_still_rolls_back(url, recorded):
    with recorded() as seen, pytest.raises(ZeroDivisionError), OwnConnection(url) as db:
        db.cursor().execute(COPY)
        raise ZeroDivisionError
    assert (seen.flow, db.notices, type(db.cursor())) == ("raw.src >", [], psycopg2.extensions.cursor)
    assert psycopg.connect(url).execute("SELECT count(*) FROM mart.dst").fetchone() == (0,)


def test_a_new_client_encoding_rolls_back(url, recorded):
    with recorded() as seen, psycopg2.connect(url) as db:
        db.cursor().execute(COPY)
        db.set_client_encoding("LATIN1")
    assert seen.flow == "raw.src >"
    assert psycopg.connect(url).execute("SELECT count(*) FROM mart.dst").fetchone() == (0,)


@pytest.mark.parametrize(
    ("connect", "use", "reason"),
    [
        (psycopg2.connect, lambda db: db.lobject().write("x"), "used a large object"),
        (psycopg2.connect, lambda db: psycopg2.extensions.lobject(db, 0, "w").write("x"), "used a large object"),
        (psycopg.connect, lambda db: db.pgconn.exec_(COPY.encode()), "sent a statement through psycopg's pgconn"),
    ],
)
def test_ways_around_a_cursor_are_gaps_in_that_server(url, recorded, postgres, connect, use, reason):
    with recorded() as seen, connect(url) as db:
        use(db)
    (gap,) = seen.observation.gaps
    assert gap.reason == reason
    assert gap.could_reach(f"postgres://127.0.0.1:{postgres.port}") and not gap.could_reach("s3://lake")


def test_an_asyncpg_pool_from_before_the_task(url, recorded):
    async def main():
        async with asyncpg.create_pool(url, min_size=1, max_size=1) as pool:
            with recorded() as seen:
                await pool.execute(COPY)
        return seen

    probes.install()
    assert asyncio.run(main()).flow == "raw.src > mart.dst"


@pytest.mark.parametrize(("name", "rows"), [("asyncpg", None), ("psycopg", 2)])
def test_an_asynchronous_engine_is_left_to_its_drivers_probe(url, recorded, name, rows):
    async def main():
        engine = create_async_engine(url.replace("postgresql:", f"postgresql+{name}:"))
        async with engine.begin() as connection:
            await connection.exec_driver_sql(COPY)
        await engine.dispose()

    with recorded() as seen:
        asyncio.run(main())
    assert (seen.flow, seen.outputs["mart.dst"].rows) == ("raw.src > mart.dst", rows)
