"""No question shows what is hidden, or what belongs to a DAG that the reader may not see. All that is named secret."""

import json
import re
from datetime import date

import pytest

from contrail import answers
from contrail.store import Store
from contrail.store.database import ids
from contrail.store.database import tables as t
from contrail.support.errors import ContrailError
from tests.support.columns import derived
from tests.support.events import change, dag_run, dataset, load, rows, schema, task
from tests.support.questions import known_values, ways_to_ask

DAYS = 5
ABOUT_HIDING = {"hidden", "identify"}
"""These exist to name what is hidden."""
NAMING_NOTHING = {"alerting", "scans", "aliases", "event_count", "hidden", "nearest_changes"}
"""In this store, while nothing is hidden."""
CATALOG = """
consumers:
  - {name: secret board, owner: secret owner, reads: [mart.report]}
  - {name: open board, reads: [{dataset: secret.copy, columns: [secret_phone]}, mart.report]}
datasets:
  - {name: raw.people, columns: {email: {tags: pii}}}
  - {name: secret.unread, owner: secret owner, tags: pii}
jobs:
  - {name: etl/secret, owner: secret owner}
"""


def _day(day):
    """Personal data goes from the open DAG through the secret one and back. The secret one fails, and is late."""
    people = dataset("raw.people", schema=schema(email="text"))
    yield dag_run("open", day, ["load", "report", "hand_over"])
    yield dag_run("secret", day, ["copy", "publish", "take", "late"])
    yield task("open", "load", day, [people], [derived("dim.people", email="raw.people:email")])
    yield task("open", "hand_over", day, ["dim.people"], ["mart.for_others"], minute=5)
    copy = derived("secret.copy", email="dim.people:email", secret_phone="")
    yield task("secret", "copy", day, ["dim.people"], [copy], minute=5, coverage="partial")
    end = "FAIL" if day == DAYS - 1 else "COMPLETE"
    feed = derived("shared.feed", email="secret.copy:email")
    yield task("secret", "publish", day, ["secret.copy"], [feed], minute=10, end=end)
    yield task("secret", "take", day, ["mart.for_others"], ["secret.unread"], minute=10)
    if day < DAYS - 2:
        yield task("secret", "late", day, [], ["secret.stale", "shared.feed"], minute=10)
    yield task("open", "report", day, ["shared.feed"], [derived("mart.report", email="shared.feed:email")], minute=20)


def _store(folder):
    store = Store(f"sqlite:///{folder}/store.db")
    load(store, [event for day in range(DAYS) for events in _day(day) for event in events])
    change(store, "apply", text=CATALOG)
    return store


def _secrets(store, table):
    return {(key, name) for key, name in rows(store, table, "id", "name") if "secret" in name}


@pytest.fixture(scope="module")
def shown(tmp_path_factory):
    with _store(tmp_path_factory.mktemp("shown")) as store:
        yield store


@pytest.fixture(scope="module")
def hidden(tmp_path_factory):
    with _store(tmp_path_factory.mktemp("hidden")) as store:
        # A job that stays in sight, and that has begun to use datasets that do not.
        for day in range(DAYS):
            sources = ["dim.people", *(["secret.copy"] if day == DAYS - 1 else [])]
            load(store, task("mixed", "join", day, sources, ["mart.mixed", "secret.spare"], minute=30))
        for table in (t.datasets, t.jobs):
            for _, name in _secrets(store, table):
                change(store, "hide", name=name, job=table is t.jobs)
        yield store


def secrets_shown(store, name, dags=None):
    """The arguments with which a reply or a refusal holds a secret name or id that was not in the question."""
    secret_ids = [ids.public(key) for table in (t.datasets, t.jobs) for key, _ in _secrets(store, table)]
    for arguments in ways_to_ask(answers.QUESTIONS[name], known_values(store)):
        try:
            reply = answers.ask(store, name, arguments, dags)
            text = json.dumps(list(reply["tables"].values()) if name == "tables" else reply)  # its keys are the asker's
        except ContrailError as error:
            text = str(error)
            for value in arguments.values():
                text = text.replace(repr(value), "")
        if any(secret in text for secret in ["secret", *secret_ids]):
            yield arguments


@pytest.mark.parametrize("name", answers.QUESTIONS)
def test_a_limited_reader_learns_nothing_of_another_dag(shown, name):
    assert list(secrets_shown(shown, name, dags={"open"})) == []


@pytest.mark.parametrize("name", sorted(answers.QUESTIONS.keys() - ABOUT_HIDING))
def test_nobody_is_shown_what_is_hidden(hidden, name):
    assert list(secrets_shown(hidden, name)) == []


@pytest.mark.parametrize("name", sorted(answers.QUESTIONS.keys() - NAMING_NOTHING))
def test_the_same_questions_do_find_the_secrets_where_nothing_keeps_them(shown, name):
    assert next(secrets_shown(shown, name), None) is not None


@pytest.mark.parametrize("name", sorted(ABOUT_HIDING))
def test_hiding_does_not_open_another_dag_to_a_limited_reader(hidden, name):
    assert list(secrets_shown(hidden, name, dags={"open"})) == []


@pytest.fixture(scope="module")
def crowded(tmp_path_factory):
    """With one more DAG, whose names, tags and owners are like the open one's. It shares no dataset with the others."""
    tags = {"tags": [{"key": "pii"}, {"key": "private"}]}
    labels = {"tags": tags, "documentation": {"description": "people"}, "ownership": {"owners": [{"name": "rawley"}]}}
    names = ["other.raw.people", "raw.peoples", "dim.people_2", "mart.reports", "elsewhere.mart.report"]
    outputs = [dataset(name, schema=schema(email="text"), **labels) for name in names]
    with _store(tmp_path_factory.mktemp("crowded")) as store:
        load(store, dag_run("opened", 1, ["load", "report"]))
        load(store, task("opened", "load", 1, [], outputs, job_facets=labels, coverage="full"))
        load(store, task("opened", "report", 1, [dataset("x", "s3://far")], end="FAIL", coverage="full"))
        yield store


@pytest.mark.parametrize("name", answers.QUESTIONS)
def test_another_dag_changes_no_total_suggestion_or_error_for_a_limited_reader(shown, crowded, name):
    def told(store, arguments):
        try:
            reply = json.dumps(answers.ask(store, name, arguments, {"open"}))
        except ContrailError as error:
            return repr(error)
        return re.sub(rf"{date.today().year}-[\d:T .-]+", "now", reply)

    ways = list(ways_to_ask(answers.QUESTIONS[name], known_values(crowded)))
    for arguments in ways[:: len(ways) // 80 + 1]:
        assert told(shown, arguments) == told(crowded, arguments), arguments
