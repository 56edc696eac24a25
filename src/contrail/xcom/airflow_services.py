"""What this package needs from the Airflow around it."""

from collections.abc import Hashable
from typing import Any, Protocol

from contrail.storage.connections import Connections
from contrail.xcom.notes import Change


class AirflowServices(Connections, Hashable, Protocol):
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

    def stock_url(self, base: str) -> str:
        """The base path as the stock backend spells it in its rows."""

    def database_changes(self) -> frozenset[Change]:
        """What Airflow's database does to JSON: all that any does, where its kind is not known."""

    def owner(self) -> str | None:
        """This deployment's mark for the objects that it writes, if it can be found out."""
