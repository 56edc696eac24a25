"""Carry what users stated from one store into another.

Each statement comes with how often it was withdrawn, and the store that has seen more of its changes wins. So exports
may be loaded in any order and any number of times. An export withdraws only what an export has brought.

A declaration is one whole, so it is taken only by a store that has had none from its origin.
"""

from typing import Annotated

import msgspec
from msgspec import Meta, Struct
from sqlalchemy import select

from contrail.model.facets import Json
from contrail.model.lineage import DatasetId
from contrail.model.names import uri
from contrail.model.times import now
from contrail.store import rebuild
from contrail.store.database import ids, origins
from contrail.store.database import tables as t
from contrail.store.database.db import Db, storable
from contrail.store.parse import naming
from contrail.store.read import scans as read_scans
from contrail.store.read.scans import Record
from contrail.store.stated import (
    aliases,
    consumers,
    declarations,
    labels,
    scans,
    splits,
    statements,
    visibility,
    withdrawals,
)
from contrail.store.stated.declarations import Declaration
from contrail.store.stated.statements import Alias, Hidden, Key, Label, Name, Split, Statement
from contrail.support.errors import ContrailError

_OTHER_CATALOG = "This store has a catalog already, so the export's was left out. Run `contrail apply` to settle it."
_OTHER_DECLARATION = "This store has a declaration from {} already, so the export's was left out."


class _Stated(Struct, omit_defaults=True):
    statements: list[Statement] = []
    """What was stated by hand."""
    withdrawals: dict[Key, Annotated[int, Meta(ge=1, le=1 << 31)]] = {}
    """How often each statement was withdrawn, by its key. It may have been stated again since."""
    declarations: dict[origins.Origin, Declaration] = {}
    namespaces: list[Name] = []
    """Those that users made through Marquez's API."""
    tags: dict[Name, str | None] = {}
    """Marquez's definitions of tags, with their descriptions."""
    scans: dict[str, Record] = {}
    """The last scan of each origin. What it found is in the events."""


class Offer(Struct):
    stated: Json
    left_behind: list[str]
    """What the store holds and no export carries."""


class Outcome(Struct):
    added: int = 0
    withdrawn: int = 0
    notes: list[str] = []


def offer(db: Db, *, with_receivers: bool = True) -> Offer:
    """A receiver's URL may be all that it takes to write to it, so only an admin gets those."""
    stated = _read_stated(db)
    left_behind = []
    if not with_receivers and any(each.receivers for each in stated.declarations.values()):
        left_behind.append("the receivers of alerts (those need an admin token)")
        for declaration in stated.declarations.values():
            declaration.receivers = []
    if db.first(select(t.tokens).where(t.tokens.c.revoked_at.is_(None))):
        left_behind.append("tokens")
    if db.first(select(t.pruned)):
        left_behind.append("the totals of pruned runs")
    return Offer(msgspec.to_builtins(stated), left_behind)


def take(db: Db, sent: Json) -> Outcome:
    try:
        return _Merge(db, msgspec.convert(sent, _Stated)).run()
    except msgspec.ValidationError as error:
        raise ContrailError(f"they are damaged, or come from a later release: {error}") from None


def _read_stated(db: Db) -> _Stated:
    db.require_every_dag()
    withdrawn = db.rows(select(t.withdrawals).where(t.withdrawals.c.times > 0))
    return _Stated(
        statements=[statement for _, statement in sorted(statements.of_users(db).items())],
        withdrawals={ids.public(row.id): row.times for row in withdrawn},
        declarations=declarations.read_all(db),
        namespaces=sorted(db.values(select(t.namespaces.c.name).where(t.namespaces.c.stated_at.is_not(None)))),
        tags={row.name: row.description for row in db.rows(select(t.tag_definitions))},
        scans=read_scans.records(db),
    )


class _Merge:
    def __init__(self, db: Db, sent: _Stated) -> None:
        self.db = db
        self.sent = sent
        self.sent_times = {int(key, 16): times for key, times in sent.withdrawals.items()}
        self.own = statements.of_users(db)
        rows = db.rows(select(t.withdrawals))
        self.own_times = {row.id: row.times for row in rows}
        self.carried = {row.id for row in rows if row.is_carried}
        self.names = naming.of_store(db)
        self.outcome = Outcome()

    def run(self) -> Outcome:
        # Splits come first, since they decide which dataset every other name stands for.
        sent_splits = self._keyed([each for each in self.sent.statements if isinstance(each, Split)])
        own_splits = {key for key, each in self.own.items() if isinstance(each, Split)}
        self._withdraw(own_splits - sent_splits.keys())
        self._add(self._newer(sent_splits))
        if self.outcome.added or self.outcome.withdrawn:
            rebuild.rebuild(self.db)
            self.names = naming.of_store(self.db)

        sent = self._keyed(self.sent.statements)
        self._withdraw(self.sent_times.keys() - sent.keys())
        self._add(self._newer(sent))
        self._take_declarations()
        self._take_definitions()
        scans.keep_later(self.db, self.sent.scans)

        counted = self.sent_times.keys() | self.carried
        rows = [(key, self.own_times.get(key, 0), key in self.carried) for key in counted]
        self.db.insert(t.withdrawals, rows, replace=True)
        return self.outcome

    def _withdraw(self, keys: set[int]) -> None:
        """These keys are of statements that do not hold in the export."""
        for key in keys:
            if self.sent_times.get(key, 0) <= self.own_times.get(key, 0):
                continue
            if key in self.own:
                if key not in self.carried:
                    continue
                self._remove(key, self.own.pop(key))
                self.carried.remove(key)
                self.outcome.withdrawn += 1
            self.own_times[key] = self.sent_times[key]

    def _newer(self, sent: dict[int, Statement]) -> dict[int, Statement]:
        """Those that this store has not withdrawn since."""
        newer = {key: each for key, each in sent.items() if self.sent_times.get(key, 0) >= self.own_times.get(key, 0)}
        self.own_times |= {key: self.sent_times.get(key, 0) for key in newer}
        return newer

    def _take_declarations(self) -> None:
        own = declarations.read_all(self.db)
        # In the order of rank, what origins say of a consumer adds up at each step to what the export's events say.
        for origin in sorted(self.sent.declarations, key=origins.rank):
            declaration = self.sent.declarations[origin]
            if origin not in own:
                declarations.replace(self.db, origin, declaration)
                self.outcome.added += declaration.count_facts()
            elif not declarations.are_same(self.db, own[origin], declaration):
                self.outcome.notes.append(_left_out(origin))
        consumers.restore(self.db)

    def _take_definitions(self) -> None:
        tags = {ids.text_key(name): (name, text and storable(text)) for name, text in self.sent.tags.items()}
        self.db.insert(t.tag_definitions, [(key, *tag) for key, tag in tags.items()])
        known = {row.name: row for row in self.db.rows(select(t.namespaces))}
        for name in self.sent.namespaces:
            if name not in known:
                self.db.insert(t.namespaces, [(ids.namespace_id(name), name, now(), now())])
            elif known[name].stated_at is None:
                self.db.update(t.namespaces, ("stated_at",), [(now(), known[name].id)])

    def _add(self, sent: dict[int, Statement]) -> None:
        new = {key: each for key, each in sent.items() if key not in self.own}
        hidden_for_good = set(self.db.values(select(t.hidden.c.subject_id).where(~t.hidden.c.until_seen)))
        new_labels = []
        for key, statement in new.items():
            match statement:
                case Label():
                    new_labels.append(statement.to_row(self.names, origins.USER))
                case Split():
                    splits.add(self.db, [DatasetId(*statement.name)])
                case Alias():
                    if not self._join(statement):
                        continue
                case Hidden():
                    subject_id = statement.subject.to_id(self.names)
                    if statement.until_seen and subject_id in hidden_for_good:
                        continue
                    visibility.hide(self.db, [subject_id], until_seen=statement.until_seen)
            self.own[key] = statement
            self.carried.add(key)
            self.outcome.added += 1
        labels.add(self.db, new_labels)

    def _join(self, alias: Alias) -> bool:
        name, target = self.names.resolve(*alias.name), self.names.resolve(*alias.target)
        if name.id == target.id:
            return False
        own = self.db.first(select(t.aliases).where(t.aliases.c.name_id == name.id, t.aliases.c.origin == origins.USER))
        if own is None:
            aliases.add(self.db, name.dataset, target.dataset)
            return True
        if (own.target_namespace, own.target_name) != target.dataset:
            other = uri(own.target_namespace, own.target_name)
            self.outcome.notes.append(
                f"{uri(*alias.name)} stays an alias of {other}, and not of {uri(*alias.target)} as in the export."
            )
        return False

    def _remove(self, key: int, statement: Statement) -> None:
        match statement:
            case Label():
                self.db.delete(t.labels.c.id, [key])
            case Split():
                splits.remove(self.db, [ids.name_id(*statement.name)])
            case Alias():
                aliases.remove(self.db, [ids.name_id(*statement.name)], origin=origins.USER)
            case Hidden():
                visibility.unhide(self.db, [statement.subject.to_id(self.names)])

    def _keyed(self, sent: list[Statement]) -> dict[int, Statement]:
        return {self._key_of(statement): statement for statement in sent}

    def _key_of(self, statement: Statement) -> int:
        match statement:
            case Label():
                return labels.id_of(statement.to_row(self.names, origins.USER))
            case Split():
                return withdrawals.split_key(ids.name_id(*statement.name))
            case Alias():
                name, target = self.names.resolve(*statement.name), self.names.resolve(*statement.target)
                return withdrawals.alias_key(name.id, target.id)
            case Hidden():
                return withdrawals.hidden_key(statement.subject.to_id(self.names), statement.until_seen)


def _left_out(origin: str) -> str:
    if origin == origins.CATALOG:
        return _OTHER_CATALOG
    return _OTHER_DECLARATION.format(origins.describe(origin))
