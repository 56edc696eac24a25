"""Whatever stands anywhere in an event, it is stored or refused, and every list and answer goes on working."""

import copy
import functools
import operator
import random

from tests.server.marquez.shop import EVENTS
from tests.support.server import fetch, v1

ODD_VALUES = [None, True, -1, 2**70, 1.5, "", "\0", "a/b:%#?\n", "x" * 9000, [], [None], {}, {"_deleted": True}]
ODD_VALUES += ["0001-01-01T00:00:00Z", "9999-12-31T23:59:59.999999Z"]


def places(node, path=()):
    children = node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ()
    for key, child in children:
        if key not in ("_producer", "_schemaURL"):
            yield (*path, key)
            yield from places(child, (*path, key))


def odd_events(count):
    """Each has a job and a table of its own, so that no later event covers up what it says."""
    chance = random.Random(0)
    for number in range(count):
        event = copy.deepcopy(chance.choice([each for each in EVENTS if each["outputs"]]))
        event["run"]["runId"], event["job"]["name"], event["outputs"][0]["name"] = (
            f"r{number}",
            f"j{number}",
            f"t{number}",
        )
        *path, last = chance.choice(list(places(event)))
        functools.reduce(operator.getitem, path, event)[last] = chance.choice(ODD_VALUES)
        yield event


def test_no_odd_event_breaks_a_list_or_an_answer(client):
    reply = client.post("/api/v1/lineage/batch", json=list(odd_events(600))).json()
    assert reply["summary"]["successful"] > 300
    assert [each for each in reply["failed_events"] if "store failed" in each["reason"]] == []
    for path in ("sources", "tags", "events"):
        assert fetch(client, v1(path), limit=1000)
    jobs = fetch(client, v1("jobs"), limit=1000)["jobs"]
    datasets = [
        dataset
        for namespace in fetch(client, v1("namespaces"))["namespaces"]
        for dataset in fetch(client, v1("namespaces", namespace["name"], "datasets"), limit=1000)["datasets"]
    ]
    assert len(fetch(client, v1("search"), q="%", limit=2000)["results"]) == len(jobs) + len(datasets)
    for each in datasets[:: len(datasets) // 20]:
        path = ("namespaces", each["namespace"], "datasets", each["name"], "versions")
        assert fetch(client, v1(*path, each["currentVersion"]))["version"] == each["currentVersion"]
    for path in ("lineage", "column-lineage"):
        node_id = "dataset:postgres://db:5432:shop.raw.orders"
        assert len(fetch(client, v1(path), nodeId=node_id, withDownstream=True)["graph"]) > 50
