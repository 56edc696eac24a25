"""Send spooled events to a Contrail server."""

from collections.abc import Sequence

import httpx

from contrail.delivery.spool import Spool
from contrail.support import settings
from contrail.support.errors import ContrailError

_BAD_CONTENT = (400, 413, 422)


class DeliveryError(ContrailError):
    """The server has not taken the events, which stay in the spool."""


class Sender:
    def __init__(self, url: str, token: str | None, timeout: float) -> None:
        self._url = f"{url.rstrip('/')}/api/v1/lineage/batch"
        self._headers = {"Content-Type": "application/json", **({"Authorization": f"Bearer {token}"} if token else {})}
        self._timeout = timeout

    @classmethod
    def from_settings(cls, timeout: float = 60) -> "Sender | None":
        url = settings.setting("url")
        return cls(url, settings.ingest_token(), timeout) if url else None

    def commit(self, events: Sequence[bytes]) -> None:
        """Return only when each event is committed, or has been set aside as one that will never be taken."""
        response = self._post(b"[" + b",".join(events) + b"]")
        if response.status_code in _BAD_CONTENT:
            if len(events) == 1:
                Spool.from_settings().set_aside(events[0], f"HTTP {response.status_code}")
            else:
                self.commit(events[: len(events) // 2])
                self.commit(events[len(events) // 2 :])
            return
        if response.status_code in (401, 403):
            raise DeliveryError(f"the server refused [contrail] token (HTTP {response.status_code})")
        if not response.is_success:
            raise DeliveryError(f"the server answered HTTP {response.status_code}")
        try:
            failures = [] if response.status_code == 204 else response.json().get("failed_events") or []
        except (ValueError, AttributeError):
            raise DeliveryError("[contrail] url answered with something other than a lineage server's reply") from None
        if any(failure.get("retriable") for failure in failures):
            raise DeliveryError("the server asked for some events to be sent again")
        for failure in failures:
            Spool.from_settings().set_aside(events[failure["index"]], failure.get("reason", ""))

    def _post(self, body: bytes) -> httpx.Response:
        try:
            # Loading certificates takes longer than the request, so it is left out where there is no TLS.
            verify = not self._url.startswith("http://")
            return httpx.post(self._url, content=body, headers=self._headers, timeout=self._timeout, verify=verify)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise DeliveryError(f"the server at [contrail] url could not be reached ({type(error).__name__})") from None
