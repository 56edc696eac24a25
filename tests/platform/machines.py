"""The example's platform, with each machine played by a process that has a home of its own."""

import contextlib
import getpass
import os
import shlex
import shutil
import signal
from pathlib import Path
from unittest import mock

import httpx
import psutil
import psycopg

from contrail.client.remote import RemoteBackend
from contrail.server.auth.tokens import Tokens
from contrail.store import Store
from tests.platform import engines
from tests.support.airflow import Airflow
from tests.support.environments import ROOT
from tests.support.fixtures.postgres import run_postgres
from tests.support.programs import IS_ROOT, free_port, require_program, running, wait_until
from tests.support.server import run_server

EXAMPLE = ROOT / "examples" / "platform"


def kill(process):
    """End a process and all below it at once, as when its machine loses power."""
    root = psutil.Process(process.pid)
    family = [root, *root.children(recursive=True)]
    for stop in (signal.SIGSTOP, signal.SIGKILL):
        for member in family:
            with contextlib.suppress(psutil.NoSuchProcess):
                member.send_signal(stop)


class Contrail:
    """Two replicas behind nginx, on a PostgreSQL server of their own."""

    def __init__(self, folder, services):
        self.folder, self.services = folder, services
        self.postgres = services.enter_context(run_postgres())
        self.store_url = self.postgres.create_database()
        with Store(self.store_url) as store:
            self.tokens = {scope: Tokens(store).create_token(scope, scope)["token"] for scope in ("ingest", "admin")}
        self.replicas = [services.enter_context(run_server(self.store_url, folder, "--require-tokens")) for _ in "12"]
        self.url = self._balance()
        with mock.patch.dict(os.environ, CONTRAIL_TOKEN=self.tokens["admin"]):
            self.backend = services.enter_context(contextlib.closing(RemoteBackend(self.url)))

    def _balance(self):
        port = free_port()
        site = (ROOT / "deploy/nginx.conf").read_text().replace("listen 5000", f"listen 127.0.0.1:{port}")
        for number, replica in enumerate(self.replicas, start=1):
            site = site.replace(f"contrail-{number}:5000", replica.url.removeprefix("http://"))
        paths = "".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        main = f"daemon off; pid nginx.pid; error_log stderr; {f'user {getpass.getuser()};' if IS_ROOT else ''}"
        (self.folder / "nginx.conf").write_text(f"{main} events {{}} http {{ access_log off; {paths}\n{site} }}")
        command = [require_program("nginx", apt="nginx-light"), "-p", self.folder, "-c", "nginx.conf"]
        self.services.enter_context(running(command, self.folder / "nginx.log", port=port))
        return f"http://127.0.0.1:{port}"

    def is_healthy(self):
        return httpx.get(f"{self.url}/healthz", timeout=60).is_success

    @contextlib.contextmanager
    def database_down(self):
        """PostgreSQL stops without a checkpoint, and recovers from its log afterwards."""
        with psycopg.connect(self.store_url) as connection:
            data = Path(connection.execute("SHOW data_directory").fetchone()[0])
        server = psutil.Process(int((data / "postmaster.pid").read_text().split()[0]))
        user = server.username() if IS_ROOT else None
        server.send_signal(signal.SIGQUIT)
        wait_until(lambda: not (data / "postmaster.pid").exists(), "PostgreSQL to stop")
        yield
        command = shlex.split((data / "postmaster.opts").read_text())
        options = {"stop_signal": signal.SIGINT, "user": user, "cwd": data.parent}
        self.services.enter_context(running(command, self.folder / "postgres.log", **options))
        wait_until(self.postgres.is_ready, "PostgreSQL to recover")


class Platform:
    """Airflow on CeleryExecutor with two workers, beside Contrail. `postgres` and `minio` hold the data."""

    def __init__(self, folder, services, postgres, minio):
        self.folder, self.minio = folder, minio
        self._fill(postgres)
        self.contrail = Contrail(folder, services)
        broker = free_port()
        redis = [require_program("redis-server", apt="redis-server"), "--bind", "127.0.0.1", "--port", str(broker)]
        services.enter_context(running([*redis, "--save", ""], folder / "redis.log", port=broker, cwd=folder))
        settings = {
            **engines.environment(folder / "spark", engines.s3_defaults(minio)),
            **minio.environment,
            "AIRFLOW_CONN_SHOP": postgres.url("shop").replace("postgresql:", "postgres:"),
            "AIRFLOW_CONN_WAREHOUSE": postgres.url("warehouse").replace("postgresql:", "postgres:"),
            "AIRFLOW__CORE__EXECUTOR": "CeleryExecutor",
            "AIRFLOW__CORE__XCOM_BACKEND": "contrail.airflow.XComBackend",
            "AIRFLOW__COMMON_IO__XCOM_OBJECTSTORAGE_PATH": "s3://airflow/xcom",
            "AIRFLOW__COMMON_IO__XCOM_OBJECTSTORAGE_THRESHOLD": "0",
            "AIRFLOW__CELERY__BROKER_URL": f"redis://127.0.0.1:{broker}/0",
            "AIRFLOW__CELERY__SYNC_PARALLELISM": "1",
            "AIRFLOW__CELERY__OPERATION_TIMEOUT": "30",
            "AIRFLOW__SCHEDULER__TASK_INSTANCE_HEARTBEAT_TIMEOUT": "25",
            "AIRFLOW__SCHEDULER__TASK_INSTANCE_HEARTBEAT_TIMEOUT_DETECTION_INTERVAL": "2",
            "AIRFLOW__CONTRAIL__URL": self.contrail.url,
            "AIRFLOW__CONTRAIL__TOKEN": self.contrail.tokens["ingest"],
            "AIRFLOW__CONTRAIL__SPOOL": "s3://airflow/spool",
            "AIRFLOW__CONTRAIL__SPARK_LISTENER": "true",
        }
        project = shutil.copytree(EXAMPLE, folder / "scheduler" / "project")
        database, python = postgres.create_database(), engines.airflow_python()
        self.airflow = Airflow(folder / "scheduler", project / "dags", database, settings, python).prepare()
        self.workers = {name: services.enter_context(self._worker(name)) for name in ("worker-1", "worker-2")}
        services.enter_context(self.airflow.scheduling())

    def _fill(self, postgres):
        """Each run starts from the same data under the same names."""
        with psycopg.connect(postgres.url(), autocommit=True) as connection:
            for name in ("shop", "warehouse"):
                connection.execute(f"DROP DATABASE IF EXISTS {name}")
                connection.execute(f"CREATE DATABASE {name}")
        with psycopg.connect(postgres.url("shop")) as connection:
            connection.execute((EXAMPLE / "shop.sql").read_text())
        s3 = self.minio.client()
        for bucket in ("lake", "airflow"):
            with contextlib.suppress(s3.exceptions.BucketAlreadyOwnedByYou):
                s3.create_bucket(Bucket=bucket)
            for key in self.objects(bucket):
                s3.delete_object(Bucket=bucket, Key=key)

    def _worker(self, name):
        home = self.folder / name
        project = shutil.copytree(EXAMPLE, home / "project")
        (home / "tmp").mkdir()
        own = {
            "AIRFLOW_HOME": home,
            "HOME": home,
            "TMPDIR": home / "tmp",
            "AIRFLOW__CORE__DAGS_FOLDER": project / "dags",
        }
        command = [self.airflow.python, "-m", "airflow", "celery", "worker", "--celery-hostname", name]
        command += ["--concurrency", "1", "--skip-serve-logs", "--without-mingle", "--without-gossip"]
        return running(command, home / "worker.log", env=self.airflow.environment | own, cwd=home)

    def objects(self, bucket, prefix=""):
        listing = self.minio.client().list_objects_v2(Bucket=bucket, Prefix=prefix)
        return [item["Key"] for item in listing.get("Contents", [])]

    def state_of(self, task):
        return self.airflow.query("SELECT state FROM task_instance WHERE task_id = :task", task=task)[0][0]

    def worker_of(self, task):
        (log,) = self.folder.glob(f"worker-*/logs/*/*/task_id={task}/attempt=1.log")
        return self.workers[log.relative_to(self.folder).parts[0]]

    def logs(self):
        return "\n".join(path.read_text(errors="replace") for path in self.folder.rglob("*.log"))
