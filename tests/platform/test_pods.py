"""KubernetesPodOperator under a real scheduler, against a real kube-apiserver and a stand-in kubelet."""

from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.platform import container_jobs
from tests.support.airflow import Airflow
from tests.support.environments import python_with
from tests.support.kubernetes import run_cluster
from tests.support.lineage_events import Events, file_transport

pytestmark = [pytest.mark.scheduler, pytest.mark.timeout(1800)]

LAUNCHING = [
    {"apiGroups": [""], "resources": ["pods"], "verbs": ["create", "list", "get", "patch", "watch", "delete"]},
    {"apiGroups": [""], "resources": ["pods/log", "events"], "verbs": ["get", "list", "watch"]},
]
CONTRAILS = [{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["create", "get", "patch", "delete"]}]


def airflow_python():
    names = ("amazon", "cncf-kubernetes", "google", "openlineage")
    packages = ["apache-airflow==3.3.2", *(f"apache-airflow-providers-{name}" for name in names)]
    return python_with("platform-pods", [*packages, "psycopg2-binary", "asyncpg"], extras="airflow")


@pytest.fixture(scope="module")
def ran(podman, postgres, tmp_path_factory):
    folder, shop = tmp_path_factory.mktemp("pods"), container_jobs.make_database(postgres)
    container_jobs.make_images(podman)
    with run_cluster(folder, podman) as (cluster, kubelet):
        cluster.add_namespace("watched", LAUNCHING + CONTRAILS)
        cluster.add_namespace("plain", LAUNCHING)
        settings = file_transport(folder / "events.jsonl") | {
            "AIRFLOW__CONTRAIL__CONTAINERS": "true",
            "AIRFLOW__SCHEDULER__TASK_INSTANCE_HEARTBEAT_TIMEOUT": "120",
            "KUBECONFIG": str(cluster.airflows_config()),
            "AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT": "300",
            "CLUSTER_ADDRESS": cluster.url.removeprefix("https://"),
            "CLUSTER_CERTIFICATE": str(cluster.certificate),
            "AIRFLOW_CONN_GOOGLE_CLOUD_DEFAULT": "google-cloud-platform://",
            "SHOP_URL": shop,
            "AWS_ENDPOINT_URL": kubelet.url,
            "AWS_CA_BUNDLE": str(cluster.certificate),
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": "not-a-real-key",
            "AWS_DEFAULT_REGION": "us-east-1",
        }
        dags = Path(__file__).parent / "dags/pods"
        airflow = Airflow(folder / "home", dags, postgres.create_database(), settings, airflow_python()).prepare()
        with airflow.scheduling(triggerer=True):
            airflow.trigger("pods")
            airflow.trigger("gke")
            states = airflow.wait_for("pods", 1200) | airflow.wait_for("gke")
        config_maps = cluster.request("GET", "/api/v1/namespaces/watched/configmaps")["items"]
    events = Events.read(folder / "events.jsonl", f"{shop.rpartition('/')[2]}.public")
    return SimpleNamespace(states=states, events=events, kubelet=kubelet, config_maps=config_maps, home=folder / "home")


def reasons(ran, task):
    return ran.events.run_facet(f"pods.{task}", "contrail_observation")["reasons"]


def log_of(ran, task):
    return "".join(log.read_text() for log in ran.home.glob(f"logs/dag_id=*/*/task_id={task}/*.log"))


def pods_of(ran, task):
    labels = {name: pod["metadata"]["labels"] for name, pod in ran.kubelet.pods.items()}
    return [name for name in labels if labels[name]["task_id"] == task and "kubernetes_pod_operator" in labels[name]]


def test_every_task_ends_as_it_would_have(ran):
    assert {task for task, state in ran.states.items() if state != "success"} == {"failing", "killed"}
    for task in ("entry", "script", "python2", "refused"):
        assert "[base] /own True" in log_of(ran, task)
    assert "[base] hello" in log_of(ran, "bare")


@pytest.mark.parametrize("task", ["job", "failing", "deferred", "reattached", "eks"])
def test_the_run_is_full_and_has_columns(ran, task):
    assert reasons(ran, task) == []
    assert "orders.amount > revenue.total" in ran.events.columns(f"pods.{task}")
    assert len(pods_of(ran, task)) == 1


def test_gke(ran):
    assert ran.events.run_facet("gke.gke", "contrail_observation")["reasons"] == []
    assert "orders.amount > revenue.total" in ran.events.columns("gke.gke")


def test_it_was_deferred_and_reattached(ran):
    assert "Pausing task as DEFERRED" in log_of(ran, "deferred")
    assert "Reusing" in log_of(ran, "reattached")


def test_a_claim_names_its_files(ran):
    outputs = ran.events.datasets("pods.job", "outputs").values()
    files = [(each["namespace"], each["name"]) for each in outputs if each["namespace"].startswith("file")]
    assert files == [("file://exports.watched.volume", "/quokka_{value}.csv")]


def test_the_decorator(ran):
    assert reasons(ran, "decorated") == []
    assert ran.events.columns("pods.decorated") == {"orders.amount > doubled.twice"}


@pytest.mark.parametrize("task", ["entry", "script"])
def test_an_entry_point_that_only_starts_python_is_no_gap(ran, task):
    assert reasons(ran, task) == []


@pytest.mark.parametrize(
    ("task", "reason"),
    [
        ("python2", "no Python could be watched"),
        ("bare", "no Python could be watched"),
        ("busy", "entry point, which is more than a Python"),
        ("killed", "did not reach its end"),
        ("refused", "refused Contrail's ConfigMaps or volumes (403)"),
    ],
)
def test_what_is_not_seen_is_an_open_gap(ran, task, reason):
    (gap,) = ran.events.run_facet(f"pods.{task}", "contrail_observation")["gaps"]
    assert reason in gap["reason"]
    assert "*" in gap["systems"]


def test_nothing_leaks(ran):
    task_logs = log_of(ran, "*")
    clusters_logs = b"".join(line for log in ran.kubelet.logs.values() for _, line in log.lines).decode()
    assert "#contrail:E" in clusters_logs
    assert "#contrail:" not in task_logs + ran.events.text
    assert "LeakAnn" not in task_logs + clusters_logs + ran.events.text
    assert "LeakLiteral" not in task_logs + clusters_logs + ran.events.text


def test_only_the_shared_config_maps_outlive_their_pods(ran):
    ownerless = [each["metadata"]["name"] for each in ran.config_maps if "ownerReferences" not in each["metadata"]]
    assert {name.rpartition("-")[0] for name in ownerless} == {"contrail-library"}
