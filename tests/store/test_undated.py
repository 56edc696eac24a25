"""An event with a wrong time gives edges, and no run."""

import random

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from contrail.model import times
from contrail.model.times import parse_time
from contrail.store import Store
from contrail.store.database import tables as t
from contrail.store.derive import retention
from tests.support.events import ask, change, dataset, flows, load, rows, run, schema, when
from tests.support.fixtures.store import empty
from tests.support.histories import any_history, state

WRONG_DAYS = {"1970": -20_584, "tonight": 40.4, "2099": 26_700}
wrong_day = pytest.mark.parametrize("wrong", WRONG_DAYS.values(), ids=WRONG_DAYS)


@pytest.fixture(autouse=True)
def set_clock(monkeypatch):
    def to_day(day):
        monkeypatch.setattr(times.time, "time_ns", lambda: parse_time(when(day)) * 1000)

    to_day(40)
    return to_day


def daily(days=range(1, 40)):
    return [each for day in days for each in run("j", day, ["in"], [dataset("out", schema=schema("id"))], code="1")]


@wrong_day
def test_it_moves_neither_the_present_nor_the_start_of_history(store, wrong):
    load(store, daily(range(35, 40)))
    before = ask(store, "unused"), ask(store, "why", name="out")
    load(store, run("stray", wrong, [], ["other"]), run("j", wrong, ["in"], [dataset("out", schema=schema("x"))]))
    assert (ask(store, "unused"), ask(store, "why", name="out")) == before
    assert rows(store, t.columns, "name") == {"id"}
    assert (None, "stray", "other") in flows(store)


@wrong_day
def test_it_hides_neither_a_failure_nor_a_change_of_source(store, wrong):
    load(store, run("j", wrong, ["in"], ["out"], code="1"), daily())
    load(store, run("j", 39.5, ["new"], ["out"], code="2"), run("j", 39.6, ["new"], ["out"], code="2", end="FAIL"))
    assert flows(store) == {("new", "j", "out")}
    assert "failed_run" in [cause["kind"] for cause in ask(store, "why", name="out")["causes"]]


@wrong_day
def test_the_edges_of_code_that_has_no_dated_run_are_kept_and_retire_nothing(store, wrong):
    load(store, daily(), run("j", wrong, ["new"], ["out"], code="2"))
    assert flows(store) == {("in", "j", "out"), ("new", "j", "out")}


@pytest.mark.parametrize("wrong", [WRONG_DAYS["1970"], WRONG_DAYS["2099"]])
def test_its_read_counts_from_its_arrival_also_after_retention_and_a_rebuild(store, set_clock, wrong):
    load(store, daily(), run("report", wrong, ["out"]))
    assert ask(store, "unused")["datasets"] == []
    set_clock(80)
    load(store, daily(range(41, 80)))
    with store.write() as db:
        retention.prune(db, parse_time(when(75)))
    change(store, "rebuild")
    assert [each["name"] for each in ask(store, "unused")["datasets"]] == ["out"]
    assert flows(store) == {("in", "j", "out"), ("out", "report", None)}


@wrong_day
def test_one_wrong_event_does_not_stretch_its_run(store, wrong):
    start, end = run("j", 39, ["in"], ["out"])
    load(store, [start | {"eventTime": when(wrong)}, end])
    assert rows(store, t.runs, "first_at", "last_at") == {(parse_time(when(39, 1)),) * 2}


def test_a_purge_erases_it(store, set_clock):
    load(store, run("j", 41, ["in"], ["out"]))
    change(store, "purge", name="j")
    set_clock(42)
    load(store, daily([1]))
    assert rows(store, t.undated) == set()
    assert len(rows(store, t.runs)) == 1


@settings(max_examples=15, suppress_health_check=list(HealthCheck))
@given(seed=st.integers(0, 1 << 32))
def test_any_order_gives_one_store_and_once_their_time_has_come_nothing_tells_they_were_early(store, set_clock, seed):
    chance = random.Random(seed)
    events = any_history(chance)
    for each in chance.sample(events, 2):
        each["eventTime"] = when(WRONG_DAYS["2099"])
    expected = {}
    for day in (2.5, 9, 1.5):
        set_clock(day)
        empty(store)
        load(store, events)
        expected[day] = flows(store), rows(store, t.runs), rows(store, t.columns)
    whole = state(store)

    empty(store)
    load(store, *([each] for each in chance.sample(events, len(events))))
    assert state(store) == whole
    change(store, "rebuild")
    assert state(store) == whole
    for day in (2.5, 9):
        set_clock(day)
        load(store, events[:1])
        assert (flows(store), rows(store, t.runs), rows(store, t.columns)) == expected[day]
        redated = state(store)
        change(store, "rebuild")
        assert state(store) == redated


def test_an_export_gives_the_same_graph_later(store, set_clock, tmp_path):
    load(store, daily(), run("j", WRONG_DAYS["2099"], ["rare"], ["out"], code="1"))
    set_clock(50)
    load(store, run("j", 45, ["new"], ["out"], code="2"))
    with Store(f"sqlite:///{tmp_path}/other.db") as other:
        load(other, store.events())
        assert flows(other) == flows(store) == {("new", "j", "out")}
