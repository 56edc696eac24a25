"""A card's query as a row of stages. Before release 57, each stage held the one before it."""

from typing import Any

import msgspec
from msgspec import Struct

from contrail.scan.sources.metabase.client import Json


class Stage(Struct, rename="kebab"):
    source_table: int | str | None = None
    """A table's id, or `card__` and a card's."""
    source_card: int | None = None
    native: Any = None
    template_tags: Json | list[Json] | None = None
    collection: str | None = None
    """For a query of MongoDB's."""
    joins: list[Json] | None = None
    fields: list[Any] | None = None
    breakout: list[Any] | None = None
    aggregation: list[Any] | None = None
    expressions: Json | list[Any] | None = None
    filter: Any = None
    filters: Any = None
    order_by: Any = None


def stages_of(query: Json) -> list[Stage]:
    """Of a query, a join or a segment's definition. It raises `msgspec.ValidationError` for another form."""
    if "stages" in query:
        return msgspec.convert(query["stages"], list[Stage])
    if query.get("type") == "native":
        native = msgspec.convert(query.get("native"), Json)
        return [msgspec.convert(native | {"native": native.get("query") or ""}, Stage)]
    stages: list[Stage] = []
    inner = query.get("query", query)
    while inner is not None:
        stages.append(msgspec.convert(inner, Stage))
        inner = inner.get("source-query")
    return stages[::-1]


def stages_of_join(join: Json) -> list[Stage]:
    """A join's own `fields` are no part of what it joins."""
    return stages_of({key: value for key, value in join.items() if key in ("stages", "source-table", "source-query")})


def parts_of(reference: list[Any]) -> tuple[Any, Json]:
    """What a clause such as `field` refers to, and its options. The two forms have them in opposite order."""
    options = next((each for each in reference[1:] if isinstance(each, dict)), {})
    subject = next((each for each in reference[1:] if each is not None and not isinstance(each, dict)), None)
    return subject, options
