"""From a dataset's name as sent to the name that the store knows it by."""

import functools
from typing import NamedTuple

from sqlalchemy import select

from contrail.model import names
from contrail.model.events import InvalidEventError, check_name
from contrail.model.lineage import DatasetId
from contrail.model.paths import fold_path
from contrail.store.database import ids
from contrail.store.database import tables as t
from contrail.store.database.db import Db

_SEPARATIONS = select(t.separations.c.namespace, t.separations.c.name)


class Name(NamedTuple):
    id: int
    dataset: DatasetId
    partition: str | None
    is_root: bool


class Naming:
    """The canonical names, except for those that a user has split off."""

    def __init__(self, apart: frozenset[DatasetId]) -> None:
        self.apart = apart
        self.resolve = functools.lru_cache(maxsize=1 << 17)(self._resolve)

    def refer(self, namespace: str | None, name: str | None) -> Name | None:
        """Like `resolve`, where a name that no dataset may have spoils nothing else."""
        try:
            return self.resolve(namespace or "", name or "")
        except InvalidEventError:
            return None

    def _resolve(self, namespace: str, name: str) -> Name:
        check_name(namespace, "a dataset's namespace")
        check_name(name, "a dataset's name")
        dataset, partition, is_root = self._split_off(namespace, name) or names.canonical(namespace, name)
        return Name(ids.name_id(*dataset), dataset, partition, is_root)

    def _split_off(self, namespace: str, name: str) -> names.Canonical | None:
        if not self.apart:
            return None
        if (namespace, name) in self.apart:
            return names.Canonical(DatasetId(namespace, name))
        namespace, path = names.respell(namespace, name)
        folder = path
        while folder and names.holds_files(namespace):
            if (namespace, folder) in self.apart:
                below = fold_path(path[len(folder) :])
                return names.Canonical(DatasetId(namespace, folder + below.name.rstrip("/")), below.partition)
            folder = folder.rpartition("/")[0]
        return None


@functools.lru_cache(maxsize=4)
def _naming(apart: frozenset[DatasetId]) -> Naming:
    return Naming(apart)


def standard() -> Naming:
    return _naming(frozenset())


def of_store(db: Db) -> Naming:
    return _naming(frozenset(DatasetId(*row) for row in db.rows(_SEPARATIONS)))
