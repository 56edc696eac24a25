"""The questions, where a pipeline begins and ends at HTTP APIs."""

import pytest

from tests.support.events import ask, dataset, load, run, schema

ORDERS = dataset("/v1/users/*/orders", "https://shop.example")
CONTACTS = dataset("/crm/contacts", "https://crm.example")
USERS = dataset("users", schema=schema("email"), tags={"tags": [{"key": "PII", "value": "true", "field": "email"}]})


@pytest.fixture
def pipeline(store):
    load(store, run("fetch", 40, [ORDERS], [USERS]), run("sync", 40, [USERS], [CONTACTS], minute=5))
    return store


def uris(entries):
    return {each["uri"] for each in entries}


def test_personal_data_is_followed_to_a_service(pipeline):
    assert "https://crm.example/crm/contacts" in uris(ask(pipeline, "pii")["findings"])


@pytest.mark.parametrize(
    "name",
    [
        "https://shop.example/v1/users/*/orders",
        "/v1/users/*/orders",
        "https://SHOP.example:443/v1/users/7/orders?page=2",
        "https://shop.example/v1/users/ann/orders",
    ],
)
def test_an_endpoint_is_found_by_its_url(pipeline, name):
    assert "https://crm.example/crm/contacts" in uris(ask(pipeline, "impact", name=name)["datasets"])


def test_lineage_and_why_reach_back_to_the_api(pipeline):
    contacts = "https://crm.example/crm/contacts"
    assert "https://shop.example/v1/users/*/orders" in uris(ask(pipeline, "lineage", name=contacts)["datasets"])
    assert ask(pipeline, "why", name=contacts)["root"]["uri"] == contacts


def test_what_leaves_for_a_service_is_in_use_with_all_that_feeds_it(pipeline):
    load(
        pipeline,
        run("copy_back", 40, [CONTACTS], ["copy"]),
        run("export", 40, ["leads"], ["leads", "forgotten", CONTACTS]),
    )
    answer = ask(pipeline, "unused")
    assert {each["name"] for each in answer["datasets"]} == {"copy", "forgotten"}
    assert ([job["name"] for job in answer["jobs"]], answer["upstream_jobs"]) == (["copy_back"], [])
    assert [each["name"] for each in answer["single_reader"]] == ["users"]


def test_a_table_is_unused_once_it_is_no_longer_sent(store):
    load(store, run("sync", 0, ["users"], [CONTACTS]), run("fill", 40, [], ["users"]))
    assert [each["name"] for each in ask(store, "unused")["datasets"]] == ["users"]
