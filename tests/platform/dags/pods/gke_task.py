"""The look-up of the cluster and the login at Google are replaced. The rest is the provider's."""

import base64
import os
from pathlib import Path

from airflow.providers.google.cloud.hooks.kubernetes_engine import GKEHook, GKEKubernetesHook
from airflow.providers.google.cloud.operators.kubernetes_engine import GKEStartPodOperator
from airflow.sdk import DAG
from google.cloud.container_v1 import Cluster
from google.oauth2.credentials import Credentials

AUTHORITY = base64.b64encode(Path(os.environ["CLUSTER_CERTIFICATE"]).read_bytes()).decode()
CLUSTER = Cluster(endpoint=os.environ["CLUSTER_ADDRESS"], master_auth={"cluster_ca_certificate": AUTHORITY})
GKEHook.get_cluster = lambda self, **options: CLUSTER
GKEKubernetesHook.get_credentials = lambda self: Credentials("airflow-token")

with DAG("gke"):
    GKEStartPodOperator(
        task_id="gke",
        project_id="shop",
        location="europe-west1",
        cluster_name="shop",
        namespace="watched",
        image="localhost/job:latest",
        cmds=["python", "/app/job.py"],
        env_vars={"DATABASE": os.environ["SHOP_URL"]},
    )
