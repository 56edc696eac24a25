"""Outlast a restart of the store, and give up on one that stays silent, whichever client is in use.

No limit applies to a transfer as a whole, so a large one takes as long as it needs.
"""

import contextvars
import random
import re
import threading
import time
from collections.abc import Callable, Iterator
from concurrent import futures
from typing import NamedTuple, TypeVar

from contrail.storage.errors import StoreUnavailable

T = TypeVar("T")

_FIRST_PAUSE = 0.1
_LONGEST_PAUSE = 2.0

# By name, so that no client has to be imported: Python's, botocore's, aiohttp's and Azure's.
_NETWORK_ERRORS = {
    "ConnectionError",
    "TimeoutError",
    "HTTPClientError",
    "IncompleteReadError",
    "ClientConnectionError",
    "ClientPayloadError",
    "ServiceRequestError",
    "ServiceResponseError",
}
_TEMPORARY_STATUSES = {408, 429, 500, 502, 503, 504}
# obstore has one class for all of these, and tells them apart only in its text.
_OBSTORE_STATUS = re.compile(r"non-2xx status code: (\d+)")
_OBSTORE_NETWORK_ERROR = re.compile(r"error sending request|request or response body error|error decoding response")
_OBSTORE_DETAIL = re.compile(r"(?<=<Code>)\w+|InvalidCertificate|ConnectionRefused|ConnectionReset|TimedOut|dns error")
_UNTRUSTED = re.compile(r"CERTIFICATE_VERIFY_FAILED|InvalidCertificate|SSL validation failed.*No such file")


class Limits(NamedTuple):
    """In seconds."""

    silence: float = 20
    """After this long without a byte, a request is made again."""
    outage: float = 60
    """After this long without an answer, it fails."""


class Retries:
    """One for each store, so that its requests share what is known of an outage."""

    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self._outage_began = 0.0
        self._gave_up = float("-inf")

    def repeat(self, request: Callable[[], T]) -> T:
        """Make the request until it succeeds, fails for a lasting reason, or the outage has gone on for too long."""
        answered = self._last_answer()
        pause = _FIRST_PAUSE
        while True:
            started = time.monotonic()
            try:
                return request()
            except Exception as error:
                if not is_temporary(error):
                    raise
                now = time.monotonic()
                is_first_failure = pause == _FIRST_PAUSE
                if is_first_failure and now - started > 1.5 * self.limits.silence:
                    # It could last that long only because bytes were moving.
                    answered = now - self.limits.silence
                if now - answered >= self.limits.outage:
                    raise self._give_up(answered, reason_for(error)) from error
            time.sleep(pause * random.uniform(0.5, 1))
            pause = min(2 * pause, _LONGEST_PAUSE)

    def watch(self, transfer: Callable[[], T], probe: Callable[[], object]) -> T:
        """For a client that does not show its progress: wait for as long as the store answers the `probe` request."""
        answered = self._last_answer()
        has_asked = False

        def ask() -> None:
            nonlocal answered
            try:
                probe()
            except Exception as error:
                if is_temporary(error):
                    return
            answered = time.monotonic()

        outcome = _start(transfer)
        while not futures.wait([outcome], self.limits.silence / 4).done:
            if has_asked and time.monotonic() - answered >= self.limits.outage:
                raise self._give_up(answered, "a transfer stands still")
            _start(ask)
            has_asked = True
        return outcome.result()

    def _last_answer(self) -> float:
        """Requests that follow one on which we gave up share its outage, or a hundred would wait a hundred times."""
        now = time.monotonic()
        return self._outage_began if now - self._gave_up < _LONGEST_PAUSE else now

    def _give_up(self, answered: float, reason: str) -> StoreUnavailable:
        self._outage_began = answered
        self._gave_up = time.monotonic()
        return StoreUnavailable(f"the store has not answered for {self._gave_up - answered:.0f} s ({reason})")


def is_temporary(error: BaseException) -> bool:
    """Whether the request may well succeed if it is made again."""
    if isinstance(error, StoreUnavailable | FileNotFoundError):
        return False
    causes = list(_causes(error))
    if any(_UNTRUSTED.search(str(cause)) for cause in causes):
        return False
    for cause in causes:
        if status := _status(cause):
            # S3 answers an upload that stalled with 400.
            return status in _TEMPORARY_STATUSES or "(RequestTimeout)" in str(cause)
        if any(base.__name__ in _NETWORK_ERRORS for base in type(cause).__mro__):
            return True
        if _OBSTORE_NETWORK_ERROR.search(_first_line(cause)):
            return True
    return False


def reason_for(error: BaseException) -> str:
    """One line. obstore names the true cause far below its first."""
    line = _first_line(error).partition(": <?xml")[0]
    details = _OBSTORE_DETAIL.search(str(error))
    if details and details[0] not in line:
        return f"{line}: {details[0]}"
    return line


def _first_line(error: BaseException) -> str:
    return str(error).partition("\n")[0] or type(error).__name__


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__


def _status(error: BaseException) -> int | None:
    """The HTTP status with which the store answered, if it did."""
    response = getattr(error, "response", None)
    if isinstance(response, dict):  # botocore
        status = response.get("ResponseMetadata", {}).get("HTTPStatusCode")
    elif found := _OBSTORE_STATUS.search(_first_line(error)):
        status = int(found[1])
    else:  # Azure, gcsfs
        status = getattr(error, "status_code", None) or getattr(error, "code", None)
    return status if isinstance(status, int) and status >= 300 else None


def _start(function: Callable[[], T]) -> "futures.Future[T]":
    """In a daemon thread, since a pool's thread that waits for a frozen store would keep the process from ending."""
    outcome: futures.Future[T] = futures.Future()

    def run() -> None:
        try:
            outcome.set_result(function())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=(run,), name="contrail-storage", daemon=True).start()
    return outcome
