"""What only the event log holds: the details of runs, the latest facets, and the time that the log covers."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from sqlalchemy import select

from contrail.model import events
from contrail.model.events import Facets
from contrail.model.facet_types import ACCESS, COLUMN_LINEAGE
from contrail.model.facets import Json
from contrail.model.times import parse_time
from contrail.store.database import ids
from contrail.store.database import tables as t
from contrail.store.database.db import Db, among
from contrail.store.derive import latest, registry, undated
from contrail.store.log import event_log
from contrail.store.parse import naming, symlinks
from contrail.store.read.rows import JobRow, RunRow

_FACETS_OF_NAMES = (
    select(t.names.c.dataset_id, *t.name_facets.c)
    .outerjoin_from(t.names, t.name_facets, t.name_facets.c.id == t.names.c.id)
    .where(among(t.names.c.dataset_id))
)
# As an expression, the run's id does not lure the planner away from the order of time.
_RUN_EVENTS = select(t.events.c.at).where(t.events.c.run_id.concat("") != "")
_LAST_RUN_EVENT = _RUN_EVENTS.order_by(t.events.c.at.desc())


@dataclass
class Touched:
    """A dataset as one run saw it."""

    facets: Json = field(default_factory=dict)
    own_facets: Json = field(default_factory=dict)
    """Its `inputFacets` or `outputFacets`, such as statistics and assertions."""
    partitions: set[str] = field(default_factory=set)


@dataclass
class RunDetail:
    """A run's events added up. Inputs and outputs are keyed by dataset id."""

    facets: Json = field(default_factory=dict)
    job_facets: Json = field(default_factory=dict)
    inputs: dict[int, Touched] = field(default_factory=dict)
    outputs: dict[int, Touched] = field(default_factory=dict)


def run_details(db: Db, runs: Sequence[RunRow], *, with_columns: bool = True) -> list[RunDetail]:
    """One for each run. Without columns, the datasets' facets lack the column lineage, which is most of an event."""
    if not runs:
        return []
    details = {(run.run_id, run.job_id): RunDetail() for run in runs}
    rows = event_log.folded_into(db, runs)
    opened = [(details[row.run_id, row.job_id], events.open_event(body)) for row, body in event_log.each_body(db, rows)]
    opened.sort(key=lambda each: (parse_time(each[1].event_time), events.EVENT_TYPES.index(each[1].event_type)))

    names = naming.of_store(db)
    sent = [dataset for _, event in opened for dataset in (*(event.inputs or ()), *(event.outputs or ()))]
    dataset_ids = registry.dataset_ids(db, {_name_of(dataset, names).id for dataset in sent})
    for detail, event in opened:
        assert event.run and event.job
        _overlay(detail.facets, event.run.facets)
        _overlay(detail.job_facets, event.job.facets)
        for side, datasets in ((detail.inputs, event.inputs), (detail.outputs, event.outputs)):
            for dataset in datasets or ():
                if dataset.facets and not with_columns:
                    dataset.facets.pop(COLUMN_LINEAGE.name, None)
                name = _name_of(dataset, names)
                _add_use(side.setdefault(dataset_ids[name.id], Touched()), dataset, name.partition)
    return [details[run.run_id, run.job_id] for run in runs]


def _name_of(dataset: events.Dataset, names: naming.Naming) -> naming.Name:
    name = names.resolve(dataset.namespace, dataset.name)
    meant = symlinks.name_meant(name.dataset, dataset.facets, names)
    return name if meant == name.dataset else name._replace(id=ids.name_id(*meant), dataset=meant)


def _add_use(touched: Touched, dataset: events.Dataset, partition: str | None) -> None:
    own_facets = (dataset.input_facets or {}) | (dataset.output_facets or {})
    _overlay(touched.facets, dataset.facets)
    _overlay(touched.own_facets, own_facets)
    if partition:
        touched.partitions.add(partition)
    access = ACCESS.read(own_facets)
    if access and access.partitions:
        touched.partitions.update(filter(None, access.partitions))


def dataset_facets(db: Db, dataset_ids: Collection[int]) -> dict[int, Json]:
    """The latest value of every facet of each dataset, custom ones too."""
    names: dict[int, list[tuple[int, bytes]]] = defaultdict(list)
    for dataset_id, name_id, facets in db.lookup(_FACETS_OF_NAMES, dataset_ids):
        described = names[dataset_id]  # a dataset without facets gets an entry too
        if facets:
            described.append((name_id, facets))
    return _contents(latest.values(db, {key: _sent_facets(rows) for key, rows in names.items()}))


def job_facets(db: Db, jobs: Sequence[JobRow]) -> dict[int, Json]:
    """The same for jobs."""
    return _contents(latest.sent_for_jobs(db, {job.id: _sent_facets([(job.id, job.facets)]) for job in jobs}))


def has_job_facet(job: JobRow, name: str) -> bool:
    """Without reading the log."""
    return name in latest.decode(job.facets)


def is_empty(db: Db) -> bool:
    return db.first(select(t.events.c.at)) is None


def span(db: Db) -> tuple[int, int] | None:
    """The times of the first and the last event, of those whose time can be right."""
    dated = select(t.events.c.at).where(undated.is_dated_event())
    first = db.first(dated.order_by(t.events.c.at))
    last = db.first(dated.order_by(t.events.c.at.desc()))
    return (first.at, last.at) if first and last else None


def first_heard(db: Db) -> int | None:
    """The time of the first run event. An earlier scan or catalog says nothing about what ran."""
    row = db.first(_RUN_EVENTS.where(undated.is_dated_event()).order_by(t.events.c.at))
    return None if row is None else int(row.at)


def last_heard(db: Db) -> int | None:
    """The time of the last run event. Past it the store cannot tell a job that did not run from one that it missed."""
    row = db.first(_LAST_RUN_EVENT.where(undated.is_dated_event()))
    return None if row is None else int(row.at)


def count_events(db: Db, since: int | None = None, until: int | None = None) -> int:
    db.require_every_dag()
    return event_log.count(db, since=since, until=until)


def _sent_facets(subjects: list[tuple[int, bytes]]) -> latest.Holders:
    """Without those that the store keeps for itself."""
    return {name: holder for name, holder in latest.holders(subjects).items() if not name.startswith("\0")}


def _contents(found: dict[int, Facets]) -> dict[int, Json]:
    return {key: {name: latest.content_of(value) for name, value in each.items()} for key, each in found.items()}


def _overlay(known: Json, later: Facets | None) -> None:
    for name, value in (later or {}).items():
        if latest.is_deleted(value):
            known.pop(name, None)
        else:
            known[name] = latest.content_of(value)
