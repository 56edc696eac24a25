"""Bring a store's dataset names up to this release's spelling, with all that users stated about them.

A dataset's id is a hash of its name, so a new spelling is a new id. A rebuild derives the graph under the new ids.
What a rebuild keeps is moved to them first.

This runs once, after the last migration, and so always on this release's tables. It needs no earlier release's rules:
it respells what `tables.names` holds, which a migration must therefore leave filled.
"""

import logging
from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import NamedTuple

from sqlalchemy import select

from contrail.model.lineage import DatasetId
from contrail.model.names import holds_files, respell, standard_namespace, uri
from contrail.store import rebuild
from contrail.store.database import ids, origins
from contrail.store.database import tables as t
from contrail.store.database.db import Db, Row, among
from contrail.store.derive.retention import RUN
from contrail.store.log import event_log
from contrail.store.parse import entries, naming
from contrail.store.stated import labels, receivers, splits, visibility
from contrail.store.stated.labels import Label

log = logging.getLogger(__name__)

_NAMES = select(t.names.c.id, t.names.c.dataset_id, t.names.c.is_merged, t.names.c.namespace, t.names.c.name)
_NAMES_PER_PAGE = 10_000
_KEPT_APART = "%r stays apart from %r, since only one is hidden. `contrail alias NAME --remove` joins them."
_SHOWN = "%r was hidden in only one of its spellings, and so is shown. `contrail hide` hides it."


class _Rename(NamedTuple):
    old: DatasetId
    new: DatasetId


def apply(db: Db) -> bool:
    """Return whether the store was rebuilt. Where no name changes, this only reads each name once."""
    has_moved_splits = _move_splits(db)
    renames = _renames(db)
    if not renames and not has_moved_splits:
        return False
    log.warning("Upgrading the store: %d dataset names change, so its log is read again.", len(renames))
    if _keep_hidden_apart(db, renames):
        renames = _renames(db)

    new_ids = {key: ids.name_id(*rename.new) for key, rename in renames.items()}
    _copy_labels(db, new_ids)
    db.delete(t.labels.c.subject_id, new_ids)
    _move_hidden(db, new_ids)
    _move_aliases(db, renames)
    receivers.rename_datasets(db, dict(renames.values()))
    _move_totals(db, new_ids)
    _move_namespaces(db, renames)
    rebuild.rebuild(db)
    return True


def _renames(db: Db) -> dict[int, _Rename]:
    """By the old id."""
    current = naming.of_store(db)
    renames = {}
    last_id = -1
    while rows := db.rows(_NAMES.where(t.names.c.id > last_id).order_by(t.names.c.id).limit(_NAMES_PER_PAGE)):
        for row in rows:
            found = current.refer(row.namespace, row.name)
            if found and found.id != row.id:
                renames[row.id] = _Rename(_name(row), found.dataset)
        last_id = rows[-1].id

    # Folding a folded name may go too far, as for a folder that is named like a part file. The events decide.
    unfolded = {key: respell(*old) for key, (old, new) in renames.items() if respell(*old) != new}
    still_named = _named_by_events(db, set(unfolded.values()), current)
    for key, name in unfolded.items():
        if name in still_named:
            renames[key] = _Rename(renames[key].old, name)
    return {key: rename for key, rename in renames.items() if rename.old != rename.new}


def _move_splits(db: Db) -> bool:
    """Respell the names that were split off. One stays as it is if that keeps it apart from another known dataset."""
    apart = set(naming.of_store(db).apart)
    outdated = {name for name in apart if respell(*name) != name and not _is_split_spelling(name, apart)}
    contested = {name for name in outdated if _is_table(name) and _is_known(db, respell(*name))}
    moving = outdated - _sent_as_spelled(db, contested)
    db.delete(t.separations.c.id, [ids.name_id(*name) for name in moving])
    splits.add(db, {respell(*name) for name in moving})
    return bool(moving)


def _is_split_spelling(name: DatasetId, apart: Collection[DatasetId]) -> bool:
    """A split of a spelling, such as `s3a://`, is stored twice: with and without a leading slash."""
    twins = (f"/{name.name}", name.name.removeprefix("/"))
    return any(DatasetId(name.namespace, twin) in apart for twin in twins if twin != name.name)


def _is_table(name: DatasetId) -> bool:
    return not holds_files(standard_namespace(name.namespace))


def _is_known(db: Db, name: DatasetId) -> bool:
    return db.first(_NAMES.where(t.names.c.id == ids.name_id(*name))) is not None


def _sent_as_spelled(db: Db, names: set[DatasetId]) -> set[DatasetId]:
    """Those that an event spells just so. A split of any other would be a dataset without events."""
    return _named_by_events(db, names, naming.Naming(frozenset(names)))


def _named_by_events(db: Db, names: set[DatasetId], rules: naming.Naming) -> set[DatasetId]:
    missing, last = set(names), None
    while missing and (batch := event_log.read_on(db, last, event_log.between())):
        for _, body in batch:
            missing.difference_update(entries.read_entry(body, rules).mentions.names.values())
        last = batch[-1][0]
    return names - missing


def _keep_hidden_apart(db: Db, renames: Mapping[int, _Rename]) -> bool:
    """Split off a table that would be merged with a hidden one, or is hidden and would be merged with a shown one.

    People hide a duplicate. Merging it would take the dataset that they do use out of every answer.
    So where the two cannot stay apart, the merged dataset is shown.
    """
    hidden_names = select(t.names.c.dataset_id).join_from(t.names, t.hidden, t.hidden.c.subject_id == t.names.c.id)
    hidden = set(db.values(hidden_names))
    new_ids = {ids.name_id(*rename.new) for rename in renames.values()}
    groups: dict[DatasetId, list[Row]] = defaultdict(list)
    for row in db.rows(_NAMES.where(among(t.names.c.id, {*renames, *new_ids}))):
        groups[renames[row.id].new if row.id in renames else _name(row)].append(row)

    mixed = {name: group for name, group in groups.items() if len({row.dataset_id in hidden for row in group}) > 1}
    # A split would cut a table off from its location, and a folder from its partitions.
    alone = [row for group in mixed.values() for row in group if row.id in renames and not row.is_merged]
    separable = _sent_as_spelled(db, {_name(row) for row in alone if _is_table(_name(row))})

    apart: set[DatasetId] = set()
    for name, group in mixed.items():
        hidden_side = {_name(row) for row in group if row.dataset_id in hidden}
        shown_side = set(map(_name, group)) - hidden_side
        side = next((side for side in (hidden_side, shown_side) if side <= separable), set())
        apart |= side
        for each in side:
            log.warning(_KEPT_APART, uri(*each), uri(*name))
        if not side:
            visibility.unhide(db, [row.id for row in group])
            log.warning(_SHOWN, uri(*name))
    splits.add(db, apart)
    return bool(apart)


def _copy_labels(db: Db, new_ids: Mapping[int, int]) -> None:
    """Tags and owners add up. A subject has one description from each origin, so those are joined."""
    query = select(t.labels).where(among(t.labels.c.subject_id, {*new_ids, *new_ids.values()}))
    rows = db.rows(query.where(t.labels.c.origin.not_in(origins.DERIVED)))
    merged: dict[int, Label] = {}
    for row in sorted(rows, key=lambda row: (row.subject_id in new_ids, row.id)):
        subject_id = new_ids.get(row.subject_id, row.subject_id)
        label = Label(subject_id, row.kind, row.value, row.column_name, row.detail, row.origin)
        key = labels.id_of(label)
        first = merged.setdefault(key, label)
        if label.kind == "description" and label.value not in first.value:
            merged[key] = first._replace(value=f"{first.value}\n\n{label.value}")
    labels.add(db, merged.values())


def _move_hidden(db: Db, new_ids: Mapping[int, int]) -> None:
    rows = db.rows(select(t.hidden).where(among(t.hidden.c.subject_id, new_ids)))
    db.delete(t.hidden.c.subject_id, new_ids)
    for row in rows:
        # What is hidden for good outlasts what is hidden until its next event.
        db.insert(t.hidden, [(new_ids[row.subject_id], *row[1:])], replace=not row.until_seen)


def _move_aliases(db: Db, renames: Mapping[int, _Rename]) -> None:
    new_names = dict(renames.values())
    targets: dict[DatasetId, DatasetId] = {}
    stated = db.rows(select(t.aliases))
    in_force = origins.aliases_in_force(stated)
    rows = []
    # An alias whose own name stays comes first, so that it keeps its target.
    for row in sorted(in_force.values(), key=lambda row: (row.name_id in renames, row.name_id)):
        name, target = _renamed_ends(row, new_names)
        if name in targets:
            # A name has one target. Where two spellings had one each, their datasets are joined instead.
            name, target = _last_target(target, targets), _last_target(name, targets)
        if name != target:
            targets[name] = target
            rows.append((ids.name_id(*name), *name, *target, row.origin))
    for row in stated:
        name, target = _renamed_ends(row, new_names)
        if row is not in_force[row.name_id] and name != target:
            rows.append((ids.name_id(*name), *name, *target, row.origin))
    db.execute(t.aliases.delete())
    db.insert(t.aliases, rows)


def _renamed_ends(alias: Row, new_names: Mapping[DatasetId, DatasetId]) -> tuple[DatasetId, DatasetId]:
    name = _name(alias)
    target = DatasetId(alias.target_namespace, alias.target_name)
    return new_names.get(name, name), new_names.get(target, target)


def _last_target(name: DatasetId, targets: Mapping[DatasetId, DatasetId]) -> DatasetId:
    passed = set()
    while name in targets and name not in passed:
        passed.add(name)
        name = targets[name]
    return name


def _move_totals(db: Db, new_ids: Mapping[int, int]) -> None:
    """The totals of pruned runs add up, but not beyond their job's own, since one run may have used both names."""
    rows = db.rows(select(t.pruned).where(among(t.pruned.c.subject_id, {*new_ids, *new_ids.values()})))
    own_totals = select(t.pruned).where(among(t.pruned.c.subject_id, {row.job_id for row in rows}))
    of_jobs = {row.job_id: row for row in db.rows(own_totals.where(t.pruned.c.role == RUN))}
    groups: dict[tuple[int, str, int], list[Row]] = defaultdict(list)
    for row in rows:
        groups[new_ids.get(row.subject_id, row.subject_id), row.role, row.job_id].append(row)

    totals = []
    for (subject_id, role, job_id), group in groups.items():
        runs = min(sum(row.runs for row in group), of_jobs[job_id].runs)
        duration = min(sum(row.duration for row in group), of_jobs[job_id].duration)
        totals.append((subject_id, role, job_id, runs, duration, max(row.last_at for row in group)))
    db.delete(t.pruned.c.subject_id, new_ids)
    db.insert(t.pruned, totals, replace=True)


def _move_namespaces(db: Db, renames: Mapping[int, _Rename]) -> None:
    """A namespace passes on its owner, description and times. It goes, unless a job or a name stays in it."""
    successors = {old.namespace: new.namespace for old, new in renames.values() if old.namespace != new.namespace}
    new_ids = {ids.namespace_id(old): ids.namespace_id(new) for old, new in successors.items()}
    rows = db.rows(select(t.namespaces).where(among(t.namespaces.c.id, {*new_ids, *new_ids.values()})))
    groups: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        groups[successors.get(row.name, row.name)].append(row)

    hidden = set(db.values(select(t.hidden.c.subject_id)))
    for name, group in groups.items():
        key = ids.namespace_id(name)
        stated_at = max((row.stated_at for row in group if row.stated_at), default=None)
        db.insert(t.namespaces, [(key, name, min(row.first_at for row in group), stated_at)], replace=True)
        if all(row.id in hidden for row in group):
            db.insert(t.hidden, [(key, "user", True)])
    _copy_labels(db, new_ids)

    staying = select(t.names.c.namespace).where(among(t.names.c.namespace, successors), ~among(t.names.c.id, renames))
    in_use = db.values(staying.union(select(t.jobs.c.namespace)))
    gone = new_ids.keys() - map(ids.namespace_id, in_use)
    for column in (t.namespaces.c.id, t.labels.c.subject_id, t.hidden.c.subject_id):
        db.delete(column, gone)


def _name(row: Row) -> DatasetId:
    return DatasetId(row.namespace, row.name)
