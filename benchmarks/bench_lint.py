"""How the linter's time grows with the number of DAG files, beside Python's own parser on the same files."""

import ast
import statistics
import tempfile
import time
from pathlib import Path

from contrail.lint.linter import lint
from contrail.lint.settings import Settings
from contrail.sql.query.parsing import forget_parses

SIZES = (100, 1000)
ROUNDS = 3
FINDINGS_PER_DAG = 3

DAG = """
from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator
from airflow.providers.postgres.hooks.postgres import PostgresHook
from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG, task

from shared.tables import SCHEMA

with DAG("team_NUMBER", default_args={"conn_id": "postgres_default"}):
    for region in ("eu", "us"):
        SQLExecuteQueryOperator(
            task_id=f"stage_{region}",
            sql=f"INSERT INTO {SCHEMA}.orders_NUMBER (id, amount) SELECT id, amount FROM raw.{region}_NUMBER",
        )
    SQLExecuteQueryOperator(task_id="totals", sql="sql/totals_NUMBER.sql", params={"schema": SCHEMA})
    BashOperator(task_id="dump", bash_command="pg_dump -t mart.totals_NUMBER | gzip > /backup/NUMBER.gz")

    @task
    def count(table):
        return PostgresHook().get_first(f"SELECT count(*) FROM {table}")[0]
"""
SQL = """
CREATE TABLE mart.totals_NUMBER AS
WITH paid AS (SELECT * FROM {{ params.schema }}.orders_NUMBER o JOIN raw.payments p USING (id))
SELECT day, sum(amount) AS total FROM paid WHERE day = '{{ ds }}' GROUP BY day;
"""


def write_project(folder, count):
    """Every DAG has SQL of its own, so that no cache can answer for another."""
    (folder / "sql").mkdir(parents=True)
    (folder / "shared").mkdir()
    (folder / "shared" / "tables.py").write_text('SCHEMA = "stage"')
    for number in map(str, range(count)):
        (folder / f"team_{number}.py").write_text(DAG.replace("NUMBER", number))
        (folder / "sql" / f"totals_{number}.sql").write_text(SQL.replace("NUMBER", number))


def measure(folder, count):
    """The CPU seconds of the linter, and of parsing alone."""
    forget_parses()
    started = time.process_time()
    report = lint([folder], Settings(), folder)
    linted = time.process_time()
    for path in folder.glob("*.py"):
        ast.parse(path.read_bytes())
    assert len(report.findings) == FINDINGS_PER_DAG * count
    return linted - started, time.process_time() - linted


def main():
    with tempfile.TemporaryDirectory() as name:
        folders = {count: Path(name, str(count), "dags") for count in (1, *SIZES)}
        for count, folder in folders.items():
            write_project(folder, count)
        measure(folders[1], 1)  # imports sqlglot
        rounds = [{count: measure(folders[count], count) for count in SIZES} for _ in range(ROUNDS)]
    medians = {count: [statistics.median(each[count][side] for each in rounds) for side in (0, 1)] for count in SIZES}
    print("| DAG files, each with 5 tasks and a SQL template | CPU seconds | Times the first row | Times `ast.parse` |")
    print("|---|---|---|---|")
    for count, (linting, parsing) in medians.items():
        print(f"| {count:,} | {linting:.2f} | {linting / medians[SIZES[0]][0]:.1f} | {linting / parsing:.0f} |")
