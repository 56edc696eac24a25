"""Who is asking, by a Bearer token or a browser's cookie, and whether they may."""

import asyncio
from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, Depends, HTTPException, Request, Response
from fastapi.security import HTTPBearer
from starlette.concurrency import run_in_threadpool

from contrail.server.api import PREFIX, Asker
from contrail.server.auth.tokens import Holder, Scope, Tokens
from contrail.server.bodies import read_json
from contrail.server.openapi import documented, schema_of
from contrail.server.replies import JsonReply

COOKIE = "contrail_token"
SESSION_DAYS = 30

_SMALL_BODY = 4096
_CHALLENGE = {"WWW-Authenticate": "Bearer"}
_ANYONE = Holder("", "admin")


class Login(msgspec.Struct):
    token: Annotated[str, msgspec.Meta(max_length=200)]


class NewToken(msgspec.Struct):
    name: str
    scope: Scope


class Access:
    def __init__(self, tokens: Tokens, *, required: bool) -> None:
        self._tokens = tokens
        self._required = required

    def needs(self, scope: Scope) -> list[Any]:
        """The dependencies that let in the tokens of this scope, and an admin's."""

        async def check(request: Request) -> Holder:
            return await self._admit(_presented(request), scope)

        # The second only tells the API's documentation to ask for a token.
        return [Depends(check), Depends(HTTPBearer(auto_error=False))] if self._required else []

    async def asker(self, request: Request) -> Asker:
        holder = await self._admit(_presented(request), "read")
        return Asker(name=holder.name or None, may_change=holder.scope == "admin", may_log_out=self._required)

    def router(self) -> APIRouter:
        router = APIRouter(prefix=PREFIX, tags=["Access"])
        router.post("/session", status_code=204, openapi_extra=documented(schema_of(Login)))(self.log_in)
        router.delete("/session", status_code=204)(self.log_out)
        admin = self.needs("admin")
        router.get("/tokens", dependencies=admin)(self.list_tokens)
        router.post("/tokens", dependencies=admin, openapi_extra=documented(schema_of(NewToken)))(self.create_token)
        router.delete("/tokens/{name}", dependencies=admin)(self.revoke_token)
        return router

    async def log_in(self, request: Request) -> Response:
        """Keep a read or admin token in a cookie that scripts cannot read and other sites cannot use."""
        token = (await read_json(request, Login, _SMALL_BODY)).token.strip()
        await self._admit(token, "read")
        reply = Response(status_code=204)
        if self._required:
            # Behind a proxy that ends TLS, only the browser knows that the page came over HTTPS.
            secure = request.headers.get("origin", request.scope["scheme"]).startswith("https")
            reply.set_cookie(COOKIE, token, SESSION_DAYS * 86_400, secure=secure, httponly=True, samesite="strict")
        return reply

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

    async def _admit(self, token: str | None, scope: Scope) -> Holder:
        if not self._required:
            return _ANYONE
        if not token:
            raise HTTPException(401, "this server needs a token: send `Authorization: Bearer TOKEN`", _CHALLENGE)
        holder = self._tokens.recent_holder(token) or await asyncio.to_thread(self._tokens.holder, token)
        if holder is None:
            raise HTTPException(401, "the token is unknown or has been revoked", _CHALLENGE)
        if holder.scope not in (scope, "admin"):
            raise HTTPException(403, f"this needs a token of the scope {scope}, and this one's is {holder.scope}")
        return holder


def _presented(request: Request) -> str | None:
    kind, _, token = request.headers.get("authorization", "").partition(" ")
    return token.strip() if kind.lower() == "bearer" else request.cookies.get(COOKIE)
