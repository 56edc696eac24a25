"""Open a store, run transactions on it, and take events in and out."""

import contextlib
import threading
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from sqlalchemy import exc

from contrail.model.events import InvalidEventError
from contrail.store import ingest, migrations
from contrail.store.database import engines
from contrail.store.database.db import Db
from contrail.store.derive import retention
from contrail.store.log import duplicates, event_log
from contrail.store.parse import definitions, entries, naming, stated_facet
from contrail.store.parse.entries import Entry
from contrail.store.stated import consumers
from contrail.support.errors import ContrailError
from contrail.support.garbage_collection import collector_paused


class StoreUnavailableError(ContrailError):
    """The database is locked, full or out of reach. Nothing was committed, and the same call may succeed later."""


class Receipt(NamedTuple):
    added: int
    duplicates: int
    refused: list[tuple[int, str]]
    """The position in the batch of each event that can never be stored, with the reason."""


class Store:
    """Safe to share between threads. Any number of processes may open the same store; their writes take turns."""

    def __init__(self, url: str, *, create: bool = True, retention_days: float | None = None) -> None:
        self.url = engines.without_password(url)
        self.path = engines.sqlite_path(url)
        if retention_days is not None and not 0 < retention_days < 100_000:
            raise ContrailError(f"retention must be a positive number of days, not {retention_days}")
        self._retention_days = retention_days
        self._naming = naming.standard()
        self._writing = threading.Lock()
        self._engine = engines.create_engine(url)
        try:
            self._prepare(create)
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> "Store":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._engine.dispose()

    @contextlib.contextmanager
    def read(self, dags: Collection[str] | None = None) -> Iterator[Db]:
        """One snapshot of the store, which never waits for a writer. `dags` limits the reader to those DAGs."""
        with self._available(), self._engine.begin() as connection:
            engines.begin(connection, write=False)
            yield Db(connection, dags)

    @contextlib.contextmanager
    def write(self) -> Iterator[Db]:
        """The only writing transaction, among all processes. It is on disk once the block has ended."""
        if not self._writing.acquire(timeout=engines.LOCK_WAIT_SECONDS):
            raise StoreUnavailableError(f"the store at {self.url} is busy with another write")
        try:
            with self._available(), self._engine.begin() as connection:
                engines.begin(connection, write=True)
                yield Db(connection)
        finally:
            self._writing.release()

    def check(self, event: bytes | dict[str, Any]) -> Entry:
        """Make an event ready for `append`, without any I/O, or raise `InvalidEventError`."""
        if isinstance(event, bytes):
            event = stated_facet.detach(event).event
        return entries.read_entry(event, self._naming)

    @collector_paused()
    def append(self, checked: Sequence[Entry]) -> int:
        """Commit the events as one, and return how many of them were new."""
        with self.write() as db:
            self._naming = names = naming.of_store(db)
            # A user may have split a name off since an event was checked.
            current = [e if e.mentions.naming is names else entries.read_entry(e.body, names) for e in checked]
            added = ingest.append(db, current)
            if self._retention_days:
                retention.step(db, self._retention_days, current)
        return added

    @collector_paused()
    def ingest(self, events: Iterable[bytes | dict[str, Any]]) -> Receipt:
        """Commit the good events as one, and report the bad ones."""
        checked, refused = [], []
        for position, event in enumerate(events):
            try:
                checked.append(self.check(event))
            except InvalidEventError as error:
                refused.append((position, str(error)))
        added = self.append(checked) if checked else 0
        return Receipt(added, len(checked) - added, refused)

    def events(self, since: int | None = None, until: int | None = None) -> Iterator[bytes]:
        """Each event as one line of JSON with sorted keys, oldest first. No transaction stays open meanwhile."""
        after = None
        while True:
            with self.read() as db:
                batch = event_log.read_on(db, after, event_log.between(since, until))
            if not batch:
                return
            for _, body in batch:
                if not definitions.repeats_a_run(body):
                    yield stated_facet.detach(duplicates.in_one_layout(body)).event
            after = batch[-1][0]

    def checkpoint(self) -> None:
        """Empty SQLite's write-ahead log, which after a purge would still hold the erased pages."""
        if self.path:
            with self._available(), self._engine.connect() as connection:
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

    def free_memory(self) -> None:
        """Empty the caches, whose small objects lie all over an answer's memory. SQLite's idle connections are some."""
        self._naming.resolve.cache_clear()
        if self.path:
            self._engine.dispose()

    def _prepare(self, create: bool) -> None:
        if self.path and not self.path.exists():
            if not create:
                raise ContrailError(f"there is no store at {self.path}")
            try:
                self.path.parent.mkdir(0o770, parents=True, exist_ok=True)
                with contextlib.suppress(FileExistsError):  # SQLite would let every user of the machine read it
                    self.path.touch(0o660, exist_ok=False)
            except OSError as error:
                raise ContrailError(f"cannot create a store at {self.path}: {error.strerror}") from None
        with self.read() as db:
            if migrations.is_current(db):
                return
            if not create and not migrations.has_begun(db):
                raise ContrailError(f"there is no store at {self.path or self.url}: it has none of Contrail's tables")
        if self.path:
            with self._available():
                engines.use_write_ahead_log(self._engine)
        with self.write() as db:
            migrations.upgrade(db)
            consumers.adopt_logged(db)

    @contextlib.contextmanager
    def _available(self) -> Iterator[None]:
        try:
            yield
        except (exc.IntegrityError, exc.DataError):
            raise
        except (exc.DBAPIError, exc.TimeoutError) as error:
            cause = str(getattr(error, "orig", "too many readers at once")).strip().partition("\n")[0]
            raise StoreUnavailableError(f"the store at {self.url} cannot be used: {cause}") from error
