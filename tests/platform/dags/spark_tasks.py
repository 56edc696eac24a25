"""Ways to start Spark, with `[contrail] spark_listener` unset."""

import os
from pathlib import Path

from airflow.providers.apache.spark.operators.spark_submit import SparkSubmitOperator
from airflow.sdk import DAG, chain

from contrail.airflow import spark_conf

FOLDER = Path(os.environ["SPARK_FOLDER"])


def submit(name, ending="stop", **options):
    arguments = [str(FOLDER / "people.csv"), str(FOLDER / name), "LEAK_ARGUMENT", ending]
    return SparkSubmitOperator(
        task_id=name, conn_id="spark", application=str(FOLDER / "job.py"), application_args=arguments, **options
    )


with DAG("spark", default_args={"trigger_rule": "all_done"}):
    chain(
        submit("helped", conf=spark_conf({"spark.app.note": "kept"})),
        submit("crashing", "crash", conf=spark_conf()),
        submit("beside", "beside", conf=spark_conf()),
    )

with DAG("cluster"):
    submit("remote", conf=spark_conf(), deploy_mode="cluster", verbose=True)
