"""What is different about a version: its code, its schema or its size."""

import difflib
import math
import statistics
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice, pairwise

from contrail.answers import run_facts
from contrail.answers.rounds import Round
from contrail.answers.schema_changes import compare_schemas, describe_change
from contrail.answers.why.causes import Cause, clock_text
from contrail.model import facets as own
from contrail.store import documents, history
from contrail.store.db import Db, Row
from contrail.store.graph import READ

_USUAL_VERSIONS = 14
_MOST_NEW_VERSIONS = 48
_MOST_RUNS_COUNTED = 600
_MOST_DIFF_LINES = 60
_MOST_LINES_COMPARED = 2000


def code_change(db: Db, job: Row, versions: Sequence[Round], since: int | None) -> Iterator[Cause]:
    codes = [(each, {run.code for run in each.good_runs} - {None}) for each in versions]
    steps = list(pairwise((each, code) for each, code in codes if code))
    changes = [(old, new) for (old, old_code), (new, new_code) in steps if not new_code <= old_code]
    is_habit = len(changes) > max(3, len(steps) / 2)
    if is_habit or not changes or not _is_new(changes[-1][1], since):
        return
    old, new = changes[-1]
    before, after = (each.job_facets for each in history.run_details(db, [old.good_runs[0], new.good_runs[0]]))
    was, now = ((run_facts.code_text(each) or "").splitlines()[:_MOST_LINES_COMPARED] for each in (before, after))
    diff = "\n".join(islice(difflib.unified_diff(was, now, lineterm="", n=2), 2, _MOST_DIFF_LINES))
    file, line = run_facts.dig(after, str, own.CODE, "file"), run_facts.dig(after, int, own.CODE, "line")
    what = "SQL" if diff and "sql" in after else "code"
    where = f" ({file}{f', line {line}' if line else ''})" if file and what == "code" else ""
    evidence = f"The {what} of {job.name}{where} changed before its run at {clock_text(new.started)}."
    yield Cause("code_change", job.id, new.started, evidence, new.good_runs[0], {"diff": diff or None})


def schema_change(
    db: Db, dataset: Row, rounds: Sequence[Round], schema_ids: Mapping[int, int | None], since: int | None
) -> Iterator[Cause]:
    """`schema_ids` has, for each shape of these rounds' runs, the schema that it gave the dataset."""
    seen = [(each, key) for each in rounds for run in each.runs[:1] if (key := schema_ids.get(run.shape_id))]
    if len(seen) < 2 or not _is_new(seen[-1][0], since):
        return
    before = next((key for each, key in reversed(seen) if not _is_new(each, since)), seen[0][1])
    after = seen[-1][1]
    if before == after:
        return
    schemas = documents.schemas(db, [before, after])
    change = compare_schemas(schemas[before], schemas[after])
    if any(change.values()):
        first = next(each for each, key in seen if key != before and _is_new(each, since))
        evidence = f"The schema of {dataset.name} changed at {clock_text(first.ended)}: {describe_change(change)}."
        yield Cause("schema_change", dataset.id, first.ended, evidence, first.runs[0], change)


def row_counts(db: Db, dataset: Row, rounds: Sequence[Round], role: str, since: int | None) -> list[tuple[Round, int]]:
    """The rows that the last of these rounds read or wrote, as far as they said."""
    new = min(sum(_is_new(each, since) for each in rounds), _MOST_NEW_VERSIONS)
    if not new:
        return []
    rounds = rounds[-(new + _USUAL_VERSIONS) :][-max(2, _MOST_RUNS_COUNTED // len(rounds[-1].runs)) :]

    def count(some: Sequence[Round]) -> list[tuple[Round, int]]:
        details = iter(history.run_details(db, [run for each in some for run in each.runs]))
        counted = []
        for each in some:
            sides = (detail.inputs if role == READ else detail.outputs for detail in islice(details, len(each.runs)))
            rows = [count for side in sides if (count := run_facts.row_count(side.get(dataset.id))) is not None]
            counted += [(each, sum(rows))] if rows else []
        return counted

    newest = count(rounds[-1:])
    return count(rounds[:-1]) + newest if newest else []


def row_count_change(dataset: Row, counts: Sequence[tuple[Round, int]], since: int | None) -> Iterator[Cause]:
    for position in reversed(range(1, len(counts))):
        version, rows = counts[position]
        earlier = [count for _, count in counts[:position]][-_USUAL_VERSIONS:]
        if _is_new(version, since) and is_sudden(rows, earlier):
            usual = round(statistics.median(earlier))
            verb, basis = "fell" if rows < usual else "rose", "before" if len(earlier) == 1 else "usually"
            evidence = (
                f"The row count of {dataset.name} {verb} to {rows:,} at {clock_text(version.ended)}. "
                f"It was {basis} {usual:,}."
            )
            details = {"rows": rows, "usual": usual, "earlier": earlier}
            yield Cause("row_count_change", dataset.id, version.ended, evidence, version.runs[0], details)
            return


def is_sudden(rows: int, earlier: Sequence[int]) -> bool:
    """Far from the usual count, and far more so than the count usually strays. Steady growth is not sudden."""
    usual = statistics.median(earlier)
    strays = sorted(abs(count - usual) for count in earlier)
    if rows == 0:
        return min(earlier) > 0 or (len(earlier) > 2 and sorted(earlier)[1] > 0)
    noise = max(usual * (0.3 if len(earlier) > 2 else 0.45), 2 * math.sqrt(usual), 2)
    return (
        abs(rows - usual) > max(noise, 1.5 * strays[-2 if len(strays) > 4 else -1]) and abs(rows - earlier[-1]) > noise
    )


def _is_new(version: Round, since: int | None) -> bool:
    return since is None or version.ended > since
