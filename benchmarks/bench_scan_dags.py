"""How the time of `contrail scan dags` grows with the DAG files."""

import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

SIZES = (1, 100, 1000)
"""The first tells what starting costs."""

DAG = """
import pandas as pd
from airflow.providers.postgres.hooks.postgres import PostgresHook
from airflow.sdk import DAG, task
from common import build

@task
def export(table, ds=None):
    PostgresHook("shop").get_df(f"SELECT * FROM {{table}}").to_parquet(f"s3://lake/{{table}}/dt={{ds}}/rows.parquet")

with DAG("dag_{n}", default_args={{"conn_id": "shop"}}):
    for step in range(4):
        build(f"t{n}_{{step}}", f"t{n}_{{step + 1}}") >> export(f"t{n}_{{step + 1}}")
"""
COMMON = """
from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator

def build(source, target):
    return SQLExecuteQueryOperator(task_id=target, sql="build.sql", params={"source": source, "target": target})
"""
SQL = "INSERT INTO {{ params.target }} (id, total) SELECT id, sum(total) FROM {{ params.source }} GROUP BY id"


def cpu_seconds(files: int) -> float:
    with tempfile.TemporaryDirectory() as home:
        dags = Path(home, "dags")
        dags.mkdir()
        (dags / "common.py").write_text(COMMON)
        (dags / "build.sql").write_text(SQL)
        for n in range(files):
            (dags / f"dag_{n}.py").write_text(DAG.format(n=n))
        environment = os.environ | {"AIRFLOW_HOME": home, "AIRFLOW_CONN_SHOP": "postgres://db/shop"}
        command = [sys.executable, "-m", "contrail", "scan", "dags", dags, "--store", f"sqlite:///{home}/store.db"]
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        done = subprocess.run(command, env=environment, check=True, capture_output=True, text=True)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
    assert f"Found {files * 9:,} jobs" in done.stdout, done.stdout
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> None:
    start, small, large = map(cpu_seconds, SIZES)
    print("| DAG files of 8 tasks | CPU seconds |\n|---|---|")
    for files, seconds in zip(SIZES, (start, small, large), strict=True):
        print(f"| {files:,} | {seconds:.1f} |")
    print(f"\nBeyond the start, ten times the files take {(large - start) / (small - start):.1f} times as long.")
