"""Tracing changes nothing that the task can see."""

import gc
import pickle
import subprocess
import sys
import warnings
import weakref
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow.parquet as pq
import pytest

from tests.support.frames import traced

READERS = {
    "pandas": lambda: pd.read_parquet("o"),
    "polars": lambda: pl.read_parquet("o"),
    "arrow": lambda: pq.read_table("o"),
}


@pytest.mark.parametrize("library", READERS)
def test_a_frames_pickle_stays_the_same(folder, library):
    plain = pickle.dumps(READERS[library]())
    with traced(folder):
        assert pickle.dumps(READERS[library]()) == plain


def test_an_expressions_pickle_does_not_need_contrail(folder):
    with traced(folder):
        expression = pl.col("qty").name.map(str.upper)
        assert b"contrail" not in pickle.dumps(expression)
        assert pl.read_parquet("o").select(pickle.loads(pickle.dumps(expression))).columns == ["QTY"]


@pytest.mark.parametrize(
    ("library", "work"),
    [
        ("pandas", lambda frame: frame.groupby("who").qty.sum().map(lambda qty: qty + 1)),
        ("polars", lambda frame: frame.group_by("who").agg(pl.sum("qty") + frame["price"].mean())),
        ("polars", lambda frame: frame.lazy().select("id").collect()),
        ("arrow", lambda table: table.group_by("who").aggregate([("qty", "sum")])),
    ],
)
def test_no_frame_is_kept_alive(folder, library, work):
    gc.disable()
    try:
        with traced(folder):
            frame = READERS[library]()
            reference, result = weakref.ref(frame), work(frame)
            del frame
            assert reference() is None
            assert len(result) > 0
    finally:
        gc.enable()


@pytest.mark.parametrize(
    "warn",
    [
        lambda: pl.col("qty").map_elements(lambda qty: qty + 1, pl.Int64),
        lambda: pl.read_parquet("o").filter(pl.col("qty") == None),  # noqa: E711
        lambda: pd.read_parquet("o").status.str.contains("(p)"),
    ],
)
def test_a_warning_names_the_users_line(folder, warn):
    with traced(folder), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        warn()
    assert [(each.filename, each.lineno) for each in caught] == [(__file__, warn.__code__.co_firstlineno)]


def test_a_library_outside_pythons_own_folders_still_loads_its_extensions(folder):
    """As after `pip install --target`, where it may be taken for the user's code."""
    (folder / "pyarrow").symlink_to(Path(pq.__file__).parents[1])
    program = "import pyarrow; from contrail.capture import process; process.start(); import pyarrow.dataset"
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize("name", ["sum", "any", "max", "cumsum", "rank"])
def test_a_method_that_is_applied_by_name_gets_its_axis(folder, name):
    with traced(folder):
        frame = pd.read_parquet("o")[["id", "qty"]]
        assert frame.apply(name, axis=1).equals(getattr(frame, name)(axis=1))
