"""Arrow's tables, arrays and types, in Arrow's own stream format."""

from collections.abc import Callable
from typing import Any

import pyarrow as pa

from contrail.xcom.codecs import Codec, simple
from contrail.xcom.codecs.content import Reader, Writer
from contrail.xcom.errors import UnstorableValue


class _Sink:
    """As much of a file as pyarrow writes to."""

    closed = False

    def __init__(self, out: Writer) -> None:
        self.write = out.write


def _serialize_schema(schema: Any) -> bytes:
    serialized = schema.serialize()
    if not pa.ipc.read_schema(serialized).equals(schema):
        raise UnstorableValue(
            "it has an extension type that is not registered. Call `pyarrow.register_extension_type`."
        )
    return bytes(serialized)


def _read_schema(serialized: bytes) -> Any:
    return pa.ipc.read_schema(pa.py_buffer(serialized))


def _streamed(kind: type, wrap: Callable[[Any], Any], unwrap: Callable[[Any], Any]) -> Codec:
    """`wrap` makes a table or a batch of the value, and `unwrap` takes the value from a reader of that."""

    def split(value: Any, out: Writer) -> list[Any]:
        data = wrap(value)
        _serialize_schema(data.schema)
        with out.attachment() as span, pa.ipc.new_stream(pa.PythonFile(_Sink(out), "w"), data.schema) as stream:
            stream.write(data)
        return span

    def join(span: list[Any], source: Reader) -> Any:
        return unwrap(pa.ipc.open_stream(pa.py_buffer(source.view(span))))

    return Codec(kind.__name__, lambda other: issubclass(other, kind), split, join)


def _described(kind: type, wrap: Callable[[Any], Any], unwrap: Callable[[Any], Any]) -> Codec:
    """`wrap` makes a schema of the value, and `unwrap` undoes that."""
    return simple(
        kind.__name__,
        lambda other: issubclass(other, kind),
        lambda value: [_serialize_schema(wrap(value))],
        lambda serialized: unwrap(_read_schema(serialized)),
    )


CODECS = [
    _streamed(pa.Table, lambda table: table, lambda reader: reader.read_all()),
    _streamed(pa.RecordBatch, lambda batch: batch, lambda reader: reader.read_next_batch()),
    _streamed(pa.ChunkedArray, lambda array: pa.table([array], [""]), lambda reader: reader.read_all().column(0)),
    _streamed(
        pa.Array, lambda array: pa.record_batch([array], [""]), lambda reader: reader.read_next_batch().column(0)
    ),
    simple("Scalar", lambda kind: issubclass(kind, pa.Scalar), lambda value: [pa.repeat(value, 1)], lambda one: one[0]),
    _described(pa.Schema, lambda schema: schema, lambda schema: schema),
    _described(pa.Field, lambda field: pa.schema([field]), lambda schema: schema.field(0)),
    _described(pa.DataType, lambda data_type: pa.schema([("", data_type)]), lambda schema: schema.field(0).type),
]
