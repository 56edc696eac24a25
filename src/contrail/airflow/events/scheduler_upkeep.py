"""The scheduler's upkeep: pass on spooled events, end the runs of killed tasks, report paused DAGs and send alerts.

The threads only look. The work is done in fresh processes, so that the scheduler never forks with a lock of ours held.
"""

import functools
import logging
import os
import subprocess
import sys
import threading
import time

from contrail.airflow.events import routes, running_tasks
from contrail.capture.recorder import contained
from contrail.delivery.spool import Spool
from contrail.support import settings

log = logging.getLogger("contrail")

CHECK_SECONDS = 3
SERVER_SECONDS = 10
STORE_SECONDS = 120
"""Readers of the embedded store drain the spool themselves, so this only keeps it short."""
WORK_SECONDS = 600
ALERT_SECONDS = 45
PAUSED_DAGS_SECONDS = 240
"""Less than half of the time that a DAG may be late without an alert."""


@functools.cache
def start() -> None:
    threading.Thread(target=_keep_checking, name="contrail-upkeep", daemon=True).start()
    # Apart, so that a slow receiver holds up no event.
    threading.Thread(target=_keep_alerting, name="contrail-alerts", daemon=True).start()


def end_killed_tasks() -> None:
    if running_tasks.any_were_killed():
        _run("contrail.airflow.task.killed_tasks")


def _keep_checking() -> None:
    flushed = time.monotonic()
    while True:
        time.sleep(CHECK_SECONDS)
        with contained("the scheduler's upkeep"):
            end_killed_tasks()
            if routes.can_spool() and time.monotonic() - flushed > _seconds_between_flushes():
                _flush()
                flushed = time.monotonic()


def _keep_alerting() -> None:
    next_report = 0.0
    while True:
        time.sleep(ALERT_SECONDS)
        with contained("the scheduler's round of alerts"):
            if not routes.can_spool():
                continue
            if time.monotonic() >= next_report:
                next_report = time.monotonic() + PAUSED_DAGS_SECONDS
                _run("contrail.airflow.events.paused_dags")
            if not settings.setting("url"):  # a server makes its own rounds
                _run("contrail", "alerts", "send", "--unattended")


def _seconds_between_flushes() -> int:
    if settings.setting("url") or settings.remote_spool_url():
        return SERVER_SECONDS
    return STORE_SECONDS


def _flush() -> None:
    if settings.remote_spool_url() or Spool.from_settings().backlog().files:
        _run("contrail", "flush")


def _run(module: str, *arguments: str) -> None:
    command = [sys.executable, "-m", module, *arguments]
    # That variable may name the store of somebody's questions, and the work here is for this Airflow's own.
    environment = {name: value for name, value in os.environ.items() if name != "CONTRAIL_STORE"}
    result = subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=WORK_SECONDS, env=environment
    )
    if result.returncode or (arguments and result.stderr):
        log.warning("Contrail: %s", result.stderr.strip().rpartition("\n")[2])
