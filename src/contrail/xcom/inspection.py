"""Count and check the XComs that rows hold or refer to."""

import json
import pprint
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime, timezone
from typing import Any

from contrail.storage.paths import BasePath
from contrail.support.errors import ContrailError
from contrail.xcom import stock
from contrail.xcom.errors import MissingObject, XComError
from contrail.xcom.places import Place
from contrail.xcom.reference import Reference
from contrail.xcom.rows import Row
from contrail.xcom.values import XComs


@dataclass
class Usage:
    """One DAG's XComs. `stock` and `unreachable` count among `objects`."""

    dag_id: str
    rows: int = 0
    database_bytes: int = 0
    objects: int = 0
    object_bytes: int = 0
    stock: int = 0
    encrypted: int = 0
    unreachable: int = 0


@dataclass
class Verification:
    intact: int = 0
    expired: int = 0
    problems: list[tuple[str, str]] = field(default_factory=list)


def usage_by_dag(xcoms: XComs, rows: Iterable[Row]) -> list[Usage]:
    """The largest first."""
    usages: dict[str, Usage] = {}
    sizes: dict[BasePath, dict[str, int]] = {}

    def stock_size(place: Place) -> int:
        if place.base not in sizes:
            sizes[place.base] = {entry.name: entry.size for entry in xcoms.store(place.base).entries()}
        return sizes[place.base].get(place.name, 0)

    for row in rows:
        usage = usages.setdefault(row.origin.dag_id, Usage(row.origin.dag_id))
        usage.rows += 1
        if isinstance(row.stored, bytes):  # pickled by Airflow 2
            usage.database_bytes += len(row.stored)
        else:
            usage.database_bytes += len(json.dumps(row.stored))
        try:
            reference = Reference.from_stored(row.stored)
            place = xcoms.locate(row.stored)
        except XComError:
            usage.objects += 1
            usage.unreachable += 1
            continue
        if reference and reference.key_id:
            usage.encrypted += 1
        if not place:
            continue
        usage.objects += 1
        if reference:
            usage.object_bytes += reference.stored_bytes
        else:
            usage.stock += 1
            usage.object_bytes += stock_size(place)
    return sorted(usages.values(), key=lambda usage: (-usage.database_bytes - usage.object_bytes, usage.dag_id))


def verify(xcoms: XComs, rows: Iterable[Row]) -> Verification:
    """Read every value's bytes. No class is loaded, so this works wherever the storage and the keys can be reached."""
    result = Verification()
    now = datetime.now(timezone.utc)
    for row in rows:
        try:
            if reference := Reference.from_stored(row.stored):
                xcoms.content(reference)
            elif place := xcoms.locate(row.stored):
                _check_stock(xcoms, place)
        except ContrailError as error:
            lifetime = xcoms.config.lifetime(row.origin.dag_id)
            if isinstance(error, MissingObject) and lifetime is not None and now - row.written > lifetime:
                result.expired += 1
            else:
                result.problems.append((str(row), str(error)))
        else:
            result.intact += 1
    return result


def _check_stock(xcoms: XComs, place: Place) -> None:
    text = xcoms.stock_json(place)
    try:
        stock.parse_json(text)
    except XComError as error:
        raise XComError(f"Cannot read the XCom object {place.url}: {error}") from None


def latest_row(rows_of_task: Iterable[Row], key: str, map_index: int) -> Row:
    """Airflow 3.4 keeps those of earlier tries too."""
    rows = list(rows_of_task)
    if matching := [row for row in rows if (row.key, row.map_index) == (key, map_index)]:
        return max(matching, key=lambda row: row.written)
    if not rows:
        raise XComError("That task has no XComs")
    others = ", ".join(f"--key {row.key!r} --map-index {row.map_index}" for row in rows[:5])
    raise XComError(f"That task has no such XCom. It has: {others}")


def describe(xcoms: XComs, row: Row, *, with_value: bool) -> dict[str, Any]:
    """What the row tells, and its `value` as text, or else the `problem` with reading that."""
    facts: dict[str, Any] = {**row.origin._asdict(), "map_index": row.map_index, "key": row.key}
    facts["written"] = row.written.isoformat()
    if reference := Reference.from_stored(row.stored):
        facts |= {"format": "contrail", "location": reference.url or "database"}
        for name in ("type", "shape", "bytes", "stored_bytes", "key_id"):
            fact = getattr(reference, name)
            if fact is not None:
                facts[name] = fact
    elif place := xcoms.locate(row.stored):
        facts |= {"format": "stock", "location": place.url}
    else:
        facts |= {"format": "json", "location": "database"}
    if with_value:
        try:
            facts["value"] = pprint.pformat(xcoms.pull(row.stored), width=120, compact=True, sort_dicts=False)
        except ContrailError as error:  # such as a class that only the DAG's own file defines
            facts["problem"] = str(error)
    return facts
