"""Put our folder on a pod's PYTHONPATH, and keep what its image has there.

Kubernetes does not tell an image's variables, and one that the pod sets replaces the image's. So the program that the
pod starts with adds the folder, if that is a shell or a Python. Otherwise a short pod of the same image is asked first.
"""

import copy
import posixpath
import re
import secrets
import time
from typing import Any

from contrail.airflow.task.containers.running import python_path
from contrail.containers.terms import FOLDER

REQUEST_SECONDS = 30

_SHELL = re.compile(r"(?:ba|da|a)?sh")
_PYTHON = re.compile(r"python[\d.]*")
_THROUGH_SHELL = f'export PYTHONPATH="{FOLDER}${{PYTHONPATH:+:$PYTHONPATH}}"; exec "$0" "$@"'
_THROUGH_PYTHON = (
    "import os, sys; "
    f"os.environ['PYTHONPATH'] = ':'.join(filter(None, ['{FOLDER}', os.environ.get('PYTHONPATH')])); "
    "os.execvp(sys.argv[1], sys.argv[1:])"
)
_QUESTION = ["sh", "-c", 'printf "=%s" "$PYTHONPATH" > /dev/termination-log']
_POLL_SECONDS = 0.5


def add_our_folder(client: Any, pod: Any, base: Any, seconds: int) -> bool:
    """False where that cannot be done without a risk to the task."""
    from kubernetes.client import V1EnvVar

    own = [variable for variable in base.env or () if variable.name == "PYTHONPATH"]
    program = posixpath.basename(base.command[0]) if base.command else ""
    if own and own[-1].value_from is None:
        own[-1].value = python_path(own[-1].value)
    elif _SHELL.fullmatch(program):
        base.command = [base.command[0], "-c", _THROUGH_SHELL, *base.command]
    elif _PYTHON.fullmatch(program):
        base.command = [base.command[0], "-E", "-S", "-c", _THROUGH_PYTHON, *base.command]
    else:
        of_image = _ask_image(client, pod, base, seconds)
        if of_image is None:
            return False
        others = [variable for variable in base.env or () if variable.name != "PYTHONPATH"]
        base.env = [*others, V1EnvVar(name="PYTHONPATH", value=python_path(of_image))]
    return True


def _ask_image(client: Any, pod: Any, base: Any, seconds: int) -> str | None:
    """None for an image without a shell, and for one that does not start in time."""
    asking = _asking_pod(pod, base, seconds)
    name, namespace = asking.metadata.name, asking.metadata.namespace
    deadline = time.monotonic() + seconds
    client.create_namespaced_pod(namespace, asking, _request_timeout=REQUEST_SECONDS)
    try:
        while time.monotonic() < deadline:
            status = client.read_namespaced_pod(name, namespace, _request_timeout=REQUEST_SECONDS).status
            states = [each.state for each in status.container_statuses or () if each.name == base.name]
            if states and states[0].terminated:
                answer = states[0].terminated.message or ""
                return answer[1:] if answer.startswith("=") else None
            if status.phase == "Failed" or (states and _cannot_start(states[0])):
                return None
            time.sleep(_POLL_SECONDS)
        return None
    finally:
        client.delete_namespaced_pod(name, namespace, grace_period_seconds=0, _request_timeout=REQUEST_SECONDS)


def _cannot_start(state: Any) -> bool:
    return bool(state.waiting and re.search("Err|BackOff|Invalid", state.waiting.reason or ""))


def _asking_pod(pod: Any, base: Any, seconds: int) -> Any:
    """It has the same rights and rules of placement, but no volumes, and runs nothing of the image's but its shell."""
    asking, container = copy.deepcopy(pod), copy.deepcopy(base)
    asking.metadata.name = f"contrail-{secrets.token_hex(8)}"
    asking.metadata.finalizers = None
    asking.metadata.labels.pop("kubernetes_pod_operator", None)  # or the operator might reattach to it
    container.command = _QUESTION
    container.termination_message_path = "/dev/termination-log"
    for field in ("args", "ports", "volume_mounts", "volume_devices", "lifecycle", "working_dir"):
        setattr(container, field, None)
    container.liveness_probe = container.readiness_probe = container.startup_probe = None
    asking.spec.containers = [container]
    asking.spec.init_containers = asking.spec.volumes = None
    asking.spec.active_deadline_seconds = seconds
    return asking
