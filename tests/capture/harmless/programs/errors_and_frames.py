"""Libraries give the same results and the same errors, and the last error ends the program."""

import os
import subprocess
import tempfile
import threading
from pathlib import Path

import duckdb
import pandas as pd
import polars as pl

frame = pd.DataFrame({"id": [1, 2], "amount": [2.5, 4.0]})
frame.to_csv("orders.csv", index=False)
print(pl.scan_csv("orders.csv").filter(pl.col("id") > 1).collect().rows())
print(duckdb.sql("SELECT sum(amount) FROM frame").fetchall())

os.mkdir("scratch")
os.environ["TMPDIR"] = "scratch"
print(Path(tempfile.gettempdir()).name)

os.mkfifo("scratch/pipe.csv")
threading.Thread(target=Path("scratch/pipe.csv").write_text, args=["n\n1\n"]).start()
print(duckdb.execute("SELECT * FROM read_csv('scratch/pipe.csv')").fetchall())

for mistake in (
    lambda: pd.read_csv("absent.csv"),
    lambda: pl.read_parquet("orders.csv"),
    lambda: duckdb.sql("SELECT absent FROM frame"),
    lambda: subprocess.run(["absent"]),
    lambda: subprocess.run("exit 3", shell=True, check=True),
):
    try:
        mistake()
    except Exception as error:
        print(repr(error))
print("done")
raise KeyError("the end")
