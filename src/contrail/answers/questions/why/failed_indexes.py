"""Which failed map indexes concern one dataset. A run that fails seldom names all that it would have written."""

from collections.abc import Container, Sequence
from dataclasses import replace

from sqlalchemy import select

from contrail.answers.executions import Round
from contrail.store.database import tables as t
from contrail.store.database.db import Db, Row, among
from contrail.store.derive.shapes import WRITE

_WITH_OUTPUTS = select(t.links.c.shape_id).where(among(t.links.c.shape_id), t.links.c.role == WRITE).distinct()


def narrowed(db: Db, rounds: Sequence[Round], writing: Container[int]) -> list[Round]:
    """The rounds, with only those failures that concern the dataset. `writing` has the shapes that write it."""
    failed = {run.shape_id for each in rounds if len(each.runs) > 1 for run in each.failed}
    with_outputs = {row.shape_id for row in db.lookup(_WITH_OUTPUTS, failed)}
    found, whole = [], list[Row]()
    for each in rounds:
        if each.failed and len(each.runs) > 1:
            found.append(replace(each, failed=_concerning(each, whole, writing, with_outputs)))
        else:
            found.append(each)
            whole = each.runs if each.succeeded else whole
    return found


def _concerning(of: Round, whole: Sequence[Row], writing: Container[int], with_outputs: Container[int]) -> list[Row]:
    """`whole` has the runs of the last round before in which none failed."""
    if named := [run for run in of.failed if run.shape_id in writing]:
        return named
    # Counted, since an index stands for another item as soon as the list that is mapped over changes.
    writers = sum(run.shape_id in writing for run in of.good_runs)
    former = {run.map_index for run in whole if run.shape_id in writing}
    if writers < max(len(former), 1):
        return [run for run in of.failed if run.map_index in former] or of.failed
    is_shared = all(run.shape_id in writing for run in (*whole, *of.good_runs))
    return [run for run in of.failed if is_shared and run.shape_id not in with_outputs]
