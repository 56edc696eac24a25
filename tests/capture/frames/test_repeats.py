"""A call that only looks like an earlier one gets its own lineage."""

import pandas as pd
import polars as pl
import pytest

from tests.support.frames import lineage, traced


def test_a_number_from_data_is_not_the_constant_of_an_earlier_call(folder):
    with traced(folder) as seen:
        o = pd.read_parquet("o")
        for number in (2, float(o.price.tolist()[0]), o.qty.mean()):
            o.assign(x=o.id * number).x.to_frame().to_parquet(type(number).__name__)
    assert lineage(seen, "int") == "x: o.id"
    assert lineage(seen, "float") == "x: o.id ?"
    assert lineage(seen, "float64") == "x: o.id o.qty"


@pytest.mark.parametrize("library", [pd, pl])
def test_labels_that_were_set_in_place(folder, library):
    with traced(folder) as seen:
        c = library.read_parquet("c")
        for names in (None, None, ["id", "email", "name", "land"]):
            frame = c[["id", "name", "email", "land"]]
            if names:
                frame.columns = names
            part = frame[["name"]]
        part.write_parquet("out") if library is pl else part.to_parquet("out")
    assert lineage(seen) == "name: c.email"


def test_two_sources_with_the_same_columns_stay_apart(folder):
    pd.read_parquet("o").to_parquet("p")
    with traced(folder) as seen:
        for source in "oop":
            frame = pd.read_parquet(source)
            frame["x"] = frame["price"] * 2
            frame.loc[frame["qty"] > 1, "x"] = 0
            total = frame.groupby("who")["x"].sum()
        total.to_frame().to_parquet("out")
    assert lineage(seen) == "who: p.who; x: p.price | p.qty p.who"


def test_the_index_of_a_repeated_result_keeps_its_origins(folder):
    with traced(folder) as seen:
        o = pd.read_parquet("o").set_index("day")
        for _ in range(3):
            paid = o[o["status"] == "paid"]
        pd.DataFrame({"x": paid.index}).to_parquet("out")
    assert lineage(seen) == "x: o.day | o.status"


def test_a_selector_follows_the_types_of_each_frame(folder):
    with traced(folder) as seen:
        c = pl.read_parquet("c")
        for kind in (pl.Int64, pl.Int64, pl.String):
            frame = c.select(pl.col("id").cast(kind), "name").select(pl.concat_str(pl.col(pl.String)).alias("x"))
        frame.write_parquet("out")
    assert lineage(seen) == "x: c.id c.name"
