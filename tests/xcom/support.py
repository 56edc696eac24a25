"""A stand-in for Airflow, and a comparison that is stricter than `==`."""

import collections
import dataclasses
import datetime as dt
import json
import math
import uuid
from decimal import Decimal
from fnmatch import fnmatch
from pathlib import Path

import fsspec
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pydantic
from polars.testing import assert_frame_equal as assert_polars_equal

from contrail.storage.paths import BasePath
from contrail.xcom.config import XComConfig
from contrail.xcom.errors import XComError
from contrail.xcom.locations import Origin
from contrail.xcom.notes import ANY_CHANGE
from contrail.xcom.rows import Identity, Row, RowSnapshot
from contrail.xcom.values import XComs

ORIGIN = Origin("dag", "run", "task")
OWNER = "0123456789ab-abcdef"


@dataclasses.dataclass(eq=False)
class FakeAirflow:
    allowed: str = "tests.*"
    connections: dict = dataclasses.field(default_factory=dict)
    storage_options: dict = dataclasses.field(default_factory=dict)
    mark: str | None = OWNER
    changes: frozenset = ANY_CHANGE

    def may_load(self, class_name):
        return fnmatch(class_name, self.allowed)

    def has_serializer(self, kind):
        return False

    def is_lazy_sequence(self, kind):
        return False

    def serialize(self, value):
        return json.loads(json.dumps(value))

    def deserialize(self, stored):
        return stored

    def connection(self, conn_id):
        if conn_id not in self.connections:
            raise XComError(f"The Airflow connection {conn_id!r} is missing")
        return self.connections[conn_id]

    def filesystem(self, scheme, conn_id):
        return fsspec.filesystem(scheme, **self.storage_options)

    def stock_url(self, base):
        return base

    def database_changes(self):
        return self.changes

    def owner(self):
        return self.mark


def make_xcoms(path=None, airflow=None, earlier=(), **settings):
    config = XComConfig(
        path=BasePath.parse(str(path)) if path else None,
        earlier_paths=tuple(BasePath.parse(str(other)) for other in earlier),
        **{"threshold": 0, **settings},
    )
    return XComs(config, airflow or FakeAirflow())


def push(xcoms, value, origin=ORIGIN):
    """What a row would hold, after a trip through strict JSON."""
    return json.loads(json.dumps(xcoms.push(value, origin), allow_nan=False))


def url_of(stored):
    return stored["__data__"]["url"]


def file_of(stored):
    return Path(url_of(stored).removeprefix("file://"))


def files_in(folder):
    return sorted(path for path in Path(folder).rglob("*") if path.is_file())


def assert_same(got, want):
    assert type(got) is type(want), f"{type(got)} is not {type(want)}"
    if isinstance(want, np.ma.MaskedArray):
        assert_same([got.data, got.mask, got.fill_value], [want.data, want.mask, want.fill_value])
    elif isinstance(want, np.ndarray):
        assert (got.dtype, got.dtype.str, got.shape) == (want.dtype, want.dtype.str, want.shape)
        assert got.dtype.type is want.dtype.type
        assert got.flags.writeable
        if want.dtype.hasobject:
            assert_same(got.tolist(), want.tolist())
        else:
            assert got.tobytes() == want.tobytes()
    elif isinstance(want, np.generic):
        assert (got.dtype, got.tobytes()) == (want.dtype, want.tobytes())
    elif isinstance(want, pd.DataFrame):
        pd.testing.assert_frame_equal(got, want, check_exact=True, check_index_type=True, check_column_type=True)
        assert_same([got.index, got.columns, got.attrs], [want.index, want.columns, want.attrs])
        assert_same([column for _, column in got.items()], [column for _, column in want.items()])
    elif isinstance(want, pd.Series):
        pd.testing.assert_series_equal(got, want, check_exact=True, check_index_type=True)
        assert_same([got.tolist(), got.index, got.attrs], [want.tolist(), want.index, want.attrs])
        assert type(got.array) is type(want.array)
    elif isinstance(want, pd.Index):
        pd.testing.assert_index_equal(got, want, exact=True)
        assert_same(got.tolist(), want.tolist())
        assert getattr(got, "freq", None) == getattr(want, "freq", None)
    elif isinstance(want, pl.DataFrame):
        assert_polars_equal(got, want, check_exact=True)
    elif isinstance(want, pl.Series):
        assert_same(got.to_frame(), want.to_frame())
    elif isinstance(want, pa.Table | pa.RecordBatch | pa.Schema):
        assert got.equals(want, check_metadata=True)
    elif isinstance(want, dict):
        assert_same(list(got.items()), list(want.items()))
        assert getattr(got, "default_factory", None) is getattr(want, "default_factory", None)
    elif isinstance(want, list | tuple | collections.deque):
        assert len(got) == len(want)
        for got_item, want_item in zip(got, want, strict=True):
            assert_same(got_item, want_item)
    elif isinstance(want, set | frozenset):
        assert_same(sorted(got, key=_spelling), sorted(want, key=_spelling))
    elif isinstance(want, pd.Timestamp | pd.Timedelta):
        assert_same([repr(got), got.asm8], [repr(want), want.asm8])
        assert type(getattr(got, "tz", None)) is type(getattr(want, "tz", None))
    elif isinstance(want, dt.datetime | dt.time) and want is not pd.NaT:
        assert (repr(got), got.utcoffset(), type(got.tzinfo)) == (repr(want), want.utcoffset(), type(want.tzinfo))
    elif isinstance(want, float | complex | Decimal) or want is pd.NA or want is pd.NaT:
        assert repr(got) == repr(want)
        assert not isinstance(want, float) or math.copysign(1, got) == math.copysign(1, want)
    elif isinstance(want, pydantic.BaseModel):
        assert_same(got.__getstate__(), want.__getstate__())
    elif dataclasses.is_dataclass(want) and hasattr(want, "__dict__"):
        assert_same(vars(got), vars(want))
    else:
        assert got == want


def _spelling(item):
    """Like repr, but the same for equal sets whatever their order."""
    if isinstance(item, frozenset | tuple):
        parts = list(map(_spelling, item))
        return f"{type(item)}{sorted(parts) if isinstance(item, frozenset) else parts}"
    return repr(item)


@dataclasses.dataclass
class FakeTable:
    owner: str | None = OWNER
    database: str = "production"
    active: set = dataclasses.field(default_factory=set)
    last_activity: dt.datetime | None = None
    content: list = dataclasses.field(default_factory=list)

    def add(self, stored, origin=ORIGIN, key="return_value", age=dt.timedelta()):
        self.content.append(Row(origin, -1, key, stored, dt.datetime.now(dt.timezone.utc) - age, len(self.content)))
        return stored

    def stored(self):
        return [row.stored for row in self.content]

    def identity(self):
        return Identity(self.owner, self.database)

    def snapshot(self, runs):
        return RowSnapshot(self.active, self.rows(), last_activity=self.last_activity)

    def rows(self, dag_id=None):
        return (row for row in list(self.content) if dag_id in (None, row.origin.dag_id))

    def active_runs(self):
        return self.active

    def replace(self, row, stored):
        self.content[row.handle] = dataclasses.replace(row, stored=json.loads(json.dumps(stored)))
        return True


def write_stock(base, content, origin=ORIGIN, suffix=""):
    """What the stock backend leaves in a row, after writing the object."""
    file = Path(base, *origin, f"{uuid.uuid4()}{suffix}")
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content)
    return f"file://{file}"
