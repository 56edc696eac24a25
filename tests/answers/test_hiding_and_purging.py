import json

import cramjam
import pytest

from contrail.store.database import tables as t
from contrail.store.read import find
from contrail.store.stated import visibility
from tests.support.events import ask, change, column_lineage, dataset, flows, load, rows, run, schema

CHAIN = {("a", "first", "b"), ("b", "second", "c")}


@pytest.fixture
def chain(store):
    load(store, run("first", 0, ["a"], ["b"]), run("second", 0, ["b"], ["c"]))
    return store


@pytest.mark.parametrize(
    ("name", "left"), [("first", {("b", "second", "c")}), ("b", {("a", "first", None), (None, "second", "c")})]
)
def test_hiding_outlasts_new_events_and_a_rebuild_and_can_be_undone(chain, name, left):
    hidden = change(chain, "hide", name=name)
    load(chain, run("first", 1, ["a"], ["b"]))
    assert flows(chain) == left
    change(chain, "rebuild")
    assert (flows(chain), ask(chain, "hidden")) == (left, {"hidden": [hidden]})
    with pytest.raises(find.NotFoundError):
        ask(chain, "lineage", name=name)
    change(chain, "unhide", name=name)
    assert (flows(chain), ask(chain, "hidden")) == (CHAIN, {"hidden": []})


def test_what_is_hidden_until_seen_returns_with_a_new_event_and_not_with_a_repeated_one(chain):
    with chain.write() as db:
        visibility.hide(db, [find.dataset(db, "a").id, find.job(db, "first").id], until_seen=True)
    load(chain, run("first", 0, ["a"], ["b"]), run("second", 1, ["b"], ["c"]))
    assert flows(chain) == {("b", "second", "c")}
    load(chain, run("first", 1, ["a"], ["b"]))
    assert flows(chain) == CHAIN


def test_purging_a_job_erases_its_events_and_no_others(chain):
    assert change(chain, "purge", name="first")["events"] == 2
    assert flows(chain) == {("b", "second", "c")}
    assert {json.loads(each)["job"]["name"] for each in chain.events()} == {"second"}


def test_purging_a_dataset_leaves_no_trace_of_it(chain):
    secret = dataset(
        "k/dt=2026-05-12/xyzzy", "s3a://xyzzy", schema=schema("xyzzy"), documentation={"description": "xyzzy"}
    )
    derived = dataset("c", columnLineage=column_lineage("s3://xyzzy", id=[("k/xyzzy", "xyzzy")]))
    load(chain, run("first", 1, ["a"], [secret]), run("second", 1, [], [derived]))
    change(chain, "alias", alias="s3://other/name", dataset="k/xyzzy")
    change(chain, "hide", name="k/xyzzy")
    assert change(chain, "purge", name="k/xyzzy")["events"] == 4
    assert rows(chain, t.runs, "state") == {"COMPLETED"}
    assert flows(chain) == CHAIN
    kept = [
        *chain.events(),
        *(bytes(cramjam.lz4.decompress_block(each)) for each in rows(chain, t.dictionaries, "body")),
    ]
    kept += [repr(rows(chain, table)).encode() for table in t.metadata.tables.values()]
    kept += [path.read_bytes() for path in chain.path.parent.iterdir()] if chain.path else []
    assert not any(b"xyzzy" in each for each in kept)
