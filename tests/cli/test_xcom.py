"""`contrail xcom` on a real Airflow database: from the stock backend, and back. The tests go in order."""

import json
import sys

import pytest

from tests.support.airflow import Airflow
from tests.xcom.support import files_in

STOCK = "airflow.providers.common.io.xcom.backend.XComObjectStorageBackend"
SETTING = "AIRFLOW__COMMON_IO__XCOM_OBJECTSTORAGE_"
ODD_KEY = "[red]\x1b[2J"
MANY = 205  # more than one page of rows
DAG = f"""
import datetime, decimal
from contrail.airflow.compat.xcom import dag_and_task

DAG, task = dag_and_task()
with DAG("writer", schedule=None):

    @task(multiple_outputs=False)
    def write(ti=None):
        for number in range({MANY}):
            ti.xcom_push(f"small_{{number}}", number)
        ti.xcom_push("medium", [{ODD_KEY!r}] * 30)
        return {{"day": datetime.date(2024, 1, 1), "price": decimal.Decimal("1.5"), "numbers": list(range(1000))}}

    write()
"""
READ_WITH_STOCK = f"""
import json, pkgutil, sys, types
from contrail.airflow.compat.xcom import to_row
value = pkgutil.resolve_name({STOCK!r}).deserialize_value(types.SimpleNamespace(value=to_row(json.loads(sys.argv[1]))))
print(repr(value["day"]), repr(value["price"]), len(value["numbers"]))
"""


@pytest.fixture(scope="module")
def airflow(tmp_path_factory, postgres):
    home = tmp_path_factory.mktemp("airflow")
    (home / "dags").mkdir()
    (home / "dags" / "writer.py").write_text(DAG)
    (home / "read_with_stock.py").write_text(READ_WITH_STOCK)
    settings = {
        "AIRFLOW__CONTRAIL__DISABLED": "true",
        "AIRFLOW__CORE__XCOM_BACKEND": STOCK,
        f"{SETTING}PATH": f"file://{home}/old",
        f"{SETTING}THRESHOLD": "1000",
        f"{SETTING}COMPRESSION": "gzip",
    }
    airflow = Airflow(home, home / "dags", postgres.create_database(), settings, sys.executable).prepare()
    airflow.run("airflow", "dags", "test", "writer")
    ((airflow.run_id,),) = airflow.query("SELECT run_id FROM dag_run")
    airflow.environment |= {
        "AIRFLOW__CORE__XCOM_BACKEND": "contrail.airflow.XComBackend",
        "AIRFLOW__CONTRAIL__XCOM_EARLIER_PATHS": f"file://{home}/old",
        f"{SETTING}PATH": f"file://{home}/new",
        f"{SETTING}THRESHOLD": "200",
    }
    return airflow


def answer(airflow, *arguments, status=0):
    result = airflow.run("contrail", "xcom", *arguments, "--json", check=False)
    assert result.returncode == status, result.stdout + result.stderr
    return json.loads(result.stdout)


def test_stats_count_the_stock_backends_values(airflow):
    (usage,) = answer(airflow, "stats")["dags"]
    (file,) = files_in(airflow.home / "old")
    assert (usage["dag_id"], usage["rows"], usage["objects"], usage["stock"]) == ("writer", MANY + 2, 1, 1)
    assert usage["object_bytes"] == file.stat().st_size


@pytest.mark.parametrize("backend", [STOCK, ""])
def test_migrate_writes_nothing_that_the_backend_in_use_cannot_read(airflow, monkeypatch, backend):
    monkeypatch.setitem(airflow.environment, "AIRFLOW__CORE__XCOM_BACKEND", backend)
    before = airflow.query("SELECT key, value FROM xcom ORDER BY key")
    result = airflow.run("contrail", "xcom", "migrate", check=False)
    assert result.returncode == 1 and "first set [core] xcom_backend = contrail.airflow.XComBackend" in result.stderr
    assert airflow.query("SELECT key, value FROM xcom ORDER BY key") == before


def test_migrate_moves_values_and_gc_adopts_what_is_left(airflow):
    moved = answer(airflow, "migrate")
    assert moved == {"moved": 2, "unchanged": MANY, "running": 0, "left_behind": 1, "failures": []}
    assert len(files_in(airflow.home / "new")) == 2
    report = airflow.run("contrail", "xcom", "gc", "--adopt", "--min-age", "0").stdout
    assert "--delete would delete 1 object:" in report
    new, old = answer(airflow, "gc", "--adopt", "--min-age", "0", "--delete")["paths"]
    assert (new["counts"], old["deleted"], files_in(airflow.home / "old" / "writer")) == ({"live": 2}, 1, [])


def test_show_prints_facts_and_a_value_that_cannot_drive_the_terminal(airflow):
    shown = airflow.run("contrail", "xcom", "show", "writer", airflow.run_id, "write", "--key", "medium").stdout
    assert all(part in shown for part in (f"file://{airflow.home}/new/writer/", "list", "[red]\\x1b[2J"))
    assert "\x1b" not in shown


def test_wrong_database_deletes_nothing_until_it_claims_the_path(airflow, postgres, monkeypatch):
    copy = f"copy_of_{airflow.engine.url.database}"
    with airflow.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        connection.exec_driver_sql(f"CREATE DATABASE {copy} TEMPLATE {airflow.engine.url.database}")
    other = Airflow(airflow.home, airflow.home / "dags", postgres.url(copy))
    other.query("DELETE FROM task_instance")
    with monkeypatch.context() as patch:
        patch.setitem(airflow.environment, "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN", other.database)
        new, _ = answer(airflow, "gc", "--adopt", "--min-age", "0", "--delete", status=1)["paths"]
        assert "not the database that claimed it" in new["objection"]
        assert len(files_in(airflow.home / "new" / "writer")) == 2
        airflow.run("contrail", "xcom", "claim", "--yes")
        assert answer(airflow, "gc", "--min-age", "0")["paths"][0]["counts"] == {"orphaned": 2}


def test_verify_names_a_damaged_object(airflow):
    file = files_in(airflow.home / "new" / "writer")[0]
    content = file.read_bytes()
    file.write_bytes(content[:-1])
    result = answer(airflow, "verify", status=1)
    file.write_bytes(content)
    (problem,) = result["problems"]
    assert (result["intact"], f"{file}: it is truncated" in problem["problem"]) == (MANY + 1, True)


def test_stock_backend_reads_what_was_migrated_back(airflow):
    assert answer(airflow, "migrate", "--to-stock")["moved"] == 2
    url = answer(airflow, "show", "writer", airflow.run_id, "write", "--no-value")["location"]
    assert url.endswith(".gz")
    printed = airflow.run("read_with_stock", json.dumps(url)).stdout
    assert "datetime.date(2024, 1, 1) Decimal('1.5') 1000" in printed


def test_lifecycle_rule_is_printed(airflow, monkeypatch):
    monkeypatch.setitem(airflow.environment, f"{SETTING}PATH", "s3://aws@bucket/xcom")
    rule, _ = json.loads(airflow.run("contrail", "xcom", "lifecycle", "--days", "30").stdout)["Rules"]
    assert (rule["Filter"], rule["Expiration"]) == ({"Prefix": "xcom/"}, {"Days": 30})


def test_database_that_is_not_airflows_is_named_without_its_password(airflow, postgres, monkeypatch):
    monkeypatch.setitem(
        airflow.environment,
        "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN",
        postgres.url().replace("postgresql:", "postgresql+psycopg2:"),
    )
    result = airflow.run("contrail", "xcom", "gc", "--delete", check=False)
    assert (result.returncode, "There is no XCom table in postgresql://127.0.0.1" in result.stderr) == (1, True)
    assert postgres.password not in result.stderr
