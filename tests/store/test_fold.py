"""Any order, any duplication and any batching give the same store, and so does a rebuild."""

import itertools
import json
import random

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sqlalchemy import event as sql_events

from contrail.model.times import parse_time
from contrail.store.database import tables as t
from contrail.store.derive import retention
from contrail.store.read import history, usage
from contrail.store.read.graph import READ, WRITE
from tests.released import varied_events
from tests.support.events import (
    change,
    column_lineage,
    dag_run,
    dataset,
    event,
    flows,
    load,
    rows,
    run,
    run_id,
    schema,
    task,
    when,
)
from tests.support.fixtures.store import empty
from tests.support.histories import any_history, state

reusing_the_store = settings(max_examples=25, suppress_health_check=list(HealthCheck))


@reusing_the_store
@given(seed=st.integers(0, 1 << 32))
def test_any_order_and_any_duplication_give_the_same_store(store, seed):
    chance = random.Random(seed)
    events = any_history(chance)
    empty(store)
    load(store, events)
    expected = state(store)

    empty(store)
    events += chance.choices(events, k=4)
    chance.shuffle(events)
    while events:
        size = chance.choice([1, 1, 2, 5])
        load(store, events[:size])
        del events[:size]
    assert state(store) == expected
    change(store, "rebuild")
    assert state(store) == expected


@reusing_the_store
@given(seed=st.integers(0, 1 << 32))
def test_the_graph_at_a_time_is_the_graph_that_was_current_then(store, seed):
    chance = random.Random(seed)
    empty(store)
    then = {}
    for day in range(6):
        inputs, outputs = chance.sample("abc", chance.randrange(3)), chance.sample("xy", chance.randrange(3))
        how = {"code": chance.choice("123"), "end": chance.choice(["COMPLETE", "COMPLETE", "FAIL"])}
        load(
            store,
            dag_run("d", day, listed := chance.choice(["t", "t", "t", "u"]))
            + task("d", listed, day, inputs, outputs, **how),
        )
        then[when(day, 60)] = flows(store)
    assert {at: flows(store, at=at) for at in then} == then


@reusing_the_store
@given(seed=st.integers(0, 1 << 32))
def test_pruning_and_then_rebuilding_keep_the_graph_the_facets_and_the_totals(store, seed):
    def kept():
        dataset_ids, job_ids = rows(store, t.datasets, "id"), rows(store, t.jobs, "id")
        with store.read() as db:
            totals = [usage.of_datasets(db, dataset_ids, role) for role in (READ, WRITE)]
            facets = history.dataset_facets(db, dataset_ids)
            return (
                flows(store),
                flows(store, with_retired=True),
                totals,
                usage.of_jobs(db, job_ids),
                facets,
                rows(store, t.labels),
                rows(store, t.names),
                rows(store, t.name_facets),
            )

    chance = random.Random(seed)
    week = json.dumps(any_history(chance))
    empty(store)
    for year in range(2020, 2024):
        load(store, [_in_year(each, year) for each in json.loads(week)])
    before, after = kept(), None
    with store.write() as db:
        while after := retention.prune(db, parse_time(f"2023-05-1{chance.randint(1, 6)}"), after=after, limit=20):
            pass
    assert kept() == before
    change(store, "rebuild")
    assert kept() == before


def _in_year(sent, year):
    sent["eventTime"] = f"{year}{sent['eventTime'][4:]}"
    for each in filter(None, [sent.get("run"), sent.get("run", {}).get("facets", {}).get("parent", {}).get("run")]):
        each["runId"] = run_id(each["runId"], year)
    return sent


def test_real_events_in_reverse_give_the_same_store(store):
    events = varied_events()
    load(store, events)
    expected = state(store)
    empty(store)
    load(store, *([each] for each in reversed(events)))
    assert state(store) == expected


def test_the_layout_of_events_does_not_decide_between_those_of_one_instant(store):
    events = [each for job in range(12) for each in run(f"j{job}", 0, [], [dataset("t", schema=schema(f"c{job}"))])]
    found = []
    for sent in (events, [json.dumps(each).encode() for each in events]):
        empty(store)
        load(store, sent)
        found.append((rows(store, t.columns), list(store.events())))
    assert found[0] == found[1]


def test_a_start_that_arrives_after_complete_does_not_reopen_the_run(store):
    start, complete = run("j", 0, ["a"], ["b"])
    load(store, [complete], [start], [start | {"eventTime": when(0, 5)}])
    assert rows(store, t.runs, "state", "started_at", "ended_at") == {
        ("COMPLETED", parse_time(when(0)), parse_time(when(0, 1)))
    }
    assert rows(store, t.jobs, "state") == {"COMPLETED"}


def test_at_the_same_instant_a_failure_outweighs_a_success(store):
    for kinds in itertools.permutations(["START", "COMPLETE", "FAIL"]):
        load(store, *([event(kind, "j", when(0), run_id(kinds))] for kind in kinds))
    assert rows(store, t.runs, "state") == {"FAILED"}


def test_the_datasets_of_a_run_add_up_over_its_events(store):
    sides = {"START": (["a"], []), "RUNNING": (["b"], ["c"]), "COMPLETE": ([], [])}
    load(store, *([event(kind, "j", when(0, at), "run", *sides[kind])] for at, kind in enumerate(sides)))
    assert flows(store) == {("a", "j", "c"), ("b", "j", "c")}


def identical_run(number):
    output = dataset(
        "out", schema=schema("id", "untyped", amount="int"), columnLineage=column_lineage(id=[("in", "id")])
    )
    return run("j", number / 24, ["in"], [output], sql=f"INSERT INTO out SELECT * FROM in WHERE hour = {number}")


def test_identical_runs_store_one_schema_and_one_column_mapping(store):
    load(
        store, *([each for number in range(start, start + 500) for each in identical_run(number)] for start in (0, 500))
    )
    assert len(rows(store, t.runs)) == 1000
    assert [len(rows(store, table)) for table in (t.documents, t.shapes, t.links, t.columns)] == [2, 1, 2, 3]


def test_one_more_run_of_an_unchanged_job_writes_no_edge_and_no_description(store):
    load(store, *([each] for number in range(2) for each in identical_run(number)))
    statements = []
    sql_events.listen(store._engine, "before_cursor_execute", lambda *call: statements.append(call[2]))
    load(store, *([each] for each in identical_run(2)))
    written = {
        words[1 if words[0] == "UPDATE" else 2]
        for words in map(str.split, statements)
        if words[0] in ("INSERT", "UPDATE", "DELETE")
    }
    assert written == {table.name for table in (t.events, t.runs, t.shapes, t.jobs, t.name_facets, t.changed)}
