"""What a review could not analyse, and why."""

from collections.abc import Iterator
from pathlib import Path

from contrail.check.changes import Change, only_in
from contrail.check.readers import Readers
from contrail.check.revision import Revision
from contrail.code.call_paths import MAX_CALL_PATHS
from contrail.code.places import Place
from contrail.code.scripts import readable


def gaps_in_code(base: Revision, head: Revision, changed: set[Path]) -> Iterator[tuple[Place, str]]:
    for path in changed:
        yield from _gaps_in_file(base, head, path)
    yield from _gaps_in_changed_sql(base, head, changed)
    yield from _gaps_in_removed_sql(base, head)


def _gaps_in_file(base: Revision, head: Revision, path: Path) -> Iterator[tuple[Place, str]]:
    for when, revision in (("", head), ("at the base, ", base)):
        error = revision.unreadable.get(path)
        if error:
            yield Place(path, error.line), f"{when}{error}"

    before = dict(base.loose_sql(path))
    after = dict(head.loose_sql(path))
    added = [place for text, place in after.items() if text not in before]
    removed = [place for text, place in before.items() if text not in after]
    # An edit is both, and is reported once.
    for place in added or removed:
        yield place, "this SQL changed, but no task is seen to run it"

    source = head.sources.get(path)
    if source and source.works:
        for place in source.cut_short:
            yield place, f"only {MAX_CALL_PATHS} rounds of this were read"


def _gaps_in_changed_sql(base: Revision, head: Revision, changed: set[Path]) -> Iterator[tuple[Place, str]]:
    # Where code that cannot be followed builds SQL, a change to that code leaves the SQL looking the same.
    reached = head.with_importers({path for path in changed if head.code_of(path) != base.code_of(path)})
    perhaps_changed = [unit for unit in head.units if unit.path in reached and unit.is_built_unseen]
    for unit in {*only_in(head, base), *perhaps_changed}:
        yield from unit.gaps()
        for key, output in unit.outputs.items():
            if output.has_unknown_columns:
                yield output.place, f"the columns that {readable(key)} gets are not all known"


def _gaps_in_removed_sql(base: Revision, head: Revision) -> Iterator[tuple[Place, str]]:
    rewritten = {unit.identity for unit in only_in(head, base)}
    for unit in only_in(base, head):
        if unit.identity not in rewritten and unit.path not in head.unreadable:
            for place, reason in unit.gaps():
                yield place, f"in SQL that was removed, {reason}"


def gaps_in_store(change: Change, readers: Readers, *, is_store_empty: bool) -> Iterator[str]:
    if change.selected_by and not change.selected_by.is_known_task:
        yield f"the query no longer gives {change.column}, and where its rows go is not known"
        return
    count = len(readers.datasets(change))
    table = readable(change.table)
    is_only_dbts = change.key and not change.model
    if is_store_empty:
        yield "there is no store with lineage, so only the readers in this repository are known"
    elif count == 0 and not is_only_dbts:
        yield f"the store knows no dataset {table}, and so none of its readers"
    elif count > 1:
        yield f"{table} fits {count} datasets in the store, and the readers of all are listed"
    if readers.is_incomplete:
        yield f"only some of the readers of {table} were followed"
