"""Datasets, with their names and their current columns."""

from collections.abc import Callable, Collection, Iterable

from sqlalchemy import select

from contrail.model.lineage import DatasetId
from contrail.store.database import ids
from contrail.store.database import tables as t
from contrail.store.database.db import Db, Row, among, storable
from contrail.store.derive import registry, search
from contrail.store.parse import naming
from contrail.store.read import access
from contrail.store.read.rows import COLUMN, DATASET, ColumnRow, DatasetRow

_MOST_CANDIDATES = 200
_BY_ID = access.of_visible_datasets(select(*DATASET).where(among(t.datasets.c.id)))
_COLUMNS = select(*COLUMN).where(among(t.columns.c.dataset_id)).order_by(t.columns.c.position)
_NAMES = t.names.join(t.datasets, t.datasets.c.id == t.names.c.dataset_id)


def by_id(db: Db, dataset_ids: Collection[int]) -> dict[int, DatasetRow]:
    if not dataset_ids:
        return {}
    return {row[0]: DatasetRow(*row) for row in db.lookup(_BY_ID(db), dataset_ids)}


def by_name_id(db: Db, name_id: int) -> DatasetRow | None:
    """A dataset has the id of one of its names, so this also finds it by an id that it had before a merge."""
    row = db.first(select(*DATASET).select_from(_NAMES).where(t.names.c.id == name_id, access.visible_dataset(db)))
    return DatasetRow(*row) if row else None


def any_exist(db: Db) -> bool:
    """Hidden ones count."""
    return db.first(select(t.datasets.c.id).where(access.permitted_dataset(db))) is not None


def is_any_named(db: Db, names: Iterable[DatasetId]) -> bool:
    """Whether the store has one of these very names, hidden or not."""
    db.require_every_dag()
    name_ids = [ids.name_id(*name) for name in names]
    return db.first(select(t.names.c.id).where(among(t.names.c.id, name_ids))) is not None


def ids_of_names(db: Db, names: Iterable[tuple[str, str]]) -> set[int]:
    """Those of the datasets that have these names, given with their namespaces."""
    resolve = naming.of_store(db).resolve
    return set(registry.dataset_ids(db, {resolve(*name).id for name in names}).values())


def name_resolver(db: Db) -> Callable[[DatasetId], DatasetId]:
    """A function from a name, as a producer may send it, to the name that the store would know it by."""
    resolve = naming.of_store(db).resolve
    return lambda name: resolve(*name).dataset


def other_names(db: Db, dataset: DatasetRow, limit: int) -> list[DatasetId]:
    query = select(t.names.c.namespace, t.names.c.name)
    query = query.where(t.names.c.dataset_id == dataset.id, t.names.c.id != dataset.id)
    return [DatasetId(*row) for row in db.rows(query.limit(limit))]


def columns(db: Db, datasets: Iterable[DatasetRow]) -> list[ColumnRow]:
    """Each dataset's are in the order of its schema."""
    return [ColumnRow(*row) for row in db.lookup(_COLUMNS, [dataset.id for dataset in datasets])]


def ids_of_table(db: Db, name: str) -> list[int]:
    """The tables that a name in SQL may mean. SQL may qualify it further than the lineage does, or less far."""
    parts = storable(name).casefold().split(".")
    for start in range(len(parts)):
        ending = ".".join(parts[start:])
        found = {row.dataset_id for row in _tables_ending_in(db, f"/{ending}") if row.name.casefold() == ending}
        # Once a qualifier has been dropped, a longer name would contradict it.
        if start == 0:
            longer = _tables_ending_in(db, f".{ending}")
            found.update(row.dataset_id for row in longer if row.name.casefold().endswith(f".{ending}"))
        if found:
            return sorted(found)
    return []


def _tables_ending_in(db: Db, ending: str) -> list[Row]:
    query = (
        select(t.names.c.dataset_id, t.names.c.name)
        .select_from(_NAMES)
        .where(search.ends_like(t.names.c.ending, ending), access.visible_dataset(db))
        .where(t.names.c.namespace != "file", ~t.names.c.namespace.startswith("xcom:"))
    )
    return list(db.rows(query.limit(_MOST_CANDIDATES)))
