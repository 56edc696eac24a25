"""What checks on a version found: assertions that failed, and its schema and row count as they measured them."""

from collections.abc import Iterable, Iterator, Sequence

from contrail.answers import run_facts
from contrail.answers.executions import executions_of
from contrail.answers.nodes import Nodes
from contrail.answers.questions.why import changes, row_counts
from contrail.answers.questions.why.causes import Cause
from contrail.answers.questions.why.producers import schemas_as_read
from contrail.answers.wording import clock_text, listed
from contrail.store.read import history
from contrail.store.read.graph import READ
from contrail.store.read.rows import DatasetRow, RunRow
from contrail.store.read.runs import last_reads

_MOST_RUNS = 50


class Checks:
    def __init__(self, nodes: Nodes, counts: row_counts.RowCounts) -> None:
        self.db = nodes.db
        self.nodes = nodes
        self._counts = counts

    def findings(
        self, dataset: DatasetRow, writers: Iterable[Sequence[RunRow]], since: int, until: int
    ) -> Iterator[Cause]:
        """In the runs that wrote the version, and in each reader's last run while it lasted."""
        runs = [run for each in writers for run in each[:_MOST_RUNS]]
        runs += last_reads(self.db, dataset, since, until, _MOST_RUNS)
        checked = list(zip(runs, self.nodes.details(runs), strict=True))
        yield from failed_assertions(dataset, checked)
        for run, detail in checked:
            if run_facts.is_measured(detail.inputs.get(dataset.id)):
                yield from self._since_last_check(dataset, run)
                return

    def _since_last_check(self, dataset: DatasetRow, run: RunRow) -> Iterator[Cause]:
        executions = executions_of(self.db, run.job_id, run.last_at)
        if len(executions) < 2:
            return
        since = executions[-2].ended
        schema_ids = schemas_as_read(self.db, run.job_id, dataset)
        yield from changes.schema_change(self.db, dataset, executions, schema_ids, since)
        counts = self._counts.of(dataset, executions, READ, since)
        yield from row_counts.sudden_change(dataset, counts, since)


def failed_assertions(dataset: DatasetRow, checked: Sequence[tuple[RunRow, history.RunDetail]]) -> Iterator[Cause]:
    failures: dict[str, RunRow] = {}
    for run, detail in checked:
        sides = (detail.inputs, detail.outputs)
        texts = [text for side in sides for text in run_facts.failed_assertions(side.get(dataset.id))]
        # A test facet names no dataset, so it counts only for a run that has just this one.
        if not texts and (detail.outputs or detail.inputs).keys() == {dataset.id}:
            texts = list(run_facts.failed_tests(detail))
        failures |= dict.fromkeys(texts, run)
    if failures:
        names = list(failures)
        run = failures[names[0]]
        what = "a check" if len(names) == 1 else f"{len(names):,} checks"
        evidence = f"{dataset.name} failed {what} at {clock_text(run.last_at)}: {listed(names, separator='; ')}."
        yield Cause("failed_assertion", dataset.id, run.last_at, evidence, run, {"assertions": names})
