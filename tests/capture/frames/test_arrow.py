"""The lineage of Arrow's tables and compute functions. The labels are model-labelled."""

from operator import attrgetter

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest

from tests.support.frames import kinds, lineage, traced


def small(o):
    return o.select(["id", "qty"])


def one(values):
    return pa.table({"x": values})


CASES = [
    (lambda o, c: o.select([3, 0]).rename_columns(["id", "qty"]), "id: o.qty; qty: o.id"),
    (lambda o, c: small(o).drop_columns("id").append_column("x", o["price"]), "qty: o.qty; x: o.price"),
    (
        lambda o, c: small(o).set_column(0, "x", o.column(1)).add_column(0, "y", o.columns[2]),
        "y: o.price; x: o.who; qty: o.qty",
    ),
    (lambda o, c: one(pc.multiply(o["price"], pc.add(o["qty"], 1))), "x: o.price o.qty"),
    (lambda o, c: one(pc.utf8_upper(c["name"]).cast(pa.large_string())), "x: c.name"),
    (lambda o, c: one(pc.if_else(pc.greater(o["qty"], 1), o["price"], 0)), "x: o.price | o.qty"),
    (lambda o, c: one(pc.divide(o["qty"], pc.mean(o["price"]))), "x: o.price o.qty"),
    (lambda o, c: one(pc.make_struct(o["id"], o["qty"], field_names=["a", "b"])).flatten(), "x.a: o.id; x.b: o.qty"),
    (lambda o, c: one(o["who"].unique()), "x: o.who | o.who"),
    (lambda o, c: one(pa.concat_arrays([o["id"].combine_chunks(), c["id"].chunk(0)])), "x: c.id o.id"),
    (lambda o, c: o.filter(pc.equal(o["status"], "paid")).select(["id"]), "id: o.id | o.status"),
    (lambda o, c: o.filter(pc.field("status") == "day").select(["id"]), "id: o.id | o.status"),
    (lambda o, c: o.filter(pc.is_in(o["who"], value_set=c["id"])).select(["id"]), "id: o.id | c.id o.who"),
    (lambda o, c: o.sort_by([("day", "descending")]).slice(1, 3).select(["id"]), "id: o.id | o.day"),
    (lambda o, c: small(o).drop_null()[:2], "id: o.id; qty: o.qty | o.id o.qty"),
    (
        lambda o, c: o.group_by("who").aggregate([("qty", "sum"), ("day", "count"), ([], "count_all")]),
        "who: o.who; qty_sum: o.qty; day_count: ~o.day; count_all: | o.who",
    ),
    (
        lambda o, c: o.select(["id", "who"]).join(c.select(["id", "land"]), "who", "id"),
        "id: o.id; who: o.who; land: c.land | c.id o.who",
    ),
    (
        lambda o, c: small(o).join(c.select(["id"]), "id", join_type="full outer"),
        "id: c.id o.id; qty: o.qty | c.id o.id",
    ),
    (lambda o, c: small(o).join(c.select(["id"]), "id", join_type="right outer"), "qty: o.qty; id: c.id | c.id o.id"),
    (lambda o, c: pa.concat_tables([o.select(["id"]), c.select(["id"])]), "id: c.id o.id"),
    (lambda o, c: pa.Table.from_batches(small(o).to_batches(5)), "id: o.id; qty: o.qty"),
    (lambda o, c: pa.Table.from_arrays([o["qty"], o["id"]], names=["a", "b"]), "a: o.qty; b: o.id"),
    (lambda o, c: small(o).to_reader().read_all(), "id: o.id; qty: o.qty"),
    (lambda o, c: pa.Table.from_pandas(small(o).to_pandas().set_index("qty")), "id: o.id; qty: o.qty"),
    (lambda o, c: one(pa.array(o["qty"].to_pandas() + 1)), "x: o.qty"),
    (lambda o, c: pa.table(pd.read_parquet("o", columns=["who"])), "who: o.who"),
    (lambda o, c: pq.read_table("o", columns=["id"], filters=[("qty", ">", 1)]), "id: o.id | o.qty"),
    (lambda o, c: pa.Table.from_batches(list(pq.ParquetFile("o").iter_batches(5, columns=["id"]))), "id: o.id"),
    (
        lambda o, c: pa.Table.from_batches([each.select(["land"]) for each in pyarrow.csv.open_csv("c.csv")]),
        "land: c.land",
    ),
    (lambda o, c: ds.dataset("o").to_table(columns=["id"], filter=ds.field("qty") > 1), "id: o.id | o.qty"),
    (
        lambda o, c: ds.dataset("o").scanner(columns={"a": ds.field("id"), "b": ds.field("qty") * 2}).to_table(),
        "a: o.id; b: o.qty",
    ),
]


def run(folder, transform):
    with traced(folder) as seen:
        pq.write_table(transform(pq.read_table("o"), pyarrow.csv.read_csv("c.csv")), "out")
    return seen


@pytest.mark.parametrize(("transform", "expected"), CASES)
def test_lineage(folder, transform, expected):
    assert lineage(run(folder, transform)) == expected


def test_positions_from_a_sort_are_a_sort(folder):
    seen = run(folder, lambda o, c: o.take(pc.sort_indices(o, sort_keys=[("day", "ascending")])).select(["id"]))
    assert kinds(seen) == {"o.id IDENTITY id", "o.day SORT"}


@pytest.mark.parametrize("name", ["parquet.ParquetWriter", "ipc.new_file", "csv.CSVWriter"])
def test_a_writer_has_the_lineage_of_all_that_it_is_given(folder, name):
    with traced(folder) as seen:
        first, second = pq.read_table("o", columns=["id"]), pq.read_table("c", columns=["id"])
        with attrgetter(name)(pa)("out", first.schema) as writer:
            writer.write_table(first)
            writer.write(second.to_batches()[0])
    assert lineage(seen) == "id: c.id o.id"
