"""A dashboard or another reader that sends no lineage, kept as a job that was declared and never runs."""

from collections import defaultdict
from collections.abc import Sequence

import msgspec
from msgspec import Struct

from contrail.model.facets import Json
from contrail.store import find, history, naming
from contrail.store.db import Db, Row

NAMESPACE = "catalog"
FACET = "contrail_consumer"


class Use(Struct):
    namespace: str
    name: str
    columns: list[str] = []


class Declaration(Struct):
    """The content of the job facet."""

    type: str
    reads: list[Use]
    url: str | None = None


def declarations(db: Db, jobs: Sequence[Row]) -> dict[int, Declaration]:
    found = {key: _read(facets) for key, facets in history.job_facets(db, jobs).items()} if jobs else {}
    return {key: declaration for key, declaration in found.items() if declaration}


def columns_used(db: Db, jobs: Sequence[Row]) -> dict[tuple[int, int], list[str]]:
    """By the ids of a consumer and a dataset, where the declaration names columns."""
    if not jobs:
        return {}
    resolve = naming.of_store(db).resolve
    stated = [
        (job_id, resolve(use.namespace, use.name).id, use.columns)
        for job_id, consumer in declarations(db, jobs).items()
        for use in consumer.reads
        if use.columns
    ]
    dataset_ids = find.dataset_ids(db, {name_id for _, name_id, _ in stated})
    used: dict[tuple[int, int], list[str]] = defaultdict(list)
    for job_id, name_id, columns in stated:
        used[job_id, dataset_ids.get(name_id, name_id)] += columns
    return used


def _read(facets: Json) -> Declaration | None:
    try:
        return msgspec.convert(facets.get(FACET), Declaration)
    except msgspec.ValidationError:
        return None
