"""What is quick to see of an outage. `tests/platform` restarts and freezes a real store."""

import contextlib
import socket
import threading

import pytest

from contrail.storage import open_store, s3
from contrail.storage.errors import StoreUnavailable
from contrail.storage.paths import BasePath
from contrail.storage.retries import Limits
from tests.support.programs import free_port
from tests.support.relay import relay


@pytest.fixture(params=["obstore", "boto3"])
def store_at(request, bucket, monkeypatch):
    def store_at(port, limits):
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{port}")
        monkeypatch.setattr(s3, "can_run_here", lambda: request.param == "obstore")
        return open_store(BasePath.parse(f"s3://{bucket}/x"), limits=limits)

    return store_at


def test_write_waits_for_a_store_that_comes_back(minio, store_at):
    port = free_port()
    with contextlib.ExitStack() as stack:
        comeback = threading.Timer(1, lambda: stack.enter_context(relay(minio.endpoint, port=port)))
        comeback.start()
        store = store_at(port, Limits())
        store.write("a", b"content")
        assert store.read("a") == b"content"
        comeback.join()


@pytest.mark.parametrize("size", [1, 2**20])
def test_write_gives_up_on_a_store_that_accepts_and_never_answers(store_at, size):
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(StoreUnavailable, match="has not answered"):
        store_at(silent.getsockname()[1], Limits(silence=0.2, outage=0.4)).write("a", bytes(size))
