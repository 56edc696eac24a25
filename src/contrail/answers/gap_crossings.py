"""The steps of a downstream walk that lead through blind tasks."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from contrail.answers.gaps import BlindTask, GapFinder
from contrail.answers.nodes import Nodes
from contrail.answers.replies import Gaps


class Arrival(NamedTuple):
    """Something has reached a dataset."""

    dataset_id: int
    origin_id: int | None
    """The dataset where it began."""
    strength: int
    """What is left of it beyond a gap."""


class Crossing(NamedTuple):
    arrival: Arrival
    task: BlindTask
    target_id: int | None
    """None for the task itself."""


class GapCrossings:
    """Each task is crossed once for each strength, however many datasets lead to it."""

    def __init__(
        self, finder: GapFinder, nodes: Nodes, is_cleared: Callable[[int, BlindTask], bool] | None = None
    ) -> None:
        """`is_cleared` may say that a task does not read the dataset with some id, in spite of its gaps."""
        self._finder = finder
        self._nodes = nodes
        self._is_cleared = is_cleared or (lambda dataset_id, task: False)
        self._met: dict[int, BlindTask] = {}
        self._not_yet_written: dict[tuple[int, int, bool], set[int]] = {}

    def reply(self) -> Gaps:
        """All the gaps of a task count, since one may read what another sends on."""
        return self._finder.reply(self._met.values())

    def beyond(self, arrivals: Sequence[Arrival]) -> Iterator[Crossing]:
        readers = self._readers({arrival.dataset_id for arrival in arrivals})
        tasks = self._meet(job_id for found in readers.values() for job_id in found)
        # A walk stays within the DAGs that it may see.
        if self._nodes.db.dags is not None:
            tasks = {key: task for key, task in tasks.items() if self._finder.is_visible(task)}
        unseen_outputs = self._finder.may_be_written_by(tasks.values())
        known_outputs = self._finder.known_outputs(tasks)
        visible = self._nodes.load(set[int]().union(*unseen_outputs.values(), *known_outputs.values()), tasks).datasets

        for arrival in arrivals:
            for job_id, is_unseen_read in readers[arrival.dataset_id].items():
                if job_id not in tasks:
                    continue
                key = (job_id, arrival.strength, is_unseen_read)
                if key not in self._not_yet_written:
                    outputs = unseen_outputs[job_id]
                    # Otherwise the task's own edges tell what its seen work made of the data.
                    if is_unseen_read:
                        outputs = outputs | known_outputs[job_id]
                    self._not_yet_written[key] = {each for each in outputs if each in visible}
                    yield Crossing(arrival, tasks[job_id], None)
                # A write back to the source would blur all its columns, and says no more than the gap itself.
                targets = self._not_yet_written[key] - {arrival.dataset_id, arrival.origin_id}
                self._not_yet_written[key] -= targets
                yield from (Crossing(arrival, tasks[job_id], target) for target in sorted(targets))

    def _readers(self, dataset_ids: set[int]) -> dict[int, dict[int, bool]]:
        """For each dataset, the tasks to cross, each with whether it may have got the data unseen."""
        finder = self._finder
        seen = finder.known_readers(dataset_ids)
        unseen = finder.may_read(dataset_ids)
        writers = finder.may_pass_on(dataset_ids)
        # What an operator says of its own columns is taken at its word, as any producer's is. Its gap is still named.
        trusted = finder.that_map_their_columns(task for tasks in seen.values() for task in tasks)
        readers: dict[int, dict[int, bool]] = {}
        for key in dataset_ids:
            seen_ids = self._uncleared(key, seen[key])
            found = dict.fromkeys(seen_ids, False) | dict.fromkeys(self._uncleared(key, unseen[key]), True)
            only_named = trusted.intersection(seen_ids)
            self._meet([*only_named, *self._uncleared(key, writers[key])])
            readers[key] = {job_id: is_unseen for job_id, is_unseen in found.items() if job_id not in only_named}

        first = finder.of_jobs({job_id for found in readers.values() for job_id in found})
        later = finder.may_take_over_from(first.values())
        for key, found in readers.items():
            others = {task.job_id: task for job_id in found for task in later[job_id]}
            found |= dict.fromkeys(self._uncleared(key, others.values()), True)
        return readers

    def _uncleared(self, dataset_id: int, tasks: Iterable[BlindTask]) -> list[int]:
        return [task.job_id for task in tasks if not self._is_cleared(dataset_id, task)]

    def _meet(self, job_ids: Iterable[int]) -> dict[int, BlindTask]:
        tasks = self._finder.of_jobs(set(job_ids))
        self._met |= tasks
        return tasks
