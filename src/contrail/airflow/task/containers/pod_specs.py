"""Read and change the specification of a pod."""

import posixpath
from typing import Any

from contrail.containers.terms import FOLDER, WORK_FOLDER, Mount

_FILES_VOLUME = "contrail"
_WORK_VOLUME = "contrail-work"
_MOVE_NO_DATA = ("airflow-xcom-sidecar", "istio-proxy", "istio-init", "istio-validation", "gke-gcsfuse-sidecar")
_DO_NOT_LAST = ("empty_dir", "ephemeral", "config_map", "secret", "projected", "downward_api", "image")


def base_container(pod: Any, operator: Any) -> Any:
    return next(container for container in pod.spec.containers if container.name == operator.base_container_name)


def obstacle(pod: Any, base: Any) -> str | None:
    if base.termination_message_policy == "FallbackToLogsOnError":  # our lines would take the place of its last ones
        return "takes its error from its log"
    if pod.spec.host_pid:  # its main process cannot be told, and so neither can its log
        return "shares its node's processes"
    if (pod.spec.node_selector or {}).get("kubernetes.io/os", "linux") != "linux":
        return "is not Linux"
    return None


def runs_more_than(pod: Any, base: Any) -> bool:
    containers = [*pod.spec.containers, *(pod.spec.init_containers or ())]
    return bool(base.lifecycle) or any(each.name not in (base.name, *_MOVE_NO_DATA) for each in containers)


def add_volumes(pod: Any, base: Any, config_maps: list[str]) -> None:
    """The first ConfigMap is the pod's own."""
    from kubernetes import client as k8s

    sources = [k8s.V1VolumeProjection(config_map=k8s.V1ConfigMapProjection(name=name)) for name in config_maps]
    pod.spec.volumes = [
        *(pod.spec.volumes or ()),
        k8s.V1Volume(name=_FILES_VOLUME, projected=k8s.V1ProjectedVolumeSource(sources=sources)),
        k8s.V1Volume(name=_WORK_VOLUME, empty_dir=k8s.V1EmptyDirVolumeSource()),
    ]
    base.volume_mounts = [
        *(base.volume_mounts or ()),
        k8s.V1VolumeMount(name=_FILES_VOLUME, mount_path=FOLDER, read_only=True),
        k8s.V1VolumeMount(name=_WORK_VOLUME, mount_path=WORK_FOLDER),
    ]


def own_map(pod: Any) -> str | None:
    for volume in pod.spec.volumes or ():
        if volume.name == _FILES_VOLUME and volume.projected:
            return str(volume.projected.sources[0].config_map.name)
    return None


def mounts(pod: Any, base: Any) -> list[Mount]:
    volumes = {volume.name: volume for volume in pod.spec.volumes or ()}
    found = []
    for mount in base.volume_mounts or ():
        namespace, folder = _source(volumes[mount.name], pod.metadata.namespace)
        source = posixpath.join(folder, mount.sub_path or mount.sub_path_expr or "")
        found.append(Mount(posixpath.normpath(mount.mount_path), namespace, posixpath.normpath(source)))
    return found


def _source(volume: Any, pods_namespace: str) -> tuple[str | None, str]:
    """The namespace of its files, and its folder there."""
    if any(getattr(volume, kind, None) is not None for kind in _DO_NOT_LAST):
        return None, "/"
    if volume.host_path:
        return "file", volume.host_path.path
    if volume.nfs:
        return f"file://{volume.nfs.server}", volume.nfs.path
    if volume.csi and volume.csi.driver == "gcsfuse.csi.storage.gke.io":
        return f"gs://{volume.csi.volume_attributes['bucketName']}", "/"
    claim = volume.persistent_volume_claim
    return f"file://{claim.claim_name if claim else volume.name}.{pods_namespace}.volume", "/"
