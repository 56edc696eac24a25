"""The datasets that names in SQL may mean."""

from collections import defaultdict

from sqlalchemy import select

from contrail.answers.nodes import Nodes
from contrail.answers.questions.pii import pii
from contrail.model.facets import Json
from contrail.store.database import tables as t
from contrail.store.database.db import Db, Row, among, storable
from contrail.store.derive import search
from contrail.store.read import find
from contrail.store.read.graph import WRITE, Graph

_MOST_CANDIDATES = 200


def tables(db: Db, *, names: list[str]) -> Json:
    """For each table name, such as `mart.sales`, the datasets that it fits, with their columns and personal data."""
    fitting = {name: _fitting(db, storable(name)) for name in names}
    keys = {key for found in fitting.values() for key in found}
    writes = Graph(db).of_datasets(WRITE, keys)
    nodes = Nodes(db).load(datasets=keys, jobs=(edge.job_id for edge in writes))
    columns, writers, personal = defaultdict(list), defaultdict(list), defaultdict(list)
    for row in db.rows(select(t.columns).where(among(t.columns.c.dataset_id, keys)).order_by(t.columns.c.position)):
        columns[row.dataset_id].append(row.name)
    for dataset_id, job_id in sorted({(edge.dataset_id, edge.job_id) for edge in writes}):
        writers[dataset_id].append(nodes.jobs[job_id].name)
    for finding in pii(db)["findings"] if keys else ():
        if not finding["masked"]:
            personal[finding["id"]].append({"column": finding["column"], "certainty": finding["certainty"]})

    def described(key: int) -> Json:
        dataset = nodes.dataset(key)
        return dataset | {"columns": columns[key], "writers": writers[key], "pii": personal[dataset["id"]]}

    return {
        "tables": {name: [described(key) for key in found] for name, found in fitting.items()},
        "is_empty": db.first(select(t.datasets.c.id).where(find.permitted_dataset(db))) is None,
    }


def _fitting(db: Db, name: str) -> list[int]:
    """Whole parts must agree. SQL may qualify a name further than its database's lineage does, or less far."""
    if "/" in name:
        try:
            return [find.dataset(db, name).id]
        except (find.NotFoundError, find.AmbiguousNameError):
            return []
    parts = name.casefold().split(".")
    for start in range(len(parts)):
        ending = ".".join(parts[start:])
        whole = [row.dataset_id for row in _ending_in(db, f"/{ending}") if row.name.casefold() == ending]
        longer = [] if start else _ending_in(db, f".{ending}")
        if found := whole + [row.dataset_id for row in longer if row.name.casefold().endswith(f".{ending}")]:
            return sorted(set(found))
    return []


def _ending_in(db: Db, ending: str) -> list[Row]:
    query = (
        select(t.names.c.dataset_id, t.names.c.name)
        .join_from(t.names, t.datasets, t.datasets.c.id == t.names.c.dataset_id)
        .where(search.ends_like(t.names.c.ending, ending), ~t.datasets.c.hidden, find.permitted_dataset(db))
        .where(t.names.c.namespace != "file", ~t.names.c.namespace.startswith("xcom:"))
    )
    return list(db.rows(query.limit(_MOST_CANDIDATES)))
