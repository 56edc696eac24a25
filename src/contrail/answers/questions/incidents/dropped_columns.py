"""Columns that a dataset has lost, and that a job or a dashboard still reads."""

from collections.abc import Sequence

from contrail.answers.column_index import EVERY_COLUMN
from contrail.answers.job_steps import JobStep
from contrail.answers.questions.incidents.findings import FORGOTTEN_AFTER, Findings
from contrail.answers.schema_changes import compare_schemas
from contrail.answers.wording import clock_text, listed
from contrail.model.facets import WITHHELD
from contrail.store.read import schemas
from contrail.store.read.incidents import ScannedColumns, Symptom, Write


def check(
    found: Findings, subject_id: int, dataset_id: int, writes: Sequence[Write], scan: ScannedColumns | None
) -> None:
    """`writes` are all those of the dataset. The subject is its writer, or itself after a dataset event or a scan."""
    described = sorted((each for each in writes if each.schema_id), key=lambda each: each.last_at)
    by_writer = _dropped(found, described)
    dropped = by_writer
    if scan:
        present = {name.casefold() for name in scan.present}
        by_writer = {name: at for name, at in by_writer.items() if at > scan.at or name.casefold() not in present}
        dropped = _missed_by_scan(found, dataset_id, scan) | by_writer
    if not dropped:
        return
    found.suspect(subject_id, max(dropped.values()) + FORGOTTEN_AFTER)
    steps = _latest(found.steps.leaving([dataset_id])[dataset_id])
    readers = {(column, step.job_id) for column in dropped for step in steps if _reads(step, column)}
    if by_writer:
        readers -= {(column, described[-1].job_id) for column in by_writer}
    if not readers:
        return
    columns = sorted({column for column, _ in readers})
    job_ids = sorted({job_id for _, job_id in readers})
    since = min(dropped[column] for column in columns)
    names = listed(sorted(found.nodes.jobs[key].name for key in job_ids))
    what = f"the column {columns[0]}" if len(columns) == 1 else f"the columns {listed(columns)}"
    evidence = f"{found.nodes.datasets[dataset_id].name} lost {what} at {clock_text(since)}. Read by: {names}."
    found.add(Symptom("dropped_column", dataset_id, since, since, evidence, subject_id, tuple(columns), tuple(job_ids)))


def _dropped(found: Findings, described: Sequence[Write]) -> dict[str, int]:
    """By name, when each went. `described` are in the order of their last runs."""
    if len({each.schema_id for each in described}) < 2:
        return {}
    columns = schemas.by_id(found.db, {each.schema_id or 0 for each in described})
    current = columns[described[-1].schema_id or 0]
    if any(column.name == WITHHELD for column in current):
        return {}
    lost = {key: compare_schemas(schema, current)["removed"] for key, schema in columns.items()}
    last_with = {name: each for each in described for name in lost[each.schema_id or 0]}
    dropped = {}
    for name, had in last_with.items():
        without = [each for each in described if name not in lost[each.schema_id or 0]]
        later = [each for each in without if each.last_at > had.last_at]
        # A job that has always written only some of the columns drops nothing.
        if name == WITHHELD or all(each.job_id != had.job_id and each.first_at < had.last_at for each in later):
            continue
        at = min(each.first_at if each.first_at > had.last_at else each.last_at for each in later)
        if not found.is_forgotten(at):
            dropped[name] = at
    return dropped


def _missed_by_scan(found: Findings, dataset_id: int, scan: ScannedColumns) -> dict[str, int]:
    """By name, when each was first missed. One that an event has reported since then is back."""
    lost = {name: at for name, at in scan.lost.items() if not found.is_forgotten(at)}
    if not lost:
        return {}
    uses = schemas.reported(found.db, found.nodes.datasets[dataset_id])
    columns = schemas.by_id(found.db, {use.schema_id for use in uses})
    last_seen = {column.name.casefold(): use.last_at for use in reversed(uses) for column in columns[use.schema_id]}
    return {name: at for name, at in lost.items() if last_seen.get(name.casefold(), 0) <= at}


def _latest(steps: Sequence[JobStep]) -> list[JobStep]:
    """A reader that has since succeeded without the column does not need it, even while its old edge stays."""
    finished = sorted((step for step in steps if step.is_finished), key=lambda step: step.last_at)
    last_at = {(step.job_id, step.target_id): step.last_at for step in finished}
    return [step for step in steps if step.last_at >= last_at.get((step.job_id, step.target_id), 0)]


def _reads(step: JobStep, column: str) -> bool:
    named = [edge.source_column for edge in step.edges if not edge.inferred] + (step.used or [])
    wanted = column.casefold()
    return any(name != EVERY_COLUMN and f"{name.casefold()}.".startswith(f"{wanted}.") for name in named)
