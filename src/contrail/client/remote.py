"""A Contrail server, used as if it were a store."""

import contextlib
import gzip
import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any
from urllib.parse import quote

import httpx
import msgspec

from contrail.client.arguments import encode
from contrail.model.events import MAX_EVENT_BYTES, InvalidEventError, check_event
from contrail.model.facets import Json
from contrail.store import Receipt, StoreUnavailableError, carrying
from contrail.store.database.engines import without_password
from contrail.store.read.find import AmbiguousNameError, NotFoundError
from contrail.support import settings
from contrail.support.errors import ContrailError

API = "/api/contrail/v1"
ONLY_DAGS = "only_dags"
"""The key in a question's body that limits the answer to some DAGs."""

_EVENTS_PER_REQUEST = 10_000
# A rebuild answers only when it is done, so reading has no limit of time.
_TIMEOUT = httpx.Timeout(60, connect=10, read=None)


class _AmbiguousThereError(AmbiguousNameError):
    def __init__(self, message: str, candidates: list[str]) -> None:
        ContrailError.__init__(self, message)
        self.candidates = candidates


class _Refusal(msgspec.Struct):
    message: str
    candidates: list[str] = []


class RemoteBackend:
    def __init__(self, url: str, token: str | None = None) -> None:
        self.url = without_password(url)
        self._is_token_given = token is not None
        if token is None:
            token = os.environ.get("CONTRAIL_TOKEN") or settings.setting("token") or ""
        token = token.strip()
        if not (token.isascii() and token.isprintable()):
            source = "that was given" if self._is_token_given else "in CONTRAIL_TOKEN or [contrail] token"
            raise ContrailError(f"the token {source} holds characters that no token has")
        headers = {"Content-Type": "application/json"}
        if token:
            headers["Authorization"] = f"Bearer {token}"
        # Loading certificates takes longer than a request, so it is left out where there is no TLS.
        verify = not url.lower().startswith("http://")
        try:
            self._client = httpx.Client(
                base_url=url.rstrip("/") + API, headers=headers, timeout=_TIMEOUT, verify=verify
            )
        except httpx.InvalidURL:
            raise ContrailError(f"{self.url!r} is not a server's address, such as http://127.0.0.1:5000") from None

    def ask(self, question: str, /, **arguments: Any) -> Json:
        return self.ask_within(None, question, arguments)

    def ask_within(self, dags: Collection[str] | None, question: str, arguments: Mapping[str, Any]) -> Json:
        body = dict(arguments)
        if dags is not None:
            body[ONLY_DAGS] = sorted(dags)
        return self._call("POST", f"ask/{question}", content=encode(body))

    def change(self, action: str, /, **arguments: Any) -> Json:
        return self._call("POST", f"change/{action}", content=encode(arguments))

    def ingest(self, events: Sequence[bytes]) -> Receipt:
        texts, refused = {}, []
        for position, event in enumerate(events):
            try:
                texts[position], _ = check_event(event)
            except InvalidEventError as error:
                refused.append((position, str(error)))
        added = duplicates = 0
        for positions in _requests(texts):
            body = gzip.compress(b"[%s]" % b",".join(texts[each] for each in positions), compresslevel=1)
            receipt = Receipt(**self._call("POST", "events", content=body, headers={"Content-Encoding": "gzip"}))
            added, duplicates = added + receipt.added, duplicates + receipt.duplicates
            refused += [(positions[index], reason) for index, reason in receipt.refused]
        return Receipt(added, duplicates, sorted(refused))

    def events(self, since: str | None, until: str | None) -> Iterator[bytes]:
        span = {key: value for key, value in (("since", since), ("until", until)) if value}
        with self._request("GET", "events", params=span) as response:
            # httpx's own `iter_lines` would also cut at U+2028, which may stand in a name.
            rest = b""
            for chunk in response.iter_bytes(1 << 20):
                *lines, rest = (rest + chunk).split(b"\n")
                yield from lines

    def offer_stated(self) -> carrying.Offer:
        return msgspec.convert(self._call("GET", "stated"), carrying.Offer)

    def take_stated(self, stated: Json) -> carrying.Outcome:
        return msgspec.convert(self._call("POST", "stated", content=encode(stated)), carrying.Outcome)

    def send_alerts(self) -> Json:
        return self._call("POST", "alerts/send")

    def create_token(self, name: str, scope: str) -> Json:
        return self._call("POST", "tokens", content=encode({"name": name, "scope": scope}))

    def revoke_token(self, name: str) -> Json:
        return self._call("DELETE", f"tokens/{quote(name, safe='', errors='replace')}")

    def list_tokens(self) -> Json:
        return self._call("GET", "tokens")

    def close(self) -> None:
        self._client.close()

    def _call(self, method: str, path: str, **options: Any) -> Json:
        with self._request(method, path, **options) as response:
            try:
                return msgspec.json.decode(response.read(), type=Json)
            except msgspec.DecodeError:
                raise ContrailError(f"{self.url} does not answer like a Contrail server") from None

    @contextlib.contextmanager
    def _request(self, method: str, path: str, **options: Any) -> Iterator[httpx.Response]:
        try:
            with self._client.stream(method, path, **options) as response:
                if not response.is_success:
                    raise self._error(response)
                yield response
        except httpx.HTTPError as error:
            raise StoreUnavailableError(f"the server at {self.url} cannot be reached: {error}") from None

    def _error(self, response: httpx.Response) -> ContrailError:
        status = response.status_code
        if response.next_request:
            # Following it could hand the token to another host.
            target = without_password(str(response.next_request.url).partition(API)[0].partition("?")[0])
            return ContrailError(f"{self.url} redirects to {target}: name that address, if it is the server's")
        try:
            refusal = msgspec.json.decode(response.read(), type=_Refusal)
        except msgspec.DecodeError:
            refusal = None
        if status >= 500:
            cause = refusal.message if refusal else f"HTTP {status}"
            return StoreUnavailableError(f"the server at {self.url} cannot answer: {cause}")
        if refusal is None or refusal.message.endswith("Not Found"):
            return ContrailError(f"{self.url} answered HTTP {status}: it is no Contrail server, or an older one")
        if status in (401, 403) and not self._is_token_given:
            return ContrailError(f"{refusal.message}. Commands read the token from CONTRAIL_TOKEN or [contrail] token.")
        if refusal.candidates:
            return _AmbiguousThereError(refusal.message, refusal.candidates)
        if status == 404:
            return NotFoundError(refusal.message)
        return ContrailError(refusal.message)


def _requests(texts: Mapping[int, bytes]) -> Iterator[list[int]]:
    positions: list[int] = []
    size = 0
    for position, text in texts.items():
        if positions and (size + len(text) > MAX_EVENT_BYTES or len(positions) == _EVENTS_PER_REQUEST):
            yield positions
            positions, size = [], 0
        positions.append(position)
        size += len(text)
    if positions:
        yield positions
