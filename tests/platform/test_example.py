"""examples/platform on Celery workers: once undisturbed, and once with a worker, a replica and the database failing."""

import contextlib
import itertools
import json
import subprocess
from datetime import date
from decimal import Decimal
from types import SimpleNamespace

import pytest

from tests.platform.machines import EXAMPLE, Platform, kill
from tests.support.lineage_events import Events
from tests.support.programs import wait_until

pytestmark = [pytest.mark.scheduler, pytest.mark.timeout(1800)]

SPARK_APP = "revenue_clean_orders_spark"
SPARK_WRITE = f"{SPARK_APP}.execute_insert_into_hadoop_fs_relation_command.clean_orders"
CHAIN = [
    *("shop.public.orders", "revenue.export_orders", "raw/orders", SPARK_WRITE, "clean/orders"),
    *("revenue.load_warehouse", "warehouse.landing.orders", "warehouse.mart.revenue.stg_orders.build.run"),
    *("warehouse.mart.stg_orders", "warehouse.mart.revenue.daily_revenue.build.run", "warehouse.mart.daily_revenue"),
    "Revenue Overview",
]
DAYS = ["shop.public.orders", "revenue.list_days", "revenue.list_days.return_value", "revenue.export_orders"]

READ_XCOMS = """
import json
from contrail.airflow.compat import xcom as compat; from contrail.airflow.xcom import database, installed
compat.act_as_airflow_command()
rows, pull = database.DatabaseRows().rows("revenue"), installed.configured_xcoms().pull
print(json.dumps({f"{row.origin.task_id} {row.map_index}": repr(pull(row.stored)) for row in rows}))
"""


def stored_events(platform):
    return Events(b"\n".join(platform.contrail.backend.events(None, None)).decode())


def run_example(folder, postgres, minio, disturb=lambda platform: None):
    with contextlib.ExitStack() as services:
        platform = Platform(folder, services, postgres, minio)
        airflow, backend = platform.airflow, platform.contrail.backend
        airflow.trigger("revenue")
        disturb(platform)
        states = airflow.wait_for("revenue")
        assert set(states.values()) == {"success"}, states

        def has_all_arrived():
            waiting = [*platform.objects("airflow", "spool/"), *folder.glob("*/contrail/spool/*.jsonl")]
            return not waiting and stored_events(platform).states("revenue") == [["START", "COMPLETE"]]

        try:
            wait_until(has_all_arrived, "the spools to empty", 90)
        finally:
            events = stored_events(platform)
            (folder / "events.jsonl").write_text(events.text)  # to look into a failure
        backend.change("apply", text=(EXAMPLE / "contrail.yaml").read_text(), source="contrail.yaml")
        return SimpleNamespace(
            graph=backend.ask("lineage", name="shop.public.orders"),
            upstream=backend.ask("lineage", name="Revenue Overview", job=True, up=True),
            impact=backend.ask("impact", name="shop.public.orders", column="discount"),
            pii=backend.ask("pii"),
            events=events,
            tries=dict(airflow.query("SELECT task_id, max(try_number) FROM task_instance GROUP BY 1")),
            rendered=str(airflow.query("SELECT rendered_fields FROM rendered_task_instance_fields")),
            xcoms=read_xcoms(airflow),
            xcom_objects=platform.objects("airflow", "xcom/"),
            logs=platform.logs(),
            token=platform.contrail.tokens["ingest"],
        )


def read_xcoms(airflow):
    result = subprocess.run([airflow.python, "-c", READ_XCOMS], env=airflow.environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout.splitlines()[-1])


def break_things(platform):
    contrail = platform.contrail
    wait_until(lambda: stored_events(platform).of(SPARK_APP), "Spark to start", 400)
    kill(platform.worker_of("clean_orders"))
    kill(contrail.replicas[0])
    wait_until(lambda: platform.state_of("clean_orders") == "success", "Spark's second try", 400)
    with contrail.database_down():
        assert not contrail.is_healthy()
        wait_until(lambda: platform.state_of("build_mart") == "success", "dbt", 400)
        assert wait_until(lambda: platform.objects("airflow", "spool/"), "events to reach the shared spool")
    wait_until(contrail.is_healthy, "the remaining replica to reconnect")


@pytest.fixture(scope="module")
def calm(postgres, minio, tmp_path_factory):
    return run_example(tmp_path_factory.mktemp("calm"), postgres, minio)


@pytest.fixture(scope="module")
def disturbed(postgres, minio, tmp_path_factory):
    return run_example(tmp_path_factory.mktemp("disturbed"), postgres, minio, break_things)


@pytest.fixture(params=["disturbed", "calm"])
def ran(request):
    return request.getfixturevalue(request.param)


def edges(graph):
    names = {node["id"]: node["name"] for node in (*graph["datasets"], *graph["jobs"])}
    return sorted((names[edge["source"]], names[edge["target"]]) for edge in graph["edges"])


def timeless(answer):
    if isinstance(answer, dict):
        return {key: timeless(value) for key, value in answer.items() if key not in ("last_run", "last_written")}
    return [timeless(item) for item in answer] if isinstance(answer, list) else answer


def test_the_graph_is_unbroken_from_the_source_to_the_dashboard(ran):
    assert edges(ran.upstream) == sorted([*itertools.pairwise(CHAIN), *itertools.pairwise(DAYS)])
    assert {job["coverage"] for job in ran.graph["jobs"]} <= {"full", None}
    assert {job["state"] for job in ran.graph["jobs"]} <= {"COMPLETED", None}


def test_no_dataset_has_a_second_node(ran):
    xcoms = [f"revenue.{task}.return_value" for task in ("list_days", "export_orders")]
    assert sorted(dataset["name"] for dataset in ran.graph["datasets"]) == sorted([*CHAIN[::2], *xcoms])
    sides = [event.get(side, []) for event in ran.events.all for side in ("inputs", "outputs")]
    named = {dataset["name"] for side in sides for dataset in side}
    assert named == {*CHAIN[::2], *xcoms, "revenue.build_mart.return_value"}


def test_a_column_is_followed_through_every_engine(ran):
    assert [(each["name"], each["column"]) for each in ran.impact["columns"]] == [
        ("raw/orders", "discount"),
        ("clean/orders", "net_amount"),
        ("warehouse.landing.orders", "net_amount"),
        ("warehouse.mart.stg_orders", "net_amount"),
        ("warehouse.mart.daily_revenue", "revenue"),
    ]
    assert [(each["name"], each["certainty"]) for each in ran.impact["consumers"]] == [("Revenue Overview", "certain")]
    personal = {(each["name"], each["column"]): each["certainty"] for each in ran.pii["findings"]}
    assert personal["raw/orders", "customer_email"] == "certain"
    assert personal["warehouse.mart.stg_orders", "customer_key"] == "masked"


def test_the_runs_of_spark_and_dbt_sit_under_the_tasks_that_started_them(ran):
    runs = {event["run"]["runId"]: event for event in ran.events.all}

    def line(event):
        parent = event["run"]["facets"].get("parent")
        return [event["job"]["name"], *(line(runs[parent["run"]["runId"]]) if parent else [])]

    for event in ran.events.of(SPARK_WRITE):
        assert line(event) == [SPARK_WRITE, SPARK_APP, "revenue.clean_orders", "revenue"]
    assert line(ran.events.last(CHAIN[9])) == [CHAIN[9], "revenue.build_mart.dbt", "revenue.build_mart", "revenue"]
    assert {job["dag"] for job in ran.upstream["jobs"] if job["name"] != "Revenue Overview"} == {"revenue"}


def test_every_xcom_is_in_the_object_store_and_exact(ran):
    days = [date(2026, 5, 11 + offset) for offset in range(3)]
    expected = {"list_days -1": repr(days)}
    for offset, day in enumerate(days):
        paid = [n for n in range(1, 301) if n % 3 == offset and n % 10]
        revenue = sum(10 + n * n % 97 * Decimal("0.37") - n % 4 * Decimal("0.5") for n in paid)
        expected[f"export_orders {offset}"] = repr((day, revenue))
    assert {key: value for key, value in ran.xcoms.items() if not key.startswith("build_mart")} == expected
    assert len(ran.xcom_objects) == len(ran.xcoms)


def test_no_secret_is_in_a_log_a_rendered_field_or_an_event(ran, postgres, minio):
    assert "Spark-Submit cmd" in ran.logs
    assert "s3a://lake/raw/orders" in ran.rendered
    assert ran.token not in ran.logs + ran.rendered + ran.events.text
    for secret in (postgres.password, minio.secret, "customer1@example.com"):
        assert secret not in ran.events.text


def test_the_killed_try_has_failed_and_no_other_task_noticed_the_outage(disturbed):
    assert {task for task, tries in disturbed.tries.items() if tries > 1} == {"clean_orders"}
    assert disturbed.events.states("revenue.clean_orders") == [["START", "FAIL"], ["START", "COMPLETE"]]


def test_the_disturbed_run_ends_with_the_same_graph(calm, disturbed):
    for answer in ("graph", "upstream", "impact", "pii"):
        assert timeless(getattr(disturbed, answer)) == timeless(getattr(calm, answer))
