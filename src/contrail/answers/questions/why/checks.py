"""What checks on a version found: assertions that failed, and its schema and row count as they measured them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from sqlalchemy import bindparam, case, func, select

from contrail.answers import run_facts
from contrail.answers.executions import rounds_of
from contrail.answers.nodes import Nodes
from contrail.answers.questions.why import changes, row_counts
from contrail.answers.questions.why.causes import Cause
from contrail.answers.questions.why.producers import schemas_as_read
from contrail.answers.wording import clock_text, listed
from contrail.store.database import tables as t
from contrail.store.database.db import Row, among, unindexed
from contrail.store.derive.executions import IS_RETRIED, RETRY
from contrail.store.derive.shapes import LINKS_WITH_JOBS
from contrail.store.read import find, history
from contrail.store.read.graph import READ, WRITE

_MOST_READERS = 200
_MOST_RUNS = 50

_written = t.links.alias()
_WRITES_SOMETHING = select(_written).where(_written.c.flow_id == t.links.c.flow_id, _written.c.role == WRITE).exists()
_LAST_READ = (
    select(func.max(t.runs.c.last_at))
    .where(t.runs.c.job_id == t.links.c.job_id, unindexed(t.runs.c.shape_id) == t.links.c.shape_id)
    .where(t.runs.c.last_at.between(bindparam("since"), bindparam("until")))
    .scalar_subquery()
)
_READERS = (
    select(t.shapes.c.job_id, t.shapes.c.id, t.shapes.c.outcome)
    .add_columns(case((t.shapes.c.last_at <= bindparam("until"), t.shapes.c.last_at), else_=_LAST_READ).label("at"))
    .select_from(LINKS_WITH_JOBS)
    .where(t.links.c.dataset_id == bindparam("dataset"), t.links.c.role == READ, ~t.jobs.c.hidden)
    .where(t.shapes.c.outcome != "running", t.shapes.c.last_at >= bindparam("since"))
    # Among many readers, one that failed or that writes nothing is the likeliest to be a check.
    .order_by(t.shapes.c.outcome != "failed", _WRITES_SOMETHING)
    .limit(_MOST_READERS)
)
_RUNS_AT = (
    select(t.runs)
    .where(
        t.runs.c.job_id == bindparam("job"), t.runs.c.last_at == bindparam("at"), among(unindexed(t.runs.c.shape_id))
    )
    .limit(_MOST_RUNS)
)
_FAILED_INDEXES = (
    select(t.runs)
    .where(among(t.runs.c.shape_id), t.runs.c.round_at == bindparam("round"), t.runs.c.map_index.is_not(None))
    .where(unindexed(t.runs.c.last_at).between(bindparam("since"), bindparam("until")))
    .where(~IS_RETRIED.where(RETRY.ended_at <= bindparam("until")))
    .limit(_MOST_RUNS)
)


class Checks:
    def __init__(self, nodes: Nodes, counts: row_counts.RowCounts) -> None:
        self.db, self.nodes, self._counts = nodes.db, nodes, counts
        self._readers = _READERS.where(find.permitted_job(self.db))

    def findings(self, dataset: Row, writers: Iterable[list[Row]], since: int, until: int) -> Iterator[Cause]:
        """In the runs that wrote the version, and in each reader's last run while it lasted."""
        runs = [run for each in writers for run in each[:_MOST_RUNS]]
        runs += self._last_reads(dataset, since, until)
        checked = list(zip(runs, self.nodes.details(runs), strict=True))
        yield from _failed_assertions(dataset, checked)
        measuring = (run for run, detail in checked if run_facts.is_measured(detail.inputs.get(dataset.id)))
        if run := next(measuring, None):
            yield from self._since_last_check(dataset, run)

    def _last_reads(self, dataset: Row, since: int, until: int) -> Iterator[Row]:
        """A map index that failed is not cleared by another that ended later."""
        readers = defaultdict(list)
        for shape in self.db.rows(self._readers, dataset=dataset.id, since=since, until=until):
            if shape.at is not None:
                readers[shape.job_id].append(shape)
        for job_id, shapes in sorted(readers.items()):
            at = max(shape.at for shape in shapes)
            runs = self.db.lookup(_RUNS_AT, {shape.id for shape in shapes}, job=job_id, at=at)
            yield from runs
            if runs and runs[0].map_index is not None:
                failed = {shape.id for shape in shapes if shape.outcome == "failed"}
                yield from self.db.lookup(_FAILED_INDEXES, failed, round=runs[0].round_at, since=since, until=until)

    def _since_last_check(self, dataset: Row, run: Row) -> Iterator[Cause]:
        rounds = rounds_of(self.db, run.job_id, run.last_at)
        if len(rounds) > 1:
            since, schema_ids = rounds[-2].ended, schemas_as_read(self.db, run.job_id, dataset.id)
            yield from changes.schema_change(self.db, dataset, rounds, schema_ids, since)
            counts = self._counts.of(dataset, rounds, READ, since)
            yield from row_counts.sudden_change(dataset, counts, since)


def _failed_assertions(dataset: Row, checked: Sequence[tuple[Row, history.RunDetail]]) -> Iterator[Cause]:
    failures: dict[str, Row] = {}
    for run, detail in checked:
        sides = (detail.inputs, detail.outputs)
        texts = [text for side in sides for text in run_facts.failed_assertions(side.get(dataset.id))]
        # A test facet names no dataset, so it counts only for a run that has just this one.
        if not texts and (detail.outputs or detail.inputs).keys() == {dataset.id}:
            texts = list(run_facts.failed_tests(detail))
        failures |= dict.fromkeys(texts, run)
    if names := list(failures):
        run = failures[names[0]]
        what = "a check" if len(names) == 1 else f"{len(names):,} checks"
        evidence = f"{dataset.name} failed {what} at {clock_text(run.last_at)}: {listed(names, separator='; ')}."
        yield Cause("failed_assertion", dataset.id, run.last_at, evidence, run, {"assertions": names})
