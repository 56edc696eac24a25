"""A dashboard or another reader that sends no lineage. It is kept as a job that was declared and never runs."""

from collections import defaultdict
from collections.abc import Sequence

import msgspec
from msgspec import Struct
from sqlalchemy import select

from contrail.model.facets import CONSUMER
from contrail.model.job_kinds import CATALOG_NAMESPACE
from contrail.store.database import tables as t
from contrail.store.database.db import Db, among
from contrail.store.database.origins import CATALOG, Origin
from contrail.store.parse import naming
from contrail.store.read import access, history
from contrail.store.read.rows import JobRow

NAMESPACE = CATALOG_NAMESPACE

_DATASET_IDS = access.of_visible_datasets(
    select(t.names.c.id, t.names.c.dataset_id)
    .join_from(t.names, t.datasets, t.datasets.c.id == t.names.c.dataset_id)
    .where(among(t.names.c.id))
)


class Use(Struct):
    namespace: str
    name: str
    columns: list[str] = []


class Consumer(Struct):
    type: str
    reads: list[Use]
    url: str | None = None


class LoggedConsumer(Consumer):
    """The content of the job facet: what its origins say together."""

    origins: list[Origin] = msgspec.field(default_factory=lambda: [CATALOG])


def logged(db: Db, jobs: Sequence[JobRow]) -> dict[int, LoggedConsumer]:
    """For those of the jobs that are declared consumers."""
    found = {}
    for job_id, facets in history.job_facets(db, jobs).items():
        try:
            found[job_id] = msgspec.convert(facets.get(CONSUMER), LoggedConsumer)
        except msgspec.ValidationError:
            continue  # any producer may send a job of this namespace
    return found


def columns_used(db: Db, jobs: Sequence[JobRow]) -> dict[tuple[int, int], list[str]]:
    """By the ids of a consumer and a dataset, where every declared read of that dataset names its columns."""
    if not jobs:
        return {}
    resolve = naming.of_store(db).resolve
    stated = [
        (job_id, resolve(use.namespace, use.name).id, use.columns)
        for job_id, consumer in logged(db, jobs).items()
        for use in consumer.reads
    ]
    dataset_ids = dict(map(tuple, db.lookup(_DATASET_IDS(db), {name_id for _, name_id, _ in stated})))
    used: dict[tuple[int, int], list[str]] = defaultdict(list)
    read_whole = set()
    for job_id, name_id, columns in stated:
        if name_id not in dataset_ids:
            continue
        key = job_id, dataset_ids[name_id]
        used[key] += columns
        if not columns:
            read_whole.add(key)
    return {key: list(dict.fromkeys(columns)) for key, columns in used.items() if key not in read_whole}
