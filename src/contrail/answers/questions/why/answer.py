"""Why a dataset is wrong or stale."""

from collections.abc import Mapping
from typing import get_args

from contrail.answers import run_facts
from contrail.answers.downstream import LONGEST_PATH
from contrail.answers.executions import last_heard
from contrail.answers.lookup import dataset_named
from contrail.answers.nodes import Nodes, is_partly_seen
from contrail.answers.questions.why.causes import Kind
from contrail.answers.questions.why.walk import Walk
from contrail.model.facets import Json
from contrail.model.times import format_time, now, parse_time
from contrail.store.database import ids
from contrail.store.database.db import Db
from contrail.store.read.graph import Graph

_VERSIONS_BACK = 7
_KINDS = get_args(Kind)

Above = Mapping[int, Mapping[int, None]]


def why(db: Db, *, name: str, at: str | None = None, since: str | None = None) -> Json:
    """What went wrong or changed on the way to a dataset's last version, the most upstream cause first.

    `at` asks about the version of that time. Changes count from `since`, or else from the version before.
    """
    root, heard = dataset_named(db, name), last_heard(db)
    asked = None if at is None else parse_time(at)
    clock = asked if asked is not None else heard or now()
    graph = Graph(db, asked)
    walk = Walk(db, clock, graph).run(root.id, None if since is None else parse_time(since))
    maker = walk.makers.get(root.id)
    versions = maker.history if maker else []
    earlier = []
    if not walk.causes and since is None and len(versions) > 2:
        earlier = _ranked(Walk(db, clock, graph).run(root.id, versions[-_VERSIONS_BACK - 1 :][0].ended), root.id)
    nodes, version = walk.nodes, maker.writers(versions[-1])[0] if maker and versions else None
    jobs = [nodes.jobs[key] for key in {key for above in walk.above.values() for key in above} & nodes.jobs.keys()]
    return {
        "root": nodes.dataset(root.id),
        "version": version
        and {"job": nodes.job(version.job_id), "run_id": version.run_id, "at": format_time(version.last_at)},
        "at": format_time(clock),
        "causes": _ranked(walk, root.id),
        "earlier": earlier,
        "examined": {"jobs": len(jobs), "datasets": sum(not row.hidden for row in nodes.datasets.values())},
        "partly_seen": sorted(job.name for job in jobs if is_partly_seen(job)),
        "limited": db.dags is not None,
        "truncated": walk.truncated,
    }


def _ranked(walk: Walk, root_id: int) -> list[Json]:
    nodes, (depths, below) = walk.nodes, _longest_ways(walk.above, root_id)
    causes = sorted(
        walk.causes.values(),
        key=lambda each: (-depths[each.subject_id], _KINDS.index(each.kind), each.at, each.evidence),
    )
    subjects = {each.subject_id for each in causes}
    owners = nodes.owners_of_jobs(subjects & nodes.jobs.keys()) | nodes.owners_of_datasets(subjects - nodes.jobs.keys())
    ranked = []
    for cause in causes:
        detail = nodes.details([cause.run])[0] if cause.run else None
        error = run_facts.error(detail) if detail and cause.kind == "failed_run" else None
        way = [cause.subject_id]
        while way[-1] != root_id and len(way) < LONGEST_PATH:
            way.append(below[way[-1]])
        ranked.append(
            {
                "kind": cause.kind,
                **_step(nodes, cause.subject_id),
                "evidence": cause.evidence + (f" The error: {error.splitlines()[0][:300]}" if error else ""),
                "at": format_time(cause.at),
                "run_id": cause.run and cause.run.run_id,
                "log_url": detail and run_facts.log_url(detail),
                "owners": owners[cause.subject_id],
                "details": cause.details | ({"error": error} if error else {}),
                "path": [_step(nodes, key) for key in way],
            }
        )
    return ranked


def _longest_ways(above: Above, root_id: int) -> tuple[dict[int, int], dict[int, int]]:
    """Each node's distance from the root by the longest way, so that it ranks above all that it feeds; and that way."""
    finished: dict[int, int] = {}
    stack, entered = [(root_id, iter(above.get(root_id, ())))], {root_id}
    while stack:
        higher = next((key for key in stack[-1][1] if key not in entered), None)
        if higher is None:
            finished[stack.pop()[0]] = len(finished)
        else:
            entered.add(higher)
            stack.append((higher, iter(above.get(higher, ()))))
    depths, below = {root_id: 0}, {}
    for node in reversed(finished):
        for higher in above.get(node, ()):
            closes_cycle = finished[higher] >= finished[node]
            if not closes_cycle and depths[node] + 1 > depths.get(higher, -1):
                depths[higher], below[higher] = depths[node] + 1, node
    return depths, below


def _step(nodes: Nodes, key: int) -> Json:
    subject, row = ("job", nodes.jobs[key]) if key in nodes.jobs else ("dataset", nodes.datasets[key])
    return {"subject": subject, "id": ids.public(key), "namespace": row.namespace, "name": row.name}
