"""What only Airflow knows how to read."""

from dataclasses import dataclass

from contrail.xcom.codecs import Codec, exactly
from contrail.xcom.stock import load_json


@dataclass(frozen=True)
class StockJson:
    """A value as another backend stored it. It is moved unread, since its classes may exist only inside a task."""

    text: bytes


CODECS = [
    Codec(
        "stock-json",
        exactly(StockJson),
        lambda value, out: out.attach([value.text]),
        lambda span, source: load_json(bytes(source.view(span)), source.airflow),
    ),
    # Airflow, and not the class alone, tells which values these two are for.
    Codec("lazy", exactly(), lambda value, _: list(value), lambda parts, _: parts, lambda _, index: f"[{index}]"),
    Codec(
        "serialized",
        exactly(),
        lambda value, out: [out.airflow.serialize(value)],
        lambda parts, source: source.airflow.deserialize(parts[0]),
    ),
]
