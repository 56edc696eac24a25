"""MCP over HTTP. It is an ordinary route, so logins, guards and limits hold for it as for the others."""

import importlib
from collections.abc import Callable, Collection, Mapping
from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Request, Response
from starlette.concurrency import run_in_threadpool
from starlette.types import Message, Receive, Scope, Send

from contrail import mcp
from contrail.mcp.tools import Ask
from contrail.model.facets import Json
from contrail.server.auth.asker import Asker
from contrail.server.bodies import intake_of
from contrail.server.replies import unavailable_text
from contrail.store import StoreUnavailableError
from contrail.support.errors import ContrailError

PATH = "/mcp"
_MOST_BODY_BYTES = 1 << 20

AskWithin = Callable[[Collection[str] | None, str, Mapping[str, Any]], Json]


def router(ask_within: AskWithin, asker: Callable[..., Any]) -> APIRouter:
    routes = APIRouter()

    @routes.post(PATH, include_in_schema=False)
    async def answer(request: Request, who: Annotated[Asker, Depends(asker)]) -> Response:
        def ask(question: str, arguments: Mapping[str, Any]) -> Json:
            try:
                return ask_within(who.dags, question, arguments)
            except StoreUnavailableError as error:
                raise ContrailError(unavailable_text(error)) from None

        async with intake_of(request).body(request, _MOST_BODY_BYTES) as body:
            await run_in_threadpool(_load_sdk)
            return _SdkReply(ask, body)

    return routes


def _load_sdk() -> None:
    """At the first request and in a thread, since it takes half a second."""
    try:
        mcp.require_sdk()
    except ContrailError as error:
        raise HTTPException(501, str(error)) from None
    importlib.import_module("contrail.mcp.server")


class _SdkReply(Response):
    """Hands a request whose body has been read to the SDK, which sends the reply."""

    def __init__(self, ask: Ask, request_body: bytes) -> None:
        super().__init__()
        self._ask = ask
        self._unread: list[Message] = [{"type": "http.request", "body": request_body}]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        from contrail.mcp.server import answer_request

        async def receive_again() -> Message:
            return self._unread.pop() if self._unread else await receive()

        await answer_request(self._ask, scope, receive_again, send)
