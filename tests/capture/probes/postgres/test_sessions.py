"""A watched PostgreSQL connection stays as the task left it, also where threads share it."""

import gc
import threading
import weakref

import psycopg
import psycopg2
import pytest

from contrail.capture.databases import postgres as catalog
from tests.support.postgres_world import COPY, run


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
