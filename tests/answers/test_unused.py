import pytest

from contrail import answers
from contrail.support.errors import ContrailError
from tests.support.events import ask, change, dataset, load, run, task


def names(store, kind="datasets", **arguments):
    return sorted(each["name"] for each in ask(store, "unused", **arguments)[kind])


def test_unread_and_single_reader_data(store):
    load(
        store,
        task("load", "a", 40, ["source"], ["shared", "single", "forgotten", "never"]),
        task("old", "a", 5, ["forgotten"]),
        task("one", "a", 40, ["shared", "single"]),
        task("one", "b", 40, ["single"]),
        task("two", "a", 40, ["shared"]),
    )
    answer = ask(store, "unused")
    assert {each["name"]: each["last_read"] for each in answer["datasets"]} == {
        "forgotten": "2026-05-16T00:01:00Z",
        "never": None,
    }
    assert [(each["name"], each["reader"]) for each in answer["single_reader"]] == [("single", "one")]
    assert (answer["jobs"], answer["history_days"]) == ([], 35)
    assert names(store, days=36) == ["never"]
    assert "short of the 60 asked for" in ask(store, "unused", days=60)["notes"][0]


def test_jobs_that_feed_nothing_else_through_a_diamond(store):
    for day in (0, 40, 41):
        load(
            store,
            run("source", day, [], ["raw"]),
            run("stage", day, ["raw"], ["staged"]),
            run("left", day, ["staged"], ["a"]),
            run("right", day, ["staged"], ["b"]),
            run("meet", day, ["a", "b"], ["end"]),
            run("mail", day, ["raw"]),
        )
    answer = ask(store, "unused")
    assert (names(store, "jobs"), names(store, "upstream_jobs")) == (["meet"], ["left", "right", "stage"])
    assert {(job["runs"], job["run_seconds"]) for job in answer["jobs"]} == {(2, 120)}
    assert names(store) == ["end"]


def test_a_self_loop_is_no_use_and_a_cycle_ends(store):
    load(store, run("merge", 0, ["own"], ["own"]), run("there", 0, ["a"], ["b"]), run("back", 0, ["b"], ["a"]))
    assert (names(store), names(store, "jobs")) == (["own"], ["merge"])


def test_a_self_loop_through_another_name_is_no_use(store):
    table = dataset("t", symlinks={"identifiers": [{"namespace": "s3://lake", "name": "t"}]})
    load(store, run("compact", 0, [dataset("t", "s3://lake")], [table]))
    assert (names(store), names(store, "jobs")) == (["t"], ["compact"])


def test_a_job_that_checks_or_exports_what_it_updates_uses_it(store):
    load(store, run("merge", 0, ["own"], ["own", "export"]), run("mail", 0, ["export"]))
    assert (names(store), names(store, "jobs")) == ([], [])


def test_a_declared_consumer_reads_until_it_is_withdrawn(store):
    load(store, run("build", 0, [], ["mart"]))
    change(store, "apply", text="consumers: [{name: Board, reads: mart}]")
    assert names(store) == names(store, "single_reader") == []
    change(store, "apply", text="version: 1")
    assert names(store) == ["mart"]


def test_only_a_large_xcom_is_waste(store):
    large = dataset("d.big.return_value", "xcom://etl", own_facets={"contrail_xcom": {"size": 5_000_000}})
    load(
        store,
        task("d", "big", 0, [], [large]),
        task("d", "small", 0, [], [dataset("d.small.return_value", "xcom://etl")]),
        task("d", "both", 0, [], ["table", dataset("d.both.return_value", "xcom://etl")]),
    )
    assert [(each["name"], each["size"]) for each in ask(store, "unused")["datasets"]] == [
        ("d.big.return_value", 5_000_000),
        ("table", None),
    ]
    assert names(store, "jobs") == ["d.big", "d.both"]


def test_dropped_or_never_written_data_is_left_out(store):
    dropped = dataset("gone", lifecycleStateChange={"lifecycleStateChange": "DROP"})
    load(store, run("make", 0, [], ["gone"]), run("drop", 1, [], [dropped]), run("try", 1, [], ["x"], end="FAIL"))
    assert names(store) == []


def test_a_partly_seen_job_may_feed_more(store):
    load(store, run("stage", 0, [], ["staged"]), run("shell", 0, ["staged"], ["out"], coverage="partial"))
    answer = ask(store, "unused")
    assert [(job["name"], job["certainty"]) for job in answer["jobs"]] == [("shell", "possible")]
    assert answer["upstream_jobs"] == []
    assert [(gap["task"], gap["reason"]) for gap in answer["gaps"]] == [("shell", "a test")]


def test_another_dags_read_counts_but_is_not_named(store):
    load(store, task("mine", "a", 0, [], ["shared", "own"]), task("theirs", "b", 0, ["shared"], ["secret"]))
    answer = answers.ask(store, "unused", {}, dags={"mine"})
    assert [each["name"] for each in answer["datasets"]] == ["own"]
    assert "theirs" not in str(answer) and "secret" not in str(answer)


def test_an_empty_store_and_a_bad_period(store):
    assert names(store) == []
    with pytest.raises(ContrailError, match="days"):
        ask(store, "unused", days=0)


def test_a_job_whose_staging_table_is_dropped_feeds_only_the_idle_one(store):
    dropped = dataset("staged", lifecycleStateChange={"lifecycleStateChange": "DROP"})
    load(store, run("stage", 0, ["source"], ["staged"]), run("build", 0, ["staged"], ["end"], minute=5))
    load(store, run("tidy", 0, [], [dropped], minute=10))
    assert (names(store, "jobs"), names(store, "upstream_jobs")) == (["build"], ["stage", "tidy"])
