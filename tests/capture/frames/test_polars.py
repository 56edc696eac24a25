"""The lineage of single operations, eager and lazy. The labels are model-labelled."""

import hashlib

import numpy as np
import polars as pl
import polars.selectors as cs
import pytest
from polars import col

from tests.support.frames import escaped, kinds, lineage, traced

pytestmark = pytest.mark.filterwarnings("ignore::polars.exceptions.PolarsInefficientMapWarning")


def total():
    return col("price") * col("qty")


def digest(text):
    return hashlib.sha256(text.encode()).hexdigest()


def small(o):
    return o.select("id", "qty")


def dated(o):
    return o.with_columns(col("day").str.to_date()).sort("day")


BOTH = [
    (lambda o, c: o.select("id", total=total()), "id: o.id; total: o.price o.qty"),
    (lambda o, c: o.select((1 + col("qty")).alias("x"), pl.lit("id").alias("y")), "x: o.qty; y:"),
    (lambda o, c: o.select(2 * col("qty")), "literal: o.qty"),
    (lambda o, c: small(o).with_columns(id=col("qty"), qty=col("id")), "id: o.qty; qty: o.id"),
    (lambda o, c: small(o).with_columns(pl.all().name.suffix("2")).drop("id", "qty"), "id2: o.id; qty2: o.qty"),
    (lambda o, c: small(o).select(pl.all().name.map(str.upper)), "ID: o.id; QTY: o.qty"),
    (lambda o, c: small(o).rename(lambda name: name[::-1]).select("di"), "di: o.id"),
    (lambda o, c: small(o).rename({"id": "qty", "qty": "id"}), "qty: o.id; id: o.qty"),
    (lambda o, c: o.select(cs.float() * col("qty")), "price: o.price o.qty"),
    (lambda o, c: o.select(col("^.*y$")), "qty: o.qty; day: o.day"),
    (lambda o, c: o.select(pl.exclude("id", "who", "price", "qty")).drop(cs.starts_with("s")), "day: o.day"),
    (lambda o, c: o.select(col(name).sum() for name in ("id", "qty")), "id: o.id; qty: o.qty"),
    (lambda o, c: o.select(x=pl.sum_horizontal(cs.integer())), "x: o.id o.qty o.who"),
    (lambda o, c: o.select(x=pl.concat_str(["status", "day"], separator="id")), "x: o.day o.status"),
    (lambda o, c: o.select(x=pl.format("{}-{}", "id", col("who"))), "x: o.id o.who"),
    (lambda o, c: o.select(x=pl.coalesce("qty", 0).cast(pl.Float64).round(1)), "x: o.qty"),
    (lambda o, c: o.select(x=col("status").str.contains("day")), "x: o.status"),
    (lambda o, c: o.select(x=col("price").clip("qty")), "x: o.price o.qty"),
    (lambda o, c: o.select(x=np.log(col("price"))), "x: o.price"),
    (lambda o, c: o.select(x=col("status").replace_strict({"paid": 1, "open": 2})), "x: o.status"),
    (lambda o, c: o.select(pl.when(col("qty") > 1).then("price").otherwise(0)), "price: o.price | o.qty"),
    (
        lambda o, c: o.select(x=pl.when(status="paid").then(1).when(col("who") > 2).then(col("qty"))),
        "x: o.qty | o.status o.who",
    ),
    (lambda o, c: o.select(x=col("price").sum().over("who", order_by="day")), "x: o.price | o.day o.who"),
    (lambda o, c: o.select(x=col("price").filter(col("qty") > 1).mean()), "x: o.price | o.qty"),
    (lambda o, c: o.select(col("price").filter(col("qty") > 1)).select(pl.len()), "len: | o.qty"),
    (lambda o, c: o.select(col("price").sort_by("day").first()), "price: o.price | o.day"),
    (lambda o, c: c.select(col("email").hash(), n=col("name").n_unique()), "email: ~c.email; n: ~c.name"),
    (lambda o, c: c.select(col("email").map_elements(digest, pl.String)), "email: ~c.email"),
    (lambda o, c: o.select(col("qty").map_batches(lambda qty: qty * 2, pl.Int64)), "qty: o.qty"),
    (
        lambda o, c: o.select(x=pl.struct("id", "qty", "who").map_elements(lambda r: r["qty"] + r["id"], pl.Int64)),
        "x: o.id o.qty",
    ),
    (lambda o, c: o.select(x=pl.fold(pl.lit(0), lambda a, b: a + b, ["id", "qty"])), "x: o.id o.qty"),
    (lambda o, c: o.select(s=pl.struct("id", b=total())).select(col("s").struct.field("b")), "b: o.price o.qty"),
    (lambda o, c: o.select(s=pl.struct("id", "qty")).unnest("s"), "id: o.id; qty: o.qty"),
    (
        lambda o, c: o.select(pl.struct("id", "qty").struct.with_fields(id=pl.field("qty") + 1).struct.unnest()),
        "id: o.qty; qty: o.qty",
    ),
    (
        lambda o, c: c.select(col("email").str.split_exact("@", 1)).unnest("email"),
        "field_0: c.email; field_1: c.email",
    ),
    (
        lambda o, c: c.select("id", col("name").str.split(" ").list.eval(pl.element().str.len_chars())).explode("name"),
        "id: c.id; name: c.name | c.name",
    ),
    (
        lambda o, c: o.group_by("who").agg(s=pl.struct("price", "qty")).explode("s").unnest("s").select("price"),
        "price: o.price | o.who",
    ),
    (lambda o, c: o.filter(col("qty") > 1, status="paid").select("id"), "id: o.id | o.qty o.status"),
    (lambda o, c: o.sort("day", col("qty") * -1, descending=True).head(3).select("id"), "id: o.id | o.day o.qty"),
    (lambda o, c: o.top_k(3, by="price").select("id"), "id: o.id | o.price"),
    (lambda o, c: o.unique("who").drop_nulls(["day"]).select("id"), "id: o.id | o.day o.who"),
    (lambda o, c: small(o).cast({"id": pl.String}).fill_null(0).with_row_index(), "index:; id: o.id; qty: o.qty"),
    (lambda o, c: small(o).count(), "id: ~o.id; qty: ~o.qty"),
    (lambda o, c: o.group_by("who").agg(pl.sum("qty"), n=pl.len()), "who: o.who; qty: o.qty; n: | o.who"),
    (lambda o, c: small(o).group_by(k=col("id") % 2).sum(), "k: o.id; id: o.id; qty: o.qty | o.id"),
    (lambda o, c: small(o).group_by("qty").max(), "qty: o.qty; id: o.id | o.qty"),
    (lambda o, c: o.group_by("who").len(), "who: o.who; len: | o.who"),
    (lambda o, c: small(o).group_by("qty").head(1), "qty: o.qty; id: o.id | o.qty"),
    (lambda o, c: dated(o).group_by_dynamic("day", every="1mo").agg(pl.sum("qty")), "day: o.day; qty: o.qty | o.day"),
    (
        lambda o, c: o.join(c, left_on="who", right_on="id").select("id", "who", "name"),
        "id: o.id; who: o.who; name: c.name | c.id o.who",
    ),
    (
        lambda o, c: small(o).join(c.select("id", "land"), on="id", how="full"),
        "id: o.id; qty: o.qty; id_right: c.id; land: c.land | c.id o.id",
    ),
    (
        lambda o, c: small(o).join(c.select("id"), on="id", how="full", coalesce=True),
        "id: c.id o.id; qty: o.qty | c.id o.id",
    ),
    (lambda o, c: small(o).join(c.select("id"), on="id", how="right"), "qty: o.qty; id: c.id | c.id o.id"),
    (lambda o, c: small(o).join(c, on="id", how="anti"), "id: o.id; qty: o.qty | c.id o.id"),
    (lambda o, c: o.select("id").join(c.select("id"), how="cross"), "id: o.id; id_right: c.id"),
    (
        lambda o, c: o.select("id").join_asof(c.select("id", "land"), on="id"),
        "id: o.id; land: c.land | c.id o.id",
    ),
    (
        lambda o, c: small(o).join_where(c, col("qty") > col("id_right")).select("land"),
        "land: c.land | c.id o.qty",
    ),
    (lambda o, c: small(o).update(c.select("id", qty="id"), on="id"), "id: o.id; qty: c.id o.qty | c.id o.id"),
    (lambda o, c: pl.concat(each.select("id") for each in (o, c)), "id: c.id o.id"),
    (
        lambda o, c: pl.concat([small(o), c.select("id", "land")], how="diagonal"),
        "id: c.id o.id; qty: o.qty; land: c.land",
    ),
    (lambda o, c: o.unpivot(["qty", "who"], index="id"), "id: o.id; variable:; value: o.qty o.who"),
    (lambda o, c: o.pipe(small).select("qty"), "qty: o.qty"),
    (
        lambda o, c: o.sql("SELECT who, SUM(price * qty) AS total FROM self WHERE status = 'paid' GROUP BY who"),
        "who: o.who; total: o.price o.qty | o.status o.who",
    ),
    (
        lambda o, c: pl.SQLContext(a=o, b=c).execute("SELECT a.id, land FROM a JOIN b ON who = b.id"),
        "id: o.id; land: c.land | c.id o.who",
    ),
]


def changed(frame, change):
    change(frame)
    return frame


EAGER = [
    (lambda o, c: o[["qty", "id"]][1:4], "qty: o.qty; id: o.id"),
    (lambda o, c: o.select("id").with_columns(x=o["price"] * o.get_column("qty")), "id: o.id; x: o.price o.qty"),
    (lambda o, c: o.filter(o["status"].str.starts_with("p")).select("id"), "id: o.id | o.status"),
    (lambda o, c: o.filter(col("who").is_in(c["id"].implode())).select("id"), "id: o.id | c.id o.who"),
    (lambda o, c: o.select(x=col("qty") / o["price"].mean()), "x: o.price o.qty"),
    (lambda o, c: o.select(x=col("qty") / o.select(pl.max("price")).item()), "x: o.price o.qty"),
    (lambda o, c: pl.DataFrame({"a": o["id"], "b": np.sqrt(o["qty"])}), "a: o.id; b: o.qty"),
    (lambda o, c: pl.DataFrame([o["id"].alias("a"), pl.Series("b", o["qty"].to_numpy())]), "a: o.id; b: o.qty"),
    (lambda o, c: o["id"].zip_with(o["qty"] > 2, o["who"]).to_frame(), "id: o.id o.who | o.qty"),
    (lambda o, c: o["who"].value_counts(), "who: o.who; count: ~o.who | o.who"),
    (lambda o, c: pl.concat([o["id"], c["id"]]).to_frame("x"), "x: c.id o.id"),
    (lambda o, c: changed(small(o), lambda f: f.insert_column(0, o["who"])), "who: o.who; id: o.id; qty: o.qty"),
    (lambda o, c: changed(small(o), lambda f: f.drop_in_place("id")), "qty: o.qty"),
    (lambda o, c: changed(o.select("id"), lambda f: f.extend(c.select("id"))), "id: c.id o.id"),
    (lambda o, c: o.select("id").hstack([o["qty"]]), "id: o.id; qty: o.qty"),
    (lambda o, c: changed(small(o), lambda f: f.__setitem__((0, "qty"), 7)), "id: o.id; qty: o.qty"),
    (lambda o, c: small(o) * 2, "id: o.id; qty: o.qty"),
    (lambda o, c: small(o).sum_horizontal().to_frame(), "sum: o.id o.qty"),
    (lambda o, c: small(o).to_struct("s").struct.unnest(), "id: o.id; qty: o.qty"),
    (lambda o, c: pl.concat(part.select("id") for _, part in o.group_by("who")), "id: o.id | o.who"),
    (lambda o, c: o.partition_by("who")[0].select("id"), "id: o.id | o.who"),
    (lambda o, c: pl.concat(small(o).iter_slices(5)), "id: o.id; qty: o.qty"),
    (
        lambda o, c: o.pivot("status", index="who", values="qty", aggregate_function="sum").select("who", x="paid"),
        "who: o.who; x: o.qty | o.status o.who",
    ),
    (lambda o, c: pl.collect_all([small(o.lazy()), c.lazy()])[0], "id: o.id; qty: o.qty"),
    (lambda o, c: pl.LazyFrame(small(o)).collect(), "id: o.id; qty: o.qty"),
    (lambda o, c: pl.from_pandas(small(o).to_pandas().set_index("id"), include_index=True), "id: o.id; qty: o.qty"),
    (lambda o, c: pl.from_arrow(small(o).to_arrow()), "id: o.id; qty: o.qty"),
]


def run(folder, transform, *, is_lazy=False):
    with traced(folder) as seen:
        if is_lazy:
            transform(pl.scan_parquet("o"), pl.scan_csv("c.csv")).sink_parquet("out")
        else:
            transform(pl.read_parquet("o"), pl.read_csv("c.csv")).lazy().collect().write_parquet("out")
    return seen


@pytest.mark.parametrize("is_lazy", [False, True])
@pytest.mark.parametrize(("transform", "expected"), BOTH)
def test_lineage(folder, transform, expected, is_lazy):
    assert lineage(run(folder, transform, is_lazy=is_lazy)) == expected


@pytest.mark.parametrize(("transform", "expected"), EAGER)
def test_lineage_with_values(folder, transform, expected):
    assert lineage(run(folder, transform)) == expected


@pytest.mark.parametrize("is_lazy", [False, True])
def test_each_edge_has_the_kind_that_sql_would_give_it(folder, is_lazy):
    def transform(o, c):
        both = o.filter(status="paid").join(c, left_on="who", right_on="id").sort("day")
        gross = pl.when(col("qty") > 1).then(col("price") * 1.19).otherwise(0)
        both = both.with_columns(running=gross.cum_sum().over("email"))
        return both.group_by("land").agg(most=pl.max("running"), n=col("name").n_unique())

    assert kinds(run(folder, transform, is_lazy=is_lazy)) == {
        *("o.status FILTER", "o.who JOIN", "c.id JOIN", "o.day SORT", "c.land GROUP_BY", "c.land IDENTITY land"),
        *("o.price AGGREGATION most", "o.qty CONDITIONAL most", "c.email WINDOW most", "c.name AGGREGATION n"),
    }


def test_a_long_plan_and_a_deep_expression_are_followed(folder):
    def transform(o, c):
        for _ in range(300):
            o = o.select("id", qty=col("qty") + 1)
        return o.select(x=sum([col("id")] * 400, col("qty")))

    assert lineage(run(folder, transform, is_lazy=True)) == "x: o.id o.qty"


def test_what_a_querys_function_takes_from_another_frame_escapes(folder):
    with traced(folder) as seen:
        emails = pl.read_csv("c.csv").select("email")
        plan = pl.scan_parquet("o").select("id").map_batches(lambda part: emails, schema=emails.schema)
        plan.collect().write_parquet("out")
    assert (lineage(seen), escaped(seen)) == ("email: ? | ?", {"o.id", "c.email"})


def test_columns_that_a_reader_adds_have_no_source(folder):
    with traced(folder) as seen:
        pl.scan_parquet("o", row_index_name="n", include_file_paths="file").select("n", "file", "id").sink_csv("out")
    assert lineage(seen) == "n:; file:; id: o.id"
