"""Make the store agree with the catalog file: add what it states, and withdraw what it no longer does."""

import contextlib
from collections.abc import Iterator
from typing import TypedDict

from contrail.answers.changes.aliases import exact_name
from contrail.answers.job_steps import JobSteps
from contrail.answers.lookup import column_named
from contrail.answers.nodes import Nodes
from contrail.catalog.file import CatalogFile, Entry, Mistakes, Text
from contrail.model.events import check_name
from contrail.model.lineage import DatasetId
from contrail.store import consumers
from contrail.store.database import ids
from contrail.store.database.db import Db, storable
from contrail.store.read import find
from contrail.store.read import stated as stated_names
from contrail.store.read.consumers import Declaration, Use
from contrail.store.read.datasets import is_any_named, name_resolver
from contrail.store.read.graph import Graph
from contrail.store.read.labels import Label, Origin
from contrail.store.stated import aliases, labels
from contrail.support.errors import ContrailError

_ORIGIN: Origin = "catalog"


class ApplyReply(TypedDict):
    """How many of each the file states, and the consumers that it no longer does."""

    consumers: int
    datasets: int
    jobs: int
    aliases: int
    tags: int
    withdrawn: list[str]
    warnings: list[str]
    applied: bool


def apply(db: Db, *, text: str, source: str = "the catalog file", dry_run: bool = False) -> ApplyReply:
    """Load a catalog file's text, whole or not at all. With `dry_run`, only check it."""
    mistakes, warnings = Mistakes(source), Mistakes(source)
    catalog = CatalogFile(text, mistakes)
    with db.connection.begin_nested() as attempt:
        loader = _Loader(db, mistakes, warnings)
        alias_count = loader.join_names(catalog.datasets)
        labels.clear(db, _ORIGIN)
        stated = [*loader.dataset_labels(catalog.datasets), *loader.job_labels(catalog.jobs)]
        declared = loader.declarations(catalog.consumers)
        mistakes.refuse()
        stated += [label for entry in catalog.consumers for label in _labels(consumers.id_of(entry.name.value), entry)]
        labels.add(db, stated)
        withdrawn = consumers.declare(db, declared, _ORIGIN)
        if dry_run:
            attempt.rollback()
    return {
        "consumers": len(declared),
        "datasets": len(catalog.datasets),
        "jobs": len(catalog.jobs),
        "aliases": alias_count,
        "tags": sum(label.kind == "tag" for label in stated),
        "withdrawn": withdrawn,
        "warnings": warnings.lines(),
        "applied": not dry_run,
    }


class _Loader:
    def __init__(self, db: Db, mistakes: Mistakes, warnings: Mistakes) -> None:
        self.db, self.mistakes, self.warnings = db, mistakes, warnings
        self.resolve = name_resolver(db)
        self.steps = JobSteps(Graph(db), Nodes(db))

    def join_names(self, datasets: list[Entry]) -> int:
        stated: dict[int, tuple[Text, DatasetId, DatasetId]] = {}
        for entry in datasets:
            for alias in entry.aliases:
                name = self._name(alias)
                target = self._name(entry.name) if name else None
                if not (name and target):
                    continue
                if name == target and _are_two_uris(alias, entry.name):
                    self.warnings.add(alias.line, "this alias is not needed: the two names are one already")
                    continue
                first, _, first_target = stated.setdefault(ids.name_id(*name), (alias, name, target))
                if first_target != target:
                    self.mistakes.add(alias.line, f"line {first.line} gives this alias to another dataset")
        known = {each.name_id: each.target for each in stated_names.aliases(self.db) if each.origin == _ORIGIN}
        aliases.remove(self.db, known.keys() - stated.keys())
        for key, (alias, name, target) in stated.items():
            if known.get(key) != target:
                with self._at(alias, self.mistakes):
                    aliases.add(self.db, name, target, origin=_ORIGIN)
        return len(stated)

    def dataset_labels(self, datasets: list[Entry]) -> Iterator[Label]:
        listed: dict[DatasetId, Text] = {}
        for entry in datasets:
            if name := self._name(entry.name, warn=True):
                if earlier := listed.get(name):
                    findings = self.warnings if _are_two_uris(earlier, entry.name) else self.mistakes
                    findings.add(entry.name.line, f"this dataset is on line {earlier.line} already")
                listed[name] = entry.name
                yield from _labels(ids.name_id(*name), entry)
                for column in entry.columns:
                    yield from _labels(ids.name_id(*name), column, self._column(name, column.name))

    def job_labels(self, jobs: list[Entry]) -> Iterator[Label]:
        for entry in jobs:
            with self._at(entry.name, self.mistakes):
                yield from _labels(self._job_id(entry.name), entry)

    def declarations(self, listed: list[Entry]) -> dict[str, Declaration]:
        declared = {}
        for entry in listed:
            with self._at(entry.name, self.mistakes):
                check_name(entry.name.value, "the name")
                if entry.name.value in declared:
                    raise ContrailError(f"there are two consumers named {entry.name.value!r}")
                if not entry.reads:
                    raise ContrailError("a consumer needs `reads`, with at least one dataset")
            if entry.url and not entry.url.value.lower().startswith(("http://", "https://")):
                self.mistakes.add(entry.url.line, "a `url` begins with https:// or http://")
            reads = [
                Use(*name, [self._column(name, column) for column in columns])
                for dataset, columns in entry.reads
                if (name := self._name(dataset, warn=True))
            ]
            kind = entry.type.value.upper() if entry.type else "DASHBOARD"
            declared[entry.name.value] = Declaration(kind, reads, entry.url.value if entry.url else None)
        return declared

    def _name(self, text: Text, *, warn: bool = False) -> DatasetId | None:
        with self._at(text, self.mistakes):
            name = self.resolve(exact_name(self.db, text.value))
            if warn and not is_any_named(self.db, [name]):
                self.warnings.add(text.line, f"no event has named {text.value!r} yet")
            return name
        return None

    def _job_id(self, text: Text) -> int:
        try:
            return find.job(self.db, text.value, hidden=True).id
        except find.NotFoundError:
            namespace, _, name = storable(text.value).rpartition("/")
            if not (namespace and name):
                raise
        self.warnings.add(text.line, f"no event has named {text.value!r} yet")
        return ids.job_id(namespace, name)

    def _column(self, name: DatasetId, column: Text) -> str:
        """A column that is not known may be about to be added, so it is kept."""
        with self._at(column, self.warnings):
            if dataset := find.dataset_named(self.db, *name):
                return column_named(self.steps, dataset, column.value)
        return column.value

    @contextlib.contextmanager
    def _at(self, text: Text, findings: Mistakes) -> Iterator[None]:
        """Note an error with the line of the text, and go on, so that one pass reports every mistake."""
        try:
            yield
        except ContrailError as error:
            findings.add(text.line, str(error))


def _are_two_uris(one: Text, other: Text) -> bool:
    """An upgrade may make one dataset of two spellings, and a file that names both must still load."""
    return one.value != other.value and "://" in one.value and "://" in other.value


def _labels(subject_id: int, entry: Entry, column: str | None = None) -> Iterator[Label]:
    yield from (Label(subject_id, "owner", owner.value, column, origin=_ORIGIN) for owner in entry.owners)
    yield from (Label(subject_id, "tag", tag.value, column, origin=_ORIGIN) for tag in entry.tags)
    if entry.description:
        yield Label(subject_id, "description", entry.description.value, column, origin=_ORIGIN)
