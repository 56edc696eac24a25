"""KubernetesPodOperator, its subclasses and `@task.kubernetes`.

Files go in through ConfigMaps, and the report comes back through the pod's log. All that is needed to read it is in the
cluster, so a process that reattaches to the pod, or resumes after a deferral, reads it as the first one would have.
"""

import base64
import copy
import hashlib
import inspect
import secrets
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from contrail.airflow.task.containers import pod_paths, pod_specs, running
from contrail.airflow.task.containers.pod_paths import REQUEST_SECONDS
from contrail.airflow.task.containers.running import Running
from contrail.capture import patching, recorder
from contrail.capture.patching import Function, wrap
from contrail.containers import bundle, lines, reading
from contrail.containers.terms import TERMS_FILE, Terms

OPERATOR_MODULE = "airflow.providers.cncf.kubernetes.operators.pod"
RESUMING_METHOD = "trigger_reentry"

_MANAGER_MODULE = "airflow.providers.cncf.kubernetes.utils.pod_manager"
_OWN_MODULES = (
    OPERATOR_MODULE,
    _MANAGER_MODULE,
    "airflow.providers.amazon.aws.operators.eks",
    "airflow.providers.google.cloud.operators.kubernetes_engine",
)
_NOT_USERS = ("airflow.", "builtins", "typing", "abc")
_LABELS = {"app.kubernetes.io/managed-by": "contrail"}
_EXISTS_ALREADY = 409
_CHUNK_BYTES = 2**16


def attach(module: Any) -> None:
    from kubernetes.client import CoreV1Api
    from kubernetes.config.exec_provider import ExecProvider

    for method in ("execute_sync", "execute_async", RESUMING_METHOD):
        wrap(module.KubernetesPodOperator, method, running.around(_OWN_MODULES))
    wrap(module.KubernetesPodOperator, "cleanup", _collecting)
    wrap(module.PodManager, "create_pod", _equipping)
    wrap(CoreV1Api, "read_namespaced_pod_log", _hiding_our_lines)
    # Logging in to a cluster moves no data, although EKS starts a program for it, and GKE uses native code.
    wrap(ExecProvider, "run", _unrecorded)
    patching.when_imported(_OWN_MODULES[-1], _attach_to_gke)


def _attach_to_gke(module: Any) -> None:
    wrap(module.GKEClusterAuthDetails, "fetch_cluster_info", _unrecorded, optional=True)


def _unrecorded(function: Function) -> Function:
    def run(*args: Any, **kwargs: Any) -> Any:
        with recorder.paused():
            return function(*args, **kwargs)

    return run


def has_only_waited(task: Any, resuming_method: str) -> bool:
    """Whether a deferred task did nothing but start a pod and wait. That pod is accounted for when the task resumes."""
    module = sys.modules.get(OPERATOR_MODULE)
    if module is None or not isinstance(task, module.KubernetesPodOperator) or resuming_method != RESUMING_METHOD:
        return False
    # The last event tells the run's coverage, and knows nothing of what the user's code did before the deferral.
    users_classes = [kind for kind in type(task).__mro__ if not kind.__module__.startswith(_NOT_USERS)]
    methods = {name for kind in users_classes for name, member in vars(kind).items() if inspect.isfunction(member)}
    return not task.callbacks and methods <= {"__init__"}


def _equipping(create: Function) -> Function:
    def create_equipped(manager: Any, pod: Any) -> Any:
        run = running.current()
        equipped = None
        if run:
            with recorder.contained("preparing a pod"):
                equipped = _equipped(run, pod)
        if run is None or equipped is None:
            return create(manager, pod)
        created = None
        try:
            created = create(manager, equipped)
        finally:
            with recorder.contained("preparing a pod"):
                _hand_over_terms(run.operator.client, equipped, created)
        return created

    return create_equipped


def _equipped(run: Running, given: Any) -> Any:
    """A changed copy of the pod, or None where it must stay as it is."""
    from kubernetes.client import ApiException

    client, namespace = run.operator.client, given.metadata.namespace
    pod = copy.deepcopy(given)
    base = pod_specs.base_container(pod, run.operator)
    if obstacle := pod_specs.obstacle(pod, base):
        run.leave_unwatched(f"ran a pod that cannot be watched, as it {obstacle}")
        return None
    command = [*base.command, *(base.args or ())] if base.command else None
    variables = [variable.name for variable in base.env or () if variable.value is not None]
    try:
        library_maps = list(_library_maps(client, namespace))
        if not pod_paths.add_our_folder(client, pod, base, run.operator.startup_timeout_seconds):
            run.leave_unwatched("ran a pod whose image's PYTHONPATH could not be learnt, so it was not watched")
            return None
        own_map = f"contrail-{secrets.token_hex(8)}"
        pod_specs.add_volumes(pod, base, [own_map, *library_maps])
        # The cluster's policies may refuse our volumes, and its webhooks may add others.
        admitted = client.create_namespaced_pod(namespace, pod, dry_run="All", _request_timeout=REQUEST_SECONDS)
        mounts = pod_specs.mounts(admitted, pod_specs.base_container(admitted, run.operator))
        terms = run.terms(command, base.working_dir, mounts, variables, uses_log=True)
        _create_map(client, namespace, own_map, data=bundle.start_files(terms))
    except ApiException as error:
        run.leave_unwatched(
            f"ran a pod unwatched, as the cluster refused Contrail's ConfigMaps or volumes ({error.status})"
        )
        return None
    return pod


def _library_maps(client: Any, namespace: str) -> Iterator[str]:
    """Each is named after its content, so all pods of a namespace share it."""
    from kubernetes.client import ApiException

    for file, content in bundle.libraries().items():
        name = f"contrail-library-{hashlib.sha256(content).hexdigest()[:16]}"
        try:
            _create_map(client, namespace, name, binaryData={file: base64.b64encode(content).decode()})
        except ApiException as error:
            if error.status != _EXISTS_ALREADY:
                raise
        yield name


def _create_map(client: Any, namespace: str, name: str, **content: dict[str, str]) -> None:
    body = {"metadata": {"name": name, "labels": _LABELS}, "immutable": True, **content}
    client.create_namespaced_config_map(namespace, body, _request_timeout=REQUEST_SECONDS)


def _hand_over_terms(client: Any, pod: Any, created: Any) -> None:
    """The cluster removes the pod's own ConfigMap together with its owner."""
    name, namespace = pod_specs.own_map(pod), pod.metadata.namespace
    if created is None:
        client.delete_namespaced_config_map(name, namespace, _request_timeout=REQUEST_SECONDS)
        return
    owner = {"apiVersion": "v1", "kind": "Pod", "name": created.metadata.name, "uid": created.metadata.uid}
    change = [{"op": "add", "path": "/metadata/ownerReferences", "value": [owner]}]
    client.patch_namespaced_config_map(name, namespace, change, _request_timeout=REQUEST_SECONDS)


def _collecting(cleanup: Function) -> Function:
    def collect_and_clean_up(operator: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            run = running.current()
            pod = patching.Call(args, kwargs, None).argument(1, "remote_pod")
            if run and pod and not run.is_accounted_for:
                with recorder.contained("reading a pod's report"):
                    _collect(run, pod)
        finally:  # the task's time may run out meanwhile
            result = cleanup(operator, *args, **kwargs)
        return result

    return collect_and_clean_up


def _collect(run: Running, pod: Any) -> None:
    from kubernetes.client import ApiException

    client, name, namespace = run.operator.client, pod.metadata.name, pod.metadata.namespace
    own_map = pod_specs.own_map(pod)
    if own_map is None:
        run.leave_unwatched("ran a pod that was started unwatched")
        return
    base = pod_specs.base_container(pod, run.operator)
    if pod_specs.runs_more_than(pod, base):
        run.recording.add(reading.unseen("ran a pod with further containers or hooks, which are not watched"))
    with suppress(ApiException):  # a pod that is gone, or never began, was not followed to its end
        files = client.read_namespaced_config_map(own_map, namespace, _request_timeout=REQUEST_SECONDS).data
        log = client.read_namespaced_pod_log(
            name, namespace, container=base.name, _preload_content=False, _request_timeout=REQUEST_SECONDS
        )
        run.take(log.stream(_CHUNK_BYTES), Terms.from_text(files[TERMS_FILE]).key)


def _hiding_our_lines(read: Function) -> Function:
    """Each of the operator's ways to read a log ends in the response's `stream`."""

    def read_without_ours(*args: Any, **kwargs: Any) -> Any:
        response = read(*args, **kwargs)
        if running.current() and hasattr(response, "stream"):
            stream = response.stream
            response.stream = lambda *args, **kwargs: lines.without_ours(stream(*args, **kwargs))
        return response

    return read_without_ours


def attach_to_triggers() -> None:
    """With a `logging_interval`, the triggerer copies the pod's log."""
    patching.when_imported("airflow.providers.cncf.kubernetes.hooks.kubernetes", _attach_to_hook)


def _attach_to_hook(module: Any) -> None:
    wrap(module.AsyncKubernetesHook, "read_logs", _hiding_from_triggers, optional=True)


def _hiding_from_triggers(read: Function) -> Function:
    async def read_without_ours(*args: Any, **kwargs: Any) -> Any:
        log = await read(*args, **kwargs)
        if not isinstance(log, list):
            return log
        kept = lines.without_ours(f"{line}\n".encode(errors="surrogatepass") for line in log)
        return b"".join(kept).decode(errors="surrogatepass").split("\n")[:-1]

    return read_without_ours
