"""The backend under a real scheduler, with MinIO and a threshold of 0. The tests share one run, and go in order."""

import json
import uuid
from pathlib import Path

import httpx
import pytest

from tests.support.airflow import Airflow
from tests.support.programs import wait_until

pytestmark = pytest.mark.scheduler

DAGS = Path(__file__).parent / "dags"
RUN = "manual__2024-01-01T00:00:00+00:00"
PASSWORDS = {"admin": "admin-password", "narrow": "narrow-password"}


class Deployment(Airflow):
    def __init__(self, home, database, minio):
        self.s3, self.bucket = minio.client(), minio.create_bucket()
        settings = {
            "PYTHONPATH": str(DAGS),
            "AIRFLOW__CORE__XCOM_BACKEND": "contrail.airflow.XComBackend",
            "AIRFLOW__CORE__ALLOWED_DESERIALIZATION_CLASSES": "airflow.* unusual_prefix_*_xcom_scenarios.Total",
            "AIRFLOW__CORE__AUTH_MANAGER": "narrow_auth.NarrowAuthManager",
            "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_USERS": "admin:admin,narrow:admin",
            "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE": str(home / "passwords.json"),
            "AIRFLOW__COMMON_IO__XCOM_OBJECTSTORAGE_PATH": f"s3://minio@{self.bucket}/xcom",
            "AIRFLOW__COMMON_IO__XCOM_OBJECTSTORAGE_THRESHOLD": "0",
        }
        super().__init__(home, DAGS, database, settings)
        (home / "passwords.json").write_text(json.dumps(PASSWORDS))
        for conn_id, user in {"airflow_api": "admin", "narrow_api": "narrow"}.items():
            connection = {"conn_type": "http", "host": self.url, "login": user, "password": PASSWORDS[user]}
            self.environment[f"AIRFLOW_CONN_{conn_id.upper()}"] = json.dumps(connection)
        self.prepare()
        self.query(
            "INSERT INTO connection (conn_id, conn_type, login, password, extra, is_encrypted, is_extra_encrypted) "
            "VALUES ('minio', 'aws', :key, :secret, :extra, false, false)",
            key=minio.key,
            secret=minio.secret,
            extra=json.dumps({"endpoint_url": minio.endpoint}),
        )

    def api(self, method, path, **options):
        login = {"username": "admin", "password": PASSWORDS["admin"]}
        token = httpx.post(f"{self.url}/auth/token", json=login, timeout=60).json()["access_token"]
        headers = {"Authorization": f"Bearer {token}"}
        return (
            httpx.request(method, f"{self.url}/api/v2/{path}", headers=headers, timeout=60, **options)
            .raise_for_status()
            .json()
        )

    def start(self, dag_id):
        self.api("POST", f"dags/{dag_id}/dagRuns", json={"dag_run_id": RUN, "logical_date": None})

    def objects(self, folder="scenarios"):
        listing = self.s3.list_objects_v2(Bucket=self.bucket, Prefix=f"xcom/{folder}/")
        return {f"s3://{self.bucket}/{found['Key']}" for found in listing.get("Contents", ())}

    def referred(self):
        urls = self.query("SELECT value -> '__data__' ->> 'url' FROM xcom WHERE dag_id = 'scenarios'")
        return {url for (url,) in urls if url}

    def plant_orphan(self, run):
        """An object of this deployment's that no row refers to, as an overwritten XCom leaves."""
        mark = min(self.referred()).split(".")[-2]
        self.s3.put_object(Bucket=self.bucket, Key=f"xcom/scenarios/{run}/produce/{uuid.uuid4().hex}.{mark}.xcom")

    def gc(self, *options):
        return self.run("contrail", "xcom", "gc", "--delete", "--min-age", "0", "--json", *options, check=False)


@pytest.fixture(scope="module")
def airflow(tmp_path_factory, postgres, minio):
    deployment = Deployment(tmp_path_factory.mktemp("airflow"), postgres.create_database(), minio)
    with deployment.scheduling():
        deployment.start("scenarios")
        # Airflow fails a deferred task whose trigger fires before the scheduler hears that its first process ended.
        wait_until(lambda: deployment.has_heard_of_exit("deferring"), "the deferred task's first process to end")
        with deployment.service("triggerer", "--skip-serve-logs"):
            deployment.states = deployment.wait_for("scenarios")
        yield deployment


def test_values_cross_between_tasks_exactly(airflow):
    succeeded = ["produce", "shards", "reduce", "several", "flaky", "deferring", "consume", "choose", "chosen"]
    succeeded += [("square", index) for index in range(3)]
    assert airflow.states == dict.fromkeys(succeeded, "success") | {"not_chosen": "skipped"}


def test_only_what_airflow_reads_stays_in_the_database(airflow):
    inline = airflow.query("SELECT key, value FROM xcom WHERE value -> '__data__' ->> 'url' IS NULL")
    assert dict(inline) == {
        "skipmixin_key": {"followed": ["chosen"]},
        "job_page": {"job": 1},
        "_link_JobLink": "https://jobs.example.com/1",
    }


def test_retry_removed_the_first_tries_object(airflow):
    assert airflow.query("SELECT try_number FROM task_instance WHERE task_id = 'flaky'") == [(2,)]
    assert len(airflow.objects(f"scenarios/{RUN}/flaky")) == 1
    assert airflow.objects() == airflow.referred()


def test_xcom_tab_shows_type_size_and_shape(airflow):
    path = f"dags/scenarios/dagRuns/{RUN}/taskInstances/produce/xcomEntries/return_value"
    shown = airflow.api("GET", path, params={"deserialize": True, "stringify": False})["value"]
    assert all(fact in shown for fact in ("type='dict'", "shape='50000'", "bytes="))


def test_clearing_replaces_objects_and_a_cleared_branch_stays_skipped(airflow):
    before = airflow.objects(f"scenarios/{RUN}/several")
    clear = {"dry_run": False, "only_failed": False, "dag_run_id": RUN, "task_ids": ["several", "not_chosen"]}
    airflow.api("POST", "dags/scenarios/clearTaskInstances", json=clear)
    states = airflow.wait_for("scenarios")
    assert (states["several"], states["not_chosen"]) == ("success", "skipped")
    after = airflow.objects(f"scenarios/{RUN}/several")
    assert (len(after), after & before) == (3, set())
    assert airflow.objects() == airflow.referred()


def test_token_limited_to_one_dag_deletes_nothing(airflow):
    airflow.plant_orphan(RUN)
    airflow.plant_orphan("deleted_run")
    result = airflow.gc("--api-conn-id", "narrow_api")
    assert (result.returncode, "of all DAGs" in result.stderr) == (1, True)
    assert len(airflow.objects() - airflow.referred()) == 2


def test_cleanup_dag_deletes_the_orphans_alone(airflow):
    assert airflow.objects() > airflow.referred()
    airflow.start("contrail_xcom_cleanup")
    assert airflow.wait_for("contrail_xcom_cleanup") == {"collect_garbage": "success"}
    assert airflow.objects() == airflow.referred()


def test_gc_after_db_clean_empties_the_path(airflow):
    count = len(airflow.objects()) + len(airflow.objects("contrail_xcom_cleanup"))
    airflow.run("airflow", "db", "clean", "--clean-before-timestamp", "2999-01-01", "--tables", "dag_run", "--yes")
    assert airflow.query("SELECT count(*) FROM xcom") == [(0,)]
    (report,) = json.loads(airflow.gc().stdout)["paths"]
    assert (report["objection"], report["deleted"], airflow.objects()) == (None, count, set())
