import itertools

import pytest
from sqlalchemy import event as sql_events

from contrail import answers
from contrail.store.database import tables as t
from contrail.support.errors import ContrailError
from tests.support.events import ask, dag_run, load, run, task, when


def depths(answer):
    return {node["name"]: node["depth"] for node in answer["datasets"] + answer["jobs"]}


def edges(answer):
    names = {node["id"]: node["name"] for node in answer["datasets"] + answer["jobs"]}
    return {f"{names[edge['source']]}>{names[edge['target']]}" for edge in answer["edges"]}


@pytest.fixture
def diamond(store):
    """a feeds b and c, which feed d; d feeds itself and e; and e feeds a again."""
    jobs = {"B": ("a", "b"), "C": ("a", "c"), "D": ("bc", "d"), "L": ("d", "d"), "E": ("d", "e"), "A": ("e", "a")}
    load(store, *(run(job, 0, list(inputs), list(outputs)) for job, (inputs, outputs) in jobs.items()))
    return store


def test_a_walk_passes_diamonds_cycles_and_self_loops_once(diamond):
    answer = ask(diamond, "lineage", name="d", up=True)
    assert depths(answer) == {
        "d": 0,
        "D": -1,
        "L": -1,
        "b": -1,
        "c": -1,
        "B": -2,
        "C": -2,
        "a": -2,
        "A": -3,
        "e": -3,
        "E": -4,
    }
    assert len(answer["edges"]) == 13


def test_depth_counts_jobs(diamond):
    assert edges(ask(diamond, "lineage", name="b", depth=1)) == {"a>B", "B>b", "b>D", "D>d"}
    assert depths(ask(diamond, "lineage", name="b", depth=0)) == {"b": 0}


def test_a_walk_may_start_at_a_job(diamond):
    assert edges(ask(diamond, "lineage", name="D", job=True, depth=0)) == {"b>D", "c>D", "D>d"}


def test_going_both_ways_does_not_turn_round(store):
    load(store, run("j", 0, ["in"], ["it", "sibling"]), run("k", 0, ["it", "other"], ["out"]))
    assert edges(ask(store, "lineage", name="it")) == {"in>j", "j>it", "it>k", "k>out"}


def test_each_output_shows_its_own_sources_and_when_it_was_last_written(store):
    load(store, run("j", 0, ["x"], ["a", "b"], code="1"), run("j", 1, ["y"], ["a"], code="2"))
    load(store, run("j", 2, ["y"], ["a"], code="2", end="FAIL"))
    for name, source, day in (("a", "y", 12), ("b", "x", 11)):
        answer = ask(store, "lineage", name=name, up=True)
        assert {each["name"]: each["last_written"] for each in answer["datasets"]} == {
            source: None,
            name: f"2026-05-{day}T00:01:00Z",
        }
    then = ask(store, "lineage", name="a", at=when(0, 5))
    assert (edges(then), then["datasets"][-1]["last_written"]) == ({"x>j", "j>a"}, "2026-05-11T00:01:00Z")


def test_a_task_that_was_not_seen_says_so(store):
    load(store, task("d", "t", 0, [], ["out"], coverage="none"))
    (job,) = ask(store, "lineage", name="out")["jobs"]
    assert (job["dag"], job["task"], job["coverage"], job["reasons"]) == ("d", "t", "none", ["a test"])


def test_a_reader_of_one_dag_sees_no_job_of_another(store):
    load(store, task("mine", "t", 0, ["a"], ["b"]), task("theirs", "t", 0, ["b"], ["c"]), run("loose", 0, ["b"], ["d"]))
    for at in (None, when(1)):
        assert edges(answers.ask(store, "lineage", {"name": "b", "at": at}, dags=["mine"])) == {"a>mine.t", "mine.t>b"}


def test_a_graph_that_is_cut_short_says_so(store):
    load(store, run("j", 0, [f"in{number}" for number in range(50)], ["out"]))
    whole, cut = (ask(store, "lineage", name="out", max_nodes=limit) for limit in (52, 10))
    assert (len(depths(whole)), whole["truncated"], len(depths(cut)), cut["truncated"]) == (52, False, 10, True)


def test_the_current_graph_is_read_without_runs_or_events(diamond, monkeypatch):
    statements = []
    monkeypatch.setattr("contrail.store.database.db._prepared", {})  # a prepared query raises no event
    monkeypatch.setattr("contrail.store.database.db._uses", {})
    sql_events.listen(diamond._engine, "before_cursor_execute", lambda *call: statements.append(call[2]))
    ask(diamond, "lineage", name="d")
    assert statements
    assert not any(table.name in text for text, table in itertools.product(statements, (t.runs, t.events)))


@pytest.mark.parametrize("arguments", [{}, {"name": 1}, {"name": "a", "depth": -1}, {"name": "a", "colour": "red"}])
def test_arguments_are_checked(store, arguments):
    with pytest.raises(ContrailError, match=r"^lineage: "):
        answers.ask(store, "lineage", arguments)


def test_a_dag_reads_and_writes_through_its_tasks(store):
    load(store, run("before", 0, ["a"], ["b"]), run("after", 0, ["d"], ["e"]), dag_run("dag", 0, ["one", "two"]))
    load(store, task("dag", "one", 0, ["b"], ["c"]), task("dag", "two", 0, ["c"], ["d"]))
    assert set(depths(ask(store, "lineage", name="dag", depth=0))) == {"dag", "dag.one", "dag.two", "b", "c", "d"}
    assert edges(ask(store, "lineage", name="dag", up=True)) >= {"a>before", "before>b", "b>dag.one"}
    assert edges(ask(store, "lineage", name="dag", down=True)) >= {"dag.two>d", "d>after", "after>e"}
