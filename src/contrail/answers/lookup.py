"""Find the dataset or the column that a user means, or else say what they may have meant."""

import contextlib
import difflib
import re

from contrail.answers.job_steps import EVERY_COLUMN, Hops
from contrail.answers.nodes import Nodes
from contrail.answers.pages.search import search
from contrail.answers.wording import listed
from contrail.model.facets import WITHHELD
from contrail.store.database import documents
from contrail.store.database.db import Db, Row, storable
from contrail.store.read import find, history
from contrail.store.read.find import AmbiguousNameError, NotFoundError
from contrail.store.read.graph import READ, WRITE, Graph
from contrail.store.stated import labels

_MOST_LISTED = 12
_MOST_EDGES = 100
_TRUSTED_LETTERS = 3
"""A mistyped name is looked for among those with a word that begins with this many of its letters."""


def dataset_named(db: Db, text: str) -> Row:
    try:
        return find.dataset(db, text)
    except NotFoundError as error:
        raise NotFoundError(f"{error}{_as_job(db, text) or _advice(db, text)}") from None


def dataset_or_job_named(db: Db, text: str, *, is_job: bool) -> tuple[str, Row]:
    try:
        return find.dataset_or_job(db, text, is_job=is_job)
    except NotFoundError as error:
        raise NotFoundError(f"{error}{'' if is_job else _advice(db, text)}") from None


def column_named(hops: Hops, dataset: Row, text: str) -> str:
    """Its name as the dataset spells it. Any name may be right where no schema was sent, or some was withheld."""
    db, text = hops.db, storable(text)
    schema_ids = [use.schema_id for use in reversed(history.schemas(db, dataset.id))]
    schema_ids += [dataset.schema_id] if dataset.schema_id else []
    schemas = documents.schemas(db, schema_ids)
    leaving, reaching = hops.leaving([dataset.id])[dataset.id], hops.reaching([dataset.id])[dataset.id]
    names = [
        *(label.column for label in labels.of_datasets(db, [dataset.id])),
        *(name for hop in leaving for name in (*(edge.source_column for edge in hop.edges), *(hop.used or ()))),
        *(edge.target_column for hop in reaching for edge in hop.edges),
        *(column.name for key in schema_ids for column in schemas.get(key, ())),
    ]
    known = {name.casefold(): name for name in names if name and name != EVERY_COLUMN}
    wanted = text.casefold()
    if wanted in known:
        return known[wanted]
    if text.strip() and (not schema_ids or wanted.partition(".")[0] in known or WITHHELD in known):
        return text
    close = difflib.get_close_matches(wanted[:200], known) or sorted(known)
    advice = f". It has {listed([repr(known[name]) for name in close], _MOST_LISTED)}" if close else ""
    raise NotFoundError(f"{dataset.name!r} has no column {text[:200]!r}{advice}")


def _as_job(db: Db, text: str) -> str:
    with contextlib.suppress(NotFoundError, AmbiguousNameError):
        job = find.job(db, text)
        for verb, role in (("writes", WRITE), ("reads", READ)):
            if edges := Graph(db).of_jobs(role, [job.id], _MOST_EDGES):
                rows = Nodes(db).load(edge.dataset_id for edge in edges).datasets.values()
                return f". Ask about one that {job.name!r} {verb}: {listed(sorted(repr(row.name) for row in rows))}"
    return ""


def _advice(db: Db, text: str) -> str:
    table, _, column = text.rpartition(".")
    with contextlib.suppress(NotFoundError, AmbiguousNameError):
        if table and find.dataset(db, table):
            return f". If {column[:200]!r} is a column, name only its dataset: {table[:200]!r}"
    wanted = _last_part(text)[:200]
    candidates = search(db, text=wanted[:_TRUSTED_LETTERS], limit=100)["datasets"]
    close = difflib.get_close_matches(wanted, {_last_part(each["name"]) for each in candidates}, n=1, cutoff=0.75)
    names = sorted({repr(each["name"]) for each in candidates if _last_part(each["name"]) in close})
    return f". Did you mean {' or '.join(names[:3])}?" if names else ""


def _last_part(name: str) -> str:
    return re.split(r"[./]", name.rstrip("/"))[-1].casefold()
