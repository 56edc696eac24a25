"""`contrail serve` beside Marquez: one PostgreSQL with fsync on, the same events and the same HTTP calls.

    python -m benchmarks server
    python -m benchmarks.bench_server 600   # with fewer jobs

The two servers take turns throughout. The first 300 runs are not timed, since they warm the JVM.
"""

import contextlib
import http.client
import json
import random
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlencode, urlsplit

import psycopg

from benchmarks.bench_store import events, heading, row, take
from tests.support.fixtures.postgres import run_postgres
from tests.support.marquez import VERSION, run_marquez
from tests.support.server import run_server

JOBS = 3000
FEW_JOBS = 300
LATER_RUNS = 1200
RUNS_PER_TURN = 300
LAYER = 25
SENDERS = 8
GRAPHS = 30


@dataclass
class Server:
    url: str
    database: str
    failures: int = 0

    def connect(self):
        return contextlib.closing(http.client.HTTPConnection(urlsplit(self.url).netloc, timeout=300))

    def take(self, runs):
        """Events per second, from senders that each post one event at a time and wait for the reply."""
        waiting = iter(runs)

        def send(_):
            with self.connect() as connection:
                for run in waiting:
                    for event in run:
                        self.post(connection, event)

        start = time.perf_counter()
        with ThreadPoolExecutor(SENDERS) as pool:
            list(pool.map(send, range(SENDERS)))
        return 2 * len(runs) / (time.perf_counter() - start)

    def post(self, connection, event):
        for _ in range(5):
            connection.request("POST", "/api/v1/lineage", event, {"Content-Type": "application/json"})
            reply = connection.getresponse()
            reason = reply.read()
            if reply.status < 300:
                return
            self.failures += 1
        raise RuntimeError(f"{self.url} refused an event: {reason}")

    def graph(self, job):
        """The ids of the nodes within five jobs of this one, and the time that the reply took."""
        query = urlencode({"nodeId": f"job:airflow:dag_{job // 10}.task_{job}", "depth": 5})
        with self.connect() as connection:
            start = time.perf_counter()
            connection.request("GET", f"/api/v1/lineage?{query}")
            body = connection.getresponse().read()
            seconds = time.perf_counter() - start
        return {node["id"] for node in json.loads(body)["graph"]}, seconds

    def size(self):
        """Bytes on disk with dead rows removed. It also gives the planner fresh statistics."""
        with psycopg.connect(self.database, autocommit=True) as connection:
            connection.execute("VACUUM FULL ANALYZE")
            return connection.execute("SELECT pg_database_size(current_database())").fetchone()[0]


def compare_ingest(servers, runs, what):
    sizes, rates = [server.size() for server in servers], []
    for start in range(0, len(runs), RUNS_PER_TURN):
        rates.append([server.take(runs[start : start + RUNS_PER_TURN]) for server in servers])
    ours, theirs = map(statistics.median, zip(*rates, strict=True))
    row(f"Events/s from {SENDERS} senders, {what}", f"{ours:,.0f}", f"{theirs:,.1f}", f"{ours / theirs:.1f}")
    ours, theirs = ((server.size() - size) / len(runs) for server, size in zip(servers, sizes, strict=True))
    row(f"Bytes per run, {what}", f"{ours:,.0f}", f"{theirs:,.0f}", f"{theirs / ours:.1f}")


def compare_graphs(servers, jobs):
    """No graph is asked for twice, and the first half only warms both servers."""
    for server in servers:
        server.size()
    timed = []
    for job in random.Random(0).sample(range(jobs), 2 * GRAPHS):
        (nodes, ours), (their_nodes, theirs) = (server.graph(job) for server in servers)
        assert nodes == their_nodes, f"the two graphs around job {job} differ"
        timed.append((len(nodes), ours * 1000, theirs * 1000))
    size, ours, theirs = map(statistics.median, zip(*timed[GRAPHS:], strict=True))
    row(
        f"Depth-5 graph of {size:.0f} nodes among {jobs:,} jobs, ms",
        f"{ours:,.1f}",
        f"{theirs:,.1f}",
        f"{theirs / ours:.1f}",
    )


def compare(servers, jobs):
    stream = events(jobs, layer=LAYER)
    first, later = ([take(stream, 2) for _ in range(count)] for count in (jobs, LATER_RUNS))
    heading("", "Contrail", f"Marquez {VERSION}", "Times better")
    for server in servers:
        server.take(first[:FEW_JOBS])
    compare_graphs(servers, FEW_JOBS)
    compare_ingest(servers, first[FEW_JOBS:], "a job's first run")
    compare_ingest(servers, later, "later runs")
    compare_graphs(servers, jobs)
    row("Posts that failed and were sent again", *(str(server.failures) for server in servers), "")


def main(jobs=JOBS):
    with tempfile.TemporaryDirectory(prefix="bench-server-") as folder, run_postgres(fsync=True) as postgres:
        our_database, their_database = postgres.create_database(), postgres.create_database()
        with run_server(our_database, Path(folder)) as contrail, run_marquez(their_database, Path(folder)) as marquez:
            compare([Server(contrail.url, our_database), Server(marquez, their_database)], jobs)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
