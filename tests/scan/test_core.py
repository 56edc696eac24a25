"""What any scan does to a store, whatever its source."""

import contextlib
import json

import pytest

from contrail import answers
from contrail.model import definitions
from contrail.model.gaps import Gap
from contrail.model.lineage import ColumnEdge, DatasetId, Step
from contrail.model.times import DAY, parse_time
from contrail.scan.facts import Column, Dataset, Definition, Job, LookedFor, Problem, Reader
from contrail.scan.scanning import Source
from contrail.store import Store, carrying
from contrail.store.database import ids
from contrail.store.database import tables as t
from contrail.store.derive import retention
from contrail.store.read.find import NotFoundError
from contrail.store.stated import scans
from contrail.support.errors import ContrailError
from tests.support import events
from tests.support.columns import derived as with_columns
from tests.support.events import WAREHOUSE, ask, change, dataset, flows, load, rows, schema, when
from tests.support.questions import known_values, ways_to_ask
from tests.support.scans import scan, source_of
from tests.support.server import fetch, v1

VIEW_JOB = "v" + definitions.JOB_SUFFIX


def table(name):
    return DatasetId(WAREHOUSE, name)


def step(reads, write):
    edges = {ColumnEdge(table(read), "x", table(write), "x") for read in reads}
    return Step(set(map(table, reads)), {table(write)}, edges)


def task(reads, write, name="load", **options):
    return Job("etl", f"dag.{name}", "AIRFLOW", "TASK", [step(reads, write)], dag="dag", task=name, **options)


def view(*reads):
    return Definition(table("v"), "VIEW", step(reads, "v"))


def ran(day, reads, writes, **options):
    return events.task("dag", "load", day, reads, writes, **{"code": "one", "coverage": "full"} | options)


@pytest.fixture
def scan_on(store, monkeypatch):
    def scan_on(day, *facts, name="a", **options):
        monkeypatch.setattr(scans, "now", lambda: parse_time(when(day, 600)))
        return scan(store, source_of(*facts, name=name), **options)

    return scan_on


def shown(store):
    return {name for each in (t.datasets, t.jobs) for name, hidden in rows(store, each, "name", "hidden") if not hidden}


def columns(store, name):
    key = ids.public(ids.name_id(*table(name)))
    found = ask(store, "dataset", id=key)["columns"]
    return [(each["name"], each["type"], [tag["name"] for tag in each["tags"]], each["description"]) for each in found]


def derived(store):
    kept = (t.columns, t.links, t.labels, t.readership)
    datasets = rows(store, t.datasets, *(column.name for column in t.datasets.c if column.name != "described"))
    return datasets, [rows(store, each) for each in kept], shown(store), flows(store)


@pytest.fixture(autouse=True)
def rebuild_changes_nothing(store):
    yield
    before = derived(store)
    change(store, "rebuild")
    assert derived(store) == before


def test_scans_alone_give_a_graph_from_a_tagged_column_to_a_dashboard(store, scan_on):
    source = Dataset(table("a"), [Column("x", "text", "An address", ["pii"]), Column("y")], "TABLE", owners=["crm"])
    board = Reader("acme://bi", "Sales", {table("v"): ["x"]}, url="https://bi/1", owners=["finance"], type="REPORT")
    outcome = scan_on(0, source, task(["a"], "b"), view("b"), board)

    assert outcome.found == {"datasets": 1, "definitions": 1, "jobs": 1, "readers": 1}
    assert flows(store) == {("a", "dag.load", "b"), ("b", VIEW_JOB, "v"), ("v", "Sales", None)}
    assert columns(store, "a") == [("x", "text", ["pii"], "An address"), ("y", None, [], None)]
    impact = ask(store, "impact", name=f"{WAREHOUSE}/a", column="x")
    assert [(each["name"], each["owners"]) for each in impact["consumers"]] == [("Sales", ["finance"])]
    assert impact["gaps"] == []
    assert ask(store, "impact", name=f"{WAREHOUSE}/a", column="y")["consumers"] == []
    assert {finding["name"] for finding in ask(store, "pii")["findings"]} == {"a", "b", "v"}
    assert rows(store, t.links, "evidence") == {"declared"}


def test_the_next_scan_replaces_the_last_as_a_whole(store, scan_on):
    first = [Dataset(table("old"), tags=["gold"]), task(["a"], "b"), task(["b"], "c", "gone"), view("a")]
    scan_on(0, *first)
    outcome = scan_on(1, task(["d"], "e"))

    assert (outcome.new, outcome.changed, len(outcome.withdrawn)) == (0, 1, 3)
    assert flows(store) == {("d", "dag.load", "e")}
    assert shown(store) == {"d", "e", "dag.load"}
    assert rows(store, t.labels) == set()
    assert ask(store, "hidden")["hidden"] == []

    scan_on(2, *first)
    assert shown(store) == {"old", "a", "b", "c", "v", "dag.load", "dag.gone", VIEW_JOB}


def test_a_scan_that_finds_the_same_logs_nothing(store, scan_on):
    facts = [Dataset(table("a"), [Column("x")], "TABLE", is_live=True), task(["a"], "b"), view("a")]
    scan_on(0, *facts)
    outcome = scan_on(1, *reversed(facts))
    assert (outcome.new, outcome.changed, outcome.withdrawn) == (0, 0, [])
    assert len(list(store.events())) == 3


def test_each_origin_withdraws_only_its_own(store, scan_on):
    scan_on(0, Dataset(table("a"), [Column("x", "int")], tags=["live"], is_live=True), name="db")
    scan_on(1, Dataset(table("a"), [Column("X", None, "The key"), Column("z")], tags=["model"]), name="dbt")
    assert columns(store, "a") == [("x", "int", [], "The key")]
    assert rows(store, t.labels, "value") == {"live", "model"}

    change(store, "forget_scan", origin="test:db")
    assert [column[0] for column in columns(store, "a")] == ["X", "z"]
    assert rows(store, t.labels, "value") == {"model"}
    assert [each["origin"] for each in ask(store, "scans")["scans"]] == ["test:dbt"]
    with pytest.raises(NotFoundError, match="no scan has the origin"):
        change(store, "forget_scan", origin="test:db")


def test_a_failed_or_partial_scan_and_a_dry_run_withdraw_nothing(store, scan_on):
    def fails(_):
        yield task(["x"], "y")
        raise ContrailError("the server is down")

    scan_on(0, task(["a"], "b"))
    with pytest.raises(ContrailError, match="the server is down\nNothing was stored"):
        scan(store, Source("test", "a", fails))
    assert scan_on(1, task(["c"], "d", "other"), dry_run=True).withdrawn == ["etl/dag.load"]
    assert flows(store) == {("a", "dag.load", "b")}

    outcome = scan_on(2, task(["c"], "d", "other"), Problem("one file is broken"), Dataset(table("n" * 9000)))
    assert outcome.withdrawn == []
    assert "longer than 8,192" in outcome.problems[1]
    assert flows(store) == {("a", "dag.load", "b"), ("c", "dag.other", "d")}
    assert ask(store, "scans")["scans"][0]["problems"] == outcome.problems


@pytest.mark.parametrize("scan_day", [0, 2])
def test_a_scan_gives_way_to_a_run_before_or_after_it(store, scan_on, scan_day):
    steps = {scan_day: lambda: scan_on(scan_day, task(["a", "guess"], "b")), 1: lambda: load(store, ran(1, "a", "b"))}
    for day in sorted(steps):
        steps[day]()
    assert flows(store) == {("a", "dag.load", "b")}
    assert shown(store) == {"a", "b", "dag.load"}

    scan_on(3)
    assert flows(store) == {("a", "dag.load", "b")}
    assert shown(store) == {"a", "b", "dag.load"}


def test_a_changed_task_counts_until_its_next_success(store, scan_on):
    scan_on(0, task(["a"], "b"))
    load(store, ran(1, "a", "b"))
    scan_on(2, task(["new"], "b"))
    load(store, ran(3, [], [], end="FAIL"))
    assert flows(store) == {("a", "dag.load", "b"), ("new", "dag.load", "b")}

    load(store, ran(4, "a", "b"))
    assert flows(store) == {("a", "dag.load", "b")}


@pytest.mark.parametrize(("scope", "stays"), [(WAREHOUSE, True), ("kafka://", False)])
def test_a_scanned_edge_stays_where_a_gap_of_the_run_could_hide_it(store, scan_on, scope, stays):
    scan_on(0, task(["a"], "b"))
    load(store, ran(1, [], [], gaps=[Gap("ran a program", "program", "x", (scope,))]))
    assert bool(flows(store)) == stays


def model(reads, write="b", kind="MODEL"):
    return Job("dbt", "assumed", "DBT", kind, [step(reads, write)])


def in_both_orders(scan_day, scan_on, store, facts, *runs):
    """The runs are of day 1."""
    if scan_day == 0:
        scan_on(0, *facts)
    load(store, *runs)
    if scan_day > 0:
        scan_on(scan_day, *facts)


DBT_OL = {"jobType": definitions.job_type_facet("DBT", "MODEL")}


@pytest.mark.parametrize("scan_day", [0, 2])
@pytest.mark.parametrize(
    ("run", "expected"),
    [
        (ran(1, "a", [with_columns("b", x="a:x")]), ("a", "dag.load", "b")),
        (ran(1, "a", "b"), ("a", "dag.load", "b")),
        (events.run("real", 1, "e", "b", job_facets=DBT_OL), ("e", "real", "b")),
    ],
)
def test_a_model_gives_way_to_the_job_that_builds_its_table(store, scan_on, scan_day, run, expected):
    in_both_orders(scan_day, scan_on, store, [model(["a", "b"])], *([event] for event in run))
    assert flows(store) == {expected}
    assert shown(store) == set(expected)


@pytest.mark.parametrize(
    "run",
    [
        ran(1, [], "b"),
        ran(1, "c", [with_columns("b", x="c:x")]),
        ran(1, "a", [with_columns("b", "filter a:x")]),
        ran(1, "a", [with_columns("b", other="a:x")]),
        ran(1, "a", "b", end="FAIL"),
    ],
)
def test_a_model_stays_beside_a_job_that_only_mends_its_table(store, scan_on, run):
    in_both_orders(0, scan_on, store, [model(["a"])], run)
    assert ("a", "assumed", "b") in flows(store)


def test_a_changed_model_is_back_until_its_table_is_built_again(store, scan_on):
    def built(day):
        load(store, events.run("real", day, "a", "b", job_facets=DBT_OL))

    scan_on(0, model(["a"]))
    built(1)
    scan_on(2, model(["a", "new"]))
    assert ("new", "assumed", "b") in flows(store)
    built(3)
    assert shown(store) == {"a", "real", "b"}
    load(store, events.run("assumed", 4, end=None, namespace="dbt"))
    assert ("new", "assumed", "b") in flows(store)


def test_a_model_gives_way_while_an_alias_makes_its_table_the_built_one(store, scan_on):
    in_both_orders(0, scan_on, store, [model(["a"])], ran(1, "a", "c"))
    change(store, "apply", text="datasets: [{name: c, aliases: [b]}]", source="catalog.yaml")
    assert "assumed" not in shown(store)
    change(store, "apply", text="datasets: []", source="catalog.yaml")
    assert ("a", "assumed", "b") in flows(store)


@pytest.mark.parametrize("scan_day", [0, 2])
@pytest.mark.parametrize(("name", "stays"), [("b.test", False), ("report", True)])
def test_the_tests_of_a_model_give_way_to_a_job_that_tests_it(store, scan_on, scan_day, name, stays):
    tests = Job("dbt", "assumed", "DBT", "TEST", [Step({table("b")})])
    in_both_orders(scan_day, scan_on, store, [tests], events.task("dag", name, 1, "b"))
    assert ("assumed" in shown(store)) == stays


def child(name, parent, *datasets, **options):
    facets = {"parent": {"run": {"runId": events.run_id(parent, 1, 0)}, "job": {"namespace": "etl", "name": parent}}}
    return events.run(name, 1, *datasets, run_facets=facets, **options)


@pytest.mark.parametrize("scan_day", [0, 2])
@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("read", "end", "stays"), [("a", "COMPLETE", False), ("c", "COMPLETE", True), ("a", "FAIL", True)]
)
def test_a_task_gives_way_to_what_the_jobs_that_it_starts_show(store, scan_on, scan_day, order, read, end, stays):
    submit = ran(1, [], [], gaps=[Gap("ran spark-submit", "program", "spark-submit")])
    runs = [submit, child("app", "dag.load"), child("app.write", "app", read, "b", end=end)]
    in_both_orders(scan_day, scan_on, store, [task(["a"], "b")], *runs[::order])
    assert (read, "app.write", "b") in flows(store) or end == "FAIL"
    assert (("a", "dag.load", "b") in flows(store)) == stays


def test_the_gap_of_a_scan_ends_with_a_run_or_with_the_next_scan(store, scan_on):
    def reasons():
        return [gap["reason"] for gap in ask(store, "impact", name=f"{WAREHOUSE}/a")["gaps"]]

    unsure = task(["a"], "b", gaps=[Gap("builds its SQL", "statement", None, (WAREHOUSE,))])
    scan_on(0, unsure)
    assert reasons() == ["builds its SQL"]
    scan_on(1, task(["a"], "b"))
    assert reasons() == []
    scan_on(2, unsure)
    assert reasons() == ["builds its SQL"]
    load(store, ran(3, "a", "b"))
    assert reasons() == []


def test_the_later_of_a_run_and_a_look_at_the_database_gives_the_columns(store, scan_on):
    live = Dataset(table("b"), [Column("x", "int", "The key"), Column("added")], "TABLE", is_live=True)
    written = [dataset("b", schema=schema("x"))]
    load(store, ran(0, "a", written))
    for day in (1, 3):
        scan_on(day, live)
        assert [column[0] for column in columns(store, "b")] == ["x", "added"]
        load(store, ran(day + 1, "a", written))
        assert columns(store, "b") == [("x", None, [], "The key")]


def test_a_view_that_a_run_has_seen_outlasts_the_scan(store, scan_on):
    facets = {"jobType": definitions.job_type_facet(definitions.INTEGRATION, "VIEW")}
    load(store, [events.event(None, VIEW_JOB, when(0), None, ["a"], ["v"], job_facets=facets, namespace=WAREHOUSE)])
    scan_on(1, view("b"))
    assert flows(store) == {("b", VIEW_JOB, "v")}
    scan_on(2)
    assert flows(store) == {("a", VIEW_JOB, "v")}


def test_hiding_and_permissions_hold(store, scan_on):
    facts = [task(["a"], "b"), Dataset(table("secret")), Reader("acme://bi", "Sales", {table("b"): []})]
    scan_on(0, *facts)
    assert flows(store, dags=["dag"]) == {("a", "dag.load", "b")}
    assert flows(store, dags=["other"]) == set()
    with pytest.raises(NotFoundError):
        answers.ask(store, "lineage", {"name": "secret"}, ["dag"])

    change(store, "hide", name="secret")
    scan_on(1)
    scan_on(2, *facts)
    assert "secret" not in shown(store)
    scan_on(3)
    change(store, "unhide", name="secret")
    assert shown(store) == set()


def test_events_in_any_order_and_old_ones_pruned_give_the_same_store(store, scan_on, tmp_path):
    scan_on(0, Dataset(table("old")), task(["a", "guess"], "b"), view("a"))
    load(store, ran(1, "a", [dataset("b", schema=schema("x"))]))
    live = Dataset(table("b"), [Column("y", tags=["pii"])], is_live=True)
    scan_on(2, live, task(["c"], "b"), LookedFor("people"))
    with store.write() as db:
        retention.prune(db, parse_time(when(0)) + 100 * DAY)
        stated = json.loads(json.dumps(carrying.offer(db).stated))

    exported = list(store.events())
    for number, order in enumerate([exported, exported[::-1], exported[1::2] + exported[::2]]):
        with Store(f"sqlite:///{tmp_path}/{number}.db") as other:
            load(other, *([event] for event in order))
            with other.write() as db:
                carrying.take(db, stated)
            assert derived(other) == derived(store)
            assert ask(other, "scans") == ask(store, "scans")


def test_every_question_and_marquez_answer_about_what_only_scans_know(client):
    store = client.store
    unsure = task(["a"], "b", gaps=[Gap("builds its SQL")], sql=[("SELECT 'LEAK'", "postgres")])
    board = Reader("acme://bi", "Sales", {table("v"): ["x"]}, url="javascript:alert(1)")
    alone = Dataset(table("alone"), [Column("email", "text", "An address", ["pii"])], "TABLE", is_live=True)
    scan(store, source_of(alone, unsure, view("b"), board, Job("etl", "dag", "AIRFLOW", "DAG", dag="dag")))

    replies = []
    values = known_values(store)
    for name, question in answers.QUESTIONS.items():
        for arguments in ways_to_ask(question, values):
            with contextlib.suppress(ContrailError):
                replies.append(answers.ask(store, name, arguments))
    assert "javascript:" not in str(replies)
    assert "LEAK" not in str(replies)
    assert ask(store, "coverage")["tasks"] == []

    path = v1("namespaces", WAREHOUSE, "datasets", "alone")
    assert [field["description"] for field in fetch(client, path)["fields"]] == ["An address"]
    assert len(fetch(client, v1("namespaces", WAREHOUSE, "datasets"))["datasets"]) == 4
    assert len(fetch(client, f"{path}/versions")["versions"]) == 1
    assert len(fetch(client, v1("lineage"), nodeId=f"dataset:{WAREHOUSE}:a")["graph"]) == 6


def test_a_purge_leaves_nothing_of_a_scanned_dataset(store, scan_on):
    looked_for = LookedFor("people", WAREHOUSE, maybe_used=("private",))
    scan_on(0, Dataset(table("private"), [Column("x")]), task(["private"], "b"), looked_for)
    change(store, "purge", name="private")
    assert "private" not in repr([list(store.events()), rows(store, t.scans), rows(store, t.scanned)])
