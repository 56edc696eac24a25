"""All that is known of one dataset."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import TypedDict

from contrail.answers import run_facts
from contrail.answers.labelled import Labelled, labels_json
from contrail.answers.pages.neighbours import LinkedJobs, linked_jobs
from contrail.answers.pages.subjects import dataset_by_id
from contrail.answers.schema_changes import SchemaChange, compare_schemas
from contrail.model.names import uri
from contrail.model.times import format_time
from contrail.store.database.db import Db
from contrail.store.read import datasets, history, labels, runs, schemas
from contrail.store.read.graph import READ, WRITE
from contrail.store.read.history import Touched
from contrail.store.read.rows import DatasetRow, RunRow

_MOST_NAMES = 1000
_MOST_VERSIONS = 40
_MOST_SCHEMAS = 20


class Column(Labelled):
    name: str
    type: str | None


SchemaVersion = TypedDict("SchemaVersion", {"from": str, "columns": int, "change": SchemaChange | None})


class DatasetVersion(TypedDict):
    at: str
    rows: int | None
    size: int | None


class Partition(TypedDict):
    name: str
    at: str


class DatasetReply(TypedDict):
    """`more_schemas` and `more_names` say that there are older schemas, and further names, than those listed."""

    columns: list[Column]
    schemas: list[SchemaVersion]
    producers: LinkedJobs
    consumers: LinkedJobs
    versions: list[DatasetVersion]
    partitions: list[Partition]
    other_names: list[str]
    more_schemas: bool
    more_names: bool


def dataset(db: Db, *, id: str) -> DatasetReply:
    """A dataset's columns, their history, its producers and consumers, and its last versions with their partitions."""
    row = dataset_by_id(db, id)
    writers = runs.versions(db, row.id, limit=_MOST_VERSIONS)
    details = history.run_details(db, writers)
    writes = [(run, detail.outputs.get(row.id)) for run, detail in zip(writers, details, strict=True)]
    names = datasets.other_names(db, row, _MOST_NAMES + 1)
    starts = schemas.changes(db, row, _MOST_SCHEMAS + 1)
    return {
        "columns": _columns(db, row),
        "schemas": _schema_history(db, starts),
        "producers": linked_jobs(db, row, WRITE),
        "consumers": linked_jobs(db, row, READ),
        "versions": [
            {"at": format_time(run.last_at), "rows": run_facts.row_count(touched), "size": run_facts.size(touched)}
            for run, touched in writes
        ],
        "partitions": _partitions(writes),
        "other_names": sorted(uri(*name) for name in names[:_MOST_NAMES]),
        "more_schemas": len(starts) > _MOST_SCHEMAS,
        "more_names": len(names) > _MOST_NAMES,
    }


def _columns(db: Db, row: DatasetRow) -> list[Column]:
    """Those of its schema, and then those that only a tag or a description names."""
    stated = labels.of_datasets(db, [row.id])

    def column_json(name: str, kind: str | None = None, reported_description: str | None = None) -> Column:
        own = labels_json(stated, name)
        description = own["description"] or reported_description
        return {"name": name, "type": kind, "tags": own["tags"], "description": description}

    schema = datasets.columns(db, [row])
    known = {column.name.casefold() for column in schema}
    labelled = {label.column.casefold(): label.column for label in stated if label.column}
    columns = [column_json(column.name, column.type, column.description) for column in schema]
    return columns + [column_json(name) for key, name in labelled.items() if key not in known]


def _schema_history(db: Db, starts: Sequence[schemas.SchemaStart]) -> list[SchemaVersion]:
    """Newest first. One more is read than is shown, for the oldest to be compared with."""
    columns = schemas.by_id(db, {start.schema_id for start in starts})
    versions: list[SchemaVersion] = []
    for start, older in zip_longest(starts[:_MOST_SCHEMAS], starts[1:]):
        schema = columns[start.schema_id]
        change = compare_schemas(columns[older.schema_id], schema) if older else None
        if change is None or any(change.values()):
            versions.append({"from": format_time(start.at), "columns": len(schema), "change": change})
    return versions


def _partitions(newest_first: Sequence[tuple[RunRow, Touched | None]]) -> list[Partition]:
    last_written: dict[str, int] = {}
    for run, touched in newest_first:
        if not touched:
            continue
        for name in touched.partitions:
            last_written.setdefault(name, run.last_at)
    names = sorted(last_written, reverse=True)
    return [{"name": name, "at": format_time(last_written[name])} for name in names]
