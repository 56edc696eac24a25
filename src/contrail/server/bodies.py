"""Read request bodies within limits of size, time and memory."""

import asyncio
import codecs
import contextlib
import gzip
import io
import zlib
from collections.abc import AsyncIterator
from typing import TypeVar

import msgspec
from fastapi import HTTPException, Request
from starlette.requests import ClientDisconnect

from contrail.support.errors import ContrailError

MAX_BODY_BYTES = 32 << 20
MAX_BYTES_IN_FLIGHT = 256 << 20
READ_SECONDS = 120

_T = TypeVar("_T")
_STEP = 256 << 10
# A page on any site can send these without the server's consent.
_FORM_TYPES = ("application/x-www-form-urlencoded", "multipart/form-data", "text/plain")


class Intake:
    """Counts the bytes of the requests that are being read, checked or committed, and answers 503 past a cap."""

    def __init__(self) -> None:
        self.held = 0

    @contextlib.asynccontextmanager
    async def body(self, request: Request, limit: int = MAX_BODY_BYTES) -> AsyncIterator[bytes]:
        """The body after gunzip. It counts towards the cap until the block ends."""
        is_gzip = _check_headers(request, limit)
        claim = _Claim(self, limit)
        try:
            body = await asyncio.wait_for(claim.collect(request.stream()), READ_SECONDS)
            if is_gzip:
                body = await claim.collect(_gunzipped(body))
        except asyncio.TimeoutError:
            raise HTTPException(408, f"the body did not arrive within {READ_SECONDS} seconds") from None
        except ClientDisconnect:
            raise HTTPException(400, "the body was cut short") from None
        else:
            yield body.removeprefix(codecs.BOM_UTF8)
        finally:
            self.held -= claim.size


async def read_json(request: Request, kind: type[_T], limit: int = MAX_BODY_BYTES) -> _T:
    """A request's body as a checked value. No body counts as an empty object."""
    async with intake_of(request).body(request, limit) as body:
        try:
            return msgspec.json.decode(body or b"{}", type=kind)
        except (msgspec.DecodeError, UnicodeError) as error:
            raise ContrailError(f"the body cannot be used: {error}") from None
        except RecursionError:
            raise ContrailError("the body is nested too deeply") from None


def intake_of(request: Request) -> Intake:
    intake: Intake = request.app.state.intake
    return intake


class _Claim:
    def __init__(self, intake: Intake, limit: int) -> None:
        self.intake = intake
        self.limit = limit
        self.size = 0

    async def collect(self, chunks: AsyncIterator[bytes]) -> bytes:
        parts, size = [], 0
        async for chunk in chunks:
            size += len(chunk)
            if size > self.limit:
                raise _too_large(self.limit)
            if self.intake.held + len(chunk) > MAX_BYTES_IN_FLIGHT:
                raise HTTPException(503, "the server is overloaded: it holds too many bodies")
            self.intake.held += len(chunk)
            self.size += len(chunk)
            parts.append(chunk)
        return b"".join(parts)


def _check_headers(request: Request, limit: int) -> bool:
    """Refuse what can be refused unread, and tell whether the body is gzipped."""
    if request.headers.get("content-type", "").lower().startswith(_FORM_TYPES):
        raise HTTPException(415, "send the body with Content-Type: application/json")
    encoding = request.headers.get("content-encoding", "").lower() or "identity"
    if encoding not in ("identity", "gzip", "x-gzip"):
        raise HTTPException(415, "Content-Encoding must be gzip, or absent")
    if int(request.headers.get("content-length", 0)) > limit:
        raise _too_large(limit)
    return encoding != "identity"


async def _gunzipped(body: bytes) -> AsyncIterator[bytes]:
    file = gzip.GzipFile(fileobj=io.BytesIO(body))
    try:
        while True:
            if len(body) < _STEP:
                chunk = file.read(_STEP)  # quicker than handing it to a thread
            else:
                chunk = await asyncio.to_thread(file.read, _STEP)
            if not chunk:
                return
            yield chunk
    except (OSError, EOFError, zlib.error) as error:
        raise HTTPException(400, f"the body is not valid gzip: {error}") from None


def _too_large(limit: int) -> HTTPException:
    return HTTPException(413, f"the body is larger than {limit / (1 << 20):g} MB")
