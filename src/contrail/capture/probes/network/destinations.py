"""The scope of a connection: which systems lie at its other end."""

import os
import re
from collections.abc import Iterable
from typing import Any

from contrail.capture.patching import Function
from contrail.capture.probe import is_within
from contrail.model import addresses
from contrail.model.gaps import ANYWHERE

MAX_ADDRESSES = 10_000
MAX_NAMES_OF_AN_ADDRESS = 20

# Through these clients a task reaches more than the address that it connects to.
_BEHIND = {
    "google.cloud.bigquery": "bigquery://",
    "snowflake": "snowflake://",
    "aiokafka": "kafka://",
    **dict.fromkeys(("hdfs", "pywebhdfs"), "hdfs://"),
    # They run work on another machine, or pass the connection on.
    **dict.fromkeys(("docker", "kubernetes", "kubernetes_asyncio", "py4j"), ANYWHERE),
    **dict.fromkeys(("databricks", "pypsrp", "socks", "winrm"), ANYWHERE),
}
_SOCKET_FILES = {r"\.s\.PGSQL\.\d+$": "postgres://", r"(?:mysqld?|mariadb)[^/]*\.sock$": "mysql://"}
_PROXY_VARIABLES = ("http_proxy", "https_proxy", "all_proxy", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY")

_names: dict[str, tuple[str, ...]] = {}
"""The host names that were resolved to each IP address. A client may keep such an answer from before the task."""


def remembering_names(resolve: Function) -> Function:
    def resolve_and_remember(*args: Any, **kwargs: Any) -> Any:
        found = resolve(*args, **kwargs)
        host = args[0] if args else kwargs.get("host")
        if isinstance(host, bytes):
            host = host.decode(errors="replace")
        if isinstance(host, str) and isinstance(found, str):
            _remember(host, found)
        elif isinstance(host, str) and isinstance(found, list):
            for *_, address in found:
                _remember(host, address[0])
        return found

    return resolve_and_remember


def _remember(host: str, ip_address: str) -> None:
    if len(_names) >= MAX_ADDRESSES:
        _names.clear()
    names = _names.get(ip_address, ())
    if len(names) >= MAX_NAMES_OF_AN_ADDRESS:
        _names[ip_address] = (ANYWHERE,)
    elif host not in names:
        _names[ip_address] = (*names, host)


def at(address: Any) -> list[str]:
    """For an address as a socket takes it."""
    if isinstance(address, str | bytes):
        path = os.fsdecode(address)
        return [kind for pattern, kind in _SOCKET_FILES.items() if re.search(pattern, path)] or [ANYWHERE]
    if not isinstance(address, tuple) or not isinstance(address[0], str) or not isinstance(address[-1], int):
        return [ANYWHERE]
    host, port = address[:2]
    scope = [entry for name in _names.get(host, (host,)) for entry in addresses.of_endpoint(name, port)]
    return [*scope, ANYWHERE] if _proxies().intersection(scope) else scope


def _proxies() -> set[str]:
    urls = [os.environ[name] for name in _PROXY_VARIABLES if name in os.environ]
    return {entry for url in urls for entry in addresses.of_url(url if "://" in url else f"http://{url}")}


def behind(calling_modules: Iterable[str]) -> list[str]:
    modules = set(calling_modules)
    return [entry for client, entry in _BEHIND.items() if any(is_within(module, [client]) for module in modules)]
