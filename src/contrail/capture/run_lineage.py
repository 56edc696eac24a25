"""Write an observation, merged with what was stated by hand, into an OpenLineage event."""

import json
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from contrail.capture import locations
from contrail.capture.ledger.summary import fold_file
from contrail.capture.observation import Access, Observation
from contrail.capture.recorder import contained
from contrail.model import facets
from contrail.model.facets import Coverage, Json
from contrail.model.lineage import ColumnEdge, DatasetId, Side
from contrail.model.names import holds_files, respell, table_at
from contrail.model.table import Table

MAX_SQL_CHARACTERS = 200_000

_MAX_FACET_BYTES = 16 << 20
_MAX_FACET_DEPTH = 100
_UNUSABLE_FACET = "a stated facet could not be sent"

_SPECIFICATIONS = {
    "schema": "1-2-0/SchemaDatasetFacet",
    "columnLineage": "1-2-0/ColumnLineageDatasetFacet",
    "lineage": "1-0-0/LineageFacet",
    "lifecycleStateChange": "1-0-1/LifecycleStateChangeDatasetFacet",
    "inputStatistics": "1-0-0/InputStatisticsInputDatasetFacet",
    "outputStatistics": "1-0-2/OutputStatisticsOutputDatasetFacet",
    "sql": "1-1-0/SQLJobFacet",
    "errorMessage": "1-0-1/ErrorMessageRunFacet",
    "extractionError": "1-1-2/ExtractionErrorRunFacet",
}
_SIDE_FACETS: dict[Side, str] = {"inputs": "inputFacets", "outputs": "outputFacets"}


def standard_facet(name: str, /, **fields: object) -> Json:
    schema = _SPECIFICATIONS[name]
    definition = "LineageDatasetFacet" if name == "lineage" else schema.partition("/")[2]
    url = f"https://openlineage.io/spec/facets/{schema}.json#/$defs/{definition}"
    return {"_producer": facets.PRODUCER, "_schemaURL": url, **{k: v for k, v in fields.items() if v is not None}}


@dataclass
class RunLineage:
    """The lineage of one run, from all its sources."""

    observation: Observation | None = None
    """None at the start of a run."""
    stated: list[tuple[Side, Json]] = field(default_factory=list)
    errors: list[Json] = field(default_factory=list)
    """Sources that failed, as entries of the extraction error facet."""
    run_facets: Json = field(default_factory=dict)
    job_facets: Json = field(default_factory=dict)

    def state(self, side: Side, item: object) -> None:
        """Add a path, a URL, a `Table` or an OpenLineage dataset."""
        dataset: Json | None
        if isinstance(item, Table):
            dataset = {"namespace": item.namespace or self._namespace_of(item), "name": item.qualified_name}
        elif isinstance(item, dict) or hasattr(item, "namespace"):
            dataset = self._as_json(item)
        elif isinstance(item, str | os.PathLike):
            dataset = _dataset_at(item)
        else:
            raise TypeError(f"a dataset is a path, a URL, a Table or an Asset, and not a {type(item).__name__}")
        if dataset:
            self.stated.append((side, dataset | {"namespace": str(dataset["namespace"]), "name": str(dataset["name"])}))

    def failed(self, source: str, error: BaseException) -> None:
        self.errors.append({"errorMessage": f"{type(error).__name__}: {error}", "task": source})

    def has_datasets(self) -> bool:
        seen = self.observation
        return bool(self.stated or (seen and (seen.inputs or seen.outputs)))

    def datasets(self, side: Side) -> list[Json]:
        seen = self.observation or Observation()
        edges: dict[DatasetId, list[ColumnEdge[DatasetId]]] = {}
        for edge in seen.columns if side == "outputs" else ():
            edges.setdefault(edge.target, []).append(edge)
        merged = {
            respell(*name): _observed(name, access, side, edges.get(name, ()))
            for name, access in getattr(seen, side).items()
        }
        for dataset in (dataset for stated_side, dataset in self.stated if stated_side == side):
            key = respell(dataset["namespace"], dataset["name"])
            if key in seen.passed_through:
                continue
            partition = None
            if holds_files(key.namespace):
                key, partition = fold_file(key, seen.roots)
                dataset = dataset | key._asdict()
            access = facets.facet(
                facets.ACCESS, evidence="declared", **({"partitions": [partition]} if partition else {})
            )
            dataset = {"facets": {}} | dataset
            dataset[_SIDE_FACETS[side]] = {facets.ACCESS: access, **dataset.get(_SIDE_FACETS[side], {})}
            merged[key] = _merged(merged[key], dataset, side) if key in merged else dataset
        return list(merged.values())

    def add_to(self, event: Json, mask_sql: Callable[[str, str], str]) -> Json:
        with contained("writing down a run's lineage"):
            return self._add_all_to(event, mask_sql)
        return self.add_names_to(event, "Contrail failed to write down the details")

    def add_names_to(self, event: Json, reason: str) -> Json:
        """Add the datasets without their columns or stated facets, and mark the run for that reason."""
        seen = self.observation or Observation()
        outline = replace(
            seen,
            inputs={name: _outline(access) for name, access in seen.inputs.items()},
            outputs={name: _outline(access) for name, access in seen.outputs.items()},
            columns=set(),
            queries=[],
            gaps=[*seen.gaps, reason],
        )
        stated = [(side, {key: dataset[key] for key in ("namespace", "name")}) for side, dataset in self.stated]
        return RunLineage(outline, stated)._add_all_to(event, lambda sql, dialect: sql)

    def _add_all_to(self, event: Json, mask_sql: Callable[[str, str], str]) -> Json:
        check = _FacetCheck()
        run_facets = check.usable(self.run_facets | event["run"].get("facets", {}))
        job_facets = check.usable(self.job_facets | event["job"].get("facets", {}))
        checked = replace(self, stated=[(side, check.dataset(dataset)) for side, dataset in self.stated])
        inputs, outputs = checked.datasets("inputs"), checked.datasets("outputs")
        if self.errors:
            run_facets["extractionError"] = standard_facet(
                "extractionError", totalTasks=len(self.errors) + 1, failedTasks=len(self.errors), errors=self.errors
            )
        seen = self.observation
        if seen:
            gaps = [*seen.gaps, _UNUSABLE_FACET] if check.has_refused else seen.gaps
            run_facets[facets.OBSERVATION] = observation_facet(gaps, saw_data=bool(seen.inputs or seen.outputs))
        if seen and seen.queries and "sql" not in event["job"].get("facets", {}):
            job_facets["sql"] = _sql_facet(seen.queries, mask_sql)
        if seen and len(inputs) > len(seen.inputs):  # an input that is only stated may feed any output
            for output in outputs:
                output["facets"].pop("lineage", None)
        return event | {
            "run": event["run"] | {"facets": run_facets},
            "job": event["job"] | {"facets": job_facets},
            "inputs": inputs,
            "outputs": outputs,
        }

    def _as_json(self, dataset: Any) -> Json:
        from openlineage.client.serde import Serde

        try:
            return Serde.to_dict(dataset)
        except RecursionError as error:  # a facet that holds itself
            self.failed("facets", error)
        if isinstance(dataset, dict):
            return {"namespace": dataset["namespace"], "name": dataset["name"]}
        return {"namespace": dataset.namespace, "name": dataset.name}

    def _namespace_of(self, table: Table) -> str:
        """A table that names no connection is taken to be in the database that the run was seen to use."""
        seen = self.observation or Observation()
        used = {name.namespace for name in (*seen.inputs, *seen.outputs) if name.name == table.qualified_name}
        return used.pop() if len(used) == 1 else "table"


class _FacetCheck:
    """Leaves out the facets of other people's making that could never be sent, before they cost the rest."""

    def __init__(self) -> None:
        self.has_refused = False

    def dataset(self, dataset: Json) -> Json:
        groups = dataset.keys() & {"facets", *_SIDE_FACETS.values()}
        return dataset | {group: self.usable(dataset[group]) for group in groups}

    def usable(self, given: object) -> Json:
        if not isinstance(given, dict):
            self.has_refused = True
            return {}
        kept = {name: facet for name, facet in given.items() if _can_be_sent(facet)}
        self.has_refused |= len(kept) < len(given)
        return kept


def _can_be_sent(facet: object) -> bool:
    try:
        text = json.dumps(facet, skipkeys=True, default=lambda _: None)
    except (RecursionError, ValueError):
        return False
    return len(text) <= _MAX_FACET_BYTES and _is_shallower(facet, _MAX_FACET_DEPTH)


def _is_shallower(value: object, levels: int) -> bool:
    if isinstance(value, dict):
        value = list(value.values())
    if not isinstance(value, list | tuple):
        return True
    return levels > 0 and all(_is_shallower(item, levels - 1) for item in value)


def _outline(access: Access) -> Access:
    return replace(access, columns=(), partitions=set(), sources=None)


def observation_facet(gaps: list[str], *, saw_data: bool) -> Json:
    coverage: Coverage = "full" if not gaps else "partial" if saw_data else "none"
    return facets.facet(facets.OBSERVATION, coverage=coverage, reasons=gaps)


def _dataset_at(location: "str | os.PathLike[str]") -> Json | None:
    dataset = table_at(str(location)) or locations.locate(location)
    return dataset._asdict() if dataset else None


def _observed(name: DatasetId, access: Access, side: Side, edges: Iterable[ColumnEdge[DatasetId]]) -> Json:
    own: Json = {}
    if access.columns:
        fields = [{"name": column, **({"type": kind} if kind else {})} for column, kind in access.columns]
        own["schema"] = standard_facet("schema", fields=fields)
    if edges:
        own["columnLineage"] = _column_lineage(edges)
    if access.sources is not None:
        inputs = [{"type": "DATASET", **source._asdict()} for source in sorted(access.sources)]
        own["lineage"] = standard_facet("lineage", inputs=inputs)
    if access.lifecycle:
        previous = access.previous_name and access.previous_name._asdict()
        own["lifecycleStateChange"] = standard_facet(
            "lifecycleStateChange", lifecycleStateChange=access.lifecycle, previousIdentifier=previous
        )
    details = {"partitions": sorted(access.partitions), "root": access.is_root}
    of_side = {
        facets.ACCESS: facets.facet(facets.ACCESS, evidence=access.evidence, **{k: v for k, v in details.items() if v})
    }
    if access.rows is not None or access.size is not None:
        statistics = f"{side[:-1]}Statistics"
        of_side[statistics] = standard_facet(
            statistics, rowCount=access.rows, size=access.size, fileCount=access.files or None
        )
    return {**name._asdict(), "facets": own, _SIDE_FACETS[side]: of_side | access.facets}


def _column_lineage(edges: Iterable[ColumnEdge[DatasetId]]) -> Json:
    sources: dict[str | None, dict[tuple[DatasetId, str], list[Json]]] = {}
    for edge in sorted(edges, key=repr):
        how: Json = {"type": edge.type, "subtype": edge.subtype, "masking": edge.masking}
        if edge.inferred:
            how["description"] = facets.INFERRED
        sources.setdefault(edge.target_column, {}).setdefault((edge.source, edge.source_column), []).append(how)
    listed = {
        target: [
            {**dataset._asdict(), "field": column, "transformations": how} for (dataset, column), how in found.items()
        ]
        for target, found in sources.items()
    }
    whole_dataset = listed.pop(None, None)
    fields = {target: {"inputFields": input_fields} for target, input_fields in listed.items()}
    return standard_facet("columnLineage", fields=fields, dataset=whole_dataset)


def _merged(first: Json, second: Json, side: Side) -> Json:
    """Two sources' views of one dataset. Each adds what the other lacks."""
    own, other = first.get("facets", {}), second.get("facets", {})
    merged = other | own
    if "schema" in own and "schema" in other:
        described = {column.get("name"): column for column in other["schema"].get("fields", [])}
        fields = [described.get(column.get("name"), {}) | column for column in own["schema"].get("fields", [])]
        merged["schema"] = own["schema"] | {"fields": fields}
    if "columnLineage" in own and "columnLineage" in other:
        fields_by_name = dict(own["columnLineage"].get("fields", {}))
        for target, lineage in other["columnLineage"].get("fields", {}).items():
            known = fields_by_name.get(target, {}).get("inputFields", [])
            names = {_field_name(source) for source in known}
            added = [source for source in lineage["inputFields"] if _field_name(source) not in names]
            fields_by_name[target] = lineage | {"inputFields": known + added}
        merged["columnLineage"] = other["columnLineage"] | own["columnLineage"] | {"fields": fields_by_name}
    group = _SIDE_FACETS[side]
    return first | {"facets": merged, group: second[group] | first[group]}


def _field_name(source: Json) -> tuple[DatasetId, str]:
    return respell(source["namespace"], source["name"]), source["field"]


def _sql_facet(queries: list[tuple[str, str]], mask_sql: Callable[[str, str], str]) -> Json:
    statements: dict[str, None] = {}
    room = MAX_SQL_CHARACTERS
    for sql, dialect in queries:
        if (room := room - len(sql)) >= 0:
            statements[mask_sql(sql, dialect).strip().removesuffix(";")] = None
    dialects = {dialect for _, dialect in queries}
    return standard_facet("sql", query=";\n".join(statements), dialect=dialects.pop() if len(dialects) == 1 else None)
