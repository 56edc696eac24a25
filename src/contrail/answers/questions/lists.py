"""Every dataset and every job, a page at a time, and the tags and owners by which they can be filtered."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Annotated, Literal, TypedDict

from msgspec import Meta

from contrail.answers.holdings import Holdings
from contrail.answers.labelled import Labelled, labels_json
from contrail.answers.nodes import Nodes, is_nobody
from contrail.answers.replies import Dataset, Job, Owned
from contrail.model import systems
from contrail.model.facets import Coverage
from contrail.model.job_kinds import JobKind, kind_of
from contrail.model.names import place_of, standard_namespace
from contrail.store.database.db import Db, storable
from contrail.store.read import labels, listing
from contrail.store.read.labels import Label
from contrail.store.read.listing import COVERAGE, STATE, Field, Listing
from contrail.store.read.rows import RunState

DEFAULT_LIMIT = 1000
Limit = Annotated[int, Meta(ge=0, le=100_000)]
Offset = Annotated[int, Meta(ge=0)]
Filter = Annotated[str, Meta(max_length=4096)] | None


class ListedDataset(Dataset, Owned, Labelled):
    """`state` and `coverage` are the worst among the jobs that write it. `database` and `schema` may be empty."""

    system: str
    database: str
    schema: str
    type: str | None
    column_tags: list[str]
    state: RunState | None
    coverage: Coverage | None


class ListedJob(Job, Owned, Labelled):
    """A DAG's `coverage` is the worst among its tasks. `removed` says that a task has left its DAG."""

    kind: JobKind
    removed: bool


class Count(TypedDict):
    value: str
    total: int


class Page(TypedDict):
    """`total` counts all that fit the filters, and `counts` divides it by `count_by`.

    The last page has no `next_offset`. `limited` says that the reader sees only some DAGs.
    """

    total: int
    offset: int
    next_offset: int | None
    counts: list[Count]
    limited: bool


class DatasetsReply(Page):
    datasets: list[ListedDataset]


class JobsReply(Page):
    jobs: list[ListedJob]


class LabelsReply(TypedDict):
    tags: list[str]
    owners: list[str]


def list_datasets(
    db: Db,
    *,
    tag: Filter = None,
    owner: Filter = None,
    system: Filter = None,
    namespace: Filter = None,
    database: Filter = None,
    schema: Filter = None,
    dag: Filter = None,
    state: RunState | None = None,
    coverage: Coverage | None = None,
    text: Filter = None,
    count_by: Literal["system", "namespace", "database", "schema"] | None = None,
    limit: Limit = DEFAULT_LIMIT,
    offset: Offset = 0,
) -> DatasetsReply:
    """A page of the datasets that fit all the given filters, with their total.

    `tag` may also be a column's. `system` is one such as `postgres`, and `namespace` one such as `postgres://db:5432`.
    `state` and `coverage` are those of the jobs that write a dataset. `text` has words of its name.
    """
    nodes = Nodes(db)
    found = Listing(db, of_jobs=False)
    if system is not None:
        found.keep_place("system", systems.of_scheme(system).scheme)
    if namespace is not None:
        found.keep_place("namespace", namespace, standard_namespace(namespace))
    if database is not None:
        found.keep_place("database", database)
    if schema is not None:
        found.keep_place("schema", schema)
    if tag is not None:
        found.keep(label.subject_id for label in labels.datasets_tagged(db, storable(tag)))
    if owner is not None:
        found.keep(Holdings(nodes, [storable(owner)]).datasets())
    if dag is not None:
        found.keep(listing.datasets_of_dag(db, dag))
    found.keep_fitting(state=state, coverage=coverage, text=text)
    dataset_ids, page = _page(db, found, count_by, offset, limit)
    return {"datasets": _datasets_json(nodes, dataset_ids), **page}


def list_jobs(
    db: Db,
    *,
    kind: JobKind | None = None,
    tag: Filter = None,
    owner: Filter = None,
    namespace: Filter = None,
    dag: Filter = None,
    state: RunState | None = None,
    coverage: Coverage | None = None,
    text: Filter = None,
    count_by: Literal["kind", "namespace"] | None = None,
    limit: Limit = DEFAULT_LIMIT,
    offset: Offset = 0,
) -> JobsReply:
    """A page of the DAGs, tasks, dashboards and other jobs that fit all the given filters, with their total.

    `state` is that of the last run. `text` has words of the name.
    """
    nodes = Nodes(db)
    found = Listing(db, of_jobs=True)
    if kind is not None:
        found.keep_place("kind", kind)
    if namespace is not None:
        found.keep_place("namespace", namespace)
    if tag is not None:
        found.keep(labels.jobs_tagged(db, storable(tag)))
    if owner is not None:
        found.keep(Holdings(nodes, [storable(owner)]).jobs())
    if dag is not None:
        found.keep(listing.jobs_of_dag(db, dag))
    found.keep_fitting(state=state, coverage=coverage, text=text)
    job_ids, page = _page(db, found, count_by, offset, limit)
    return {"jobs": _jobs_json(nodes, job_ids), **page}


def list_labels(db: Db) -> LabelsReply:
    """Every tag and every owner that some dataset, column or job has."""
    tags = [label.value for label in labels.in_use(db, "tag")]
    owners = [label.value for label in labels.in_use(db, "owner") if not is_nobody(label)]
    return {"tags": sorted(tags, key=str.casefold), "owners": sorted(owners, key=str.casefold)}


def _page(db: Db, found: Listing, count_by: Field | None, offset: int, limit: int) -> tuple[list[int], Page]:
    counts = found.counts(count_by) if count_by else {}
    total = sum(counts.values()) if count_by else found.total()
    subject_ids = found.page(offset, limit) if offset < total else []
    end = offset + len(subject_ids)
    return subject_ids, {
        "total": total,
        "offset": offset,
        "next_offset": end if end < total else None,
        "counts": [{"value": value, "total": counts[value]} for value in sorted(counts)],
        "limited": db.dags is not None,
    }


def _datasets_json(nodes: Nodes, dataset_ids: Sequence[int]) -> list[ListedDataset]:
    db = nodes.load(dataset_ids).db
    owners = nodes.owners_of_datasets(dataset_ids)
    stated = _by_subject(labels.of_datasets(db, dataset_ids))
    states = listing.values_of(db, STATE, dataset_ids, of_jobs=False)
    coverages = listing.values_of(db, COVERAGE, dataset_ids, of_jobs=False)
    listed: list[ListedDataset] = []
    for key in dataset_ids:
        row = nodes.datasets[key]
        system, database, schema = place_of(row.namespace, row.name)
        listed.append(
            {
                **nodes.dataset(key),
                "system": system,
                "database": database,
                "schema": schema,
                "type": row.type,
                "owners": owners[key],
                **labels_json(stated[key], None),
                "column_tags": sorted({each.value for each in stated[key] if each.kind == "tag" and each.column}),
                "state": states.get(key),
                "coverage": coverages.get(key),
            }
        )
    return listed


def _jobs_json(nodes: Nodes, job_ids: Sequence[int]) -> list[ListedJob]:
    owners = nodes.owners_of_jobs(job_ids)
    stated = _by_subject(labels.of_jobs_or_namespaces(nodes.db, job_ids))
    coverages = listing.values_of(nodes.db, COVERAGE, job_ids, of_jobs=True)
    return [
        {
            **nodes.job(key),
            "kind": kind_of(nodes.jobs[key]),
            "removed": nodes.jobs[key].removed,
            "coverage": coverages.get(key),
            "owners": owners[key],
            **labels_json(stated[key], None),
        }
        for key in job_ids
    ]


def _by_subject(found: Iterable[Label]) -> dict[int, list[Label]]:
    grouped = defaultdict(list)
    for label in found:
        grouped[label.subject_id].append(label)
    return grouped
