"""What a source yields. Names must be those that a run would give, so that both land on the same nodes.

No fact may hold a secret or a data value. Their `sql` is masked for you.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import NamedTuple

from contrail.model.facets import Json
from contrail.model.gaps import Gap
from contrail.model.lineage import DatasetId, Step, TableKind
from contrail.store.read.scans import LookedFor

__all__ = ["Column", "Dataset", "Definition", "Fact", "Job", "LookedFor", "Note", "Problem", "Reader"]


class Column(NamedTuple):
    name: str
    type: str | None = None
    description: str | None = None
    tags: Sequence[str] = ()


@dataclass(slots=True, kw_only=True)
class Labelled:
    description: str | None = None
    owners: Sequence[str] = ()
    tags: Sequence[str] = ()


@dataclass(slots=True)
class Dataset(Labelled):
    """A table, a view or a file. One that a job or a reader names needs no fact of its own."""

    id: DatasetId
    columns: Sequence[Column] = ()
    kind: TableKind | None = None
    _: KW_ONLY
    is_live: bool = False
    """Whether its database said this just now. Otherwise the columns and the kind give way to any run's."""


@dataclass(slots=True)
class Definition:
    """What a database's catalog says a view, a partition or generated columns are made of."""

    dataset: DatasetId
    kind: TableKind
    step: Step[DatasetId]
    _: KW_ONLY
    is_traced: bool = True
    """Whether the step has all its column edges."""
    gaps: Sequence[Gap] = ()


@dataclass(slots=True)
class Job(Labelled):
    """A task, a model or anything else that writes, or a DAG that holds tasks. It gives way to the job's runs."""

    namespace: str
    name: str
    integration: str
    """This and `type` are as in the `jobType` facet of its runs, such as `AIRFLOW` and `TASK`."""
    type: str
    steps: Sequence[Step[DatasetId]] = ()
    """What each step writes derives from what it reads. Pass scratch tables through first, with `model/flow.py`."""
    _: KW_ONLY
    unknown: Mapping[DatasetId, Collection[str | None]] = field(default_factory=dict)
    """The columns of each output whose origin was not traced. `*` stands for any, and None for the choice of rows."""
    gaps: Sequence[Gap] = ()
    """What could not be followed. A job without any counts as fully known."""
    dag: str | None = None
    task: str | None = None
    parent: tuple[str, str] | None = None
    """Its namespace and name. A task named `dag.task` has its DAG's job without being told."""
    sql: Sequence[tuple[str, str]] = ()
    """Each text with its dialect."""
    facets: Json = field(default_factory=dict)
    """Further OpenLineage facets of the job, such as `sourceCodeLocation`."""


@dataclass(slots=True)
class Reader(Labelled):
    """A dashboard, or anything else that only reads and sends no lineage."""

    namespace: str
    """The tool that it lives in, such as `superset://bi.example.com`."""
    name: str
    reads: Mapping[DatasetId, Collection[str]]
    """The columns that it uses of each dataset. With none, or with `OTHER_COLUMNS` among them, it may use any."""
    _: KW_ONLY
    type: str = "DASHBOARD"
    url: str | None = None
    sql: Sequence[tuple[str, str]] = ()
    gaps: Sequence[Gap] = ()


class Problem(NamedTuple):
    """A part of the source could not be read. The rest is stored, nothing is withdrawn, and the command fails.

    Do not yield a job or a reader of which you got only a part: it would replace the whole one.
    """

    message: str


class Note(NamedTuple):
    """Something for the user to know, which takes nothing from the scan."""

    message: str


Fact = Dataset | Definition | Job | Reader | LookedFor | Problem | Note
