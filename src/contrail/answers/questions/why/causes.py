"""What the walk up from a version finds."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypedDict

from contrail.answers.executions import Execution
from contrail.answers.schema_changes import Retyped
from contrail.store.read.rows import JobRow, RunRow

Kind = Literal[
    "failed_run", "missing_run", "late_run", "code_change", "schema_change", "failed_assertion", "row_count_change"
]
"""Within one job or dataset, the earlier kind is the likelier cause."""


class CauseDetails(TypedDict, total=False):
    """Which of these there are depends on the kind of cause."""

    # failed_run
    failures: int
    mended: bool
    aborted: bool
    error: str
    # code_change
    diff: str | None
    # schema_change
    removed: list[str]
    added: list[str]
    retyped: list[Retyped]
    # failed_assertion
    assertions: list[str]
    # row_count_change
    rows: int
    usual: int
    earlier: list[int]


@dataclass
class Cause:
    kind: Kind
    subject_id: int
    """The job or the dataset where it happened."""
    at: int
    evidence: str
    run: RunRow | None = None
    details: CauseDetails = field(default_factory=CauseDetails)


class Reading(NamedTuple):
    """When a dataset was used. What happened to it after `since` is new to its reader."""

    since: int | None
    started: int
    ended: int
    reader: JobRow | None = None
    """None for the dataset that was asked about."""
    executions: tuple[Execution, ...] = ()
    """The reader's earlier ones, and then this one."""


def is_new(version: Execution, since: int | None) -> bool:
    return since is None or version.ended > since
