"""What is different about a version: its code, its sources, its producer or its schema."""

import difflib
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice, pairwise

from contrail.answers import run_facts
from contrail.answers.executions import USUAL_ROUNDS, Round, same_index
from contrail.answers.questions.why.causes import Cause, Reading, is_new
from contrail.answers.questions.why.producers import Producer, Producers
from contrail.answers.schema_changes import compare_schemas, describe_change
from contrail.answers.wording import clock_text, listed
from contrail.model import facets as own
from contrail.store.database import documents
from contrail.store.database.db import Db, Row
from contrail.store.read import history

_MOST_DIFF_LINES = 60
_MOST_LINES_COMPARED = 2000


def of_producer(producers: Producers, dataset: Row, producer: Producer, reading: Reading) -> Iterator[Cause]:
    """Of several causes of one kind, the one that says most comes first."""
    db, job, since = producers.db, producer.job, producer.since
    if drop := _drop(db, dataset, producer, reading):
        yield drop
        return
    yield from _code_change(db, producer)
    yield from _source_change(producers, dataset, producer)
    if producer.predecessor:
        first = producer.versions[0]
        evidence = (
            f"{job.name} wrote {dataset.name} for the first time at {clock_text(first.ended)}. "
            f"Until then {producer.predecessor.name} did."
        )
        yield Cause("code_change", job.id, first.started, evidence, producer.writers(first)[0])
    yield from schema_change(db, dataset, producer.history, producer.schema_ids, since)


def _drop(db: Db, dataset: Row, producer: Producer, reading: Reading) -> Cause | None:
    """A staging table that its reader drops when it is done with it is no cause."""
    if dataset.lifecycle != "DROP" or not producer.is_maker or producer.versions[-1].ended > reading.started:
        return None
    run = producer.writers(producer.versions[-1])[0]
    if not run_facts.is_drop(history.run_details(db, [run])[0].outputs.get(dataset.id)):
        return None
    evidence = f"{dataset.name} was dropped by {producer.job.name} at {clock_text(run.last_at)}."
    return Cause("schema_change", dataset.id, run.last_at, evidence, run)


def _source_change(producers: Producers, dataset: Row, producer: Producer) -> Iterator[Cause]:
    """For a job that always read the same datasets. Many producers send no code, and a setting is in none."""
    seen = [each for each in producer.versions[-USUAL_ROUNDS:] if each.succeeded and each.is_fully_seen]
    older = [each for each in seen if not is_new(each, producer.since)]
    alike = {each.shape_ids: each for each in older}
    if not 1 < len(older) < len(seen) or seen[-1].shape_ids in alike:
        return
    was, *others = (producers.sources([each], dataset.id) for each in alike.values())
    now = producers.sources(seen[-1:], dataset.id)
    if not was or not now or any(each != was for each in others):
        return
    rows = producers.nodes.load(was ^ now).datasets
    parts = [
        f"{verb} {listed(names)}"
        for verb, keys in (("began to read", now - was), ("no longer read", was - now))
        if (names := sorted(rows[key].name for key in keys if not rows[key].hidden))
    ]
    if parts:
        evidence = f"In its run at {clock_text(seen[-1].started)}, {producer.job.name} {' and '.join(parts)}."
        run = min(producer.writers(seen[-1]), key=lambda run: run.shape_id in older[-1].by_shape)
        yield Cause("code_change", producer.job.id, seen[-1].started, evidence, run)


def _code_change(db: Db, producer: Producer) -> Iterator[Cause]:
    """Map indexes may each have SQL of their own, and only that of the dataset's writers counts."""

    def coded(version: Round) -> list[Row]:
        return [run for run in version.good_runs if run.shape_id in producer.schema_ids and run.code is not None]

    job, since = producer.job, producer.since
    codes = [(each, {run.code for run in coded(each)}) for each in producer.versions]
    steps = list(pairwise((each, code) for each, code in codes if code))
    changes = [(old, new) for (old, old_code), (new, new_code) in steps if not new_code <= old_code]
    is_habit = len(changes) > max(3, len(steps) / 2)
    if is_habit or not changes or not is_new(changes[-1][1], since):
        return
    old, new = changes[-1]
    old_codes, new_codes = ({run.code for run in coded(each)} for each in (old, new))
    changed = next(run for run in coded(new) if run.code not in old_codes)
    replaced = same_index([run for run in coded(old) if run.code not in new_codes] or coded(old), changed)
    before, after = (each.job_facets for each in history.run_details(db, [replaced, changed]))
    was, now = ((run_facts.code_text(each) or "").splitlines()[:_MOST_LINES_COMPARED] for each in (before, after))
    diff = "\n".join(islice(difflib.unified_diff(was, now, lineterm="", n=2), 2, _MOST_DIFF_LINES))
    file, line = run_facts.dig(after, str, own.CODE, "file"), run_facts.dig(after, int, own.CODE, "line")
    what = "SQL" if diff and "sql" in after else "code"
    where = f" ({file}{f', line {line}' if line else ''})" if file and what == "code" else ""
    evidence = f"The {what} of {job.name}{where} changed before its run at {clock_text(new.started)}."
    yield Cause("code_change", job.id, new.started, evidence, changed, {"diff": diff or None})


def schema_change(
    db: Db, dataset: Row, rounds: Sequence[Round], schema_ids: Mapping[int, int | None], since: int | None
) -> Iterator[Cause]:
    """`schema_ids` has, for each shape of these rounds' runs, the schema that it gave the dataset."""
    described = {shape_id: key for shape_id, key in schema_ids.items() if key}
    seen = [(each, described[run.shape_id]) for each in rounds if (run := _first_run(each, described))]
    if len(seen) < 2 or not is_new(seen[-1][0], since):
        return
    before = next((key for each, key in reversed(seen) if not is_new(each, since)), seen[0][1])
    after = seen[-1][1]
    if before == after:
        return
    schemas = documents.schemas(db, [before, after])
    change = compare_schemas(schemas[before], schemas[after])
    if any(change.values()):
        first = next(each for each, key in seen if key != before and is_new(each, since))
        evidence = f"The schema of {dataset.name} changed at {clock_text(first.ended)}: {describe_change(change)}."
        yield Cause("schema_change", dataset.id, first.ended, evidence, _first_run(first, described), change)


def _first_run(of: Round, shapes: Mapping[int, int]) -> Row | None:
    runs = (of.by_shape[key] for key in of.by_shape.keys() & shapes.keys())
    return min(runs, key=lambda run: (run.first_at, run.run_id), default=None)
