import pytest

from tests.support.events import ask, dataset, load, run, run_id, task, when
from tests.support.why import FAILED_CHECK, causes, table


def test_map_indexes_count_together(store):
    for day in range(4):
        for index, rows in enumerate([10, 990] if day % 2 else [990, 10]):
            load(store, task("d", "load", day, [], [table("mart", rows)], map_index=index, minute=index))
    assert causes(store) == []
    load(store, task("d", "load", 4, [], [table("mart", 990)], map_index=0, minute=1))
    load(store, task("d", "load", 4, map_index=1, end="FAIL"))
    assert "in 1 of its 2 map indexes" in ask(store, "why", name="mart")["causes"][0]["evidence"]


def test_a_failed_check_in_one_map_index_stands_until_that_index_passes(store):
    load(store, run("build", 0, [], ["mart"]))
    load(store, task("d", "check", 0, [dataset("mart", own_facets=FAILED_CHECK)], map_index=0, minute=5, end="FAIL"))
    load(store, task("d", "check", 0, ["mart"], map_index=1, minute=7))
    assert causes(store) == [("failed_assertion", "mart")]
    load(store, task("d", "check", 0, ["mart"], map_index=0, minute=9, try_number=2))
    assert causes(store) == []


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
