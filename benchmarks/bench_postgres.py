"""Ingest on PostgreSQL with fsync on: beside a bare loop, by the size of a commit, and through 1, 2 and 4 servers.

CPU time includes that of the database's own processes, which is read from Linux's /proc.
"""

import contextlib
import itertools
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg

from benchmarks.bench_server import SENDERS, Server
from benchmarks.bench_store import BATCH, bare_rows, events, heading, row, take
from contrail.store import Store
from tests.support.fixtures.postgres import run_postgres
from tests.support.server import run_server

JOBS = (500, 5000)
LATER_BATCHES = 10
COMMIT_SIZES = (1, 10, 100, 1000)
REPLICAS = (1, 2, 4)
RUNS_PER_TURN = 400
TURNS = 3
_OTHERS = "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND pid != pg_backend_pid()"
_IS_LOCKED = "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND granted"


def cpu_seconds(watcher, action, *arguments):
    backends = [Path(f"/proc/{pid}/schedstat") for (pid,) in watcher.execute(_OTHERS)]

    def used():
        return time.process_time() + sum(int(path.read_text().split()[0]) for path in backends) / 1e9

    start = used()
    action(*arguments)
    return used() - start


def bare_loop(connection):
    connection.execute("CREATE TABLE bare (run text, at text, body bytea)")
    insert = "INSERT INTO bare SELECT * FROM unnest(%b::text[], %b::text[], %b::bytea[])"
    return lambda batch: connection.execute(insert, [list(column) for column in zip(*bare_rows(batch), strict=True)])


def compare_batches(url, jobs):
    stream = events(jobs)
    with Store(url) as store, _connect(url) as watcher, _connect(url) as connection:
        bare = bare_loop(connection)
        for phase, commits in (("first", 2 * jobs // BATCH), ("later", LATER_BATCHES)):
            ours = theirs = 0
            for batch in (take(stream, BATCH) for _ in range(commits)):
                ours += cpu_seconds(watcher, store.ingest, batch)
                theirs += cpu_seconds(watcher, bare, batch)
            total = commits * BATCH
            row(f"{jobs:,}", phase, f"{total / ours:,.0f}", f"{total / theirs:,.0f}", f"{theirs / ours:.2f}")


def compare_commits(url, stream):
    """Only `append` holds the lock that all writers share."""
    heading("Events in a commit", "CPU ms under the lock", "CPU ms before it", "Most events/s that the lock allows")
    with Store(url) as store, _connect(url) as watcher:
        store.ingest(take(stream, 2 * JOBS[0]))
        for size in COMMIT_SIZES:
            costs = []
            for _ in range(max(5, 100 // size)):
                checked = []
                before = cpu_seconds(watcher, checked.extend, map(store.check, take(stream, size)))
                costs.append((cpu_seconds(watcher, store.append, checked), before))
            locked, before = map(statistics.median, zip(*costs, strict=True))
            row(f"{size:,}", f"{1000 * locked:.1f}", f"{1000 * before:.1f}", f"{size / locked:,.0f}")


def _through(servers, runs, watcher):
    """Events per second, and for how much of that time some server held the lock."""
    samples = []
    start = time.perf_counter()
    with ThreadPoolExecutor(len(servers)) as pool:
        sending = [
            pool.submit(server.take, runs[number :: len(servers)], SENDERS // len(servers))
            for number, server in enumerate(servers)
        ]
        while not all(each.done() for each in sending):
            samples.append(watcher.execute(_IS_LOCKED).fetchone()[0])
            time.sleep(0.01)
    for each in sending:
        each.result()
    return 2 * len(runs) / (time.perf_counter() - start), statistics.mean(samples)


def compare_replicas(url, stream, folder):
    heading(f"Servers, for {SENDERS} senders of single events", "Events/s", "Times one server", "The lock is held")
    with contextlib.ExitStack() as stack:
        watcher = stack.enter_context(_connect(url))
        servers = []
        for number in range(max(REPLICAS)):
            (folder / str(number)).mkdir()
            servers.append(Server(stack.enter_context(run_server(url, folder / str(number))).url, url))
        taken = {count: [] for count in REPLICAS}
        for _, count in itertools.product(range(TURNS), REPLICAS):
            runs = [take(stream, 2) for _ in range(RUNS_PER_TURN)]
            taken[count].append(_through(servers[:count], runs, watcher))
    medians = {count: tuple(map(statistics.median, zip(*turns, strict=True))) for count, turns in taken.items()}
    for count, (rate, held) in medians.items():
        row(str(count), f"{rate:,.0f}", f"{rate / medians[1][0]:.2f}", f"{held:.0%}")


def _connect(url):
    return psycopg.connect(url, autocommit=True)


def main():
    with tempfile.TemporaryDirectory(prefix="bench-postgres-") as folder, run_postgres(fsync=True) as postgres:
        heading(f"Jobs, {BATCH} events a commit", "Runs", "Contrail, events per CPU second", "Bare loop", "Ratio")
        for jobs in JOBS:
            compare_batches(postgres.create_database(), jobs)
        url, stream = postgres.create_database(), events(JOBS[0])
        compare_commits(url, stream)
        compare_replicas(url, stream, Path(folder))
