"""Keep the pages of other sites from using a visitor's browser against the server."""

import ipaddress
import re
from collections.abc import Collection

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from contrail.server.replies import refusal

_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+?)\.?)(?::\d*)?", re.ASCII)
_SAFE_METHODS = ("GET", "HEAD", "OPTIONS")
_HEADERS = {
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "SAMEORIGIN",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def is_loopback(host: str) -> bool:
    address = _address(host)
    return address.is_loopback if address else host.lower() == "localhost"


def host_name(header: str) -> str | None:
    """The name or address in a Host header."""
    parts = _HOST.fullmatch(header.lower())
    return (parts[1] or parts[2]) if parts else None


class Guard:
    """Checks the Host header, refuses cross-site writes, and adds the headers that keep a reply to its own site.

    A server without tokens answers only to loopback names, since a hostile name can be pointed at 127.0.0.1. With
    tokens it answers to any name, unless `hosts` lists some; a bare address then still passes, for health probes.
    """

    def __init__(self, app: ASGIApp, *, has_login: bool, hosts: Collection[str]) -> None:
        self.app = app
        self.has_login = has_login
        self.hosts = frozenset(hosts)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)

        async def add_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                sent = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    sent.setdefault(name, value)
            await send(message)

        headers = Headers(scope=scope)
        app = self.app
        if not self._answers_to(host_name(headers.get("host", ""))):
            app = refusal(400, "this server does not answer to that Host; `contrail serve --allow-host` adds one")
        elif scope["method"] not in _SAFE_METHODS and _is_cross_site(headers):
            app = refusal(403, "a page of another site may not write here")
        return await app(scope, receive, add_headers)

    def _answers_to(self, host: str | None) -> bool:
        if self.has_login and not self.hosts:
            return True
        if host is None:
            return False
        return is_loopback(host) or (self.has_login and (host in self.hosts or _address(host) is not None))


def _is_cross_site(headers: Headers) -> bool:
    """Every browser sends one of these two headers with a write, and no page can forge them."""
    site = headers.get("sec-fetch-site")
    if site:
        return site not in ("same-origin", "none")
    origin = headers.get("origin")
    return origin is not None and origin.partition("://")[2].lower() != headers.get("host", "").lower()


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None
