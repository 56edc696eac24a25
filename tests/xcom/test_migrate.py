import gzip
import json

import pytest

from contrail.xcom.migrate import Migration
from contrail.xcom.reference import describe_stored
from tests.xcom import models
from tests.xcom.support import FakeAirflow, FakeTable, assert_same, files_in, make_xcoms, push, write_stock

LONG = list(range(100))
VALUES = [LONG, "short", {"old": (1,) * 200}, ["stock"] * 50, {"followed": LONG}, "https://example.com/" + "x" * 200]


@pytest.fixture
def table(tmp_path):
    table = FakeTable()
    table.add(VALUES[0])
    table.add(VALUES[1])
    table.add(push(make_xcoms(tmp_path / "old"), VALUES[2]))
    table.add(write_stock(tmp_path / "old", gzip.compress(json.dumps(VALUES[3]).encode()), suffix=".gz"))
    table.add(VALUES[4], key="skipmixin_key")
    table.add(VALUES[5], key="bigquery_job_link")
    return table


@pytest.fixture
def xcoms(tmp_path):
    return make_xcoms(tmp_path / "new", earlier=[tmp_path / "old"], threshold=100)


def test_values_move_out_of_the_database_and_to_the_new_path(xcoms, table, tmp_path):
    assert Migration(xcoms, table).run(dry_run=True).counts == {"moved": 3, "unchanged": 3}
    assert not (tmp_path / "new").exists()
    assert Migration(xcoms, table).run().counts == {"moved": 3, "unchanged": 3, "left_behind": 1}
    assert [bool(describe_stored(stored)) for stored in table.stored()] == [True, False, True, True, False, False]
    assert_same(make_xcoms(tmp_path / "new").pull_many(table.stored()), VALUES)
    assert [file.suffix for file in files_in(tmp_path / "old")] == [".gz"]
    assert Migration(xcoms, table).run().counts == {"unchanged": 6}


@pytest.mark.parametrize("after_commit", [False, True])
@pytest.mark.parametrize("at_row", [0, 2, 3])
def test_interruption_loses_nothing_and_a_second_run_finishes(
    xcoms, table, tmp_path, monkeypatch, at_row, after_commit
):
    def replace(row, stored):
        if row.handle != at_row or after_commit:
            FakeTable.replace(table, row, stored)
        if row.handle == at_row:
            raise KeyboardInterrupt
        return True

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(table, "replace", replace)
        Migration(xcoms, table, adopt=True).run()
    assert_same(xcoms.pull_many(table.stored()), VALUES)
    Migration(xcoms, table, adopt=True).run()
    assert_same(make_xcoms(tmp_path / "new").pull_many(table.stored()), VALUES)


def test_rows_of_running_tasks_and_rows_that_changed_meanwhile_are_left(xcoms, table, tmp_path, monkeypatch):
    before = table.stored()
    monkeypatch.setattr(table, "replace", lambda row, stored: False)
    assert Migration(xcoms, table, adopt=True).run().counts["running"] == 3
    monkeypatch.undo()
    table.active.add(("dag", "run"))
    assert Migration(xcoms, table, adopt=True).run().counts["running"] == 3
    assert (table.stored(), len(files_in(tmp_path / "old")), files_in(tmp_path / "new")) == (before, 2, [])


def test_copy_of_a_database_leaves_the_originals_objects(xcoms, table, tmp_path):
    table.owner = "0123456789ab-000000"
    assert Migration(xcoms, table, adopt=True).run().counts["left_behind"] == 2
    assert len(files_in(tmp_path / "old")) == 2


def test_unreadable_value_is_reported_and_the_rest_move(xcoms, table, tmp_path):
    next((tmp_path / "old").rglob("*.xcom")).write_bytes(b"")
    report = Migration(xcoms, table).run()
    assert report.counts["moved"] == 2
    assert [(xcom, "truncated" in problem) for xcom, problem in report.failures] == [
        ("dag run task return_value", True)
    ]


def test_values_move_without_their_classes_being_loaded(tmp_path):
    table = FakeTable()
    table.add(push(make_xcoms(), models.Box(1)))
    assert Migration(make_xcoms(tmp_path, FakeAirflow(allowed="")), table).run().counts == {"moved": 1}
    assert make_xcoms(tmp_path).pull(table.stored()[0]) == models.Box(1)


def old_key(dag_id, key_id):
    return "old", b"o" * 32


def both_keys(dag_id, key_id):
    return old_key(dag_id, key_id) if key_id == "old" else ("new", b"n" * 32)


def test_values_are_encrypted_anew_with_the_current_key(tmp_path):
    table = FakeTable()
    table.add(push(make_xcoms(tmp_path, key_function=f"{__name__}.old_key"), LONG))
    table.add("plain")
    xcoms = make_xcoms(tmp_path, key_function=f"{__name__}.both_keys", threshold=100)
    Migration(xcoms, table).run()
    assert [stored["__data__"]["key_id"] for stored in table.stored()] == ["new", "new"]
    assert (xcoms.pull_many(table.stored()), len(files_in(tmp_path))) == ([LONG, "plain"], 1)


def test_way_back_refuses_to_change_a_value_unless_allowed(tmp_path):
    xcoms, table = make_xcoms(tmp_path), FakeTable()
    for value in (LONG, {1: "a"}, b"bytes"):
        table.add(push(xcoms, value))
    report = Migration(xcoms, table, to_stock=True).run()
    assert [problem.partition(" this ")[0] for _, problem in report.failures] == [
        "the stock backend would change",
        "the stock backend cannot store",
    ]
    assert xcoms.pull_many(table.stored()) == [LONG, {1: "a"}, b"bytes"]
    Migration(xcoms, table, to_stock=True, allow_lossy=True).run()
    assert xcoms.pull_many(table.stored()) == [LONG, {"1": "a"}, b"bytes"]
    assert sorted(file.suffix for file in files_in(tmp_path)) == ["", "", ".xcom"]
