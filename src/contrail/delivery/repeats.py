"""Merge the datasets of an event that have one name once they are scrubbed."""

import re
from typing import Any

from contrail.model.facets import Json


def without_repeats(datasets: list[Json]) -> list[Json]:
    """Files whose names differed only by a value are one dataset, with the sum of their rows and sizes."""
    first_of: dict[tuple[Any, Any], Json] = {}
    kept = []
    for dataset in datasets:
        first = first_of.setdefault((dataset.get("namespace"), dataset.get("name")), dataset)
        if first is dataset or not re.search(r"\{|\*\*\*", f"{dataset.get('namespace')}/{dataset.get('name')}"):
            kept.append(dataset)
        else:
            _add_facets(first, dataset)
    return kept


def _add_facets(total: Json, part: Json, key: str = "") -> None:
    for name, value in part.items():
        known = total.get(name)
        if known is None:
            total[name] = value
        elif isinstance(known, dict) and isinstance(value, dict):
            _add_facets(known, value, name)
        elif isinstance(known, list) and isinstance(value, list):
            known += [item for item in value if item not in known]
        elif key.endswith("Statistics") and type(known) is type(value) is int:
            total[name] = known + value
