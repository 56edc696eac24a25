"""Search as you type."""

from collections.abc import Sequence
from itertools import islice
from typing import Annotated, Any

from msgspec import Meta
from sqlalchemy import select

from contrail.answers.nodes import Nodes, dataset_json, is_xcom
from contrail.model.facets import Json
from contrail.store.database import tables as t
from contrail.store.database.db import Db, Row, among, storable
from contrail.store.derive.search import holds, starting
from contrail.store.read import find

_MOST_CANDIDATES = 400
_MOST_HOLDERS = 100


def search(
    db: Db, *, text: Annotated[str, Meta(max_length=4096)], limit: Annotated[int, Meta(ge=1, le=100)] = 8
) -> Json:
    """Datasets, columns and jobs in whose names a word begins like the text. Further words narrow them down."""
    words = storable(text).casefold().split()
    if not words:
        return {"datasets": [], "columns": [], "jobs": []}
    longest = max(words, key=len)
    # In `orders.amount` and in `orders amount`, the last part is the column.
    parts = [part for word in words for part in word.split(".") if part] or words
    datasets = {row.id: row for row in _exact(db, text) or _best(db, _datasets(db, longest), words)}
    columns = {(row.id, row.found): row for row in _best(db, _columns(db, parts), parts)}
    job_ids = list(dict.fromkeys(row.id for row in _best(db, _jobs(db, longest), words)))[:limit]
    return {
        "datasets": [dataset_json(row) for row in islice(datasets.values(), limit)],
        "columns": [dataset_json(row) | {"column": row.found} for row in islice(columns.values(), limit)],
        "jobs": list(map(Nodes(db).load(jobs=job_ids).job, job_ids)),
    }


def _exact(db: Db, text: str) -> list[Row]:
    """A whole URI, as it is pasted."""
    try:
        return [find.dataset(db, text.strip())] if "://" in text else []
    except (find.NotFoundError, find.AmbiguousNameError):
        return []


def _datasets(db: Db, word: str) -> Any:
    query = starting("dataset", word).add_columns(t.datasets, t.names.c.name.label("found"))
    query = query.where(t.names.c.id == t.terms.c.subject_id, t.datasets.c.id == t.names.c.dataset_id)
    return query.where(~t.datasets.c.hidden, find.permitted_dataset(db))


def _columns(db: Db, words: Sequence[str]) -> Any:
    found = t.columns.c.name.label("found")
    holders = [row.id for row in db.rows(_datasets(db, words[-2]).limit(_MOST_HOLDERS))] if len(words) > 1 else []
    if holders:
        # A column such as `id` is in every table, so the search starts from the table.
        query = select(t.datasets, found).where(among(t.columns.c.dataset_id, holders))
        query = query.where(holds(db, t.columns.c.name, words[-1]))
    else:
        query = starting("column", words[-1]).add_columns(t.datasets, found)
        query = query.where(t.columns.c.name_key == t.terms.c.subject_id)
    return query.where(t.datasets.c.id == t.columns.c.dataset_id, ~t.datasets.c.hidden, find.permitted_dataset(db))


def _jobs(db: Db, word: str) -> Any:
    query = starting("job", word).add_columns(
        t.jobs.c.id, t.jobs.c.namespace, t.jobs.c.name, t.jobs.c.name.label("found")
    )
    return query.where(t.jobs.c.id == t.terms.c.subject_id, ~t.jobs.c.hidden, find.permitted_job(db))


def _best(db: Db, query: Any, words: Sequence[str]) -> list[Row]:
    def rank(row: Row) -> tuple[object, ...]:
        own_part = row.found.casefold().replace("/", ".").rpartition(".")[2]
        return (
            is_xcom(row),
            own_part != words[-1],
            not own_part.startswith(words[-1]),
            len(row.found),
            row.found,
            row.name,
        )

    rows = db.rows(query.limit(_MOST_CANDIDATES))
    fits = (row for row in rows if all(word in f"{row.namespace}/{row.name}.{row.found}".casefold() for word in words))
    return sorted(fits, key=rank)
