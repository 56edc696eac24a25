"""DockerOperator and `@task.docker` under a real scheduler, with real containers."""

from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.platform import container_jobs
from tests.support.airflow import Airflow
from tests.support.lineage_events import Events, file_transport

pytestmark = [pytest.mark.scheduler, pytest.mark.timeout(1800)]


@pytest.fixture(scope="module")
def ran(podman, postgres, tmp_path_factory):
    folder, shop = tmp_path_factory.mktemp("docker"), container_jobs.make_database(postgres)
    container_jobs.make_images(podman)
    (folder / "out").mkdir()
    (folder / "out").chmod(0o777)
    settings = file_transport(folder / "events.jsonl") | {
        "AIRFLOW__CONTRAIL__CONTAINERS": "true",
        "DOCKER_HOST": podman.url,
        "SHOP_URL": shop,
        "OUT_FOLDER": str(folder / "out"),
    }
    dag = Path(__file__).parent / "dags/docker_tasks.py"
    airflow = Airflow(folder / "home", dag, postgres.create_database(), settings).prepare()
    with airflow.scheduling():
        airflow.trigger("docker")
        states = airflow.wait_for("docker", 1200)
    events = Events.read(folder / "events.jsonl", folder, f"{shop.rpartition('/')[2]}.public")
    xcoms = dict(airflow.query("SELECT task_id, value FROM xcom WHERE key = 'return_value'"))
    logs = "".join(log.read_text() for log in (folder / "home/logs").glob("dag_id=*/**/*.log"))
    return SimpleNamespace(states=states, events=events, xcoms=xcoms, logs=logs, out=folder / "out")


def reasons(ran, task):
    return ran.events.run_facet(f"docker.{task}", "contrail_observation")["reasons"]


def test_every_task_ends_as_it_would_have(ran):
    assert {task for task, state in ran.states.items() if state != "success"} == {"killed"}
    own_set_up = dict.fromkeys(["own", "python2", "python39", "read_only", "off"], "/own True")
    assert ran.xcoms == own_set_up | {"job": "done", "bare": "hello", "mixed": "last", "decorated": 42}


def test_a_non_root_python_gives_tables_columns_and_mounted_files(ran):
    assert reasons(ran, "job") == []
    assert ran.events.flow("docker.job") == "orders > docker.job.return_value out/quokka_{value}.csv revenue"
    assert "orders.amount > revenue.total" in ran.events.columns("docker.job")


def test_the_decorator(ran):
    assert reasons(ran, "decorated") == []
    assert ran.events.columns("docker.decorated") == {"orders.amount > doubled.twice"}


def test_a_newer_python_and_a_mounted_database(ran):
    assert reasons(ran, "python313") == []
    assert ran.events.columns("docker.python313") == {"a.x > b.y"}
    assert ran.events.datasets("docker.python313", "outputs")["b"]["namespace"] == f"sqlite://{ran.out}/shop.db"


def test_an_entry_point_that_only_starts_python_is_no_gap(ran):
    assert reasons(ran, "own") == []


@pytest.mark.parametrize(
    ("task", "reason"),
    [
        ("python2", "ran a container in which no Python could be watched"),
        ("python39", "ran a container in which no Python could be watched"),
        ("bare", "ran a container in which no Python could be watched"),
        ("killed", "ran a container whose Python did not reach its end"),
        ("mixed", "in its container: ran awk"),
        ("off", "ran a container, and [contrail] containers is not true"),
    ],
)
def test_what_is_not_seen_is_an_open_gap(ran, task, reason):
    (gap,) = ran.events.run_facet(f"docker.{task}", "contrail_observation")["gaps"]
    assert gap["reason"] == reason
    assert "*" in gap["systems"]


def test_a_read_only_root(ran):
    assert len(reasons(ran, "read_only")) == 1


def test_nothing_leaks(ran, podman, postgres):
    assert "Leak" not in ran.events.text + ran.logs
    assert postgres.password not in ran.events.text
    assert "#contrail" not in ran.logs
    assert podman.run("logs", "kept") == "done\n"
