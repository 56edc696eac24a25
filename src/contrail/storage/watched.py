"""Stores whose client cannot tell a slow upload from one that stands still."""

import abc
import contextlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, TypeVar

from contrail.storage import Write
from contrail.storage.errors import BrokenUpload
from contrail.storage.remote import PART_SIZE, RemoteStore
from contrail.storage.retries import is_temporary, reason_for

T = TypeVar("T")

SMALL_UPLOAD = 128 * 2**10
"""Sent within the limit on silence over any link, so it needs no watching."""
PROBE_NAME = ".contrail/probe"
"""No object has this name. That the store says so shows that it is there."""


class WatchedStore(RemoteStore):
    @contextlib.contextmanager
    def _create(self, name: str) -> Iterator[Write]:
        held: list[bytes] = []
        held_size = 0
        stream = None

        def write(data: Any) -> None:
            nonlocal held_size, stream
            held.append(bytes(data))
            held_size += len(held[-1])
            if held_size >= PART_SIZE:
                if stream is None:
                    stream = self._stream_step(partial(self._open_stream, name))
                self._stream_step(partial(pass_on, stream))
                held_size = 0

        def pass_on(stream: Any) -> None:
            for piece in held:
                stream.write(piece)
            held.clear()

        def finish(stream: Any) -> None:
            pass_on(stream)
            stream.close()

        def remove(stream: Any) -> None:
            # These clients cannot abandon an upload, whose parts would be kept, and paid for, unseen.
            stream.close()
            self._delete(name)

        try:
            yield write
            if stream is not None:
                self._stream_step(partial(finish, stream))
            elif held_size <= SMALL_UPLOAD:
                self._put_small(name, b"".join(held))
            else:
                self._transfer(partial(self._put, name, b"".join(held)))
        except BaseException as failure:
            if stream is not None:
                self._clean_up(failure, partial(remove, stream))
                self._forget_stream(stream)
            raise

    def _transfer(self, request: Callable[[], T]) -> T:
        """Make a request that may take long, and can be made again."""
        return self._retries.repeat(partial(self._watch, request))

    def _stream_step(self, step: Callable[[], T]) -> T:
        """A stream is of no use after a failure that its client did not overcome by itself."""
        try:
            return self._watch(step)
        except Exception as error:
            if not is_temporary(error):
                raise
            with contextlib.suppress(FileNotFoundError):
                self._transfer(self._probe)
            raise BrokenUpload(reason_for(error)) from error

    def _watch(self, request: Callable[[], T]) -> T:
        return self._retries.watch(request, self._probe)

    def _forget_stream(self, stream: Any) -> None:
        """See that the stream sends nothing when it is collected."""

    @abc.abstractmethod
    def _probe(self) -> object:
        """Ask once for `PROBE_NAME`."""

    @abc.abstractmethod
    def _put_small(self, name: str, data: bytes) -> None: ...

    @abc.abstractmethod
    def _put(self, name: str, data: bytes) -> object: ...

    @abc.abstractmethod
    def _open_stream(self, name: str) -> Any: ...
