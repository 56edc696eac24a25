"""What a container tells the task. Its labels are judged, its SQL is masked, and its files have their outer names."""

import dataclasses
import json
from dataclasses import dataclass, field
from typing import Any

from contrail.capture.observation import Access
from contrail.capture.reports import RanCode
from contrail.model.gaps import Gap
from contrail.model.lineage import ColumnEdge, DatasetId, TableKind


@dataclass
class Lineage:
    inputs: list[tuple[DatasetId, Access]] = field(default_factory=list)
    outputs: list[tuple[DatasetId, Access]] = field(default_factory=list)
    columns: list[ColumnEdge[DatasetId]] = field(default_factory=list)


@dataclass
class Defined:
    dataset: DatasetId
    kind: TableKind
    age: float
    """In seconds, since the two machines' clocks may differ."""
    lineage: Lineage


@dataclass
class Summary:
    lineage: Lineage = field(default_factory=Lineage)
    definitions: list[Defined] = field(default_factory=list)
    queries: list[tuple[str, str]] = field(default_factory=list)
    is_sql_generated: bool = False
    tool_code: list[RanCode] = field(default_factory=list)
    code: dict[str, str] = field(default_factory=dict)
    """A hash of each script and module that was used, by its path."""
    gaps: list[Gap] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    """What the container's code and set-up vouch for, of its paths and hosts. The task judges the other words."""
    decisions: list[str] = field(default_factory=list)
    """New lines for `privacy/decisions.py`."""

    def as_json(self) -> bytes:
        return json.dumps(self, default=_plain, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")


def _plain(value: Any) -> object:
    if isinstance(value, set | frozenset):
        return list(value)
    return {each.name: getattr(value, each.name) for each in dataclasses.fields(value)}
