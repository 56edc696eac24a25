"""Contrail's own API: a route for each of `answers.QUESTIONS` and `answers.CHANGES`, made from its signature."""

import functools
import time
from collections.abc import Callable, Collection, Mapping
from typing import Annotated, Any, Protocol, TypedDict

import msgspec
from fastapi import APIRouter, Depends, FastAPI, HTTPException, Request, Response
from starlette.background import BackgroundTask
from starlette.concurrency import run_in_threadpool

from contrail import answers
from contrail.answers import Question
from contrail.client import backend
from contrail.client.remote import API as PREFIX
from contrail.client.remote import ONLY_DAGS, RemoteBackend
from contrail.model.facets import Json
from contrail.server import assistants, memory
from contrail.server.auth.asker import Asker
from contrail.server.auth.guard import Guard
from contrail.server.bodies import Intake, read_json
from contrail.server.openapi import ERRORS, documented
from contrail.server.replies import JsonReply, answer_reply, handle_errors
from contrail.server.source import StoreSource
from contrail.support.errors import ContrailError
from contrail.support.json_schema import schema_of

__all__ = ["PREFIX", "Asker", "mountable_app", "reply_types", "router"]

_DAG_LIST = {"type": "array", "items": {"type": "string"}, "description": "Answer as if only these DAGs existed."}


class Session(TypedDict):
    name: str | None
    may_change: bool
    may_log_out: bool
    every_dag: bool


class Source(Protocol):
    def ask_within(self, dags: Collection[str] | None, question: str, arguments: Mapping[str, Any]) -> Json: ...

    def change(self, action: str, /, **arguments: Any) -> Json: ...


def mountable_app(asker: Callable[..., Any], url: str | None = None) -> FastAPI:
    """The API for a host that has its own login. `asker` is a FastAPI dependency that returns an `Asker`, or raises.

    The store, or the server that holds it, is opened at the first request, so that the host starts without it.
    """

    @functools.cache
    def source() -> Source:
        found = backend.store_url(url)
        return RemoteBackend(found) if backend.is_server(found) else StoreSource(found)

    app = FastAPI(openapi_url=None)
    app.state.intake = Intake()
    handle_errors(app)
    app.add_middleware(Guard, has_login=True, hosts=())
    app.include_router(router(source, asker))
    app.include_router(assistants.router(lambda *question: source().ask_within(*question), asker))
    return app


def router(source: Callable[[], Source], asker: Callable[..., Any]) -> APIRouter:
    routes = APIRouter(prefix=PREFIX, responses=ERRORS)

    @routes.get("/session", tags=["Access"])
    async def session(who: Annotated[Asker, Depends(asker)]) -> Response:
        """Who is asking, and what they may do."""
        reply = Session(
            name=who.name, may_change=_may_change(who), may_log_out=who.may_log_out, every_dag=who.dags is None
        )
        return JsonReply(reply)

    for name, question in answers.QUESTIONS.items():
        _add_question(routes, name, question, source, asker)
    for name, question in answers.CHANGES.items():
        _add_change(routes, name, question, source, asker)
    return routes


def reply_types() -> dict[tuple[str, str], Any]:
    """What the routes of `router` answer with, by method and path."""
    types: dict[tuple[str, str], Any] = {("get", f"{PREFIX}/session"): Session}
    for name, question in answers.QUESTIONS.items():
        types["get", f"{PREFIX}/ask/{name}"] = types["post", f"{PREFIX}/ask/{name}"] = question.reply
    for name, question in answers.CHANGES.items():
        types["post", f"{PREFIX}/change/{name}"] = question.reply
    return types


def _add_question(
    routes: APIRouter, name: str, question: Question, source: Callable[[], Source], asker: Callable[..., Any]
) -> None:
    kind = question.arguments
    schema = schema_of(kind)
    described: Json = {"name": name, "summary": name, "description": question.description, "tags": ["Questions"]}

    def answer(who: Asker, arguments: Json) -> Response:
        dags = _narrowed(who.dags, arguments.pop(ONLY_DAGS, None))
        began = time.thread_time()
        reply = answer_reply(source().ask_within(dags, name, arguments))
        if time.thread_time() - began > memory.LARGE_ANSWER_SECONDS:
            reply.background = BackgroundTask(memory.give_back, source())
        return reply

    def by_query(request: Request, who: Annotated[Asker, Depends(asker)]) -> Response:
        return answer(who, _from_query(request, kind, schema))

    async def by_body(request: Request, who: Annotated[Asker, Depends(asker)]) -> Response:
        return await run_in_threadpool(answer, who, await read_json(request, Json))

    parameters = [
        {"name": key, "in": "query", "required": key in schema["required"], "schema": each}
        for key, each in schema["properties"].items()
    ]
    body = documented(schema | {"properties": schema["properties"] | {ONLY_DAGS: _DAG_LIST}})
    routes.get(f"/ask/{name}", openapi_extra={"parameters": parameters}, **described)(by_query)
    routes.post(f"/ask/{name}", openapi_extra=body, **described)(by_body)


def _add_change(
    routes: APIRouter, name: str, question: Question, source: Callable[[], Source], asker: Callable[..., Any]
) -> None:
    body = documented(schema_of(question.arguments))
    description = question.description

    @routes.post(
        f"/change/{name}", name=name, summary=name, description=description, tags=["Changes"], openapi_extra=body
    )
    async def change(request: Request, who: Annotated[Asker, Depends(asker)]) -> Response:
        if not _may_change(who):
            raise HTTPException(403, "only an admin may change the store")
        arguments = await read_json(request, Json)
        return await run_in_threadpool(lambda: JsonReply(source().change(name, **arguments)))


def _may_change(who: Asker) -> bool:
    return who.may_change and who.dags is None


def _narrowed(permitted: Collection[str] | None, wanted: object) -> Collection[str] | None:
    if wanted is None:
        return permitted
    try:
        dags = msgspec.convert(wanted, set[str])
    except msgspec.ValidationError:
        raise ContrailError(f"`{ONLY_DAGS}` is a list of DAG ids") from None
    return dags if permitted is None else dags.intersection(permitted)


def _from_query(request: Request, kind: type[msgspec.Struct], schema: Json) -> Json:
    """A list is given by repeating its parameter."""
    lists = {
        key
        for key, each in schema["properties"].items()
        if any(option.get("type") == "array" for option in each.get("anyOf", [each]))
    }
    query = request.query_params
    try:
        typed = msgspec.convert(
            {key: query.getlist(key) if key in lists else query[key] for key in query}, kind, strict=False
        )
    except msgspec.ValidationError as error:
        raise ContrailError(str(error)) from None
    return {key: msgspec.to_builtins(getattr(typed, key)) for key in query}
