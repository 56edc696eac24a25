"""numpy's arrays, scalars and dtypes."""

import functools
import operator
import sys
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from contrail.xcom.codecs import Codec, bulk, exactly, numpy_dates, simple
from contrail.xcom.codecs.content import Reader, Span, Writer
from contrail.xcom.errors import UnstorableValue

_PIECE_BYTES = 4 * 2**20
_FIRST_BATCH = 32
_MAX_BATCH = 65536
_MAX_JOINED_BYTES = 16 * 2**20


def _split_dtype(dtype: Any) -> list[Any]:
    options = {"metadata": dict(dtype.metadata)} if dtype.metadata else {}
    if dtype.names is not None:
        fields = [dtype.fields[name] for name in dtype.names]
        layout = {
            "names": list(dtype.names),
            "formats": [field[0] for field in fields],
            "offsets": [field[1] for field in fields],
            "titles": [field[2] if len(field) > 2 else None for field in fields],
            "itemsize": dtype.itemsize,
        }
        return [layout, {"align": dtype.isalignedstruct, **options}]
    if dtype.subdtype:
        return [dtype.subdtype, options]
    if dtype.kind == "T":  # numpy 2's StringDType
        return ["T", {name: getattr(dtype, name) for name in ("na_object", "coerce") if hasattr(dtype, name)}]
    is_from_extension = dtype.isbuiltin == 2
    if is_from_extension or np.dtype(dtype.str) != dtype:
        raise UnstorableValue(f"its dtype {dtype} is not one of numpy's own. Convert it with `astype`.")
    # `long long` and `long` are spelled alike, but their scalars are of different classes.
    if dtype.char in "qQ":
        byte_order = dtype.str[0]
        return [byte_order + dtype.char, options]
    return [dtype.str, options]


def _join_dtype(description: Any, options: dict[str, Any]) -> Any:
    return np.dtypes.StringDType(**options) if description == "T" else np.dtype(description, **options)


def _split_array(array: Any, out: Writer) -> list[Any]:
    is_fortran = array.flags.f_contiguous and not array.flags.c_contiguous
    source = array.T if is_fortran else array
    content: list[Any]
    if not array.dtype.hasobject:
        content = out.attach(_pieces(source), array.itemsize)
    elif array.dtype.names:
        content = [source[name] for name in array.dtype.names]
    else:
        content = _attach_objects(source, out, is_fortran)
    return [array.dtype, list(source.shape), is_fortran, content]


def _pieces(array: Any) -> Iterator[Any]:
    """The array's bytes in C order. One that is scattered in memory is copied a few megabytes at a time."""
    if not array.nbytes:
        return
    if array.flags.c_contiguous or array.nbytes <= _PIECE_BYTES or array.size == 1:
        yield np.ascontiguousarray(array).reshape(-1).view(np.uint8)
    elif len(array) == 1:
        yield from _pieces(array[0])
    else:
        rows = max(1, _PIECE_BYTES * len(array) // array.nbytes)
        for start in range(0, len(array), rows):
            yield from _pieces(array[start : start + rows])


def _attach_objects(array: Any, out: Writer, is_transposed: bool) -> list[Any]:
    """An array of Python objects is packed in batches, so that it is never copied whole.

    Gives a span for each batch, or for one of dates a column, which comes back as an array.
    """

    def label(start: int, index: int) -> str:
        position = np.unravel_index(start + index, array.shape)
        if is_transposed:
            position = position[::-1]
        return f"[{', '.join(map(str, position))}]"

    flat = array.reshape(-1)
    batches: list[Any] = []
    start = 0
    count = _FIRST_BATCH
    while start < flat.size:
        before = out.position
        batch = flat[start : start + count]
        if dates := numpy_dates.split(batch, out):
            batches.append(dates)
        else:
            batches.append(out.attach([out.pack_items(batch.tolist(), functools.partial(label, start))]))
        start += count
        # Batches grow by steps to as many items as fill a piece, going by the last batch.
        fitting = count * _PIECE_BYTES // (out.position - before)
        count = max(1, min(_MAX_BATCH, 8 * count, fitting))
    return batches


def _join_array(parts: list[Any], source: Reader) -> Any:
    dtype, shape, is_fortran, content = parts
    array: Any
    if not dtype.hasobject:
        memory = source.view(content)
        array = np.ndarray(shape, dtype, memory)
        # A small array gets memory of its own, so that it does not keep a large value's alive.
        if len(memory) <= 2**16:
            array = array.copy()
    elif dtype.names:
        array = np.empty(shape, dtype)
        for name, field in zip(dtype.names, content, strict=True):
            array[name] = field
    else:
        array = np.empty(shape, dtype)
        flat = array.reshape(-1)
        start = 0
        for batch in content:
            items = batch if isinstance(batch, np.ndarray) else _read_objects(batch, source)
            flat[start : start + len(items)] = items
            start += len(items)
    return array.T if is_fortran else array


def _read_objects(span: Span, source: Reader) -> Any:
    items = source.unpack(source.view(span))
    return np.fromiter(items, object, len(items))


def _split_scalar(scalar: Any) -> list[Any]:
    return [scalar.dtype, np.asarray(scalar).tobytes()]


def _common_dtype(values: list[Any]) -> Any:
    """The one dtype of these arrays or scalars. It has no fields and no metadata, which joining them could lose."""
    dtypes = bulk.attribute_of_each(values, "dtype")
    first = dtypes[0]
    if not bulk.is_one_object(dtypes):
        # `==` would take `long` for `long long`, and a second for 1,000 milliseconds.
        bulk.common(list(map(operator.attrgetter("type", "byteorder", "itemsize"), dtypes)))
        bulk.common([metadata is None for metadata in bulk.attribute_of_each(dtypes, "metadata")])
        if first.kind in "mM":
            bulk.common(list(map(np.datetime_data, dtypes)))
    if first.kind not in "biufcmMSUO" or not first.itemsize or first.metadata is not None:
        raise bulk.Irregular
    return first


def _split_arrays(arrays: list[Any]) -> list[Any]:
    """Small arrays are joined into one, and come back as views of it."""
    dtype = _common_dtype(arrays)
    sizes = bulk.attribute_of_each(arrays, "size")
    most_items = bulk.LONG * len(arrays) if dtype.hasobject else _MAX_JOINED_BYTES // dtype.itemsize
    if sum(sizes) > most_items:
        raise bulk.Irregular
    if set(bulk.attribute_of_each(arrays, "ndim")) == {1}:
        return [np.concatenate(arrays, dtype=dtype), sizes, None]
    is_fortran = bulk.attribute_of_each(arrays, "flags.fnc")
    if any(is_fortran):
        raise bulk.Irregular(is_fortran)
    return [np.concatenate(arrays, axis=None, dtype=dtype), sizes, bulk.attribute_of_each(arrays, "shape")]


def _join_arrays(flat: Any, sizes: list[int], shapes: list[tuple[int, ...]] | None) -> Iterable[Any]:
    flat = np.require(flat, requirements="O")  # with memory of its own, it does not keep the whole value's alive
    views: Iterable[Any] = flat.reshape(len(sizes), sizes[0]) if len(set(sizes)) == 1 else bulk.cut(flat, sizes)
    return map(np.ndarray.reshape, views, shapes) if shapes else views


def _split_scalars(scalars: list[Any]) -> list[Any]:
    return [_common_dtype(scalars), b"".join(scalars)]


def _is_number_or_time(kind: type) -> bool:
    return issubclass(kind, np.number | np.bool_ | np.datetime64)


def _is_masked(kind: type) -> bool:
    return "numpy.ma" in sys.modules and kind is np.ma.MaskedArray


CODECS = [
    Codec("ndarray", exactly(np.ndarray), _split_array, _join_array),
    simple("dtype", lambda kind: issubclass(kind, np.dtype), _split_dtype, _join_dtype),
    simple("scalar", _is_number_or_time, _split_scalar, lambda dtype, raw: np.frombuffer(raw, dtype)[0]),
    numpy_dates.CODEC,
    bulk.simple_column_of("ndarray", _split_arrays, _join_arrays),
    bulk.simple_column_of("scalar", _split_scalars, lambda dtype, raw: np.frombuffer(raw, dtype)),
    simple("str", np.str_, lambda value: [str.__str__(value)], np.str_),
    bulk.simple_column_of("str", lambda values: [list(map(str.__str__, values))], lambda texts: map(np.str_, texts)),
    simple("bytes", np.bytes_, lambda value: [bytes.__getitem__(value, slice(None))], np.bytes_),
    simple("void", np.void, lambda value: [np.asarray(value)], lambda array: array[()]),
    simple("recarray", np.recarray, lambda value: [np.asarray(value)], lambda array: array.view(np.recarray)),
    simple("matrix", np.matrix, lambda value: [np.asarray(value)], lambda array: array.view(np.matrix)),
    simple(
        "masked",
        _is_masked,
        lambda value: [value.data, value.mask, value.fill_value, value.hardmask],
        lambda data, mask, fill, hard: np.ma.MaskedArray(data, mask, fill_value=fill, hard_mask=hard),
    ),
    simple("masked-constant", lambda kind: kind.__name__ == "MaskedConstant", lambda _: [], lambda: np.ma.masked),
]
