"""Push, pull and purge XCom values. What a row holds is called `stored`, and is always JSON."""

import base64
import contextlib
import io
import json
import math
import os
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from contrail.storage import Store, open_store, repeat_if_broken
from contrail.storage.errors import NoSuchObject
from contrail.storage.paths import BasePath, is_contained
from contrail.xcom import notes, stock
from contrail.xcom.airflow_services import AirflowServices
from contrail.xcom.codecs.subclasses import as_builtins
from contrail.xcom.config import PATH_SETTING, XComConfig
from contrail.xcom.container import Integrity, read_container
from contrail.xcom.encoding import MAX_DEPTH, Decoder, Encoder, Sink
from contrail.xcom.errors import DamagedValue, MissingObject, XComError
from contrail.xcom.keys import Keyring
from contrail.xcom.locations import Origin, belongs_to, is_object_name, looks_like_stock_url, new_name
from contrail.xcom.plain import is_plain_json, pack_native, possible_changes
from contrail.xcom.reference import Reference
from contrail.xcom.writing import Encryption, Summary, ValueWriter

# Airflow's scheduler and API server read these straight from the database.
_KEYS_READ_BY_AIRFLOW = ("skipmixin_key", "past_depends_met", "trigger_run_id", "_link_*")
_BATCH_BYTES = 8 * 2**20
_SMALL_OBJECT = 2**20


class Place(NamedTuple):
    base: BasePath
    name: str

    @property
    def url(self) -> str:
        return self.base.url(self.name)


class XComs:
    def __init__(self, config: XComConfig, airflow: AirflowServices) -> None:
        self.config, self.airflow = config, airflow
        self.keyring = Keyring(config, airflow)
        # By process: a client's connections and threads do not survive a fork, nor may the child close them.
        self._stores: dict[tuple[int, BasePath], Store] = {}

    def store(self, base: BasePath) -> Store:
        key = (os.getpid(), base)
        if key not in self._stores:
            self._stores[key] = open_store(base, self.airflow)
        return self._stores[key]

    def must_stay_readable(self, key: str) -> bool:
        """Whether something reads XComs of this key from the database, without this backend."""
        return any(fnmatchcase(key, pattern) for pattern in (*_KEYS_READ_BY_AIRFLOW, *self.config.inline_keys))

    def push(self, value: Any, origin: Origin, *, keep_readable: bool = False) -> Any:
        """What the row is to hold. With `keep_readable` the value is not offloaded, encrypted or given notes."""
        if value is None:
            return None
        if keep_readable:
            simplified = as_builtins(value, notes.MAX_DEPTH)
            if is_plain_json(simplified):
                return simplified
        limit = self._limit(keep_readable)
        packed = pack_native(value, MAX_DEPTH)
        # No value is three times as long in MessagePack as in JSON, so most long ones need no closer look.
        is_short = packed is not None and len(packed) <= 3 * limit
        possible = possible_changes(value) if is_short else None
        if possible is not None:
            # Measured as the stock backend measures, so that a threshold keeps its meaning.
            if len(json.dumps(value)) >= limit:
                limit = 0
            elif not self.config.encrypts and (row := self._plain_row(value, possible)) is not None:
                return row
            else:
                limit = math.inf

        def encode(sink: Sink) -> None:
            encoder = Encoder(sink, self.airflow)
            encoder.encode(value) if packed is None else encoder.finish(packed)

        return self._write(encode, Summary.of(value), origin, limit, self.config.encrypts and not keep_readable)

    def push_content(
        self, content: memoryview, summary: Summary, origin: Origin, *, keep_readable: bool = False
    ) -> Any:
        """Like `push`, for a value that is already encoded."""
        encrypts = self.config.encrypts and not keep_readable
        return self._write(lambda sink: sink(content, 1), summary, origin, self._limit(keep_readable), encrypts)

    def pull(self, stored: Any) -> Any:
        if reference := Reference.from_stored(stored):
            return self._decode(reference, None)
        if place := self.locate(stored):
            with _naming(place.url):
                return stock.load_json(self.stock_json(place), self.airflow)
        if is_plain_json(stored):
            return stored
        value = notes.without_notes(stored)
        return value if is_plain_json(value) else self.airflow.deserialize(value)

    def pull_many(self, rows: list[Any]) -> list[Any]:
        """The rows' values, in order. Small objects are fetched together."""
        values: list[Any] = []
        for batch in batches(rows):
            references = list(map(Reference.from_stored, batch))
            fetched = self._fetch([reference for reference in references if reference])
            for stored, reference in zip(batch, references, strict=True):
                values.append(self._decode(reference, fetched.get(reference.url)) if reference else self.pull(stored))
        return values

    def purge(self, stored: Any, origin: Origin | None = None) -> None:
        """Delete the row's object. If the row's task is known, another task's object is left alone."""
        place = self.locate(stored)
        if place and (origin is None or belongs_to(place.name, origin)):
            self.store(place.base).delete(place.name)

    def locate(self, stored: Any) -> Place | None:
        """Where the row's object is, or None if the row holds the value itself."""
        if reference := Reference.from_stored(stored):
            return self._place(reference.url) if reference.url else None
        if not isinstance(stored, str) or not looks_like_stock_url(stored):
            return None
        # The stock backend does not mark its references, so any other URL has to count as a user's value.
        is_reference = stock.names_a_run(stored) or any(base.name_of(stored) for base in self.config.paths)
        return self._place(stored) if is_reference else None

    def content(self, reference: Reference, fetched: bytes | None = None) -> memoryview:
        """The encoded value, checked and decrypted."""
        place = self._place(reference.url) if reference.url else None
        with _naming(reference.url):
            secret = None
            if reference.key_id:
                _, key = self.keyring.key(reference.dag_id or "", reference.key_id)
                secret = Encryption(reference.dag_id or "", reference.key_id, key).secret(place.name if place else "")
            integrity = Integrity(reference.bytes, reference.stored_bytes, reference.checksum)
            if place and fetched is None:
                with self.store(place.base).open(place.name, integrity.stored_size) as source:
                    return read_container(source, integrity, secret)
            return read_container(
                io.BytesIO(_inline_bytes(reference) if fetched is None else fetched), integrity, secret
            )

    def stock_json(self, place: Place) -> bytes:
        with _naming(place.url):
            return stock.expand(place.name, self.store(place.base).read(place.name))

    def _plain_row(self, value: Any, possible: set[notes.Change]) -> Any:
        """None if no note can keep the value exact."""
        if not possible:  # asking about the database may cost a request
            return value
        changes = self.airflow.database_changes() & possible
        if not changes:
            return value
        return notes.with_notes(value, changes) if notes.can_hold_notes(value, changes) else None

    def _limit(self, keep_readable: bool) -> float:
        """The size from which a value leaves the database, or is refused."""
        if keep_readable:
            return math.inf
        return self.config.threshold if self.config.path else self.config.database_limit + 1

    def _write(
        self,
        produce: Callable[[Sink], object],
        summary: Summary,
        origin: Origin,
        limit: float,
        encrypts: bool,
    ) -> dict[str, Any]:
        def place() -> tuple[Store, str]:
            if not self.config.path:
                raise XComError(
                    f"This XCom is larger than the {self.config.database_limit:,} bytes that may stay in Airflow's "
                    f"database. Set {PATH_SETTING}, for example to s3://conn_id@bucket/xcom"
                )
            return self.store(self.config.path), new_name(origin, self.airflow.owner())

        encryption = Encryption(origin.dag_id, *self.keyring.key(origin.dag_id)) if encrypts else None

        def write() -> dict[str, Any]:
            with ValueWriter(limit, place, self.config.compression, encryption) as writer:
                produce(writer.write)
                return writer.finish(summary).to_stored()

        return repeat_if_broken(write)

    def _decode(self, reference: Reference, fetched: bytes | None) -> Any:
        content = self.content(reference, fetched)
        with _naming(reference.url):
            return Decoder(content, self.airflow).decode()

    def _place(self, url: str) -> Place:
        for base in self.config.paths:
            if name := base.name_of(url):
                if not is_contained(name) or not is_object_name(name):
                    raise XComError(f"Refusing to follow {url}: it is not the name of an XCom object below {base}")
                return Place(base, name)
        raise XComError(
            f"The XCom object {url} is not below {PATH_SETTING}. "
            "If that has changed, list the old path in [contrail] xcom_earlier_paths"
        )

    def _fetch(self, references: list[Reference]) -> dict[str | None, bytes | None]:
        wanted: dict[BasePath, dict[str, str]] = {}
        for reference in references:
            if reference.url and reference.stored_bytes <= _SMALL_OBJECT:
                base, name = self._place(reference.url)
                wanted.setdefault(base, {})[reference.url] = name
        fetched: dict[str | None, bytes | None] = {}
        for base, names in wanted.items():
            if len(names) > 1:
                fetched.update(zip(names, self.store(base).read_many(list(names.values())), strict=True))
        return fetched


def batches(rows: list[Any]) -> Iterator[list[Any]]:
    """The rows, in groups whose values are small enough to hold at once."""
    batch: list[Any] = []
    total = 0
    for stored in rows:
        if reference := Reference.from_stored(stored):
            size = reference.bytes
        else:  # the stock backend's rows do not tell a size
            size = _BATCH_BYTES if isinstance(stored, str) and looks_like_stock_url(stored) else 0
        if batch and total + size > _BATCH_BYTES:
            yield batch
            batch, total = [], 0
        batch.append(stored)
        total += size
    if batch:
        yield batch


def _inline_bytes(reference: Reference) -> bytes:
    try:
        return base64.b64decode(reference.data or "", validate=True)
    except ValueError:
        raise DamagedValue("it was altered (it is not valid base64)") from None


@contextlib.contextmanager
def _naming(url: str | None) -> Iterator[None]:
    """Say which XCom an error is about."""
    start = f"Cannot read the XCom object {url}" if url else "Cannot read an XCom in the database"
    try:
        yield
    except NoSuchObject:
        advice = "It was deleted, or has expired. Clear the task that pushed it to make it again"
        raise MissingObject(f"{start}: it does not exist. {advice}") from None
    except XComError as error:
        if str(error).startswith(start):
            raise
        raise type(error)(f"{start}: {error}") from error.__cause__
    except ImportError as error:
        raise XComError(f"{start}: {error}") from error
