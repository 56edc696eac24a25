import pytest

from contrail import answers
from contrail.answers.pages import neighbourhood
from contrail.store.read.find import NotFoundError
from contrail.support.errors import ContrailError
from tests.support import shop
from tests.support.columns import derived
from tests.support.events import ask, change, dag_run, dataset, event, load, run, schema, task, when


@pytest.fixture
def filled(store):
    shop.fill(store)
    return store


def id_of(store, text, kind="datasets"):
    return ask(store, "search", text=text)[kind][0]["id"]


def names(items):
    return sorted(each["name"] for each in items)


def test_search(filled):
    def found(text):
        answer = ask(filled, "search", text=text)
        return {
            kind: [(each["name"], each.get("column"))[: 1 + (kind == "columns")] for each in items]
            for kind, items in answer.items()
            if items and kind != "totals"
        }

    assert found("REVEN") == {
        "datasets": [("mart.daily_revenue",)],
        "columns": [("mart.daily_revenue", "revenue")],
        "jobs": [("warehouse.build_revenue",)],
    }
    assert found("dim.orders.amo") == found("dim amount") == {"columns": [("dim.orders", "amount")]}
    assert found("orders lake") == found("s3a://lake/raw/orders") == {"datasets": [("raw/orders",)]}
    assert found("%") == found(" ") == found("\0") == {}


def test_the_overview_shows_what_failed_and_what_it_reaches(filled):
    answer = ask(filled, "overview")
    (trouble,) = answer["troubles"]
    assert (trouble["name"], trouble["reached"], trouble["owners"]) == (
        "ingest.extract_orders",
        5,
        ["data-engineering"],
    )
    assert (names(trouble["consumers"]), names(answer["dags"])) == (["Sales Overview"], ["ingest", "warehouse"])


def test_the_overview_shows_what_is_late(store):
    for day in range(6):
        load(store, run("steady", day), run("stopped", day, [], ["a"]) * (day < 4), run("once", 0))
    assert [(each["name"], each["trouble"]) for each in ask(store, "overview")["troubles"]] == [("stopped", "late")]


def test_a_job_is_late_whatever_ran_long_before_and_after_an_outage(store):
    load(store, run("steady", 10), *(run("stopped", day, [], ["a"]) for day in (-400, *range(-30, -5), 6)))
    assert [(each["name"], each["trouble"]) for each in ask(store, "overview")["troubles"]] == [("stopped", "late")]


def test_the_overview_of_lineage_that_is_only_declared(store):
    assert ask(store, "overview")["is_empty"]
    load(store, [event(None, "plan", when(0), None, ["a"], ["b"])])
    answer = ask(store, "overview")
    assert (answer["is_empty"], answer["last_heard"], names(answer["datasets"])) == (False, None, ["b"])


def test_a_lit_edge_beside_a_hub_keeps_its_evidence(store):
    declared = {"contrail_access": {"evidence": "declared"}}
    sources = [dataset(f"in{n}", own_facets=declared) for n in range(60)]
    load(store, [each for n in range(60) for each in run(f"use{n}", 0, sources[-5:], [f"out{n}"])])
    load(store, run("join", 0, sources, [derived("wide", x=", ".join(f"in{n}:x" for n in range(55, 60)))]))
    graph = ask(store, "neighbourhood", id=id_of(store, "wide"), column="x")
    assert [edge["evidence"] for edge in graph["edges"] if edge["lit"]].count("declared") == 5


def test_a_consumers_columns_follow_its_dataset_to_another_name(filled):
    load(filled, run("copy", 0, [], ["bi.revenue"]))
    change(filled, "alias", alias="mart.daily_revenue", dataset="bi.revenue")
    board = ask(filled, "job", id=id_of(filled, "Sales", "jobs"))
    assert board["uses"] == [{"id": board["inputs"]["items"][0]["id"], "columns": ["day", "revenue"]}]


def test_one_hop_opens_and_then_more(filled):
    root = id_of(filled, "daily_revenue")
    graph = ask(filled, "neighbourhood", id=root)
    assert names(graph["jobs"]) == ["Sales Overview", "warehouse.build_revenue"]
    assert {each["name"]: each["more"] for each in graph["datasets"]} == {
        "mart.daily_revenue": [],
        "dim.orders": ["up", "down"],
    }
    graph = ask(filled, "neighbourhood", id=root, opened=[{"id": id_of(filled, "dim.orders"), "side": "up"}])
    assert names(graph["datasets"]) == ["dim.orders", "mart.daily_revenue", "raw/customers", "raw/orders"]
    assert sorted(edge["evidence"] for edge in graph["edges"]) == ["declared", *["observed"] * 5]


def test_a_hub_opens_a_page_at_a_time(store):
    load(store, [event for n in range(20) for event in run(f"read{n}", 0, ["hub"], [f"out{n}"])])
    hub = id_of(store, "hub")
    pages = [ask(store, "neighbourhood", id=hub, opened=[{"id": hub, "side": "down"}] * count) for count in range(3)]
    assert [(len(page["jobs"]), page["datasets"][0]["more"]) for page in pages] == [
        (8, ["down"]),
        (16, ["down"]),
        (20, []),
    ]


def test_a_columns_path_opens_and_lights_up(filled):
    graph = ask(filled, "neighbourhood", id=id_of(filled, "dim.orders"), column="AMOUNT")
    lit = {
        f"{each['name']}.{column['name']}" for each in graph["datasets"] for column in each["columns"] if column["lit"]
    }
    assert lit == {"shop.orders.amount", "raw/orders.amount", "dim.orders.amount", "mart.daily_revenue.revenue"}
    assert sum(edge["lit"] and not edge["possible"] for edge in graph["edges"]) == 7
    assert names(each for each in graph["datasets"] if each["possible"]) == ["exports/crm.csv"]


def test_a_column_that_decides_rows_leads_on_from_that_dataset(store):
    load(store, run("pick", 0, ["a"], [derived("b", "filter a:status", x="a:x")]))
    load(store, run("copy", 0, ["b"], [derived("c", x="b:x")]))
    graph = ask(store, "neighbourhood", id=id_of(store, "a"), column="status")
    assert names(each for each in graph["datasets"] if each["lit"] and not each["possible"]) == ["a", "b", "c"]


def test_a_chosen_neighbour_is_shown_even_in_a_full_graph(store, monkeypatch):
    monkeypatch.setattr(neighbourhood, "MOST_NODES", 21)
    load(store, [event for n in range(50) for event in run(f"read{n}", 0, ["hub"], [f"out{n}"])])
    down = {"id": id_of(store, "hub"), "side": "down"}
    full = ask(store, "neighbourhood", id=down["id"], opened=[down | {"chain": True}])
    readers = ask(store, "neighbours", **down)["jobs"]
    chosen = next(job for job in readers if job["name"] not in names(full["jobs"]))
    graph = ask(store, "neighbourhood", id=down["id"], opened=[down | {"chain": True}, down | {"chosen": chosen["id"]}])
    assert (full["truncated"], len(readers)) == (True, 50)
    assert names(graph["jobs"]) == names([*full["jobs"], chosen])


def test_a_run_in_progress_was_running_unless_another_map_index_had_failed(store):
    load(store, task("d", "t", 0, map_index=0, end="FAIL"), task("d", "t", 0, map_index=1, minute=2))
    load(store, task("d", "t", 0, map_index=0, minute=9, try_number=2))
    job = ask(store, "airflow_job", dag="d", task="t")["id"]
    states = [ask(store, "subject", id=job, at=when(0, minute))["state"] for minute in (-1, 0.5, 2.5, 9.5, 11)]
    assert states == [None, "RUNNING", "FAILED", "RUNNING", "COMPLETED"]


def test_the_nearest_runs_are_those_of_jobs_that_the_reader_may_see(store):
    load(store, task("open", "t", 0), task("open", "t", 4), task("secret", "t", 1), task("secret", "t", 3))
    given = {"ids": [ask(store, "airflow_job", dag=dag, task="t")["id"] for dag in ("open", "secret")], "at": when(2)}
    assert ask(store, "nearest_changes", **given) == {"before": "2026-05-12T00:01:00Z", "after": "2026-05-14T00:00:00Z"}
    limited = answers.ask(store, "nearest_changes", given, {"open"})
    assert limited == {"before": "2026-05-11T00:01:00Z", "after": "2026-05-15T00:00:00Z"}


def test_why_refuses_times_in_the_wrong_order(filled):
    with pytest.raises(ContrailError, match="later than the time when it was wrong"):
        ask(filled, "why", name="dim.orders", since=when(5), at=when(3))


def test_cycles_and_self_loops_in_a_columns_path(store):
    load(
        store,
        run("there", 0, ["a", "b"], [derived("b", x="a:x, b:x")]),
        run("back", 0, ["b"], [derived("a", x="b:x")]),
    )
    graph = ask(store, "neighbourhood", id=id_of(store, "a"), column="x")
    assert [edge["lit"] for edge in graph["edges"]] == [True] * 5


def test_the_graph_as_it_was(filled):
    graph = ask(filled, "neighbourhood", id=id_of(filled, "raw/orders"), at=when(2, 60))
    assert {job["state"] for job in graph["jobs"]} == {"COMPLETED"}
    assert {each["name"]: each["column_count"] for each in graph["datasets"]}["dim.orders"] == 5
    assert ask(filled, "neighbourhood", id=graph["root"], at=when(-1))["edges"] == []


def test_a_datasets_details(filled):
    orders = ask(filled, "dataset", id=id_of(filled, "dim.orders"))
    assert [step["change"] and step["change"]["added"] for step in orders["schemas"]] == [["channel"], None]
    assert [version["rows"] for version in orders["versions"][:2]] == [40, 1036]
    assert names(orders["producers"]["items"]) == ["warehouse.load_orders"]
    assert ask(filled, "dataset", id=id_of(filled, "raw/orders"))["partitions"][0]["name"] == "dt=2026-05-19"


def test_a_jobs_details(filled):
    job = ask(filled, "job", id=ask(filled, "airflow_job", dag="ingest", task="extract_orders")["id"])
    assert (job["runs"][0]["error"], job["runs"][1]["seconds"]) == (f"connection refused: {shop.HOSTILE}", 60)
    assert job["total_runs"] == len(job["runs"]) > 1
    assert ask(filled, "job", id=id_of(filled, "build_revenue", "jobs"))["sql"] == shop.REVENUE_SQL


def test_a_limited_reader_gets_nothing_of_another_dag(filled):
    def limited(question, **arguments):
        return answers.ask(filled, question, arguments, dags={"ingest"})

    shared = id_of(filled, "raw/customers")
    seen = [
        limited("overview"),
        *(limited("search", text=text) for text in ("orders", "revenue", "dim.orders.amount", "sales")),
        *(limited(question, id=shared) for question in ("subject", "dataset")),
        limited("neighbourhood", id=shared, column="email"),
        limited("neighbourhood", id=shared, column="email", at=when(5)),
    ]
    assert "ingest.extract_orders" in str(seen)
    assert not [word for word in ("warehouse", "dim.orders", "revenue", "Sales", "analytics") if word in str(seen)]
    for question in ("subject", "job", "neighbourhood"):
        with pytest.raises(NotFoundError):
            limited(question, id=id_of(filled, "build_revenue", "jobs"))
    with pytest.raises(NotFoundError):
        limited("airflow_job", dag="warehouse")


@pytest.mark.parametrize("text", ["", "zz", "f" * 16, "0" * 16])
def test_an_unknown_or_hidden_id(store, text):
    load(store, run("load", 0, [], ["a"]))
    hidden = id_of(store, "a")
    change(store, "hide", name="a")
    for key in (text, hidden):
        with pytest.raises(NotFoundError):
            ask(store, "subject", id=key)


@pytest.mark.parametrize(
    ("days", "expected"),
    [
        ("a a ab ab a a", [(4, [], ["b"]), (2, ["b"], []), (0, None, None)]),
        ("a ab a ac", [(3, ["c"], []), (2, [], ["b"]), (1, ["b"], []), (0, None, None)]),
        ("a ab a ab", [(3, ["b"], []), (2, [], ["b"]), (1, ["b"], []), (0, None, None)]),
        ("a ab a a ab ab a", [(6, [], ["b"]), (4, ["b"], []), (2, [], ["b"]), (1, ["b"], []), (0, None, None)]),
        ("a ab a ac a", [(4, [], ["c"]), (3, ["c"], []), (2, [], ["b"]), (1, ["b"], []), (0, None, None)]),
        ("a ab " * 15, [(day, ["b"] * (day % 2), ["b"] * (1 - day % 2)) for day in range(29, 9, -1)]),
    ],
)
def test_a_schema_that_comes_back(store, days, expected):
    load(store, *(run("j", day, [], [dataset("t", schema=schema(*text))]) for day, text in enumerate(days.split())))
    steps = ask(store, "dataset", id=id_of(store, "t"))["schemas"]
    assert [
        (step["from"], step["change"] and step["change"]["added"], step["change"] and step["change"]["removed"])
        for step in steps
    ] == [(when(day).replace("+00:00", "Z"), added, removed) for day, added, removed in expected]


def test_a_source_whose_reader_sees_a_schema_come_back_twice(store):
    load(store, *(run("j", day, [dataset("t", schema=schema(*"ab"[: 1 + day % 2]))]) for day in range(5)))
    assert [step["columns"] for step in ask(store, "dataset", id=id_of(store, "t"))["schemas"]] == [1, 2, 1, 2, 1]


@pytest.mark.parametrize("is_mapped", [False, True])
def test_schemas_that_jobs_or_map_indexes_report_side_by_side_count_once(store, is_mapped):
    for day in range(4):
        for n, text in enumerate(["a", "ab"]):
            name, index = ("t", n) if is_mapped else (text, None)
            load(store, task("d", name, day, [], [dataset("x", schema=schema(*text))], map_index=index, minute=n))
    assert sorted(step["columns"] for step in ask(store, "dataset", id=id_of(store, "x"))["schemas"]) == [1, 2]


@pytest.mark.parametrize("order", [list, reversed])
@pytest.mark.parametrize(
    ("ends", "state"),
    [
        (["FAIL", "COMPLETE"], "FAILED"),
        (["FAIL", "ABORT", None], "FAILED"),
        (["ABORT", "COMPLETE"], "ABORTED"),
        ([None, "COMPLETE"], "RUNNING"),
        (["COMPLETE", "COMPLETE"], "COMPLETED"),
    ],
)
def test_a_mapped_tasks_state_is_that_of_its_worst_index(store, ends, state, order):
    load(store, *order([task("d", "t", 0, [], ["x"], map_index=n, minute=2 * n, end=e) for n, e in enumerate(ends)]))
    (job,) = ask(store, "lineage", name="x")["jobs"]
    graphs = (ask(store, "neighbourhood", id=job["id"], at=at) for at in (None, when(1)))
    shown = [job, ask(store, "subject", id=job["id"]), *(graph["jobs"][0] for graph in graphs)]
    assert [each["state"] for each in shown] == [state] * 4
    assert [each["state"] for each in ask(store, "overview")["troubles"]] == [state] * (ends[0] in ("FAIL", "ABORT"))


def test_a_retry_mends_a_mapped_tasks_state_from_then_on(store):
    load(store, task("d", "t", 0, map_index=0, end="FAIL"), task("d", "t", 0, map_index=1, minute=2))
    load(store, task("d", "t", 0, map_index=0, minute=9, try_number=2))
    job = ask(store, "airflow_job", dag="d", task="t")["id"]
    states = [ask(store, "neighbourhood", id=job, at=at)["jobs"][0]["state"] for at in (when(0, 5), when(0, 15), None)]
    assert states == ["FAILED", "COMPLETED", "COMPLETED"]


def test_the_overview_shows_a_map_index_that_hangs_while_the_others_end(store):
    for day in range(4):
        load(store, task("d", "t", day, map_index=0, end="COMPLETE" if day < 3 else None))
        load(store, task("d", "t", day, map_index=1, minute=2))
    load(store, run("other", 3, minute=120))
    assert [(each["name"], each["trouble"]) for each in ask(store, "overview")["troubles"]] == [("d.t", "late")]


def test_the_overview_shows_a_failed_map_index_until_it_or_its_task_runs_again(store):
    def troubles():
        return [(each["name"], each["evidence"]) for each in ask(store, "overview")["troubles"]]

    error = {"errorMessage": {"message": "no such file"}}
    for day, mending in ((0, {"day": 0, "try_number": 2}), (1, {"day": 2})):
        load(store, task("d", "t", day, map_index=0, end="FAIL", run_facets=error))
        load(store, task("d", "t", day, map_index=1, minute=2), dag_run("d", day, "t"))
        assert troubles() == [("d.t", "no such file")]
        load(store, task("d", "t", map_index=0, minute=9, **mending))
        assert troubles() == []


def test_of_runs_that_end_together_the_one_that_gives_the_state_comes_first(store):
    error = {"errorMessage": {"message": "broken"}}
    load(store, *([event("COMPLETE", "j", when(0), name)] for name in "abc"))
    load(store, [event("FAIL", "j", when(0), "z", run_facets=error)], [event("COMPLETE", "j", when(0), "d")])
    (trouble,) = ask(store, "overview")["troubles"]
    assert trouble["evidence"] == "broken"
    assert [each["id"] for each in ask(store, "job", id=trouble["id"])["runs"]] == list("zdcba")


def test_a_job_has_no_column_to_follow(filled):
    with pytest.raises(NotFoundError, match="not the id of a dataset"):
        ask(filled, "neighbourhood", id=id_of(filled, "build_revenue", "jobs"), column="amount")


def test_a_tag_on_a_whole_dataset_marks_each_column_as_personal(store):
    load(store, run("j", 0, [], [dataset("people", schema=schema("a", "b"))]))
    change(store, "tag", name="people", tag="pii")
    (people,) = ask(store, "neighbourhood", id=id_of(store, "people"))["datasets"]
    assert [column["personal"] for column in people["columns"]] == [True, True]


def test_a_tables_column_is_found_in_any_script(store):
    load(store, run("j", 0, [], [dataset("orders", schema=schema("Überweisung", "id"))]))
    assert [each["column"] for each in ask(store, "search", text="orders über")["columns"]] == ["Überweisung"]
