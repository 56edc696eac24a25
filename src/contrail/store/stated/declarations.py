"""A declaration is all that one origin states, such as the catalog file. Only that origin replaces it, as a whole.

A fact holds while any origin states it. Tags, owners and a consumer's reads add up. Where only one can count, as for a
description, an alias's target or a consumer's type and address, `origins.rank` decides. The others are kept, and the
next takes over when the first is withdrawn.
"""

from collections.abc import Collection

import msgspec
from msgspec import Struct
from sqlalchemy import select

from contrail.model.lineage import DatasetId
from contrail.store.database import origins
from contrail.store.database import tables as t
from contrail.store.database.db import Db, storable
from contrail.store.parse import naming
from contrail.store.read.alerts import Receiver
from contrail.store.read.consumers import NAMESPACE, Consumer
from contrail.store.stated import aliases, consumers, labels, receivers, statements
from contrail.store.stated.statements import Alias, Label
from contrail.support.errors import ContrailError


class Declaration(Struct, omit_defaults=True, forbid_unknown_fields=True):
    """It speaks by name, so what it names need not have been seen yet, and it can move to another store."""

    labels: list[Label] = []
    aliases: list[Alias] = []
    consumers: dict[str, Consumer] = {}
    """By name. A consumer's labels have the subject `consumer_subject(name)`."""
    receivers: list[Receiver] = []

    def count_facts(self) -> int:
        return len(self.labels) + len(self.aliases) + len(self.consumers) + len(self.receivers)


def replace(db: Db, origin: str, declaration: Declaration) -> list[str]:
    """Make this all that the origin states, or raise and change nothing.

    Return the names of the consumers that left the graph, since no origin states them any more.
    """
    _check_origin(origin)
    with db.connection.begin_nested():
        db.insert(t.origins, [(origin,)])
        replace_aliases(db, origin, declaration.aliases)
        labels.clear(db, origin)
        labels.add(db, _label_rows(db, origin, declaration))
        receivers.replace(db, origin, declaration.receivers)
        return consumers.replace(db, origin, declaration.consumers)


def replace_aliases(db: Db, origin: str, stated: Collection[Alias]) -> None:
    """The first step of `replace`, for a caller that must look names up by the new aliases to build the rest."""
    aliases.replace(db, origin, _targets(db, stated))


def read_all(db: Db) -> dict[str, Declaration]:
    """By origin. One that has withdrawn everything has an empty declaration."""
    declared_consumers = consumers.by_origin(db)
    declared_receivers = receivers.by_origin(db)
    found = {}
    for origin in sorted(db.values(select(t.origins.c.origin))):
        found[origin] = Declaration(
            labels=list(statements.labels_of(db, origin).values()),
            aliases=list(statements.aliases_of(db, origin).values()),
            consumers=declared_consumers.get(origin, {}),
            receivers=declared_receivers.get(origin, []),
        )
    return found


def are_same(db: Db, one: Declaration, other: Declaration) -> bool:
    """Whether they say the same to this store, in whatever order and spelling."""

    def meaning(declaration: Declaration) -> object:
        # A description's id does not tell its text.
        texts = {labels.id_of(label): label.value for label in _label_rows(db, origins.CATALOG, declaration)}
        return (
            texts,
            _targets(db, declaration.aliases),
            declaration.consumers,
            set(map(msgspec.json.encode, declaration.receivers)),
        )

    return meaning(one) == meaning(other)


def consumer_subject(name: str) -> statements.Subject:
    return statements.Subject("job", NAMESPACE, storable(name))


def _check_origin(origin: str) -> None:
    if origin in (origins.USER, *origins.DERIVED):
        raise ContrailError(f"the origin {origin!r} is reserved")
    try:
        msgspec.convert(origin, origins.Origin)
    except msgspec.ValidationError as error:
        raise ContrailError(f"{origin[:200]!r} cannot be an origin: {error}") from None


def _label_rows(db: Db, origin: str, declaration: Declaration) -> list[labels.Label]:
    names = naming.of_store(db)
    return [label.to_row(names, origin) for label in declaration.labels]


def _targets(db: Db, stated: Collection[Alias]) -> dict[DatasetId, DatasetId]:
    resolve = naming.of_store(db).resolve
    targets: dict[DatasetId, DatasetId] = {}
    for alias in stated:
        name = resolve(*alias.name).dataset
        target = resolve(*alias.target).dataset
        if name == target:
            continue  # two spellings, which are one dataset without being told
        if targets.setdefault(name, target) != target:
            raise ContrailError(f"{name.name!r} is declared as an alias of two datasets")
    return targets
