"""Send spooled events to a Contrail server."""

import json
from collections.abc import Sequence

import httpx

from contrail.delivery import fitting
from contrail.delivery.spool import Spool
from contrail.model.facets import Json
from contrail.support import settings
from contrail.support.errors import ContrailError

_TOO_LARGE = 413
_BAD_CONTENT = (400, _TOO_LARGE, 422)


class DeliveryError(ContrailError):
    """The server has not taken the events, which stay in the spool."""


class Sender:
    def __init__(self, url: str, token: str | None, timeout: float) -> None:
        self._url = f"{url.rstrip('/')}/api/v1/lineage/batch"
        self._headers = {"Content-Type": "application/json"}
        if token:
            self._headers["Authorization"] = f"Bearer {token}"
        self._timeout = timeout

    @classmethod
    def from_settings(cls, timeout: float = 60) -> "Sender | None":
        url = settings.setting("url")
        return cls(url, settings.ingest_token(), timeout) if url else None

    def commit(self, events: Sequence[bytes]) -> None:
        """Return only when each event is committed, or has been set aside as one that will never be taken."""
        response = self._post(b"[" + b",".join(events) + b"]")
        if response.status_code in _BAD_CONTENT:
            self._commit_in_pieces(events, response.status_code)
            return
        for failure in _failures_in(response):
            self._give_up(events[failure["index"]], failure.get("reason", ""))

    def _commit_in_pieces(self, events: Sequence[bytes], status: int) -> None:
        if len(events) > 1:
            middle = len(events) // 2
            self.commit(events[:middle])
            self.commit(events[middle:])
            return
        (event,) = events
        parts = _smaller(event) if status == _TOO_LARGE else []
        for part in parts:
            self.commit([part])
        if not parts:
            self._give_up(event, f"HTTP {status}")

    def _give_up(self, event: bytes, reason: str) -> None:
        """Its run must neither pass for fully seen nor stay running."""
        Spool.from_settings().set_aside(event, reason)
        for stand_in in _stand_ins(event):
            response = self._post(fitting.encode([stand_in]))
            if response.status_code not in _BAD_CONTENT and not _failures_in(response):
                return

    def _post(self, body: bytes) -> httpx.Response:
        try:
            # Loading certificates takes longer than the request, so it is left out where there is no TLS.
            verify = not self._url.startswith("http://")
            return httpx.post(self._url, content=body, headers=self._headers, timeout=self._timeout, verify=verify)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise DeliveryError(f"the server at [contrail] url could not be reached ({type(error).__name__})") from None


def _failures_in(response: httpx.Response) -> list[Json]:
    """Those of events that the server will never take."""
    if response.status_code in (401, 403):
        raise DeliveryError(f"the server refused [contrail] token (HTTP {response.status_code})")
    if not response.is_success:
        raise DeliveryError(f"the server answered HTTP {response.status_code}")
    if response.status_code == 204:
        return []
    try:
        failures: list[Json] = response.json().get("failed_events") or []
    except (ValueError, AttributeError):
        raise DeliveryError("[contrail] url answered with something other than a lineage server's reply") from None
    if any(failure.get("retriable") for failure in failures):
        raise DeliveryError("the server asked for some events to be sent again")
    return failures


def _stand_ins(event: bytes) -> list[Json]:
    try:
        return fitting.stand_ins(json.loads(event))
    except ValueError:  # its file was damaged
        return []


def _smaller(event: bytes) -> list[bytes]:
    """For a proxy that takes less than the server does. The result is empty where the event is small already."""
    for limit in fitting.SMALLER_BYTES:
        if limit < len(event):
            parts = [fitting.encode(part) for part in fitting.fit(json.loads(event), max_bytes=limit)]
            return parts if max(map(len, parts)) < len(event) else []
    return []
