"""Snowflake's connector 5, and the providers, Snowpark and SQLAlchemy, which need other versions than the main ones."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.environments import ROOT, python_with
from tests.support.fixtures.bigquery import run_bigquery

PROVIDERS = ["apache-airflow==3.3.2", "apache-airflow-providers-snowflake", "apache-airflow-providers-google>=22"]
SNOWFLAKE = ("snowflake://acme-dev", "SHOP.RAW.USERS", "SHOP.RAW.MAILING")
BIGQUERY = ("bigquery", "shop.raw.users", "shop.mart.mailing")
TASKS = {
    **dict.fromkeys(("snowflake_operator", "snowflake_hook", "snowflake_sqlalchemy", "snowpark"), SNOWFLAKE),
    **dict.fromkeys(("bigquery_operator", "bigquery_hook"), BIGQUERY),
}


def providers_python():
    return python_with("platform-warehouses", [*PROVIDERS, "sqlalchemy<2.1"], extras="airflow")


def connector_5_folder():
    python = Path(python_with("snowflake-5", ["snowflake-connector-python>=5,<6"]))
    return next(python.parents[1].glob("lib/*/site-packages"))


def test_connector_5():
    command = [sys.executable, "-m", "pytest", "-q", "tests/capture/probes/test_snowflake.py"]
    environment = os.environ | {"PYTHONPATH": str(connector_5_folder())}
    done = subprocess.run(command, env=environment, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-4000:]


@pytest.fixture(scope="module")
def events(snowflake, tmp_path_factory):
    home, python, options = tmp_path_factory.mktemp("airflow"), providers_python(), snowflake.options()
    with snowflake.connect() as connection:
        connection.execute_string(
            "CREATE TABLE users (id int, email text); CREATE TABLE mailing (id int, contact text)"
        )
    # The provider does not pass a protocol on, and the stand-in has no certificate.
    (home / "plugins").mkdir()
    (home / "plugins" / "plain_http.py").write_text(
        "from snowflake.connector.connection import DEFAULT_CONFIGURATION as defaults\n"
        "defaults['protocol'] = ('http', str)\n"
    )
    to_snowflake = {"login": "etl", "password": options["password"], "schema": "RAW", "extra": options}
    to_google = {"extra": {"is_anonymous": True, "project": "shop"}}
    transport = {"type": "file", "log_file_path": str(home / "events.jsonl"), "append": True}
    with run_bigquery() as bigquery:
        environment = os.environ | bigquery.environment
        environment |= {
            "AIRFLOW_HOME": str(home),
            "AIRFLOW__CORE__DAGS_FOLDER": str(Path(__file__).parent / "dags" / "warehouses.py"),
            "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
            "AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT": "300",
            "AIRFLOW__OPENLINEAGE__TRANSPORT": json.dumps(transport),
            "AIRFLOW_CONN_SNOWFLAKE_DEFAULT": json.dumps({"conn_type": "snowflake"} | to_snowflake),
            "AIRFLOW_CONN_GOOGLE_CLOUD_DEFAULT": json.dumps({"conn_type": "google_cloud_platform"} | to_google),
            "SNOWFLAKE_OPTIONS": json.dumps(options),
        }
        snowflake.take_log()
        for arguments in (["db", "migrate"], ["dags", "test", "warehouses"]):
            command = [python, "-m", "airflow", *arguments]
            done = subprocess.run(command, env=environment, cwd=home, capture_output=True, text=True)
            (home / "log").write_text(done.stdout + done.stderr)
            assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-4000:]
    return [json.loads(line) for line in (home / "events.jsonl").read_text().splitlines()]


def end_of(events, task):
    (end,) = (each for each in events if (each["job"]["name"], each["eventType"]) == (f"warehouses.{task}", "COMPLETE"))
    return end


def names(datasets):
    return [
        (dataset["namespace"], dataset["name"]) for dataset in datasets if not dataset["namespace"].startswith("xcom:")
    ]


@pytest.mark.parametrize("task", TASKS)
def test_a_task_is_full_with_one_name_for_each_table(events, task):
    end, (namespace, source, target) = end_of(events, task), TASKS[task]
    assert (names(end["inputs"]), names(end["outputs"])) == ([(namespace, source)], [(namespace, target)])
    (output,) = (each for each in end["outputs"] if each["name"] == target)
    columns = {name.lower(): column for name, column in output["facets"]["columnLineage"]["fields"].items()}
    assert [each["field"].lower() for each in columns["contact"]["inputFields"]] == ["email"]
    observation = end["run"]["facets"]["contrail_observation"]
    assert observation["coverage"] == "full", observation


def test_an_anonymous_result_is_no_output(events):
    end = end_of(events, "bigquery_select")
    assert (names(end["inputs"]), names(end["outputs"])) == ([BIGQUERY[:2]], [])


def test_nothing_leaks_and_each_task_is_one_job_with_one_login(events, snowflake):
    assert "SECRET" not in json.dumps(events)
    assert not [event["job"]["name"] for event in events if ".query." in event["job"]["name"]]
    assert snowflake.take_log().count("LOGIN") == 4
