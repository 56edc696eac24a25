"""What the command line talks to: a store that it opens itself, or a server."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from typing import Any, Protocol

from contrail import answers
from contrail.client import embedded
from contrail.model.facets import Json
from contrail.model.times import parse_time
from contrail.store import Receipt, Store, carrying
from contrail.store.database import engines
from contrail.support import settings
from contrail.support.errors import ContrailError


class Backend(Protocol):
    def ask(self, question: str, /, **arguments: Any) -> Json:
        """One of `answers.QUESTIONS`."""

    def change(self, action: str, /, **arguments: Any) -> Json:
        """One of `answers.CHANGES`."""

    def ingest(self, events: Sequence[bytes]) -> Receipt:
        """Commit the good ones among these JSON texts."""

    def events(self, since: str | None, until: str | None) -> Iterator[bytes]:
        """Each event as one line of JSON, oldest first."""

    def offer_stated(self) -> carrying.Offer:
        """What users stated, for another store's `take_stated`."""

    def take_stated(self, stated: Json) -> carrying.Outcome: ...

    def close(self) -> None: ...


class LocalBackend:
    def __init__(self, url: str, *, create: bool) -> None:
        """A store is also made where events wait for it in a spool."""
        self._spool = embedded.spool_of(url)
        is_awaited = bool(self._spool and self._spool.backlog().files)
        self.store = Store(url, create=create or is_awaited, retention_days=settings.retention_days())
        embedded.drain(self.store, self._spool)

    def ask(self, question: str, /, **arguments: Any) -> Json:
        # A client may stay open while more tasks run.
        embedded.drain(self.store, self._spool)
        return answers.ask(self.store, question, arguments)

    def change(self, action: str, /, **arguments: Any) -> Json:
        return answers.change(self.store, action, arguments)

    def ingest(self, events: Sequence[bytes]) -> Receipt:
        return self.store.ingest(events)

    def events(self, since: str | None, until: str | None) -> Iterator[bytes]:
        return self.store.events(parse_time(since) if since else None, parse_time(until) if until else None)

    def offer_stated(self) -> carrying.Offer:
        with self.store.read() as db:
            return carrying.offer(db)

    def take_stated(self, stated: Json) -> carrying.Outcome:
        with self.store.write() as db:
            return carrying.take(db, stated)

    def close(self) -> None:
        self.store.close()


def store_url(named: str | None = None) -> str:
    return named or os.environ.get("CONTRAIL_STORE") or settings.setting("url") or settings.embedded_store_url()


def is_server(url: str) -> bool:
    return url.lower().startswith(("http://", "https://"))


def connect(named: str | None = None, *, create: bool = False) -> contextlib.AbstractContextManager[Backend]:
    """Without `create`, a SQLite file that is missing counts as a typing mistake."""
    url = store_url(named)
    if "://" not in url:
        raise ContrailError(
            "a store is named as sqlite:///PATH or postgresql://..., and a server as http(s)://HOST:PORT"
        )
    if is_server(url):
        from contrail.client.remote import RemoteBackend

        return contextlib.closing(RemoteBackend(url))
    path = engines.sqlite_path(url)
    is_expected = path is None or path.exists() or url == settings.embedded_store_url()
    return contextlib.closing(LocalBackend(url, create=create or is_expected))
