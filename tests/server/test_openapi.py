"""The OpenAPI document describes each reply, and the server's replies are as it says."""

import jsonschema
import pytest

from contrail import answers
from tests.support import shop
from tests.support.questions import known_values, ways_to_ask
from tests.support.server import app_client, fetch

API = "/api/contrail/v1"
CHANGES = {
    "tag": {"name": "dim.orders", "tag": "gold", "column": "amount"},
    "untag": {"name": "dim.orders", "tag": "gold", "column": "amount"},
    "apply": {"text": shop.CATALOG},
    "add_scanned": {"origin": "test:a", "events": [{"dataset": {"namespace": "sqlite:///a", "name": "t"}}]},
    "end_scan": {"origin": "test:a", "found": [], "looked_for": [{"readers": "people"}], "problems": []},
    "forget_scan": {"origin": "test:a"},
    "alias": {"alias": "postgres://replica:5432/dim.orders", "dataset": "dim.orders"},
    "unalias": {"name": "postgres://replica:5432/dim.orders"},
    "split": {"name": "s3://lake/raw/orders/dt=2026-05-11/part-0.parquet"},
    "hide": {"name": "crm.csv"},
    "unhide": {"name": "crm.csv"},
    "mute": {"name": "crm.csv", "duration": "1h"},
    "unmute": {"name": "crm.csv"},
    "purge": {"name": "warehouse.export", "job": True},
    "rebuild": {},
}


@pytest.fixture(scope="module")
def shop_client(tmp_path_factory):
    with app_client(f"sqlite:///{tmp_path_factory.mktemp('shop')}/store.db") as client:
        shop.fill(client.store)
        yield client


@pytest.fixture(scope="module")
def document(shop_client):
    return fetch(shop_client, "/openapi.json")


def reply_schema(document, method, path):
    return document["paths"][API + path][method]["responses"]["200"]["content"]["application/json"]["schema"]


def validator(document, method, path):
    """Stricter than the document, which leaves room for the keys of later releases: no key may be undescribed."""
    closed = {name: each | {"additionalProperties": False} for name, each in document["components"]["schemas"].items()}
    schema = reply_schema(document, method, path)
    assert schema, "any reply would fit"
    return jsonschema.Draft202012Validator(schema | {"components": {"schemas": closed}})


@pytest.mark.parametrize("name", answers.QUESTIONS)
def test_the_replies_to_a_question_fit_its_schema(shop_client, document, name):
    path = f"/ask/{name}"
    assert reply_schema(document, "get", path) == reply_schema(document, "post", path)
    ways = list(ways_to_ask(answers.QUESTIONS[name], known_values(shop_client.store)))
    replies = [shop_client.post(API + path, json=arguments) for arguments in ways[:: len(ways) // 10 or 1]]
    answered = [reply.json() for reply in replies if reply.status_code == 200]
    assert answered
    for reply in answered:
        validator(document, "post", path).validate(reply)


def test_the_reply_to_each_change_fits_its_schema(shop_client, document):
    assert CHANGES.keys() == answers.CHANGES.keys()
    for name, arguments in CHANGES.items():
        reply = shop_client.post(f"{API}/change/{name}", json=arguments)
        assert reply.status_code == 200, reply.text
        validator(document, "post", f"/change/{name}").validate(reply.json())


def test_the_session_fits_its_schema(shop_client, document):
    validator(document, "get", "/session").validate(fetch(shop_client, f"{API}/session"))


def test_no_two_parts_of_replies_share_a_name(document):
    """msgspec would tell them apart by their modules, and generated clients would have those in their types' names."""
    assert [name for name in document["components"]["schemas"] if name.startswith("contrail")] == []


def test_every_question_and_change_says_what_it_does():
    assert [name for name, each in (answers.QUESTIONS | answers.CHANGES).items() if not each.description] == []
