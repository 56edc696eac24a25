"""Stores that obstore reaches: S3 where it acts as boto3 does, and the other clouds where there is no Airflow."""

import functools
import os
import sys
from collections.abc import Callable, Iterator
from datetime import timedelta
from typing import Any

from contrail.storage import Entry
from contrail.storage.paths import BasePath
from contrail.storage.remote import PART_SIZE, PARTS_UNDER_WAY
from contrail.storage.retries import Limits
from contrail.storage.watched import PROBE_NAME, WatchedStore

Connect = Callable[[dict[str, Any], dict[str, Any]], Any]
"""Makes one of obstore's stores, given its client options and its settings for retries."""

_NO_LIMIT = timedelta(days=1)  # obstore cannot be told to have none
_LONGEST_UPLOAD = timedelta(minutes=20)  # of one part, in case its connection is lost while the store answers others
_NO_RETRIES = {"max_retries": 0}
_STREAM_RETRIES = {
    "max_retries": 1000,
    "retry_timeout": timedelta(minutes=10),  # a request's signature lasts for 15
    "backoff": {"base": 2, "init_backoff": timedelta(seconds=0.1), "max_backoff": timedelta(seconds=2)},
}

_inherited_obstore = False


def _note_fork() -> None:
    global _inherited_obstore
    _inherited_obstore = "obstore" in sys.modules


os.register_at_fork(after_in_child=_note_fork)


def can_run_here() -> bool:
    """obstore's threads do not survive a fork, and a request made without them waits for ever."""
    return not _inherited_obstore


def open_bucket(
    base: BasePath, limits: Limits, endpoint: str, region: str, credentials: Callable[[], Any]
) -> "ObstoreStore":
    """An S3 bucket."""
    from obstore.store import S3Store

    def connect(options: Any, retries: Any) -> Any:
        return S3Store(
            base.bucket,
            endpoint=endpoint.rstrip("/"),
            aws_endpoint_url_s3=endpoint.rstrip("/"),  # or else the variable of that name would come first
            region=region,
            unsigned_payload=endpoint.startswith("https:"),  # as boto3 does
            credential_provider=credentials,
            client_options=options,
            retry_config=retries,
        )

    return ObstoreStore(base, limits, connect, base.prefix)


def open_url(base: BasePath, limits: Limits) -> "ObstoreStore":
    """Any other store, with the credentials that obstore finds in the environment or on the machine."""
    from obstore.store import from_url

    def connect(options: Any, retries: Any) -> Any:
        return from_url(base.as_written, client_options=options, retry_config=retries)

    return ObstoreStore(base, limits, connect, "")


class ObstoreStore(WatchedStore):
    """It has several clients, because obstore takes the time in which it sends a request's body for silence."""

    def __init__(self, base: BasePath, limits: Limits, connect: Connect, prefix: str) -> None:
        import obstore

        super().__init__(base, limits)
        self._obstore: Any = obstore
        self._connect = connect
        self._prefix = prefix
        self._client = self._new_client(timedelta(seconds=limits.silence), _NO_RETRIES)

    def _new_client(self, silence: timedelta, retries: dict[str, Any]) -> Any:
        return self._connect({"allow_http": True, "timeout": _NO_LIMIT, "read_timeout": silence}, retries)

    @functools.cached_property
    def _upload_client(self) -> Any:
        return self._new_client(_LONGEST_UPLOAD, _NO_RETRIES)

    @functools.cached_property
    def _stream_client(self) -> Any:
        return self._new_client(_LONGEST_UPLOAD, _STREAM_RETRIES)

    def _probe(self) -> object:
        return self._client.head(self._key(PROBE_NAME))

    def _put_small(self, name: str, data: bytes) -> None:
        self._retries.repeat(lambda: self._client.put(self._key(name), data))

    def _put(self, name: str, data: bytes) -> object:
        return self._upload_client.put(self._key(name), data, use_multipart=False)

    def _open_stream(self, name: str) -> Any:
        return self._obstore.open_writer(
            self._stream_client, self._key(name), buffer_size=PART_SIZE, max_concurrency=PARTS_UNDER_WAY
        )

    def _read(self, name: str) -> bytes:
        return bytes(self._retries.repeat(lambda: self._client.get(self._key(name)).bytes()))

    def _size(self, name: str) -> int:
        return int(self._retries.repeat(lambda: self._client.head(self._key(name)))["size"])

    def _read_range(self, name: str, start: int, end: int) -> Any:
        return self._retries.repeat(lambda: self._client.get_range(self._key(name), start=start, end=end))

    def _delete(self, name: str) -> None:
        self._retries.repeat(lambda: self._client.delete(self._key(name)))

    def _entries(self, recursive: bool) -> Iterator[Entry]:
        def listing() -> Any:
            if recursive:
                return self._client.list(self._prefix or None).collect()
            return self._client.list_with_delimiter(self._prefix or None)["objects"]

        for found in self._retries.repeat(listing):
            yield Entry(found["path"][len(self._prefix) :], found["size"], found["last_modified"])

    def _key(self, name: str) -> str:
        return self._prefix + name
