"""Datasets, columns and jobs in whose names a word begins like a text. Each is found by an index, never by a scan."""

from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

from sqlalchemy import select

from contrail.store.database import tables as t
from contrail.store.database.db import Db, Row, among
from contrail.store.derive.search import holds, starting
from contrail.store.read import access
from contrail.store.read.rows import DATASET, DatasetRow

_MOST_CANDIDATES = 400
_MOST_TABLES = 100


class NamedColumn(NamedTuple):
    dataset: DatasetRow
    name: str


def datasets(db: Db, words: Sequence[str]) -> list[DatasetRow]:
    """The best first. `words` are in lower case, and all must occur."""
    rows = _best(db, _datasets_query(db, max(words, key=len)), words)
    return list({row.id: _dataset(row) for row in rows}.values())


def columns(db: Db, words: Sequence[str]) -> list[NamedColumn]:
    """The last word is the column's, and those before it narrow down the dataset."""
    rows = _best(db, _columns_query(db, words), words)
    return list(dict.fromkeys(NamedColumn(_dataset(row), row.found) for row in rows))


def job_ids(db: Db, words: Sequence[str]) -> list[int]:
    job = t.jobs.c
    query = starting("job", max(words, key=len)).add_columns(job.id, job.namespace, job.name, job.name.label("found"))
    query = query.where(job.id == t.terms.c.subject_id, access.visible_job(db))
    return list(dict.fromkeys(row.id for row in _best(db, query, words)))


def classified_columns(
    db: Db, beginnings: Collection[str], classify: Callable[[str], str | None]
) -> list[tuple[DatasetRow, str, str]]:
    """Every column with a word that begins like one of these, with its class. Those without a class are left out."""
    column = t.columns.c
    # A name is judged once, and not once for each table that has it.
    spelling = select(column.name).where(column.name_key == t.terms.c.subject_id).limit(1).scalar_subquery()
    classes = {}
    for word in beginnings:
        for name_key, name in db.rows(starting("column", word).add_columns(spelling)):
            if name and (found := classify(name)):
                classes[name_key] = found
    query = (
        select(column.name_key, column.name.label("found"), *DATASET)
        .join_from(t.columns, t.datasets, t.datasets.c.id == column.dataset_id)
        .where(among(column.name_key, classes), access.visible_dataset(db))
    )
    return [(_dataset(row), row.found, classes[row.name_key]) for row in db.rows(query)]


def _datasets_query(db: Db, word: str) -> Any:
    query = starting("dataset", word).add_columns(t.names.c.name.label("found"), *DATASET)
    query = query.where(t.names.c.id == t.terms.c.subject_id, t.datasets.c.id == t.names.c.dataset_id)
    return query.where(access.visible_dataset(db))


def _columns_query(db: Db, words: Sequence[str]) -> Any:
    selected = (t.columns.c.name.label("found"), *DATASET)
    table_ids = []
    if len(words) > 1:
        table_ids = [row.id for row in db.rows(_datasets_query(db, words[-2]).limit(_MOST_TABLES))]
    if table_ids:
        # A column such as `id` is in every table, so the search starts from the table.
        query = select(*selected).where(among(t.columns.c.dataset_id, table_ids))
        query = query.where(holds(db, t.columns.c.name, words[-1]))
    else:
        query = starting("column", words[-1]).add_columns(*selected)
        query = query.where(t.columns.c.name_key == t.terms.c.subject_id)
    return query.where(t.datasets.c.id == t.columns.c.dataset_id, access.visible_dataset(db))


def _dataset(row: Row) -> DatasetRow:
    return DatasetRow(*row[-len(DATASET) :])


def _best(db: Db, query: Any, words: Sequence[str]) -> list[Row]:
    """The query's column `found` is the name that the index led to."""

    def has_all_words(row: Row) -> bool:
        whole_name = f"{row.namespace}/{row.name}.{row.found}".casefold()
        return all(word in whole_name for word in words)

    def rank(row: Row) -> tuple[object, ...]:
        last_part = row.found.casefold().replace("/", ".").rpartition(".")[2]
        return (
            row.namespace.startswith("xcom://"),
            last_part != words[-1],
            not last_part.startswith(words[-1]),
            len(row.found),
            row.found,
            row.name,
        )

    return sorted(filter(has_all_words, db.rows(query.limit(_MOST_CANDIDATES))), key=rank)
