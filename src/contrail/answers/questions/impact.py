"""What a change to a dataset or to one of its columns reaches."""

import functools
from collections.abc import Iterator

from contrail.answers.downstream import LONGEST_PATH, Move, Spread, Trail, path_json
from contrail.answers.job_steps import Hop, Hops, overlap
from contrail.answers.lookup import column_named, dataset_named
from contrail.answers.nodes import DEFAULT_MAX_NODES, MaxNodes, Nodes, is_partly_seen
from contrail.model.facets import Json
from contrail.store.database.db import Db
from contrail.store.read.graph import Graph

POSSIBLE, CERTAIN = 1, 2
_CERTAINTY = {POSSIBLE: "possible", CERTAIN: "certain"}
_SHORT_PATH = 4
"""For columns, which are many. The rest of the way is in their dataset's path."""


def impact(
    db: Db,
    *,
    name: str,
    column: str | None = None,
    max_nodes: MaxNodes = DEFAULT_MAX_NODES,
) -> Json:
    """The columns, datasets, jobs and consumers that a change reaches, each with its certainty, owners and path."""
    root, nodes = dataset_named(db, name), Nodes(db)
    hops = Hops(Graph(db), nodes)
    column = None if column is None else column_named(hops, root, column)
    start = Trail(root.id, Move(column, CERTAIN, "changed"))
    spread = Spread(hops, functools.partial(moves, by_column=column is not None), max_nodes).follow([start])
    nodes.load(datasets=spread.places)
    dataset_owners, job_owners = nodes.owners_of_datasets(spread.places), nodes.owners_of_jobs(spread.jobs)

    def reached(trail: Trail, longest: int = LONGEST_PATH) -> Json:
        return {
            "certainty": _CERTAINTY[trail.move.strength],
            "depth": trail.length,
            "path": path_json(trail, nodes, longest),
        }

    datasets: list[Json] = []
    columns: list[Json] = []
    for key, places in spread.places.items():
        named = [trail for trail in places.values() if trail.move.column and trail is not start]
        columns += [nodes.dataset(key) | {"column": trail.move.column} | reached(trail, _SHORT_PATH) for trail in named]
        if key != root.id:
            best = max(places.values(), key=lambda trail: (trail.move.strength, -trail.length, trail in named))
            extent = {
                "columns": sorted(str(trail.move.column) for trail in named),
                "whole": _CERTAINTY[places[None].move.strength] if None in places else None,
            }
            datasets.append(nodes.dataset(key) | extent | {"owners": dataset_owners[key]} | reached(best))
    jobs = [nodes.job(key) | {"owners": job_owners[key]} | reached(trail) for key, trail in spread.jobs.items()]
    jobs.sort(key=_nearest_first)
    return {
        "root": nodes.dataset(root.id) | {"column": column, "owners": dataset_owners[root.id]},
        "columns": sorted(columns, key=_nearest_first),
        "datasets": sorted(datasets, key=_nearest_first),
        "jobs": jobs,
        "consumers": [job for job in jobs if job["consumer"]],
        "owners": sorted({owner for each in (*datasets, *jobs) for owner in each["owners"]}),
        "partly_seen": sorted(nodes.jobs[key].name for key in spread.jobs if is_partly_seen(nodes.jobs[key])),
        "limited": db.dags is not None,
        "truncated": spread.truncated,
    }


def moves(trail: Trail, hop: Hop, *, by_column: bool) -> Iterator[Move]:
    column, strength = trail.move.column, trail.move.strength
    if hop.target_id is None:
        if column is None or (hop.used and any(overlap(column, used) for used in hop.used)):
            yield Move(None, strength, "read")
        elif not hop.used:
            yield Move(None, POSSIBLE, "columns unknown")
    elif column is None:
        # When rows change, whatever is made of them changes.
        if strength == CERTAIN:
            yield from (Move.along(edge, strength) for edge in hop.edges if edge.target_column)
        if hop.edges or not (by_column or hop.is_unrelated):
            yield Move(None, strength, "read")
        elif not (by_column and hop.is_unrelated):
            yield Move(None, POSSIBLE, "same job" if hop.is_unrelated else "no column lineage")
    else:
        yield from (Move.along(edge, strength) for edge in hop.edges_from(column))
        if not (hop.is_complete and hop.is_explained):
            yield Move(None, POSSIBLE, "incomplete column lineage" if hop.is_mapped else "no column lineage")
        else:
            yield from (Move(name, POSSIBLE, "same name") for name in hop.namesakes(column))


def _nearest_first(item: Json) -> tuple[object, ...]:
    return item["certainty"] != "certain", item["depth"], item["namespace"], item["name"], item.get("column")
