"""Opening, sharing and losing the database; and retention as ingest drives it."""

import json
import multiprocessing
import os
import random
import signal
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timezone

import cramjam
import psycopg
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import text

from contrail.store import Store, StoreUnavailableError, migrations
from contrail.store.database import tables as t
from contrail.store.read import find, usage
from contrail.store.stated import labels
from contrail.support.errors import ContrailError
from tests.support.events import MONDAY, change, dataset, event, flows, load, rows, run, when
from tests.support.fixtures.store import empty
from tests.support.histories import any_history, send, state
from tests.support.programs import free_port


def test_other_users_of_the_machine_cannot_read_a_new_store(tmp_path):
    with Store(f"sqlite:///{tmp_path}/new.db") as store:
        load(store, run("j", 0))
        assert {file.stat().st_mode & 0o007 for file in tmp_path.iterdir()} == {0}


def test_the_migrations_make_exactly_the_declared_tables(store):
    with store.read() as db:
        context = MigrationContext.configure(db.connection, opts={"version_table": migrations.VERSION_TABLE})
        assert compare_metadata(context, t.metadata) == []


def test_a_store_from_a_later_release_is_left_alone(tmp_path):
    with Store(url := f"sqlite:///{tmp_path}/a ?%#.db") as store, store.write() as db:
        db.execute(text(f"UPDATE {migrations.VERSION_TABLE} SET version_num = '9999'"))
    with pytest.raises(ContrailError, match="upgrade Contrail"):
        Store(url)


def test_a_url_that_names_no_store_gets_a_clear_error_without_its_password(tmp_path):
    (tmp_path / "notes.txt").write_text("not a database" * 100)
    for url, cause in {
        "mysql://me:SECRET@db/x": "sqlite:///PATH or postgresql://",
        str(tmp_path / "plain.db"): "sqlite:///PATH or postgresql://",
        f"postgresql://me:SECRET@127.0.0.1:{free_port()}/x?password=SECRET": "cannot be used.*refused",
        f"sqlite:///{tmp_path}/notes.txt": "not a database",
        f"sqlite:///{tmp_path}/notes.txt/x.db": "cannot create",
    }.items():
        with pytest.raises(ContrailError, match=cause) as caught:
            Store(url)
        assert "SECRET" not in str(caught.value)


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_replicas_may_all_start_on_a_new_database_at_once(kind, request, tmp_path):
    url = request.getfixturevalue("postgres_url") if kind == "postgres" else f"sqlite:///{tmp_path}/new.db"

    def start(number):
        with Store(url) as store:
            return store.ingest(run("j", number)).added

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(start, range(6))) == [2] * 6


def test_replicas_build_the_same_store_as_one_writer_though_one_is_killed(store, store_url):
    chance = random.Random(1)
    events = [each for _ in range(12) for each in any_history(chance)]
    load(store, events)
    expected = state(store)
    empty(store)

    spawn = multiprocessing.get_context("spawn")
    shares = [[[each] for each in chance.sample(events[start::3], len(events[start::3]))] for start in range(3)]
    queues = [spawn.SimpleQueue() for _ in shares]
    replicas = [spawn.Process(target=send, args=(store_url, *each)) for each in zip(shares, queues, strict=True)]
    for replica in replicas:
        replica.start()
    acknowledged = sum(queues[0].get() for _ in range(10))
    os.kill(replicas[0].pid, signal.SIGKILL)
    load(store, *shares[0][acknowledged:])
    for replica in replicas:
        replica.join()
    assert [replica.exitcode for replica in replicas[1:]] == [0, 0]
    assert state(store) == expected


def test_a_reader_keeps_its_snapshot_and_does_not_hold_up_a_writer(store):
    with store.read() as db:
        assert db.rows(t.runs.select()) == []
        load(store, run("j", 0))
        assert db.rows(t.runs.select()) == []


def test_a_lost_connection_commits_nothing_and_the_store_recovers(postgres_url):
    with Store(postgres_url) as store, psycopg.connect(postgres_url, autocommit=True) as admin:
        with pytest.raises(StoreUnavailableError), store.write() as db:
            labels.add(db, [labels.Label(1, "tag", "lost")])
            admin.execute("SELECT pg_terminate_backend(%s, 5000)", db.values(text("SELECT pg_backend_pid()")))
        load(store, run("j", 0, ["a"]))
        assert (rows(store, t.labels), flows(store)) == (set(), {("a", "j", None)})


def test_a_full_disk_commits_nothing_and_the_store_recovers(tmp_path):
    events = [each for number in range(300) for each in run(f"job {number}", 0, ["a"])]
    with Store(f"sqlite:///{tmp_path}/store.db") as store:
        with store.read() as db:
            only_connection = db.connection.connection.dbapi_connection
        only_connection.execute("PRAGMA max_page_count = 1")
        with pytest.raises(StoreUnavailableError, match="disk is full"):
            store.ingest(events)
        only_connection.execute("PRAGMA max_page_count = 100000")
        assert store.ingest(events) == (600, 0, [])


def test_retention_prunes_history_during_ingest(store, store_url):
    """It keeps the graph, the tags and the totals, also through a rebuild."""
    today = (datetime.now(timezone.utc) - MONDAY).days
    tagged = dataset("b", tags={"tags": [{"key": "gold", "value": "true"}]})
    old = run("once", today - 200, ["x"], ["y"]) + run("j", today - 150, ["a"], [tagged])
    old += [each for age in range(100, 200, 2) if age != 150 for each in run("j", today - age, ["a"], ["b"])]
    load(store, old)
    with store.write() as db:
        labels.add(db, [labels.Label(find.dataset(db, "a").id, "tag", "pii")])
    assert len(rows(store, t.runs)) == 51

    with Store(store_url, retention_days=30) as pruning:
        load(pruning, run("j", today - 2, ["a"], ["b"]) + run("j", today - 1, ["a"], ["b"]))
        assert len(rows(store, t.runs)) == 5  # the two new ones, each job's first, and the one that brought the tag
        assert pruning.ingest(old).added == pruning.ingest([json.dumps(each).encode() for each in old]).added == 0
    for _ in range(2):
        assert flows(store) == {("x", "once", "y"), ("a", "j", "b")}
        assert rows(store, t.labels, "value") == {"gold", "pii"}
        with store.read() as db:
            assert usage.of_jobs(db, [find.job(db, "j").id])[0][2:4] == (52, 52 * 60_000)
        change(store, "rebuild")
    assert store.ingest(old).added == 0


def test_old_events_that_come_one_by_one_in_any_order_are_pruned_and_all_counted(store, store_url):
    today = (datetime.now(timezone.utc) - MONDAY).days
    with Store(store_url, retention_days=30) as pruning:
        load(pruning, *(run("j", today - age, ["a"], ["b"]) for age in (1, 50, 40, 90, 45, 60, 35)))
    assert len(rows(store, t.runs)) == 2
    with store.read() as db:
        assert usage.of_jobs(db, [find.job(db, "j").id])[0].runs == 7


def test_a_purged_event_does_not_live_on_as_the_dictionary_of_others(store):
    load(
        store, run("j", 0, ["secret"], run_facets={"note": {"text": "xyzzy"}}), *([each] for each in run("j", 1, ["a"]))
    )
    change(store, "purge", name="secret")
    load(store, *([each] for each in run("j", 2, ["a"])))
    samples = [bytes(cramjam.lz4.decompress_block(each)) for each in rows(store, t.dictionaries, "body")]
    assert list(map(json.loads, store.events())) == run("j", 1, ["a"]) + run("j", 2, ["a"])
    assert len(samples) == 2 and not any(b"xyzzy" in each for each in samples)


def test_a_start_that_is_unlike_its_complete_is_compressed_against_other_starts(store):
    noise = {"custom": {"text": random.Random(0).randbytes(2000).hex()}}
    for day in range(2):
        load(
            store,
            [
                event("START", "j", when(day), str(day), run_facets=noise),
                event("COMPLETE", "j", when(day, 1), str(day), ["a"]),
            ],
        )
    assert max(map(len, rows(store, t.events, "body"))) < 100


def test_a_run_that_never_ends_loses_its_old_heartbeats(store, store_url):
    today = (datetime.now(timezone.utc) - MONDAY).days
    beats = [event("RUNNING", "j", when(today - age), "run", ["a"], ["b"]) for age in (90, 80, 70, 1)]
    with Store(store_url, retention_days=30) as pruning:
        load(pruning, beats)
    before = rows(store, t.runs)
    change(store, "rebuild")
    assert (list(map(json.loads, store.events())), rows(store, t.runs)) == ([beats[0], beats[-1]], before)
