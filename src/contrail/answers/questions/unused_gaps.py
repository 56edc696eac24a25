"""Whether what looks unused may be used behind a gap."""

from collections.abc import Collection, Mapping, Sequence
from typing import TypedDict

from contrail.answers.gaps import BlindTask, GapFinder
from contrail.answers.replies import Certainty, Gaps
from contrail.model.gaps import Gap
from contrail.model.lineage import DatasetId
from contrail.store.database.db import Db
from contrail.store.read.rows import DatasetRow

_MOST_GAP_TASKS = 10
_HISTORY = "a query history"


class Judged(TypedDict):
    """It is only `possible` where a gap could change it. `gap_tasks` names the first few tasks that have such a gap."""

    certainty: Certainty
    gap_tasks: list[str]


class UnseenUse:
    """The gaps that could hide a use within the period. It keeps those that it has judged by, for the reply."""

    def __init__(self, db: Db, since: int, maybe_used: Collection[DatasetId]) -> None:
        """`maybe_used` are the tables that a statement in a query history may have meant."""
        self._maybe_used = maybe_used
        self._finder = GapFinder(db, with_removed=True)
        self._since = since
        self._readers: dict[int, list[BlindTask]] = {}
        self._named: dict[tuple[int, tuple[Gap, ...]], BlindTask] = {}

    def readers(self, dataset_ids: Collection[int]) -> dict[int, list[BlindTask]]:
        new = set(dataset_ids).difference(self._readers)
        writers = self._finder.may_pass_on(new)
        for key, readers in self._finder.may_read(new).items():
            self._readers[key] = list(filter(self._is_recent, readers + writers[key]))
        return self._readers

    def of_jobs(self, outputs: Mapping[int, set[int]]) -> dict[int, list[BlindTask]]:
        """A job is of use if a gap reads one of its outputs, or if its own gap makes something else."""
        readers = self.readers(set[int]().union(*outputs.values()))
        found = {job_id: [task for key in keys for task in readers[key]] for job_id, keys in outputs.items()}
        for job_id, task in self._finder.of_jobs(outputs).items():
            found[job_id].append(task)
        return found

    def judged(self, tasks: Sequence[BlindTask], *datasets: DatasetRow) -> Judged:
        self._named |= {(task.job_id, task.gaps): task for task in tasks}
        names = sorted({task.name for task in tasks if self._finder.is_visible(task)})
        is_in_doubt = any((row.namespace, row.name) in self._maybe_used for row in datasets)
        if is_in_doubt:
            names.append(_HISTORY)
        return {"certainty": "possible" if tasks or is_in_doubt else "certain", "gap_tasks": names[:_MOST_GAP_TASKS]}

    def reply(self) -> Gaps:
        return self._finder.reply(self._named.values())

    def _is_recent(self, task: BlindTask) -> bool:
        return task.job is None or task.job.last_run_id is None or task.job.last_at >= self._since
