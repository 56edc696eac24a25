"""Answer 503 at once when requests arrive faster than they end, instead of queueing them without limit."""

from starlette.types import ASGIApp, Receive, Scope, Send

from contrail.server import assistants
from contrail.server.replies import refusal

MAX_READS = 256
MAX_OTHER_REQUESTS = 2048


class ShedLoad:
    """Reads are counted apart, so that a flood of slow ones turns away no event."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app
        self.running = {True: 0, False: 0}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or not scope["path"].startswith(("/api/", assistants.PATH)):
            return await self.app(scope, receive, send)
        is_read = scope["method"] == "GET" or "/ask/" in scope["path"] or scope["path"] == assistants.PATH
        if self.running[is_read] >= (MAX_READS if is_read else MAX_OTHER_REQUESTS):
            return await refusal(503, "the server is overloaded: too many requests are waiting")(scope, receive, send)
        self.running[is_read] += 1
        try:
            return await self.app(scope, receive, send)
        finally:
            self.running[is_read] -= 1
