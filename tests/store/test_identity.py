"""One dataset, one node."""

from datetime import date, timedelta

import pytest

from contrail.model import facets as own
from contrail.store.database import tables as t
from contrail.store.derive import registry
from contrail.store.read import find, history, runs, slots
from contrail.store.read.graph import WRITE, Graph
from contrail.store.read.labels import datasets_tagged
from contrail.store.stated import labels
from contrail.support.errors import ContrailError
from tests.support.events import ask, change, column_lineage, dataset, flows, load, rows, run, schema, when

LAKE, HIVE = "s3://lake", "hive://meta:9083"


def files(key, **facets):
    return dataset(key, LAKE, **facets)


def table_at(key, table="db.t"):
    return files(key, symlinks={"identifiers": [{"namespace": HIVE, "name": table, "type": "TABLE"}]})


def names(store):
    return rows(store, t.datasets, "name")


def column_sources(store, name):
    with store.read() as db:
        edges = Graph(db).of_datasets(WRITE, [find.dataset(db, name).id])
        mappings = slots.mappings(db, {edge.mapping_id for edge in edges})
        return set(
            registry.dataset_ids(db, {edge.source_name_id for each in mappings.values() for edge in each}).values()
        )


def found(store, text):
    with store.read() as db:
        return find.dataset(db, text)


def test_two_spellings_are_one_node_in_column_facets_too(store):
    output = dataset("out", columnLineage=column_lineage("s3a://lake", id=[("/k", "id")]))
    load(store, run("write", 0, [], [dataset("/k", "s3a://lake")]), run("read", 1, [files("k")], [output]))
    assert flows(store) == {(None, "write", "k"), ("k", "read", "out")}
    assert column_sources(store, "out") == {found(store, "s3a://lake/k").id}


def test_a_year_of_daily_partitions_is_one_node_and_each_run_keeps_its_own(store):
    events = []
    for day in range(365):
        key = f"ev/dt={date(2026, 1, 1) + timedelta(day)}/part-0.parquet"
        events += run(
            "j", day - 365, [files(key)], [dataset("out", columnLineage=column_lineage(LAKE, id=[(key, "id")]))]
        )
    load(store, events)
    assert names(store) == {"ev", "out"}
    assert len(rows(store, t.documents)) == len(rows(store, t.shapes)) == 1
    ev = found(store, "s3://lake/ev/dt=2026-05-12/part-0.parquet")
    assert found(store, "ev/dt=2026-05-12").id == ev.id
    with store.read() as db:
        details = history.run_details(db, runs.versions(db, found(store, "out").id, limit=2))
    assert [detail.inputs[ev.id].partitions for detail in details] == [{"dt=2026-12-31"}, {"dt=2026-12-30"}]


def test_names_that_may_be_other_data_stay_apart(store):
    keys = {"Key", "key", "ev/country=DE", "ev/country=FR"}
    load(store, run("j", 0, [], [*map(files, keys), *(files(f"d/dt=2026-05-12/{n}.parquet") for n in ("a", "b"))]))
    assert names(store) == keys | {"d/a.parquet", "d/b.parquet"}


@pytest.mark.parametrize(
    "root", [files("ev"), files("ev/*/*.parquet"), files("ev", own_facets={own.ACCESS: {"root": True}})]
)
def test_other_partitions_fold_once_their_root_is_named(store, root):
    load(store, run("w", 0, [], [files(f"ev/country={each}/dt=2026-05-12/part-0.parquet") for each in ("DE", "FR")]))
    load(store, run("r", 1, [root], ["out"]), run("w", 2, [], [files("ev/country=IT/extra.csv")]))
    assert flows(store) == {(None, "w", "ev"), (None, "w", "ev/extra.csv"), ("ev", "r", "out")}


def test_a_folder_that_only_folding_arrived_at_is_no_root(store):
    load(store, run("w", 0, [], [files("ev/part-0.parquet"), files("ev/env=prod/part-0.parquet")]))
    assert names(store) == {"ev", "ev/env=prod"}


def test_a_symlink_that_arrives_last_joins_two_names(store):
    load(store, run("w", 0, ["in"], [files("t", schema=schema("id"))]), run("r", 1, [dataset("db.t", HIVE)], ["out"]))
    assert names(store) == {"in", "t", "db.t", "out"}
    load(store, [{"eventTime": when(2), "dataset": table_at("t")}])
    assert flows(store) == {("in", "w", "db.t"), ("db.t", "r", "out")}
    assert rows(store, t.columns, "dataset_id", "name") == {(found(store, "s3://lake/t").id, "id")}


def moved_table():
    """`weekly` read the table, and `by_path` its folder, before it was rebuilt into another."""
    old = table_at("v1")
    old["facets"] |= {"schema": schema("email"), "tags": {"tags": [{"key": "pii", "field": "email"}]}}
    report = dataset("report", columnLineage=column_lineage(LAKE, email=[("v1", "email")]))
    return [
        *run("build", 0, ["raw"], [old]),
        *run("weekly", 1, [table_at("v1")], [report]),
        *run("by_path", 1, [files("v1")]),
        *run("build", 2, ["raw"], [table_at("v2")]),
    ]


def test_a_table_that_moves_keeps_its_readers_tags_and_column_lineage(store):
    load(store, moved_table())
    assert flows(store) == {("raw", "build", "db.t"), ("db.t", "weekly", "report"), ("db.t", "by_path", None)}
    assert {each["name"] for each in ask(store, "pii")["findings"]} == {"db.t", "report"}


@pytest.mark.parametrize("step", [1, -1])
def test_a_folder_that_another_table_takes_over_does_not_join_the_two(store, step):
    events = moved_table() + run("other", 3, ["x"], [table_at("v1", "db.u")])
    load(store, *([each] for each in events[::step]))
    kept = {("raw", "build", "db.t"), ("db.t", "weekly", "report")}
    assert flows(store) == kept | {("x", "other", "db.u"), ("db.u", "by_path", None)}
    assert column_sources(store, "report") == {found(store, "db.t").id}
    assert {each["name"] for each in ask(store, "pii")["findings"]} == {"db.t", "report"}
    with store.read() as db:
        [detail] = history.run_details(db, runs.of_job(db, find.job(db, "weekly")))
    assert detail.inputs.keys() == {found(store, "db.t").id}


def test_tables_that_swap_their_folders_stay_apart(store):
    for day, (first, second) in enumerate(["ab", "ba", "ab"]):
        load(store, run("j", day, [], [table_at(first), table_at(second, "db.u")]))
        assert (found(store, f"{LAKE}/{first}").name, found(store, f"{LAKE}/{second}").name) == ("db.t", "db.u")


@pytest.mark.parametrize(
    ("catalog", "side", "count"), [(HIVE, "outputs", 2), (HIVE, "inputs", 1), ("glue", "outputs", 1)]
)
def test_a_table_that_has_not_moved_loses_its_folder_only_to_a_later_writer_in_its_catalog(store, catalog, side, count):
    other = files("v1", symlinks={"identifiers": [{"namespace": catalog, "name": "db.u"}]})
    load(store, run("j", 0, [], [table_at("v1")]), run("k", 1, **{side: [other]}))
    assert len(names(store)) == count


def test_a_table_may_also_name_its_location_as_the_symlink(store):
    def table(key):
        return dataset("db.t", HIVE, symlinks={"identifiers": [{"namespace": LAKE, "name": key, "type": "LOCATION"}]})

    load(store, run("j", 0, [], [table("v1")]), run("j", 1, [], [table("v2")]))
    assert names(store) == {"db.t"}
    assert found(store, "v2").name == "db.t"


def test_an_alias_applies_to_old_data_and_can_be_removed(store):
    load(store, run("j", 0, ["old"], ["copy"], code="1"), run("j", 1, ["new"], ["orders"], code="2"))
    before = flows(store)
    change(store, "alias", alias="copy", dataset="orders")
    assert flows(store) == {("new", "j", "orders")}
    change(store, "rebuild")
    assert flows(store) == {("new", "j", "orders")}
    change(store, "unalias", name="copy")
    assert flows(store) == before


def test_a_users_tag_follows_its_name_into_a_merge(store):
    load(store, run("j", 0, ["copy"], ["orders"]))
    with store.write() as db:
        labels.add(db, [labels.Label(found(store, "copy").id, "tag", "PII", "email")])
    change(store, "alias", alias="copy", dataset="orders")
    with store.read() as db:
        assert datasets_tagged(db, "pii") == [labels.Label(found(store, "orders").id, "tag", "PII", "email")]


def test_an_alias_may_be_stated_before_any_event_names_it(store):
    load(store, run("w", 0, [], ["orders"]))
    change(store, "alias", alias="postgresql://replica/orders", dataset="orders")
    assert ask(store, "aliases")["aliases"][0]["alias"] == "postgres://replica:5432/orders"
    change(store, "unalias", name="postgres://replica/orders")
    assert len(rows(store, t.datasets)) == 1
    change(store, "alias", alias="postgresql://replica/orders", dataset="orders")
    load(store, run("r", 1, [dataset("orders", "postgres://replica:5432")]))
    assert len(rows(store, t.datasets)) == 1


def test_aliases_in_a_circle_are_one_dataset(store):
    load(store, run("j", 0, ["a", "b", "c"]))
    for alias, target in ("ab", "bc", "ca"):
        change(store, "alias", alias=alias, dataset=target)
    assert names(store) == {"a"}


@pytest.mark.parametrize(
    ("sent", "split", "apart"),
    [
        ([table_at("t")], "s3://lake/t", {"t", "db.t"}),
        ([files("ev"), files("ev/env=dev"), files("ev/env=prod")], "ev/env=dev", {"ev", "ev/env=dev"}),
        ([files("s/2026-05-11/part-0"), files("s/2026-05-12/part-0")], "s3://lake/s/2026-05-12", {"s", "s/2026-05-12"}),
        ([files("k"), dataset("/k", "s3a://lake")], "s3a://lake/k", {"k", "/k"}),
    ],
    ids=["symlink", "root", "date", "spelling"],
)
def test_a_user_can_undo_any_merge_and_undo_that(store, sent, split, apart):
    load(store, run("j", 0, [], sent))
    merged = names(store)
    assert len(merged) == 1
    checked_before = [store.check(each) for each in run("k", 1, sent)]
    change(store, "split", name=split)
    store.append(checked_before)
    assert names(store) == apart
    assert {source for source, job, _ in flows(store) if job == "k"} == apart - {"db.t"}
    change(store, "unalias", name=ask(store, "aliases")["split"][0])
    assert names(store) == merged
    assert ask(store, "aliases")["split"] == []


def test_a_split_of_a_name_that_was_never_sent_changes_nothing(store):
    load(store, run("j", 0, [], [files("s/2026-05-11")]))
    with pytest.raises(ContrailError, match="no event names"):
        change(store, "split", name="s3://lake/s/2026-05-12")
    assert ask(store, "aliases")["split"] == []
