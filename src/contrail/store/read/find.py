"""Find the dataset or job that a user means."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

from sqlalchemy import exists, select, true

from contrail.model.lineage import DatasetId
from contrail.model.names import readings, uri
from contrail.model.paths import fold_path
from contrail.store.database import ids
from contrail.store.database import tables as t
from contrail.store.database.db import Db, Row, among, storable
from contrail.store.derive import search
from contrail.store.parse import naming
from contrail.support.errors import ContrailError

_MOST_CANDIDATES = 2000
_MOST_LISTED = 20
_SEPARATORS = "./:"
_DATASET_IDS = select(t.names.c.id, t.names.c.dataset_id).where(among(t.names.c.id))
_NAME_IDS = select(t.names.c.id).where(among(t.names.c.dataset_id))


class NotFoundError(ContrailError):
    pass


class AmbiguousNameError(ContrailError):
    def __init__(self, text: str, what: str, candidates: Sequence[str]) -> None:
        self.candidates = sorted(candidates)[:_MOST_LISTED]
        listed = "".join(f"\n  {_printable(candidate)}" for candidate in self.candidates)
        more = "\n  and more" if len(candidates) > _MOST_LISTED else ""
        super().__init__(f"{text!r} fits more than one {what}. Give more of its name:{listed}{more}")


def permitted_job(db: Db) -> Any:
    """A condition on `tables.jobs`: the reader may see the job."""
    return true() if db.dags is None else among(t.jobs.c.dag_id, db.dags)


def permitted_dataset(db: Db) -> Any:
    """A condition on `tables.datasets`: the reader may see a job that has used it."""
    if db.dags is None:
        return true()
    link, job = t.links.alias(), t.jobs.alias()
    return exists().where(link.c.dataset_id == t.datasets.c.id, job.c.id == link.c.job_id, among(job.c.dag_id, db.dags))


def dataset_ids(db: Db, name_ids: Collection[int]) -> dict[int, int]:
    """The dataset that each name belongs to."""
    return dict(map(tuple, db.lookup(_DATASET_IDS, name_ids)))


def names_of(db: Db, dataset_ids: Collection[int]) -> set[int]:
    """The ids of all the names of these datasets."""
    return {row[0] for row in db.lookup(_NAME_IDS, dataset_ids)}


def dataset_named(db: Db, namespace: str, name: str, *, hidden: bool = False) -> Row | None:
    """The dataset with this name, in any spelling that a producer may send. With `hidden`, hidden ones count too."""
    return _one(_datasets(db, among(t.names.c.id, _name_ids(db, [DatasetId(namespace, name)])), hidden))


def job_named(db: Db, namespace: str, name: str, *, hidden: bool = False) -> Row | None:
    return _one(_jobs(db, t.jobs.c.id == ids.job_id(storable(namespace), storable(name)), hidden))


def dataset(db: Db, text: str, *, hidden: bool = False) -> Row:
    """The row of the one dataset that has this URI, or this ending in any of its names."""
    text = storable(text)
    fits = _datasets(db, among(t.names.c.id, _name_ids(db, list(readings(text)))), hidden)
    for ending in dict.fromkeys([text, text.rstrip("/"), _folded(text)]):
        if ending and not fits:
            fits = _ending_in(ending, lambda where: _datasets(db, where, hidden), t.names.c.ending)
    return _only(text, "dataset", fits, lambda row: uri(row.namespace, row.name))


def job(db: Db, text: str, *, hidden: bool = False) -> Row:
    """The row of the one job that has this `namespace/name`, or this ending."""
    text = storable(text)
    fits = _jobs(db, among(t.jobs.c.id, [ids.job_id(*reading) for reading in readings(text)]), hidden)
    if text and not fits:
        fits = _ending_in(text, lambda where: _jobs(db, where, hidden), t.jobs.c.ending)
    return _only(text, "job", fits, lambda row: f"{row.namespace}/{row.name}")


def dataset_or_job(db: Db, text: str, *, is_job: bool = False, hidden: bool = False) -> tuple[str, Row]:
    """`("dataset", row)`; or `("job", row)`, with `is_job` or where only a job fits."""
    if is_job:
        return "job", job(db, text, hidden=hidden)
    try:
        return "dataset", dataset(db, text, hidden=hidden)
    except NotFoundError as no_dataset:
        try:
            return "job", job(db, text, hidden=hidden)
        except NotFoundError:
            raise no_dataset from None


Fit = tuple[str, Row]
"""A text that may have been meant, and what it names."""


def _datasets(db: Db, where: Any, hidden: bool) -> list[Fit]:
    query = (
        select(t.datasets, t.names.c.namespace.label("found_namespace"), t.names.c.name.label("found_name"))
        .join_from(t.names, t.datasets, t.datasets.c.id == t.names.c.dataset_id)
        .where(where, permitted_dataset(db), true() if hidden else ~t.datasets.c.hidden)
    )
    return [(uri(row.found_namespace, row.found_name), row) for row in db.rows(query.limit(_MOST_CANDIDATES))]


def _jobs(db: Db, where: Any, hidden: bool) -> list[Fit]:
    query = select(t.jobs).where(where, permitted_job(db), true() if hidden else ~t.jobs.c.hidden)
    return [(f"{row.namespace}/{row.name}", row) for row in db.rows(query.limit(_MOST_CANDIDATES))]


def _name_ids(db: Db, names: Sequence[DatasetId]) -> set[int]:
    refer = naming.of_store(db).refer
    return {found.id for namespace, name in names if (found := refer(storable(namespace), storable(name)))}


def _folded(text: str) -> str:
    """A partition's path finds its dataset, also where only its ending is given."""
    folded = fold_path(text).name
    return "" if folded == "/" else folded


def _ending_in(text: str, fetch: Callable[[Any], list[Fit]], column: Any) -> list[Fit]:
    """Whole parts of a name beat a part's ending, and then the same letter case beats another."""
    for endings in ([separator + text for separator in _SEPARATORS], [text]):
        fits = [fit for ending in endings for fit in fetch(search.ends_like(column, ending))]
        exact = [fit for fit in fits if fit[0].endswith(text)]
        if found := exact or [fit for fit in fits if fit[0].casefold().endswith(text.casefold())]:
            return found
    return []


def _one(fits: list[Fit]) -> Row | None:
    return fits[0][1] if fits else None


def _only(text: str, what: str, fits: list[Fit], show: Callable[[Row], str]) -> Row:
    rows = list({row.id: row for _, row in fits}.values())
    if not rows:
        raise NotFoundError(f"no {what} has a name that ends in {text[:200]!r}")
    if len(rows) > 1:
        raise AmbiguousNameError(text, what, [show(row) for row in rows])
    return rows[0]


def _printable(text: str) -> str:
    return text if text.isprintable() else repr(text)
