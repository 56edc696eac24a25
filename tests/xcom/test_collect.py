import os
import time
import uuid
from datetime import datetime, timedelta, timezone

import pytest

from contrail.xcom.collect import Verdict, collect
from contrail.xcom.errors import XComError
from contrail.xcom.locations import Origin
from contrail.xcom.ownership import UNMARKED, marks_in, write_claim
from tests.xcom.support import OWNER, FakeAirflow, FakeTable, file_of, files_in, make_xcoms, push, write_stock

STRANGER = "ffffffffffff-abcdef"
COPY = OWNER.replace("abcdef", "000000")  # the same database id, behind another URL


@pytest.fixture
def table():
    return FakeTable()


def age_files(folder, days=2):
    for file in files_in(folder):
        os.utime(file, (time.time() - days * 86400,) * 2)


def counts(xcoms, table, **options):
    (report,) = collect(xcoms, table, **{"delete": True, **options})
    return {verdict: len(entries) for verdict, entries in report.entries.items()}


def assert_refused(xcoms, table, folder, reason):
    before = files_in(folder)
    (report,) = collect(xcoms, table, delete=True, adopt=True, min_age=timedelta())
    assert reason in report.objection
    assert (report.garbage, files_in(folder)) == ([], before)


def test_only_reports_unless_told_to_delete(xcoms, table, tmp_path):
    live, orphan = table.add(push(xcoms, 1)), push(xcoms, 2)
    age_files(tmp_path)
    (report,) = collect(xcoms, table)
    assert [tmp_path / entry.name for entry in report.garbage] == [file_of(orphan)]
    assert len(files_in(tmp_path)) == 2
    assert counts(xcoms, table) == {Verdict.LIVE: 1, Verdict.ORPHANED: 1}
    assert files_in(tmp_path / "dag") == [file_of(live)]


def test_spares_recent_objects_running_tasks_other_files_and_other_base_paths(xcoms, table, tmp_path):
    running = Origin("dag", "still running/", "task")
    table.active.add(running[:2])
    push(xcoms, 1, running)
    push(make_xcoms(tmp_path / "staging", FakeAirflow(mark=STRANGER)), 1)
    write_stock(tmp_path / "staging", b"1")
    write_stock(tmp_path, b"a,b", suffix=".csv")
    (tmp_path / "README").write_text("mine")
    age_files(tmp_path)
    push(xcoms, 2)
    expected = {Verdict.RUNNING: 1, Verdict.ELSEWHERE: 2, Verdict.NOT_XCOM: 2, Verdict.RECENT: 1}
    assert counts(xcoms, table, adopt=True) == counts(xcoms, table, adopt=True) == expected


def test_objects_without_an_owner_need_adopting(xcoms, table, tmp_path):
    live = table.add(write_stock(tmp_path, b"1"))
    write_stock(tmp_path, b"2", suffix=".json.gz")
    push(make_xcoms(tmp_path, FakeAirflow(mark=None)), 3)
    newer = tmp_path / "dag/run/task" / f"ti-{uuid.uuid4()}" / f"{uuid.uuid4()}.json"
    newer.parent.mkdir()
    newer.write_text("4")
    table.add(f"file://{newer}")
    age_files(tmp_path)
    assert counts(xcoms, table) == {Verdict.LIVE: 2, Verdict.UNOWNED: 2}
    assert counts(xcoms, table, adopt=True) == {Verdict.LIVE: 2, Verdict.ORPHANED: 2}
    assert (xcoms.pull(live), xcoms.pull(f"file://{newer}"), len(files_in(tmp_path / "dag"))) == (1, 4, 2)


def test_object_is_live_however_its_row_spells_the_path(table, tmp_path):
    (tmp_path / "real").mkdir()
    (tmp_path / "mount").symlink_to(tmp_path / "real")
    table.add(push(make_xcoms(tmp_path / "mount"), 1))
    table.add(f'"{write_stock(tmp_path / "mount", b"2")}"')
    assert counts(make_xcoms(tmp_path / "real"), table, adopt=True, min_age=timedelta()) == {Verdict.LIVE: 2}


@pytest.mark.parametrize("mark", [STRANGER, COPY])
def test_shared_path_is_left_alone(xcoms, table, tmp_path, mark):
    push(xcoms, "our orphan")
    push(make_xcoms(tmp_path, FakeAirflow(mark=mark)), "their live value")
    assert_refused(xcoms, table, tmp_path, mark)


def test_wrong_database_deletes_nothing(xcoms, tmp_path):
    write_stock(tmp_path, b"1")
    assert_refused(xcoms, FakeTable(owner=None), tmp_path, "nothing in this database refers to it")
    push(xcoms, 1)
    for owner in (None, STRANGER, COPY):
        assert_refused(xcoms, FakeTable(owner=owner), tmp_path, "wrong database")


def test_copy_of_the_database_deletes_nothing(xcoms, table, tmp_path):
    table.add(push(xcoms, "written after the copy was made"))
    age_files(tmp_path)
    stale = FakeTable(database="backup", last_activity=datetime.now(timezone.utc) - timedelta(days=3))
    assert_refused(xcoms, stale, tmp_path, "may be an old copy")
    assert counts(xcoms, table) == {Verdict.LIVE: 1}
    assert_refused(xcoms, FakeTable(database="backup"), tmp_path, "not the database that claimed it")


def test_claim_made_through_the_api_does_not_vouch_for_an_old_copy(xcoms, tmp_path):
    push(xcoms, "written after the copy was made")
    write_claim(xcoms.store(xcoms.config.path), FakeTable(database=None).identity())
    stale = FakeTable(last_activity=datetime.now(timezone.utc) - timedelta(days=3))
    assert_refused(xcoms, stale, tmp_path, "may be an old copy")


def test_one_claim_covers_what_teams_wrote_under_several_marks_or_none(xcoms, table, tmp_path):
    for mark in (STRANGER, "cccccccccccc-abcdef", None):
        team = make_xcoms(tmp_path, FakeAirflow(mark=mark))
        table.add(push(team, "live"))
        push(team, "orphan")
    write_stock(tmp_path, b"1")
    age_files(tmp_path)
    assert_refused(xcoms, table, tmp_path, "contrail xcom claim")
    store = xcoms.store(xcoms.config.path)
    write_claim(store, table.identity(), [*marks_in(store.entries()), UNMARKED])
    os.utime(file_of(push(team, "of another Airflow, later")), (time.time() + 5,) * 2)
    assert counts(xcoms, table, min_age=timedelta()) == {Verdict.LIVE: 3, Verdict.ORPHANED: 3, Verdict.UNOWNED: 2}


def test_claim_takes_over_from_a_deployment_only_while_that_stays_silent(xcoms, table, tmp_path):
    former = make_xcoms(tmp_path, FakeAirflow(mark=STRANGER))
    push(former, 1)
    age_files(tmp_path)
    store = xcoms.store(xcoms.config.path)
    write_claim(store, table.identity(), marks_in(store.entries()))
    assert counts(xcoms, table) == {Verdict.ORPHANED: 1}
    os.utime(file_of(push(former, 2)), (time.time() + 5,) * 2)
    assert_refused(xcoms, table, tmp_path, STRANGER)


def test_listing_that_fails_midway_deletes_nothing(xcoms, table, tmp_path, monkeypatch):
    def rows():
        yield table.content[0]
        raise XComError("the connection was lost")

    table.add(push(xcoms, 1))
    table.add(push(xcoms, 2))
    monkeypatch.setattr(table, "rows", rows)
    with pytest.raises(XComError, match="connection was lost"):
        collect(xcoms, table, delete=True, min_age=timedelta())
    assert len(files_in(tmp_path)) == 2


def test_row_in_an_unknown_format_stops_everything(xcoms, table, tmp_path):
    table.add(push(xcoms, 1) | {"__version__": 2})
    with pytest.raises(XComError, match="upgrade Contrail"):
        collect(xcoms, table, delete=True, min_age=timedelta())
    assert len(files_in(tmp_path)) == 1


def test_expiry_goes_by_dag_and_spares_active_runs(table, tmp_path):
    xcoms = make_xcoms(tmp_path, expiry=(("etl_audit", None), ("etl_*", timedelta(days=7))))
    ages = {
        ("etl_a", "old"): 8,
        ("etl_a", "new"): 6,
        ("etl_a", "active"): 8,
        ("etl_audit", "old"): 8,
        ("other", "old"): 8,
    }
    for run, days in ages.items():
        table.add(push(xcoms, 1, Origin(*run, "task")), Origin(*run, "task"), age=timedelta(days))
    table.active.add(("etl_a", "active"))
    assert counts(xcoms, table) == {Verdict.EXPIRED: 1, Verdict.LIVE: 3, Verdict.RUNNING: 1}
    assert [file_of(stored).exists() for stored in table.stored()] == [False, True, True, True, True]


def test_earlier_paths_are_collected_too(table, tmp_path):
    push(make_xcoms(tmp_path / "old"), 1)
    reports = collect(make_xcoms(tmp_path / "new", earlier=[tmp_path / "old"]), table, delete=True, min_age=timedelta())
    assert [(report.objection, report.deleted) for report in reports] == [(None, 0), (None, 1)]
