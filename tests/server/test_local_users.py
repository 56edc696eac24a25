"""A server without tokens answers the users who could open its store. Acting as other users needs root."""

import contextlib
import http.client
import itertools
import json
import os
import pwd
import re
import socket
import struct
import sys
import tempfile
from pathlib import Path

import httpx
import pytest

from contrail.delivery.spool import LocalFolder
from contrail.server.auth import peers
from contrail.server.auth.file_access import could_open
from contrail.server.auth.tokens import Tokens
from contrail.store import Store
from tests.server.test_access import API, EVENT, OPEN, scope_needed
from tests.support.programs import IS_ROOT, free_port, running, wait_until
from tests.support.server import contrail_command, run_server

linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells who connects")
root = pytest.mark.skipif(not IS_ROOT or sys.platform != "linux", reason="only root can act as another user")
NOBODY = pwd.getpwnam("nobody")
NAMESPACES, REBUILD = ("GET", "/api/v1/namespaces"), ("POST", f"{API}/change/rebuild")


@contextlib.contextmanager
def as_nobody():
    groups = os.getgroups()
    os.setgroups([])
    os.setegid(NOBODY.pw_gid)
    os.seteuid(NOBODY.pw_uid)
    try:
        yield
    finally:
        os.seteuid(0)
        os.setegid(0)
        os.setgroups(groups)


def address_of(server):
    return "127.0.0.1", httpx.URL(server.url).port


def nobodys_status(address, method, path, headers=(), body=None):
    connection = http.client.HTTPConnection("localhost", timeout=60)
    with as_nobody():
        connection.sock = socket.socket(socket.AF_INET6 if ":" in address[0] else socket.AF_INET)
    with contextlib.closing(connection):
        connection.sock.connect(address)
        connection.request(method, path, body and json.dumps(body), dict(headers))
        return connection.getresponse().status


@pytest.fixture(scope="module")
def _server():
    with tempfile.TemporaryDirectory() as name:  # pytest's own folders are closed to others
        path = Path(name, "store.db")
        with run_server(f"sqlite:///{path}", Path(name)) as server:
            server.path = path
            yield server


@pytest.fixture
def server(_server):
    _server.path.parent.chmod(0o755)
    _server.path.chmod(0o640)
    return _server


@root
@pytest.mark.parametrize(
    ("folder", "file", "scopes"),
    [
        (0o755, 0o640, {"ingest"}),
        (0o700, 0o666, {"ingest"}),
        (0o755, 0o644, {"ingest", "read"}),
        (0o755, 0o666, {"ingest", "read", "admin"}),
    ],
)
def test_every_route_follows_the_files_permissions(server, folder, file, scopes):
    server.path.parent.chmod(folder)
    server.path.chmod(file)
    paths = httpx.get(f"{server.url}/openapi.json", timeout=60).json()["paths"]
    routes = {(method.upper(), path) for path, methods in paths.items() for method in methods} - OPEN
    assert len(routes) > 60
    for method, path in routes | {("GET", "/api/v1/events")}:
        status = nobodys_status(address_of(server), method, re.sub(r"{\w+}", "x", path))
        assert (status not in (401, 403)) == (scope_needed(method, path) in scopes), (method, path, status)


@root
def test_another_user_sends_events_and_needs_a_token_for_more(server):
    address = address_of(server)
    assert nobodys_status(address, "POST", "/api/v1/lineage", body=EVENT) == 200
    assert "etl" in httpx.get(server.url + NAMESPACES[1], timeout=60).text
    with Store(f"sqlite:///{server.path}") as store:
        bearer = {"Authorization": f"Bearer {Tokens(store).create_token('guest', 'read')['token']}"}
    assert [nobodys_status(address, *route, bearer) for route in (NAMESPACES, REBUILD)] == [200, 403]
    assert nobodys_status(address, *NAMESPACES, {"Authorization": "Bearer wrong"}) == 401
    assert nobodys_status(address, "GET", "/login?key=") == 401


@root
def test_a_header_does_not_say_whose_connection_it_is(server):
    with socket.create_connection(address_of(server)) as owners:
        claim = {"X-Forwarded-For": f"127.0.0.1:{owners.getsockname()[1]}"}
        assert nobodys_status(address_of(server), *NAMESPACES, claim) == 401


@root
def test_a_postgres_store_on_ipv6_is_for_the_servers_own_user(postgres_url, tmp_path):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this machine has no IPv6 loopback")
    port = free_port()
    command = [sys.executable, "-m", "contrail", "serve", "--store", postgres_url, "--host", "::1", "--port", str(port)]
    with running(command, log := tmp_path / "log"):
        wait_until(log.read_text, "the server")
        assert httpx.get(f"http://[::1]:{port}/metrics", timeout=60, trust_env=False).status_code == 200
        assert nobodys_status(("::1", port), "GET", "/metrics") == 401


@linux
def test_a_socket_that_was_closed_is_nobodys():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        with socket.create_connection(listener.getsockname()) as client:
            ends = client.getsockname(), listener.getsockname()
            assert peers.user_at(*ends) == os.geteuid()
        assert peers.user_at(*ends) is None
        assert peers.user_at(listener.getsockname(), ("127.0.0.1", 1)) is None


def set_access_list(path, *named):
    """As `setfacl` does, with a mask that lets reading through."""
    entries = sorted([(1, 6, 0), (4, 4, 0), *named, (16, 4, 0), (32, path.stat().st_mode & 7, 0)])
    os.setxattr(path, "system.posix_acl_access", b"\2\0\0\0" + b"".join(struct.pack("<HHI", *e) for e in entries))


@root
def test_the_verdict_on_a_file_is_the_kernels():
    lists = [[], [(2, 6, NOBODY.pw_uid)], [(2, 0, NOBODY.pw_uid)], [(8, 6, NOBODY.pw_gid)], [(2, 6, 1)]]
    owners = itertools.product([0, NOBODY.pw_uid], [0, NOBODY.pw_gid])
    cases = itertools.product(owners, [0o755, 0o710, 0o701, 0o744], [0o600, 0o640, 0o660, 0o604, 0o066], lists)
    with tempfile.TemporaryDirectory() as name:
        os.chmod(name, 0o755)
        link, path = Path(name, "link.db"), Path(name, "folder", "store.db")
        path.parent.mkdir()
        link.symlink_to(path)
        for owner, folder_mode, file_mode, named in cases:
            path.touch()
            for each, mode in ((path, file_mode), (path.parent, folder_mode)):
                os.chown(each, *owner)
                each.chmod(mode)
            if named:
                set_access_list(path, *named)
            for wanted in (os.R_OK, os.R_OK | os.W_OK):
                with as_nobody():
                    expected = os.access(link, wanted, effective_ids=True)
                assert could_open(NOBODY.pw_uid, link, wanted) == expected, (owner, folder_mode, file_mode, named)
            path.unlink()


def test_where_users_cannot_be_told_apart_the_printed_link_lets_in(tmp_path, monkeypatch):
    port = free_port()
    program = "import socket; socket.AF_NETLINK = -2; from contrail.cli import main; main()"
    command = [sys.executable, "-c", program, "serve", "--store", f"sqlite:///{tmp_path}/store.db", "--port", str(port)]
    url = f"http://127.0.0.1:{port}"
    with running(command, log := tmp_path / "log", port=port), httpx.Client(base_url=url, timeout=60) as browser:
        assert browser.request(*NAMESPACES).status_code == 401
        assert browser.post("/api/v1/lineage", json=EVENT).status_code == 200
        link, key = re.search(r"(http\S+key=(\S+))", log.read_text()).groups()
        assert browser.get(f"{link}0").status_code == 401
        assert browser.get(link).headers["Location"] == "/"
        assert browser.request(*REBUILD).status_code == 200

        assert "CONTRAIL_TOKEN" in contrail_command(url, "lineage", "b")[1]
        monkeypatch.setenv("CONTRAIL_TOKEN", key)
        assert contrail_command(url, "lineage", "b")[0] == 0


def test_the_store_and_the_spool_are_closed_to_other_users(tmp_path):
    former = os.umask(0o022)
    try:
        LocalFolder(tmp_path / "spool").write("event", b"{}")
        with Store(f"sqlite:///{tmp_path}/contrail/contrail.db"):
            made = [tmp_path / "spool", tmp_path / "contrail", *tmp_path.glob("contrail/*")]
            assert [path.stat().st_mode & 0o777 for path in made] == [0o750, 0o750, 0o640, 0o640, 0o640]
    finally:
        os.umask(former)
