"""What a change to a dataset or to one of its columns reaches."""

import functools
from collections.abc import Iterable, Iterator
from typing import TypedDict

from contrail.answers.downstream import LONGEST_PATH, DownstreamWalk, Effect, Path, PathWriter
from contrail.answers.gap_crossings import GapCrossings
from contrail.answers.gaps import GapFinder
from contrail.answers.job_steps import JobStep, JobSteps
from contrail.answers.lookup import column_named, dataset_named
from contrail.answers.nodes import DEFAULT_MAX_NODES, MaxNodes, Nodes
from contrail.answers.replies import Certainty, Dataset, DatasetColumn, Job, Limits, Owned, Step, is_consumer
from contrail.answers.run_facts import web_address
from contrail.store.database.db import Db
from contrail.store.read import consumers
from contrail.store.read.definitions import is_definition
from contrail.store.read.graph import Graph
from contrail.store.read.rows import JobRow, public_id
from contrail.store.read.schemas import MappedColumn

POSSIBLE, BY_NAME, CERTAIN = 1, 2, 3
"""`BY_NAME` would be certain, if columns of the same name were the same."""
CERTAINTY: dict[int, Certainty] = {POSSIBLE: "possible", BY_NAME: "possible", CERTAIN: "certain"}
_SHORT_PATH = 4
"""For columns, which are many. The rest of the way is in their dataset's path."""


class Reached(TypedDict):
    certainty: Certainty
    depth: int
    path: list[Step]


class ChangedDataset(Dataset, Owned):
    column: str | None


class ReachedColumn(DatasetColumn, Reached):
    pass


class ReachedDataset(Dataset, Owned, Reached):
    """`whole` says how surely the change reaches more of it than these columns."""

    columns: list[str]
    whole: Certainty | None


class ReachedJob(Job, Owned, Reached):
    pass


class ReachedConsumer(ReachedJob):
    url: str | None


class ImpactReply(Owned, Limits):
    root: ChangedDataset
    columns: list[ReachedColumn]
    datasets: list[ReachedDataset]
    jobs: list[ReachedJob]
    consumers: list[ReachedConsumer]


def impact(
    db: Db,
    *,
    name: str,
    column: str | None = None,
    max_nodes: MaxNodes = DEFAULT_MAX_NODES,
) -> ImpactReply:
    """The columns, datasets, jobs and consumers that a change reaches, each with its certainty, owners and path."""
    root = dataset_named(db, name)
    nodes = Nodes(db)
    steps = JobSteps(Graph(db), nodes)
    if column is not None:
        column = column_named(steps, root, column)
    start = Path(root.id, Effect(column, CERTAIN, "changed"))
    rule = functools.partial(effects, by_column=column is not None)
    gaps = GapCrossings(GapFinder(db), nodes)
    walk = DownstreamWalk(steps, rule, max_nodes, doubted, gaps).follow([start])
    nodes.load(datasets=walk.datasets)
    dataset_owners = nodes.owners_of_datasets(walk.datasets)
    job_owners = nodes.owners_of_jobs(walk.jobs)

    writer = PathWriter(nodes)
    columns: list[ReachedColumn] = []
    datasets: list[ReachedDataset] = []
    for key, paths in walk.datasets.items():
        dataset = nodes.dataset(key)
        for path in paths.values():
            if path.effect.column and path is not start:
                columns.append({**dataset, "column": path.effect.column, **_reached(path, writer, _SHORT_PATH)})
        if key != root.id:
            datasets.append(_dataset_json(dataset, paths, dataset_owners[key], writer))
    jobs: list[ReachedJob] = [
        {**nodes.job(key), "owners": job_owners[key], **_reached(path, writer)}
        for key, path in walk.jobs.items()
        if not is_definition(nodes.jobs[key])
    ]
    jobs.sort(key=_nearest_first)
    owned: list[Owned] = [*datasets, *jobs]
    return {
        "root": {**nodes.dataset(root.id), "column": column, "owners": dataset_owners[root.id]},
        "columns": sorted(columns, key=lambda each: (*_nearest_first(each), each["column"])),
        "datasets": sorted(datasets, key=_nearest_first),
        "jobs": jobs,
        "consumers": _consumers(jobs, [nodes.jobs[key] for key in walk.jobs], db),
        "owners": sorted({owner for each in owned for owner in each["owners"]}),
        **gaps.reply(),
        "limited": db.dags is not None,
        "truncated": walk.truncated,
    }


def doubted(strength: int) -> int:
    return min(strength, POSSIBLE)


def effects(path: Path, step: JobStep, *, by_column: bool) -> Iterable[Effect]:
    """How a change goes through a job. `by_column` says that it began in one column, and not in a whole dataset."""
    column, strength = path.effect.column, path.effect.strength
    if step.target_id is None:
        return _on_reader(step, column, strength)
    if column is None:
        return _of_rows(step, strength, by_column=by_column)
    return _of_column(step, column, strength)


def _on_reader(step: JobStep, column: str | None, strength: int) -> Iterator[Effect]:
    if column is None or step.uses(column):
        yield Effect(None, strength, "read")
    elif step.may_use(column):
        yield Effect(None, POSSIBLE, "columns unknown")


def _of_rows(step: JobStep, strength: int, *, by_column: bool) -> Iterator[Effect]:
    """When rows change, whatever is made of them changes."""
    if strength > POSSIBLE:
        yield from (_along(edge, strength) for edge in step.edges if edge.target_column)
    if step.is_unrelated:
        if not by_column:
            yield Effect(None, POSSIBLE, "same job")
    elif not by_column:
        yield Effect(None, strength, "read")
    elif step.is_matched_by_name:
        yield Effect(None, min(strength, BY_NAME), "read", inferred=True)
    elif step.edges:
        yield Effect(None, strength, "read")
    else:
        yield Effect(None, POSSIBLE, "no column lineage")


def _of_column(step: JobStep, column: str, strength: int) -> list[Effect]:
    found = [_along(edge, strength) for edge in step.edges_from(column)]
    for edge in step.edges_maybe_from(column):
        found.append(_along(edge, POSSIBLE))
    if step.has_all_edges_of(column):
        for name in step.unmapped_like(column):
            found.append(Effect(name, POSSIBLE, "same name"))
    else:
        found.append(Effect(None, POSSIBLE, "incomplete column lineage" if step.is_mapped else "no column lineage"))
        found.append(Effect.on_unknown_columns(POSSIBLE))
    return found


def _along(edge: MappedColumn, strength: int) -> Effect:
    return Effect.along(edge, min(strength, BY_NAME) if edge.inferred else strength)


def _consumers(reached: list[ReachedJob], rows: list[JobRow], db: Db) -> list[ReachedConsumer]:
    declared = consumers.logged(db, list(filter(is_consumer, rows)))
    links = {public_id(key): web_address(consumer.url) for key, consumer in declared.items()}
    return [{**job, "url": links.get(job["id"])} for job in reached if job["consumer"]]


def _dataset_json(
    dataset: Dataset, paths: dict[str | None, Path], owners: list[str], writer: PathWriter
) -> ReachedDataset:
    # Of equally strong and short paths, one to a column says most.
    best = max(paths.values(), key=lambda path: (path.effect.strength, -path.length, bool(path.effect.column)))
    return {
        **dataset,
        "columns": sorted(path.effect.column for path in paths.values() if path.effect.column),
        "whole": CERTAINTY[paths[None].effect.strength] if None in paths else None,
        "owners": owners,
        **_reached(best, writer),
    }


def _reached(path: Path, writer: PathWriter, longest: int = LONGEST_PATH) -> Reached:
    return {"certainty": CERTAINTY[path.effect.strength], "depth": path.length, "path": writer.json(path, longest)}


def _nearest_first(item: ReachedColumn | ReachedDataset | ReachedJob) -> tuple[bool, int, str, str]:
    return item["certainty"] != "certain", item["depth"], item["namespace"], item["name"]
