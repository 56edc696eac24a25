"""Runs that failed, are missing or came late.

`known` are a job's executions up to when its output was read, and `recent` those up to the time that is asked about.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from contrail.answers.executions import LEAST_DELAY, Cadence, Execution, is_slow, same_index, usual_duration
from contrail.answers.questions.why.causes import Cause, Reading
from contrail.answers.questions.why.producers import Producer
from contrail.answers.wording import clock_text, span_text
from contrail.store.read.rows import DatasetRow, JobRow


class Failure(NamedTuple):
    cause: Cause
    execution: Execution


def failure(
    job: JobRow, version: Execution | None, known: Sequence[Execution], recent: Sequence[Execution], reading: Reading
) -> Failure | None:
    """A failure that kept the reader from newer data, or that still stands. One that a retry mended in time is none."""
    before_reading = _ended_after(version, known)
    later = _ended_after(version, recent)
    if later and later[-1].failed:
        ended, is_mended = later, False
    elif before_reading and before_reading[-1].failed:
        ended, is_mended = before_reading, True
    elif version and version.failed:
        ended, is_mended = [version], bool(later)
    else:
        return None
    last = ended[-1]
    in_a_row = next((count for count, each in enumerate(reversed(ended)) if not each.failed), len(ended))
    run = max(last.failed, key=lambda run: run.last_at)

    verb = "was aborted" if run.state == "ABORTED" else "failed"
    evidence = f"{job.name} {verb} at {clock_text(run.last_at)}"
    if len(last.runs) > 1:
        failed = sum(each.outcome == "failed" for each in last.runs)
        evidence += f" in {failed:,} of its {len(last.runs):,} map indexes"
    if in_a_row > 1:
        evidence += f", {in_a_row:,} runs in a row"
    evidence += "."
    if version is None:
        evidence += " It had not succeeded before."
    elif last != version:
        evidence += f" The last version before that is from {clock_text(version.ended)}."
    if is_mended and reading.reader:
        evidence += f" It has succeeded since, but only after {reading.reader.name} had run."
    cause = Cause("failed_run", job.id, run.last_at, evidence, run, {"failures": in_a_row, "mended": is_mended})
    if run.state == "ABORTED":
        cause.details["aborted"] = True
    return Failure(cause, last)


def _ended_after(version: Execution | None, executions: Sequence[Execution]) -> list[Execution]:
    return [each for each in executions if not each.is_running and (version is None or each.ended > version.ended)]


def delays(
    job: JobRow, known: Sequence[Execution], recent: Sequence[Execution], reading: Reading, at: int
) -> Iterator[Cause]:
    done = [each for each in known if not each.is_running]
    cadence = Cadence.of(done)
    if done and cadence and reading.reader and _was_stale(done, cadence, reading):
        yield _stale(job, done[-1], cadence, recent, reading, at)
    elif cause := overdue(job, recent, at):
        yield cause
    elif done and (reading.since is None or done[-1].ended > reading.since):
        yield from _late_version(job, done, reading)


def empty_runs(producer: Producer, dataset: DatasetRow) -> Iterator[Cause]:
    """The job goes on succeeding, without the output that each of its runs used to have."""
    job = producer.job
    versions = producer.versions
    good = [each for each in producer.known if each.succeeded]
    before = [each for each in good if each.ended <= versions[-1].ended]
    if len(good) > len(before) > 2 and good[-1].is_fully_seen and all(each in versions for each in before):
        evidence = (
            f"{job.name} ran at {clock_text(good[-1].started)} without writing {dataset.name}, "
            f"which each of its runs did until {clock_text(versions[-1].ended)}."
        )
        run = same_index(good[-1].runs, producer.writers(versions[-1])[0])
        yield Cause("missing_run", job.id, good[-1].ended, evidence, run)


def overdue(job: JobRow, recent: Sequence[Execution], at: int) -> Cause | None:
    """The job should have ended, or have run again, by now."""
    if not recent:
        return None
    last = recent[-1]
    usual = usual_duration(recent)
    if last.is_running:
        if not is_slow(at - last.started, usual):
            return None
        evidence = (
            f"{job.name} started at {clock_text(last.started)} and had not ended {span_text(at - last.started)} later. "
            f"It usually takes {span_text(usual or 0)}."
        )
        return Cause("late_run", job.id, at, evidence, last.slowest)
    cadence = Cadence.of(recent)
    newest = max(recent, key=lambda each: each.began)
    if cadence is None or not cadence.is_overdue(newest, at):
        return None
    return _missing(job, newest, cadence, "")


def _was_stale(done: Sequence[Execution], cadence: Cadence, reading: Reading) -> bool:
    last = max(done, key=lambda each: each.began)
    if cadence.is_overdue(last, reading.started):
        return True
    # A reader that follows within minutes is stale long before the cadence says so: it used to find a new version.
    ends = [each.ended for each in reading.executions[-5:]]
    was_fresh = [any(earlier < each.ended <= later for each in done) for earlier, later in pairwise(ends)]
    is_due = reading.started - last.began > 0.9 * cadence.usual and cadence.longest < 1.5 * cadence.usual
    return is_due and len(was_fresh) > 1 and all(was_fresh[:-1]) and not was_fresh[-1]


def _stale(
    job: JobRow, last: Execution, cadence: Cadence, recent: Sequence[Execution], reading: Reading, at: int
) -> Cause:
    assert reading.reader
    reader = f"{reading.reader.name} ran at {clock_text(reading.started)}"
    due = next((each for each in recent if each.began > last.began), None)
    if due is None or due.started > reading.started + 0.8 * cadence.usual:
        return _missing(job, last, cadence, f" {reader} without a new version.")
    state = "had not ended by " + clock_text(at) if due.is_running else "ended at " + clock_text(due.ended)
    evidence = f"{job.name} {state}, too late: {reader} with the version from {clock_text(last.ended)}."
    return Cause("late_run", job.id, due.ended, evidence, due.slowest)


def _missing(job: JobRow, last: Execution, cadence: Cadence, consequence: str) -> Cause:
    due = last.began + cadence.longest
    evidence = (
        f"{job.name} runs about every {span_text(cadence.usual)}, and did not when it was due at {clock_text(due)}. "
        f"Its last run before was at {clock_text(last.started)}.{consequence}"
    )
    return Cause("missing_run", job.id, due, evidence)


def slow(job: JobRow, done: Sequence[Execution]) -> Cause | None:
    """The last of these took far longer than the others."""
    *earlier, last = done
    taken = last.ended - last.started
    usual = usual_duration(earlier)
    if len(earlier) < 2 or not is_slow(taken, usual):
        return None
    evidence = f"{job.name} took {span_text(taken)}, where it usually takes {span_text(usual or 0)}."
    return Cause("late_run", job.id, last.ended, evidence, last.slowest)


def _started_late(job: JobRow, done: Sequence[Execution]) -> Cause | None:
    *earlier, last = done
    cadence = Cadence.of(earlier)
    if cadence is None:
        return None
    delay = last.began - earlier[-1].began - cadence.longest
    if not max(cadence.usual / 10, LEAST_DELAY) < delay < 0.8 * cadence.usual:
        return None
    evidence = f"{job.name} started at {clock_text(last.started)}, {span_text(delay)} later than usual."
    return Cause("late_run", job.id, last.ended, evidence, last.slowest)


def _late_version(job: JobRow, done: Sequence[Execution], reading: Reading) -> Iterator[Cause]:
    cause = slow(job, done) or _started_late(job, done)
    if cause is None:
        return
    if reading.reader and done[-1].ended > reading.started:
        cause.evidence += f" {reading.reader.name} started before it had ended."
    yield cause
