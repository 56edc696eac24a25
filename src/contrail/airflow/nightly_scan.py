"""A ready-made DAG that runs `contrail scan` every night."""

import os
import pkgutil
import shlex
from collections.abc import Mapping
from datetime import datetime, timezone
from typing import Any
from unittest import mock

from contrail.airflow.compat import runtime, xcom
from contrail.capture import recorder
from contrail.support.errors import ContrailError


def scan_dag(
    scans: Mapping[str, str],
    dag_id: str = "contrail_scan",
    *,
    variables: Mapping[str, str] | None = None,
    **dag_options: Any,
) -> Any:
    """A nightly DAG with a task for each of `scans`: its id, and what follows `contrail scan` on a command line.

    `variables` sets environment variables, such as CONTRAIL_TOKEN, from the Airflow Variables that it names.
    `dag_options` are passed to `DAG`.
    """
    dag_class, task = xcom.dag_and_task()
    defaults = {
        "schedule": "0 3 * * *",
        "start_date": datetime(2025, 1, 1, tzinfo=timezone.utc),
        "catchup": False,
        "max_active_runs": 1,
        "max_active_tasks": 1,
        "description": "Read lineage from databases, repositories and BI tools.",
    }

    def scan_task(command: str) -> Any:
        # The command is no argument of the task's, so neither Airflow's pages nor an event shows it.
        def scan() -> None:
            _run(shlex.split(command), variables or {})

        return scan

    # No task waits for another, so that any failure fails the DAG's run and stops no other scan.
    with dag_class(dag_id, **defaults | dag_options) as dag:
        for position, (task_id, command) in enumerate(scans.items()):
            task(scan_task(command), task_id=task_id, priority_weight=len(scans) - position)()
    return dag


def _run(arguments: list[str], variables: Mapping[str, str]) -> None:
    """In the task's own process: on Airflow 3, no other can ask for a connection. What it reads is no lineage."""
    with recorder.paused():
        variable = runtime.module("airflow.models", "airflow.sdk").Variable
        environment = {name: str(variable.get(key)) for name, key in variables.items()}
        for value in environment.values():
            runtime.mask_secret(value)
        app = pkgutil.resolve_name("contrail.cli:build_app")("scan")
        with mock.patch.dict(os.environ, environment):
            status = app(["scan", *arguments], prog_name="contrail", standalone_mode=False)
    if status:
        raise ContrailError("the scan was cut short, and the lines above say why")
