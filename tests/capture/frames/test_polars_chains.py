import polars as pl
import pytest
from polars import col

from tests.support.chains import Library, check_chain, check_repeats

pytestmark = pytest.mark.filterwarnings("ignore::polars.exceptions.PolarsInefficientMapWarning")


def adding(make):
    return lambda c: lambda f, b: f.with_columns(make(c).alias(c.new))


def upper_half(name):
    return col(name) > col(name).median()


def with_b(frame, other, c):
    right = other.select(col("key_3").alias(c.key), col("value_4").alias(c.new)).head(8)
    return frame.join(right, on=c.key, how="left", maintain_order="left_right")


def through_python(frame):
    plain = pl.DataFrame(frame.lazy().collect().to_dicts())
    return plain.lazy() if isinstance(frame, pl.LazyFrame) else plain


STEPS = [
    adding(lambda c: col(c.x) * 3 + col(c.y)),
    adding(lambda c: col(c.x) - col(c.y).mean()),
    adding(lambda c: pl.when(upper_half(c.y)).then(c.x).otherwise(col(c.z) + 1)),
    adding(lambda c: col(c.x).sum().over(c.key)),
    adding(lambda c: col(c.x).sort_by(c.y, maintain_order=True).cum_sum()),
    adding(lambda c: col(c.x).filter(upper_half(c.y)).sum()),
    adding(lambda c: pl.sum_horizontal(c.x, c.y)),
    adding(lambda c: pl.struct(c.x, c.y).struct.field(c.y)),
    adding(lambda c: pl.concat_list(c.x, c.y).list.sum()),
    adding(lambda c: col(c.x).map_elements(lambda value: value * value + 1, pl.Float64)),
    lambda c: lambda f, b: f.with_columns(col(c.y).alias(c.x), col(c.x).alias(c.y)),
    lambda c: lambda f, b: f.with_columns(pl.selectors.float().abs().log1p()),
    lambda c: lambda f, b: f.drop(c.x),
    lambda c: lambda f, b: f.rename({c.x: c.y, c.y: c.x}),
    lambda c: lambda f, b: f.select(c.columns[::-1]),
    lambda c: lambda f, b: f.filter(col(c.x) > col(c.x).quantile(0.2)),
    lambda c: lambda f, b: f.sort(c.x, maintain_order=True).slice(2),
    lambda c: lambda f, b: with_b(f, b, c).fill_null(0),
    lambda c: lambda f, b: f.group_by(c.key, maintain_order=True).agg(pl.sum(c.x, c.y, c.z)),
    lambda c: lambda f, b: pl.concat([f, f.rename({c.x: c.y, c.y: c.x})], how="diagonal"),
    lambda c: lambda f, b: f.sql(f"SELECT *, {c.x} * 5 + {c.y} AS {c.new} FROM self WHERE {c.key} <> 1"),
    lambda c: lambda f, b: through_python(f),
]


def as_dict(frame):
    """Sums may differ in their last digits from run to run."""
    return frame.lazy().with_columns(pl.selectors.float().round(9)).collect().to_dict(as_series=False)


LIBRARIES = {
    "eager": Library(
        lambda path: pl.read_parquet(path), lambda frame, path: frame.write_parquet(path), pl.DataFrame, as_dict, STEPS
    ),
    "lazy": Library(
        lambda path: pl.scan_parquet(path), lambda frame, path: frame.sink_parquet(path), pl.LazyFrame, as_dict, STEPS
    ),
}


@pytest.mark.parametrize("mode", LIBRARIES)
@pytest.mark.parametrize("seed", range(30))
def test_a_random_chain_changes_what_its_lineage_says(folder, mode, seed):
    check_chain(LIBRARIES[mode], seed, folder)


def test_a_repeated_operation_has_the_lineage_of_its_rule(folder):
    assert check_repeats(LIBRARIES["eager"], folder)
