import pytest

from contrail import answers
from contrail.answers.questions.why import walk
from contrail.answers.questions.why.row_counts import is_sudden
from tests.support.columns import derived
from tests.support.events import ask, dag_run, dataset, event, load, run, run_id, schema, task, when

LAST = 6
FAILED_CHECK = {"dataQualityAssertions": {"assertions": [{"assertion": "unique", "success": False}]}}
ERROR = {"errorMessage": {"message": "connection refused\nand more", "programmingLanguage": "python"}}


def table(name, rows=1000, columns=("id", "amount"), **own):
    return dataset(name, schema=schema(*columns), own_facets={"outputStatistics": {"rowCount": rows}, **own})


def chain(store, last=LAST, **special):
    """A week of source -> load -> raw -> clean -> tidy -> report -> mart, with a job's last day changed or skipped."""
    events = []
    for day in range(last + 1):
        steps = [("load", "source", "raw"), ("clean", "raw", "tidy"), ("report", "tidy", "mart"), ("other", "raw", "x")]
        for position, (job, source, target) in enumerate(steps):
            usual = {"inputs": [source], "outputs": [table(target, 1000 + day)], "minute": 5 * position, "code": "1"}
            change = special.get(job, {}) if day == LAST else {}
            events += run(job, day, **usual | change) if change is not None else []
    load(store, events)


def causes(store, name="mart", **arguments):
    return [(each["kind"], each["name"]) for each in ask(store, "why", name=name, **arguments)["causes"]]


def test_a_healthy_chain_has_no_cause_whatever_fails_beside_it(store):
    chain(store, other={"end": "FAIL"})
    answer = ask(store, "why", name="mart")
    assert (answer["causes"], answer["earlier"], answer["examined"]) == ([], [], {"jobs": 3, "datasets": 4})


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


def test_the_task_that_starts_the_producer(store):
    parent = {"parent": {"run": {"runId": run_id("d.submit", 0, 0)}, "job": {"namespace": "etl", "name": "d.submit"}}}
    load(store, task("d", "submit", 0), run("spark", 0, [], ["mart"], run_facets=parent))
    assert causes(store) == []
    load(store, task("d", "submit", 1, end="FAIL"))
    assert causes(store) == [("failed_run", "d.submit")]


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


def test_the_most_upstream_change_comes_first(store):
    chain(
        store,
        load={"outputs": [table("raw", columns=("id", "total"))]},
        clean={"code": "2", "outputs": [table("tidy", 12)]},
        report={"outputs": [table("mart", 0)]},
    )
    assert [each["evidence"] for each in ask(store, "why", name="mart")["causes"]] == [
        "The schema of raw changed at 2026-05-17 00:01:00 UTC: amount was removed, total was added.",
        "The code of clean changed before its run at 2026-05-17 00:05:00 UTC.",
        "The row count of tidy fell to 12 at 2026-05-17 00:06:00 UTC. It was usually 1,002.",
        "The row count of mart fell to 0 at 2026-05-17 00:11:00 UTC. It was usually 1,002.",
    ]


def test_what_a_run_failed_on_comes_before_its_failure(store):
    chain(store, load={"outputs": [table("raw", columns=["id"])]}, clean={"end": "FAIL", "outputs": []}, report=None)
    assert causes(store) == [("schema_change", "raw"), ("failed_run", "clean")]


def test_a_change_after_the_version_is_not_its_cause(store):
    chain(store, load={"outputs": [table("raw", 3, ["id"])]}, clean=None, report=None)
    assert causes(store) == []


def test_older_changes_and_older_versions(store):
    chain(store, last=LAST + 3, load={"code": "2"})
    answer = ask(store, "why", name="mart")
    assert answer["causes"] == [] and [each["name"] for each in answer["earlier"]] == ["load"]
    assert causes(store, at=when(LAST, 30)) == causes(store, since=when(LAST - 1, 30)) == [("code_change", "load")]


def test_a_rerun_by_hand_hides_nothing(store):
    chain(store, load={"outputs": [table("raw", 5)]})
    load(store, run("report", LAST, ["tidy"], [table("mart")], minute=90, code="1"))
    assert causes(store) == [("row_count_change", "raw")]


def test_changed_sql_is_shown_and_a_new_literal_is_no_change(store):
    for day, test in enumerate(["> 1", "> 2", "is null"]):
        load(store, run("build", day, ["raw"], ["mart"], sql=f"insert into mart\nselect * from raw\nwhere a {test}"))
    assert causes(store, at=when(1, 5)) == []
    assert ask(store, "why", name="mart")["causes"][0]["details"]["diff"].endswith("-where a > 2\n+where a is null")


def test_a_source_is_known_by_what_its_reader_saw(store):
    for day, (rows, kind) in enumerate([(500, "int"), (510, "int"), (20, "text")]):
        source = dataset("source", schema=schema(id=kind), own_facets={"inputStatistics": {"rowCount": rows}})
        load(store, run("load", day, [source], ["mart"]))
    assert causes(store) == [("schema_change", "source"), ("row_count_change", "source")]


@pytest.mark.parametrize(("day", "expected"), [(LAST, [("failed_assertion", "raw")]), (LAST - 1, [])])
def test_a_failed_assertion_counts_for_its_own_version(store, day, expected):
    chain(store)
    failed = {"assertions": [{"assertion": "not_null", "column": "id", "success": False}]}
    load(store, run("check", day, [dataset("raw", own_facets={"dataQualityAssertions": failed})], minute=2))
    assert causes(store) == expected


def evidence(store):
    return [each["evidence"] for each in ask(store, "why", name="mart")["causes"]]


def test_a_job_that_was_renamed_is_not_missing(store):
    for day in range(LAST + 1):
        load(store, run("old" if day < 4 else "new", day, [], ["raw"]), run("report", day, ["raw"], ["mart"], minute=9))
    assert causes(store) == causes(store, "raw") == []


def test_a_new_producer_is_compared_with_the_one_before(store):
    chain(store)
    load(store, run("by_hand", LAST, [], [table("raw", 3, ["id"])], minute=2))
    assert causes(store, "raw") == [("code_change", "by_hand"), ("schema_change", "raw"), ("row_count_change", "raw")]
    assert evidence(store) == [
        "by_hand wrote raw for the first time at 2026-05-17 00:03:00 UTC. Until then load did.",
        "The schema of raw changed at 2026-05-17 00:03:00 UTC: amount was removed.",
        "The row count of raw fell to 3 at 2026-05-17 00:03:00 UTC. It was usually 1,003.",
    ]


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


def test_another_source_with_the_same_code(store):
    chain(store, clean={"inputs": ["raw_old"]})
    assert evidence(store) == [
        "In its run at 2026-05-17 00:05:00 UTC, clean began to read raw_old and no longer read raw."
    ]


def test_sources_that_always_differ_are_no_change(store):
    load(store, *(run("load", day, [f"upload_{'abcde'[day]}"], ["mart"]) for day in range(5)))
    assert causes(store) == []


@pytest.mark.parametrize(("coverage", "expected"), [("full", [("missing_run", "load")]), ("partial", [])])
def test_a_run_that_succeeded_and_wrote_nothing(store, coverage, expected):
    chain(store, load={"outputs": [], "coverage": coverage})
    assert causes(store) == expected


def test_an_output_that_only_some_runs_have_is_not_missing(store):
    load(store, *(run("load", day, [], ["other", "mart"][: 2 - day % 2]) for day in range(8)))
    assert causes(store) == []


def test_a_source_that_was_dropped(store):
    dropped = dataset("raw", lifecycleStateChange={"lifecycleStateChange": "DROP"})
    chain(store, clean={"end": "FAIL", "outputs": []}, report=None)
    load(store, run("tidy_up", LAST, [], [dropped], minute=2))
    assert causes(store) == [("schema_change", "raw"), ("failed_run", "clean")]
    assert evidence(store)[0] == "raw was dropped by tidy_up at 2026-05-17 00:03:00 UTC."


@pytest.mark.parametrize("dropper", ["report", "tidy_up"])
def test_a_staging_table_that_is_dropped_after_use(store, dropper):
    dropped = dataset("stage", lifecycleStateChange={"lifecycleStateChange": "DROP"})
    for day in range(4):
        load(
            store,
            run("load", day, [], ["stage"]),
            run("tidy_up", day, [], [dropped], minute=9) * (dropper == "tidy_up"),
        )
        load(store, run("report", day, ["stage"], ["mart", *[dropped] * (dropper == "report")], minute=5))
    assert causes(store) == []


@pytest.mark.parametrize(("facet", "found"), [("dataQualityMetrics", True), ("inputStatistics", False)])
def test_what_only_a_check_measures(store, facet, found):
    for day, rows in enumerate([500, 510, 505.0, 2.0]):
        load(store, run("load", day, [], ["raw"]), run("report", day, ["raw"], ["mart"], minute=5))
        seen = dataset("raw", schema=schema(id="text" if day == 3 else "int"), own_facets={facet: {"rowCount": rows}})
        load(store, run("check", day, [seen], minute=2))
    assert causes(store) == [("schema_change", "raw"), ("row_count_change", "raw")] * found


def test_a_diamond_ranks_by_the_longest_way(store):
    for day in (0, 1):
        load(
            store,
            run("top", day, [], ["a"], code=f"{day}"),
            run("long", day, ["a"], ["b"], minute=2, code=f"{day}"),
            run("longer", day, ["b"], ["c"], minute=4),
            run("meet", day, ["a", "c"], ["mart"], minute=6),
        )
    assert causes(store) == [("code_change", "top"), ("code_change", "long")]


def test_cycles_and_self_loops(store):
    for day in range(5):
        load(
            store,
            run("there", day, ["mart", "copy"], ["copy"], end="FAIL" if day == 4 else "COMPLETE"),
            run("back", day, ["copy", "mart"], ["mart"], minute=5),
        )
    assert causes(store) == [("failed_run", "there")]


def test_an_input_of_another_output_is_unrelated(store):
    outputs = [derived("mart", x="a:x"), derived("other", y="b:y")]
    load(store, run("b", 0, [], ["b"]), run("b", 1, end="FAIL"), run("both", 1, ["a", "b"], outputs, minute=5))
    assert (causes(store), causes(store, "other")) == ([], [("failed_run", "b")])


def test_map_indexes_count_together(store):
    for day in range(4):
        for index, rows in enumerate([10, 990] if day % 2 else [990, 10]):
            load(store, task("d", "load", day, [], [table("mart", rows)], map_index=index, minute=index))
    assert causes(store) == []
    load(store, task("d", "load", 4, [], [table("mart", 990)], map_index=0, minute=1))
    load(store, task("d", "load", 4, map_index=1, end="FAIL"))
    assert "in 1 of its 2 map indexes" in ask(store, "why", name="mart")["causes"][0]["evidence"]


def test_a_failed_sensor_explains_a_task_that_did_not_run(store):
    tasks = {"wait": {"downstream_task_ids": ["load"]}, "load": {}, "aside": {}}
    for day in range(4):
        end = "FAIL" if day == 3 else "COMPLETE"
        load(store, run("d", day, minute=-1, job_facets={"airflow": {"tasks": tasks}}))
        load(store, task("d", "wait", day, end=end), task("d", "aside", day, end=end))
        load(store, task("d", "load", day, [], ["mart"], minute=5) * (day < 3))
    assert causes(store)[0] == ("failed_run", "d.wait") and ("failed_run", "d.aside") not in causes(store)


def test_the_task_whose_asset_triggers_the_dag(store):
    trigger = {"jobDependencies": {"upstream": [{"job": {"namespace": "etl", "name": "up.signal"}}]}}
    load(
        store,
        task("up", "signal", 0, minute=-9),
        dag_run("down", 0, ["build"]),
        [event("START", "down", when(0, -1), run_id("down", 0, -1), run_facets=trigger)],
        task("down", "build", 0, [], ["mart"]),
        task("up", "signal", 1, end="FAIL"),
    )
    assert causes(store) == [("failed_run", "up.signal")]
    assert "signal" not in str(answers.ask(store, "why", {"name": "mart"}, dags={"down"}))


def test_a_dataset_that_was_never_written(store):
    load(
        store, run("load", 0, ["source"], ["raw"], end="FAIL"), run("build", 0, ["raw"], ["mart"], minute=5, end="FAIL")
    )
    assert causes(store) == [("failed_run", "load"), ("failed_run", "build")]
    assert causes(store, "source") == []


@pytest.mark.parametrize(
    ("earlier", "rows", "expected"),
    [
        ([1000, 1010, 990], 600, True),
        ([1000, 1010, 990], 2000, True),
        ([1000, 1010, 990], 1100, False),
        ([100, 200, 300, 400, 500], 600, False),
        ([1000, 1000, 1000, 1000, 1000, 200, 210], 205, False),
        ([1000, 1000, 1000, 1000, 5], 1000, False),
        ([3, 4, 3], 6, False),
        ([3, 4, 3], 0, True),
        ([0, 4, 0], 0, False),
    ],
)
def test_what_counts_as_sudden(earlier, rows, expected):
    assert is_sudden(rows, earlier) is expected


def test_a_walk_that_is_cut_short_keeps_the_causes_that_it_found(store, monkeypatch):
    monkeypatch.setattr(walk, "MOST_VISITS", 1)
    load(store, run("load", 0, [], ["raw"], end="FAIL"), run("build", 0, ["raw"], ["mart"], minute=5))
    load(store, run("build", 1, ["raw"], ["mart"], end="FAIL"))
    assert causes(store) == [("failed_run", "load"), ("failed_run", "build")]
    assert ask(store, "why", name="mart")["truncated"]


def test_a_failed_check_in_one_map_index_stands_until_that_index_passes(store):
    load(store, run("build", 0, [], ["mart"]))
    load(store, task("d", "check", 0, [dataset("mart", own_facets=FAILED_CHECK)], map_index=0, minute=5, end="FAIL"))
    load(store, task("d", "check", 0, ["mart"], map_index=1, minute=7))
    assert causes(store) == [("failed_assertion", "mart")]
    load(store, task("d", "check", 0, ["mart"], map_index=0, minute=9, try_number=2))
    assert causes(store) == []


def test_a_check_is_found_among_many_runs_that_end_at_one_instant(store):
    inputs = [*(f"other_{n}" for n in range(60)), dataset("mart", own_facets=FAILED_CHECK)]
    load(store, run("build", 0, [], ["mart"]))
    load(store, *([event("COMPLETE", "check", when(0, 5), f"{n:02}", [each])] for n, each in enumerate(inputs)))
    assert causes(store) == [("failed_assertion", "mart")]


@pytest.mark.parametrize(
    ("last", "kind"),
    [
        (table("own_59", columns=["id"]), "schema_change"),
        (table("own_59", **FAILED_CHECK), "failed_assertion"),
        (dataset("own_59", lifecycleStateChange={"lifecycleStateChange": "DROP"}), "schema_change"),
    ],
)
def test_a_dataset_is_judged_by_the_map_index_that_wrote_it(store, last, kind):
    for day in (0, 1):
        outputs = [*(table(f"own_{n}") for n in range(59)), last if day else table("own_59")]
        load(store, [e for n, out in enumerate(outputs) for e in task("d", "t", day, [], [out], map_index=n, minute=n)])
    answer, writer = ask(store, "why", name="own_59"), run_id("d.t", 1, 59)
    assert [(each["kind"], each["run_id"]) for each in answer["causes"]] == [(kind, writer)]
    assert (answer["version"]["run_id"], causes(store, "own_0")) == (writer, [])


def mapped(store, day, *indexes):
    """One DAG run of a mapped task, with the arguments of each index."""
    load(store, *(task("d", "t", day, map_index=n, minute=n, **each) for n, each in enumerate(indexes)))


def blamed(store, name):
    return [(each["kind"], each["run_id"]) for each in ask(store, "why", name=name)["causes"]]


@pytest.mark.parametrize("first", ["other", "mart"])
def test_a_row_count_links_to_the_map_index_where_it_changed(store, first):
    for day, rows in enumerate([1000, 1000, 1000, 300]):
        mapped(store, day, *({"outputs": [each]} for each in (table(first, 10), table("mart", rows), table(first, 20))))
    assert blamed(store, "mart") == [("row_count_change", run_id("d.t", 3, 1))]


@pytest.mark.parametrize("first", ["other", "mart"])
def test_changed_code_is_that_of_the_map_index_where_it_changed(store, first):
    for day, column in enumerate("ab"):
        steady = {"outputs": [first], "sql": "select x from y"}
        mapped(store, day, steady, {"outputs": ["mart"], "sql": f"select {column} from z"}, {"outputs": ["aside"]})
    (cause,) = ask(store, "why", name="mart")["causes"]
    assert cause["run_id"] == run_id("d.t", 1, 1)
    assert cause["details"]["diff"].endswith("\n-select a from z\n+select b from z")
    assert blamed(store, "aside") == []


def test_another_source_links_to_the_map_index_that_read_it(store):
    for day, source in enumerate("aaab"):
        mapped(store, day, {"inputs": ["x"], "outputs": ["other"]}, {"inputs": [source], "outputs": ["mart"]})
    assert (blamed(store, "mart"), blamed(store, "other")) == ([("code_change", run_id("d.t", 3, 1))], [])


@pytest.mark.parametrize(
    ("last", "kind"), [({"end": None}, "late_run"), ({"outputs": [], "coverage": "full"}, "missing_run")]
)
def test_a_late_or_missing_output_links_to_its_map_index(store, last, kind):
    for day in range(4):
        mapped(store, day, {"outputs": ["other"]}, {"outputs": ["mart"]} | (last if day == 3 else {}))
    load(store, run("clock", 3, minute=120))
    assert blamed(store, "mart") == [(kind, run_id("d.t", 3, 1))]


@pytest.mark.parametrize(
    ("days", "expected"),
    [
        # A word is a DAG run, and a letter the output of an index. A capital failed, and so did `!`, without one.
        ("aB", {"a": None, "b": 1}),
        ("ab aB", {"a": None, "b": 1}),
        ("ab a!", {"a": None, "b": 1}),
        ("ab a! a!", {"a": None, "b": 1}),
        ("ab b!", {"a": 1, "b": None}),
        ("abc a!!", {"a": None, "b": 1, "c": 2}),
        ("ab!", {"a": None, "b": None}),
        ("aab a!b", {"a": 1, "b": None}),
        ("aa aa!", {"a": 2}),
        ("aA", {"a": 1}),
        ("a!", {"a": 1}),
    ],
)
def test_a_failed_map_index_counts_for_what_it_would_have_written(store, days, expected):
    for day, word in enumerate(days.split()):
        ends = ("COMPLETE" if letter.islower() else "FAIL" for letter in word)
        outputs = ([f"out_{letter.lower()}"] * letter.isalpha() for letter in word)
        mapped(store, day, *({"outputs": each, "end": end} for each, end in zip(outputs, ends, strict=True)))
    assert {name: blamed(store, f"out_{name}") for name in expected} == {
        name: [] if index is None else [("failed_run", run_id("d.t", day, index))] for name, index in expected.items()
    }


def test_a_failed_check_stands_until_its_retry_has_ended(store):
    load(store, run("build", 0, [], ["mart"]))
    load(store, task("d", "check", 0, [dataset("mart", own_facets=FAILED_CHECK)], map_index=0, minute=5, end="FAIL"))
    load(store, task("d", "check", 0, ["mart"], map_index=1, minute=7))
    start, end = task("d", "check", 0, ["mart"], map_index=0, minute=20, try_number=2)
    load(store, [start])
    assert causes(store) == [("failed_assertion", "mart")]
    load(store, [end])
    assert [causes(store, at=when(0, at)) for at in (10, 20.5, 30)] == [[("failed_assertion", "mart")]] * 2 + [[]]
