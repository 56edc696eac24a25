import http.server
import threading

import pytest


class Site(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(404 if "missing" in self.path else 302 if "moved" in self.path else 200)
        self.send_header("Location", "/prices.csv")
        self.end_headers()
        self.wfile.write(b"id\n1\n")

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(500 if "missing" in self.path else 204)
        self.end_headers()

    do_HEAD = do_GET


@pytest.fixture(scope="module")
def site():
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Site) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()
