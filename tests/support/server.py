"""Run Contrail's server: in this process for speed, or as the real command."""

import contextlib
import sys
from urllib.parse import quote

from typer.testing import CliRunner

from contrail.cli import build_app
from contrail.support.errors import ContrailError
from tests.support.programs import free_port, running


@contextlib.contextmanager
def app_client(store_url, *, require_tokens=False, **options):
    """Without tokens, the client counts as the server's own user. It has no socket that could tell so."""
    from fastapi.testclient import TestClient

    from contrail.server.app import create_app
    from contrail.server.auth.local_users import LocalUsers
    from contrail.server.source import StoreSource

    class OwnUser(LocalUsers):
        async def scope_of(self, request):
            return "admin"

    options["local_users"] = None if require_tokens else OwnUser(None)
    with (
        contextlib.closing(StoreSource(store_url)) as source,
        TestClient(create_app(source, **options), base_url="http://localhost") as client,
    ):
        client.store = source.store
        yield client


@contextlib.contextmanager
def run_server(store_url, folder, *arguments, port=None, **options):
    """Yield the process of `contrail serve`, with its address as `url`."""
    port = port or free_port()
    command = [sys.executable, "-m", "contrail", "serve", "--store", store_url, "--port", str(port), *arguments]
    with running(command, folder / f"server-{port}.log", port=port, **options) as process:
        process.url = f"http://127.0.0.1:{port}"
        yield process


def contrail_command(store, *arguments):
    """The exit code of a command, and what it printed or the message of its error."""
    result = CliRunner().invoke(build_app(arguments[0]), [*arguments, "--store", store])
    if isinstance(result.exception, ContrailError):
        return 1, str(result.exception)
    assert result.exception is None or isinstance(result.exception, SystemExit), result.exception
    return result.exit_code, result.stdout


def v1(*parts):
    """A path of Marquez's API, with each part encoded."""
    return "/".join(["/api/v1", *(quote(part, safe="") for part in parts)])


def send(client, *batches):
    for events in batches:
        reply = client.post("/api/v1/lineage/batch", json=list(events))
        assert reply.json()["status"] == "success", reply.text


def fetch(client, path, **params):
    reply = client.get(path, params=params)
    assert reply.status_code == 200, reply.text
    return reply.json()
