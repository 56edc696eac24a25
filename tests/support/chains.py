"""Check lineage against what a random chain of operations really does.

One source column at a time gets other values. Each output column that then changes must be explained by the lineage,
and each direct edge must show as a change.
"""

import random
from collections.abc import Callable
from typing import NamedTuple

import pandas as pd
import pytest

from contrail.capture import recorder
from contrail.capture.frames import repeats
from tests.support.frames import traced

ROWS = 40
SOURCES = {"a": ["key_1", "key_2", "value_1", "value_2", "value_3"], "b": ["key_3", "value_4", "value_5"]}
"""Keys are a few whole numbers, and values are fractions between 0 and 1. A step names a new column `value_N`."""
CHANGES = 3


class Library(NamedTuple):
    read: Callable
    """Gives the frame of a Parquet file."""
    write: Callable
    """Gets a frame and a path, and writes Parquet."""
    convert: Callable
    """Gives the frame of a dict of lists."""
    as_dict: Callable
    steps: list[Callable]
    """Each gets a `Choice`, and gives a function of the chain's frame and of `b`."""


class Choice(NamedTuple):
    """What one step may use."""

    x: str
    y: str
    z: str
    """Three different columns of values."""
    key: str
    new: str
    """A name that the frame does not have."""
    columns: list[str]


def _values(column, rng):
    if column.startswith("key"):
        return rng.choices(rng.sample(range(8), 5), k=ROWS)  # so that the groups themselves change
    return [rng.random() for _ in range(ROWS)]


def _plan(library, rng, tables, length):
    frame, other = (library.convert(tables[name]) for name in SOURCES)
    chain = []
    for number in range(10, 10 + length):
        columns = list(library.as_dict(frame))
        values = [name for name in columns if name.startswith("value")]
        keys = [name for name in columns if name.startswith("key")]
        if len(values) < 3 or not keys:
            break
        step = rng.choice(library.steps)(Choice(*rng.sample(values, 3), rng.choice(keys), f"value_{number}", columns))
        made = step(frame, other)
        chain.append(step)
        frame = made
        if not 8 <= len(next(iter(library.as_dict(made).values()))) <= 2_000:  # too few rows would hide a change
            break
    return chain


def _run(chain, frame, other):
    for step in chain:
        frame = step(frame, other)
    return frame


def _outcome(library, chain, tables):
    frame = _run(chain, *(library.convert(tables[name]) for name in SOURCES))
    return {name: repr(values) for name, values in library.as_dict(frame).items()}


def _written_tables(rng, folder):
    tables = {name: {column: _values(column, rng) for column in columns} for name, columns in SOURCES.items()}
    for name, table in tables.items():
        pd.DataFrame(table).to_parquet(folder / name)
    return tables


def check_repeats(library, folder):
    """Many chains, each twice and on the same frames, have the lineage that they get if every rule runs."""
    rng = random.Random(1)
    tables = _written_tables(rng, folder)
    chains = [_plan(library, rng, tables, 4) for _ in range(40)]

    def lineage():
        with traced(folder) as seen:
            frames = [library.read(folder / name) for name in SOURCES]
            for number, chain in enumerate(chains * 2):
                library.write(_run(chain, *frames), folder / f"out_{number}")
            remembered = any(recorder.current.outcomes.values())
        unknown = {name: access.origins.unknown for name, access in seen.outputs.items()}
        return remembered, seen.observation.columns, unknown

    remembered, *with_repeats = lineage()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(repeats, "MAX_COLUMNS", -1)
        assert lineage() == (False, *with_repeats)
    return remembered


def check_chain(library, seed, folder, length=6):
    rng = random.Random(seed)
    tables = _written_tables(rng, folder)
    chain = _plan(library, rng, tables, length)
    with traced(folder) as seen:
        library.write(_run(chain, *(library.read(folder / name) for name in SOURCES)), folder / "out")

    edges = [edge for edge in seen.observation.columns if seen.short(edge.target) == "out"]
    origins = seen.outputs["out"].origins
    before = _outcome(library, chain, tables)
    steps = [f"line {step.__code__.co_firstlineno}" for step in chain]
    for name, columns in SOURCES.items():
        for column in columns:
            changed = set()
            for _ in range(CHANGES):
                after = _outcome(library, chain, tables | {name: tables[name] | {column: _values(column, rng)}})
                changed |= {target for target in before if before[target] != after.get(target)}
            own = [edge for edge in edges if edge.source_column == column]
            explained = {edge.target_column for edge in own}
            if any(each.column == column for each in origins.escaped):
                explained |= origins.unknown
            assert None in explained or changed <= explained, f"{column} changes {changed - explained} in {steps}"
            direct = {edge.target_column for edge in own if edge.type == "DIRECT" and not edge.masking}
            assert direct <= changed, f"{column} does not change {direct - changed} in {steps}"
