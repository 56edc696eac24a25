"""Join two names into one dataset by hand, or split one off."""

import re

from sqlalchemy import select

from contrail.model import names
from contrail.model.events import check_name
from contrail.model.facets import Json
from contrail.model.lineage import DatasetId
from contrail.store import rebuild
from contrail.store.database import ids
from contrail.store.database import tables as t
from contrail.store.database.db import Db, Row, among
from contrail.store.parse import naming
from contrail.store.read import find
from contrail.store.stated import aliases, splits
from contrail.support.errors import ContrailError

_URI = re.compile(r"((?:sqlite|duckdb)://.+)/([^/]+)|(file)://(/.+)|(\w[\w+.-]*://[^/]+|[^/:]+)/(.+)", re.DOTALL)


def list_aliases(db: Db) -> Json:
    db.require_every_dag()
    joined = [
        {
            "alias": names.uri(row.namespace, row.name),
            "dataset": names.uri(row.target_namespace, row.target_name),
            "origin": row.origin,
        }
        for row in db.rows(select(t.aliases))
    ]
    apart = set(map(_split_uri, db.rows(select(t.separations))))
    return {"aliases": sorted(joined, key=lambda each: each["alias"]), "split": sorted(apart)}


def add_alias(db: Db, *, alias: str, dataset: str) -> Json:
    name, target = exact_name(db, alias), exact_name(db, dataset)
    aliases.add(db, name, target)
    return {"alias": names.uri(*name), "dataset": names.uri(*target)}


def remove_alias(db: Db, *, name: str) -> Json:
    """Undo an alias or a split."""
    apart = [row for row in db.rows(select(t.separations)) if _split_uri(row) == name]
    exact = DatasetId(apart[0].namespace, apart[0].name) if apart else exact_name(db, name)
    name_id = naming.of_store(db).resolve(*exact).id
    if not aliases.remove(db, [name_id]):
        if not splits.remove(db, [name_id, *(row.id for row in apart)]):
            raise ContrailError(f"{name!r} is neither an alias nor a name that was split off")
        rebuild.rebuild(db)
    return {"name": names.uri(*exact)}


def split(db: Db, *, name: str) -> Json:
    """Undo what the store merged by itself: from now on, and in all history, this name is a dataset of its own."""
    sent = _as_sent(db, name)
    aliases.remove(db, [ids.name_id(*sent[0])])
    splits.add(db, sent)
    rebuild.rebuild(db)
    if not db.first(select(t.names.c.id).where(among(t.names.c.id, [ids.name_id(*each) for each in sent]))):
        raise ContrailError(f"no event names {name!r} in this spelling")
    return {"name": names.uri(*sent[0])}


def exact_name(db: Db, text: str) -> DatasetId:
    """The very name that a text finds, which may be one of a dataset's several; or else the URI taken apart."""
    try:
        row = find.dataset(db, text, hidden=True)
    except find.NotFoundError:
        if "://" not in text and not text.startswith("bigquery/"):
            raise
        return _parse_uri(text)
    return DatasetId(row.found_namespace, row.found_name)


def _as_sent(db: Db, text: str) -> list[DatasetId]:
    """A URI does not tell whether a key was sent with a leading slash, so a spelling may stand for two names."""
    known = exact_name(db, text)
    for namespace, name in filter(all, names.readings(text)):
        if names.canonical(namespace, name).dataset == known:
            respelled = names.respell(namespace, name)
            if respelled != known or names.uri(*known) == text:
                return [respelled]
            return [DatasetId(namespace, name), DatasetId(namespace, f"/{name}")]
    return [known]


def _split_uri(row: Row) -> str:
    """The same for a key with and without its leading slash, in a spelling that `names.uri` does not know."""
    is_canonical = names.respell(row.namespace, row.name).namespace == row.namespace
    return names.uri(row.namespace, row.name if is_canonical else row.name.removeprefix("/"))


def _parse_uri(text: str) -> DatasetId:
    parts = _URI.fullmatch(text)
    if not parts:
        raise ContrailError(f"{text!r} is not a dataset's URI, such as postgres://host:5432/db.schema.table")
    name = DatasetId(*filter(None, parts.groups()))
    check_name(text, "the URI")
    return name
