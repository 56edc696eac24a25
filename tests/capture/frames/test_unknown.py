"""What cannot be followed gets no edge, and may come from what escaped alone. The labels are model-labelled."""

import json

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support.frames import escaped, lineage, traced


def pandas_loop():
    o = pd.read_parquet("o")
    o[["id"]].assign(x=[qty + 1 for qty in o["qty"]]).to_parquet("out")


def pandas_matrix():
    o = pd.read_parquet("o")
    o[["id"]].assign(x=np.linalg.norm(o[["qty"]].to_numpy(), axis=1)).to_parquet("out")


def polars_loop():
    o = pl.read_parquet("o")
    o.select("id", x=pl.Series([qty + 1 for qty in o["qty"]])).write_parquet("out")


def polars_unknown_expression():
    sums = pl.cum_sum_horizontal("qty").alias("x")
    pl.scan_parquet("o").select("id", sums).sink_parquet("out")


def polars_expression_from_a_pickle():
    expression = pl.Expr.deserialize((pl.col("qty") + 1).meta.serialize())
    pl.read_parquet("o").select("id", x=expression).write_parquet("out")


def arrow_loop():
    o = pq.read_table("o")
    pq.write_table(o.select(["id"]).append_column("x", pa.array(o["qty"].to_pylist())), "out")


@pytest.mark.parametrize(
    "work",
    [pandas_loop, pandas_matrix, polars_loop, polars_unknown_expression, polars_expression_from_a_pickle, arrow_loop],
)
def test_only_the_column_that_left_may_be_the_origin(folder, work):
    with traced(folder) as seen:
        work()
    assert (lineage(seen).removesuffix(" | ?"), escaped(seen)) == ("id: o.id; x: ?", {"o.qty"})


def test_a_file_that_plain_python_writes_may_hold_what_escaped(folder):
    with traced(folder) as seen, open("out", "w") as file:
        customers = pl.read_parquet("c")
        json.dump(customers.filter(pl.col("land") != "").select("email").to_dicts(), file)
    assert escaped(seen) == {"c.email", "c.land"}


def test_a_lazy_query_that_never_ran_lets_nothing_escape(folder):
    with traced(folder) as seen:
        pl.scan_parquet("c").map_batches(lambda frame: frame)
        polars_loop()
    assert escaped(seen) == {"o.qty"}


def flag_from_data():
    o = pd.read_parquet("o")
    o["x"] = bool(o.qty.isna().any())
    o[["id", "x"]].to_parquet("out", index=False)


def flag_from_data_in_polars():
    o = pl.read_parquet("o")
    o.select("id", x=pl.lit(o["qty"].max() < 3)).write_parquet("out")


def number_that_is_a_literal_too():
    o = pl.read_parquet("o")
    o.head(5).select("id", x=pl.lit(o["qty"].max())).write_parquet("out")


def item_that_is_a_literal_too():
    o = pl.read_parquet("o")
    o.head(4).select("id", x=pl.lit(o["qty"].to_list()[1])).write_parquet("out")


@pytest.mark.parametrize(
    "work", [flag_from_data, flag_from_data_in_polars, number_that_is_a_literal_too, item_that_is_a_literal_too]
)
def test_a_value_from_data_is_no_constant(folder, work):
    with traced(folder) as seen:
        work()
    assert (lineage(seen).removesuffix(" | ?"), escaped(seen)) == ("id: o.id; x: ?", {"o.qty"})


def chosen_by_a_count(o):
    column = "id" if o["qty"].nunique() > 2 else "who"
    return o[[column]]


def chosen_by_a_list(o):
    seen = o["qty"].tolist()
    return pd.concat([o[["id"]] for size in (1, 9) if size in seen])


def has_large_orders(o):
    return o["qty"].max() > 3


def chosen_by_a_helper(o):
    if has_large_orders(o):
        o = o.head(3)
    return o[["id"]]


@pytest.mark.parametrize("choose", [chosen_by_a_count, chosen_by_a_list, chosen_by_a_helper])
def test_a_branch_on_values_makes_the_rows_unknown(folder, choose):
    with traced(folder) as seen:
        choose(pd.read_parquet("o")).to_parquet("out", index=False)
    assert (lineage(seen), escaped(seen)) == ("id: o.id | ?", {"o.qty"})


def test_a_branch_that_only_stops_or_logs_decides_nothing(folder):
    with traced(folder) as seen:
        o = pd.read_parquet("o")
        if o["qty"].isna().any():
            raise ValueError("an order has no quantity")
        if o["price"].max() > 1:
            print("some are dear")
        o[["id"]].to_parquet("out")
    assert lineage(seen) == "id: o.id"


@pytest.mark.parametrize(
    "part",
    [
        lambda o: o.select(x=pl.concat_list("id", "qty").list.get(0)),
        lambda o: o.select(s=pl.struct("id", "qty")).sql("SELECT s.id AS x FROM self"),
        lambda o: duckdb.from_arrow(o.select(s=pl.struct("id", "qty")).to_arrow()).project("s.id AS x").pl(),
    ],
)
def test_a_part_of_a_value_gets_no_edge_from_the_other_parts(folder, part):
    with traced(folder) as seen:
        part(pl.read_parquet("o")).write_parquet("out")
    assert (lineage(seen).removesuffix(" | ?"), escaped(seen)) == ("x: ?", {"o.id", "o.qty"})
