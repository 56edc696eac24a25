import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from tests.support.chains import Library, check_chain, check_repeats


def adding(make):
    return lambda c: lambda f, b: f.append_column(c.new, make(f, c))


def upper_half(values):
    return pc.greater(values, pc.mean(values))


def swapped(table, c):
    return table.rename_columns([{c.x: c.y, c.y: c.x}.get(name, name) for name in table.column_names])


def summed(table, c):
    sums = table.group_by(c.key, use_threads=False).aggregate([(name, "sum") for name in (c.x, c.y, c.z)])
    return sums.rename_columns([name.removesuffix("_sum") for name in sums.column_names])


def with_b(table, other, c):
    right = other.group_by("key_3", use_threads=False).aggregate([("value_4", "sum")]).rename_columns([c.key, c.new])
    both = table.join(right, c.key, use_threads=False)
    return both.set_column(both.num_columns - 1, c.new, both[c.new].fill_null(0))


STEPS = [
    adding(lambda f, c: pc.add(pc.multiply(f[c.x], 3), f[c.y])),
    adding(lambda f, c: pc.subtract(f[c.x], pc.mean(f[c.y]))),
    adding(lambda f, c: pc.if_else(upper_half(f[c.y]), f[c.x], pc.add(f[c.z], 1))),
    adding(lambda f, c: pc.cumulative_sum(f[c.x].take(pc.sort_indices(f[c.y])))),
    adding(lambda f, c: pa.array([value + 1 for value in f[c.x].to_pylist()])),
    adding(lambda f, c: pa.array(f[c.x].to_pandas() * 2)),
    lambda c: lambda f, b: f.drop_columns(c.x),
    lambda c: lambda f, b: swapped(f, c),
    lambda c: lambda f, b: f.select(c.columns[::-1]),
    lambda c: lambda f, b: f.filter(upper_half(f[c.x])),
    lambda c: lambda f, b: f.filter(pc.field(c.key) != 1),
    lambda c: lambda f, b: f.sort_by(c.x).slice(2),
    lambda c: lambda f, b: summed(f, c),
    lambda c: lambda f, b: with_b(f, b, c),
    lambda c: lambda f, b: pa.concat_tables([f, swapped(f, c).select(c.columns)]),
    lambda c: lambda f, b: pa.Table.from_batches(f.to_batches(7)),
    lambda c: lambda f, b: pa.Table.from_pylist(f.to_pylist()),
]

ARROW = Library(
    read=lambda path: pq.read_table(path),
    write=lambda table, path: pq.write_table(table, path),
    convert=lambda columns: pa.table(columns),
    as_dict=lambda table: table.to_pydict(),
    steps=STEPS,
)


@pytest.mark.parametrize("seed", range(40))
def test_a_random_chain_changes_what_its_lineage_says(folder, seed):
    check_chain(ARROW, seed, folder)


def test_a_repeated_operation_has_the_lineage_of_its_rule(folder):
    assert check_repeats(ARROW, folder)
