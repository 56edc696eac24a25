"""Answers across views, generated columns and partitions. The events are those of real runs on PostgreSQL."""

import contextlib
import json
import random

import psycopg
import pytest

from contrail import answers
from contrail.capture.run_lineage import RunLineage
from contrail.model import definitions, facets
from contrail.model.times import format_time, parse_time
from contrail.store import rebuild
from contrail.support.errors import ContrailError
from tests.support import specification
from tests.support.events import ask, change, flows, load, task, when
from tests.support.fixtures.store import empty
from tests.support.questions import known_values, ways_to_ask
from tests.support.recording import record

WORLD = """
CREATE TABLE landing (id int, email text);
CREATE TABLE people (id int, email text, vip bool, age int);
CREATE TABLE leads (id int, email text);
CREATE TABLE mailing (address text);
CREATE VIEW active AS SELECT id, email FROM people WHERE vip;
CREATE VIEW addresses AS SELECT email AS address FROM active;
"""
LOAD = "INSERT INTO people TABLE landing"
SEND = "INSERT INTO mailing TABLE addresses"
MAKE = "CREATE OR REPLACE VIEW active AS SELECT id, email FROM people WHERE vip"
REDEFINE = "CREATE OR REPLACE VIEW active AS TABLE leads"


class Shop:
    def __init__(self, store, url):
        self.store = store
        self.url = url
        self.events = []
        self.by_hand(WORLD)

    def by_hand(self, sql):
        with psycopg.connect(self.url) as db:
            db.execute(sql)

    def run(self, name, day, sql, **options):
        """Each task has a DAG of its own name."""
        with record() as seen:
            self.by_hand(sql)
        start, end = task(name, "task", day, **options)
        events = [start, RunLineage(seen.observation).add_to(end, lambda sql, dialect: sql)]
        self.events += events
        load(self.store, events)

    def edges_into(self, target, **options):
        found = flows(self.store, **options)
        return {(short(source), short(job)) for source, job, output in found if short(output) == target}

    def reached(self, name, **options):
        reply = ask(self.store, "impact", name=f"public.{name}", **options)
        return {short(each["name"]): each["certainty"] for each in reply["datasets"]}

    def unused(self):
        return {short(each["name"]): each["last_read"] for each in ask(self.store, "unused")["datasets"]}


def short(name):
    return name and name.rpartition("public.")[2]


def at(day):
    """When a run of that day ends."""
    return format_time(parse_time(when(day, 1)))


@pytest.fixture
def store_url(request, tmp_path, postgres):
    """Only the tests that reach SQL of the store's own run on both of its databases."""
    if getattr(request, "param", None) == "postgres":
        return postgres.create_database()
    return f"sqlite:///{tmp_path / 'store.db'}"


on_both_stores = pytest.mark.parametrize("store_url", ["sqlite", "postgres"], indirect=True)


@pytest.fixture
def shop(store, postgres_url):
    return Shop(store, postgres_url)


def test_impact_and_pii_go_through_nested_views(shop):
    shop.run("load", 0, LOAD)
    for number in range(3):
        shop.run(f"send{number}", 0, SEND, minute=10)
    assert shop.edges_into("active") == {("people", "active (definition)")}
    certain = dict.fromkeys(["active", "addresses", "mailing"], "certain")
    assert shop.reached("people", column="email") == shop.reached("people", column="vip") == certain
    assert shop.reached("people", column="age") == {}
    jobs = ask(shop.store, "impact", name="public.people")["jobs"]
    assert [job["name"] for job in jobs] == ["send0.task", "send1.task", "send2.task"]

    change(shop.store, "tag", name="public.people", tag="pii", column="email")
    found = {(short(each["name"]), each["column"]) for each in ask(shop.store, "pii")["findings"]}
    assert found == {("people", "email"), ("active", "email"), ("addresses", "address"), ("mailing", "address")}
    readers = ask(shop.store, "readers", name="public.people", column="email")["readers"]
    assert {"active (definition)", "send0.task"} <= {short(reader["name"]) for reader in readers}


def test_a_table_is_read_when_its_view_is(shop):
    shop.run("send", 0, SEND)
    shop.run("load", 20, LOAD)
    assert shop.unused() == {"mailing": None}
    assert [job["name"] for job in ask(shop.store, "unused")["upstream_jobs"]] == ["load.task"]
    shop.run("load", 40, LOAD)
    assert shop.unused() == {"mailing": None, "people": at(0)}


def test_a_reader_that_tells_no_definition_counts_too(shop):
    shop.run("send", 0, SEND)
    shop.run("load", 40, LOAD)
    (view,) = shop.events[1]["inputs"]
    load(shop.store, task("spark", "task", 40, [{**view, "facets": {}, "own": {}}]))
    assert "people" not in shop.unused()


@on_both_stores
def test_the_next_read_supersedes_a_definition_in_any_order_of_events(shop):
    shop.run("load", 0, LOAD)
    shop.run("send", 1, SEND)
    shop.by_hand(REDEFINE)
    shop.run("other", 2, "TABLE active")
    assert shop.edges_into("active") == {("leads", "active (definition)")}
    assert shop.edges_into("active", at=when(1, 5)) == {("people", "active (definition)")}
    assert "people" not in shop.unused()
    shop.run("send", 40, SEND)
    assert "people" in shop.unused()

    expected = flows(shop.store)
    exported = list(shop.store.events())
    assert len(exported) == len(shop.events)
    with shop.store.write() as db:
        rebuild.rebuild(db)
    assert flows(shop.store) == expected
    for seed in range(2):
        empty(shop.store)
        load(shop.store, *([event] for event in random.Random(seed).sample(exported * 2, 2 * len(exported))))
        assert flows(shop.store) == expected


def test_a_definition_ends_with_its_view(shop):
    shop.run("send", 0, SEND)
    shop.run("tidy", 1, "DROP VIEW addresses")
    assert shop.reached("people") == {"active": "certain"}
    shop.by_hand("DROP VIEW active; CREATE TABLE active (email text); CREATE VIEW addresses AS TABLE active")
    shop.run("send", 2, SEND)
    assert (shop.reached("people"), set(shop.reached("active"))) == ({}, {"addresses", "mailing"})


def test_a_view_that_a_task_makes_has_one_set_of_edges(shop):
    shop.run("make", 0, MAKE)
    shop.run("send", 1, SEND)
    assert shop.edges_into("active") == {("people", "make.task")}
    assert shop.edges_into("active", dags={"send"}) == {("people", "active (definition)")}
    shop.by_hand(REDEFINE)
    shop.run("send", 2, SEND)
    assert shop.edges_into("active") == {("leads", "active (definition)"), (None, "make.task")}
    assert shop.reached("people") == {}
    shop.run("make", 3, MAKE)
    assert shop.edges_into("active") == {("people", "make.task")}


def test_why_leads_to_the_loaders_and_a_view_is_as_fresh_as_its_tables(shop):
    shop.by_hand("CREATE MATERIALIZED VIEW kept AS TABLE active")
    shop.run("make", 0, MAKE)
    shop.run("load", 1, LOAD)
    shop.run("load", 2, LOAD, end="FAIL")
    shop.run("send", 2, f"{SEND}; TABLE kept", minute=10)
    for name in ("active", "addresses", "mailing", "kept"):
        causes = ask(shop.store, "why", name=f"public.{name}")["causes"]
        assert [(cause["kind"], cause["name"]) for cause in causes] == [("failed_run", "load.task")]
    assert ask(shop.store, "why", name="public.addresses")["version"]["at"] == at(1)
    assert ask(shop.store, "why", name="public.kept")["version"] is None
    datasets = ask(shop.store, "lineage", name="public.people", down=True)["datasets"]
    written = {short(each["name"]): each["last_written"] for each in datasets}
    assert (written["active"], written["addresses"], written["kept"]) == (at(1), at(1), None)


@on_both_stores
def test_a_limited_reader_sees_what_is_behind_their_views_and_no_others(shop):
    shop.by_hand("CREATE VIEW secret AS TABLE leads")
    shop.run("load", 0, LOAD)
    shop.run("send", 1, SEND)
    shop.run("other", 1, "TABLE secret")
    reply = answers.ask(shop.store, "lineage", {"name": "public.mailing"}, {"send"})
    assert {short(each["name"]) for each in reply["datasets"]} == {"mailing", "addresses", "active", "people"}
    reply = answers.ask(shop.store, "impact", {"name": "public.people", "column": "email"}, {"send"})
    assert len(reply["datasets"]) == 3
    assert shop.edges_into("secret", dags={"send", "load"}) == set()


def test_every_question_takes_definitions_and_keeps_those_of_other_dags(shop):
    shop.by_hand("CREATE VIEW secret AS TABLE leads")
    shop.run("make", 0, MAKE)
    shop.run("other", 1, "TABLE secret")
    shop.by_hand(REDEFINE.replace("leads", "landing"))
    shop.run("send", 2, SEND)
    values = known_values(shop.store)
    values["names"], values["text"] = [["active"]], ["lea", "act"]
    values["name"] = [name for name in values["name"] if name.endswith(("active", "active (definition)", "secret"))]
    for name, question in answers.QUESTIONS.items():
        for arguments in ways_to_ask(question, values):
            with contextlib.suppress(ContrailError):
                answers.ask(shop.store, name, arguments)
                assert "leads" not in str(answers.ask(shop.store, name, arguments, {"send"}))


def test_what_a_function_hides_may_come_from_any_column(shop):
    body = "DECLARE e text; BEGIN SELECT email INTO e FROM people WHERE id = n; RETURN e; END"
    shop.by_hand(f"CREATE FUNCTION mail_of(n int) RETURNS text LANGUAGE plpgsql AS '{body}'")
    shop.by_hand("CREATE VIEW looked_up AS SELECT mail_of(id) AS mail FROM leads")
    shop.run("send", 0, "INSERT INTO mailing TABLE looked_up")
    assert shop.reached("people", column="email") == {"looked_up": "possible", "mailing": "possible"}
    change(shop.store, "tag", name="public.people", tag="pii", column="email")
    assert {each["column"] for each in ask(shop.store, "pii")["findings"]} == {"email", "mail", "address"}


@pytest.mark.parametrize("change_of_view", [REDEFINE, "DROP VIEW active CASCADE; CREATE TABLE active (email text)"])
def test_pii_remembers_what_was_copied_through_an_earlier_definition(shop, change_of_view):
    shop.run("send", 0, SEND)
    change(shop.store, "tag", name="public.people", tag="pii", column="email")
    shop.by_hand(change_of_view)
    shop.run("other", 1, "TABLE active")
    assert {short(each["name"]) for each in ask(shop.store, "pii")["findings"]} == {"people", "mailing"}
    shop.run("tidy", 2, "TRUNCATE mailing")
    assert {short(each["name"]) for each in ask(shop.store, "pii")["findings"]} == {"people"}


def test_a_generated_column_follows_its_source(shop):
    shop.by_hand("ALTER TABLE people ADD domain text GENERATED ALWAYS AS (split_part(email, '@', 2)) STORED")
    shop.run("load", 0, LOAD)
    assert shop.unused() == {"people": None}
    assert ask(shop.store, "readers", name="public.people")["readers"] == []
    shop.run("send", 1, "INSERT INTO mailing SELECT domain FROM people")
    assert shop.reached("landing", column="email") == {"people": "certain", "mailing": "certain"}
    assert shop.reached("landing", column="id") == {"people": "certain"}
    change(shop.store, "tag", name="public.people", tag="pii", column="email")
    assert {each["column"] for each in ask(shop.store, "pii")["findings"]} == {"email", "domain", "address"}


PARTITIONS = """
CREATE TABLE events (id int, email text) PARTITION BY LIST (id);
CREATE TABLE may PARTITION OF events FOR VALUES IN (5);
CREATE TABLE june PARTITION OF events FOR VALUES IN (6);
"""


@pytest.mark.parametrize(("written", "read"), [("may", "events"), ("events", "may")])
def test_a_partition_and_its_table_feed_each_other(shop, written, read):
    shop.by_hand(PARTITIONS)
    shop.run("load", 0, f"INSERT INTO {written} TABLE landing")
    shop.run("send", 1, f"INSERT INTO mailing SELECT email FROM {read}")
    assert shop.reached("landing", column="email") == dict.fromkeys(["may", "events", "mailing"], "certain")
    assert shop.unused() == {"mailing": None}
    assert ask(shop.store, "why", name=f"public.{read}")["version"]["job"]["name"] == "load.task"
    shop.run("tidy", 2, "ALTER TABLE events DETACH PARTITION may; TABLE may")
    assert "mailing" not in shop.reached("landing")


def test_a_loader_that_moves_on_to_the_next_partition_is_no_cause(shop):
    shop.by_hand(PARTITIONS)
    for day in range(8):
        shop.run("load", day, f"INSERT INTO {'may' if day < 5 else 'june'} TABLE landing", code="same")
    causes = ask(shop.store, "why", name="public.events")["causes"]
    assert [cause["evidence"] for cause in causes] == []


def test_a_purged_table_leaves_no_trace_in_its_views_readers(shop):
    shop.run("send", 0, SEND)
    change(shop.store, "purge", name="public.people")
    assert list(shop.store.events()) == []


def test_the_job_events_are_valid_and_a_bad_list_is_ignored(shop):
    shop.run("send", 0, SEND)
    start, end = shop.events
    job_events = definitions.job_events(end)
    assert [short(event["job"]["name"]) for event in job_events] == ["active (definition)", "addresses (definition)"]
    for event in job_events:
        specification.check(event, event["schemaURL"])
        for dataset in event["inputs"] + event["outputs"]:
            for facet in dataset["facets"].values():
                specification.check(facet, facet["_schemaURL"])
    assert shop.store.ingest(job_events).added == 0

    empty(shop.store)
    listed = json.loads(json.dumps(end))["run"]["facets"][facets.DEFINITIONS]["definitions"]
    for bad in (7, [{"name": 1}], [listed[0] | {"inputs": [{}]}], [listed[0] | {"namespace": ""}]):
        end["run"]["facets"][facets.DEFINITIONS]["definitions"] = bad
        load(shop.store, [start, end])
    assert shop.edges_into("active") == set()
