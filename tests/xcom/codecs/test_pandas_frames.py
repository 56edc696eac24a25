import datetime as dt
import warnings
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from tests.xcom.support import assert_same

DAYS = pd.date_range("2024-03-30", periods=3, tz="Europe/Berlin")
COLUMNS = {
    "floats": pd.Series([1.5, np.nan, -0.0], dtype="f4"),
    "complex": pd.Series([1j, 2, 3]),
    "inferred strings": pd.Series(["a", None, "я"]),
    "strings as objects": pd.Series(["a", None, "c"], dtype=object),
    "integers as objects": pd.Series([1, 2, 3], dtype=object),
    "dates as objects": pd.Series([dt.datetime(2024, 1, 1)] * 3, dtype=object),
    "mixed": pd.Series([Decimal("1.10"), {"a": (1,)}, [1, 2.5]]),
    "kinds of missing": pd.Series([pd.NA, pd.NaT, None], dtype=object),
    "naive": pd.Series(np.array(["2024-01-01", "NaT", "2500-01-01"], "M8[s]")),
    "zoned": pd.Series([DAYS[0], pd.NaT, DAYS[2]]),
    "durations": pd.Series(pd.to_timedelta([1, None, 3], unit="ms")),
    "periods": pd.Series(pd.period_range("2024Q1", periods=3, freq="Q-FEB")),
    "intervals": pd.Series(pd.interval_range(0, 3, closed="left")),
    "bins": pd.Series(pd.cut([1, 5, 9], 3)),
    "categories": pd.Series(pd.Categorical(["b", None, "a"], categories=["b", "unused", "a"], ordered=True)),
    "sparse": pd.Series(pd.arrays.SparseArray([0, 7, 0], fill_value=0)),
    "arrow": pd.Series([[1], None, []], dtype=pd.ArrowDtype(pa.list_(pa.int8()))),
    **{dtype: pd.Series([1, None, 0], dtype=dtype) for dtype in ("Int8", "UInt64", "Float32", "boolean")},
    **{dtype: pd.Series(["a", None, ""], dtype=dtype) for dtype in ("string[python]", "string[pyarrow]")},
}
INDEXES = {
    "range": pd.RangeIndex(10, 4, -2, name=("a", 1)),
    "frequency": DAYS,
    "holidays": pd.date_range("2024-01-01", periods=3, freq=pd.offsets.CustomBusinessDay(holidays=["2024-01-02"])),
    "month ends": pd.date_range("2024-01-31", periods=3, freq=pd.offsets.MonthEnd()),
    "weeks": pd.date_range("2024-01-01", periods=3, freq="W-MON"),
    "steps": pd.timedelta_range("1h", periods=3, freq="90min"),
    "levels": pd.MultiIndex.from_arrays([["a", "a", None], DAYS], names=["x", None]),
    "tuples": pd.Index([(1, 2), (3, 4), (1, 2)], tupleize_cols=False),
    **{name: pd.Index(COLUMNS[name]) for name in ("periods", "intervals", "categories", "Int8", "naive", "floats")},
    **{name: pd.Index(COLUMNS[name], dtype=object) for name in ("strings as objects", "dates as objects")},
}
OTHERS = {
    "no columns": pd.DataFrame(index=["a", "b"]),
    "nothing": pd.DataFrame(),
    "no rows": pd.DataFrame(COLUMNS).iloc[:0],
    "every other row": pd.DataFrame(COLUMNS).iloc[::2],
    "one block": pd.DataFrame(np.arange(12).reshape(4, 3), columns=["a", "a", 1]),
    "dtypes": pd.DataFrame(COLUMNS).dtypes.to_dict(),
    "scalars": [DAYS[1], pd.Timestamp(1), pd.Timedelta(1), pd.Period("2024-02"), pd.Interval(0, 1.5), pd.NA],
    "repeated hour": pd.Timestamp("2024-10-27 01:30", tz="UTC").tz_convert("Europe/Berlin"),
    "offset": pd.DateOffset(months=1, day=3),
}


@pytest.mark.parametrize("name", COLUMNS)
def test_series_keeps_its_dtype_and_can_be_changed(round_trip, name):
    series = COLUMNS[name].rename(name)
    got = round_trip(series)
    assert_same(got, series)
    if name != "sparse":
        got.iloc[0] = got.iloc[1] if name != "mixed" else None


@pytest.mark.parametrize("name", INDEXES)
def test_index_is_kept_on_both_axes(round_trip, name):
    frame = pd.DataFrame(np.eye(3), index=INDEXES[name], columns=INDEXES[name])
    assert_same(round_trip(frame), frame)


@pytest.mark.parametrize("name", OTHERS)
def test_value_comes_back(round_trip, name):
    assert_same(round_trip(OTHERS[name]), OTHERS[name])


def test_frame_keeps_its_attrs_and_flags(round_trip):
    frame = pd.DataFrame(COLUMNS).set_flags(allows_duplicate_labels=False)
    frame.attrs = {"as of": dt.date(2024, 1, 1)}
    got = round_trip(frame)
    assert_same(got, frame)
    assert not got.flags.allows_duplicate_labels


@pytest.mark.parametrize("width", [2, 150])
def test_large_frame_can_be_changed_without_warnings(round_trip, width):
    got = round_trip(pd.DataFrame(np.zeros((20_000, width))))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        got.loc[5, 1] = 2.0
        got["new"] = 1
    assert got.to_numpy().sum() == 20_002
