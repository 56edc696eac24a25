"""Find the dataset or job that a user means. With `hidden`, hidden ones are found too."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Literal, NamedTuple, TypeVar

from sqlalchemy import select

from contrail.model.endpoints import endpoints_for
from contrail.model.lineage import DatasetId
from contrail.model.names import readings, uri
from contrail.model.paths import fold_path
from contrail.store.database import ids
from contrail.store.database import tables as t
from contrail.store.database.db import Db, among, storable
from contrail.store.derive import search
from contrail.store.parse import naming
from contrail.store.read import access
from contrail.store.read.rows import DATASET, JOB, DatasetRow, JobRow
from contrail.support.errors import ContrailError

_MOST_CANDIDATES = 2000
_MOST_LISTED = 20
_DEEPEST_FIELD = 3
_SEPARATORS = "./:"


class NotFoundError(ContrailError):
    pass


class AmbiguousNameError(ContrailError):
    def __init__(self, text: str, what: str, candidates: Sequence[str]) -> None:
        self.candidates = sorted(candidates)[:_MOST_LISTED]
        listed = "".join(f"\n  {_printable(candidate)}" for candidate in self.candidates)
        more = "\n  and more" if len(candidates) > _MOST_LISTED else ""
        super().__init__(f"{text!r} fits more than one {what}. Give more of its name:{listed}{more}")


class _DatasetMatch(NamedTuple):
    text: str
    """The whole name that the user may have meant."""
    row: DatasetRow
    name: DatasetId
    """Which of the dataset's names that is."""

    @property
    def shown(self) -> str:
        return uri(self.row.namespace, self.row.name)


class _JobMatch(NamedTuple):
    text: str
    row: JobRow

    @property
    def shown(self) -> str:
        return self.text


_Match = TypeVar("_Match", _DatasetMatch, _JobMatch)
_Row = TypeVar("_Row", DatasetRow, JobRow)


@dataclass(frozen=True)
class Fit(Generic[_Row]):
    """A dataset or a job that a text may mean."""

    row: _Row
    name: str
    """The one of its names that fits."""
    is_whole_name: bool
    is_whole_part: bool
    """Whether the text begins where a part of the name does, as `orders` in `dim.orders`."""


def dataset_named(db: Db, namespace: str, name: str, *, hidden: bool = False) -> DatasetRow | None:
    """The dataset with this name, in any spelling that a producer may send."""
    matches = _datasets(db, _has_name(db, [DatasetId(namespace, name)]), hidden)
    return matches[0].row if matches else None


def job_named(db: Db, namespace: str, name: str, *, hidden: bool = False) -> JobRow | None:
    matches = _jobs(db, t.jobs.c.id == ids.job_id(storable(namespace), storable(name)), hidden)
    return matches[0].row if matches else None


def dataset(db: Db, text: str, *, hidden: bool = False) -> DatasetRow:
    """The one dataset that has this URI, or this ending in any of its names."""
    return _dataset_match(db, text, hidden).row


def dataset_name(db: Db, text: str, *, hidden: bool = False) -> DatasetId:
    """The name by which `dataset` finds it, which may be one of several."""
    return _dataset_match(db, text, hidden).name


def job(db: Db, text: str, *, hidden: bool = False) -> JobRow:
    """The one job that has this `namespace/name`, or this ending."""
    text = storable(text)
    return _only(text, "job", _job_matches(db, text, hidden)).row


def datasets_fitting(db: Db, text: str) -> list[Fit[DatasetRow]]:
    """All that `dataset` would choose among, whole names first."""
    text = storable(text)
    matches = _dataset_matches(db, text, hidden=False)
    return _best_fits(_fit(text, match.row, match.name.name, match.text) for match in matches)


def jobs_fitting(db: Db, text: str) -> list[Fit[JobRow]]:
    """All that `job` would choose among, whole names first."""
    text = storable(text)
    return _best_fits(_fit(text, match.row, match.row.name, match.text) for match in _job_matches(db, text, False))


def column_readings(text: str) -> list[tuple[str, str]]:
    """The ways to read a text as `table.column`. A column's own name holds dots where it is a field of another.

    >>> column_readings("web.visits.user.id")
    [('web.visits.user', 'id'), ('web.visits', 'user.id'), ('web', 'visits.user.id')]
    """
    dots = [position for position, letter in enumerate(text[:-1]) if letter == "." and position]
    return [(text[:dot], text[dot + 1 :]) for dot in dots[::-1][:_DEEPEST_FIELD]]


def dataset_or_job(db: Db, text: str, *, is_job: bool = False, hidden: bool = False) -> DatasetRow | JobRow:
    """A dataset; or a job, with `is_job` or where only a job fits."""
    if is_job:
        return job(db, text, hidden=hidden)
    try:
        return dataset(db, text, hidden=hidden)
    except NotFoundError as no_dataset:
        try:
            return job(db, text, hidden=hidden)
        except NotFoundError:
            raise no_dataset from None


def _dataset_match(db: Db, text: str, hidden: bool) -> _DatasetMatch:
    text = storable(text)
    return _only(text, "dataset", _dataset_matches(db, text, hidden))


def _job_matches(db: Db, text: str, hidden: bool) -> list[_JobMatch]:
    job_ids = [ids.job_id(*reading) for reading in readings(text)]
    matches = _jobs(db, among(t.jobs.c.id, job_ids), hidden)
    if text and not matches:
        matches = _ending_in(text, lambda where: _jobs(db, where, hidden), t.jobs.c.ending)
    return matches


def _fit(text: str, row: _Row, name: str, whole: str) -> Fit[_Row]:
    folded, folded_whole = text.casefold().rstrip("/"), whole.casefold()
    if not folded_whole.endswith(folded):  # it was found by another spelling, or by one of its partitions
        return Fit(row, name, is_whole_name="://" in text, is_whole_part=True)
    before = folded_whole.removesuffix(folded)
    is_whole_name = len(folded) >= len(name.casefold().lstrip("/"))
    is_whole_part = is_whole_name or before[-1] in _SEPARATORS or folded.startswith(tuple(_SEPARATORS))
    return Fit(row, name, is_whole_name, is_whole_part)


def _best_fits(fits: Iterable[Fit[_Row]]) -> list[Fit[_Row]]:
    """Each dataset or job once, by the name of its that fits best."""
    best: dict[int, Fit[_Row]] = {}
    for fit in sorted(fits, key=lambda fit: (not fit.is_whole_name, len(fit.name), fit.name, fit.row.namespace)):
        best.setdefault(fit.row.id, fit)
    return list(best.values())


def _dataset_matches(db: Db, text: str, hidden: bool) -> list[_DatasetMatch]:
    has_uri = _has_name(db, list(readings(text)))
    matches = _datasets(db, has_uri, hidden)
    if not matches and _datasets(db, has_uri, hidden=True):
        # The URI of a hidden dataset must not find another that merely looks like it.
        return []
    for endpoint in endpoints_for(text):
        matches = matches or _datasets(db, _has_name(db, [endpoint]), hidden)
    for ending in dict.fromkeys([text, text.rstrip("/"), _without_partition(text)]):
        if ending and not matches:
            matches = _ending_in(ending, lambda where: _datasets(db, where, hidden), t.names.c.ending)
    return matches


def _datasets(db: Db, where: Any, hidden: bool) -> list[_DatasetMatch]:
    may_see = access.permitted_dataset(db) if hidden else access.visible_dataset(db)
    query = (
        select(t.names.c.namespace, t.names.c.name, *DATASET)
        .join_from(t.names, t.datasets, t.datasets.c.id == t.names.c.dataset_id)
        .where(where, may_see)
        .limit(_MOST_CANDIDATES)
    )
    return [
        _DatasetMatch(uri(namespace, name), DatasetRow(*row), DatasetId(namespace, name))
        for namespace, name, *row in db.rows(query)
    ]


def _jobs(db: Db, where: Any, hidden: bool) -> list[_JobMatch]:
    may_see = access.permitted_job(db) if hidden else access.visible_job(db)
    query = select(*JOB).where(where, may_see).limit(_MOST_CANDIDATES)
    return [_JobMatch(f"{row.namespace}/{row.name}", JobRow(*row)) for row in db.rows(query)]


def _has_name(db: Db, names: Sequence[DatasetId]) -> Any:
    refer = naming.of_store(db).refer
    resolved = (refer(storable(namespace), storable(name)) for namespace, name in names)
    return among(t.names.c.id, {name.id for name in resolved if name})


def _without_partition(text: str) -> str:
    """A partition's path finds its dataset, also where only its ending is given."""
    folded = fold_path(text).name
    return "" if folded == "/" else folded


def _ending_in(text: str, fetch: Callable[[Any], list[_Match]], column: Any) -> list[_Match]:
    """Whole parts of a name beat a part's ending, and then the same letter case beats another."""
    whole_parts = [separator + text for separator in _SEPARATORS]
    for endings in (whole_parts, [text]):
        candidates = [match for ending in endings for match in fetch(search.ends_like(column, ending))]
        same_case = [match for match in candidates if match.text.endswith(text)]
        any_case = [match for match in candidates if match.text.casefold().endswith(text.casefold())]
        if same_case or any_case:
            return same_case or any_case
    return []


def _only(text: str, what: Literal["dataset", "job"], matches: list[_Match]) -> _Match:
    distinct = list({match.row.id: match for match in matches}.values())
    if not distinct:
        raise NotFoundError(f"no {what} has a name that ends in {text[:200]!r}")
    if len(distinct) > 1:
        raise AmbiguousNameError(text, what, [match.shown for match in distinct])
    return distinct[0]


def _printable(text: str) -> str:
    return text if text.isprintable() else repr(text)
