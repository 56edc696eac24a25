"""Find the dataset or the column that a user means, or else say what they may have meant."""

import contextlib
import difflib
import re
from collections.abc import Iterator

from contrail.answers.column_index import EVERY_COLUMN
from contrail.answers.job_steps import JobSteps
from contrail.answers.wording import listed
from contrail.model.facets import ONLY_ROWS, OTHER_COLUMNS, WITHHELD
from contrail.store.database.db import Db, storable
from contrail.store.read import datasets, find, labels, schemas, search
from contrail.store.read.find import AmbiguousNameError, NotFoundError
from contrail.store.read.graph import READ, WRITE, Graph
from contrail.store.read.rows import DatasetRow, JobRow

_MOST_LISTED = 12
_MOST_EDGES = 100
_MOST_CANDIDATES = 100
_TRUSTED_LETTERS = 3
"""A mistyped name is looked for among those with a word that begins with this many of its letters."""


def dataset_named(db: Db, text: str) -> DatasetRow:
    try:
        return find.dataset(db, text)
    except NotFoundError as error:
        advice = _advice_for_job(db, text) or _advice(db, text)
        raise NotFoundError(f"{error}{advice}") from None


def dataset_or_job_named(db: Db, text: str, *, is_job: bool) -> DatasetRow | JobRow:
    try:
        return find.dataset_or_job(db, text, is_job=is_job)
    except NotFoundError as error:
        advice = "" if is_job else _advice(db, text)
        raise NotFoundError(f"{error}{advice}") from None


def column_named(steps: JobSteps, dataset: DatasetRow, text: str) -> str:
    """Its name as the dataset spells it. Any name may be right where no schema was sent, or some was withheld."""
    text = storable(text)
    known = known_columns(steps, dataset)
    wanted = text.casefold()
    if wanted in known:
        return known[wanted]
    is_field_of_known = wanted.partition(".")[0] in known
    if text.strip() and (is_field_of_known or WITHHELD in known or not _schema_ids(steps.db, dataset)):
        return text
    close = difflib.get_close_matches(wanted[:200], known) or sorted(known)
    advice = f". It has {listed([repr(known[name]) for name in close], _MOST_LISTED)}" if close else ""
    raise NotFoundError(f"{dataset.name!r} has no column {text[:200]!r}{advice}")


def known_columns(steps: JobSteps, dataset: DatasetRow) -> dict[str, str]:
    """Every column that a schema, lineage or a label names, by its name in lower case."""
    spellings = _column_spellings(steps, dataset, _schema_ids(steps.db, dataset))
    return {name.casefold(): name for name in spellings if name and name != EVERY_COLUMN}


def _schema_ids(db: Db, dataset: DatasetRow) -> list[int]:
    """The current one comes last."""
    schema_ids = [use.schema_id for use in reversed(schemas.reported(db, dataset))]
    if dataset.schema_id:
        schema_ids.append(dataset.schema_id)
    return schema_ids


def _column_spellings(steps: JobSteps, dataset: DatasetRow, schema_ids: list[int]) -> Iterator[str | None]:
    """Every mention of one of its columns. The spelling that counts most comes last."""
    for label in labels.of_datasets(steps.db, [dataset.id]):
        yield label.column
    for step in steps.leaving([dataset.id])[dataset.id]:
        yield from (edge.source_column for edge in step.edges)
        yield from (column for column in step.used or () if column not in (OTHER_COLUMNS, ONLY_ROWS))
    for step in steps.reaching([dataset.id])[dataset.id]:
        yield from step.unknown
        yield from (edge.target_column for edge in step.edges)
    columns = schemas.by_id(steps.db, schema_ids)
    for key in schema_ids:
        yield from (column.name for column in columns.get(key, ()))


def _advice_for_job(db: Db, text: str) -> str:
    try:
        job = find.job(db, text)
    except (NotFoundError, AmbiguousNameError):
        return ""
    for verb, role in (("writes", WRITE), ("reads", READ)):
        edges = Graph(db).of_jobs(role, [job.id], _MOST_EDGES)
        if edges:
            names = sorted(repr(row.name) for row in datasets.by_id(db, {edge.dataset_id for edge in edges}).values())
            return f". Ask about one that {job.name!r} {verb}: {listed(names)}"
    return ""


def _advice(db: Db, text: str) -> str:
    table, _, column = text.rpartition(".")
    with contextlib.suppress(NotFoundError, AmbiguousNameError):
        if table and find.dataset(db, table):
            return f". If {column[:200]!r} is a column, name only its dataset: {table[:200]!r}"
    wanted = _last_part(text)[:200]
    words = storable(wanted[:_TRUSTED_LETTERS]).split()
    if not words:
        return ""
    hits = search.Search(db, words).datasets()[:_MOST_CANDIDATES]
    candidates = [row.name for row in datasets.by_id(db, [hit.id for hit in hits]).values()]
    close = difflib.get_close_matches(wanted, set(map(_last_part, candidates)), n=1, cutoff=0.75)
    names = sorted({repr(name) for name in candidates if _last_part(name) in close})
    return f". Did you mean {' or '.join(names[:3])}?" if names else ""


def _last_part(name: str) -> str:
    return re.split(r"[./]", name.rstrip("/"))[-1].casefold()
