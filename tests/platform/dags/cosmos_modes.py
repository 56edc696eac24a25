"""The other ways to run the project of examples/cosmos, each on a database of its own."""

import os
from pathlib import Path

from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG
from cosmos import DbtDag, ExecutionConfig, ExecutionMode, InvocationMode, ProfileConfig, ProjectConfig
from cosmos.profiles import PostgresUserPasswordProfileMapping

FOLDER = Path(__file__).parents[1]


def under_cosmos(name, execution, **operator_args):
    warehouse = PostgresUserPasswordProfileMapping(conn_id=name, profile_args={"schema": "shop"})
    return DbtDag(
        dag_id=name,
        project_config=ProjectConfig(FOLDER / "shop"),
        profile_config=ProfileConfig(profile_name="shop", target_name="prod", profile_mapping=warehouse),
        execution_config=execution,
        operator_args={"vars": {"run": "LEAK_{{ run_id }}"}, **operator_args},
    )


subprocess = under_cosmos("subprocess", ExecutionConfig(invocation_mode=InvocationMode.SUBPROCESS))
virtualenv = under_cosmos(
    "virtualenv",
    ExecutionConfig(execution_mode=ExecutionMode.VIRTUALENV, virtualenv_dir=FOLDER / "virtualenv"),
    py_requirements=os.environ["DBT_REQUIREMENTS"].split(),
)

with DAG("bash"):
    BashOperator(
        task_id="build",
        bash_command=f"dbt deps && dbt build --threads 4 --profiles-dir {FOLDER}",
        cwd=str(FOLDER / "shop"),
        do_xcom_push=False,
    )
