import pytest

from tests.support.events import ask, load, run, run_id, task
from tests.support.why import ERROR, LAST, causes, chain, table


def test_a_failure_that_names_no_dataset(store):
    chain(store, load={"end": "FAIL", "inputs": [], "outputs": [], "run_facets": ERROR})
    (cause,) = ask(store, "why", name="mart")["causes"]
    assert (cause["kind"], cause["name"], cause["run_id"]) == ("failed_run", "load", run_id("load", LAST, 0))
    assert cause["evidence"] == (
        "load failed at 2026-05-17 00:01:00 UTC. The last version before that is from 2026-05-16 00:01:00 UTC. "
        "The error: connection refused"
    )
    assert [step["name"] for step in cause["path"]] == ["load", "raw", "clean", "tidy", "report", "mart"]


def test_a_later_failure_that_kept_the_rest_from_running(store):
    chain(store, load={"end": "FAIL"}, clean=None, report=None)
    assert causes(store) == [("failed_run", "load")]


def test_a_failure_that_was_mended_in_time_is_no_cause(store):
    chain(store)
    load(store, run("load", LAST, minute=-5, end="FAIL"))
    assert causes(store) == []


def test_a_failure_that_was_mended_too_late(store):
    chain(store, load={"end": "FAIL"})
    load(store, run("load", LAST, ["source"], [table("raw")], minute=60, code="1"))
    (cause,) = ask(store, "why", name="mart")["causes"]
    assert cause["kind"] == "failed_run" and "only after clean had run" in cause["evidence"]


def test_a_retry_that_came_after_the_reader(store):
    for day in (0, 1):
        load(store, task("up", "load", day, [], ["raw"], end="FAIL" if day else "COMPLETE"))
        load(store, task("down", "build", day, ["raw"], ["mart"], minute=5))
    load(store, task("up", "load", 1, [], ["raw"], minute=10, try_number=2))
    assert causes(store) == [("failed_run", "up.load")]


def test_a_missing_run(store):
    chain(store, load=None)
    assert causes(store) == [("missing_run", "load")]


def test_a_run_that_came_after_its_reader(store):
    chain(store, load={"minute": 180})
    assert causes(store) == [("late_run", "load")]


def test_a_run_that_never_ended(store):
    chain(store, load={"end": None}, clean=None, report=None, other={"minute": 120})
    assert causes(store) == [("late_run", "load")]


def test_a_dataset_that_is_overdue_itself(store):
    chain(store, report=None, other={"minute": 600})
    assert causes(store) == [("missing_run", "report")]


def test_weekends_and_slower_producers_are_not_missing(store):
    for day in range(21):
        load(store, run("report", day, ["weekday", "weekly"], ["mart"], minute=30))
        load(
            store,
            run("weekday", day, [], ["weekday"]) * (day % 7 < 5),
            run("weekly", day, [], ["weekly"]) * (day % 7 == 0),
        )
    assert causes(store) == []


def test_what_a_run_failed_on_comes_before_its_failure(store):
    chain(store, load={"outputs": [table("raw", columns=["id"])]}, clean={"end": "FAIL", "outputs": []}, report=None)
    assert causes(store) == [("schema_change", "raw"), ("failed_run", "clean")]


def test_a_job_that_was_renamed_is_not_missing(store):
    for day in range(LAST + 1):
        load(store, run("old" if day < 4 else "new", day, [], ["raw"]), run("report", day, ["raw"], ["mart"], minute=9))
    assert causes(store) == causes(store, "raw") == []


@pytest.mark.parametrize("end", ["FAIL", "COMPLETE"])
def test_an_old_backfill_and_its_sources_are_unrelated(store, end):
    chain(store)
    load(
        store,
        run("backfill", 2, ["archive"], ["raw"], minute=99, end=end),
        run("zip", LAST, [], ["archive"], end="FAIL"),
    )
    assert causes(store) == []


def test_one_of_two_steady_producers_that_stopped(store):
    for day in range(LAST + 1):
        load(store, run("eu", day, [], [table("raw", 50)]) * (day < 4), run("us", day, [], [table("raw")], minute=2))
        load(store, run("report", day, ["raw"], ["mart"], minute=9))
    assert causes(store) == [("missing_run", "eu")]


def test_one_of_two_producers_that_broke_and_never_ran_again(store):
    for day in range(4):
        load(store, run("eu", day, [], ["raw"], end="FAIL" if day else "COMPLETE") * (day < 2))
        load(store, run("us", day, [], ["raw"], minute=-5), run("report", day, ["raw"], ["mart"], minute=9))
    assert causes(store) == [("failed_run", "eu")]


@pytest.mark.parametrize(("coverage", "expected"), [("full", [("missing_run", "load")]), ("partial", [])])
def test_a_run_that_succeeded_and_wrote_nothing(store, coverage, expected):
    chain(store, load={"outputs": [], "coverage": coverage})
    assert causes(store) == expected


def test_an_output_that_only_some_runs_have_is_not_missing(store):
    load(store, *(run("load", day, [], ["other", "mart"][: 2 - day % 2]) for day in range(8)))
    assert causes(store) == []
