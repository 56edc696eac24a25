import pytest

from tests.support.events import ask, dataset, load, run, schema, when
from tests.support.why import LAST, causes, chain, evidence, table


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


def test_an_edited_model_is_no_change_to_the_others_of_its_task(store):
    for day, code in enumerate("112"):
        codes = {"edited": code, "steady": "1"}
        outputs = [dataset(name, own_facets={"contrail_code": {"hash": each}}) for name, each in codes.items()]
        facets = {"contrail_code": {"hash": code, "coversSql": True}}
        load(store, run("build", day, ["raw"], outputs, job_facets=facets, sql=f"select * from tmp_{'abc'[day]}"))
    assert causes(store, "edited", at=when(1, 5)) == causes(store, "steady") == []
    assert causes(store, "edited") == [("code_change", "build")]


def test_a_source_is_known_by_what_its_reader_saw(store):
    for day, (rows, kind) in enumerate([(500, "int"), (510, "int"), (20, "text")]):
        source = dataset("source", schema=schema(id=kind), own_facets={"inputStatistics": {"rowCount": rows}})
        load(store, run("load", day, [source], ["mart"]))
    assert causes(store) == [("schema_change", "source"), ("row_count_change", "source")]


def test_a_new_producer_is_compared_with_the_one_before(store):
    chain(store)
    load(store, run("by_hand", LAST, [], [table("raw", 3, ["id"])], minute=2))
    assert causes(store, "raw") == [("code_change", "by_hand"), ("schema_change", "raw"), ("row_count_change", "raw")]
    assert evidence(store) == [
        "by_hand wrote raw for the first time at 2026-05-17 00:03:00 UTC. Until then load did.",
        "The schema of raw changed at 2026-05-17 00:03:00 UTC: amount was removed.",
        "The row count of raw fell to 3 at 2026-05-17 00:03:00 UTC. It was usually 1,003.",
    ]


def test_another_source_with_the_same_code(store):
    chain(store, clean={"inputs": ["raw_old"]})
    assert evidence(store) == [
        "In its run at 2026-05-17 00:05:00 UTC, clean began to read raw_old and no longer read raw."
    ]


def test_sources_that_always_differ_are_no_change(store):
    load(store, *(run("load", day, [f"upload_{'abcde'[day]}"], ["mart"]) for day in range(5)))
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


def test_a_new_way_to_hash_is_no_change(store):
    for day, (code, parts) in enumerate([("released", None), ("1", {}), ("2", {})]):
        load(store, run("build", day, ["raw"], ["mart"], code=code, parts=parts))
    assert causes(store, at=when(1, 5)) == []
    assert causes(store) == [("code_change", "build")]
