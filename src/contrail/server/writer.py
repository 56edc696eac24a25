"""The process's one writer of events. What arrives during a commit shares the next one."""

import asyncio
import logging
import queue
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from typing import NamedTuple

from contrail.server.metrics import Metrics
from contrail.store import Store, StoreUnavailableError
from contrail.store.entries import Entry

log = logging.getLogger(__name__)

WAIT_SECONDS = 25
_EVENTS_PER_COMMIT = 2000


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
        for group in self._groups():
            if wanted := [order for order in group if order.outcome.set_running_or_notify_cancel()]:
                self._settle(wanted)

    def _groups(self) -> Iterator[list[_Order]]:
        group: list[_Order] = []
        size = 0
        while order := self._orders.get():
            if order.alone:
                yield [order]
            else:
                group.append(order)
                size += len(order.entries)
            if size >= _EVENTS_PER_COMMIT or self._orders.empty():
                yield group
                group, size = [], 0
        yield group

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
            first, second = self._append(entries[:middle]), self._append(entries[middle:])
            return Committed(first.added + second.added, first.failed + [middle + each for each in second.failed])
        self._metrics.committed(added, len(entries) - added, time.perf_counter() - began)
        return Committed(added, [])
