"""Run one scan: read the whole source, and only then tell the store."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

import msgspec
from rich.progress import Progress

from contrail.answers.changes.scans import add_scanned, end_scan
from contrail.client.backend import Backend
from contrail.client.typed import change
from contrail.model import events
from contrail.model.facets import Json
from contrail.model.names import canonical, uri
from contrail.scan.events import event_of
from contrail.scan.facts import Dataset, Definition, Fact, Job, LookedFor, Note, Problem, Reader
from contrail.support.errors import ContrailError
from contrail.support.garbage_collection import collector_paused

Item = TypeVar("Item")

_BATCH_EVENTS = 2000
_BATCH_BYTES = 8 << 20
_LARGEST_EVENT = events.MAX_EVENT_BYTES - (64 << 10)
"""This leaves room for what the store adds."""


@dataclass
class Context:
    """What a source may use while it reads."""

    backend: Backend
    """For questions, such as which dataset a bare table name means."""
    progress: Progress | None = None

    def track(self, items: Iterable[Item], description: str, total: int | None = None) -> Iterable[Item]:
        """Move a progress bar along with a loop."""
        if self.progress is None:
            return items
        return self.progress.track(items, total=total, description=description)


class Source(NamedTuple):
    kind: str
    """The command's name, such as `dbt`."""
    name: str
    """Tells it from others of its kind, and is the same on every machine and every night. It holds no secret."""
    read: Callable[[Context], Iterable[Fact]]
    """It raises `ContrailError` where the source cannot be read at all."""

    @property
    def origin(self) -> str:
        return f"{self.kind}:{self.name}"


@dataclass
class Outcome:
    origin: str
    found: dict[str, int] = field(default_factory=dict)
    """How many datasets, definitions, jobs and readers."""
    new: int = 0
    changed: int = 0
    withdrawn: list[str] = field(default_factory=list)
    looked_for: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    applied: bool = True


class _Event(NamedTuple):
    content: Json
    size: int


def scan(source: Source, context: Context, *, dry_run: bool = False) -> Outcome:
    try:
        facts = list(source.read(context))
    except ContrailError as error:
        raise ContrailError(f"{error}\nNothing was stored or withdrawn.") from None
    outcome = Outcome(source.origin, applied=not dry_run)
    looked_for = [fact for fact in facts if isinstance(fact, LookedFor)]
    outcome.looked_for = [each.readers for each in looked_for]
    outcome.notes = list(dict.fromkeys(fact.message for fact in facts if isinstance(fact, Note)))
    outcome.problems = list(dict.fromkeys(fact.message for fact in facts if isinstance(fact, Problem)))

    found = []
    with collector_paused():
        for batch in _batches(context.track(_events(facts, outcome), "Comparing" if dry_run else "Storing")):
            added = change(context.backend, add_scanned, origin=source.origin, events=batch, dry_run=dry_run)
            found += added["ids"]
            outcome.new += added["new"]
            outcome.changed += added["changed"]
    ending = change(
        context.backend,
        end_scan,
        origin=source.origin,
        found=found,
        looked_for=looked_for,
        problems=outcome.problems,
        dry_run=dry_run,
    )
    outcome.withdrawn = ending["withdrawn"]
    return outcome


def _events(facts: Sequence[Fact], outcome: Outcome) -> list[_Event]:
    """One that the store would refuse is a problem, and takes no other with it."""
    counts = Counter({"datasets": 0, "definitions": 0, "jobs": 0, "readers": 0})
    by_name: dict[tuple[bool, str, str], _Event] = {}
    for fact in facts:
        if not isinstance(fact, Dataset | Definition | Job | Reader):
            continue
        content = event_of(fact)
        subject = content.get("job") or content["dataset"]
        name = (subject["namespace"], subject["name"])
        try:
            event = _checked(content, [subject, *content.get("inputs", ()), *content.get("outputs", ())])
        except ContrailError as error:
            outcome.problems.append(f"{uri(*name)[:200]!r} cannot be stored: {error}")
            continue
        is_dataset = isinstance(fact, Dataset)
        if is_dataset:
            name = canonical(*name).dataset
        key = (is_dataset, *name)
        if key not in by_name:
            by_name[key] = event
            counts[f"{type(fact).__name__.lower()}s"] += 1
        elif by_name[key] != event:
            # Of a dataset, only labels are lost. Of a job, edges are.
            messages = outcome.notes if is_dataset else outcome.problems
            messages.append(f"{uri(*name)} was found twice, and only the first was kept.")
    outcome.found = dict(counts)
    return list(by_name.values())


def _checked(content: Json, named: Collection[Json]) -> _Event:
    if len(named) > events.MAX_DATASETS:
        raise ContrailError(f"it names more than {events.MAX_DATASETS:,} datasets")
    for each in named:
        events.check_name(each["namespace"], "a namespace")
        events.check_name(each["name"], "a name")
    try:
        size = len(msgspec.json.encode(content))
    except UnicodeError:
        raise ContrailError("it holds text that is not valid Unicode") from None
    if size > _LARGEST_EVENT:
        raise ContrailError(f"it is larger than {events.MAX_EVENT_BYTES >> 20} MB")
    return _Event(content, size)


def _batches(found: Iterable[_Event]) -> Iterator[list[Json]]:
    batch, size = [], 0
    for event in found:
        batch.append(event.content)
        size += event.size
        if len(batch) == _BATCH_EVENTS or size >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
