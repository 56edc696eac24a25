"""What a job's last run says of its data: checks that failed, and row counts that collapsed."""

import statistics
from collections.abc import Sequence

from contrail.answers import run_facts
from contrail.answers.executions import Execution
from contrail.answers.nodes import is_xcom
from contrail.answers.questions.incidents.findings import Findings
from contrail.answers.questions.why import checks, row_counts
from contrail.answers.wording import clock_text
from contrail.store.read.graph import READ, WRITE
from contrail.store.read.incidents import Symptom
from contrail.store.read.rows import DatasetRow, JobRow

_MOST_RUNS = 50
_NEW_NORMAL = 7
"""After so many low counts in a row, low is what is usual."""
_LEAST_USUAL_ROWS = 5
_LEAST_VERSIONS = 3
_VERSIONS_WITH_A_WEEKEND = 8


def failed_checks(found: Findings, job: JobRow, execution: Execution) -> None:
    runs = sorted(execution.runs, key=lambda run: run.outcome != "failed")[:_MOST_RUNS]
    checked = list(zip(runs, found.nodes.details(runs), strict=True))
    dataset_ids = {key for _, detail in checked for key in (*detail.inputs, *detail.outputs)}
    for dataset in _datasets(found, dataset_ids):
        for cause in checks.failed_assertions(dataset, checked):
            log_url = found.log_url(cause.run)
            found.add(Symptom("failed_check", dataset.id, cause.at, cause.at, cause.evidence, job.id, log_url=log_url))


def collapses(found: Findings, job: JobRow, executions: Sequence[Execution]) -> None:
    good = [each for each in executions if each.succeeded]
    if len(good) <= _LEAST_VERSIONS:
        return
    details = found.nodes.details(good[-1].runs[:_MOST_RUNS])
    written = {key for each in details for key, use in each.outputs.items() if run_facts.row_count(use) is not None}
    measured = {key for each in details for key, use in each.inputs.items() if run_facts.is_measured(use)}
    since = good[-_NEW_NORMAL - 1 :][0].ended
    counter = row_counts.RowCounts(found.nodes)
    for role, dataset_ids in ((WRITE, written), (READ, measured)):
        for dataset in _datasets(found, dataset_ids):
            _collapse(found, job, dataset, counter.of(dataset, good, role, since))


def _collapse(found: Findings, job: JobRow, dataset: DatasetRow, counts: Sequence[row_counts.Count]) -> None:
    """It lasts until the count is back, although only its first version is a sudden change."""
    totals = [count.rows for count in counts]
    for position in range(max(len(totals) - _NEW_NORMAL, _LEAST_VERSIONS), len(totals)):
        earlier = totals[:position][-row_counts.USUAL_VERSIONS :]
        usual = round(statistics.median(earlier))
        # Until a whole week has been seen, a quiet weekend must not pass for a collapse.
        low = usual / 2 if len(earlier) >= _VERSIONS_WITH_A_WEEKEND else usual / 10
        if usual < _LEAST_USUAL_ROWS or max(totals[position:]) > low:
            continue
        if row_counts.is_sudden(totals[position], earlier):
            since = counts[position].version.ended
            evidence = (
                f"The row count of {dataset.name} fell to {totals[position]:,} at {clock_text(since)}. "
                f"It was usually {usual:,}."
            )
            last = counts[-1]
            log_url = found.log_url(last.parts[0][0])
            found.add(Symptom("row_collapse", dataset.id, since, last.version.ended, evidence, job.id, log_url=log_url))
            return


def _datasets(found: Findings, dataset_ids: set[int]) -> list[DatasetRow]:
    visible = found.nodes.load(dataset_ids).datasets
    return [visible[key] for key in sorted(dataset_ids) if key in visible and not is_xcom(visible[key])]
