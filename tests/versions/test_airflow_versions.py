"""Capture and XCom under each Airflow's own scheduler. `--platform` adds the versions in between."""

import re
import subprocess
import sys
from pathlib import Path

import psycopg
import pytest

from tests.support.airflow import Airflow
from tests.support.environments import AIRFLOW_RELEASE_DAYS, airflow_python
from tests.support.lineage_events import Events, file_transport
from tests.support.programs import wait_until

pytestmark = pytest.mark.scheduler

MOVED_NAMES = """
from contrail.airflow.compat import provider_patches
for name in ("client", "extraction"):
    provider_patches.PRIVATE_NAMES[name] += "_moved"
"""


def pytest_generate_tests(metafunc):
    """The newest release has scheduler tests of its own, so by default it runs here only with names moved."""
    others = [*AIRFLOW_RELEASE_DAYS, "newest"] if metafunc.config.getoption("platform") else ["2.11.2"]
    if "version" in metafunc.fixturenames:
        metafunc.parametrize("version", [*others, "moved names"])


def test_capture_and_xcom(version, postgres, postgres_url, tmp_path):
    with psycopg.connect(postgres_url) as db:
        db.execute("CREATE TABLE src AS SELECT 1 AS key, 1 AS id; CREATE TABLE dst (id int, other int)")
    settings = {
        "TEST_DATA": str(tmp_path),
        "AIRFLOW_CONN_WAREHOUSE": postgres_url.replace("postgresql:", "postgres:"),
        "AIRFLOW__CORE__XCOM_BACKEND": "contrail.airflow.XComBackend",
        "AIRFLOW__COMMON_IO__XCOM_OBJECTSTORAGE_PATH": f"file://{tmp_path}/xcom",
        "AIRFLOW__COMMON_IO__XCOM_OBJECTSTORAGE_THRESHOLD": "0",
        **file_transport(tmp_path / "events.jsonl"),
    }
    python = airflow_python(version) if version in AIRFLOW_RELEASE_DAYS else sys.executable
    airflow = Airflow(tmp_path / "home", Path(__file__).with_name("dags"), postgres.create_database(), settings, python)
    airflow.needs_api_server = not version.startswith("2.")
    if version == "moved names":
        (airflow.home / "plugins").mkdir()
        (airflow.home / "plugins" / "moved.py").write_text(MOVED_NAMES)
    with airflow.prepare().scheduling():
        airflow.trigger("everywhere", {"who": "SECRET_CONF"})
        states = airflow.wait_for("everywhere")
        wait_until(
            lambda: Events.read(tmp_path / "events.jsonl").states("everywhere") == [["START", "FAIL"]], "its end"
        )

    assert {task for task, state in states.items() if state != "success"} == {"fail"}
    assert (tmp_path / "out.csv").read_text() == "0.3333333333333333333333333333"
    for text in ((tmp_path / "events.jsonl").read_text(), airflow.run("contrail", "export").stdout):
        events = Events(text, tmp_path, postgres_url.rpartition("/")[2], ".public.", "everywhere.")
        assert {task: events.flow(f"everywhere.{task}") for task in ("copy", "fetch", "each", "save", "fail")} == {
            "copy": "src > dst",
            "fetch": "dst > fetch.return_value",
            "each": "fetch.return_value > each.return_value",
            "save": "each.return_value > out.csv",
            "fail": ">",
        }
        assert events.columns("everywhere.copy") == {"src.key > dst.id", "src.id > dst.other"}
        assert events.run_facet("everywhere.save", "contrail_observation")["coverage"] == "full"
        assert (events.of("everywhere.silent"), re.findall(r"SECRET_\w+", text)) == ([], [])

    check = "from contrail.airflow.compat import provider_patches; assert not provider_patches.missing()"
    subprocess.run([python, "-c", check], env=airflow.environment, check=True)


PUSH_THROUGH_STORE_VALUE = """
from types import SimpleNamespace
from airflow.sdk.bases.xcom import BaseXCom, XComCoordinate
from airflow.sdk.execution_time import xcom
from contrail.airflow.task import task_run, xcom_lineage
from contrail.capture import recording

class Backend(BaseXCom):
    @classmethod
    def store_value(cls, coordinate, key, value):
        return "by store_value"

xcom.XCom = Backend
xcom_lineage.attach()
task_run.current.task_instance = SimpleNamespace(task=SimpleNamespace())
recording.start()
stored = Backend._store(XComCoordinate("dag", "run", "task"), -1, "return_value", 1)
print(stored, [output.name for output in recording.stop().outputs])
"""


def test_a_backend_with_only_airflow_3_4s_methods_keeps_them_and_is_seen(request):
    if not request.config.getoption("platform"):
        pytest.skip("runs with --platform")
    result = subprocess.run([airflow_python("3.4.0b2"), "-c", PUSH_THROUGH_STORE_VALUE], capture_output=True, text=True)
    assert result.stdout.endswith("by store_value ['dag.task.return_value']\n"), result.stderr
