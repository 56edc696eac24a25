"""`contrail serve` beside Marquez: one PostgreSQL with fsync on, the same events and the same HTTP calls.

    python -m benchmarks server
    python -m benchmarks.bench_server 1000   # graphs among 200 and 1,000 jobs only

The two servers take turns throughout. Each job's first run is not counted: it builds the graph and warms the JVM.
Within a row, each graph is that of another job or dataset, and both servers must give the same nodes and edges.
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

from benchmarks.bench_store import WAREHOUSE, events, heading, row, take
from tests.support.events import event, run_id, when
from tests.support.fixtures.postgres import run_postgres
from tests.support.marquez import VERSION, run_marquez
from tests.support.server import run_server

JOBS = 200
SIZES = (1000, 2000, 5000)
GROWING_SECONDS = 170  # Marquez may not reach the last size in this time; each row says how many jobs there were
LATER_ROUNDS = 3
RUNS_PER_TURN = 200
LAYER = 25
SENDERS = 8
GRAPHS = 100
GRAPHS_PER_TURN = 20


@dataclass
class Server:
    url: str
    database: str
    failures: int = 0

    def connect(self):
        return contextlib.closing(http.client.HTTPConnection(urlsplit(self.url).netloc, timeout=300))

    def take(self, runs, senders=SENDERS):
        """Events per second, from senders that each post one event at a time and wait for the reply."""
        waiting = iter(runs)

        def send(_):
            with self.connect() as connection:
                for run in waiting:
                    for body in run:
                        self.post(connection, body)

        start = time.perf_counter()
        with ThreadPoolExecutor(senders) as pool:
            list(pool.map(send, range(senders)))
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

    def graphs(self, node_ids):
        """For each node, what lies within five jobs of it, and the milliseconds until the reply had been read."""
        replies = []
        with self.connect() as connection:
            connection.connect()
            for node_id in node_ids:
                path = f"/api/v1/lineage?{urlencode({'nodeId': node_id, 'depth': 5})}"
                start = time.perf_counter()
                connection.request("GET", path)
                replies.append((connection.getresponse().read(), (time.perf_counter() - start) * 1000))
        return [(edges_by_node(body), milliseconds) for body, milliseconds in replies]

    def size(self):
        """Bytes on disk with dead rows removed. It also gives the planner fresh statistics."""
        with psycopg.connect(self.database, autocommit=True) as connection:
            connection.execute("VACUUM FULL ANALYZE")
            return connection.execute("SELECT pg_database_size(current_database())").fetchone()[0]


def edges_by_node(body):
    return {node["id"]: {edge["destination"] for edge in node["outEdges"]} for node in json.loads(body)["graph"]}


def node_ids():
    """Each job of the pipeline and the table that it writes, in no order."""
    jobs = [f"job:airflow:dag_{job // 10}.task_{job}" for job in range(JOBS)]
    tables = [f"dataset:{WAREHOUSE}:shop.mart.table_{job + LAYER}" for job in range(JOBS)]
    return random.Random(0).sample(jobs + tables, 2 * JOBS)


def compare_ingest(servers, runs):
    sizes, rates = [server.size() for server in servers], []
    for start in range(0, len(runs), RUNS_PER_TURN):
        rates.append([server.take(runs[start : start + RUNS_PER_TURN]) for server in servers])
    ours, theirs = map(statistics.median, zip(*rates, strict=True))
    row(f"Events/s from {SENDERS} senders", f"{ours:,.0f}", f"{theirs:,.1f}", f"{ours / theirs:.1f}")
    ours, theirs = ((server.size() - size) / len(runs) for server, size in zip(servers, sizes, strict=True))
    row("Bytes per further run", f"{ours:,.0f}", f"{theirs:,.0f}", f"{theirs / ours:.1f}")


def compare_graphs(servers, jobs):
    """The same graphs each time, whatever else is stored. Others warm both servers first, and the JVM at length."""
    asked, others = node_ids()[:GRAPHS], node_ids()[GRAPHS:]
    for server in servers:
        server.size()
        server.graphs(others if jobs == JOBS else others[:GRAPHS_PER_TURN])
    timed = []
    for start in range(0, GRAPHS, GRAPHS_PER_TURN):
        turn = asked[start : start + GRAPHS_PER_TURN]
        replies = zip(turn, *(server.graphs(turn) for server in servers), strict=True)
        for node_id, (graph, ours), (their_graph, theirs) in replies:
            assert graph == their_graph, f"the two graphs around {node_id} differ"
            timed.append((len(graph), ours, theirs))
    size, ours, theirs = map(statistics.median, zip(*timed, strict=True))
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
        measured = jobs
        while jobs < size and time.monotonic() < deadline:
            for server in servers:
                server.take([other_job(number) for number in range(jobs, jobs + RUNS_PER_TURN)])
            jobs += RUNS_PER_TURN
        if jobs > measured:
            compare_graphs(servers, jobs)
    row("Posts that failed and were sent again", *(str(server.failures) for server in servers), "")


def main(*sizes):
    with tempfile.TemporaryDirectory(prefix="bench-server-") as folder, run_postgres(fsync=True) as postgres:
        our_database, their_database = postgres.create_database(), postgres.create_database()
        with run_server(our_database, Path(folder)) as contrail, run_marquez(their_database, Path(folder)) as marquez:
            compare([Server(contrail.url, our_database), Server(marquez, their_database)], sizes or SIZES)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
