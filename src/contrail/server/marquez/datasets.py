"""Datasets and their versions."""

from collections.abc import Sequence

from fastapi import APIRouter, Response
from sqlalchemy import select

from contrail.answers.run_facts import dig
from contrail.model.facets import Json
from contrail.model.times import format_time
from contrail.server.marquez import columns, lookup, runs, summaries, versions
from contrail.server.marquez.labelling import NO_LABELS, labels_by_subject
from contrail.server.marquez.params import PREFIX, Name, Page, Source
from contrail.server.marquez.versions import Timelines, Version
from contrail.server.replies import JsonReply
from contrail.store.database import documents
from contrail.store.database import tables as t
from contrail.store.database.db import Db, Row, among
from contrail.store.read import history, labels
from contrail.store.read.schemas import reported as reported_schemas
from contrail.store.stated import visibility

reads, writes = APIRouter(prefix=PREFIX), APIRouter(prefix=PREFIX)

_PATH = "/namespaces/{namespace}/datasets/{dataset}"


@reads.get("/namespaces/{namespace}/datasets")
def list_datasets(namespace: Name, page: Page, source: Source) -> Response:
    """A namespace's datasets, by name."""
    with source.read() as db:
        lookup.namespace(db, namespace)
        query = select(t.datasets).where(among(t.datasets.c.namespace_id, lookup.namespace_ids(db, namespace)))
        query = query.where(~t.datasets.c.hidden).order_by(t.datasets.c.name, t.datasets.c.id)
        return JsonReply({"totalCount": lookup.count(db, query), "datasets": describe(db, page.rows(db, query))})


@reads.get(_PATH)
def get_dataset(namespace: Name, dataset: Name, source: Source) -> Response:
    """A dataset, by any of its names."""
    with source.read() as db:
        return JsonReply(describe(db, [lookup.dataset(db, namespace, dataset)])[0])


@writes.delete(_PATH)
def delete_dataset(namespace: Name, dataset: Name, source: Source) -> Response:
    """Hide a dataset until a new event names it."""
    with source.write() as db:
        row = lookup.dataset(db, namespace, dataset)
        (described,) = describe(db, [row])
        visibility.hide(db, [row.id], until_seen=True)
    return JsonReply(described)


@reads.get(f"{_PATH}/versions")
def list_dataset_versions(namespace: Name, dataset: Name, page: Page, source: Source) -> Response:
    """One version for each run that wrote the dataset with success, newest first."""
    with source.read() as db:
        row = lookup.dataset(db, namespace, dataset)
        timelines = Timelines(db, [row.id])
        found = page.of(timelines.newest(row.id, page.end))
        return JsonReply({"versions": _describe_versions(db, row, found), "totalCount": timelines.count(row.id)})


@reads.get(f"{_PATH}/versions/{{version}}")
def get_dataset_version(namespace: Name, dataset: Name, version: Name, source: Source) -> Response:
    """One version, with the run that made it."""
    with source.read() as db:
        row = lookup.dataset(db, namespace, dataset)
        found = Timelines(db, [row.id]).find(row.id, version)
        if found:
            return JsonReply(_describe_versions(db, row, [found])[0])
    raise lookup.missing("Dataset version", version)


def describe(db: Db, rows: Sequence[Row]) -> list[Json]:
    keys = [row.id for row in rows]
    timelines, facets, derived = Timelines(db, keys), history.dataset_facets(db, keys), columns.of_datasets(db, keys)
    summarised = summaries.of_datasets(db, keys)
    return [
        summarised[row.id]
        | {
            "currentVersion": timelines.at(row.id).id,
            "columnLineage": derived.get(row.id),
            "facets": facets[row.id],
            "deleted": row.lifecycle == "DROP",
        }
        for row in rows
    ]


def _describe_versions(db: Db, row: Row, found: Sequence[Version]) -> list[Json]:
    current = summaries.of_datasets(db, [row.id])[row.id]
    lasting = {key: current[key] for key in ("type", "name", "physicalName", "namespace", "sourceName", "tags")}
    own = labels_by_subject(labels.of_datasets(db, [row.id])).get(row.id, NO_LABELS)
    made = [version.run for version in found if version.run]
    details = history.run_details(db, made)
    makers = zip(runs.describe(db, made, details), details, strict=True)
    # A version that says nothing of its schema has the one that was reported last before it, or else the first.
    reported = sorted(reported_schemas(db, row), key=lambda use: use.first_at)
    schemas = documents.schemas(db, {use.schema_id for use in reported})
    described = []
    for version in found:
        earlier = [use for use in reported if use.first_at <= version.at] or reported[:1]
        schema_id = version.schema_id
        if not schema_id and earlier:
            schema_id = earlier[-1].schema_id
        run = None
        facets = {}
        if version.run:
            run, detail = next(makers)
            facets = detail.outputs.get(row.id, history.Touched()).facets
        elif schema_id == row.schema_id:
            facets = history.dataset_facets(db, [row.id])[row.id]
        described.append(
            lasting
            | {
                "id": current["id"] | {"version": version.id},
                "createdAt": format_time(version.at),
                "version": version.id,
                "fields": summaries.fields(schemas[schema_id] if schema_id else (), own),
                "lifecycleState": dig(facets, str, "lifecycleStateChange", "lifecycleStateChange") or "",
                "description": own.description,
                "currentSchemaVersion": versions.uuid_of(0, schema_id or 0),
                "createdByRun": run,
                "facets": facets,
            }
        )
    return described
