"""Each gap says which systems it could have reached."""

import os
import socket
import sqlite3
import subprocess

import pytest

from contrail.capture import recorder, reports
from contrail.capture.ledger.coverage import MAX_GAPS
from contrail.model.gaps import Gap
from contrail.shell.reader import read_command
from contrail.shell.scripts import ScriptsOnDisk
from tests.support.recording import record


def scopes(seen):
    return {(gap.kind, gap.subject): " ".join(gap.systems) for gap in seen.observation.gaps}


@pytest.fixture
def port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield server.getsockname()[1]


@pytest.fixture
def any_name_is_local(monkeypatch):
    resolve = socket._socket.getaddrinfo
    monkeypatch.setattr(socket._socket, "getaddrinfo", lambda host, *rest: resolve("127.0.0.1", *rest))
    monkeypatch.setattr("contrail.capture.probes.network.destinations._names", {})


@pytest.mark.parametrize("given_by", ["code", "environment", "connection", "data"])
def test_a_host_is_told_by_its_name_unless_it_may_be_data(port, any_name_is_local, monkeypatch, given_by):
    host = "orders.example" if given_by == "code" else f"x{os.urandom(6).hex()}.example"
    if given_by == "environment":
        monkeypatch.setenv("API", f"https://{host}/v1")
    with record() as seen:
        if given_by == "connection":
            recorder.current.add(reports.Names([host]))
        socket.create_connection((host, port)).close()
    told = "*" if given_by == "data" else host
    assert scopes(seen) == {("connection", None): f"//{told}:{port}"}


def test_a_proxy_leads_anywhere(port, any_name_is_local, monkeypatch):
    monkeypatch.setenv("http_proxy", f"http://localhost:{port}")
    with record() as seen:
        socket.create_connection(("localhost", port)).close()
    assert scopes(seen) == {("connection", None): f"//localhost:{port} *"}


def test_datagrams_and_socket_files_count(port, any_name_is_local, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with socket.socket(socket.AF_UNIX) as server, socket.socket(socket.AF_UNIX) as client:
        server.bind(".s.PGSQL.5432")
        server.listen()
        with record() as seen, socket.socket(type=socket.SOCK_DGRAM) as datagrams:
            datagrams.sendto(b"row", ("127.0.0.1", port))
            client.connect(".s.PGSQL.5432")
    assert scopes(seen) == {("connection", None): f"//127.0.0.1:{port} postgres://"}


@pytest.mark.parametrize(
    ("command", "scope"),
    [
        ("cp a b", "file"),
        ("./cp a b", "* file"),
        ("tar czf a.tgz b", "file"),
        ("tar xf a.tgz --to-command=load", "* file"),
        ("echo 1 > $F", "file"),
        ("echo 1 > /dev/tcp/$HOST/80", "* file"),
        ('curl -H "Token: $T" https://me:secret@api.example/a?b', "file //api.example:443"),
        ("curl -fsSL https://api.example/a", "* file //api.example:443"),
        ("curl https://$HOST/a", "file *"),
        ("psql -c 'SELECT 1'", "file postgres:// redshift://"),
        ("psql -h db", "file //db:*"),
        ("psql postgresql://db/shop", "file //db:5432"),
        ("mysqldump --host=db -P 3307", "file //db:3307"),
        ("aws s3 cp s3://lake/a .", "file s3://lake"),
        ("aws s3 cp s3://lake/a $TARGET", "file s3:// s3://lake"),
        ("loader -h db --to gs://lake/a", "* file gs://lake //db:*"),
    ],
)
def test_the_scope_of_a_command(command, scope, tmp_path):
    (gap,) = read_command(["sh", "-c", command], str(tmp_path), ScriptsOnDisk(), is_watched=False).gaps
    assert " ".join(gap.systems) == scope


def test_an_open_gap_names_what_the_task_is_known_to_reach(tmp_path):
    unspelled = f"x{os.urandom(6).hex()}"
    with record() as seen:
        sqlite3.connect(tmp_path / "a.db").executescript("CREATE TABLE a(x)")
        recorder.current.add(reports.Reachable(["//db:5432"]))
        subprocess.run(["sh", "-c", f"gzip -V; ./loader s3://lake/a gs://{unspelled}/a"], cwd=tmp_path)
    assert scopes(seen) == {
        ("program", "gzip"): "file",
        ("program", "loader"): f"* file s3://lake gs:// //db:5432 sqlite://{tmp_path}/a.db",
    }


def test_gaps_past_the_limit_keep_their_scope():
    with record() as seen:
        for number in range(MAX_GAPS + 5):
            recorder.gap(f"reason {number}", "statement", systems=[f"s3://b{number}"])
    assert len(seen.observation.gaps) == MAX_GAPS
    assert seen.observation.gaps[-1].names(f"s3://b{MAX_GAPS + 4}")


@pytest.mark.parametrize(
    ("entry", "namespace", "is_named"),
    [
        ("//db:*", "postgres://db:5433", True),
        ("//db:*", "postgres://other:5432", False),
        ("//*:*", "file", False),
        ("//127.0.0.1:5432", "postgres://localhost:5432", True),
        ("//acme.snowflakecomputing.com:443", "snowflake://acme", True),
    ],
)
def test_an_address_names_what_listens_there(entry, namespace, is_named):
    assert Gap("", systems=(entry,)).names(namespace) == is_named
