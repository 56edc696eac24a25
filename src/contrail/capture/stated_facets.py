"""Check the facets that others made, such as an extractor's, and merge them with what was observed."""

import json

from contrail.capture.observed_facets import SIDE_FACETS
from contrail.model.facets import Json
from contrail.model.lineage import DatasetId, Side
from contrail.model.names import respell

MAX_FACET_BYTES = 16 << 20
MAX_FACET_DEPTH = 100


class FacetCheck:
    """Leaves out the facets of other people's making that could never be sent, before they cost the rest."""

    def __init__(self) -> None:
        self.has_refused = False

    def dataset(self, dataset: Json) -> Json:
        groups = dataset.keys() & {"facets", *SIDE_FACETS.values()}
        return dataset | {group: self.usable(dataset[group]) for group in groups}

    def usable(self, given: object) -> Json:
        if not isinstance(given, dict):
            self.has_refused = True
            return {}
        kept = {name: facet for name, facet in given.items() if _can_be_sent(facet)}
        self.has_refused |= len(kept) < len(given)
        return kept


def _can_be_sent(facet: object) -> bool:
    try:
        text = json.dumps(facet, skipkeys=True, default=lambda _: None)
    except (RecursionError, ValueError):
        return False
    return len(text) <= MAX_FACET_BYTES and _is_shallower(facet, MAX_FACET_DEPTH)


def _is_shallower(value: object, levels: int) -> bool:
    if isinstance(value, dict):
        value = list(value.values())
    if not isinstance(value, list | tuple):
        return True
    return levels > 0 and all(_is_shallower(item, levels - 1) for item in value)


def merged(first: Json, second: Json, side: Side) -> Json:
    """Two sources' views of one dataset. Each adds what the other lacks, and the first wins where they differ."""
    own = first.get("facets", {})
    other = second.get("facets", {})
    both = other | own
    if "schema" in own and "schema" in other:
        both["schema"] = _merged_schema(own["schema"], other["schema"])
    if "columnLineage" in own and "columnLineage" in other:
        both["columnLineage"] = _merged_column_lineage(own["columnLineage"], other["columnLineage"])
    group = SIDE_FACETS[side]
    return first | {"facets": both, group: second[group] | first[group]}


def _merged_schema(own: Json, other: Json) -> Json:
    described = {column.get("name"): column for column in other.get("fields", [])}
    fields = [described.get(column.get("name"), {}) | column for column in own.get("fields", [])]
    return own | {"fields": fields}


def _merged_column_lineage(own: Json, other: Json) -> Json:
    fields = dict(own.get("fields", {}))
    for target, lineage in other.get("fields", {}).items():
        known = fields.get(target, {}).get("inputFields", [])
        names = {_field_name(source) for source in known}
        added = [source for source in lineage["inputFields"] if _field_name(source) not in names]
        fields[target] = lineage | {"inputFields": known + added}
    return other | own | {"fields": fields}


def _field_name(source: Json) -> tuple[DatasetId, str]:
    return respell(source["namespace"], source["name"]), source["field"]
