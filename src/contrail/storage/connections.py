"""Airflow's connections, for a path that names one."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol


@dataclass(frozen=True)
class Connection:
    conn_id: str
    login: str | None = None
    password: str | None = field(default=None, repr=False)
    extra: Mapping[str, Any] = field(default_factory=dict, repr=False)
    url: str = ""


class Connections(Protocol):
    def connection(self, conn_id: str) -> Connection:
        """The connection. A missing one is an error."""

    def filesystem(self, scheme: str, conn_id: str | None) -> Any:
        """The fsspec file system that Airflow would use."""

    def s3_client(self, conn_id: str, defaults: Any) -> Any:
        """The boto3 client that Amazon's provider makes of the connection, whose settings override `defaults`."""
