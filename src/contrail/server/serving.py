"""Listen on an address, with the protection that the address calls for."""

import contextlib
import logging
import shlex
import socket
from collections.abc import Collection

import uvicorn

from contrail.client.backend import is_server
from contrail.server.app import create_app
from contrail.server.auth.access import LOGIN_PATH
from contrail.server.auth.guard import host_name, is_loopback
from contrail.server.auth.local_users import LocalUsers
from contrail.server.auth.tokens import Tokens
from contrail.server.source import StoreSource
from contrail.store import Store
from contrail.support.errors import ContrailError

MAX_HEADER_BYTES = 512 << 10


def serve(
    store_url: str,
    host: str = "127.0.0.1",
    port: int = 5000,
    *,
    allowed_hosts: Collection[str] = (),
    require_tokens: bool = False,
    retention_days: float | None = None,
    access_log: bool = False,
) -> None:
    """Serve until the process is told to stop. Tokens are required wherever another machine may get through."""
    if is_server(store_url):
        raise ContrailError("a server needs a store of its own, sqlite:///PATH or postgresql://..., not another server")
    hosts = [_checked_host(each) for each in allowed_hosts]
    require_tokens = require_tokens or bool(hosts) or not is_loopback(host)
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    source = StoreSource(store_url, retention_days=retention_days)
    with contextlib.closing(source), _listen(host, port) as listener, contextlib.suppress(KeyboardInterrupt):
        local_users = None
        if not require_tokens:
            local_users = LocalUsers(source.store.path)
        config = uvicorn.Config(
            create_app(source, local_users=local_users, hosts=hosts),
            # The other parser takes headers of any size, and yet no URL as long as a name may make it.
            http="h11",
            h11_max_incomplete_event_size=MAX_HEADER_BYTES,
            ws="none",
            # A header such as X-Forwarded-For would let a local user name another's connection as their own.
            proxy_headers=require_tokens,
            lifespan="on",
            log_level="info" if access_log else "warning",
            access_log=access_log,
            server_header=False,
            timeout_keep_alive=75,  # longer than a load balancer's usual 60, so that it is the one to close
            timeout_graceful_shutdown=30,
        )
        _announce(source.store, host, listener, local_users)
        uvicorn.Server(config).run([listener])


def _announce(store: Store, host: str, listener: socket.socket, local_users: LocalUsers | None) -> None:
    """Say where the server is, and how to get in."""
    if ":" in host:
        host = f"[{host}]"  # IPv6
    address = f"http://{host}:{listener.getsockname()[1]}"
    print(f"Contrail serves {store.url} at {address}", flush=True)
    if local_users:
        key = local_users.key_if_needed(listener)
        if key:
            print(f"This system does not tell which user connects, so open: {address}{LOGIN_PATH}?key={key}")
            print("Commands take that key in CONTRAIL_TOKEN. Senders of events need none.", flush=True)
    elif all(token["revoked"] for token in Tokens(store).list_tokens()["tokens"]):
        command = f"contrail token create NAME --scope admin --store {shlex.quote(store.url)}"
        print(f"Requests need a token, and there is none yet. Make one with: {command}", flush=True)


def _checked_host(text: str) -> str:
    name = host_name(text)
    if name is None:
        raise ContrailError(f"--allow-host takes a host's name, such as lineage.example.com, not {text!r}")
    return name


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, TypeError) as error:
        raise ContrailError(f"cannot listen on {host!r}, port {port}: {error}. Choose --host or --port.") from None
    # Accepted sockets inherit this. Without it, a reply's body waits 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
