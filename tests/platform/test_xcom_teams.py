"""The XCom backend on a multi-team Airflow with PostgreSQL, where no lineage is recorded."""

import json

import pytest

from tests.support.airflow import Airflow

pytestmark = pytest.mark.scheduler

DAG = """
from airflow.sdk import DAG, task

with DAG("TEAM"):
    @task(multiple_outputs=True)
    def produce():
        return {"large": "x" * 9000, "small": {"name": 0.9452706955539223, "id": 1e15}}

    @task
    def sizes():
        return {"zebra": 1, "ox": 2}

    @task
    def each(item):
        return item[0]

    @task
    def check(small, names):
        assert repr(small) == "{'name': 0.9452706955539223, 'id': 1000000000000000.0}"
        assert list(names) == ["zebra", "ox"]

    check(produce()["small"], each.expand(item=sizes()))
"""


def test_teams_share_one_mark_and_dicts_keep_their_order(tmp_path, postgres_url):
    settings = {
        "AIRFLOW__CONTRAIL__DISABLED": "true",
        "AIRFLOW__CORE__MULTI_TEAM": "true",
        "AIRFLOW__CORE__XCOM_BACKEND": "contrail.airflow.XComBackend",
        "AIRFLOW__COMMON_IO__XCOM_OBJECTSTORAGE_PATH": f"file://{tmp_path}/xcom",
    }
    airflow = Airflow(tmp_path / "home", tmp_path / "none", postgres_url, settings)
    airflow.run("airflow", "db", "migrate")
    bundles = []
    for team in ("red", "blue"):
        airflow.run("airflow", "teams", "create", team)
        (tmp_path / team).mkdir()
        (tmp_path / team / "dag.py").write_text(DAG.replace("TEAM", team))
        kind = "airflow.dag_processing.bundles.local.LocalDagBundle"
        bundles.append({"name": team, "team_name": team, "classpath": kind, "kwargs": {"path": str(tmp_path / team)}})
    airflow.environment["AIRFLOW__DAG_PROCESSOR__DAG_BUNDLE_CONFIG_LIST"] = json.dumps(bundles)
    airflow.run("airflow", "dags", "reserialize")
    airflow.query(
        "INSERT INTO variable (key, val, is_encrypted, team_name) "
        "VALUES ('contrail_xcom_deployment', 'c0123456789a', false, 'red')"
    )

    with airflow.scheduling():
        for team in ("red", "blue"):
            airflow.trigger(team)
        for team in ("red", "blue"):
            assert set(airflow.wait_for(team).values()) == {"success"}

    assert {file.name.split(".")[1][:12] for file in tmp_path.glob("xcom/*/*/*/*")} == {"c0123456789a"}
    assert airflow.query("SELECT DISTINCT value FROM xcom WHERE key = 'small'") == [
        ({"id": 1e15, "name": 0.9452706955539223, "__contrail_order__": "1 0"},)
    ]

    folder = tmp_path / "xcom" / "red" / "gone" / "produce"
    folder.mkdir(parents=True)
    for mark in (".cccccccccccc-abcdef", ""):
        (folder / f"{'0' * 32}{mark}.xcom").touch()
    gc = ("contrail", "xcom", "gc", "--delete", "--min-age", "0")
    assert airflow.run(*gc, check=False).returncode == 1
    airflow.run("contrail", "xcom", "claim", "--yes")
    airflow.run(*gc)
    assert (folder.exists(), len(list(tmp_path.glob("xcom/*/*/*/*")))) == (False, 4)
