"""What `incidents` finds by itself, and that it finds the same once rounds are made."""

import json

import pytest

from contrail import answers
from contrail.airflow.events import paused_dags
from contrail.model import times
from contrail.model.lineage import DatasetId
from contrail.scan.facts import Column, Dataset, Reader
from contrail.store.stated import scans
from tests.alerts.conftest import BOARD
from tests.support.columns import derived
from tests.support.events import WAREHOUSE, ask, change, dataset, event, run, schema, task
from tests.support.scans import scan, source_of
from tests.support.scheduled import DagRun, counted, cron, on_assets
from tests.support.server import contrail_command
from tests.support.why import FAILED_CHECK

DAILY = cron("0 2 * * *")
HOURLY = cron("0 * * * *")


def wrong(world):
    """Before and after a round."""
    before = world.wrong()
    world.round()
    assert world.wrong() == before
    return before


def pulse(world, day, hour):
    """Shows that Airflow is alive."""
    return DagRun("pulse", world.at(day, hour), {}).task("beat").end()


def test_a_failure_is_one_incident_with_all_that_it_reaches(either):
    either.healthy().apply(BOARD + "jobs: [{name: etl/shop, owner: platform}]")
    assert wrong(either) == []
    either.load(either.shop(4, fails=True))
    assert wrong(either) == [("failed_run", "shop.load")]
    (incident,) = either.incidents()
    assert [each["name"] for each in incident["datasets"]] == ["raw.orders", "mart.revenue"]
    assert [(each["name"], each["url"]) for each in incident["consumers"]] == [("Sales", "https://bi.example.com/d/1")]
    assert incident["owners"] == ["finance", "platform"]
    assert incident["log_url"] == "http://airflow/dags/shop/load?try_number=1"

    either.load(either.shop(5))
    assert wrong(either) == []
    (past,) = ask(either.store, "incidents", past=True)["past"]
    assert (past["id"], past["since"][:16], past["cleared_at"][:16]) == (
        incident["id"],
        "2026-05-15T02:02",
        "2026-05-16T02:04",
    )


def test_fifty_stale_tables_below_one_failure_are_one_incident(world):
    names = [f"mart.t{number}" for number in range(50)]
    world.healthy().load(*(run(f"make_{name}", 3, ["raw.orders"], [name], minute=180) for name in names))
    world.apply("datasets:\n" + "".join(f"- {{name: {name}, fresh_within: 26h}}\n" for name in names))
    world.load(world.shop(4, fails=True)).go_to(4, 6)
    assert wrong(world) == [("failed_run", "shop.load")]
    assert {each["name"] for each in world.incidents()[0]["symptoms"]} == set(names)


def test_two_causes_are_two_incidents(world):
    world.healthy().load(run("other", 3, ["a"], ["b"], end="FAIL"), world.shop(4, fails=True))
    assert wrong(world) == [("failed_run", "other"), ("failed_run", "shop.load")]


@pytest.mark.parametrize(
    ("ends", "first_try", "dag_ends", "hours_later", "is_incident"),
    [
        (["FAIL"], 1, False, 5, False),
        (["FAIL", "FAIL"], 1, False, 0, False),
        (["FAIL", None], 1, False, 0, False),
        (["FAIL", "FAIL", "FAIL"], 1, False, 0, True),
        (["FAIL"], 1, True, 0, True),  # AirflowFailException
        (["FAIL"], 1, False, 25, True),
        (["COMPLETE", "FAIL", "FAIL"], 1, False, 0, False),  # cleared after its success
        (["FAIL"], 3, False, 0, True),
    ],
)
def test_a_failure_that_will_be_retried_is_none_yet(world, ends, first_try, dag_ends, hours_later, is_incident):
    dag_run = DagRun("d", world.at(0), {}).task("t", ends=ends, retries=2, first_try=first_try)
    world.load(dag_run.events).round()
    if dag_ends:
        world.load(dag_run.end("FAIL"))
    world.go_to(0, 3 + hours_later)
    assert wrong(world) == [("failed_run", "d.t")] * is_incident


def test_a_cleared_task_has_not_recovered_while_it_runs(world):
    dag_run = DagRun("d", world.at(0), {}).task("t", ends=["FAIL"])
    world.load(dag_run.end("FAIL")).round()
    world.load(dag_run.task("t", ends=[None], first_try=2).events)
    assert wrong(world) == [("failed_run", "d.t")]
    world.load(dag_run.task("t", first_try=2).events)
    assert wrong(world) == []


def test_a_dag_that_fails_with_no_failed_task_is_the_cause(world):
    world.healthy().load(DagRun("shop", world.at(4), DAILY).end("FAIL")).go_to(4, 2.1)
    assert wrong(world) == [("failed_run", "shop")]
    assert world.incidents()[0]["reached"] == 2


def test_one_failed_map_index_is_a_failure(world):
    world.load(
        *(task("d", "t", 0, map_index=index, minute=index, end="COMPLETE" if index else "FAIL") for index in (0, 1))
    )
    assert wrong(world) == [("failed_run", "d.t")]


@pytest.mark.parametrize(
    ("timetable", "fine_until", "missing_at"),
    [
        (DAILY, (1, 2.9), (1, 4.1)),
        (cron("0 4 * * *", "Europe/Berlin"), (1, 2.9), (1, 4.1)),
        (cron("0 2 11 * *"), (31, 2.9), (31, 4.1)),
        ({"expressions": ["0 2 * * *", "0 9 * * *"], "timezone": "UTC"}, (0, 9.9), (0, 11.1)),
        ({"delta": 21600.0}, (0, 8.9), (0, 9.2)),
        (on_assets("s3://a/b") | {"timetable": {"__type": "x", "__var": DAILY}}, (1, 2.9), (1, 4.1)),
    ],
)
def test_a_schedule_tells_a_missing_run_after_a_single_run(world, timetable, fine_until, missing_at):
    world.load(DagRun("d", world.at(0), timetable).task("t", [], ["out"]).end())
    assert wrong(world.load(pulse(world, *fine_until))) == []
    assert wrong(world.load(pulse(world, *missing_at))) == [("missing_run", "d")]
    assert [each["name"] for each in world.incidents()[0]["datasets"]] == ["out"]


@pytest.mark.parametrize(
    "timetable",
    [cron("0 0 31 2 *"), cron("nonsense"), cron("0 2 * * *", "../etc"), cron(7), {"delta": "x"}, {"delta": 1e300}, [1]],
)
def test_a_timetable_that_cannot_be_followed_is_no_schedule(world, timetable):
    world.load(DagRun("d", world.at(0), timetable).task("t").end(), pulse(world, 9, 0))
    assert wrong(world) == []


@pytest.mark.parametrize(("timetable", "expected"), [({}, []), (on_assets("x"), []), (None, [("missing_run", "d")])])
def test_a_pace_is_guessed_only_without_a_timetable(world, timetable, expected):
    world.load(*(DagRun("d", world.at(day), timetable).task("t").end() for day in range(5)), pulse(world, 6, 0))
    assert wrong(world) == expected


def test_a_dag_whose_tasks_alone_send_events_is_missing_once(world):
    tasks = [task("d", name, 0, [], [name], minute=120, timetable=DAILY) for name in "ab"]
    assert wrong(world.load(*tasks, pulse(world, 1, 5))) == [("missing_run", "d.a")]
    assert world.incidents()[0]["reached"] == 2


def test_a_dag_that_its_asset_does_not_start_is_missing(world):
    def producer(day, outputs=("a",)):
        return DagRun("up", world.at(day), {}).task("t", [], outputs, outlet="s3://l/a").end()

    consumer = DagRun("down", world.at(0, 2.1), on_assets("s3://l/a")).task("t", ["a"], ["b"]).end()
    assert wrong(world.load(producer(0), consumer, producer(1, outputs=())).go_to(1, 9)) == []  # it was skipped
    assert wrong(world.load(producer(2))) == []
    assert wrong(world.go_to(2, 3.1)) == [("missing_run", "down")]


def test_a_paused_dag_is_not_late(either, monkeypatch):
    monkeypatch.setattr(paused_dags, "job_namespace", lambda: "etl")
    either.healthy().go_to(3, 12).load([paused_dags._event("shop", is_paused=True)])
    assert wrong(either.load(pulse(either, 9, 12))) == []
    assert wrong(either.load([paused_dags._event("shop", is_paused=False)])) == []
    assert wrong(either.load(pulse(either, 10, 4))) == [("missing_run", "shop")]


def test_a_run_that_does_not_end_is_late(world):
    world.healthy().load(DagRun("shop", world.at(4), DAILY).task("load", ends=[None]).events)
    assert wrong(world.go_to(4, 2.15)) == []
    assert wrong(world.go_to(4, 4)) == [("late_run", "shop.load")]


def test_seven_weeks_of_silence_are_one_incident(either):
    either.healthy().apply("datasets: [{name: mart.revenue, fresh_within: 26h}]")
    either.load(*(run("spark", day, ["a"], ["b"]) for day in range(4))).go_to(52, 0)
    assert wrong(either) == [("silence", "Airflow")]
    assert {each["name"] for each in either.incidents()[0]["symptoms"]} == {"shop", "spark", "mart.revenue"}


def test_silence_shows_even_where_nothing_was_due(world):
    assert wrong(world.load(run("once", 0)).go_to(30, 0)) == []
    assert wrong(world.go_to(49, 0)) == [("silence", "Airflow")]


def test_an_airflow_that_is_silent_beside_another_is_one_incident(world):
    quiet = [DagRun(name, world.at(0), DAILY, namespace="other").task("t").end() for name in "abc"]
    assert wrong(world.load(*quiet, pulse(world, 1, 5))) == [("silence", "Airflow")]


def test_a_dataset_is_stale_until_it_is_written(either):
    either.load(run("j", 0, [], ["t"]), run("reader", 0, ["never"])).apply("datasets: {t: {fresh_within: 26h}}")
    assert wrong(either.go_to(1, 2)) == []
    assert wrong(either.go_to(1, 2.1)) == [("stale", "t")]
    assert wrong(either.load(run("j", 2, [], ["t"]))) == []
    either.apply("datasets: {never: {fresh_within: 1 day}}")
    assert wrong(either) == [("stale", "never")]


def test_a_check_that_fails_its_task_is_one_incident(world):
    checked = dataset("raw.orders", own_facets=FAILED_CHECK)
    world.healthy().load(DagRun("checks", world.at(3, 3), {}).task("t", [checked], ends=["FAIL"]).end("FAIL"))
    assert wrong(world) == [("failed_check", "raw.orders")]
    assert wrong(world.load(DagRun("checks", world.at(3, 4), {}).task("t", ["raw.orders"]).end())) == []


def test_a_collapse_is_one_incident_until_the_rows_are_back(world):
    def day(number, rows):
        return world.shop(number, raw=counted("raw.orders", rows), mart=counted("mart.revenue", rows // 2))

    assert wrong(world.load(*(day(number, 1000 + number) for number in range(4)), day(4, 5000))) == []
    for number in (5, 6):
        assert wrong(world.load(day(number, 12))) == [("row_collapse", "raw.orders")]
    assert wrong(world.load(day(7, 990))) == []


def test_a_dropped_column_counts_only_while_something_reads_it(either):
    def load(day, **columns):
        return DagRun("shop", either.at(day), DAILY).task("load", ["source"], [derived("raw.orders", **columns)]).end()

    assert wrong(either.healthy().load(load(4, amount="source:amount"))) == []
    either.apply("consumers: [{name: Ids, reads: [{dataset: raw.orders, columns: [id]}]}]")
    assert wrong(either) == [("dropped_column", "raw.orders")]
    assert "lost the column id" in either.incidents()[0]["evidence"]
    assert wrong(either.load(either.shop(5))) == []

    assert wrong(either.load(load(6, id="source:id"))) == [("dropped_column", "raw.orders")]
    mended = derived("mart.revenue", total="raw.orders:id")
    assert wrong(either.load(DagRun("shop", either.at(6, 5), DAILY).task("sum", ["raw.orders"], [mended]).end())) == []


def test_a_writer_of_only_some_columns_drops_none(world):
    for day in range(3):
        world.load(world.shop(day), run("patch", day, [], [dataset("raw.orders", schema=schema("id"))], minute=300))
        assert day == 0 or wrong(world) == []


def test_a_dataset_event_can_drop_a_column(world):
    altered = {"namespace": "postgres://db:5432", "name": "raw.orders", "facets": {"schema": schema("id")}}
    world.healthy().load([{"eventTime": world.at(3, 9).isoformat(), "dataset": altered}])
    assert wrong(world) == [("dropped_column", "raw.orders")]


@pytest.fixture
def scan_at(either, monkeypatch):
    monkeypatch.setattr(scans, "now", times.now)

    def scan_at(hour, name, *columns, is_live=True):
        table = Dataset(DatasetId(WAREHOUSE, name), [Column(each) for each in columns], is_live=is_live)
        scan(either.go_to(3, hour).store, source_of(table, name=f"{name} {is_live}"))
        return wrong(either)

    return scan_at


def test_a_column_that_one_scan_found_and_the_next_did_not_is_dropped(either, scan_at):
    either.healthy()
    assert scan_at(5, "source", "id", "amount", "note") == []
    assert scan_at(6, "source", "id", is_live=False) == []
    assert scan_at(7, "source", "id", "amount") == []
    assert scan_at(8, "source", "id") == [("dropped_column", "source")]
    assert scan_at(9, "source", "id", "other") == [("dropped_column", "source")]
    change(either.store, "rebuild")
    (incident,) = either.incidents()
    assert incident["evidence"] == "source lost the column amount at 2026-05-14 08:00:00 UTC. Read by: shop.load."
    assert scan_at(10, "source", "id", "AMOUNT") == []

    board = Reader("bi", "Notes", {DatasetId(WAREHOUSE, "source"): ["note"]})
    scan(either.store, source_of(board, name="bi"))
    assert wrong(either) == [("dropped_column", "source")]


def test_a_first_scan_misses_a_column_that_runs_wrote_until_they_write_it_again(either, scan_at):
    either.healthy().apply("consumers: [{name: Typo, reads: [{dataset: source, columns: [nosuch]}]}]")
    assert scan_at(4, "source", "id", "amount") == []
    assert scan_at(5, "raw.orders", "id") == [("dropped_column", "raw.orders")]
    assert wrong(either.load(either.shop(3, 6))) == []


def test_a_scan_that_finds_a_column_overrules_a_writer_that_left_it_out(either, scan_at):
    narrow = DagRun("shop", either.at(3, 4), {}).task("load", ["source"], [derived("raw.orders", id="source:id")])
    assert wrong(either.healthy().load(narrow.end())) == [("dropped_column", "raw.orders")]
    assert scan_at(5, "raw.orders", "id", "amount") == []


def test_personal_data_in_a_new_place_is_an_incident_until_that_is_tagged(either):
    either.healthy().apply("datasets: {source: {columns: {id: {tags: pii}}}}")
    assert wrong(either) == []
    either.load(either.shop(4, mart=derived("mart.revenue", total="raw.orders:amount", who="raw.orders:id")))
    either.load(run("export", 4, ["mart.revenue"], [derived("out", who="mart.revenue:who")], minute=200))
    assert wrong(either) == [("personal_data", "mart.revenue")]
    for name in ("mart.revenue", "out"):
        change(either.store, "tag", name=name, tag="pii", column="who")
    assert wrong(either) == []


def test_a_job_that_a_task_starts_does_not_fail_by_itself(world):
    dag_run = DagRun("d", world.at(0), {}).task("t", ends=["FAIL", "COMPLETE"], retries=1)
    parent = {"parent": {"run": dag_run.events[1]["run"], "job": {"namespace": "etl", "name": "d.t"}}}
    world.load(dag_run.end(), [event("FAIL", "spark", world.at(0, 2.02).isoformat(), "s", run_facets=parent)])
    assert wrong(world) == []


def test_open_and_past_incidents_keep_to_hiding_and_permissions(either):
    def names(dags=None):
        reply = answers.ask(either.store, "incidents", {"past": True}, dags)
        return [each["name"] for each in reply["incidents"] + reply["past"]], json.dumps(reply)

    either.healthy().load(task("secret", "t", 3, ["mart.revenue"], ["secret.copy"], minute=200))
    for fails in (True, False):
        either.load(either.shop(5 - fails, fails=fails)).round()
        assert names()[0] == names({"shop"})[0] == ["shop.load"]
        assert "secret" in names()[1]
        assert "secret" not in names({"shop"})[1]
        assert names({"secret"})[0] == []
    change(either.store, "hide", name="secret.copy")
    assert "secret" not in names()[1]
    change(either.store, "hide", name="shop.load", job=True)
    assert names()[0] == []


def test_what_is_unhidden_is_examined_again(world):
    world.load(run("j", 0, end="FAIL"))
    change(world.store, "hide", name="j")
    assert wrong(world) == []
    change(world.store, "unhide", name="j")
    assert wrong(world) == [("failed_run", "j")]


def test_the_command_lists_them(world):
    world.healthy().apply(BOARD)
    assert contrail_command(world.store.url, "incidents") == (0, "No incident is open.\n")
    world.load(world.shop(4, fails=True))
    code, text = contrail_command(world.store.url, "incidents")
    assert code == 0
    assert "shop.load failed  (since 2026-05-15 02:02:06 UTC)" in text
    assert "Reaches 2 datasets: raw.orders, mart.revenue\n    Consumers: Sales" in text
