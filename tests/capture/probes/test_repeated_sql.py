"""Scripts, transactions and connections that repeat are analysed once, and lose nothing by it."""

import os
import signal
import sqlite3
from contextlib import closing

import duckdb
import pytest

from contrail.capture import recording
from contrail.capture.databases.scripts import without_repeats
from tests.support.recording import record

SHOP = """
CREATE TABLE src (id INT PRIMARY KEY, note TEXT); CREATE TABLE dst (id INT, note TEXT); CREATE TABLE gone (id INT);
CREATE TRIGGER noted AFTER DELETE ON src BEGIN INSERT INTO gone VALUES (1); END;
"""


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "shop.db"
    with closing(sqlite3.connect(path)) as db:
        db.executescript(SHOP)
    return path


def times(statement, count=200):
    return "".join(statement.format(n=n) + ";\n" for n in range(count))


@pytest.mark.parametrize(
    "statement",
    [
        "INSERT INTO t VALUES ({n}, 'it''s; {n}', NULL, -1.5)",
        "insert into \"my t\" (`a`, b) values ({n}, X'0A'), ({n}, TRUE) ON CONFLICT DO NOTHING",
        "UPDATE t SET a = '{n}'::date, b = now() WHERE id IN ({n}, 2)",
        "DELETE FROM t WHERE id = {n}",
    ],
)
def test_statements_that_differ_only_in_values_are_left_out(statement):
    assert without_repeats(times(statement)).strip() == times(statement, 2).strip()


@pytest.mark.parametrize(
    "statement",
    [
        "INSERT INTO t{n} VALUES (1)",
        "INSERT INTO 't{n}' VALUES (1)",
        "INSERT INTO t VALUES (load('t{n}'))",
        "INSERT INTO t VALUES ((SELECT a FROM 'f{n}.csv'))",
        'UPDATE t SET "c{n}" = 1',
        "UPDATE t SET c{n} = 1",
        "UPDATE t SET a = f.a FROM 'f{n}.csv' f",
        "TRUNCATE t; INSERT INTO t VALUES ({n})",
        "INSERT INTO t VALUES ('a\\'); DROP TABLE u{n}; --')",
    ],
)
def test_statements_that_may_differ_in_more_stay(statement):
    assert without_repeats(times(statement)) == times(statement)


def test_a_dump_is_analysed_by_its_forms(path, analysed):
    script = times("INSERT INTO src VALUES ({n}, 'note {n}')", 5_000) + "INSERT INTO dst SELECT * FROM src;"
    with record() as seen:
        sqlite3.connect(path).executescript(f"BEGIN; {script} COMMIT;")
    assert seen.flow == "src > dst src" and "src.note > dst.note" in seen.columns
    assert seen.outputs["src"].rows is None
    assert len(analysed[0]) < 300


def test_a_trigger_is_found_at_the_end_of_a_long_script(path):
    script = times("INSERT INTO dst SELECT id AS c{n}, note FROM src", 500) + "DELETE FROM src WHERE id = 1;"
    with record() as seen:
        sqlite3.connect(path).executescript(script)
    assert sorted(seen.outputs) == ["dst", "gone", "src"]


def test_the_time_limit_holds_within_one_script(path, monkeypatch):
    answers = iter([False] * 5)
    monkeypatch.setattr(recording.Budget, "is_spent", lambda *_: next(answers, True))
    script = times("INSERT INTO dst SELECT id AS c{n}, note FROM src", 500) + "INSERT INTO gone VALUES (1);"
    with record() as seen:
        sqlite3.connect(path).executescript(script)
    assert sorted(seen.outputs) == ["dst"]
    assert "longer than there was time to analyse" in seen.observation.reasons[0]


def test_only_the_rows_of_committed_repeats_count(path):
    with record() as seen, closing(sqlite3.connect(path)) as db:
        for n in range(20):
            db.execute("INSERT INTO dst VALUES (?, 'a')", [n])
            db.execute("SAVEPOINT a")
            db.execute("INSERT INTO dst VALUES (?, 'a')", [n])
            db.execute("ROLLBACK TO a" if n % 2 else "RELEASE a")
            db.commit() if n % 5 else db.rollback()
        (count,) = sqlite3.connect(path).execute("SELECT count(*) FROM dst").fetchone()
    assert seen.outputs["dst"].rows == count == 24


def test_new_connections_share_one_analysis(path, analysed):
    with record() as seen:
        for n in range(100):
            with closing(sqlite3.connect(path)) as db:
                db.execute("INSERT INTO dst VALUES (?, 'a')", [n])
                db.commit() if n % 10 else db.rollback()
    assert (seen.flow, seen.outputs["dst"].rows) == ("> dst", 90)
    assert len(analysed) < 30


@pytest.mark.parametrize("connect", [sqlite3.connect, duckdb.connect])
def test_a_new_connection_sees_its_own_tables_and_what_another_has_changed(connect, tmp_path):
    def run(*statements):
        with closing(first.cursor() if hasattr(first, "sql") else connect(path, isolation_level=None)) as db:
            for statement in statements:
                db.execute(statement)

    path = str(tmp_path / "wh.db")
    with record("wh.main") as seen, closing(connect(path)) as first:
        run(*(f"CREATE TABLE {name} (id INT)" for name in "abcd"), "CREATE VIEW v AS SELECT id FROM a")
        for _ in range(20):
            run("INSERT INTO d SELECT * FROM v")
        run("CREATE TEMP TABLE v AS SELECT id FROM b", "INSERT INTO d SELECT * FROM v")
        run("DROP VIEW v", "CREATE VIEW v AS SELECT id FROM c")
        run("INSERT INTO d SELECT * FROM v")
    assert {"v.id > d.id", "b.id > d.id"} <= seen.columns
    assert [seen.short(name) for each in seen.observation.definitions for name in each.inputs] == ["c"]


def test_a_time_out_while_a_connection_is_told_from_others_reaches_the_task(path, monkeypatch):
    def expire(*_):
        raise TimeoutError

    monkeypatch.chdir(path.parent)
    with record(), monkeypatch.context() as patch:
        usual = signal.signal(signal.SIGUSR1, expire)
        patch.setattr(os, "getcwd", lambda: signal.raise_signal(signal.SIGUSR1) or str(path.parent))
        with pytest.raises(TimeoutError):
            sqlite3.connect(path.name)
        signal.signal(signal.SIGUSR1, usual)
