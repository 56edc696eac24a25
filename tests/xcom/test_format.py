"""Rows as releases wrote them. Every later release must read them, so the JSON files here are never written again."""

import collections
import datetime as dt
import json
import uuid
from decimal import Decimal
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from tests.xcom import models
from tests.xcom.support import assert_same, make_xcoms

ROWS = Path(__file__).with_name("format_1.json")
VALUES = {
    "containers": {(1, b"a"): [{2**70}, bytearray(b"b"), -0.0]},
    "standard": [Decimal("1.10"), uuid.UUID(int=1), dt.datetime(2024, 1, 1, tzinfo=ZoneInfo("Asia/Tokyo"))],
    "classes": [models.Box(models.Colour.RED), models.Pair(1, 2), models.Line(price=1, SKU="a")],
    "numpy": np.arange(20_000) % 256,
    "pandas": pd.DataFrame({"o": [1, "a"], "c": pd.Categorical([1, 2]), "i": pd.array([1, None])}).set_axis(
        [0, 1, 2], axis=1
    ),
    "arrow": pa.table({"a": [1, None]}),
    "polars": pl.DataFrame({"a": ["b", None]}),
    "encrypted": "secret",
}


DAY = dt.date(2024, 2, 29)
MOMENT = dt.datetime(2024, 10, 27, 2, 30, fold=1, tzinfo=ZoneInfo("Europe/Paris"))
ITEMS = [
    *(DAY, MOMENT, MOMENT.timetz(), dt.timedelta(1, 2, 3), Decimal("1.10"), uuid.UUID(int=1), 1j, None),
    *([DAY], (DAY, 1), {DAY}, {"a": DAY}, {DAY: 1}, collections.OrderedDict(a=1)),
    *(models.Box(1), models.Pair(1, 2), models.Line(price=1, SKU="a"), models.Colour.RED),
    *(np.ones(2), np.ones((1, 2), "i1"), np.int8(1), np.str_("a"), pd.Timestamp(MOMENT), pd.Timedelta(1)),
]
# "one by one" is from before long containers were stored as columns.
LONG_VALUES = {
    "one by one": ITEMS * 64,
    "columns": {"groups": ITEMS * 64, "batches": [DAY] * 5000, "keys": dict.fromkeys(range(64), DAY)},
    "dates": np.array([DAY, None] * 64),
}


def key_function(dag_id, key_id):
    return "only", b"k" * 32


@pytest.mark.parametrize("name", VALUES)
def test_first_format_is_still_read(name):
    xcoms = make_xcoms(key_function=f"{__name__}.key_function")
    assert_same(xcoms.pull(json.loads(ROWS.read_text())[name]), VALUES[name])


@pytest.mark.parametrize("name", LONG_VALUES)
def test_long_containers_are_still_read(name):
    rows = json.loads(ROWS.with_name("format_1_long.json").read_text())
    assert_same(make_xcoms().pull(rows[name]), LONG_VALUES[name])
