"""The steps of a downstream walk that lead through blind tasks."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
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


class _Entry(NamedTuple):
    """One way in which data gets into a blind task."""

    job_id: int
    strength: int
    is_unseen_read: bool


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
        self._not_yet_written: dict[_Entry, set[int]] = {}

    @property
    def tasks(self) -> list[BlindTask]:
        """Those that the walk has met."""
        return list(self._met.values())

    def reply(self) -> Gaps:
        """All the gaps of a task count, since one may read what another sends on."""
        return self._finder.reply(self._met.values())

    def beyond(self, arrivals: Sequence[Arrival]) -> Iterator[Crossing]:
        readers = self._readers({arrival.dataset_id for arrival in arrivals})
        entries: dict[_Entry, Arrival] = {}
        for arrival in arrivals:
            for job_id, is_unseen_read in readers[arrival.dataset_id].items():
                entry = _Entry(job_id, arrival.strength, is_unseen_read)
                if entry not in entries and (entry not in self._not_yet_written or self._targets(entry, arrival)):
                    entries[entry] = arrival
        new = {entry: arrival for entry, arrival in entries.items() if entry not in self._not_yet_written}
        new = self._taken_over(new) | new
        entries = new | entries
        self._enter(new)

        for entry, arrival in entries.items():
            task = self._met[entry.job_id]
            if not self._may_cross(task):
                continue
            if entry in new:
                yield Crossing(arrival, task, None)
            targets = self._targets(entry, arrival)
            self._not_yet_written[entry] -= targets
            yield from (Crossing(arrival, task, target) for target in sorted(targets))

    def _targets(self, entry: _Entry, arrival: Arrival) -> set[int]:
        """A write back to the source would blur all its columns, and says no more than the gap itself."""
        return self._not_yet_written[entry] - {arrival.dataset_id, arrival.origin_id}

    def _taken_over(self, entries: dict[_Entry, Arrival]) -> dict[_Entry, Arrival]:
        """The data may go on unseen to the blind tasks after these."""
        tasks = self._finder.of_jobs({entry.job_id for entry in entries})
        later = self._finder.may_take_over_from(tasks.values())
        found: dict[_Entry, Arrival] = {}
        for entry, arrival in entries.items():
            for job_id in self._uncleared(arrival.dataset_id, later[entry.job_id]):
                found.setdefault(_Entry(job_id, entry.strength, is_unseen_read=True), arrival)
        return {entry: arrival for entry, arrival in found.items() if entry not in self._not_yet_written}

    def _enter(self, entries: Collection[_Entry]) -> None:
        """Note the tasks, and what each may write."""
        met = self._meet(entry.job_id for entry in entries)
        tasks = {key: task for key, task in met.items() if self._may_cross(task)}
        unseen_outputs = self._finder.may_be_written_by(tasks.values())
        known_outputs = self._finder.known_outputs(tasks)
        visible = self._nodes.load(set[int]().union(*unseen_outputs.values(), *known_outputs.values()), tasks).datasets
        for entry in entries:
            outputs = set(unseen_outputs.get(entry.job_id, ()))
            # Otherwise the task's own edges tell what its seen work made of the data.
            if entry.is_unseen_read:
                outputs.update(known_outputs.get(entry.job_id, ()))
            self._not_yet_written[entry] = {key for key in outputs if key in visible}

    def _may_cross(self, task: BlindTask) -> bool:
        """A walk stays within the DAGs that it may see."""
        return self._nodes.db.dags is None or self._finder.is_visible(task)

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
        return readers

    def _uncleared(self, dataset_id: int, tasks: Iterable[BlindTask]) -> list[int]:
        return [task.job_id for task in tasks if not self._is_cleared(dataset_id, task)]

    def _meet(self, job_ids: Iterable[int]) -> dict[int, BlindTask]:
        tasks = self._finder.of_jobs(set(job_ids))
        self._met |= tasks
        return tasks
