"""A view's fields, and what LookML's SQL may stand for."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from contrail.scan.sources.bi.queries import KNOWN
from contrail.scan.sources.bi.templates import UNKNOWN, VALUE, Variant, variants
from contrail.scan.sources.looker.project import Block, blocks, texts

_KINDS = ("dimensions", "dimension_groups", "measures", "filters", "parameters")
_SQL_KEYS = ("sql", "sql_distinct_key", "sql_start", "sql_end", "sql_latitude", "sql_longitude")
_FIELD_KEYS = ("required_fields", "order_by_field", "list_field", "start_location_field", "end_location_field")
_WITHOUT_COLUMN = ("count", "list", "distance", "location", "duration")
"""The types of field that take no column of their own name where they have no `sql`."""
_SHOWN_VALUE = re.compile(r"""\b(\w+(?:\.\w+)?)\._(?:rendered_|linked_|filterable_)?value\b|\brow\[\\?['"]([\w.]+)""")
_IN_EXPRESSION = re.compile(r"\$\{\s*(\w+\.\w+)\s*\}")
_REFERENCE = re.compile(r"\$\{\s*([\w.]+)\s*\}|\{\{\s*([\w.]+)\._sql\s*\}\}")


class Field(NamedTuple):
    kind: str
    block: Block

    @property
    def name(self) -> str:
        """A dimension group goes by one of its members."""
        return f"{self.block['name']}_raw" if self.kind == "dimension_groups" else str(self.block["name"])

    def sql(self) -> list[str]:
        found = [sql for key in _SQL_KEYS for sql in texts(self.block, key)]
        for case in blocks(self.block, "case"):
            found += (sql for when in blocks(case, "whens") for sql in texts(when, "sql"))
        return found

    def implied_column(self) -> str | None:
        is_computed = self.kind in ("filters", "parameters") or self.block.get("type") in _WITHOUT_COLUMN
        return None if is_computed or "sql" in self.block or "case" in self.block else str(self.block["name"])

    def other_fields(self) -> Iterator[str]:
        """Those that a query must have along with it, beside the ones in its SQL."""
        for key in _FIELD_KEYS:
            yield from texts(self.block, key)
        yield from filtered_fields(self.block)
        shown = str([self.block.get(key) for key in ("html", "links", "actions")])
        yield from (value or row for value, row in _SHOWN_VALUE.findall(shown))


class View:
    def __init__(self, block: Block) -> None:
        self.block = block
        listed = (Field(kind, each) for kind in _KINDS for each in blocks(block, kind) if "name" in each)
        self.fields: dict[str, Field] = {}
        self._groups: dict[str, Field] = {}
        for field in listed:
            # A dimension group may have the name of another field, since only its members are fields.
            (self._groups if field.kind == "dimension_groups" else self.fields)[field.block["name"]] = field
        self.sets = {each.get("name"): texts(each, "fields") for each in blocks(block, "sets")}
        self.keys = [name for name, field in self.fields.items() if field.block.get("primary_key") == "yes"]
        self.names = [field.name for field in (*self.fields.values(), *self._groups.values())]

    def field(self, name: str) -> Field | None:
        """A group's members are named as in `created_date`, or for a duration as in `days_open`."""
        if name in self.fields:
            return self.fields[name]
        parts = name.split("_")
        beginnings = ("_".join(parts[:length]) for length in range(len(parts), 0, -1))
        duration = self._groups.get("_".join(parts[1:]))
        if duration and duration.block.get("type") == "duration":
            return duration
        return next((self._groups[each] for each in beginnings if each in self._groups), None)


def fields_in(text: str) -> Iterator[str]:
    """Those that it names with their views."""
    return (match[1] for match in _IN_EXPRESSION.finditer(text))


def filtered_fields(block: Block) -> Iterator[str]:
    """From `filters: [status: "paid"]`, and from the older `filters: { field: status value: "paid" }`."""
    for each in blocks(block, "filters__all"):
        yield from texts(each, "field") if each.keys() == {"field", "value"} else each


def sql_variants(sql: str, refer: Callable[[str], str], find_parameter: Callable[[str], Field | None]) -> list[Variant]:
    """`refer` gives the text for what stands in `${ }`."""

    def spell(word: str, code: str) -> list[str]:
        if word == "parameter" or code.endswith("._parameter_value"):
            return _values_of(find_parameter(code.removesuffix("._parameter_value")))
        if word in ("date_start", "date_end"):
            return [VALUE]
        if word in ("condition", "incrementcondition"):
            return ["(("]
        if word in ("endcondition", "endincrementcondition"):
            return [f") = {KNOWN})"]
        if code == "_view._name":
            return [refer("TABLE")]
        return ["" if word else UNKNOWN]

    return variants(_REFERENCE.sub(lambda match: refer(match[1] or match[2]), sql), spell)


def _values_of(parameter: Field | None) -> list[str]:
    """Looker quotes every type of parameter but one, whose values may so be names."""
    if parameter is None:
        return [UNKNOWN]
    if parameter.block.get("type") != "unquoted":
        return [VALUE]
    return [value for each in blocks(parameter.block, "allowed_values") for value in texts(each, "value")] or [UNKNOWN]
