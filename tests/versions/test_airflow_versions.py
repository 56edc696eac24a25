"""Capture and XCom under each Airflow's own scheduler. `--platform` adds the versions in between."""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import psycopg
import pytest

from tests.support.airflow import Airflow
from tests.support.environments import AIRFLOW_RELEASE_DAYS, OLDEST_AIRFLOW, airflow_python
from tests.support.lineage_events import Events, file_transport
from tests.support.programs import wait_until

pytestmark = pytest.mark.scheduler

MOVED_NAMES = """
from contrail.airflow.compat import provider_patches
for name in ("client", "extraction"):
    provider_patches.PRIVATE_NAMES[name] += "_moved"
"""

# Airflow calls `sudo -E -H -u USER [PYTHONPATH=...] COMMAND`, and on Airflow 2 `sudo chown` as well.
SUDO = """#!/bin/sh
[ "$1" = chown ] && exec "$@"
shift 4
exec {switch} env "$@"
"""
FINISHED = [["START", "COMPLETE"]]


def pytest_generate_tests(metafunc):
    """The newest release has scheduler tests of its own, so by default it runs here only with names moved."""
    others = [*AIRFLOW_RELEASE_DAYS, "newest"] if metafunc.config.getoption("platform") else [OLDEST_AIRFLOW]
    if "version" in metafunc.fixturenames:
        metafunc.parametrize("version", [*others, "moved names"])


@pytest.fixture
def folder(request):
    """One that another user can enter, as pytest's own cannot be. It is kept after a failure, for its logs."""
    path, failures = Path(tempfile.mkdtemp(prefix="contrail-versions-")), request.session.testsfailed
    path.chmod(0o755)
    yield path
    if request.session.testsfailed == failures:
        shutil.rmtree(path)


def allow_run_as_user(airflow, folder):
    """Open to `nobody` what Airflow itself needs, and close Contrail's folder. False where users cannot be switched."""
    switch = ["setpriv", "--reuid", "nobody", "--regid", "nogroup", "--clear-groups"]
    # Through `env`, as in SUDO: setpriv itself can still start a Python that is closed to `nobody`.
    trial = [*switch, "env", airflow.python, "-c", "import contrail"]
    if not shutil.which("setpriv") or subprocess.run(trial).returncode:
        return False
    (folder / "sudo").write_text(SUDO.format(switch=" ".join(switch)))
    (folder / "sudo").chmod(0o755)
    (folder / "events.jsonl").touch()
    (folder / "open").mkdir()
    (airflow.home / "logs").mkdir(exist_ok=True)
    subprocess.run(["chmod", "-R", "a+rwX", folder / "events.jsonl", folder / "open", airflow.home], check=True)
    (airflow.home / "contrail").mkdir(0o700, exist_ok=True)
    (airflow.home / "contrail").chmod(0o700)
    airflow.environment["PATH"] = f"{folder}:{airflow.environment['PATH']}"
    return True


def test_capture_and_xcom(version, postgres, postgres_url, folder):
    with psycopg.connect(postgres_url) as db:
        db.execute("CREATE TABLE src AS SELECT 1 AS key, 1 AS id; CREATE TABLE dst (id int, other int)")
    settings = {
        "TEST_DATA": str(folder),
        "AIRFLOW_CONN_WAREHOUSE": postgres_url.replace("postgresql:", "postgres:"),
        "AIRFLOW__CORE__XCOM_BACKEND": "contrail.airflow.XComBackend",
        "AIRFLOW__COMMON_IO__XCOM_OBJECTSTORAGE_PATH": f"file://{folder}/xcom",
        "AIRFLOW__COMMON_IO__XCOM_OBJECTSTORAGE_THRESHOLD": "0",
        "AIRFLOW__LOGGING__FILE_TASK_HANDLER_NEW_FOLDER_PERMISSIONS": "0o777",
        "AIRFLOW__LOGGING__FILE_TASK_HANDLER_NEW_FILE_PERMISSIONS": "0o666",
        **file_transport(folder / "events.jsonl"),
    }
    python = airflow_python(version) if version in AIRFLOW_RELEASE_DAYS else sys.executable
    airflow = Airflow(folder / "home", Path(__file__).with_name("dags"), postgres.create_database(), settings, python)
    airflow.needs_api_server = not version.startswith("2.")
    if version == "moved names":
        (airflow.home / "plugins").mkdir()
        (airflow.home / "plugins" / "moved.py").write_text(MOVED_NAMES)
    can_switch_users = allow_run_as_user(airflow.prepare(), folder)
    with airflow.scheduling():
        airflow.trigger("everywhere", {"who": "SECRET_CONF"})
        if can_switch_users:
            airflow.trigger("others", {"who": "SECRET_CONF"})
            assert airflow.wait_for("others") == {"card": "success", "write": "success", "killed": "failed"}
            wait_until(lambda: "process was killed" in (folder / "events.jsonl").read_text(), "the killed run's end")
        states = airflow.wait_for("everywhere")
        wait_until(lambda: Events.read(folder / "events.jsonl").states("everywhere") == [["START", "FAIL"]], "its end")

    assert {task: state for task, state in states.items() if state != "success"} == {
        "fail": "failed",
        "skip": "skipped",
    }
    assert (folder / "out.csv").read_text() == "0.3333333333333333333333333333"
    for text in ((folder / "events.jsonl").read_text(), airflow.run("contrail", "export").stdout):
        events = Events(text, folder, postgres_url.rpartition("/")[2], ".public.", "everywhere.")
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

        assert (events.flow("everywhere.skip"), events.states("everywhere.skip")) == ("> skipped.csv", FINISHED)
        assert events.run_facet("everywhere.skip", "contrail_observation")["coverage"] == "full"
        assert events.flow("everywhere.publish") == "> aliased.csv publish.csv"
        assert events.flow("everywhere.consume") == "aliased.csv >"
        assert events.flow("everywhere.cut_off") == "fetch.return_value > cut_off.csv"
        assert events.states("everywhere.cut_off") == [["COMPLETE"]]
        assert events.run_facet("everywhere.cut_off", "contrail_observation")["coverage"] == "partial"
        if can_switch_users:
            assert events.flow("others.write") == "open/card_{who}.csv > open/nobody.csv"
            assert events.states("others.write") == FINISHED
            assert events.run_facet("others.write", "contrail_observation")["coverage"] == "full"
            (killed,) = events.states("others.killed")
            assert killed[:2] == ["START", "FAIL"]  # Airflow 2 goes on to report the failure as well
            assert (folder / "open" / "nobody.csv").owner() == "nobody"

    check = "from contrail.airflow.compat import provider_patches; assert not provider_patches.missing()"
    subprocess.run([python, "-c", check], env=airflow.environment, check=True)


PUSH_THROUGH_STORE_VALUE = """
from types import SimpleNamespace
from airflow.sdk.bases.xcom import BaseXCom, XComCoordinate
from airflow.sdk.execution_time import xcom
from contrail.airflow.task import task_run, xcom_lineage
from contrail.capture import process

class Backend(BaseXCom):
    @classmethod
    def store_value(cls, coordinate, key, value):
        return "by store_value"

xcom.XCom = Backend
xcom_lineage.attach()
task_run.current.task_instance = SimpleNamespace(task=SimpleNamespace())
process.start()
stored = Backend._store(XComCoordinate("dag", "run", "task"), -1, "return_value", 1)
print(stored, [output.name for output in process.stop().outputs])
"""


def test_a_backend_with_only_airflow_3_4s_methods_keeps_them_and_is_seen(request):
    if not request.config.getoption("platform"):
        pytest.skip("runs with --platform")
    result = subprocess.run([airflow_python("3.4.0b2"), "-c", PUSH_THROUGH_STORE_VALUE], capture_output=True, text=True)
    assert result.stdout.endswith("by store_value ['dag.task.return_value']\n"), result.stderr
