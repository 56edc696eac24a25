"""HTTP requests, at the lowest layer of each client, so that sessions, retries and SDKs come with it.

requests, urllib3, urllib and httplib2 all send through `http.client`. httpx and aiohttp have their own ways.
A request is judged once, when it has its reply or has failed.
"""

import sys
from dataclasses import dataclass
from itertools import islice
from typing import Any

from contrail.capture import buffers, callers, recorder
from contrail.capture.http.purposes import MAX_BODY_BYTES
from contrail.capture.http.requests import Request, repeats_latest_report, report_reply, start_of
from contrail.capture.patching import Function
from contrail.capture.probe import Probe, wrap
from contrail.capture.probes.network import http_callers, sockets
from contrail.capture.recording import Recording
from contrail.capture.weak_map import WeakMap
from contrail.model.lineage import FileId

MAX_KEYS = 20
HTTPS_PORT = 443

_STAGE = "watching an HTTP request"
_TEXTS = (bytes, bytearray, memoryview, str)


def _tell(is_repeat: Function, report: Function, sender: Any, response: Any) -> None:
    """From the wrapper of a client's method. `report` also gets the verdict on those who called that method."""
    recording = recorder.active()
    if recording is None:
        return
    try:
        if response is not None and (endpoint := is_repeat(recording, sender, response)):
            buffers.streams[response] = endpoint
            return
    except (AttributeError, TypeError):  # as with a stand-in in a test; `report` meets the same, under its guard
        pass
    with recorder.guarded(_STAGE):
        verdict = http_callers.judge(recording, sys._getframe(1).f_back)
        if verdict and (endpoint := report(recording, verdict, sender, response)):
            buffers.received(recording, endpoint, response)


# http.client


@dataclass(slots=True)
class _Sending:
    """A request that has no reply yet."""

    method: str
    target: str
    has_sent_headers: bool = False
    sent_data: bool = False
    body: str = ""

    def add(self, data: object) -> None:
        if not self.has_sent_headers:  # a proxy's CONNECT may come before them
            self.has_sent_headers = isinstance(data, bytes) and not data.startswith(b"CONNECT ")
            return
        self.sent_data = True
        if len(self.body) < MAX_BODY_BYTES and isinstance(data, _TEXTS):
            self.body += start_of(data)


_sending: WeakMap[_Sending] = WeakMap()


def _starting(put_request: Function) -> Function:
    def put_request_watched(connection: Any, method: str, url: str, *args: Any, **kwargs: Any) -> Any:
        result = put_request(connection, method, url, *args, **kwargs)
        if recorder.current:
            _sending[connection] = _Sending(method, url)
            sockets.account_for(connection.sock)  # it may be kept alive from before the task
        return result

    return put_request_watched


def _connecting(connect: Function) -> Function:
    def connect_unwatched(connection: Any, *args: Any, **kwargs: Any) -> Any:
        # urllib3's HTTP/2 connection sends past `http.client`, so its socket stays a gap.
        if recorder.current is None or type(connection).__name__ == "HTTP2Connection":
            return connect(connection, *args, **kwargs)
        with recorder.paused():
            result = connect(connection, *args, **kwargs)
        sockets.account_for(connection.sock)
        return result

    return connect_unwatched


def _sending_data(send: Function) -> Function:
    def send_watched(connection: Any, data: Any) -> Any:
        result = send(connection, data)
        request = _sending.get(connection)
        if request and request.method != "GET":
            with recorder.guarded(_STAGE):
                request.add(data)
        return result

    return send_watched


def _receiving(get_response: Function) -> Function:
    def get_response_watched(connection: Any, *args: Any, **kwargs: Any) -> Any:
        response = None
        try:
            response = get_response(connection, *args, **kwargs)
            return response
        finally:
            _tell(_connection_repeats, _report_connection, connection, response)

    return get_response_watched


def _connection_repeats(recording: Recording, connection: Any, response: Any) -> FileId | None:
    sent = _sending.get(connection)
    if sent is None or connection._tunnel_host:
        return None
    url = _url_of(connection, connection.host, connection.port, sent.target)
    return repeats_latest_report(recording, sent.method, url, response.status)


def _report_connection(
    recording: Recording, verdict: http_callers.Verdict, connection: Any, response: Any
) -> FileId | None:
    host, port = connection.host, connection.port
    if connection._tunnel_host:
        host, port = connection._tunnel_host, connection._tunnel_port
    sent = _sending.get(connection)
    if verdict.hides_its_data or sent is None:
        http_callers.report_gap(recording, verdict, host, port)
    elif response is not None:
        url = _url_of(connection, host, port, sent.target)
        request = Request(sent.method.upper(), url, sent.sent_data, sent.body)
        return report_reply(recording, request, response.status, response.headers)
    return None


def _url_of(connection: Any, host: str, port: int | None, target: str) -> str:
    if target.startswith(("http://", "https://")):  # as a proxy is asked
        return target
    if ":" in host and not host.startswith("["):
        host = f"[{host}]"
    scheme = "https" if connection.default_port == HTTPS_PORT else "http"
    return f"{scheme}://{host}:{port or connection.default_port}/{target.removeprefix('/')}"


# httpx


def _watching_httpx(handle: Function) -> Function:
    def handle_watched(transport: Any, request: Any) -> Any:
        response = None
        try:
            with callers.understood():
                response = handle(transport, request)
            return response
        finally:
            _tell(_httpx_repeats, _report_httpx, request, response)

    return handle_watched


def _watching_async_httpx(handle: Function) -> Function:
    async def handle_watched(transport: Any, request: Any) -> Any:
        response = None
        try:
            with callers.understood():
                response = await handle(transport, request)
            return response
        finally:
            _tell(_httpx_repeats, _report_httpx, request, response)

    return handle_watched


def _httpx_repeats(recording: Recording, request: Any, response: Any) -> FileId | None:
    return repeats_latest_report(recording, request.method, str(request.url), response.status_code)


def _report_httpx(recording: Recording, verdict: http_callers.Verdict, request: Any, response: Any) -> FileId | None:
    if verdict.hides_its_data:
        http_callers.report_gap(recording, verdict, request.url.host, request.url.port)
    elif response is not None:
        content = vars(request).get("_content")  # a stream has none
        sent = Request(request.method, str(request.url), content != b"", start_of(content or ""))
        return report_reply(recording, sent, response.status_code, response.headers)
    return None


# aiohttp


def _watching_aiohttp(request: Function) -> Function:
    async def request_watched(session: Any, method: str, str_or_url: Any, **options: Any) -> Any:
        response = None
        try:
            with callers.understood():
                response = await request(session, method, str_or_url, **options)
            return response
        finally:
            _tell(_aiohttp_repeats, _report_aiohttp, options, response)

    return request_watched


def _aiohttp_repeats(recording: Recording, options: dict[str, Any], response: Any) -> FileId | None:
    if response.history:
        return None
    return repeats_latest_report(recording, response.method, str(response.url), response.status)


def _report_aiohttp(
    recording: Recording, verdict: http_callers.Verdict, options: dict[str, Any], response: Any
) -> FileId | None:
    if response is None:
        if verdict.hides_its_data:
            http_callers.report_gap(recording, verdict, None, None)
        return None
    if verdict.hides_its_data:
        http_callers.report_gap(recording, verdict, response.url.host, response.url.port)
        return None
    given = options.get("data")
    if given is None:
        given = options.get("json")
    body = "" if given is None else _outline_of(given)
    for hop in (*response.history, response):
        request = Request(hop.method, str(hop.url), given is not None, body)
        endpoint = report_reply(recording, request, hop.status, hop.headers)
    return endpoint


def _outline_of(given: object) -> str:
    """The start of a body, much as JSON would spell it."""
    if isinstance(given, _TEXTS):
        return start_of(given)
    if type(given) is not dict:
        return ""
    texts = {key: value for key, value in islice(given.items(), MAX_KEYS) if type(key) is str}
    entries = [f'"{key}": "{start_of(value) if type(value) is str else ""}"' for key, value in texts.items()]
    return start_of("{" + ", ".join(entries))


PROBE = Probe(
    hooks=[
        wrap("http.client:HTTPConnection.putrequest", _starting),
        wrap("http.client:HTTPConnection.send", _sending_data),
        wrap("http.client:HTTPConnection.getresponse", _receiving),
        wrap("http.client:HTTPConnection.connect", _connecting),
        wrap("http.client:HTTPSConnection.connect", _connecting, optional=True),
        wrap("urllib3.connection:HTTPConnection.connect", _connecting, optional=True),
        wrap("urllib3.connection:HTTPSConnection.connect", _connecting, optional=True),
        wrap("httplib2:HTTPConnectionWithTimeout.connect", _connecting, optional=True),
        wrap("httplib2:HTTPSConnectionWithTimeout.connect", _connecting, optional=True),
        # Where one of these is missing, the client's socket is a gap.
        wrap("httpx:HTTPTransport.handle_request", _watching_httpx, optional=True),
        wrap("httpx2:HTTPTransport.handle_request", _watching_httpx, optional=True),
        wrap("httpx:AsyncHTTPTransport.handle_async_request", _watching_async_httpx, optional=True),
        wrap("httpx2:AsyncHTTPTransport.handle_async_request", _watching_async_httpx, optional=True),
        wrap("aiohttp:ClientSession._request", _watching_aiohttp, optional=True),
    ],
    connections=["fsspec.implementations.http"],  # whose files fetch their blocks outside the call that opened them
    on_start=http_callers.forget,
)
