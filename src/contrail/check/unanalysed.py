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
        for when, revision in (("", head), ("at the base, ", base)):
            if error := revision.unreadable.get(path):
                yield Place(path, error.line), f"{when}{error}"
        before, after = dict(base.loose_sql(path)), dict(head.loose_sql(path))
        for text in after.keys() - before.keys() or before.keys() - after.keys():
            yield (after | before)[text], "this SQL changed, but no task is seen to run it"
        if (source := head.sources.get(path)) and source.works:
            yield from ((place, f"only {MAX_CALL_PATHS} rounds of this were read") for place in source.cut_short)
    added = only_in(head, base)
    reached = head.with_importers({path for path in changed if head.code_of(path) != base.code_of(path)})
    # Where code that cannot be followed builds SQL, a change to that code leaves the SQL looking the same.
    for unit in {*added, *(each for each in head.units if each.path in reached and each.is_built_unseen)}:
        yield from unit.gaps()
        for key, output in unit.outputs.items():
            if output.has_unknown_columns:
                yield output.place, f"the columns that {readable(key)} gets are not all known"
    kept = {unit.identity for unit in added}
    for unit in only_in(base, head):
        if unit.identity not in kept and unit.path not in head.unreadable:
            yield from ((place, f"in SQL that was removed, {reason}") for place, reason in unit.gaps())


def gaps_in_store(change: Change, readers: Readers) -> Iterator[str]:
    if change.selected_by and not change.selected_by.is_known_task:
        yield f"the query no longer gives {change.column}, and where its rows go is not known"
        return
    count, table = len(readers.datasets(change)), readable(change.table)
    if count == 0:
        yield f"the store knows no dataset {table}, and so none of its readers"
    elif count > 1:
        yield f"{table} fits {count} datasets in the store, and the readers of all are listed"
    if readers.is_incomplete:
        yield f"the store listed only some of the readers of {table}"
