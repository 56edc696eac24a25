"""The one who asks, as a login describes them to the API."""

from collections.abc import Collection
from dataclasses import dataclass


@dataclass(frozen=True)
class Asker:
    name: str | None = None
    dags: Collection[str] | None = None
    """The DAGs that they may see, or None for all. Whoever is limited to some can change nothing."""
    may_change: bool = False
    may_log_out: bool = False
