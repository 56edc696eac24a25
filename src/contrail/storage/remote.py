"""What every store across a network shares: it keeps several requests under way, and outlasts a short outage."""

import abc
import collections
import contextlib
import io
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from contrail.storage import Readable, Store
from contrail.storage.errors import BrokenUpload, StorageError, StoreUnavailable
from contrail.storage.paths import BasePath
from contrail.storage.retries import Limits, Retries
from contrail.support.time_limit import within

PART_SIZE = 8 * 2**20
PARTS_UNDER_WAY = 4
READS_UNDER_WAY = 16


class RemoteStore(Store):
    def __init__(self, base: BasePath, limits: Limits) -> None:
        super().__init__(base)
        self._retries = Retries(limits)

    def read_many(self, names: list[str]) -> list[bytes | None]:
        def read(name: str) -> bytes | None:
            try:
                return self.read(name)
            except StoreUnavailable:
                raise
            except StorageError:
                return None

        with ThreadPoolExecutor(READS_UNDER_WAY) as pool:
            return list(pool.map(read, names))

    @contextlib.contextmanager
    def _open(self, name: str, expected_size: int) -> Iterator[Readable]:
        if expected_size <= PART_SIZE:
            yield io.BytesIO(self._read(name))
        else:
            with contextlib.closing(self._parts(name)) as parts:
                yield _PartReader(parts)

    def _parts(self, name: str) -> Generator[Any, None, None]:
        size = self._size(name)
        under_way: collections.deque[Future[Any]] = collections.deque()
        pool = ThreadPoolExecutor(PARTS_UNDER_WAY)
        try:
            for start in range(0, size, PART_SIZE):
                under_way.append(pool.submit(self._read_range, name, start, min(size, start + PART_SIZE)))
                if len(under_way) > PARTS_UNDER_WAY:
                    yield under_way.popleft().result()
            while under_way:
                yield under_way.popleft().result()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def _clean_up(self, failure: BaseException, remove: Callable[[], object]) -> None:
        """Remove what a failed upload has left, if the store is there to do it."""
        if not isinstance(failure, StoreUnavailable | BrokenUpload):
            with contextlib.suppress(Exception):
                within(self._retries.limits.silence, remove)

    @abc.abstractmethod
    def _size(self, name: str) -> int: ...

    @abc.abstractmethod
    def _read_range(self, name: str, start: int, end: int) -> Any: ...


class _PartReader:
    def __init__(self, parts: Iterator[Any]) -> None:
        self._parts = parts
        self._rest = memoryview(b"")

    def readinto(self, target: memoryview, /) -> int:
        if not self._rest:
            self._rest = memoryview(next(self._parts, b""))
        count = min(len(target), len(self._rest))
        target[:count] = self._rest[:count]
        self._rest = self._rest[count:]
        return count
