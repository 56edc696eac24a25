"""The runs of other jobs that show what a scan has said of a job. `giving_way` has the rule that uses them.

A task may leave its work to jobs that it starts, such as Spark's. And a scan of dbt has to assume a name for each
model's job, so the job that really builds the model may have another.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

from sqlalchemy import bindparam, func, select

from contrail.store.database import documents
from contrail.store.database import tables as t
from contrail.store.database.db import Db, Row, among
from contrail.store.derive.shapes import LINKS_WITH_JOBS, READ, SUCCEEDED, WRITE, ShapeChange

END_OF_TIME = 1 << 62
_MOST_GENERATIONS = 8

_link, _shape, _job = t.links.c, t.shapes.c, t.jobs.c
IS_ASSUMED = (
    (func.coalesce(_job.integration, "") == "DBT")
    & among(func.coalesce(_job.type, ""), ("MODEL", "SNAPSHOT", "SEED", "TEST"))
    & _job.last_run_id.is_(None)
)
"""A job for one of dbt's nodes, which has never run under this name."""
_IS_TEST = (_job.type == "TEST") | _job.name.endswith(".test")

_ASSUMED = select(_job.id, _job.type).where(among(_job.id), IS_ASSUMED)
_PARENTS = select(_job.parent_id).where(among(_job.id), _job.task_id.is_(None), _job.parent_id.is_not(None))
_CHILDREN = select(_job.id, _job.parent_id).where(
    among(_job.parent_id), _job.task_id.is_(None), func.coalesce(_job.type, "") != "DAG"
)
_SCANNED = select(t.scanned.c.subject_id).where(among(t.scanned.c.subject_id))
_ANY_SCAN = select(t.scanned.c.at).limit(1)

_OF_SUCCESSES = (
    select(_link.job_id, _link.flow_id, _link.role, _link.dataset_id, _link.mapping_id, _shape.round_at)
    .add_columns(_job.integration, _job.type)
    .select_from(LINKS_WITH_JOBS)
    .where(among(_shape.outcome, SUCCEEDED), _shape.runs > 0, _shape.first_at <= bindparam("at"))
)
_SHOWN_BY_JOBS = _OF_SUCCESSES.where(among(_link.job_id))
_WRITES = _OF_SUCCESSES.where(among(_link.dataset_id), _link.role == WRITE)
_TESTS = _OF_SUCCESSES.where(among(_link.dataset_id), _link.role == READ, _IS_TEST)
_INPUTS = select(_link.flow_id, _link.dataset_id).where(among(_link.flow_id), _link.role == READ)

_TELLING = select(_link.role, _link.dataset_id).select_from(LINKS_WITH_JOBS).where((_link.role == WRITE) | _IS_TEST)
_TELLING_OF_SHAPES = _TELLING.where(among(_link.shape_id))
_TELLING_OF_JOBS = _TELLING.where(among(_link.job_id))
_TELLING_OF_DBT_JOBS = _TELLING.where(among(_job.id), _job.integration == "DBT")
_ASSUMED_USERS = (
    select(_link.job_id)
    .select_from(LINKS_WITH_JOBS)
    .where(among(_link.dataset_id), _link.role == bindparam("role"), _shape.origin_id.is_not(None), IS_ASSUMED)
)
_SHOWN_ASSUMED_USERS = _ASSUMED_USERS.where(~_job.hidden)


def shown_by_started_jobs(db: Db, job_ids: Collection[int], at: int) -> dict[int, set[tuple[str, int]]]:
    """For each job, the roles and datasets of the successful runs of the jobs that it starts."""
    starters = {key: {key} for key in job_ids}
    generation = set(job_ids)
    started = set()
    for _ in range(_MOST_GENERATIONS):
        children = db.lookup(_CHILDREN, generation)
        for child in children:
            starters.setdefault(child.id, set()).update(starters[child.parent_id])
        generation = {child.id for child in children}
        started |= generation
    shown = defaultdict(set)
    for link in db.lookup(_SHOWN_BY_JOBS, started, at=at):
        for starter in starters[link.job_id]:
            shown[starter].add((link.role, link.dataset_id))
    return shown


def done_by_others(db: Db, links: Sequence[Row], at: int) -> dict[int, int]:
    """Of these scanned links' flows, those of dbt that runs of other jobs have done, each with the last such time."""
    types = dict(map(tuple, db.lookup(_ASSUMED, {link.job_id for link in links})))
    flows = defaultdict(list)
    outputs = defaultdict(set)
    for link in links:
        if link.job_id in types:
            flows[link.flow_id].append(link)
        if link.job_id in types and link.role == WRITE:
            outputs[link.shape_id].add(link.dataset_id)
    if not flows:
        return {}
    runs = _Runs(db, [link for flow in flows.values() for link in flow], types, at)

    done = {}
    for flow_id, flow in flows.items():
        kind = types[flow[0].job_id]
        inputs = {link.dataset_id for link in flow if link.role == READ}
        if kind == "TEST":
            times = [runs.last_test(key) for key in inputs]
        else:
            needed = set() if kind == "SEED" else inputs  # Its file has another path on each machine.
            has_hooks = len(outputs[flow[0].shape_id]) > 1
            times = [runs.last_build(link, needed, has_hooks=has_hooks) for link in flow if link.role == WRITE]
        known = [time for time in times if time is not None]
        if known and len(known) == len(times):
            done[flow_id] = min(known)
    return done


class _Runs:
    """The successful runs that write or test the tables of some scanned links."""

    def __init__(self, db: Db, links: Sequence[Row], types: Mapping[int, str], at: int) -> None:
        written = [link for link in links if link.role == WRITE]
        tested = {link.dataset_id for link in links if types[link.job_id] == "TEST"}
        writes = db.lookup(_WRITES, {link.dataset_id for link in written}, at=at)
        self._at = at
        self._writes = _by_dataset(writes)
        self._tests = _by_dataset(db.lookup(_TESTS, tested, at=at))
        self._inputs: dict[int, set[int]] = defaultdict(set)
        for flow_id, dataset_id in db.lookup(_INPUTS, {write.flow_id for write in writes}):
            self._inputs[flow_id].add(dataset_id)
        compared = [*writes, *(link for link in written if link.dataset_id in self._writes)]
        self._mappings = documents.mappings_as_stored(db, {each.mapping_id for each in compared if each.mapping_id})

    def last_test(self, dataset_id: int) -> int | None:
        return self._last(self._tests.get(dataset_id, ()))

    def last_build(self, scanned: Row, inputs: set[int], *, has_hooks: bool) -> int | None:
        """A job that only prunes or mends the table does not build it, and must not take the model's edges away."""
        inputs = inputs - {scanned.dataset_id}
        builds = []
        for write in self._writes.get(scanned.dataset_id, ()):
            is_the_model = write.integration == "DBT" and write.type in ("MODEL", "SNAPSHOT") and not has_hooks
            if is_the_model or (inputs <= self._inputs[write.flow_id] and self._fills_all(write, scanned)):
                builds.append(write)
        return self._last(builds)

    def _fills_all(self, write: Row, scanned: Row) -> bool:
        """A run without column lineage may have filled any column."""
        if not write.mapping_id:
            return True
        rows = self._mappings[write.mapping_id]
        if any(row.type == documents.SLOT or row.target_column == "*" for row in rows):
            return True
        filled = {row.target_column.casefold() for row in rows if row.target_column}
        traced = (row for row in self._mappings.get(scanned.mapping_id, ()) if not documents.is_mark(row))
        wanted = {row.target_column.casefold() for row in traced if row.type == "DIRECT" and row.target_column}
        return bool(filled) and wanted <= filled

    def _last(self, links: Iterable[Row]) -> int | None:
        return max((min(link.round_at, self._at) for link in links), default=None)


def _by_dataset(links: Iterable[Row]) -> dict[int, list[Row]]:
    found = defaultdict(list)
    for link in links:
        found[link.dataset_id].append(link)
    return dict(found)


def scanned_starters(db: Db, job_ids: Collection[int]) -> set[int]:
    """The scanned jobs that start any of these."""
    if not job_ids or db.first(_ANY_SCAN) is None:
        return set()
    found: set[int] = set()
    for _ in range(_MOST_GENERATIONS):
        job_ids = {row.parent_id for row in db.lookup(_PARENTS, job_ids)} - found
        found |= job_ids
    return {row.subject_id for row in db.lookup(_SCANNED, found)}


def affected_jobs(
    db: Db,
    shape_changes: Iterable[ShapeChange],
    regrouped: Collection[int],
    redescribed: Collection[int] = (),
    started: Collection[int] = (),
) -> set[int]:
    """The scanned jobs that may have given way, or have come back.

    The `regrouped` jobs have other datasets now, the `redescribed` ones other facets, and the `started` ones a run.
    """
    if db.first(_ANY_SCAN) is None:
        return set()
    repeated = []
    new_or_moved = []
    for shape, first_at_before, round_at_before, _ in shape_changes:
        if shape.outcome not in SUCCEEDED:
            continue
        is_repeat = shape.first_at == first_at_before and (shape.round_at or 0) >= (round_at_before or 0)
        if is_repeat:
            repeated.append(shape)
        else:
            new_or_moved.append(shape)

    changed_jobs = {*regrouped, *redescribed}
    affected = scanned_starters(db, {*changed_jobs, *(shape.job_id for shape in new_or_moved)})
    affected.update(row.id for row in db.lookup(_ASSUMED, changed_jobs))
    affected.update(row.subject_id for row in db.lookup(_SCANNED, started))
    links = [
        *db.lookup(_TELLING_OF_SHAPES, [shape.id for shape in new_or_moved]),
        *db.lookup(_TELLING_OF_JOBS, regrouped),
        *db.lookup(_TELLING_OF_DBT_JOBS, redescribed),
    ]
    affected |= _users(db, _ASSUMED_USERS, links)
    # One more run of the same shape brings back no job that has given way.
    return affected | _users(db, _SHOWN_ASSUMED_USERS, db.lookup(_TELLING_OF_SHAPES, [shape.id for shape in repeated]))


def _users(db: Db, query: object, links: Sequence[Row]) -> set[int]:
    found: set[int] = set()
    for role in (READ, WRITE):
        dataset_ids = {link.dataset_id for link in links if link.role == role}
        found.update(row.job_id for row in db.lookup(query, dataset_ids, role=role))
    return found
