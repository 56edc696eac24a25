"""Line up the branches of a set operation, by position or by name."""

from contrail.sql.reading import Reading
from contrail.sql.relations import NOTHING, Field, Item, Lineage, Relation, Star, altered, merge


class Branches:
    """The result of `a UNION b UNION ...`, gathered in place so that thousands of branches take linear time."""

    def __init__(self, first: Relation, reading: Reading) -> None:
        self.reading = reading
        self.items = list(first.items)
        self.lineages = [set(_lineage(item)) for item in first.items]
        self.rows = set(first.rows)
        self.cte_depth = first.cte_depth
        self.by_name: list[Relation] = []
        """The later branches whose unknown columns are matched by name to those of a star."""

    def add(self, branch: Relation, by_name: bool) -> None:
        self.rows |= branch.rows
        self.cte_depth = max(self.cte_depth, branch.cte_depth)
        if by_name:
            self._add_by_name(branch)
        else:
            self._add_by_position(branch)

    def _add_by_position(self, branch: Relation) -> None:
        for index, (ours, theirs) in enumerate(zip(self.items, branch.items, strict=False)):
            if isinstance(ours, Star) or isinstance(theirs, Star):
                self._add_after_star(branch, index)
                return
            self.lineages[index] |= theirs.lineage

    def _add_after_star(self, branch: Relation, first_star: int) -> None:
        # Both sides are equally wide, so the fields after the last star line up from the right.
        shorter = min(len(self.items), len(branch.items))
        for back in range(1, shorter - first_star):
            if isinstance(self.items[-back], Star) or isinstance(branch.items[-back], Star):
                break
            self.lineages[-back] |= _lineage(branch.items[-back])
        ours = self.items[first_star]
        theirs = branch.items[first_star]
        self._add_tables(branch, first_star)
        if not isinstance(theirs, Star):
            self.reading.note_stars(Relation(self.items))
        elif not isinstance(ours, Star) or ours.label != theirs.label:
            self.reading.note_star(theirs)

    def _add_tables(self, branch: Relation, first_star: int) -> None:
        """A star stands for the tables of both sides, if each side has just that one, and in the same place."""
        ours = self.items[first_star]
        theirs = branch.items[first_star]
        is_one_each = len(branch.stars) == 1 == len(Relation(self.items).stars) and len(branch.items) == len(self.items)
        if isinstance(ours, Star) and isinstance(theirs, Star) and is_one_each and _are_alike(ours, theirs):
            self.items[first_star] = ours._replace(tables=ours.tables | theirs.tables)
        else:
            self.items = altered(self.items)

    def _add_by_name(self, branch: Relation) -> None:
        so_far = Relation(list(self.items))
        for item, lineage in zip(self.items, self.lineages, strict=True):
            if isinstance(item, Field):
                lineage |= self._find(branch, item.name)
        for item in branch.fields:
            if not so_far.named(item.name):
                self.items.append(item)
                self.lineages.append(set(item.lineage | self._find(so_far, item.name)))
        if branch.stars and not so_far.stars:
            self.items += branch.stars
            self.lineages += [set() for _ in branch.stars]
        elif branch.stars:
            self.by_name.append(branch)

    def _find(self, relation: Relation, name: str) -> Lineage:
        found = relation.named(name)
        if found:
            return found.lineage
        return self.reading.from_stars(relation.stars_with(name), name)

    def relation(self) -> Relation:
        items: list[Item] = []
        for item, lineage in zip(self.items, self.lineages, strict=True):
            if isinstance(item, Field):
                items.append(Field(item.name, frozenset(lineage)))
            else:
                items.append(self._widened(item))
        return Relation(items, frozenset(self.rows), cte_depth=self.cte_depth)

    def _widened(self, star: Star) -> Star:
        if not self.by_name:
            return star

        def resolve(name: str) -> Lineage:
            return star.resolve(name) | merge(self._find(branch, name) for branch in self.by_name)

        return star._replace(resolve=resolve, tables=frozenset())


def _are_alike(one: Star, other: Star) -> bool:
    return bool(one.tables and other.tables) and other.is_in_order and one.excluded == other.excluded


def _lineage(item: Item) -> Lineage:
    return item.lineage if isinstance(item, Field) else NOTHING
