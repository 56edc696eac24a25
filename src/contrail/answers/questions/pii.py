"""Where tagged personal data has gone."""

from collections.abc import Collection, Iterator

from sqlalchemy import select

from contrail.answers.downstream import Move, Spread, Trail, path_json
from contrail.answers.job_steps import Hop, Hops, overlap
from contrail.answers.nodes import MOST_NODES, MaxNodes, Nodes, is_consumer, is_partly_seen
from contrail.answers.personal_names import personal_columns
from contrail.model.facets import Json
from contrail.store.database import tables as t
from contrail.store.database.db import Db, among
from contrail.store.read import find
from contrail.store.read.graph import Graph
from contrail.store.stated import labels

PII = "pii"
NOT_PII = "not-pii"
"""The tag that stops a column from being suggested."""

# By risk: where two paths meet, a value that may be in the clear matters more than one that is surely masked.
POSSIBLY_MASKED, MASKED, POSSIBLE, CERTAIN = range(4)
_CERTAINTY = {CERTAIN: "certain", POSSIBLE: "possible", MASKED: "masked", POSSIBLY_MASKED: "possible"}
_AFTER_MASKING = {CERTAIN: MASKED, POSSIBLE: POSSIBLY_MASKED}
_AFTER_DOUBT = {CERTAIN: POSSIBLE, MASKED: POSSIBLY_MASKED}


def pii(db: Db, *, tag: str = PII, max_nodes: MaxNodes = MOST_NODES) -> Json:
    """Every column and dataset that holds what was tagged, and untagged columns whose names look personal."""
    # Data that came through another team's DAG is still there, so the walk sees all and only the answer is cut.
    everything, nodes = Db(db.connection), Nodes(db)
    tagged = labels.datasets_tagged(everything, tag)
    nodes.load(datasets=(label.subject_id for label in tagged))
    starts = [
        Trail(label.subject_id, Move(label.column, CERTAIN, "tagged"))
        for label in tagged
        if not nodes.datasets[label.subject_id].hidden
    ]
    spread = Spread(Hops(Graph(everything, with_removed=True), nodes), _moves, max_nodes).follow(starts)
    shown = _permitted(db, spread.places)
    jobs = {key: trail for key, trail in spread.jobs.items() if db.dags is None or nodes.jobs[key].dag_id in db.dags}
    owners = nodes.load(datasets=spread.places).owners_of_datasets(shown)

    def found(trail: Trail) -> Json:
        return {
            "certainty": _CERTAINTY[trail.move.strength],
            "masked": trail.move.strength <= MASKED,
            "path": path_json(trail, nodes, is_visible=lambda step: step.job_id is None or step.job_id in jobs),
        }

    findings = [
        nodes.dataset(key) | {"column": trail.move.column, "owners": owners[key]} | found(trail)
        for key in shown
        for trail in spread.places[key].values()
    ]
    consumers = nodes.owners_of_jobs([key for key in jobs if is_consumer(nodes.jobs[key])])
    return {
        "tag": tag,
        "findings": sorted(findings, key=lambda each: (each["certainty"], *_by_name(each))),
        "consumers": sorted(
            (nodes.job(key) | {"owners": names} | found(jobs[key]) for key, names in consumers.items()), key=_by_name
        ),
        "suggestions": _suggestions(nodes, spread) if tag.casefold() == PII else [],
        "partly_seen": sorted(nodes.jobs[key].name for key in jobs if is_partly_seen(nodes.jobs[key])),
        "limited": db.dags is not None,
        "truncated": spread.truncated,
    }


def _moves(trail: Trail, hop: Hop) -> Iterator[Move]:
    column, strength = trail.move.column, trail.move.strength
    doubtful = _AFTER_DOUBT.get(strength, strength)
    if hop.target_id is None:
        if not hop.used:
            yield Move(None, doubtful, "columns unknown")
        elif column is None or any(overlap(column, used) for used in hop.used):
            yield Move(None, strength, "read")
        return
    # A filter or a join key decides which rows there are, and puts no value into them.
    carried = [edge for edge in hop.edges_from(column) if edge.type == "DIRECT"]
    for edge in carried:
        yield Move.along(edge, _AFTER_MASKING.get(strength, strength) if edge.masking else strength)
    if not hop.is_mapped:
        yield Move(None, doubtful, "no column lineage")
    elif hop.unmapped and not (hop.is_complete and hop.is_explained):
        yield from (Move(name, doubtful, "incomplete column lineage") for name in hop.unmapped)
    elif not hop.is_complete and (hop.unmapped is None or not carried):
        yield Move(None, doubtful, "incomplete column lineage")
    else:
        yield from (Move(name, doubtful, "same name") for name in hop.namesakes(column))


def _permitted(db: Db, dataset_ids: Collection[int]) -> Collection[int]:
    if db.dags is None:
        return dataset_ids
    return db.values(select(t.datasets.c.id).where(among(t.datasets.c.id, dataset_ids), find.permitted_dataset(db)))


def _suggestions(nodes: Nodes, spread: Spread) -> list[Json]:
    settled = {
        (key, column)
        for key, places in spread.places.items()
        for column, trail in places.items()
        if trail.move.strength in (CERTAIN, MASKED)
    }
    dismissed = labels.datasets_tagged(nodes.db, NOT_PII)
    settled |= {(label.subject_id, label.column and label.column.casefold()) for label in dismissed}
    columns = [
        (row, kind)
        for row, kind in personal_columns(nodes.db)
        if settled.isdisjoint([(row.dataset_id, row.name.casefold()), (row.dataset_id, None)])
    ]
    nodes.load(datasets=(row.dataset_id for row, _ in columns))
    suggested = (nodes.dataset(row.dataset_id) | {"column": row.name, "looks_like": kind} for row, kind in columns)
    return sorted(suggested, key=_by_name)


def _by_name(item: Json) -> tuple[str, str, str]:
    return item["namespace"], item["name"], item.get("column") or ""
