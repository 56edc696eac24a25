"""Small tables to transform, and a short way to write the column lineage of what was made of them.

`"total: o.price o.qty; key: ~c.email; note: ? | o.status"` gives each column's direct sources. `~` marks a hash
or a count, and `?` an unknown origin. After `|` come the columns that only decide rows, groups, order or branches.
"""

import contextlib

import pandas as pd
import pytest

from contrail.capture.frames import operations
from tests.support.recording import record

_ROWS = range(12)
TABLES = {
    "o": {
        "id": [row + 1 for row in _ROWS],
        "who": [row * 5 % 4 + 1 for row in _ROWS],
        "price": [2.5 + row * 7 % 11 for row in _ROWS],
        "qty": [row * 3 % 5 + 1 for row in _ROWS],
        "status": [("paid", "open", "paid")[row % 3] for row in _ROWS],
        "day": [f"2026-0{row % 2 + 1}-1{row * 3 % 10}" for row in _ROWS],
    },
    "c": {
        "id": [1, 2, 3, 5],
        "name": ["Zq Ann", "Zq Bo", "Zq Cy", "Zq Di"],
        "email": ["a@zq.example", "b@zq.example", "c@qz.example", "d@qz.example"],
        "land": ["Zqde", "Zqfr", "Zqde", "Zqus"],
    },
}


def seed(tables=TABLES):
    """Writes `o` and `c` into the working folder as Parquet, and as `o.csv` and `c.csv`."""
    for name, columns in tables.items():
        pd.DataFrame(columns).to_parquet(name)
        pd.DataFrame(columns).to_csv(f"{name}.csv", index=False)


@contextlib.contextmanager
def traced(folder):
    """A recording in which a fault of a rule fails the test. In a task it would only make a result unknown."""
    faults = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(operations, "on_fault", faults.append)
        with record(folder) as seen:
            yield seen
    if faults:
        raise faults[0]
    assert not seen.observation.reasons
    assert "Zq" not in repr((seen.observation.columns, seen.observation.inputs, seen.observation.outputs))


def _name(seen, dataset, column):
    return f"{seen.short(dataset).removesuffix('.csv')}.{column}"


def lineage(seen, output="out"):
    edges = [edge for edge in seen.observation.columns if seen.short(edge.target) == output]
    access = seen.outputs[output]
    direct = {column.name: {} for column in access.columns}
    for edge in edges:
        if edge.type == "DIRECT":
            sources = direct.setdefault(edge.target_column, {})
            source = _name(seen, edge.source, edge.source_column)
            sources[source] = sources.get(source, True) and edge.masking
    parts = []
    for column, sources in direct.items():
        names = [("~" if is_masked else "") + source for source, is_masked in sorted(sources.items())]
        parts.append(" ".join([f"{column}:", *names, *["?"] * (column in access.origins.unknown)]))
    indirect = sorted({_name(seen, edge.source, edge.source_column) for edge in edges if edge.type == "INDIRECT"})
    indirect += ["?"] * (None in access.origins.unknown)
    return " | ".join(filter(None, ["; ".join(parts), " ".join(indirect)]))


def kinds(seen, output="out"):
    """Each edge as `o.status FILTER` or `o.price AGGREGATION total`."""
    return {
        f"{_name(seen, edge.source, edge.source_column)} {edge.subtype} {edge.target_column or ''}".strip()
        for edge in seen.observation.columns
        if seen.short(edge.target) == output
    }


def escaped(seen, output="out"):
    """The columns that an output's unknown parts may come from, with `o.*` for an input that was not followed."""
    origins = seen.outputs[output].origins
    whole = {_name(seen, source, "*") for source in seen.observation.inputs.keys() - origins.followed}
    return whole | {_name(seen, each.source, each.column) for each in origins.escaped if each.column}
