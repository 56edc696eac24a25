"""Lists of datasets and jobs, with filters, pages and totals."""

import random

import pytest

from contrail import answers
from contrail.store import Store
from contrail.store.database import tables as t
from tests.support import histories, shop
from tests.support.events import ask, change, dag_run, dataset, load, rows, run, run_id, task


def names(store, kind, dags=None, /, **filters):
    reply = answers.ask(store, f"list_{kind}", filters, dags)
    assert reply["total"] == len(reply[kind])
    return [each["name"] for each in reply[kind]]


def counts(store, kind, by, **filters):
    reply = ask(store, f"list_{kind}", count_by=by, limit=0, **filters)
    assert reply["total"] == sum(each["total"] for each in reply["counts"])
    return {each["value"]: each["total"] for each in reply["counts"]}


def test_datasets_by_system_database_and_schema(store):
    tables = ["shop.public.b", "shop.public.A", "shop.sales.c", "hr.public.d", "loose"]
    others = [dataset("shop.e", "mysql://my"), dataset("a.b/c.csv", "s3://lake"), dataset("x.y.z", "kafka://k")]
    load(store, run("j", 1, tables, others))
    assert counts(store, "datasets", "system") == {"kafka": 1, "mysql": 1, "postgres": 5, "s3": 1}
    assert counts(store, "datasets", "database") == {"": 3, "hr": 1, "shop": 4}
    assert counts(store, "datasets", "schema", namespace="postgresql://DB", database="shop") == {
        "public": 2,
        "sales": 1,
    }
    assert names(store, "datasets", database="SHOP", schema="public") == ["shop.public.A", "shop.public.b"]
    assert names(store, "datasets", system="PostgreSQL", database="") == ["loose"]
    assert names(store, "datasets", text="pub SHOP") == ["shop.public.A", "shop.public.b"]
    assert names(store, "datasets", schema="%") == names(store, "datasets", tag="\0") == []


@pytest.mark.parametrize("filters", [{}, {"schema": "s"}, {"state": "COMPLETED"}])
def test_pages_hold_each_once_also_where_names_begin_alike_at_length(store, filters):
    wanted = [f"s.{'é' * 3000}{n}" for n in range(5)] + [f"s.t{n:02}" for n in range(20)]
    load(store, run("j", 1, [], wanted))
    listed, offset = [], 0
    while offset is not None:
        page = ask(store, "list_datasets", limit=7, offset=offset, **filters)
        assert page["total"] == 25
        listed += [each["name"] for each in page["datasets"]]
        offset = page["next_offset"]
    assert (listed[:20], sorted(listed[20:])) == (wanted[5:], wanted[:5])
    assert ask(store, "list_datasets", offset=2**63, **filters)["datasets"] == []


def test_the_filters_of_the_shop(store):
    shop.fill(store)
    assert counts(store, "jobs", "kind") == {"dag": 2, "dashboard": 1, "task": 6}
    assert names(store, "jobs", kind="dashboard") == names(store, "jobs", owner="Finance") == ["Sales Overview"]
    assert names(store, "jobs", state="FAILED") == ["ingest.extract_orders"]
    assert names(store, "datasets", state="FAILED") == ["raw/orders"]
    assert names(store, "datasets", tag="PII") == ["shop.customers"]
    assert names(store, "datasets", owner="data-engineering") == ["raw/customers", "raw/orders"]
    assert names(store, "datasets", owner="analytics", namespace="s3://lake") == ["exports/crm.csv"]
    assert names(store, "datasets", dag="ingest", system="postgres") == ["shop.customers", "shop.orders"]
    assert names(store, "jobs", dag="ingest") == ["ingest", "ingest.extract_customers", "ingest.extract_orders"]
    assert ask(store, "list_labels") == {"tags": ["pii"], "owners": ["analytics", "data-engineering", "finance"]}


def test_an_owner_of_its_own_beats_the_writers_in_the_filter_too(store):
    tags = {"tags": {"tags": [{"key": "tier", "value": "gold"}]}}
    load(store, dag_run("d", 1, ["t"]), task("d", "t", 1, [], ["a", "b"], job_facets=tags))
    change(store, "apply", text="jobs: [{name: etl/d, owner: ann}]\ndatasets: [{name: b, owner: bo}]")
    assert (names(store, "datasets", owner="ann"), names(store, "datasets", owner="bo")) == (["a"], ["b"])
    assert names(store, "jobs", owner="ann") == ["d", "d.t"]
    assert names(store, "jobs", tag="tier") == names(store, "jobs", tag="gold") == ["d.t"]


def test_the_worst_writer_decides_for_a_dataset_and_the_worst_task_for_a_dag(store):
    load(
        store,
        dag_run("d", 1, ["good", "bad"]),
        task("d", "good", 1, [], ["both", "fine"], coverage="full"),
        task("d", "bad", 1, [], ["both"], coverage="partial", end="FAIL"),
        task("e", "unwatched", 1, [], ["unseen"]),
    )
    for kind in ("datasets", "jobs"):
        everything = ask(store, f"list_{kind}")[kind]
        for key, values in {"state": ["FAILED", "COMPLETED"], "coverage": ["full", "partial", "none"]}.items():
            for value in values:
                assert names(store, kind, **{key: value}) == [each["name"] for each in everything if each[key] == value]
    shown = {each["name"]: (each["state"], each["coverage"]) for each in ask(store, "list_datasets")["datasets"]}
    assert shown == {"both": ("FAILED", "partial"), "fine": ("COMPLETED", "full"), "unseen": ("COMPLETED", "none")}
    assert names(store, "jobs", kind="dag", coverage="partial") == ["d"]


def test_totals_follow_every_change(store):
    load(store, run("j", 1, ["s.a"], ["s.b", "s.c"]))
    changes = [
        ("hide", {"name": "s.a"}, ["s.b", "s.c"]),
        ("unhide", {"name": "s.a"}, ["s.a", "s.b", "s.c"]),
        ("alias", {"alias": "s.a", "dataset": "s.b"}, ["s.b", "s.c"]),
        ("unalias", {"name": "s.a"}, ["s.a", "s.b", "s.c"]),
        ("alias", {"alias": "postgres://new:5432/n.x", "dataset": "s.b"}, ["s.a", "s.b", "s.c"]),
        ("unalias", {"name": "n.x"}, ["s.a", "s.b", "s.c"]),
        ("rebuild", {}, ["s.a", "s.b", "s.c"]),
    ]
    for action, arguments, expected in changes:
        change(store, action, **arguments)
        assert names(store, "datasets") == expected, action
    change(store, "hide", name="j", job=True)
    assert names(store, "jobs") == []
    change(store, "purge", name="s.a")
    assert names(store, "datasets") == []


@pytest.mark.parametrize("seed", range(4))
def test_the_lists_hold_just_what_the_store_does_after_any_history(tmp_path, seed):
    with Store(f"sqlite:///{tmp_path}/store.db") as store:
        load(store, *([event] for event in histories.any_history(random.Random(seed))))
        for kind, table in (("datasets", t.datasets), ("jobs", t.jobs)):
            assert sorted(names(store, kind)) == sorted(name for _, name in rows(store, table, "id", "name"))


def test_a_triggered_dag_tells_a_limited_reader_nothing_of_its_triggers_owner(store):
    trigger = {
        "parent": {
            "run": {"runId": run_id("theirs.trigger", 1, 0)},
            "job": {"namespace": "etl", "name": "theirs.trigger"},
        }
    }
    triggered = dag_run("mine", 1, ["t"])
    for event in triggered:
        event["run"]["facets"] = trigger
    load(store, task("theirs", "trigger", 1), triggered)
    change(store, "apply", text="jobs: [{name: etl/theirs.trigger, owner: ann}]")
    assert names(store, "jobs", {"mine", "theirs"}, owner="ann") == ["mine", "theirs.trigger"]
    assert names(store, "jobs", {"mine"}, owner="ann") == []
    assert answers.ask(store, "list_jobs", {}, {"mine"})["jobs"][0]["owners"] == []


def test_a_limited_reader_counts_only_their_own(store):
    shop.fill(store)
    assert names(store, "datasets", {"ingest"}) == ["shop.customers", "shop.orders", "raw/customers", "raw/orders"]
    assert names(store, "jobs", {"ingest"}, kind="dag") == ["ingest"]
    assert names(store, "datasets", set()) == names(store, "jobs", {"ingest"}, owner="analytics") == []
    assert answers.ask(store, "list_labels", {}, {"warehouse"}) == {"tags": [], "owners": ["analytics"]}
