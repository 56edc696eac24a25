"""Column lineage in Marquez's form, which has no edges to a dataset as a whole."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import Annotated, NamedTuple

from fastapi import APIRouter, Query, Response
from sqlalchemy import select

from contrail.answers.nodes import DEFAULT_MAX_NODES
from contrail.model.facets import Json
from contrail.server.marquez import job_versions, lookup
from contrail.server.marquez.params import PREFIX, Count, NodeId, Source
from contrail.server.marquez.versions import Timelines, Version
from contrail.server.replies import JsonReply
from contrail.store.database import documents
from contrail.store.database import tables as t
from contrail.store.database.db import Db, Row, among
from contrail.store.derive import registry
from contrail.store.read import find, slots
from contrail.store.read.graph import READ, WRITE, Edge, Graph

reads = APIRouter(prefix=PREFIX)

_UPSTREAM, _DOWNSTREAM = True, False
_DATASETS = select(t.datasets).where(among(t.datasets.c.id), ~t.datasets.c.hidden)


class _Field(NamedTuple):
    dataset_id: int
    key: str
    """Its name, casefolded, since producers differ in that."""


@reads.get("/column-lineage")
def get_column_lineage(
    node_id: NodeId,
    source: Source,
    depth: Count = 20,
    with_downstream: Annotated[bool, Query(alias="withDownstream")] = False,
) -> Response:
    """Where the fields of a dataset, or of a job's outputs, come from.

    `nodeId` may also be `datasetField:NAMESPACE:NAME:FIELD`. With `#VERSION` at its end, it gives the graph of then.
    """
    with source.read() as db:
        kind, key, field, at = _start(db, node_id)
        lineage = _Lineage(Graph(db, at))
        start = {key}
        if kind == "job":
            start = {edge.dataset_id for edge in lineage.graph.of_jobs(WRITE, [key])}
        directions = [_UPSTREAM]
        if with_downstream:
            directions.append(_DOWNSTREAM)
        for upstream in directions:
            lineage.load(start, upstream=upstream)
        fields = {each for each in lineage.names if each.dataset_id in start and field in (None, each.key)}
        for upstream in directions:
            lineage.spread(fields, max(depth, 1), upstream=upstream)
        reply: Json = {"graph": lineage.nodes()}
        if lineage.truncated:
            reply["truncated"] = True
        return JsonReply(reply)


def of_datasets(db: Db, dataset_ids: Collection[int]) -> dict[int, list[Json]]:
    """The `columnLineage` of each dataset that has any."""
    lineage = _Lineage(Graph(db))
    lineage.load(dataset_ids, upstream=True)
    found = defaultdict(list)
    for target, sources in sorted(lineage.sources.items()):
        inputs = [lineage.input_json(source, target) for source in sorted(sources)]
        found[target.dataset_id].append({"name": lineage.names[target], "inputFields": inputs, **_overall(inputs)})
    return dict(found)


def _start(db: Db, node_id: str) -> tuple[str, int, str | None, int | None]:
    """The node's kind, its id, its field if it is one, and the time of its version if it has one."""
    try:
        return *_node(db, node_id), None
    except find.NotFoundError:
        if "#" not in node_id:
            raise
    plain, _, version = node_id.rpartition("#")
    kind, key, field = _node(db, plain)
    if kind == "job":
        shapes = job_versions.of_job(db, key).get(version.lower())
        if shapes:
            return kind, key, field, shapes[0].last_at
    else:
        found = Timelines(db, [key]).find(key, version)
        if found:
            return kind, key, field, found.at
    raise lookup.missing("Version", version)


def _node(db: Db, node_id: str) -> tuple[str, int, str | None]:
    if not node_id.startswith("datasetField:"):
        return *lookup.node(db, node_id), None
    key, field = lookup.field_node(db, node_id)
    return "dataset", key, field.casefold()


def _transformation(kind: str | None) -> Json:
    """The store's column mappings keep no descriptions. The `columnLineage` facet has them."""
    return {"transformationDescription": None, "transformationType": kind}


def _overall(inputs: list[Json]) -> Json:
    """Marquez gives a field the transformation of its first input."""
    return _transformation(inputs[0]["transformationType"] if inputs else None)


class _Lineage:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.names: dict[_Field, str] = {}
        self.sources: dict[_Field, dict[_Field, str | None]] = defaultdict(dict)
        """For each target, its sources with the type of their transformation."""
        self.truncated = False
        self._targets: dict[_Field, set[_Field]] = defaultdict(set)
        self._datasets: dict[int, Row] = {}
        self._loaded: dict[bool, set[int]] = {True: set(), False: set()}
        self._reached: set[_Field] = set()
        self._steps: set[tuple[_Field, _Field]] = set()

    def load(self, dataset_ids: Collection[int], *, upstream: bool) -> None:
        """Learn what the fields of these datasets come from, or else what comes from them."""
        new = set(dataset_ids) - self._loaded[upstream]
        self._loaded[upstream] |= new
        if upstream:
            self._learn(self.graph.of_datasets(WRITE, new))
        else:
            flow_ids = {edge.flow_id for edge in self.graph.of_datasets(READ, new)}
            self._learn(self.graph.of_flows(WRITE, flow_ids))

    def spread(self, start: set[_Field], depth: int, *, upstream: bool) -> None:
        frontier, seen = start, set(start)
        neighbours = self.sources if upstream else self._targets
        while frontier and depth:
            self.load({field.dataset_id for field in frontier}, upstream=upstream)
            steps = sorted((near, far) for near in frontier for far in neighbours.get(near, ()))
            for near, far in steps:
                if len(self._reached) + len({near, far} - self._reached) > DEFAULT_MAX_NODES:
                    self.truncated = True
                    return
                self._reached.update((near, far))
                self._steps.add((far, near) if upstream else (near, far))
            frontier = {far for _, far in steps} - seen
            seen |= frontier
            depth -= 1

    def input_json(self, source: _Field, target: _Field) -> Json:
        return self._place(source) | _transformation(self.sources[target][source])

    def nodes(self) -> list[Json]:
        nodes = self._nodes_without_edges()
        for source, target in sorted(self._steps, key=lambda step: [nodes[end]["id"] for end in step]):
            before, after = nodes[source], nodes[target]
            version_json = {"datasetVersion": before["data"]["datasetVersion"]}
            after["data"]["inputFields"].append(self.input_json(source, target) | version_json)
            # Unlike in its other graph, Marquez gives the node itself as the origin of its inward edges too.
            after["inEdges"].append({"origin": after["id"], "destination": before["id"]})
            before["outEdges"].append({"origin": before["id"], "destination": after["id"]})
        for node in nodes.values():
            node["data"] |= _overall(node["data"]["inputFields"])
        return sorted(nodes.values(), key=lambda node: node["id"])

    def _nodes_without_edges(self) -> dict[_Field, Json]:
        at = self.graph.at
        dataset_ids = {field.dataset_id for field in self._reached}
        timelines = Timelines(self.graph.db, dataset_ids)
        versions = {key: timelines.at(key, at) for key in dataset_ids}
        types = self._field_types(versions)
        nodes = {}
        for field in self._reached:
            place = self._place(field)
            version = versions[field.dataset_id].id
            node_id = "datasetField:" + ":".join(place.values())
            if at is not None:
                node_id += f"#{version}"
            data = place | {"datasetVersion": version, "fieldType": types.get(field) or "", "inputFields": []}
            nodes[field] = {"id": node_id, "type": "DATASET_FIELD", "data": data, "inEdges": [], "outEdges": []}
        return nodes

    def _field_types(self, versions: dict[int, Version]) -> dict[_Field, str | None]:
        """A graph of the past shows the types of then, where the version knows them."""
        schema_ids = {}
        for key, version in versions.items():
            schema_ids[key] = self._datasets[key].schema_id
            if self.graph.at is not None and version.schema_id:
                schema_ids[key] = version.schema_id
        schemas = documents.schemas(self.graph.db, set(filter(None, schema_ids.values())))
        types = {}
        for key, schema_id in schema_ids.items():
            for column in schemas.get(schema_id, ()):
                types[_Field(key, column.name.casefold())] = column.type
        return types

    def _place(self, field: _Field) -> dict[str, str]:
        row = self._datasets[field.dataset_id]
        return {"namespace": row.namespace, "dataset": row.name, "field": self.names[field]}

    def _learn(self, writes: Iterable[Edge]) -> None:
        db = self.graph.db
        mapped = sorted({(edge.dataset_id, edge.mapping_id) for edge in writes if edge.mapping_id})
        mappings = slots.mappings(db, {mapping_id for _, mapping_id in mapped})
        owners = registry.dataset_ids(db, {each.source_name_id for mapping in mappings.values() for each in mapping})
        wanted = {*owners.values(), *(key for key, _ in mapped)} - self._datasets.keys()
        self._datasets |= {row.id: row for row in db.lookup(_DATASETS, wanted)}
        for dataset_id, mapping_id in mapped:
            # A direct use of a field comes last, and so names the transformation.
            for each in sorted(mappings[mapping_id], key=lambda each: each.type == "DIRECT"):
                if each.target_column is not None and owners.get(each.source_name_id) in self._datasets:
                    source = self._field(owners[each.source_name_id], each.source_column)
                    target = self._field(dataset_id, each.target_column)
                    self.sources[target][source] = "MASKED" if each.masking else each.subtype
                    self._targets[source].add(target)

    def _field(self, dataset_id: int, name: str) -> _Field:
        field = _Field(dataset_id, name.casefold())
        self.names.setdefault(field, name)
        return field
