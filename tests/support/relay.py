"""A TCP relay on loopback, which stands for a proxy or a slow link."""

import contextlib
import socket
import socketserver
import threading
import time
from urllib.parse import urlsplit

from contrail.capture import recorder


@contextlib.contextmanager
def relay(endpoint, bytes_per_second=None, port=0, change=bytes):
    """Pass every connection on to the endpoint. The server has a `url`, and keeps what clients `sent`.

    `change` rewrites each piece that a client sends.
    """
    target = urlsplit(endpoint)

    @recorder.paused()
    def copy(source, sink, record, change=bytes):
        with contextlib.suppress(OSError):
            while data := source.recv(2**15):
                record(data[:1000])
                sink.sendall(change(data))
                time.sleep(len(data) / bytes_per_second if bytes_per_second else 0)
        with contextlib.suppress(OSError):
            sink.shutdown(socket.SHUT_WR)

    class Handler(socketserver.BaseRequestHandler):
        @recorder.paused()
        def handle(self):
            with socket.create_connection((target.hostname, target.port)) as upstream:
                towards_endpoint = (self.request, upstream, server.sent.append, change)
                threading.Thread(target=copy, args=towards_endpoint, daemon=True).start()
                copy(upstream, self.request, len)

    with socketserver.ThreadingTCPServer(("127.0.0.1", port), Handler) as server:
        server.daemon_threads, server.block_on_close = True, False
        server.url, server.sent = f"http://127.0.0.1:{server.server_address[1]}", []
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
