"""Ways to ask each entry of `answers.QUESTIONS`, made from its arguments, so that a new one is covered by itself."""

import itertools

import msgspec

from contrail.store.database import ids
from contrail.store.database import tables as t
from tests.support.events import rows, when


def known_values(store):
    """For each name of an argument, values that lead to everything in the store."""
    names = sorted(rows(store, t.datasets, "name") | rows(store, t.jobs, "name"))
    mistyped = [name + name[-1] for name in names[::3]]
    datasets = sorted(rows(store, t.datasets, "name"))
    labels = rows(store, t.labels, "kind", "value")
    return {
        "name": names + mistyped,
        "source": datasets[::2],
        "target": datasets[1::3],
        "names": [names],
        "id": [ids.public(key) for key in sorted(rows(store, t.datasets, "id") | rows(store, t.jobs, "id"))],
        "ids": [[ids.public(key) for key in sorted(rows(store, t.jobs, "id"))]],
        "side": ["up", "down"],
        "text": sorted({name[:3] for name in [*names, *rows(store, t.columns, "name"), *(v for _, v in labels)]}),
        "dag": sorted(rows(store, t.jobs, "dag_id") - {None}),
        "namespace": sorted(rows(store, t.datasets, "namespace")),
        "tag": sorted({value for kind, value in labels if kind == "tag"}),
        "owner": sorted({value for kind, value in labels if kind == "owner"}),
        "schema": sorted({name.partition(".")[0] for name in names}),
        "state": ["FAILED", "COMPLETED"],
        "coverage": ["partial", "none"],
        "count_by": ["namespace", "schema", "kind"],
        "format": ["csv", "html"],
        "column": ["email"],
        "at": [when(3)],
    }


def ways_to_ask(question, values):
    """Every mix of the required arguments: alone, and with each of the others that has values."""
    fields = msgspec.structs.fields(question.arguments)
    required = [field.name for field in fields if field.required]
    optional = [field.name for field in fields if not field.required and field.name in values]
    assert set(required) <= values.keys(), f"add values for {required} to `known_values`"
    for names in [required, *([*required, name] for name in optional)]:
        for chosen in itertools.product(*(values[name] for name in names)):
            yield dict(zip(names, chosen, strict=True))
