"""Answer in JSON, and give each kind of failure its status. An error reads `{"code", "message"}`, as Marquez's do."""

import logging
from collections.abc import Mapping
from typing import Any

import msgspec
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from sqlalchemy.exc import DataError
from starlette.exceptions import HTTPException
from starlette.responses import StreamingResponse

from contrail.store import StoreUnavailableError
from contrail.store.database.db import storable
from contrail.store.read.find import AmbiguousNameError, NotFoundError
from contrail.support.errors import ContrailError
from contrail.support.json_pieces import json_pieces, long_lists

log = logging.getLogger(__name__)


class JsonReply(Response):
    media_type = "application/json"

    def render(self, content: Any) -> bytes:
        return msgspec.json.encode(content)


def answer_reply(answer: Any) -> Response:
    if long_lists(answer):
        return StreamingResponse(json_pieces(answer, msgspec.json.encode), media_type=JsonReply.media_type)
    return JsonReply(answer)


def refusal(status: int, message: str, headers: Mapping[str, str] | None = None, **more: Any) -> Response:
    retry = {"Retry-After": "1"} if status == 503 else {}
    return JsonReply({"code": status, "message": storable(message), **more}, status, {**retry, **(headers or {})})


def unavailable_text(error: StoreUnavailableError) -> str:
    """The error's own message names the database's host and user, so it goes to the operator's log alone."""
    log.warning("%s", error)
    return "the store is locked, full or out of reach; the server's log has the cause"


def handle_errors(app: FastAPI) -> None:
    for kind in (ContrailError, HTTPException, RequestValidationError, DataError, OverflowError):
        app.add_exception_handler(kind, _reply)


async def _reply(_request: Request, error: Exception) -> Response:
    match error:
        case HTTPException():
            return refusal(error.status_code, error.detail, error.headers)
        case RequestValidationError():
            return refusal(400, "; ".join(f"{each['loc'][-1]}: {each['msg']}" for each in error.errors()))
        case StoreUnavailableError():
            return refusal(503, unavailable_text(error))
        case AmbiguousNameError():
            return refusal(409, str(error), candidates=error.candidates)
        case NotFoundError():
            return refusal(404, str(error))
        case ContrailError():
            return refusal(400, str(error))
    return refusal(400, "a value in the request is out of range, or holds a character that the database refuses")
