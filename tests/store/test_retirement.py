"""An edge stays until it is superseded, output by output."""

import random

import pytest

from contrail.model.gaps import Gap
from contrail.model.times import parse_time
from contrail.store.database import tables as t
from contrail.store.derive import retention, retirement
from contrail.store.read.graph import WRITE, Graph
from tests.support.events import WAREHOUSE, change, dag_run, dataset, event, flows, load, rows, run, run_id, task, when
from tests.support.histories import state

OLD, NEW = "INSERT INTO out SELECT * FROM old", "INSERT INTO out SELECT * FROM new"
BOTH = {("old", "j", "out"), ("new", "j", "out")}


def test_an_output_that_is_no_longer_written_keeps_its_producer(store):
    load(store, run("j", 0, ["x", "y"], ["a", "b"], code="1"), run("j", 1, ["x"], ["a"], code="2"))
    assert flows(store) >= {("x", "j", "a"), ("x", "j", "b"), ("y", "j", "b")}
    assert ("y", "j", "a") not in flows(store)


def test_a_rewritten_query_retires_its_old_source_which_stays_in_history(store):
    load(store, run("j", 0, ["old"], ["out"], sql=OLD), run("j", 1, ["new"], ["out"], sql=NEW))
    assert flows(store) == {("new", "j", "out")}
    assert flows(store, at=when(1, 0.5)) == {("old", "j", "out")}
    assert flows(store, at=when(0, 0.5)) == set()


def test_a_revert_brings_the_old_source_back_and_each_time_is_remembered(store):
    days = ["old", "new", "old", "old", "new", "old"]
    load(store, *(run("j", day, [source], ["out"], code=source) for day, source in enumerate(days)))
    assert flows(store) == {("old", "j", "out")}
    assert [flows(store, at=when(day, 5)) for day in range(6)] == [{(source, "j", "out")} for source in days]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"code": "1"}, {"code": "1"}),
        ({}, {}),
        ({"code": "1"}, {}),
        ({"sql": "CALL load('2026-05-11', 1)"}, {"sql": "CALL load('2026-05-12', 22)"}),
        (
            {"job_facets": {"sourceCode": {"sourceCode": "load.sh 2026-05-11 20260511"}}},
            {"job_facets": {"sourceCode": {"sourceCode": "load.sh 2026-05-12 20260512"}}},
        ),
    ],
    ids=["same hash", "no code", "code no longer sent", "other literals", "other rendered date"],
)
def test_sources_add_up_while_the_code_is_not_known_to_have_changed(store, first, second):
    load(store, run("j", 0, ["old"], ["out"], **first), run("j", 1, ["new"], ["out"], **second))
    assert flows(store) == BOTH


@pytest.mark.parametrize(
    "later",
    [
        {"end": "FAIL"},
        {"end": "ABORT"},
        {"end": "RUNNING"},
        {"coverage": "partial"},
        {"coverage": "none"},
        {"run_facets": {"extractionError": {"totalTasks": 2, "failedTasks": 1}}},
    ],
    ids=str,
)
def test_a_failed_unfinished_or_partly_seen_run_retires_nothing(store, later):
    load(store, run("j", 0, ["old"], ["out"], sql=OLD), run("j", 1, ["new"], ["out"], sql=NEW, **later))
    assert flows(store) == BOTH


@pytest.mark.parametrize("outputs", [[], ["out"]])
def test_an_empty_run_retires_nothing(store, outputs):
    load(store, run("j", 0, ["old"], ["out"], sql=OLD), run("j", 1, [], outputs, sql=NEW))
    assert ("old", "j", "out") in flows(store)


def test_a_fully_seen_run_that_reads_nothing_is_not_empty(store):
    load(store, run("j", 0, ["old"], ["out"], code="1"), run("j", 1, [], ["out"], code="2", coverage="full"))
    assert flows(store) == {(None, "j", "out")}


def test_a_late_fail_from_the_scheduler_undoes_the_retirement(store):
    load(store, run("j", 0, ["old"], ["out"], sql=OLD), run("j", 1, ["new"], ["out"], sql=NEW))
    load(store, [event("FAIL", "j", when(1, 9), run_id("j", 1, 0))])
    assert flows(store) == BOTH


def test_marking_a_failed_run_as_a_success_retires_nothing(store):
    load(store, run("j", 0, ["old"], ["out"], sql=OLD), run("j", 1, ["new"], ["out"], sql=NEW, end="FAIL"))
    load(store, [event("COMPLETE", "j", when(1, 9), run_id("j", 1, 0))])
    assert rows(store, t.runs, "state") == {"COMPLETED"}
    assert flows(store) == BOTH


def test_another_job_that_writes_the_output_retires_nothing(store):
    load(store, run("j", 0, ["old"], ["out"], sql=OLD), run("k", 1, ["new"], ["out"], sql=NEW))
    assert flows(store) == {("old", "j", "out"), ("new", "k", "out")}


def test_a_job_that_only_reads_drops_its_old_source_too(store):
    load(store, run("check", 0, ["old"], code="1"), run("check", 1, ["new"], code="2"))
    assert flows(store) == {("new", "check", None)}


def mapped(day, sources, *, failing=(), start=0):
    return [
        task("d", "t", day, [source], ["out"], code=source, map_index=index, minute=start + 2 * index, **ending)
        for index, source in enumerate(sources)
        for ending in [{"end": "FAIL"} if source in failing else {}]
    ]


def sources(store):
    return {source for source, _, _ in flows(store)}


def test_map_indexes_of_one_dag_run_count_together(store):
    load(store, *mapped(0, "abc"))
    assert sources(store) == set("abc")
    load(store, *mapped(1, "bd"))
    assert sources(store) == set("bd")


def test_dag_runs_that_overlap_keep_each_others_map_indexes(store):
    for minute, (day, index) in enumerate([(0, 0), (1, 0), (1, 1), (0, 1)]):
        source = "ab"[index]
        load(store, task("d", "t", 5, [source], ["out"], code=source, map_index=index, minute=2 * minute, dag_run=day))
    assert sources(store) == set("ab")


def test_one_failed_map_index_holds_back_the_others_until_its_retry_succeeds(store):
    load(store, *mapped(0, "ab"), *mapped(1, "cd", failing="d"))
    assert sources(store) == set("abcd")
    load(store, task("d", "t", 1, ["d"], ["out"], code="d", map_index=1, try_number=2, minute=30))
    assert sources(store) == set("cd")


def test_map_indexes_that_run_in_turn_retire_only_while_all_are_done_and_rewrite_few_runs(store):
    load(store, task("d", "t", 0, ["old"], ["out"], code="1"))
    for index in range(12):
        start, end = task("d", "t", 1, ["new"], ["out", f"own_{index}"], code="2", map_index=index, minute=2 * index)
        for sent, expected in ((start, {"old", "new"} if index else {"old"}), (end, {"new"})):
            before = rows(store, t.runs)
            load(store, [sent])
            assert sources(store) == expected
            assert len(rows(store, t.runs) - before) == 1


def test_a_jobs_edges_are_not_judged_again_while_its_round_stays_open(store, monkeypatch):
    load(store, task("d", "t", 0, ["old"], ["out"], code="1"))
    indexes = [task("d", "t", 1, [name], ["out"], code="2", map_index=n, minute=n) for n, name in enumerate("abc")]
    load(store, [start for start, _ in indexes])
    judged, refresh = [], retirement.refresh
    monkeypatch.setattr(retirement, "refresh", lambda db, job_ids: judged.append(len(job_ids)) or refresh(db, job_ids))
    load(store, *([end] for _, end in indexes))
    assert (judged, sources(store)) == ([0, 0, 1], set("abc"))


@pytest.mark.parametrize("seed", range(6))
def test_rounds_of_map_indexes_give_the_same_edges_in_any_order_and_after_pruning(store, seed):
    chance = random.Random(seed)
    events = [
        each
        for day in range(6)
        for code in [chance.choice("12")]
        for position in range(chance.randint(1, 3))
        for each in task(
            "d",
            "t",
            day,
            [chance.choice("ab") + code],
            [chance.choice("xxy")],
            code=code,
            map_index=chance.choice([None, 0, 1, 1, 2]),
            minute=2 * position,
            end=chance.choice(["COMPLETE"] * 4 + ["FAIL", None, None]),
        )
    ]
    load(store, *([each] for each in chance.sample(events, len(events))))
    expected, edges = state(store), flows(store)
    change(store, "rebuild")
    assert state(store) == expected
    with store.write() as db:
        retention.prune(db, parse_time(when(9)))
    change(store, "rebuild")
    assert flows(store) == edges


def test_a_retry_keeps_what_the_failed_try_read(store):
    load(store, task("d", "t", 0, ["old"], ["out"], code="1"), task("d", "t", 1, ["a"], ["out"], code="2", end="FAIL"))
    load(store, task("d", "t", 1, ["b"], ["out"], code="3", try_number=2, minute=10))
    assert sources(store) == {"a", "b"}


def test_a_streaming_job_supersedes_without_ever_completing(store):
    streaming = {"end": "RUNNING", "job_facets": {"jobType": {"processingType": "STREAMING"}}}
    load(
        store, run("j", 0, ["old"], ["out"], sql=OLD, **streaming), run("j", 1, ["new"], ["out"], sql=NEW, **streaming)
    )
    assert flows(store) == {("new", "j", "out")}
    assert flows(store, at=when(0, 30)) == {("old", "j", "out")}


def test_a_job_event_replaces_the_declaration_before_it_but_not_what_runs_did(store):
    load(store, run("j", 0, ["seen"], ["out"]))
    load(store, *([event(None, "j", when(day), None, [name], ["out"])] for day, name in enumerate("aba", start=1)))
    assert sources(store) == {"seen", "a"}
    assert flows(store, at=when(2, 1)) == {("seen", "j", "out"), ("b", "j", "out")}


def test_the_lineage_facet_says_which_input_feeds_which_output(store):
    def derived(name, source):
        return dataset(name, lineage={"inputs": [{"type": "DATASET", "namespace": WAREHOUSE, "name": source}]})

    load(store, run("j", 0, ["a", "b", "config"], [derived("a2", "a"), derived("b2", "b")]))
    assert flows(store) == {("a", "j", "a2"), ("b", "j", "b2"), ("config", "j", None)}


def test_a_task_removed_from_its_dag_leaves_the_current_graph_with_its_children(store):
    parent = {"parent": {"run": {"runId": run_id("d.b", 0, 0)}, "job": {"namespace": "etl", "name": "d.b"}}}
    load(store, dag_run("d", 0, "ab"), task("d", "a", 0, ["x"], ["y"]), task("d", "b", 0, ["y"], ["z"]))
    load(store, run("spark", 0, ["y"], ["w"], run_facets=parent), dag_run("d", 1, "a"))
    everything = {("x", "d.a", "y"), ("y", "d.b", "z"), ("y", "spark", "w")}
    assert flows(store) == flows(store, at=when(1)) == {("x", "d.a", "y")}
    assert flows(store, at=when(0, 30)) == everything
    with store.read() as db:
        assert len(Graph(db, with_removed=True).of_jobs(WRITE, rows(store, t.jobs, "id"))) == 3
    load(store, dag_run("d", 2, "ab"))
    assert flows(store) == flows(store, dags=["d"]) == everything


def test_a_task_that_was_only_skipped_stays(store):
    load(store, dag_run("d", 0, "ab"), task("d", "b", 0, ["y"], ["z"]), dag_run("d", 1, "ab"))
    assert flows(store) == {("y", "d.b", "z")}


CHAT = Gap("used the network", "connection", None, ("//chat:443",))
PSQL = Gap("ran psql", "program", "psql", (WAREHOUSE,))
SHELL = Gap("ran load.sh", "program", "load.sh")
FILE = dataset("/old.csv", "file")


def declared(name):
    return dataset(name, own_facets={"contrail_access": {"evidence": "declared"}})


@pytest.mark.parametrize(("gap", "kept"), [(CHAT, set()), (PSQL, {"old"}), (SHELL, {"old", "/old.csv"})])
def test_a_gap_protects_only_the_inputs_that_it_could_reach(store, gap, kept):
    load(store, run("j", 0, ["old", FILE], ["out"], code="1"), run("j", 1, ["new"], ["out"], code="2", gaps=[gap]))
    assert sources(store) == {"new", *kept}
    load(store, run("j", 2, ["new"], ["out"], code="2", coverage="full"))
    assert sources(store) == {"new"}
    assert {source for source, _, _ in flows(store, at=when(1, 30))} == {"new", *kept}


def test_the_gap_of_one_map_index_protects_against_all_of_its_execution(store):
    load(store, task("d", "t", 0, ["old", FILE], ["out"], code="1"))
    load(store, task("d", "t", 1, ["new"], ["out"], code="2", map_index=0, coverage="full"))
    load(store, task("d", "t", 1, code="2", map_index=1, minute=5, gaps=[PSQL]))
    assert sources(store) == {"old", "new"}
    load(store, task("d", "t", 2, ["new"], ["out"], code="2", map_index=0, coverage="full"))
    assert sources(store) == {"new"}


@pytest.mark.parametrize("code", ["1", "2"], ids=["corrected", "rewritten"])
@pytest.mark.parametrize(("source", "target"), [("b", "x"), ("a", "y"), ("b", "y")])
def test_a_declaration_is_superseded_by_the_next_in_spite_of_a_gap(store, code, source, target):
    def shell(day, source, target, code, **options):
        parts = {"declared": source + target}
        return run("j", day, [declared(source)], [declared(target)], code=code, parts=parts, gaps=[SHELL], **options)

    load(store, shell(0, "a", "x", "1", end="FAIL"), shell(1, "a", "x", "1"), shell(2, source, target, code))
    assert flows(store) == {(source, "j", target)}
    assert (("a", "j", "x") in flows(store, with_retired=True)) == (code == "2")


def test_other_inlets_retire_nothing_that_was_observed_and_a_skipped_run_nothing_at_all(store):
    load(store, run("j", 0, ["rare", declared("a")], [declared("x")], code="1", parts={"declared": "a"}))
    load(store, run("j", 1, [declared("b")], code="1", parts={"declared": "b"}, coverage="full"))
    assert sources(store) == {"rare", "a", "b"}
    load(store, run("j", 2, [declared("b")], [declared("x")], code="1", parts={"declared": "b"}))
    assert sources(store) == {"rare", "b"}


def test_what_one_code_declares_on_different_days_adds_up(store):
    load(
        store, *(run("j", day, [declared(name)], [declared("x")], code="1", parts={}) for day, name in enumerate("ab"))
    )
    assert sources(store) == {"a", "b"}


def test_only_a_part_that_both_runs_used_tells_their_code_apart(store):
    load(store, run("j", 0, ["rare"], ["out"], code="1", parts={"monthly": "1"}))
    load(store, run("j", 1, ["old"], ["out"], code="1", parts={"daily": "1"}))
    assert sources(store) == {"rare", "old"}
    load(store, run("j", 2, ["new"], ["out"], code="1", parts={"daily": "2"}))
    assert sources(store) == {"rare", "new"}


def test_a_new_way_to_hash_is_no_change_of_code_and_the_next_change_is(store):
    load(store, run("j", 0, ["rare"], ["out"], code="released"), run("j", 1, ["daily"], ["out"], code="1", parts={}))
    load(store, run("j", 2, ["other"], ["out"], code="released"))
    assert sources(store) == {"rare", "daily", "other"}
    load(store, run("j", 3, ["new"], ["out"], code="2", parts={}))
    assert sources(store) == {"new"}


@pytest.mark.parametrize(("further_gaps", "kept"), [([], set()), ([SHELL], {"/old.csv"})])
def test_a_changed_command_retires_what_was_inferred_from_the_old_one(store, further_gaps, kept):
    copying = Gap("ran cp", "program", "cp", ("file",))
    for day, (name, gaps) in enumerate([("/old.csv", [copying]), ("/new.csv", [copying, *further_gaps])]):
        source = dataset(name, "file", own_facets={"contrail_access": {"evidence": "inferred"}})
        load(store, run("j", day, [source], ["out"], code=name, gaps=gaps))
    assert sources(store) == {"/new.csv", *kept}
