"""No public method may hand values on unseen: its result is traced, or its subject escapes."""

import contextlib
import inspect

import pandas as pd
import polars as pl
import pyarrow.parquet as pq
import pytest

from contrail.capture import patching, recorder
from contrail.capture.frames import operations, traces
from contrail.capture.frames.polars.arguments import step_of
from tests.support.frames import traced
from tests.support.recording import record

pytestmark = pytest.mark.filterwarnings("ignore")

NUMBERS = ["price", "qty"]
SUBJECTS = {
    "pandas.DataFrame": lambda: pd.read_parquet("o")[NUMBERS],
    "pandas.Series": lambda: pd.read_parquet("o")["qty"],
    "pandas.DataFrameGroupBy": lambda: pd.read_parquet("o")[NUMBERS].groupby("qty"),
    "pandas.SeriesGroupBy": lambda: pd.read_parquet("o").groupby("who")["qty"],
    "polars.DataFrame": lambda: pl.read_parquet("o").select(NUMBERS),
    "polars.Series": lambda: pl.read_parquet("o")["qty"],
    "polars.LazyFrame": lambda: pl.scan_parquet("o").select(NUMBERS),
    "polars.GroupBy": lambda: pl.read_parquet("o").select(NUMBERS).group_by("qty"),
    "polars.LazyGroupBy": lambda: pl.scan_parquet("o").select(NUMBERS).group_by("qty"),
    "polars.Expr": lambda: pl.col("qty"),
    "pyarrow.Table": lambda: pq.read_table("o").select(NUMBERS),
    "pyarrow.ChunkedArray": lambda: pq.read_table("o")["qty"],
}

DESCRIBE = """columns column_names dtype dtypes schema collect_schema flags name ndim width num_columns num_chunks type
    nbytes get_total_buffer_size is_cpu validate field estimated_size n_chunks chunk_lengths explain attrs
    memory_usage"""
"""These tell of a frame's form, and nothing of its values."""
WORK_THROUGH_OTHERS = """pipe sql map_columns exclude meta deserialize loc iloc at iat assign select from_dict
    index axes keys shape size empty str dt cat list struct sparse plot"""
OF_POLARS_GROUPS = "all len first last max mean median min n_unique quantile sum"
USE_THE_SCREEN = "plot hist boxplot show show_graph glimpse info style to_clipboard write_clipboard remote"


def public_names(subject):
    names = (name for name in dir(type(subject)) if not name.startswith("_"))
    return [name for name in names if inspect.isroutine(member(subject, name)) or is_property(subject, name)]


def member(subject, name):
    return inspect.getattr_static(type(subject), name)


def is_property(subject, name):
    return isinstance(member(subject, name), property) or inspect.isgetsetdescriptor(member(subject, name))


def is_wrapped(subject, name):
    found = member(subject, name)
    function = getattr(found, "fget", None) or getattr(found, "__func__", found)
    file = getattr(getattr(function, "__code__", None), "co_filename", "")
    return file.endswith(patching.WRAPPER_SUFFIX) or "contrail/capture" in file


@pytest.mark.parametrize("kind", SUBJECTS)
def test_every_public_method_has_a_wrapper_or_a_reason_to_have_none(folder, kind):
    with traced(folder):
        subject = SUBJECTS[kind]()
    needs_none = f"{DESCRIBE} {WORK_THROUGH_OTHERS}".split()
    if kind in ("polars.GroupBy", "polars.LazyGroupBy"):
        needs_none += OF_POLARS_GROUPS.split()
    assert [name for name in public_names(subject) if not is_wrapped(subject, name) and name not in needs_none] == []


def is_accounted_for(result):
    is_traced = any(True for _ in operations.traced_among([result])) or step_of(result)
    gives_traced_parts = inspect.isgenerator(result) and any(True for _ in operations.traced_among([next(result)]))
    return result is None or is_traced or gives_traced_parts or recorder.current.escaped - traces.UNKNOWN


@pytest.mark.parametrize("kind", SUBJECTS)
def test_what_a_method_gives_is_traced_or_has_escaped(folder, kind):
    """For each one that can be called without arguments, or with a number."""
    exempt = f"{DESCRIBE} {USE_THE_SCREEN} loc iloc at iat meta exclude keys".split()
    unseen, called = [], 0
    with record(folder):
        for name in public_names(SUBJECTS[kind]()):
            if name in exempt or name.startswith(("write_", "sink_", "to_", "from_")):
                continue
            for arguments in [(), (1,)]:
                subject = SUBJECTS[kind]()
                recorder.current.escaped.clear()
                with contextlib.suppress(Exception):
                    result = (
                        getattr(subject, name) if is_property(subject, name) else getattr(subject, name)(*arguments)
                    )
                    called += 1
                    is_namespace = type(result).__name__.endswith("NameSpace")
                    unseen += [] if is_namespace or result is subject or is_accounted_for(result) else [name]
                    break
    assert called >= 10
    assert unseen == []
