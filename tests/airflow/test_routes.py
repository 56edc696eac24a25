import os
import subprocess
import sys

import pytest

from contrail.airflow.events import routes

LOAD_PLUGIN = """
import sys
from contrail.airflow.plugin import ContrailPlugin
from airflow.providers.openlineage.plugins.openlineage import OpenLineageProviderPlugin
heavy = [name for name in ("sqlglot", "contrail.store", "contrail.server", "pandas", "duckdb") if name in sys.modules]
print("listeners:", len(ContrailPlugin.listeners), len(OpenLineageProviderPlugin.listeners), heavy)
"""


@pytest.mark.parametrize(
    ("environment", "spools"),
    [
        ({}, True),
        ({"AIRFLOW__CORE__EXECUTOR": "airflow.executors.local_executor.LocalExecutor"}, True),
        ({"AIRFLOW__CORE__EXECUTOR": "LocalExecutor,CeleryExecutor"}, False),
        ({"AIRFLOW_IS_K8S_EXECUTOR_POD": "True"}, False),
        ({"AIRFLOW__CORE__EXECUTOR": "CeleryExecutor", "AIRFLOW__CONTRAIL__URL": "http://127.0.0.1:1"}, True),
        ({"AIRFLOW__CORE__EXECUTOR": "CeleryExecutor", "AIRFLOW__CONTRAIL__SPOOL": "s3://b/spool"}, True),
    ],
)
def test_workers_keep_no_private_stores(monkeypatch, environment, spools):
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    assert routes.can_spool() is spools


@pytest.mark.parametrize(
    ("before", "environment", "expected"),
    [
        ("", {}, "listeners: 1 1 []"),
        ("import airflow.providers.openlineage.plugins.openlineage", {}, "listeners: 1 1 []"),
        ("", {"OPENLINEAGE_DISABLED": "true"}, "listeners: 0 0 []"),
        ("", {"AIRFLOW__CORE__EXECUTOR": "CeleryExecutor"}, "Contrail records no lineage: tasks run on other machines"),
    ],
)
def test_loading_the_plugin(before, environment, expected):
    command = [sys.executable, "-c", before + LOAD_PLUGIN]
    result = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert expected in result.stdout + result.stderr
