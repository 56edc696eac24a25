"""The reply to `why`: the causes that the walk found, ranked."""

from collections.abc import Mapping
from typing import NamedTuple, TypedDict, get_args

from contrail.answers import run_facts
from contrail.answers.downstream import LONGEST_PATH
from contrail.answers.gaps import GapFinder
from contrail.answers.lookup import dataset_named
from contrail.answers.nodes import Nodes, counterpart_notes
from contrail.answers.questions.why.causes import Cause, CauseDetails, Kind
from contrail.answers.questions.why.walk import Walk
from contrail.answers.replies import Dataset, Job, Limits, Named, Owned, SubjectKind, named
from contrail.model.times import format_time, now, parse_time
from contrail.store.database.db import Db
from contrail.store.read import history, runs
from contrail.store.read.graph import Graph
from contrail.support.errors import ContrailError

_VERSIONS_BACK = 7
_KINDS = get_args(Kind)


class CauseStep(Named):
    subject: SubjectKind


class RankedCause(CauseStep, Owned):
    """`path` leads from where it happened down to the dataset that was asked about."""

    kind: Kind
    evidence: str
    at: str
    run_id: str | None
    log_url: str | None
    details: CauseDetails
    path: list[CauseStep]


class ExplainedVersion(TypedDict):
    job: Job
    run_id: str
    at: str


class Examined(TypedDict):
    jobs: int
    datasets: int


class WhyReply(Limits):
    """Where the last version has no causes, `earlier` has those of the few versions before it.

    `first_written` is the time of the first version that the store knows. Nothing can be said of an earlier time.
    """

    root: Dataset
    first_written: str | None
    version: ExplainedVersion | None
    at: str
    causes: list[RankedCause]
    earlier: list[RankedCause]
    examined: Examined
    notes: list[str]


def why(db: Db, *, name: str, at: str | None = None, since: str | None = None) -> WhyReply:
    """What went wrong or changed on the way to a dataset's last version, the most upstream cause first.

    `at` asks about the version of that time. Changes count from `since`, or else from the version before.
    """
    root = dataset_named(db, name)
    graph = Graph(db, None if at is None else parse_time(at))
    if graph.at is not None and since is not None and parse_time(since) > graph.at:
        raise ContrailError("the time when it was last right (since) is later than the time when it was wrong (at)")
    clock = graph.at
    if clock is None:
        clock = history.last_heard(db) or now()
    walk = Walk(db, clock, graph).run(root.id, None if since is None else parse_time(since))
    nodes = walk.nodes

    maker = walk.makers.get(root.id)
    versions = maker.history if maker else []
    version: ExplainedVersion | None = None
    if maker and versions:
        run = maker.writers(versions[-1])[0]
        version = {"job": nodes.job(run.job_id), "run_id": run.run_id, "at": format_time(run.last_at)}
    earlier = []
    if not walk.causes and since is None and len(versions) > 2:
        oldest = versions[-_VERSIONS_BACK - 1 :][0]
        earlier = _ranked(Walk(db, clock, graph).run(root.id, oldest.ended), root.id)

    job_ids = {key for upstream in walk.upstream.values() for key in upstream} & nodes.jobs.keys()
    finder = GapFinder(db, graph.at)
    unseen_writers = [task for tasks in finder.may_write(nodes.datasets).values() for task in tasks]
    blind = [*finder.of_jobs(job_ids).values(), *unseen_writers]
    return {
        "root": nodes.dataset(root.id),
        "first_written": format_time(runs.first_write(db, root.id)),
        "version": version,
        "at": format_time(clock),
        "causes": _ranked(walk, root.id),
        "earlier": earlier,
        "examined": {"jobs": len(job_ids), "datasets": len(nodes.datasets)},
        "notes": counterpart_notes(db, nodes.datasets),
        **finder.reply(blind),
        "limited": db.dags is not None,
        "truncated": walk.truncated,
    }


class _LongestPaths(NamedTuple):
    lengths: dict[int, int]
    next_down: dict[int, int]
    """For each node but the root, the next one on its path."""

    def from_node(self, key: int) -> list[int]:
        path = [key]
        while path[-1] in self.next_down and len(path) < LONGEST_PATH:
            path.append(self.next_down[path[-1]])
        return path


def _ranked(walk: Walk, root_id: int) -> list[RankedCause]:
    nodes = walk.nodes
    paths = _longest_paths(walk.upstream, root_id)
    causes = sorted(
        walk.causes.values(),
        key=lambda each: (-paths.lengths[each.subject_id], _KINDS.index(each.kind), each.at, each.evidence),
    )
    subjects = {each.subject_id for each in causes}
    job_ids = subjects & nodes.jobs.keys()
    owners = nodes.owners_of_jobs(job_ids) | nodes.owners_of_datasets(subjects - job_ids)
    return [_cause_json(nodes, each, owners[each.subject_id], paths.from_node(each.subject_id)) for each in causes]


def _cause_json(nodes: Nodes, cause: Cause, owners: list[str], path: list[int]) -> RankedCause:
    evidence = cause.evidence
    details = cause.details
    detail = nodes.details([cause.run])[0] if cause.run else None
    error = run_facts.error(detail) if detail and cause.kind == "failed_run" else None
    if error:
        evidence += run_facts.error_sentence(error)
        details = {**details, "error": error}
    return {
        "kind": cause.kind,
        **_step_json(nodes, cause.subject_id),
        "evidence": evidence,
        "at": format_time(cause.at),
        "run_id": cause.run.run_id if cause.run else None,
        "log_url": run_facts.log_url(detail) if detail else None,
        "owners": owners,
        "details": details,
        "path": [_step_json(nodes, key) for key in path],
    }


def _step_json(nodes: Nodes, key: int) -> CauseStep:
    if key in nodes.jobs:
        return {"subject": "job", **named(nodes.jobs[key])}
    return {"subject": "dataset", **named(nodes.datasets[key])}


def _longest_paths(upstream: Mapping[int, Mapping[int, None]], root_id: int) -> _LongestPaths:
    """By its longest path to the root, each node ranks above all that it feeds."""
    order = _finishing_order(upstream, root_id)
    paths = _LongestPaths({root_id: 0}, {})
    for node in reversed(order):
        length = paths.lengths[node] + 1
        for higher in upstream.get(node, ()):
            closes_cycle = order[higher] >= order[node]
            if not closes_cycle and length > paths.lengths.get(higher, -1):
                paths.lengths[higher] = length
                paths.next_down[higher] = node
    return paths


def _finishing_order(upstream: Mapping[int, Mapping[int, None]], root_id: int) -> dict[int, int]:
    """Each node's place in the order in which a depth-first search leaves them. Python's own stack may be too short."""
    order: dict[int, int] = {}
    stack = [(root_id, iter(upstream.get(root_id, ())))]
    entered = {root_id}
    while stack:
        node, remaining = stack[-1]
        higher = next((key for key in remaining if key not in entered), None)
        if higher is None:
            order[node] = len(order)
            stack.pop()
        else:
            entered.add(higher)
            stack.append((higher, iter(upstream.get(higher, ()))))
    return order
