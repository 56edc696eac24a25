import textwrap

import pytest

from contrail.lint.linter import lint
from contrail.lint.settings import Settings

IMPORTS = (
    "import os; from pathlib import Path; from airflow.sdk import DAG, Asset, Variable, dag, task; "
    "from airflow.providers.standard.operators.bash import BashOperator; "
    "from airflow.providers.standard.operators.python import PythonOperator; "
    "from airflow.providers.postgres.hooks.postgres import PostgresHook; "
    "from airflow.providers.cncf.kubernetes.operators.pod import KubernetesPodOperator; "
    "from airflow.providers.apache.spark.operators.spark_submit import SparkSubmitOperator; "
    "from airflow.providers.openlineage.extractors import BaseExtractor, OperatorLineage; "
    "from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator as Sql"
)


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Puts files into the working directory. A `dag.py` gets the usual imports, on a first line of their own."""
    monkeypatch.chdir(tmp_path)

    def write(files):
        for name, content in files.items():
            if isinstance(content, str):
                content = textwrap.dedent(content).lstrip("\n")
                content = (f"{IMPORTS}\n{content}" if name.endswith("dag.py") else content).encode()
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(content)

    return write


@pytest.fixture
def findings(tmp_path, write):
    def findings(files, rule=None, path=".", **settings):
        write({"dag.py": files} if isinstance(files, str) else files)
        found = lint([tmp_path / path], Settings(**settings), tmp_path).findings
        assert rule is None or "parse-error" not in [each.rule for each in found]
        return [each for each in found if rule in (None, each.rule)]

    return findings
