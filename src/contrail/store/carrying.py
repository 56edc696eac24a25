"""Carry what users stated from one store into another.

Each statement comes with how often it was withdrawn, and the store that has seen more of its changes wins. So exports
may be loaded in any order and any number of times. An export withdraws only what an export has brought.

A catalog is one whole, so it is taken only by a store that has had none.
"""

import msgspec
from msgspec import Struct
from sqlalchemy import select

from contrail.model.facets import Json
from contrail.model.lineage import DatasetId
from contrail.model.names import uri
from contrail.model.times import now
from contrail.store import rebuild
from contrail.store.database import ids
from contrail.store.database import tables as t
from contrail.store.database.db import Db, storable
from contrail.store.parse import naming
from contrail.store.stated import aliases, labels, splits, statements, visibility, withdrawals
from contrail.store.stated.statements import Alias, Hidden, Key, Label, Split, Stated, Statement, Subject
from contrail.support.errors import ContrailError

_CARRIED_CATALOG = ids.key("a catalog was carried in")
_OTHER_CATALOG = "This store has a catalog already, so the export's was left out. Run `contrail apply` to settle it."


class Offer(Struct):
    stated: Json
    left_behind: list[str]
    """What the store holds and no export carries."""


class Outcome(Struct):
    added: int = 0
    withdrawn: int = 0
    notes: list[str] = []


def offer(db: Db) -> Offer:
    left_behind = []
    if db.first(select(t.tokens).where(t.tokens.c.revoked_at.is_(None))):
        left_behind.append("tokens")
    if db.first(select(t.pruned)):
        left_behind.append("the totals of pruned runs")
    return Offer(msgspec.to_builtins(statements.read_all(db)), left_behind)


def take(db: Db, sent: Json) -> Outcome:
    try:
        return _Merge(db, msgspec.convert(sent, Stated)).run()
    except msgspec.ValidationError as error:
        raise ContrailError(f"they are damaged, or come from a later release: {error}") from None


class _Merge:
    def __init__(self, db: Db, sent: Stated) -> None:
        self.db = db
        self.sent = sent
        self.sent_times = {int(key, 16): times for key, times in sent.withdrawals.items()}
        self.own = statements.by_key(db)
        rows = db.rows(select(t.withdrawals))
        self.own_times = {row.id: row.times for row in rows}
        self.carried = {row.id for row in rows if row.is_carried}
        self.resolve = naming.of_store(db).resolve
        self.outcome = Outcome()

    def run(self) -> Outcome:
        # Splits come first, since they decide which dataset every other name stands for.
        sent_splits = self._keyed([each for each in self.sent.statements if isinstance(each, Split)])
        own_splits = {key for key, each in self.own.items() if isinstance(each, Split)}
        self._withdraw(own_splits - sent_splits.keys())
        self._add(self._newer(sent_splits))
        if self.outcome.added or self.outcome.withdrawn:
            rebuild.rebuild(self.db)
            self.resolve = naming.of_store(self.db).resolve

        sent = self._keyed(self.sent.statements)
        self._withdraw(self.sent_times.keys() - sent.keys())
        self._add(self._newer({key: each for key, each in sent.items() if each.origin == "user"}))
        self._take_catalog({key: each for key, each in sent.items() if each.origin == "catalog"})
        self._take_definitions()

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

    def _take_catalog(self, sent: dict[int, Statement]) -> None:
        own = {key: each for key, each in self.own.items() if each.origin == "catalog"}
        if not sent or _wording(sent) == _wording(own):
            return
        if own or _CARRIED_CATALOG in self.carried:
            self.outcome.notes.append(_OTHER_CATALOG)
        else:
            self._add(sent)
            self.carried.add(_CARRIED_CATALOG)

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
                    new_labels.append(self._label(statement))
                case Split():
                    splits.add(self.db, [DatasetId(*statement.name)])
                case Alias():
                    if not self._join(statement):
                        continue
                case Hidden():
                    subject_id = self._id_of(statement.subject)
                    if subject_id in hidden_for_good:
                        continue
                    visibility.hide(self.db, [subject_id], origin=statement.origin, until_seen=statement.until_seen)
            self.own[key] = statement
            self.carried.add(key)
            self.outcome.added += 1
        labels.add(self.db, new_labels)

    def _join(self, alias: Alias) -> bool:
        name, target = self.resolve(*alias.name), self.resolve(*alias.target)
        if name.id == target.id:
            return False
        if own := self.db.first(select(t.aliases).where(t.aliases.c.name_id == name.id)):
            if (own.target_namespace, own.target_name) != target.dataset:
                other = uri(own.target_namespace, own.target_name)
                self.outcome.notes.append(
                    f"{uri(*alias.name)} stays an alias of {other}, and not of {uri(*alias.target)} as in the export."
                )
            return False
        aliases.add(self.db, name.dataset, target.dataset, origin=alias.origin)
        return True

    def _remove(self, key: int, statement: Statement) -> None:
        match statement:
            case Label():
                self.db.delete(t.labels.c.id, [key])
            case Split():
                splits.remove(self.db, [ids.name_id(*statement.name)])
            case Alias():
                aliases.remove(self.db, [ids.name_id(*statement.name)])
            case Hidden():
                visibility.unhide(self.db, [self._id_of(statement.subject)])

    def _keyed(self, sent: list[Statement]) -> dict[int, Statement]:
        return {self._key_of(statement): statement for statement in sent}

    def _key_of(self, statement: Statement) -> int:
        match statement:
            case Label():
                return labels.id_of(self._label(statement))
            case Split():
                return withdrawals.split_key(ids.name_id(*statement.name))
            case Alias():
                name, target = self.resolve(*statement.name), self.resolve(*statement.target)
                return withdrawals.alias_key(name.id, target.id, statement.origin)
            case Hidden():
                return withdrawals.hidden_key(self._id_of(statement.subject), statement.origin, statement.until_seen)

    def _label(self, label: Label) -> labels.Label:
        return labels.Label(self._id_of(label.subject), label.kind, label.value, label.column, origin=label.origin)

    def _id_of(self, subject: Subject) -> int:
        match subject.kind:
            case "dataset":
                return self.resolve(subject.namespace, subject.name).id
            case "job":
                return ids.job_id(subject.namespace, subject.name)
            case "namespace":
                return ids.namespace_id(subject.name)
            case "id":
                return int(msgspec.convert(subject.name, Key), 16)


def _wording(catalog: dict[int, Statement]) -> dict[int, str | None]:
    """A description's key does not tell its text."""
    return {key: each.value if isinstance(each, Label) else None for key, each in catalog.items()}
