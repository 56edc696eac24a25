"""Real server processes, which are killed, run out of disk and lose their database."""

import contextlib
import itertools
import json
import random
import resource
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import psycopg
import pytest

from contrail.store import Store
from contrail.store.database import tables as t
from tests.support.events import dataset, flows, load, rows, run, schema, task
from tests.support.programs import wait_until
from tests.support.server import run_server

ONE = "/api/v1/lineage"


def stored_jobs(url):
    with Store(url) as store:
        return {json.loads(event)["job"]["name"] for event in store.events()}


def test_an_acknowledged_event_survives_kill_9(store_url, tmp_path):
    acknowledged, numbers = set(), itertools.count()

    def send(url):
        with httpx.Client(base_url=url, verify=False) as client, contextlib.suppress(httpx.TransportError):
            for job in (f"job{number}" for number in numbers):
                client.post(ONE, json=run(job, 0, ["a"], ["b"])[1], timeout=60).raise_for_status()
                acknowledged.add(job)

    with run_server(store_url, tmp_path) as server, ThreadPoolExecutor(8) as pool:
        senders = [pool.submit(send, server.url) for _ in range(8)]
        try:
            wait_until(lambda: len(acknowledged) > 100, "events to be taken", timeout=60)
        finally:
            server.kill()
    assert [sender.exception() for sender in senders] == [None] * 8
    assert acknowledged <= stored_jobs(store_url)


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="a limit on the size of files stands in for a full disk")
def test_a_full_disk_gives_503_and_the_server_recovers(tmp_path):
    url = f"sqlite:///{tmp_path}/store.db"
    noise = {"custom": {"noise": random.Random(0).randbytes(2 << 20).hex()}}
    with run_server(url, tmp_path) as server, httpx.Client(base_url=server.url, timeout=60) as client:
        assert client.post(ONE, json=run("before", 0)[0]).status_code == 200
        resource.prlimit(server.pid, resource.RLIMIT_FSIZE, (1 << 20, resource.RLIM_INFINITY))
        assert client.post(ONE, json=run("during", 0, run_facets=noise)[0]).status_code == 503
        assert client.get("/api/v1/namespaces/etl/jobs").json()["totalCount"] == 1
        resource.prlimit(server.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        assert client.post(ONE, json=run("after", 0, run_facets=noise)[0]).status_code == 200
    assert stored_jobs(url) == {"before", "after"}


def test_a_lost_database_gives_503_and_the_server_recovers(postgres, postgres_url, tmp_path):
    name = postgres_url.rpartition("/")[2]

    def statuses(client, job):
        replies = [client.post(ONE, json=run(job, 0)[0]), *map(client.get, ("/healthz", "/api/v1/namespaces"))]
        assert not any(name in reply.text for reply in replies)
        return {reply.status_code for reply in replies}

    with (
        run_server(postgres_url, tmp_path) as server,
        httpx.Client(base_url=server.url, timeout=60) as client,
        psycopg.connect(postgres.url(), autocommit=True) as admin,
    ):
        assert statuses(client, "before") == {200}
        admin.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
        admin.execute("SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = %s", [name])
        assert statuses(client, "during") == {503}
        admin.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
        assert statuses(client, "after") == {200}
    assert stored_jobs(postgres_url) == {"before", "after"}
    assert postgres.password not in "".join(log.read_text() for log in tmp_path.glob("*.log"))


def a_month_of_events():
    """Jobs that share datasets, change their code and sources, fail, write partitions and bring symlinks."""
    for day, number in itertools.product(range(30), range(24)):
        source = dataset(f"t{(number + day // 10) % 24}", schema=schema("id", f"c{day // 7}"))
        link = {"symlinks": {"identifiers": [{"namespace": "hive://m:9083", "name": f"db.e{number}", "type": "TABLE"}]}}
        files = dataset(f"/e{number}/dt=2026-05-{day + 1:02}", "s3a://lake", **(link if day == 29 else {}))
        end = "FAIL" if (day + number) % 11 == 0 else "COMPLETE"
        outputs = [f"t{number + 5}", files]
        yield from task(f"dag{number % 3}", f"task{number}", day, [source], outputs, code=str(day // 10 + 1), end=end)


def test_64_senders_over_two_replicas_build_one_graph_though_one_is_killed(postgres, postgres_url, tmp_path):
    events = list(a_month_of_events())
    shuffled, midway, done = random.Random(0).sample(events, len(events)), threading.Event(), []

    def send(number):
        with httpx.Client(timeout=120, verify=False) as client:
            for event in shuffled[number::64]:
                try:
                    reply = client.post((doomed, survivor)[number % 2].url + ONE, json=event)
                except httpx.TransportError:
                    reply = client.post(survivor.url + ONE, json=event)
                done.append(reply.raise_for_status().url.port)
                if len(done) > len(events) // 2:
                    midway.set()

    with (
        run_server(postgres_url, tmp_path) as doomed,
        run_server(postgres_url, tmp_path) as survivor,
        ThreadPoolExecutor(64) as pool,
    ):
        senders = pool.map(send, range(64))
        assert midway.wait(120)
        doomed.kill()
        list(senders)
    assert 0 < done.count(httpx.URL(doomed.url).port) < len(events) // 2

    with Store(postgres_url) as shared, Store(postgres.create_database()) as single:
        load(single, *(events[start : start + 48] for start in range(0, len(events), 48)))
        assert flows(shared) == flows(single) != set()
        assert list(shared.events()) == list(single.events())
        for table in (t.datasets, t.columns, t.jobs, t.runs):
            assert rows(shared, table) == rows(single, table)
