"""Turn the catalog file into a declaration, by finding what its names stand for in a store."""

import contextlib
from collections.abc import Callable, Iterator

from contrail.catalog.file import Alert, CatalogFile, Entry, Mistakes, Text
from contrail.model import receiver_urls
from contrail.model.events import check_name
from contrail.model.lineage import DatasetId
from contrail.model.names import uri
from contrail.model.times import parse_span
from contrail.store.database import origins
from contrail.store.database.db import Db, storable
from contrail.store.read import find, stated
from contrail.store.read.alerts import Receiver
from contrail.store.read.consumers import Consumer, Use
from contrail.store.read.datasets import is_any_named, name_resolver
from contrail.store.read.labels import in_use
from contrail.store.read.rows import DatasetRow
from contrail.store.stated.aliases import ONE_ALREADY
from contrail.store.stated.declarations import Declaration, consumer_subject, replace_aliases
from contrail.store.stated.statements import Alias, Label, Subject
from contrail.support.errors import ContrailError

_MAY_BE_SECRET = "the store keeps this URL as it is written. If part of it is a secret, write a $VARIABLE in its place"


class Resolver:
    """Notes each mistake with its line and goes on, so that one pass reports them all.

    `find_name` and `find_column` look up as every command does, and raise where they find nothing.
    """

    def __init__(
        self,
        db: Db,
        mistakes: Mistakes,
        find_name: Callable[[str], DatasetId],
        find_column: Callable[[DatasetRow, str], str],
    ) -> None:
        self.warnings = Mistakes(mistakes.source)
        self._db = db
        self._mistakes = mistakes
        self._find_name = find_name
        self._find_column = find_column
        self._resolve = name_resolver(db)

    def declaration(self, catalog: CatalogFile) -> Declaration:
        """This stores the file's aliases, since its other entries may use them. Roll back if it is not applied."""
        aliases = self._aliases(catalog.datasets)
        replace_aliases(self._db, origins.CATALOG, list(aliases.values()))
        self._warn_of_overruled(aliases)

        labels = [*self._dataset_labels(catalog.datasets), *self._job_labels(catalog.jobs)]
        for entry in catalog.consumers:
            labels += _labels(consumer_subject(entry.name.value), entry)
        receivers = list(self._receivers(catalog.alerts))
        self._warn_of_unknown_owners(catalog.alerts, labels)
        return Declaration(labels, list(aliases.values()), self._consumers(catalog.consumers), receivers)

    def _aliases(self, datasets: list[Entry]) -> dict[Text, Alias]:
        """By the text that states each."""
        aliases: dict[Text, Alias] = {}
        first_texts: dict[DatasetId, Text] = {}
        for entry in datasets:
            for text in entry.aliases:
                alias = self._alias(text, entry.name)
                if alias is None:
                    continue
                first = first_texts.setdefault(DatasetId(*alias.name), text)
                if aliases.setdefault(first, alias) != alias:
                    self._mistakes.add(text.line, f"line {first.line} gives this alias to another dataset")
        return aliases

    def _alias(self, text: Text, target_text: Text) -> Alias | None:
        found = self._name(text)
        if found is None:
            return None
        found_target = self._name(target_text)
        if found_target is None:
            return None
        name, target = self._resolve(found), self._resolve(found_target)
        if name != target:
            return Alias(name, target)
        if _are_two_uris(text, target_text):
            self.warnings.add(text.line, "this alias is not needed: the two names are one already")
        else:
            self._mistakes.add(text.line, ONE_ALREADY)
        return None

    def _warn_of_overruled(self, aliases: dict[Text, Alias]) -> None:
        by_hand = {each.name: each.target for each in stated.aliases(self._db) if each.origin == origins.USER}
        for text, alias in aliases.items():
            target = by_hand.get(DatasetId(*alias.name))
            if target and target != alias.target:
                self.warnings.add(text.line, f"{text.value!r} stays an alias of {uri(*target)}, as set by hand")

    def _dataset_labels(self, datasets: list[Entry]) -> Iterator[Label]:
        listed: dict[DatasetId, Text] = {}
        for entry in datasets:
            found = self._name(entry.name, warn=True)
            if found is None:
                continue
            name = self._resolve(found)
            if name in listed:
                self._note_repeated(listed[name], entry.name)
            listed[name] = entry.name

            subject = Subject("dataset", *found)
            yield from _labels(subject, entry)
            if entry.fresh_within:
                with _noting_errors(entry.fresh_within, self._mistakes):
                    parse_span(entry.fresh_within.value)
                    yield Label(subject, "fresh_within", entry.fresh_within.value)
            for column in entry.columns:
                yield from _labels(subject, column, self._column(name, column.name))

    def _note_repeated(self, earlier: Text, later: Text) -> None:
        message = f"this dataset is on line {earlier.line} already"
        if _are_two_uris(earlier, later):
            self.warnings.add(later.line, message)
        else:
            self._mistakes.add(later.line, message)

    def _job_labels(self, jobs: list[Entry]) -> Iterator[Label]:
        for entry in jobs:
            with _noting_errors(entry.name, self._mistakes):
                yield from _labels(self._job(entry.name), entry)

    def _consumers(self, listed: list[Entry]) -> dict[str, Consumer]:
        consumers = {}
        for entry in listed:
            with _noting_errors(entry.name, self._mistakes):
                check_name(entry.name.value, "the name")
                if entry.name.value in consumers:
                    raise ContrailError(f"there are two consumers named {entry.name.value!r}")
                if not entry.reads:
                    raise ContrailError("a consumer needs `reads`, with at least one dataset")
            consumers[entry.name.value] = self._consumer(entry)
        return consumers

    def _consumer(self, entry: Entry) -> Consumer:
        consumer = Consumer(type="DASHBOARD", reads=[])
        if entry.type:
            consumer.type = entry.type.value.upper()
        if entry.url:
            consumer.url = entry.url.value
            if not consumer.url.lower().startswith(("http://", "https://")):
                self._mistakes.add(entry.url.line, "a `url` begins with https:// or http://")
        for dataset, columns in entry.reads:
            found = self._name(dataset, warn=True)
            if found:
                name = self._resolve(found)
                consumer.reads.append(Use(*name, [self._column(name, column) for column in columns]))
        return consumer

    def _receivers(self, alerts: list[Alert]) -> Iterator[Receiver]:
        for alert in alerts:
            with _noting_errors(alert.to, self._mistakes):
                receiver_urls.check(alert.to.value)
                receiver_urls.check_service(alert.to.value)
            if receiver_urls.may_hold_secret(alert.to.value):
                self.warnings.add(alert.to.line, _MAY_BE_SECRET)
            patterns = [storable(text.value) for text in alert.datasets if "*" in text.value]
            found = [self._name(text, warn=True) for text in alert.datasets if "*" not in text.value]
            names = [self._resolve(name) for name in found if name]
            owners = [storable(owner.value) for owner in alert.owners]
            yield Receiver(alert.to.value, tuple(owners), tuple(names), tuple(patterns))

    def _warn_of_unknown_owners(self, alerts: list[Alert], declared: list[Label]) -> None:
        """A misspelt owner would leave the receiver silent, and nobody would notice."""
        wanted = [owner for alert in alerts for owner in alert.owners]
        if not wanted:
            return
        known = {label.value.casefold() for label in in_use(self._db, "owner")}
        known.update(label.value.casefold() for label in declared if label.kind == "owner")
        for owner in wanted:
            if owner.value.casefold() not in known:
                self.warnings.add(owner.line, f"nothing has the owner {owner.value!r} yet, so it brings no alerts")

    def _name(self, text: Text, *, warn: bool = False) -> DatasetId | None:
        with _noting_errors(text, self._mistakes):
            name = self._find_name(text.value)
            if warn and not is_any_named(self._db, [self._resolve(name)]):
                self.warnings.add(text.line, f"no event has named {text.value!r} yet")
            return name
        return None

    def _job(self, text: Text) -> Subject:
        try:
            job = find.job(self._db, text.value, hidden=True)
        except find.NotFoundError:
            namespace, _, name = storable(text.value).rpartition("/")
            if not (namespace and name):
                raise
            self.warnings.add(text.line, f"no event has named {text.value!r} yet")
            return Subject("job", namespace, name)
        return Subject("job", job.namespace, job.name)

    def _column(self, name: DatasetId, column: Text) -> str:
        """A column that is not known may be about to be added, so it is kept."""
        with _noting_errors(column, self.warnings):
            dataset = find.dataset_named(self._db, *name)
            if dataset:
                return self._find_column(dataset, column.value)
        return column.value


@contextlib.contextmanager
def _noting_errors(text: Text, findings: Mistakes) -> Iterator[None]:
    try:
        yield
    except ContrailError as error:
        findings.add(text.line, str(error))


def _are_two_uris(one: Text, other: Text) -> bool:
    """An upgrade may make one dataset of two spellings, and a file that names both must still load."""
    return one.value != other.value and "://" in one.value and "://" in other.value


def _labels(subject: Subject, entry: Entry, column: str | None = None) -> Iterator[Label]:
    for owner in entry.owners:
        yield Label(subject, "owner", owner.value, column)
    for tag in entry.tags:
        yield Label(subject, "tag", tag.value, column)
    if entry.description:
        yield Label(subject, "description", entry.description.value, column)
