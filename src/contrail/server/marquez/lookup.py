"""Find what a path or a node id names, or raise `NotFoundError`."""

import contextlib
import itertools
import re
from collections.abc import Iterator
from typing import Any

from sqlalchemy import bindparam, func, select

from contrail.store.database import ids
from contrail.store.database import tables as t
from contrail.store.database.db import Db, Row, storable
from contrail.store.parse import entries, naming
from contrail.store.read import find
from contrail.store.read.find import NotFoundError

_MOST_SPLITS = 16
_IN_AN_ADDRESS = re.compile(r"//|\d+(?:[:/]|$)")
_JOB_ID = select(t.jobs.c.id).where(t.jobs.c.id == bindparam("key"), ~t.jobs.c.hidden)
_DATASET_ID = (
    select(t.datasets.c.id)
    .join_from(t.names, t.datasets, t.datasets.c.id == t.names.c.dataset_id)
    .where(t.names.c.id == bindparam("key"), ~t.datasets.c.hidden)
)


def missing(kind: str, name: str) -> NotFoundError:
    return NotFoundError(f"{kind} {name[:200]!r} not found.")


def count(db: Db, query: Any) -> int:
    return int(db.values(select(func.count()).select_from(query.order_by(None).subquery()))[0])


def namespace_ids(db: Db, name: str) -> list[int]:
    """The namespace as it is spelled, which jobs keep, and then in the standard spelling that datasets get."""
    standard = naming.of_store(db).refer(name, "any")
    respelled = standard.dataset.namespace if standard else name
    return [ids.namespace_id(name), ids.namespace_id(respelled)]


def namespace(db: Db, name: str) -> Row:
    for key in namespace_ids(db, name):
        row = db.first(select(t.namespaces).where(t.namespaces.c.id == key))
        if row:
            return row
    raise missing("Namespace", name)


def dataset(db: Db, namespace: str, name: str) -> Row:
    row = find.dataset_named(db, namespace, name)
    if row:
        return row
    raise missing("Dataset", name)


def job(db: Db, namespace: str, name: str) -> Row:
    """By its name as it was sent, or by Marquez's, which puts the names of its ancestors in front."""
    row = find.job_named(db, namespace, name)
    if row:
        return row
    for front, own in _splits(name, "."):
        row = find.job_named(db, namespace, own)
        if not row or not row.parent_id:
            continue
        parent = db.first(select(t.jobs.c.name).where(t.jobs.c.id == row.parent_id))
        if parent and f".{front}".endswith(f".{parent.name}"):
            return row
    raise missing("Job", name)


def run(db: Db, run_id: str) -> Row:
    query = select(t.runs).join_from(t.runs, t.jobs, t.jobs.c.id == t.runs.c.job_id).where(~t.jobs.c.hidden)
    query = query.where(t.runs.c.run_id == entries.canonical_run_id(storable(run_id)))
    row = db.first(query.order_by(t.runs.c.last_at.desc(), t.runs.c.job_id))
    if row:
        return row
    raise missing("Run", run_id)


def node(db: Db, node_id: str) -> tuple[str, int]:
    """`"dataset"` or `"job"`, and its id."""
    kind, _, rest = storable(node_id).partition(":")
    finder = {"dataset": _dataset_id, "job": _job_id}.get(kind)
    if finder:
        # Both parts may hold colons. The likeliest one to part them comes before neither `//` nor a port.
        for parts in sorted(_splits(rest, ":"), key=lambda parts: bool(_IN_AN_ADDRESS.match(parts[1]))):
            for key in finder(db, *parts):
                return kind, key
    raise missing("Node", node_id)


def field_node(db: Db, node_id: str) -> tuple[int, str]:
    """The dataset's id and the field in `datasetField:NAMESPACE:NAME:FIELD`."""
    # The field begins at one of the last colons, so the text is split from its end.
    backwards = storable(node_id).removeprefix("datasetField:")[::-1]
    for field, rest in _splits(backwards, ":"):
        with contextlib.suppress(NotFoundError):
            return node(db, f"dataset:{rest[::-1]}")[1], field[::-1]
    raise missing("Node", node_id)


# A graph needs only the id, and `find` would take a fifth of the request's time to build its queries.
def _dataset_id(db: Db, namespace: str, name: str) -> list[int]:
    known = naming.of_store(db).refer(namespace, name)
    return db.values(_DATASET_ID, key=known.id) if known else []


def _job_id(db: Db, namespace: str, name: str) -> list[int]:
    try:
        return db.values(_JOB_ID, key=ids.job_id(namespace, name)) or [job(db, namespace, name).id]
    except NotFoundError:
        return []


def _splits(text: str, separator: str) -> Iterator[tuple[str, str]]:
    for found in itertools.islice(re.finditer(re.escape(separator), text), _MOST_SPLITS):
        yield text[: found.start()], text[found.end() :]
