"""What users have said about names: aliases, splits and hiding. Only a reader of every DAG may list these."""

from typing import NamedTuple

from sqlalchemy import select

from contrail.model.lineage import DatasetId
from contrail.store.database import origins
from contrail.store.database import tables as t
from contrail.store.database.db import Db, among
from contrail.store.derive import registry
from contrail.store.read.rows import DATASET, JOB, DatasetRow, JobRow


class Alias(NamedTuple):
    name_id: int
    name: DatasetId
    target: DatasetId
    origin: str


def aliases(db: Db) -> list[Alias]:
    """Those in force."""
    db.require_every_dag()
    return [
        Alias(
            row.name_id,
            DatasetId(row.namespace, row.name),
            DatasetId(row.target_namespace, row.target_name),
            row.origin,
        )
        for row in origins.aliases_in_force(db.rows(select(t.aliases))).values()
    ]


def split_names(db: Db) -> list[DatasetId]:
    db.require_every_dag()
    return [DatasetId(row.namespace, row.name) for row in db.rows(select(t.separations))]


def hidden(db: Db) -> list[DatasetRow | JobRow]:
    db.require_every_dag()
    subject_ids = set(db.values(select(t.hidden.c.subject_id)))
    subject_ids.update(registry.dataset_ids(db, subject_ids).values())
    datasets = [DatasetRow(*row) for row in db.rows(select(*DATASET).where(among(t.datasets.c.id, subject_ids)))]
    jobs = [JobRow(*row) for row in db.rows(select(*JOB).where(among(t.jobs.c.id, subject_ids)))]
    return [*datasets, *jobs]
