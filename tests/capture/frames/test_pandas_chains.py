import numpy as np
import pandas as pd
import pytest

from tests.support.chains import Library, check_chain, check_repeats


def with_column(frame, name, values):
    frame = frame.copy()
    frame[name] = values
    return frame


def with_cells(frame, rows, name, values):
    frame = frame.copy()
    frame.loc[rows, name] = values
    return frame


def upper_half(series):
    return series > series.median()


def with_b(frame, other, c):
    return frame.merge(other[["key_3", "value_4"]].set_axis([c.key, c.new], axis=1).head(8), on=c.key, how="left")


STEPS = [
    lambda c: lambda f, b: with_column(f, c.new, f[c.x] * 3 + f[c.y]),
    lambda c: lambda f, b: with_column(f, c.x, np.log1p(f[c.y].abs())),
    lambda c: lambda f, b: f.assign(**{c.new: lambda own: own[c.x] - own[c.y].mean()}),
    lambda c: lambda f, b: f.eval(f"{c.new} = {c.x} * 5 + {c.y}"),
    lambda c: lambda f, b: f.drop(columns=c.x),
    lambda c: lambda f, b: f.rename(columns={c.x: c.y, c.y: c.x}),
    lambda c: lambda f, b: f[c.columns[::-1]],
    lambda c: lambda f, b: f[f[c.x] > f[c.x].quantile(0.2)],
    lambda c: lambda f, b: f.query(f"{c.key} != 1"),
    lambda c: lambda f, b: f.sort_values(c.x).iloc[2:],
    lambda c: lambda f, b: f.drop(f.nlargest(3, c.x).index),
    lambda c: lambda f, b: with_cells(f, upper_half(f[c.x]), c.y, f[c.z] + 1),
    lambda c: lambda f, b: with_column(f, c.new, f[c.x].where(upper_half(f[c.y]), f[c.z])),
    lambda c: lambda f, b: with_column(f, c.new, np.where(upper_half(f[c.y]), f[c.x], 0)),
    lambda c: lambda f, b: with_column(f, c.new, f.groupby(c.key)[c.x].transform("sum")),
    lambda c: lambda f, b: with_column(f, c.new, f.sort_values(c.y)[c.x].cumsum()),
    lambda c: lambda f, b: with_column(f, c.new, f[c.x].rolling(2, min_periods=1).mean()),
    lambda c: lambda f, b: with_column(f, c.new, f[c.x].map(lambda value: value * value + 1)),
    lambda c: lambda f, b: with_column(f, c.new, f.apply(lambda row: row[c.x] * 7 + row[c.y], axis=1)),
    lambda c: lambda f, b: with_column(f, c.new, f[[c.x, c.y]].apply(lambda row: row.sum(), axis=1)),
    lambda c: lambda f, b: with_column(f, c.new, [value + 1 for value in f[c.x]]),
    lambda c: lambda f, b: with_column(f, c.new, f[[c.x, c.y]].to_numpy() @ [2, 3]),
    lambda c: lambda f, b: with_column(f, c.new, len(f[f[c.x] > 0.5])),
    lambda c: lambda f, b: with_column(f, c.new, f[c.key].map(b.groupby("key_3").value_5.sum()).fillna(0)),
    lambda c: lambda f, b: with_b(f, b, c).fillna(0),
    lambda c: lambda f, b: f.groupby(c.key, as_index=False)[[c.x, c.y, c.z]].sum(),
    lambda c: lambda f, b: f.groupby(c.key).agg(**{c.new: (c.x, "mean"), c.y: (c.z, "max")}).reset_index(),
    lambda c: lambda f, b: pd.concat([f, f.rename(columns={c.x: c.y, c.y: c.x})], ignore_index=True),
    lambda c: (
        lambda f, b: f.melt([name for name in c.columns if name not in (c.x, c.y)], value_name=c.new).drop(
            columns="variable"
        )
    ),
    lambda c: lambda f, b: f.set_index(c.key).sort_index(kind="stable").reset_index(),
    lambda c: lambda f, b: pd.DataFrame(f.to_dict("records")),
]

PANDAS = Library(
    read=lambda path: pd.read_parquet(path),
    write=lambda frame, path: frame.to_parquet(path, index=False),
    convert=pd.DataFrame,
    as_dict=lambda frame: frame.to_dict("list"),
    steps=STEPS,
)


@pytest.mark.parametrize("seed", range(40))
def test_a_random_chain_changes_what_its_lineage_says(folder, seed):
    check_chain(PANDAS, seed, folder)


def test_a_repeated_operation_has_the_lineage_of_its_rule(folder):
    assert check_repeats(PANDAS, folder)
