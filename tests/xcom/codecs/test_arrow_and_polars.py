import datetime as dt
from decimal import Decimal

import polars as pl
import pyarrow as pa
import pytest

from tests.xcom.support import assert_same

TABLE = pa.table(
    {
        "kind": pa.chunked_array([pa.array([letter]).dictionary_encode() for letter in "ab"]),
        "at": pa.array([1, None], pa.timestamp("ns", "Asia/Tokyo")),
        "nested": pa.array([{"a": [Decimal("1.10")]}, None]),
    },
    metadata={"source": "test"},
)
FRAME = pl.DataFrame(
    {
        "kind": pl.Series(["b", None], dtype=pl.Categorical),
        "level": pl.Series(["low", None], dtype=pl.Enum(["high", "low"])),
        "at": pl.Series([dt.datetime(2024, 1, 1), None]).dt.replace_time_zone("Asia/Tokyo"),
        "price": [Decimal("1.10"), None],
        "nested": [{"a": [1]}, None],
        "pair": pl.Series([[1, 2], [3, 4]], dtype=pl.Array(pl.Int8, 2)),
        "wide": pl.Series([1, 2], dtype=pl.Int128),
        "nothing": [None, None],
    }
)
VALUES = {
    "table": TABLE,
    "sliced table": TABLE.slice(1),
    "empty table": TABLE.schema.empty_table(),
    "batch": TABLE.to_batches()[0],
    "parts": [TABLE["kind"], pa.array([1, None]), pa.array([], pa.string()), pa.scalar(1, pa.int8())],
    "types": [TABLE.schema, TABLE.schema.field(1), pa.list_(pa.int8())],
    "polars frame": FRAME,
    "polars without rows": FRAME.clear(),
    "polars without columns": pl.DataFrame(),
    "polars series": [FRAME["level"], pl.Series([1.5, float("nan")])],
}


@pytest.mark.parametrize("name", VALUES)
def test_value_comes_back(round_trip, name):
    assert_same(round_trip(VALUES[name]), VALUES[name])


def test_polars_frame_of_several_slices_comes_back(round_trip):
    numbers = pl.int_range(1_500_000, eager=True)
    frame = pl.DataFrame(
        {"n": numbers, "text": numbers.cast(str), "kind": (numbers // 10**6).cast(str).cast(pl.Categorical)}
    )
    got = round_trip(frame)
    assert_same(got, frame)
    got[0, "n"] = 7
    assert got["n"][0] == 7


def test_polars_object_column_keeps_its_place_and_values(round_trip):
    got = round_trip(pl.DataFrame([pl.Series("o", [{1}, (2,)], dtype=pl.Object), pl.Series("n", [1, 2])]))
    assert (got.dtypes, got.rows()) == ([pl.Object, pl.Int64], [({1}, 1), ((2,), 2)])


def test_polars_schema_comes_back(round_trip):
    schema = pl.Schema({"state": pl.Enum(["b", "a"]), "times": pl.List(pl.Datetime("ms", "UTC"))})
    assert_same(round_trip(schema), schema)
