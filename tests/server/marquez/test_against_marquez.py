"""The same events go to the real Marquez and to Contrail, and the replies are compared."""

import json
import re

import httpx
import psycopg
import pytest

from contrail.server.marquez import importing
from contrail.store import Store
from tests.released import airflow_events
from tests.server.marquez.shop import EVENTS, LAKE
from tests.support.events import WAREHOUSE, change, event, flows, load, run, run_id, when
from tests.support.marquez import run_marquez
from tests.support.server import app_client, contrail_command, fetch, send, v1

TOTALS = ("namespaces", WAREHOUSE, "datasets", "shop.mart.totals")
TOTAL = ("namespaces", "etl", "jobs", "sales.total")
RUN = ("jobs", "runs", run_id("sales.total", 1, 20))
TOTALS_NODE = f"dataset:{WAREHOUSE}:shop.mart.totals"

REQUESTS = [
    (TOTALS, {}),
    (("namespaces", LAKE, "datasets", "in/orders.csv"), {}),
    (("namespaces", LAKE, "datasets", "in/orders.csv", "versions"), {}),
    (("namespaces", WAREHOUSE, "datasets"), {"offset": 1}),
    ((*TOTALS, "versions"), {}),
    ((*TOTALS, "versions"), {"limit": 1, "offset": 1}),
    (TOTAL, {}),
    (("namespaces", "etl", "jobs"), {"offset": 1}),
    (("namespaces", "nowhere", "jobs"), {}),
    ((*TOTAL, "versions"), {}),
    ((*TOTAL, "runs"), {}),
    (RUN, {}),
    ((*RUN, "facets"), {"type": "run"}),
    ((*RUN, "facets"), {"type": "job"}),
    *((("lineage",), {"nodeId": TOTALS_NODE, "depth": depth}) for depth in (0, 1, 20)),
    *((("lineage",), {"nodeId": "job:etl:sales.load", "depth": depth}) for depth in (0, 1)),
    (("lineage",), {"nodeId": "job:etl:sales"}),
    (("column-lineage",), {"nodeId": TOTALS_NODE}),
    (("column-lineage",), {"nodeId": TOTALS_NODE, "depth": 1}),
    (("column-lineage",), {"nodeId": TOTALS_NODE, "withDownstream": True}),
    (("column-lineage",), {"nodeId": "job:etl:sales.total"}),
    (("column-lineage",), {"nodeId": f"datasetField:{WAREHOUSE}:shop.raw.orders:amount", "withDownstream": True}),
    (("runlineage", "upstream"), {"runId": run_id("report", 0, 30), "depth": 1}),
    (("search",), {"q": "OTAL"}),
    (("search",), {"q": "sa%l_ad"}),
    (("search",), {"q": "sales", "filter": "job", "sort": "UPDATE_AT", "after": "2026-05-12", "namespace": "etl"}),
    (
        ("events", "lineage"),
        {"sortDirection": "asc", "after": "2026-05-11T00:10:00Z", "before": "2026-05-11T00:21:00Z"},
    ),
]

UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
OWN_IDS = {"version", "currentVersion", "currentSchemaVersion", "datasetVersion", "parentJobUuid"}
KNOWN = re.compile(
    r"^/versions/\d+/latestRun/facets"  # Marquez puts the job's facets there
    r"|/data/latestRun/(args|facets|\w+Versions?)"  # a graph's nodes have only a summary of their last run
    r"|/eventTime"  # Marquez spells it anew
)


def differences(theirs, ours, path=""):
    """What Marquez says and Contrail does not. Where Marquez has nothing to say, Contrail may."""
    key = path.rpartition("/")[2]
    if theirs in (None, "") or KNOWN.search(path) or (key in OWN_IDS and ours and UUID.fullmatch(ours)):
        return []
    if isinstance(theirs, dict) and isinstance(ours, dict):
        paths = [f"{path}/{key}" for key in theirs.keys() - ours.keys() if not path.startswith("/events/")]
        absent = [each for each in paths if not KNOWN.search(each)]
        return absent + [each for key in theirs for each in differences(theirs[key], ours.get(key), f"{path}/{key}")]
    if isinstance(theirs, list) and isinstance(ours, list) and len(theirs) == len(ours):
        if key in ("columnLineage", "results"):
            theirs, ours = (sorted(side, key=lambda each: each["name"]) for side in (theirs, ours))
        pairs = enumerate(zip(theirs, ours, strict=True))
        return [each for index, pair in pairs for each in differences(*pair, f"{path}/{index}")]
    if key == "updatedAt" and not theirs.startswith("2026-05-1"):  # at times Marquez takes its own clock
        return []
    if key.startswith("nominal_"):  # Java leaves out seconds that are zero
        theirs = theirs.replace("Z", ":00Z")
    return [] if theirs == ours else [f"{path}: {str(theirs)[:200]} != {str(ours)[:200]}"]


@pytest.fixture(scope="module")
def marquez(postgres, tmp_path_factory):
    database = postgres.create_database()
    with (
        run_marquez(database, tmp_path_factory.mktemp("marquez")) as url,
        httpx.Client(base_url=url, timeout=60) as client,
    ):
        for each in EVENTS:
            client.post("/api/v1/lineage", json=each).raise_for_status()
        client.database = database
        yield client


@pytest.fixture(scope="module")
def contrail(postgres):
    with app_client(postgres.create_database()) as client:
        send(client, EVENTS)
        yield client


@pytest.mark.parametrize(("path", "params"), REQUESTS, ids=lambda each: re.sub(r"[^\w.]+", " ", str(each))[-60:])
def test_the_reply_says_all_that_marquez_says(marquez, contrail, path, params):
    assert differences(fetch(marquez, v1(*path), **params), fetch(contrail, v1(*path), **params)) == []


def test_one_command_imports_marquezs_events_and_tags(marquez, tmp_path, monkeypatch):
    """From here on, tests add to Marquez. More events share one time than fit in a page."""
    crowd = [each for number in range(7) for each in run(f"crowd{number}", 2000, ["x"], [f"y{number}"], namespace="z")]
    for each in crowd:
        marquez.post("/api/v1/lineage", json=each).raise_for_status()
    marquez.post(v1(*TOTALS, "tags", "gold")).raise_for_status()
    marquez.post(v1(*TOTALS, "fields", "total", "tags", "PII")).raise_for_status()
    monkeypatch.setattr(importing, "PAGE", 3)
    url, everything = f"sqlite:///{tmp_path}/imported.db", len(EVENTS) + len(crowd)

    def imported(*options):
        return json.loads(contrail_command(url, "import", str(marquez.base_url), "--json", *options)[1])

    assert imported() == {"added": everything, "duplicates": 0, "tags": 2, "refused": []}
    assert imported("--since", "2030-01-01", "--no-tags") == {"added": 0, "duplicates": 14, "tags": 0, "refused": []}
    with app_client(url) as copy, Store(f"sqlite:///{tmp_path}/direct.db") as direct:
        load(direct, EVENTS, crowd)
        assert flows(copy.store) == flows(direct)
        totals = fetch(copy, v1(*TOTALS))
        assert (totals["tags"], totals["fields"][0]["tags"]) == (["gold"], ["PII"])
        assert totals["columnLineage"][0]["inputFields"][0]["field"] == "amount"
        assert set(fetch(copy, v1("namespaces", "etl", "jobs", "report"))["facets"]) == set()
        assert fetch(copy, v1(*RUN))["facets"]["custom"]["answer"] == 42
    assert "HTTP 404" in contrail_command(url, "import", f"{marquez.base_url}/api/v1/elsewhere")[1]


def test_job_events_come_over_from_marquezs_database(marquez, tmp_path):
    declared = event(None, "declared", when(3), None, ["p"], ["q"])
    declared["schemaURL"] += "#/$defs/JobEvent"
    del declared["inputs"][0]["inputFacets"], declared["outputs"][0]["outputFacets"]  # Marquez fails on them here
    marquez.post("/api/v1/lineage", json=declared).raise_for_status()
    assert "declared" not in [each["job"]["name"] for each in fetch(marquez, v1("events", "lineage"))["events"]]
    with psycopg.connect(marquez.database) as connection:
        rows = connection.execute("SELECT jsonb_strip_nulls(event)::text FROM lineage_events").fetchall()
    (tmp_path / "dump").write_text("".join(f"{text}\n" for (text,) in rows))
    url = f"sqlite:///{tmp_path}/store.db"
    assert contrail_command(url, "ingest", str(tmp_path / "dump"))[0] == 0
    with Store(url) as store:
        assert {("p", "declared", "q"), ("shop.mart.totals", "report", "shop.mart.report")} <= flows(store)


def test_marquez_takes_an_export_on_the_way_back(marquez, tmp_path):
    with Store(url := f"sqlite:///{tmp_path}/store.db") as store:
        load(store, run("later", 9, ["x"], ["z"])[::-1])
        change(store, "tag", name="x", tag="pii")  # which the last event carries in a facet
    for line in contrail_command(url, "export")[1].splitlines():
        marquez.post("/api/v1/lineage", content=line, headers={"Content-Type": "application/json"}).raise_for_status()
    job = fetch(marquez, v1("namespaces", "etl", "jobs", "later"))
    assert (job["latestRun"]["state"], job["outputs"][0]["name"]) == ("COMPLETED", "z")


def test_real_events_give_the_same_graph_after_a_pass_through_marquez(marquez, tmp_path):
    events = airflow_events()
    taken = [each for each in events if marquez.post("/api/v1/lineage", json=each).is_success]
    url = f"sqlite:///{tmp_path}/copy.db"
    assert contrail_command(url, "import", str(marquez.base_url))[0] == 0
    with Store(url) as copy, Store(f"sqlite:///{tmp_path}/direct.db") as direct:
        load(direct, taken)
        assert set() < flows(direct) <= flows(copy)
