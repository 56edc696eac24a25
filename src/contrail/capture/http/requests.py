"""Report a finished HTTP request as a read or a write of its endpoint."""

import re
from collections import deque
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote, urljoin

from contrail.capture import locations, reports
from contrail.capture.http import purposes
from contrail.capture.http.purposes import MAX_BODY_BYTES, Action
from contrail.capture.recording import Recording, in_frame_call
from contrail.capture.weak_map import WeakMap
from contrail.model import addresses
from contrail.model.endpoints import endpoint_at
from contrail.model.gaps import ANYWHERE, GapKind
from contrail.model.lineage import FileId

MAX_REDIRECTS = 1_000
"""That wait to be followed."""
SHORT_REPLY_BYTES = 1_024
"""A longer reply to a write is taken for data, and not for a receipt."""

SWITCHING_PROTOCOLS, OK, FOUND, SEE_OTHER, NOT_MODIFIED = 101, 200, 302, 303, 304
_REDIRECTS = (301, FOUND, SEE_OTHER, 307, 308)
_ASK_ONLY_FOR_HEADERS = ("HEAD", "OPTIONS", "TRACE")
_READING = ("GET", "QUERY", "SEARCH", "REPORT", "PROPFIND")
_ID = re.compile(r"/(?:\d{3,}|[0-9a-f]{8}-[0-9a-f-]{27}|(?<=[^/]/)(?<!/api/)(?<!/rest/)(?<!/version/)\d+)(?![^/])")
"""In a path. A short number at its start, or after one of those words, may be a version."""
_DATA_TYPE = re.compile(r"csv|parquet|ndjson|arrow|event-stream")


class Request(NamedTuple):
    method: str
    url: str
    sent_data: bool = False
    body: str = ""
    """Its start, where that is known."""


_redirected: WeakMap[dict[str, deque[Request]]] = WeakMap()
"""For each recording, the requests that were sent on to each address."""
_latest_read: tuple[reports.Read | None, str] = (None, "")
"""With the general form of its URL."""


def repeats_latest_report(recording: Recording, method: str, url: str, status: int) -> FileId | None:
    """The endpoint that the recording has just heard of, if a request only reads it again. It needs no guard."""
    report, form = _latest_read
    if report is None or report is not recording.latest or method != "GET" or status != OK:
        return None
    return _plain_read(form) if _general_form(url) == form and not in_frame_call.get() else None


def _general_form(url: str) -> str:
    """Without what changes in a loop and never in the endpoint. Only a signature in the query changes the dataset."""
    address, _, query = url.partition("?")
    path_start = address.find("/", len("https://"))
    if path_start < 0 or "Signature" in query or "AWSAccessKeyId" in query:
        return url
    return address[:path_start] + _ID.sub("/000", address[path_start:])


def report_request(
    recording: Recording, method: str, url: str, *, sent_data: bool, status: int, body: bytes | str = ""
) -> FileId | None:
    """Returns the endpoint, for further reports such as `Copied`. None where the request moved no data.

    `url` may hold a user, a query and ids, none of which is sent. A program that only tells of success has status 200.
    """
    return _report(recording, Request(method.upper(), url, sent_data, start_of(body)), status, {})


def report_reply(recording: Recording, request: Request, status: int, headers: Mapping[str, str]) -> FileId | None:
    """For a client that tells of each hop. Where a redirect leads is the server's affair, so the first URL counts."""
    first = _first_of(recording, request)
    if status in _REDIRECTS and headers.get("location"):
        _note_redirect(recording, first, request.url, headers["location"])
        has_taken_data = status in (FOUND, SEE_OTHER) and request.method not in _READING
        if not has_taken_data:
            return None
    elif first is not request and purposes.moves_no_data(_line_of(request), request.body):  # sent to a login page
        return None
    return _report(recording, first, status, headers)


def start_of(body: bytes | bytearray | memoryview | str) -> str:
    start = body[:MAX_BODY_BYTES]
    return start if isinstance(start, str) else bytes(start).decode("latin-1")


def _first_of(recording: Recording, request: Request) -> Request:
    waiting = _redirected.get(recording)
    if not waiting:
        return request
    address = _address_of(request.url)
    earlier = waiting.pop(address, None)
    if not earlier:
        return request
    first = earlier.popleft()
    if earlier:
        waiting[address] = earlier
    is_followed = request.method in ("GET", first.method)
    return first if is_followed else request


def _note_redirect(recording: Recording, first: Request, url: str, location: str) -> None:
    recording.latest = None
    waiting = _redirected.get(recording)
    if waiting is None or len(waiting) >= MAX_REDIRECTS:
        waiting = _redirected[recording] = {}
    try:
        address = _address_of(urljoin(url, location))
    except ValueError:  # no client can follow it either
        return
    waiting.setdefault(address, deque(maxlen=MAX_REDIRECTS)).append(first)


def _address_of(url: str) -> str:
    """Clients differ in how they spell a port, a query and escapes."""
    address = re.split("[?#]", url)[0].rstrip("/") + "/"
    return unquote(re.sub(r":(?:80|443)/", "/", address, count=1)).lower()


def _report(recording: Recording, request: Request, status: int, headers: Mapping[str, str]) -> FileId | None:
    if status == SWITCHING_PROTOCOLS:
        recording.gap("used a WebSocket", "connection", None, addresses.of_url(request.url))
        return None
    has_succeeded = OK <= status < 300 or status == NOT_MODIFIED or (status in (FOUND, SEE_OTHER) and request.sent_data)
    if not has_succeeded or request.method in _ASK_ONLY_FOR_HEADERS:
        return None
    if request.method == "GET" and (read := _report_plain_read(recording, request.url)):
        return read
    if stored := locations.object_at(request.url):
        return _report_object(recording, request, stored)
    endpoint = endpoint_at(request.url)
    if endpoint is None:
        return None
    line = _line(request.method, endpoint)
    if purposes.moves_no_data(line, request.body):
        return None
    if service := purposes.service_behind(line, request.body or _query_of(request.url)):
        kind: GapKind = "elsewhere" if ANYWHERE in service.scope else "connection"
        recording.gap(f"called {service.name} over HTTP", kind, service.name, service.scope)
        return None
    action = _action_of(request, line, status, headers)
    if action != "write":
        recording.add(reports.Read(endpoint))
    if action != "read":
        recording.add(reports.Wrote(endpoint))
    return endpoint


def _report_plain_read(recording: Recording, url: str) -> FileId | None:
    global _latest_read
    form = _general_form(url)
    endpoint = _plain_read(form)
    if endpoint:
        report = reports.Read(endpoint)
        recording.add(report)
        _latest_read = (None if _redirected.get(recording) else report), form
    return endpoint


@lru_cache(maxsize=1 << 10)
def _plain_read(url: str) -> FileId | None:
    """The endpoint of a GET to which no other rule may apply, as is so for most."""
    endpoint = endpoint_at(url)
    if endpoint is None or locations.object_at(url):
        return None
    line = _line("GET", endpoint)
    return None if purposes.has_rules(line) else endpoint


def _report_object(recording: Recording, request: Request, stored: FileId) -> FileId | None:
    if request.method == "DELETE":
        recording.add(reports.Removed(stored))
        return None
    if request.method in _READING:
        recording.add(reports.Read(stored))
    else:
        recording.add(reports.Wrote(stored))
    return stored


def _line(method: str, endpoint: FileId) -> str:
    return f"{method} {endpoint.namespace.partition('://')[2]}{endpoint.name}"


def _line_of(request: Request) -> str:
    endpoint = endpoint_at(request.url)
    return _line(request.method, endpoint) if endpoint else ""


def _query_of(url: str) -> str:
    """The SQL that a database such as ClickHouse takes in the URL."""
    query = url.partition("/?")[2]
    found = re.search(r"(?:^|&)query=([^&]*)", query) if query else None
    return unquote(found[1].replace("+", " ")) if found else ""


def _action_of(request: Request, line: str, status: int, headers: Mapping[str, str]) -> Action:
    if request.method in _READING:
        return "read"
    if request.method != "POST" or status != OK:
        return "write"
    if not request.sent_data and "?" not in request.url:
        return "read"
    return purposes.action_of_post(line, request.body, has_long_reply=_is_long(headers))


def _is_long(headers: Mapping[str, str]) -> bool:
    length = headers.get("content-length", "")
    if length.isdecimal() and int(length) > SHORT_REPLY_BYTES:
        return True
    return "chunked" in headers.get("transfer-encoding", "") or bool(_DATA_TYPE.search(headers.get("content-type", "")))
