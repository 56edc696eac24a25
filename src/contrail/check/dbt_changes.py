"""What a change to a dbt project takes away: models, sources and columns."""

from collections.abc import Iterator, Sequence

from contrail.check.changes import Change, ChangeKind
from contrail.check.dbt_models import Model
from contrail.check.dbt_revision import DbtRevision
from contrail.check.names import key_of
from contrail.check.table_names import TableNames
from contrail.code.places import Place
from contrail.code.scripts import readable


class DbtComparison:
    def __init__(self, base: DbtRevision, head: DbtRevision) -> None:
        self.base = base
        self.head = head
        self.edited = [model for key, model in head.models.items() if self._is_edited(key)]
        """With the new ones."""

    def _is_edited(self, key: str) -> bool:
        return key not in self.base.models or self.base.models[key].code != self.head.models[key].code

    @property
    def is_empty(self) -> bool:
        places = [{key: _location(model) for key, model in each.models.items()} for each in (self.base, self.head)]
        return not self.edited and places[0] == places[1]

    def changes(self, names: TableNames) -> list[Change]:
        found = [change for old in self.base.models.values() for change in self._of_model(old, names)]
        found += (change for model in self.edited for change in self._of_switched_parent(model))
        return sorted(found, key=lambda change: (change.table, change.column or ""))

    def _of_model(self, old: Model, names: TableNames) -> Iterator[Change]:
        new = self.head.models.get(old.key)
        # A file that cannot be read may still declare it.
        is_certain = not any(path.is_relative_to(old.root) for path, _ in self.head.unreadable())
        if old.node.kind in ("source", "test"):
            if not new and old.node.kind == "source":
                yield Change(old.label.lower(), None, "no longer declared", old.place, None, is_certain, key=old.key)
            return
        heir = new if new and _location(new) == _location(old) else self._heir(old)
        table = old.table or old.label.lower()
        if not new or (old.table and not heir):
            successor = new or heir or self._successor(old)
            new_name = None
            if successor:
                new_name = successor.label if heir else successor.table
            kind: ChangeKind = "renamed" if new_name and new_name != table else "no longer written"
            where = (new or old).place
            change = Change(table, None, kind, where, new_name if kind == "renamed" else None, is_certain)
            yield change._replace(key=None if new else old.key, model=None if heir else old)
        later = new or heir
        if later and later.code != old.code:
            for change in self._lost_columns(old, later, names.columns_of(old)):
                yield change._replace(table=table, key=later.key, model=old if heir else None)

    def _heir(self, old: Model) -> Model | None:
        """The model that now builds the same table."""
        namesakes = self.head.by_table_name.get(old.table or "", ())
        same = (each for each in namesakes if each.node.kind != "source" and each.root == old.root)
        return next((each for each in same if _location(each) == _location(old)), None)

    def _successor(self, old: Model) -> Model | None:
        new = (each for each in self.edited if each.key not in self.base.models)
        return next((each for each in new if each.node.code == old.node.code), None)

    def _of_switched_parent(self, model: Model) -> Iterator[Change]:
        """It reads one model in the place of another, as after a rename or with a new latest version."""
        before = self.base.models.get(model.key)
        gone = before.parents - model.parents if before else set()
        added = model.parents - before.parents if before else set()
        if len(gone) == len(added) == 1:
            old, new = self.base.models.get(gone.pop()), self.head.models.get(added.pop())
            if old and new and not (new.table and _location(old) == _location(new)):
                for change in self._lost_columns(old, new, ()):
                    yield change._replace(kind="missing", new_name=None, key=new.key, only_for=model.key)

    def _lost_columns(self, old: Model, new: Model, in_store: Sequence[str]) -> Iterator[Change]:
        before, after = self.base.columns(old.key), self.head.columns(new.key)
        had = set(before.names)
        if not before.is_whole and after.is_whole:
            had |= {*in_store, *self.base.asked_of(old.key)}
        left_out = _left_out(new) - _left_out(old) - after.names
        if before.is_whole:
            left_out &= had
        gained = [name for name in new.columns.named if name not in had]
        table = new.table or new.label.lower()
        if new.failure or (new.columns.has_others and not new.columns.named):
            return  # Nothing is known of it, which `gaps` says.
        for column in (had - after.names) | left_out:
            if self._is_lost_upstream(old, new, column):
                continue
            # A star over a table whose columns are not known may still give it.
            is_certain = after.is_whole or column in left_out or not self._may_pass(new, column)
            new_name = _renamed(old, new, column, gained)
            yield Change(table, column, "renamed" if new_name else "dropped", new.place, new_name, is_certain)
        for column in new.columns.sometimes - old.columns.sometimes:
            if column in had:
                yield Change(table, column, "dropped", new.place, is_certain=False)

    def _is_lost_upstream(self, old: Model, new: Model, column: str) -> bool:
        """Through a star that is still there. That loss is reported where it begins."""
        stars = [star for star in new.columns.stars if star[0] in dict(old.columns.stars)]
        if column in old.columns.named:
            return False
        return any(column in self.base.columns(source).names - left_out for source, left_out in stars)

    def _may_pass(self, model: Model, column: str) -> bool:
        """Whether it may have a column that it is not known to have."""
        waiting, seen = [model], {model.key}
        while waiting:
            current = waiting.pop()
            if current.columns.has_others:
                return True
            before = self.base.models.get(current.key)
            for source, left_out in current.columns.stars:
                if column in left_out or source in seen:
                    continue
                seen.add(source)
                if before and _is_beside_star(before, source, column):
                    continue
                if source not in self.head.models:
                    return True
                waiting.append(self.head.models[source])
        return False

    def gaps(self) -> Iterator[tuple[Place, str]]:
        for model in self.edited:
            before = self.base.models.get(model.key)
            yield from ((model.place, readable(reason)) for reason in model.doubts())
            if before and before.failure and not model.failure:
                yield model.place, f"at the base, {before.label} {before.failure}"
            for key in model.parents - self.head.models.keys() - self.base.models.keys():
                absent = self.head.projects[model.root].absent.get(key)
                if absent and not (before and key in before.parents):
                    yield model.place, f"{model.label} refers to {absent.name}, which is in none of the project's files"


def _location(model: Model) -> tuple[str | None, ...]:
    return model.table, *map(model.setting, ("database", "schema", "target_schema"))


def _left_out(model: Model) -> set[str]:
    """What each of its stars leaves out, as by EXCEPT."""
    lists = [set(left_out) for _, left_out in model.columns.stars]
    return set.intersection(*lists) - set(model.columns.named) if lists else set()


def _is_beside_star(model: Model, source: str, column: str) -> bool:
    """Then the star's table has no column of that name, unless the model's own takes its place."""
    is_beside = column in model.columns.named and source in dict(model.columns.stars)
    return is_beside and column not in model.needs.named_of(source)


def _renamed(old: Model, new: Model, column: str, gained: list[str]) -> str | None:
    """The one new column that is made from just what the lost one was."""

    def sources(model: Model, name: str) -> set[tuple[str, str]]:
        edges = (edge for statement in model.needs.statements for edge in statement.step.columns)
        fitting = (edge for edge in edges if edge.type == "DIRECT" and (edge.target_column or "").lower() == name)
        return {(key_of(edge.source), edge.source_column.lower()) for edge in fitting}

    origin = sources(old, column)
    fitting = [name for name in gained if origin and sources(new, name) == origin]
    return fitting[0] if len(fitting) == 1 else None
