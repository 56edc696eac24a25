"""Rows as release 0.1 wrote them. Every later release must read them, so `format_1.json` is never written again."""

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


def key_function(dag_id, key_id):
    return "only", b"k" * 32


@pytest.mark.parametrize("name", VALUES)
def test_first_format_is_still_read(name):
    xcoms = make_xcoms(key_function=f"{__name__}.key_function")
    assert_same(xcoms.pull(json.loads(ROWS.read_text())[name]), VALUES[name])
