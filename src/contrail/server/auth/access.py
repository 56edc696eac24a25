"""Who is asking, by a Bearer token, a browser's cookie or their user on this machine, and whether they may."""

import asyncio
from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, Depends, HTTPException, Request, Response
from fastapi.responses import RedirectResponse
from fastapi.security import HTTPBearer
from starlette.concurrency import run_in_threadpool

from contrail.client.remote import API as PREFIX
from contrail.server.auth.asker import Asker
from contrail.server.auth.local_users import LocalUsers
from contrail.server.auth.tokens import Holder, Scope, Tokens
from contrail.server.bodies import read_json
from contrail.server.openapi import documented
from contrail.server.replies import JsonReply
from contrail.support.json_schema import schema_of

COOKIE = "contrail_token"
SESSION_DAYS = 30
LOGIN_PATH = "/login"

_SMALL_BODY = 4096
_CHALLENGE = {"WWW-Authenticate": "Bearer"}
_NEEDS_TOKEN = "this server needs a token: send `Authorization: Bearer TOKEN`"
_NOT_A_LOCAL_USER = (
    "without a token, this server answers only users of its machine who could {} its store themselves. "
    "Send a token, or open the link if the server printed one"
)


class Login(msgspec.Struct):
    token: Annotated[str, msgspec.Meta(max_length=200)]


class NewToken(msgspec.Struct):
    name: str
    scope: Scope


class Access:
    def __init__(self, tokens: Tokens, local_users: LocalUsers | None) -> None:
        """Without `local_users`, everyone needs a token."""
        self._tokens = tokens
        self._local_users = local_users

    def needs(self, scope: Scope) -> list[Any]:
        """The dependencies that let in whoever has this scope, and an admin."""

        async def check(request: Request) -> None:
            await self._admit(request, scope)

        # The second only tells the API's documentation to ask for a token.
        return [Depends(check), Depends(HTTPBearer(auto_error=False))]

    async def asker(self, request: Request) -> Asker:
        holder = await self._admit(request, "read")
        return Asker(name=holder.name or None, may_change=holder.scope == "admin", may_log_out=bool(holder.name))

    def router(self) -> APIRouter:
        router = APIRouter(prefix=PREFIX, tags=["Access"])
        router.post("/session", status_code=204, openapi_extra=documented(schema_of(Login)))(self.log_in)
        router.delete("/session", status_code=204)(self.log_out)
        admin = self.needs("admin")
        router.get("/tokens", dependencies=admin)(self.list_tokens)
        router.post("/tokens", dependencies=admin, openapi_extra=documented(schema_of(NewToken)))(self.create_token)
        router.delete("/tokens/{name}", dependencies=admin)(self.revoke_token)
        whole = APIRouter()
        whole.include_router(router)
        whole.get(LOGIN_PATH, include_in_schema=False)(self.log_in_by_link)
        return whole

    async def log_in(self, request: Request) -> Response:
        """Keep a read or admin token in a cookie that scripts cannot read and other sites cannot use."""
        token = (await read_json(request, Login, _SMALL_BODY)).token.strip()
        _check_scope(await self._holder(token), "read")
        return _with_cookie(Response(status_code=204), request, token)

    async def log_in_by_link(self, request: Request, key: str) -> Response:
        if not (self._local_users and self._local_users.is_key(key)):
            raise HTTPException(401, "this link is not valid: use the one that the server printed at its last start")
        return _with_cookie(RedirectResponse("/", 303), request, key)

    async def log_out(self) -> Response:
        """Forget the cookie."""
        reply = Response(status_code=204)
        reply.delete_cookie(COOKIE, httponly=True, samesite="strict")
        return reply

    def list_tokens(self) -> Response:
        """Each token's name and scope, and when it was made and revoked."""
        return JsonReply(self._tokens.list_tokens())

    async def create_token(self, request: Request) -> Response:
        """Make a token. It is never shown again."""
        wanted = await read_json(request, NewToken, _SMALL_BODY)
        return JsonReply(await run_in_threadpool(self._tokens.create_token, wanted.name, wanted.scope))

    def revoke_token(self, name: str) -> Response:
        """End a token, and the browser sessions that were opened with it."""
        return JsonReply(self._tokens.revoke_token(name))

    async def _admit(self, request: Request, scope: Scope) -> Holder:
        """A local user has what their user or their token allows, whichever is more."""
        token = _presented(request)
        if self._local_users is None:
            if not token:
                raise HTTPException(401, _NEEDS_TOKEN, _CHALLENGE)
            return _check_scope(await self._holder(token), scope)

        # Tasks send their events as whichever user they run as.
        if scope == "ingest":
            return Holder("", scope)
        user = Holder("", await self._local_users.scope_of(request))
        if user.scope == "admin":
            return user
        holder = await self._holder(token) if token else None
        if holder and holder.scope in (scope, "admin"):
            return holder
        if user.scope == scope:
            return user
        if token:
            return _check_scope(holder, scope)
        raise HTTPException(401, _NOT_A_LOCAL_USER.format("read" if scope == "read" else "change"), _CHALLENGE)

    async def _holder(self, token: str) -> Holder | None:
        if self._local_users and self._local_users.is_key(token):
            return Holder("link", "admin")
        return self._tokens.recent_holder(token) or await asyncio.to_thread(self._tokens.holder, token)


def _check_scope(holder: Holder | None, scope: Scope) -> Holder:
    if holder is None:
        raise HTTPException(401, "the token is unknown or has been revoked", _CHALLENGE)
    if holder.scope not in (scope, "admin"):
        raise HTTPException(403, f"this needs a token of the scope {scope}, and this one's is {holder.scope}")
    return holder


def _with_cookie(reply: Response, request: Request, token: str) -> Response:
    # Behind a proxy that ends TLS, only the browser knows that the page came over HTTPS.
    secure = request.headers.get("origin", request.scope["scheme"]).startswith("https")
    reply.set_cookie(COOKIE, token, SESSION_DAYS * 86_400, secure=secure, httponly=True, samesite="strict")
    return reply


def _presented(request: Request) -> str | None:
    kind, _, token = request.headers.get("authorization", "").partition(" ")
    if kind.lower() == "bearer":
        return token.strip()
    return request.cookies.get(COOKIE)
