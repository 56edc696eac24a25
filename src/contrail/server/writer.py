"""The process's one writer of events. What arrives during a commit shares the next one."""

import asyncio
import contextlib
import logging
import queue
import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future
from typing import NamedTuple

from contrail.server.metrics import Metrics
from contrail.store import Store, StoreUnavailableError
from contrail.store.parse.entries import Entry

log = logging.getLogger(__name__)

WAIT_SECONDS = 25
_EVENTS_PER_COMMIT = 2000
_LONGEST_LINGER = 0.02


class Committed(NamedTuple):
    added: int
    """How many were new in the commits that held these events, which may have held other senders' too."""
    failed: list[int]
    """The position of each event that passed its check, and yet makes the store fail."""


class _Order(NamedTuple):
    entries: Sequence[Entry]
    alone: bool
    outcome: "Future[Committed]"


class Writer:
    def __init__(self, store: Store, metrics: Metrics) -> None:
        self._store = store
        self._metrics = metrics
        self._orders: queue.SimpleQueue[_Order | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._work, name="contrail-writer", daemon=True)

    def __enter__(self) -> "Writer":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._orders.put(None)
        self._thread.join(WAIT_SECONDS)

    async def commit(self, entries: Sequence[Entry], *, alone: bool = False) -> Committed:
        """Return once the entries are on disk. With `alone` they share no commit, so that `added` is theirs."""
        if not entries:
            return Committed(0, [])
        order = _Order(entries, alone, Future())
        self._orders.put(order)
        try:
            return await asyncio.wait_for(asyncio.wrap_future(order.outcome), WAIT_SECONDS)
        except asyncio.TimeoutError:
            raise StoreUnavailableError(f"events waited {WAIT_SECONDS} seconds for the store") from None

    def _work(self) -> None:
        senders = 0
        deadline = 0.0
        while group := self._gather(senders, deadline):
            began = time.monotonic()
            self._commit_group(group)
            # Busy senders come back at once. Without a short wait for them, they would commit in two halves for good.
            ended = time.monotonic()
            senders = len(group) + self._orders.qsize()
            deadline = ended + min(ended - began, _LONGEST_LINGER)

    def _gather(self, senders: int, deadline: float) -> list[_Order]:
        """At least one order, and those of so many senders if they come in time. Nothing, once the writer is closed."""
        group: list[_Order] = []
        size = 0
        with contextlib.suppress(queue.Empty):
            while size < _EVENTS_PER_COMMIT:
                if not group:
                    order = self._orders.get()
                elif len(group) < senders:
                    order = self._orders.get(timeout=max(deadline - time.monotonic(), 0))
                else:
                    order = self._orders.get_nowait()
                if order is None:
                    self._orders.put(None)  # so that the next call ends too
                    break
                group.append(order)
                size += len(order.entries)
        return group

    def _commit_group(self, group: list[_Order]) -> None:
        # A sender that has stopped waiting was told to try again.
        wanted = [order for order in group if order.outcome.set_running_or_notify_cancel()]
        shared = [order for order in wanted if not order.alone]
        if shared:
            self._settle(shared)
        for order in wanted:
            if order.alone:
                self._settle([order])

    def _settle(self, orders: list[_Order]) -> None:
        try:
            added, failed = self._append([entry for order in orders for entry in order.entries])
        except StoreUnavailableError as error:
            for order in orders:
                order.outcome.set_exception(error)
            return
        start = 0
        for order in orders:
            end = start + len(order.entries)
            order.outcome.set_result(Committed(added, [each - start for each in failed if start <= each < end]))
            start = end

    def _append(self, entries: Sequence[Entry]) -> Committed:
        """Commit as one, or else in halves, until the events that cannot be committed stand alone."""
        began = time.perf_counter()
        try:
            added = self._store.append(entries)
        except StoreUnavailableError:
            raise
        except Exception:
            if len(entries) == 1:
                log.exception("An event could not be stored, and its sender is told so.")
                return Committed(0, [0])
            middle = len(entries) // 2
            first = self._append(entries[:middle])
            second = self._append(entries[middle:])
            return Committed(first.added + second.added, first.failed + [middle + each for each in second.failed])
        self._metrics.committed(added, len(entries) - added, time.perf_counter() - began)
        return Committed(added, [])
