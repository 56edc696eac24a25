"""What checks on a version found: assertions that failed, and its schema and row count as they measured them."""

from collections.abc import Iterator, Sequence

from sqlalchemy import bindparam, func, select

from contrail.answers import run_facts
from contrail.answers.nodes import Nodes
from contrail.answers.rounds import Round, rounds_of
from contrail.answers.why import changes, row_counts
from contrail.answers.why.causes import Cause
from contrail.answers.why.producers import schemas_as_read
from contrail.answers.wording import clock_text, listed
from contrail.store import find, history
from contrail.store import tables as t
from contrail.store.db import Row, unindexed
from contrail.store.graph import READ, WRITE
from contrail.store.shapes import LINKS_WITH_JOBS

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
    select(t.links.c.job_id, _LAST_READ)
    .select_from(LINKS_WITH_JOBS)
    .where(t.links.c.dataset_id == bindparam("dataset"), t.links.c.role == READ, ~t.jobs.c.hidden)
    .where(t.shapes.c.outcome != "running", t.shapes.c.last_at >= bindparam("since"))
    # Among many readers, one that failed or that writes nothing is the likeliest to be a check.
    .order_by(t.shapes.c.outcome != "failed", _WRITES_SOMETHING)
    .limit(_MOST_READERS)
)
_RUNS_AT = (
    select(t.runs).where(t.runs.c.job_id == bindparam("job"), t.runs.c.last_at == bindparam("at")).limit(_MOST_RUNS)
)


class Checks:
    def __init__(self, nodes: Nodes) -> None:
        self.db, self.nodes = nodes.db, nodes
        self._readers = _READERS.where(find.permitted_job(self.db))

    def findings(self, dataset: Row, written: Sequence[Round], since: int, until: int) -> Iterator[Cause]:
        """In the runs that wrote the version, and in each reader's last run while it lasted."""
        reads = self.db.rows(self._readers, dataset=dataset.id, since=since, until=until)
        latest = dict(sorted((job_id, at) for job_id, at in reads if at is not None))
        runs = [run for each in written for run in each.runs[:_MOST_RUNS]]
        runs += [run for job_id, at in latest.items() for run in self.db.rows(_RUNS_AT, job=job_id, at=at)]
        checked = list(zip(runs, self.nodes.details(runs), strict=True))
        yield from _failed_assertions(dataset, checked)
        measuring = (run for run, detail in checked if run_facts.is_measured(detail.inputs.get(dataset.id)))
        if run := next(measuring, None):
            yield from self._since_last_check(dataset, run)

    def _since_last_check(self, dataset: Row, run: Row) -> Iterator[Cause]:
        rounds = rounds_of(self.db, run.job_id, run.last_at)
        if len(rounds) > 1:
            since, schema_ids = rounds[-2].ended, schemas_as_read(self.db, run.job_id, dataset.id)
            yield from changes.schema_change(self.db, dataset, rounds, schema_ids, since)
            counts = row_counts.counted(self.nodes, dataset, rounds, READ, since)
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
