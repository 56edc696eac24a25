"""Store existing XComs anew: as today's settings would, or as the stock backend would.

A row is changed only once its new object is complete, and its old object goes only after that. So wherever this is
interrupted, every row can be read, and the worst that is left is an object for `gc`.
"""

import contextlib
import json
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from contrail.storage.paths import BasePath
from contrail.support.errors import ContrailError
from contrail.xcom import notes, stock
from contrail.xcom.codecs.airflow_forms import StockJson
from contrail.xcom.encoding import Encoder
from contrail.xcom.errors import XComError
from contrail.xcom.locations import ObjectName, belongs_to, looks_like_stock_url
from contrail.xcom.ownership import OwnershipEvidence, marks_in, read_claim
from contrail.xcom.places import Place
from contrail.xcom.plain import is_plain_json
from contrail.xcom.reference import Reference
from contrail.xcom.rows import Row, RowTable
from contrail.xcom.values import XComs
from contrail.xcom.writing import Summary

Rewrite = Callable[[], Any]
"""Stores a row's value anew, and returns what the row is to hold."""


@dataclass
class MigrationResult:
    counts: Counter[str] = field(default_factory=Counter)  # moved, unchanged, running, left_behind
    failures: list[tuple[str, str]] = field(default_factory=list)


class Migration:
    def __init__(
        self, xcoms: XComs, table: RowTable, *, to_stock: bool = False, allow_lossy: bool = False, adopt: bool = False
    ) -> None:
        self._xcoms = xcoms
        self._config = xcoms.config
        self._table = table
        self._to_stock = to_stock
        self._allow_lossy = allow_lossy
        self._adopt = adopt
        self._is_ours_alone: dict[BasePath, bool] = {}

    def run(self, dag_id: str | None = None, *, dry_run: bool = False) -> MigrationResult:
        result = MigrationResult()
        active = self._table.active_runs()
        for row in self._table.rows(dag_id):
            try:
                rewrite = self._plan_for_stock(row) if self._to_stock else self._plan(row)
                if rewrite is None:
                    result.counts["unchanged"] += 1
                elif row.origin.run in active:
                    result.counts["running"] += 1
                elif dry_run:
                    result.counts["moved"] += 1
                else:
                    result.counts.update(self._apply(row, rewrite))
            except ContrailError as error:
                result.failures.append((str(row), str(error)))
        return result

    def _apply(self, row: Row, rewrite: Rewrite) -> list[str]:
        """Returns the counts that the row adds to."""
        old = self._xcoms.locate(row.stored)
        stored = rewrite()
        if new := self._xcoms.locate(stored):
            self._xcoms.store(new.base).make_durable(new.name)
        if not self._table.replace(row, stored):  # a task has changed the row meanwhile
            self._xcoms.purge(stored)
            return ["running"]
        if old and not self._may_delete(old, row):
            return ["moved", "left_behind"]
        self._xcoms.purge(row.stored)
        return ["moved"]

    def _may_delete(self, place: Place, row: Row) -> bool:
        """By the rule of `gc`: if this database is a copy, the original still needs the object."""
        if place.base not in self._is_ours_alone:
            store = self._xcoms.store(place.base)
            evidence = OwnershipEvidence(self._table.identity(), read_claim(store), marks_in(store.entries()))
            self._is_ours_alone[place.base] = not evidence.objection(is_referred_to=True)
        name = ObjectName.parse(place.name)
        is_owned = self._adopt or bool(name and name.owner)
        return is_owned and self._is_ours_alone[place.base] and belongs_to(place.name, row.origin)

    def _plan(self, row: Row) -> Rewrite | None:
        """None if the row is as today's settings would write it."""
        xcoms = self._xcoms
        place = self._xcoms.locate(row.stored)
        readable = self._must_stay_readable(row)
        if reference := Reference.from_stored(row.stored):
            if self._is_current(reference, place, row, readable):
                return None
            if readable:
                return lambda: xcoms.push(xcoms.pull(row.stored), row.origin, keep_readable=True)
            summary = Summary(reference.type, reference.shape, lambda: reference.preview)
            return lambda: xcoms.push_content(xcoms.content(reference), summary, row.origin)
        if place:
            return lambda: self._push_json(xcoms.stock_json(place), row, readable)
        value = notes.without_notes(row.stored)
        if readable and _has_notes(row.stored):
            return lambda: value
        if readable or row.stored is None:
            return None
        if isinstance(row.stored, bytes):
            raise XComError("it is pickled, and only the task that pulls it may unpickle it")
        text = json.dumps(value).encode()
        if self._config.encrypts or (self._config.path and len(text) >= self._config.threshold):
            return lambda: self._push_json(text, row, readable)
        return None

    def _is_current(self, reference: Reference, place: Place | None, row: Row, readable: bool) -> bool:
        if readable:
            return not place and not reference.key_id
        key_id = None
        if self._config.encrypts:
            key_id, _ = self._xcoms.keyring.key(row.origin.dag_id)
        if reference.key_id != key_id:
            return False
        if place:
            return place.base == self._config.path
        return not self._config.path or reference.bytes < self._config.threshold

    def _push_json(self, text: bytes, row: Row, readable: bool) -> Any:
        parsed = stock.parse_json(text)
        value = StockJson(text) if stock.holds_classes(text) else parsed
        return self._xcoms.push(value, row.origin, keep_readable=readable)

    def _must_stay_readable(self, row: Row) -> bool:
        if self._xcoms.must_stay_readable(row.key):
            return True
        # An operator link may have any key, and only its task knows that it is one.
        if row.key == "return_value" or not isinstance(row.stored, str):
            return False
        return not row.stored or row.stored.startswith(("http:", "https:", "/"))

    def _plan_for_stock(self, row: Row) -> Rewrite | None:
        place = self._xcoms.locate(row.stored)
        if Reference.from_stored(row.stored):
            text = self._stock_json_of(row.stored)
            return lambda: self._store_as_stock(text, row)
        if place and place.base != self._config.path:
            return lambda: self._store_as_stock(self._xcoms.stock_json(place), row)
        if _has_notes(row.stored):
            return lambda: notes.without_notes(row.stored)
        return None

    def _stock_json_of(self, stored: Any) -> bytes:
        airflow = self._xcoms.airflow
        value = self._xcoms.pull(stored)
        try:
            text = json.dumps(airflow.serialize(value)).encode()
            returned = stock.load_json(text, airflow)
        except Exception as error:  # Airflow's serializers, and users' own, raise anything
            raise XComError(f"the stock backend cannot store this {Summary.of(value).type} ({error})") from error
        if not self._allow_lossy and self._encoded(returned) != self._encoded(value):
            raise XComError(f"the stock backend would change this {Summary.of(value).type}. --allow-lossy accepts that")
        return text

    def _encoded(self, value: Any) -> bytes:
        """For comparing two values exactly, types and all."""
        content = bytearray()
        with contextlib.suppress(XComError):
            Encoder(lambda data, _: content.extend(data), self._xcoms.airflow).encode(value)
            return bytes(content)
        return b""

    def _store_as_stock(self, text: bytes, row: Row) -> Any:
        parsed = stock.parse_json(text)
        path = self._config.path
        is_small = len(text) < self._config.threshold or self._xcoms.must_stay_readable(row.key)
        # A database changes NaN and the like, and the stock backend would follow a URL.
        fits_row = is_plain_json(json.loads(text.replace(b'"__classname__"', b'"class"')))
        if fits_row and (is_small or not path):
            return parsed
        if not path:
            if isinstance(parsed, str) and looks_like_stock_url(parsed):
                return parsed
            raise XComError("a database cannot hold it as JSON, and no base path is set")
        name, content = stock.new_object(row.origin, text, self._config.compression)
        self._xcoms.store(path).write(name, content)
        base_url = self._xcoms.airflow.stock_url(path.as_written).rstrip("/")
        return f"{base_url}/{name}"


def _has_notes(stored: Any) -> bool:
    return isinstance(stored, dict | list) and notes.without_notes(stored) != stored
