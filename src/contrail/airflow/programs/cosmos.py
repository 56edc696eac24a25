"""Keep what is true of the datasets that Cosmos's operators state. They come from dbt's graph, and not from its SQL."""

from typing import Any

from contrail.capture.observation import Observation
from contrail.capture.run_lineage import RunLineage
from contrail.model.facets import Json
from contrail.model.lineage import Side
from contrail.model.names import respell


def correct(lineage: RunLineage, task: Any) -> None:
    if not hasattr(task, "openlineage_events_completes"):
        return
    seen = lineage.observation or Observation()
    is_seen_in_full = lineage.observation is not None and not seen.gaps
    observed = {
        "inputs": {respell(*name) for name in seen.inputs},
        "outputs": {respell(*name) for name in seen.outputs},
    }
    kept: list[tuple[Side, Json]] = []
    for side, dataset in lineage.stated:
        if respell(dataset["namespace"], dataset["name"]) in observed[side]:
            kept.append((side, _without_column_lineage(dataset)))
        elif not is_seen_in_full and not _is_ephemeral(dataset):
            kept.append((side, dataset))
    lineage.stated = kept


def _without_column_lineage(dataset: Json) -> Json:
    """Its parser does not know the tables' columns, and so guesses where those of a join come from."""
    facets = {name: facet for name, facet in dataset.get("facets", {}).items() if name != "columnLineage"}
    return dataset | {"facets": facets}


def _is_ephemeral(dataset: Json) -> bool:
    """Such a model is pasted into the SQL of others, and no table has its name."""
    config = dataset.get("facets", {}).get("dbt_model", {}).get("config", {})
    return bool(config.get("materialized") == "ephemeral")
