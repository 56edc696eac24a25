"""S3 through obstore."""

import contextlib
import os
import sys
from collections.abc import Callable, Iterator
from datetime import timedelta
from pathlib import Path
from typing import Any

from contrail.storage import Entry, Write
from contrail.storage.remote import PART_SIZE, PARTS_UNDER_WAY, RemoteStore
from contrail.xcom.locations import BasePath

_inherited_obstore = False


def _note_fork() -> None:
    global _inherited_obstore
    _inherited_obstore = "obstore" in sys.modules


os.register_at_fork(after_in_child=_note_fork)


def can_run_here() -> bool:
    """obstore's threads do not survive a fork, and a request made without them waits for ever."""
    return not _inherited_obstore


class ObstoreStore(RemoteStore):
    def __init__(self, base: BasePath, endpoint: str, region: str, credentials: Callable[[], Any]) -> None:
        import obstore
        from obstore.store import S3Store

        super().__init__(base)
        self._obstore: Any = obstore
        is_tls = endpoint.startswith("https:")
        options: Any = {"allow_http": not is_tls, "timeout": timedelta(minutes=5)}
        if is_tls and (bundle := os.environ.get("AWS_CA_BUNDLE")):
            options["root_certificate"] = Path(bundle).read_bytes()
        self._bucket = S3Store(
            base.bucket,
            endpoint=endpoint.rstrip("/"),
            region=region,
            unsigned_payload=is_tls,  # as boto3 does
            credential_provider=credentials,
            client_options=options,
            retry_config={
                "max_retries": 6,
                "retry_timeout": timedelta(minutes=3),
                "backoff": {"base": 2, "init_backoff": timedelta(seconds=0.1), "max_backoff": timedelta(seconds=10)},
            },
        )

    @contextlib.contextmanager
    def _create(self, name: str) -> Iterator[Write]:
        file = self._obstore.open_writer(
            self._bucket, self._key(name), buffer_size=PART_SIZE, max_concurrency=PARTS_UNDER_WAY
        )
        try:
            yield lambda data: file.write(bytes(data))
        except BaseException:
            # The writer cannot abandon an upload, whose parts would be kept, and paid for, unseen.
            with contextlib.suppress(Exception):
                file.close()
                self._delete(name)
            raise
        file.close()

    def _read(self, name: str) -> bytes:
        return bytes(self._obstore.get(self._bucket, self._key(name)).bytes())

    def _size(self, name: str) -> int:
        return int(self._obstore.head(self._bucket, self._key(name))["size"])

    def _read_range(self, name: str, start: int, end: int) -> Any:
        return self._obstore.get_range(self._bucket, self._key(name), start=start, end=end)

    def _delete(self, name: str) -> None:
        self._obstore.delete(self._bucket, self._key(name))

    def _entries(self) -> Iterator[Entry]:
        prefix = self.base.prefix
        for page in self._obstore.list(self._bucket, prefix or None, chunk_size=1000):
            for found in page:
                yield Entry(found["path"][len(prefix) :], found["size"], found["last_modified"])

    def _key(self, name: str) -> str:
        return self.base.prefix + name
