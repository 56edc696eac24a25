"""Events of warehouses with very many column edges."""

import random

from tests.support.columns import derived
from tests.support.events import dataset, event, run_id, schema, when


def wide_chain(width, tables=10):
    """Each table copies every column of the one before. The first is `wide.t0`."""
    columns = [f"c{number}" for number in range(width)]
    for number in range(tables):
        source = f"wide.t{number}"
        copy = derived(f"wide.t{number + 1}", **{name: f"{source}:{name}" for name in columns})
        yield _completed(f"copy_{number}", number, [dataset(source, schema=schema(*columns))], copy)


def dense_layers(models, layers=30, width=30):
    """Each model joins three of the layer before, and all come from `dense.source` and end in `dense.report`."""
    chance = random.Random(0)
    columns = [f"c{number}" for number in range(width)]
    below = ["dense.source"]
    for layer in range(layers):
        names = [f"dense.m{layer}_{number}" for number in range(models // layers)]
        for name in names:
            sources = chance.sample(below, min(3, len(below)))
            joins = [f"join {source}:c0" for source in sources]
            origins = {column: ", ".join(f"{each}:{column}" for each in sources[:2]) for column in columns}
            yield _completed(f"build_{name}", 2 * layer, sources, derived(name, *joins, **origins))
        below = names
    yield _completed("report", 2 * layers, below, dataset("dense.report"))


def _completed(job, minute, inputs, output):
    return event("COMPLETE", job, when(0, minute), run_id(job), inputs, [output])
