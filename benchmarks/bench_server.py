"""`contrail serve` beside Marquez: one PostgreSQL with fsync on, the same events and the same HTTP calls.

    python -m benchmarks server
    python -m benchmarks.bench_server 1000   # graphs among 200 and 1,000 jobs only

The two servers take turns throughout. Each job's first run is not counted: it builds the graph and warms the JVM.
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
from tests.support.events import event, run_id, when
from tests.support.fixtures.postgres import run_postgres
from tests.support.marquez import VERSION, run_marquez
from tests.support.server import run_server

JOBS = 200
SIZES = (2000, 10_000)
GROWING_SECONDS = 170  # Marquez may not reach the last size in this time; each row says how many jobs there were
LATER_ROUNDS = 4
RUNS_PER_TURN = 200
LAYER = 25
SENDERS = 8
WARMING_GRAPHS = 10
GRAPHS = 20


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
                    for body in run:
                        self.post(connection, body)

        start = time.perf_counter()
        with ThreadPoolExecutor(SENDERS) as pool:
            list(pool.map(send, range(SENDERS)))
        return sum(map(len, runs)) / (time.perf_counter() - start)

    def post(self, connection, body):
        for _ in range(5):
            connection.request("POST", "/api/v1/lineage", body, {"Content-Type": "application/json"})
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


def compare_ingest(servers, runs):
    sizes, rates = [server.size() for server in servers], []
    for start in range(0, len(runs), RUNS_PER_TURN):
        rates.append([server.take(runs[start : start + RUNS_PER_TURN]) for server in servers])
    ours, theirs = map(statistics.median, zip(*rates, strict=True))
    row(f"Events/s from {SENDERS} senders", f"{ours:,.0f}", f"{theirs:,.1f}", f"{ours / theirs:.1f}")
    ours, theirs = ((server.size() - size) / len(runs) for server, size in zip(servers, sizes, strict=True))
    row("Bytes per further run", f"{ours:,.0f}", f"{theirs:,.0f}", f"{theirs / ours:.1f}")


def compare_graphs(servers, jobs):
    """The same graphs each time, whatever else is stored. The first few only warm both servers."""
    for server in servers:
        server.size()
    timed = []
    for job in random.Random(0).sample(range(JOBS), WARMING_GRAPHS + GRAPHS):
        (nodes, ours), (their_nodes, theirs) = (server.graph(job) for server in servers)
        assert nodes == their_nodes, f"the two graphs around job {job} differ"
        timed.append((len(nodes), ours * 1000, theirs * 1000))
    size, ours, theirs = map(statistics.median, zip(*timed[WARMING_GRAPHS:], strict=True))
    what = f"Depth-5 graph of {size:.0f} nodes among {jobs:,} jobs, ms"
    row(what, f"{ours:,.1f}", f"{theirs:,.1f}", f"{theirs / ours:.1f}")


def other_job(number):
    """The one run of a job in another pipeline. It has no facets, so that Marquez takes thousands in good time."""
    tables = [f"other.table_{number + step}" for step in (0, 1, LAYER)]
    sent = event("COMPLETE", f"other_{number}", when(0), run_id(number), tables[:2], tables[2:])
    return [json.dumps(sent).encode()]


def compare(servers, sizes):
    stream = events(JOBS, layer=LAYER)
    first, later = ([take(stream, 2) for _ in range(rounds * JOBS)] for rounds in (1, LATER_ROUNDS))
    heading("", "Contrail", f"Marquez {VERSION}", "Times better")
    for server in servers:
        server.take(first)
    compare_ingest(servers, later)
    compare_graphs(servers, JOBS)
    jobs, deadline = JOBS, time.monotonic() + GROWING_SECONDS
    for size in sizes:
        while jobs < size and time.monotonic() < deadline:
            for server in servers:
                server.take([other_job(number) for number in range(jobs, jobs + RUNS_PER_TURN)])
            jobs += RUNS_PER_TURN
        compare_graphs(servers, jobs)
        if jobs < size:
            break
    row("Posts that failed and were sent again", *(str(server.failures) for server in servers), "")


def main(*sizes):
    with tempfile.TemporaryDirectory(prefix="bench-server-") as folder, run_postgres(fsync=True) as postgres:
        our_database, their_database = postgres.create_database(), postgres.create_database()
        with run_server(our_database, Path(folder)) as contrail, run_marquez(their_database, Path(folder)) as marquez:
            compare([Server(contrail.url, our_database), Server(marquez, their_database)], sizes or SIZES)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
