"""`contrail scan database` beside DataHub's scanner on one PostgreSQL, and how its time grows with the tables.

SCAN_TABLES sets another size.
"""

import json
import os
import resource
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import psycopg

from tests.support.environments import python_with
from tests.support.fixtures.postgres import Postgres, run_postgres

TABLES = int(os.environ.get("SCAN_TABLES", "10000"))
TABLES_PER_VIEW = 5
TABLES_PER_SCHEMA = 500

TABLE = """
CREATE TABLE s{schema}.t{n} (
    id bigint PRIMARY KEY, parent_id bigint, name text, email varchar(120), amount numeric(12, 2), quantity int,
    is_active boolean, created_at timestamptz, day date, c{n} jsonb);
COMMENT ON TABLE s{schema}.t{n} IS 'Table {n}';
COMMENT ON COLUMN s{schema}.t{n}.email IS 'Where receipts of kind {n} go';
"""
VIEW = """
CREATE VIEW s{schema}.v{n} AS
SELECT a.id, upper(a.name) AS name, b.email, sum(a.amount * b.quantity) AS total, max(b.created_at) AS last_at
FROM s{schema}.t{n} a JOIN s{schema}.t{before} b ON b.parent_id = a.id WHERE a.is_active GROUP BY 1, 2, 3;
"""


class Time(NamedTuple):
    seconds: float
    cpu_seconds: float
    """Of the scanner, without the database server's."""


def database_with(server: Postgres, tables: int) -> str:
    url = server.create_database()
    with psycopg.connect(url, autocommit=True) as connection:
        for n in range(tables):
            names = {"schema": n // TABLES_PER_SCHEMA, "n": n, "before": n - 1}
            if n % TABLES_PER_SCHEMA == 0:
                connection.execute("CREATE SCHEMA s{schema}".format(**names))
            connection.execute(TABLE.format(**names))
            if n % TABLES_PER_VIEW == 1:
                connection.execute(VIEW.format(**names))
        connection.execute("ANALYZE pg_class, pg_attribute, pg_description, pg_depend, pg_constraint, pg_index")
    return url


def timed(command: list[object]) -> Time:
    def cpu_seconds() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    environment = os.environ | {"DATAHUB_TELEMETRY_ENABLED": "false"}
    began, spent = time.perf_counter(), cpu_seconds()
    result = subprocess.run(list(map(str, command)), env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-3000:] + result.stderr[-3000:]
    return Time(time.perf_counter() - began, cpu_seconds() - spent)


def with_contrail(url: str, store: Path) -> tuple[Time, int, int]:
    """The time, and how many datasets and views with column lineage it has stored."""
    spent = timed([sys.executable, "-m", "contrail", "scan", "database", url, "--store", f"sqlite:///{store}"])
    counts = """SELECT (SELECT count(*) FROM contrail_datasets WHERE schema_id IS NOT NULL),
                       (SELECT count(*) FROM contrail_links WHERE mapping_id IS NOT NULL)"""
    with closing(sqlite3.connect(store)) as connection:
        return spent, *connection.execute(counts).fetchone()


def with_datahub(python: str, server: Postgres, url: str, folder: Path) -> tuple[Time, int, int]:
    """With its defaults, which give tables, columns, comments and the column lineage of views."""
    source = {"host_port": f"127.0.0.1:{server.port}", "database": url.rpartition("/")[2]}
    source |= {"username": server.user, "password": server.password}
    output = folder / "datahub.json"
    recipe = {
        "source": {"type": "postgres", "config": source},
        "sink": {"type": "file", "config": {"filename": str(output)}},
    }
    (folder / "recipe.yaml").write_text(json.dumps(recipe))
    spent = timed([Path(python).with_name("datahub"), "ingest", "run", "-c", folder / "recipe.yaml", "--no-progress"])
    text = output.read_text()
    return spent, text.count('"platformSchema"'), text.count('"fineGrainedLineages"')


def main() -> None:
    peer = python_with("datahub-postgres", ["acryl-datahub[postgres]~=1.7.0"])
    with run_postgres() as server, tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        tiny, small, full = (database_with(server, tables) for tables in (10, TABLES // 10, TABLES))
        with_datahub(peer, server, tiny, folder)  # so that neither side is timed while it compiles its modules
        with_contrail(tiny, folder / "warm.db")
        results = {
            "DataHub 1.7, to a file": with_datahub(peer, server, full, folder),
            "Contrail, into an empty SQLite store": with_contrail(full, folder / "full.db"),
            "Contrail, again into that store": with_contrail(full, folder / "full.db"),
        }
        sizes = {10: with_contrail(tiny, folder / "tiny.db"), TABLES // 10: with_contrail(small, folder / "small.db")}

    title = f"{TABLES:,} tables and {TABLES // TABLES_PER_VIEW:,} views"
    print(f"| {title} | Datasets | Views with column lineage | Seconds | CPU seconds | Ratio | Ratio of CPU time |")
    print("|---|---|---|---|---|---|---|")
    peer_time = next(iter(results.values()))[0]
    for side, (spent, datasets, views) in results.items():
        ratios = f"{peer_time.seconds / spent.seconds:.1f} | {peer_time.cpu_seconds / spent.cpu_seconds:.1f}"
        print(f"| {side} | {datasets:,} | {views:,} | {spent.seconds:.1f} | {spent.cpu_seconds:.1f} | {ratios} |")

    sizes[TABLES] = results["Contrail, into an empty SQLite store"]
    start_up = sizes[10][0].cpu_seconds
    print("\n| Tables | Contrail's CPU seconds | Beyond those for 10 tables |\n|---|---|---|")
    for tables, (spent, *_) in sizes.items():
        print(f"| {tables:,} | {spent.cpu_seconds:.1f} | {spent.cpu_seconds - start_up:.1f} |")
