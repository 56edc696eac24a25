from contrail.answers.questions.why import walk
from tests.support.columns import derived
from tests.support.events import ask, load, run
from tests.support.why import causes, chain


def test_a_healthy_chain_has_no_cause_whatever_fails_beside_it(store):
    chain(store, other={"end": "FAIL"})
    answer = ask(store, "why", name="mart")
    assert (answer["causes"], answer["earlier"], answer["examined"]) == ([], [], {"jobs": 3, "datasets": 4})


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


def test_any_input_may_explain_a_column_of_unknown_origin(store):
    mart = derived("mart", x="a:x")
    mart["facets"]["columnLineage"]["contrail_origins"] = {"unknown": ["z"]}
    outputs = [mart, derived("other", y="b:y")]
    load(store, run("b", 0, [], ["b"]), run("b", 1, end="FAIL"), run("both", 1, ["a", "b"], outputs, minute=5))
    assert causes(store) == [("failed_run", "b")]


def test_a_dataset_that_was_never_written(store):
    load(
        store, run("load", 0, ["source"], ["raw"], end="FAIL"), run("build", 0, ["raw"], ["mart"], minute=5, end="FAIL")
    )
    assert causes(store) == [("failed_run", "load"), ("failed_run", "build")]
    assert causes(store, "source") == []


def test_a_walk_that_is_cut_short_keeps_the_causes_that_it_found(store, monkeypatch):
    monkeypatch.setattr(walk, "MOST_VISITS", 1)
    load(store, run("load", 0, [], ["raw"], end="FAIL"), run("build", 0, ["raw"], ["mart"], minute=5))
    load(store, run("build", 1, ["raw"], ["mart"], end="FAIL"))
    assert causes(store) == [("failed_run", "load"), ("failed_run", "build")]
    assert ask(store, "why", name="mart")["truncated"]
