"""What is refused, what is only kept, and what is understood."""

import copy
import json
import random
import re

import pytest

from contrail.model import facets as own
from contrail.model.events import MAX_EVENT_BYTES, MAX_NESTING
from contrail.store.database import tables as t
from contrail.store.read import find, history, labels, slots
from contrail.store.read.graph import WRITE, Graph
from tests.released import varied_events
from tests.support.events import WAREHOUSE, ask, change, dataset, event, flows, load, rows, run, schema, when

GOOD = event("COMPLETE", "j", when(0), "run", ["a"], ["b"])


def nested(depth):
    return json.dumps(GOOD)[:-1].encode() + b', "x": ' + b"[" * (depth - 1) + b"]" * (depth - 1) + b"}"


REFUSED = {
    "not valid JSON": b'{"eventTime": ',
    "not valid JSON.*character": json.dumps(GOOD | {"x": float("nan")}).encode(),
    "not valid JSON.*(surrogate|truncated)": json.dumps(GOOD | {"x": "\ud800"}).encode(),
    "UTF-8": b'{"x": "\xff"}',
    "valid UTF-8": json.dumps(GOOD | {"x": "@"}).encode().replace(b"@", b"\xed\xa0\x80"),
    "not valid JSON.*(character|comma)": json.dumps(GOOD | {"x": [1, "@"]}).encode().replace(b'"@"', b""),
    "JSON.*(number|character)": json.dumps(GOOD | {"x": "@"}).encode().replace(b'"@"', b"01"),
    "JSON.*character": json.dumps(GOOD | {"x": "@"}).encode().replace(b"@", b"\n"),
    "Expected `object`": b"[]",
    "missing required field `eventTime`": b"{}",
    "needs a `job`": {"eventTime": when(0)},
    r"at `\$.inputs\[0\].name`": GOOD | {"inputs": [{"namespace": "n", "name": 1}]},
    "`eventTime`": GOOD | {"eventTime": "soon"},
    "`eventType`": GOOD | {"eventType": "DONE"},
    "`runId` is empty": GOOD | {"run": {"runId": ""}},
    "job's name holds a NUL": event("START", "a\0b", when(0), "run"),
    "dataset's name is longer": event("START", "j", when(0), "run", ["n" * 250_000]),
    "nested more than": nested(MAX_NESTING + 1),
    "levels deep": nested(100_000),
    "larger than 16 MB": GOOD | {"x": "x" * MAX_EVENT_BYTES},
}


def test_a_bad_event_is_refused_with_its_cause_and_does_not_spoil_its_batch(store):
    receipt = store.ingest([*REFUSED.values(), GOOD, GOOD])
    assert [position for position, _ in receipt.refused] == list(range(len(REFUSED)))
    for cause, (_, reason) in zip(REFUSED, receipt.refused, strict=True):
        assert re.search(cause, reason)
    assert receipt[:2] == (1, 1)


def test_brackets_in_text_are_no_nesting(store):
    assert store.ingest([nested(MAX_NESTING), GOOD | {"x": ['\\"[{' * 1000, "\\", "[" * 1000]}]) == (2, 0, [])


def test_an_event_is_the_same_however_it_is_laid_out_and_comes_back_whole(store):
    sent = GOOD | {"custom": {"big": 10**30, "nul": "\0", "text": "é\u2028", "n": [1.5, None]}}
    layouts = [
        json.dumps(sent).encode(),
        json.dumps(dict(reversed(sent.items())), indent=2, ensure_ascii=False).encode(),
    ]
    assert [store.ingest([each]).added for each in layouts] == [1, 0]
    assert list(map(json.loads, store.events())) == [sent]


def test_layouts_of_one_event_are_one_and_other_events_of_its_instant_are_not(store):
    events = [GOOD | {"n": n} for n in (12, 21)]
    texts = [json.dumps(each, sort_keys=order).encode() for each in events for order in (False, True)]
    assert [store.ingest(batch).added for batch in (texts[:2], texts[1:], texts, events)] == [1, 1, 0, 0]
    assert sorted(json.loads(each)["n"] for each in store.events()) == [12, 21]


def test_a_facet_with_a_number_beyond_any_float_is_kept_and_breaks_nothing(store):
    facets = {"custom": {"n": "@"}, "documentation": {"description": "d", "n": "@"}, "gone": {"_deleted": True}}
    text = json.dumps(event("COMPLETE", "j", when(0), "run", [dataset("t", **facets)])).replace('"@"', "1e999").encode()
    assert [store.ingest([each]).added for each in (text, text, text.replace(b"1e999", b"2e999"))] == [1, 0, 1]
    assert text in store.events()
    assert described(store, "t")[1] == {"documentation": None}
    with store.read() as db:
        (touched,) = history.run_details(db, db.rows(t.runs.select()))[0].inputs.values()
    assert touched.facets == {"custom": None, "documentation": None}


def test_no_value_inside_a_facet_can_break_the_store(store):
    def places(node, in_facets=False):
        for key in list(node) if isinstance(node, dict) else range(len(node)):
            if in_facets:
                yield node, key
            if isinstance(node[key], dict | list):
                yield from places(node[key], in_facets or str(key).lower().endswith("facets"))

    real = [each for each in varied_events() if len(list(places(each))) >= 4]
    odd = [None, "", "\0", "x" * 9000, -1, 10**30, 1.5, True, [], {}, [None], {"_deleted": True}, {"\0location": 7}]
    chance = random.Random(0)
    batch = [copy.deepcopy(chance.choice(real)) for _ in range(600)]
    for sent in batch:
        for node, key in chance.sample(list(places(sent)), 4):
            node[key] = copy.deepcopy(chance.choice(odd))
    assert store.ingest(batch).added > 300
    graph = flows(store)
    change(store, "rebuild")
    assert flows(store) == graph
    with store.read() as db:
        assert len(history.run_details(db, db.rows(t.runs.select()))) == len(rows(store, t.runs))
        assert history.dataset_facets(db, rows(store, t.datasets, "id")).keys() == rows(store, t.datasets, "id")


def described(store, name):
    with store.read() as db:
        row = find.dataset(db, name)
        return row, history.dataset_facets(db, [row.id])[row.id], labels.of_datasets(db, [row.id])


def test_a_facet_replaces_the_earlier_one_of_its_name_and_deleted_removes_it(store):
    first = dataset("t", custom={"n": 1}, other={"n": 1}, schema=schema("a"), documentation={"description": "old"})
    second = dataset("t", custom={"m": 2}, documentation={"_deleted": True}, schema={"fields": "unreadable"})
    load(store, run("j", 1, [second]), [{"eventTime": when(0), "dataset": first}])
    row, facets, found = described(store, "t")
    assert facets == {"custom": {"m": 2}, "other": {"n": 1}, "schema": {"fields": "unreadable"}}
    assert (row.schema_id, found) == (None, [])


def test_schemas_tags_owners_and_lifecycle_are_understood(store):
    tags = [
        {"key": "pii", "value": "true", "field": "address.city"},
        {"key": "pii", "value": "false", "field": "id"},
        {"key": "class", "value": "PII"},
    ]
    facets = {
        "schema": {"fields": [{"name": "i\0d"}, {"name": "address", "fields": [{"name": "city", "type": "text"}]}]},
        "tags": {"tags": tags},
        "ownership": {"owners": [{"name": "team:sales", "type": "MAINTAINER"}]},
        "lifecycleStateChange": {
            "lifecycleStateChange": "RENAME",
            "previousIdentifier": {"namespace": WAREHOUSE, "name": "new"},
        },
    }
    load(store, run("j", 0, [], [dataset("t", **facets)]))
    row, _, found = described(store, "t")
    assert rows(store, t.columns, "name", "type") == {("i\ufffdd", None), ("address", None), ("address.city", "text")}
    assert [label[1:5] for label in found] == [
        ("owner", "team:sales", None, "MAINTAINER"),
        ("tag", "class", None, "PII"),
        ("tag", "pii", "address.city", None),
    ]
    assert (row.lifecycle, flows(store)) == ("RENAME", {("new", "j", "t")})


def test_both_layouts_of_column_lineage_give_the_same_mapping(store):
    def source(field, kind, subtype, **more):
        steps = [{"type": kind, "subtype": subtype, **more}]
        return {"namespace": WAREHOUSE, "name": "in", "field": field, "transformations": steps}

    direct = {
        "id": source("id", "DIRECT", "IDENTITY", description=own.INFERRED),
        "key": source("mail", "DIRECT", "TRANSFORMATION", masking=True),
    }
    where = source("status", "INDIRECT", "FILTER")
    newer = {"fields": {name: {"inputFields": [each]} for name, each in direct.items()}, "dataset": [where]}
    older = {"fields": {name: {"inputFields": [where, each]} for name, each in direct.items()}}
    load(store, run("j", 0, ["in"], [dataset("a", columnLineage=newer), dataset("b", columnLineage=older)]))
    with store.read() as db:
        (mapping_id,) = {edge.mapping_id for edge in Graph(db).of_datasets(WRITE, rows(store, t.datasets, "id"))}
        assert [edge[1:] for edge in slots.mappings(db, [mapping_id])[mapping_id]] == [
            ("id", "id", "DIRECT", "IDENTITY", False, True),
            ("mail", "key", "DIRECT", "TRANSFORMATION", True, False),
            ("status", None, "INDIRECT", "FILTER", False, False),
        ]


@pytest.mark.parametrize(
    ("events", "evidence"),
    [
        (run("j", 0, ["a"]), "observed"),
        (run("j", 0, ["a"], end="FAIL"), "declared"),
        ([event(None, "j", when(0), None, ["a"])], "declared"),
        (run("j", 0, [dataset("a", own_facets={own.ACCESS: {"evidence": "inferred"}})]), "inferred"),
        (run("j", 0, ["a"], end="FAIL") + run("j", 1, ["a"]), "observed"),
    ],
)
def test_each_edge_says_how_it_is_known(store, events, evidence):
    load(store, events)
    assert [edge["evidence"] for edge in ask(store, "lineage", name="a")["edges"]] == [evidence]
