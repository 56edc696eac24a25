"""A connection counts whenever it was opened, and whichever library lies beyond the user's code."""

import asyncio
import importlib.util
import logging
import logging.handlers
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pandas
import pytest

from tests.support.recording import record


class Answering(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *args):
        pass


@pytest.fixture(scope="module")
def address():
    with record():  # so that the probes hear this server accept
        pass
    with ThreadingHTTPServer(("127.0.0.1", 0), Answering) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server.server_address
        server.shutdown()


def fetch(connection):
    connection.sendall(b"GET / HTTP/1.1\r\n\r\n")
    connection.recv(1000)


def ports(seen):
    return {entry.rpartition(":")[2] for gap in seen.observation.gaps for entry in gap.systems}


def test_a_connection_that_is_kept_alive_counts_in_each_task_that_uses_it(address):
    connection = socket.create_connection(address)
    fetch(connection)
    for is_used in (True, False, True):
        with record() as seen:
            if is_used:
                fetch(connection)
        assert ports(seen) == ({str(address[1])} if is_used else set())
    connection.close()


def test_a_datagram_socket_counts_once_it_carries_data(address):
    with socket.socket(type=socket.SOCK_DGRAM) as sender:
        with record() as connected:
            sender.connect(address)
        with record() as sent:
            sender.send(b"row")
    assert (ports(connected), ports(sent)) == (set(), {str(address[1])})


def test_a_server_of_the_tasks_own_counts_and_a_socket_pair_does_not():
    with record() as paired:
        asyncio.run(asyncio.to_thread(int))
    with socket.socket() as client, record() as served, socket.create_server(("127.0.0.1", 0)) as server:
        client.connect(server.getsockname())
        server.accept()[0].close()
    assert paired.observation.gaps == []
    assert [gap.is_open for gap in served.observation.gaps] == [True]


def test_a_log_is_no_data_but_what_the_users_code_does_under_a_library_is(address, tmp_path):
    class Fetching:
        def __str__(self):
            socket.create_connection(address).close()
            return ""

    (tmp_path / "a.csv").write_text("id\n1\n")
    handler = logging.handlers.DatagramHandler(*address)
    with record() as logged:
        handler.handle(logging.makeLogRecord({"msg": "text"}))
    with record() as formatted:
        logging.makeLogRecord({"msg": Fetching()}).getMessage()
    with record() as converted:
        pandas.read_csv(tmp_path / "a.csv", converters={"id": lambda _: str(Fetching())})
    handler.close()
    assert (ports(logged), ports(formatted), ports(converted)) == (set(), {str(address[1])}, {str(address[1])})


def test_a_users_own_log_handler_and_secrets_backend_carry_no_data(address):
    def connect():
        socket.create_connection(address).close()

    class Shipping(logging.Handler):
        def emit(self, record):
            connect()

    class Vault:
        def get_variable(self):
            connect()

    airflows = {"__name__": "airflow.models.variable", "__file__": "variable.py", "backend": Vault()}
    with record() as served:
        Shipping().handle(logging.makeLogRecord({"msg": "text"}))
        exec("backend.get_variable()", airflows)
    with record() as called_by_the_task:
        Vault().get_variable()
    assert (ports(served), ports(called_by_the_task)) == (set(), {str(address[1])})


@pytest.mark.parametrize("name", ["utils.secrets", "statsd", "dbt", "pip", "platform_io", "logging_utils", "botocore"])
def test_the_name_of_a_users_module_hides_nothing(name, address, tmp_path):
    source = "import socket\ndef work(to, path): socket.create_connection(to).close(); open(path, 'w').close()"
    (tmp_path / "own.py").write_text(source)
    spec = importlib.util.spec_from_file_location(name, tmp_path / "own.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    with record(tmp_path) as seen:
        module.work(address, tmp_path / "out.csv")
    assert (list(seen.outputs), ports(seen)) == (["out.csv"], {str(address[1])})
