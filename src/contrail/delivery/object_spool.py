"""A spool in an object store, which outlives the workers that fill it.

Run as a program, this moves the machine's own spool there. That takes a process of its own, because obstore hangs in
a fork of a process that has used it, and events are sent from a fork of the task.
"""

import contextlib
from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from contrail.delivery.spool import Spool
from contrail.support import settings
from contrail.support.errors import ContrailError


class ObjectFolder:
    def __init__(self, url: str) -> None:
        try:
            from obstore.store import from_url
        except ImportError:
            raise ContrailError("a spool in an object store needs obstore: install airflow-contrail[s3]") from None
        remote: dict[str, Any] = {
            "client_options": {"allow_http": True, "timeout": timedelta(seconds=30)},
            "retry_config": {"max_retries": 2},
        }
        self._store = from_url(url, **({"mkdir": True} if url.startswith("file:") else remote))

    def sizes(self) -> dict[str, int]:
        return {item["path"]: item["size"] for item in self._store.list_with_delimiter()["objects"]}

    def has(self, name: str) -> bool:
        with contextlib.suppress(FileNotFoundError):
            return bool(self._store.head(name))
        return False

    def read(self, name: str) -> bytes:
        return bytes(self._store.get(name).bytes())

    def write(self, name: str, content: bytes) -> None:
        self._store.put(name, content)

    def remove(self, name: str) -> None:
        with contextlib.suppress(FileNotFoundError):
            self._store.delete(name)

    @contextlib.contextmanager
    def locked(self, wait: float) -> Iterator[bool]:
        yield True  # two readers may deliver an event twice, which changes nothing


def remote_spool() -> Spool | None:
    url = settings.remote_spool_url()
    return Spool.from_settings(ObjectFolder(url)) if url else None


if __name__ == "__main__" and (destination := remote_spool()):
    Spool.from_settings().move_to(destination)
