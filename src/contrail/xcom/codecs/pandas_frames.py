"""pandas' frames, series, indexes, arrays and scalars.

Each column is stored as the arrays that pandas keeps it in. Going through Arrow or Parquet would copy the frame,
and would change object columns, labels that are not strings, and frequencies.
"""

import re
from typing import Any

import numpy as np
import pandas as pd

from contrail.xcom.codecs import Codec, bulk, exactly, key_label, simple
from contrail.xcom.errors import UnstorableValue

_FRAME_PARTS = (".columns", ".index", ".attrs", ".flags")
_MASKED_ARRAYS = (pd.arrays.BooleanArray, pd.arrays.FloatingArray, pd.arrays.IntegerArray)
_MANY_COLUMNS = 100  # past this many separate blocks, pandas warns at every insert


def _values(holder: Any) -> Any:
    """The array behind a series or an index, not a copy of it."""
    return holder.to_numpy() if isinstance(holder.dtype, np.dtype) else holder.array


def _series(values: Any, index: Any = None, name: Any = None) -> Any:
    # With its dtype stated, an object array is not taken for strings or dates.
    return pd.Series(values, index=index, dtype=values.dtype, name=name, copy=False)


def _with_metadata(holder: Any, attrs: dict[Any, Any], allows_duplicate_labels: bool) -> Any:
    holder.attrs = attrs
    holder.flags.allows_duplicate_labels = allows_duplicate_labels
    return holder


def _split_frame(frame: Any, _: object) -> list[Any]:
    columns = [_values(column) for _, column in frame.items()]
    return [frame.columns, frame.index, frame.attrs, frame.flags.allows_duplicate_labels, *columns]


def _join_frame(parts: list[Any], _: object) -> Any:
    labels, index, attrs, allows_duplicate_labels, *columns = parts
    rows = pd.RangeIndex(len(index))
    series = {position: _series(values, rows) for position, values in enumerate(columns)}
    frame = pd.DataFrame(series, index=rows, copy=len(columns) > _MANY_COLUMNS)
    frame.index = index
    frame.columns = labels
    return _with_metadata(frame, attrs, allows_duplicate_labels)


def _frame_label(frame: Any, index: int) -> str:
    if index < len(_FRAME_PARTS):
        return _FRAME_PARTS[index]
    return key_label(frame.columns[index - len(_FRAME_PARTS)])


def _split_index(index: Any) -> list[Any]:
    has_freq = isinstance(index, pd.DatetimeIndex | pd.TimedeltaIndex)
    return [_values(index), index.name, index.freq if has_freq else None]


def _join_index(values: Any, name: Any, freq: Any) -> Any:
    index = pd.Index(values, dtype=values.dtype, name=name, copy=False, tupleize_cols=False)
    return index if freq is None else type(index)(index, freq=freq)


def _join_datetimes(utc: Any, zone: Any) -> Any:
    naive = _series(utc).array
    return naive if zone is None else naive.view(pd.DatetimeTZDtype(naive.unit, zone))


def _join_timestamp(utc: Any, zone: Any) -> Any:
    return pd.Timestamp(utc) if zone is None else pd.Timestamp(utc).tz_localize("UTC").tz_convert(zone)


def _as_array(values: list[Any], kind: str) -> Any:
    """Timestamps or durations as one numpy array. Their public `value` would turn each into nanoseconds."""
    unit = bulk.common(bulk.attribute_of_each(values, "unit"))
    return np.array(bulk.attribute_of_each(values, "_value"), np.int64).view(f"{kind}8[{unit}]")


def _split_timestamps(values: list[Any]) -> list[Any]:
    zones = bulk.attribute_of_each(values, "tzinfo")
    if not bulk.is_one_object(zones):
        raise bulk.Irregular(map(id, zones))
    return [_as_array(values, "M"), zones[0]]


def _split_masked(array: Any) -> list[Any]:
    # The public accessors copy, and cannot tell NaN from NA in a float column.
    return [array._data, array._mask]


def _join_masked(data: Any, mask: Any) -> Any:
    boolean, floating, integer = _MASKED_ARRAYS
    kind = {"b": boolean, "f": floating}.get(data.dtype.kind, integer)
    return kind(data, mask)


def _is_string_array(kind: type) -> bool:
    return kind.__name__ in (
        "StringArray",
        "ArrowStringArray",
        "StringArrayNumpySemantics",
        "ArrowStringArrayNumpySemantics",
    )


def _split_strings(array: Any) -> list[Any]:
    if array.dtype.storage == "python":
        return [array.dtype, np.asarray(array)]
    return [array.dtype, array.__arrow_array__()]


def _join_strings(dtype: Any, values: Any) -> Any:
    if dtype.storage == "python":
        return pd.array(values, dtype=dtype)
    if dtype.na_value is pd.NA:
        return pd.arrays.ArrowStringArray(values)
    return dtype.construct_array_type()._from_sequence(values, dtype=dtype)


def _split_string_dtype(dtype: Any) -> list[Any]:
    storage = "python" if dtype.storage == "python" else "pyarrow"
    return [storage, dtype.na_value is pd.NA]


def _join_string_dtype(storage: str, uses_na: bool) -> Any:
    return pd.StringDtype(storage) if uses_na else pd.StringDtype(storage, na_value=np.nan)


def _join_sparse(values: Any, positions: Any, length: int, kind: str, dtype: Any) -> Any:
    from pandas._libs.sparse import IntIndex

    index = IntIndex(length, positions)
    if kind == "block":
        index = index.to_block_index()
    # The public constructors either make it dense first, or differ between releases.
    return pd.arrays.SparseArray._simple_new(values, index, dtype)


def _split_offset(offset: Any) -> list[Any]:
    # A calendar is made again from the holidays and the week mask.
    options = {name: option for name, option in offset.kwds.items() if name != "calendar"}
    parts: list[Any] = [type(offset).__name__, offset.n, offset.normalize, options]
    if _join_offset(*parts) != offset:
        raise UnstorableValue(f"the frequency {offset!r} cannot be made again. Set `freq = None`.")
    return parts


def _join_offset(name: str, count: int, normalize: bool, options: dict[str, Any]) -> Any:
    kind = getattr(pd.offsets, name)
    if not issubclass(kind, pd.offsets.BaseOffset):  # the name comes from storage, so nothing else is called
        return None
    return kind(count, normalize=normalize, **options)


def _is_named_dtype(kind: type) -> bool:
    return bool(re.fullmatch(r"(Boolean|(U?Int|Float)\d+)Dtype", kind.__name__))


CODECS = [
    Codec("DataFrame", exactly(pd.DataFrame), _split_frame, _join_frame, _frame_label),
    simple(
        "Series",
        pd.Series,
        lambda series: [_values(series), series.index, series.name, series.attrs, series.flags.allows_duplicate_labels],
        lambda values, index, name, *metadata: _with_metadata(_series(values, index, name), *metadata),
    ),
    simple(
        "RangeIndex",
        pd.RangeIndex,
        lambda index: [index.start, index.stop, index.step, index.name],
        lambda start, stop, step, name: pd.RangeIndex(start, stop, step, name=name),
    ),
    simple(
        "MultiIndex",
        pd.MultiIndex,
        lambda index: [list(index.levels), [np.asarray(codes) for codes in index.codes], list(index.names)],
        lambda levels, codes, names: pd.MultiIndex(levels, codes, names=names, verify_integrity=False),
    ),
    simple("Index", lambda kind: issubclass(kind, pd.Index), _split_index, _join_index),
    simple(
        "Categorical",
        pd.Categorical,
        lambda array: [array.codes, array.dtype],
        lambda codes, dtype: pd.Categorical.from_codes(codes, dtype=dtype),
    ),
    simple(
        "DatetimeArray",
        pd.arrays.DatetimeArray,
        lambda array: [array.asi8.view(f"M8[{array.unit}]"), array.tz],
        _join_datetimes,
    ),
    simple(
        "TimedeltaArray", pd.arrays.TimedeltaArray, lambda array: [array.to_numpy()], lambda raw: _series(raw).array
    ),
    simple(
        "PeriodArray",
        pd.arrays.PeriodArray,
        lambda array: [array.asi8, array.dtype],
        lambda ordinals, dtype: pd.arrays.PeriodArray(ordinals, dtype=dtype),
    ),
    simple(
        "IntervalArray",
        pd.arrays.IntervalArray,
        lambda array: [array.left, array.right, array.closed],
        pd.arrays.IntervalArray.from_arrays,
    ),
    simple("MaskedArray", exactly(*_MASKED_ARRAYS), _split_masked, _join_masked),
    simple("StringArray", _is_string_array, _split_strings, _join_strings),
    simple(
        "ArrowExtensionArray",
        pd.arrays.ArrowExtensionArray,
        lambda array: [array.__arrow_array__()],
        pd.arrays.ArrowExtensionArray,
    ),
    simple(
        "SparseArray",
        pd.arrays.SparseArray,
        lambda array: [array.sp_values, array.sp_index.to_int_index().indices, len(array), array.kind, array.dtype],
        _join_sparse,
    ),
    simple(
        "NumpyExtensionArray",
        pd.arrays.NumpyExtensionArray,
        lambda array: [np.asarray(array)],
        pd.arrays.NumpyExtensionArray,
    ),
    simple(
        "CategoricalDtype", pd.CategoricalDtype, lambda dtype: [dtype.categories, dtype.ordered], pd.CategoricalDtype
    ),
    simple("DatetimeTZDtype", pd.DatetimeTZDtype, lambda dtype: [dtype.unit, dtype.tz], pd.DatetimeTZDtype),
    simple("PeriodDtype", pd.PeriodDtype, lambda dtype: [dtype.freq], pd.PeriodDtype),
    simple("IntervalDtype", pd.IntervalDtype, lambda dtype: [dtype.subtype, dtype.closed], pd.IntervalDtype),
    simple("SparseDtype", pd.SparseDtype, lambda dtype: [dtype.subtype, dtype.fill_value], pd.SparseDtype),
    simple("ArrowDtype", pd.ArrowDtype, lambda dtype: [dtype.pyarrow_dtype], pd.ArrowDtype),
    simple("StringDtype", pd.StringDtype, _split_string_dtype, _join_string_dtype),
    simple("dtype", _is_named_dtype, lambda dtype: [dtype.name], pd.api.types.pandas_dtype),
    simple("Timestamp", pd.Timestamp, lambda value: [value.asm8, value.tz], _join_timestamp),
    simple("Timedelta", pd.Timedelta, lambda value: [value.asm8], pd.Timedelta),
    bulk.simple_column_of("Timestamp", _split_timestamps, lambda utc, zone: _join_datetimes(utc, zone).astype(object)),
    bulk.simple_column_of(
        "Timedelta", lambda values: [_as_array(values, "m")], lambda raw: _series(raw).array.astype(object)
    ),
    simple(
        "Period",
        pd.Period,
        lambda value: [value.ordinal, value.freq],
        lambda ordinal, freq: pd.Period(ordinal=ordinal, freq=freq),
    ),
    simple("Interval", pd.Interval, lambda value: [value.left, value.right, value.closed], pd.Interval),
    simple("offset", lambda kind: issubclass(kind, pd.offsets.BaseOffset), _split_offset, _join_offset),
    simple("NA", type(pd.NA), lambda _: [], lambda: pd.NA),
    simple("NaT", type(pd.NaT), lambda _: [], lambda: pd.NaT),
]
