"""An HTTP server on loopback, which stands for an API and for a proxy in front of it."""

import contextlib
import functools
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

from werkzeug.serving import generate_adhoc_ssl_context

from contrail.capture import recorder
from tests.support.unspelled import name, value

CSV = f"{name(0)},{name(1)}\n1,{value(0)}\n2,{value(1)}\n".encode()


@functools.cache
def tls():
    """With a certificate that signs itself."""
    return generate_adhoc_ssl_context()


class Api(BaseHTTPRequestHandler):
    """The query chooses the answer: its `status`, the `size` of its body, and where a redirect goes `to`."""

    protocol_version = "HTTP/1.1"
    wbufsize = -1  # headers and body in one packet

    def answer(self):
        self.read_body()
        url = urlsplit(self.path)
        query = {key: values[0] for key, values in parse_qs(url.query).items()}
        body = CSV if url.path.endswith(".csv") else b"{}".ljust(int(query.get("size", 0)))
        status = int(query.get("status", 200))
        if status in (101, 204, 304):
            body = b""
        part = re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))
        if part:
            first, last = int(part[1]), min(int(part[2] or len(body)), len(body) - 1)
            self.send_response(206)
            self.send_header("Content-Range", f"bytes {first}-{last}/{len(body)}")
            body = body[first : last + 1]
        else:
            self.send_response(status)
        if "to" in query:
            self.send_header("Location", query["to"])
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = answer

    def do_CONNECT(self):
        """As a proxy, it stands for the server behind the tunnel too."""
        self.send_response(200)
        self.end_headers()
        self.wfile.flush()
        self.request = tls().wrap_socket(self.request, server_side=True)
        self.setup()
        self.close_connection = False

    def read_body(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        is_chunked = "Transfer-Encoding" in self.headers
        while is_chunked:
            size = int(self.rfile.readline(), 16)
            self.rfile.read(size + 2)
            is_chunked = size > 0

    def handle(self):
        with recorder.paused(), contextlib.suppress(OSError):
            super().handle()

    def finish(self):
        with recorder.paused():
            super().finish()
            self.request.close()

    def log_message(self, *args):
        pass


@contextlib.contextmanager
def web_api():
    """Yields its URL."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Api) as server:
        server.block_on_close = False
        threading.Thread(target=recorder.paused()(server.serve_forever), args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()
