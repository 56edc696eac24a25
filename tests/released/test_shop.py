"""A store, a spool and the replies of the release. A reply may gain keys, and may neither lose nor change one."""

import re

from contrail import answers
from contrail.airflow.events import running_tasks
from contrail.store.database import tables as t
from tests.released import OWN_API, frozen, stories
from tests.support.events import ask, change, rows
from tests.support.server import app_client, fetch, send, v1

SENTENCES = ("notes", "evidence", "reasons")
"""Under these keys, sentences for people may be reworded and added to."""
UNORDERED = re.compile(r"/ask/(neighbourhood|overview)\S* \.(datasets|jobs|edges)$")
"""The release left the order of ties in these lists to the database."""
DOUBTED = re.compile(r"/ask/unused\S* \.jobs\[\d+\]\.certainty$")
GAINS_GAPS = re.compile(r"(\.partly_seen|/ask/pii\S* \.(findings|text))$")
"""The release overlooked gaps: of unwatched tasks, and what may lie beyond a gap."""


def _without_new_gaps(old, new):
    if isinstance(old, str):
        lines = new.splitlines(keepends=True)
        return "".join(line for line in lines if line in old or not line.startswith(('"possible"', '"unseen"')))
    if all(isinstance(item, str) for item in new):
        return [item for item in new if item in old]
    places = [(item["id"], item["column"]) for item in old]
    return [item for item in new if (item["id"], item["column"]) in places or item["certainty"] != "possible"]


def _identity(item):
    return [item.get(key) for key in ("id", "source", "target")]


def losses(old, new, place):
    """Each place where `new` lacks something that `old` has, or differs from it."""
    if GAINS_GAPS.search(place):
        new = _without_new_gaps(old, new)
    if DOUBTED.search(place) and new == "possible":
        return
    if place.endswith(SENTENCES) and (isinstance(old, list) or " " in str(old)):
        if type(old) is not type(new) or (old and not new):
            yield f"{place}: {old!r} became {new!r}"
    elif isinstance(old, dict) and isinstance(new, dict):
        for key, value in old.items():
            yield from losses(value, new[key], f"{place}.{key}") if key in new else [f"{place}.{key} is gone"]
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        if UNORDERED.search(place):
            old, new = (sorted(each, key=_identity) for each in (old, new))
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from losses(*pair, f"{place}[{index}]")
    elif old != new or isinstance(old, bool) != isinstance(new, bool):
        yield f"{place}: {old!r} became {new!r}"


def assert_replies(client, moment):
    replies = frozen("replies")[moment]
    found = [loss for path, old in replies.items() for loss in losses(old, client.get(path).json(), f"{path} ")]
    assert not found, "\n".join(loss[:400] for loss in found[:40])


def unpack_home(home):
    """Each file appears whole, as a task's does. A drain that met one while it was still empty would remove it."""
    for name, text in frozen("home").items():
        path = home / "contrail" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        unfinished = home / "unfinished"
        unfinished.write_text(text)
        unfinished.replace(path)


def test_the_comparison_allows_only_new_keys_and_new_wording():
    old = {"a": [{"b": 1}], "notes": ["An old sentence."], "evidence": "observed"}
    assert not list(losses(old, old | {"a": [{"b": 1, "c": 2}], "notes": ["A new one."]}, ""))
    for changed in ({"a": [{}]}, {"a": [{"b": True}]}, {"a": []}, {"notes": []}, {"evidence": "declared"}):
        assert len(list(losses(old, old | changed, ""))) == 1


def test_each_question_of_the_release_is_frozen_and_still_there():
    asked = {path.partition("/ask/")[2].partition("?")[0] for path in frozen("replies")["before"] if "/ask/" in path}
    assert len(asked) == 20
    assert asked <= answers.QUESTIONS.keys()


def test_the_store_answers_as_it_did_also_after_more_runs_and_a_rebuild(restore, tmp_path):
    with app_client(restore("shop")) as client:
        assert_replies(client, "before")

        send(client, frozen("events")["later"])
        unpack_home(tmp_path)
        assert_replies(client, "after")
        assert [path.name for path in tmp_path.glob("contrail/spool/*.json*")] == ["685549878449d178.refused.json"]

        change(client.store, "rebuild")
        assert_replies(client, "after")


def test_what_the_store_has_had_is_not_taken_twice(restore):
    events = frozen("events")["stored"]
    with app_client(restore("shop")) as client:
        assert ask(client.store, "event_count")["events"] < len(events)  # the others were pruned
        assert client.store.ingest(events).added == 0

        stated = [rows(client.store, table) for table in (t.labels, t.aliases, t.hidden, t.tag_definitions)]
        change(client.store, "tag", name="raw.customers", tag="pii", column="email")
        change(client.store, "tag", name="raw.Größe", tag="Maße")
        change(client.store, "hide", name="tmp.scratch")
        change(client.store, "apply", text=stories.CATALOG)
        assert client.put(v1("tags", "retained"), json={}).is_success
        assert [rows(client.store, table) for table in (t.labels, t.aliases, t.hidden, t.tag_definitions)] == stated
        assert_replies(client, "before")


def test_what_users_stated_can_be_withdrawn(restore):
    with app_client(restore("shop")) as client:
        store = client.store
        change(store, "untag", name="raw.customers", tag="pii", column="email")
        assert change(store, "apply", text="version: 1")["withdrawn"] == ["Sales Overview"]
        change(store, "unalias", name="postgres://replica/shop.raw.orders")
        change(store, "unalias", name="s3://lake/orders/dt=2020-01-01")
        change(store, "unhide", name="tmp.scratch")

        assert ask(store, "pii")["findings"] == []
        assert ask(store, "aliases") == {"aliases": [], "split": []}
        assert "shop.tmp.scratch" not in [each["name"] for each in ask(store, "hidden")["hidden"]]
        assert fetch(client, v1("namespaces", "lab"))["isHidden"]


def test_tokens_keep_their_scopes(restore, suffix):
    routes = [("POST", v1("lineage", "batch")), ("GET", v1("namespaces")), ("GET", f"{OWN_API}/tokens")]
    with app_client(restore("shop"), require_tokens=True) as client:
        statuses = {
            name: [
                client.request(*route, json=[], headers={"Authorization": f"Bearer {token}"}).status_code
                for route in routes
            ]
            for name, token in frozen("tokens")[suffix].items()
        }
    assert statuses == {"ingest": [200, 403, 403], "read": [403, 200, 403], "admin": [200] * 3, "revoked": [401] * 3}


def test_the_run_of_a_task_that_was_killed_is_ended(restore, tmp_path):
    with app_client(restore("shop")) as client:
        unpack_home(tmp_path)
        job = v1("namespaces", "default", "jobs", "till.close")
        killed = fetch(client, job)["latestRun"]
        assert killed["state"] == "RUNNING"

        running_tasks.end_killed(lambda event: send(client, [event]))
        ended = fetch(client, job)["latestRun"]
    assert (ended["id"], ended["state"]) == (killed["id"], "FAILED")
    assert not list(tmp_path.glob("contrail/running/*"))
