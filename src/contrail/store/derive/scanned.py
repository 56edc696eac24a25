"""What scans say of jobs and datasets, beside their edges.

A scan stands for one event about each subject that it has found, changed or lost. `tables.scanned` has the last of
those for each origin. A subject that only scans have named is hidden once they no longer do. So is a
job of dbt that has given way to the runs of another.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from sqlalchemy import exists, false, select

from contrail.model import facet_types as f
from contrail.model.events import Facets
from contrail.model.lineage import TableKind
from contrail.store.database import origins
from contrail.store.database import tables as t
from contrail.store.database.db import Db, Row, among
from contrail.store.database.documents import SchemaColumn
from contrail.store.database.labels import Label
from contrail.store.derive import latest, listing, other_runs
from contrail.store.derive.shapes import LINKS_WITH_SHAPES
from contrail.store.parse.entries import Entry

DATASET_TYPES: dict[TableKind | None, str] = {
    "TABLE": "BASE TABLE",
    "VIEW": "VIEW",
    "MATERIALIZED_VIEW": "MATERIALIZED VIEW",
    "PARTITION": "PARTITION TABLE",
    "GENERATED_COLUMNS": "GENERATED_COLUMNS TABLE",
}
"""As `describe` spells the types that capture sends."""

_row, _link, _shape = t.scanned.c, t.links.c, t.shapes.c
_TIMES = select(_row.subject_id, _row.origin_id, _row.at).where(among(_row.subject_id))
_OF_JOBS = select(_row.subject_id, _row.at, _row.body).where(among(_row.subject_id), _row.digest.is_not(None))
_OF_NAMES = t.names.join(t.scanned, _row.subject_id == t.names.c.id)
_OF_DATASETS = (
    select(t.names.c.dataset_id, _row.at, _row.body)
    .select_from(_OF_NAMES)
    .where(among(t.names.c.dataset_id), _row.digest.is_not(None))
)

_rows_of_dataset = select(_row.at).select_from(_OF_NAMES).where(t.names.c.dataset_id == t.datasets.c.id)
_links_of_dataset = select(_link.job_id).select_from(LINKS_WITH_SHAPES).where(_link.dataset_id == t.datasets.c.id)
_is_current = _shape.origin_id.is_(None) | (_link.retired == false())
_rows_of_job = select(_row.at).where(_row.subject_id == t.jobs.c.id)
_links_of_job = select(_link.role).where(_link.job_id == t.jobs.c.id)
_has_given_way = (
    other_runs.IS_ASSUMED & _links_of_job.exists() & ~_links_of_job.where(_link.retired == false()).exists()
)
_IS_WITHDRAWN = {
    t.datasets: ~_rows_of_dataset.where(_row.digest.is_not(None)).exists()
    & ~_links_of_dataset.where(_is_current, _shape.runs > 0).exists()
    & (_rows_of_dataset.exists() | _links_of_dataset.where(_shape.origin_id.is_not(None)).exists()),
    t.jobs: _rows_of_job.exists()
    & (~_rows_of_job.where(_row.digest.is_not(None)).exists() | _has_given_way)
    & ~exists().where(_shape.job_id == t.jobs.c.id, _shape.origin_id.is_(None), _shape.runs > 0),
}
_IS_HIDDEN_BY_USER = {
    t.datasets: exists().where(t.names.c.dataset_id == t.datasets.c.id, t.hidden.c.subject_id == t.names.c.id),
    t.jobs: exists().where(t.hidden.c.subject_id == t.jobs.c.id),
}
_WRONGLY_HIDDEN_OR_SHOWN = {
    table: select(table.c.id, table.c.hidden).where(
        among(table.c.id), table.c.hidden != (_IS_HIDDEN_BY_USER[table] | _IS_WITHDRAWN[table])
    )
    for table in (t.datasets, t.jobs)
}
_ANY = select(_row.at)
_DATASETS_NAMED = select(t.names.c.dataset_id).where(among(t.names.c.id))
_HIDDEN_DATASETS_NAMED = _DATASETS_NAMED.where(t.datasets.c.id == t.names.c.dataset_id, t.datasets.c.hidden)
_HIDDEN_JOBS = select(t.jobs.c.id).where(among(t.jobs.c.id), t.jobs.c.hidden)


class Said(NamedTuple):
    at: int
    content: f.Scan


def fold(db: Db, entries: Sequence[Entry]) -> set[int]:
    """Return the ids of the datasets' names that the batch's scans speak of."""
    new = sorted((entry for entry in entries if entry.scanned), key=lambda entry: entry.position)
    known = {(key, origin_id): at for key, origin_id, at in db.lookup(_TIMES, {entry.summary.job_id for entry in new})}
    rows = {}
    for entry in new:
        assert entry.scanned
        key = (entry.summary.job_id, entry.summary.origin_id)
        if entry.at >= known.get(key, entry.at):
            rows[key] = (*key, entry.job is not None, entry.at, entry.scanned.content.digest, entry.scanned.text)
    db.insert(t.scanned, rows.values(), replace=True)
    return {entry.summary.job_id for entry in new if not entry.job}


def follow(db: Db, entries: Sequence[Entry], dataset_ids: Collection[int], job_ids: Collection[int]) -> set[int]:
    """Hide what a batch has withdrawn, and show what it names again. Return the datasets that this changed."""
    if db.first(_ANY) is None:
        return set()
    scans = [entry for entry in entries if entry.scanned]
    others = [entry for entry in entries if not entry.scanned]
    datasets = set(dataset_ids)
    for query, batch in ((_DATASETS_NAMED, scans), (_HIDDEN_DATASETS_NAMED, others)):
        datasets.update(row[0] for row in db.lookup(query, {key for entry in batch for key in entry.mentions.names}))
    jobs = {*job_ids, *(entry.summary.job_id for entry in scans if entry.job)}
    jobs.update(row[0] for row in db.lookup(_HIDDEN_JOBS, {entry.summary.job_id for entry in others}))
    return hide_withdrawn(db, datasets, jobs)


def hide_withdrawn(db: Db, dataset_ids: Collection[int], job_ids: Collection[int] = ()) -> set[int]:
    """Put right whether these are hidden, and return the datasets that this changed."""
    changed = {}
    for table, keys in ((t.datasets, dataset_ids), (t.jobs, job_ids)):
        changed[table] = db.lookup(_WRONGLY_HIDDEN_OR_SHOWN[table], keys)
        db.update(table, ("hidden",), [(not row.hidden, row.id) for row in changed[table]])
    changed_datasets = {row.id for row in changed[t.datasets]}
    listing.refresh(db, changed_datasets, [row.id for row in changed[t.jobs]])
    return changed_datasets


def of_jobs(db: Db, job_ids: Collection[int]) -> dict[int, list[Said]]:
    return _by_subject(db.lookup(_OF_JOBS, job_ids))


def of_datasets(db: Db, dataset_ids: Collection[int]) -> dict[int, list[Said]]:
    return _by_subject(db.lookup(_OF_DATASETS, dataset_ids))


def _by_subject(rows: Iterable[Row]) -> dict[int, list[Said]]:
    """The one whose word counts most comes first: a database's own catalog, and then the latest."""
    found = defaultdict(list)
    for key, at, body in rows:
        content = f.SCAN.parse(body)
        assert content
        found[key].append(Said(at, content))
    for scans in found.values():
        scans.sort(key=lambda said: (not said.content.is_live, -said.at, said.content.origin))
    return dict(found)


_REPLACEABLE = (f.SCHEMA.name, f.DATASET_TYPE.name, f.LIFECYCLE.name)


def outdated_facets(scans: Sequence[Said], holders: latest.Holders) -> set[str]:
    """Those of a dataset's facets that a later look at its database has replaced."""
    at, content = scans[0]
    if not content.is_live:
        return set()
    outdated = {name for name in _REPLACEABLE if name in holders and holders[name][0][0] < at}
    if not content.columns:
        outdated.discard(f.SCHEMA.name)
    return outdated


def is_overtaken(scanned_at: int, known: latest.Latest, entry: Entry, sent: Facets) -> bool:
    """Whether an event brings back a facet that a scan had replaced, even with the value that it had before."""
    return any(name in sent and name in known and known[name][0] < scanned_at <= entry.at for name in _REPLACEABLE)


def columns(scans: Sequence[Said], reported: list[SchemaColumn]) -> list[SchemaColumn]:
    """Those that events report, or else the scanned ones. Either get the descriptions that scans have found."""
    listed = [said.content.columns for said in scans if said.content.columns]
    if not listed:
        return reported
    found = reported or [SchemaColumn(column.name, column.type, column.description) for column in listed[0]]
    if not reported and len(listed) == 1:
        return found
    texts = {each.name.casefold(): each.description for one in reversed(listed) for each in one if each.description}
    return [column._replace(description=column.description or texts.get(column.name.casefold())) for column in found]


def dataset_type(scans: Sequence[Said]) -> str | None:
    return next((DATASET_TYPES[said.content.kind] for said in scans if said.content.kind), None)


def labels(subject_id: int, scans: Sequence[Said]) -> Iterator[Label]:
    """Tags and owners add up. Of the descriptions, the last one stays."""
    for _, content in reversed(scans):
        if content.description:
            yield Label(subject_id, "description", content.description, origin=origins.SCAN)
        for owner in content.owners or ():
            yield Label(subject_id, "owner", owner, origin=origins.SCAN)
        for tag in content.tags or ():
            yield Label(subject_id, "tag", tag, origin=origins.SCAN)
        for column in content.columns or ():
            for tag in column.tags or ():
                yield Label(subject_id, "tag", tag, column.name, origin=origins.SCAN)
