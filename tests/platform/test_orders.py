"""examples/orders under a real scheduler, with PostgreSQL, MinIO, a container and Snowflake's stand-in."""

from decimal import Decimal
from types import SimpleNamespace

import pytest

from contrail.store import Store
from tests.platform.orders_world import orders_world
from tests.support.events import ask, change
from tests.support.lineage_events import Events

pytestmark = [pytest.mark.scheduler, pytest.mark.timeout(2400)]

FLOWS = {
    "extract_orders": "v1/orders > raw/orders/orders.json",
    "extract_products": "products > raw/products/products.csv.gz",
    "extract_customers": "customers > raw/customers/customers.parquet",
    "clean_orders": "raw/orders/orders.json raw/products/products.csv.gz > clean/orders/orders.parquet",
    "load_orders": "clean/orders/orders.parquet > RAW.ORDERS",
    "load_customers": "raw/customers/customers.parquet > RAW.CUSTOMERS",
    "merge_orders": "RAW.ORDERS > CORE.ORDERS",
    "check_orders": "CORE.ORDERS >",
    "build_daily_revenue": "CORE.PAID_ORDERS > MART.DAILY_REVENUE",
    "build_top_customers": "CORE.PAID_ORDERS RAW.CUSTOMERS > MART.TOP_CUSTOMERS",
    "update_crm": "MART.TOP_CUSTOMERS > v2/contacts",
}


@pytest.fixture(scope="module")
def ran(postgres, minio, podman, tmp_path_factory):
    folder = tmp_path_factory.mktemp("orders")
    with pytest.MonkeyPatch.context() as patch, orders_world(folder, postgres, minio, podman, patch) as world:
        airflow = world.airflow
        with airflow.scheduling():
            airflow.run("airflow", "dags", "trigger", "orders", "--logical-date", "2026-05-12")
            states = airflow.wait_for("orders", 1800)
        assert states == dict.fromkeys(FLOWS, "success"), f"the logs are in {airflow.home}"
        revenue = world.warehouse.run("SELECT category, orders, revenue FROM mart.daily_revenue ORDER BY category")

    database = world.shop.rpartition("/")[2]
    events = Events(airflow.run("contrail", "export").stdout, f"{database}.public", "ANALYTICS")
    with Store(f"sqlite:///{airflow.home}/contrail/contrail.db") as store:
        yield SimpleNamespace(world=world, revenue=revenue, events=events, store=store, database=database)


def certainties(ran, found):
    return {(ran.events.short(each), each["column"]): each["certainty"] for each in found}


def test_the_pipeline_does_its_work(ran):
    assert ran.revenue == [("LeakGarden", 2, Decimal("50.50")), ("LeakKitchen", 1, Decimal("7391.25"))]
    assert ran.world.crm.posted == [{"contacts": [{"email": "leakann@example.com", "lifetime_value": 7411.75}]}]


@pytest.mark.parametrize("task", FLOWS)
def test_each_task_is_fully_seen_with_its_own_datasets(ran, task):
    seen = ran.events.run_facet(f"orders.{task}", "contrail_observation")
    assert (seen["coverage"], seen["reasons"]) == ("full", [])
    assert ran.events.flow(f"orders.{task}") == FLOWS[task]


def test_the_graph_has_each_dataset_once_in_its_own_system(ran, postgres):
    names = {
        f"http://127.0.0.1:{ran.world.storefront.server_port}": "v1/orders",
        f"postgres://127.0.0.1:{postgres.port}": "customers products",
        "s3://acme-lake": "raw/orders/orders.json raw/products/products.csv.gz raw/customers/customers.parquet"
        " clean/orders/orders.parquet",
        "snowflake://acme-dev": "RAW.ORDERS RAW.CUSTOMERS CORE.ORDERS CORE.PAID_ORDERS MART.DAILY_REVENUE"
        " MART.TOP_CUSTOMERS",
        f"http://127.0.0.1:{ran.world.crm.server_port}": "v2/contacts",
    }
    datasets = ask(ran.store, "lineage", name="orders", job=True)["datasets"]
    found = [(each["namespace"], ran.events.short(each)) for each in datasets]
    assert sorted(found) == sorted((system, name) for system, text in names.items() for name in text.split())


def test_amount_is_traced_through_the_sql_to_the_marts(ran):
    answer = ask(ran.store, "impact", name="clean/orders/orders.parquet", column="amount")
    certain = [column for column, certainty in certainties(ran, answer["columns"]).items() if certainty == "certain"]
    assert set(certain) == {
        ("RAW.ORDERS", "AMOUNT"),
        ("CORE.ORDERS", "AMOUNT"),
        ("CORE.PAID_ORDERS", "AMOUNT"),
        ("MART.DAILY_REVENUE", "REVENUE"),
        ("MART.TOP_CUSTOMERS", "SPENT"),
    }
    assert len(certain) == len(answer["columns"])
    assert answer["gaps"] == []


def test_the_api_reaches_the_mart_through_the_container(ran):
    answer = ask(ran.store, "impact", name="/v1/orders")
    reached = {ran.events.short(each): each["certainty"] for each in answer["datasets"]}
    assert reached["MART.DAILY_REVENUE"] == "certain"
    assert "RAW.CUSTOMERS" not in reached


def test_pii_follows_the_address_to_the_crm_and_not_to_the_revenue(ran):
    change(ran.store, "tag", name=f"{ran.database}.public.customers", tag="pii", column="email")
    answer = ask(ran.store, "pii")
    found = certainties(ran, answer["findings"])
    assert found.keys() >= {
        ("raw/customers/customers.parquet", "email"),
        ("RAW.CUSTOMERS", "EMAIL"),
        ("MART.TOP_CUSTOMERS", "EMAIL"),
        ("v2/contacts", None),
    }
    assert found["MART.TOP_CUSTOMERS", "EMAIL"] == "certain"
    assert ("MART.TOP_CUSTOMERS", "SPENT") not in found
    holders = {"customers", "raw/customers/customers.parquet", "RAW.CUSTOMERS", "MART.TOP_CUSTOMERS", "v2/contacts"}
    assert {name for name, _ in found} == holders
    assert answer["gaps"] == []


def test_no_value_or_password_is_in_an_event_or_a_log(ran):
    home = ran.world.airflow.home
    logs = {str(path): path.read_text() for path in home.rglob("*.log")}
    assert sum("task_id=" in path for path in logs) == len(FLOWS)
    for place, text in {"the events": ran.events.text, **logs}.items():
        for planted in ("Leak", "leakann", "7391.25", "7411.75", "SECRET_"):
            assert planted not in text.replace("AWS_SECRET_ACCESS_KEY", ""), f"{planted} is in {place}"
