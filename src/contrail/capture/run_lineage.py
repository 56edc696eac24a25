"""Write an observation, merged with what was stated by hand, into an OpenLineage event."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from contrail.capture import locations, stated_tables, tool_code
from contrail.capture.ledger.summary import fold_file
from contrail.capture.observation import Access, Observation
from contrail.capture.observed_facets import (
    SIDE_FACETS,
    access_facet,
    definitions_facet,
    observation_facet,
    observed_dataset,
    sql_facet,
    standard_facet,
)
from contrail.capture.origins import Origins
from contrail.capture.recorder import contained
from contrail.capture.stated_facets import FacetCheck, merged
from contrail.model import facets
from contrail.model.facets import Json
from contrail.model.gaps import Gap
from contrail.model.lineage import ColumnEdge, DatasetId, Side
from contrail.model.names import holds_files, is_query_result, respell, table_at
from contrail.model.table import Table

_UNUSABLE_FACET = Gap("a stated facet could not be sent")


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
        if isinstance(item, Table) and stated_tables.is_in_a_file(item.namespace or ""):
            dataset = self._dataset_at(f"{item.namespace}/{item.qualified_name}")
        elif isinstance(item, Table):
            dataset = {"namespace": item.namespace or self._namespace_of(item), "name": item.qualified_name}
        elif isinstance(item, dict) or hasattr(item, "namespace"):
            dataset = self._as_json(item)
        elif isinstance(item, str | os.PathLike):
            dataset = self._dataset_at(item)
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
        if side == "outputs":
            for edge in seen.columns:
                edges.setdefault(edge.target, []).append(edge)
        by_name = {}
        for name, access in getattr(seen, side).items():
            by_name[respell(*name)] = observed_dataset(name, access, side, edges.get(name, ()))
        for stated_side, given in self.stated:
            name = respell(given["namespace"], given["name"])
            is_scratch = name in seen.passed_through or (name.namespace == "bigquery" and is_query_result(name.name))
            if stated_side == side and not is_scratch:
                name, dataset = _declared(name, given, side, seen.roots)
                by_name[name] = merged(by_name[name], dataset, side) if name in by_name else dataset
        return list(by_name.values())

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
            gaps=[*seen.gaps, Gap(reason)],
        )
        stated = [(side, {key: dataset[key] for key in ("namespace", "name")}) for side, dataset in self.stated]
        return RunLineage(outline, stated)._add_all_to(event, lambda sql, dialect: sql)

    def _add_all_to(self, event: Json, mask_sql: Callable[[str, str], str]) -> Json:
        check = FacetCheck()
        run_facets = check.usable(self.run_facets | event["run"].get("facets", {}))
        job_facets = check.usable(self.job_facets | event["job"].get("facets", {}))
        if self.observation and self.observation.tool_code:
            tool_code.add_to(job_facets, self.observation)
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
        if seen and seen.definitions:
            run_facets[facets.DEFINITIONS] = definitions_facet(seen.definitions)
        if seen and seen.queries and "sql" not in event["job"].get("facets", {}):
            job_facets["sql"] = sql_facet(seen.queries, mask_sql)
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

    def _dataset_at(self, location: "str | os.PathLike[str]") -> Json | None:
        if stated_tables.is_in_a_file(str(location)):
            return stated_tables.dataset_at(str(location), self._seen_datasets())._asdict()
        dataset = table_at(str(location)) or locations.locate(location)
        return dataset._asdict() if dataset else None

    def _seen_datasets(self) -> set[DatasetId]:
        seen = self.observation or Observation()
        return {*seen.inputs, *seen.outputs}

    def _namespace_of(self, table: Table) -> str:
        """A table that names no connection is taken to be in the database that the run was seen to use."""
        used = {name.namespace for name in self._seen_datasets() if name.name == table.qualified_name}
        return used.pop() if len(used) == 1 else "table"


def _declared(name: DatasetId, given: Json, side: Side, roots: set[DatasetId]) -> tuple[DatasetId, Json]:
    """A stated dataset, marked as such. A stated file folds into its dataset as an observed one does."""
    dataset: Json = {"facets": {}} | given
    access = Access("declared")
    if holds_files(name.namespace):
        name, partition = fold_file(name, roots)
        dataset |= name._asdict()
        if partition:
            access.partitions.add(partition)
    group = SIDE_FACETS[side]
    dataset[group] = {facets.ACCESS: access_facet(access), **dataset.get(group, {})}
    return name, dataset


def _outline(access: Access) -> Access:
    return replace(access, columns=(), partitions=set(), sources=None, origins=Origins())
