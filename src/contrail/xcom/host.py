"""What this package needs from the Airflow around it."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol


@dataclass(frozen=True)
class Connection:
    conn_id: str
    login: str | None = None
    password: str | None = field(default=None, repr=False)
    extra: Mapping[str, Any] = field(default_factory=dict, repr=False)
    url: str = ""


class Host(Hashable, Protocol):
    def may_load(self, class_name: str) -> bool:
        """Whether `allowed_deserialization_classes` permits the class."""

    def has_serializer(self, kind: type) -> bool:
        """Whether one of Airflow's own serializers both writes and reads the class."""

    def is_lazy_sequence(self, kind: type) -> bool:
        """Whether the class is one of Airflow's stand-ins for the list of a mapped task's results."""

    def serialize(self, value: Any) -> Any:
        """The value as Airflow's default backend stores it."""

    def deserialize(self, stored: Any) -> Any:
        """The inverse of `serialize`."""

    def connection(self, conn_id: str) -> Connection:
        """The connection. A missing one is an error."""

    def filesystem(self, scheme: str, conn_id: str | None) -> Any:
        """The fsspec file system that the stock backend would use."""

    def s3_client(self, conn_id: str) -> Any:
        """The boto3 client that Amazon's provider makes of the connection."""

    def stock_url(self, base: str) -> str:
        """The base path as the stock backend spells it in its rows."""

    def owner(self) -> str | None:
        """This deployment's mark for the objects that it writes, if it can be found out."""
