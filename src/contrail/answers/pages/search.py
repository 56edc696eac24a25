"""Search as you type."""

from typing import Annotated, TypedDict

from msgspec import Meta

from contrail.answers.nodes import Nodes
from contrail.answers.replies import Dataset, DatasetColumn, Job, dataset_json
from contrail.store.database.db import Db, storable
from contrail.store.read import find
from contrail.store.read import search as index
from contrail.store.read.rows import DatasetRow


class SearchReply(TypedDict):
    datasets: list[Dataset]
    columns: list[DatasetColumn]
    jobs: list[Job]


def search(
    db: Db, *, text: Annotated[str, Meta(max_length=4096)], limit: Annotated[int, Meta(ge=1, le=100)] = 8
) -> SearchReply:
    """Datasets, columns and jobs in whose names a word begins like the text. Further words narrow them down."""
    words = storable(text).casefold().split()
    if not words:
        return {"datasets": [], "columns": [], "jobs": []}
    # In `orders.amount` and in `orders amount`, the last part is the column.
    parts = [part for word in words for part in word.split(".") if part] or words
    datasets = _by_uri(db, text) or index.datasets(db, words)[:limit]
    columns = index.columns(db, parts)[:limit]
    job_ids = index.job_ids(db, words)[:limit]
    nodes = Nodes(db).load(jobs=job_ids)
    return {
        "datasets": [dataset_json(row) for row in datasets],
        "columns": [{**dataset_json(row), "column": column} for row, column in columns],
        "jobs": [nodes.job(key) for key in job_ids],
    }


def _by_uri(db: Db, text: str) -> list[DatasetRow]:
    """A whole URI, as it is pasted."""
    if "://" not in text:
        return []
    try:
        return [find.dataset(db, text.strip())]
    except (find.NotFoundError, find.AmbiguousNameError):
        return []
