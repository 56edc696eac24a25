"""Each run starts Airflow, which takes seconds, so each brings about several problems."""

import json
import shutil
import sqlite3
import subprocess
import sys
import sysconfig
import venv
from contextlib import closing
from pathlib import Path

import pytest

from contrail.doctor.xcom import OWN_BACKEND
from tests.support.programs import free_port

EXTRACTORS = """
from airflow.providers.openlineage.extractors import BaseExtractor

class Unfinished(BaseExtractor):
    get_operator_classnames = classmethod(lambda cls: [f"{cls.__name__}Operator"])
class Old(Unfinished):
    def extract(self): ...
class Good(Unfinished):
    def _execute_extraction(self): ...
class Twin(Good):
    get_operator_classnames = classmethod(lambda cls: ["GoodOperator"])
class Dotted(Good):
    get_operator_classnames = classmethod(lambda cls: ["acme.CopyOperator"])
class Nameless(Good):
    def get_operator_classnames(self): ...
"""


def doctor(*arguments, python=sys.executable):
    command = [python, "-m", "contrail", "doctor", "--json", *arguments]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.stdout and "hunter2" not in result.stdout + result.stderr, result.stderr
    report = json.loads(result.stdout)
    assert result.returncode == any(each["status"] == "problem" for each in report["checks"])
    return report


def expect(report, *expected):
    """Each is `status check: words`, and together they cover every problem and warning."""
    lines = {"{status} {check}: {message}".format(**each): each for each in report["checks"]}
    left = {line for line, each in lines.items() if each["status"] in ("problem", "warning")}
    assert all(lines[line]["remedy"] for line in left)
    for start, _, words in (each.partition(": ") for each in expected):
        fitting = {line for line in lines if line.startswith(start) and words in line}
        assert fitting, f"no {start} says {words!r} in:\n" + "\n".join(lines)
        left -= fitting
    assert left == set()


@pytest.fixture
def site(tmp_path, monkeypatch):
    """A folder at the front of the import path of new processes."""
    (tmp_path / "site").mkdir()
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    return tmp_path / "site"


def python_without(folder, *patterns):
    """A Python with links to everything that is installed here, but for these files and folders."""
    installed = Path(sysconfig.get_path("purelib"))
    left_out = {path for pattern in patterns for path in installed.glob(pattern)}

    def link(source, target):
        target.mkdir(exist_ok=True)
        for path in set(source.iterdir()) - left_out:
            is_split = any(path in each.parents for each in left_out)
            link(path, target / path.name) if is_split else (target / path.name).symlink_to(path)

    venv.create(folder, symlinks=True)
    link(installed, folder / installed.relative_to(sys.prefix))
    return folder / "bin" / "python"


def test_the_demo_is_healthy_and_keeps_no_trace_of_the_test(demo_home, home, configure, tmp_path):
    shutil.copytree(demo_home, home, ignore=shutil.ignore_patterns("logs", "shop", "xcom"))
    with closing(sqlite3.connect(home / "airflow.db")) as database, database:
        columns = "conn_id, conn_type, is_encrypted, is_extra_encrypted"
        database.execute(f"INSERT INTO connection ({columns}) VALUES ('disk', 'fs', 0, 0)")
    configure(common_io__xcom_objectstorage_path=f"file://disk@{tmp_path}/xcom")
    configure(database__sql_alchemy_conn=f"sqlite:///{home}/airflow.db")
    report = doctor()
    expect(report, "ok plugin: calls its listener", "ok connections: (1)", "ok xcom: written, read and deleted")
    assert [task["coverage"] for task in report["coverage"]] == ["full"] * 7
    assert [path for path in (tmp_path / "xcom").rglob("*") if path.is_file()] == []


def test_extractors_transports_and_connections(site, home, configure, distribution, other_server, tmp_path):
    (site / "acme.py").write_text(EXTRACTORS)
    distribution("acme", "1", entry_points="[openlineage.airflow.extractors]\na = acme:Good\nb = acme:Gone\n")
    (home / "dags").mkdir(parents=True)
    (home / "dags" / "load.py").write_text("LoadOperator(conn_id='warehouse')")
    transports = [
        {"type": "http", "url": f"http://127.0.0.1:{free_port()}", "auth": {"type": "api_key", "apiKey": "hunter2"}},
        {"type": "http", "url": f"{other_server}/404"},
        {"type": "http", "url": f"{other_server}/503"},
        {"type": "file", "log_file_path": f"{tmp_path}/missing/events"},
        {"type": "console"},
    ]
    configure(
        openlineage__extractors="acme.Old;acme.Unfinished;acme.Twin;acme.Dotted;acme.Typo",
        openlineage__transport=json.dumps({"type": "composite", "transports": transports}),
        openlineage__selective_enable=True,
        core__executor="airflow.providers.celery.executors.celery_executor.CeleryExecutor",
        core__xcom_backend=OWN_BACKEND,
        common_io__xcom_objectstorage_path=f"file://lake@{tmp_path}/xcom",
    )
    expect(
        doctor(),
        "warning provider: selective_enable",
        "problem transport: cannot be reached",
        "ok transport: /404 answers",
        "problem transport: HTTP 503",
        "problem transport: cannot write",
        "skipped transport: console",
        "warning transport: Only that transport",
        "ok extractors: acme.Good serves GoodOperator",
        "problem extractors: acme:Gone does not load",
        "problem extractors: acme.Typo does not load",
        "warning extractors: acme.Old defines only extract()",
        "problem extractors: acme.Unfinished cannot be created",
        "problem extractors: acme.Dotted is never used",
        "warning extractors: GoodOperator has two",
        "problem connections: 'lake', named in [common.io] xcom_objectstorage_path, is missing",
        "warning connections: 'warehouse', named in",
        "skipped xcom: connection is missing",
        "warning xcom: several machines",
        "warning store: API server cannot see",
    )


def test_a_disabled_plugin_a_wrong_transport_and_a_folder_that_takes_no_xcom(configure, tmp_path):
    (tmp_path / "file").touch()
    configure(
        contrail__disabled=True,
        openlineage__transport='{"type": "htp", "auth": {"apiKey": "hunter2"}}',
        core__xcom_backend=OWN_BACKEND,
        common_io__xcom_objectstorage_path=f"file://{tmp_path}/file/xcom",
    )
    expect(
        doctor(),
        "problem plugin: [contrail] disabled",
        "problem transport: cannot be set up",
        "problem xcom: could not be written",
    )


def test_tasks_on_other_machines_with_no_route(site, configure):
    (site / "acme.py").write_text(EXTRACTORS)
    configure(core__executor="acme.CeleryExecutor", openlineage__extractors="acme.Nameless")
    expect(
        doctor(),
        "problem plugin: tasks run on other machines",
        "problem extractors: does not name its operators",
        "warning store: API server cannot see",
    )


def test_an_old_provider_that_is_switched_off_and_a_stock_backend_that_cannot_read(site, distribution, configure):
    distribution("apache-airflow-providers-openlineage", "1.9.0")
    (site / "acme.py").write_text(
        "from airflow.providers.common.io.xcom import backend\n"
        "class XComObjectStorageBackend(backend.XComObjectStorageBackend):\n"
        "    deserialize_value = staticmethod(lambda result: result.value)\n"
    )
    configure(openlineage__disabled=True, core__xcom_backend="acme.XComObjectStorageBackend")
    configure(common_io__xcom_objectstorage_path=f"file://{site}/xcom", common_io__xcom_objectstorage_threshold=10)
    expect(
        doctor(),
        "problem provider: not 1.9.0",
        "problem provider: switched off",
        "problem xcom: could not be read",
    )
    assert [path for path in (site / "xcom").rglob("*") if path.is_file()] == []


def test_a_plugin_without_its_entry_point_and_a_provider_whose_names_have_moved(site, tmp_path, home, configure):
    (home / "plugins").mkdir(parents=True)
    (home / "plugins" / "later.py").write_text(
        "from airflow.providers.openlineage.plugins.listener import OpenLineageListener\n"
        "del OpenLineageListener.submit_callable\n"
    )
    (site / "acme.py").write_text(
        "from airflow.providers.common.io.xcom import backend\n"
        "class XComObjectStorageBackend(backend.XComObjectStorageBackend):\n"
        "    def purge(*_): raise PermissionError('Access Denied')\n"
    )
    configure(core__xcom_backend="acme.XComObjectStorageBackend")
    configure(common_io__xcom_objectstorage_path=f"file://{site}/xcom", common_io__xcom_objectstorage_threshold=10)
    expect(
        doctor(python=python_without(tmp_path / "python", "airflow_contrail-*/entry_points.txt")),
        "problem plugin: does not load Contrail's plugin",
        "warning plugin: OpenLineageListener.submit_callable",
        "problem xcom: could not be deleted",
    )


def test_a_plugin_that_fails_to_start(site):
    (site / "sitecustomize.py").write_text("import sys\nsys.modules['contrail.capture.probes.databases.sqlite'] = None")
    expect(doctor(), "problem plugin: fails to start (ModuleNotFoundError")


def test_a_missing_provider(tmp_path):
    python = python_without(tmp_path / "python", "airflow/providers/openlineage", "*_providers_openlineage-*")
    expect(doctor(python=python), "problem provider: is not installed", "skipped xcom: BaseXCom")


@pytest.mark.parametrize(
    ("fields", "says"),
    [
        ({"password": "hunter2"}, "problem xcom: cannot be encrypted: A key in connection 'keys' is not 32 bytes"),
        ({"extra": {"dag_secrets": {"pay": "A" * 43 + "="}}}, "warning xcom: only for the DAGs in dag_secrets"),
    ],
)
def test_a_fault_of_the_keys_is_not_blamed_on_the_storage(configure, monkeypatch, tmp_path, fields, says):
    monkeypatch.setenv("AIRFLOW_CONN_KEYS", json.dumps({"conn_type": "generic", **fields}))
    configure(core__xcom_backend=OWN_BACKEND, contrail__xcom_key_conn_id="keys")
    configure(common_io__xcom_objectstorage_path=tmp_path / "xcom")
    expect(doctor(), says, "ok xcom: written, read and deleted")


def test_a_backend_that_does_not_load(configure):
    configure(core__xcom_backend="acme.Backend")
    expect(doctor(), "problem xcom: acme.Backend does not load")


def test_an_airflow_that_cannot_start(configure):
    configure(database__sql_alchemy_conn="nosuch://user:hunter2@/airflow")
    expect(doctor(), "problem airflow: Airflow failed", "ok spool: 0")


def test_an_airflow_that_takes_too_long():
    expect(doctor("--timeout", "0.01"), "problem airflow: had not ended after 0.01 seconds")


def test_a_python_without_airflow(tmp_path):
    expect(doctor(python=python_without(tmp_path / "python", "airflow")), "problem airflow: is not installed")
