"""Pages of all datasets or all jobs, with their totals.

A page by place reads the places and its own rows, and no others. Other filters, and a reader's being limited
to some DAGs, cost in proportion to what they match.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, Literal, NamedTuple

from sqlalchemy import case, func, select

from contrail.store.database import tables as t
from contrail.store.database import terms
from contrail.store.database.db import Db, among, storable, unindexed
from contrail.store.derive.listing import DATASET
from contrail.store.derive.search import starting
from contrail.store.derive.shapes import WRITE
from contrail.store.read import access
from contrail.store.read.graph import CURRENT_EDGES

Field = Literal["kind", "system", "namespace", "database", "schema"]

_place, _listed, _job = t.places.c, t.listed.c, t.jobs.c
_FIELDS = {
    "kind": _place.kind,
    "system": _place.system,
    "namespace": _place.namespace,
    "database": _place.database_name,
    "schema": _place.schema_name,
}
_IN_ANY_CASE = ("database", "schema")


class Listing:
    """The datasets or the jobs that the reader may see, less those that each filter leaves out."""

    def __init__(self, db: Db, *, of_jobs: bool) -> None:
        self._db = db
        self._of_jobs = of_jobs
        self._places: list[Any] = []
        self._ids: set[int] | None = None
        if db.dags is not None:
            permitted = select(_job.id).where(access.permitted_job(db)) if of_jobs else access.permitted_dataset_ids(db)
            self.keep(db.values(permitted))

    def keep(self, subject_ids: Iterable[int]) -> None:
        self._ids = set(subject_ids) if self._ids is None else self._ids.intersection(subject_ids)

    def keep_place(self, field: Field, *spellings: str) -> None:
        column, texts = _FIELDS[field], [storable(text) for text in spellings]
        if field in _IN_ANY_CASE:
            self._places.append(func.lower(column).in_([func.lower(text) for text in texts]))
        else:
            self._places.append(column.in_(texts))

    def keep_fitting(self, *, state: str | None, coverage: str | None, text: str | None) -> None:
        """The filters that datasets and jobs share. None filters nothing."""
        for scale, value in ((STATE, state), (COVERAGE, coverage)):
            if value is not None:
                self.keep(_ids_with(self._db, scale, value, self._of_jobs))
        if text and text.strip():
            self._keep_named(text)

    def _keep_named(self, text: str) -> None:
        """Those in whose names a word begins like each word of the text."""
        for word in dict.fromkeys(terms.words_of(storable(text).casefold())):
            if self._ids == set():
                return
            if self._of_jobs:
                query = starting("job", word).add_columns(_job.id, _job.name).where(_job.id == t.terms.c.subject_id)
            else:
                query = starting("dataset", word).add_columns(t.names.c.dataset_id, t.names.c.name)
                query = query.where(t.names.c.id == t.terms.c.subject_id)
            self.keep(key for _, key, name in self._db.rows(query) if word in name.casefold())

    def total(self) -> int:
        return int(self._db.values(self._counted())[0] or 0)

    def counts(self, field: Field) -> dict[str, int]:
        query = self._counted().add_columns(_FIELDS[field]).group_by(_FIELDS[field])
        return {value: int(count) for count, value in self._db.rows(query)}

    def page(self, offset: int, limit: int) -> list[int]:
        """The ids: of datasets by namespace and name, of jobs by name."""
        query = select(_listed.subject_id)
        if self._ids is not None:
            query = self._of_kept(query)
        elif self._places:
            query = query.where(_listed.place_id.in_(select(_place.id).where(*self._place_conditions())))
        else:
            query = query.where(_listed.is_job == self._of_jobs)
        return self._db.values(query.order_by(_listed.sort_key, _listed.subject_id).offset(offset).limit(limit))

    def _counted(self) -> Any:
        if self._ids is None:
            return select(func.sum(_place.members)).where(*self._place_conditions())
        return self._of_kept(select(func.count(_listed.subject_id)))

    def _of_kept(self, query: Any) -> Any:
        query = query.where(among(_listed.subject_id, self._ids or ()), _place.id == unindexed(_listed.place_id))
        return query.where(*self._place_conditions())

    def _place_conditions(self) -> list[Any]:
        return [_place.kind != DATASET if self._of_jobs else _place.kind == DATASET, *self._places]


class Scale(NamedTuple):
    """Something that jobs have. A dataset has the worst value among its writers."""

    value: Any
    is_one_of: Callable[[Sequence[str]], Any]
    """A condition on the value that an index serves."""
    worst_first: Sequence[str]
    dags_take_it: bool
    """Whether a DAG has the worst value among its tasks, having none of its own."""


_IS_UNWATCHED = _job.coverage.is_(None) & _job.task_id.is_not(None) & _job.last_run_id.is_not(None)
_COVERAGE = case((_IS_UNWATCHED, "none"), else_=_job.coverage)


def _has_coverage(values: Sequence[str]) -> Any:
    if "none" in values:
        return _job.coverage.in_(values) | _IS_UNWATCHED
    return _job.coverage.in_(values)


STATE = Scale(_job.state, _job.state.in_, ("FAILED", "ABORTED", "RUNNING", "NEW", "COMPLETED"), dags_take_it=False)
COVERAGE = Scale(_COVERAGE, _has_coverage, ("none", "partial", "full"), dags_take_it=True)


def values_of(db: Db, scale: Scale, subject_ids: Collection[int], *, of_jobs: bool) -> dict[int, Any]:
    """Those without a value are left out."""
    found = defaultdict(list)
    for source in _sources(db, scale, of_jobs):
        for key, value in db.lookup(source.where(among(source.selected_columns[0])), subject_ids):
            if value in scale.worst_first:
                found[key].append(value)
    return {key: min(values, key=scale.worst_first.index) for key, values in found.items()}


def _ids_with(db: Db, scale: Scale, value: str, of_jobs: bool) -> set[int]:
    def having(values: Sequence[str]) -> set[int]:
        job_ids = db.values(select(_job.id).where(scale.is_one_of(values)))
        sources = _sources(db, scale, of_jobs)
        return {row[0] for source in sources for row in db.lookup(source.where(among(_job.id)), job_ids)}

    worse = scale.worst_first[: scale.worst_first.index(value)]
    return having([value]) - having(worse)


def jobs_of_dag(db: Db, dag_id: str) -> list[int]:
    return db.values(select(_job.id).where(_job.dag_id == storable(dag_id), access.visible_job(db)))


def datasets_of_dag(db: Db, dag_id: str) -> list[int]:
    """What its tasks now read or write."""
    query = CURRENT_EDGES.with_only_columns(t.links.c.dataset_id)
    return db.values(query.where(_job.dag_id == storable(dag_id), access.visible_job(db)))


def _sources(db: Db, scale: Scale, of_jobs: bool) -> list[Any]:
    """Queries for the id of a dataset or a job, with one value that counts for it."""
    is_visible = access.visible_job(db)
    if not of_jobs:
        writes = CURRENT_EDGES.with_only_columns(t.links.c.dataset_id, scale.value)
        return [writes.where(t.links.c.role == WRITE, is_visible)]
    sources = [select(_job.id, scale.value).where(is_visible)]
    if scale.dags_take_it:
        dag = t.jobs.alias()
        tasks = select(dag.c.id, scale.value).where(dag.c.id == _job.parent_id, dag.c.type == "DAG")
        sources.append(tasks.where(is_visible, ~_job.removed))
    return sources
