"""What an XCom's row holds in place of a value that is not plain JSON. Imports nothing heavy.

A reference has the shape of Airflow's own serialized objects. So Airflow's pages print its fields, no value that
another backend stored can be mistaken for one, and another backend fails on it instead of returning it as a dict.
"""

import json
from dataclasses import dataclass
from typing import Any

import msgspec

from contrail.xcom.errors import XComError

CLASS_NAME = "contrail.XCom"
VERSION = 1


@dataclass(frozen=True)
class Reference:
    """Either `url` names the object, or `data` is the object itself, in base64."""

    type: str
    bytes: int
    stored_bytes: int
    checksum: str
    shape: str | None = None
    preview: str | None = None
    url: str | None = None
    data: str | None = None
    dag_id: str | None = None
    key_id: str | None = None

    def to_stored(self) -> dict[str, Any]:
        data = {name: value for name, value in vars(self).items() if value is not None}
        return {"__classname__": CLASS_NAME, "__version__": VERSION, "__data__": data}

    @classmethod
    def from_stored(cls, stored: Any) -> "Reference | None":
        """None if the row holds something else."""
        if not isinstance(stored, dict) or stored.get("__classname__") != CLASS_NAME:
            return None
        if stored.get("__version__") != VERSION:
            raise XComError(f"An XCom is in format {stored.get('__version__')!r}: upgrade Contrail to read it")
        try:
            reference = msgspec.convert(stored.get("__data__"), cls)
        except msgspec.ValidationError as error:
            raise XComError(f"An XCom's row was altered: it no longer holds a valid reference ({error})") from None
        if reference.bytes <= 0 or (reference.url is None) == (reference.data is None):
            raise XComError("An XCom's row was altered: it no longer holds a valid reference")
        return reference


def describe_stored(stored: Any) -> tuple[str, int] | None:
    """The URL and size of the object behind what `serialize_value` returned, or None for a value in the database."""
    if isinstance(stored, bytes):  # Airflow 2
        stored = json.loads(stored) if CLASS_NAME.encode() in stored[:64] else None
    reference = Reference.from_stored(stored)
    if reference and reference.url:
        return reference.url, reference.stored_bytes
    return None
