"""What a codec may do with a value's stored content. Large parts, such as arrays, are attached beside the tree."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from typing import Any, Protocol

from contrail.xcom.airflow_services import AirflowServices

Span = list[int]
"""The offset and length of an attachment."""


class Writer(Protocol):
    airflow: AirflowServices
    position: int
    class_names: dict[type, Any]  # the stored name of each class that has been checked for this value

    def pack_items(self, items: list[Any], label: Callable[[int], str]) -> bytes: ...

    def attach(self, pieces: Iterable[Any], width: int = 1) -> Span: ...

    def attachment(self) -> AbstractContextManager[Span]: ...

    def write(self, data: Any, width: int = 1) -> int: ...


class Reader(Protocol):
    airflow: AirflowServices
    classes: dict[tuple[str, str], type]  # those that have been loaded for this value, by codec and stored name

    def view(self, span: Span) -> memoryview: ...

    def unpack(self, packed: bytes | memoryview) -> Any: ...
