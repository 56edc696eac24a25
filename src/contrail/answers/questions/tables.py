"""The datasets that names in SQL may mean."""

from collections import defaultdict
from typing import TypedDict

from contrail.answers.nodes import Nodes
from contrail.answers.questions.pii import PiiCertainty, pii
from contrail.answers.replies import Dataset
from contrail.store.database.db import Db
from contrail.store.read import datasets, definitions, find
from contrail.store.read.graph import WRITE, Graph


class PersonalColumn(TypedDict):
    column: str | None
    certainty: PiiCertainty


class Table(Dataset):
    columns: list[str]
    writers: list[str]
    pii: list[PersonalColumn]


class TablesReply(TypedDict):
    tables: dict[str, list[Table]]
    is_empty: bool


def tables(db: Db, *, names: list[str]) -> TablesReply:
    """For each table name, such as `mart.sales`, the datasets that it fits, with their columns and personal data."""
    fitting = {name: _fitting(db, name) for name in names}
    keys = {key for found in fitting.values() for key in found}
    writes = Graph(db).of_datasets(WRITE, keys)
    nodes = Nodes(db).load(datasets=keys, jobs=(edge.job_id for edge in writes))

    columns = defaultdict(list)
    for column in datasets.columns(db, nodes.datasets.values()):
        columns[column.dataset_id].append(column.name)
    writers = defaultdict(list)
    for dataset_id, job_id in sorted({(edge.dataset_id, edge.job_id) for edge in writes}):
        if not definitions.is_definition(nodes.jobs[job_id]):
            writers[dataset_id].append(nodes.jobs[job_id].name)
    personal = _personal_columns(db) if keys else {}

    def described(key: int) -> Table:
        dataset = nodes.dataset(key)
        return {**dataset, "columns": columns[key], "writers": writers[key], "pii": personal.get(dataset["id"], [])}

    return {
        "tables": {name: [described(key) for key in found] for name, found in fitting.items()},
        "is_empty": not datasets.any_exist(db),
    }


def _fitting(db: Db, name: str) -> list[int]:
    if "/" not in name:
        return datasets.ids_of_table(db, name)
    try:
        return [find.dataset(db, name).id]
    except (find.NotFoundError, find.AmbiguousNameError):
        return []


def _personal_columns(db: Db) -> dict[str, list[PersonalColumn]]:
    """By the public id of their dataset."""
    personal: dict[str, list[PersonalColumn]] = defaultdict(list)
    for finding in pii(db)["findings"]:
        if not finding["masked"]:
            personal[finding["id"]].append({"column": finding["column"], "certainty": finding["certainty"]})
    return personal
