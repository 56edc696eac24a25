"""A file that is written anew says so, since that clears what was copied into it."""

import os
import shutil

import duckdb
import pandas as pd
import pytest

from tests.support.recording import record

FRAME = pd.DataFrame({"id": [1]})


def write(path, mode):
    with open(path, mode) as file:
        file.write("id\n")


def replace(path):
    write(f"{path}.new", "w")
    os.replace(f"{path}.new", path)


def frame_into_open_file(path):
    with open(path, "a") as file:
        FRAME.to_csv(file)


WAYS = {
    "w": (lambda path: write(path, "w"), "OVERWRITE"),
    "a": (lambda path: write(path, "a"), None),
    "r+": (lambda path: write(path, "r+"), None),
    "replace": (replace, "OVERWRITE"),
    "copy": (lambda path: shutil.copy(path.with_name("other.csv"), path), "OVERWRITE"),
    "frame": (FRAME.to_csv, "OVERWRITE"),
    "frame appended": (lambda path: FRAME.to_csv(path, mode="a"), None),
    "frame into an open file": (frame_into_open_file, None),
    "statement": (lambda path: duckdb.connect().execute(f"COPY (SELECT 1 AS id) TO '{path}'"), "OVERWRITE"),
    "partition": (lambda path: write(path.with_name("out_2026-05-12.csv"), "w"), None),
    "folder": (lambda path: FRAME.assign(k="a").to_parquet(path.with_name("out"), partition_cols=["k"]), None),
}


@pytest.mark.parametrize(("action", "lifecycle"), WAYS.values(), ids=WAYS)
def test_only_a_file_that_is_written_anew_is_overwritten(tmp_path, action, lifecycle):
    for name in ("out.csv", "other.csv"):
        (tmp_path / name).write_text("id\n1\n2\n")
    with record(tmp_path) as seen:
        action(tmp_path / "out.csv")
    assert [output.lifecycle for output in seen.outputs.values()] == [lifecycle]
