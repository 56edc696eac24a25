import random

import pytest

from contrail import answers
from contrail.answers.wording import path_text
from contrail.store.read.find import NotFoundError
from tests.support.columns import derived
from tests.support.events import ask, change, dag_run, dataset, load, run, schema, task

ORDERS = dataset("orders", schema=schema("id", "amount", "status", "note"))


def reached(store, name="orders", column="amount", kind="datasets"):
    return {each["name"]: each["certainty"] for each in ask(store, "impact", name=name, column=column)[kind]}


def columns(store, name="orders", column="amount"):
    return {f"{each['name']}.{each['column']}" for each in ask(store, "impact", name=name, column=column)["columns"]}


def test_only_what_depends_on_the_column_is_listed(store):
    load(
        store,
        run("total", 0, [ORDERS], [derived("totals", total="sum orders:amount", status="orders:status")]),
        run("note", 0, [ORDERS], [derived("notes", note="orders:note")]),
        run("report", 0, ["totals"], [derived("report", revenue="totals:TOTAL")]),
        run("count", 0, ["totals"], [derived("statuses", status="totals:status")]),
    )
    answer = ask(store, "impact", name="orders", column="Amount")
    assert reached(store) == {"totals": "certain", "report": "certain"}
    assert columns(store) == {"totals.total", "report.revenue"}
    assert [job["name"] for job in answer["jobs"]] == ["total", "report"]
    assert path_text(answer["datasets"][1]["path"]) == (
        "orders.amount -> [total: aggregation] -> totals.total -> [report: identity] -> report.revenue"
    )


@pytest.mark.parametrize("use", ["filter", "join"])
def test_a_filter_or_join_key_reaches_all_that_is_made_of_those_rows(store, use):
    load(
        store,
        run("pick", 0, [ORDERS], [derived("big", f"{use} orders:amount", id="orders:id")]),
        run("copy", 0, ["big"], [derived("ids", id="big:id")]),
    )
    assert reached(store) == {"big": "certain", "ids": "certain"}
    assert ask(store, "impact", name="orders", column="amount")["datasets"][0]["whole"] == "certain"
    assert reached(store, column="note") == {}


def test_all_beyond_a_job_without_column_lineage_is_possible(store):
    load(store, run("export", 0, [ORDERS], ["dump"]), run("copy", 0, ["dump"], [derived("ids", id="dump:id")]))
    assert reached(store) == {"dump": "possible", "ids": "possible"}
    assert reached(store, column=None) == {"dump": "certain", "ids": "certain"}


@pytest.mark.parametrize(("how", "coverage", "of_edge"), [("guess", "full", "possible"), ("", "partial", "certain")])
def test_inferred_or_partly_seen_lineage_proves_nothing_about_other_columns(store, how, coverage, of_edge):
    load(store, run("frame", 0, [ORDERS], [derived("out", id=f"{how} orders:id", twice="")], coverage=coverage))
    assert reached(store) == {"out": "possible"}
    assert reached(store, column="id") == {"out": of_edge}


def test_a_change_may_reach_each_column_of_unknown_origin(store):
    load(store, run("frame", 0, [ORDERS], [derived("out", id="guess orders:id", twice="")]))
    assert columns(store) == {"out.id", "out.twice"}
    assert reached(store, kind="columns") == {"out": "possible"}


def test_a_column_is_spelled_as_its_writer_has_it(store):
    lineage = derived("file", id="guess orders:id")["facets"]["columnLineage"]
    lineage["contrail_origins"] = {"unknown": ["id", "amount"]}
    load(store, run("frame", 0, [ORDERS], [dataset("file", columnLineage=lineage)]))
    load(store, run("copy", 0, ["file"], [derived("loaded", AMOUNT="file:AMOUNT")]))
    assert ask(store, "impact", name="file", column="Amount")["root"]["column"] == "amount"


def test_a_source_that_no_edge_explains_may_be_a_join(store):
    load(store, run("join", 0, [ORDERS, "users"], [derived("buyers", name="users:name")]))
    assert reached(store) == {"buyers": "possible"}


def test_a_column_that_its_producer_did_not_trace_may_be_its_namesake(store):
    load(store, run("copy", 0, [ORDERS], [derived("out", id="orders:id", Amount="", loaded_at="")]))
    load(store, run("update", 0, [ORDERS], [derived("orders", id="", amount="", status="orders:id", note="")]))
    assert (reached(store), reached(store, kind="jobs")) == ({"out": "possible"}, {"copy": "possible"})
    assert reached(store, column="note") == {}


def test_one_job_with_two_separate_outputs(store):
    outputs = [derived("totals", total="orders:amount"), derived("names", name="users:name")]
    load(store, run("both", 0, [ORDERS, "users"], outputs))
    assert reached(store) == {"totals": "certain"}
    assert reached(store, column=None) == {"totals": "certain", "names": "possible"}


def test_a_failed_or_older_run_without_column_lineage_casts_no_doubt(store):
    load(
        store,
        run("note", 0, [ORDERS], ["notes"]),
        run("note", 1, [ORDERS], [derived("notes", note="orders:note")]),
        run("note", 2, [ORDERS], ["notes"], end="FAIL"),
        run("note", 3, [ORDERS], end="FAIL"),
    )
    assert reached(store) == reached(store, kind="jobs") == {}


def test_a_diamond_takes_the_surer_way_even_if_it_is_longer(store):
    load(
        store,
        run("short", 0, [ORDERS], ["end"]),
        run("first", 0, [ORDERS], [derived("middle", x="orders:amount")]),
        run("second", 0, ["middle"], [derived("end", y="middle:x")]),
    )
    end = ask(store, "impact", name="orders", column="amount")["datasets"][1]
    assert (end["name"], end["certainty"], end["depth"], end["whole"]) == ("end", "certain", 2, "possible")


def test_cycles_and_self_loops(store):
    load(
        store,
        run("update", 0, [ORDERS], [derived("orders", id="", amount="orders:amount", status="case orders:amount")]),
        run("out", 0, ["orders"], [derived("copy", state="orders:status")]),
        run("back", 0, ["copy"], [derived("orders", note="copy:state", amount="copy:state")]),
    )
    assert columns(store) == {"orders.status", "copy.state", "orders.note"}
    assert reached(store) == {"copy": "certain"}


def test_a_field_and_the_column_that_holds_it(store):
    load(store, run("flatten", 0, ["users"], [derived("cities", city="users:address.city", id="users:id")]))
    assert columns(store, "users", "address") == {"cities.city"}
    assert columns(store, "users", "address.street") == set()


def test_consumers_and_owners(store):
    airflow_default = {"ownership": {"owners": [{"name": "airflow"}]}}
    totals = derived("totals", total="orders:amount", status="orders:status")
    load(
        store, dag_run("sales", 0, ["total"]), task("sales", "total", 0, [ORDERS], [totals], job_facets=airflow_default)
    )
    text = """
    consumers:
      - {name: Revenue, owner: finance, reads: [{dataset: totals, columns: [total]}]}
      - {name: Statuses, owner: support, reads: [{dataset: totals, columns: [status]}]}
      - {name: Notebook, type: notebook, reads: totals}
    jobs:
      - {name: sales, owner: data}
    """
    change(store, "apply", text=text)
    answer = ask(store, "impact", name="orders", column="amount")
    assert reached(store, kind="consumers") == {"Revenue": "certain", "Notebook": "possible"}
    assert answer["owners"] == ["data", "finance"]
    assert answer["datasets"][0]["owners"] == ["data"]


def test_a_withheld_column_may_have_any_name(store):
    load(store, run("copy", 0, [dataset("wide", schema=schema("id", "***"))], ["copied"]))
    assert reached(store, "wide", "anything") == {"copied": "possible"}


def test_a_mistyped_column_is_not_taken_for_an_unused_one(store):
    load(store, run("load", 0, [], [ORDERS]))
    with pytest.raises(NotFoundError, match=r"has no column 'amuont'\. It has 'amount'"):
        reached(store, column="amuont")


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("mart.daily_revnue", "Did you mean 'mart.daily_revenue'?"),
        ("daily_revenue.day", "If 'day' is a column, name only its dataset: 'daily_revenue'"),
        ("build", "Ask about one that 'build' writes: 'mart.daily_revenue'"),
        ("Board", "Ask about one that 'Board' reads: 'mart.daily_revenue'"),
        ("daisy", "ends in 'daisy'"),
        ("", "ends in ''"),
    ],
)
def test_a_name_that_is_no_datasets_gets_advice(store, name, advice):
    load(store, run("build", 0, [ORDERS], ["mart.daily_revenue"]), run("Board", 0, ["mart.daily_revenue"]))
    for question in ("impact", "why"):
        with pytest.raises(NotFoundError) as refusal:
            ask(store, question, name=name)
        assert str(refusal.value).endswith(advice)
        with pytest.raises(NotFoundError, match=r"ends in '[^']*'$"):
            answers.ask(store, question, {"name": name}, dags={"another"})


def test_a_limited_reader_sees_no_other_dag(store):
    load(store, task("mine", "a", 0, [ORDERS], ["one"]), task("theirs", "b", 0, [ORDERS], ["two"]))
    answer = answers.ask(store, "impact", {"name": "orders"}, dags={"mine"})
    assert answer["limited"] and [job["name"] for job in answer["jobs"]] == ["mine.a"]
    assert "theirs" not in str(answer)


def test_a_long_chain_keeps_both_ends_of_its_path_and_stops_at_the_limit(store):
    load(store, [event for n in range(60) for event in run(f"j{n}", 0, [f"t{n}"], [f"t{n + 1}"])])
    path = ask(store, "impact", name="t0")["datasets"][-1]["path"]
    assert (path[0]["name"], path[1]["skipped"], path[-1]["name"], len(path)) == ("t0", 20, "t60", 41)
    cut = ask(store, "impact", name="t0", max_nodes=10)
    assert cut["truncated"] and len(cut["datasets"]) == 10


@pytest.mark.parametrize("seed", range(5))
def test_random_graphs_agree_with_a_plain_closure(store, seed):
    pick = random.Random(seed)
    places = [(f"t{table}", column) for table in range(8) for column in "abc"]
    edges = {(places[0], places[4]), *((pick.choice(places), pick.choice(places)) for _ in range(35))}
    for number, (source, target) in enumerate(sorted(edges)):
        load(store, run(f"j{number}", 0, [source[0]], [derived(target[0], **{target[1]: ":".join(source)})]))
    closure = {places[0]}
    for _ in places:
        closure |= {target for source, target in edges if source in closure}
    assert columns(store, *places[0]) == {".".join(place) for place in closure - {places[0]}}
