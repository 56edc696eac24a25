"""Data that jobs copied before they were changed or removed. It stays where it is until that is overwritten or dropped.

A table that has been cleared since may have passed the data on while it held it, so such tables are followed too.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from contrail.answers.column_index import ColumnIndex
from contrail.answers.downstream import DownstreamWalk, Effect, Path, Rule
from contrail.answers.job_steps import JobStep, JobSteps
from contrail.answers.nodes import is_xcom
from contrail.model.facets import WITHHELD
from contrail.model.names import holds_files
from contrail.store.read import copies
from contrail.store.read.definitions import is_definition
from contrail.store.read.graph import Graph

_STILL_THERE = math.inf
_SOME_TIME_AGO = 1 << 62
"""Later than any run, for a loss whose time is not known."""


class _Held(NamedTuple):
    path: Path
    until: float
    """When the place that the path ends in lost the data."""


class EarlierCopies:
    def __init__(self, current: JobSteps, rule: Rule, doubt: Callable[[int], int]) -> None:
        self._nodes = current.nodes
        self._steps = current.over(Graph(current.db, with_retired=True))
        self._rule = rule
        self._doubt = doubt
        self._followed: dict[tuple[int | None, str | None, int], float] = {}
        self._taken: set[tuple[int, Effect, float]] = set()
        self._cleared_at: dict[tuple[int, int], float] = {}
        self._renamed: set[tuple[int, int, float]] = set()
        self._schemas: dict[int, ColumnIndex[str]] = {}

    def add_to(self, walk: DownstreamWalk) -> None:
        """Carry the walk on from each copy that is still there."""
        while not walk.truncated:
            paths = [path for columns in walk.datasets.values() for path in columns.values()]
            lasting = list(self._lasting_copies(paths))
            if not lasting:
                return
            walk.follow(lasting)

    def _lasting_copies(self, paths: list[Path]) -> Iterator[Path]:
        frontier = self._new(_Held(path, _STILL_THERE) for path in paths)
        while frontier:
            dataset_ids = {held.path.dataset_id for held in frontier if held.path.dataset_id is not None}
            leaving = self._steps.leaving(dataset_ids)
            self._nodes.load(step.target_id for key in dataset_ids for step in leaving[key] if step.target_id)
            former = {key: [step for step in leaving[key] if not self._is_current(step)] for key in dataset_ids}
            reached: list[_Held] = []
            for held in frontier:
                # From where the data still is, the walk itself has taken the current steps.
                steps = former if held.until == _STILL_THERE else leaving
                for step in steps.get(held.path.dataset_id or 0, ()):
                    reached += self._through(held, step)
            yield from (copy.path for copy in reached if copy.until == _STILL_THERE)
            frontier = self._new(copy for copy in reached if copy.until != _STILL_THERE)

    def _new(self, found: Iterable[_Held]) -> list[_Held]:
        new = []
        for held in found:
            key = (held.path.dataset_id, held.path.effect.column, held.path.effect.strength)
            if held.until > self._followed.get(key, -math.inf):
                self._followed[key] = held.until
                new.append(held)
        return new

    def _is_current(self, step: JobStep) -> bool:
        return not step.is_retired and not self._nodes.jobs[step.job_id].removed

    def _through(self, held: _Held, step: JobStep) -> Iterator[_Held]:
        if step.target_id is None:
            return
        until = self._kept_until(held, step, step.target_id, is_current=self._is_current(step))
        if until is None:
            return
        for effect in self._effects(held.path, step, until):
            if self._is_gone(effect.column, step.target_id):
                yield _Held(held.path.then(step.target_id, effect, step.job_id), min(until, _SOME_TIME_AGO))
                for renamed in self._under_other_names(effect, step, step.target_id, until):
                    yield _Held(held.path.then(step.target_id, renamed, step.job_id), until)
            else:
                yield _Held(held.path.then(step.target_id, effect, step.job_id), until)

    def _under_other_names(self, effect: Effect, step: JobStep, target_id: int, until: float) -> list[Effect]:
        """Each column that is gone may be any that was added since, and once is enough."""
        strength = self._doubt(effect.strength)
        if (id(step), strength, until) in self._renamed:
            return []
        self._renamed.add((id(step), strength, until))
        return [
            Effect(name, strength, "may be renamed", effect.inferred) for name in self._added_since(step, target_id)
        ]

    def _kept_until(self, held: _Held, step: JobStep, target_id: int, *, is_current: bool) -> float | None:
        """When the target lost the data. None if it never got any."""
        if not step.has_run and not is_current and is_definition(self._nodes.jobs[step.job_id]):
            return min(held.until, step.last_at)  # the view showed it to those who read it until then
        if not step.has_run:
            return held.until if is_current else None  # as a view, which shows what its table holds
        if step.first_at > held.until:
            return None
        key = (target_id, int(min(step.last_at, held.until)))
        if key not in self._cleared_at:
            self._cleared_at[key] = copies.cleared_after(self._nodes.db, *key) or _STILL_THERE
        return self._cleared_at[key]

    def _effects(self, path: Path, step: JobStep, until: float) -> Iterator[Effect]:
        for effect in self._rule(path, step):
            # Data that had to come here first may have come only after the step's last run.
            strength = self._doubt(effect.strength) if path.before else effect.strength
            earlier = replace(effect, strength=strength, how=f"{effect.how}, in earlier runs")
            if (id(step), earlier, until) not in self._taken:
                self._taken.add((id(step), earlier, until))
                yield from earlier.by_column(step)

    def _is_gone(self, column: str | None, dataset_id: int) -> bool:
        """Only a table's schema speaks for all its rows. Older files of a folder keep the columns that they had."""
        dataset = self._nodes.datasets[dataset_id]
        if column in (None, WITHHELD) or not dataset.schema_id or holds_files(dataset.namespace) or is_xcom(dataset):
            return False
        if dataset.schema_id not in self._schemas:
            self._schemas[dataset.schema_id] = ColumnIndex.of_names(self._names(dataset.schema_id))
        columns = self._schemas[dataset.schema_id]
        return not columns.named(WITHHELD) and not columns.overlapping(column or "")

    def _added_since(self, step: JobStep, dataset_id: int) -> list[str]:
        before = {name.casefold() for name in self._names(step.schema_id)}
        return [
            name for name in self._names(self._nodes.datasets[dataset_id].schema_id) if name.casefold() not in before
        ]

    def _names(self, schema_id: int | None) -> list[str]:
        if not schema_id:
            return []
        return self._steps.columns([schema_id])[schema_id]
