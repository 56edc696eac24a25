"""Ways to start dbt, on the example's project."""

import os

from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG, chain

EXPORT = """python -c "open('../done.csv', 'w').write('done')" """
VARIABLES = """--vars '{region: LEAK_VARIABLE}'"""

with DAG("dbt", default_args={"cwd": os.environ["DBT_PROJECT"], "trigger_rule": "all_done"}):
    chain(
        BashOperator(
            task_id="in_a_script", bash_command=f"set -e\ndbt-ol build -x {VARIABLES} --exclude bad\n{EXPORT}"
        ),
        BashOperator(
            task_id="live", bash_command=f"dbt-ol --consume-structured-logs run {VARIABLES} -s stg_orders by_region"
        ),
        BashOperator(task_id="failing", bash_command="dbt-ol run -s bad"),
        BashOperator(
            task_id="own_transport",
            bash_command="dbt-ol run -s daily_revenue",
            append_env=True,
            env={"OPENLINEAGE__TRANSPORT": '{"type": "file", "append": true, "log_file_path": "../own.jsonl"}'},
        ),
        BashOperator(task_id="plain", bash_command="dbt build --exclude bad"),
    )
