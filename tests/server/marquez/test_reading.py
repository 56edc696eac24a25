"""Where Contrail's rules go beyond what Marquez does."""

import pytest

from contrail.server.marquez import columns, graph, params
from tests.server.marquez.shop import EVENTS
from tests.support.events import WAREHOUSE, change, column_lineage, dataset, event, run, run_id, schema, task, when
from tests.support.server import fetch, send, v1

ODD_NAMES = ["a/b", "a:b:5432:c", "100%", "%2F", "a#b?c=d&e", "two\nlines", "表/données ", "a+b c", "tags/x", "\\'\"_"]


def table(name, *more):
    return v1("namespaces", WAREHOUSE, "datasets", name, *more)


def job(name, *more):
    return v1("namespaces", "etl", "jobs", name, *more)


def node_names(client, node_id, path="lineage", **params):
    nodes = [node["data"] for node in fetch(client, v1(path), nodeId=node_id, **params)["graph"]]
    return {each.get("name") or f"{each['dataset']}.{each['field']}" for each in nodes}


@pytest.mark.parametrize("odd", ODD_NAMES)
def test_any_name_can_be_listed_fetched_and_linked(client, odd):
    lineage = column_lineage(odd, **{odd: [("in", "id")]})
    target = dataset(odd, odd, schema=schema(odd), columnLineage=lineage)
    send(client, run(odd, 0, [dataset("in", odd)], [target], namespace=odd))
    assert [each["name"] for each in fetch(client, v1("namespaces"))["namespaces"]] == [odd]
    for kind in ("jobs", "datasets"):
        assert odd in [each["name"] for each in fetch(client, v1("namespaces", odd, kind))[kind]]
        assert fetch(client, v1("namespaces", odd, kind, odd))["id"] == {"namespace": odd, "name": odd}
        assert len(fetch(client, v1("namespaces", odd, kind, odd, "versions"))["versions"]) == 1
    found = fetch(client, v1("search"), q=odd)["results"]
    assert [node_names(client, each["nodeId"]) for each in found if each["name"] == odd] == [{"in", odd}] * 2
    for node in fetch(client, v1("column-lineage"), nodeId=f"dataset:{odd}:{odd}")["graph"]:
        assert node_names(client, node["id"], "column-lineage", withDownstream=True) == {"in.id", f"{odd}.{odd}"}
    tagged = client.post(v1("namespaces", odd, "datasets", odd, "fields", odd, "tags", odd)).json()
    assert tagged["fields"][0]["tags"] == [odd]


@pytest.mark.parametrize("sent", ["%00", "%FF%FE", "x" * 30_000], ids=["NUL", "not UTF-8", "long"])
def test_a_name_that_nothing_can_have_is_not_found(client, sent):
    send(client, EVENTS)
    paths = ["namespaces/{}", "namespaces/etl/jobs/{}", "namespaces/{}/datasets/x", "sources/{}", "jobs/runs/{}"]
    paths += ["lineage?nodeId=job:etl:{}", "column-lineage?nodeId=datasetField:a:{}:c", "runlineage/upstream?runId={}"]
    assert {client.get("/api/v1/" + path.format(sent)).status_code for path in paths} == {404}


def test_every_spelling_finds_the_one_dataset(client):
    send(client, *(run("load", day, [], [dataset(f"/ev/dt=2026-05-0{day}", "s3a://b")]) for day in (1, 2)))
    for namespace, name in (("s3a://b", "/ev/dt=2026-05-01"), ("s3://b", "ev")):
        assert [each["name"] for each in fetch(client, v1("namespaces", namespace, "datasets"))["datasets"]] == ["ev"]
        assert fetch(client, v1("namespaces", namespace, "datasets", name, "versions"))["totalCount"] == 2
        assert node_names(client, f"dataset:{namespace}:{name}") == {"load", "ev"}


def test_a_job_is_also_found_by_the_name_that_marquez_gives_it(client):
    parent = {"parent": {"run": {"runId": run_id("app", 0, 0)}, "job": {"namespace": "etl", "name": "app"}}}
    send(client, run("app", 0), run("step", 0, run_facets=parent))
    assert fetch(client, job("app.step")) == fetch(client, job("step"))
    assert client.get(job("other.step")).status_code == 404


def test_an_old_version_leads_to_the_runs_that_made_it(client):
    send(client, reversed(EVENTS))
    _, monday = fetch(client, table("shop.mart.report", "versions"))["versions"]
    assert fetch(client, table("shop.mart.report", "versions", monday["version"])) == monday
    runs = fetch(client, v1("runlineage", "upstream"), runId=monday["createdByRun"]["id"])["runs"]
    expected = [run_id("report", 0, 30), run_id("sales.total", 0, 20), run_id("sales.load", 0, 10)]
    assert [each["run"]["id"] for each in runs] == expected
    assert [each["inputs"][0]["producedByRunId"] for each in runs] == [*expected[1:], None]
    for (used,) in (each["inputs"] for each in runs):
        fetch(client, v1("namespaces", used["namespace"], "datasets", used["name"], "versions", used["version"]))


def test_a_run_reads_the_version_that_stood_when_it_began(client):
    reader = [event("START", "read", when(0, 5), "r"), event("COMPLETE", "read", when(0, 30), "r", ["a"])]
    late_note = [event("OTHER", "write", when(0, 9), run_id("write", 0, 0))]
    failed = run("write", 0, [], ["a"], minute=2, end="FAIL")
    send(client, run("write", 0, [], ["a"]), failed, reader, late_note, run("write", 0, [], ["a"], minute=10))
    (used,) = fetch(client, v1("runlineage", "upstream"), runId="r")["runs"][0]["inputs"]
    assert used["producedByRunId"] == run_id("write", 0, 0)


def test_a_run_that_reads_what_it_writes_is_not_its_own_source(client):
    send(client, [event("COMPLETE", "merge", when(day), f"r{day}", ["a"], ["a"]) for day in range(3)])
    runs = fetch(client, v1("runlineage", "upstream"), runId="r2")["runs"]
    assert [each["inputs"][0]["producedByRunId"] for each in runs] == ["r1", "r0", None]


def test_versions_keep_their_schemas_and_a_failed_run_makes_none(client):
    schemas = [{"schema": schema("a")}, {}, {"schema": schema("a", "b")}]
    send(client, *(run("load", day, ["in"], [dataset("t", **facets)]) for day, facets in enumerate(schemas)))
    send(client, run("load", 3, ["in"], ["t"], end="FAIL"), run("load", 4, ["in"], ["t"], end=None))
    listed = fetch(client, table("t", "versions"))
    assert [[field["name"] for field in each["fields"]] for each in listed["versions"]] == [["a", "b"], ["a"], ["a"]]
    assert (listed["totalCount"], fetch(client, table("t"))["currentVersion"]) == (3, listed["versions"][0]["version"])
    assert client.get(table("in", "versions", listed["versions"][0]["version"])).status_code == 404


def test_dataset_events_make_versions(client):
    described = [
        {"namespace": WAREHOUSE, "name": "t", "facets": {"schema": schema(*each)}} for each in ("a", "a", "ab")
    ]
    send(client, [{"eventTime": when(day), "dataset": each} for day, each in enumerate(described)])
    versions = fetch(client, table("t", "versions"))["versions"]
    assert [len(each["fields"]) for each in versions] == [2, 1]
    assert fetch(client, table("t", "versions", fetch(client, table("t"))["currentVersion"])) == versions[0]


def test_a_rewritten_job_has_a_new_version_and_the_old_one_keeps_its_columns(client):
    for day, source in enumerate(["old", "old", "new"]):
        target = dataset("t", columnLineage=column_lineage(x=[(source, "x")]))
        send(client, run("load", day, [source], [target], sql=f"INSERT INTO t SELECT x FROM {source}"))
    new, old = fetch(client, job("load", "versions"))["versions"]
    assert (fetch(client, job("load"))["currentVersion"], old["latestRun"]["id"]) == (
        new["version"],
        run_id("load", 1, 0),
    )
    assert fetch(client, job("load", "versions", old["version"]))["inputs"] == [{"namespace": WAREHOUSE, "name": "old"}]
    assert node_names(client, "job:etl:load") == {"new", "load", "t"}
    assert node_names(client, "job:etl:load", "column-lineage") == {"new.x", "t.x"}
    first = fetch(client, table("t", "versions"))["versions"][-1]["version"]
    for node_id in (f"job:etl:load#{old['version']}", f"dataset:{WAREHOUSE}:t#{first}"):
        assert node_names(client, node_id, "column-lineage") == {"old.x", "t.x"}


def test_a_streaming_job_has_lineage_while_it_runs(client):
    streaming = {"jobType": {"processingType": "STREAMING", "integration": "FLINK"}}
    send(client, [event("START", "stream", when(0), "s", ["a"], ["b"], job_facets=streaming)], run("sink", 1, ["b"]))
    send(client, [event("RUNNING", "stream", when(2), "s", job_facets=streaming)])
    assert (fetch(client, job("stream"))["type"], fetch(client, table("b", "versions"))["totalCount"]) == ("STREAM", 1)
    assert fetch(client, v1("runlineage", "upstream"), runId=run_id("sink", 1, 0))["runs"][1]["run"]["id"] == "s"


def test_a_runs_duration_is_counted_in_whole_milliseconds_as_marquez_counts_it(client):
    times = {"START": "2026-05-12T00:00:00.000900Z", "COMPLETE": "2026-05-12T00:00:00.561100Z"}
    send(client, [event(kind, "load", at, "r") for kind, at in times.items()])
    assert fetch(client, v1("jobs", "runs", "r"))["durationMs"] == 561


def test_jobs_are_filtered_by_their_last_state(client):
    send(client, EVENTS)
    failed = fetch(client, v1("jobs"), lastRunStates=["FAILED", "ABORTED"])
    assert ([each["name"] for each in failed["jobs"]], failed["totalCount"]) == (["audit"], 1)


def test_a_mapped_task_is_filtered_by_the_index_that_ended_last(client):
    send(client, task("d", "t", 0, map_index=0, end="FAIL") + task("d", "t", 0, map_index=1, minute=2))
    assert fetch(client, v1("jobs"), lastRunStates=["FAILED"])["jobs"] == []
    (listed,) = fetch(client, v1("jobs"), lastRunStates=["COMPLETED"])["jobs"]
    assert listed["latestRun"]["state"] == "COMPLETED"


@pytest.mark.parametrize(
    ("loose", "strict"),
    [
        ("namespaces/etl/jobs/?limit=&offset=", "namespaces/etl/jobs"),
        ("jobs?lastRunStates=failed&lastRunStates=", "jobs?lastRunStates=FAILED"),
        ("search?q=total&filter=Job&sort=Update_At&namespace=", "search?q=total&filter=JOB&sort=UPDATE_AT"),
        ("events/lineage?sortDirection=Asc", "events/lineage?sortDirection=asc"),
        ("lineage/?nodeId=job:etl:report&depth=", "lineage?nodeId=job:etl:report"),
    ],
)
def test_a_request_may_be_as_loose_as_marquez_allows(client, loose, strict):
    for each in EVENTS:
        assert client.post("/api/v1/lineage/", json=each, follow_redirects=False).status_code == 200
    answers = [client.get(f"/api/v1/{path}", follow_redirects=False) for path in (loose, strict)]
    assert (answers[0].status_code, answers[0].text) == (200, answers[1].text)
    assert "etl" in answers[0].text


def test_search_ignores_the_case_of_any_script(client):
    send(client, run("Élan", 0, [], ["ПРИВЕТ_1"]))
    for text, name in (("éLAN", "Élan"), ("при%т_1", "ПРИВЕТ_1")):
        assert [each["name"] for each in fetch(client, v1("search"), q=text)["results"]] == [name]


def test_a_graphs_nodes_say_what_their_own_routes_say(client):
    send(client, EVENTS)
    for path in (table("shop.mart.totals"), table("shop.raw.orders", "fields", "id"), job("report")):
        client.post(f"{path}/tags/gold").raise_for_status()
    nodes = {node["data"]["name"]: node for node in fetch(client, v1("lineage"), nodeId="job:etl:report")["graph"]}
    for name, node in nodes.items():
        whole = fetch(client, v1("namespaces", node["data"]["namespace"], f"{node['type'].lower()}s", name))
        assert node["data"].pop("latestRun", {}).items() <= whole.get("latestRun", {}).items()
        assert node["data"].items() <= whole.items()
    assert nodes["report"]["data"]["tags"] == nodes["shop.mart.totals"]["data"]["tags"] == ["gold"]
    assert [field["tags"] for field in nodes["shop.raw.orders"]["data"]["fields"]] == [["gold"], []]


def test_sources_come_from_facets(client):
    send(client, EVENTS)
    default, warehouse = fetch(client, v1("sources"))["sources"]
    assert (default["name"], warehouse["type"]) == ("default", "POSTGRESQL")
    assert fetch(client, v1("sources", "warehouse"))["connectionUrl"] == "postgres://db:5432/shop"


def test_what_is_hidden_is_in_no_answer(client):
    send(client, EVENTS)
    change(client.store, "hide", name="shop.raw.orders")
    change(client.store, "hide", name="report", job=True)
    assert node_names(client, "job:etl:sales.total") == {"sales.total", "shop.mart.totals"}
    assert node_names(client, f"dataset:{WAREHOUSE}:shop.mart.totals", "column-lineage", withDownstream=True) == set()
    total = fetch(client, job("sales.total"))
    assert total["inputs"] == total["latestRun"]["inputDatasetVersions"] == []
    assert fetch(client, v1("search"), q="raw")["results"] == []
    assert client.get(v1("jobs", "runs", run_id("report", 0, 30))).status_code == 404


@pytest.mark.parametrize(("module", "path"), [(graph, "lineage"), (columns, "column-lineage")])
def test_a_graph_that_is_cut_short_says_so(client, monkeypatch, module, path):
    send(client, EVENTS)
    monkeypatch.setattr(module, "DEFAULT_MAX_NODES", 3)
    answer = fetch(client, v1(path), nodeId="job:etl:report")
    ends = {end for node in answer["graph"] for edge in node["inEdges"] + node["outEdges"] for end in edge.values()}
    assert (answer["truncated"], len(answer["graph"]), ends) == (True, 3, {node["id"] for node in answer["graph"]})


def test_a_page_is_whole_or_refused(client, monkeypatch):
    send(client, EVENTS)
    monkeypatch.setattr(params, "MAX_PAGE", 10)
    assert client.get(v1("events", "lineage"), params={"limit": 10**6}).status_code == 400
    assert len(fetch(client, v1("events", "lineage"), limit=10**6, offset=10)["events"]) == len(EVENTS) - 10


def test_versions_of_one_instant_are_each_on_one_page(client):
    send(client, [event("COMPLETE", f"j{n % 2}", when(0), run_id(n), [], ["t"]) for n in range(12)])
    pages = [client.get(table("t", "versions"), params={"limit": 2, "offset": n}).json() for n in range(0, 12, 2)]
    made = [each["createdByRun"]["id"] for page in pages for each in page["versions"]]
    assert sorted(made) == sorted(map(run_id, range(12)))
