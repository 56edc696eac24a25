"""Freeze what a release stores and answers, through its public commands and routes alone.

python -m tests.released.make VENV_OF_THE_RELEASE NEW_FOLDER
"""

import contextlib
import gzip
import json
import os
import re
import socket
import sqlite3
import subprocess
import sys
import tempfile
from datetime import datetime, timezone
from pathlib import Path
from urllib.parse import urlencode

import httpx

from tests.released import NOW, OWN_API, stories
from tests.support.fixtures.postgres import run_postgres
from tests.support.programs import free_port, require_program, running
from tests.support.server import v1

AIRFLOW_DAYS = ("2026-05-23", "2026-05-24")
_WITH_FIXED_CLOCK = (
    f"import runpy, time; time.time_ns = lambda: {int(datetime.fromisoformat(NOW).timestamp())} * 10**9;"
    "runpy.run_module('contrail', run_name='__main__')"
)


class Release:
    def __init__(self, venv, work):
        self.python = str(Path(venv, "bin", "python").absolute())
        self.work = work
        self.environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(work),
            "AIRFLOW_HOME": str(work),
            "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
        }

    def run(self, *arguments, check=True):
        command = [self.python, *arguments]
        return subprocess.run(command, env=self.environment, cwd=self.work, check=check, capture_output=True).stdout

    def contrail(self, *arguments):
        return self.run("-c", _WITH_FIXED_CLOCK, *arguments).decode()

    @contextlib.contextmanager
    def serving(self, url, *options):
        port = free_port()
        command = [self.python, "-c", _WITH_FIXED_CLOCK, "serve", "--store", url, "--port", str(port), *options]
        with (
            running(command, self.work / "server.log", port=port, env=self.environment, cwd=self.work),
            httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120) as client,
        ):
            yield client

    def take_files(self, day):
        """Empty the spool and `running/`, and return their files without this machine's names and date."""
        files = {}
        for path in sorted((self.work / "contrail").glob("*/*.json*")):
            text = path.read_text().replace(str(self.work), "/opt/airflow")
            text = text.replace(str(Path(self.python).parents[2]), "/opt/release")
            text = text.replace(f'"{socket.gethostname()}"', '"worker"')
            text = text.replace(datetime.now(timezone.utc).date().isoformat(), day)
            files[f"{path.parent.name}/{path.name}"] = text
            path.unlink()
        return files


def run_airflow(release):
    """The files of a DAG run that succeeds, and of one whose last task is killed."""
    (release.work / "takings").mkdir()
    (release.work / "dags").mkdir()
    (release.work / "dags" / "till.py").write_text(stories.DAG)
    release.run("-m", "airflow", "db", "migrate")
    release.run("-m", "airflow", "dags", "test", "till", AIRFLOW_DAYS[0])
    first = release.take_files(AIRFLOW_DAYS[0])

    (release.work / "contrail/spool/1779580800000000000-000000000000.v1.jsonl").write_text('{"job": "no event"}\n')
    release.contrail("hide")  # any reader drains the spool, and sets that line aside
    (release.work / "kill").touch()
    release.run("-m", "airflow", "dags", "test", "till", AIRFLOW_DAYS[1], check=False)
    return first, release.take_files(AIRFLOW_DAYS[1])


def send(client, events):
    reply = client.post("/api/v1/lineage/batch", json=events).json()
    assert reply["status"] == "success", reply


def fill(release, url, events, statements):
    with release.serving(url, "--retention-days", "7") as client:
        send(client, events)
        for method, path, body in statements:
            reply = client.request(method, path, json=body)
            assert reply.is_success, (path, body, reply.text)


def make_tokens(release, url):
    scopes = {"ingest": "ingest", "read": "read", "admin": "admin", "revoked": "admin"}
    tokens = {
        name: release.contrail("token", "create", name, "--scope", scope, "--store", url).strip()
        for name, scope in scopes.items()
    }
    release.contrail("token", "revoke", "revoked", "--store", url)
    return tokens


def requests(client):
    """The paths to ask: each question, and the main routes of Marquez's API."""

    def ask(question, **arguments):
        return f"{OWN_API}/ask/{question}?{urlencode(arguments, doseq=True)}"

    def root(name):
        return client.get(ask("lineage", name=name)).json()["root"]

    revenue = v1("namespaces", stories.DB, "datasets", "shop.mart.revenue")
    job = v1("namespaces", "etl", "jobs", "shop.revenue")
    run_id = client.get(job).json()["latestRun"]["id"]
    node = urlencode({"nodeId": f"dataset:{stories.DB}:shop.mart.revenue"})
    return [
        *(ask("lineage", name=name) for name in ("raw.orders", "raw.customers", "till.db/takings")),
        ask("lineage", name="mart.revenue", up="true", at="2026-05-20T12:00:00Z"),
        ask("impact", name="raw.orders"),
        ask("impact", name="raw.orders", column="amount"),
        ask("why", name="revenue/region=us"),
        ask("pii"),
        ask("pii", tag="FINANCE"),
        ask("pii", tag="MASSE"),
        ask("pii_report", format="csv"),
        ask("unused"),
        ask("tables", names=["raw.orders", "mart.revenue"]),
        ask("readers", name="raw.customers", column="email"),
        ask("search", text="customers"),
        ask("subject", id=root("mart.revenue")),
        ask("airflow_job", dag="shop", task="export"),
        ask("neighbourhood", id=root("mart.revenue")),
        *(ask("dataset", id=root(name)) for name in ("raw.orders", "raw.customers", "s3://lake/orders")),
        *(ask("job", id=root(name)) for name in ("shop.export", "Sales Overview", "till.export")),
        ask("identify", name="tmp.scratch"),
        *map(ask, ("coverage", "overview", "aliases", "hidden", "event_count")),
        *(v1("namespaces"), v1("sources"), v1("tags"), v1("search") + "?q=revenue"),
        *(v1("namespaces", stories.DB, "datasets"), v1("namespaces", "etl", "jobs")),
        *(revenue, f"{revenue}/versions", job, f"{job}/versions", f"{job}/runs"),
        *(v1("jobs", "runs", run_id), v1("jobs", "runs", run_id, "facets") + "?type=run"),
        v1("runlineage", "upstream") + f"?runId={run_id}",
        *(f"{v1('lineage')}?{node}", f"{v1('column-lineage')}?{node}", v1("events", "etl") + "?limit=3"),
    ]


def replies(client):
    return {path: client.get(path).raise_for_status().json() for path in requests(client)}


def dump(url):
    if url.startswith("sqlite"):
        path = Path(url.removeprefix("sqlite:///"))
        with contextlib.closing(sqlite3.connect(path)) as db:
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        return path.read_bytes()
    command = [require_program("pg_dump"), "--no-owner", "--no-privileges", "--rows-per-insert=1000", url]
    script = subprocess.run(command, check=True, capture_output=True).stdout
    return re.sub(rb"(?m)^\\(un)?restrict .*\n", b"", script)  # psql's own commands, which a driver cannot run


def main(venv, folder):
    def save(name, content):
        content = content if isinstance(content, bytes) else json.dumps(content, indent=1).encode()
        Path(folder, f"{name}.gz").write_bytes(gzip.compress(content, mtime=0))

    Path(folder).mkdir()
    with tempfile.TemporaryDirectory() as work, run_postgres() as postgres:
        release = Release(venv, Path(work))
        first_run, home = run_airflow(release)
        events = [*stories.shop_events(), *map(json.loads, first_run.values())]
        spooled = [json.loads(text) for name, text in home.items() if name.endswith(".jsonl")]
        later_events = stories.shop_day(stories.LAST_DAY + 1)
        ports_events = stories.ports_day(stories.LAST_DAY)
        answered, tokens = {}, {}
        for suffix, shop, ports in [
            ("db", f"sqlite:///{work}/shop.db", f"sqlite:///{work}/ports.db"),
            ("sql", postgres.create_database(), postgres.create_database()),
        ]:
            fill(release, ports, ports_events, stories.ports_statements())
            save(f"ports.{suffix}", dump(ports))
            fill(release, shop, events, stories.SHOP_STATEMENTS)
            tokens[suffix] = make_tokens(release, shop)
            save(f"shop.{suffix}", dump(shop))
            with release.serving(shop) as client:
                before = replies(client)
                send(client, [*later_events, *spooled])
                answered[suffix] = {"before": before, "after": replies(client)}
        assert answered["db"] == answered["sql"]
        save("replies.json", answered["db"])
        save("events.json", {"stored": events, "later": later_events})
        save("home.json", home)
        save("tokens.json", tokens)


if __name__ == "__main__":
    main(*sys.argv[1:])
