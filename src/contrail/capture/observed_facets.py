"""What a recording saw, as OpenLineage's datasets and facets."""

import time
from collections.abc import Callable, Iterable

from contrail.capture.observation import Access, Definition
from contrail.capture.origins import Escape, Origins
from contrail.model import facets
from contrail.model.facets import Coverage, Json
from contrail.model.gaps import Gap, gap_json, reasons_of
from contrail.model.lineage import Column, ColumnEdge, DatasetId, Side, TableKind
from contrail.model.slots import STAR, Layout, Slot

MAX_SQL_CHARACTERS = 200_000

SIDE_FACETS: dict[Side, str] = {"inputs": "inputFacets", "outputs": "outputFacets"}

_SPECIFICATIONS = {
    "schema": "1-2-0/SchemaDatasetFacet",
    "columnLineage": "1-2-0/ColumnLineageDatasetFacet",
    "lineage": "1-0-0/LineageFacet",
    "datasetType": "1-0-1/DatasetTypeDatasetFacet",
    "lifecycleStateChange": "1-0-1/LifecycleStateChangeDatasetFacet",
    "inputStatistics": "1-0-0/InputStatisticsInputDatasetFacet",
    "outputStatistics": "1-0-2/OutputStatisticsOutputDatasetFacet",
    "dataQualityAssertions": "1-2-0/DataQualityAssertionsDatasetFacet",
    "symlinks": "1-0-1/SymlinksDatasetFacet",
    "sql": "1-1-0/SQLJobFacet",
    "errorMessage": "1-0-1/ErrorMessageRunFacet",
    "extractionError": "1-1-2/ExtractionErrorRunFacet",
}
_DATASET_TYPES: dict[TableKind, Json] = {
    "TABLE": {"datasetType": "TABLE", "subType": "BASE"},
    "VIEW": {"datasetType": "VIEW"},
    "MATERIALIZED_VIEW": {"datasetType": "VIEW", "subType": "MATERIALIZED"},
    "PARTITION": {"datasetType": "TABLE", "subType": "PARTITION"},
    "GENERATED_COLUMNS": {"datasetType": "TABLE", "subType": "GENERATED_COLUMNS"},
}


def standard_facet(name: str, /, **fields: object) -> Json:
    """Fields that are None are left out."""
    schema = _SPECIFICATIONS[name]
    definition = "LineageDatasetFacet" if name == "lineage" else schema.partition("/")[2]
    url = f"https://openlineage.io/spec/facets/{schema}.json#/$defs/{definition}"
    given = {key: value for key, value in fields.items() if value is not None}
    return {"_producer": facets.PRODUCER, "_schemaURL": url, **given}


def observation_facet(gaps: list[Gap], *, saw_data: bool) -> Json:
    coverage: Coverage = "full"
    if gaps:
        coverage = "partial" if saw_data else "none"
    facet = facets.facet(facets.OBSERVATION, coverage=coverage, reasons=reasons_of(gaps))
    if gaps:
        facet["gaps"] = [gap_json(gap) for gap in gaps]
    return facet


def sql_facet(queries: list[tuple[str, str]], mask_sql: Callable[[str, str], str]) -> Json:
    statements: dict[str, None] = {}  # without repeats, which masking makes many of
    room = MAX_SQL_CHARACTERS
    for sql, dialect in queries:
        room -= len(sql)
        if room >= 0:
            statements[mask_sql(sql, dialect).strip().removesuffix(";")] = None
    dialects = {dialect for _, dialect in queries}
    only_dialect = dialects.pop() if len(dialects) == 1 else None
    return standard_facet("sql", query=";\n".join(statements), dialect=only_dialect)


def access_facet(access: Access) -> Json:
    facet = facets.facet(facets.ACCESS, evidence=access.evidence)
    if access.partitions:
        facet["partitions"] = sorted(access.partitions)
    if access.is_root:
        facet["root"] = True
    return facet


def observed_dataset(name: DatasetId, access: Access, side: Side, edges: Iterable[ColumnEdge[DatasetId]]) -> Json:
    own: Json = {}
    if access.columns:
        own["schema"] = standard_facet("schema", fields=[_field(column) for column in access.columns])
    if access.kind:
        own["datasetType"] = standard_facet("datasetType", **_DATASET_TYPES[access.kind])
    if edges or access.origins.followed:
        own["columnLineage"] = _column_lineage(edges) | _origins(access.origins)
    if access.sources is not None:
        inputs = [{"type": "DATASET", **source._asdict()} for source in sorted(access.sources)]
        own["lineage"] = standard_facet("lineage", inputs=inputs)
    if access.lifecycle:
        previous = access.previous_name and access.previous_name._asdict()
        change = {"lifecycleStateChange": access.lifecycle, "previousIdentifier": previous}
        own["lifecycleStateChange"] = standard_facet("lifecycleStateChange", **change)

    of_side = {facets.ACCESS: access_facet(access)} | access.facets
    if "symlinks" in of_side:
        own["symlinks"] = of_side.pop("symlinks")
    if access.rows is not None or access.size is not None:
        statistics = "inputStatistics" if side == "inputs" else "outputStatistics"
        counts = {"rowCount": access.rows, "size": access.size, "fileCount": access.files or None}
        of_side[statistics] = standard_facet(statistics, **counts)
    return {**name._asdict(), "facets": own, SIDE_FACETS[side]: of_side}


def definitions_facet(definitions: Iterable[Definition]) -> Json:
    return facets.facet(facets.DEFINITIONS, definitions=[definition_json(definition) for definition in definitions])


def definition_json(definition: Definition) -> Json:
    inputs = [observed_dataset(name, access, "inputs", ()) for name, access in definition.inputs.items()]
    outputs = []
    for name, access in definition.outputs.items():
        edges = [edge for edge in definition.columns if edge.target == name]
        outputs.append(observed_dataset(name, access, "outputs", edges))
    age = round(max(time.time() - definition.seen_at, 0), 3)
    about = {**definition.dataset._asdict(), "kind": definition.kind, "ageSeconds": age}
    return about | {"inputs": inputs, "outputs": outputs}


def _field(column: Column) -> Json:
    if column.type:
        return {"name": column.name, "type": column.type}
    return {"name": column.name}


def _origins(origins: Origins) -> Json:
    if not origins.unknown and not origins.constant and not origins.followed:
        return {}
    marks: Json = {
        "unknown": sorted(name for name in origins.unknown if name is not None),
        "unknownRows": None in origins.unknown,
        "constant": sorted(origins.constant - origins.unknown),
    }
    if origins.followed:
        marks["followed"] = [source._asdict() for source in sorted(origins.followed)]
        marks["escaped"] = [_escape(escape) for escape in sorted(origins.escaped)]
    return {facets.ORIGINS: marks}


def _escape(escape: Escape) -> Json:
    how = {"type": escape.type, "masking": escape.masking}
    return {**escape.source._asdict(), "field": escape.column, "transformations": [how]}


def _column_lineage(edges: Iterable[ColumnEdge[DatasetId]]) -> Json:
    by_target: dict[str | None, dict[tuple[DatasetId, str], Json]] = {}
    for edge in sorted(edges, key=repr):
        how: Json = {"type": edge.type, "subtype": edge.subtype, "masking": edge.masking}
        if edge.inferred:
            how["description"] = facets.INFERRED
        sources = by_target.setdefault(edge.target_column, {})
        source = (edge.source, edge.source_column)
        if source not in sources:
            field = "*" if edge.source_column == STAR else edge.source_column
            sources[source] = {**edge.source._asdict(), "field": field, "transformations": []}
        sources[source]["transformations"].append(how)
    of_whole_dataset = list(by_target.pop(None, {}).values())
    fields = {}
    slots: dict[Layout, list[Json]] = {}
    for target, sources in by_target.items():
        lineage = {"inputFields": list(sources.values())}
        slot = Slot.of(target)
        if slot:
            slots.setdefault(slot.layout, []).append(
                {"position": slot.position, "except": list(slot.left_out), **lineage}
            )
        elif target != STAR:
            fields[target] = lineage
    facet = standard_facet("columnLineage", fields=fields, dataset=of_whole_dataset or None)
    if slots:
        facet[facets.POSITIONS] = [_select_list(layout, items) for layout, items in slots.items()]
    return facet


def _select_list(layout: Layout, items: list[Json]) -> Json:
    return {
        "width": layout.width,
        "stars": list(layout.stars),
        "byName": layout.by_name,
        "columns": list(layout.columns),
        "skipped": list(layout.skipped),
        "mayStopEarly": layout.may_stop_early,
        "isTraced": layout.is_traced,
        "items": sorted(items, key=lambda item: item["position"]),
    }
