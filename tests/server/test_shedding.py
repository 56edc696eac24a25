import threading
from concurrent.futures import ThreadPoolExecutor

from contrail import answers
from contrail.server import app, shedding
from tests.support.events import run
from tests.support.programs import wait_until


def test_a_flood_of_slow_reads_gets_503_and_holds_up_neither_events_nor_health(client, monkeypatch):
    entered, freed = [], threading.Event()
    monkeypatch.setattr(answers, "ask", lambda *_: entered.append(1) or {"freed": freed.wait(60)})
    monkeypatch.setattr(shedding, "MAX_READS", app._READERS)
    with ThreadPoolExecutor(app._READERS) as pool:
        slow = [pool.submit(client.get, "/api/contrail/v1/ask/event_count") for _ in range(app._READERS)]
        try:
            wait_until(lambda: len(entered) == len(slow), "the reads to begin", timeout=30)
            assert client.get("/api/v1/namespaces").status_code == 503
            assert client.post("/api/v1/lineage/batch", json=run("load", 0) * 200).status_code == 200
            assert client.get("/healthz").status_code == 200
        finally:
            freed.set()
    assert [each.result().json() for each in slow] == [{"freed": True}] * len(slow)
    assert client.get("/api/v1/namespaces").status_code == 200
