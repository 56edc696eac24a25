"""The masked SQL that jobs have sent to one database, or are known to hold."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from sqlalchemy import bindparam, exists, func, select

from contrail.model import facet_types as f
from contrail.model import facets
from contrail.model.events import open_event
from contrail.store.database import tables as t
from contrail.store.database.db import Db, among, unindexed
from contrail.store.derive.readership import IS_DEFINITION
from contrail.store.derive.shapes import LINKS_WITH_JOBS, READ, WRITE
from contrail.store.log import event_log
from contrail.store.read import access, history
from contrail.store.read.rows import JOB, JobRow

_MOST_RUNS = 20_000
_RUNS_AT_ONCE = 500

_link, _shape, _run, _job = t.links.c, t.shapes.c, t.runs.c, t.jobs.c
_USES_THE_DATABASE = exists().where(
    _link.shape_id == _shape.id, t.names.c.id == _link.name_id, t.names.c.namespace == bindparam("namespace")
)
_LAST_RUN_OF_EACH_SHAPE = access.of_visible_jobs(
    select(_run.run_id, _run.job_id, _run.first_at, _run.last_at)
    .select_from(t.shapes.join(t.jobs, _job.id == _shape.job_id))
    .join(t.runs, (_run.job_id == _shape.job_id) & (_run.last_at == _shape.last_at))
    .where(unindexed(_run.shape_id) == _shape.id, _USES_THE_DATABASE)
    .order_by(_run.last_at.desc())
    .limit(_MOST_RUNS)
)
_HISTORIES = (facets.CONSUMER_INTEGRATION, facets.HISTORY_INTEGRATION)
_IS_FROM_A_HISTORY = among(func.coalesce(_job.integration, ""), _HISTORIES)
_ONLY_SCANNED = access.of_visible_jobs(
    select(*JOB).where(
        _job.last_run_id.is_(None),
        ~_IS_FROM_A_HISTORY,
        _job.id.in_(select(_shape.job_id).where(_shape.origin_id.is_not(None), _USES_THE_DATABASE)),
    )
)


_USES = access.of_visible_jobs(
    select(_link.job_id, _link.role, t.names.c.name)
    .select_from(LINKS_WITH_JOBS.join(t.names, t.names.c.id == _link.name_id))
    .where(t.datasets.c.id == _link.dataset_id, ~t.datasets.c.hidden)
    .where(t.names.c.namespace == bindparam("namespace"), ~_IS_FROM_A_HISTORY, ~IS_DEFINITION)
    .distinct()
)


class Script(NamedTuple):
    sql: str
    has_run: bool


def of_jobs_in(db: Db, namespace: str) -> list[Script]:
    """That of the last run of each kind, so also what a job's earlier code sent."""
    scripts = {Script(sql, has_run=True) for sql in _of_runs(db, namespace)}
    jobs = [JobRow(*row) for row in db.rows(_ONLY_SCANNED(db), namespace=namespace)]
    for job_facets in history.job_facets(db, jobs).values():
        facet = job_facets.get(f.SQL.name)
        if isinstance(facet, dict) and isinstance(facet.get("query"), str):
            scripts.add(Script(facet["query"], has_run=False))
    return sorted(scripts)


def tables_of_jobs_in(db: Db, namespace: str) -> list[dict[str, list[str]]]:
    """For each job, the names of all that it has ever read and written there, by role."""
    by_job: dict[int, dict[str, list[str]]] = defaultdict(lambda: {READ: [], WRITE: []})
    for job_id, role, name in sorted(db.rows(_USES(db), namespace=namespace)):
        by_job[job_id][role].append(name)
    return list(by_job.values())


def _of_runs(db: Db, namespace: str) -> Iterator[str]:
    runs = db.rows(_LAST_RUN_OF_EACH_SHAPE(db), namespace=namespace)
    for start in range(0, len(runs), _RUNS_AT_ONCE):
        for _, body in event_log.each_body(db, event_log.folded_into(db, runs[start : start + _RUNS_AT_ONCE])):
            job = open_event(body).job
            facet = f.SQL.read(job.facets if job else None)
            if facet:
                yield facet.query
