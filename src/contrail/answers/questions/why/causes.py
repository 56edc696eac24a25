"""What the walk up from a version finds."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from contrail.answers.executions import Round
from contrail.model.facets import Json
from contrail.store.database.db import Row

Kind = Literal[
    "failed_run", "missing_run", "late_run", "code_change", "schema_change", "failed_assertion", "row_count_change"
]
"""Within one job or dataset, the earlier kind is the likelier cause."""


@dataclass
class Cause:
    kind: Kind
    subject_id: int
    """The job or the dataset where it happened."""
    at: int
    evidence: str
    run: Row | None = None
    details: Json = field(default_factory=dict)


class Reading(NamedTuple):
    """When a dataset was used. What happened to it after `since` is new to its reader."""

    since: int | None
    started: int
    ended: int
    reader: Row | None = None
    """The job; None for the dataset that was asked about."""
    rounds: tuple[Round, ...] = ()
    """The reader's earlier rounds, and then this one."""


def is_new(version: Round, since: int | None) -> bool:
    return since is None or version.ended > since
