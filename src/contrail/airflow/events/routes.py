"""Decide whether Contrail runs here, and where its events can go."""

import os

from contrail.support import settings

NO_ROUTE = (
    "Contrail records no lineage: tasks run on other machines ({executor}), where a local store would be lost or "
    "scattered. Set [contrail] url to a Contrail server, or [contrail] spool to a location that all machines share."
)

_LOCAL_EXECUTORS = ("LocalExecutor", "SequentialExecutor", "DebugExecutor")


def means_yes(value: str | None) -> bool:
    """As the provider reads its switches."""
    return (value or "").strip().lower() in ("true", "t", "1")


def provider_is_switched_off() -> bool:
    return means_yes(settings.setting("disabled", "openlineage")) or means_yes(os.environ.get("OPENLINEAGE_DISABLED"))


def remote_executor() -> str | None:
    if os.environ.get("AIRFLOW_IS_K8S_EXECUTOR_POD"):  # a pod's own configuration names the local executor
        return "KubernetesExecutor"
    executors = (settings.setting("executor", "core") or "LocalExecutor").replace(";", ",").split(",")
    return next((name.strip() for name in executors if not name.strip().endswith(_LOCAL_EXECUTORS)), None)


def can_spool() -> bool:
    """Whether an event in the spool would ever reach a store that people can read."""
    return bool(settings.setting("url") or settings.setting("spool") or not remote_executor())
