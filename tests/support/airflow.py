"""A real Airflow in a folder of its own."""

import contextlib
import json
import os
import secrets
import subprocess
import sys
import uuid
from pathlib import Path

import sqlalchemy

from tests.support.programs import free_port, running, wait_until


class Airflow:
    """`database` is a PostgreSQL URL, and `settings` are environment variables."""

    needs_api_server = True

    def __init__(self, home, dags, database, settings=None, python=sys.executable):
        self.home, self.python, self.port = Path(home), python, free_port()
        self.home.mkdir(parents=True, exist_ok=True)
        self.database = database.replace("postgresql:", "postgresql+psycopg2:")
        self.engine = sqlalchemy.create_engine(self.database, poolclass=sqlalchemy.NullPool)
        self.url = f"http://127.0.0.1:{self.port}"
        self.environment = {
            **os.environ,
            "PATH": f"{Path(python).parent}{os.pathsep}{os.environ['PATH']}",
            "AIRFLOW_HOME": str(home),
            "AIRFLOW__CORE__DAGS_FOLDER": str(dags),
            "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
            "AIRFLOW__CORE__EXECUTOR": "LocalExecutor",
            "AIRFLOW__CORE__PARALLELISM": "2",
            "AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION": "false",
            "AIRFLOW__CORE__EXECUTION_API_SERVER_URL": f"{self.url}/execution/",
            "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": self.database,
            "AIRFLOW__API__HOST": "127.0.0.1",
            "AIRFLOW__API__PORT": str(self.port),
            "AIRFLOW__API__BASE_URL": self.url,
            "AIRFLOW__API_AUTH__JWT_SECRET": secrets.token_hex(32),
            **(settings or {}),
        }

    def run(self, program, *arguments, check=True):
        """Run `airflow` or `contrail` with this Airflow's settings."""
        command = [self.python, "-m", program, *map(str, arguments)]
        result = subprocess.run(command, env=self.environment, capture_output=True, text=True, cwd=self.home)
        assert not check or result.returncode == 0, result.stdout[-4000:] + result.stderr[-4000:]
        return result

    def prepare(self):
        self.run("airflow", "db", "migrate")
        self.run("airflow", "dags", "reserialize")
        assert self.query("SELECT filename, stacktrace FROM import_error") == []
        return self

    def query(self, sql, **parameters):
        with self.engine.begin() as connection:
            result = connection.execute(sqlalchemy.text(sql), parameters)
            return [tuple(row) for row in result] if result.returns_rows else []

    def service(self, *arguments, port=None):
        command = [self.python, "-m", "airflow", *arguments]
        return running(command, self.home / f"{arguments[0]}.log", port=port, env=self.environment, cwd=self.home)

    @contextlib.contextmanager
    def scheduling(self, *, triggerer=False):
        with contextlib.ExitStack() as services:
            if self.needs_api_server:
                services.enter_context(self.service("api-server", port=self.port))
            services.enter_context(self.service("scheduler", "--skip-serve-logs"))
            if triggerer:
                services.enter_context(self.service("triggerer", "--skip-serve-logs"))
            yield self

    def trigger(self, dag_id, conf=None):
        run_id = f"test_{uuid.uuid4().hex[:8]}"
        self.run("airflow", "dags", "trigger", dag_id, "--run-id", run_id, "--conf", json.dumps(conf or {}))
        return run_id

    def has_heard_of_exit(self, task_id):
        """Whether the scheduler has learnt that a process of this task has ended."""
        lines = (self.home / "scheduler.log").read_text().splitlines()
        return any("TaskInstance Finished" in line and f"task_id={task_id}," in line for line in lines)

    def wait_for(self, dag_id, timeout=500):
        """Wait until the DAG has run and no run of it is active. Returns its tasks' states, the latest run winning."""

        def has_ended():
            states = {state for (state,) in self.query("SELECT state FROM dag_run WHERE dag_id = :dag", dag=dag_id)}
            return states and not states & {"queued", "running"}

        wait_until(has_ended, f"DAG {dag_id} to end (logs are in {self.home})", timeout)
        columns = {column["name"] for column in sqlalchemy.inspect(self.engine).get_columns("task_instance")}
        map_index = "map_index" if "map_index" in columns else "region_index"  # its name from Airflow 3.4 on
        tasks = f"SELECT task_id, {map_index}, state FROM task_instance WHERE dag_id = :dag ORDER BY updated_at"
        return {task if index < 0 else (task, index): state for task, index, state in self.query(tasks, dag=dag_id)}
