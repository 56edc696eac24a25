"""Join names into datasets: by symlinks, by users' aliases, and by the roots that hold `key=value` partitions."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field

from sqlalchemy import select

from contrail.model.lineage import DatasetId
from contrail.model.names import holds_files
from contrail.model.paths import fold_path
from contrail.store.database import ids
from contrail.store.database import tables as t
from contrail.store.database.db import Db, Row, among, unindexed
from contrail.store.derive import listing, registry

_MOST_PARTITION_KEYS = 16
_PRECEDENCE_OF_TARGET = {"symlink": 1, "root": 2, "alias": 4}
_NAMES = select(t.names.c.id, t.names.c.dataset_id, t.names.c.is_merged, t.names.c.namespace, t.names.c.name)
_MERGES_FROM = select(t.merges).where(among(t.merges.c.name_id))
_MERGES_TO = select(t.merges).where(among(t.merges.c.other_id))

Merge = tuple[int, str, int]


@dataclass
class Changes:
    new: dict[int, DatasetId] = field(default_factory=dict)
    roots: set[int] = field(default_factory=set)
    redescribed: set[int] = field(default_factory=set)


def merge(db: Db, changes: Changes) -> set[int]:
    """Record the merges into roots that a batch brings, and return the names whose datasets they may change."""
    name_ids: set[int] = set()
    new = changes.new
    roots = changes.roots
    while new or roots:
        possible = [(root_id, key) for key, name in new.items() for root_id in _possible_roots(name)]
        db.insert(t.possible_roots, possible)
        folded = _folded_below(db, roots.union(root_id for root_id, _ in possible), roots, new)
        db.insert(t.merges, {(key, "root", ids.name_id(*target)) for key, target in folded})
        name_ids.update(key for key, _ in folded)
        # A name that others fold into may itself lie below a root.
        new = registry.ensure_names(db, {target for _, target in folded}) if folded else {}
        roots = set()
    return name_ids


def regroup(db: Db, name_ids: Collection[int]) -> tuple[set[int], set[int]]:
    """Work out the datasets around some names again. Return them, and the jobs that use a name which moved."""
    if not name_ids:
        return set(), set()
    former = registry.dataset_ids(db, name_ids).values()
    reached, merges = _reach(db, {*name_ids, *registry.names_of(db, former)})
    rows = {row.id: row for row in db.rows(_NAMES.where(among(t.names.c.id, reached)))}
    split_off = set(db.values(select(t.separations.c.id)))
    # A split undoes the store's own merges, and not a user's alias.
    merges = {each for each in merges if each[1] == "alias" or split_off.isdisjoint((each[0], each[2]))}
    precedence = _precedence(rows, merges)
    hidden_names = registry.hidden_among(db, rows)

    changed = []
    shown = {}
    hidden_datasets = set()
    for group in _components(rows, merges):
        main = rows[min(group, key=lambda key: (-precedence[key], len(rows[key].name), rows[key].name, key))]
        shown[main.id] = DatasetId(main.namespace, main.name)
        if hidden_names & group:
            hidden_datasets.add(main.id)
        wanted = (main.id, len(group) > 1)
        changed += [(*wanted, key) for key in group if (rows[key].dataset_id, rows[key].is_merged) != wanted]

    db.update(t.names, ("dataset_id", "is_merged"), changed)
    registry.remove_datasets(db, {row.dataset_id for row in rows.values()}.difference(shown))
    registry.add_datasets(db, shown, hidden_datasets)
    db.update(t.datasets, ("hidden",), [(key in hidden_datasets, key) for key in shown])
    listing.refresh(db, shown)
    moved = {key: dataset_id for dataset_id, _, key in changed if rows[key].dataset_id != dataset_id}
    return set(shown), _move_links(db, moved, {rows[key].dataset_id for key in moved})


def _possible_roots(name: DatasetId) -> Iterator[int]:
    """The id of each folder that stands right above a `key=value` segment."""
    if "=" in name.name and holds_files(name.namespace):
        segments = name.name.split("/")
        keyed = [position for position, segment in enumerate(segments) if segment.find("=") > 0]
        for position in keyed[:_MOST_PARTITION_KEYS]:
            yield ids.name_id(name.namespace, "/".join(segments[:position]) or "/")


def _folded_below(
    db: Db, root_ids: Collection[int], new_roots: Collection[int], new_names: Collection[int]
) -> list[tuple[int, DatasetId]]:
    """What each name below a named root folds into, where the name or the root is new."""
    if not root_ids:
        return []
    root = t.names.alias("root")
    below = t.possible_roots.c
    query = (
        select(t.names.c.id, t.names.c.namespace, t.names.c.name, root.c.name.label("root"))
        .select_from(
            t.possible_roots.join(root, root.c.id == below.root_id).join(t.names, t.names.c.id == below.name_id)
        )
        .where(among(below.root_id, root_ids), root.c.is_root)
        .where(among(unindexed(below.root_id), new_roots) | among(unindexed(below.name_id), new_names))
    )
    return [(row.id, DatasetId(row.namespace, fold_path(row.name, root=row.root).name)) for row in db.rows(query)]


def _reach(db: Db, name_ids: set[int]) -> tuple[set[int], set[Merge]]:
    reached = set(name_ids)
    frontier = name_ids
    merges: set[Merge] = set()
    while frontier:
        found = {tuple(row) for query in (_MERGES_FROM, _MERGES_TO) for row in db.lookup(query, frontier)}
        merges |= found
        frontier = {key for name_id, _, other_id in found for key in (name_id, other_id)} - reached
        reached |= frontier
    return reached, merges


def _precedence(rows: Mapping[int, Row], merges: Collection[Merge]) -> dict[int, int]:
    """Which name a dataset is shown by: the one that a user chose, else its table's, else its root's."""
    aliases = {name_id for name_id, kind, _ in merges if kind == "alias"}
    precedence = {key: 0 if holds_files(row.namespace) else 3 for key, row in rows.items()}
    for _, kind, other_id in merges:
        precedence[other_id] = max(precedence[other_id], _PRECEDENCE_OF_TARGET[kind])
    return precedence | dict.fromkeys(aliases, -1)


def _components(rows: Mapping[int, Row], merges: Collection[Merge]) -> Iterator[set[int]]:
    neighbours = defaultdict(set)
    for name_id, _, other_id in merges:
        neighbours[name_id].add(other_id)
        neighbours[other_id].add(name_id)
    left = set(rows)
    while left:
        group = frontier = {left.pop()}
        while frontier := {other for key in frontier for other in neighbours[key]} & left:
            group = group | frontier
            left -= frontier
        yield group


def _move_links(db: Db, moved: Mapping[int, int], former: Collection[int]) -> set[int]:
    if not moved:
        return set()
    links = db.rows(select(t.links).where(among(t.links.c.dataset_id, former), among(t.links.c.name_id, moved)))
    db.update(
        t.links, ("dataset_id",), [(moved[link.name_id], link.flow_id, link.role, link.name_id) for link in links]
    )
    return {link.job_id for link in links}
