"""Column lineage in a line."""

from contrail.model.facets import INFERRED
from tests.support.events import WAREHOUSE, dataset, schema

_HOW = {
    "": {"type": "DIRECT", "subtype": "IDENTITY"},
    "sum": {"type": "DIRECT", "subtype": "AGGREGATION"},
    "hash": {"type": "DIRECT", "subtype": "TRANSFORMATION", "masking": True},
    "guess": {"type": "DIRECT", "subtype": "IDENTITY", "description": INFERRED},
    "filter": {"type": "INDIRECT", "subtype": "FILTER"},
    "join": {"type": "INDIRECT", "subtype": "JOIN"},
    "case": {"type": "INDIRECT", "subtype": "CONDITIONAL"},
}


def derived(name, /, *whole, namespace=WAREHOUSE, own_facets=None, **columns):
    """An output with a schema and column lineage, as in `derived("totals", "join a:id", total="sum a:amount")`.

    Several sources are joined by commas, and a column with none is in the schema only.
    """
    fields = {column: {"inputFields": [*map(_source, text.split(", "))]} for column, text in columns.items() if text}
    lineage = {"fields": fields, "dataset": [*map(_source, whole)]}
    return dataset(name, namespace, own_facets=own_facets, schema=schema(*columns), columnLineage=lineage)


def _source(text):
    how, _, place = text.rpartition(" ")
    table, _, column = place.rpartition(":")
    namespace, _, name = table.rpartition("/")
    return {"namespace": namespace or WAREHOUSE, "name": name, "field": column, "transformations": [_HOW[how]]}
