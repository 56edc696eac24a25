"""Schemas, column mappings, task lists and gaps, each stored once under its hash."""

from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import select

from contrail.model.facet_types import Field, Schema
from contrail.store.database import ids
from contrail.store.database import tables as t
from contrail.store.database.db import Db, among


class Document(msgspec.Struct, gc=False):
    id: int
    body: bytes

    @classmethod
    def of(cls, content: object) -> "Document":
        body = msgspec.json.encode(content)
        return cls(ids.digest(body), body)


class SchemaColumn(NamedTuple):
    name: str
    """A nested field's name is its path, as in `address.city`."""
    type: str | None
    description: str | None


class MappedColumn(NamedTuple):
    source_name_id: int
    """A name's id. `registry.dataset_ids` gives its dataset."""
    source_column: str
    target_column: str | None
    """None where the source decides which rows the whole target gets, as a filter or a join key does."""
    type: str
    subtype: str | None
    masking: bool
    inferred: bool


NO_SOURCE = 0
"""In place of a source's id, in a mark: a row of a mapping whose subtype tells of a column's origin."""
UNKNOWN, CONSTANT = "UNKNOWN", "CONSTANT"
FOLLOWED, ESCAPED = "FOLLOWED", "ESCAPED"
"""Marks that have a source: it reaches the output only by its edges, and by those of its columns that have escaped."""
SLOT = "SLOT"
"""The type of a row whose target column spells out a slot of `model/slots.py`."""
TARGET = "TARGET"
"""The type of the one row beside slots that has the output's own name as its source, to find its schema by."""

_BY_ID = select(t.documents).where(among(t.documents.c.id))


def of_schema(schema: Schema | None) -> Document | None:
    return Document.of(list(flatten(schema.fields))) if schema and schema.fields else None


def flatten(fields: list[Field], prefix: str = "") -> Iterator[SchemaColumn]:
    for field in fields:
        yield SchemaColumn(prefix + field.name, field.type, field.description)
        if field.fields:
            yield from flatten(field.fields, f"{prefix}{field.name}.")


def schemas(db: Db, keys: Collection[int]) -> dict[int, list[SchemaColumn]]:
    return load(db, keys, list[SchemaColumn])


def is_mark(row: MappedColumn) -> bool:
    return row.source_name_id == NO_SOURCE or row.subtype in (FOLLOWED, ESCAPED)


def mappings_as_stored(db: Db, keys: Collection[int]) -> dict[int, list[MappedColumn]]:
    """With their marks and slots. `read/slots.py` gives them with columns in place of the slots."""
    return load(db, keys, list[MappedColumn])


def task_lists(db: Db, keys: Collection[int]) -> dict[int, set[str]]:
    return load(db, keys, set[str])


def load(db: Db, keys: Collection[int], kind: Any) -> dict[int, Any]:
    return {row.id: msgspec.json.decode(row.body, type=kind) for row in db.lookup(_BY_ID, keys)}
