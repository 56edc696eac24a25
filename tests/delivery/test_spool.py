import json
import threading

import pytest

from contrail.delivery.spool import LocalFolder, Spool, SpoolFullError


@pytest.fixture
def spool(tmp_path):
    return Spool(LocalFolder(tmp_path / "spool"))


def numbers(events):
    return [json.loads(event)["n"] for event in events]


def test_events_leave_in_order_and_only_once_committed(spool):
    for n in range(3):
        spool.put({"n": n})
    with pytest.raises(ZeroDivisionError):
        spool.drain(lambda events: 1 / 0)
    assert spool.backlog().files == 3
    committed = []
    assert spool.drain(committed.extend) == 3
    assert (numbers(committed), spool.backlog()) == ([0, 1, 2], (0, 0, None))


def test_format_1_is_read_and_unfinished_files_are_not(spool, tmp_path):
    (tmp_path / "spool").mkdir()
    (tmp_path / "spool" / "1778544000000000000-0a0b0c0d0e0f.v1.jsonl").write_text('{"n": 1}\n{"n": 2}\n')
    (tmp_path / "spool" / "1778544000000000001-0a0b0c0d0e0f.v1.jsonl.7.tmp").write_text('{"n": ')
    assert spool.backlog().oldest == 1778544000
    committed = []
    spool.drain(committed.extend)
    assert numbers(committed) == [1, 2]


def test_concurrent_readers_take_each_event_once(spool):
    for n in range(200):
        spool.put({"n": n})
    committed = []
    readers = [threading.Thread(target=spool.drain, args=[committed.extend]) for _ in range(4)]
    [reader.start() for reader in readers]
    [reader.join() for reader in readers]
    assert numbers(committed) == list(range(200))


def test_reaching_the_cap_is_reported_to_the_writer_and_the_reader(tmp_path, caplog):
    spool = Spool(LocalFolder(tmp_path), max_bytes=100)
    with pytest.raises(SpoolFullError, match="spool_max_megabytes"):
        for n in range(100):
            spool.put({"n": n})
    assert spool.overflowed() and spool.backlog().size <= 100
    spool.drain(list)
    assert "events were lost" in caplog.text and not spool.overflowed()
