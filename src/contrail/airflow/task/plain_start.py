"""Send a task's START event from a thread, where no code runs that needs the isolation of the provider's fork.

The fork is the largest part of what an event costs a task.
"""

import logging
from collections.abc import Callable
from typing import Any

from contrail.airflow.compat import provider, provider_patches, runtime, supervisor
from contrail.airflow.task import declared, extraction, task_run
from contrail.capture.recorder import contained

log = logging.getLogger("contrail")

_THREADLESS_TRANSPORTS = ("file", "console", "http")


def attach() -> None:
    # On Airflow 2 an event uses the task's database session, which belongs to the task's thread.
    if not runtime.IS_AIRFLOW_2 and not provider_patches.missing():
        provider_patches.offer_starts(_send_if_plain)


def _send_if_plain(manager: Any, send: Callable[[], object]) -> bool:
    is_plain = False
    with contained("sending a task's first event"):
        is_plain = _has_plain_task(manager) and _has_plain_transport() and not provider.describes_users_objects()
        if is_plain:
            try:
                supervisor.within(provider.event_timeout(), send)
            except TimeoutError as error:
                log.warning("The task goes on without waiting for the OpenLineage transport: %s.", error)
    return is_plain


def _has_plain_task(manager: Any) -> bool:
    task_instance = task_run.current.task_instance
    if task_instance is None:
        return False
    if any(declared.needs_converter(item) for _, item in declared.inlets_and_outlets(task_run.current, ended=False)):
        return False
    return not extraction.runs_others_code(manager, task_instance.task)


def _has_plain_transport() -> bool:
    if not provider.has_transport():
        return True
    transport = provider.transport_settings() or {}
    has_plain_login = (transport.get("auth") or {}).get("type", "api_key") == "api_key"
    return has_plain_login and transport.get("type") in _THREADLESS_TRANSPORTS
