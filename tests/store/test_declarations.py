"""Two origins and a user state overlapping facts. What holds depends on what each said last, and on nothing else."""

import gzip
import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from contrail.store import Store, carrying
from contrail.store.database import ids
from contrail.store.database import tables as t
from contrail.store.read.consumers import Consumer, Use
from contrail.store.stated import declarations
from contrail.store.stated.declarations import Declaration
from contrail.store.stated.statements import Alias, Label, Subject
from contrail.support.errors import ContrailError
from tests.released import FROZEN
from tests.support.events import ask, change, dataset, flows, load, rows, run, schema
from tests.support.fixtures.store import empty

DB = "postgres://db:5432"
EVENTS = run("j", 0, [dataset("a", schema=schema("x", "y")), "b", "c"], ["d"])
A = Subject("dataset", DB, "a")


def declaration(tags=(), description=None, target=None, consumers=None):
    """Tags and a description of `a`, a target for the alias `old`, and consumers with the tables that they read."""
    labels = [Label(A, "tag", tag) for tag in tags]
    if description:
        labels.append(Label(A, "description", description))
    aliases = [Alias((DB, "old"), (DB, target))] if target else []
    reads = {name: [Use(DB, table) for table in sorted(tables)] for name, tables in (consumers or {}).items()}
    return Declaration(labels, aliases, {name: Consumer("DASHBOARD", uses) for name, uses in reads.items()})


def declare(store, origin, declared):
    with store.write() as db:
        return declarations.replace(db, origin, declared)


def move(old, new):
    new.ingest(old.events())
    with old.read() as db:
        stated = json.loads(json.dumps(carrying.offer(db).stated))
    with new.write() as db:
        return carrying.take(db, stated)


def seen(store):
    subject = ask(store, "subject", id=ids.public(ids.name_id(DB, "a")))
    targets = [each["dataset"].removeprefix(f"{DB}/") for each in ask(store, "aliases")["aliases"]]
    dataset_ids = dict(rows(store, t.names, "name", "dataset_id"))
    return {
        "tags": {tag["name"] for tag in subject["tags"]},
        "description": subject["description"],
        "targets": targets,
        "joined": [name for name in "bcd" if dataset_ids[name] == dataset_ids.get("old")],
        "reads": {(job, table) for table, job, _ in flows(store) if job != "j"},
    }


def expected(said):
    ranked = [said[origin] for origin in ("user", "catalog", "dbt") if origin in said]
    targets = [each["target"] for each in ranked if each.get("target")][:1]
    return {
        "tags": {tag for each in ranked for tag in each.get("tags", ())},
        "description": next((each["description"] for each in ranked if each.get("description")), None),
        "targets": targets,
        "joined": targets,
        "reads": {
            (name, table) for each in ranked for name, tables in each.get("consumers", {}).items() for table in tables
        },
    }


def say(store, said, origin, facts):
    if origin != "user":
        declare(store, origin, declaration(**facts))
        said[origin] = facts
        return
    own = said.setdefault("user", {"tags": set()})
    for tag in own["tags"] - facts["tags"]:
        change(store, "untag", name="a", tag=tag)
    for tag in facts["tags"]:
        change(store, "tag", name="a", tag=tag)
    own["tags"] = facts["tags"]
    if facts["target"]:
        change(store, "alias", alias=f"{DB}/old", dataset=f"{DB}/{facts['target']}")
        own["target"] = facts["target"]


FACTS = st.fixed_dictionaries(
    {
        "tags": st.sets(st.sampled_from(["pii", "gold"])),
        "description": st.sampled_from([None, "one", "two"]),
        "target": st.sampled_from([None, "b", "c"]),
        "consumers": st.dictionaries(st.sampled_from(["Board", "Sheet"]), st.sets(st.sampled_from("abd"), min_size=1)),
    }
)


@pytest.fixture
def other(tmp_path):
    with Store(f"sqlite:///{tmp_path}/other.db") as store:
        yield store


@settings(max_examples=12, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    first=st.tuples(FACTS, FACTS, FACTS),
    order=st.permutations(["user", "catalog", "dbt"]),
    later=st.lists(st.tuples(st.sampled_from(["user", "catalog", "dbt"]), FACTS), max_size=3),
    leaving=st.permutations(["catalog", "dbt"]),
)
def test_each_keeps_its_facts_in_any_order_and_through_a_rebuild_and_a_move(store, other, first, order, later, leaving):
    empty(store)
    empty(other)
    load(store, EVENTS)
    said = {}
    for origin, facts in [*zip(order, first, strict=True), *later]:
        say(store, said, origin, facts)
        assert seen(store) == expected(said)

    change(store, "rebuild")
    assert seen(store) == expected(said)

    assert move(store, other).notes == []
    assert move(store, other) == carrying.Outcome()
    assert list(other.events()) == list(store.events())
    assert seen(other) == expected(said)
    for origin in leaving:
        say(other, said, origin, {})
        assert seen(other) == expected(said)


def test_a_move_adds_an_origin_and_leaves_the_stores_own_alone(store, other):
    said = {}
    for each in (store, other):
        load(each, EVENTS)
    say(other, said, "catalog", {"tags": {"pii"}, "consumers": {"Board": "a"}})
    say(store, said, "dbt", {"tags": {"gold"}, "consumers": {"Board": "b"}})
    move(store, other)
    assert seen(other) == expected(said)

    declare(store, "dbt", declaration(consumers={"Board": "d"}))
    assert "has a declaration from 'dbt' already" in move(store, other).notes[0]
    assert seen(other) == expected(said)


def test_a_consumer_that_came_with_events_alone_is_withdrawn_only_by_its_origin(store, other):
    load(other, EVENTS)
    declare(other, "dbt", declaration(consumers={"Board": "a"}))
    store.ingest(other.events())
    assert change(store, "apply", text="version: 1")["withdrawn"] == []
    assert declare(store, "dbt", Declaration()) == ["Board"]


def test_what_a_released_store_declared_is_the_catalogs(tmp_path):
    (tmp_path / "shop.db").write_bytes(gzip.decompress((FROZEN / "shop.db.gz").read_bytes()))
    with Store(f"sqlite:///{tmp_path}/shop.db") as shop:
        before = flows(shop)
        declare(shop, "dbt", declaration(consumers={"Sales Overview": "a"}))
        assert flows(shop) == before | {("a", "Sales Overview", None)}
        assert declare(shop, "dbt", Declaration()) == []
        assert flows(shop) == before
        assert change(shop, "apply", text="version: 1")["withdrawn"] == ["Sales Overview"]


def test_a_consumer_uses_every_column_if_one_origin_names_none(store):
    load(store, EVENTS)
    change(store, "apply", text="consumers: {Board: {reads: {dataset: a, columns: x}}}")
    assert ask(store, "impact", name="a", column="y")["consumers"] == []
    declare(store, "dbt", declaration(consumers={"Board": "a"}))
    assert [each["name"] for each in ask(store, "impact", name="a", column="y")["consumers"]] == ["Board"]


def test_an_alias_made_by_hand_overrules_the_file_which_says_so(store):
    load(store, EVENTS)
    change(store, "alias", alias=f"{DB}/old", dataset=f"{DB}/b")
    [warning] = change(store, "apply", text=f"datasets: [{{name: c, aliases: '{DB}/old'}}]")["warnings"]
    assert f"stays an alias of {DB}/b" in warning
    assert seen(store)["joined"] == ["b"]


def test_a_purged_dataset_is_erased_from_what_consumers_read(store):
    load(store, EVENTS, run("k", 0, [], ["secret"]))
    declare(store, "dbt", declaration(consumers={"Board": ["a", "secret"]}))
    change(store, "purge", name="secret")
    assert seen(store)["reads"] == {("Board", "a")}
    with store.read() as db:
        assert "secret" not in json.dumps(carrying.offer(db).stated)


def test_a_declaration_that_fails_changes_nothing(store):
    load(store, EVENTS)
    declare(store, "dbt", declaration(tags=["pii"], target="b"))
    before = seen(store)
    with store.write() as db:
        with pytest.raises(ContrailError, match="name"):
            declarations.replace(db, "dbt", declaration(target="c", consumers={"": "a"}))
        with pytest.raises(ContrailError, match="reserved"):
            declarations.replace(db, "user", Declaration())
    assert seen(store) == before
