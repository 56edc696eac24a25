"""`contrail scan dags` with the real Airflow's connections."""

import json
import os
import subprocess
import sys

from contrail.store import Store
from contrail.store.database import tables as t
from tests.support.events import rows

SNOWFLAKE = {"conn_type": "snowflake", "schema": "raw", "extra": {"account": "acme-dev", "database": "dw"}}
CASES = {
    "uri": ("postgres://etl:SECRET_1@DB/shop", "postgres://db:5432", "shop.public.uri"),
    "json": ('{"conn_type": "mysql", "host": "crm", "port": 3307, "schema": "c"}', "mysql://crm:3307", "c.json"),
    "path": ("postgres://db/shop?options=-c%20search_path%3Dsales", "postgres://db:5432", "shop.sales.path"),
    "login": ("postgres://etl@db", "postgres://db:5432", "etl.public.login"),
    "snow": (json.dumps(SNOWFLAKE), "snowflake://acme-dev", "DW.RAW.SNOW"),
    "lite": ('{"conn_type": "sqlite", "host": "/data/a.db"}', "sqlite:///data/a.db", "lite"),
    "lake": ("trino://t:8080/web?catalog=hive", "trino://t:8080", "hive.web.lake"),
}
DAG = """
from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator
from airflow.sdk import DAG

with DAG("d"):
    for name in {names}:
        SQLExecuteQueryOperator(task_id=name, conn_id=name, sql=f"DELETE FROM {{name}}")
"""


def test_connections_come_from_the_environment_and_a_secrets_backend(tmp_path):
    (tmp_path / "dags").mkdir()
    (tmp_path / "dags/d.py").write_text(DAG.format(names=[*CASES, "vault", "absent"]))
    (tmp_path / "vault.env").write_text("vault=postgres://etl:SECRET_2@kept/shop")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("AIRFLOW", "CONTRAIL"))}
    environment |= {f"AIRFLOW_CONN_{name.upper()}": case[0] for name, case in CASES.items()}
    environment |= {
        "AIRFLOW_HOME": str(tmp_path),
        "AIRFLOW__OPENLINEAGE__NAMESPACE": "prod",
        "AIRFLOW__SECRETS__BACKEND": "airflow.secrets.local_filesystem.LocalFilesystemBackend",
        "AIRFLOW__SECRETS__BACKEND_KWARGS": json.dumps({"connections_file_path": str(tmp_path / "vault.env")}),
    }
    command = [sys.executable, "-m", "contrail", "scan", "dags", "dags", "--json"]
    done = subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    outcome = json.loads(done.stdout)
    assert outcome["origin"] == "dags:prod/dags"
    assert outcome["notes"] == [
        "Airflow does not have these connections here: absent.",
        "These were only partly read, and have gaps until they run: d.absent.",
    ]
    assert "SECRET" not in done.stdout + done.stderr
    with Store(f"sqlite:///{tmp_path}/contrail/contrail.db") as store:
        found = set(map(tuple, rows(store, t.datasets, "namespace", "name")))
    assert found == {case[1:] for case in CASES.values()} | {("postgres://kept:5432", "shop.public.vault")}
