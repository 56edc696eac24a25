"""Copy the latest facets of jobs and datasets into the tables that answers search."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import select

from contrail.model import facet_types as f
from contrail.model.events import Facets
from contrail.store.database import documents, ids, labels, terms
from contrail.store.database import tables as t
from contrail.store.database.db import Db, among, storable
from contrail.store.database.documents import Document, SchemaColumn
from contrail.store.database.labels import Label
from contrail.store.derive import latest, scanned, search, task_order
from contrail.store.parse import entries
from contrail.store.parse.entries import Entry

_DATASET_COLUMNS = ("schema_id", "type", "lifecycle", "source_name", "source_url", "described")
_JOB_COLUMNS = ("parent_id", "own_dag_id", "task_id", "type", "integration", "processing_type", "coverage", "reasons")
_DENIALS = ("false", "no", "none")
_AFFIRMATIONS = ("true", "yes", "")

_named = t.names.alias("named")
_NAMES_OF_DATASETS = (
    select(*(t.datasets.c[name] for name in ("id", "described", "schema_id", "lifecycle")), *t.name_facets.c)
    .join_from(t.datasets, t.names, t.names.c.dataset_id == t.datasets.c.id)
    .outerjoin(t.name_facets, t.name_facets.c.id == t.names.c.id)
    .where(t.datasets.c.id.in_(select(_named.c.dataset_id).where(among(_named.c.id))))
)
_JOBS = select(t.jobs.c.id, t.jobs.c.namespace, t.jobs.c.name, t.jobs.c.facets).where(among(t.jobs.c.id))


class _Stored(NamedTuple):
    facets_hash: int | None
    schema_id: int | None
    lifecycle: str | None


def datasets(db: Db, name_ids: Collection[int], batch: Sequence[Entry] = ()) -> set[int]:
    """Describe the datasets that these names belong to, and return those whose lifecycle changed."""
    names: dict[int, list[tuple[int, bytes]]] = defaultdict(list)
    before = {}
    for dataset_id, described, schema_id, lifecycle, name_id, facets in db.lookup(_NAMES_OF_DATASETS, name_ids):
        with_facets = names[dataset_id]  # a dataset without facets gets an entry too
        if facets:
            with_facets.append((name_id, facets))
        before[dataset_id] = _Stored(described, schema_id, lifecycle)

    # Reading facets from the log is slow, so a hash tells first whether any has changed.
    scans = scanned.of_datasets(db, names)
    wanted = {}
    hashes = {}
    outdated: dict[int, set[str]] = {}
    for dataset_id, rows in names.items():
        holders = latest.holders(rows, latest.COPIED)
        hashes[dataset_id] = ids.key(sorted((name, pointer[3]) for name, (pointer, _) in holders.items()))
        if dataset_id in scans:
            outdated[dataset_id] = scanned.outdated_facets(scans[dataset_id], holders)
            digests = [said.content.digest for said in scans[dataset_id]]
            hashes[dataset_id] = ids.key(hashes[dataset_id], digests, sorted(outdated[dataset_id]))
        if hashes[dataset_id] != before[dataset_id].facets_hash:
            wanted[dataset_id] = holders
    described = latest.values(db, wanted, batch)

    updates = []
    new_columns = {}
    changed = set()
    scanned_schemas = set()
    for dataset_id, sent in described.items():
        facets = {name: value for name, value in sent.items() if name not in outdated.get(dataset_id, ())}
        schema = f.SCHEMA.read(facets)
        columns = list(documents.flatten(schema.fields)) if schema else []
        kind, lifecycle, *source = map(_text, _about_dataset(facets))
        if dataset_id in scans:
            columns = scanned.columns(scans[dataset_id], columns)
            kind = kind or scanned.dataset_type(scans[dataset_id])
        document = Document.of(columns)
        schema_id = document.id if columns else None
        if schema_id != before[dataset_id].schema_id:
            new_columns[dataset_id] = columns
            if dataset_id in scans:
                scanned_schemas.add((document.id, document.body))
        if lifecycle != before[dataset_id].lifecycle:
            changed.add(dataset_id)
        updates.append((schema_id, kind, lifecycle, *source, hashes[dataset_id], dataset_id))
    db.update(t.datasets, _DATASET_COLUMNS, updates)
    _replace_columns(db, new_columns)
    db.insert(t.documents, scanned_schemas)
    _replace_labels(db, described, scans)
    return changed


def jobs(db: Db, job_ids: Collection[int], batch: Sequence[Entry]) -> None:
    rows = db.lookup(_JOBS, job_ids)
    wanted = {row.id: latest.holders([(row.id, row.facets)], latest.COPIED) for row in rows}
    described = latest.values(db, wanted, batch)
    updates = [(*_about_job(row.namespace, row.name, described[row.id]), row.id) for row in rows]
    db.update(t.jobs, _JOB_COLUMNS, updates)
    task_order.replace(db, described)
    _replace_labels(db, described, scanned.of_jobs(db, described))


def _about_dataset(facets: Facets) -> tuple[str | None, ...]:
    kind = f.DATASET_TYPE.read(facets)
    change = f.LIFECYCLE.read(facets)
    source = f.DATA_SOURCE.read(facets) or f.DataSource()
    dataset_type = kind.dataset_type if kind else None
    if kind and kind.sub_type and dataset_type in ("TABLE", "VIEW"):
        dataset_type = f"{kind.sub_type} {dataset_type}"
    lifecycle = change.lifecycle_state_change if change else None
    return dataset_type, lifecycle, source.name, source.uri


def _about_job(namespace: str, name: str, facets: Facets) -> tuple[Any, ...]:
    """The values of `_JOB_COLUMNS`."""
    kind = f.JOB_TYPE.read(facets) or f.JobType()
    parent = entries.PARENT_JOB.read(facets)
    dag_id, task_id = entries.AIRFLOW_IDS.read(facets) or (None, None)
    # Airflow names a DAG's job `dag`, and a task's `dag.task`, which tells the ids where no facet does.
    if dag_id is None and kind.integration == "AIRFLOW":
        if kind.job_type == "DAG" or f.AIRFLOW_DAG.read(facets):
            dag_id = name
        elif parent and kind.job_type == "TASK":
            _, dag_id = parent
            task_id = name.removeprefix(f"{dag_id}.")
    if parent is None and dag_id and name.startswith(f"{dag_id}."):
        parent = (namespace, dag_id)
    parent_id = ids.job_id(*parent) if parent else None

    coverage = reasons = None
    if seen := entries.COVERAGE.read(facets):
        coverage = seen.coverage
        if seen.reasons:
            reasons = msgspec.json.encode(seen.reasons).decode()
    texts = (dag_id, task_id, kind.job_type, kind.integration, kind.processing_type, coverage)
    return parent_id, *map(_text, texts), reasons


def _replace_columns(db: Db, schemas: dict[int, list[SchemaColumn]]) -> None:
    if not schemas:
        return
    db.delete(t.columns.c.dataset_id, schemas)
    distinct = {column for columns in schemas.values() for column in columns}
    stored = {column: (ids.text_key(column.name), *map(_text, column)) for column in distinct}
    rows = [
        (dataset_id, position, *stored[column])
        for dataset_id, columns in schemas.items()
        for position, column in enumerate(columns)
    ]
    db.insert(t.columns, rows)
    search.index(db, "column", {ids.text_key(column.name): column.name for column in distinct})
    described = [(key, column.description) for key, columns in schemas.items() for column in columns]
    terms.index_words(db, [("column_description", key, text) for key, text in described if text])


def _replace_labels(db: Db, described: dict[int, Facets], scans: dict[int, list[scanned.Said]]) -> None:
    if described:
        labels.clear_derived(db, described)
        labels.add(db, [label for key, facets in described.items() for label in _labels(key, facets)])
        labels.add(db, [label for key in described for label in scanned.labels(key, scans.get(key, []))])


def _labels(subject_id: int, facets: Facets) -> Iterator[Label]:
    if documentation := f.DOCUMENTATION.read(facets):
        yield Label(subject_id, "description", documentation.description, origin="facet")
    if ownership := f.OWNERSHIP.read(facets):
        for owner in ownership.owners:
            yield Label(subject_id, "owner", owner.name, None, owner.type, "facet")
    tagging = f.TAGS.read(facets) or f.Tags([])
    for tag in tagging.tags:
        value = "" if tag.value is None else str(tag.value)
        if value.lower() not in _DENIALS:
            detail = None if value == tag.key or value.lower() in _AFFIRMATIONS else value
            yield Label(subject_id, "tag", tag.key, tag.field or None, detail, "facet")


def _text(text: str | None) -> str | None:
    return text and storable(text)
