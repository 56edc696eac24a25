"""Where tagged personal data has gone."""

from collections.abc import Iterator
from typing import Literal, TypedDict

from contrail.answers.downstream import DownstreamWalk, Effect, Path, PathWriter
from contrail.answers.earlier_copies import EarlierCopies
from contrail.answers.gap_crossings import GapCrossings
from contrail.answers.gaps import GapFinder
from contrail.answers.job_steps import JobStep, JobSteps
from contrail.answers.nodes import MOST_NODES, MaxNodes, Nodes
from contrail.answers.personal_names import personal_columns
from contrail.answers.replies import Dataset, DatasetColumn, Job, Limits, Owned, Step, dataset_json, is_consumer
from contrail.model.facets import WITHHELD
from contrail.store.database.db import Db
from contrail.store.read import access, labels
from contrail.store.read.graph import Graph
from contrail.store.read.schemas import MappedColumn

PII = "pii"
NOT_PII = "not-pii"
"""The tag that stops a column from being suggested."""

PiiCertainty = Literal["certain", "possible", "masked"]

# By risk: where two paths meet, a value that may be in the clear matters more than one that is surely masked.
POSSIBLY_MASKED, MASKED, POSSIBLE, CERTAIN = range(4)
_CERTAINTY: dict[int, PiiCertainty] = {
    CERTAIN: "certain",
    POSSIBLE: "possible",
    MASKED: "masked",
    POSSIBLY_MASKED: "possible",
}
_AFTER_MASKING = {CERTAIN: MASKED, POSSIBLE: POSSIBLY_MASKED}
_AFTER_DOUBT = {CERTAIN: POSSIBLE, MASKED: POSSIBLY_MASKED}


class PiiPath(TypedDict):
    certainty: PiiCertainty
    masked: bool
    path: list[Step]


class Finding(Dataset, Owned, PiiPath):
    """A place that holds the tagged data. Without a column, any of the dataset's may."""

    column: str | None


class PiiConsumer(Job, Owned, PiiPath):
    pass


class Suggestion(DatasetColumn):
    looks_like: str


class PiiReply(Limits):
    tag: str
    findings: list[Finding]
    consumers: list[PiiConsumer]
    suggestions: list[Suggestion]


def pii(db: Db, *, tag: str = PII, max_nodes: MaxNodes = MOST_NODES) -> PiiReply:
    """Every column and dataset that holds what was tagged, and untagged columns whose names look personal."""
    nodes = Nodes(db)
    # Data that came through another team's DAG is still there, so the walk sees all and only the reply is cut.
    every_node = nodes if db.dags is None else Nodes(access.with_every_dag(db))
    steps = JobSteps(Graph(every_node.db), every_node)
    gaps = GapCrossings(GapFinder(db, with_removed=True), every_node)
    tagged = labels.datasets_tagged(every_node.db, tag)
    starts = [Path(label.subject_id, Effect(label.column, CERTAIN, "tagged")) for label in tagged]
    walk = DownstreamWalk(steps, effects, max_nodes, doubted, gaps).follow(starts)
    EarlierCopies(steps, effects, doubted).add_to(walk)
    nodes.load(walk.datasets, walk.jobs)
    dataset_ids = [key for key in walk.datasets if key in nodes.datasets]
    job_ids = [key for key in walk.jobs if key in nodes.jobs]
    writer = PathWriter(nodes)

    def traced(path: Path) -> PiiPath:
        strength = path.effect.strength
        return {"certainty": _CERTAINTY[strength], "masked": strength <= MASKED, "path": writer.json(path)}

    findings: list[Finding] = []
    for key, owners in nodes.owners_of_datasets(dataset_ids).items():
        dataset = nodes.dataset(key)
        for path in walk.datasets[key].values():
            findings.append({**dataset, "column": path.effect.column, "owners": owners, **traced(path)})
    findings.sort(key=lambda each: (each["certainty"], each["namespace"], each["name"], each["column"] or ""))
    consumer_ids = [key for key in job_ids if is_consumer(nodes.jobs[key])]
    consumers: list[PiiConsumer] = [
        {**nodes.job(key), "owners": owners, **traced(walk.jobs[key])}
        for key, owners in nodes.owners_of_jobs(consumer_ids).items()
    ]
    return {
        "tag": tag,
        "findings": findings,
        "consumers": sorted(consumers, key=lambda each: (each["namespace"], each["name"])),
        "suggestions": _suggestions(db, walk) if tag.casefold() == PII else [],
        **gaps.reply(),
        "limited": db.dags is not None,
        "truncated": walk.truncated,
    }


def doubted(strength: int) -> int:
    return _AFTER_DOUBT.get(strength, strength)


def effects(path: Path, step: JobStep) -> Iterator[Effect]:
    column, strength = path.effect.column, path.effect.strength
    doubtful = doubted(strength)
    if step.target_id is None:
        if column and column != WITHHELD and step.uses(column):
            yield Effect(None, strength, "read")
        elif step.may_use(column):
            yield Effect(None, doubtful, "columns unknown")
        elif column is None:
            yield Effect(None, strength, "read")
        return
    # A filter or a join key decides which rows there are, and puts no value into them.
    for edge in step.edges_from(column):
        if edge.type == "DIRECT":
            yield _along(edge, strength)
    for edge in step.edges_maybe_from(column):
        if edge.type == "DIRECT":
            yield _along(edge, doubtful)
    if step.escaped is not None:
        escapes = [each for each in step.escapes_of(column) if each.type == "DIRECT"]
        if not escapes:
            return
        if all(each.masking for each in escapes):
            doubtful = doubted(_AFTER_MASKING.get(strength, strength))
    yield Effect.on_unknown_columns(doubtful)
    if not step.is_mapped:
        yield Effect(None, doubtful, "no column lineage")
    elif step.unmapped and not step.is_explained:
        yield Effect.on_unmapped_columns(doubtful)
    else:
        for name in step.unmapped_like(column):
            yield Effect(name, doubtful, "same name")


def _along(edge: MappedColumn, strength: int) -> Effect:
    if edge.masking:
        strength = _AFTER_MASKING.get(strength, strength)
    if edge.inferred:
        strength = doubted(strength)
    return Effect.along(edge, strength)


def _suggestions(db: Db, walk: DownstreamWalk) -> list[Suggestion]:
    """Leaves out the columns, and the whole datasets, that surely hold the data or are said not to."""
    decided = {
        (key, column)
        for key, paths in walk.datasets.items()
        for column, path in paths.items()
        if path.effect.strength in (CERTAIN, MASKED)
    }
    for label in labels.datasets_tagged(db, NOT_PII):
        decided.add((label.subject_id, label.column and label.column.casefold()))
    suggestions: list[Suggestion] = [
        {**dataset_json(dataset), "column": column, "looks_like": kind}
        for dataset, column, kind in personal_columns(db)
        if (dataset.id, column.casefold()) not in decided and (dataset.id, None) not in decided
    ]
    return sorted(suggestions, key=lambda each: (each["namespace"], each["name"], each["column"]))
