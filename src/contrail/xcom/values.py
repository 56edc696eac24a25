"""Push, pull and purge XCom values. What a row holds is called `stored`, and is always JSON.

A row holds one of three things: plain JSON, perhaps with `notes`; a `Reference` to an encoded value, which is in the
row itself or in an object; or the URL of an object that the stock backend wrote.
"""

import base64
import contextlib
import io
import json
import math
import os
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from typing import Any

from contrail.storage import Store, open_store, repeat_if_broken
from contrail.storage.errors import NoSuchObject
from contrail.storage.paths import BasePath
from contrail.xcom import notes, stock
from contrail.xcom.airflow_services import AirflowServices
from contrail.xcom.batching import batches
from contrail.xcom.codecs.subclasses import as_builtins
from contrail.xcom.config import PATH_SETTING, XComConfig
from contrail.xcom.container import Integrity, read_container
from contrail.xcom.encoding import MAX_DEPTH, Decoder, Encoder, Sink
from contrail.xcom.errors import DamagedValue, MissingObject, XComError
from contrail.xcom.keys import Keyring
from contrail.xcom.locations import Origin, belongs_to, looks_like_stock_url, new_name
from contrail.xcom.places import Place, place_of
from contrail.xcom.plain import is_plain_json, pack_native, possible_changes
from contrail.xcom.reference import Reference
from contrail.xcom.writing import Encryption, Summary, ValueWriter

# Airflow's scheduler and API server read these straight from the database.
_KEYS_READ_BY_AIRFLOW = ("skipmixin_key", "past_depends_met", "trigger_run_id", "_link_*")
_SMALL_OBJECT = 2**20


class XComs:
    def __init__(self, config: XComConfig, airflow: AirflowServices) -> None:
        self.config = config
        self.airflow = airflow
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
        if possible is not None:  # it is plain JSON
            # Measured as the stock backend measures, so that a threshold keeps its meaning.
            fits_row = len(json.dumps(value)) < limit
            if fits_row and not self.config.encrypts:
                row = self._plain_row(value, possible)
                if row is not None:
                    return row
            # That has settled where it goes, whatever its size once encoded.
            limit = math.inf if fits_row else 0

        def encode(sink: Sink) -> None:
            encoder = Encoder(sink, self.airflow)
            if packed is None:
                encoder.encode(value)
            else:
                encoder.finish(packed)

        encrypts = self.config.encrypts and not keep_readable
        return self._write(encode, Summary.of(value), origin, limit, encrypts)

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
            with _naming_in_errors(place.url):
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
                if reference:
                    values.append(self._decode(reference, fetched.get(reference.url)))
                else:
                    values.append(self.pull(stored))
        return values

    def purge(self, stored: Any, origin: Origin | None = None) -> None:
        """Delete the row's object. If the row's task is known, another task's object is left alone."""
        place = self.locate(stored)
        if place and (origin is None or belongs_to(place.name, origin)):
            self.store(place.base).delete(place.name)

    def locate(self, stored: Any) -> Place | None:
        """Where the row's object is, or None if the row holds the value itself."""
        if reference := Reference.from_stored(stored):
            return place_of(reference.url, self.config.paths) if reference.url else None
        if not isinstance(stored, str) or not looks_like_stock_url(stored):
            return None
        # The stock backend does not mark its references, so any other URL has to count as a user's value.
        is_reference = stock.names_a_run(stored) or any(base.name_of(stored) for base in self.config.paths)
        return place_of(stored, self.config.paths) if is_reference else None

    def content(self, reference: Reference, fetched: bytes | None = None) -> memoryview:
        """The encoded value, checked and decrypted. `fetched` is its object, if that has been read already."""
        place = place_of(reference.url, self.config.paths) if reference.url else None
        with _naming_in_errors(reference.url):
            secret = None
            if reference.key_id:
                dag_id = reference.dag_id or ""
                _, key = self.keyring.key(dag_id, reference.key_id)
                object_name = place.name if place else ""
                secret = Encryption(dag_id, reference.key_id, key).secret(object_name)
            expected = Integrity(reference.bytes, reference.stored_bytes, reference.checksum)
            if fetched is not None:
                return read_container(io.BytesIO(fetched), expected, secret)
            if place is None:
                return read_container(io.BytesIO(_inline_bytes(reference)), expected, secret)
            with self.store(place.base).open(place.name, expected.stored_size) as source:
                return read_container(source, expected, secret)

    def stock_json(self, place: Place) -> bytes:
        with _naming_in_errors(place.url):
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
        if self.config.path:
            return self.config.threshold
        return self.config.database_limit + 1

    def _write(
        self,
        produce: Callable[[Sink], object],
        summary: Summary,
        origin: Origin,
        limit: float,
        encrypts: bool,
    ) -> dict[str, Any]:
        def new_object() -> tuple[Store, str]:
            if not self.config.path:
                raise XComError(
                    f"This XCom is larger than the {self.config.database_limit:,} bytes that may stay in Airflow's "
                    f"database. Set {PATH_SETTING}, for example to s3://conn_id@bucket/xcom"
                )
            return self.store(self.config.path), new_name(origin, self.airflow.owner())

        encryption = None
        if encrypts:
            key_id, key = self.keyring.key(origin.dag_id)
            encryption = Encryption(origin.dag_id, key_id, key)

        def write() -> dict[str, Any]:
            with ValueWriter(limit, new_object, self.config.compression, encryption) as writer:
                produce(writer.write)
                return writer.finish(summary).to_stored()

        return repeat_if_broken(write)

    def _decode(self, reference: Reference, fetched: bytes | None) -> Any:
        content = self.content(reference, fetched)
        with _naming_in_errors(reference.url):
            return Decoder(content, self.airflow).decode()

    def _fetch(self, references: list[Reference]) -> dict[str | None, bytes | None]:
        """Small objects, by URL. One that is left out, or None, is read by itself later."""
        wanted: dict[BasePath, dict[str, str]] = {}
        for reference in references:
            if reference.url and reference.stored_bytes <= _SMALL_OBJECT:
                base, name = place_of(reference.url, self.config.paths)
                wanted.setdefault(base, {})[reference.url] = name
        fetched: dict[str | None, bytes | None] = {}
        for base, names in wanted.items():
            if len(names) > 1:
                contents = self.store(base).read_many(list(names.values()))
                fetched.update(zip(names, contents, strict=True))
        return fetched


def _inline_bytes(reference: Reference) -> bytes:
    try:
        return base64.b64decode(reference.data or "", validate=True)
    except ValueError:
        raise DamagedValue("it was altered (it is not valid base64)") from None


@contextlib.contextmanager
def _naming_in_errors(url: str | None) -> Iterator[None]:
    """Say which XCom an error is about."""
    start = f"Cannot read the XCom object {url}" if url else "Cannot read an XCom in the database"
    try:
        yield
    except NoSuchObject:
        advice = "It was deleted, or has expired. Clear the task that pushed it to make it again"
        raise MissingObject(f"{start}: it does not exist. {advice}") from None
    except XComError as error:
        if str(error).startswith(start):  # an inner block has named it
            raise
        raise type(error)(f"{start}: {error}") from error.__cause__
    except ImportError as error:
        raise XComError(f"{start}: {error}") from error
