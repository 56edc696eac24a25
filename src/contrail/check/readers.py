"""Ask the store who depends on what is lost, and leave out the tasks that the same change mends."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple, TypedDict

from contrail.answers.questions.readers import Claim, ClaimedUse, Reader, readers
from contrail.answers.questions.tables import Table
from contrail.answers.replies import Certainty, NamedGap
from contrail.answers.wording import place_text
from contrail.check.changes import Change, only_in
from contrail.check.names import KnownTables, counterpart
from contrail.check.revision import Revision
from contrail.check.units import Unit
from contrail.client.typed import Asked, ask


class AffectedReader(TypedDict):
    name: str
    type: str
    consumer: bool
    certainty: Certainty
    by_name: bool
    owners: list[str]
    through: list[str]


class Affected(NamedTuple):
    readers: list[AffectedReader]
    gaps: list[NamedGap]


class Readers:
    def __init__(self, base: Revision, head: Revision, known: KnownTables, store: Asked) -> None:
        self._base, self._head, self._known, self._store = base, head, known, store
        self._added = set(only_in(head, base))
        self._successors: dict[tuple[str, str], list[Unit]] = defaultdict(list)
        for unit in head.units:
            self._successors[unit.identity].append(unit)
        self.is_incomplete = False
        """The store cut an answer short, or shows this reader only some DAGs."""

    def datasets(self, change: Change) -> list[Table]:
        return self._known.datasets(
            change.table, [unit.task_id for unit in self._base.units if change.table in unit.outputs]
        )

    def of(self, change: Change) -> Affected:
        claims: list[tuple[Unit, ClaimedUse]]
        claims = [(change.selected_by, "passed on")] if change.selected_by else list(self._claims(change))
        unmatched = {at for at, (unit, use) in enumerate(claims) if use == "reads" and unit in self._added}
        stated = [self._claim(unit, use) for unit, use in claims]
        found: dict[str, AffectedReader] = {}
        gaps: list[NamedGap] = []
        for dataset in self.datasets(change):
            answer = ask(self._store, readers, name=dataset["uri"], column=change.column, claims=stated)
            unmatched -= set(answer["recognised"])
            self.is_incomplete |= answer["truncated"] or answer["limited"]
            gaps += [gap for gap in answer["gaps"] if gap not in gaps]
            for job in answer["readers"]:
                if job["id"] not in found or _is_surer(job, found[job["id"]]):
                    found[job["id"]] = _known_reader(job)
        affected = [*found.values(), *(_new_reader(claims[at][0]) for at in sorted(unmatched))]
        if not change.is_certain or (change.selected_by and self._changes_any(affected)):
            for each in affected:
                each["certainty"] = "possible"
                each["by_name"] = False
        affected.sort(key=lambda each: (each["certainty"], not each["consumer"], each["name"]))
        return Affected(affected, gaps)

    def _changes_any(self, affected: list[AffectedReader]) -> bool:
        """Beyond a task's Python code the SQL cannot tell whether a changed reader was mended."""
        changed = {f"{unit.dag_id}.{unit.task_id}" for unit in self._added}
        return any(reader["name"] in changed for reader in affected)

    def _claims(self, change: Change) -> Iterator[tuple[Unit, ClaimedUse]]:
        for unit in self._head.units:
            if self._uses(unit, change) and (change.column or change.table not in unit.outputs):
                yield unit, "reads"
        for unit in self._base.units:
            if counterpart(change.table, unit.reads) and self._is_fully_read(unit):
                now = [self._uses(each, change) for each in self._successors[unit.identity]]
                if not now:
                    yield unit, "removed"
                elif all(use is False for use in now):
                    yield unit, "never" if self._uses(unit, change) is False else "stopped"

    def _is_fully_read(self, unit: Unit) -> bool:
        """A task that is still there, with no SQL that can be found, may read anything."""
        is_found = bool(self._successors[unit.identity]) or not self._head.keeps_task(unit)
        return is_found and unit.path not in self._head.unreadable

    def _uses(self, unit: Unit, change: Change) -> bool | None:
        return unit.uses(counterpart(change.table, unit.reads) or change.table, change.column)

    def _claim(self, unit: Unit, use: ClaimedUse) -> Claim:
        outputs = [dataset["id"] for key in unit.outputs for dataset in self._known.datasets(key)]
        return Claim(use, unit.dag_id, unit.task_id, outputs)


def _is_surer(job: Reader, known: AffectedReader) -> bool:
    return job["certainty"] == "certain" or (known["certainty"] != "certain" and job["by_name"])


def _known_reader(job: Reader) -> AffectedReader:
    through = [place_text(step["name"], step["column"]) for step in job["path"] if step["name"]]
    is_consumer = job["consumer"]
    return {
        "name": job["name"],
        "type": (job["type"] or "consumer").lower() if is_consumer else "job",
        "consumer": is_consumer,
        "certainty": job["certainty"],
        "by_name": job["by_name"],
        "owners": job["owners"],
        "through": through,
    }


def _new_reader(unit: Unit) -> AffectedReader:
    name = ".".join(filter(None, [unit.dag_id, unit.task_id])) or unit.path.name
    return {
        "name": name,
        "type": "new SQL",
        "consumer": False,
        "certainty": "certain",
        "by_name": False,
        "owners": [],
        "through": [],
    }
