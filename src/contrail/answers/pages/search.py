"""Search as you type: by name, tag, owner and description."""

from collections.abc import Iterable, Sequence
from typing import Annotated, Literal, NamedTuple, TypedDict

from msgspec import Meta

from contrail.answers.holdings import Holdings
from contrail.answers.job_steps import JobSteps
from contrail.answers.lookup import known_columns
from contrail.answers.nodes import Nodes, is_xcom
from contrail.answers.replies import Dataset, DatasetColumn, Job
from contrail.store.database.db import Db, storable
from contrail.store.read import datasets, find
from contrail.store.read.find import Fit
from contrail.store.read.graph import Graph
from contrail.store.read.rows import DatasetRow, JobRow
from contrail.store.read.search import MOST_CANDIDATES, Hit, Search

Match = Literal["exact", "name", "tag", "owner", "description"]

_LONGEST_EXCERPT = 160
_BEFORE_THE_WORD = 40
_MOST_TABLES_WITHOUT_IT = 5
_MOST_TABLES = 100


class Matched(TypedDict):
    """`matched_text` is the name, tag, owner or piece of a description that has the words."""

    matched: Match
    matched_text: str


class FoundDataset(Dataset, Matched):
    pass


class FoundColumn(DatasetColumn, Matched):
    pass


class FoundJob(Job, Matched):
    pass


class SearchTotals(TypedDict):
    datasets: int
    columns: int
    jobs: int


class SearchReply(TypedDict):
    """`totals` counts all that was found. With `truncated`, there may be more than that."""

    datasets: list[FoundDataset]
    columns: list[FoundColumn]
    jobs: list[FoundJob]
    totals: SearchTotals
    truncated: bool


class _Found(NamedTuple):
    hit: Hit
    match: Match


def search(
    db: Db,
    *,
    text: Annotated[str, Meta(max_length=4096)],
    limit: Annotated[int, Meta(ge=1, le=1000)] = 8,
    offset: Annotated[int, Meta(ge=0)] = 0,
) -> SearchReply:
    """Datasets, columns and jobs by name, URI, tag, owner or description, an exact name first.

    A word may be only begun, and further words narrow the search. `limit` and `offset` count within each kind.
    """
    text = storable(text).strip()
    words = text.casefold().split()
    nodes = Nodes(db)
    hits = _Hits()
    if words:
        hits.collect(nodes, text, Search(db, words))
    found_datasets, columns, jobs = (
        list(each.values())[offset : offset + limit] for each in (hits.datasets, hits.columns, hits.jobs)
    )
    nodes.load([hit.id for hit, _ in found_datasets + columns], [hit.id for hit, _ in jobs])
    return {
        "datasets": [{**nodes.dataset(each.hit.id), **_matched(each, words)} for each in found_datasets],
        "columns": [
            {**nodes.dataset(each.hit.id), "column": each.hit.column or "", **_matched(each, words)} for each in columns
        ],
        "jobs": [{**nodes.job(each.hit.id), **_matched(each, words)} for each in jobs],
        "totals": {"datasets": len(hits.datasets), "columns": len(hits.columns), "jobs": len(hits.jobs)},
        "truncated": hits.truncated,
    }


class _Hits:
    """In the order in which they are shown. Each is kept with the first way in which it was found."""

    def __init__(self) -> None:
        self.datasets: dict[int, _Found] = {}
        self.columns: dict[tuple[int, str], _Found] = {}
        self.jobs: dict[int, _Found] = {}
        self.truncated = False

    def collect(self, nodes: Nodes, text: str, index: Search) -> None:
        db = nodes.db
        named_datasets = find.datasets_fitting(db, text)
        named_jobs = find.jobs_fitting(db, text)
        self._add("exact", _exact(named_datasets) + _columns_named(nodes, text), _exact(named_jobs))
        self._add("name", index.datasets() + index.columns(), index.jobs())
        self._add("name", _accepted(named_datasets), _accepted(named_jobs))
        self._add("tag", index.labelled_datasets("tag"), index.labelled_jobs("tag"))
        self._add_owned(nodes, index.owners())
        described = index.labelled_datasets("description") + index.described_columns()
        self._add("description", described, index.labelled_jobs("description"))
        self.truncated |= index.truncated

    def _add(self, match: Match, in_datasets: Iterable[Hit], in_jobs: Iterable[Hit] = ()) -> None:
        for hit in in_datasets:
            if hit.column is None:
                self.datasets.setdefault(hit.id, _Found(hit, match))
            else:
                self.columns.setdefault((hit.id, hit.column.casefold()), _Found(hit, match))
        for hit in in_jobs:
            self.jobs.setdefault(hit.id, _Found(hit, match))

    def _add_owned(self, nodes: Nodes, owners: Sequence[str]) -> None:
        if not owners:
            return
        holdings = Holdings(nodes, owners, MOST_CANDIDATES)
        owned_datasets, owned_jobs = holdings.datasets(), holdings.jobs()
        nodes.load(owned_datasets)
        dataset_ids = sorted(owned_datasets, key=lambda key: (is_xcom(nodes.datasets[key]), nodes.datasets[key].name))
        job_ids = sorted(owned_jobs, key=lambda key: nodes.jobs[key].name)
        self._add(
            "owner",
            [Hit(key, owned_datasets[key]) for key in dataset_ids],
            [Hit(key, owned_jobs[key]) for key in job_ids],
        )
        self.truncated |= holdings.truncated


def _exact(fits: Sequence[Fit[DatasetRow]] | Sequence[Fit[JobRow]]) -> list[Hit]:
    """Those that have just this name, or the one that a command would take the text for."""
    is_only = len(fits) == 1
    exact = [fit for fit in fits if fit.is_whole_name or (is_only and fit.is_whole_part)]
    return [Hit(fit.row.id, fit.name) for fit in exact]


def _accepted(fits: Sequence[Fit[DatasetRow]] | Sequence[Fit[JobRow]]) -> list[Hit]:
    """An ending that begins inside a word fits too many by chance, unless it fits only one."""
    return [Hit(fit.row.id, fit.name) for fit in fits if fit.is_whole_part or len(fits) == 1]


def _columns_named(nodes: Nodes, text: str) -> list[Hit]:
    """By `table.column`, where the table has any name that a command accepts."""
    hits = []
    for table, name in find.column_readings(text):
        fits = [fit for fit in find.datasets_fitting(nodes.db, table) if fit.is_whole_part][:_MOST_TABLES]
        columns = datasets.columns(nodes.db, [fit.row for fit in fits])
        named = {each.dataset_id: each.name for each in columns if each.name.casefold() == name.casefold()}
        # A column that only lineage or a tag names is in no index.
        for fit in [fit for fit in fits if fit.row.id not in named][:_MOST_TABLES_WITHOUT_IT]:
            dataset = nodes.load([fit.row.id]).datasets[fit.row.id]
            if column := known_columns(JobSteps(Graph(nodes.db), nodes), dataset).get(name.casefold()):
                named[fit.row.id] = column
        having = [fit for fit in fits if fit.row.id in named]
        hits += [Hit(hit.id, named[hit.id], named[hit.id]) for hit in _exact(having)]
    return hits


def _matched(found: _Found, words: Sequence[str]) -> Matched:
    text = found.hit.text
    if found.match == "description" and len(text) > _LONGEST_EXCERPT:
        start = max(0, text.lower().find(words[0]) - _BEFORE_THE_WORD)
        end = start + _LONGEST_EXCERPT
        text = "…" * (start > 0) + text[start:end] + "…" * (end < len(text))
    return {"matched": found.match, "matched_text": text}
