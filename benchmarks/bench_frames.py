"""What tracing columns adds to work on data frames."""

import multiprocessing
import re
import tempfile
import time
from pathlib import Path

PAIRS = 3
OPERATIONS, MANY_OPERATIONS = 10_000, 1_000_000


def write_tables(folder):
    import numpy as np
    import pandas as pd

    rng = np.random.default_rng(1)
    rows = 1_000_000
    orders = pd.DataFrame(
        {
            "id": np.arange(rows),
            "customer_id": rng.integers(0, 50_000, rows),
            "price": rng.random(rows) * 90,
            "qty": rng.integers(1, 9, rows),
            "status": rng.choice(["paid", "open", "void"], rows),
            "day": rng.choice(pd.date_range("2026-01-01", periods=300).strftime("%Y-%m-%d"), rows),
        }
    )
    orders.to_parquet(folder / "orders.parquet")
    orders.head(5_000).to_parquet(folder / "some.parquet")
    orders.head(100).to_parquet(folder / "few.parquet")
    countries = rng.choice(["de", "fr", "us", "jp"], 50_000)
    pd.DataFrame({"customer_id": np.arange(50_000), "country": countries}).to_parquet(folder / "customers.parquet")


# Each of these gives one turn of the work, as a function.


def pandas_pipeline(folder):
    import numpy as np
    import pandas as pd

    def turn():
        orders = pd.read_parquet(folder / "orders.parquet")
        orders = orders[orders.status != "void"].merge(pd.read_parquet(folder / "customers.parquet"))
        orders["total"] = np.where(orders.qty > 5, orders.price * 0.9, orders.price) * orders.qty
        orders["month"] = pd.to_datetime(orders.day).dt.month
        orders["band"] = orders.total.map(lambda total: int(total // 100))
        totals = orders.groupby(["month", "country", "band"]).agg(revenue=("total", "sum"), n=("id", "nunique"))
        totals.sort_values("revenue").to_parquet(folder / "out.parquet")

    return turn


def pandas_small(folder):
    import pandas as pd

    few = pd.read_parquet(folder / "few.parquet")

    def turn():
        for _ in range(25):  # of 20 operations
            frame = few.copy()
            frame["total"] = frame["price"] * frame["qty"]
            frame = frame[frame["status"] == "paid"]
            frame = frame.rename(columns={"day": "date"}).sort_values("total")
            frame.loc[frame["qty"].isin([1, 2]), "total"] = 0
            frame[["id", "total"]].fillna(0).reset_index(drop=True)
            frame.groupby("qty")["total"].sum()
            frame["date"].str.upper()

    return turn


def pandas_apply(folder):
    import pandas as pd

    some = pd.read_parquet(folder / "some.parquet")
    return lambda: some.apply(lambda row: row["price"] * row["qty"], axis=1)


def pandas_iterrows(folder):
    import pandas as pd

    some = pd.read_parquet(folder / "some.parquet")
    return lambda: [row["price"] * row["qty"] for _, row in some.iterrows()]


def polars_pipeline(folder):
    import polars as pl

    def turn():
        orders = pl.scan_parquet(folder / "orders.parquet").filter(pl.col("status") != "void")
        orders = orders.join(pl.scan_parquet(folder / "customers.parquet"), on="customer_id")
        price = pl.when(pl.col("qty") > 5).then(pl.col("price") * 0.9).otherwise("price")
        orders = orders.with_columns(total=price * pl.col("qty"), month=pl.col("day").str.to_date().dt.month())
        totals = orders.group_by("month", "country").agg(revenue=pl.sum("total"), n=pl.n_unique("id"))
        totals.sort("revenue").sink_parquet(folder / "out.parquet")

    return turn


def polars_small(folder):
    import polars as pl

    few = pl.read_parquet(folder / "few.parquet")

    def turn():
        for _ in range(50):  # of 10 operations, besides the making of their expressions
            frame = few.with_columns(total=pl.col("price") * pl.col("qty")).filter(pl.col("status") == "paid")
            frame = frame.rename({"day": "date"}).sort("total")
            frame.select("id", "total").fill_null(0)
            frame.group_by("qty").agg(pl.sum("total"))
            frame["date"].str.to_uppercase()

    return turn


def arrow_pipeline(folder):
    import pyarrow.compute as pc
    import pyarrow.parquet as pq

    def turn():
        orders = pq.read_table(folder / "orders.parquet")
        orders = orders.filter(pc.not_equal(orders["status"], "void"))
        orders = orders.join(pq.read_table(folder / "customers.parquet"), "customer_id")
        orders = orders.append_column("total", pc.multiply(orders["price"], orders["qty"]))
        totals = orders.group_by(["day", "country"]).aggregate([("total", "sum"), ("id", "count_distinct")])
        pq.write_table(totals.sort_by("total_sum"), folder / "out.parquet")

    return turn


def arrow_small(folder):
    import pyarrow.compute as pc
    import pyarrow.parquet as pq

    few = pq.read_table(folder / "few.parquet")

    def turn():
        for _ in range(50):  # of 10 operations
            table = few.append_column("total", pc.multiply(few["price"], few["qty"]))
            table = table.filter(pc.equal(table["status"], "paid")).sort_by("total")
            table.group_by("qty").aggregate([("total", "sum")])

    return turn


WORK = {
    # What it is, and its turns for each pair of processes
    "pandas: a pipeline on 1M rows, 4 times": (pandas_pipeline, 4),
    f"pandas: {OPERATIONS:,} operations on 100 rows": (pandas_small, OPERATIONS // 500),
    "pandas: `apply` over 100,000 rows": (pandas_apply, 20),
    "pandas: `iterrows` over 100,000 rows": (pandas_iterrows, 20),
    "polars: a lazy pipeline on 1M rows, 8 times": (polars_pipeline, 8),
    f"polars: {OPERATIONS:,} operations on 100 rows": (polars_small, OPERATIONS // 500),
    "Arrow: a pipeline on 1M rows, 8 times": (arrow_pipeline, 8),
    f"Arrow: {OPERATIONS:,} operations on 100 rows": (arrow_small, OPERATIONS // 500),
}
SMALL_WORK = {"pandas": pandas_small, "polars": polars_small, "Arrow": arrow_small}
"""Each turn of these is 500 operations."""


def peak_megabytes():
    """`getrusage` would give the parent's peak, which a child inherits."""
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def work_on_request(pipe, make, folder, watched):
    from contrail.capture import process

    if watched:
        process.start()
    turn = make(folder)
    turn()  # the first turn loads modules
    seconds = 0
    while pipe.recv():
        start = time.process_time()
        turn()
        seconds += time.process_time() - start
        pipe.send(peak_megabytes())
    if watched:
        seen = process.stop()
        assert seen.inputs and not seen.gaps, seen.reasons
    pipe.send(seconds)


def started(make, folder, watched):
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    context.Process(target=work_on_request, args=(theirs, make, folder, watched)).start()
    return ours


def ask(pipe, *, goes_on=True):
    pipe.send(goes_on)
    return pipe.recv()


def pair_seconds(make, turns, folder):
    """The CPU time of an unwatched process and of a watched one, which take turns."""
    pipes = [started(make, folder, watched) for watched in (False, True)]
    for turn in range(turns):
        for side in (turn % 2, 1 - turn % 2):
            ask(pipes[side])
    return [ask(pipe, goes_on=False) for pipe in pipes]


def print_times(folder, names=WORK):
    print("| Work | Unwatched, CPU ms | With Contrail, CPU ms | Ratio |")
    print("|---|---|---|---|")
    for name in names:
        pairs = [pair_seconds(*WORK[name], folder) for _ in range(PAIRS)]
        alone, watched = (1000 * sum(side) / PAIRS for side in zip(*pairs, strict=True))
        print(f"| {name} | {alone:,.0f} | {watched:,.0f} | {watched / alone:.3f} |", flush=True)


def print_memory(folder):
    print(f"\n| Peak MB, watched | After {MANY_OPERATIONS // 10:,} operations | After {MANY_OPERATIONS:,} | Ratio |")
    print("|---|---|---|---|")
    for name, make in SMALL_WORK.items():
        pipe = started(make, folder, watched=True)
        peaks = [ask(pipe) for _ in range(MANY_OPERATIONS // 500)]
        ask(pipe, goes_on=False)
        early = peaks[len(peaks) // 10]
        print(f"| {name} | {early:.0f} | {peaks[-1]:.0f} | {peaks[-1] / early:.3f} |", flush=True)


def main():
    with tempfile.TemporaryDirectory() as name:
        write_tables(Path(name))
        print_times(Path(name))
        print_memory(Path(name))
