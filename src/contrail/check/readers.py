"""Follow a loss downstream through the repository's SQL and through the store, each taking over where the other ends.

For a task or a model in the repository, the proposed SQL counts. So one that the same change mends is no reader.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Final, NamedTuple

from contrail.answers.questions.readers import Claim, ClaimedUse, Reader, readers
from contrail.answers.questions.tables import Table
from contrail.answers.replies import NamedGap
from contrail.answers.wording import place_text
from contrail.check.changes import Change, only_in
from contrail.check.dbt_readers import DbtReaders
from contrail.check.losses import AffectedReader, Found, Loss
from contrail.check.names import KnownTables, counterpart, known_ending
from contrail.check.needs import STAR, Use, names
from contrail.check.removed_tasks import RemovedTasks
from contrail.check.revision import Revision
from contrail.check.table_names import TableNames
from contrail.check.units import Unit
from contrail.client.typed import Asked, ask
from contrail.code.scripts import readable

MOST_LOSSES: Final = 20_000
"""The tables and columns that one change is followed through."""
_CLAIMED: Final[dict[str, ClaimedUse]] = {"needs": "reads", "passes": "stopped", "maybe": "unsure"}
"""A star is followed here, so that the store does not take its task for a reader."""


class Affected(NamedTuple):
    readers: list[AffectedReader]
    gaps: list[NamedGap]


@dataclass
class Surroundings:
    base: Revision
    head: Revision
    known: KnownTables
    store: Asked
    table_names: TableNames
    dbt: DbtReaders
    removed: RemovedTasks
    read_naming: Callable[[str], set[Path]]
    """Reads the files that hold a word into both revisions, and gives them."""
    shown: Callable[[Path], str]


class Readers:
    def __init__(self, around: Surroundings) -> None:
        self._around = around
        self._base, self._head, self._known = around.base, around.head, around.known
        self._added = set(only_in(self._head, self._base))
        self.is_incomplete = False
        """An answer was cut short, or the store shows this reader only some DAGs."""

    def datasets(self, change: Change) -> list[Table]:
        return self._datasets(self._start(change))

    def _start(self, change: Change) -> Loss:
        is_dbts = change.key or change.model
        return Loss(
            readable(change.table),
            change.column,
            table=None if is_dbts else change.table,
            model=change.model,
            key=change.key,
            only_for=change.only_for,
        )

    def _datasets(self, loss: Loss) -> list[Table]:
        if loss.model:
            return self._around.table_names.datasets_of(loss.model)
        if not loss.table:
            return []
        return self._known.datasets(
            loss.table, [each.task_id for each in self._base.units if loss.table in each.outputs]
        )

    def of(self, change: Change) -> Affected:
        found = Found()
        start = self._start(change)
        if change.selected_by:
            self._ask(start, [self._claim(change.selected_by, "passed on")], found)
        else:
            found.waiting.append(start)
        while loss := found.next_loss():
            if len(found.followed) > MOST_LOSSES:
                self.is_incomplete = True
                break
            self._follow(loss, found)
        is_gone = self._around.removed.is_surely_gone
        affected = [each for each in found.readers.values() if each["consumer"] or not is_gone(each["name"])]
        if not change.is_certain or (change.selected_by and self._changes_any(affected)):
            for each in affected:
                each["certainty"] = "possible"
                each["by_name"] = False
        affected.sort(key=lambda each: (each["certainty"], not each["consumer"], each["name"]))
        return Affected(affected, [gap for gap in found.gaps if not is_gone(gap["task"])])

    def _changes_any(self, affected: list[AffectedReader]) -> bool:
        """Beyond a task's Python code the SQL cannot tell whether a changed reader was mended."""
        changed = {f"{unit.dag_id}.{unit.task_id}" for unit in self._added}
        return any(reader["name"] in changed for reader in affected)

    def _follow(self, loss: Loss, found: Found) -> None:
        claims = self._around.dbt.follow(loss, found)
        if not loss.last_name:
            return
        paths = self._around.read_naming(loss.last_name)
        uses = {unit: use for unit in self._head.readers_of(loss.last_name) if (use := self._use(unit, loss))}
        of_units = [(unit, _CLAIMED[use.how]) for unit, use in uses.items()]
        all_claims = [self._claim(unit, use) for unit, use in (*of_units, *self._no_longer_reading(loss, uses))]
        claims = [*claims, *self._around.removed.claims()]
        recognised = self._ask(loss, all_claims + claims, found) if not loss.is_from_store else set()
        for at, (unit, use) in enumerate(uses.items()):
            self._add_task(unit, use, loss, found, is_recognised=at in recognised)
        for path in sorted(paths):
            if self._may_hide_reader(path, loss, uses):
                found.add(loss, self._around.shown(path), "file that was not understood", is_certain=False)

    def _names_for(self, unit: Unit, loss: Loss) -> set[str]:
        """What a task's SQL calls the table."""
        if loss.model:
            return {key for key in unit.reads if self._around.table_names.is_table_of(loss.model, key)}
        return set(filter(None, [counterpart(loss.table or "", unit.reads)]))

    def _use(self, unit: Unit, loss: Loss) -> Use | None:
        keys = self._names_for(unit, loss)
        if not keys or (loss.column is None and not keys.isdisjoint(unit.outputs)):
            return None
        return unit.needs.use(keys, loss.column, lambda table: self._has_column(table, loss.column))

    def _has_column(self, table: str, column: str | None) -> bool:
        in_code = (unit.outputs[table].columns for unit in self._head.units if table in unit.outputs)
        return any(column in columns for columns in in_code) or column in set(
            map(str.lower, self._known.columns(table))
        )

    def _no_longer_reading(self, loss: Loss, uses: dict[Unit, Use]) -> Iterator[tuple[Unit, ClaimedUse]]:
        for unit in self._base.readers_of(loss.last_name):
            if not self._names_for(unit, loss) or unit.path in self._head.unreadable:
                continue
            now = [each for each in self._head.units if each.identity == unit.identity]
            if not now:
                # A task that is still there, with no SQL that can be found, may read anything.
                if not self._head.keeps_task(unit):
                    yield unit, "removed"
            elif not any(each in uses or any(each.gaps()) or self._writes(each, loss) for each in now):
                yield unit, "stopped" if self._use(unit, loss) else "never"

    def _writes(self, unit: Unit, loss: Loss) -> bool:
        """It both reads and fills a table that is lost as a whole."""
        return loss.column is None and not self._names_for(unit, loss).isdisjoint(unit.outputs)

    def _claim(self, unit: Unit, use: ClaimedUse) -> Claim:
        outputs = [dataset["id"] for key in unit.outputs for dataset in self._known.datasets(key)]
        return Claim(use, unit.dag_id, unit.task_id, outputs)

    def _ask(self, loss: Loss, claims: list[Claim], found: Found) -> set[int]:
        """Return the positions of the claims that fit a job which the store has as a reader."""
        recognised = set()
        for dataset in self._datasets(loss):
            answer = ask(self._around.store, readers, name=dataset["uri"], column=loss.column, claims=claims)
            recognised.update(answer["recognised"])
            self.is_incomplete |= answer["truncated"] or answer["limited"]
            found.gaps += [gap for gap in answer["gaps"] if gap not in found.gaps]
            for job in answer["readers"]:
                if not self._around.dbt.stands_for(job, dataset):
                    found.keep(_known_reader(job, loss))
            for spot in answer.get("reached", ()):  # An older server does not say.
                name = spot["name"].lower()
                onward = loss.then(spot["name"], spot["column"], is_certain=spot["certainty"] == "certain")
                found.waiting.append(replace(onward, table=name, is_from_store=True))
        return recognised

    def _add_task(self, unit: Unit, use: Use, loss: Loss, found: Found, *, is_recognised: bool) -> None:
        is_passed_on = use.how == "passes" and loss.is_gone
        if is_recognised and use.how != "passes":
            return  # The store has named it, and has gone on from there.
        if not is_recognised and self._reads_a_namesake(unit, loss):
            return
        name = ".".join(filter(None, [unit.dag_id, unit.task_id])) or unit.path.name
        is_certain = use.how != "maybe" and (is_recognised or self._is_surely_the_table(unit, loss))
        if not is_passed_on:
            kind = "new SQL" if unit in self._added else "task" if unit.task_id else "SQL that no task is seen to run"
            found.add(loss, name, kind, is_certain=is_certain)
        for table, column in use.reaches:
            if known_ending(table):
                onward = loss.then(readable(table), column, is_certain=is_certain)
                found.waiting.append(replace(onward, table=table, is_gone=is_passed_on))

    def _reads_a_namesake(self, unit: Unit, loss: Loss) -> bool:
        """Whether the task's runs show that it means another table by this name."""
        if unit in self._added:
            return False
        lost = {each["id"] for each in self._datasets(loss)}
        claims = [self._claim(unit, "unsure")]
        fitting = (each for key in self._names_for(unit, loss) for each in self._known.datasets(key))
        others = (each["uri"] for each in fitting if each["id"] not in lost)
        return any(ask(self._around.store, readers, name=uri, claims=claims)["recognised"] for uri in others)

    def _is_surely_the_table(self, unit: Unit, loss: Loss) -> bool:
        """Whether SQL that the store does not have as a reader will run, and means this table by its name."""
        if unit in self._added:
            return True
        if not unit.task_id:  # such as an old migration
            return False
        job = f"{unit.dag_id}.{unit.task_id}"
        has_run = any(job in each["writers"] for key in unit.outputs for each in self._known.datasets(key))
        if has_run and self._datasets(loss) and not loss.is_from_store:
            return False
        keys = [*self._names_for(unit, loss), *filter(None, [loss.table])]
        if all("." in known_ending(key) for key in keys):
            return True
        # A bare name is the same table only in the same database.
        writers = [each for each in self._base.units if loss.table in each.affected]
        return bool(unit.connections) and any(each.connections == unit.connections for each in writers)

    def _may_hide_reader(self, path: Path, loss: Loss, uses: dict[Unit, Use]) -> bool:
        """A file that names the table, in code that could not be read."""

        def may_use(text: str) -> bool:
            return loss.column is None or names(text, loss.column) or STAR.search(text) is not None

        text = self._head.text(path)
        if not names(text, loss.last_name):
            return False
        if path in self._head.unreadable:
            return may_use(text)
        if any(names(sql, loss.last_name) and may_use(sql) for sql, _ in self._head.loose_sql(path)):
            return True
        units = (each for each in self._head.units if path in each.paths and each not in uses)
        return any(each.may_read(loss.last_name) and may_use(text) for each in units)


def _known_reader(job: Reader, loss: Loss) -> AffectedReader:
    through = [place_text(step["name"], step["column"]) for step in job["path"] if step["name"]]
    is_consumer = job["consumer"]
    return {
        "name": job["name"],
        "type": (job["type"] or "consumer").lower() if is_consumer else "job",
        "consumer": is_consumer,
        "certainty": job["certainty"] if loss.is_certain else "possible",
        "by_name": job["by_name"] and loss.is_certain,
        "owners": job["owners"],
        "through": [*loss.through, *through],
    }
