"""Follow something downstream, column by column, and keep the strongest path to each place that it reaches."""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import chain

from msgspec import Struct
from msgspec.structs import replace

from contrail.answers.column_index import EVERY_COLUMN
from contrail.answers.gap_crossings import Arrival, GapCrossings
from contrail.answers.job_steps import JobStep, JobSteps
from contrail.answers.nodes import Nodes
from contrail.answers.replies import Named, Step, named
from contrail.answers.wording import ACROSS_GAP, ACROSS_SILENT_TASK, HOLDS_FILE, IN_FOLDER, SAME_FILE
from contrail.store.read.counterparts import Counterparts
from contrail.store.read.schemas import MappedColumn

LONGEST_PATH = 40
"""A longer path is shown by its first step and its last ones."""

EACH_UNKNOWN = "\0unknown"
"""In place of an effect's column: each of the target's columns that is of unknown origin."""
EACH_UNMAPPED = "\0unmapped"
"""The same for the target's columns that nothing accounts for."""
_SEVERAL = (EACH_UNKNOWN, EACH_UNMAPPED)


class Effect(Struct, frozen=True, gc=False):
    """What a step does to the dataset that it leads to."""

    column: str | None
    """None for the dataset as a whole."""
    strength: int
    """Each question has a scale of its own. Where two paths meet, the stronger is kept."""
    how: str
    inferred: bool = False

    @classmethod
    def along(cls, edge: MappedColumn, strength: int) -> "Effect":
        how = "masked" if edge.masking else _in_words(edge.subtype or edge.type)
        column = None if edge.target_column == EVERY_COLUMN else edge.target_column
        return cls(column, strength, how, edge.inferred)

    @classmethod
    def on_unknown_columns(cls, strength: int) -> "Effect":
        return cls(EACH_UNKNOWN, strength, "unknown origin")

    @classmethod
    def on_unmapped_columns(cls, strength: int) -> "Effect":
        return cls(EACH_UNMAPPED, strength, "incomplete column lineage")

    def by_column(self, step: JobStep) -> "list[Effect]":
        if self.column == EACH_UNKNOWN:
            return [replace(self, column=name) for name in step.unknown]
        if self.column == EACH_UNMAPPED:
            return [replace(self, column=name) for name in step.unmapped or ()]
        return [self]


class Path(Struct, eq=False):
    """Its last step, with the path before that. Paths share their beginnings, so a step costs the same anywhere."""

    dataset_id: int | None
    """None where the path ends in a job that writes nothing."""
    effect: Effect
    job_id: int | None = None
    before: "Path | None" = None
    start: "Path | None" = None
    length: int = 0

    def then(self, dataset_id: int | None, effect: Effect, job_id: int | None = None) -> "Path":
        return Path(dataset_id, effect, job_id, self, self.start or self, self.length + 1)


Rule = Callable[[Path, JobStep], Iterable[Effect]]
"""What becomes of that which has come along a path, when it goes through one more job."""


class DownstreamWalk:
    """Breadth first. A place is visited again only with more strength, so cycles end."""

    def __init__(
        self,
        steps: JobSteps,
        rule: Rule,
        max_datasets: int,
        doubt: Callable[[int], int] | None = None,
        gaps: GapCrossings | None = None,
    ) -> None:
        """With `doubt`, the walk goes on to datasets that may be the same file, and across `gaps`.

        It gives the strength that is left after such a step.
        """
        self._doubt = doubt
        self._gaps = gaps
        self._counterparts = Counterparts(steps.db)
        self.steps = steps
        self.rule = rule
        self.max_datasets = max_datasets
        self.datasets: dict[int, dict[str | None, Path]] = {}
        """The best path to each dataset that was reached, by column in lower case."""
        self.jobs: dict[int, Path] = {}
        self.truncated = False
        self._tried: dict[tuple[int, int | None], dict[object, int]] = defaultdict(dict)
        """By job and target, the greatest strength that each column was reached with."""

    def follow(self, starts: Iterable[Path]) -> "DownstreamWalk":
        frontier = self._arrive(starts)
        while frontier:
            frontier = self._arrive(chain(self._one_step_longer(frontier), self._across_gaps(frontier)))
        return self

    def _arrive(self, paths: Iterable[Path]) -> list[Path]:
        """Those of the paths that are to be followed, and their steps to counterparts."""
        kept = []
        arrived = defaultdict(list)
        for path in paths:
            if self._keep(path):
                kept.append(path)
            if path.dataset_id is not None and path.dataset_id in self.datasets:
                arrived[path.dataset_id].append(path)
        if self._doubt is None:
            return kept
        # Only one such step: `report_Ann` and `report_Bo` both fit `report_{value}`, and are two files.
        for key, others in self._counterparts.of(arrived).items():
            for path in arrived[key]:
                strength = self._doubt(path.effect.strength)
                for other in others:
                    longer = path.then(other, Effect(path.effect.column, strength, self._relation(key, other)))
                    if self._keep(longer):
                        kept.append(longer)
        return kept

    def _relation(self, dataset_id: int, counterpart_id: int) -> str:
        if (dataset_id, counterpart_id) in self._counterparts.in_folders:
            return IN_FOLDER
        if (counterpart_id, dataset_id) in self._counterparts.in_folders:
            return HOLDS_FILE
        return SAME_FILE

    def _one_step_longer(self, paths: list[Path]) -> Iterator[Path]:
        leaving = self.steps.leaving({path.dataset_id for path in paths if path.dataset_id is not None})
        for path in paths:
            if path.dataset_id is None or self.datasets[path.dataset_id][_column_key(path)] is not path:
                continue  # a stronger path has reached the same place since
            for step in leaving[path.dataset_id]:
                tried = self._tried[step.job_id, step.target_id]
                for effect in self.rule(path, step):
                    # Most effects repeat one that came through the same job, from another column or source.
                    key = (id(step), effect.column) if effect.column in _SEVERAL else effect.column
                    if effect.strength > tried.get(key, -1):
                        tried[key] = effect.strength
                        for each in effect.by_column(step):
                            yield path.then(step.target_id, each, step.job_id)

    def _across_gaps(self, paths: list[Path]) -> Iterator[Path]:
        if self._gaps is None or self._doubt is None:
            return
        firsts: dict[tuple[int, int | None, int], Path] = {}
        for path in paths:
            if path.dataset_id is not None:
                origin = path.start or path
                firsts.setdefault((path.dataset_id, origin.dataset_id, path.effect.strength), path)
        arrivals: dict[Arrival, Path] = {}
        for (dataset_id, origin_id, strength), path in firsts.items():
            arrivals.setdefault(Arrival(dataset_id, origin_id, self._doubt(strength)), path)
        for arrival, task, target_id in self._gaps.beyond(list(arrivals)):
            if task.job:
                yield arrivals[arrival].then(target_id, Effect(None, arrival.strength, ACROSS_GAP), task.job_id)
            elif target_id is not None:
                yield arrivals[arrival].then(target_id, Effect(None, arrival.strength, ACROSS_SILENT_TASK))

    def _keep(self, path: Path) -> bool:
        """Note the path if it is the best so far, and return whether it is to be followed further."""
        if path.dataset_id is None:
            is_new = path.job_id not in self.jobs
        else:
            is_new = path.dataset_id not in self.datasets
        if is_new and max(len(self.datasets), len(self.jobs)) > self.max_datasets:
            self.truncated = True
            return False
        if path.job_id is not None and _is_stronger(path, self.jobs.get(path.job_id)):
            self.jobs[path.job_id] = path
        if path.dataset_id is None:
            return False
        columns = self.datasets.setdefault(path.dataset_id, {})
        column = _column_key(path)
        if not _is_stronger(path, columns.get(column)):
            return False
        columns[column] = path
        return True


class PathWriter:
    """Makes each step's JSON once, since many paths have the same beginning. Those paths share that object."""

    def __init__(self, nodes: Nodes) -> None:
        self._nodes = nodes
        self._steps: dict[Path, Step] = {}
        self._datasets = functools.cache(lambda key: named(nodes.datasets[key]))
        self._jobs = functools.cache(lambda key: named(nodes.jobs[key]))

    def json(self, path: Path, longest: int = LONGEST_PATH) -> list[Step]:
        """From where the path began, or from the last job on it that is not among the nodes, being of another DAG."""
        known = self._steps
        jobs = self._nodes.jobs
        first = path
        steps = [known.get(path) or self._step(path)]
        while first.before and len(steps) < longest and (first.job_id in jobs or self._is_open_step(first)):
            first = first.before
            steps.append(known.get(first) or self._step(first))
        # A limited reader is not shown the start of a long path, since another DAG may lie in the part left out.
        if first.before and path.start and self._nodes.db.dags is None:
            steps[-1] = {**steps[-1], "skipped": first.length - 1}
            steps.append(known.get(path.start) or self._step(path.start))
        steps.reverse()
        return steps

    def _is_open_step(self, path: Path) -> bool:
        """A step without a job, from a dataset that the reader may see."""
        return path.job_id is None and path.before is not None and path.before.dataset_id in self._nodes.datasets

    def _step(self, path: Path) -> Step:
        dataset: Named | None = None if path.dataset_id is None else self._datasets(path.dataset_id)
        job: Named | None = self._jobs(path.job_id) if path.job_id in self._nodes.jobs else None
        is_job_withheld = path.job_id is not None and not job
        step: Step = {
            "id": dataset["id"] if dataset else None,
            "namespace": dataset["namespace"] if dataset else None,
            "name": dataset["name"] if dataset else None,
            "column": path.effect.column,
            "job": job,
            "how": "through another DAG" if is_job_withheld else path.effect.how,
            "inferred": path.effect.inferred,
        }
        self._steps[path] = step
        return step


def path_json(path: Path, nodes: Nodes, longest: int = LONGEST_PATH) -> list[Step]:
    """For a single path."""
    return PathWriter(nodes).json(path, longest)


@functools.lru_cache(maxsize=64)
def _in_words(kind: str) -> str:
    return kind.lower().replace("_", " ")


def _column_key(path: Path) -> str | None:
    return path.effect.column and path.effect.column.casefold()


def _is_stronger(path: Path, known: Path | None) -> bool:
    return known is None or path.effect.strength > known.effect.strength
