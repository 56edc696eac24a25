import json
import os
import subprocess
import sys

import pytest

from tests.support.demo_edges import DEMO_EDGES, edges_of


def contrail(*arguments, **environment):
    command = [sys.executable, "-m", "contrail", *map(str, arguments)]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    users, home = tmp_path_factory.mktemp("users"), tmp_path_factory.mktemp("demo") / "a home"
    own = {
        "AIRFLOW_HOME": f"{users}/airflow",
        "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": f"sqlite:///{users}/airflow.db",
        "CONTRAIL_STORE": f"sqlite:///{users}/store.db",
    }
    result = contrail("demo", "--home", home, "--no-serve", **own)
    assert result.returncode == 0, result.stderr
    assert list(users.iterdir()) == []
    return home, result.stdout


def test_it_prints_the_graph_and_what_to_try(demo):
    assert "shop_ingest.extract_orders" in demo[1] and "contrail why daily_revenue" in demo[1]


def test_every_edge_is_captured_under_dags_test(demo):
    home, _ = demo
    assert not any("contrail" in dag.read_text().lower() for dag in (home / "dags").glob("*.py"))
    assert edges_of(contrail("export", AIRFLOW_HOME=str(home)).stdout, home) == DEMO_EDGES


def test_the_revenue_leads_back_to_the_shops_tables(demo):
    answer = json.loads(contrail("lineage", "daily_revenue", "--up", "--json", AIRFLOW_HOME=str(demo[0])).stdout)
    assert len(answer["jobs"]) == 5
    assert {each["name"] for each in answer["datasets"] if each["namespace"].startswith("sqlite:")} == {
        "orders",
        "customers",
    }


def test_a_folder_that_holds_an_airflow_is_refused(tmp_path):
    (tmp_path / "airflow.cfg").write_text("[core]\n")
    result = contrail("demo", "--home", tmp_path, "--no-serve")
    assert result.returncode == 1 and "airflow.cfg is not the demo's" in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["airflow.cfg"]
