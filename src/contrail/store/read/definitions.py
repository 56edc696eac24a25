"""What the definitions of views, generated columns and partitions mean for the graph. See `model/definitions.py`."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

from sqlalchemy import bindparam, exists, false, select

from contrail.model.definitions import INTEGRATION, JOB_SUFFIX
from contrail.store.database import tables as t
from contrail.store.database.db import Db, Row, among
from contrail.store.derive.readership import IS_DEFINITION
from contrail.store.derive.shapes import LINKS_WITH_JOBS, READ, SUCCEEDED, WRITE
from contrail.store.read import access, schemas
from contrail.store.read.rows import JobRow

VIEWS = ("VIEW", "MATERIALIZED VIEW")
"""As types of datasets."""
_PLAIN_TABLE = "BASE TABLE"
_ALWAYS_CURRENT = ("VIEW", "PARTITION")
"""The kinds of definition whose output shows its inputs' rows as soon as they are written."""
_FOR_GOOD = 1 << 62

_link, _shape, _job = t.links.c, t.shapes.c, t.jobs.c


def _has_ended() -> Any:
    """Since a definition was last seen, its dataset was dropped or turned out to be a plain table."""
    own, name, dataset = t.links.alias(), t.names.alias(), t.datasets.alias()
    write, run = t.links.alias(), t.shapes.alias()
    written_since = exists().where(
        write.c.dataset_id == dataset.c.id,
        write.c.role == WRITE,
        run.c.id == write.c.shape_id,
        run.c.last_at > _shape.last_at,
        among(run.c.outcome, SUCCEEDED),
    )
    is_dropped = (dataset.c.lifecycle == "DROP") & written_since.correlate_except(write, run)
    return (
        exists()
        .where(own.c.shape_id == _shape.id, name.c.id == own.c.name_id, name.c.name + JOB_SUFFIX == _job.name)
        .where(dataset.c.id == own.c.dataset_id, (dataset.c.type == _PLAIN_TABLE) | is_dropped)
        .correlate_except(own, name, dataset)
    )


def _was_seen_again() -> Any:
    """A scan is left out: where it differs it retires the links, and it may be withdrawn."""
    later = t.shapes.alias()
    is_later = (later.c.job_id == _shape.job_id) & (later.c.last_at > _shape.last_at)
    return exists().where(is_later, later.c.origin_id.is_(None)).correlate_except(later)


_IS_IN_FORCE = (_link.retired == false()) & ~_was_seen_again() & ~_has_ended()
IS_NO_FORMER_DEFINITION = ~IS_DEFINITION | _IS_IN_FORCE
"""A condition on a link with its shape and job."""

_far = t.links.alias("far").c
_STEPS = (
    select(_link.dataset_id, _far.dataset_id, _IS_IN_FORCE, _shape.last_at)
    .select_from(LINKS_WITH_JOBS)
    .where(among(_link.dataset_id), _link.role == bindparam("role"), IS_DEFINITION, _shape.runs > 0)
    .where(_far.flow_id == _link.flow_id, _far.role != _link.role)
)
_CURRENT_STEPS = access.of_visible_jobs(_STEPS.where(_IS_IN_FORCE, _job.type.in_(_ALWAYS_CURRENT)))
_DEFINITION_JOBS = select(_job.id).where(among(_job.id), IS_DEFINITION)
_VIEWS = select(t.datasets.c.id, t.datasets.c.lifecycle).where(among(t.datasets.c.id), t.datasets.c.type.in_(VIEWS))


def is_definition(job: JobRow) -> bool:
    """Such a job is no task. It has no runs, and only joins datasets."""
    return job.integration == INTEGRATION


def is_part_of_a_table(job: JobRow) -> bool:
    """A view depends on its tables. A partition or a generated column goes with its table, and so is no reader."""
    return is_definition(job) and job.type in ("PARTITION", "GENERATED_COLUMNS")


def read_through(db: Db, dataset_ids: Collection[int]) -> dict[int, dict[int, int]]:
    """For those of the datasets that have any: the views and tables whose readers get their rows, in any DAG.

    Each comes with the time until which that held.
    """
    return _walk(db, _STEPS, READ, dataset_ids)


def as_fresh_as(db: Db, dataset_ids: Collection[int]) -> dict[int, set[int]]:
    """For those of the datasets that have any: the tables and files whose writes show in them at once."""
    return {key: set(found) for key, found in _walk(db, _CURRENT_STEPS(db), WRITE, dataset_ids).items()}


def _walk(db: Db, query: Any, role: str, dataset_ids: Collection[int]) -> dict[int, dict[int, int]]:
    steps: dict[int, list[tuple[int, int]]] = defaultdict(list)
    asked = set(dataset_ids)
    rows = db.lookup(query, asked, role=role)
    while rows:
        for near, far, is_in_force, last_at in rows:
            steps[near].append((far, _FOR_GOOD if is_in_force else last_at))
        new = {row[1] for row in rows} - asked
        asked |= new
        rows = db.lookup(query, new, role=role)

    found = {}
    for start in steps.keys() & set(dataset_ids):
        reached = {start: _FOR_GOOD}
        pending = [start]
        while pending:
            near = pending.pop()
            for far, until in steps.get(near, ()):
                until = min(until, reached[near])
                if far not in reached or until > reached[far]:
                    reached[far] = until
                    pending.append(far)
        del reached[start]
        found[start] = reached
    return found


class _Account(NamedTuple):
    """What one flow says a view is made of."""

    flow_id: int
    last_at: int
    sources: set[int]
    columns: set[tuple[int, str, str | None]]


class Rivals:
    """A view has one set of edges, although both its definition and the task that makes it tell them.

    Where the two agree, the task's edges stand. Where the definition is newer, the task is only the view's maker.
    """

    def __init__(self, db: Db, edges: Callable[[str, str, Collection[int]], Sequence[Row]]) -> None:
        """`edges` takes a role, a column of the links and its values."""
        self._db = db
        self._edges = edges
        self._judged: set[int] = set()
        self.repeated_flows: set[int] = set()
        """Those of definitions that say what a task's flow says."""
        self.outdated_writes: set[tuple[int, int]] = set()
        """By flow and view."""

    def judge(self, flow_ids: set[int]) -> None:
        """Decide about the views that these flows write."""
        new = flow_ids - self._judged
        self._judged |= new
        written = {edge.dataset_id for edge in self._edges(WRITE, "flow_id", new)}
        lifecycles = dict(map(tuple, self._db.lookup(_VIEWS, written)))
        writes = defaultdict(list)
        for edge in self._edges(WRITE, "dataset_id", lifecycles):
            if not edge.is_retired:
                writes[edge.dataset_id].append(edge)
        contested = [edge for edges in writes.values() if len(edges) > 1 for edge in edges]
        definition_jobs = {row.id for row in self._db.lookup(_DEFINITION_JOBS, {edge.job_id for edge in contested})}

        defined: dict[int, _Account] = {}
        made = []
        for edge, account in zip(contested, self._accounts(contested), strict=True):
            if edge.job_id in definition_jobs:
                defined[edge.dataset_id] = account
            else:
                made.append((edge.dataset_id, account))
        for view, account in made:
            if view in defined:
                self._compare(view, defined[view], account, was_made_by_a_run=lifecycles[view] is not None)

    def _compare(self, view: int, defined: _Account, made: _Account, *, was_made_by_a_run: bool) -> None:
        # A run that does several things may be all one flow, in which only the columns tell the view's sources.
        traced = {source for source, _, _ in made.columns}
        has_its_sources = made.sources == defined.sources or (bool(traced) and traced == defined.sources)
        is_newer = made.last_at >= defined.last_at
        if has_its_sources and (made.columns == defined.columns or (is_newer and made.columns)):
            self.repeated_flows.add(defined.flow_id)
        # Any other write may be a query that is not yet read, or another producer's INSERT through the view.
        elif has_its_sources or (was_made_by_a_run and not is_newer):
            self.outdated_writes.add((made.flow_id, view))

    def _accounts(self, writes: Sequence[Row]) -> list[_Account]:
        sources = defaultdict(set)
        for edge in self._edges(READ, "flow_id", {write.flow_id for write in writes}):
            sources[edge.flow_id].add(edge.dataset_id)
        lineages = schemas.column_lineage(self._db, {write.mapping_id for write in writes if write.mapping_id})
        accounts = []
        for write in writes:
            lineage = lineages.get(write.mapping_id, {})
            columns = {(key, edge.source_column, edge.target_column) for key in lineage for edge in lineage[key]}
            accounts.append(_Account(write.flow_id, write.last_at, sources[write.flow_id], columns))
        return accounts
