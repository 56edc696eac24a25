import json
import os
import subprocess
import sys

import pytest

from tests.support.demo_edges import DEMO_EDGES, edges_of


def contrail(*arguments, **environment):
    command = [sys.executable, "-m", "contrail", *map(str, arguments)]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)


def test_the_users_own_airflow_is_left_alone(demo):
    assert list(demo.users.iterdir()) == []


def test_it_prints_the_graph_and_what_to_try(demo):
    assert "shop_ingest.extract_orders" in demo.output and "contrail why daily_revenue" in demo.output


def test_the_commands_that_it_suggests_run_as_printed(demo):
    lines = [line for line in demo.output.splitlines() if line.startswith(("  export ", "  contrail why "))]
    result = subprocess.run(["sh", "-c", "\n".join(lines)], env={"PATH": os.defpath}, capture_output=True, text=True)
    assert "1. Failed run  shop_ingest.extract_orders" in result.stdout, result.stderr


def test_every_edge_is_captured_under_dags_test(demo):
    home = demo.home
    assert not any("contrail" in dag.read_text().lower() for dag in (home / "dags").glob("*.py"))
    assert edges_of(contrail("export", AIRFLOW_HOME=str(home)).stdout, home) == DEMO_EDGES


def test_the_revenue_leads_back_to_the_shops_tables(demo):
    answer = json.loads(contrail("lineage", "daily_revenue", "--up", "--json", AIRFLOW_HOME=str(demo.home)).stdout)
    assert len(answer["jobs"]) == 5
    assert {each["name"] for each in answer["datasets"] if each["namespace"].startswith("sqlite:")} == {
        "orders",
        "customers",
    }


def test_no_edge_is_inferred_and_no_column_is_of_unknown_origin(demo):
    exported = contrail("export", AIRFLOW_HOME=str(demo.home)).stdout
    assert "columnLineage" in exported
    assert not any(mark in exported for mark in ("inferred", '"unknown":["', '"unknownRows":true'))


def test_the_status_of_an_order_is_a_filter_of_the_revenue(demo):
    answer = contrail("impact", "shop.db/orders", "--column", "status", AIRFLOW_HOME=str(demo.home)).stdout
    assert "by shop_ingest.process_orders (filter)" in answer
    assert "mart.daily_revenue  buyers, country, order_date, revenue, all rows  (analytics)" in answer


def test_a_folder_that_holds_an_airflow_is_refused(tmp_path):
    (tmp_path / "airflow.cfg").write_text("[core]\n")
    result = contrail("demo", "--home", tmp_path, "--no-serve")
    assert result.returncode == 1 and "airflow.cfg is not the demo's" in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["airflow.cfg"]


@pytest.mark.parametrize(
    ("question", "listed", "name"),
    [
        ("impact dim.orders --column amount", "consumers", "Sales Overview"),
        ("why daily_revenue", "causes", "shop_ingest.extract_orders"),
        ("pii", "findings", "warehouse.mart.top_customers"),
        ("unused", "datasets", "warehouse.mart.top_customers"),
    ],
)
def test_each_question_has_something_to_show(demo, question, listed, name):
    answer = json.loads(contrail(*question.split(), "--json", AIRFLOW_HOME=str(demo.home)).stdout)
    assert name in {item["name"] for item in answer[listed]}


def test_the_bad_order_is_the_only_cause(demo):
    answer = json.loads(contrail("why", "daily_revenue", "--json", AIRFLOW_HOME=str(demo.home)).stdout)
    assert [cause["kind"] for cause in answer["causes"]] == ["failed_run"]
