"""How much of each task Contrail saw, and what would mend the most."""

from collections import Counter, defaultdict
from typing import Any, TypedDict

import msgspec

from contrail.answers.questions.remedies import UNWATCHED, Remedy, remedy_for
from contrail.model.facets import Coverage
from contrail.model.gaps import Gap
from contrail.model.times import format_time
from contrail.store.database.db import Db
from contrail.store.read import gaps as stored_gaps
from contrail.store.read import jobs
from contrail.store.read.rows import JobRow, public_id


class TaskCoverage(TypedDict):
    id: str
    namespace: str
    name: str
    coverage: Coverage
    reasons: list[Any]
    last_run_at: str | None


class CoverageStep(TypedDict):
    """`tasks` has the ids of those that it helps. For `only_gap_of` of them, nothing else is unseen.

    Without `closes_gap` it adds the edges that are missing, and the tasks still count as not fully seen.
    """

    title: str
    advice: str
    closes_gap: bool
    tasks: list[str]
    only_gap_of: int


class CoverageTotals(TypedDict):
    full: int
    partial: int
    none: int


class CoverageReply(TypedDict):
    """The step that helps the most tasks comes first. `limited` says that the reader sees only some DAGs."""

    tasks: list[TaskCoverage]
    totals: CoverageTotals
    steps: list[CoverageStep]
    limited: bool


def coverage(db: Db, *, with_full: bool = True) -> CoverageReply:
    """Each current task, with its coverage (`full`, `partial` or `none`) and the reasons; and what would help.

    Without `with_full`, the tasks that were fully seen are only counted.
    """
    rows = sorted(jobs.current_tasks(db), key=lambda job: (job.name, job.namespace))
    incomplete = [job for job in rows if job.coverage != "full"]
    counts = Counter(job.coverage or "none" for job in rows)
    return {
        "tasks": [_task_json(job) for job in (rows if with_full else incomplete)],
        "totals": {"full": counts["full"], "partial": counts["partial"], "none": counts["none"]},
        "steps": _steps(db, incomplete),
        "limited": db.dags is not None,
    }


def _task_json(job: JobRow) -> TaskCoverage:
    return {
        "id": public_id(job.id),
        "namespace": job.namespace,
        "name": job.name,
        "coverage": job.coverage or "none",
        "reasons": _reasons(job),
        "last_run_at": format_time(job.last_run_at),
    }


def _reasons(job: JobRow) -> list[Any]:
    return msgspec.json.decode(job.reasons or "[]") if job.coverage else [UNWATCHED.reason]


def _steps(db: Db, incomplete: list[JobRow]) -> list[CoverageStep]:
    known = stored_gaps.of_jobs(db, [job.id for job in incomplete])
    helped: dict[Remedy, list[str]] = defaultdict(list)
    only_gap_of: Counter[Remedy] = Counter()
    for job in incomplete:
        by_reason = {gap.reason: gap for gap in known.get(job.id, ())}
        reasons = [str(reason) for reason in _reasons(job)] or [""]
        remedies = {remedy_for(by_reason.get(reason, Gap(reason))) for reason in reasons}
        for remedy in remedies:
            helped[remedy].append(public_id(job.id))
            only_gap_of[remedy] += len(remedies) == 1
    ranked = sorted(helped, key=lambda remedy: (-len(helped[remedy]), not remedy.closes_gap, remedy))
    return [
        {
            "title": remedy.title,
            "advice": remedy.advice,
            "closes_gap": remedy.closes_gap,
            "tasks": helped[remedy],
            "only_gap_of": only_gap_of[remedy],
        }
        for remedy in ranked
    ]
