"""The datasets and jobs that one answer has met, with their owners."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Annotated

import msgspec

from contrail.answers.replies import Dataset, Job, dataset_json, job_json
from contrail.answers.wording import listed
from contrail.model.names import uri
from contrail.store.database.db import Db
from contrail.store.read import datasets as read_datasets
from contrail.store.read import history, labels
from contrail.store.read import jobs as read_jobs
from contrail.store.read.counterparts import Counterparts
from contrail.store.read.graph import WRITE, Graph
from contrail.store.read.labels import Label
from contrail.store.read.rows import DatasetRow, JobRow, RunRow

DEFAULT_MAX_NODES = 10_000
MOST_NODES = 100_000
MaxNodes = Annotated[int, msgspec.Meta(ge=1, le=MOST_NODES)]

STRENGTH = {"inferred": 0, "declared": 1, "observed": 2}
"""Of several edges between two nodes, the one with the strongest evidence is shown."""

_NOBODY = ("airflow", "***", "")
"""Airflow's default owner, also as its secrets masker leaves it."""


class Nodes:
    """Reads each row once, however often an answer asks for it. What the reader may not see stays out."""

    def __init__(self, db: Db) -> None:
        self.db = db
        self.datasets: dict[int, DatasetRow] = {}
        self.jobs: dict[int, JobRow] = {}
        self._asked_for: set[int] = set()
        self._details: dict[tuple[str, int], history.RunDetail] = {}

    def load(self, datasets: Iterable[int] = (), jobs: Iterable[int] = ()) -> "Nodes":
        self.datasets |= read_datasets.by_id(self.db, self._new(datasets))
        self.jobs |= read_jobs.by_id(self.db, self._new(jobs))
        return self

    def load_either(self, subject_ids: Iterable[int]) -> "Nodes":
        """For ids that may each be a dataset's or a job's."""
        new = self._new(subject_ids)
        self.datasets |= read_datasets.by_id(self.db, new)
        self.jobs |= read_jobs.by_id(self.db, new)
        return self

    def has_all(self, subject_ids: Iterable[int]) -> bool:
        return all(key in self.jobs or key in self.datasets for key in subject_ids)

    def _new(self, keys: Iterable[int]) -> set[int]:
        new = set(keys) - self._asked_for
        self._asked_for |= new
        return new

    def details(self, runs: Sequence[RunRow]) -> list[history.RunDetail]:
        """A run that reads many datasets is asked about for each of them."""
        new = {(run.run_id, run.job_id): run for run in runs if (run.run_id, run.job_id) not in self._details}
        found = history.run_details(self.db, list(new.values()), with_columns=False)
        self._details.update(zip(new, found, strict=True))
        return [self._details[run.run_id, run.job_id] for run in runs]

    def dataset(self, dataset_id: int) -> Dataset:
        return dataset_json(self.datasets[dataset_id])

    def job(self, job_id: int) -> Job:
        return job_json(self.jobs[job_id])

    def owners_of_jobs(self, job_ids: Collection[int]) -> dict[int, list[str]]:
        """A job that has none takes its parent's, as a task takes its DAG's."""
        self.load(jobs=job_ids)
        subjects = {key: [key, *filter(None, [self._owning_parent(self.jobs[key])])] for key in job_ids}
        owners = _Owners(labels.of_jobs_or_namespaces(self.db, {key for each in subjects.values() for key in each}))
        return {key: owners.of_first(job_and_parent) for key, job_and_parent in subjects.items()}

    def _owning_parent(self, job: JobRow) -> int | None:
        """A DAG's parent is the task that triggered it, whose owners are not for a reader who may not see that."""
        if job.parent_id is None or job.type != "DAG" or self.db.dags is None:
            return job.parent_id
        return job.parent_id if job.parent_id in self.load(jobs=[job.parent_id]).jobs else None

    def owners_of_datasets(self, dataset_ids: Collection[int], most_writers: int | None = None) -> dict[int, list[str]]:
        """A dataset that has none takes those of the jobs that write it."""
        own = _Owners(labels.of_datasets(self.db, dataset_ids))
        owners = {key: own.of_first([key]) for key in dataset_ids}
        unowned = [key for key in dataset_ids if not owners[key]]
        writes = Graph(self.db).of_datasets(WRITE, unowned, most_writers)
        of_jobs = self.owners_of_jobs({edge.job_id for edge in writes})
        for edge in writes:
            owners[edge.dataset_id] = sorted({*owners[edge.dataset_id], *of_jobs[edge.job_id]})
        return owners


def counterpart_notes(db: Db, dataset_ids: Collection[int]) -> list[str]:
    """For an answer that does not go on to the datasets that may be the same file as one of these."""
    counterparts = Counterparts(db)
    pairs = counterparts.of(dataset_ids)
    rows = read_datasets.by_id(db, set(pairs).union(*pairs.values()))
    uris = {key: uri(row.namespace, row.name) for key, row in rows.items()}
    notes = []
    for key, others in pairs.items():
        folders = {other for other in others if (key, other) in counterparts.in_folders}
        notes += [f"{uris[key]} lies in the folder {uris[folder]}." for folder in folders]
        files = {other for other in others if (other, key) in counterparts.in_folders}
        if files:
            notes.append(f"{uris[key]} holds {listed(sorted(uris[file] for file in files))}.")
        alike = sorted(uris[other] for other in set(others) - folders - files)
        if alike:
            notes.append(f"{uris[key]} may be the same file as {listed(alike)}.")
    return sorted(notes)


def is_nobody(owner: Label) -> bool:
    return owner.origin in labels.DERIVED_ORIGINS and owner.value in _NOBODY


def is_xcom(dataset: DatasetRow) -> bool:
    return dataset.namespace.startswith("xcom://")


def is_partly_seen(job: JobRow) -> bool:
    return job.coverage not in (None, "full")


class _Owners:
    def __init__(self, found: Iterable[Label]) -> None:
        self._stated: dict[int, set[str]] = defaultdict(set)
        self._reported: dict[int, set[str]] = defaultdict(set)
        for label in found:
            if label.kind != "owner":
                continue
            if label.origin not in labels.DERIVED_ORIGINS:
                self._stated[label.subject_id].add(label.value)
            elif not is_nobody(label):
                self._reported[label.subject_id].add(label.value)

    def of_first(self, subject_ids: Sequence[int]) -> list[str]:
        """Those of the first subject that has any. Owners that users stated beat those that events reported."""
        for owners in (self._stated, self._reported):
            for key in subject_ids:
                if key in owners:
                    return sorted(owners[key])
        return []
