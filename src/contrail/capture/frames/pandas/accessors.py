"""`series.str`, `.dt`, `.cat`, `.list` and `.struct`, whose results are all made of the series and their arguments."""

import weakref
from typing import Any

from contrail.capture.frames import operations, traces
from contrail.capture.frames.operations import Operation
from contrail.capture.frames.pandas.shapes import give, kind_of, shape_of
from contrail.capture.frames.traces import TRANSFORMATION, Trace, derived, merged
from contrail.capture.weak_map import WeakMap

_owners: "WeakMap[weakref.ref[Any]]" = WeakMap()


def made(op: Operation) -> None:
    accessor, owner = op.args[0], op.others()[0]
    traces.attach(accessor, shape_of(owner).trace)
    _owners[accessor] = weakref.ref(owner)


def owner_of(accessor: object) -> Any:
    reference = _owners.get(accessor)
    return reference() if reference else None


def computed(op: Operation) -> None:
    result, owner = op.result, owner_of(op.subject)
    # pandas 2 keeps a series' accessor, also after the series has changed.
    trace = traces.of(op.subject if owner is None else owner) or traces.unknown(1)
    values, rows = trace.columns[0], trace.rows
    for given in op.others():
        other = traces.of(given) if kind_of(given) in ("frame", "series") else None
        if other:
            values, rows = merged(values, *other.columns), merged(rows, other.rows)
        else:
            values = merged(values, op.origins(given))
    kind = kind_of(result)
    width = len(result.columns) if kind == "frame" else 1
    levels = trace.levels
    if kind in ("frame", "series"):  # `extractall` adds a level
        levels += (traces.NOTHING,) * (result.index.nlevels - len(levels))
    if op.function.__name__ == "get_dummies":
        operations.not_followed(op)  # its labels are cells
    give(result, Trace((derived(values, TRANSFORMATION),) * width, rows, levels))
