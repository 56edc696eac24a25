"""The tables and columns that one revision drops, renames or no longer writes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from contrail.check.names import KnownTables, counterpart, key_of
from contrail.check.revision import Revision
from contrail.check.units import Output, Unit
from contrail.code.places import Place
from contrail.code.scripts import has_stand_in

Writers = list[tuple[Unit, Output]]


class Change(NamedTuple):
    table: str
    column: str | None
    kind: Literal["dropped", "renamed", "no longer written", "no longer selected"]
    place: Place
    new_name: str | None = None
    is_certain: bool = True
    """False where SQL that could not be read may still write it."""
    selected_by: Unit | None = None
    """The task whose query no longer gives the column. Only what lies beyond that task loses it."""


def only_in(revision: Revision, other: Revision) -> list[Unit]:
    """The units that are new or changed. One that only moved to another file is neither."""
    same = {(unit.dag_id, unit.work.task_id, unit.text) for unit in other.units}
    return [unit for unit in revision.units if (unit.dag_id, unit.work.task_id, unit.text) not in same]


def writers_of(units: Iterable[Unit]) -> dict[str, Writers]:
    writers = defaultdict(list)
    for unit in units:
        for key, output in unit.outputs.items():
            writers[key].append((unit, output))
    return dict(writers)


class Comparison:
    def __init__(self, base: Revision, head: Revision, known: KnownTables) -> None:
        self._base, self._head, self._known = base, head, known
        self._removed, self._added = only_in(base, head), only_in(head, base)
        self._before, self._after = writers_of(base.units), writers_of(head.units)
        self._rewritten = writers_of(self._added)

    def changes(self) -> list[Change]:
        stated = {change[:3] for change in self._stated(self._removed)}
        new = [change for change in self._stated(self._added) if change[:3] not in stated]
        found: dict[tuple[str, str | None], Change] = {}
        for change in (*filter(self._lasts, new), *self._implied()):
            if (change.table, None) not in found:
                found.setdefault(change[:2], change)
        unselected = {(*each[:2], each.selected_by): each for each in self._unselected() if each[:2] not in found}
        return sorted([*found.values(), *unselected.values()], key=lambda change: (change.table, change.column or ""))

    def _stated(self, units: list[Unit]) -> Iterator[Change]:
        """By DROP, RENAME and ALTER."""
        for unit in units:
            for old, new in unit.effect.renames.items():
                yield Change(key_of(old), None, "renamed", unit.place_of(old), key_of(new))
            for node, fate in unit.effect.lifecycle.items():
                if fate == "DROP":
                    yield Change(key_of(node), None, "dropped", unit.place_of(node))
            gone: dict[tuple[str, str], Change] = {}
            for script, statement in unit.statements:
                for table, action, column, new_name in statement.column_changes:
                    key, place = (key_of(table), column.lower()), script.place_of(statement.line)
                    if action in ("drop", "rename") and table not in statement.step.temporary:
                        gone[key] = Change(*key, "dropped" if action == "drop" else "renamed", place, new_name)
                    if action in ("add", "rename"):
                        gone.pop((key[0], (new_name or column).lower()), None)
            yield from gone.values()

    def _lasts(self, change: Change) -> bool:
        """A table that is dropped to be made again does not go away. An old migration will not make it again."""
        if change.column:
            return True
        renamed_to = {key_of(new) for unit in self._added for new in unit.effect.renames.values()}
        makers = (pair for pair in self._after.get(change.table, ()) if pair[1].is_defined)
        is_made = any(output.is_filled or unit in self._added or unit.task_id for unit, output in makers)
        return not is_made and change.table not in renamed_to

    def _implied(self) -> Iterator[Change]:
        """By what the tasks write now, against what they wrote."""
        for key in {*writers_of(self._removed), *self._rewritten}:
            before = self._before.get(key, [])
            after = self._after.get(counterpart(key, self._after, self._before) or "", [])
            filled = [pair for pair in before if pair[1].is_filled]
            is_certain = not any(self._may_be_hidden(unit) for unit, _ in before if unit in self._removed)
            if filled and not any(output.is_filled for _, output in after):
                successor = self._successor(*filled[0])
                kind: Literal["renamed", "no longer written"] = "renamed" if successor else "no longer written"
                yield Change(key, None, kind, filled[0][1].place, successor, is_certain)
            elif after:
                yield from self._lost_columns(key, before, after, is_certain=is_certain)

    def _unselected(self) -> Iterator[Change]:
        successors = {unit.identity: unit for unit in self._added}
        for unit in self._removed:
            now = successors.get(unit.identity)
            if not now or any(statement.unresolved for _, statement in now.statements):
                continue
            places = {column.name.lower(): place for column, place in now.results()}
            if not places or any(map(has_stand_in, places)):
                continue
            for column, _ in unit.results():
                for source in column.sources if column.name and column.name.lower() not in places else ():
                    if source.type == "DIRECT":
                        where = (key_of(source.node), source.column.lower())
                        yield Change(*where, "no longer selected", next(iter(places.values())), selected_by=now)

    def _lost_columns(self, key: str, before: Writers, after: Writers, *, is_certain: bool) -> Iterator[Change]:
        defining = [pair for pair in after if pair[1].is_defined and pair[0] in self._added]
        filling = [pair for pair in after if pair[1].is_filled]
        defined = _columns(pair for pair in before if pair[1].is_defined)
        if not any(output.is_whole_definition for _, output in before):
            defined |= dict.fromkeys(name.lower() for name in self._known.columns(key))
        written = _columns(pair for pair in before if pair[1].is_filled)
        for kind, had, writers in (("dropped", defined, defining), ("no longer written", written, filling)):
            if not writers or any(output.has_unknown_columns for _, output in writers):
                continue
            has = _columns(writers)
            if kind == "dropped":
                has |= self._added_by_alter(key)
            place = next((output for unit, output in writers if unit in self._added), writers[0][1]).place
            for column in had.keys() - has.keys():
                new_name = _renamed(key, column, before, after, [name for name in has if name not in had])
                yield Change(key, column, "renamed" if new_name else kind, place, new_name, is_certain)  # type: ignore[arg-type]

    def _added_by_alter(self, key: str) -> dict[str, None]:
        changes = (
            each for unit in self._head.units for _, statement in unit.statements for each in statement.column_changes
        )
        return {each.column.lower(): None for each in changes if each.action == "add" and key_of(each.table) == key}

    def _successor(self, unit: Unit, output: Output) -> str | None:
        """A new table that the same task fills with the same columns."""
        for key, writers in self._rewritten.items():
            alike = (each.columns == output.columns and other.identity == unit.identity for other, each in writers)
            if key not in self._before and not has_stand_in(key) and any(alike):
                return key
        return None

    def _may_be_hidden(self, unit: Unit) -> bool:
        """Whether what a unit wrote may still be written, in a way that cannot be read."""
        if not self._head.unreadable.keys().isdisjoint({unit.path, *(each.place.path for each in unit.work.scripts)}):
            return True
        if successors := [each for each in self._added if each.identity == unit.identity]:
            known = {reason for _, reason in unit.gaps()}
            return any(reason not in known for each in successors for _, reason in each.gaps())
        neighbours = (each for each in self._added if each.path == unit.path)
        return self._head.keeps_task(unit) or any(any(each.gaps()) for each in neighbours)


def _columns(writers: Iterable[tuple[Unit, Output]]) -> dict[str, None]:
    return {name: None for _, output in writers for name in output.columns}


def _renamed(key: str, column: str, before: Writers, after: Writers, new_columns: list[str]) -> str | None:
    """The one new column that is made from just what the lost one was."""

    def sources(writers: Writers, name: str) -> set[tuple[str, str]]:
        edges = (edge for unit, _ in writers for edge in unit.effect.columns if edge.type == "DIRECT")
        fitting = (edge for edge in edges if (key_of(edge.target), (edge.target_column or "").lower()) == (key, name))
        return {(key_of(edge.source), edge.source_column.lower()) for edge in fitting}

    origin = sources(before, column)
    fitting = [name for name in new_columns if origin and sources(after, name) == origin]
    return fitting[0] if len(fitting) == 1 else None
