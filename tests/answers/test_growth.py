"""An answer's work follows the size of the answer. SQLite counts it in steps of its virtual machine."""

import pytest
from sqlalchemy import event
from sqlalchemy.engine import Engine

from contrail.answers.pages import column_path
from contrail.model.gaps import Gap
from contrail.store import Store
from tests.support import shop
from tests.support.columns import derived
from tests.support.events import ask, change, dataset, load, run, schema, task, when


@pytest.fixture(scope="module")
def stores(tmp_path_factory):
    folder = tmp_path_factory.mktemp("growth")
    with Store(f"sqlite:///{folder}/small.db") as small, Store(f"sqlite:///{folder}/large.db") as large:
        for store, datasets in ((small, 50), (large, 2000)):
            shop.fill(store)
            load(store, list(shop.crowd(datasets)))
        yield small, large


def steps(store, question, arguments):
    taken, connections = [], set()

    def count(_connection, cursor, *_):
        connections.add(cursor.connection)
        cursor.connection.set_progress_handler(lambda: taken.append(1), 1)

    event.listen(Engine, "before_cursor_execute", count)
    try:
        ask(store, question, **arguments)
    finally:
        event.remove(Engine, "before_cursor_execute", count)
        for connection in connections:
            connection.set_progress_handler(None, 1)
    return len(taken)


@pytest.mark.parametrize(
    ("question", "arguments"),
    [
        ("lineage", {"name": "dim.orders"}),
        ("impact", {"name": "dim.orders", "column": "amount"}),
        ("why", {"name": "daily_revenue"}),
        ("pii", {}),
        ("search", {"text": "revenue"}),
        ("path", {"source": "shop.orders", "target": "daily_revenue"}),
        ("list_datasets", {"tag": "pii"}),
        ("list_jobs", {"kind": "dag"}),
        ("list_labels", {}),
        ("subject", {"id": "dim.orders"}),
        ("neighbourhood", {"id": "dim.orders", "column": "amount"}),
        ("dataset", {"id": "dim.orders"}),
        ("job", {"id": "load_orders"}),
    ],
)
def test_forty_times_the_store_is_no_more_work(stores, question, arguments):
    if "id" in arguments:
        found = ask(stores[0], "search", text=arguments["id"])
        arguments = arguments | {"id": (found["datasets"] or found["jobs"])[0]["id"]}
    small, large = (steps(store, question, arguments) for store in stores)
    assert 0 < large < 1.1 * small


@pytest.mark.parametrize("arguments", [{}, {"schema": "other"}, {"system": "postgres", "count_by": "schema"}])
def test_a_page_of_a_list_is_no_more_work_among_forty_times_the_datasets(stores, arguments):
    small, large = (steps(store, "list_datasets", {"limit": 20, **arguments}) for store in stores)
    assert 0 < large < 1.2 * small


def test_gaps_that_cannot_matter_are_no_work(tmp_path):
    gaps = [Gap("ran perl"), Gap("called a site", systems=("//chat:443",))]
    asked = {"impact": {"name": "made"}, "why": {"name": "made"}, "pii": {}, "unused": {}}
    taken = []
    for dags in (10, 150):
        with Store(f"sqlite:///{tmp_path}/{dags}.db") as store:
            load(
                store,
                task("d", "make", 1, [], ["made"], coverage="full"),
                task("d", "send", 1, gaps=gaps, upstream=["make"]),
            )
            load(
                store, [each for n in range(dags) for each in task(f"other_{n}", "send", 0, gaps=gaps, upstream=["a"])]
            )
            change(store, "tag", name="made", tag="pii")
            taken.append({question: steps(store, question, arguments) for question, arguments in asked.items()})
    assert not [question for question in asked if taken[1][question] > 1.1 * taken[0][question]], taken


def test_the_home_page_reads_no_job_that_is_on_time(tmp_path):
    taken = []
    for jobs in (300, 900):  # both past the events that it shows as recent
        with Store(f"sqlite:///{tmp_path}/{jobs}.db") as store:
            for day in range(3):
                load(store, [each for n in range(jobs) for each in run(f"job_{n}", day, minute=n)])
            taken.append(steps(store, "overview", {}))
    assert taken[1] < 1.1 * taken[0]


@pytest.mark.parametrize("at", [None, when(5)])
def test_a_hubs_graph_is_no_more_work_than_a_small_nodes(tmp_path, at):
    with Store(f"sqlite:///{tmp_path}/hubs.db") as store:
        for width in (60, 600):
            load(store, *(run(f"use_{width}_{n}", 1, [f"hub_{width}"], [f"made_{width}_{n}"]) for n in range(width)))
        hubs = [
            ask(store, "search", text=f"postgres://db:5432/hub_{width}")["datasets"][0]["id"] for width in (60, 600)
        ]
        small, large = (steps(store, "neighbourhood", {"id": hub, "at": at}) for hub in hubs)
    assert large < 1.5 * small


def test_a_job_with_many_sources_costs_why_in_proportion(tmp_path):
    with Store(f"sqlite:///{tmp_path}/wide.db") as store:
        for width in (20, 80):
            sources = [f"source_{width}_{n}" for n in range(width)]
            load(store, *(run(f"join_{width}", day, sources, [f"wide_{width}"]) for day in range(3)))
        narrow, wide = (steps(store, "why", {"name": f"wide_{width}"}) for width in (20, 80))
    assert wide < 5 * narrow


def test_a_columns_path_reads_only_some_of_a_hubs_readers(tmp_path, monkeypatch):
    monkeypatch.setattr(column_path, "_MOST_STEPS", 30)
    with Store(f"sqlite:///{tmp_path}/hubs.db") as store:
        hubs = []
        for width in (60, 600):
            hub = f"hub_{width}"
            uses = (run(f"{hub}_{n}", 1, [hub], [derived(f"of_{hub}_{n}", x=f"{hub}:x")]) for n in range(width))
            load(store, [each for events in uses for each in events])
            hubs.append({"id": ask(store, "lineage", name=hub, depth=0)["root"], "column": "x"})
        small, large = (steps(store, "neighbourhood", hub) for hub in hubs)
        assert ask(store, "neighbourhood", **hubs[1])["truncated"]
    assert large < 1.5 * small


def test_schema_history_reads_no_runs_between_the_changes(tmp_path):
    taken = []
    for length in (45, 200):  # both past the versions that the page shows
        with Store(f"sqlite:///{tmp_path}/{length}.db") as store:
            outputs = (dataset("t", schema=schema(*"ab"[: 1 + n // length % 2])) for n in range(5 * length))
            load(store, [each for n, output in enumerate(outputs) for each in run("j", n / 24, [], [output])])
            page = {"id": ask(store, "lineage", name="t")["root"]}
            assert len(ask(store, "dataset", **page)["schemas"]) == 5
            taken.append(steps(store, "dataset", page))
    assert taken[1] < 1.1 * taken[0]


@pytest.mark.parametrize("name", ["/data/report_{value}.csv", "/data/report_Ann.csv", "/data/other.csv"])
def test_finding_what_may_be_the_same_file_reads_no_other_files(tmp_path, name):
    taken = []
    for files in (50, 1000):
        with Store(f"sqlite:///{tmp_path}/{files}.db") as store:
            names = ["report_{value}", "report_Ann", "other", *(f"t{n}x" for n in range(files))]
            load(store, run("write", 1, [], [dataset(f"/data/{each}.csv", "file") for each in names]))
            taken.append(steps(store, "impact", {"name": f"file://{name}"}))
    assert taken[1] < 1.1 * taken[0]
