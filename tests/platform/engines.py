"""Install Spark, dbt and an Airflow that can start them, under .tools/."""

import functools
import os
import subprocess
from pathlib import Path

from contrail.airflow.programs.spark import LISTENER_VERSION
from tests.support.environments import python_with
from tests.support.programs import TOOLS, require_program

JARS = TOOLS / "platform-jars"
# The versions that this Spark's Hadoop was built with.
S3_CONNECTOR = ("org.apache.hadoop:hadoop-aws:3.4.1", "software.amazon.awssdk:bundle:2.24.6")
# Later releases of dbt download a program from outside the package index while they are installed.
DBT = ("dbt-core==1.11.17", "dbt-postgres==1.11.0")
NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "DBT_SEND_ANONYMOUS_USAGE_STATS": "false",
    "AIRFLOW__COSMOS__ENABLE_TELEMETRY": "false",
}


@functools.cache
def airflow_python():
    providers = [f"apache-airflow-providers-{name}" for name in ("apache-spark", "celery", "postgres", "openlineage")]
    packages = ["apache-airflow==3.3.2", *providers, "redis", "psycopg2-binary", "pandas", "pyarrow"]
    return python_with("platform-airflow", packages, extras="airflow,s3")


def spark_programs():
    """The provider's own `pyspark-client` has no JVM, and cannot share an environment with the whole of Spark."""
    require_program("java", apt="default-jre-headless")
    return Path(python_with("platform-spark", ["pyspark==4.0.5"])).parent


def dbt_programs():
    return Path(python_with("platform-dbt", [*DBT, "openlineage-dbt==1.54.0"])).parent


def cosmos_python():
    """An Airflow that has dbt beside it, which Cosmos needs to run dbt in a task's own process."""
    providers = [f"apache-airflow-providers-{name}" for name in ("postgres", "openlineage")]
    packages = ["apache-airflow==3.3.2", *providers, "astronomer-cosmos==1.15.1", *DBT]
    return python_with("platform-cosmos", packages, extras="airflow")


def jar(coordinates):
    _, artifact, version = coordinates.split(":")
    path = JARS / f"{artifact}-{version}.jar"
    if not path.exists():
        JARS.mkdir(parents=True, exist_ok=True)
        fetch = [require_program("mvn", apt="maven"), "-q", "-B", "dependency:copy", f"-Dartifact={coordinates}"]
        subprocess.run([*fetch, "-DoutputDirectory=."], cwd=JARS, check=True)
    return path


def listener_jar():
    return jar(f"io.openlineage:openlineage-spark_2.13:{LISTENER_VERSION}")


def environment(folder, spark_defaults=None):
    """What a machine needs to run Spark and dbt, small and on loopback alone."""
    defaults = {
        "spark.ui.enabled": "false",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",
        "spark.sql.shuffle.partitions": "1",
        **(spark_defaults or {}),
    }
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "spark-defaults.conf").write_text("".join(f"{key} {value}\n" for key, value in defaults.items()))
    folders = [Path(airflow_python()).parent, spark_programs(), dbt_programs(), os.environ["PATH"]]
    return {
        "PATH": os.pathsep.join(map(str, folders)),
        "SPARK_CONF_DIR": str(folder),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "PYSPARK_PYTHON": str(spark_programs() / "python"),
        **NO_TELEMETRY,
        "AIRFLOW_CONN_SPARK": '{"conn_type": "spark", "host": "local[1]"}',
        "AIRFLOW__CONTRAIL__SPARK_LISTENER_JAR": str(listener_jar()),
    }


def s3_defaults(minio):
    return {
        "spark.driver.extraClassPath": os.pathsep.join(str(jar(each)) for each in S3_CONNECTOR),
        "spark.hadoop.fs.s3a.endpoint": minio.endpoint,
        "spark.hadoop.fs.s3a.endpoint.region": "us-east-1",
        "spark.hadoop.fs.s3a.path.style.access": "true",
        "spark.hadoop.fs.s3a.aws.credentials.provider": "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider",
    }
