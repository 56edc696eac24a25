"""Datasets and jobs as answers show them, with their owners."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Annotated, Any

import msgspec
from sqlalchemy import select

from contrail.answers import consumers
from contrail.model.facets import Json
from contrail.model.names import uri
from contrail.model.times import format_time
from contrail.store.database import ids
from contrail.store.database import tables as t
from contrail.store.database.db import Db, Row, among
from contrail.store.read import find, history
from contrail.store.read.graph import WRITE, Graph
from contrail.store.stated import labels
from contrail.store.stated.labels import Label

DEFAULT_MAX_NODES = 10_000
MOST_NODES = 100_000
MaxNodes = Annotated[int, msgspec.Meta(ge=1, le=MOST_NODES)]

STRENGTH = {"inferred": 0, "declared": 1, "observed": 2}
"""Of several edges between two nodes, the one with the strongest evidence is shown."""

_DATASETS = select(t.datasets).where(among(t.datasets.c.id))
_JOBS = select(t.jobs).where(among(t.jobs.c.id))
_NOBODY = ("airflow", "***", "")
"""Airflow's default owner, also as its secrets masker leaves it."""


class Nodes:
    """Reads each row once, however often an answer asks for it."""

    def __init__(self, db: Db) -> None:
        self.db = db
        self.datasets: dict[int, Row] = {}
        self.jobs: dict[int, Row] = {}
        self._details: dict[tuple[str, int], history.RunDetail] = {}

    def load(self, datasets: Iterable[int] = (), jobs: Iterable[int] = ()) -> "Nodes":
        self.datasets |= {row.id: row for row in self.db.lookup(_DATASETS, set(datasets).difference(self.datasets))}
        self.jobs |= {row.id: row for row in self.db.lookup(_JOBS, set(jobs).difference(self.jobs))}
        return self

    def details(self, runs: Sequence[Row]) -> list[history.RunDetail]:
        """For rows of `tables.runs`. A run that reads many datasets is asked about for each of them."""
        if new := {key: run for run in runs if (key := (run.run_id, run.job_id)) not in self._details}:
            self._details.update(zip(new, history.run_details(self.db, list(new.values())), strict=True))
        return [self._details[run.run_id, run.job_id] for run in runs]

    def dataset(self, dataset_id: int) -> Json:
        return dataset_json(self.datasets[dataset_id])

    def job(self, job_id: int) -> Json:
        return job_json(self.jobs[job_id]) | {"consumer": is_consumer(self.jobs[job_id])}

    def owners_of_jobs(self, job_ids: Collection[int]) -> dict[int, list[str]]:
        """A job that has none takes its parent's, as a task takes its DAG's. Stated owners beat reported ones."""
        self.load(jobs=job_ids)
        lines = {key: (key, self.jobs[key].parent_id) for key in job_ids}
        found = _owners(labels.of_jobs_or_namespaces(self.db, {key for line in lines.values() for key in line if key}))
        return {key: _first(found, line) for key, line in lines.items()}

    def owners_of_datasets(self, dataset_ids: Collection[int], most_writers: int | None = None) -> dict[int, list[str]]:
        """A dataset that has none takes those of the jobs that write it."""
        found = _owners(labels.of_datasets(self.db, dataset_ids))
        owners = {key: _first(found, [key]) for key in dataset_ids}
        writes = Graph(self.db).of_datasets(WRITE, [key for key in dataset_ids if not owners[key]], most_writers)
        of_jobs = self.owners_of_jobs({edge.job_id for edge in writes})
        for edge in writes:
            owners[edge.dataset_id] = sorted({*owners[edge.dataset_id], *of_jobs[edge.job_id]})
        return owners


def dataset_json(row: Row) -> Json:
    """How every answer shows a row of `tables.datasets`."""
    return {
        "id": ids.public(row.id),
        "namespace": row.namespace,
        "name": row.name,
        "uri": uri(row.namespace, row.name),
        "lifecycle": row.lifecycle,
    }


def job_json(row: Row) -> Json:
    """How every answer shows a row of `tables.jobs`."""
    return {
        "id": ids.public(row.id),
        "namespace": row.namespace,
        "name": row.name,
        "dag": row.dag_id,
        "task": row.task_id,
        "type": row.type,
        "state": row.state,
        "last_run": format_time(row.last_run_at),
        "coverage": row.coverage,
        "reasons": msgspec.json.decode(row.reasons) if row.reasons else [],
    }


def visible_jobs(db: Db) -> Any:
    return select(t.jobs).where(~t.jobs.c.hidden, find.permitted_job(db))


def is_consumer(job: Row) -> bool:
    """A dashboard, or anything else that the catalog file declares."""
    return bool(job.type == "DASHBOARD" or (job.namespace == consumers.NAMESPACE and job.last_run_id is None))


def is_xcom(dataset: Row) -> bool:
    return bool(dataset.namespace.startswith("xcom://"))


def is_partly_seen(job: Row) -> bool:
    return job.coverage not in (None, "full")


def _owners(found: Iterable[Label]) -> dict[tuple[int, bool], list[str]]:
    owners = defaultdict(list)
    for label in found:
        is_reported = label.origin == "facet"
        if label.kind == "owner" and not (is_reported and label.value in _NOBODY):
            owners[label.subject_id, is_reported].append(label.value)
    return owners


def _first(owners: dict[tuple[int, bool], list[str]], subjects: Collection[int]) -> list[str]:
    ranked = (owners.get((key, is_reported)) for is_reported in (False, True) for key in subjects)
    return sorted(set(next(filter(None, ranked), ())))
