"""Datasets, columns and jobs with a word that begins like a text. Each is found by an index, never by a scan."""

from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

from sqlalchemy import func, select

from contrail.store.database import tables as t
from contrail.store.database import terms
from contrail.store.database.db import Db, Row, among
from contrail.store.database.terms import SearchedLabel
from contrail.store.derive.search import holds, starting
from contrail.store.read import access, labels
from contrail.store.read.rows import DATASET, DatasetRow

MOST_CANDIDATES = 1000
_MOST_TABLES = 100
_MOST_TRIED_WORDS = 3

_label = t.labels.c
_LABEL_TEXT = _label.value + func.coalesce("=" + _label.detail, "")


class Hit(NamedTuple):
    """`text` is the name, the label or the description in which the words were found."""

    id: int
    text: str
    column: str | None = None


class Search:
    """Each method returns the best first."""

    def __init__(self, db: Db, words: Sequence[str]) -> None:
        """`words` are in lower case, and all must occur."""
        self._db = db
        self._words = words
        self._longest_words = sorted(dict.fromkeys(words), key=len, reverse=True)[:_MOST_TRIED_WORDS]
        self.truncated = False
        """Whether more fit than were looked at."""

    def datasets(self) -> list[Hit]:
        rows = self._by_any_word(lambda word: _datasets_query(self._db, word))
        return [Hit(row.id, row.found) for row in _ranked(rows, self._words)]

    def jobs(self) -> list[Hit]:
        rows = self._by_any_word(lambda word: _jobs_query(self._db, word))
        return [Hit(row.id, row.found) for row in _ranked(rows, self._words)]

    def columns(self) -> list[Hit]:
        """In `orders.amount` and in `orders amount`, the last part is the column."""
        parts = [part for word in self._words for part in word.split(".") if part] or self._words
        rows = self._fitting(self._columns_query(parts), parts)
        return [Hit(row.id, row.found, row.found) for row in _ranked(rows, parts)]

    def labelled_datasets(self, kind: SearchedLabel) -> list[Hit]:
        """Also their columns."""
        query = _labels_query(kind, self._label_word(), t.datasets)
        query = query.where(t.names.c.id == _label.subject_id, t.datasets.c.id == t.names.c.dataset_id)
        return self._by_text(query.where(access.visible_dataset(self._db)))

    def labelled_jobs(self, kind: SearchedLabel) -> list[Hit]:
        query = _labels_query(kind, self._label_word(), t.jobs)
        return self._by_text(query.where(t.jobs.c.id == _label.subject_id, access.visible_job(self._db)))

    def owners(self) -> list[str]:
        found = labels.in_use(self._db, "owner", starting("owner", self._label_word()))
        return [label.value for label in found if all(word in label.value.casefold() for word in self._words)]

    def described_columns(self) -> list[Hit]:
        """By the descriptions in their schemas."""
        column = t.columns.c
        query = starting("column_description", self._label_word()).add_columns(*_named(t.datasets))
        query = query.add_columns(column.description.label("found"), column.name.label("column_name"))
        query = query.where(t.datasets.c.id == t.terms.c.subject_id, column.dataset_id == t.datasets.c.id)
        return self._by_text(query.where(column.description.is_not(None), access.visible_dataset(self._db)))

    def _label_word(self) -> str:
        return max(terms.words_of(self._longest_words[0]), key=len)

    def _by_text(self, query: Any) -> list[Hit]:
        """All the words must be in the text itself, since a description tells nothing of which name is meant."""
        rows = self._fitting(query, self._words, with_name=False)
        rows.sort(key=lambda row: (len(row.found), row.name, row.namespace, row.column_name or "", row.found))
        return [Hit(row.id, row.found, row.column_name) for row in rows]

    def _by_any_word(self, query_for: Callable[[str], Any]) -> list[Row]:
        """The longest word narrows down the most, but it may be one of the namespace, which has no index."""
        for word in self._longest_words:
            if rows := self._fitting(query_for(word), self._words):
                return rows
        return []

    def _fitting(self, query: Any, words: Sequence[str], *, with_name: bool = True) -> list[Row]:
        """The rows that have all the words. The query's column `found` is the text that the index led to."""
        rows = self._db.rows(query.limit(MOST_CANDIDATES + 1))
        fitting = [row for row in rows if _has_all(row, words, with_name)]
        if len(rows) > MOST_CANDIDATES and len(fitting) < len(rows):
            # Those that fit may lie beyond the limit, so the database must leave out the others.
            selected = query.selected_columns
            text = selected.namespace + "/" + selected.name + "." + selected.found if with_name else selected.found
            longest = sorted(words, key=len, reverse=True)[: 2 * _MOST_TRIED_WORDS]
            rows = self._db.rows(query.where(*(holds(self._db, text, word) for word in longest)).limit(len(rows)))
            fitting += [row for row in rows if _has_all(row, words, with_name)]
        self.truncated |= len(rows) > MOST_CANDIDATES
        return fitting

    def _columns_query(self, parts: Sequence[str]) -> Any:
        column = t.columns.c
        selected = (column.name.label("found"), *_named(t.datasets))
        tables: Sequence[Row] = []
        if len(parts) > 1:
            tables = self._db.rows(_datasets_query(self._db, parts[-2]).limit(_MOST_TABLES + 1))
        if 0 < len(tables) <= _MOST_TABLES:
            # A column such as `id` is in every table, so the search starts from the tables where those are few.
            query = select(*selected).where(among(column.dataset_id, [row.id for row in tables]))
            query = query.where(holds(self._db, column.name, parts[-1]))
        else:
            query = starting("column", parts[-1]).add_columns(*selected).where(column.name_key == t.terms.c.subject_id)
        return query.where(t.datasets.c.id == column.dataset_id, access.visible_dataset(self._db))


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


def _named(table: Any) -> tuple[Any, ...]:
    return table.c.id, table.c.namespace, table.c.name


def _datasets_query(db: Db, word: str) -> Any:
    query = starting("dataset", word).add_columns(t.names.c.name.label("found"), *_named(t.datasets))
    query = query.where(t.names.c.id == t.terms.c.subject_id, t.datasets.c.id == t.names.c.dataset_id)
    return query.where(access.visible_dataset(db))


def _jobs_query(db: Db, word: str) -> Any:
    query = starting("job", word).add_columns(t.jobs.c.name.label("found"), *_named(t.jobs))
    return query.where(t.jobs.c.id == t.terms.c.subject_id, access.visible_job(db))


def _labels_query(kind: SearchedLabel, word: str, table: Any) -> Any:
    query = starting(kind, word).add_columns(_LABEL_TEXT.label("found"), _label.column_name, *_named(table))
    return query.where(_label.value_key == t.terms.c.subject_id, _label.kind == kind)


def _dataset(row: Row) -> DatasetRow:
    return DatasetRow(*row[-len(DATASET) :])


def _has_all(row: Row, words: Sequence[str], with_name: bool) -> bool:
    text = f"{row.namespace}/{row.name}.{row.found}" if with_name else row.found
    folded = text.casefold()
    return all(word in folded for word in words)


def _ranked(rows: list[Row], words: Sequence[str]) -> list[Row]:
    def rank(row: Row) -> tuple[object, ...]:
        last_part = _last_part(row.found)
        return (
            row.namespace.startswith("xcom://"),
            last_part != words[-1],
            not last_part.startswith(words[-1]),
            len(row.found),
            row.found,
            # In `orders.amount`, a table that is called just that comes before `processed/orders`.
            len(words) > 1 and row.name.casefold() != words[-2],
            row.name,
            row.namespace,
        )

    return sorted(rows, key=rank)


def _last_part(name: str) -> str:
    return name.casefold().replace("/", ".").rpartition(".")[2]
