import os
import signal
from datetime import timedelta

from airflow.providers.amazon.aws.operators.eks import EksPodOperator
from airflow.providers.cncf.kubernetes.operators.pod import KubernetesPodOperator
from airflow.sdk import DAG, task
from kubernetes import client as k8s

SHARED = {
    "namespace": "watched",
    "in_cluster": False,
    "env_vars": {"DATABASE": os.environ["SHOP_URL"]},
    "startup_check_interval_seconds": 1,
}
LOCKED_DOWN = {"readOnlyRootFilesystem": True, "runAsUser": 1234}
VOLUMES = {
    "volumes": [
        k8s.V1Volume(name="out", persistent_volume_claim=k8s.V1PersistentVolumeClaimVolumeSource(claim_name="exports")),
        k8s.V1Volume(name="tmp", empty_dir=k8s.V1EmptyDirVolumeSource()),
    ],
    "volume_mounts": [
        k8s.V1VolumeMount(name="out", mount_path="/out"),
        k8s.V1VolumeMount(name="tmp", mount_path="/tmp"),
    ],
}
JOB = ["python", "/app/job.py"]
SMALL = ["python", "/app/small.py"]


def pod(task_id, image, cmds=None, kind=KubernetesPodOperator, **options):
    return kind(task_id=task_id, image=f"localhost/{image}:latest", cmds=cmds, **SHARED | options)


class DiesOnce(KubernetesPodOperator):
    def await_pod_start(self, pod):
        if pod is self.pod_request_obj:  # and not one that it has reattached to
            os.kill(os.getpid(), signal.SIGKILL)
        super().await_pod_start(pod)


with DAG("pods"):
    pod("job", "job", JOB, container_security_context=LOCKED_DOWN, on_finish_action="keep_pod", **VOLUMES)
    pod("entry", "entry", arguments=["/app/small.py"])
    pod("script", "own", arguments=["/app/small.py"])
    pod("busy", "busy", arguments=["/app/small.py"])
    pod("python2", "python2.7", SMALL)
    pod("bare", "bare", ["sh", "-c", "echo hello"])
    pod("failing", "job", ["sh", "-c", "python /app/job.py; exit 3"], get_logs=False)
    pod("killed", "job", ["sh", "-c", "python -c 'import os; os.kill(os.getpid(), 9)'"])
    pod("refused", "own", SMALL, namespace="plain")
    pod("deferred", "job", ["sh", "-c", "python /app/job.py; sleep 25"], deferrable=True, logging_interval=1)
    pod("reattached", "job", JOB, DiesOnce, retries=1, retry_delay=timedelta(0))
    pod("eks", "job", JOB, EksPodOperator, cluster_name="shop", aws_conn_id=None, region="us-east-1")

    @task.kubernetes(image="localhost/job:latest", **SHARED)
    def decorated():
        import os

        import psycopg

        with psycopg.connect(os.environ["DATABASE"]) as db:
            db.execute("CREATE TABLE doubled AS SELECT amount * 2 AS twice FROM orders")

    decorated()
