"""Ask a BI tool's API. Credentials go only to its host, and no message repeats them or the text of a reply."""

import os
import re
import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from email.utils import mktime_tz, parsedate_tz
from typing import Any, NamedTuple, TypeVar, cast
from urllib.parse import unquote, urlsplit

import httpx
import msgspec

from contrail.scan.sources.bi.uses import UnreadError
from contrail.support.errors import ContrailError

Reply = TypeVar("Reply")
Headers = Mapping[str, str]

_TEMPORARY_STATUSES = (408, 500, 502, 503, 504)
_DEFAULT_PORTS = {"http": 80, "https": 443}


class Limits(NamedTuple):
    """Times are in seconds."""

    silence: float = 120
    one_reply: float = 900
    reply_bytes: int = 1 << 30
    pauses: tuple[float, ...] = (0.5, 1, 2, 4, 8)
    """Before each new attempt."""
    rate_limit: float = 600
    """How long one request may wait for a rate limit to pass."""
    failures_in_a_row: int = 3
    """After this many requests that failed in all their attempts, the tool counts as down."""


LIMITS = Limits()


@dataclass(frozen=True)
class Site:
    url: str
    """Of the tool's root, without credentials."""
    user: str | None = field(default=None, repr=False)
    password: str | None = field(default=None, repr=False)

    @classmethod
    def at(cls, text: str, pages: str) -> "Site":
        """`pages` is a pattern for the tool's own paths, since people paste the address of the page that they see.

        >>> Site.at("https://me:secret@BI.example.com:443/tools/dashboard/3?tab=1", "dashboard")
        Site(url='https://bi.example.com/tools')
        """
        wrong = ContrailError("the URL must look like https://HOST/PATH. In a password, write / ? # as %2F %3F %23")
        try:
            parts = urlsplit(text.strip())
            port = parts.port
        except ValueError:
            raise wrong from None
        has_split_password = "@" in parts.path + parts.query + parts.fragment
        if parts.scheme not in _DEFAULT_PORTS or not parts.hostname or has_split_password:
            raise wrong
        host = f"[{parts.hostname}]" if ":" in parts.hostname else parts.hostname
        if port not in (None, _DEFAULT_PORTS[parts.scheme]):
            host = f"{host}:{port}"
        prefix = re.sub(rf"/(?:{pages})(?:/.*)?$", "", parts.path).rstrip("/")
        url = f"{parts.scheme}://{host}{prefix}"
        try:
            httpx.URL(url)
        except (httpx.InvalidURL, UnicodeError):
            raise wrong from None
        return cls(url, parts.username and unquote(parts.username), parts.password and unquote(parts.password))

    @property
    def name(self) -> str:
        return self.url.partition("://")[2]

    def login(self, tool: str) -> dict[str, str] | None:
        """The user and password of the URL, or else those of the environment."""
        user = self.user or os.environ.get(f"{tool.upper()}_USERNAME")
        password = self.password or os.environ.get(f"{tool.upper()}_PASSWORD")
        if not user or not password:
            return None
        return {"username": user, "password": password}


def token_in(variable: str) -> str:
    token = os.environ.get(variable, "").strip()
    if not (token.isascii() and token.isprintable()):
        raise ContrailError(f"{variable} holds characters that no token has")
    return token


class RefusedError(UnreadError):
    """The tool has answered, and the same request would get the same answer."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class Api:
    def __init__(self, site: Site, tool: str, log_in: Callable[["Api"], Headers]) -> None:
        """`log_in` is called at the start, and whenever the headers that it gave have expired."""
        self.site = site
        self._tool = tool
        self._log_in = log_in
        self._headers: Headers = {}
        self._failures_in_a_row = 0
        self._items: dict[str, object] = {}
        # Loading certificates takes longer than a request, so it is left out where there is no TLS.
        verify = site.url.startswith("https:")
        self._client = httpx.Client(timeout=httpx.Timeout(LIMITS.silence, connect=20), verify=verify)

    def close(self) -> None:
        self._client.close()

    def log_in(self) -> None:
        self._headers = self._log_in(self)

    def get(self, path: str, reply: type[Reply]) -> Reply:
        try:
            return self.send("GET", path, reply, headers=self._headers)
        except RefusedError as error:
            if error.status != 401:
                raise
        self.log_in()
        return self.send("GET", path, reply, headers=self._headers)

    def item(self, path: str, reply: type[Reply], *, may_be_forbidden: bool = False) -> Reply | None:
        """None if it does not exist. It is asked for once, however many dashboards need it, even if that fails."""
        if path not in self._items:
            try:
                self._items[path] = self.get(path, reply)
            except RefusedError as error:
                if error.status == 401:
                    raise ContrailError(f"{self._tool} no longer accepts the credentials: they have expired") from None
                is_missing = error.status == 404 or (error.status == 403 and may_be_forbidden)
                self._items[path] = None if is_missing else error
            except UnreadError as error:
                self._items[path] = error
        found = self._items[path]
        if isinstance(found, UnreadError):
            raise UnreadError(str(found))
        return cast(Reply | None, found)

    def send(self, method: str, path: str, reply: type[Reply], **options: Any) -> Reply:
        """One request, with only the headers that are given."""
        response, content = self._repeat(method, path, options)
        if response.next_request:
            # Following it could hand the credentials to another host.
            target = response.next_request.url.copy_with(userinfo=b"", path="/", query=None, fragment=None)
            message = f"{self.site.url}{path} redirects to a page at {target}: name the address of {self._tool} itself"
            raise RefusedError(message, response.status_code)
        if not response.is_success:
            raise RefusedError(f"{self._tool} answered HTTP {response.status_code} to {path}", response.status_code)
        try:
            return msgspec.json.decode(content, type=reply)
        except (msgspec.DecodeError, RecursionError, UnicodeError):
            raise UnreadError(f"{self.site.url}{path} does not answer like {self._tool}") from None

    def explained(self, error: RefusedError, credentials: str, statuses: Collection[int]) -> ContrailError:
        """For a refusal of the first request. `statuses` are those by which the tool rejects credentials."""
        if error.status in statuses:
            return ContrailError(f"{self._tool} at {self.site.url} did not accept {credentials} (HTTP {error.status})")
        if error.status < 400:
            return error
        return ContrailError(f"{self.site.url} does not answer like {self._tool} (HTTP {error.status}): check its path")

    def _repeat(self, method: str, path: str, options: Mapping[str, Any]) -> tuple[httpx.Response, bytes]:
        pauses = iter(LIMITS.pauses)
        waited = 0.0
        while True:
            try:
                response, content = self._once(method, path, options)
            except httpx.HTTPError as error:
                cause, asked = _cause(error), None
            else:
                if response.status_code not in (429, *_TEMPORARY_STATUSES):
                    self._failures_in_a_row = 0
                    return response, content
                cause, asked = f"HTTP {response.status_code}", _retry_after(response, waited)
            if asked is not None and waited + asked > LIMITS.rate_limit:
                raise ContrailError(f"{self._tool} asks for a wait of more than {LIMITS.rate_limit:.0f} s ({cause})")
            pause = next(pauses, None) if asked is None else asked
            if pause is None:
                raise self._failure(path, cause)
            time.sleep(pause)
            waited += pause

    def _once(self, method: str, path: str, options: Mapping[str, Any]) -> tuple[httpx.Response, bytes]:
        deadline = time.monotonic() + LIMITS.one_reply
        content = bytearray()
        with self._client.stream(method, self.site.url + path, **options) as response:
            for chunk in response.iter_bytes():
                content += chunk
                if len(content) > LIMITS.reply_bytes:
                    raise UnreadError(f"the reply to {path} is larger than {LIMITS.reply_bytes >> 20:,} MB")
                if time.monotonic() > deadline:
                    raise UnreadError(f"the reply to {path} took more than {LIMITS.one_reply:.0f} s")
        return response, bytes(content)

    def _failure(self, path: str, cause: str) -> ContrailError:
        self._failures_in_a_row += 1
        if self._failures_in_a_row >= LIMITS.failures_in_a_row:
            return ContrailError(f"{self._tool} at {self.site.url} has stopped answering ({cause})")
        return UnreadError(f"{self.site.url}{path} failed {len(LIMITS.pauses) + 1} times ({cause})")


def _cause(error: httpx.HTTPError) -> str:
    """Only the text of a failure to connect is safe. Others may quote a header or the reply."""
    if isinstance(error, httpx.TimeoutException):
        return "it timed out"
    if isinstance(error, httpx.ConnectError):
        return f"cannot connect: {error}"
    return "the connection broke"


def _retry_after(response: httpx.Response, waited: float) -> float | None:
    """How long to wait, where the tool limits its rate or says when to come back."""
    text = response.headers.get("Retry-After", "").strip()
    shortest = max(LIMITS.pauses[0], min(waited, 60))
    if re.fullmatch(r"[0-9]{1,9}(?:\.[0-9]+)?", text):
        return max(float(text), shortest)
    date = parsedate_tz(text)
    if date and date[0] < 10_000:
        return max(mktime_tz(date) - time.time(), shortest)
    return shortest if response.status_code == 429 else None
