"""The tables and columns that one revision drops, renames or no longer writes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from contrail.check.dbt_models import Model
from contrail.check.names import KnownTables, counterpart, key_of
from contrail.check.revision import Revision
from contrail.check.units import Output, Unit
from contrail.code.places import Place
from contrail.code.scripts import has_stand_in

Writers = list[tuple[Unit, Output]]
_Columns = dict[str, None]
"""Names in order."""
ChangeKind = Literal["dropped", "renamed", "no longer written", "no longer selected", "no longer declared", "missing"]


class Change(NamedTuple):
    table: str
    column: str | None
    kind: ChangeKind
    place: Place
    new_name: str | None = None
    is_certain: bool = True
    """False where SQL that could not be read may still write it."""
    selected_by: Unit | None = None
    """The task whose query no longer gives the column. Only what lies beyond that task loses it."""
    model: Model | None = None
    """The dbt model whose table loses it."""
    key: str | None = None
    """The key of the dbt node that loses it. A model can be renamed and keep its table, or the other way round."""
    only_for: str | None = None
    """The key of the dbt model that now reads this node in the place of one that had the column."""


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
        self._head = head
        self._known = known
        # A unit that was edited is among both of these.
        self._removed = only_in(base, head)
        self._added = only_in(head, base)
        self._before = writers_of(base.units)
        self._after = writers_of(head.units)
        self._rewritten = writers_of(self._added)

    def changes(self, of_schemas: Iterable[Change] = ()) -> list[Change]:
        """One for each table or column. Where a whole table goes, its columns are not listed."""
        with_schema = [change for change in of_schemas if not self._is_made_again(change)]
        found: dict[tuple[str, str | None], Change] = {}
        for change in (*self._newly_stated(), *with_schema, *self._implied()):
            if (change.table, None) not in found:
                found.setdefault((change.table, change.column), change)
        unselected = {
            (change.table, change.column, change.selected_by): change
            for change in self._unselected()
            if (change.table, change.column) not in found
        }
        return sorted([*found.values(), *unselected.values()], key=lambda change: (change.table, change.column or ""))

    def _newly_stated(self) -> Iterator[Change]:
        """By a DROP, a RENAME or an ALTER that the base did not have."""
        old = {(change.table, change.column, change.kind) for unit in self._removed for change in _stated(unit)}
        for unit in self._added:
            for change in _stated(unit):
                if (change.table, change.column, change.kind) not in old and not self._is_made_again(change):
                    yield change

    def _is_made_again(self, change: Change) -> bool:
        """A table that is dropped to be made again does not go away. An old migration will not make it again."""
        if change.column:
            return False
        for unit, output in self._after.get(change.table, ()):
            will_run = output.is_filled or unit in self._added or unit.task_id
            if output.is_defined and will_run:
                return True
        return any(key_of(new) == change.table for unit in self._added for new in unit.effect.renames.values())

    def _implied(self) -> Iterator[Change]:
        """By what the tasks write now, against what they wrote."""
        for key in {*writers_of(self._removed), *self._rewritten}:
            before = self._before.get(key, [])
            after = self._after.get(counterpart(key, self._after, self._before) or "", [])
            filled = _filling(before)
            is_certain = not any(self._may_be_hidden(unit) for unit, _ in before if unit in self._removed)
            if filled and not _filling(after):
                unit, output = filled[0]
                successor = self._successor(unit, output)
                kind: ChangeKind = "renamed" if successor else "no longer written"
                yield Change(key, None, kind, output.place, successor, is_certain)
            elif after:
                yield from self._lost_columns(key, before, after, is_certain=is_certain)

    def _unselected(self) -> Iterator[Change]:
        """The columns that a task's query gave at the base, and does not give now."""
        successors = {unit.identity: unit for unit in self._added}
        for unit in self._removed:
            now = successors.get(unit.identity)
            if not now or any(statement.unresolved for _, statement in now.statements):
                continue
            places = {column.name.lower(): place for column, place in now.results()}
            if not places or any(map(has_stand_in, places)):
                continue
            place = next(iter(places.values()))
            lost = [column for column, _ in unit.results() if column.name and column.name.lower() not in places]
            sources = [source for column in lost for source in column.sources if source.type == "DIRECT"]
            for source in sources:
                yield Change(key_of(source.node), source.column.lower(), "no longer selected", place, selected_by=now)

    def _lost_columns(self, key: str, before: Writers, after: Writers, *, is_certain: bool) -> Iterator[Change]:
        """Those that a new definition leaves out, and those that nothing fills any more."""

        def lost(kind: ChangeKind, had: _Columns, has: _Columns, writers: Writers) -> Iterator[Change]:
            if not writers or any(output.has_unknown_columns for _, output in writers):
                return
            edited = [output for unit, output in writers if unit in self._added]
            place = edited[0].place if edited else writers[0][1].place
            new_columns = [name for name in has if name not in had]
            for column in had.keys() - has.keys():
                new_name = _renamed(key, column, before, after, new_columns)
                yield Change(key, column, "renamed" if new_name else kind, place, new_name, is_certain)

        defining = [(unit, output) for unit, output in after if output.is_defined and unit in self._added]
        if defining:
            defined = _columns(defining) | self._added_by_alter(key)
            yield from lost("dropped", self._columns_at_base(key, before), defined, defining)
        filling = _filling(after)
        yield from lost("no longer written", _columns(_filling(before)), _columns(filling), filling)

    def _columns_at_base(self, key: str, before: Writers) -> _Columns:
        """Those that the code defined. The store's are added where the code does not list them all."""
        columns = _columns((unit, output) for unit, output in before if output.is_defined)
        if not any(output.is_whole_definition for _, output in before):
            columns |= dict.fromkeys(name.lower() for name in self._known.columns(key))
        return columns

    def _added_by_alter(self, key: str) -> _Columns:
        statements = [statement for unit in self._head.units for _, statement in unit.statements]
        changes = [change for statement in statements for change in statement.column_changes]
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
        if any(path in self._head.unreadable for path in unit.paths):
            return True
        successors = [each for each in self._added if each.identity == unit.identity]
        if successors:
            # Only a gap that is new can explain a write that is gone.
            known = {reason for _, reason in unit.gaps()}
            return any(reason not in known for each in successors for _, reason in each.gaps())
        neighbours = (each for each in self._added if each.path == unit.path)
        return self._head.keeps_task(unit) or any(any(each.gaps()) for each in neighbours)


def _stated(unit: Unit) -> Iterator[Change]:
    """What a unit's DROP, RENAME and ALTER statements take away."""
    for old, new in unit.effect.renames.items():
        yield Change(key_of(old), None, "renamed", unit.place_of(old), key_of(new))
    for node, lifecycle in unit.effect.lifecycle.items():
        if lifecycle == "DROP":
            yield Change(key_of(node), None, "dropped", unit.place_of(node))

    gone: dict[tuple[str, str], Change] = {}
    for script, statement in unit.statements:
        for node, action, column, new_name in statement.column_changes:
            table = key_of(node)
            if action in ("drop", "rename") and node not in statement.step.temporary:
                kind: ChangeKind = "dropped" if action == "drop" else "renamed"
                place = script.place_of(statement.line)
                gone[table, column.lower()] = Change(table, column.lower(), kind, place, new_name)
            if action in ("add", "rename"):
                gone.pop((table, (new_name or column).lower()), None)  # A column of that name is back.
    yield from gone.values()


def _filling(writers: Writers) -> Writers:
    return [(unit, output) for unit, output in writers if output.is_filled]


def _columns(writers: Iterable[tuple[Unit, Output]]) -> _Columns:
    return {name: None for _, output in writers for name in output.columns}


def _renamed(key: str, column: str, before: Writers, after: Writers, new_columns: list[str]) -> str | None:
    """The one new column that is made from just what the lost one was."""

    def sources(writers: Writers, name: str) -> set[tuple[str, str]]:
        edges = (edge for unit, _ in writers for edge in unit.effect.columns if edge.type == "DIRECT")
        fitting = (edge for edge in edges if (key_of(edge.target), (edge.target_column or "").lower()) == (key, name))
        return {(key_of(edge.source), edge.source_column.lower()) for edge in fitting}

    origin = sources(before, column)
    fitting = [name for name in new_columns if origin and sources(after, name) == origin]
    if len(fitting) == 1:
        return fitting[0]
    return None
