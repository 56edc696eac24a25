"""The map of how DAGs, systems and dashboards feed each other."""

import pytest

from contrail import answers
from contrail.answers.pages.map import answer
from contrail.model.definitions import INTEGRATION, job_type_facet
from contrail.store.read.find import NotFoundError
from tests.support import shop
from tests.support.events import WAREHOUSE, ask, change, dag_run, dataset, event, load, run, run_id, task, when


def feeds(reply):
    names = {node["id"]: node["name"] for node in reply["nodes"]}
    return {(names[edge["source"]], names[edge["target"]]): edge["total"] for edge in reply["edges"]}


def of_kind(reply, *kinds):
    return {node["name"]: node for node in reply["nodes"] if node["kind"] in kinds}


def pages(store, **given):
    offset = 0
    while offset is not None:
        reply = ask(store, "map", offset=offset, **given)
        offset = reply["next_offset"]
        yield reply


def test_the_shop(store):
    shop.fill(store)
    reply = ask(store, "map")
    assert feeds(reply) == {
        (WAREHOUSE, "ingest"): 2,
        ("ingest", "warehouse"): 2,
        ("warehouse", "Sales Overview"): 1,
        ("warehouse", shop.LAKE): 1,
    }
    ingest = of_kind(reply, "dag")["ingest"]
    assert (ingest["size"], ingest["failed"], ingest["unseen"]) == (2, 1, 2)
    assert ingest["job"] == ask(store, "airflow_job", dag="ingest")["id"]


def test_a_limited_reader_and_a_hidden_dataset_leave_no_edge_to_another_dag(store):
    shop.fill(store)
    assert feeds(answers.ask(store, "map", {}, {"ingest"})) == {(WAREHOUSE, "ingest"): 2, ("ingest", shop.LAKE): 2}
    change(store, "hide", name="raw/orders")
    assert feeds(ask(store, "map"))["ingest", "warehouse"] == 1


def test_views_are_passed_through_and_a_table_that_only_its_writer_reads_is_an_end(store):
    facets = {"jobType": job_type_facet(INTEGRATION, "VIEW")}
    load(store, [event(None, "inner", when(0), None, ["base", "outside"], ["inner"], job_facets=facets)])
    load(store, [event(None, "outer", when(0), None, ["inner"], ["outer"], job_facets=facets)])
    load(store, task("a", "write", 1, [], ["base"]), task("b", "read", 1, ["outer", "sums"], ["sums"]))
    assert feeds(ask(store, "map")) == {("a", "b"): 1, (WAREHOUSE, "b"): 1, ("b", WAREHOUSE): 1}
    assert feeds(ask(store, "map", dag="a"))["a", "b"] == 1


def test_a_started_job_is_part_of_its_dag_and_two_airflows_stay_apart(store):
    parent = {"parent": {"run": {"runId": run_id("a.submit", 1, 0)}, "job": {"namespace": "etl", "name": "a.submit"}}}
    load(store, task("a", "submit", 1), run("app", 1, [], ["made"], namespace="spark", run_facets=parent))
    load(store, run("script", 1, ["made"], [dataset("x", "xcom://airflow")]))
    load(store, task("a", "other", 2, [], [dataset("copy", "s3://test")], namespace="staging"))
    reply = ask(store, "map")
    assert feeds(reply) == {("a", "script"): 1, ("a", "s3://test"): 1}
    assert [node["namespace"] for node in reply["nodes"] if node["kind"] == "dag"] == ["etl", "staging"]
    assert len({edge["source"] for edge in reply["edges"]}) == 2


@pytest.mark.parametrize(("limit", "value"), [("MOST_PIPELINES", 4), ("ENOUGH_DATASETS", 2)])
def test_pages_hold_every_pipeline_once_and_count_what_is_off_them(store, monkeypatch, limit, value):
    monkeypatch.setattr(answer, limit, value)
    dags, scripts = [f"reader{n}" for n in range(7)], [f"script{n}" for n in range(9)]
    load(store, dag_run("hub", 1, ["make"]), task("hub", "make", 1, [], ["shared"]))
    load(store, *(task(name, "read", 1, ["shared"], [name]) for name in dags))
    load(store, *(run(name, 1, ["shared"], [name]) for name in scripts))

    plain = list(pages(store))
    assert len(plain) > 2
    assert [name for reply in plain for name in of_kind(reply, "dag", "job")] == ["hub", *dags, *scripts]
    assert of_kind(plain[1], "dag")["reader6"]["more_up"] == 1

    around = list(pages(store, dag="hub"))
    fed = [[target for source, target in feeds(reply) if source == "hub"] for reply in around]
    assert [name for names in fed for name in names] == dags + scripts
    assert [of_kind(reply, "dag")["hub"]["more_down"] for reply in around] == [16 - len(names) for names in fed]


def test_many_dashboards_share_a_box(store):
    load(store, task("a", "make", 1, [], ["sums"]))
    change(store, "apply", text="consumers:\n" + "".join(f"  - {{name: b{n}, reads: [sums]}}\n" for n in range(13)))
    assert of_kind(ask(store, "map"), "dashboards", "dashboard")["Dashboards"]["size"] == 13


def test_an_unknown_dag_is_an_error_and_a_page_past_the_end_is_empty(store):
    load(store, task("a", "make", 1, [], ["sums"]))
    assert ask(store, "map", offset=10**9)["nodes"] == []
    with pytest.raises(NotFoundError, match="no DAG"):
        ask(store, "map", dag="nothing\0")
