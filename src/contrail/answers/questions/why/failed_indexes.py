"""Which failed map indexes concern one dataset. A run that fails seldom names all that it would have written."""

from collections.abc import Container, Sequence
from dataclasses import replace

from contrail.answers.executions import Execution
from contrail.store.database.db import Db
from contrail.store.read import links
from contrail.store.read.rows import ShapedRun


def with_relevant_failures(db: Db, executions: Sequence[Execution], writing: Container[int]) -> list[Execution]:
    """The executions, with only those failures that concern the dataset. `writing` has the shapes that write it."""
    failed_shapes = {run.shape_id for each in executions if len(each.runs) > 1 for run in each.failed}
    with_outputs = links.shapes_with_outputs(db, failed_shapes)
    found = []
    last_success: list[ShapedRun] = []
    for each in executions:
        if each.failed and len(each.runs) > 1:
            found.append(replace(each, failed=_relevant(each, last_success, writing, with_outputs)))
        else:
            found.append(each)
        if each.succeeded:
            last_success = each.runs
    return found


def _relevant(
    execution: Execution, last_success: Sequence[ShapedRun], writing: Container[int], with_outputs: Container[int]
) -> list[ShapedRun]:
    """The failed indexes that named the dataset as an output, or else those that would probably have written it."""
    named_it = [run for run in execution.failed if run.shape_id in writing]
    if named_it:
        return named_it
    # Counted, since an index stands for another item as soon as the list that is mapped over changes.
    writers = sum(run.shape_id in writing for run in execution.good_runs)
    former_writers = {run.map_index for run in last_success if run.shape_id in writing}
    if writers < max(len(former_writers), 1):
        return [run for run in execution.failed if run.map_index in former_writers] or execution.failed
    # Where every index writes the dataset, so would one that failed before it named any output.
    do_all_write = all(run.shape_id in writing for run in (*last_success, *execution.good_runs))
    return [run for run in execution.failed if do_all_write and run.shape_id not in with_outputs]
