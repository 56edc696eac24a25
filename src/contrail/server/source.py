"""The store as the server reads it: an embedded one takes in its spool first."""

import contextlib
import logging
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from contrail import answers
from contrail.client import embedded
from contrail.model.facets import Json
from contrail.store import Store, StoreUnavailableError
from contrail.store.database.db import Db

log = logging.getLogger(__name__)

_SPOOL_WAIT_SECONDS = 10


class StoreSource:
    def __init__(self, url: str, *, retention_days: float | None = None) -> None:
        self.store = Store(url, retention_days=retention_days)
        self._spool = embedded.spool_of(url)

    def drain(self) -> None:
        try:
            embedded.drain(self.store, self._spool, wait=_SPOOL_WAIT_SECONDS)
        except StoreUnavailableError as error:
            # A store on a full disk can still be read.
            log.warning("The newest events stay in the spool, since %s", error)
        except Exception:
            log.exception("The newest events stay in the spool, since the store fails on one of them.")

    @contextlib.contextmanager
    def read(self) -> Iterator[Db]:
        self.drain()
        with self.store.read() as db:
            yield db

    @contextlib.contextmanager
    def write(self) -> Iterator[Db]:
        self.drain()
        with self.store.write() as db:
            yield db

    def ask_within(self, dags: Collection[str] | None, question: str, arguments: Mapping[str, Any]) -> Json:
        self.drain()
        return answers.ask(self.store, question, arguments, dags)

    def change(self, action: str, /, **arguments: Any) -> Json:
        self.drain()
        return answers.change(self.store, action, arguments)

    def close(self) -> None:
        self.store.close()
