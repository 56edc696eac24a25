"""Define tags, and put them on datasets, fields and jobs. They are the tags that `contrail pii` follows."""

from typing import Annotated

import msgspec
from fastapi import APIRouter, Depends, Request, Response
from sqlalchemy import select

from contrail.model.events import check_name
from contrail.server.bodies import read_json
from contrail.server.marquez import datasets, jobs, lookup
from contrail.server.marquez.labelling import tag_text
from contrail.server.marquez.params import PREFIX, Name, Page, Source, Text
from contrail.server.openapi import documented
from contrail.server.replies import JsonReply
from contrail.store.database import ids
from contrail.store.database import tables as t
from contrail.store.database.db import Db, storable
from contrail.store.stated import labels
from contrail.store.stated.labels import Label
from contrail.support.json_schema import schema_of

reads, writes = APIRouter(prefix=PREFIX), APIRouter(prefix=PREFIX)

_ON_DATASET = "/namespaces/{namespace}/datasets/{dataset}/tags/{tag}"
_ON_FIELD = "/namespaces/{namespace}/datasets/{dataset}/fields/{field}/tags/{tag}"
_ON_JOB = "/namespaces/{namespace}/jobs/{job}/tags/{tag}"
_IN_USE = select(t.labels.c.value, t.labels.c.detail).where(t.labels.c.kind == "tag").distinct()


class Definition(msgspec.Struct):
    description: Text | None = None


async def _definition(request: Request) -> Definition:
    return await read_json(request, Definition)


@reads.get("/tags")
def list_tags(page: Page, source: Source) -> Response:
    """The tags that are defined or in use, by name."""
    with source.read() as db:
        in_use = [(text, None) for text in sorted(tag_text(*row) for row in db.rows(_IN_USE))]
        defined = db.rows(select(t.tag_definitions.c.name, t.tag_definitions.c.description))
    tags = {name.casefold(): {"name": name, "description": description} for name, description in (*in_use, *defined)}
    return JsonReply({"tags": page.of([tags[key] for key in sorted(tags)])})


@writes.put("/tags/{tag}", openapi_extra=documented(schema_of(Definition)))
def put_tag(tag: Name, definition: Annotated[Definition, Depends(_definition)], source: Source) -> Response:
    """Define a tag, or change its description."""
    check_name(tag, "the tag")
    key, description = ids.text_key(tag), definition.description
    with source.write() as db:
        db.insert(
            t.tag_definitions, [(key, tag, description and storable(description))], replace=description is not None
        )
        (row,) = db.rows(select(t.tag_definitions).where(t.tag_definitions.c.id == key))
    return JsonReply({"name": row.name, "description": row.description})


@writes.post(_ON_DATASET, name="tag_dataset")
@writes.delete(_ON_DATASET, name="untag_dataset")
def change_dataset_tag(namespace: Name, dataset: Name, tag: Name, request: Request, source: Source) -> Response:
    """Add or remove a dataset's tag."""
    with source.write() as db:
        row = lookup.dataset(db, namespace, dataset)
        _change(db, request, Label(row.id, "tag", tag))
        (described,) = datasets.describe(db, [row])
    return JsonReply(described)


@writes.post(_ON_FIELD, name="tag_field")
@writes.delete(_ON_FIELD, name="untag_field")
def change_field_tag(
    namespace: Name, dataset: Name, field: Name, tag: Name, request: Request, source: Source
) -> Response:
    """Add or remove the tag of a field in the dataset's current schema."""
    with source.write() as db:
        row = lookup.dataset(db, namespace, dataset)
        named = select(t.columns).where(t.columns.c.dataset_id == row.id, t.columns.c.name_key == ids.text_key(field))
        if (column := db.first(named)) is None:
            raise lookup.missing("Field", field)
        _change(db, request, Label(row.id, "tag", tag, column.name))
        (described,) = datasets.describe(db, [row])
    return JsonReply(described)


@writes.post(_ON_JOB, name="tag_job")
@writes.delete(_ON_JOB, name="untag_job")
def change_job_tag(namespace: Name, job: Name, tag: Name, request: Request, source: Source) -> Response:
    """Add or remove a job's tag."""
    with source.write() as db:
        row = lookup.job(db, namespace, job)
        _change(db, request, Label(row.id, "tag", tag))
        (described,) = jobs.describe(db, [row])
    return JsonReply(described)


def _change(db: Db, request: Request, label: Label) -> None:
    check_name(label.value, "the tag")
    if request.method == "DELETE":
        labels.remove(db, label.subject_id, "tag", label.value, label.column)
    else:
        labels.add(db, [label])
