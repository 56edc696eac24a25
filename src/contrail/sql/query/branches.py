"""Line up the branches of a set operation, by position or by name."""

from contrail.sql.reading import Reading
from contrail.sql.relations import (
    NOTHING,
    Field,
    Item,
    Lineage,
    Relation,
    Star,
)


class Branches:
    """Gathered in place so that thousands of them take linear time."""

    def __init__(self, first: Relation, reading: Reading) -> None:
        self.reading = reading
        self.items = list(first.items)
        self.lineages = [set(item.lineage) if isinstance(item, Field) else set() for item in first.items]
        self.rows, self.cte_depth = set(first.rows), first.cte_depth
        self.by_name: list[Relation] = []

    def add(self, branch: Relation, by_name: bool) -> None:
        self.rows |= branch.rows
        self.cte_depth = max(self.cte_depth, branch.cte_depth)
        if by_name:
            self._add_by_name(branch)
            return
        pairs = list(zip(self.items, branch.items, strict=False))
        leading = next((i for i, pair in enumerate(pairs) if any(isinstance(item, Star) for item in pair)), len(pairs))
        for index in range(leading):
            self.lineages[index] |= branch.fields[index].lineage if branch.stars else _lineage(branch.items[index])
        if leading == len(pairs):
            return
        # Both sides are equally wide, so the fields after the last star line up from the right.
        for back in range(1, len(pairs) - leading):
            if isinstance(self.items[-back], Star) or isinstance(branch.items[-back], Star):
                break
            self.lineages[-back] |= _lineage(branch.items[-back])
        ours, theirs = pairs[leading]
        if not (isinstance(ours, Star) and isinstance(theirs, Star) and ours.label == theirs.label):
            self.reading.note_star(theirs if isinstance(theirs, Star) else Relation(self.items).stars[0])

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
        return found.lineage if found else self.reading.from_stars(relation.stars_with(name), name)

    def relation(self) -> Relation:
        items = [
            Field(item.name, frozenset(lineage)) if isinstance(item, Field) else self._widened(item)
            for item, lineage in zip(self.items, self.lineages, strict=True)
        ]
        return Relation(items, frozenset(self.rows), cte_depth=self.cte_depth)

    def _widened(self, star: Star) -> Star:
        if not self.by_name:
            return star
        return star._replace(
            resolve=lambda name: star.resolve(name).union(*(self._find(b, name) for b in self.by_name))
        )


def _lineage(item: Item) -> Lineage:
    return item.lineage if isinstance(item, Field) else NOTHING
