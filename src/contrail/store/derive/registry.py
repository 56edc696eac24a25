"""Look up, add and remove the rows of names, datasets and namespaces, with the indexes that find them."""

from collections.abc import Collection, Mapping

from sqlalchemy import select

from contrail.model.lineage import DatasetId
from contrail.model.names import uri
from contrail.model.times import now
from contrail.store.database import ids, labels
from contrail.store.database import tables as t
from contrail.store.database.db import Db, among
from contrail.store.derive import listing, search

_DATASET_IDS = select(t.names.c.id, t.names.c.dataset_id).where(among(t.names.c.id))
_NAME_IDS = select(t.names.c.id).where(among(t.names.c.dataset_id))
_HIDDEN = select(t.hidden.c.subject_id).where(among(t.hidden.c.subject_id))


def dataset_ids(db: Db, name_ids: Collection[int]) -> dict[int, int]:
    """The dataset that each name belongs to."""
    return dict(map(tuple, db.lookup(_DATASET_IDS, name_ids)))


def names_of(db: Db, dataset_ids: Collection[int]) -> set[int]:
    """The ids of all the names of these datasets."""
    return {row[0] for row in db.lookup(_NAME_IDS, dataset_ids)}


def hidden_among(db: Db, subject_ids: Collection[int]) -> set[int]:
    return {row[0] for row in db.lookup(_HIDDEN, subject_ids)}


def add_namespaces(db: Db, namespaces: Collection[str]) -> None:
    db.insert(t.namespaces, [(ids.namespace_id(name), name, now(), None) for name in namespaces])


def add_names(db: Db, names: Mapping[int, DatasetId]) -> None:
    """Add names that are not stored yet, each as a dataset of its own."""
    if not names:
        return
    rows = [(key, key, False, None, False, *name, search.ending(uri(*name))) for key, name in names.items()]
    db.insert(t.names, rows)
    add_datasets(db, names, hidden_among(db, names))
    listing.refresh(db, names)
    search.index(db, "dataset", {key: name.name for key, name in names.items()})
    add_namespaces(db, {name.namespace for name in names.values()})


def ensure_names(db: Db, names: Collection[DatasetId]) -> dict[int, DatasetId]:
    """Add those of the names that are new, and return them."""
    new = {ids.name_id(*name): name for name in names}
    for key in db.values(select(t.names.c.id).where(among(t.names.c.id, new))):
        del new[key]
    add_names(db, new)
    return new


def remove_datasets(db: Db, dataset_ids: Collection[int]) -> None:
    if dataset_ids:
        for column in (t.datasets.c.id, t.columns.c.dataset_id, t.readership.c.dataset_id):
            db.delete(column, dataset_ids)
        labels.clear_derived(db, dataset_ids)
        listing.refresh(db, dataset_ids)


def add_datasets(db: Db, names: Mapping[int, DatasetId], hidden: Collection[int]) -> None:
    undescribed = (None,) * 6
    rows = [(key, ids.namespace_id(name.namespace), key in hidden, *name, *undescribed) for key, name in names.items()]
    db.insert(t.datasets, rows)
