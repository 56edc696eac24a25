"""What is different about a version: its code, its sources, its producer or its schema."""

import difflib
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice, pairwise

from contrail.answers import run_facts
from contrail.answers.executions import USUAL_EXECUTIONS, Execution, same_index
from contrail.answers.questions.why.causes import Cause, CauseDetails, Reading, is_new
from contrail.answers.questions.why.producers import Producer, Producers
from contrail.answers.schema_changes import compare_schemas, describe_change
from contrail.answers.wording import clock_text, listed
from contrail.model import facets as own
from contrail.store.database.db import Db
from contrail.store.read import history, schemas
from contrail.store.read.rows import DatasetRow, ShapedRun

_MOST_DIFF_LINES = 60
_MOST_LINES_COMPARED = 2000


def of_producer(producers: Producers, dataset: DatasetRow, producer: Producer, reading: Reading) -> Iterator[Cause]:
    """Of several causes of one kind, the one that says most comes first."""
    db = producers.db
    job = producer.job
    since = producer.since
    drop = _drop(db, dataset, producer, reading)
    if drop:
        yield drop
        return
    yield from _code_change(db, dataset, producer)
    yield from _source_change(producers, dataset, producer)
    if producer.predecessor:
        first = producer.versions[0]
        evidence = (
            f"{job.name} wrote {dataset.name} for the first time at {clock_text(first.ended)}. "
            f"Until then {producer.predecessor.name} did."
        )
        yield Cause("code_change", job.id, first.started, evidence, producer.writers(first)[0])
    yield from schema_change(db, dataset, producer.history, producer.schema_ids, since)


def _drop(db: Db, dataset: DatasetRow, producer: Producer, reading: Reading) -> Cause | None:
    """A staging table that its reader drops when it is done with it is no cause."""
    if dataset.lifecycle != "DROP" or not producer.is_maker or producer.versions[-1].ended > reading.started:
        return None
    run = producer.writers(producer.versions[-1])[0]
    if not run_facts.is_drop(history.run_details(db, [run])[0].outputs.get(dataset.id)):
        return None
    evidence = f"{dataset.name} was dropped by {producer.job.name} at {clock_text(run.last_at)}."
    return Cause("schema_change", dataset.id, run.last_at, evidence, run)


def _source_change(producers: Producers, dataset: DatasetRow, producer: Producer) -> Iterator[Cause]:
    """For a job that always read the same datasets. Many producers send no code, and a setting is in none."""
    seen = [each for each in producer.versions[-USUAL_EXECUTIONS:] if each.succeeded and each.is_fully_seen]
    older = [each for each in seen if not is_new(each, producer.since)]
    by_shapes = {each.shape_ids: each for each in older}
    has_both_old_and_new = 1 < len(older) < len(seen)
    if not has_both_old_and_new or seen[-1].shape_ids in by_shapes:
        return
    was, *others = (producers.sources([each], dataset.id) for each in by_shapes.values())
    now = producers.sources(seen[-1:], dataset.id)
    if not was or not now or any(each != was for each in others):
        return
    visible = producers.nodes.load(was ^ now).datasets
    parts = []
    for verb, keys in (("began to read", now - was), ("no longer read", was - now)):
        names = sorted(visible[key].name for key in keys if key in visible)
        if names:
            parts.append(f"{verb} {listed(names)}")
    if parts:
        evidence = f"In its run at {clock_text(seen[-1].started)}, {producer.job.name} {' and '.join(parts)}."
        run = min(producer.writers(seen[-1]), key=lambda run: run.shape_id in older[-1].by_shape)
        yield Cause("code_change", producer.job.id, seen[-1].started, evidence, run)


def _code_change(db: Db, dataset: DatasetRow, producer: Producer) -> Iterator[Cause]:
    """Map indexes may each have SQL of their own, and only that of the dataset's writers counts."""

    def with_code(version: Execution) -> list[ShapedRun]:
        return [run for run in version.good_runs if run.shape_id in producer.schema_ids and run.code is not None]

    def codes(version: Execution) -> set[int | None]:
        return {run.code for run in with_code(version)}

    pairs = list(pairwise(each for each in producer.versions if with_code(each)))
    changes = [(old, new) for old, new in pairs if not codes(new) <= codes(old)]
    changes = [pair for pair in changes if not _is_new_way_to_hash(*map(with_code, pair))]
    if changes and _own_code(db, dataset, with_code(changes[-1][1])):
        changes = [pair for pair in changes if _is_own_change(db, dataset, *map(with_code, pair))]
    # Code that is different in most runs, as SQL with a date in a name is, explains nothing.
    is_habit = len(changes) > max(3, len(pairs) / 2)
    if is_habit or not changes or not is_new(changes[-1][1], producer.since):
        return
    old, new = changes[-1]
    old_codes, new_codes = codes(old), codes(new)
    changed = next(run for run in with_code(new) if run.code not in old_codes)
    gone = [run for run in with_code(old) if run.code not in new_codes]
    replaced = same_index(gone or with_code(old), changed)

    before, after = (each.job_facets for each in history.run_details(db, [replaced, changed]))
    diff = _diff(run_facts.code_text(before) or "", run_facts.code_text(after) or "")
    job = producer.job
    what = f"SQL of {job.name}" if diff and "sql" in after else f"code of {job.name}{_place_in_file(after)}"
    evidence = f"The {what} changed before its run at {clock_text(new.started)}."
    yield Cause("code_change", job.id, new.started, evidence, changed, {"diff": diff or None})


def _is_new_way_to_hash(old: list[ShapedRun], new: list[ShapedRun]) -> bool:
    """As after an upgrade from 0.1.0. Only the SQL can then tell a change."""
    has_same_sql = {run.sql_hash for run in new} <= {run.sql_hash for run in old}
    return has_same_sql and bool(old[0].parts_id) != bool(new[0].parts_id)


def _own_code(db: Db, dataset: DatasetRow, runs: list[ShapedRun]) -> str | None:
    """A task that builds many dbt models tells the code of each."""
    (detail,) = history.run_details(db, runs[:1])
    written = detail.outputs.get(dataset.id)
    return run_facts.dig(written.own_facets, str, own.CODE, "hash") if written else None


def _is_own_change(db: Db, dataset: DatasetRow, old: list[ShapedRun], new: list[ShapedRun]) -> bool:
    code = _own_code(db, dataset, new)
    return code is None or code != _own_code(db, dataset, old)


def _diff(before: str, after: str) -> str:
    old = before.splitlines()[:_MOST_LINES_COMPARED]
    new = after.splitlines()[:_MOST_LINES_COMPARED]
    lines = difflib.unified_diff(old, new, lineterm="", n=2)
    return "\n".join(islice(lines, 2, _MOST_DIFF_LINES))  # the first two would name files


def _place_in_file(job_facets: own.Json) -> str:
    file = run_facts.dig(job_facets, str, own.CODE, "file")
    line = run_facts.dig(job_facets, int, own.CODE, "line")
    if not file:
        return ""
    return f" ({file}, line {line})" if line else f" ({file})"


def schema_change(
    db: Db,
    dataset: DatasetRow,
    executions: Sequence[Execution],
    schema_ids: Mapping[int, int | None],
    since: int | None,
) -> Iterator[Cause]:
    """`schema_ids` has, for each shape of these runs, the schema that it gave the dataset."""
    described = {shape_id: key for shape_id, key in schema_ids.items() if key}
    first_runs = [(each, _first_run(each, described)) for each in executions]
    seen = [(each, described[run.shape_id]) for each, run in first_runs if run]
    if len(seen) < 2 or not is_new(seen[-1][0], since):
        return
    before = next((key for each, key in reversed(seen) if not is_new(each, since)), seen[0][1])
    after = seen[-1][1]
    if before == after:
        return
    columns = schemas.by_id(db, [before, after])
    change = compare_schemas(columns[before], columns[after])
    if any(change.values()):
        first = next(each for each, key in seen if key != before and is_new(each, since))
        evidence = f"The schema of {dataset.name} changed at {clock_text(first.ended)}: {describe_change(change)}."
        details = CauseDetails(removed=change["removed"], added=change["added"], retyped=change["retyped"])
        yield Cause("schema_change", dataset.id, first.ended, evidence, _first_run(first, described), details)


def _first_run(execution: Execution, shapes: Mapping[int, int]) -> ShapedRun | None:
    runs = (execution.by_shape[key] for key in execution.by_shape.keys() & shapes.keys())
    return min(runs, key=lambda run: (run.first_at, run.run_id), default=None)
