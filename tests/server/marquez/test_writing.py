import pytest

from tests.server.marquez.shop import EVENTS
from tests.support.events import WAREHOUSE, ask, change, dataset, run
from tests.support.server import fetch, send, v1

ORDERS = ("namespaces", WAREHOUSE, "datasets", "shop.raw.orders")
AUDIT = ("namespaces", "etl", "jobs", "audit")


@pytest.fixture(autouse=True)
def _shop(client):
    send(client, EVENTS)


def test_a_namespace_gets_a_new_owner_and_keeps_its_description(client):
    path = v1("namespaces", "new/one")
    first = client.put(path, json={"ownerName": "ana", "description": "Ours."}).json()
    second = client.put(path, json={"ownerName": "bo"}).json()
    assert (second["ownerName"], second["description"], second["createdAt"]) == ("bo", "Ours.", first["createdAt"])
    assert client.put(path, json={}).status_code == 400
    change(client.store, "rebuild")
    assert fetch(client, path) == second


@pytest.mark.parametrize("subject", [ORDERS, AUDIT])
def test_what_is_deleted_comes_back_with_a_new_event(client, subject):
    assert client.delete(v1(*subject)).json()["name"] == subject[-1]
    send(client, EVENTS)
    assert client.get(v1(*subject)).status_code == 404
    assert subject[-1] not in [each["name"] for each in fetch(client, v1(*subject[:-1]))[subject[2]]]
    send(client, run("audit", 5, ["shop.raw.orders"]))
    assert client.get(v1(*subject)).status_code == 200


def test_deleting_a_namespace_hides_its_jobs_and_revives_none_that_was_hidden_for_good(client):
    change(client.store, "hide", name="audit", job=True)
    client.delete(v1("namespaces", "etl"))
    assert fetch(client, v1("namespaces", "etl"))["isHidden"] is True
    assert fetch(client, v1("namespaces", "etl", "jobs"))["jobs"] == []
    send(client, run("audit", 5), run("report", 5))
    assert fetch(client, v1("namespaces", "etl"))["isHidden"] is False
    assert [each["name"] for each in fetch(client, v1("namespaces", "etl", "jobs"))["jobs"]] == ["report"]


@pytest.mark.parametrize("subject", [ORDERS, AUDIT])
def test_a_tag_is_added_once_and_removed(client, subject):
    for _ in range(2):
        assert client.post(v1(*subject, "tags", "gold")).json()["tags"] == ["gold"]
    assert fetch(client, v1("tags"))["tags"] == [{"name": "gold", "description": None}]
    assert client.delete(v1(*subject, "tags", "GOLD")).json()["tags"] == []


def test_a_fields_tag_is_followed_by_the_pii_report(client):
    assert client.post(v1(*ORDERS, "fields", "absent", "tags", "PII")).status_code == 404
    assert client.post(v1(*ORDERS, "fields", "AMOUNT", "tags", "PII")).json()["fields"][1]["tags"] == ["PII"]
    assert ("shop.raw.orders", "amount") in {(f["name"], f["column"]) for f in ask(client.store, "pii")["findings"]}
    assert client.delete(v1(*ORDERS, "fields", "amount", "tags", "PII")).json()["fields"][1]["tags"] == []


def test_a_tags_description_stays_until_it_is_replaced(client):
    for sent, kept in (("Trusted.", "Trusted."), (None, "Trusted."), ("Checked.", "Checked.")):
        assert client.put(v1("tags", "gold"), json={"description": sent}).json()["description"] == kept


def test_tags_from_facets_are_shown(client):
    tags = [{"key": "tier", "value": "gold"}, {"key": "pii", "value": "true", "field": "id"}]
    send(client, run("load", 5, [], [dataset("shop.raw.orders", tags={"tags": tags})]))
    orders = fetch(client, v1(*ORDERS))
    assert (orders["tags"], orders["fields"][0]["tags"]) == (["tier=gold"], ["pii"])


def test_a_deprecated_write_says_what_to_do_instead(client):
    reply = client.put(v1(*AUDIT), json={"type": "BATCH", "inputs": [], "outputs": []})
    assert (reply.status_code, "OpenLineage event" in reply.json()["message"]) == (410, True)
