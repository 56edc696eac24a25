"""The fields that a LookML dashboard's elements and filters ask of explores."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import msgspec

from contrail.scan.sources.looker.fields import fields_in
from contrail.scan.sources.looker.project import Block, blocks, texts

_FIELD_KEYS = ("field", "fields", "dimensions", "measures", "pivots", "fill_fields", "subtotals")
_NAME = re.compile(r"\w+\.\w+")


class Asked(NamedTuple):
    model: str | None
    explore: str
    fields: list[str]
    maybe_fields: list[str]
    """These may be table calculations or custom fields instead."""


def parts_of(dashboard: Block, by_name: Mapping[str, Block]) -> tuple[list[Block], bool]:
    """Its elements and filters, with those of the dashboards that it extends, and whether all of these were found."""
    family, met = [dashboard], {str(dashboard["dashboard"])}
    for member in family:
        names = [name for name in texts(member, "extends") if name not in met]
        met.update(names)
        family += (by_name[name] for name in reversed(names) if name in by_name)
    parts: list[Block] = []
    for kind in ("elements", "filters"):
        found: list[Block] = []
        for member in reversed(family):
            own = blocks(member, kind)
            inherited = {_name(part): part for part in found if _name(part)}
            replaced = inherited.keys() & map(_name, own)
            found = [part for part in found if _name(part) not in replaced]
            found += (inherited.get(_name(part), {}) | part for part in own)
        parts += found
    return parts, met <= by_name.keys()


def _name(part: Block) -> str:
    return "".join(texts(part, "name"))


def asked_by(part: Block) -> Iterator[Asked]:
    for query in (part, *blocks(part, "merged_queries")):
        if not isinstance(query.get("explore"), str):
            continue
        fields = [name for key in _FIELD_KEYS for name in texts(query, key)]
        fields += (str(name) for filters in blocks(query, "filters") for name in filters)
        fields += (name for listen in blocks(query, "listen") for key in listen for name in texts(listen, key))
        fields += (name for text in texts(query, "filter_expression") for name in fields_in(text))
        maybe = [name for sort in texts(query, "sorts") for name in sort.split()[:1]]
        maybe += (name for custom in _custom_fields(query) for name in _names_in(custom))
        maybe += (name for name in fields if "." not in name)
        if query is not part:
            # A merged element lists, for each of its queries, the fields that the dashboard's filters set.
            maybe += (name for listen in blocks(part, "listen") for key in listen for name in texts(listen, key))
        model = next(iter(texts(query, "model") or texts(part, "model")), None)
        yield Asked(model, query["explore"], [name for name in fields if "." in name], maybe)


def _custom_fields(query: Block) -> list[Block]:
    """Older releases wrote them as JSON inside a text."""
    found = blocks(query, "dynamic_fields")
    for text in texts(query, "dynamic_fields"):
        try:
            found += msgspec.json.decode(text, type=list[dict[str, Any]])
        except msgspec.DecodeError:
            found.append({"expression": text})
    return found


def _names_in(custom: Block) -> Iterator[str]:
    for key in ("based_on", "expression", "filter_expression", "args"):
        yield from (name for text in texts(custom, key) for name in _NAME.findall(text))
    yield from (str(name) for filters in blocks(custom, "filters") for name in filters)
