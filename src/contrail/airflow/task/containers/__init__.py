"""Meet the operators that run containers. `contrail.containers` has what does not depend on Airflow."""

from contrail.airflow.task.containers import docker, pods
from contrail.capture import patching


def attach() -> None:
    patching.when_imported(docker.OPERATOR_MODULE, docker.attach)
    patching.when_imported(pods.OPERATOR_MODULE, pods.attach)
