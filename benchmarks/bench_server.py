"""`contrail serve` beside Marquez: one PostgreSQL with fsync on, the same events and the same HTTP calls.

    python -m benchmarks server
    python -m benchmarks.bench_server 3   # three timed runs of each job

Each job's first run is sent untimed, which builds the graph and warms the JVM. Then the two servers take turns.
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
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlencode, urlsplit

import psycopg

from benchmarks import bench_store
from tests.support.fixtures.postgres import run_postgres
from tests.support.marquez import VERSION, run_marquez
from tests.support.server import run_server

JOBS = 300
LAYER = 25
SENDERS = 8
GRAPHS = 20


@dataclass
class Server:
    url: str
    database: str
    rates: list = field(default_factory=list)
    graph_seconds: list = field(default_factory=list)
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
        """The ids of the nodes within five jobs of this one."""
        query = urlencode({"nodeId": f"job:airflow:dag_{job // 10}.task_{job}", "depth": 5})
        with self.connect() as connection:
            start = time.perf_counter()
            connection.request("GET", f"/api/v1/lineage?{query}")
            body = connection.getresponse().read()
            self.graph_seconds.append(time.perf_counter() - start)
        return {node["id"] for node in json.loads(body)["graph"]}

    def size(self):
        """Bytes on disk with dead rows removed. It also gives the planner fresh statistics."""
        with psycopg.connect(self.database, autocommit=True) as connection:
            connection.execute("VACUUM FULL ANALYZE")
            return connection.execute("SELECT pg_database_size(current_database())").fetchone()[0]


def compare(ours, theirs, rounds):
    stream, servers = bench_store.events(JOBS, LAYER), (ours, theirs)
    first, *later = ([bench_store.take(stream, 2) for _ in range(JOBS)] for _ in range(rounds + 1))
    for server in servers:
        server.take(first)
    before = [server.size() for server in servers]
    for runs in later:
        for server in servers:
            server.rates.append(server.take(runs))
    stored = [(server.size() - size) / (rounds * JOBS) for server, size in zip(servers, before, strict=True)]
    sizes = []
    for job in random.Random(0).sample(range(JOBS), 2 * GRAPHS):
        nodes, their_nodes = (server.graph(job) for server in servers)
        assert nodes == their_nodes, f"the two graphs around job {job} differ"
        sizes.append(len(nodes))

    rates = [statistics.median(server.rates) for server in servers]
    times = [statistics.median(server.graph_seconds[GRAPHS:]) * 1000 for server in servers]
    print(
        f"| {JOBS} jobs, {JOBS * (rounds + 1):,} runs | Contrail | Marquez {VERSION} | Times better |\n|---|---|---|---|"
    )
    print(f"| Events/s from {SENDERS} senders | {rates[0]:,.0f} | {rates[1]:,.1f} | {rates[0] / rates[1]:.1f} |")
    graph = f"Depth-5 graph of {statistics.median(sizes):.0f} nodes, ms"
    print(f"| {graph} | {times[0]:,.1f} | {times[1]:,.1f} | {times[1] / times[0]:.1f} |")
    print(f"| Bytes per run | {stored[0]:,.0f} | {stored[1]:,.0f} | {stored[1] / stored[0]:.1f} |")
    print(f"| Posts that failed and were sent again | {ours.failures} | {theirs.failures} | |")


def main(rounds=10):
    with tempfile.TemporaryDirectory(prefix="bench-server-") as folder, run_postgres(fsync=True) as postgres:
        our_database, their_database = postgres.create_database(), postgres.create_database()
        with run_server(our_database, Path(folder)) as contrail, run_marquez(their_database, Path(folder)) as marquez:
            compare(Server(contrail.url, our_database), Server(marquez, their_database), rounds)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
