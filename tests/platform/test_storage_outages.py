"""Each client against a MinIO that is restarted, frozen or far away. The limits are short, to keep this quick."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import fsspec
import pytest

from contrail.storage import open_store, repeat_if_broken, s3
from contrail.storage.errors import StoreUnavailable
from contrail.storage.filesystem import FilesystemStore
from contrail.storage.paths import BasePath
from contrail.storage.retries import Limits
from tests.support.fixtures.azurite import Azurite
from tests.support.fixtures.minio import Minio, minio_process
from tests.support.programs import free_port
from tests.support.relay import relay

MEGABYTE = 2**20
CONTENT = os.urandom(MEGABYTE) * 20
SIZES = {"small": 100, "medium": MEGABYTE, "large": len(CONTENT)}


@pytest.fixture
def server(tmp_path):
    server = Minio(f"http://127.0.0.1:{free_port()}")
    with contextlib.ExitStack() as stack:

        def start():
            server.process = stack.enter_context(minio_process(server, tmp_path))

        server.start, server.stop = start, stack.close
        start()
        server.bucket = server.create_bucket()
        yield server
        server.process.send_signal(signal.SIGCONT)


@pytest.fixture(params=["obstore", "boto3", "fsspec"])
def connect(request, server, monkeypatch):
    def connect(limits, endpoint=server.endpoint):
        for name, value in Minio(endpoint).environment.items():
            monkeypatch.setenv(name, value)
        base = BasePath.parse(f"s3://{server.bucket}/x")
        if request.param == "fsspec":
            return FilesystemStore(base, limits, fsspec.filesystem("s3", skip_instance_cache=True))
        monkeypatch.setattr(s3, "can_run_here", lambda: request.param == "obstore")
        return open_store(base, limits=limits)

    return connect


def write(store, name, size, midway=lambda: None):
    pending = [midway]

    def upload():
        with store.create(name) as append:
            for start in range(0, size, MEGABYTE):
                append(CONTENT[start : min(size, start + MEGABYTE)])
                if start == 17 * MEGABYTE and pending:
                    pending.pop()()

    repeat_if_broken(upload)


def read(store, name, size):
    content = bytearray(size)
    with store.open(name, size) as source:
        position = 0
        while position < size:
            position += source.readinto(memoryview(content)[position:])
    assert content == CONTENT[:size]


def every_request(store):
    for name, size in SIZES.items():
        write(store, name, size)
    store.write("unwanted", b"")
    return [
        *(lambda name=name, size=size: write(store, f"new-{name}", size) for name, size in SIZES.items()),
        *(lambda name=name, size=size: read(store, name, size) for name, size in SIZES.items()),
        lambda: store.delete("unwanted"),
        lambda: list(store.entries()),
    ]


@pytest.mark.parametrize("outage", ["restart", "freeze"])
def test_every_request_outlasts_a_short_outage(server, connect, outage):
    store = connect(Limits(silence=2, outage=60))
    requests = every_request(store)
    server.stop() if outage == "restart" else server.process.send_signal(signal.SIGSTOP)
    with ThreadPoolExecutor(len(requests)) as pool:
        under_way = [pool.submit(request) for request in requests]
        time.sleep(5)
        server.start() if outage == "restart" else server.process.send_signal(signal.SIGCONT)
        for each in under_way:
            each.result()
    for name, size in SIZES.items():
        read(store, f"new-{name}", size)
    assert "unwanted" not in [entry.name for entry in store.entries()]


def test_upload_goes_on_after_a_crash_in_its_middle(server, connect):
    store = connect(Limits(silence=2, outage=60))
    with ThreadPoolExecutor(1) as pool:

        def crash():
            server.process.kill()
            server.stop()
            pool.submit(lambda: (time.sleep(4), server.start()))

        write(store, "large", len(CONTENT), crash)
    read(store, "large", len(CONTENT))


@pytest.mark.parametrize("outage", ["stop", "freeze"])
def test_every_request_gives_up_on_a_store_that_stays_away(server, connect, outage):
    store = connect(Limits(silence=1, outage=3))
    requests = [*every_request(store), lambda: store.read_many(["small"] * 1000)]
    server.stop() if outage == "stop" else server.process.send_signal(signal.SIGSTOP)
    pool = ThreadPoolExecutor(len(requests))
    for each in [pool.submit(request) for request in requests]:
        with pytest.raises(StoreUnavailable, match=rf"Cannot \w+ s3://{server.bucket}/x/.*has not answered for"):
            each.result(timeout=40)


@pytest.mark.parametrize("size", [7 * MEGABYTE, 9 * MEGABYTE], ids=["one request", "in parts"])
def test_slow_transfer_is_not_cut_off(server, connect, size):
    with relay(server.endpoint, bytes_per_second=1.5 * MEGABYTE) as link:
        store = connect(Limits(silence=3.5, outage=3.5), link.url)
        write(store, "slow", size)
        read(store, "slow", size)


def test_process_ends_after_an_upload_to_azure_stood_still():
    script = """
import fsspec
from contrail.storage import BasePath, Limits
from contrail.storage.filesystem import FilesystemStore
FilesystemStore(BasePath.parse("abfs://box/x"), Limits(2, 2), fsspec.filesystem("abfs")).write("a", bytes(30_000_000))
"""
    with socket.create_server(("127.0.0.1", 0)) as silent:
        environment = os.environ | Azurite(silent.getsockname()[1]).environment
        ended = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, timeout=90)
    assert b"StoreUnavailable: Cannot write abfs://box/x/a" in ended.stderr
