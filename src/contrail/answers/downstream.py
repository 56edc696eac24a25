"""Follow something downstream, column by column, and keep the strongest path to each place that it reaches."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from contrail.answers.job_steps import EVERY_COLUMN, Hop, Hops
from contrail.answers.nodes import Nodes
from contrail.model.facets import Json
from contrail.store.database import ids
from contrail.store.database.documents import MappedColumn

LONGEST_PATH = 40
"""A longer path is shown by its first step and its last ones."""


class Move(NamedTuple):
    column: str | None
    """None for the dataset as a whole."""
    strength: int
    how: str
    inferred: bool = False

    @classmethod
    def along(cls, edge: MappedColumn, strength: int) -> "Move":
        how = "masked" if edge.masking else (edge.subtype or edge.type).lower().replace("_", " ")
        return cls(None if edge.target_column == EVERY_COLUMN else edge.target_column, strength, how, edge.inferred)


@dataclass(slots=True, eq=False)
class Trail:
    dataset_id: int | None
    """None where the trail ends in a job that writes nothing."""
    move: Move
    job_id: int | None = None
    before: "Trail | None" = None
    origin: "Trail | None" = None
    length: int = 0


Rule = Callable[[Trail, Hop], Iterable[Move]]


class Spread:
    """Breadth first. A place is visited again only with more strength, so cycles end."""

    def __init__(self, hops: Hops, rule: Rule, max_datasets: int) -> None:
        self.hops, self.rule, self.max_datasets = hops, rule, max_datasets
        self.places: dict[int, dict[str | None, Trail]] = {}
        self.jobs: dict[int, Trail] = {}
        self.truncated = False

    def follow(self, starts: Iterable[Trail]) -> "Spread":
        frontier = [trail for trail in starts if self._keep(trail)]
        while frontier:
            sources = [(trail.dataset_id, trail) for trail in frontier if trail.dataset_id is not None]
            leaving = self.hops.leaving({key for key, _ in sources})
            frontier = [
                step
                for key, trail in sources
                if self.places[key][_key(trail)] is trail
                for hop in leaving[key]
                for step in self._steps(trail, hop)
                if self._keep(step)
            ]
        return self

    def _steps(self, trail: Trail, hop: Hop) -> Iterator[Trail]:
        for move in self.rule(trail, hop):
            yield Trail(hop.target_id, move, hop.job_id, trail, trail.origin or trail, trail.length + 1)

    def _keep(self, trail: Trail) -> bool:
        is_new = trail.job_id not in self.jobs if trail.dataset_id is None else trail.dataset_id not in self.places
        if is_new and max(len(self.places), len(self.jobs)) > self.max_datasets:
            self.truncated = True
            return False
        if trail.job_id is not None and _beats(trail, self.jobs.get(trail.job_id)):
            self.jobs[trail.job_id] = trail
        if trail.dataset_id is None:
            return False
        columns = self.places.setdefault(trail.dataset_id, {})
        if is_better := _beats(trail, columns.get(_key(trail))):
            columns[_key(trail)] = trail
        return is_better


def path_json(
    trail: Trail, nodes: Nodes, longest: int = LONGEST_PATH, is_visible: Callable[[Trail], bool] = lambda _: True
) -> list[Json]:
    """From where the trail began, or from where the reader may first see it. Each step names the job that made it."""
    steps = [trail]
    while (before := steps[-1].before) and len(steps) < longest and is_visible(steps[-1]):
        steps.append(before)
    path = [_step_json(step, nodes, is_visible(step)) for step in reversed(steps)]
    if steps[-1].before and trail.origin and is_visible(steps[-1]) and nodes.db.dags is None:
        path[0]["skipped"] = steps[-1].length - 1
        path.insert(0, _step_json(trail.origin, nodes, True))
    return path


def _step_json(step: Trail, nodes: Nodes, shows_job: bool) -> Json:
    dataset = None if step.dataset_id is None else nodes.datasets[step.dataset_id]
    job = nodes.jobs[step.job_id] if step.job_id is not None and shows_job else None
    return {
        "id": dataset and ids.public(dataset.id),
        "namespace": dataset and dataset.namespace,
        "name": dataset and dataset.name,
        "column": step.move.column,
        "job": job and {"id": ids.public(job.id), "namespace": job.namespace, "name": job.name},
        "how": step.move.how if shows_job else "through another DAG",
        "inferred": step.move.inferred,
    }


def _key(trail: Trail) -> str | None:
    return trail.move.column and trail.move.column.casefold()


def _beats(trail: Trail, known: Trail | None) -> bool:
    return known is None or trail.move.strength > known.move.strength
