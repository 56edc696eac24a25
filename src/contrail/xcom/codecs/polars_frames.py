"""polars' frames and series, as slices in Arrow's stream format."""

import io
from typing import Any

import polars as pl

from contrail.xcom.codecs import Codec, exactly, simple
from contrail.xcom.codecs.content import Reader, Writer
from contrail.xcom.errors import UnstorableValue

# polars copies all that it is given to write, so it is given a slice at a time.
_SLICE_BYTES = 16 * 2**20


def _serialize(frame: Any) -> memoryview:
    buffer = io.BytesIO()
    frame.write_ipc_stream(buffer)
    return buffer.getbuffer()


def _deserialize(serialized: memoryview) -> Any:
    return pl.read_ipc_stream(io.BytesIO(serialized))


def _split_frame(frame: Any, out: Writer) -> list[Any]:
    if not frame.width:
        return [frame.height, [], []]
    objects = [
        [index, name, frame[name].to_list()]
        for index, name in enumerate(frame.columns)
        if frame[name].dtype == pl.Object
    ]
    height = frame.height
    frame = frame.drop([name for _, name, _ in objects])
    if not frame.width:
        return [height, [], objects]
    if _deserialize(_serialize(frame.clear())).schema != frame.schema:
        raise UnstorableValue("polars does not read one of its dtypes back as it was. Convert it with `cast`.")
    rows = max(1, int(_SLICE_BYTES * height / max(1, frame.estimated_size())))
    spans = [out.attach([_serialize(frame.slice(start, rows))]) for start in range(0, max(1, height), rows)]
    return [height, spans, objects]


def _join_frame(parts: list[Any], source: Reader) -> Any:
    height, spans, objects = parts
    if not spans and not objects:
        return pl.DataFrame({"": pl.repeat(None, height, eager=True)}).drop("")
    columns = (
        pl.concat([_deserialize(source.view(span)) for span in spans], rechunk=False).get_columns() if spans else []
    )
    for index, name, items in objects:
        columns.insert(index, pl.Series(name, items, dtype=pl.Object))
    return pl.DataFrame({column.name: column for column in columns})


def _refuse_query(*_: object) -> list[Any]:
    raise UnstorableValue("a LazyFrame is a query, not data. Push `value.collect()`.")


CODECS = [
    Codec("DataFrame", exactly(pl.DataFrame), _split_frame, _join_frame),
    simple("Series", pl.Series, lambda series: [series.to_frame()], lambda frame: frame.to_series()),
    simple("Schema", pl.Schema, lambda schema: [pl.DataFrame(schema=schema)], lambda frame: frame.schema),
    Codec("LazyFrame", exactly(pl.LazyFrame), _refuse_query, _refuse_query),
]
