"""The incidents that rounds have recorded, and where to look for new ones.

A record is the same for every reader. Whoever shows one must check that the reader may see what it `mentions`.
"""

from collections.abc import Collection
from typing import Any, Final, Literal, NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace
from sqlalchemy import func, select

from contrail.store.database import ids
from contrail.store.database import tables as t
from contrail.store.database.db import Db, among
from contrail.store.derive import registry, scanned
from contrail.store.derive.shapes import LINKS_WITH_JOBS, LINKS_WITH_SHAPES, SUCCEEDED, WRITE
from contrail.store.read import access
from contrail.store.read.rows import JOB, JobRow

Kind = Literal[
    "silence",
    "dropped_column",
    "row_collapse",
    "failed_check",
    "failed_run",
    "missing_run",
    "late_run",
    "stale",
    "personal_data",
]
"""Of two symptoms that began together, the earlier kind is the likelier cause."""

OPEN: Final = 1 << 62
"""In place of the time at which an incident cleared."""
TROUBLED: Final = -1
"""In place of the time of a subject's next check, while it has a symptom. Every round checks those."""
AIRFLOW: Final = ids.key("airflow")
"""The subject of silence, which is no job or dataset."""


class Symptom(Struct, frozen=True, omit_defaults=True):
    """One thing that is wrong with a job or a dataset."""

    kind: Kind
    subject_id: int
    since: int
    at: int
    """When it last happened."""
    evidence: str
    job_id: int | None = None
    """The job whose runs show it."""
    columns: tuple[str, ...] = ()
    named: tuple[int, ...] = ()
    """The other jobs and datasets that the evidence names."""
    log_url: str | None = None
    is_of_dag: bool = False
    """Whether a missing run is that of the subject's whole DAG, by its schedule."""
    namespace: str | None = None
    """Of a silence that is not the whole store's."""

    @property
    def key(self) -> int:
        return symptom_key(self.kind, self.namespace or self.subject_id)

    @property
    def mentions(self) -> set[int]:
        return {self.subject_id, self.job_id or self.subject_id, *self.named} - {AIRFLOW}


class Reach(Struct, frozen=True, omit_defaults=True):
    """Ids, the nearest first."""

    datasets: tuple[int, ...] = ()
    consumers: tuple[int, ...] = ()
    has_gaps: bool = False
    truncated: bool = False


class Record(Struct, omit_defaults=True):
    id: int
    since: int
    symptoms: list[Symptom]
    """The cause comes first."""
    reach: Reach
    first_cause: Symptom
    first_reach: Reach
    """As it opened, which is how people know it."""
    cleared_at: int = OPEN
    cause_gone_at: int | None = None
    """When that cause went, where other symptoms have outlasted it."""
    is_flapping: bool = False

    @property
    def cause(self) -> Symptom:
        return self.symptoms[0]

    def as_cleared(self, at: int) -> "Record":
        """It is remembered by what began it, and not by the symptom that was the last to go."""
        if self.cause.key == self.first_cause.key:
            return replace(self, cleared_at=at)
        others = [each for each in self.symptoms if each.key != self.first_cause.key]
        return replace(self, cleared_at=at, symptoms=[self.first_cause, *others], reach=self.first_reach)


class Write(NamedTuple):
    """The runs of one shape, as they wrote a dataset with success."""

    dataset_id: int
    job_id: int
    schema_id: int | None
    mapping_id: int | None
    first_at: int
    last_at: int


class ScannedColumns(NamedTuple):
    """What the last scan of a table's database has found."""

    at: int
    present: list[str]
    lost: dict[str, int]
    """By name, when a scan first missed each."""


_incident, _job, _link, _shape = t.incidents.c, t.jobs.c, t.links.c, t.shapes.c
_decode = msgspec.json.Decoder(Record).decode
_WRITES = (
    select(_link.dataset_id, _link.job_id, _link.schema_id, _link.mapping_id, _shape.first_at, _shape.last_at)
    .where(among(_link.dataset_id), _link.role == WRITE, _shape.runs > 0)
    .where(_shape.outcome.in_([*SUCCEEDED, "declared"]))
)
_WRITES_OF_JOBS = access.of_visible_jobs(_WRITES.select_from(LINKS_WITH_JOBS))
_DATASET_EVENTS = _WRITES.select_from(LINKS_WITH_SHAPES).where(_link.job_id == _link.name_id)
_OF_DAGS = access.of_visible_jobs(select(*JOB).where(among(_job.parent_id), _job.task_id.is_not(None), ~_job.removed))


def symptom_key(kind: Kind, subject: int | str) -> int:
    """The same for as long as it lasts. A run that is missing, then late and then fails is one trouble."""
    return ids.key("run" if kind.endswith("_run") else kind, subject)


def new_id(cause: Symptom, salt: int = 0) -> int:
    """Short enough to be typed."""
    return ids.key(cause.key, cause.since, salt) >> 23


def open_records(db: Db) -> list[Record]:
    return _records(db, _incident.cleared_at == OPEN)


def count_open(db: Db) -> int:
    db.require_every_dag()
    return int(db.values(select(func.count()).select_from(t.incidents).where(_incident.cleared_at == OPEN))[0])


def by_id(db: Db, incident_ids: Collection[int]) -> dict[int, Record]:
    return {record.id: record for record in _records(db, among(_incident.id, incident_ids))}


def cleared(db: Db, limit: int, before: int = OPEN) -> list[Record]:
    """The latest first. Those that cleared together come together, so that a caller can go on from the last."""
    times = select(_incident.cleared_at).where(_incident.cleared_at < before).order_by(_incident.cleared_at.desc())
    found = db.values(times.limit(limit))
    return _records(db, _incident.cleared_at.between(found[-1], found[0])) if found else []


def last_with_cause(db: Db, key: int, cleared_after: int) -> Record | None:
    """Of those that have cleared."""
    found = _records(db, (_incident.cause_key == key) & _incident.cleared_at.between(cleared_after, OPEN - 1))
    return found[0] if found else None


def to_check(db: Db, at: int, limit: int | None = None, *, troubled: bool = True) -> list[int]:
    """The subjects whose time for a check has come."""
    earliest = TROUBLED if troubled else 0
    return db.values(select(t.watched.c.subject_id).where(t.watched.c.check_at.between(earliest, at)).limit(limit))


def changed(db: Db) -> list[int]:
    """The subjects that something has happened to since the last round."""
    return db.values(select(t.changed.c.subject_id))


def dataset_ids(db: Db, name_ids: Collection[int]) -> dict[int, int]:
    return registry.dataset_ids(db, name_ids)


def writes(db: Db, dataset_ids: Collection[int]) -> list[Write]:
    """All that ever were, also those that are no edge of the graph any more. A dataset event counts as one."""
    rows = (*db.lookup(_WRITES_OF_JOBS(db), dataset_ids), *db.lookup(_DATASET_EVENTS, dataset_ids))
    return [Write(*row) for row in rows]


def scanned_columns(db: Db, dataset_ids: Collection[int]) -> dict[int, ScannedColumns]:
    found = {}
    for key, scans in scanned.of_datasets(db, dataset_ids).items():
        at, said = scans[0]
        if said.is_live and said.columns:
            lost = {name: min(since, at) for name, since in (said.lost_columns or {}).items()}
            found[key] = ScannedColumns(at, [column.name for column in said.columns], lost)
    return found


def tasks_of(db: Db, dag_job_ids: Collection[int]) -> list[JobRow]:
    return [JobRow(*row) for row in db.lookup(_OF_DAGS(db), dag_job_ids)]


def last_heard_in(db: Db, namespace_id: int) -> int | None:
    """The time of the last run event of any job in a namespace."""
    found: list[int | None] = db.values(select(func.max(_job.last_run_at)).where(_job.namespace_id == namespace_id))
    return found[0]


def has_failed_child(db: Db, run_id: str) -> bool:
    """Whether the last try of some task in a DAG run has failed, even of one that the reader may not see."""
    run = t.runs.c
    query = select(run.job_id, run.map_index, run.state).where(run.parent_run_id == run_id).order_by(run.first_at)
    last_tries = {(job_id, index): state for job_id, index, state in db.rows(query)}
    return any(state in ("FAILED", "ABORTED") for state in last_tries.values())


def _records(db: Db, condition: Any) -> list[Record]:
    query = select(_incident.body).where(condition).order_by(_incident.cleared_at.desc(), _incident.id)
    return [_decode(body) for body in db.values(query)]
