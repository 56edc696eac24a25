"""A webhook and a mail server on loopback, which keep what they are sent."""

import contextlib
import email
import email.policy
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from aiosmtpd.controller import Controller

from tests.support.programs import free_port


@contextlib.contextmanager
def webhook():
    """Set `status` to have it refuse, and `before_reply` to hold it up."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            server.before_reply()
            if server.status == 200:
                server.messages.append(json.loads(body) | {"path": self.path})
            reply = b"ok" if server.status == 200 else f"no such hook: {self.path}".encode()
            self.send_response(server.status)
            self.send_header("Content-Length", str(len(reply)))
            self.end_headers()
            self.wfile.write(reply)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.messages, server.status, server.before_reply = [], 200, lambda: None
        server.address = f"127.0.0.1:{server.server_port}"
        server.url = f"json://{server.address}/hook"
        server.titles = lambda: [message["title"] for message in server.messages]
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


class _Mailbox:
    def __init__(self):
        self.messages = []

    async def handle_DATA(self, _server, _session, envelope):
        self.messages.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"

    def titles(self):
        return [message["Subject"] for message in self.messages]


@contextlib.contextmanager
def mail_server():
    mailbox = _Mailbox()
    controller = Controller(mailbox, hostname="127.0.0.1", port=free_port(), server_hostname="localhost")
    mailbox.url = f"mailto://127.0.0.1:{controller.port}?from=contrail@example.com&to=data@example.com"
    controller.start()
    try:
        yield mailbox
    finally:
        controller.stop()
