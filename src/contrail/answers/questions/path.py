"""The way that data takes from one dataset or column to another."""

import functools
from collections.abc import Collection
from typing import Literal, NamedTuple

from contrail.answers.column_index import overlap
from contrail.answers.downstream import DownstreamWalk, Effect, Path, path_json
from contrail.answers.gap_crossings import GapCrossings
from contrail.answers.gaps import BlindTask, GapFinder
from contrail.answers.job_steps import JobSteps
from contrail.answers.lookup import column_named, dataset_named
from contrail.answers.nodes import DEFAULT_MAX_NODES, STRENGTH, MaxNodes, Nodes
from contrail.answers.questions.impact import CERTAIN, doubted, effects
from contrail.answers.replies import Dataset, Limits, Step, dataset_json
from contrail.answers.wording import ACROSS_GAP, ACROSS_SILENT_TASK
from contrail.model.facets import Evidence
from contrail.store.database.db import Db
from contrail.store.read import find
from contrail.store.read.counterparts import Counterparts
from contrail.store.read.find import NotFoundError
from contrail.store.read.graph import READ, WRITE, Graph
from contrail.store.read.rows import DatasetRow

Verdict = Literal["certain", "possible", "unknown", "none"]


class PathEnd(Dataset):
    column: str | None


class KnownStep(Step):
    """`evidence` is the weaker of how the job's read and its write are known. A step across a gap has none."""

    evidence: Evidence | None


class PathReply(Limits):
    """`verdict` is `unknown` where no path was seen and one may be hidden, and `none` where none can be.

    `flows_back` says that a path leads the other way.
    """

    source: PathEnd
    target: PathEnd
    verdict: Verdict
    steps: list[KnownStep]
    flows_back: bool


class _End(NamedTuple):
    dataset: DatasetRow
    column: str | None


def path(
    db: Db,
    *,
    source: str,
    target: str,
    source_column: str | None = None,
    target_column: str | None = None,
    max_nodes: MaxNodes = DEFAULT_MAX_NODES,
) -> PathReply:
    """The surest way that data takes from one dataset or `table.column` to another, and how each step is known."""
    steps = JobSteps(Graph(db), Nodes(db))
    finder = GapFinder(db)
    start = _end_named(steps, source, source_column)
    end = _end_named(steps, target, target_column)
    forward = _Search(steps, finder, start, end, max_nodes)
    found = _steps_json(steps, forward.found) if forward.found else []
    is_certain = forward.is_certain and all(step["evidence"] != "inferred" for step in found)

    gaps = finder.reply([] if is_certain else forward.tasks_that_matter())
    is_limited = db.dags is not None
    is_truncated = forward.truncated and not is_certain
    verdict: Verdict
    if is_certain:
        verdict = "certain"
    elif found:
        verdict = "possible"
    elif gaps["gaps"] or is_limited or is_truncated:
        verdict = "unknown"
    else:
        verdict = "none"
    return {
        "source": {**dataset_json(start.dataset), "column": start.column},
        "target": {**dataset_json(end.dataset), "column": end.column},
        "verdict": verdict,
        "steps": found,
        "flows_back": not is_certain and _Search(steps, finder, end, start, max_nodes).is_certain,
        **gaps,
        "limited": is_limited,
        "truncated": is_truncated,
    }


class _Search:
    """It follows the data as `impact` does, so the two never disagree."""

    def __init__(self, steps: JobSteps, finder: GapFinder, start: _End, end: _End, max_nodes: int) -> None:
        self._steps = steps
        self._finder = finder
        self._end = end
        self._max_nodes = max_nodes
        self._crossings = GapCrossings(finder, steps.nodes)
        rule = functools.partial(effects, by_column=start.column is not None)
        walk = DownstreamWalk(steps, rule, max_nodes, doubted, self._crossings)
        walk.follow([Path(start.dataset.id, Effect(start.column, CERTAIN, "start"))])
        steps.nodes.load(walk.datasets, walk.jobs)
        self._downstream = walk.datasets.keys()
        self.truncated = walk.truncated

        arrivals = [each for each in walk.datasets.get(end.dataset.id, {}).values() if self._may_arrive(each)]
        self.found = max(arrivals, key=self._merit, default=None)
        self.is_certain = self.found is not None and self._strength(self.found) == CERTAIN

    def tasks_that_matter(self) -> list[BlindTask]:
        """Those that may take the data to somewhere before the end, or fetch it from somewhere after the start."""
        upstream, writer_ids = self._upstream()
        after_start = self._crossings.tasks
        before_end = list(self._finder.of_jobs(writer_ids).values())
        before_end += [task for tasks in self._finder.may_write(upstream).values() for task in tasks]
        if after_start and before_end:
            return after_start + before_end  # one may hand the data to another
        return self._reaching(after_start, upstream) + self._reaching(before_end, self._downstream) + self._crossed()

    def _crossed(self) -> list[BlindTask]:
        job_ids = [each.job_id for each in _stops(self.found) if each.job_id is not None]
        return list(self._finder.of_jobs(job_ids).values())

    def _reaching(self, tasks: list[BlindTask], dataset_ids: Collection[int]) -> list[BlindTask]:
        datasets = self._steps.nodes.load(dataset_ids).datasets
        namespaces = {datasets[key].namespace for key in dataset_ids if key in datasets}
        return [task for task in tasks if any(map(task.could_reach, namespaces))]

    def _upstream(self) -> tuple[set[int], set[int]]:
        """The end with every dataset that may feed it, and the jobs that write those."""
        graph = self._steps.graph
        counterparts = Counterparts(graph.db)
        dataset_ids: set[int] = set()
        job_ids: set[int] = set()
        frontier = {self._end.dataset.id}
        while frontier:
            if len(dataset_ids) > self._max_nodes:
                self.truncated = True
                break
            frontier = frontier.union(*counterparts.of(frontier).values())
            dataset_ids |= frontier
            writes = graph.of_datasets(WRITE, frontier)
            job_ids.update(edge.job_id for edge in writes)
            reads = graph.of_flows(READ, {edge.flow_id for edge in writes})
            frontier = {edge.dataset_id for edge in reads} - dataset_ids
        return dataset_ids, job_ids

    def _may_arrive(self, way: Path) -> bool:
        wanted, reached = self._end.column, way.effect.column
        return wanted is None or reached is None or overlap(wanted, reached)

    def _strength(self, way: Path) -> int:
        """What reaches a dataset as a whole need not reach the column that was asked for."""
        if self._end.column and not way.effect.column:
            return doubted(way.effect.strength)
        return way.effect.strength

    def _merit(self, way: Path) -> tuple[int, int, bool]:
        """The surest, then the shortest, then one that ends as the question does: in a column or in a dataset."""
        return self._strength(way), -way.length, bool(way.effect.column) == bool(self._end.column)


def _end_named(steps: JobSteps, text: str, column: str | None) -> _End:
    """Without `column`, a text that fits no dataset may be `table.column`."""
    try:
        dataset = dataset_named(steps.db, text)
    except NotFoundError:
        readings = find.column_readings(text) if column is None else []
        tables = [(table, name) for table, name in readings if find.datasets_fitting(steps.db, table)]
        if not tables:
            raise
        table, column = tables[0]
        dataset = find.dataset(steps.db, table)
    if column is None:
        return _End(dataset, None)
    return _End(dataset, column_named(steps, dataset, column))


def _stops(way: Path | None) -> list[Path]:
    """Each beginning of a path, the shortest first."""
    stops = []
    while way:
        stops.append(way)
        way = way.before
    return stops[::-1]


def _steps_json(steps: JobSteps, way: Path) -> list[KnownStep]:
    stops = _stops(way)
    shown = path_json(way, steps.nodes, longest=len(stops))
    return [
        {**step, "evidence": _evidence(steps, stop)} for step, stop in zip(shown, stops[-len(shown) :], strict=True)
    ]


def _evidence(steps: JobSteps, stop: Path) -> Evidence | None:
    source_id = stop.before.dataset_id if stop.before else None
    if source_id is None or stop.effect.how in (ACROSS_GAP, ACROSS_SILENT_TASK):
        return None
    if stop.job_id is None or stop.effect.inferred:
        return "inferred"  # from the names of two files or of two columns
    ways: list[Evidence] = [
        min(step.read_evidence, step.write_evidence, key=STRENGTH.__getitem__)
        for step in steps.leaving([source_id])[source_id]
        if (step.job_id, step.target_id) == (stop.job_id, stop.dataset_id)
    ]
    return max(ways, key=STRENGTH.__getitem__)
