"""The problems that show without Airflow. Its process is left out here, and tested in test_inside_airflow.py."""

import json

import pytest
from typer.testing import CliRunner

from contrail.cli import build_app
from contrail.containers.reading import SWITCHED_OFF
from contrail.delivery.spool import SUFFIX, Spool, SpoolFullError
from contrail.doctor.connections import named_in_dags
from contrail.doctor.inside_airflow import Diagnosis
from contrail.doctor.visibility import visibility
from contrail.doctor.xcom import OWN_BACKEND, xcom_settings
from contrail.model.gaps import Gap
from contrail.store import Store
from contrail.support import settings
from contrail.support.errors import ContrailError
from tests.support import events
from tests.support.programs import free_port
from tests.support.server import contrail_command, run_server

STOCK = "airflow.providers.common.io.xcom.backend.XComObjectStorageBackend"


@pytest.fixture(autouse=True)
def without_airflow(monkeypatch):
    monkeypatch.setattr(Diagnosis, "results", lambda self: iter(()))


def doctor(*arguments):
    return CliRunner().invoke(build_app("doctor"), ["doctor", *arguments], catch_exceptions=False)


def faults():
    """Each as `status check: message remedy`."""
    result = doctor("--json")
    found = [each for each in json.loads(result.stdout)["checks"] if each["status"] in ("warning", "problem")]
    assert result.exit_code == any(each["status"] == "problem" for each in found)
    assert all(each["remedy"] for each in found) and "hunter2" not in result.stdout
    return ["{status} {check}: {message} {remedy}".format(**each) for each in found]


def only_fault(start, *words):
    (fault,) = faults()
    assert fault.startswith(start) and all(word in fault for word in words), fault


def spool_an_old_event():
    Spool.from_settings().folder.write(f"{10**18}-0{SUFFIX}", json.dumps(events.run("job", 0)[0]).encode())


def test_each_probe_finds_its_hooks_in_the_pinned_libraries(with_probes):
    (check,) = [each for each in json.loads(doctor("--json").stdout)["checks"] if each["check"] == "probes"]
    assert check["status"] == "ok", check["message"]


def test_a_new_home_has_no_fault():
    assert faults() == []
    assert doctor().stdout.endswith("0 problems and 0 warnings.\n\nCoverage is not known: no task has run yet.\n")


@pytest.mark.parametrize(
    ("key", "start", "loss"),
    [
        ("containers", "problem settings", "not watched"),
        ("spark_listener", "problem settings", "no listener"),
        ("ui", "warning settings", "no Lineage page"),
        ("reveal", "warning settings", "reveal nothing"),
    ],
)
def test_a_mistyped_setting(configure, key, start, loss):
    configure(**{f"contrail__{key}": "maybe"})
    only_fault(start, f"[contrail] {key}", "maybe", loss)


def test_a_container_that_ran_unwatched():
    with Store(settings.embedded_store_url()) as store:
        events.load(store, events.task("d", "pod", 0, ["a"], gaps=[SWITCHED_OFF]))
    only_fault("warning containers", "d.pod", "[contrail] containers = true")


def test_it_ends_with_coverage():
    with Store(settings.embedded_store_url()) as store:
        seen = [events.task("d", name, 0, ["a"], coverage=name) for name in ("full", "partial", "none")]
        seen.append(events.task("d", "native", 0, ["a"], gaps=[Gap("used native code of acme", "library", "acme")]))
        events.load(store, *seen, events.task("d", "[red]\x1b", 0, end=None), events.run("spark_job", 0))
    listed, _, remedy = doctor().stdout.partition("Coverage\n")[2].partition("  Native code")
    assert "contrail.track" in remedy
    assert listed.splitlines() == [
        "  Fully observed: 1 task",
        "    d.full",
        "  Partly observed: 2 tasks",
        "    d.native: used native code of acme",
        "    d.partial: a test",
        "  Not observed: 2 tasks",
        "    d.[red]\\x1b: its events carry no observation: it has not ended, was killed, or ran without Contrail",
        "    d.none: a test",
    ]


def test_a_server_that_is_down_with_a_backlog(configure):
    configure(contrail__url=f"http://user:hunter2@127.0.0.1:{free_port()}")
    spool_an_old_event()
    server, spool = faults()
    assert server.startswith("problem server") and "cannot be reached" in server
    assert spool.startswith("problem spool") and "backlog" in spool and "contrail flush" in spool


@pytest.mark.parametrize(("status", "says"), [(404, "like a Contrail server"), (503, "cannot read its store")])
def test_a_server_that_answers_wrongly(configure, other_server, status, says):
    configure(contrail__url=f"{other_server}/{status}")
    only_fault("problem server", says)


def test_the_servers_tokens(configure, tmp_path):
    url = f"sqlite:///{tmp_path}/server.db"
    Store(url).close()
    tokens = {
        scope: json.loads(contrail_command(url, "token", "create", scope, "--scope", scope, "--json")[1])["token"]
        for scope in ("ingest", "read", "admin")
    }
    with run_server(url, tmp_path, "--require-tokens") as server:
        configure(contrail__url=server.url, contrail__token=tokens["admin"])
        assert faults() == []
        configure(contrail__token=tokens["ingest"])
        only_fault("warning store", "API server", "a read one, as CONTRAIL_TOKEN")
        configure(contrail__token=tokens["read"])
        only_fault("problem server", "refused [contrail] token", "contrail token create")


def test_a_backlog_for_the_embedded_store_is_reported_and_drained():
    spool_an_old_event()
    only_fault("warning spool", "backlog", "scheduler")
    assert faults() == []


def test_a_spool_that_overflowed(configure):
    configure(contrail__spool_max_megabytes=0)
    with pytest.raises(SpoolFullError):
        Spool.from_settings().put({})
    only_fault("problem spool", "events were lost")


def test_refused_events():
    Spool.from_settings().put({"not": "an event"})
    faults()
    only_fault("warning spool", "refused: 1")


def test_a_spool_that_cannot_be_written(configure, tmp_path):
    (tmp_path / "file").touch()
    configure(contrail__spool=tmp_path / "file" / "spool")
    assert "cannot be written" in faults()[0]


def test_a_backlog_in_a_shared_spool(configure, tmp_path):
    (tmp_path / "shared").mkdir()
    (tmp_path / "shared" / f"{10**18}-0{SUFFIX}").write_text("{}")
    configure(contrail__spool=f"file://{tmp_path}/shared")
    only_fault("warning spool", "/shared: 1, a backlog")


def test_a_store_that_cannot_be_opened(configure):
    configure(contrail__store=f"postgresql://user:hunter2@127.0.0.1:{free_port()}/lineage")
    only_fault("problem store", "cannot be read")


def test_an_api_server_that_reads_another_store(monkeypatch, tmp_path):
    Store(other := f"sqlite:///{tmp_path}/other.db").close()
    monkeypatch.setenv("CONTRAIL_STORE", other)
    only_fault("problem store", "CONTRAIL_STORE makes Airflow's API server")


def test_a_store_with_a_relative_path(configure, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    configure(contrail__store="sqlite:///lineage.db")
    only_fault("problem store", "relative path", f"sqlite:///{tmp_path}/lineage.db")


def test_an_api_server_on_another_machine(configure, monkeypatch):
    configure(api__base_url="http://localhost:8080")
    assert faults() == []
    configure(core__execution_api_server_url="http://api.invalid:8080/execution/")
    only_fault("warning store", "API server cannot see", "it runs at api.invalid")
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "cluster.invalid")
    only_fault("warning store", "Kubernetes pod")
    configure(contrail__store="postgresql://db.invalid/lineage")
    assert [each.status for each in visibility("CeleryExecutor")] == ["ok"]


@pytest.mark.parametrize(
    ("backend", "threshold", "start", "says"),
    [
        (OWN_BACKEND, 0, "warning xcom", "threshold of 0"),
        (STOCK, 0, "problem xcom", "branch"),
        (STOCK, -1, "warning xcom", "never offloads"),
        (OWN_BACKEND, "4k", "problem xcom", "whole number"),
        ("", 100, "warning xcom", "has no effect"),
    ],
)
def test_xcom_settings(configure, backend, threshold, start, says):
    configure(common_io__xcom_objectstorage_path="s3://lake/xcom", common_io__xcom_objectstorage_threshold=threshold)
    configure(core__xcom_backend=backend)
    only_fault(start, says)


def test_a_local_xcom_folder_suits_only_one_machine(configure):
    configure(core__xcom_backend=OWN_BACKEND, common_io__xcom_objectstorage_path="file:///var/xcom")
    assert list(xcom_settings(None)) == []
    assert "several machines (CeleryExecutor)" in next(xcom_settings("CeleryExecutor")).message


def test_clashing_s3_packages(distribution, monkeypatch):
    distribution("s3fs", "2023.1.0", "aiobotocore~=2.4.2", "aiobotocore[boto3]<1; extra == 'boto3'")
    monkeypatch.syspath_prepend(distribution("aiobotocore", "2.15.0"))
    only_fault("problem packages", "s3fs 2023.1.0 needs aiobotocore~=2.4.2, but 2.15.0 is installed", "pip install")


def test_a_configuration_that_cannot_be_read_is_named_once(home):
    home.mkdir()
    (home / "airflow.cfg").write_text("password = hunter2")
    with pytest.raises(ContrailError, match="not a valid configuration file"):
        doctor()


def test_the_connections_of_dags_are_found_without_running_them(home):
    (home / "dags").mkdir(parents=True)
    (home / "dags" / "broken.py").write_text("conn_id (")
    (home / "dags" / "dag.py").write_text(
        "from airflow.providers.postgres.hooks.postgres import PostgresHook\nimport contrail\nSHOP = 'shop'\n"
        "with DAG('d', default_args={'conn_id': 'default'}):\n"
        "    CopyOperator(source_conn_id=SHOP, aws_conn_id='aws_default', other_conn_id='{{ params.c }}')\n"
        "def load(name):\n    PostgresHook('hook'), PostgresHook(name), contrail.Table(name='t', conn_id='table')\n"
    )
    assert set(named_in_dags()) == {"shop", "default", "hook", "table"}
