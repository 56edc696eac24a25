"""Join two names into one dataset by hand, or split one off."""

import re
from typing import TypedDict

from contrail.model import names
from contrail.model.events import check_name
from contrail.model.lineage import DatasetId
from contrail.store import rebuild
from contrail.store.database import ids
from contrail.store.database.db import Db
from contrail.store.read import datasets, find, stated
from contrail.store.stated import aliases, splits
from contrail.support.errors import ContrailError

_URI = re.compile(r"((?:sqlite|duckdb)://.+)/([^/]+)|(file)://(/.+)|(\w[\w+.-]*://[^/]+|[^/:]+)/(.+)", re.DOTALL)


class Alias(TypedDict):
    alias: str
    dataset: str


class StatedAlias(Alias):
    origin: str


class AliasesReply(TypedDict):
    aliases: list[StatedAlias]
    split: list[str]


class ChangedName(TypedDict):
    name: str


def list_aliases(db: Db) -> AliasesReply:
    """The names that users have joined, and those that they have split off."""
    joined: list[StatedAlias] = [
        {"alias": names.uri(*each.name), "dataset": names.uri(*each.target), "origin": each.origin}
        for each in stated.aliases(db)
    ]
    split_off = {_split_uri(name) for name in stated.split_names(db)}
    return {"aliases": sorted(joined, key=lambda each: each["alias"]), "split": sorted(split_off)}


def add_alias(db: Db, *, alias: str, dataset: str) -> Alias:
    """Say that two names are one dataset. This holds for old events too."""
    name = exact_name(db, alias)
    target = exact_name(db, dataset)
    aliases.add(db, name, target)
    return {"alias": names.uri(*name), "dataset": names.uri(*target)}


def remove_alias(db: Db, *, name: str) -> ChangedName:
    """Undo an alias or a split."""
    split_off = [each for each in stated.split_names(db) if _split_uri(each) == name]
    exact = split_off[0] if split_off else exact_name(db, name)
    resolved = datasets.name_resolver(db)(exact)
    if not aliases.remove(db, [ids.name_id(*resolved)]):
        if not splits.remove(db, [ids.name_id(*each) for each in (resolved, *split_off)]):
            raise ContrailError(f"{name!r} is neither an alias nor a name that was split off")
        rebuild.rebuild(db)
    return {"name": names.uri(*exact)}


def split(db: Db, *, name: str) -> ChangedName:
    """Undo what the store merged by itself: from now on, and in all history, this name is a dataset of its own."""
    sent = _as_sent(db, name)
    aliases.remove(db, [ids.name_id(*sent[0])])
    splits.add(db, sent)
    rebuild.rebuild(db)
    if not datasets.is_any_named(db, sent):
        raise ContrailError(f"no event names {name!r} in this spelling")
    return {"name": names.uri(*sent[0])}


def exact_name(db: Db, text: str) -> DatasetId:
    """The very name that a text finds, which may be one of a dataset's several; or else the URI taken apart."""
    try:
        return find.dataset_name(db, text, hidden=True)
    except find.NotFoundError:
        if "://" not in text and not text.startswith("bigquery/"):
            raise
        return _parse_uri(text)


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


def _split_uri(split_off: DatasetId) -> str:
    """The same for a key with and without its leading slash, in a spelling that `names.uri` does not know."""
    is_canonical = names.respell(split_off.namespace, split_off.name).namespace == split_off.namespace
    return names.uri(split_off.namespace, split_off.name if is_canonical else split_off.name.removeprefix("/"))


def _parse_uri(text: str) -> DatasetId:
    parts = _URI.fullmatch(text)
    if not parts:
        raise ContrailError(f"{text!r} is not a dataset's URI, such as postgres://host:5432/db.schema.table")
    name = DatasetId(*filter(None, parts.groups()))
    check_name(text, "the URI")
    return name
